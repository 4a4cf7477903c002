"""Finding the grids of wells among a sheet's cells, with or without letters and numbers."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

from jupyflow.data.grid import Grid
from jupyflow.data.header import Cells
from jupyflow.data.wells import PLATES, Position, row_number, whole_number

ADD_HEADERS = "Put the letters A, B, ... left of the grid, and the numbers 1, 2, ... above it."


@dataclass(frozen=True)
class Block:
    """One grid: each well's cell, with the row of the sheet that it is in."""

    cells: dict[Position, tuple[Any, int]]
    top: int
    corner: str = ""
    title: str = ""


def _at(rows: list[Cells], row: int, column: int) -> Any:
    return rows[row][column] if column < len(rows[row]) else ""


def _is_caption(row: Cells) -> bool:
    return len(set(row) - {""}) == 1


def headed_blocks(grid: Grid) -> list[Block]:
    """Find the grids that have numbers along one edge and letters along the other."""
    return (
        list(_headed(grid, whole_number, row_number))
        or list(_headed(grid, row_number, whole_number))
        or list(_headed(grid, whole_number, whole_number))
    )


Reading = Callable[[Any], int | None]


def _headed(grid: Grid, across: Reading, down: Reading) -> Iterator[Block]:
    filled = [i for i, row in enumerate(grid.rows) if any(cell != "" for cell in row)]
    inside: set[tuple[int, int]] = set()
    for n, top in enumerate(filled[:-1]):
        header = grid.rows[top]
        for left in range(len(header) - 2):
            first = down(_at(grid.rows, filled[n + 1], left))
            if not first or (top, left) in inside:
                continue
            numbers = _run(header, left, across)
            if len(numbers) < 2 or (down is not row_number and first != 1):
                continue
            if down is across and numbers[min(numbers)] != 1:
                continue  # the first row of a bare grid of numbers
            if across(after := _at(grid.rows, top, max(numbers) + 1)):
                raise grid.error(top, f"{after!r} does not follow on in the header of the grid.")
            labels = _labels(grid, filled[n + 1 :], left, numbers, across, down)
            inside |= {(row, column) for row in (top, *labels) for column in (left, *numbers)}
            step = -1 if across is row_number else 1
            cells = {
                (label, number)[::step]: (_at(grid.rows, row, column), row)
                for row, label in labels.items()
                for column, number in numbers.items()
            }
            above = grid.rows[filled[n - 1]][left : max(numbers) + 1] if n else []
            titled = _is_caption(above) and (filled[n - 1], left) not in inside
            title = next(cell for cell in above if cell != "") if titled else ""
            yield Block(cells, top, str(header[left]), str(title))  # type: ignore[arg-type]


def _run(header: Cells, left: int, across: Reading) -> dict[int, int]:
    """Give the cells right of a corner that count up by one. Empty columns may lie between."""
    if whole_number(header[left]) is not None or (across is row_number and across(header[left])):
        return {}
    found: dict[int, int] = {}
    last = None
    for column in range(left + 1, len(header)):
        number = across(header[column])
        if number and number <= PLATES[-1][1] and last in (None, number - 1):
            found[column] = last = number
        elif header[column] != "" or not found:
            break
    return found


def _labels(
    grid: Grid, rows: list[int], left: int, numbers: dict[int, int], across: Reading, down: Reading
) -> dict[int, int]:
    """Give the rows whose labels go up, and make sure that the grid ends with them."""
    found: dict[int, int] = {}
    last, end = 0, None
    for row in rows:
        cells = grid.rows[row]
        label = down(_at(grid.rows, row, left))
        if not label and left < len(cells) and len(_run(cells, left, across)) > 1:
            break  # the next grid
        if label and (end is not None or not last < label <= PLATES[-1][down is not row_number]):
            raise grid.error(
                row if end is None else end,
                "this row breaks the order of the grid.\n"
                "Give each row of the plate one line that starts with its label.",
            )
        if label:
            found[row] = last = label
        elif end is None and any(_at(grid.rows, row, column) != "" for column in (left, *numbers)):
            end = row
    return found


def bare_block(grid: Grid) -> Block | None:
    """Take a sheet as one grid, if its cells have just the shape of a plate."""
    filled = [i for i, row in enumerate(grid.rows) if any(cell != "" for cell in row)]
    if not filled:
        return None
    first, last = 0, len(filled)
    while first < last - 1 and _is_lone(grid.rows[filled[first]]):
        first += 1
    while first < last - 1 and _is_lone(grid.rows[filled[last - 1]]):
        last -= 1
    body = filled[first:last]
    for rows, columns in _extents(grid, body):
        if len(body) < len(filled) and set(rows) & (set(filled) - set(body)):
            continue  # a lone cell could be a title as well as a well
        if block := _fitted(grid, rows, columns):
            return block
    return None


def _is_lone(row: Cells) -> bool:
    return len(row) - row.count("") == 1


def _extents(grid: Grid, body: list[int]) -> Iterator[tuple[list[int], list[int]]]:
    """List the rows and columns that a grid may cover, since its outer wells may be empty."""
    used = sorted({i for row in body for i, cell in enumerate(grid.rows[row]) if cell != ""})
    between = list(range(used[0], used[-1] + 1))
    if grid.unit == "line":  # a text file shows its empty cells by their separators
        lines = [i for i, row in enumerate(grid.rows) if len(row) > 1]
        yield lines, list(range(max(len(grid.rows[row]) for row in body)))
    # A small block away from the corner may as well be a part of a larger plate.
    if used[0] == 0 or len(used) >= 12:
        yield list(range(body[0], body[-1] + 1)), between
        yield body, between
        yield body, used


def _fitted(grid: Grid, rows: list[int], columns: list[int]) -> Block | None:
    """Make the block, leaving out the one edge of labels that it may have."""
    if not rows:
        return None
    edge = [row_number(_at(grid.rows, row, columns[0])) for row in rows]
    head = [whole_number(_at(grid.rows, rows[0], column)) for column in columns]
    if edge == list(range(1, len(rows) + 1)):
        columns = columns[1:]
    elif head == list(range(1, len(columns) + 1)) and (len(rows) - 1, len(columns)) in PLATES:
        rows = rows[1:]
    if (len(rows), len(columns)) not in PLATES:
        return None
    cells = {
        (down, across): (_at(grid.rows, row, column), row)
        for down, row in enumerate(rows, 1)
        for across, column in enumerate(columns, 1)
    }
    return Block(cells, rows[0])
