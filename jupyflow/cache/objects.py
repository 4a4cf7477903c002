"""The parts of any object that is not code, and which objects have none to go by."""

import copyreg
import functools
import io
import marshal
import os
import sys
from collections.abc import Callable, Iterator
from itertools import chain, repeat
from typing import Any, NoReturn, TypeVar

import numpy as np

from jupyflow.cache.arrays import ARRAYS, LAZY, describe_array
from jupyflow.cache.folding import MARSHAL_VERSION, Description, Parts, Undigestable
from jupyflow.graph.contents import ATOMS
from jupyflow.graph.wrappers import is_global_generator, own_attributes

Describer = Callable[[Any], Description]
_T = TypeVar("_T")

LOCK = "a lock"
_OPAQUE = {
    LOCK: "_thread.lock _thread.RLock threading.Condition threading.Semaphore"
    " multiprocessing.SemLock asyncio.Lock xarray.SerializableLock dask.SerializableLock",
    "a connection": "sqlite3.Connection sqlite3.Cursor _socket.socket distributed.Client"
    " multiprocessing._ConnectionBase _duckdb.DuckDBPyConnection duckdb.DuckDBPyConnection"
    " sqlalchemy.Engine sqlalchemy.Connection http.HTTPConnection requests.Session",
    "an open file": "_io._IOBase tempfile._TemporaryFileWrapper mmap.mmap zipfile.ZipFile"
    " numpy.NpzFile pandas.HDFStore pandas.ExcelFile tifffile.TiffFile h5py.Group netCDF4.Dataset"
    " h5netcdf.Group zarr.Group pyarrow.NativeFile pyarrow.ParquetFile xarray.FileManager",
    LAZY: "h5py.Dataset zarr.Array zarr.AsyncArray netCDF4.Variable h5netcdf.BaseVariable"
    " xarray.BackendArray dask.Array nibabel.ArrayProxy",
    "a lazy value, which only points at data": "dask.DaskMethodsMixin dask.FrameBase"
    " distributed.Future polars.LazyFrame pyarrow.Dataset _duckdb.DuckDBPyRelation",
    "a compiled library": "ctypes.CDLL",
    "a generator": "builtins.generator builtins.coroutine builtins.async_generator",
    "a queue": "queue.Queue _queue.SimpleQueue multiprocessing.Queue",
    "a thread or process": "threading.Thread subprocess.Popen multiprocessing.BaseProcess"
    " concurrent.Executor multiprocessing.Pool",
}
_REASONS = {name: reason for reason, names in _OPAQUE.items() for name in names.split()}


def describe_sequence(items: Any) -> Description:
    """A list or tuple."""
    if ATOMS.issuperset(map(type, items)):
        return marshal.dumps(items, MARSHAL_VERSION)
    return Parts(b"list" if type(items) is list else b"tuple", tuple(items))


def describe_dict(items: Any) -> Description:
    """A dict, in its order."""
    if ATOMS.issuperset(map(type, items.values())) and ATOMS.issuperset(map(type, items)):
        return marshal.dumps(items, MARSHAL_VERSION)
    return Parts(b"dict", tuple(chain.from_iterable(items.items())))


def _set(items: Any) -> Description:
    label = type(items).__name__.encode()
    if ATOMS.issuperset(map(type, items)):
        elements = sorted(map(marshal.dumps, items, repeat(MARSHAL_VERSION)))
        return b"\0%b %b" % (label, b"".join(elements))
    return Parts(label, tuple(items), ordered=False)


def describe_reduced(value: Any) -> Description:
    """Any object, by what pickle would rebuild it from."""
    reducer = copyreg.dispatch_table.get(type(value))
    recipe: Any = reducer(value) if reducer else value.__reduce_ex__(4)
    if isinstance(recipe, str):
        return Parts(b"singleton", (type(value), getattr(value, "__module__", None), recipe))
    parts = [list(part) if isinstance(part, Iterator) else part for part in recipe]
    return Parts(b"object", (type(value), *parts))


def _refuse(reason: str, _value: object) -> NoReturn:
    raise Undigestable(reason)


def _without(*names: str) -> Describer:
    """Describes objects by their pickled state, less caches and counters that no result shows."""

    def describe(value: Any) -> Description:
        state = {name: part for name, part in value.__getstate__().items() if name not in names}
        return Parts(b"state", (type(value), state))

    return describe


def _only(*names: str) -> Describer:
    return lambda value: Parts(b"fields", (type(value), *(getattr(value, n) for n in names)))


def _as(convert: Callable[[Any], object]) -> Describer:
    return lambda value: Parts(b"as", (type(value), convert(value)))


def _enum(member: Any) -> Description:
    extras = {name: part for name, part in vars(member).items() if not name.startswith("_")}
    return Parts(b"enum", (type(member), member._name_, member._value_, extras))


def _neighbour_tree(tree: Any) -> Description:
    # Its plain numbers include counts of the queries made so far.
    state = [part for part in tree.__getstate__() if not isinstance(part, int)]
    return Parts(b"neighbours", (type(tree), state))


def _recording(recording: Any) -> Description:
    if not recording.preload:
        raise Undigestable("a recording that is not loaded, which only points at data")
    return describe_reduced(recording)


def _environment(environment: Any) -> Description:
    # The variables that a step reads are tracked one by one.
    return b"\0environment" if environment is os.environ else describe_reduced(environment)


def _generator(generator: Any) -> Description:
    # SciPy's distributions hold the global one. Draws from that are watched for separately.
    return b"\0global generator" if is_global_generator(generator) else describe_reduced(generator)


def _text_file(file: Any) -> Description:
    if any(file is stream for stream in standard_streams()):
        return b"\0standard stream"
    raise Undigestable("an open file")


def standard_streams() -> tuple[object, ...]:
    """The files that `print` and warnings go to."""
    return sys.stdout, sys.stderr, sys.__stdout__, sys.__stderr__


def _buffer(file: io.StringIO | io.BytesIO) -> Description:
    return Parts(b"buffer", (type(file), file.getvalue(), file.tell()))


_EXACT: dict[type, Describer] = {
    list: describe_sequence,
    tuple: describe_sequence,
    dict: describe_dict,
    set: _set,
    frozenset: _set,
    np.ndarray: describe_array,
    bytearray: lambda data: b"\0bytearray %b" % data,
    object: functools.partial(_refuse, "a bare object, which has only its identity"),
}
_BY_NAME: dict[str, Describer] = {
    **{name: functools.partial(_refuse, reason) for name, reason in _REASONS.items()},
    **ARRAYS,
    "builtins.set": _as(lambda items: (set(items), own_attributes(items))),
    "builtins.frozenset": _as(lambda items: (frozenset(items), own_attributes(items))),
    "builtins.mappingproxy": _as(dict),
    "builtins.dict_keys": _as(list),
    "builtins.dict_values": _as(list),
    "builtins.dict_items": _as(list),
    "builtins.memoryview": _as(lambda view: (view.format, view.shape, view.tobytes())),
    "builtins.getset_descriptor": _only("__objclass__", "__name__"),
    "_io.StringIO": _buffer,
    "_io.BytesIO": _buffer,
    "_io._TextIOBase": _text_file,
    "_struct.Struct": _only("format"),
    "enum.Enum": _enum,
    "itertools.count": _as(repr),
    "logging.Logger": _only("name"),
    "logging.LoggerAdapter": _only("logger"),
    "numpy.RandomState": _generator,
    "os._Environ": _environment,
    "pathlib.PurePath": _as(str),
    "re.Pattern": _only("pattern", "flags"),
    "threading.Event": _as(lambda event: event.is_set()),
    "typing.TypeVar": _only("__name__"),
    "weakref.ReferenceType": _as(lambda reference: reference()),
    "dataclasses.Field": _only(
        *("name", "default", "default_factory", "init", "repr", "compare", "metadata", "kw_only")
    ),
    "matplotlib.CallbackRegistry": _only(),
    "matplotlib.TransformNode": _without("_parents"),
    "matplotlib.Figure": _without("_number", "number", "_restore_to_pylab"),
    "mne.BaseRaw": _recording,
    "mne.BaseEpochs": _recording,
    "pandas.BaseOffset": _as(lambda offset: offset.__reduce__()[1:]),
    "sklearn.BinaryTree64": _neighbour_tree,
    "sklearn.BinaryTree32": _neighbour_tree,
}


def lineage(kind: type) -> list[str]:
    """The package and name of a class and of each of its bases, as in `"pandas.Index"`."""
    return [f"{str(base.__module__).partition('.')[0]}.{base.__name__}" for base in kind.__mro__]


def per_class(work: Callable[[type], _T]) -> Callable[[type], _T]:
    """Remembers a function's result for each class."""
    return functools.lru_cache(maxsize=2048)(work)


@per_class
def describer_for(kind: type) -> Describer:
    """The function that takes apart values of a class."""
    if kind in _EXACT:
        return _EXACT[kind]
    if hasattr(kind, "__jupyflow_digest__"):
        return lambda value: b"\0own %b" % value.__jupyflow_digest__()
    names = lineage(kind)
    if "enum.Enum" in names:
        return _enum
    known = next((_BY_NAME[name] for name in names if name in _BY_NAME), None)
    if known is None and kind.__module__ == "itertools":
        return functools.partial(_refuse, "an iterator")
    return known or describe_reduced
