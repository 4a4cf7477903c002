"""An array's numbers as pixels to look at: stretched grey, colour, a mask or labels."""

import colorsys
from collections.abc import Hashable, Sequence
from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

_SMALLEST = 5  # pixels a side; less is a matrix rather than an image
_HUES = 255


def plane_of(array: NDArray[Any], dims: Sequence[Hashable] = ()) -> NDArray[Any] | None:
    """Choose what to show: the image itself, or the middle plane of a stack."""
    if not array.size or array.ndim < 2:
        return None
    named_x = bool(dims) and str(dims[-1]).lower() == "x"
    channels_last = array.ndim > 2 and array.shape[-1] < _SMALLEST and not named_x
    if channels_last and (array.shape[-1] < 3 or array.dtype == bool):
        array, channels_last = array[..., 0], False
    while array.ndim > 2 + channels_last:
        array = array[len(array) // 2]
    return array if min(array.shape[:2]) >= _SMALLEST else None


def rendered(plane: NDArray[Any], size: tuple[int, int]) -> tuple[Any, bool]:
    """Give a PIL image of a plane, and whether it has flat colours that JPEG would smear."""
    from PIL import Image

    width, height = size
    sample = plane[:: plane.shape[0] // (4 * height) + 1, :: plane.shape[1] // (4 * width) + 1]
    if plane.ndim == 2 and _is_labels(plane):
        image = Image.fromarray(_label_codes(np.ma.filled(sample, 0)))
        image = image.resize(size, Image.Resampling.NEAREST)
        image.putpalette(_palette())
        return image.convert("RGB").quantize(256), True
    mask = plane.dtype == bool
    image = Image.fromarray(_stretched(sample) if plane.ndim == 2 else _coloured(sample))
    enlarged = image.width < width and image.height < height
    image = image.resize(size, Image.Resampling.NEAREST if enlarged else Image.Resampling.BOX)
    return image, mask or (enlarged and sample.size < 1024)


def _is_labels(plane: NDArray[Any]) -> bool:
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


def _stretched(sample: NDArray[Any]) -> NDArray[np.uint8]:
    """Spread the values over the greys, letting a few hot pixels saturate. NaN is black."""
    data = np.ma.filled(sample.astype(float), np.nan)
    finite = data[np.isfinite(data)]
    if not finite.size:
        return np.zeros(data.shape, np.uint8)
    low, high = np.percentile(finite[:: finite.size // 20_000 | 1], [0.5, 99.8])
    if low == high:
        low, high = finite.min(), finite.max()
    if low == high:
        return np.where(np.isfinite(data) & (data != 0), 200, 0).astype(np.uint8)
    with np.errstate(all="ignore"):
        return _as_bytes((data - low) / (high - low))


def _as_bytes(fractions: NDArray[Any]) -> NDArray[np.uint8]:
    found: NDArray[np.uint8] = np.rint(np.nan_to_num(fractions).clip(0, 1) * 255).astype(np.uint8)
    return found


def _coloured(sample: NDArray[Any]) -> NDArray[np.uint8]:
    data = np.asarray(sample)
    if data.dtype.kind == "f" and not ((data < 0) | (data > 1)).any():
        data = _as_bytes(data)
    if data.dtype != np.uint8:
        return _stretched(data[..., :3])
    if data.shape[-1] == 3:
        return np.ascontiguousarray(data)
    opacity = data[..., 3:] / 255
    return _as_bytes((data[..., :3] * opacity + 128 * (1 - opacity)) / 255)
