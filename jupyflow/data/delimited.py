"""Reading sheets that are text, with commas, semicolons or tabs between the cells."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import replace
from itertools import islice
from pathlib import Path
from typing import Any

from jupyflow.data.columnwise import Repeats, SheetColumn, typed_column
from jupyflow.data.decimals import with_decimal_points
from jupyflow.data.errors import InputError
from jupyflow.data.grid import MAX_BYTES, Body, Grid, body_of, check_size
from jupyflow.data.guarding import unguard
from jupyflow.data.header import Cells, is_filled, stripped
from jupyflow.data.long_text import text_columns, tidied

# In order of preference, since a comma is the likeliest to be part of a cell.
_SEPARATORS = "\t;,"
_DECLARED = re.compile(r'"?sep=([^"\r\n])"?[,;\t ]*(?:\r\n|\r|\n)', re.IGNORECASE)
_SAMPLE_LINES = 200
_LONG_LINES = 500
_SAMPLE_CHARACTERS = 1_000_000
_ONE_DECIMAL_COLUMN = re.compile(r"\s*[^,;\t\n]+(?:\n+ *-?[0-9]++(?:,[0-9]++)?+ *+)++\s*")
_SAVE_AS = 'In Excel, save it as "CSV UTF-8" or as .xlsx.'


def read_delimited(file: Path, convert: bool) -> Mapping[str, SheetColumn]:
    """Read a text file as columns by header. Unless converted, cells are text, guards and all."""
    with _long_cells():
        grid, text, separator = _opened(file, convert)
        with suppress(InputError):  # the whole grid tells the line
            if columns := _read_long(replace(grid, rows=[]), text, separator, convert):
                return columns
        _fill(grid, text, separator, convert)
    body = body_of(grid, tidy=convert)
    if convert:
        return converted(grid, body, separator)
    return {unguard(name): cells for name, cells in body.columns.items()}


def delimited_grid(file: Path) -> tuple[Grid, str]:
    """Give all cells of a text file, and its separator."""
    with _long_cells():
        grid, text, separator = _opened(file, tidy=True)
        _fill(grid, text, separator, tidy=True)
    return grid, separator


def _read_long(head: Grid, text: str, separator: str, convert: bool) -> dict[str, Any] | None:
    """Find the header in the first lines of a long file, and leave the lines below it to Arrow."""
    lines = text.split("\n", _LONG_LINES)
    if len(lines) <= _LONG_LINES or "\r" in text:
        return None
    _fill(head, "\n".join(lines[:-1]), separator, convert)
    top = body_of(head, tidy=convert).top
    header = stripped(head.rows[top]) if convert else head.rows[top]
    below = "\n".join(lines[head.number(top + 1) - head.skipped - 1 :])
    if (texts := text_columns(below, separator, len(header))) is None:
        return None
    check_size(Path(head.source), 0, len(header) * len(texts[0]))
    if not convert:
        return dict(zip(map(unguard, header), texts, strict=True)) if all(header) else None
    if (columns := tidied(texts, header)) is None:
        return None
    distinct = {name: one.cells for name, one in columns.items() if isinstance(one, Repeats)}
    typed = converted(head, Body(distinct, top, range(len(texts[0]))), separator)
    return {
        unguard(name): Repeats(typed[unguard(name)], one.codes) if name in distinct else one
        for name, one in columns.items()
    }


def converted(grid: Grid, body: Body, separator: str) -> dict[str, list[Any]]:
    pointed = with_decimal_points(grid, body, separator)
    return {
        unguard(name): _values(cells, pointed.get(name)) for name, cells in body.columns.items()
    }


def _values(cells: list[str], pointed: list[str] | None) -> list[Any]:
    joined = "".join(cells)
    if "\N{MINUS SIGN}" in joined:
        pointed = [cell.replace("\N{MINUS SIGN}", "-") for cell in pointed or cells]
    values = typed_column(pointed or cells)
    if not isinstance(next((value for value in values if value is not None), None), str):
        return values
    # A guard is removed last, since it marks a cell such as '-5 as text.
    if pointed or "'" in joined:
        return as_text(cells)
    return values


def as_text(cells: list[str]) -> list[Any]:
    """Give cells without their guards, and with None for blanks."""
    return [unguard(cell) or None for cell in cells]


def _opened(file: Path, tidy: bool) -> tuple[Grid, str, str]:
    """Give an empty grid for a file, the text that is to fill it, and its separator."""
    text = _text(file)
    if tidy and "\r" in text:
        text = text.replace("\r\n", "\n").replace("\r", "\n")
    if declared := _DECLARED.match(text):
        return Grid(str(file), [], skipped=1), text[declared.end() :], declared[1]
    usual = "\t" if file.suffix.lower() in (".tsv", ".tab") else ","
    return Grid(str(file), []), text, _separator(text[:_SAMPLE_CHARACTERS], usual, tidy)


def _text(file: Path) -> str:
    try:
        text = file.read_bytes().decode("utf-8-sig")
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise InputError(f"{file}, line {line}: this is not UTF-8 text. {_SAVE_AS}") from None
    if "\0" in text[:1000].partition("\n")[0]:
        raise InputError(f"{file}, line 1: this is not UTF-8 text. {_SAVE_AS}")
    return text


@contextmanager
def _long_cells() -> Iterator[None]:
    before = csv.field_size_limit(MAX_BYTES)
    try:
        yield
    finally:
        csv.field_size_limit(before)


def _reader(text: str, separator: str, tidy: bool, strict: bool) -> Iterator[Cells]:
    lines = io.StringIO(text, newline="")
    return csv.reader(lines, delimiter=separator, skipinitialspace=tidy, strict=strict)


def _fill(grid: Grid, text: str, separator: str, tidy: bool) -> None:
    try:
        grid.rows.extend(_reader(text, separator, tidy, strict=True))
    except csv.Error:
        closed = re.sub(rf'" +(?={re.escape(separator)}|\n|\Z)', '"', text)
        if closed == text:
            raise grid.error(
                len(grid.rows),
                'a cell starts with a double quote (") but does not end with one.\n'
                'Close the quote. Inside quotes, write a quote as "".',
            ) from None
        grid.rows.clear()
        _fill(grid, closed, separator, tidy)


def _separator(start: str, usual: str, tidy: bool) -> str:
    """Choose the separator that splits the most lines alike."""
    if tidy and _ONE_DECIMAL_COLUMN.fullmatch(start):
        return "\t"
    choices = [one for one in (_SEPARATORS if tidy else usual + _SEPARATORS) if one in start]
    if set(choices) <= {usual}:
        return usual
    scores = {separator: _score(start, separator, tidy) for separator in choices}
    best = max(scores, key=scores.__getitem__)
    return best if scores[best] else usual


def _score(start: str, separator: str, tidy: bool) -> float:
    rows = islice(filter(is_filled, _reader(start, separator, tidy, strict=False)), _SAMPLE_LINES)
    widths = [len(row) for row in rows]
    first = next((i for i, width in enumerate(widths) if width > 1), None)
    if first is None:
        return 0
    split = [width for width in widths[first:] if width > 1]
    if first and (not tidy or len(split) < 2 or 2 * len(split) <= len(widths) - first):
        return 0  # one column, in which a few cells hold the character
    return (len(split) + max(Counter(split).values())) / len(widths)
