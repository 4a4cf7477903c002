"""A canvas that any thread can paint, a whole frame at a time."""

import contextlib
import io
import threading
from collections.abc import Iterator
from typing import Any

from ipycanvas import Canvas
from ipycanvas.canvas import COMMANDS, _CanvasManager
from numpy.typing import NDArray
from PIL import Image


class Easel(Canvas):  # type: ignore[misc]
    """A canvas with a channel of its own to the page.

    All ordinary canvases share one, which `hold_canvas` switches for every thread at once.
    """

    def __init__(self, height: int, width: int, classes: str) -> None:
        self._painting = threading.RLock()
        super().__init__(
            width=width,
            height=height,
            _canvas_manager=_CanvasManager(caching=True),
            _dom_classes=classes.split(),
        )

    @contextlib.contextmanager
    def frame(self) -> Iterator[None]:
        """Send what is painted within as one message, in place of all that was there."""
        with self._painting:
            self._canvas_manager._current_canvas = None  # a page that was reloaded has forgotten
            self.clear()
            try:
                yield
            finally:
                self.flush()

    def put_pixels(self, pixels: NDArray[Any], y: int, x: int) -> None:
        """Do what `put_image_data` does, but never as JPEG, and with less time spent on packing."""
        packed = io.BytesIO()
        Image.fromarray(pixels).save(packed, "png", compress_level=1)
        command = COMMANDS["putImageData"]
        self._canvas_manager.send_draw_command(self, command, [x, y], [packed.getvalue()])

    def close(self) -> None:
        if self.comm is not None:
            super().close()
            self._canvas_manager.close()
