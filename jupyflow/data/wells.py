"""The names of wells, however they are spelt."""

import re
from functools import lru_cache
from string import ascii_uppercase
from typing import TypeAlias

Position: TypeAlias = tuple[int, int]  # a row and a column, from 1

# The rows and columns of the plates with 6 to 3,456 wells.
PLATES = ((2, 3), (3, 4), (4, 6), (6, 8), (8, 12), (16, 24), (32, 48), (48, 72))
_LETTERS = (*ascii_uppercase, *(f"A{letter}" for letter in ascii_uppercase))[: PLATES[-1][0]]
_ROWS = {letters: row for row, letters in enumerate(_LETTERS, 1)}
_WELL = re.compile(r"([A-Z]{1,2})[-_ ]?([0-9]{1,3})|R([0-9]{1,3})[-_ ]?C([0-9]{1,3})")


def row_letters(row: int) -> str:
    """Name a row of a plate, counted from 1.

    >>> row_letters(2), row_letters(27)
    ('B', 'AA')
    """
    return _LETTERS[row - 1]


def row_number(letters: object) -> int | None:
    return _ROWS.get(letters.strip().upper()) if isinstance(letters, str) else None


def whole_number(cell: object) -> int | None:
    """Read `3`, `3.0`, `"03"` or `"3.0"` as a small whole number."""
    found = re.fullmatch(r"([0-9]{1,3})(?:[.,]0+)?", str(cell).strip())
    return int(found[1]) if found else None


def well_at(row: object, column: object) -> Position | None:
    """Give the position for a row, as letters or a number, and a column, if a plate has it.

    >>> well_at("b", "03"), well_at(2, 3), well_at(0, 3)
    ((2, 3), (2, 3), None)
    """
    down, across = row_number(row) or whole_number(row), whole_number(column)
    rows, columns = PLATES[-1]
    return (down, across) if down and across and down <= rows and across <= columns else None


@lru_cache(maxsize=2**14)
def well_position(name: object) -> Position | None:
    """Give the row and column of a well, from 1, or None for what names no well.

    >>> [well_position(name) for name in ("B03", "b3", "B-3", "r02c03", "DMSO")]
    [(2, 3), (2, 3), (2, 3), (2, 3), None]
    """
    found = _WELL.fullmatch(name.strip().upper()) if isinstance(name, str) else None
    return well_at(found[1] or found[3], found[2] or found[4]) if found else None


def spelt_well(position: Position) -> str:
    """Name a well with capitals and two digits, which sorts rightly everywhere.

    >>> spelt_well((2, 3))
    'B03'
    """
    return f"{row_letters(position[0])}{position[1]:02}"
