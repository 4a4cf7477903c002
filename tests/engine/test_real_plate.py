"""A real plate gives its reference values, wherever it runs."""

import numpy as np
import pytest
from scipy import io, ndimage
from skimage import segmentation

import jupyflow as jf
from jupyflow.nodes import image

COUNTS = [295, 197, 216, 186, 180, 159, 203, 192, 175, 154]
RATIOS = [
    [0.731839, 0.726686, 1.413376, 3.463108, 3.531547],
    [0.630556, 0.745327, 1.477815, 2.887044, 3.232622],
]


def read_flat(path):
    return io.loadmat(path)["Image"]


def divide(picture, flat):
    return picture / flat


def segment(picture, sigma):
    smooth = ndimage.gaussian_filter(picture, sigma, mode="nearest")
    return image.label(ndimage.binary_fill_holes(image.threshold(smooth)), min_size=30)


def count(nuclei):
    return len(np.unique(nuclei)) - 1


def gfp_ratio(nuclei, gfp):
    ring = (segmentation.expand_labels(nuclei, 3) > 0) & (nuclei == 0)
    return gfp[nuclei > 0].mean() / gfp[ring].mean()


def plate(folder, cache):
    flow = jf.Workflow("translocation", cache=cache)
    raw = flow.files(folder / "Channel{channel}-*-{Row}-{Column}.tif").then(image.read)
    flats = flow.files(folder / "Channel{channel}ILLUM.mat").then(read_flat)
    fixed = raw.then(divide, flat=flats)
    nuclei = fixed.where(channel=2).then(segment, sigma=jf.sweep(1, 2))
    nuclei.then(count)
    ratio = nuclei.then(gfp_ratio, gfp=fixed.where(channel=1))
    ratio.annotate(folder / "1049_Metadata.csv").group(by="SBS_Doses").then(np.mean, axis=0)
    return flow


def check(flow, scheduler):
    tables = flow.run("count", "gfp_ratio", "mean", scheduler=scheduler)
    found = {name: t.to_frame().query("sigma == 1") for name, t in tables.items()}
    assert list(found["count"]["value"]) == COUNTS
    assert list(found["gfp_ratio"]["value"]) == pytest.approx(np.ravel(RATIOS), abs=1e-6)
    assert list(found["mean"]["SBS_Doses"]) == [0, 2, 4, 6, 10]
    assert list(found["mean"]["value"]) == pytest.approx(np.mean(RATIOS, axis=0), abs=1e-6)
    return tables["mean"].report


def test_counts_and_ratios_equal_the_reference(shared_data, scheduler):
    report = check(plate(shared_data / "bbbc013", cache=False), scheduler)
    assert report.loc[["read", "read_flat", "segment"], "computed"].tolist() == [20, 2, 20]
    assert not report["why"].any()


def test_what_a_cluster_cached_serves_the_kernel(shared_data, clusters, tmp_path):
    check(plate(shared_data / "bbbc013", tmp_path), clusters("processes"))
    assert check(plate(shared_data / "bbbc013", tmp_path), "serial")["computed"].sum() == 0


def test_one_well_runs_only_the_steps_it_needs(shared_data):
    table = plate(shared_data / "bbbc013", False)["count"].where(Row="A", Column=1, sigma=1).run()
    assert table.values == [295]
    assert table.report.loc[["read", "read_flat", "segment"], "computed"].tolist() == [1, 1, 1]
