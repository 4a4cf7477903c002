"""Thresholds, masks, and finding and choosing objects."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from scipy import ndimage
from skimage import filters, measure

from jupyflow import InputError
from jupyflow.nodes import image

BYTES = np.random.default_rng(0).integers(0, 255, (12, 16), dtype="uint8")
MASKS = arrays(bool, st.sampled_from([(7, 9), (5, 5, 5)]))
METHODS = ["otsu", "li", "yen", "triangle", "isodata", "mean", "minimum"]


@pytest.mark.parametrize("method", METHODS)
def test_methods_give_scikit_images_level_and_overlook_nan(method):
    pixels = np.random.default_rng(0).normal([[10], [50]], 4, (2, 500))
    expected = pixels > getattr(filters, f"threshold_{method}")(pixels)
    assert np.array_equal(image.threshold(pixels, method), expected)
    assert np.array_equal(image.threshold(pixels, method, invert=True), ~expected)
    holed = image.threshold(np.vstack([pixels, np.full(500, np.nan)]), method)
    assert np.array_equal(holed[:2], expected) and not holed[2].any()


def test_an_even_image_has_no_objects():
    assert image.label(image.threshold(np.full((4, 4), 7)), min_size=3).max() == 0


def test_wrong_settings_name_the_choices():
    with pytest.raises(InputError, match="Did you mean 'otsu'"):
        image.threshold(BYTES, "Otso")
    with pytest.raises(InputError, match="number of axes"):
        image.label(BYTES, connectivity=8)


@settings(derandomize=True, deadline=None, max_examples=50)
@given(arrays(bool, (7, 9)), st.sampled_from([None, 1, 2]), st.integers(0, 5))
def test_labels_are_the_large_objects_numbered_without_gaps(mask, connectivity, min_size):
    every = measure.label(mask, connectivity=connectivity)
    large = [n for n in range(1, every.max() + 1) if (every == n).sum() >= min_size]
    expected = measure.label(np.isin(every, large), connectivity=connectivity)
    assert np.array_equal(image.label(mask, connectivity, min_size), expected)


@pytest.mark.parametrize("method", [*METHODS, "multiotsu low", "multiotsu high"])
@pytest.mark.parametrize("dtype", ["int8", "uint8", "int32", "float32"])
def test_every_method_copes_with_a_types_whole_range_and_with_an_even_image(method, dtype):
    limits = np.iinfo(dtype if dtype != "float32" else "int16")
    shares = np.random.default_rng(0).normal([[0.15], [0.85]], 0.03, (2, 400))
    pixels = (limits.min + shares * (limits.max - limits.min)).astype(dtype)
    assert pixels[0].min() < image.threshold_level(pixels, method) < pixels[1].max()
    assert not image.threshold(np.full((4, 4), 7, dtype), method).any()


def test_a_factor_does_not_wrap_the_level():
    assert not image.threshold(np.array([[150, 150, 250]], "uint8"), factor=2).any()


@pytest.mark.parametrize("method", ["mean", "gaussian", "median", "niblack", "sauvola"])
def test_a_local_threshold_finds_a_dark_dot_at_both_ends_of_a_slope(method):
    pixels = np.tile(np.linspace(1000, 3000, 60), (15, 1)).astype("uint16")
    pixels[7, [10, 50]] //= 3
    found = image.local_threshold(pixels, 3, method, offset=100, invert=True)
    assert np.argwhere(found).tolist() == [[7, 10], [7, 50]]


@given(MASKS)
def test_holes_are_filled_as_scipy_fills_them(mask):
    assert np.array_equal(image.fill_holes(mask), ndimage.binary_fill_holes(mask))
    assert np.array_equal(image.fill_holes(mask, max_size=0), mask)


@settings(max_examples=30)
@given(MASKS, st.integers(1, 2))
def test_morphology_orders_masks_from_eroded_to_dilated(mask, radius):
    eroded, opened, closed, dilated, outline, skeleton = (
        image.morphology(mask, operation, radius)
        for operation in ("erode", "open", "close", "dilate", "outline", "skeleton")
    )
    assert (np.diff(np.array([eroded, opened, mask, closed, dilated], int), axis=0) >= 0).all()
    assert np.array_equal(outline, mask ^ eroded) and (skeleton <= mask).all()
    assert np.array_equal(dilated, image.distance(mask, invert=True) <= radius)


@settings(max_examples=40)
@given(MASKS)
def test_a_watershed_loses_no_pixel_and_joins_no_objects(mask):
    cut, whole = image.watershed(mask, 2), image.label(mask)
    assert np.array_equal(cut > 0, mask) and image.count(cut) == cut.max()
    assert (image.relate(cut, whole)["overlap"] == 1).all()


def test_balls_are_cut_apart_in_a_stack_of_thick_slices():
    z, y, x = np.mgrid[:24:3, :24, :40]
    mask = np.any([(z - 12) ** 2 + (y - 12) ** 2 + (x - at) ** 2 < 90 for at in (12, 27)], 0)
    found = image.measure(image.watershed(image.set_pixel_size(mask, 1, z=3)), units="microns")
    assert np.allclose(found[["z", "y", "x"]], [[12, 12, 12], [12, 12, 27]], atol=0.6)


def test_objects_grow_to_the_dark_valley_between_them():
    seeds, light = (
        np.array([[1, 0, 0, 0, 0, 0, 0, 2]]),
        np.array([[9, 8, 7, 6, 5, 4, 0, 9]], "uint8"),
    )
    assert image.grow(seeds, np.ones((1, 8)), light)[0, :6].tolist() == [1] * 6


def test_spots_in_different_slices_get_different_numbers():
    stack = np.zeros((2, 20, 20))
    stack[:, 5, 5] = stack[1, 14, 14] = 100
    assert image.count(image.find_spots(stack, 1, in_3d=False)) == 3
    assert image.count(image.find_spots(stack[1], 1)) == 2
    assert image.count(image.find_spots(stack, 1000)) == 0


def test_filters_keep_the_numbers_of_objects():
    labels = np.array([[0, 0, 0, 0, 0, 0, 0], [3, 0, 5, 5, 0, 9, 0], [0, 0, 0, 0, 0, 0, 0]])

    def kept(labels, **settings):
        return np.unique(image.filter_objects(labels, **settings))[1:].tolist()

    assert kept(labels, drop_border=True) == [5, 9]
    assert kept(labels, max_size=1) == [3, 9]
    assert kept(labels, max_size=1, renumber=True) == [1, 2]
    assert kept(image.set_pixel_size(labels, 0.5), min_size=0.5, units="microns") == [5]
    right = image.measure(labels).query("x > 2")
    assert np.unique(image.keep_objects(labels, right)).tolist() == [0, 5, 9]


def test_a_ring_in_microns_follows_the_pixel_size():
    labels = np.zeros((5, 21, 21), int)
    labels[2, 10, 10] = 4
    ring = image.ring(image.set_pixel_size(labels, 0.1, z=0.3), 0.2, 0.1, "microns").values
    assert ring[2, 10, 10:15].tolist() == [0, 0, 4, 4, 0]
    assert ring[:, 10, 10].tolist() == [0, 4, 0, 4, 0]
