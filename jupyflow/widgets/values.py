"""A view of one value that is no image and has no rows: a signal, a figure, or its text."""

import reprlib
from html import escape
from pathlib import PurePath
from typing import Any

import ipywidgets as w
import numpy as np

from jupyflow.data.kinds import figure_of, unwrapped
from jupyflow.display.thumbnails import figure_html
from jupyflow.widgets.panel import Text
from jupyflow.widgets.scope import Scope
from jupyflow.widgets.traces import Chunk, chunk_of

_LONGEST = 20_000  # characters
_FIGURE_HEIGHT = 380


def value_view(value: Any) -> w.Widget:
    value = unwrapped(value)
    chunk = chunk_of(value)
    if isinstance(value, np.ndarray) and value.ndim == 1 and value.dtype.kind in "biuf":
        chunk = Chunk(("",), np.arange(len(value), dtype=float), value[None] * 1.0, timed=False)
    if chunk is not None and len(chunk.times) > 1:
        scope = Scope()
        scope.show(chunk)
        return scope
    text = Text(classes="jf-value")
    if (figure := figure_of(value)) is not None:
        text.write(figure_html(figure, _FIGURE_HEIGHT))
    else:
        text.write(f"<pre>{escape(_spelt(value))}</pre>")
    return text


def _spelt(value: Any) -> str:
    if isinstance(value, str | PurePath | np.generic):
        text = str(value)
        return text if len(text) <= _LONGEST else f"{text[:_LONGEST]}…"
    speller = reprlib.Repr()
    speller.maxother = speller.maxlong = speller.maxstring = _LONGEST
    speller.maxset = speller.maxfrozenset = speller.maxdeque = 200
    return speller.repr(value)
