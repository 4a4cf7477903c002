"""Reading the pixels of an image file: all of them, or an error that names the file."""

import os
from typing import Any

import numpy as np
from numpy.typing import NDArray

from jupyflow.data.errors import InputError, NoFilesError, require

_TIFF_STARTS = (b"II*\0", b"MM\0*", b"II+\0", b"MM\0+")
_PNG_START = b"\x89PNG\r\n\x1a\n"
_JPEG_START = b"\xff\xd8\xff"
_PNG_DEPTH = 24  # the places in the header of the bits per sample, and of the kind of colour
_PNG_COLOUR = 25


def read_pixels(path: str | os.PathLike[str]) -> NDArray[Any]:
    """Read a TIFF, PNG or JPEG file, told apart by their first bytes, as a writable array."""
    file = os.path.expanduser(path)
    start = _start(file)
    if not start.startswith((*_TIFF_STARTS, _PNG_START, _JPEG_START)):
        cause = "is not a TIFF, PNG or JPEG image" if start else "is empty"
        raise InputError(f"{file} {cause}.")
    try:
        pixels = _tiff(file) if start.startswith(_TIFF_STARTS) else _picture(file, start)
    except (ImportError, MemoryError):
        raise
    except Exception as error:  # each codec raises its own
        raise InputError(f"{file} cannot be read, and may be cut short: {error}") from error
    if pixels.dtype.isnative and pixels.flags.writeable:
        return pixels
    return pixels.astype(pixels.dtype.newbyteorder("="))


def _start(file: str) -> bytes:
    try:
        with open(file, "rb", buffering=0) as stream:
            return stream.read(32)
    except FileNotFoundError:
        raise NoFilesError(f"There is no file {file}.") from None
    except OSError as error:
        raise InputError(f"{file} cannot be read: {error.strerror}.") from error


def _tiff(file: str) -> NDArray[Any]:
    tifffile = require("tifffile", "image")
    with tifffile.TiffFile(file) as tiff:
        if not tiff.pages:
            raise ValueError("it has no pages")
        series = tiff.series[0]
        _check_chain(tiff, series)
        _check_planes(tiff, series)
        pixels: NDArray[Any] = series.asarray()
    if pixels.shape != series.shape or not pixels.size:
        raise ValueError(f"it should have the shape {series.shape}, but has {pixels.shape}")
    return pixels


# tifffile only logs most kinds of loss, and gives what is left or fills in zeros.
def _check_chain(tiff: Any, series: Any) -> None:
    """Each page says where the next one is, and the last says 0."""
    if series.dataoffset is not None and series.kind in ("shaped", "imagej", "ome"):
        return  # one block of a stated shape, which is read whole or not at all
    size = tiff.tiff.offsetsize
    tiff.filehandle.seek(tiff.pages.next_page_offset)
    if tiff.filehandle.read(size) != bytes(size):
        raise ValueError(f"its pages break off after page {len(tiff.pages)}")


def _check_planes(tiff: Any, series: Any) -> None:
    stated = (tiff.imagej_metadata or {}).get("images", 1) if tiff.is_imagej else 0
    if series.size < stated * series.keyframe.size:
        raise ValueError(f"it lacks some of its {stated} planes")
    if series.dataoffset is not None:
        return
    for page in series:
        if page is None:
            raise ValueError("some of its planes are missing, here or in a file that it names")
        ends = map(sum, zip(page.dataoffsets, page.databytecounts, strict=True))
        if max(ends) > page.parent.filehandle.size:
            raise ValueError("its pixels run past the end of the file")


def _picture(file: str, start: bytes) -> NDArray[Any]:
    from PIL import Image

    if start.startswith(_PNG_START) and start[_PNG_DEPTH] == 16 and start[_PNG_COLOUR]:
        # Pillow keeps only 8 bits of each colour.
        with open(file, "rb") as stream:
            return np.asarray(require("imagecodecs", "image").png_decode(stream.read()))
    with Image.open(file) as picture:
        if picture.mode == "P":
            return _shown_colours(picture)
        return np.array(picture.convert("RGB") if picture.mode == "CMYK" else picture)


def _shown_colours(picture: Any) -> NDArray[Any]:
    """The palette decides the axes, not the pixels, so that all images of a set have one shape."""
    if "transparency" in picture.info:
        return np.array(picture.convert("RGBA"))
    palette = picture.getpalette()
    grey = palette[0::3] == palette[1::3] == palette[2::3]
    return np.array(picture.convert("L" if grey else "RGB"))
