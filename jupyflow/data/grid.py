"""The cells of a sheet as they lie in the file, and the columns under its header."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import compress
from operator import itemgetter
from pathlib import Path
from typing import Any

from jupyflow.data.errors import InputError, counted
from jupyflow.data.header import (
    Cells,
    ends_in_totals,
    find_header,
    is_filled,
    is_headless,
    second_header,
    stripped,
)
from jupyflow.data.spelling import as_annotation

MAX_BYTES = 250_000_000
MAX_CELLS = 50_000_000
FOR_GRIDS = "\nA plate map in the form of a grid is read by the node plates.read_map."


def check_size(file: Path, size: int, cells: int = 0) -> None:
    """Refuse a sheet whose cells, as Python objects, could fill the memory."""
    if size > MAX_BYTES or cells > MAX_CELLS:
        held = f"{size / 1e6:,.0f} MB" if size > MAX_BYTES else counted(cells, "cell")
        raise InputError(
            f"{file} holds {held}, and a sheet may hold {MAX_BYTES // 10**6} MB or "
            f"{MAX_CELLS:,} cells.\nRead it with pandas, and pass on the part that you need."
        )


@dataclass(frozen=True)
class Grid:
    """Rows of cells, of any lengths. A blank cell is an empty text."""

    source: str
    rows: list[Cells]
    unit: str = "line"
    skipped: int = 0  # lines of the file before the first row

    def number(self, row: int) -> int:
        """Give the line or row at which a user finds a row."""
        above = self.rows[:row] if self.unit == "line" else []
        return self.skipped + row + 1 + sum(cell.count("\n") for cells in above for cell in cells)

    def error(self, row: int, cause: str) -> InputError:
        return InputError(f"{self.source}, {self.unit} {self.number(row)}: {cause}")


@dataclass(frozen=True)
class Body:
    """The cells under a header, and the row of the grid that each came from."""

    columns: dict[str, list[Any]]
    top: int  # the header's row
    rows: Sequence[int]


def body_of(grid: Grid, tidy: bool) -> Body:
    """Find the columns. `tidy` leaves out titles, totals, what is empty and stray spaces."""
    top = _header_row(grid, tidy)
    header = stripped(grid.rows[top]) if tidy else grid.rows[top]
    places: Sequence[int] = range(top + 1, len(grid.rows))
    rows = grid.rows[top + 1 :]
    if not all(rows) and (tidy or grid.unit == "line"):
        places, rows = list(compress(places, rows)), list(filter(None, rows))
    columns = _columns(grid, rows, len(header))
    if tidy:
        columns = [stripped(column) for column in columns]
        columns, places = _without_filler(header, columns, places)
        if ends_in_totals(columns):
            columns, places = [column[:-1] for column in columns], places[:-1]
    names = [_name(cell) for cell in header] + [""] * (len(columns) - len(header))
    _check_names(grid, top, names, columns, places)
    named = {name: cells for name, cells in zip(names, columns, strict=True) if name}
    return Body(named, top, places)


def _header_row(grid: Grid, tidy: bool) -> int:
    first = next((i for i, row in enumerate(grid.rows) if is_filled(row)), None)
    if first is None:
        raise InputError(f"{grid.source} is empty.")
    if not tidy:
        return first
    top = find_header(grid.rows, first)
    if is_headless(grid.rows, top):
        cause = "this holds values, not a header. Add a name above each column."
        raise grid.error(top, cause + FOR_GRIDS * (len(grid.rows[top]) >= 12))
    if (second := second_header(grid.rows, top)) is not None:
        raise grid.error(
            second,
            f"this looks like units or a second header, below the one in {grid.unit} "
            f"{grid.number(top)}.\nKeep one header, with the values straight below it.",
        )
    return top


def _columns(grid: Grid, rows: list[Cells], least: int) -> list[list[Any]]:
    lengths = set(map(len, rows))
    width = max(lengths | {least})
    check_size(Path(grid.source), 0, width * len(rows))
    if lengths - {width}:
        rows = [row + [""] * (width - len(row)) for row in rows]
    return [list(map(itemgetter(i), rows)) for i in range(width)]


def _without_filler(
    header: Cells, columns: list[list[Any]], places: Sequence[int]
) -> tuple[list[list[Any]], Sequence[int]]:
    """Drop empty rows, and the header where it comes again, as in files that were joined."""
    blank = [""] * len(columns)
    again = [*header, *blank][: len(columns)] if len(columns) > 1 else blank
    fillers = [row for row in (blank, again) if all(map(list.__contains__, columns, row))]
    if not fillers:
        return columns, places
    kept = [list(row) not in fillers for row in zip(*columns, strict=True)]
    return [list(compress(column, kept)) for column in columns], list(compress(places, kept))


def _name(cell: Any) -> str:
    return cell if isinstance(cell, str) else str(as_annotation(cell))


def _check_names(
    grid: Grid, top: int, names: list[str], columns: list[list[Any]], places: Sequence[int]
) -> None:
    seen: dict[str, int] = {}
    for i, (name, cells) in enumerate(zip(names, columns, strict=True)):
        if name and (first := seen.setdefault(name.removeprefix("#"), i)) != i:
            raise grid.error(
                top, f"columns {first + 1} and {i + 1} are both named {name!r}. Rename one."
            )
        if not name and cells.count("") < len(cells) and (seen or not _counts_rows(cells)):
            row, value = next(pair for pair in zip(places, cells, strict=True) if pair[1] != "")
            cause = (
                f"{value!r} is in column {i + 1}, which has no name in the header "
                f"({grid.unit} {grid.number(top)}).\nName that column, or empty it."
            )
            if grid.unit == "line" and i >= len(grid.rows[top]):
                cause += " If a cell holds the separator, put the cell in double quotes."
            raise grid.error(row, cause + FOR_GRIDS * ({"1", "2"} <= set(names)))


def _counts_rows(cells: list[Any]) -> bool:
    """Tell whether a column is the row numbers that pandas and R put first, with no name."""
    start = int(str(cells[0]) == "1")
    return all(str(cell) == str(i) for i, cell in enumerate(cells, start))
