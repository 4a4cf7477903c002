"""Nodes that change each pixel's value, with no wrap-around of integers."""

from typing import Annotated, Any, Literal, TypeAlias

import numpy as np
from annotated_types import Interval

import jupyflow as jf
from jupyflow.messages import check_choice
from jupyflow.nodes.image import axes as ax
from jupyflow.nodes.image.axes import Image, Pixels

Percent: TypeAlias = Annotated[float, Interval(ge=0, le=100)]
PixelType: TypeAlias = Literal["uint8", "uint16", "int32", "float32", "float64"]
Operation: TypeAlias = Literal[
    "add", "subtract", "multiply", "divide", "min", "max", "and", "or", "xor"
]
_ARITHMETIC = {"add": np.add, "subtract": np.subtract, "multiply": np.multiply}
_EXACT: dict[str, np.ufunc] = {"min": np.minimum, "max": np.maximum}
_EXACT |= {"and": np.logical_and, "or": np.logical_or, "xor": np.logical_xor}


@jf.node(family="image/values")
def rescale(image: Image, low: Percent = 0, high: Percent = 100, top: float = 1) -> Image:
    """Stretch the contrast, of each channel and time point on its own.

    Parameters
    ----------
    image
        An image or a stack.
    low, high
        The percentiles that become 0 and `top`. Values beyond them are held there.
    top
        The brightest value of the result, such as 255 before `convert` to uint8.

    Examples
    --------
    >>> rescale(np.array([[10, 20, 50]], "uint8"))
    array([[0.  , 0.25, 1.  ]], dtype=float32)
    """
    if not 0 <= low < high <= 100:
        raise jf.InputError(f"low={low} and high={high} must be rising percentiles, from 0 to 100.")
    return ax.apply(lambda pixels: stretched(pixels, *limits_of(pixels, low, high), top), image)


def limits_of(pixels: Pixels, low: float, high: float) -> tuple[float, float]:
    """Give two percentiles of the finite pixels."""
    pixels = pixels.view(np.uint8) if pixels.dtype == bool else pixels
    with np.errstate(invalid="ignore"):
        ends = (low, high) == (0, 100)
        found = (pixels.min(), pixels.max()) if ends else np.percentile(pixels, (low, high))
    if np.isfinite(found).all():
        return float(found[0]), float(found[1])
    finite = pixels[np.isfinite(pixels)]
    return limits_of(finite, low, high) if finite.size else (0, 0)


def stretched(pixels: Pixels, least: float, most: float, top: float) -> Any:
    values = np.subtract(pixels, least, dtype=ax.float_type(pixels))
    values *= top / (most - least) if most > least else top
    return values.clip(0, top, out=values)


@jf.node(family="image/values")
def invert(image: Image) -> Image:
    """Swap dark and bright.

    Parameters
    ----------
    image
        A mask is negated. Integers are mirrored within their type, and floats change their sign.

    Examples
    --------
    >>> invert(np.array([[0, 55]], "uint8"))
    array([[255, 200]], dtype=uint8)
    """
    pixels = ax.pixels_of(image)
    return ax.like(image, -pixels if pixels.dtype.kind == "f" else ~pixels)


@jf.node(family="image/values")
def convert(image: Image, dtype: PixelType = "uint16") -> Image:
    """Change the type of the pixels, and not their scale. To scale them, use `rescale` first.

    Parameters
    ----------
    image
        An image or a stack.
    dtype
        For integers, values are rounded and held at the type's limits, and NaN becomes 0.

    Examples
    --------
    >>> convert(np.array([[-4, 1.7, 300]]), "uint8")
    array([[  0,   2, 255]], dtype=uint8)
    """
    check_choice("dtype", dtype, PixelType)
    return ax.like(image, ax.as_type(ax.pixels_of(image), dtype))


@jf.node(family="image/values")
def combine(image: Image, other: Image | float, operation: Operation = "subtract") -> Image:
    """Calculate with two images, or an image and a number, pixel by pixel.

    Parameters
    ----------
    image
        An image or a stack.
    other
        A number, or an image. One plane serves all slices, channels and time points.
    operation
        Arithmetic gives floats, and NaN for a division by 0. `and`, `or` and `xor` give a mask.

    Examples
    --------
    >>> combine(np.array([[10, 200]], "uint8"), np.array([[30, 100]], "uint8"))
    array([[-20., 100.]], dtype=float32)
    """
    check_choice("operation", operation, Operation)
    pixels = ax.pixels_of(image)
    second: Any
    if np.ndim(other):
        second = ax.aligned(other, image, "other")
        kind = ax.float_type(pixels, second)
    else:
        kind = ax.float_type(pixels)
        second = kind.type(other)
    if operation in _EXACT:
        return ax.like(image, _EXACT[operation](pixels, second))
    if operation in _ARITHMETIC:
        return ax.like(image, _ARITHMETIC[operation](pixels, second, dtype=kind))
    with np.errstate(divide="ignore", invalid="ignore"):
        quotient = np.divide(pixels, second, dtype=kind)
    np.copyto(quotient, np.nan, where=second == 0)
    return ax.like(image, quotient)


@jf.node(family="image/values")
def apply_mask(image: Image, mask: Image, invert: bool = False) -> Image:
    """Set the pixels outside a mask to 0.

    Parameters
    ----------
    image
        An image, a mask or labels.
    mask
        A mask or labels. Everything but zero is inside.
    invert
        Clear the inside instead: cells without their nuclei are the cytoplasm.

    Examples
    --------
    >>> apply_mask(np.array([[1, 1, 2, 2]]), np.array([[0, 1, 0, 2]]), invert=True)
    array([[1, 0, 2, 0]])
    """
    pixels, inside = ax.pixels_of(image), ax.aligned(mask, image, "mask")
    zero = pixels.dtype.type(0)
    return ax.like(
        image, np.where(inside, zero, pixels) if invert else np.where(inside, pixels, zero)
    )
