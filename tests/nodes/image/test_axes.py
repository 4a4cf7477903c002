"""What holds for all image nodes: axes are kept and never mixed, and integers do not wrap."""

import inspect
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import xarray as xr

from jupyflow import InputError
from jupyflow.cache.fingerprints import fingerprint
from jupyflow.nodes import image

RANDOM = np.random.default_rng(0)
PIXELS = RANDOM.integers(0, 256, (2, 2, 3, 12, 14), dtype="uint8")
MOVIE = image.set_pixel_size(image.name_axes(PIXELS, "TCZYX", ["dna", "gfp"]), 0.5, z=1)
MASKS = MOVIE > 230
LABELS = image.label(MASKS)
ON_VALUES = {
    "smooth": {"in_3d": True},
    "rank_filter": {"radius": 2, "in_3d": True},
    "sharpen": {"in_3d": True},
    "edges": {"in_3d": True},
    "enhance_spots": {"in_3d": True},
    "subtract_background": {"radius": 2},
    "rescale": {"low": 5},
    "threshold": {},
    "local_threshold": {"radius": 2},
    "find_spots": {"level": 1, "sigma": 1},
    "resize": {},
    "crop": {"x": 2, "height": 5},
    "convert": {"dtype": "float32"},
    "combine": {"other": 300},
}
CASES = [(name, MOVIE, settings) for name, settings in ON_VALUES.items()]
CASES += [
    (name, MASKS, {}) for name in ("morphology", "fill_holes", "distance", "label", "watershed")
]
CASES += [(name, LABELS, {}) for name in ("expand", "ring")]
CASES += [("filter_objects", LABELS, {"min_size": 2}), ("invert", MOVIE, {})]


@pytest.mark.parametrize(("name", "given", "settings"), CASES, ids=[case[0] for case in CASES])
def test_channels_and_time_points_never_mix_in_any_order_of_axes(name, given, settings):
    node, before = getattr(image, name), given.copy()
    whole = node(given, **settings)
    assert whole.dims == given.dims and whole["C"].values.tolist() == ["dna", "gfp"]
    side = 1 if name == "resize" else 0.5
    assert image.pixel_size(whole) == {"Z": 1, "Y": side, "X": side}
    xr.testing.assert_allclose(whole[1, 0], node(given[1, 0], **settings))
    shuffled = node(given.transpose(*"XCZTY"), **settings)
    xr.testing.assert_allclose(shuffled.transpose(*"TCZYX"), whole, atol=1e-3)
    assert given.identical(before)


@pytest.mark.parametrize("name", sorted(ON_VALUES.keys() - {"threshold"}))
@pytest.mark.parametrize("dtype", ["uint8", "int8", "uint16"])
def test_integers_give_what_the_same_values_as_floats_give(name, dtype):
    limits = np.iinfo(dtype)
    pixels = np.random.default_rng(1).integers(limits.min, limits.max, (9, 11), dtype=dtype)
    found, exact = (getattr(image, name)(p, **ON_VALUES[name]) for p in (pixels, pixels / 1))
    assert type(found) is np.ndarray and np.allclose(found, exact, atol=limits.max * 1e-5)


@pytest.mark.parametrize("name", ["smooth", "rank_filter", "sharpen", "edges", "enhance_spots"])
def test_a_filter_mixes_the_planes_of_a_plain_array_only_when_asked(name):
    node, planes = getattr(image, name), PIXELS[0, 0]
    assert np.allclose(node(planes)[1], node(planes[1]))
    assert not np.allclose(node(planes, in_3d=True)[1], node(planes[1]))
    with pytest.raises(InputError, match="may be a colour image"):
        node(planes.T)


@pytest.mark.parametrize("method", ["top hat", "rolling ball", "gaussian", "image median"])
def test_each_method_takes_away_an_even_background(method):
    pixels = np.full((30, 30), -100, "int8")
    pixels[15, 15] = 120
    found = image.subtract_background(pixels, 5, method)
    assert found[15, 15] == pytest.approx(220, abs=2) and found[0, 0] == pytest.approx(0, abs=0.1)


def test_colour_is_not_segmented_as_three_planes():
    photo = image.name_axes(PIXELS[0, 0].T, "YXS")
    for node in (image.threshold, image.local_threshold, image.label, image.watershed):
        with pytest.raises(InputError, match="colour image"):
            node(photo)
    assert np.array_equal(image.channel(photo, "Green"), photo[..., 1])
    assert np.array_equal(image.grey(photo.transpose("S", ...)), image.grey(photo.values))
    assert np.array_equal(image.grey(np.dstack([PIXELS[0, 0, 0]] * 4)), PIXELS[0, 0, 0])


def test_a_second_image_is_paired_by_the_names_of_axes_and_channels():
    flat = image.name_axes(np.ones((14, 12, 2)) * [4, 2], "XYC", ["gfp", "dna"])
    assert np.array_equal(
        image.correct_flat(MOVIE, flat), PIXELS / np.reshape([2, 4], (2, 1, 1, 1))
    )
    assert np.array_equal(image.correct_flat(MOVIE, np.full((12, 14), 2)), PIXELS / 2)
    with pytest.raises(InputError, match=r"'flat' has the shape \(1, 14\)"):
        image.correct_flat(MOVIE, np.ones((1, 14)))


def test_conversion_and_division_have_defined_results_at_the_limits():
    odd = np.array([[np.nan, np.inf, -np.inf, 2.5e9]], "float32")
    assert image.convert(odd, "int32").tolist() == [[0, 2**31 - 1, -(2**31), 2**31 - 1]]
    assert image.convert(odd, "uint8").tolist() == [[0, 255, 0, 255]]
    assert image.convert(np.array([[-5, 300]], "int16"), "uint8").tolist() == [[0, 255]]
    assert np.isnan(image.combine(np.array([[0, 4]]), 0, "divide")).all()
    assert image.rescale(np.array([[np.nan, 2, 4]]))[0, 1:].tolist() == [0, 1]


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda: image.smooth(Path("a.tif")), "Read the file first"),
        (lambda: image.smooth(MOVIE, -1), "sigma must be 0 or more"),
        (lambda: image.morphology(MASKS, "opening"), "Did you mean 'open'"),
        (lambda: image.channel(MOVIE, "gpf"), "has: dna, gfp"),
        (lambda: image.channel(MOVIE, 2), "C runs from 0 to 1"),
        (lambda: image.channel(PIXELS, 0), "read_xarray"),
        (lambda: image.name_axes(PIXELS, "ZYX"), "for each axis"),
        (lambda: image.crop(MOVIE, x=10, width=10), "not within"),
        (lambda: image.fill_holes(PIXELS), "have no names"),
        (lambda: image.count(LABELS), r'\.split\("T"\)'),
        (lambda: image.measure(MASKS), "was given a mask"),
        (lambda: image.measure(MOVIE / 7, LABELS), "swapped"),
        (lambda: image.measure(LABELS[:1], MOVIE), "The labels have the shape"),
        (lambda: image.measure(np.eye(3, dtype=int), units="microns"), "set_pixel_size"),
        (lambda: image.correct_flat(MOVIE, np.eye(12, 14)), "pixels of 0"),
        (lambda: image.estimate_flat(MOVIE), r"\.group"),
        (lambda: image.estimate_flat([MOVIE], dark=300), "not above 0"),
        (lambda: image.project([np.eye(3), np.eye(4)]), r"Image 2 of the group"),
        (lambda: image.project([]), "no images"),
    ],
)
def test_bad_input_names_its_cause(call, cause):
    with pytest.raises(InputError, match=cause):
        call()


def test_each_node_is_in_a_family_and_has_types_and_an_example():
    for name in sorted(set(image.__all__) - {"Roi", "write_rois"}):
        node = getattr(image, name)
        assert node.__jupyflow_node__.family.startswith("image/") and ">>>" in node.__doc__
        assert node.__annotations__.keys() == {*inspect.signature(node).parameters, "return"}


def test_the_cache_knows_the_libraries_that_a_node_imports_late(monkeypatch):
    import skimage

    before = fingerprint(image.watershed)
    monkeypatch.setattr(skimage, "__version__", "99")
    assert fingerprint(image.watershed) != before


def test_importing_the_nodes_loads_no_heavy_library():
    code = "import sys, jupyflow.nodes.image; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not {"skimage", "scipy", "xarray", "tifffile", "roifile", "PIL"} & {*loaded}


def test_half_floats_are_filtered():
    assert np.array_equal(image.smooth(PIXELS.astype("float16")), image.smooth(PIXELS))


def test_channels_that_share_only_some_names_are_not_crossed():
    first, second = (
        image.name_axes(np.ones((2, 6, 6)), "CYX", names)
        for names in (["dna", "gfp"], ["gfp", "rfp"])
    )
    with pytest.raises(InputError, match="cannot be paired"):
        image.combine(first, second)
