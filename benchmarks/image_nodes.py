"""Each image node beside the library calls that a user would write, and measuring many objects."""

from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import roifile
import tifffile
import xarray as xr
from PIL import Image
from scipy import ndimage as ndi
from skimage import color, draw, exposure, feature, filters, measure, metrics, segmentation
from skimage import morphology as morph
from skimage import transform as trans
from skimage.util import montage

from benchmarks.measuring import Result, race
from benchmarks.overhead import overhead
from jupyflow.nodes import image as im

Case = tuple[str, str, Callable[[], Any], Callable[[], Any]]  # node, peer, and their calls
SIDES = (64, 1024)
F = np.float32


def nuclei(side: int, apart: int = 32) -> tuple[Any, Any]:
    """Give a noisy image of discs on a grid, and their labels."""
    y, x = np.mgrid[:side, :side] % apart - apart / 2
    labels = ndi.label(np.hypot(y, x) < apart / 3)[0]
    return np.random.default_rng(0).poisson(100 + 400 * (labels > 0)).astype("uint16"), labels


def file_cases(side: int, folder: Path) -> Iterator[Case]:
    a, labels = nuclei(side)
    tif, png, zipped = (folder / f"{side}.{suffix}" for suffix in ("tif", "png", "zip"))
    tifffile.imwrite(tif, a, imagej=True, resolution=(2, 2), metadata={"unit": "um"})
    Image.fromarray(a).save(png)
    rois = im.labels_to_rois(labels)
    im.write_rois(zipped, rois)

    def labelled() -> Any:
        with tifffile.TiffFile(tif) as file:
            series, dots = file.series[0], file.pages[0].resolution
            places = {
                d: (d, np.arange(side) / n, {"units": "µm"})
                for d, n in zip("XY", dots, strict=True)
            }
            return xr.DataArray(series.asarray(), places, list(series.axes))

    def listed() -> Any:
        with tifffile.TiffFile(tif) as file:
            return len(file.series)

    def drawn() -> Any:
        found = np.zeros(a.shape, np.int32)
        for number, roi in enumerate(rois, 1):
            found[draw.polygon(*(roi.outlines[0] - 0.5).T[::-1], a.shape)] = number
        return found

    def traced() -> Any:
        return [measure.find_contours(np.pad(r.image, 1), 0.5) for r in measure.regionprops(labels)]

    def outlines() -> Any:
        return [roi.coordinates() for roi in roifile.roiread(zipped)]

    yield "read, TIFF", "imread", lambda: im.read(tif), lambda: tifffile.imread(tif)
    yield "read, PNG", "Pillow", lambda: im.read(png), lambda: np.array(Image.open(png))
    yield "read_xarray", "tifffile, xarray", lambda: im.read_xarray(tif), labelled
    yield "list_series", "tifffile", lambda: im.list_series(tif), listed
    yield "read_rois", "roiread", lambda: im.read_rois(zipped), outlines
    yield "rois_to_labels", "polygon", lambda: im.rois_to_labels(rois, a), drawn
    yield "labels_to_rois", "find_contours", lambda: im.labels_to_rois(labels), traced
    yield "measure_rois", "regionprops", lambda: im.measure_rois(rois, a), lambda: table(drawn(), a)


def table(labels: Any, a: Any, *more: str) -> Any:
    wanted = ("label", "area", "centroid", "intensity_mean", *more)
    return pd.DataFrame(measure.regionprops_table(labels, a, wanted))


def axis_cases(side: int) -> Iterator[Case]:
    a = nuclei(side)[0]
    group, rgb = [a + n for n in range(8)], np.dstack([a >> 2] * 3).astype("uint8")
    cube = np.array(group)
    xa = im.set_pixel_size(im.name_axes(cube, "CYX", list("abcdefgh")), 0.5)
    places = {dim: (dim, np.arange(side) * 0.25, {"units": "µm"}) for dim in "YX"}
    yield (
        "name_axes",
        "xarray",
        lambda: im.name_axes(cube),
        lambda: xr.DataArray(cube, dims=list("ZYX")),
    )
    yield (
        "set_pixel_size",
        "xarray",
        lambda: im.set_pixel_size(xa, 0.25),
        lambda: xa.assign_coords(places),
    )
    yield (
        "pixel_size",
        "xarray",
        lambda: im.pixel_size(xa),
        lambda: [np.diff(xa[d].values[:2]) for d in "YX"],
    )
    yield "channel", "sel", lambda: im.channel(xa, "b"), lambda: xa.sel(C="b")
    yield "plane", "indexing", lambda: im.plane(cube, "Z", 1), lambda: cube[1]
    yield "crop", "indexing", lambda: im.crop(a, 2, 2), lambda: a[2:, 2:]
    yield "grey", "rgb2gray", lambda: im.grey(rgb), lambda: color.rgb2gray(rgb)
    yield (
        "resize",
        "rescale",
        lambda: im.resize(a),
        lambda: trans.rescale(a.astype(F), 0.5, mode="edge"),
    )
    yield (
        "stack",
        "stack, xarray",
        lambda: im.stack(group),
        lambda: xr.DataArray(np.stack(group), dims=list("ZYX")),
    )
    yield "project, a stack", "max", lambda: im.project(cube), lambda: cube.max(0)
    yield "project, a group", "mean", lambda: im.project(group, "mean"), lambda: np.mean(group, 0)
    yield (
        "estimate_flat",
        "mean, blur",
        lambda: im.estimate_flat(group),
        lambda: ndi.gaussian_filter(np.mean(group, 0), side / 8),
    )
    yield (
        "smooth, 8 channels",
        "SciPy",
        lambda: im.smooth(xa),
        lambda: xa.copy(data=ndi.gaussian_filter(cube, (0, 1, 1), output=F)),
    )
    yield (
        "montage",
        "skimage",
        lambda: im.montage(group),
        lambda: color.gray2rgb(
            exposure.rescale_intensity(
                tiles := montage([trans.downscale_local_mean(p, -(-side // 256)) for p in group]),
                tuple(np.percentile(tiles, (0.5, 99.8))),
                "uint8",
            )
        ),
    )


def pixel_cases(side: int) -> Iterator[Case]:
    a, labels = nuclei(side)
    b, mask, flat, disc = a[::-1].copy(), labels > 0, np.full(a.shape, 1.1, F), morph.disk(1)
    real, xa = a.astype(F), im.set_pixel_size(a, 0.5)

    def blur(sigma: float) -> Any:
        return ndi.gaussian_filter(a, sigma, output=F, mode="nearest")

    yield "correct_flat", "divide", lambda: im.correct_flat(a, flat), lambda: a / flat
    yield (
        "subtract_background",
        "white_tophat",
        lambda: im.subtract_background(a),
        lambda: ndi.white_tophat(a, 51),
    )
    yield "smooth", "gaussian_filter", lambda: im.smooth(a), lambda: blur(1)
    yield (
        "smooth, a DataArray",
        "gaussian_filter",
        lambda: im.smooth(xa),
        lambda: xa.copy(data=blur(1)),
    )
    yield (
        "rank_filter",
        "median_filter",
        lambda: im.rank_filter(a),
        lambda: ndi.median_filter(a, footprint=disc),
    )
    yield (
        "sharpen",
        "unsharp_mask",
        lambda: im.sharpen(a),
        lambda: filters.unsharp_mask(a, preserve_range=True),
    )
    yield "edges", "sobel", lambda: im.edges(a), lambda: filters.sobel(a.astype(F))
    yield "enhance_spots", "two blurs", lambda: im.enhance_spots(a), lambda: blur(2) - blur(3.2)
    yield (
        "rescale",
        "rescale_intensity",
        lambda: im.rescale(a),
        lambda: exposure.rescale_intensity(a, out_range=(0, 1)),
    )
    yield "invert", "invert", lambda: im.invert(a), lambda: ~a
    yield (
        "convert",
        "rint, clip",
        lambda: im.convert(real),
        lambda: np.rint(real).clip(0, 65535).astype("uint16"),
    )
    yield "combine", "subtract", lambda: im.combine(a, b), lambda: np.subtract(a, b, dtype=F)
    yield "apply_mask", "where", lambda: im.apply_mask(a, mask), lambda: np.where(mask, a, 0)
    yield (
        "threshold",
        "threshold_otsu",
        lambda: im.threshold(a),
        lambda: a > filters.threshold_otsu(a),
    )
    yield (
        "threshold_level",
        "threshold_otsu",
        lambda: im.threshold_level(a),
        lambda: filters.threshold_otsu(a),
    )
    yield (
        "local_threshold",
        "threshold_local",
        lambda: im.local_threshold(a),
        lambda: a > filters.threshold_local(a, 51, "mean"),
    )
    yield (
        "morphology",
        "binary_opening",
        lambda: im.morphology(mask),
        lambda: ndi.binary_opening(mask, disc),
    )
    yield (
        "fill_holes",
        "binary_fill_holes",
        lambda: im.fill_holes(mask),
        lambda: ndi.binary_fill_holes(mask),
    )
    yield "distance", "SciPy", lambda: im.distance(mask), lambda: ndi.distance_transform_edt(mask)
    yield "intensity", "mean", lambda: im.intensity(a, mask), lambda: a[mask].mean()
    yield (
        "colocalise",
        "skimage",
        lambda: im.colocalise(a, b),
        lambda: (
            np.corrcoef(a.ravel(), b.ravel()),
            measure.manders_coloc_coeff(a, b > 0),
            measure.manders_coloc_coeff(b, a > 0),
        ),
    )
    yield (
        "find_spots",
        "peak_local_max",
        lambda: im.find_spots(a, 20),
        lambda: feature.peak_local_max(blur(2) - blur(3.2), 2, 20, exclude_border=False),
    )


def object_cases(side: int) -> Iterator[Case]:
    a, labels = nuclei(side)
    mask, others, cells = labels > 0, np.roll(labels, 2, 0), im.expand(labels, 3) > 0
    masks, some = [labels == n for n in range(1, 5)], im.measure(labels)[::2]
    scores = [im.score(labels, others)] * (side // 8)

    def cut() -> Any:
        depth = ndi.gaussian_filter(ndi.distance_transform_edt(mask), 1)
        seeds = np.zeros(mask.shape, np.int32)
        peaks = feature.peak_local_max(depth, 5, exclude_border=False)
        seeds[tuple(peaks.T)] = np.arange(len(peaks)) + 1
        return segmentation.watershed(-depth, seeds, 2, mask=mask)

    def shared() -> Any:
        return metrics.contingency_table(labels, others, sparse_type="array")

    def outlined() -> Any:
        shown = exposure.rescale_intensity(a, tuple(np.percentile(a, (0.5, 99.8))), "uint8")
        return segmentation.mark_boundaries(shown, labels, mode="inner")

    yield "label", "SciPy", lambda: im.label(mask), lambda: ndi.label(mask, np.ones((3, 3)))
    yield "watershed", "skimage", lambda: im.watershed(mask), cut
    yield (
        "grow",
        "watershed",
        lambda: im.grow(labels, cells),
        lambda: segmentation.watershed(ndi.distance_transform_edt(~mask), labels, mask=cells),
    )
    yield (
        "merge_masks",
        "select",
        lambda: im.merge_masks(masks),
        lambda: np.select(masks, np.arange(1, 5, dtype="i4")),
    )
    yield (
        "filter_objects",
        "bincount",
        lambda: im.filter_objects(labels, 9),
        lambda: labels * (np.bincount(labels.ravel()) >= 9)[labels],
    )
    yield (
        "keep_objects",
        "isin",
        lambda: im.keep_objects(labels, some),
        lambda: labels * np.isin(labels, some["label"]),
    )
    yield (
        "expand",
        "expand_labels",
        lambda: im.expand(labels),
        lambda: segmentation.expand_labels(labels, 3),
    )
    yield (
        "ring",
        "expand_labels",
        lambda: im.ring(labels),
        lambda: segmentation.expand_labels(labels, 3) - labels,
    )
    yield (
        "count",
        "bincount",
        lambda: im.count(labels),
        lambda: np.count_nonzero(np.bincount(labels.ravel())[1:]),
    )
    yield "measure", "regionprops", lambda: im.measure(labels, a), lambda: table(labels, a)
    yield (
        "relate",
        "contingency_table",
        lambda: im.relate(labels, others),
        lambda: pd.DataFrame({"parent": shared().argmax(1)}),
    )
    yield (
        "count_within",
        "contingency_table",
        lambda: im.count_within(labels, others),
        lambda: pd.DataFrame({"n": np.bincount(shared().argmax(0))}),
    )
    yield "score", "contingency_table", lambda: im.score(labels, others), shared
    yield (
        "pool_scores",
        "pandas",
        lambda: im.pool_scores(scores),
        lambda: pd.DataFrame(scores).sum(),
    )
    yield "overlay", "mark_boundaries", lambda: im.overlay(a, labels), outlined


def image_nodes(folder: Path) -> Iterator[Result]:
    for side in SIDES:
        cases = (file_cases(side, folder), axis_cases(side), pixel_cases(side), object_cases(side))
        for name, peer, node, direct in (case for kind in cases for case in kind):
            yield overhead(f"image.{name}, {side} × {side}", node, direct, peer)


def many_objects(folder: Path) -> Iterator[Result]:
    a, labels = nuclei(2000, apart=20)
    theirs = ["area", "centroid-0", "centroid-1", "intensity_mean"]
    seconds = race(
        lambda: im.measure(labels, a)[["area", "y", "x", "mean"]].round(6).values.tolist(),
        lambda: table(labels, a)[theirs].round(6).values.tolist(),
        rounds=3,
    )
    yield Result(f"Measuring {labels.max():,} objects", "regionprops_table", *seconds, faster=2)


BENCHMARKS = [image_nodes, many_objects]
