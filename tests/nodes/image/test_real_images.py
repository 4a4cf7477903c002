"""Published images, analysed with library nodes alone."""

import pytest

from jupyflow.nodes import common, image


def test_the_translocation_plate_gives_its_reference_values(shared_data, uncached):
    plate = shared_data / "bbbc013"
    raw = uncached.files("Channel{channel}-*-{Row}-{Column}.tif", root=plate).then(image.read)
    flats = uncached.files("Channel{channel}ILLUM.mat", root=plate).then(image.read)
    fixed = raw.then(image.correct_flat, flats)
    mask = fixed.where(channel=2).then(image.smooth).then(image.threshold).then(image.fill_holes)
    nuclei, gfp = mask.then(image.label, min_size=30), fixed.where(channel=1)
    inside, around = (gfp.then(image.intensity, m) for m in (nuclei, nuclei.then(image.ring)))
    ratio = inside.then(common.arithmetic, around, "divide").named("ratio")
    found = uncached.run(nuclei.then(image.count), ratio, scheduler="serial")
    assert found["count"].values == [295, 197, 216, 186, 180, 159, 203, 192, 175, 154]
    row_a = [0.731839, 0.726686, 1.413376, 3.463108, 3.531547]
    row_b = [0.630556, 0.745327, 1.477815, 2.887044, 3.232622]
    assert found["ratio"].values == pytest.approx(row_a + row_b, abs=1e-6)


def test_one_recipe_finds_the_nuclei_of_the_data_science_bowl(shared_data, uncached):
    """The parameters were chosen on the first image, the third and so on."""
    folder = shared_data / "dsb2018"
    masks = uncached.files("{id}/masks/{mask}.png", root=folder).then(image.read)
    labels = (
        uncached.files("{id}/image.png", root=folder)
        .then(image.read_xarray)
        .then(image.grey)
        .then(image.smooth, 0.5)
        .then(image.subtract_background)
        .then(image.threshold, factor=0.8)
        .then(image.fill_holes)
        .then(image.watershed, min_size=20)
    )
    table = labels.then(image.score, masks.group(by="id").then(image.merge_masks)).run("serial")
    scores = [row.value for row in sorted(table, key=lambda row: row.annotations["id"])]
    assert image.pool_scores(scores)["true"] == 474
    assert image.pool_scores(scores)["f1"] > 0.82 and image.pool_scores(scores[1::2])["f1"] > 0.84
