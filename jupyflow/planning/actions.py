"""The functions behind the steps that jupyflow's own verbs make."""

import math
import numbers
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from jupyflow.data.annotations import Annotations
from jupyflow.data.column import Column, objects
from jupyflow.data.errors import listing
from jupyflow.data.kinds import fields_of, is_record, is_xarray
from jupyflow.data.row import Row
from jupyflow.data.rows import Rows
from jupyflow.planning.joining import as_rows
from jupyflow.planning.slots import Marker, Split


def test(value: Any, func: Callable[[Any], Any]) -> Any:
    verdict = func(value)
    return bool(verdict.value if isinstance(verdict, Row) else verdict) or Marker.REMOVED


def gate(value: Any, _: bool) -> Any:
    return value


def port(value: Any, name: str, outputs: tuple[str, ...]) -> Any:
    if isinstance(value, Mapping) and name in value:
        return value[name]
    if isinstance(value, tuple | list) and len(value) == len(outputs):
        return value[outputs.index(name)]
    if len(outputs) == 1:
        return value
    given = f"{len(value)} values" if isinstance(value, tuple | list) else type(value).__name__
    raise TypeError(f"It must return a tuple of its outputs ({listing(outputs)}), not {given}.")


def score(value: Any, by: Any) -> int | float:
    if callable(by):
        value = by(value)
    elif by is not None:
        fields = fields_of(value) if is_record(type(value)) else {}
        if by not in fields and not hasattr(value, str(by)):
            raise KeyError(f"No field or annotation is named {by!r}. Fields: {listing(fields)}")
        value = fields[by] if by in fields else getattr(value, by)
    if type(value) is int or type(value) is float:
        return value
    if value is None or value is pd.NA:
        return math.nan
    if isinstance(value, numbers.Integral):
        return int(value)
    if isinstance(value, str | bytes) or not hasattr(value, "__float__") or np.size(value) != 1:
        raise TypeError(
            f"A {type(value).__name__} cannot be ranked. Say what to rank by: "
            "score='<field>', or score=<function>."
        )
    return float(np.asarray(value, float).item())


@dataclass(frozen=True)
class Pieces:
    split: Split
    values: Iterable[Any]


def split(value: Any, key: str) -> Pieces:
    labels, values = _elements(value, key)
    notes = None
    if isinstance(values, list) and Row in map(type, values):
        notes = [dict(item.annotations) if type(item) is Row else {} for item in values]
        values = [item.value if type(item) is Row else item for item in values]
    return Pieces(split_of(len(values), labels, notes, key), values)


def split_of(count: int, labels: Any, notes: Any, key: str) -> Split:
    if labels is not None:
        column = Column.of(labels)
        labels = column.tolist()
        for at in np.flatnonzero(pd.Index(column.ids()).duplicated())[:1]:
            raise ValueError(f"Two pieces would have #{key}={labels[at]}.")
    return Split(count, labels, notes)


def _elements(value: Any, key: str) -> tuple[Any, Any]:
    if is_xarray(value):
        if key not in value.dims:
            raise ValueError(f"There is no dimension {key!r} to split, only {listing(value.dims)}.")
        pieces = [value.isel({key: i}) for i in range(value.sizes[key])]
        return value[key].values if key in value.coords else None, pieces
    if isinstance(value, pd.DataFrame):
        return value[key] if key in value else _labels(value.index), value.to_dict("records")
    if isinstance(value, pd.Series):
        return _labels(value.index), value.tolist()
    if isinstance(value, Mapping):
        return list(value), list(value.values())
    if isinstance(value, Rows):
        columns = value.columns.columns
        return columns[key].tolist() if key in columns else None, value
    if isinstance(value, set | frozenset):
        return None, sorted(value)
    if isinstance(value, str | bytes) or not isinstance(value, Iterable):
        raise TypeError(
            f"A {type(value).__name__} cannot be split. A list, mapping, array or DataFrame can."
        )
    return None, as_rows(value, "Splitting it")


def _labels(index: "pd.Index[Any]") -> Any:
    return index if index.is_unique and index.nlevels == 1 else None


@dataclass(frozen=True, slots=True)
class Membership:
    """Where a group's members stand among some annotations."""

    __jupyflow_frozen__ = True
    annotations: Annotations
    start: int
    stop: int

    def __jupyflow_digest__(self) -> bytes:
        annotations = self.annotations
        hashes = annotations.hashes(annotations.columns)[self.start : self.stop]
        return repr((annotations.keys, annotations.names)).encode() + hashes.tobytes()


def gather(membership: Membership, *held: Any) -> Rows:
    at = np.arange(membership.start, membership.stop)
    return Rows(objects(held), membership.annotations, at)


def write(value: Any, path: Path, writer: Callable[[Path, Any], object]) -> Path:
    path.parent.mkdir(parents=True, exist_ok=True)
    writer(path, value)
    return path
