"""Traces on a canvas, a lane for each channel, with markers and a time axis."""

import threading
from functools import partial
from html import escape

import numpy as np

from jupyflow.display.summaries import one_line
from jupyflow.widgets.easel import Easel
from jupyflow.widgets.panel import Box, Text, button, showing
from jupyflow.widgets.traces import Chunk, Floats, Outline, levels_of, outline_of, rounded_up

_WIDTH, _COLUMNS = 1000, 400  # the canvas's pixels, which the page stretches, and a trace's points
_DENSITY = 2  # pixels of the canvas for one of the page, from top to bottom, as in panels.css
_LANES = 64  # channels at a time
_FEW = 8
_NAMED_MARKERS = 24
_COLOURS = ("#3b8eea", "#1fa187")  # these show on a light page and on a dark one


class Scope(Box):
    """Draws a stretch of a signal. Its words are HTML, so they stay sharp and follow the theme."""

    def __init__(self) -> None:
        super().__init__()
        self._lock = threading.RLock()
        self._shown: tuple[Chunk, float, float] | None = None
        self._first = 0  # the topmost channel
        self._automatic = 0.0
        self.gain = 1.0
        self.easel = Easel(_DENSITY * 240, _WIDTH, "jf-traces")
        self.names, self.markers = Text(classes="jf-lanes"), Text(classes="jf-markers")
        self.axis, self.scale = Text(classes="jf-axis"), Text(classes="jf-muted jf-grow")
        self._turning = Box(
            [
                button(partial(self._turn, -_LANES), "Earlier channels", "chevron-up"),
                button(partial(self._turn, _LANES), "Later channels", "chevron-down"),
            ],
            "jf-line jf-gone",
        )
        smaller = button(partial(self._amplify, 0.5), "Smaller traces", "minus")
        larger = button(partial(self._amplify, 2), "Larger traces", "plus")
        self.tools = Box([self.scale, self._turning, smaller, larger], "jf-line")
        plot = Box([self.markers, self.names, self.easel.view, self.axis], "jf-scope")
        self.children = (self.tools, plot)

    def show(self, chunk: Chunk, span: float | None = None) -> None:
        """Draw a chunk: all of it, or so many seconds up to its last sample."""
        if len(chunk.times):
            stop = float(chunk.times[-1])
            with self._lock:
                self._shown = chunk, float(chunk.times[0]) if span is None else stop - span, stop
                self._paint()

    def _amplify(self, factor: float) -> None:
        self.gain *= factor
        self._paint()

    def _turn(self, by: int) -> None:
        if self._shown is not None and 0 <= self._first + by < len(self._shown[0].names):
            self._first += by
            self._paint()

    def _paint(self) -> None:
        with self._lock:
            if self._shown is None:
                return
            whole, start, stop = self._shown
            self._first *= self._first < len(whole.names)
            lanes = slice(self._first, self._first + _LANES)
            names = whole.names[lanes]
            outline = outline_of(
                Chunk(names, whole.times, whole.samples[lanes]), start, stop, _COLUMNS
            )
            middles, reaches = levels_of(outline)
            half = self._half_lane(reaches)
            height = len(names) * min(max(240 // len(names), 11), 160)
            self.easel.height = _DENSITY * height
            span = stop - start or 1
            marks = [((t - start) / span, name) for t, name in whole.markers if start <= t <= stop]
            self._draw_traces(outline, middles, half)
            self.names.write("".join(f"<span>{escape(one_line(n, 16))}</span>" for n in names))
            self.markers.write(_marker_lines(marks))
            self.axis.write(_ticks(start, stop, " s" * whole.timed))
            showing(self._turning, len(whole.names) > _LANES)
            unit = f" {whole.unit}".rstrip()
            if len(names) == 1:
                self.scale.say(f"{middles[0] - half:.4g} to {middles[0] + half:.4g}{unit}")
            else:
                self.scale.say(f"{len(whole.names):,} traces, {2 * half:,g}{unit} apart")

    def _half_lane(self, reaches: Floats) -> float:
        """Follow the signal's size, but in steps and late, so that the traces hold still."""
        needed = float(np.median(reaches[reaches > 0])) if reaches.any() else 0.0
        if len(reaches) > _FEW:
            needed *= 0.7  # narrow lanes may overlap a little
        if not self._automatic / 3.5 < needed <= self._automatic:
            self._automatic = rounded_up(needed)
        return self._automatic / self.gain

    def _draw_traces(self, outline: Outline, middles: Floats, half: float) -> None:
        easel, count = self.easel, len(middles)
        lane = easel.height / count
        centres = (np.arange(count)[:, None] + 0.5) * lane

        def heights(values: Floats) -> Floats:
            offsets = np.nan_to_num((values - middles[:, None]) / half).clip(-1e3, 1e3)
            return np.asarray(centres - offsets * lane / 2).clip(-20, easel.height + 20)

        top, bottom = heights(outline.high), heights(outline.low)
        thickness = np.isfinite(outline.high)
        x = np.broadcast_to(outline.x * _WIDTH, top.shape)
        shapes = []
        for first, colour in enumerate(_COLOURS[:count]):
            lines = slice(first, None, len(_COLOURS))
            for part in np.split(np.arange(top.shape[1]), outline.breaks):
                part = part if len(part) > 2 else part[[0, -1, -1]]
                xs, ys = x[lines, part], top[lines, part]
                if outline.dense:  # filling a band is far quicker than stroking a zigzag
                    xs = np.hstack([xs, xs[:, ::-1] + 1])
                    ys = np.hstack([ys, (bottom + 2 * thickness)[lines, part[::-1]]])
                shapes.append((colour, np.dstack([xs, ys])))
        easel.paint_shapes(shapes, filled=outline.dense)


def _placed(x: float, text: str) -> str:
    return f'<span style="left:{100 * x:.2f}%"><i>{escape(text)}</i></span>'


def _marker_lines(marks: list[tuple[float, str]]) -> str:
    """Give the markers' lines, with their names unless there are too many to read."""
    named, few = len(marks) <= _NAMED_MARKERS, sorted(marks)[:: len(marks) // _COLUMNS + 1]
    return "".join(_placed(x, one_line(name, 12) * named) for x, name in few)


def _ticks(start: float, stop: float, unit: str) -> str:
    step = rounded_up((stop - start) / 5)
    ticks = np.arange(np.ceil(start / step), np.floor(stop / step) + 1) * step
    return "".join(_placed((t - start) / (stop - start or 1), f"{t + 0:.10g}{unit}") for t in ticks)
