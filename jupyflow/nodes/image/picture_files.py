"""The pixels of a PNG, JPEG or BMP file."""

from typing import Any

import numpy as np

from jupyflow.messages import require
from jupyflow.nodes.image.axes import Pixels

PNG_START = b"\x89PNG\r\n\x1a\n"
_PNG_DEPTH = 24  # the places in the header of the bits per sample, and of the kind of colour
_PNG_COLOUR = 25


def read_picture(file: str, start: bytes) -> Pixels:
    from PIL import Image

    if start.startswith(PNG_START) and start[_PNG_DEPTH] == 16 and start[_PNG_COLOUR]:
        # Pillow keeps only 8 bits of each colour.
        with open(file, "rb") as stream:
            return np.asarray(require("imagecodecs", "image").png_decode(stream.read()))
    with Image.open(file) as picture:
        if picture.mode == "P":
            return _shown_colours(picture)
        return np.array(picture.convert("RGB") if picture.mode == "CMYK" else picture)


def _shown_colours(picture: Any) -> Pixels:
    """The palette decides the axes, not the pixels, so that all images of a set have one shape."""
    if "transparency" in picture.info:
        return np.array(picture.convert("RGBA"))
    palette = picture.getpalette()
    grey = palette[0::3] == palette[1::3] == palette[2::3]
    return np.array(picture.convert("L" if grey else "RGB"))
