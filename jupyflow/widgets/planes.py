"""Images as planes to page through, and the pixels of the part that is in view."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from jupyflow.data.kinds import is_a
from jupyflow.display.pixels import Axes, as_bytes, axes_of, contrast_of, is_labels, label_colours
from jupyflow.display.summaries import summary
from jupyflow.display.thumbnails import as_array, runs_in_time

_SAMPLE = 512  # pixels a side that decide the contrast


@dataclass(frozen=True, eq=False)
class Stack:
    """An array of pictures. One that is still in its file is read a plane at a time."""

    array: Any
    axes: Axes

    @property
    def size(self) -> tuple[int, int]:
        """The height and the width."""
        return self.array.shape[self.axes.y], self.array.shape[self.axes.x]

    @cached_property
    def planes(self) -> dict[str, int]:
        """The length of each axis that leads from picture to picture, by name."""
        others = self.axes.others(self.array.ndim)
        # Unnamed axes count from the picture, so that labels line up with a longer stack.
        unnamed = [f"plane {i}" if i > 1 else "plane" for i in range(len(others), 0, -1)]
        names = [str(self.array.dims[axis]) for axis in others] if self.axes.named else unnamed
        return {name: self.array.shape[axis] for name, axis in zip(names, others, strict=True)}

    def place(self, name: str, index: int) -> str:
        """Name a plane along an axis: by its coordinate, such as a channel's name, or its index."""
        if self.axes.named and name in self.array.coords and index < self.planes[name]:
            return summary(self.array.coords[name].values[index])
        return str(index)

    def plane(self, places: Mapping[str, int]) -> NDArray[Any]:
        at = [min(places.get(name, 0), length - 1) for name, length in self.planes.items()]
        plane: NDArray[Any] = self.axes.plane(self.array, at)
        return plane

    @cached_property
    def looks_labelled(self) -> bool:
        middle = self.plane({name: length // 2 for name, length in self.planes.items()})
        return middle.ndim == 2 and (middle.dtype == bool or is_labels(middle))

    def in_grey(self) -> "Stack":
        """Take the axis of colours for one of planes."""
        return Stack(self.array, replace(self.axes, colour=None))


def stack_of(value: Any) -> Stack | None:
    """Give a value as an image, if it can be one."""
    array = as_array(value)
    dims = array.dims if is_a(array, "xarray", "DataArray") else ()
    if not dims and not isinstance(array, np.ndarray):
        return None
    if array.ndim < 2 or not array.size or array.dtype.kind not in "biuf" or runs_in_time(dims):
        return None
    return Stack(array, axes_of(array, dims))


@dataclass(frozen=True)
class Picture:
    """An image, and the labels or the mask that lie over it."""

    image: Stack
    labels: Stack | None = None
    caption: str = ""


@dataclass(frozen=True)
class View:
    """The part of an image that is shown: its middle, as fractions of the sides, and the zoom."""

    y: float = 0.5
    x: float = 0.5
    zoom: float = 1.0

    def scale(self, image: tuple[int, int], canvas: tuple[int, int]) -> float:
        """Give the canvas's pixels for each of the image's."""
        return self.zoom * min(canvas[0] / image[0], canvas[1] / image[1])

    def source(self, at: Any, axis: int, image: tuple[int, int], canvas: tuple[int, int]) -> Any:
        """Find the place in the image that a place on the canvas shows, along one axis."""
        middle = (self.y, self.x)[axis] * image[axis]
        return middle + (at - canvas[axis] / 2) / self.scale(image, canvas)

    def holding(
        self,
        point: tuple[float, float],
        at: tuple[float, float],
        image: tuple[int, int],
        canvas: tuple[int, int],
    ) -> "View":
        """Move a point of the image to a place on the canvas, as far as its edges allow."""
        scale, middle = self.scale(image, canvas), []
        for axis in (0, 1):
            margin = min(0.5, canvas[axis] / 2 / scale / image[axis])
            wanted = (point[axis] - (at[axis] - canvas[axis] / 2) / scale) / image[axis]
            middle.append(min(max(wanted, margin), 1 - margin))
        return View(middle[0], middle[1], self.zoom)


def ranges_of(plane: NDArray[Any]) -> tuple[float, float, float, float]:
    """Give a plane's lowest value, those to show as black and as white, and its highest."""
    if plane.ndim == 3 and plane.dtype == np.uint8:
        return 0, 0, 255, 255
    sample = plane[:: len(plane) // _SAMPLE + 1, :: plane.shape[1] // _SAMPLE + 1]
    finite = np.ma.masked_invalid(sample.astype(float)).compressed()
    if not finite.size:
        return 0, 0, 1, 1
    low, high = finite.min(), finite.max()
    if plane.dtype.kind != "f":
        low, high = plane.min(), plane.max()
    black, white = contrast_of(finite)
    if black == white:  # the sample may have missed a few bright pixels
        black, white = (low, high) if low < high else (min(low, 0), max(high, 0) or 1)
    return float(min(low, black)), float(black), float(white), float(max(high, white))


def painted(
    plane: NDArray[Any] | None,
    labels: NDArray[Any] | None,
    view: View,
    canvas: tuple[int, int],
    contrast: tuple[float, float],
    filled: bool = False,
) -> tuple[NDArray[np.uint8], tuple[int, int]]:
    """Give the canvas's pixels that the image covers, and where the first of them goes.

    The work follows the size of the canvas, not that of the image.
    """
    either = plane if plane is not None else labels
    assert either is not None
    size = either.shape[0], either.shape[1]
    spans, picks = [], []
    for axis in (0, 1):
        found = np.floor(view.source(np.arange(canvas[axis]) + 0.5, axis, size, canvas))
        span = np.flatnonzero((found >= 0) & (found < size[axis]))
        spans.append(span if len(span) else np.array([canvas[axis] // 2]))
        picks.append(found[spans[-1]].clip(0, size[axis] - 1).astype(np.intp))
    corner = int(spans[0][0]), int(spans[1][0])
    if plane is None:
        return label_colours(_picked(either, picks, 0)), corner
    pixels = _stretched(plane, picks, contrast, round(0.5 / view.scale(size, canvas)))
    return pixels if labels is None else _overlaid(
        pixels, _picked(labels, picks, 0), filled
    ), corner


def _picked(plane: NDArray[Any], picks: list[NDArray[Any]], blank: float) -> NDArray[Any]:
    rows = plane[picks[0], picks[1][0] : picks[1][-1] + 1]
    found = rows.take(picks[1] - picks[1][0], axis=1)
    return np.ma.filled(found, blank)


def _stretched(
    plane: NDArray[Any], picks: list[NDArray[Any]], contrast: tuple[float, float], reach: int
) -> NDArray[np.uint8]:
    """Where the image is shrunk, average four samples, so that fine patterns do not flicker."""
    (rows, columns), (black, white) = picks, contrast
    nudges = [(y, x) for y in {0, reach} for x in {0, reach}]
    with np.errstate(all="ignore"):
        total = sum(
            _picked(plane, [(rows - y).clip(0), (columns - x).clip(0)], 0).astype(float)
            for y, x in nudges
        )
        fractions = (np.asarray(total) / len(nudges) - black) / (white - black or 1e-30)
    return as_bytes(fractions if plane.ndim == 2 else fractions[..., :3])


def _overlaid(pixels: NDArray[np.uint8], labels: NDArray[Any], filled: bool) -> NDArray[np.uint8]:
    coloured = np.dstack([pixels] * 3) if pixels.ndim == 2 else pixels
    inside, around = labels != 0, np.pad(labels, 2, mode="edge")
    edge = (labels != around[:-4, 2:-2]) | (labels != around[4:, 2:-2])
    edge |= (labels != around[2:-2, :-4]) | (labels != around[2:-2, 4:])
    if filled:
        coloured[inside] = coloured[inside] * 0.55 + label_colours(labels[inside]) * 0.45
    coloured[inside & edge] = label_colours(labels[inside & edge])
    return coloured
