"""Takes apart a variable's value to see, within one process, whether a step changed it."""

import contextlib
import functools
import gc
import io
import itertools
import warnings
from collections import deque
from types import FrameType, FunctionType, GeneratorType, MemberDescriptorType, ModuleType
from typing import Any

import numpy as np

from jupyflow.cache.arrays import describe_array
from jupyflow.cache.folding import Description, Parts
from jupyflow.cache.objects import (
    Describer,
    describe_reduced,
    describer_for,
    lineage,
    per_class,
    standard_streams,
)
from jupyflow.graph.origins import is_frozen, is_user_code
from jupyflow.graph.wrappers import METHODS, bound_object, own_attributes, unwrap

_CONTAINERS = (dict, list, tuple, set, frozenset, deque)


def describe_state(value: Any) -> Description:
    """A value's data. Code, and whatever shows no data, counts by identity."""
    try:
        return _describer(type(value))(value)
    except Exception:
        return _identity(value)


def _identity(value: object) -> Description:
    return b"\0identity %d" % id(value)


def _method(method: Any) -> Description:
    inner = getattr(method, "__func__", method.__name__)
    return Parts(b"method", (bound_object(method), inner))


def _attributes(value: object) -> dict[str, object]:
    """An object's attributes and slots, less those that a cached property fills."""
    slots, cached = _layout(type(value))
    found = {name: part for name, part in list(own_attributes(value).items()) if name not in cached}
    for slot in slots:
        with contextlib.suppress(AttributeError):
            found[slot.__name__] = slot.__get__(value)
    return found


@per_class
def _layout(kind: type) -> tuple[list[MemberDescriptorType], set[str]]:
    members = [pair for base in kind.__mro__ for pair in vars(base).items()]
    slots = [
        member
        for name, member in members
        if isinstance(member, MemberDescriptorType) and name not in ("__weakref__", "__dict__")
    ]
    cached = {
        name
        for name, member in members
        if isinstance(member, functools.cached_property)
        or type(member).__name__ in ("cached_property", "CachedProperty", "lazyproperty")
    }
    return slots, cached


def _python_object(value: Any) -> Description:
    """An object by what it holds, which its `__getstate__` might leave out."""
    base = next((base for base in _CONTAINERS if isinstance(value, base)), None)
    items = None if base is None else base(value)
    return Parts(b"attributes", (type(value), _attributes(value), items))


def _library_object(value: Any) -> Description:
    if (inner := unwrap(value)) is not None:
        return Parts(b"wrapper", inner)
    described = describe_reduced(value)
    cached = _layout(type(value))[1]
    if not cached or not isinstance(described, Parts):
        return described
    parts = [
        {name: each for name, each in part.items() if name not in cached}
        if type(part) is dict
        else part
        for part in described.values
    ]
    # Pickle leaves out a state that is empty.
    return Parts(b"object", [part for part in parts if part is not None and not _is_empty(part)])


def _is_empty(part: object) -> bool:
    return type(part) is dict and not part


def _file(file: Any) -> Description:
    if any(file is stream for stream in standard_streams()):
        return _identity(file)
    if isinstance(file, io.StringIO | io.BytesIO):
        return Parts(b"buffer", (file.getvalue(), file.tell()))
    try:
        return Parts(b"file", (id(file), file.tell()))
    except OSError:
        # A text file does not tell while it is being iterated over.
        return Parts(b"iterated file", (id(file), file.buffer.tell()))


def _holder(value: Any) -> Description:
    """An object written in C, by the objects that it holds."""
    held = [each for each in gc.get_referents(value) if not isinstance(each, FrameType)]
    return Parts(b"holder", (id(value), getattr(value, "line_num", None), *held))


def _generator(generator: Any) -> Description:
    frame = generator.gi_frame
    if frame is None:
        return b"\0finished"
    # Before Python 3.13 this makes a copy of the locals, which the generator then holds too.
    frame.f_locals  # noqa: B018
    held = [each for each in gc.get_referents(generator) if not isinstance(each, FrameType)]
    return Parts(b"generator", (frame.f_lasti, *(x for x in held if x is not frame.f_globals)))


def _itertool(iterator: Any) -> Description:
    try:
        with warnings.catch_warnings(action="ignore", category=DeprecationWarning):
            return describe_reduced(iterator)
    except TypeError:
        return _holder(iterator)


def _memory_map(array: Any) -> Description:
    return describe_array(np.asarray(array)) if array.flags.writeable else _identity(array)


def _variable(variable: Any) -> Description:
    # Reading a variable that came from a file fills a cache inside it.
    if type(variable._data).__name__ == "MemoryCachedArray" or not variable._in_memory:
        return Parts(b"lazy", (id(variable._data), variable.dims, variable.attrs))
    return describer_for(type(variable))(variable)


def _measured(*names: str) -> Describer:
    def describe(value: Any) -> Description:
        readings = (getattr(value, name) for name in names)
        return Parts(b"measured", (id(value), *(r() if callable(r) else r for r in readings)))

    return describe


_BY_NAME: dict[str, Describer] = {
    "_io._IOBase": _file,
    "tempfile._TemporaryFileWrapper": _file,
    "_csv.writer": _holder,
    "_csv.reader": _holder,
    "_queue.SimpleQueue": _measured("qsize"),
    "queue.Queue": _measured("queue", "unfinished_tasks"),
    "multiprocessing.Queue": _measured("qsize"),
    "sqlite3.Connection": _measured("total_changes"),
    "_thread._local": lambda local: Parts(b"local", (dict(local.__dict__),)),
    "itertools.count": describer_for(itertools.count),
    "logging.Filterer": _identity,
    "numpy.memmap": _memory_map,
    "xarray.Variable": _variable,
}


@per_class
def _describer(kind: type) -> Describer:
    if kind in METHODS:
        return _method
    if issubclass(kind, FunctionType | type | ModuleType):
        return _identity
    if kind is GeneratorType:
        return _generator
    known = next((_BY_NAME[name] for name in lineage(kind) if name in _BY_NAME), None)
    if known is not None:
        return known
    if kind.__module__ == "itertools":
        return _itertool
    general = describer_for(kind)
    if general is not describe_reduced:
        return general
    return _python_object if is_user_code(kind) and _shows_all(kind) else _library_object


def _shows_all(kind: type) -> bool:
    """Whether all that a class's objects hold is in their attributes, slots and items."""
    return all(
        base is object or base in _CONTAINERS or not is_frozen(base) for base in kind.__mro__
    ) and not any(base.__module__ in ("random", "_random") for base in kind.__mro__)
