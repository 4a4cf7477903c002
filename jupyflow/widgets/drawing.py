"""An ipycanvas canvas that a function of the user's paints."""

import threading
from collections.abc import Callable
from functools import cache

from ipycanvas import Canvas, hold_canvas

_HOLDING = threading.Lock()  # ipycanvas holds the commands of all canvases in one list
_PATIENCE = 2  # seconds; a function that hangs must not end the painting of all others


def new_canvas() -> Canvas:
    return Canvas(width=640, height=320).add_class("jf-drawing")


@cache
def _spare() -> Canvas:
    return Canvas(width=1, height=1)


def paint(canvas: Canvas, painter: Callable[[], object]) -> Exception | None:
    """Send what a function paints as one message, in place of all else. Give what it raised."""
    locked = _HOLDING.acquire(timeout=_PATIENCE)
    try:
        with hold_canvas():
            # A canvas is named only when another came before it, and a reloaded page must be told.
            _spare().clear()
            canvas.clear()
            try:
                painter()
            except Exception as error:  # passing through hold_canvas, it would hold for ever
                return error
        return None
    finally:
        if locked:
            _HOLDING.release()
