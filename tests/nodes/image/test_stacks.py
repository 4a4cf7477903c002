"""Nodes over groups: stacks, projections, flat fields and montages."""

import tracemalloc
from collections.abc import Sequence

import numpy as np
import pytest

import jupyflow as jf
from jupyflow.nodes import image
from jupyflow.nodes.image import stacks

PLANES = np.random.default_rng(0).integers(200, 256, (6, 9, 11), dtype="uint8")
METHODS = ["max", "mean", "median", "min", "sum", "std"]


class Made(Sequence):
    """A group whose images exist only while they are read."""

    def __init__(self, length):
        self.length = length

    def __len__(self):
        return self.length

    def __getitem__(self, index):
        return np.full((256, 256), range(1, self.length + 1)[index], "uint16")


@pytest.mark.parametrize("room", [1 << 20, 150], ids=["in memory", "on disk"])
@pytest.mark.parametrize("method", METHODS)
def test_a_group_and_a_stack_project_as_numpy_does(monkeypatch, method, room):
    monkeypatch.setattr(stacks, "_ROOM", room)
    exact, named = getattr(np, method)(PLANES / 1, axis=0), image.set_pixel_size(PLANES, 0.5, z=2)
    for given in (PLANES, list(PLANES), named, list(named)):
        assert np.allclose(image.project(given, method), exact)
    for given in (named, list(named)):
        assert image.pixel_size(image.project(given, method)) == {"Y": 0.5, "X": 0.5}
    mixed = [*PLANES[:3], PLANES[3] + 300.5]
    assert np.allclose(image.project(mixed, method), getattr(np, method)(mixed, axis=0))


@pytest.mark.parametrize(
    "node",
    [
        *(lambda group, method=method: image.project(group, method) for method in METHODS),
        image.estimate_flat,
        image.merge_masks,
        lambda group: image.montage(group, size=8),
    ],
)
def test_a_group_is_never_in_memory_at_once(monkeypatch, node):
    monkeypatch.setattr(stacks, "_ROOM", 1 << 20)
    node(Made(2))
    tracemalloc.start()
    try:
        node(Made(100))
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < 100 * Made(1)[0].nbytes / 2


def test_a_median_on_disk_is_cached(monkeypatch):
    monkeypatch.setattr(stacks, "_ROOM", 150)
    out = jf.Workflow().values(list(PLANES)).group().then(image.project, "median")
    assert [out.run("serial").report.loc["project", "cached"] for _ in "12"] == [0, 1]


def test_files_of_single_planes_become_a_hyperstack(uncached):
    lines = [{"#stain": "ab"[n // 3], "#z": n % 3, "value": p} for n, p in enumerate(PLANES)]
    planes = uncached.table(lines)
    channels = planes.group(over="stain").then(image.stack, "C")
    (whole,) = channels.group().then(image.stack).run("serial").values
    assert whole.dims == tuple("CZYX") and np.array_equal(whole.sel(C="b"), PLANES[3:])
    with pytest.raises(jf.RunError, match="differ in #stain, #z"):
        planes.group().then(image.stack).run("serial")


@pytest.mark.parametrize("method", ["mean", "median"])
def test_a_flat_field_is_found_from_images_with_cells_right_into_the_corners(method):
    random, (y, x) = np.random.default_rng(0), np.mgrid[-1:1:80j, -1:1:120j]
    light = np.exp(-0.3 * (y**2 + x**2) + 0.2 * x)
    scenes = 200 + 400 * (random.random((30, *light.shape)) < 0.05)
    flat = image.estimate_flat(list(random.poisson(scenes * light) + 100), method, dark=100)
    assert np.allclose(flat, light / light.mean(), rtol=0.06)
    even = image.correct_flat(500 * light + 100, flat, dark=100)
    assert even.std() / even.mean() < 0.015
    assert np.allclose(image.correct_flat(5 * light + 9, 70 * light + 9, 9, True), 5 * light.mean())


def test_each_channel_gets_its_own_flat_field_whatever_their_order():
    slope = np.tile(np.linspace(1, 3, 20), (10, 1))
    both = image.name_axes(np.array([slope, 9 * slope[:, ::-1]]), "CYX", ["dna", "gfp"])
    flat = image.estimate_flat([both, both[::-1]], sigma=1)
    assert np.allclose(flat, [slope / 2, slope[:, ::-1] / 2], rtol=0.01)


def test_a_montage_shares_its_contrast_and_names_its_tiles(uncached):
    dim = np.tile(np.arange(64), (64, 1))
    wells = uncached.values({"A1": dim, "A2": 2 * dim}, key="well").group()
    shared, each = (
        wells.then(image.montage, contrast=contrast).run("serial").values[0]
        for contrast in ("shared", "each")
    )
    assert shared.shape == (64, 132, 3) and shared.dtype == np.uint8
    assert shared[-1, [63, -1], 0] == pytest.approx([128, 255], abs=2)
    assert each[-1, [63, -1], 0].tolist() == [255, 255]
    assert not np.array_equal(each[:20, :64], each[:20, 68:])
    assert image.montage(PLANES, columns=6, size=8).shape == (7, 68, 3)


def test_an_overlay_outlines_objects_and_takes_a_second_on_top():
    labels = np.pad(np.ones((3, 3), int), 2)
    first = image.overlay(np.zeros((7, 7), "uint16"), labels, colour="red")
    assert np.array_equal(first.any(-1), image.morphology(labels, "outline"))
    second = image.overlay(first, image.ring(labels, 1) > 0, "filled", "green")
    assert np.array_equal(second[labels > 0], first[labels > 0]) and second[1, 3].argmax() == 1
