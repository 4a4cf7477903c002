"""Telling a sheet's header from the title above it and the values below it."""

import re
from collections.abc import Sequence
from itertools import islice
from statistics import median_high
from typing import Any, TypeAlias

Cells: TypeAlias = list[Any]

_SAMPLE = 100  # rows with something in them
_NUMBER = re.compile(r"[-+]?[0-9]*[.,]?[0-9]+(?:[eE][-+][0-9]+)?")
_CODE = re.compile(r"[A-Za-z]{1,2}[0-9]+")  # such as a well


def stripped(cells: Cells) -> Cells:
    """Remove the spaces around each text."""
    try:
        return list(map(str.strip, cells))
    except TypeError:
        return [cell.strip() if isinstance(cell, str) else cell for cell in cells]


def is_filled(row: Cells) -> bool:
    return _count(stripped(row)) > 0


def _count(row: Cells) -> int:
    return len(row) - row.count("")


def _sample(rows: Sequence[Cells], start: int, size: int) -> dict[int, Cells]:
    filled = (i for i in range(start, len(rows)) if is_filled(rows[i]))
    return {i: stripped(rows[i]) for i in islice(filled, size)}


def find_header(rows: Sequence[Cells], first: int) -> int:
    """Give the header's row: the first that is filled, unless those plainly are a title.

    >>> find_header([["Plate 1", ""], ["well", "dose"], ["A01", "5"]], 0)
    1
    >>> find_header([["well", ""], ["A01", "5"], ["A02", "6"]], 0)
    0
    """
    sample = _sample(rows, first, _SAMPLE)
    places, filled = list(sample), list(sample.values())
    for n in range(1, len(filled) - 1):
        row, below = filled[n], filled[n + 1 :]
        usual = median_high(map(_count, below))
        if _count(row) < max(2, usual - (row[0] == "")) or _is_like(row, below[0]):
            continue
        apart = places[n] > places[n - 1] + 1
        if all(_is_title(above, row, apart) for above in filled[:n]):
            return places[n]
    return first


def _is_title(row: Cells, header: Cells, apart: bool) -> bool:
    count, width = _count(row), _count(header)
    start = str(next(cell for cell in row if cell != ""))
    if count == 1 or start.endswith(":"):
        return True
    if row[0] == "" and count == width - 1:
        return False  # a header over row names
    return count < width and (apart or 2 * count <= width or start.startswith("# "))


def _kind(cell: Any) -> str:
    if not isinstance(cell, str) or _NUMBER.fullmatch(cell):
        return "number"
    return "code" if _CODE.fullmatch(cell) else "text"


def _is_like(row: Cells, below: Cells) -> bool:
    """Tell whether a row holds the same kinds of values as the next, and not just text."""
    pairs = {(_kind(a), _kind(b)) for a, b in zip(row, below, strict=False) if "" not in (a, b)}
    return all(a == b for a, b in pairs) and bool(pairs - {("text", "text")})


def is_headless(rows: Sequence[Cells], top: int) -> bool:
    """Tell whether the row that should be the header plainly holds values."""
    header, *below = _sample(rows, top, 2).values()
    kinds = {_kind(cell) for cell in header if cell != ""}
    if kinds == {"number"}:
        return header[0] != ""
    return kinds >= {"number", "code"} and any(_is_like(header, row) for row in below)
