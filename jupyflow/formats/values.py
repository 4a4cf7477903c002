"""Writing one value to one file, in the format that the suffix names."""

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
    is_a,
    is_group,
    is_record,
    is_xarray,
)
from jupyflow.data.row import Row
from jupyflow.data.spreading import flat_frame
from jupyflow.formats.appending import append_all
from jupyflow.formats.atomic import replacing
from jupyflow.formats.growing_sheets import write_growing_sheet
from jupyflow.formats.images import write_figure, write_picture
from jupyflow.formats.json_lines import unfinished_mark, write_json_lines
from jupyflow.formats.misfits import Misfit
from jupyflow.formats.plain_json import json_text
from jupyflow.formats.recordings import write_recording
from jupyflow.formats.sheets import SHEET_SUFFIXES, write_sheet
from jupyflow.formats.tabulating import named_columns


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


def _write_text_stream(path: Path, items: Iterator[Any]) -> None:
    def pieces() -> Iterator[bytes]:
        for item in items:
            value = item.value if type(item) is Row else item
            yield _contents([value] if isinstance(value, str) else value)

    append_all(path, pieces())


def _write_sheet(path: Path, value: Any) -> None:
    if isinstance(value, str) and "\n" in value and path.suffix in (".csv", ".tsv"):
        _write_text(path, value)  # a sheet already, as from `DataFrame.to_csv`
        return
    columns = named_columns(value)
    try:
        write_sheet(path, columns)
    except Misfit as misfit:
        raise Misfit(
            f"{misfit}.\nFor such values, use .json, .npy or .tif, or pass writer=."
        ) from None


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


_TEXT_SUFFIXES = (".txt", ".md", ".log", ".html", ".xml", ".yaml", ".yml", ".tex", ".bin")
_STREAM_WRITERS: dict[str, Callable[[Path, Iterator[Any]], None]] = {
    ".jsonl": write_json_lines,
    ".jfrec": write_recording,
    **dict.fromkeys((".csv", ".tsv"), write_growing_sheet),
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
