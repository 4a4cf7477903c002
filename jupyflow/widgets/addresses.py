"""Where a control is, in words that outlast the kernel: its node, its field and its own name.

An address is a few CSS classes, on the control and on the boxes around it. The surface takes what
the user enters in such a control, and sends it with the address like any gesture. So it waits in
the same outbox, and keeps its place among the other edits.
"""

from collections.abc import Mapping
from typing import Any, TypeVar
from urllib.parse import quote, unquote

import ipywidgets as w

from jupyflow.data.errors import GraphError

Address = Mapping[str, str]
_Widget = TypeVar("_Widget")
_START = "jf-at-"


def mark(word: str, part: str = "control") -> str:
    """Give the class for one part of an address."""
    return f"{_START}{part}={quote(word, errors='surrogatepass')}"


def addressed(widget: _Widget, **parts: str) -> _Widget:
    """Give a widget some parts of an address, in place of those that it had."""
    marked: Any = widget
    others = [name for name in marked._dom_classes if not name.startswith(_START)]
    marked._dom_classes = (*others, *(mark(word, part) for part, word in parts.items()))
    return widget


def address_of(marks: list[str]) -> Address:
    pairs = (name.removeprefix(_START).split("=") for name in marks)
    return {part: unquote(word, errors="surrogatepass") for part, word in pairs}


def work(box: w.Widget, control: str, value: Any) -> None:
    """Do to the control of some name in a box what the user did to it in the page."""
    wanted, boxes = mark(control), [box]
    while boxes:
        widget = boxes.pop()
        boxes += getattr(widget, "children", ())
        if wanted not in widget._dom_classes:
            continue
        if isinstance(widget, w.Button):
            widget.click()
        elif not isinstance(widget, w.Dropdown | w.Select):
            widget.value = value
        elif value in (labels := [label for label, _ in widget.options]):
            widget.index = labels.index(value)
        else:
            break
        return
    raise GraphError(f"The form has no place for {value!r} any more.")
