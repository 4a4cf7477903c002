"""Nodes that turn an image into a mask."""

import math
from typing import Any, Literal, TypeAlias, get_args

import numpy as np

import jupyflow as jf
from jupyflow.messages import check_choice, listing, suggestion
from jupyflow.nodes.image import axes as ax
from jupyflow.nodes.image.axes import Image, Pixels
from jupyflow.nodes.image.libraries import skimage
from jupyflow.nodes.image.parameters import Positive, Radius, check_at_least

Method: TypeAlias = Literal[
    "otsu", "li", "yen", "triangle", "isodata", "mean", "minimum", "multiotsu low", "multiotsu high"
]
Local: TypeAlias = Literal["mean", "gaussian", "median", "niblack", "sauvola"]
_METHODS = get_args(Method)
_MOST_BINS = 1 << 20


@jf.node(family="image/segment")
def threshold(
    image: Image, method: Method | float = "otsu", invert: bool = False, factor: Positive = 1
) -> Pixels | Image:
    """Mark the pixels that are above a level.

    Parameters
    ----------
    image
        An image or a stack. Each channel and time point of a DataArray gets its own level, and a
        plain array gets one. NaN pixels are never marked.
    method
        The level, or the name of a method of scikit-image that finds it from the image.
        `multiotsu` finds three classes, and gives the lower or the higher of its two levels.
    invert
        Mark the pixels at or below the level instead, for dark objects on a light ground.
    factor
        The level is multiplied by this.

    Returns
    -------
    numpy.ndarray or xarray.DataArray
        A boolean mask of the image's shape.

    Examples
    --------
    >>> threshold(np.array([[1, 2, 90, 95]], "uint8"))
    array([[False, False,  True,  True]])
    >>> threshold(np.array([[1, 2, 90, 95]]), 90)
    array([[False, False, False,  True]])
    """

    def marked(pixels: Pixels) -> Any:
        level = _level(pixels, method) if isinstance(method, str) else method
        level = level if factor == 1 else float(level) * factor
        return pixels <= level if invert else pixels > level

    if not ax.letters_of(image):
        return ax.like(image, marked(np.asarray(image)))
    ax.refuse_colour(image)
    return ax.apply(marked, image)


@jf.node(family="image/segment")
def threshold_level(image: Image, method: Method = "otsu") -> float:
    """Give the level that `threshold` would use. Wire it to `method` to use one level for a plate.

    Parameters
    ----------
    image
        An image or a stack in one channel, such as a control or a projection of a group.
    method
        The name of a method of scikit-image.

    Examples
    --------
    >>> threshold_level(np.array([[1, 3, 90, 98]]), "mean")
    48.0
    """
    return float(_level(ax.single(image), method))


def _level(pixels: Pixels, method: str) -> Any:
    if method not in _METHODS:
        raise jf.InputError(
            f"There is no threshold method {method!r}.{suggestion(method, _METHODS)}\n"
            f"Give a number, or one of: {listing(_METHODS)}"
        )
    if pixels.dtype == bool:
        return False
    if pixels.size and pixels.flat[0] == pixels.flat[-1] == pixels.flat[pixels.size // 3]:
        least = pixels.min()
        if least == pixels.max():  # some methods would fail, and one would mark it all
            return least
    wide = pixels.dtype.kind in "iu" and pixels.itemsize > 2
    if wide and int(pixels.max()) - min(0, int(pixels.min())) > _MOST_BINS:
        pixels = pixels.astype(float)  # scikit-image gives each integer a bin of its own
    # Looking for NaN only after a failure keeps a pass over the pixels out of the usual case.
    try:
        level = _found(pixels, method)
        if math.isfinite(level):
            return level
    except (ValueError, RuntimeError) as error:
        if np.isfinite(pixels).all():
            raise jf.InputError(f"The method {method!r} finds no level here: {error}") from None
    finite = pixels[np.isfinite(pixels)]
    return _level(finite, method) if 0 < finite.size < pixels.size else math.inf


def _found(pixels: Pixels, method: str) -> Any:
    if method.startswith("multiotsu"):  # with a bin for each 16-bit value it would take minutes
        return skimage().filters.threshold_multiotsu(ax.as_float(pixels))[int("high" in method)]
    if pixels.dtype.kind == "i" and method == "li":
        pixels = pixels.astype(np.int64)  # it subtracts the minimum in the image's own type
    return getattr(skimage().filters, f"threshold_{method}")(pixels)


@jf.node(family="image/segment")
def local_threshold(
    image: Image,
    radius: Radius = 25,
    method: Local = "mean",
    offset: float = 0,
    invert: bool = False,
) -> Image:
    """Mark the pixels that are above a level found around each of them, plane by plane.

    Parameters
    ----------
    image
        An image or a stack, whose background is uneven.
    radius
        Of the square around a pixel, and larger than the objects.
    method
        `niblack` and `sauvola` lower the mean by the local spread, and suit dark objects.
    offset
        How far beyond the level a pixel must be. Set it above the noise.
    invert
        Mark the pixels below the level instead, for dark objects on a light ground.

    Examples
    --------
    >>> local_threshold(np.array([[0, 30, 0, 0, 50, 60, 90, 60]]), 1, offset=15).astype(int)
    array([[0, 1, 0, 0, 0, 0, 1, 0]])
    """
    check_choice("method", method, Local)
    check_at_least(1, radius=radius)
    ax.refuse_colour(image)
    filters, side = skimage().filters, 2 * round(radius) + 1

    def marked(plane: Pixels) -> Any:
        if method == "sauvola":  # its default takes the range of the type for that of the image
            half = (float(plane.max()) - float(plane.min())) / 2
            level = filters.threshold_sauvola(plane, side, r=half or 1)
        elif method == "niblack":
            level = filters.threshold_niblack(plane, side)
        else:
            level = filters.threshold_local(plane, side, method)
        return plane < level - offset if invert else plane > level + offset

    return ax.apply(marked, image, in_3d=False)
