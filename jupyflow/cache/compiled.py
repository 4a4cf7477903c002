"""Libraries that open files in compiled code: where to watch each, or why it cannot be."""

import sys
from collections.abc import Collection, Iterable
from types import BuiltinFunctionType, FrameType
from typing import Any

from jupyflow.cache import notices, touches
from jupyflow.cache.audience import tell
from jupyflow.cache.patches import Patch
from jupyflow.cache.reporting import on_path, opens, wrapping
from jupyflow.graph.origins import is_frozen

_OPENCV_READERS = (
    *("imread", "imreadmulti", "imreadanimation", "imreadWithMetadata"),
    *("imcount", "haveImageReader", "readOpticalFlow"),
)
_OPENCV_WRITERS = (
    *("imwrite", "imwritemulti", "imwriteanimation", "imwriteWithMetadata", "writeOpticalFlow"),
)
_SAFETENSORS = ("safetensors", "safetensors.numpy", "safetensors.torch")
_DATABASES = ("duckdb", "psycopg", "psycopg2", "pyodbc", "MySQLdb", "oracledb", "apsw", "lmdb")
_UNSEEN = {
    **dict.fromkeys((*_DATABASES, "_duckdb"), touches.DATABASE),
    **dict.fromkeys(("pylsl", "zmq", "grpc", "pycurl"), touches.CONNECTS),
    "tensorstore": "opens files through tensorstore, which cannot be watched",
}


def _report_capture(frame: FrameType, args: tuple[Any, ...], kwargs: dict[str, Any]) -> None:
    source = args[1] if len(args) > 1 else kwargs.get("filename", kwargs.get("index"))
    tell(notices.captured, frame, source)


OPENERS = (
    Patch("h5py", "File.__init__", opens(1, "name")),
    Patch("tables", "File.__init__", opens(1, "filename")),
    Patch("netCDF4", "Dataset.__init__", opens(1, "filename")),
    Patch("pyarrow.csv", "write_csv", opens(1, "output_file", "w")),
    Patch("pyarrow.parquet", "ParquetWriter.__init__", opens(1, "where", "w")),
    *(Patch("cv2", name, opens(0, "filename", "r")) for name in _OPENCV_READERS),
    *(Patch("cv2", name, opens(0, "filename", "w")) for name in _OPENCV_WRITERS),
    Patch("cv2", "VideoCapture.__init__", wrapping(_report_capture)),
    Patch("cv2", "VideoWriter.__init__", opens(1, "filename", "w")),
    Patch("av", "open", opens(0, "file")),
    Patch("soundfile", "SoundFile.__init__", opens(1, "file")),
    Patch("pyedflib", "EdfReader.__init__", opens(1, "file_name", "r")),
    Patch("pyedflib", "EdfWriter.__init__", opens(1, "file_name", "w")),
    Patch("openslide", "OpenSlide.__init__", opens(1, "filename", "r")),
    Patch("pylibCZIrw.czi", "CziReader.__init__", opens(1, "filepath", "r")),
    Patch("pylibCZIrw.czi", "CziWriter.__init__", opens(1, "filepath", "w")),
    Patch("SimpleITK", "ImageFileReader.SetFileName", opens(1, "fn", "r")),
    Patch("SimpleITK", "ImageFileWriter.SetFileName", opens(1, "fileName", "w")),
    Patch("SimpleITK", "ImageSeriesReader.SetFileNames", opens(1, "fileNames", "r")),
    Patch("SimpleITK", "ImageSeriesWriter.SetFileNames", opens(1, "fileNames", "w")),
    Patch(
        "SimpleITK.SimpleITK",
        "_SimpleITK.ImageSeriesReader_GetGDCMSeriesFileNames",
        on_path(notices.listed),
    ),
    *(Patch(module, "safe_open", opens(0, "filename", "r")) for module in _SAFETENSORS),
    *(Patch(module, "serialize_file", opens(1, "filename", "w")) for module in _SAFETENSORS),
    Patch("torch.serialization", "_open_zipfile_writer_file.__init__", opens(1, "name", "w")),
    Patch("torch.jit", "load", opens(0, "f", "r")),
)
# Those whose wrapped functions are also taken by `from module import ...`.
IMPORTED_FROM = ("cv2", "av", "safetensors", "torch.jit", "pyarrow.csv")


def doubts(packages: Collection[str], values: Iterable[object] = ()) -> str | None:
    """Give a reason never to cache code whose reads a `Tracker` would not see.

    Parameters
    ----------
    packages
        The top-level packages that the code reaches.
    values
        What it reaches other than by name in a tracker's `namespaces`: closures, defaults and
        the like.

    Examples
    --------
    >>> doubts({"numpy", "duckdb"})
    'opens a database'
    """
    for package, reason in _UNSEEN.items():
        if package in packages:
            return reason
    if "netCDF4" in packages and is_frozen(getattr(sys.modules.get("netCDF4"), "Dataset", None)):
        return "opens files through a build of netCDF4 that cannot be watched"
    opencv = _OPENCV_READERS + _OPENCV_WRITERS
    for value in values if "cv2" in sys.modules else ():
        if isinstance(value, BuiltinFunctionType) and value.__name__ in opencv:
            return f"opens files unseen with `{value.__name__}`; call it as `cv2.{value.__name__}`"
    return None
