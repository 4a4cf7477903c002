"""A stream of plain items as JSON Lines, which other programs can read too."""

import functools
import json
import math
import re
from collections.abc import Generator, Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from jupyflow.data.errors import InputError, counted
from jupyflow.data.kinds import described, fields_of, is_record, is_xarray
from jupyflow.data.row import Row
from jupyflow.formats.appending import append_all
from jupyflow.formats.encoding import is_plain
from jupyflow.formats.items import ItemDecoder, ItemEncoder, json_bytes, parsed
from jupyflow.formats.misfits import Misfit

LONGEST_LINE = 100 * 10**6  # bytes
_EXACT, _VALUE, _ANNOTATIONS = "$exact", "$value", "$annotations"
_PART_OF_A_WORD = re.compile(r"|t(ru?)?|f(a(ls?)?)?|n(ul?)?|[-.]|[eE][+-]?|\\?u[0-9a-fA-F]{0,4}")
_ADVICE = "For such items, write to a .jfrec file."


def unfinished_mark(path: Path) -> Path:
    """Name the hidden file that is there from the first line until the stream has ended well.

    The lines themselves cannot show that more were to come.
    """
    return path.with_name(f".{path.name}.unfinished")


def write_json_lines(path: Path, items: Iterator[Any]) -> None:
    append_all(path, _lines(items), mark=unfinished_mark(path))


def _lines(items: Iterator[Any]) -> Iterator[bytes]:
    for item in items:
        try:
            line = json_bytes(item if is_plain(item) else _plain(item)) + b"\n"
        except RecursionError:
            raise Misfit("no format holds an item that contains itself.") from None
        if len(line) > LONGEST_LINE:
            raise Misfit(f"a line may take 100 MB at most.\n{_ADVICE}")
        yield line


def _plain(value: Any) -> Any:
    if isinstance(value, np.generic) and value.dtype.kind in "biuf" and value.itemsize <= 8:
        value = value.item()
    if isinstance(value, str | int | None) or (isinstance(value, float) and math.isfinite(value)):
        return value
    if isinstance(value, Row):
        return {_VALUE: _plain(value.value), _ANNOTATIONS: _plain(value.annotations)}
    if isinstance(value, np.ndarray | pd.DataFrame | pd.Series | bytes) or is_xarray(value):
        raise Misfit(f".jsonl is for plain items, not for {described(value)}.\n{_ADVICE}")
    if is_record(type(value)):
        fields = fields_of(value)
        if all(isinstance(name, str) for name in fields) and {_EXACT, _VALUE}.isdisjoint(fields):
            return {name: _plain(field) for name, field in fields.items()}
    elif isinstance(value, list | tuple):
        return list(map(_plain, value))
    encoder = ItemEncoder()
    try:
        encoded = encoder.encode(value)
    except Misfit as misfit:
        raise Misfit(f"{misfit}.\nTurn it into dicts, lists, text and numbers.") from None
    if encoder.binary.tell():
        raise Misfit(f".jsonl is for plain items, not for {described(value)}.\n{_ADVICE}")
    return {_EXACT: encoded}


def _restored(value: Any) -> Any:
    if isinstance(value, list):
        return list(map(_restored, value))
    if not isinstance(value, Mapping):
        return value
    if value.keys() == {_EXACT}:
        return ItemDecoder().decode(value[_EXACT])
    if value.keys() == {_VALUE, _ANNOTATIONS}:
        return Row(_restored(value[_VALUE]), **_restored(value[_ANNOTATIONS]))
    return {name: _restored(field) for name, field in value.items()}


def read_json_lines(path: Path) -> Generator[Any, None, str | None]:
    """Yield the item of each line that has one. Return where the file is cut, if it is."""
    count, mark = 0, unfinished_mark(path)
    with path.open("rb", buffering=2**16) as file:
        lines = iter(functools.partial(file.readline, LONGEST_LINE), b"")
        for number, line in enumerate(lines, 1):
            if len(line) == LONGEST_LINE and line[-1] != 10:
                raise InputError(f"Line {number:,} of {path} is longer than the limit of 100 MB.")
            try:
                text = line.decode("utf-8-sig" if number == 1 else "utf-8").strip()
                if not text:
                    continue
                item = parsed(text)
                if '"$' in text:
                    item = _restored(item)
            except Exception as error:
                if line[-1] != 10 and _breaks_off(error):
                    return f"in line {number:,}, after {counted(count, 'item')}"
                raise _unreadable(path, number, error) from error
            if line[-1] != 10 and line[-1:].isdigit():
                return f"in line {number:,}: with no line end, {text[:40]} may lack digits"
            count += 1
            yield item
    return f"after {counted(count, 'item')}" if mark.exists() else None


def _breaks_off(error: Exception) -> bool:
    """Tell whether a line could be the start of an item."""
    if isinstance(error, UnicodeDecodeError):
        return error.end == len(error.object)
    if not isinstance(error, json.JSONDecodeError):
        return False
    left = error.doc[error.pos :]
    return error.msg.startswith("Unterminated") or bool(_PART_OF_A_WORD.fullmatch(left))


def _unreadable(path: Path, number: int, error: Exception) -> InputError:
    if isinstance(error, UnicodeDecodeError):
        return InputError(f"Line {number:,} of {path} is not UTF-8 text. Save the file as UTF-8.")
    cause = "it is nested too deeply" if isinstance(error, RecursionError) else repr(error)
    if isinstance(error, json.JSONDecodeError):
        cause = f"{error.msg.removesuffix(' at')} at character {error.pos + 1}"
    return InputError(
        f"Line {number:,} of {path} is no item: {cause}.\n"
        "Each line of a .jsonl file holds one whole JSON value."
    )
