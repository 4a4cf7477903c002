"""Nodes that find objects, and give each a number."""

from collections.abc import Sequence
from typing import Any

import numpy as np

import jupyflow as jf
from jupyflow.nodes.image import axes as ax
from jupyflow.nodes.image.axes import Image, Pixels
from jupyflow.nodes.image.filters import blurred, enhance_spots
from jupyflow.nodes.image.libraries import skimage
from jupyflow.nodes.image.numbering import as_labels
from jupyflow.nodes.image.parameters import Count, Length, Positive, Radius, check_at_least


@jf.node(family="image/segment")
def label(mask: Image, connectivity: Radius | None = None, min_size: Count = 0) -> Pixels | Image:
    """Number the connected objects of a mask.

    Parameters
    ----------
    mask
        An image or a stack, in which everything but zero is part of an object. Each channel and
        time point of a DataArray is numbered on its own.
    connectivity
        How many axes a step between neighbours may cross: 1 joins pixels at their sides, 2 at
        their corners too. By default all that touch are joined.
    min_size
        Objects with fewer pixels are left out.

    Returns
    -------
    numpy.ndarray or xarray.DataArray
        0 for the background, and 1, 2, ... with no gaps, so that the maximum is the count.

    Examples
    --------
    >>> label(np.array([[1, 0, 1, 1], [0, 0, 0, 1]]))
    array([[1, 0, 2, 2],
           [0, 0, 0, 2]], dtype=int32)
    >>> int(label(np.array([[1, 0, 1, 1], [0, 0, 0, 1]]), min_size=2).max())
    1
    """
    from scipy import ndimage

    def numbered(pixels: Any) -> Pixels:
        inside = np.asarray(pixels, bool)
        reach = inside.ndim if connectivity is None else connectivity
        if not 1 <= reach <= inside.ndim:
            raise jf.InputError(
                f"connectivity={connectivity} does not fit a mask of shape {inside.shape}. "
                "It runs from 1 to the number of axes."
            )
        labels, _ = ndimage.label(inside, ndimage.generate_binary_structure(inside.ndim, reach))
        return _without_small(labels, inside, min_size)

    if not ax.letters_of(mask):
        return ax.like(mask, numbered(mask))
    ax.refuse_colour(mask)
    return ax.apply(numbered, mask)


def _without_small(labels: Pixels, inside: Pixels, min_size: int) -> Pixels:
    if min_size > 1:
        found = labels[inside]
        kept = np.bincount(found) >= min_size
        labels[inside] = (np.cumsum(kept) * kept)[found]
    return labels


def _peaks(heights: Pixels, above: float, apart: float, steps: Sequence[float]) -> Pixels:
    """Number the highest points, one pixel each, that are a distance apart.

    The time of scikit-image's `peak_local_max` grows with the square of their number.
    """
    from scipy import ndimage

    reaches = np.array([max(1, round(apart / step)) for step in steps])
    highest = ndimage.maximum_filter(heights, 2 * reaches + 1, mode="nearest")
    free = (heights == highest) & (heights > above)
    places, peaks, count = np.argwhere(free), np.zeros(heights.shape, np.int32), 0
    boxes = (places - reaches).clip(0).tolist(), (places + reaches + 1).tolist()
    for place, starts, stops in zip(map(tuple, places.tolist()), *boxes, strict=True):
        if free[place]:  # of equal neighbours, the first counts
            peaks[place] = count = count + 1
            free[tuple(map(slice, starts, stops))] = False
    return peaks


@jf.node(family="image/segment")
def watershed(
    mask: Image, min_distance: Radius = 5, min_size: Count = 0, sigma: Length = 1
) -> Image:
    """Number the objects of a mask, and cut those that touch apart at their waists.

    Parameters
    ----------
    mask
        An image or a stack, in which everything but zero is part of an object.
    min_distance
        The least distance between the middles of two objects that are cut apart, in pixels.
    min_size
        Objects with fewer pixels are left out.
    sigma
        How far the shapes are smoothed to find their middles. More gives fewer cuts.

    Returns
    -------
    numpy.ndarray or xarray.DataArray
        0 for the background, and 1, 2, ... with no gaps.

    Examples
    --------
    >>> y, x = np.mgrid[:21, :36]
    >>> pair = (np.hypot(y - 10, x - 10) < 9) | (np.hypot(y - 10, x - 25) < 9)
    >>> int(label(pair).max()), int(watershed(pair).max())
    (1, 2)
    """
    from scipy import ndimage

    check_at_least(1, min_distance=min_distance)
    check_at_least(0, sigma=sigma)
    ax.refuse_colour(mask)
    steps = ax.steps_of(mask)

    def cut(pixels: Pixels) -> Pixels:
        inside = pixels.astype(bool, copy=False)
        depth = blurred(ndimage.distance_transform_edt(inside, steps), sigma, steps) * inside
        seeds = _peaks(depth, 0, min_distance, steps)
        labels = skimage().segmentation.watershed(-depth, seeds, inside.ndim, mask=inside)
        # An object that lies close to a thicker one has no peak of its own.
        if (missed := inside & (labels == 0)).any():
            labels[missed] = label(missed)[missed] + labels.max()
        return _without_small(labels, inside, min_size)

    return ax.apply(cut, mask)


@jf.node(family="image/segment")
def grow(seeds: Image, mask: Image, image: Image | None = None) -> Image:
    """Grow objects until they fill a mask or meet: cells from their nuclei, say.

    Parameters
    ----------
    seeds
        Labels. Each keeps its number and all its pixels.
    mask
        Where they may grow.
    image
        With one, objects meet along its dark valleys. With none, they meet halfway.

    Examples
    --------
    >>> grow(np.array([[1, 0, 0, 0, 0, 2, 0, 0]]), np.array([[1, 1, 1, 1, 1, 1, 1, 0]]))
    array([[1, 1, 1, 2, 2, 2, 2, 0]], dtype=int32)
    """
    from scipy import ndimage

    steps = ax.steps_of(seeds)

    def grown(pixels: Pixels, room: Pixels, light: Pixels | None = None) -> Any:
        starts = as_labels(pixels).astype(np.int32, copy=False)
        if light is None:
            cost = ndimage.distance_transform_edt(starts == 0, steps)
        else:
            cost = -ax.as_float(light)
        return skimage().segmentation.watershed(cost, starts, mask=np.logical_or(room, starts))

    guide = [] if image is None else [ax.aligned(image, seeds, "image")]
    return ax.apply(grown, seeds, ax.aligned(mask, seeds, "mask"), *guide)


@jf.node(family="image/segment")
def find_spots(image: Image, level: float, sigma: Positive = 2, in_3d: bool = True) -> Image:
    """Number the bright spots of an image, such as foci or vesicles, with one pixel each.

    Parameters
    ----------
    image
        An image or a stack.
    level
        How high a spot must reach in the result of `enhance_spots`.
    sigma
        About two thirds of a spot's radius, in pixels.
    in_3d
        Treat a stack as a volume, and not slice by slice.

    Examples
    --------
    >>> find_spots(np.array([[5, 5, 90, 5, 5, 9, 5, 5, 70, 5]]), level=3, sigma=1)
    array([[0, 0, 1, 0, 0, 0, 0, 0, 2, 0]], dtype=int32)
    """
    ax.refuse_colour(image)
    steps, found = ax.steps_of(image, in_3d), 0
    by_slice = len(steps) < len(ax.space_of(image))

    def numbered(heights: Pixels) -> Pixels:
        nonlocal found
        peaks = _peaks(heights, level, sigma, steps)
        if by_slice:  # other nodes would take equal numbers in a volume for one object
            np.add(peaks, found, out=peaks, where=peaks > 0)
            found = max(found, peaks.max())
        return peaks

    return ax.apply(numbered, enhance_spots(image, sigma, in_3d), in_3d=in_3d)


@jf.node(family="image/segment")
def merge_masks(masks: Sequence[Image]) -> Image:
    """Make labels from a group of masks, one for each object.

    Parameters
    ----------
    masks
        A group of any size. Objects are numbered in its order, and where two overlap, the later
        one gets the pixel.

    Examples
    --------
    >>> merge_masks([np.array([[255, 0, 0]]), np.array([[0, 0, 255]])])
    array([[1, 0, 2]], dtype=int32)
    """
    ax.check_group(masks)
    for number, mask in enumerate(ax.members(masks), 1):
        if number == 1:
            ax.refuse_colour(mask)
            first, labels = mask, np.zeros(ax.single(mask).shape, np.int32)
        np.copyto(labels, number, where=ax.pixels_of(mask).astype(bool, copy=False))
    return ax.like(first, labels)
