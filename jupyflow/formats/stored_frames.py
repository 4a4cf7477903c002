"""A DataFrame as a flat Parquet file, and a description of all that Parquet would lose."""

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from jupyflow.data.column import objects
from jupyflow.data.kinds import distinct_names


def flattened(frame: pd.DataFrame) -> tuple[pd.DataFrame, dict[str, Any]]:
    """Split a frame into columns that Parquet holds exactly, and the rest as Python values."""
    index, labels = frame.index, frame.columns
    levels = (
        []
        if isinstance(index, pd.RangeIndex)
        else list(map(index.get_level_values, range(index.nlevels)))
    )
    parts = [
        *map(pd.Series, levels),
        *(column.reset_index(drop=True) for _, column in frame.items()),
    ]
    headers = [*("index" if level.name is None else level.name for level in levels), *labels]
    names = distinct_names(map(_header, distinct_names(headers)))
    stored, notes = {}, {}
    for name, part in zip(names, parts, strict=True):
        column, note = _storable(part)
        if column is not None:
            stored[name] = column
        if note:
            notes[name] = note
    layout = {
        "names": names,
        "index": range(index.start, index.stop, index.step)
        if isinstance(index, pd.RangeIndex)
        else len(levels),
        "index_names": list(index.names),
        "labels": labels.tolist(),
        "label_names": list(labels.names),
        "notes": notes,
        "attrs": dict(frame.attrs),
    }
    return pd.DataFrame(stored), layout


def _header(label: Any) -> str:
    return str(label).encode("utf-8", "backslashreplace").decode()


def _storable(column: "pd.Series[Any]") -> "tuple[pd.Series[Any] | None, dict[str, Any]]":
    dtype = column.dtype
    if isinstance(dtype, pd.CategoricalDtype):
        note = {"categories": dtype.categories.tolist(), "ordered": bool(dtype.ordered)}
        return (column if dtype.categories.inferred_type == "string" else column.cat.codes), note
    if dtype == np.dtype(object) and set(map(type, column)) == {str}:
        return column, {"dtype": "object"}
    if dtype == np.dtype(object) or dtype.kind == "c" or isinstance(dtype, pd.SparseDtype):
        return None, {"cells": column.tolist(), "dtype": str(np.asarray(column).dtype)}
    # Parquet's times are never as coarse as seconds.
    return column, {"dtype": str(dtype)} if isinstance(
        dtype, np.dtype
    ) and dtype.kind in "mM" else {}


def restored(path: Path, layout: dict[str, Any]) -> pd.DataFrame:
    """Undo `flattened`, given the file of its columns."""
    with path.open("rb") as file:
        stored = pd.read_parquet(file)
    parts = [_part(stored.get(name), layout["notes"].get(name, {})) for name in layout["names"]]
    index, names = layout["index"], layout["index_names"]
    if isinstance(index, range):
        index = pd.RangeIndex(index.start, index.stop, index.step, name=names[0])
    else:
        levels, parts = parts[:index], parts[index:]
        index = (
            pd.MultiIndex.from_arrays(levels) if index > 1 else pd.Index(levels[0], levels[0].dtype)
        )
        index.names = names
    frame = pd.DataFrame(dict(enumerate(parts)), index=pd.RangeIndex(len(index)))
    frame.index = index
    frame.columns = _labels(layout["labels"], layout["label_names"])
    frame.attrs = layout["attrs"]
    return frame


def _part(column: Any, note: dict[str, Any]) -> Any:
    if "cells" in note:
        column = pd.Series(objects(note["cells"]), dtype=object)
    if "categories" in note:
        dtype = pd.CategoricalDtype(note["categories"], note["ordered"])
        if column.dtype.kind == "i":
            return pd.Series(pd.Categorical.from_codes(column, dtype=dtype))
        return column.astype(object).astype(dtype)
    return column.astype(note["dtype"]) if "dtype" in note else column


def _labels(labels: list[Any], names: list[Any]) -> Any:
    if len(names) > 1:
        return pd.MultiIndex.from_tuples(labels, names=names)
    return pd.Index(labels, name=names[0], tupleize_cols=False)
