"""A table's values as columns: records spread, frames stacked, and no number changed."""

import datetime
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass
from itertools import chain
from types import NoneType
from typing import Any, Literal, TypeAlias

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from jupyflow.data.column import Indices, objects
from jupyflow.data.copying import IMMUTABLE, Values
from jupyflow.data.kinds import distinct_names, fields_of, is_record, unwrapped

Shape: TypeAlias = Literal["plain", "records", "frames"]

EXACT = 2**53  # a float holds every integer up to here
_TIMES = (datetime.datetime, datetime.timedelta, np.datetime64, np.timedelta64)


@dataclass(frozen=True)
class Spread:
    """The columns that values make. Where frames are stacked, `rows` has the row of each line."""

    shape: Shape
    columns: "Mapping[Any, pd.Series[Any]]"
    rows: Indices | None = None


def spread(values: Iterable[Any]) -> Spread:
    """Read each value once, and lay them out as columns."""
    items = constant_cells(values) or list(values)
    kinds = set(map(type, items))
    if any(issubclass(kind, pd.DataFrame) for kind in kinds):
        return _stacked(items)
    if not any(map(is_record, kinds)):
        return Spread("plain", {"value": exact_series(items)})
    cells = cells_by_field(items)
    return Spread("records", {name: exact_series(column) for name, column in cells.items()})


def constant_cells(values: Iterable[Any]) -> list[Any]:
    """Give waiting values that are all constants, or dicts of them, without the usual copies.

    They are for reading only. For any other values, the list is empty.
    """
    held = values.held.tolist() if isinstance(values, Values) else []
    kinds = set(map(type, held))
    if kinds == {dict}:
        kinds = set(map(type, chain.from_iterable(map(dict.values, held))))
    return held if kinds <= IMMUTABLE else []


def cells_by_field(items: list[Any]) -> dict[Any, list[Any]]:
    """Turn records into a list for each field. What is not a record is its own `value`."""
    if set(map(type, items)) != {dict}:
        items = list(map(_as_record, items))
    names = dict.fromkeys(chain.from_iterable(items))
    columns = ([item.get(name) for item in items] for name in names)
    return dict(zip(distinct_names(names), columns, strict=True))


def _as_record(value: Any) -> Mapping[Any, Any]:
    if is_record(type(value)):
        return fields_of(value)
    return {} if value is None else {"value": value}


def beside(names: Collection[Any], annotations: Collection[str]) -> list[Any]:
    """Name the columns of values so that none has an annotation's name.

    >>> beside(["area", "well"], ["well"])
    ['area', 'value.well']
    """
    taken = {*names, *annotations}
    found = []
    for name in names:
        if name in annotations:
            while name in taken:
                name = f"value.{name}"
            taken.add(name)
        found.append(name)
    return found


def exact_series(items: list[Any]) -> "pd.Series[Any]":
    """Make a column of the plainest type that holds every item unchanged.

    >>> exact_series([1, None]).tolist(), exact_series([2**60 + 1, None]).tolist()
    ([1.0, nan], [1152921504606846977, None])
    """
    kinds = set(map(type, items))
    if any(hasattr(kind, "ndim") and not issubclass(kind, np.generic) for kind in kinds):
        items = list(map(unwrapped, items))
        kinds = set(map(type, items))
    array = exact_array(items, kinds)
    column = pd.Series(array, dtype=array.dtype, copy=False)
    if all(issubclass(kind, (str, NoneType, *_TIMES)) for kind in kinds):
        try:
            return column.infer_objects()
        except UnicodeError:  # pandas' text type cannot hold an undecodable file name
            return column
    return column


def exact_array(items: list[Any], kinds: set[type]) -> NDArray[Any]:
    """Give items of some types as numbers, if none changes by it, or else as objects."""
    dtype = _number_type(items, kinds)
    return objects(items) if dtype is None else np.array(items, dtype)


def _number_type(items: list[Any], kinds: set[type]) -> np.dtype[Any] | None:
    present = kinds - {NoneType}
    if kinds and kinds <= {bool, np.bool_}:
        return np.dtype(bool)
    if not present or not all(map(_is_number, present)):
        return None
    dtype = np.result_type(*map(np.dtype, present))
    if dtype.kind in "iu" and NoneType in kinds:
        dtype = np.dtype(float)
    whole = {kind for kind in present if issubclass(kind, int | np.integer)}
    if not whole:
        return dtype
    integers = items if whole == kinds else [item for item in items if type(item) in whole]
    if whole != {int}:
        integers = list(map(int, integers))
    low, high = (
        (np.iinfo(dtype).min, np.iinfo(dtype).max) if dtype.kind in "iu" else (-EXACT, EXACT)
    )
    return dtype if low <= min(integers) and max(integers) <= high else None


def _is_number(kind: type) -> bool:
    return kind in (int, float, complex) or (
        issubclass(kind, np.number) and not issubclass(kind, np.timedelta64)
    )


def flat_frame(frame: pd.DataFrame) -> pd.DataFrame:
    """Give a frame with distinct, flat column names, and its index as columns if it says anything.

    An index of integers with no name only counts lines, or did before some were removed.
    """
    index = frame.index
    if frame.columns.nlevels > 1 or not frame.columns.is_unique:
        frame = frame.set_axis(distinct_names(frame.columns), axis="columns")
    if index.names == [None] and (index.dtype.kind in "iu" or not len(index)):
        return frame
    names, levels = [], []
    for place, name in enumerate(index.names):
        level = pd.Series(index.get_level_values(place))
        if name is None:
            name = "index" if index.nlevels == 1 else f"level_{place}"
        if name in frame.columns and level.equals(frame[name].reset_index(drop=True)):
            continue
        names.append(name)
        levels.append(level)
    names = distinct_names([*frame.columns, *names])[len(frame.columns) :]
    front = pd.DataFrame(dict(zip(names, levels, strict=True)))
    return pd.concat([front, frame.reset_index(drop=True)], axis="columns")


def _as_frame(value: Any) -> pd.DataFrame:
    if isinstance(value, pd.DataFrame):
        return flat_frame(value)
    cells = cells_by_field([value])
    return pd.DataFrame({name: exact_series(cell) for name, cell in cells.items()}, index=[0])


def _stacked(items: list[Any]) -> Spread:
    frames = list(map(_as_frame, items))
    rows = np.repeat(np.arange(len(frames)), [len(frame) for frame in frames])
    # An empty frame names columns, but its types are often only pandas' defaults.
    filled = [frame for frame in frames if len(frame)] or frames[:1]
    if len({(tuple(frame.columns.tolist()), tuple(frame.dtypes)) for frame in filled}) == 1:
        filled = [pd.concat(filled, ignore_index=True)]
    names = dict.fromkeys(chain.from_iterable(frame.columns.tolist() for frame in frames))
    return Spread("frames", {name: _joined(filled, name) for name in names}, rows)


def _joined(frames: list[pd.DataFrame], name: Any) -> "pd.Series[Any]":
    parts = [frame[name] if name in frame.columns else None for frame in frames]
    present = [part for part in parts if part is not None]
    if len(present) == len(parts) and len({part.dtype for part in present}) == 1:
        whole: pd.Series[Any] = pd.concat(present, ignore_index=True)
        return whole
    cells = (
        [None] * len(frame) if part is None else cells_of(part)
        for frame, part in zip(frames, parts, strict=True)
    )
    return exact_series(list(chain.from_iterable(cells)))


def cells_of(column: "pd.Series[Any]") -> list[Any]:
    """List a column's cells, with None for each that is missing."""
    cells = column.tolist()
    for place in np.flatnonzero(column.isna()).tolist():
        cells[place] = None
    return cells
