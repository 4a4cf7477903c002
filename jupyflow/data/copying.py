"""Private copies of values, so that a step or a user may change what they are given."""

import copy
import datetime
import decimal
import enum
import fractions
import io
import pathlib
import sys
import types
from collections.abc import Iterator, Sequence
from typing import Any, overload

import numpy as np
import pandas as pd

from jupyflow.data.column import Objects
from jupyflow.data.packing import Stored, pickled

# Nothing can change a value of these types, and it takes little room.
SMALL: frozenset[type] = frozenset(
    {type(None), bool, int, float, complex, range, type(pathlib.Path())}
    | {datetime.date, datetime.datetime, datetime.time, datetime.timedelta, pd.Timestamp}
    | {decimal.Decimal, fractions.Fraction}
    | {np.dtype(code).type for code in "?bhilqBHILQefdFDMm"}
)
IMMUTABLE = SMALL | {str, bytes, np.str_}
# A copy of one of these would be of no use, or would not be the same thing.
_KEPT = (type, types.FunctionType, types.BuiltinFunctionType, types.ModuleType, enum.Enum, np.ufunc)


def is_flat(value: Any) -> bool:
    """Tell whether a value is a plain dict, list or tuple of things that cannot change."""
    kind = type(value)
    if kind is dict:
        return IMMUTABLE.issuperset(map(type, (*value, *value.values())))
    return (kind is list or kind is tuple) and IMMUTABLE.issuperset(map(type, value))


def is_constant(value: Any) -> bool:
    """Tell whether all readers may have the very same value."""
    kind = type(value)
    return (
        kind in IMMUTABLE
        or kind is object  # a sentinel, known by its identity
        or isinstance(value, _KEPT)
        or (kind is tuple and all(map(is_constant, value)))
    )


def is_handle(value: Any) -> bool:
    """Tell whether a value stands for something outside, which a copy would not reach."""
    return isinstance(value, io.IOBase) and not isinstance(value, io.BytesIO | io.StringIO)


def private(value: Any) -> Any:
    """Give a value that shares no changeable part with this one, as far as it can be copied."""
    kind = type(value)
    if kind in IMMUTABLE:
        return value
    if kind is np.ndarray and not value.dtype.hasobject:
        return value.copy(order="K")
    if is_flat(value):
        return value if kind is tuple else value.copy()
    if isinstance(value, Stored):
        return value.load()
    if is_constant(value) or is_handle(value) or getattr(kind, "__jupyflow_frozen__", False):
        return value
    try:
        # Unlike deepcopy, pickling also reaches the lists in a DataFrame's cells.
        return pickled(value).load()
    except Exception:
        return copy_around_shared(value)


def copy_around_shared(value: Any, seen: dict[int, Any] | None = None) -> Any:
    """Copy the containers and arrays in a value that cannot be pickled, and share the rest."""
    seen = {} if seen is None else seen
    if id(value) in seen:
        return seen[id(value)]
    if type(value) is dict:
        made: Any = seen.setdefault(id(value), {})
        made.update((key, copy_around_shared(item, seen)) for key, item in value.items())
    elif type(value) is list:
        made = seen.setdefault(id(value), [])
        made.extend(copy_around_shared(item, seen) for item in value)
    elif type(value) is tuple:
        made = tuple(copy_around_shared(item, seen) for item in value)
    else:
        try:
            made = copy.deepcopy(value)
        except Exception:
            made = value
    return made


def _references(values: list[Any], at: int) -> int:
    return sys.getrefcount(values[at])


_ALONE = _references([object()], 0)


def take(values: list[Any], at: int) -> Any:
    """Remove a value from a list for its last reader, with a copy only if others can see it."""
    if type(values[at]) is np.ndarray and _references(values, at) == _ALONE:
        array, values[at] = values[at], None
        flags = array.flags
        if flags.writeable and not array.dtype.hasobject:
            if flags.owndata:
                return array
            base = [array.base]
            if type(base[0]) is np.ndarray and base[0].flags.owndata:
                return array if _references(base, 0) == _ALONE + 1 else private(array)
        return private(array)
    value, values[at] = values[at], None
    return private(value)


class Values(Sequence[Any]):
    """Values in waiting, each loaded when it is read."""

    def __init__(self, held: Objects) -> None:
        self.held = held

    def __len__(self) -> int:
        return len(self.held)

    @overload
    def __getitem__(self, index: int) -> Any: ...
    @overload
    def __getitem__(self, index: slice) -> "Values": ...
    def __getitem__(self, index: int | slice) -> Any:
        return Values(self.held[index]) if isinstance(index, slice) else private(self.held[index])

    def __iter__(self) -> Iterator[Any]:
        held = self.held.tolist()
        return iter(held) if IMMUTABLE.issuperset(map(type, held)) else map(private, held)
