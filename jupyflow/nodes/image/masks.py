"""Nodes that reshape a mask."""

from typing import Any, Literal, TypeAlias

import numpy as np

import jupyflow as jf
from jupyflow.messages import check_choice
from jupyflow.nodes.image import axes as ax
from jupyflow.nodes.image.axes import Image, Pixels
from jupyflow.nodes.image.filters import ball
from jupyflow.nodes.image.libraries import skimage
from jupyflow.nodes.image.parameters import Count, Radius, Units, check_at_least

Reshaping: TypeAlias = Literal["open", "close", "erode", "dilate", "outline", "skeleton"]


@jf.node(family="image/masks")
def morphology(
    mask: Image, operation: Reshaping = "open", radius: Radius = 1, in_3d: bool = True
) -> Image:
    """Shrink, grow, smooth or thin the objects of a mask.

    Parameters
    ----------
    mask
        Everything but zero is an object. Objects are taken to go on beyond the image's edge.
    operation
        `open` removes specks and thin bridges, and `close` fills narrow gaps. `outline` is what
        `erode` takes away. `skeleton` thins objects to lines, and has no radius.
    radius
        Of the disc or ball, in pixels.
    in_3d
        Treat a stack as a volume, and not slice by slice.

    Examples
    --------
    >>> morphology(np.array([[0, 1, 0, 1, 1, 1, 0]])).astype(int)
    array([[0, 0, 0, 1, 1, 1, 0]])
    """
    from scipy import ndimage

    check_choice("operation", operation, Reshaping)
    check_at_least(1, radius=radius)
    around = ball(radius, ax.steps_of(mask, in_3d))

    def reshaped(pixels: Pixels) -> Any:
        inside = pixels.astype(bool, copy=False)
        if operation == "skeleton":
            return skimage().morphology.skeletonize(inside)
        if operation in ("dilate", "close"):
            grown = ndimage.binary_dilation(inside, around)
            return grown if operation == "dilate" else eroded(grown)
        if operation == "open":
            return ndimage.binary_dilation(eroded(inside), around)
        return eroded(inside) if operation == "erode" else inside & ~eroded(inside)

    def eroded(inside: Pixels) -> Any:
        return ndimage.binary_erosion(inside, around, border_value=1)

    return ax.apply(reshaped, mask, in_3d=in_3d)


@jf.node(family="image/masks")
def fill_holes(mask: Image, max_size: Count | None = None, in_3d: bool = True) -> Image:
    """Fill the holes in the objects of a mask.

    Parameters
    ----------
    mask
        Everything but zero is an object. Background that reaches the image's edge is no hole.
    max_size
        Holes with more pixels stay open.
    in_3d
        In a stack, fill only what is closed on all sides, and not each slice's holes.

    Examples
    --------
    >>> fill_holes(np.array([[1, 1, 1], [1, 0, 1], [1, 1, 1]])).all().item()
    True
    """
    from scipy import ndimage

    def filled(pixels: Pixels) -> Any:
        gaps, count = ndimage.label(pixels == 0)
        solid = np.ones(count + 1, bool) if max_size is None else np.bincount(gaps.flat) <= max_size
        solid[on_border(gaps)] = False
        solid[0] = True
        return solid[gaps]

    return ax.apply(filled, mask, in_3d=in_3d)


def on_border(labels: Pixels, axes: int = 3) -> Pixels:
    """Give the pixels on the edges of the last axes."""
    sides = range(max(0, labels.ndim - axes), labels.ndim)
    return np.concatenate([labels.take((0, -1), axis).ravel() for axis in sides])


@jf.node(family="image/masks")
def distance(mask: Image, units: Units = "pixels", invert: bool = False) -> Image:
    """Give each pixel of a mask its distance to the background.

    Parameters
    ----------
    mask
        Everything but zero is an object. With nothing to measure to, all distances are infinite.
    units
        Microns need a pixel size.
    invert
        Give each pixel of the background its distance to the nearest object instead.

    Examples
    --------
    >>> distance(np.array([[0, 1, 1, 1, 0]]))
    array([[0., 1., 2., 1., 0.]])
    """
    from scipy import ndimage

    check_choice("units", units, Units)
    steps = ax.microns_of(mask) if units == "microns" else ax.steps_of(mask)

    def distances(pixels: Pixels) -> Any:
        inside = pixels == 0 if invert else pixels != 0
        if inside.all():
            return np.full(pixels.shape, np.inf)
        return ndimage.distance_transform_edt(inside, None if set(steps) == {1} else steps)

    return ax.apply(distances, mask)
