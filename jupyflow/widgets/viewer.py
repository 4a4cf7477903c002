"""The image viewer: zoom, pan, contrast, planes and labels, for one image or several in step."""

import threading
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import ipywidgets as w
import numpy as np
from numpy.typing import NDArray

from jupyflow.data.errors import InputError
from jupyflow.data.kinds import described
from jupyflow.display.summaries import summary
from jupyflow.widgets.easel import Easel
from jupyflow.widgets.pacing import Latest
from jupyflow.widgets.panel import Box, Panel, Text, button, labelled, offer, showing
from jupyflow.widgets.planes import Picture, Stack, View, painted, ranges_of, stack_of

_SIDE, _SIDE_BY_SIDE = 768, 512  # a canvas's pixels, which the page scales to the room it has
_CLOSEST = 8  # pixels of the image that are still in view at the highest zoom
_STEPS = 1000  # of the contrast slider
_ZOOMS = {"+": 1.5, "-": 1 / 1.5, "0": 0}
_Planes = tuple[NDArray[Any], NDArray[Any] | None]


def view(image: Any, labels: Any = None) -> Panel:
    """Give a widget that shows an image or a stack, with labels or a mask over it.

    Examples
    --------
    >>> image = np.arange(64).reshape(8, 8)
    >>> view(image, labels=image > 40).close()
    """
    under, over = _checked(image), None if labels is None else _checked(labels)
    if over is not None and (over.size != under.size or over.axes.colour is not None):
        raise InputError(f"The labels are {summary(labels)}, but the image is {summary(image)}.")
    viewer = Viewer()
    viewer.show([Picture(under, over)])
    return Panel([viewer])


def _checked(value: Any) -> Stack:
    if (stack := stack_of(value)) is None:
        raise InputError(
            f"An image is an array of numbers with two axes or more, not {described(value)}."
        )
    return stack


class Viewer(Box):
    """Pictures that share one view and one contrast, so that they can be compared."""

    def __init__(self) -> None:
        super().__init__(classes="jf-viewer")
        self._lock = threading.RLock()
        self._given: Sequence[Picture] = ()
        self._pictures: Sequence[Picture] = ()
        self._planes: list[_Planes] = []
        self._limits, self._automatic = (0.0, 1.0), (0.0, 1.0)
        self._chosen: dict[int, tuple[float, float]] = {}  # the user's contrast, by channel
        self._pointer: tuple[int, float, float] | None = None
        self._grip: tuple[float, float] | None = None
        self._painted: object = None
        self.view = View()
        self.easels: list[Easel] = []
        self.sliders: dict[str, w.IntSlider] = {}
        self._places: dict[str, Text] = {}
        self.readout, self.problem = Text(classes="jf-muted jf-readout"), Text()
        self.painter = Latest(self._paint, self.problem.fail)
        self.contrast = w.IntRangeSlider(min=0, max=_STEPS, readout=False, tooltip="Contrast")
        self.black, self.white = w.FloatText(tooltip="Black"), w.FloatText(tooltip="White")
        self.mode = w.Dropdown(tooltip="How the numbers are shown")
        self.overlay = w.Dropdown(options=["Outlines", "Filled", "No labels"], tooltip="Labels")
        self.listen(self.contrast, self._slide)
        for box in (self.black, self.white):
            self.listen(box, lambda _: self._choose((self.black.value, self.white.value)))
        self.listen(self.mode, lambda _: self._lay_out())
        self.listen(self.overlay, lambda _: self.painter.request())
        zooms = [
            button(partial(self.zoom, _ZOOMS["-"]), "Zoom out", "search-minus"),
            button(partial(self.zoom, _ZOOMS["+"]), "Zoom in", "search-plus"),
            button(partial(self.zoom, 0), "Show the whole image", "expand"),
        ]
        automatic = button(partial(self._choose, None), "Choose the contrast anew", text="Auto")
        numbers = Box([self.black, self.white, automatic], "jf-line jf-numbers")
        self._contrasts = Box([labelled("contrast", self.contrast), numbers])
        self._tiles, self._axes = Box(classes="jf-tiles jf-pictures"), Box()
        tools = Box([*zooms, self.mode, self.overlay], "jf-line jf-tools")
        controls = [self.readout, tools, self._axes, self._contrasts, self.problem]
        self.children = (self._tiles, Box(controls, "jf-column jf-controls"))

    def show(self, pictures: Sequence[Picture]) -> None:
        """Show other pictures. If they are of the same kind, the view and the contrast stay."""
        with self._lock, self.quietly():
            image, before = pictures[0].image, self._given[0].image if self._given else None
            self._given = pictures
            modes = ["Grey", "Labels"] if image.array.dtype.kind in "biu" else ["Grey"]
            if image.axes.colour is not None:
                modes = ["Colour", "Grey"]
            if before is None or before.size != image.size:
                self.view = View()
            mode = self.mode.value
            if before is None or before.array.dtype != image.array.dtype or mode not in modes:
                self._chosen.clear()
                plain = image.array.dtype == bool or pictures[0].labels is not None
                mode = "Labels" if image.looks_labelled and not plain else modes[0]
            offer(self.mode, [(name, name) for name in modes], mode)
            showing(self.mode, len(modes) > 1 and pictures[0].labels is None)
            showing(self.overlay, any(picture.labels is not None for picture in pictures))
            self._lay_out()

    def _lay_out(self) -> None:
        with self._lock, self.quietly():
            self._pictures = [
                p if self.mode.value == "Colour" else replace(p, image=p.image.in_grey())
                for p in self._given
            ]
            self._lay_out_canvases()
            self._lay_out_axes()
            showing(self._contrasts, self.mode.value != "Labels")
            self._load()

    def _lay_out_canvases(self) -> None:
        count, (rows, columns) = len(self._pictures), self._pictures[0].image.size
        side, aspect = _SIDE if count == 1 else _SIDE_BY_SIDE, min(max(columns / rows, 0.5), 3)
        size = round(side / max(aspect, 1)), round(side * min(aspect, 1))
        if [(easel.height, easel.width) for easel in self.easels] != [size] * count:
            self.easels = [self._easel(i, size) for i in range(count)]
            width = f"calc(var(--jf-picture-height, 400px) * {aspect:.3f})"
            self._tiles.hold(
                *(
                    Box([Text(classes="jf-keys"), easel.view], max_width=width)
                    for easel in self.easels
                )
            )
            self._pointer = self._grip = None
        for tile, picture in zip(self._tiles.children, self._pictures, strict=True):
            tile.children[0].say(picture.caption)

    def _easel(self, index: int, size: tuple[int, int]) -> Easel:
        easel = Easel(*size, "jf-picture")
        easel.on_msg(lambda _, event, __: self.hear(index, event))
        return easel

    def hear(self, index: int, event: Mapping[str, Any]) -> None:
        """Answer the pointer or a key on one of the pictures."""
        match event:
            case {"event": "down", "x": x, "y": y}:
                self._press(index, x, y)
            case {"event": "move", "x": x, "y": y}:
                self._move(index, x, y)
            case {"event": "up"}:
                self._grip = None
            case {"event": "out"}:
                self._leave()
            case {"event": "wheel", "down": down}:
                self.zoom(2 ** min(max(-down / 300, -1), 1))
            case {"event": "key", "key": key} if key in _ZOOMS:
                self.zoom(_ZOOMS[key])

    def _lay_out_axes(self) -> None:
        stacks = [s for p in self._pictures for s in (p.image, p.labels) if s is not None]
        lengths: dict[str, int] = {}
        for name, length in (axis for stack in stacks for axis in stack.planes.items()):
            if length > lengths.get(name, 1):
                lengths[name] = length
        if list(lengths) != list(self.sliders):
            self.sliders = {
                name: w.IntSlider(
                    n // 2 * (name.lower() in ("z", "plane")), max=n - 1, readout=False
                )
                for name, n in lengths.items()
            }
            self._places = {name: Text(classes="jf-place") for name in lengths}
            lines = [labelled(name, slider) for name, slider in self.sliders.items()]
            for line, (name, slider) in zip(lines, self.sliders.items(), strict=True):
                line.children += (self._places[name],)
                self.listen(slider, lambda _: self._forget_planes())
            self._axes.hold(*lines)
        for name, length in lengths.items():
            self.sliders[name].max = length - 1

    def _forget_planes(self) -> None:
        """Leave the reading to the painter, which skips the planes that a slider only passes."""
        with self._lock:
            self._planes = []
        self.painter.request()

    def _load(self) -> None:
        places = {name: slider.value for name, slider in self.sliders.items()}
        self._planes = [
            (p.image.plane(places), p.labels.plane(places) if p.labels else None)
            for p in self._pictures
        ]
        image = self._pictures[0].image
        for name, text in self._places.items():
            text.say(image.place(name, places[name]) if name in image.planes else str(places[name]))
        found = np.array([ranges_of(plane) for plane, _ in self._planes])
        self._limits = found[:, 0].min(), found[:, 3].max()
        self._automatic = found[:, 1].min(), found[:, 2].max()
        self._show_contrast()
        self._painted = None
        self.painter.request()

    @property
    def _channel(self) -> int:
        names = [name for name in self.sliders if name.lower() in ("c", "channel")]
        return int(self.sliders[names[0]].value) if names else 0

    @property
    def levels(self) -> tuple[float, float]:
        """The values that show as black and as white."""
        return self._chosen.get(self._channel, self._automatic)

    def _slide(self, steps: tuple[int, int]) -> None:
        low, high = self._limits
        black, white = (low + (high - low) * step / _STEPS for step in steps)
        self._choose((black, white), slid=True)

    def _choose(self, levels: tuple[float, float] | None, slid: bool = False) -> None:
        with self._lock:
            self._chosen.pop(self._channel, None)
            if levels is not None:
                self._chosen[self._channel] = levels
            self._show_contrast(slid)
        self.painter.request()

    def _show_contrast(self, slid: bool = False) -> None:
        low, high = self._limits
        with self.quietly():
            digits = 3 - int(np.log10(high - low))
            self.black.value, self.white.value = (round(level, digits) for level in self.levels)
            if not slid:
                steps = (np.sort(self.levels) - low) / (high - low) * _STEPS
                self.contrast.value = tuple(steps.clip(0, _STEPS).round().astype(int).tolist())

    def _sizes(self, index: int) -> tuple[tuple[int, int], tuple[int, int]]:
        easel = self.easels[index]
        return self._pictures[index].image.size, (easel.height, easel.width)

    def _point(self, index: int, y: float, x: float) -> tuple[float, float]:
        sizes = self._sizes(index)
        return self.view.source(y, 0, *sizes), self.view.source(x, 1, *sizes)

    def zoom(self, factor: float) -> None:
        """Zoom around the pointer, or else around the middle. A factor of 0 shows all."""
        with self._lock:
            index, y, x = self._pointer or (0, self.easels[0].height / 2, self.easels[0].width / 2)
            point, sizes = self._point(index, y, x), self._sizes(index)
            zoom = max(1, min(self.view.zoom * factor, max(sizes[0]) / _CLOSEST))
            self.view = replace(self.view, zoom=zoom).holding(point, (y, x), *sizes)
        self.painter.request()

    def _press(self, index: int, x: float, y: float) -> None:
        with self._lock:
            self._grip = self._point(index, y, x)

    def _move(self, index: int, x: float, y: float) -> None:
        with self._lock:
            self._pointer = index, y, x
            if self._grip is not None:
                self.view = self.view.holding(self._grip, (y, x), *self._sizes(index))
        self.painter.request()

    def _leave(self) -> None:
        self._pointer = self._grip = None
        self.painter.request()

    def _paint(self) -> None:
        with self._lock:
            if not self._pictures:
                return
            if not self._planes:
                self._load()
            wanted = self.view, self.levels, self.mode.value, self.overlay.value
            tiles = (
                [] if wanted == self._painted else [*zip(self.easels, self._planes, strict=True)]
            )
            self._painted, words = wanted, self._under_pointer()
        self.readout.say(words)
        view, levels, mode, overlay = wanted
        for easel, (image, labels) in tiles:
            over = None if overlay == "No labels" else labels
            under, over = (None, image) if mode == "Labels" else (image, over)
            size = easel.height, easel.width
            pixels, corner = painted(under, over, view, size, levels, overlay == "Filled")
            easel.paint_pixels(pixels, *corner)
        self.problem.say("")

    def _under_pointer(self) -> str:
        if (pointer := self._pointer) is not None:
            image, labels = self._planes[pointer[0]]
            y, x = (int(np.floor(place)) for place in self._point(*pointer))
            if 0 <= y < image.shape[0] and 0 <= x < image.shape[1]:
                label = (
                    f", label {int(labels[y, x])}" if labels is not None and labels[y, x] else ""
                )
                return f"y {y}, x {x}: {summary(image[y, x])}{label}"
        zoom = f", zoom {self.view.zoom:.3g}×" if self.view.zoom > 1 else ""
        return summary(self._pictures[0].image.array) + zoom

    def close(self) -> None:
        if self.comm is not None:
            self.painter.close()
        super().close()
