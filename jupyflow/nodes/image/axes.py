"""Which axes of an image are space, and how large its pixels are.

Nodes work on the space axes, once for each position along the others, so channels and time points
never mix. A DataArray names its axes. A plain array is YX, or ZYX where a node works on volumes.
"""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from jupyflow import InputError
from jupyflow.messages import listing

Pixels: TypeAlias = NDArray[Any]
if TYPE_CHECKING:
    Image: TypeAlias = Any  # an array or a DataArray; what goes in comes out
else:
    Image = Pixels  # what a wire is checked against, with no import of xarray

MICRONS = "µm"
NAME_THEM = "Read the file with read_xarray, or say what the axes are with name_axes."
_LETTERS = {spelt: letter for letter in "TCZYXS" for spelt in (letter, letter.lower())}
_LETTERS |= {"time": "T", "channel": "C"}
_COLOURS = ["red", "green", "blue", "alpha"]


def letters_of(image: Image) -> str | None:
    """Give a letter for each axis, `Q` for one not in TCZYXS, or None if Y and X are unnamed."""
    dims = getattr(image, "dims", None)
    if dims is None:
        return None
    letters = "".join([_LETTERS.get(dim, "Q") for dim in dims])
    if "Y" in letters and "X" in letters:
        return letters
    if len(dims) > 2 and dims[-2:] == ("dim_0", "dim_1"):  # plain planes, from `to_xarray()`
        return letters[:-2] + "YX"
    return None


def dim_of(image: Image, letter: str) -> Any:
    """Give the name of the axis that a letter stands for, or None."""
    at = (letters_of(image) or "").find(letter)
    return image.dims[at] if at >= 0 else None


def pixels_of(image: Image) -> Pixels:
    pixels = np.asarray(image.values if hasattr(image, "dims") else image)
    if pixels.ndim < 2 or pixels.dtype.kind not in "biuf":
        found = f"shape {pixels.shape}" if pixels.ndim else f"a {type(image).__name__}"
        hint = " Read the file first, with read or read_xarray." * hasattr(image, "__fspath__")
        raise InputError(
            f"An image is an array of numbers with rows and columns, not {found}.{hint}"
        )
    return pixels.astype(np.float32) if pixels.dtype == np.float16 else pixels  # for SciPy


def may_be_colour(shape: tuple[int, ...]) -> bool:
    """Tell whether a plain array has the shape in which `read` gives a colour image."""
    return len(shape) > 2 and shape[-1] <= 4 < min(shape[-3:-1])


def space_of(image: Image, in_3d: bool = True) -> tuple[int, ...]:
    """Give the positions of the Z, Y and X axes, or of Y and X."""
    letters = letters_of(image)
    if letters is not None:
        plane = (letters.index("Y"), letters.index("X"))
        return (letters.index("Z"), *plane) if in_3d and "Z" in letters else plane
    shape = pixels_of(image).shape
    if len(shape) == 2:
        return (0, 1)
    if may_be_colour(shape):
        raise InputError(
            f"This array of shape {shape} may be a colour image or a narrow stack.\n"
            f"{NAME_THEM} To work on its brightness, use grey."
        )
    if in_3d and len(shape) > 3:
        raise InputError(f"The axes of this array of shape {shape} have no names.\n{NAME_THEM}")
    return (0, 1, 2) if in_3d else (len(shape) - 2, len(shape) - 1)


def like(image: Image, pixels: Pixels) -> Image:
    """Give pixels the axes, channel names and pixel size of an image of their shape."""
    return image.__array_wrap__(pixels) if hasattr(image, "dims") else pixels


def apply(func: Callable[..., Pixels], image: Image, *others: Pixels, in_3d: bool = True) -> Image:
    """Call a function on each plane or volume of an image, and of arrays of its shape."""
    pixels, space = pixels_of(image), space_of(image, in_3d)
    if space == tuple(range(pixels.ndim)):
        return like(image, func(pixels, *others))
    last = range(-len(space), 0)
    arrays = [np.moveaxis(array, space, last) for array in (pixels, *others)]
    result: Any = None
    for number, at in enumerate(np.ndindex(arrays[0].shape[: -len(space)])):
        part = func(*(array[at] for array in arrays))
        if not number:
            result = np.empty(pixels.shape, part.dtype)
            moved = np.moveaxis(result, space, last)
        moved[at] = part
    return like(image, result)


def single(image: Image) -> Pixels:
    """Give the pixels of what must be one plane or one volume."""
    pixels, space = pixels_of(image), space_of(image)
    if len(space) < pixels.ndim:
        others = [dim for at, dim in enumerate(image.dims) if at not in space]
        if several := [dim for dim in others if image.sizes[dim] > 1]:
            raise InputError(
                f"This gives one result for one plane or volume, and the image also has the axis "
                f"{several[0]}.\nChoose with channel or plane, or make a row of each with "
                f'.split("{several[0]}").'
            )
    return pixels


def refuse_colour(image: Image) -> None:
    if "S" in (letters_of(image) or ""):
        raise InputError("This is a colour image. Take its brightness with grey, or one channel.")


def aligned(other: Image, image: Image, name: str) -> Pixels:
    """Give a second input in an image's shape, repeated along the axes that it lacks."""
    pixels, shape = pixels_of(other), np.shape(image)
    own, letters = letters_of(other), letters_of(image)
    if own and letters:
        pixels = _by_name(other, image, name)
    elif pixels.shape != shape:
        space = space_of(image, pixels.ndim > 2)
        if pixels.shape != tuple(shape[at] for at in space):
            raise _misfit(other, image, name)
        spread = pixels.reshape((1,) * (len(shape) - len(space)) + pixels.shape)
        pixels = np.moveaxis(spread, range(-len(space), 0), space)
    return pixels if pixels.shape == shape else np.broadcast_to(pixels, shape)


def _by_name(other: Image, image: Image, name: str) -> Pixels:
    other = _in_order(other, channel_names(image))
    own, wanted = _names(other), _names(image)
    if own == wanted and other.shape == image.shape:
        return pixels_of(other)
    sizes = dict(zip(wanted, image.shape, strict=True))
    if any(sizes.get(axis) != size for axis, size in zip(own, other.shape, strict=True)):
        raise _misfit(other, image, name)
    ordered = pixels_of(other).transpose([own.index(axis) for axis in wanted if axis in own])
    return ordered.reshape([size if axis in own else 1 for axis, size in sizes.items()])


def _in_order(image: Image, channels: list[Any] | None) -> Image:
    """Take these channels of an image, if it has them all. Otherwise they pair up by position."""
    own = channel_names(image) if channels else None
    if not channels or not own or own == channels:
        return image
    if set(channels) <= set(own):
        return image.isel({dim_of(image, "C"): [own.index(each) for each in channels]})
    pairs = zip(own, channels, strict=False)
    if any(a != b and (a in channels or b in own) for a, b in pairs):
        raise InputError(
            f"The channels {own} cannot be paired with {channels}, by name or by position.\n"
            "Choose with channel, or rename them with name_axes."
        )
    return image


def _names(image: Image) -> list[Any]:
    pairs = zip(image.dims, letters_of(image) or "", strict=True)
    return [dim if letter == "Q" else letter for dim, letter in pairs]


def _misfit(other: Image, image: Image, name: str) -> InputError:
    return InputError(f"{name!r} has the shape {shape_text(other)}, not {shape_text(image)}.")


def shape_text(image: Image) -> str:
    if not hasattr(image, "dims"):
        return str(np.shape(image))
    return f"({listing(f'{dim}: {size}' for dim, size in image.sizes.items())})"


def members(images: Iterable[Image]) -> Iterator[Image]:
    """Go through a group of images, which must be of one shape, and not be empty."""
    first = None
    for number, image in enumerate(images, 1):
        form = (pixels_of(image).shape, getattr(image, "dims", None))
        if first is None:
            first, channels = (form, shape_text(image)), channel_names(image)
        elif form != first[0]:
            raise InputError(
                f"Image {number} of the group has the shape {shape_text(image)}, "
                f"and the first has {first[1]}."
            )
        yield _in_order(image, channels)
    if first is None:
        raise InputError("The group has no images.")


def is_group(value: object) -> bool:
    return isinstance(value, Sequence) and not isinstance(value, str)


def check_group(images: object) -> None:
    if not is_group(images):
        raise InputError("This takes a group of images, not one. Put .group(...) in front of it.")


def channel_names(image: Image, letter: str = "C") -> list[Any] | None:
    dim = dim_of(image, letter)
    names = None if dim is None else image.coords.variables.get(dim)
    return None if names is None else list(names.values.tolist())


def sizes_of(image: Image) -> dict[str, float]:
    """Give the pixel size in microns, along those of Z, Y and X that have even coordinates."""
    letters, sizes = letters_of(image), {}
    variables = image.coords.variables if letters else {}
    for letter in "ZYX" if variables and letters else "":
        at = (letters or "").find(letter)
        places = variables.get(image.dims[at]) if at >= 0 else None
        if places is not None and places.attrs.get("units") in (MICRONS, "um", "micron"):
            values = places.values
            step = float(values[1] - values[0]) if len(values) > 1 else 0
            if step and abs(float(values[-1] - values[0]) / step + 1 - len(values)) < 0.01:
                sizes[letter] = float(f"{abs(step):.10g}")
    return sizes


def steps_of(image: Image, in_3d: bool = True) -> tuple[float, ...]:
    """Give a pixel's length along each space axis, counted in its width. Unknown ones are 1."""
    letters, sizes = "ZYX"[-len(space_of(image, in_3d)) :], sizes_of(image)
    if "X" not in sizes:
        return (1.0,) * len(letters)
    return tuple(sizes.get(letter, sizes["X"]) / sizes["X"] for letter in letters)


def microns_of(image: Image, in_3d: bool = True) -> tuple[float, ...]:
    """Give the pixel size along each space axis, which must be known."""
    letters, sizes = "ZYX"[-len(space_of(image, in_3d)) :], sizes_of(image)
    if unknown := [letter for letter in letters if letter not in sizes]:
        raise InputError(
            f"Microns need a pixel size, and this image has none along {listing(unknown)}.\n"
            "Read the file with read_xarray if it states one, or give one with set_pixel_size."
        )
    return tuple(sizes[letter] for letter in letters)


def in_microns(dim: Any, length: int, size: float) -> tuple[Any, Pixels, dict[str, str]]:
    """Give the coordinate that holds a pixel size."""
    return dim, np.arange(length) * float(size), {"units": MICRONS}


def labelled(
    pixels: Pixels,
    letters: str,
    sizes: Mapping[str, float] | None = None,
    channels: Sequence[Any] | None = None,
) -> Image:
    """Make a DataArray. Axes with one letter are told apart as `Q`, `Q2` and so on."""
    import xarray as xr

    dims = [
        f"{letter}{letters[:at].count(letter) + 1}" if letter in letters[:at] else letter
        for at, letter in enumerate(letters)
    ]
    lengths = dict(zip(dims, pixels.shape, strict=True))
    coords: dict[str, Any] = {
        dim: in_microns(dim, lengths[dim], size)
        for dim, size in (sizes or {}).items()
        if dim in lengths and size
    }
    if channels and len(set(channels)) == len(channels) == lengths.get("C", 1):
        coords["C"] = list(channels) if "C" in lengths else channels[0]
    if lengths.get("S") in (3, 4):
        coords["S"] = _COLOURS[: lengths["S"]]
    return xr.DataArray(pixels, coords, dims)


def named(image: Image) -> Image:
    """Give an image as a DataArray. A plain array is YX or ZYX."""
    if letters_of(image):
        return image
    return labelled(pixels_of(image), "ZYX"[-len(space_of(image)) :])


def float_type(*arrays: Pixels) -> np.dtype[Any]:
    """Give the smallest type of float that holds the arrays' values."""
    return np.result_type(np.float32, *(array.dtype for array in arrays))


def as_float(pixels: Pixels) -> Pixels:
    return pixels.astype(float_type(pixels), copy=False)


def as_type(pixels: Pixels, dtype: Any) -> Pixels:
    """Convert pixels. For integers, round, and hold at the type's limits. NaN becomes 0."""
    kind = np.dtype(dtype)
    if kind.kind in "iu" and not np.can_cast(pixels.dtype, kind):
        limits = np.iinfo(kind)
        if pixels.dtype.kind == "f":
            pixels = np.rint(pixels, dtype=np.result_type(float_type(pixels), kind))
            pixels.clip(limits.min, limits.max, out=pixels)
        else:
            own = np.iinfo(pixels.dtype)
            pixels = pixels.clip(max(limits.min, own.min), min(limits.max, own.max))
    try:
        with np.errstate(invalid="raise"):
            return pixels.astype(kind)
    except FloatingPointError:
        return np.where(np.isnan(pixels), 0, pixels).astype(kind)
