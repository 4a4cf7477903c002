"""A view of one value that is no image and has no rows: a signal, a figure, or its text."""

import reprlib
from dataclasses import replace
from html import escape
from pathlib import PurePath
from typing import Any

import ipywidgets as w
import numpy as np

from jupyflow.data.kinds import figure_of, unwrapped
from jupyflow.display.thumbnails import figure_html
from jupyflow.widgets.pacing import Latest
from jupyflow.widgets.panel import Box, Text, showing
from jupyflow.widgets.scope import Scope
from jupyflow.widgets.traces import Chunk, chunk_of

_LONGEST = 20_000  # characters
_SHORTEST = 8  # samples that are drawn; fewer are spelt out
_FIGURE_HEIGHT = 380
_SPANS = (1, 5, 10, 30, 60)  # seconds


def value_view(value: Any) -> w.Widget:
    value = unwrapped(value)
    chunk = chunk_of(value)
    if isinstance(value, np.ndarray) and value.ndim == 1 and value.dtype.kind in "biuf":
        chunk = Chunk(("",), np.arange(len(value), dtype=float), value[None] * 1.0, timed=False)
    if chunk is not None and len(chunk.times) >= _SHORTEST:
        return Recording(chunk)
    text = Text(classes="jf-value")
    if (figure := figure_of(value)) is not None:
        text.write(figure_html(figure, _FIGURE_HEIGHT))
    else:
        text.write(f"<pre>{escape(_spelt(value))}</pre>")
    return text


class Recording(Box):
    """A whole signal, or a stretch of it that a slider moves."""

    def __init__(self, chunk: Chunk) -> None:
        self._chunk, self.scope = chunk, Scope()
        self._length = float(chunk.times[-1] - chunk.times[0])
        spans = [(f"{n} s", n) for n in _SPANS if n < self._length and chunk.timed]
        self.span = w.Dropdown(options=[("All", self._length), *spans], tooltip="Time shown")
        self.place = w.FloatSlider(0, max=1, step=1e-4, readout=False, tooltip="Time")
        super().__init__([self.scope, self.place])
        self.scope.tools.children += (self.span,)
        showing(self.span, spans)
        self._draw()
        self.painter = Latest(self._draw, self.scope.scale.fail)
        for control in (self.span, self.place):
            self.listen(control, lambda _: self.painter.request())

    def _draw(self) -> None:
        chunk, span = self._chunk, self.span.value
        showing(self.place, span < self._length)
        start = chunk.times[0] + self.place.value * (self._length - span)
        part = slice(*np.searchsorted(chunk.times, [start, start + span * (1 + 1e-9)], "left"))
        self.scope.show(replace(chunk, times=chunk.times[part], samples=chunk.samples[:, part]))


def _spelt(value: Any) -> str:
    if isinstance(value, str | PurePath | np.generic):
        text = str(value)
        return text if len(text) <= _LONGEST else f"{text[:_LONGEST]}…"
    speller = reprlib.Repr()
    speller.maxother = speller.maxlong = speller.maxstring = _LONGEST
    speller.maxset = speller.maxfrozenset = speller.maxdeque = 200
    return speller.repr(value)
