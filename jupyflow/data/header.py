"""A sheet's header: telling it from titles, units and totals, and finding its columns by name."""

import math
import re
import unicodedata
from collections.abc import Collection, Iterable, Mapping, Sequence
from contextlib import suppress
from itertools import islice, pairwise
from statistics import median_high
from typing import Any, TypeAlias

from jupyflow.data.errors import InputError

Cells: TypeAlias = list[Any]

_SAMPLE = 100  # rows with something in them
_NUMBER = re.compile(r"[-+]?[0-9]*[.,]?[0-9]+(?:[eE][-+][0-9]+)?")
_TOTAL = re.compile(r"(?:grand )?(?:totals?|sum):?", re.IGNORECASE)
_UNIT = re.compile(r"-?|\(.*\)|\[.*\]")
_CODE = re.compile(r"[A-Za-z]{1,2}[0-9]+")  # such as a well


def stripped(cells: Cells) -> Cells:
    """Remove the spaces around each text, and spell its accents as keys from file names do."""
    with suppress(TypeError):
        if "".join(cells).isascii():
            return list(map(str.strip, cells))
    return [
        unicodedata.normalize("NFC", cell.strip()) if isinstance(cell, str) else cell
        for cell in cells
    ]


def header_for(name: str, headers: Collection[Any]) -> Any:
    """Give the header that a name stands for, whatever its case, or None.

    Raises
    ------
    InputError
        If two headers differ from the name, and from each other, only in case.

    Examples
    --------
    >>> header_for("dose", ["Well", "Dose"]), header_for("#well", ["Well", "Dose"])
    ('Dose', 'Well')
    """
    if name in headers:
        return name
    bare = str(name).strip().removeprefix("#")
    spelt = {header: str(header).removeprefix("#") for header in headers}
    found = [header for header, text in spelt.items() if text == bare] or [
        header for header, text in spelt.items() if text.casefold() == bare.casefold()
    ]
    if len(found) > 1:
        raise InputError(
            f"{name!r} could be the column {found[0]!r} or {found[1]!r}. Write it in the same case."
        )
    return found[0] if found else None


def respelt(columns: Mapping[str, Any], names: Iterable[str]) -> dict[str, Any]:
    """Spell headers as the names that stand for them are spelt.

    >>> respelt({"#Well": [], "DOSE": [], "Note": []}, ["well", "dose", "site"])
    {'#well': [], 'dose': [], 'Note': []}
    """
    names = dict.fromkeys(name.removeprefix("#") for name in names)
    loose = [header for header in columns if header.removeprefix("#") not in names]
    given = {header.removeprefix("#") for header in columns}
    spelling: dict[str, str] = {}
    for name in names:
        if name not in given and (header := header_for(name, loose)) is not None:
            if header in spelling:
                raise InputError(
                    f"The column {header!r} could be {spelling[header]!r} or {name!r}. "
                    "Write its header in the same case."
                )
            spelling[header] = name
    return {
        "#" * header.startswith("#") + spelling[header] if header in spelling else header: cells
        for header, cells in columns.items()
    }


def is_filled(row: Cells) -> bool:
    for cell in row:  # noqa: SIM110, as `any` takes three times as long
        if not isinstance(cell, str) or cell.strip():
            return True
    return False


def _count(row: Cells) -> int:
    return len(row) - row.count("")


def _filled(rows: Sequence[Cells], start: int, most: int = _SAMPLE) -> list[int]:
    return list(islice((i for i in range(start, len(rows)) if is_filled(rows[i])), most))


def find_header(rows: Sequence[Cells], first: int) -> int:
    """Give the header's row: the first that is filled, unless those plainly are a title.

    >>> find_header([["Plate 1", ""], ["well", "dose"], ["A01", "5"]], 0)
    1
    >>> find_header([["well", ""], ["A01", "5"], ["A02", "6"]], 0)
    0
    """
    start = stripped(rows[first])
    if _count(start) == max(map(len, rows)) and not _is_title(start, start, True):
        return first
    places = _filled(rows, first)
    filled = [stripped(rows[i]) for i in places]
    counts = list(map(_count, filled))
    for n in range(1, len(filled) - 1):
        if counts[n - 1] == max(counts) and not _is_title(filled[n - 1], filled[n - 1], True):
            break  # no row is wider, so this one is the title of none
        row, below = filled[n], filled[n + 1 :]
        usual = median_high(counts[n + 1 :])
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
    header, *below = (stripped(rows[i]) for i in _filled(rows, top, 2))
    kinds = {_kind(cell) for cell in header if cell != ""}
    if kinds == {"number"}:
        return bool(header[0] != "")
    return kinds >= {"number", "code"} and any(_is_like(header, row) for row in below)


def second_header(rows: Sequence[Cells], top: int) -> int | None:
    """Find a row of text over a column of numbers that could be units, or the true header."""
    places = _filled(rows, top + 1)
    suspects = [i for i in places[:1] if _is_like_units(stripped(rows[i]), stripped(rows[top]))]
    suspects += [i for before, i in pairwise([top, *places]) if i > before + 1][:1]
    sample = {i: stripped(rows[i]) for i in places} if suspects else {}
    for i in suspects:
        kinds = [_kind(cell) if cell != "" else "" for cell in sample[i]]
        if set(kinds) - {"", "text"}:
            continue
        for column, kind in enumerate(kinds):
            above = _kinds([sample[j] for j in places if j < i], column)
            below = _kinds([sample[j] for j in places if j > i], column)
            if kind and set(below) == {"number"} and len(below) > 1 and "number" not in above:
                return i
    return None


def _is_like_units(row: Cells, header: Cells) -> bool:
    return bool(row[0] == "" != header[0]) or all(_UNIT.fullmatch(str(cell)) for cell in row)


def _kinds(rows: Sequence[Cells], column: int) -> list[str]:
    return [_kind(cell) for row in rows for cell in row[column : column + 1] if cell != ""]


def is_total(row: Cells) -> bool:
    return any(_TOTAL.fullmatch(str(cell)) for cell in row)


def ends_in_totals(columns: Sequence[Cells]) -> bool:
    """Tell whether the last row is named as a total, and holds the sum of a column."""
    if len(columns[0]) < 3 or not is_total([cells[-1] for cells in columns]):
        return False
    for cells in columns:
        with suppress(ValueError):
            *values, total = (float(str(cell).replace(",", ".") or 0) for cell in cells)
            if total and math.isclose(sum(values), total, rel_tol=1e-4):
                return True
    return False
