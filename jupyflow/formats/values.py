"""Writing one value to one file, in the format that the suffix names."""

import functools
import os
from collections.abc import Callable, Iterator
from pathlib import Path, PurePath
from typing import Any

import numpy as np
import pandas as pd

from jupyflow.data.conversion import to_frame
from jupyflow.data.errors import InputError, suggestion
from jupyflow.data.kinds import (
    described,
    distinct_names,
    fields_of,
    is_a,
    is_group,
    is_record,
    is_xarray,
)
from jupyflow.data.row import Row
from jupyflow.data.spreading import exact_series, flat_frame, spread
from jupyflow.formats.appending import append_all
from jupyflow.formats.atomic import replacing
from jupyflow.formats.cells import sheet_cells
from jupyflow.formats.growing_sheets import Cells, write_growing_sheet
from jupyflow.formats.images import write_figure, write_picture
from jupyflow.formats.json_lines import unfinished_mark, write_json_lines
from jupyflow.formats.misfits import Misfit
from jupyflow.formats.plain_json import json_text
from jupyflow.formats.recordings import write_recording
from jupyflow.formats.sheets import SHEET_SUFFIXES, write_sheet


def check_suffix(pattern: str) -> None:
    """Refuse a pattern whose suffix names no format, unless a field fills the suffix in."""
    suffix = PurePath(pattern).suffix
    if not suffix.endswith("}") or "{" not in suffix:
        _writer(pattern, suffix if "}" not in suffix else "")


def write_value(path: Path, value: Any) -> None:
    """Write a stream item by item, and any other value whole or not at all. Make its folders."""
    writer = _writer(path.name, path.suffix)
    try:
        if isinstance(value, Iterator):
            _stream_writer(path.suffix.lower())(path, value)
            return
        with replacing(path) as hidden:
            writer(hidden, value)
        if writer is _write_json_lines:
            unfinished_mark(path).unlink(missing_ok=True)
    except Misfit as misfit:
        raise InputError(f"{path} cannot be written: {misfit}") from None


def _writer(name: str, suffix: str) -> Callable[[Path, Any], None]:
    if suffix.lower() in _WRITERS:
        return _WRITERS[suffix.lower()]
    cause = (
        f"ends in {suffix}, which names no format" if suffix else "has no suffix to name a format"
    )
    raise InputError(
        f"{os.fspath(name)!r} {cause}.{suggestion(suffix, list(_WRITERS))}\n"
        f"The formats are {' '.join(_WRITERS)}\n"
        "For any other, pass a function of a path and a value: .write(pattern, writer=save)"
    )


def _stream_writer(suffix: str) -> Callable[[Path, Iterator[Any]], None]:
    if suffix not in _STREAM_WRITERS:
        raise Misfit(
            f"a {suffix} file cannot grow item by item, as a stream needs.\n"
            "Use .jsonl for plain items, .jfrec for any, or .csv. For one file of all items, put "
            ".collect() before .write(); for a file for each item, .split()."
        )
    return _STREAM_WRITERS[suffix]


def _item_cells(item: Any) -> Cells:
    """Give an item's columns: one line, or all lines of a frame, an array or a dict of columns."""
    fields = item if type(item) is dict else {"value": item}
    if all(type(name) is str and type(cell) in _CELL_TYPES for name, cell in fields.items()):
        return {name: [cell] for name, cell in fields.items()}
    columns = _named_columns([item] if _is_column(item) and not _has_names(item) else item)
    try:
        return {name: sheet_cells(name, column) for name, column in columns.items()}
    except Misfit as misfit:
        raise Misfit(f"{misfit}.\nFor such items, write to a .jfrec file.") from None


def _has_names(value: Any) -> bool:
    return is_xarray(value) or (isinstance(value, tuple) and is_record(type(value)))


def _write_text_stream(path: Path, items: Iterator[Any]) -> None:
    def pieces() -> Iterator[bytes]:
        for item in items:
            value = item.value if type(item) is Row else item
            yield _contents([value] if isinstance(value, str) else value)

    append_all(path, pieces())


def _named_columns(value: Any) -> "dict[str, pd.Series[Any]]":
    columns = _columns(value)
    names = distinct_names(map(str, columns))
    return dict(zip(names, map(_with_lists_as_text, columns.values()), strict=True))


def _write_sheet(path: Path, value: Any) -> None:
    if isinstance(value, str) and "\n" in value and path.suffix in (".csv", ".tsv"):
        _write_text(path, value)  # a sheet already, as from `DataFrame.to_csv`
        return
    columns = _named_columns(value)
    try:
        write_sheet(path, columns)
    except Misfit as misfit:
        raise Misfit(
            f"{misfit}.\nFor such values, use .json, .npy or .tif, or pass writer=."
        ) from None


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


def _write_array(path: Path, value: Any) -> None:
    if np.ma.is_masked(value):
        raise Misfit(".npy cannot hold an array's mask.\nFill it first: value.filled(np.nan)")
    try:
        array = np.asarray(value)
    except ValueError:
        raise Misfit("its parts differ in shape.\nUse .json, or .split() them first.") from None
    if array.dtype.hasobject or (array.dtype.kind == "U" and _has_numbers(value)):
        raise Misfit(
            f".npy holds an array of one type, which {described(value)} does not make.\n"
            "Use .json or .csv, or pass writer=."
        )
    np.save(path, array, allow_pickle=False)


def _has_numbers(value: Any) -> bool:
    return not all(isinstance(item, str) for item in np.asarray(value, object).flat)


def _write_netcdf(path: Path, value: Any) -> None:
    import xarray as xr

    if is_group(value) or isinstance(value, pd.DataFrame | pd.Series):
        value = value.to_xarray()
    elif isinstance(value, np.ndarray):
        value = xr.DataArray(value, name="value")
    if not is_xarray(value) and not is_a(value, "xarray", "DataTree"):
        raise Misfit(
            f".nc is for xarray objects, arrays and frames, not for {described(value)}.\n"
            "Use .json or .csv, or pass writer=."
        )
    try:
        value.to_netcdf(path)
    except (TypeError, ValueError, NotImplementedError) as error:
        raise Misfit(f"NetCDF cannot hold it: {error}") from error


def _write_json(path: Path, value: Any) -> None:
    _write_text(path, json_text(value, indent=2) + "\n")


def _write_json_lines(path: Path, value: Any) -> None:
    if is_group(value):
        value = to_frame(value.columns, value)
    if isinstance(value, pd.DataFrame):
        value = flat_frame(value).to_dict("records")
    several = isinstance(value, list | tuple | range | np.ndarray)
    several &= not is_record(type(value)) and getattr(value, "ndim", 1) > 0
    with path.open("wb") as file:
        file.writelines(
            _encoded(json_text(item) + "\n") for item in (value if several else [value])
        )


def _write_items(path: Path, value: Any) -> None:
    write_recording(path, iter(value if isinstance(value, list) or is_group(value) else [value]))


def _write_text(path: Path, value: Any) -> None:
    path.write_bytes(_contents(value))


def _contents(value: Any) -> bytes:
    if isinstance(value, int | float | np.number | np.bool_ | PurePath):
        value = f"{value}\n"
    elif isinstance(value, list | tuple) and all(isinstance(line, str) for line in value):
        value = "".join(line.removesuffix("\n") + "\n" for line in value)
    if not isinstance(value, str | bytes | bytearray | memoryview):
        raise Misfit(
            f"this format is for text, its lines, bytes or a number, not for {described(value)}."
            "\nUse .json or .csv, or turn it into text first."
        )
    return _encoded(value) if isinstance(value, str) else bytes(value)


def _encoded(text: str) -> bytes:
    return text.encode("utf-8", "backslashreplace")


def _or_ready(writer: Callable[[Path, Any], None], *ready: type) -> Callable[[Path, Any], None]:
    """Let a step give a file's very contents in place of a value to format."""
    return lambda path, value: (_write_text if isinstance(value, ready) else writer)(path, value)


_CELL_TYPES = (str, int, float, bool, type(None))
_TEXT_SUFFIXES = (".txt", ".md", ".log", ".html", ".xml", ".yaml", ".yml", ".tex", ".bin")
_STREAM_WRITERS: dict[str, Callable[[Path, Iterator[Any]], None]] = {
    ".jsonl": write_json_lines,
    ".jfrec": write_recording,
    **dict.fromkeys((".csv", ".tsv"), functools.partial(write_growing_sheet, cells_of=_item_cells)),
    **dict.fromkeys(_TEXT_SUFFIXES, _write_text_stream),
}
_WRITERS: dict[str, Callable[[Path, Any], None]] = {
    **dict.fromkeys((".tif", ".tiff", ".png", ".jpg", ".jpeg"), _or_ready(write_picture, bytes)),
    ".svg": _or_ready(write_figure, bytes, str),
    ".pdf": _or_ready(write_figure, bytes),
    **dict.fromkeys(SHEET_SUFFIXES, _or_ready(_write_sheet, bytes)),
    ".npy": _write_array,
    ".nc": _write_netcdf,
    ".json": _write_json,
    ".jsonl": _write_json_lines,
    ".jfrec": _write_items,
    **dict.fromkeys(_TEXT_SUFFIXES, _write_text),
}
