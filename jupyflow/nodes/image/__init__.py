"""Nodes for images: reading, thresholding and labelling."""

import math
import os
from typing import Any, Literal, TypeAlias, get_args

import numpy as np
from numpy.typing import NDArray

from jupyflow.data.errors import InputError, listing, require, suggestion
from jupyflow.graph.declaration import node
from jupyflow.nodes.image.pixel_files import read_pixels

Method: TypeAlias = Literal["otsu", "li", "yen", "triangle", "isodata", "mean", "minimum"]
_METHODS = get_args(Method)


@node(family="image")
def read(path: str | os.PathLike[str]) -> NDArray[Any]:
    """Read a TIFF, PNG or JPEG file.

    Parameters
    ----------
    path
        The file. One that is cut short, empty or of another kind is an error.

    Returns
    -------
    numpy.ndarray
        The pixels, in the file's own type and order of axes. A TIFF with a palette gives its
        stored values, as ImageJ does; a PNG with one gives the greys or colours that it shows.
        Of a TIFF that holds several images (series), this is the first.

    Examples
    --------
    >>> import tempfile, tifffile
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     tifffile.imwrite(f"{folder}/a.tif", np.array([[1, 500]], "uint16"))
    ...     read(f"{folder}/a.tif")
    array([[  1, 500]], dtype=uint16)
    """
    return read_pixels(path)


@node(family="image")
def threshold(
    image: NDArray[Any], method: Method | float = "otsu", invert: bool = False
) -> NDArray[np.bool_]:
    """Mark the pixels that are above a level.

    Parameters
    ----------
    image
        An image or a stack, in one channel. NaN pixels are never marked.
    method
        The level, or the name of a method of scikit-image that finds it from the image.
    invert
        Mark the pixels at or below the level instead, for dark objects on a light ground.

    Returns
    -------
    numpy.ndarray
        A boolean mask of the image's shape.

    Examples
    --------
    >>> threshold(np.array([[1, 2, 90, 95]], "uint8"))
    array([[False, False,  True,  True]])
    >>> threshold(np.array([[1, 2, 90, 95]]), 90)
    array([[False, False, False,  True]])
    """
    pixels = np.asarray(image)
    level = _level(pixels, method) if isinstance(method, str) else method
    return pixels <= level if invert else pixels > level


def _level(pixels: NDArray[Any], method: str) -> Any:
    if method not in _METHODS:
        raise InputError(
            f"There is no threshold method {method!r}.{suggestion(method, _METHODS)}\n"
            f"Give a number, or one of: {listing(_METHODS)}"
        )
    find = getattr(require("skimage.filters", "image"), f"threshold_{method}")
    if pixels.dtype == bool:
        return False
    # Looking for NaN only after a failure keeps a pass over the pixels out of the usual case.
    try:
        level = find(pixels)
        if math.isfinite(level):
            return level
    except ValueError:
        if np.isfinite(pixels).all():
            raise
    finite = pixels[np.isfinite(pixels)]
    return find(finite) if finite.size else math.inf


@node(family="image")
def label(
    mask: NDArray[Any], connectivity: int | None = None, min_size: int = 0
) -> NDArray[np.int32]:
    """Number the connected objects of a mask.

    Parameters
    ----------
    mask
        An image or a stack, in which everything but zero is part of an object.
    connectivity
        How many axes a step between neighbours may cross: 1 joins pixels at their sides, 2 at
        their corners too. By default all that touch are joined.
    min_size
        Objects with fewer pixels are left out.

    Returns
    -------
    numpy.ndarray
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

    pixels = np.asarray(mask, bool)
    reach = pixels.ndim if connectivity is None else connectivity
    if not 1 <= reach <= pixels.ndim:
        raise InputError(
            f"connectivity={connectivity} does not fit a mask of shape {pixels.shape}. "
            "It runs from 1 to the number of axes."
        )
    labels: NDArray[np.int32]
    labels, _ = ndimage.label(pixels, ndimage.generate_binary_structure(pixels.ndim, reach))
    if min_size > 1:
        found = labels[pixels]
        kept = np.bincount(found) >= min_size
        labels[pixels] = (np.cumsum(kept) * kept)[found]
    return labels
