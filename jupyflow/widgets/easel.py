"""A canvas that any thread can paint, a whole frame at a time."""

import io
from collections.abc import Sequence
from typing import Any

import numpy as np
import traitlets as t
from numpy.typing import NDArray
from PIL import Image

from jupyflow.widgets.scripted import Scripted


class Easel(Scripted):
    """Its frame, and the events that `on_msg` hears, are described in labextension's easel.ts.

    The last frame is state, so a page that is reloaded gets it without asking.
    """

    frame = t.Dict().tag(sync=True)

    def __init__(self, height: int, width: int, kind: str) -> None:
        self.height, self.width, self._kind = height, width, kind
        super().__init__("easel", "jf-easel", frame=self._frame())

    def _frame(self, **parts: Any) -> dict[str, Any]:
        return {"kind": self._kind, "height": self.height, "width": self.width, **parts}

    def paint_pixels(self, pixels: NDArray[Any], y: int, x: int) -> None:
        packed = io.BytesIO()
        Image.fromarray(pixels).save(packed, "png", compress_level=1)
        self.frame = self._frame(image={"png": packed.getvalue(), "x": x, "y": y})

    def paint_shapes(self, shapes: Sequence[tuple[str, NDArray[Any]]], filled: bool) -> None:
        """Paint lines or polygons. Those of a colour are an array: by shape, point, and x or y."""
        packed = [
            {"colour": colour, "length": points.shape[1], "points": _whole(points).tobytes()}
            for colour, points in shapes
        ]
        self.frame = self._frame(shapes=packed, filled=filled)


def _whole(points: NDArray[Any]) -> NDArray[np.int16]:
    return points.round().astype("<i2")
