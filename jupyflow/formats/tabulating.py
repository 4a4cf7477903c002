"""Laying out one value, or one item of a stream, as the columns of a sheet."""

from typing import Any

import numpy as np
import pandas as pd

from jupyflow.data.conversion import to_frame
from jupyflow.data.kinds import described, distinct_names, fields_of, is_group, is_record, is_xarray
from jupyflow.data.spreading import exact_series, flat_frame, spread
from jupyflow.formats.cells import PLAIN, sheet_cells
from jupyflow.formats.misfits import Misfit
from jupyflow.formats.plain_json import json_text


def named_columns(value: Any) -> "dict[str, pd.Series[Any]]":
    """Give the columns by distinct headers, with JSON text for a list or dict in a cell."""
    columns = _columns(value)
    names = distinct_names(map(str, columns))
    return dict(zip(names, map(_with_lists_as_text, columns.values()), strict=True))


def item_cells(item: Any) -> dict[str, list[Any]]:
    """Give an item's columns: one line, or all lines of a frame, an array or a dict of columns."""
    fields = item if type(item) is dict else {"value": item}
    if all(type(name) is str and type(cell) in PLAIN for name, cell in fields.items()):
        return {name: [cell] for name, cell in fields.items()}
    columns = named_columns([item] if _is_column(item) and not _has_names(item) else item)
    try:
        return {name: sheet_cells(name, column) for name, column in columns.items()}
    except Misfit as misfit:
        raise Misfit(f"{misfit}.\nFor such items, write to a .jfrec file.") from None


def _has_names(value: Any) -> bool:
    return is_xarray(value) or (isinstance(value, tuple) and is_record(type(value)))


def _columns(value: Any) -> "dict[Any, pd.Series[Any]]":
    if is_group(value):
        frame = to_frame(value.columns, value)
        value = frame.rename(columns={key: f"#{key}" for key in value.columns.keys})
    elif is_xarray(value) and value.sizes:
        value = (
            value.rename(value.name or "value") if hasattr(value, "ndim") else value
        ).to_dataframe()
    elif isinstance(value, pd.Series):
        value = value.to_frame("value" if value.name is None else value.name)
    elif isinstance(value, np.ndarray) and value.ndim:
        value = _array_frame(value)
    if isinstance(value, pd.DataFrame):
        return dict(flat_frame(value).items())
    if is_record(type(value)):
        return _record_columns(value)
    items: list[Any] = list(value) if isinstance(value, list | tuple | range) else [value]
    if items and all(_is_column(item) and not is_record(type(item)) for item in items):
        items = [dict(enumerate(item)) for item in items]
    return dict(spread(items).columns)


def _array_frame(array: Any) -> pd.DataFrame:
    if array.ndim > 2:
        raise Misfit(f"a sheet has two dimensions, unlike {described(array)}.\nUse .npy or .tif.")
    return pd.DataFrame(
        array, columns=["value"] if array.ndim == 1 and not array.dtype.names else None
    )


def _is_column(value: Any) -> bool:
    return isinstance(value, list | tuple | range) or getattr(value, "ndim", None) == 1


def _record_columns(record: Any) -> "dict[Any, pd.Series[Any]]":
    """Give a dict of equally long columns as those, and any other as one line."""
    fields = fields_of(record)
    lengths = {len(field) if _is_column(field) else None for field in fields.values()}
    if len(lengths) == 1 and None not in lengths:
        return {name: exact_series(list(field)) for name, field in fields.items()}
    return dict(spread([fields]).columns)


def _with_lists_as_text(column: "pd.Series[Any]") -> "pd.Series[Any]":
    if column.dtype != object:
        return column
    nested = [isinstance(cell, dict) or _is_column(cell) for cell in column]
    cells = [json_text(cell) if inner else cell for cell, inner in zip(column, nested, strict=True)]
    return exact_series(cells) if any(nested) else column
