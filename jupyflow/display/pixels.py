"""An array's numbers as pixels to look at: stretched grey, colour, a mask or labels."""

import colorsys
from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

_SMALLEST = 5  # pixels a side; less is a matrix rather than an image
_HUES = 255
_COLOURS = ("s", "samples", "rgb", "rgba", "colour", "color")


@dataclass(frozen=True)
class Axes:
    """Which axes of an array run down and across a picture, and which holds red, green and blue."""

    y: int
    x: int
    colour: int | None = None
    named: bool = False

    def others(self, ndim: int) -> list[int]:
        """List the axes along which there are several pictures."""
        return [axis for axis in range(ndim) if axis not in (self.y, self.x, self.colour)]

    def plane(self, array: Any, places: Sequence[int]) -> Any:
        """Take the picture at some places along the other axes."""
        chosen = dict(zip(self.others(array.ndim), places, strict=True))
        plane = array[tuple(chosen.get(axis, slice(None)) for axis in range(array.ndim))]
        kept = [axis for axis in (self.y, self.x, self.colour) if axis is not None]
        return np.asanyarray(plane).transpose(np.argsort(np.argsort(kept)))


def axes_of(array: Any, dims: Sequence[Hashable] = ()) -> Axes:
    """Find the axes by their names. Only where they have none is a short last one colour.

    >>> axes_of(np.zeros((8, 8, 3))).colour, axes_of(np.zeros((8, 8, 3)), "YXZ").colour
    (2, None)
    """
    names, last = [str(dim).lower() for dim in dims], array.ndim - 1
    if all(name.startswith("dim_") for name in names):  # what xarray calls axes with no name
        if last < 2 or array.shape[last] >= _SMALLEST:
            return Axes(last - 1, last)
        colours = array.shape[last] > 2 and array.dtype != bool
        return Axes(last - 2, last - 1, last if colours else None)
    fitting = (i for i, name in enumerate(names) if name in _COLOURS and array.shape[i] in (3, 4))
    colour = next(fitting, None) if last > 1 else None
    if "y" in names and "x" in names:
        return Axes(names.index("y"), names.index("x"), colour, named=True)
    *_, y, x = (axis for axis in range(array.ndim) if axis != colour)
    return Axes(y, x, colour, named=True)


def plane_of(array: NDArray[Any], dims: Sequence[Hashable] = ()) -> NDArray[Any] | None:
    """Choose what to show: the image itself, or the middle plane of a stack."""
    if not array.size or array.ndim < 2:
        return None
    axes = axes_of(array, dims)
    places = [0 if i > axes.x else array.shape[i] // 2 for i in axes.others(array.ndim)]
    plane: NDArray[Any] = axes.plane(array, places)
    return plane if min(plane.shape[:2]) >= _SMALLEST else None


def rendered(plane: NDArray[Any], size: tuple[int, int]) -> tuple[Any, bool]:
    """Give a PIL image of a plane, and whether it has flat colours that JPEG would smear."""
    from PIL import Image

    width, height = size
    sample = plane[:: plane.shape[0] // (4 * height) + 1, :: plane.shape[1] // (4 * width) + 1]
    if plane.ndim == 2 and is_labels(plane):
        image = Image.fromarray(_label_codes(np.ma.filled(sample, 0)))
        image = image.resize(size, Image.Resampling.NEAREST)
        image.putpalette(_palette())
        return image.convert("RGB").quantize(256), True
    mask = plane.dtype == bool
    image = Image.fromarray(_stretched(sample) if plane.ndim == 2 else _coloured(sample))
    enlarged = image.width < width and image.height < height
    image = image.resize(size, Image.Resampling.NEAREST if enlarged else Image.Resampling.BOX)
    return image, mask or (enlarged and sample.size < 1024)


def is_labels(plane: NDArray[Any]) -> bool:
    """Tell labels from brightness: they come in flat patches, and do not climb by ones."""
    if plane.dtype.kind not in "iu":
        return False
    lines = np.asarray(plane[:: len(plane) // 128 + 1]).astype(np.int64)
    left, right = lines[:, :-1], lines[:, 1:]
    inside = (left != 0) & (right != 0)
    if not inside.any() or lines.min() < 0:
        return False
    if plane.itemsize <= 2 and (lines.min() > 0 or left[inside].min() == left[inside].max() > 1):
        return False  # a camera's image with no black in it, or a mask of 0 and 255
    steps = np.abs(left - right)[inside]
    gentle = np.count_nonzero(steps == 1) / (np.count_nonzero(left != right) or 1)
    return bool(np.mean(steps == 0) > 0.7 and gentle < 0.5)


def _label_codes(labels: NDArray[Any]) -> NDArray[np.uint8]:
    return np.where(labels == 0, 0, (labels.astype(np.int64) - 1) % _HUES + 1).astype(np.uint8)


@cache
def _palette() -> bytes:
    """Black, then hues a golden angle apart, so that neighbouring labels differ."""
    hues = (colorsys.hsv_to_rgb((0.55 + 0.618034 * i) % 1, 0.62, 1) for i in range(_HUES))
    return bytes(3) + bytes(round(255 * part) for colour in hues for part in colour)


def label_colours(labels: NDArray[Any]) -> NDArray[np.uint8]:
    """Give each label the colour that it has in thumbnails."""
    return np.frombuffer(_palette(), np.uint8).reshape(-1, 3)[_label_codes(labels)]


def contrast_of(finite: NDArray[Any]) -> tuple[float, float]:
    """Give the values to show as black and as white, letting a few hot pixels saturate."""
    low, high = np.percentile(finite[:: finite.size // 20_000 | 1], [0.5, 99.8])
    return (float(low), float(high)) if low < high else (float(finite.min()), float(finite.max()))


def _stretched(sample: NDArray[Any]) -> NDArray[np.uint8]:
    """Spread the values over the greys. NaN is black."""
    data = np.ma.filled(sample.astype(float), np.nan)
    finite = data[np.isfinite(data)]
    if not finite.size:
        return np.zeros(data.shape, np.uint8)
    low, high = contrast_of(finite)
    if low == high:
        return np.where(np.isfinite(data) & (data != 0), 200, 0).astype(np.uint8)
    with np.errstate(all="ignore"):
        return as_bytes((data - low) / (high - low))


def as_bytes(fractions: NDArray[Any]) -> NDArray[np.uint8]:
    found: NDArray[np.uint8] = np.rint(np.nan_to_num(fractions).clip(0, 1) * 255).astype(np.uint8)
    return found


def _coloured(sample: NDArray[Any]) -> NDArray[np.uint8]:
    data = np.asarray(sample)
    if data.dtype.kind == "f" and not ((data < 0) | (data > 1)).any():
        data = as_bytes(data)
    if data.dtype != np.uint8:
        return _stretched(data[..., :3])
    if data.shape[-1] == 3:
        return np.ascontiguousarray(data)
    opacity = data[..., 3:] / 255
    return as_bytes((data[..., :3] * opacity + 128 * (1 - opacity)) / 255)
