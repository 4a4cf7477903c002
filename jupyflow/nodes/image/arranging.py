"""Nodes that name an image's axes, and take parts of it."""

from typing import Any, Literal, TypeAlias

import numpy as np

import jupyflow as jf
from jupyflow.messages import check_choice, listing, suggestion
from jupyflow.nodes.image import axes as ax
from jupyflow.nodes.image.axes import Image, Pixels
from jupyflow.nodes.image.libraries import skimage
from jupyflow.nodes.image.parameters import Count, Positive, Radius, check_positive

Interpolation: TypeAlias = Literal["linear", "nearest"]
_LUMINANCE = (0.2125, 0.7154, 0.0721)


@jf.node(family="image/axes")
def name_axes(image: Image, axes: str = "ZYX", channels: list[str] | None = None) -> Image:
    """Say what the axes of an image are, where its file does not, or is wrong.

    Parameters
    ----------
    image
        An array or a DataArray.
    axes
        A letter for each axis: `T` time, `C` channel, `Z`, `Y`, `X`, and `S` for colour.
    channels
        A name for each channel.

    Examples
    --------
    >>> name_axes(np.zeros((2, 8, 8)), "CYX", ["dna", "gfp"]).sel(C="gfp").dims
    ('Y', 'X')
    """
    pixels, letters, before = ax.pixels_of(image), axes.upper(), ax.letters_of(image) or ""
    unique = len(set(letters)) == len(letters) == pixels.ndim
    if not unique or not {"Y", "X"} <= set(letters) <= set("TCZYXS"):
        raise jf.InputError(
            f"axes={axes!r} does not fit an image of shape {ax.shape_text(image)}.\n"
            "Give one of T, C, Z, Y, X and S for each axis, with Y and X among them."
        )
    count = pixels.shape[letters.index("C")] if "C" in letters else 1
    if channels and not len(set(channels)) == len(channels) == count:
        raise jf.InputError(f"The image needs {count} different channel names, not {channels!r}.")
    same = {old for old, new in zip(before, letters, strict=False) if old == new}
    sizes = {axis: size for axis, size in ax.sizes_of(image).items() if axis in same}
    kept = ax.channel_names(image) if "C" in same else None
    return ax.labelled(pixels, letters, sizes, channels or kept)


@jf.node(family="image/axes")
def set_pixel_size(image: Image, size: Positive, z: Positive | None = None) -> Image:
    """Give an image a pixel size, so that it can be measured in microns.

    Parameters
    ----------
    image
        A DataArray, or a plain array that is YX or ZYX.
    size
        The width and height of a pixel, in microns.
    z
        The distance between slices, in microns.

    Examples
    --------
    >>> set_pixel_size(np.zeros((2, 3)), 0.5)["X"].values
    array([0. , 0.5, 1. ])
    """
    check_positive(size=size, z=1 if z is None else z)
    image = ax.named(image)
    sizes = {ax.dim_of(image, "Z"): z, ax.dim_of(image, "Y"): size, ax.dim_of(image, "X"): size}
    return image.assign_coords(
        {dim: ax.in_microns(dim, image.sizes[dim], s) for dim, s in sizes.items() if dim and s}
    )


@jf.node(family="image/axes")
def pixel_size(image: Image) -> dict[str, float]:
    """Give the pixel size in microns, for each of Z, Y and X along which it is known.

    Examples
    --------
    >>> pixel_size(set_pixel_size(np.zeros((4, 4)), 0.5)[:, ::2])
    {'Y': 0.5, 'X': 1.0}
    """
    return ax.sizes_of(image)


@jf.node(family="image/axes")
def channel(image: Image, which: int | str = 0) -> Image:
    """Take one channel of an image, or one colour.

    Parameters
    ----------
    image
        A DataArray with a `C` or an `S` axis.
    which
        The channel's name, in any case, or its position from 0. Colours are `red`, `green`, `blue`.

    Examples
    --------
    >>> both = name_axes(np.array([[[1, 1]], [[7, 7]]]), "CYX", ["DNA", "GFP"])
    >>> channel(both, "gfp").values
    array([[7, 7]])
    """
    letter = "C" if ax.dim_of(image, "C") else "S"
    if isinstance(which, str):
        names = [str(name) for name in ax.channel_names(image, letter) or ()]
        folded = [name.casefold() for name in names]
        if which.casefold() in folded:
            which = names.index(which) if which in names else folded.index(which.casefold())
        elif which.isdecimal():
            which = int(which)
        elif ax.dim_of(image, letter):
            raise jf.InputError(
                f"There is no channel {which!r}.{suggestion(which, names)}\n"
                f"Give its position from 0, or a name. The image has: {listing(names)}"
            )
    return plane(image, letter if ax.dim_of(image, letter) else "C", which)  # type: ignore[arg-type]


def axis_named(image: Image, axis: str) -> Any:
    """Give the name of an axis that the user asked for, which must be there."""
    dim = axis if axis in getattr(image, "dims", ()) else ax.dim_of(image, axis.upper())
    if dim is None:
        raise jf.InputError(
            f"This image of shape {ax.shape_text(image)} has no axis {axis}.\n{ax.NAME_THEM}"
        )
    return dim


@jf.node(family="image/axes")
def plane(image: Image, axis: Literal["Z", "T", "C", "S", "Q"] = "Z", index: int = 0) -> Image:
    """Take one slice or time point of an image.

    Parameters
    ----------
    image
        A DataArray, or a plain array that is ZYX.
    axis
        The axis to choose along.
    index
        The position, from 0. The last is -1.

    Examples
    --------
    >>> plane(np.arange(4).reshape(2, 1, 2), index=-1)
    array([[2, 3]])
    """
    plain = axis == "Z" and not ax.letters_of(image) and len(ax.space_of(image)) == 3
    dim = None if plain else axis_named(image, axis)
    length = len(image) if plain else image.sizes[dim]
    if not -length <= index < length:
        raise jf.InputError(f"{axis} runs from 0 to {length - 1}, so there is no {axis}={index}.")
    return image[index] if plain else image.isel({dim: index})


@jf.node(family="image/axes")
def grey(image: Image) -> Image:
    """Give the brightness of a colour image, in the image's own type. Opacity is left out.

    Parameters
    ----------
    image
        A DataArray, or a plain array with its colours last. One with no colours is passed on.

    Examples
    --------
    >>> grey(np.array([[[200, 200, 200], [0, 255, 0]]], "uint8"))
    array([[200, 182]], dtype=uint8)
    """
    pixels, letters = ax.pixels_of(image), ax.letters_of(image)
    if "S" not in letters if letters else pixels.ndim == 2:
        return image
    at = letters.index("S") if letters else pixels.ndim - 1
    if pixels.shape[at] > 4:
        raise jf.InputError(
            f"The last axis of this array of shape {pixels.shape} is not colour.\n{ax.NAME_THEM}"
        )
    colours = np.moveaxis(pixels, at, -1)
    if colours.shape[-1] < 3:
        values = colours[..., 0]
    else:
        weights = np.array(_LUMINANCE, ax.float_type(pixels))
        values = ax.as_type(colours[..., :3] @ weights, pixels.dtype)
    return ax.like(image.isel({image.dims[at]: 0}, drop=True), values) if letters else values


@jf.node(family="image/axes")
def crop(
    image: Image,
    x: Count = 0,
    y: Count = 0,
    width: Radius | None = None,
    height: Radius | None = None,
) -> Image:
    """Cut a rectangle out of each plane.

    Parameters
    ----------
    image
        An image or a stack.
    x, y
        The column and the row of the top left corner, from 0.
    width, height
        In pixels. By default the rectangle reaches the edge. It may not pass it.

    Examples
    --------
    >>> crop(np.arange(6).reshape(2, 3), x=1, height=1)
    array([[1, 2]])
    """
    shape, cuts = ax.pixels_of(image).shape, [slice(None)] * np.ndim(image)
    for at, start, length in zip(ax.space_of(image, False), (y, x), (height, width), strict=True):
        cuts[at] = slice(start, shape[at] if length is None else start + length)
        if not 0 <= start < cuts[at].stop <= shape[at]:
            raise jf.InputError(
                f"The rectangle with x={x}, y={y}, width={width} and height={height} is not "
                f"within the image of shape {ax.shape_text(image)}."
            )
    return image[tuple(cuts)]


@jf.node(family="image/axes")
def resize(image: Image, factor: Positive = 0.5, method: Interpolation = "linear") -> Image:
    """Scale each plane up or down. The pixel size follows.

    Parameters
    ----------
    image
        An image or a stack.
    factor
        The new width over the old.
    method
        `linear` gives floats. `nearest` makes no new values, so use it for labels. Masks always do.

    Examples
    --------
    >>> resize(np.array([[1, 2]]), 2, "nearest")
    array([[1, 1, 2, 2],
           [1, 1, 2, 2]])
    """
    check_positive(factor=factor)
    check_choice("method", method, Interpolation)
    pixels, space = ax.pixels_of(image), ax.space_of(image, False)
    smooth = method == "linear" and pixels.dtype != bool
    shape = [max(1, round(pixels.shape[at] * factor)) for at in space]

    def scaled(plane: Pixels) -> Any:
        values = ax.as_float(plane) if smooth else plane
        return skimage().transform.resize(
            values, shape, int(smooth), "edge", 0, False, True, smooth and factor < 1
        )

    planes = np.moveaxis(pixels, space, (-2, -1))
    parts = [scaled(planes[at]) for at in np.ndindex(planes.shape[:-2])]
    joined = parts[0] if pixels.ndim == 2 else np.reshape(parts, (*planes.shape[:-2], *shape))
    result = np.moveaxis(joined, (-2, -1), space)
    if not ax.letters_of(image):
        return result
    dims, sizes = [image.dims[at] for at in space], ax.sizes_of(image)
    coords = {name: each for name, each in image.coords.items() if not {*dims} & {*each.dims}}
    for letter, dim, length in zip("YX", dims, shape, strict=True):
        if letter in sizes:
            coords[dim] = ax.in_microns(dim, length, sizes[letter] * image.sizes[dim] / length)
    return type(image)(result, coords, image.dims, image.name, image.attrs)
