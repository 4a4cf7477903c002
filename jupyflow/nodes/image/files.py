"""Reading an image file of any format: all of the image, or an error that names the file."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from jupyflow import InputError, NoFilesError
from jupyflow.nodes.image import tiff_files
from jupyflow.nodes.image.axes import Pixels
from jupyflow.nodes.image.contents import Contents, chosen
from jupyflow.nodes.image.picture_files import PNG_START, read_picture

_TIFFS = (b"II*\0", b"MM\0*", b"II+\0", b"MM\0+")
_PICTURES = (PNG_START, b"\xff\xd8\xff", b"BM")
_ARRAYS = (b"MATLAB", b"\x93NUMPY")


def read_image(
    path: str | os.PathLike[str], series: int | None, part: str, described: bool
) -> Contents:
    """Read a file, whose first bytes tell its format. The pixels are writable."""
    file = os.path.expanduser(path)
    with reading(file):
        start = _start(file)
        if start.startswith(_TIFFS):
            found = tiff_files.read_tiff(file, series, part, described)
        elif start.startswith(_PICTURES):
            pixels = chosen([read_picture(file, start)], series, file)
            found = Contents(pixels, "YXS"[: pixels.ndim])
        elif start.startswith(_ARRAYS):
            pixels = chosen(_arrays(file, start), series, file)
            # MATLAB puts the axes of a stack after the rows and columns, and NumPy before.
            others = "Q" * (pixels.ndim - 2)
            found = Contents(pixels, f"YX{others}" if start[:1] == b"M" else f"{others}YX")
        else:
            found = _through_bioio(file, series)
    pixels = found.pixels
    if pixels.dtype.isnative and pixels.flags.writeable:
        return found
    return found._replace(pixels=pixels.astype(pixels.dtype.newbyteorder("=")))


def count_series(path: str | os.PathLike[str]) -> int:
    file = os.path.expanduser(path)
    with reading(file):
        start = _start(file)
        if start.startswith(_TIFFS):
            return tiff_files.count_series(file)
        if start.startswith(_ARRAYS):
            return len(_arrays(file, start))
        return 1 if start.startswith(_PICTURES) else len(_bio_image(file).scenes)


@contextmanager
def reading(file: str) -> Iterator[None]:
    """Turn what a reader raises into an error that names the file."""
    try:
        yield
    except (InputError, ImportError):
        raise
    except MemoryError as error:
        raise InputError(f"{file} is too large for the memory, or damaged. {error}") from error
    except Exception as error:  # each codec raises its own
        if not os.path.exists(file):
            raise NoFilesError(f"There is no file {file}.") from None
        if isinstance(error, PermissionError):
            raise InputError(f"{file} cannot be read: {error.strerror}.") from error
        raise InputError(f"{file} cannot be read, and may be cut short: {error}") from error


def _start(file: str) -> bytes:
    if os.path.isdir(file):  # as OME-Zarr is
        return b""
    with open(file, "rb", buffering=0) as stream:
        start = stream.read(32)
    if not start:
        raise InputError(f"{file} is empty.")
    return start


def _arrays(file: str, start: bytes) -> list[Pixels]:
    if start.startswith(b"MATLAB 7.3"):
        raise InputError(f"{file} is in MATLAB's 7.3 format. Save it there with the option '-v7'.")
    if start.startswith(b"MATLAB"):
        from scipy.io import loadmat

        values = list(loadmat(file, appendmat=False).values())
    else:
        values = [np.load(file)]
    images = [
        np.ascontiguousarray(value)
        for value in values
        if isinstance(value, np.ndarray) and value.dtype.kind in "biuf"
        if value.ndim > 1 and sorted(value.shape)[-2] > 1
    ]
    if not images:
        raise InputError(f"{file} holds no array of numbers with rows and columns.")
    return images


def _bio_image(file: str) -> Any:
    unknown = f"{file} is not a TIFF, PNG or JPEG image"
    try:
        from bioio import BioImage
        from bioio_base.exceptions import UnsupportedFileFormatError
    except ModuleNotFoundError:
        raise InputError(
            f"{unknown}.\nA microscope's own format needs bioio and its reader for that format, "
            "as in: pip install bioio bioio-czi bioio-nd2 bioio-lif"
        ) from None
    try:
        return BioImage(Path(file).absolute())
    except UnsupportedFileFormatError as error:
        raise InputError(f"{unknown}, and no reader of bioio takes it.\n{error}") from error


def _through_bioio(file: str, series: int | None) -> Contents:
    image = _bio_image(file)
    image.set_scene(chosen(image.scenes, series, file))
    pixels, order = np.asarray(image.data), image.dims.order
    kept = [at for at, axis in enumerate(order) if pixels.shape[at] > 1 or axis in "YX"]
    names = [str(name) for name in image.channel_names]
    return Contents(
        pixels.reshape([pixels.shape[at] for at in kept]),
        "".join(order[at] if order[at] in "TCZYXS" else "Q" for at in kept),
        {axis: abs(size or 0) for axis, size in image.physical_pixel_sizes._asdict().items()},
        None if any(name.startswith("Channel:") for name in names) else names,  # bioio's stand-ins
    )
