"""Telling decimal commas from commas that group thousands or are just text."""

import re

from jupyflow.data.errors import InputError
from jupyflow.data.grid import Body, Grid

_NUMBER = r"[-\N{MINUS SIGN}]?+[0-9]++(?:[.,][0-9]++)?+(?:[eE][-+][0-9]++)?+"
_LINES_OF_NUMBERS = re.compile(rf"(?:{_NUMBER})?+(?:\n(?:{_NUMBER})?+)*+")
_THOUSANDS = re.compile(r"[-\N{MINUS SIGN}]?[1-9][0-9]{0,2}[.,][0-9]{3}")


def with_decimal_points(grid: Grid, body: Body, separator: str) -> dict[str, list[str]]:
    """Give the columns that have decimal commas, with points in their place.

    A value such as 1,250 is read as the rest of the file suggests, or else is an error.
    """
    joined = {name: "\n".join(cells) for name, cells in body.columns.items()}
    commas = _numeric(joined, ",")
    if not commas:
        return {}
    points = _numeric(joined, ".")
    sure_of_commas = any(_is_decimal(body.columns[name], ",") for name in commas)
    sure_of_points = any(_is_decimal(body.columns[name], ".") for name in points)
    for name in commas:
        if name in points:
            raise _unclear(grid, body, name, ",", "is in a column that also has points")
    if separator == "," and sure_of_points:
        return {}  # lists such as "1,2", or thousands
    if not sure_of_commas and (separator != ";" or points):
        raise _unclear(grid, body, commas[0], ",", "could have decimals or be in thousands")
    if points and not sure_of_points:
        raise _unclear(grid, body, points[0], ".", "could have decimals or be in thousands")
    return {name: [cell.replace(",", ".") for cell in body.columns[name]] for name in commas}


def _numeric(joined: dict[str, str], mark: str) -> list[str]:
    return [
        name for name, text in joined.items() if mark in text and _LINES_OF_NUMBERS.fullmatch(text)
    ]


def _is_decimal(cells: list[str], mark: str) -> bool:
    return any(mark in cell and not _THOUSANDS.fullmatch(cell) for cell in cells)


def _unclear(grid: Grid, body: Body, name: str, mark: str, cause: str) -> InputError:
    cells = body.columns[name]
    i = next(i for i, cell in enumerate(cells) if mark in cell)
    return grid.error(
        body.rows[i],
        f"{cells[i]!r} under {name!r} {cause}.\nWrite all numbers with a decimal point and "
        "nothing between thousands, or save the sheet as .xlsx.",
    )
