"""Reading one worksheet of an Excel file."""

import re
import warnings
import zipfile
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

from jupyflow.data.errors import InputError, listing, suggestion
from jupyflow.data.grid import Body, Grid, body_of, check_size
from jupyflow.data.header import Cells

_MERGED = re.compile(rb"""<(?:\w+:)?mergeCell\s+ref=["']([A-Z]+[0-9]+:[A-Z]+[0-9]+)""")
_FORMULA = re.compile(rb"<(?:\w+:)?f[ >/]")
_NOTES = re.compile(r"\s*(?:read ?me|notes?|about|instructions)\s*", re.IGNORECASE)
_ZERO_PADDED = re.compile(r"00+")


def read_workbook(file: Path, sheet: str | None, convert: bool) -> dict[str, list[Any]]:
    """Read a worksheet as columns by header."""
    with _opened(file, formulas=False) as book:
        worksheet = _only(file, book) if sheet is None else _named(file, book, sheet)
        grid = _grid(file, worksheet, headings=True)
    return converted(body_of(grid, tidy=convert))


def workbook_grids(file: Path, sheets: Sequence[str] | None) -> dict[str, Grid]:
    """Give the cells of the named worksheets, or of all that are not hidden, empty or notes."""
    with _opened(file, formulas=False) as book:
        chosen = [_named(file, book, name) for name in sheets] if sheets else _used(book)
        return {sheet.title: _grid(file, sheet, headings=False) for sheet in chosen}


def converted(body: Body) -> dict[str, list[Any]]:
    return {name: _values(cells) for name, cells in body.columns.items()}


def _values(cells: Cells) -> list[Any]:
    values = [None if cell == "" else cell for cell in cells]
    # Excel has one kind of number, and stores 1.0 as 1.
    if set(map(type, values)) - {type(None)} == {int, float}:
        return [None if value is None else float(value) for value in values]
    return values


def _grid(file: Path, worksheet: Any, headings: bool) -> Grid:
    """Give a worksheet's cells. With `headings`, a title may stand in any row, not just on top."""
    grid = Grid(f"{file}, worksheet {worksheet.title!r}", [], unit="row")
    valueless = _fill(grid, worksheet, file)
    # openpyxl tells of merged cells only in a mode that builds every cell of every worksheet.
    with worksheet._get_source() as source:
        xml = source.read()
    if valueless and _FORMULA.search(xml):
        _check_formulas(grid, file, worksheet.title, valueless)
    wide = (i for i, row in enumerate(grid.rows) if len(row) - row.count("") > 1)
    titles = len(grid.rows) if headings else next(wide, len(grid.rows))
    for area in _MERGED.findall(xml):
        _spread(grid.rows, area.decode(), titles)
    return grid


@contextmanager
def _opened(file: Path, formulas: bool) -> Iterator[Any]:
    import openpyxl

    with file.open("rb") as stream, warnings.catch_warnings():
        warnings.filterwarnings("ignore", module="openpyxl")  # about styles and extensions
        try:
            with zipfile.ZipFile(stream) as archive:
                parts = [part for part in archive.infolist() if part.filename.endswith(".xml")]
            check_size(file, sum(part.file_size for part in parts))
            options = {"read_only": True, "data_only": not formulas, "keep_links": False}
            with closing(openpyxl.load_workbook(stream, **options)) as book:
                for worksheet in book.worksheets:
                    worksheet.reset_dimensions()  # some programs state them wrongly
                yield book
        except (InputError, MemoryError):
            raise
        except Exception as error:  # zip, zlib, XML and openpyxl each raise their own
            raise InputError(
                f"{file} is damaged, has a password, or is not an Excel file ({error}).\n"
                "Open it in a spreadsheet, and save it as .xlsx with no password."
            ) from error


def _named(file: Path, book: Any, sheet: str) -> Any:
    by_name = {worksheet.title: worksheet for worksheet in book.worksheets}
    for title, worksheet in by_name.items():
        if title.strip().casefold() == str(sheet).strip().casefold():
            return by_name.get(sheet, worksheet)
    raise InputError(
        f"{file} has no worksheet {sheet!r}.{suggestion(str(sheet), list(by_name))}\n"
        f"It has: {listing(map(repr, by_name))}"
    )


def _used(book: Any) -> list[Any]:
    visible = [worksheet for worksheet in book.worksheets if worksheet.sheet_state == "visible"]
    used = list(filter(_holds_anything, visible))
    return (
        [sheet for sheet in used if not _NOTES.fullmatch(sheet.title)]
        or used
        or book.worksheets[:1]
    )


def _only(file: Path, book: Any) -> Any:
    used = _used(book)
    if len(used) > 1:
        raise InputError(
            f"{file} has several worksheets: {listing(repr(sheet.title) for sheet in used)}.\n"
            f"To choose one: sheet={used[0].title!r}"
        )
    return used[0]


def _holds_anything(worksheet: Any) -> bool:
    return any(cell is not None for row in worksheet.iter_rows(values_only=True) for cell in row)


def _fill(grid: Grid, worksheet: Any, file: Path) -> set[tuple[int, int]]:
    """Add the rows, and give the places of cells that could be formulas with no stored value."""
    from openpyxl.cell.read_only import EMPTY_CELL

    valueless, count = set(), 0
    for row in worksheet.iter_rows():
        cells = [_shown(cell) for cell in row]
        if "" in cells:
            valueless |= {
                (cell.row, cell.column)
                for cell in row
                if cell is not EMPTY_CELL and cell.value is None and cell.data_type == "n"
            }
        while cells and cells[-1] == "":
            cells.pop()
        grid.rows.append(cells)
        count += len(row)
        check_size(file, 0, count)
    return valueless


def _shown(cell: Any) -> Any:
    """Give a cell's value. A number that is shown as 01 is that text, as it is in a CSV file."""
    value = cell.value
    if type(value) is int and value >= 0 and _ZERO_PADDED.fullmatch(cell.number_format):
        return str(value).zfill(len(cell.number_format))
    return "" if value is None else value


def _check_formulas(grid: Grid, file: Path, title: str, valueless: set[tuple[int, int]]) -> None:
    with _opened(file, formulas=True) as book:
        for row in book[title].iter_rows():
            for cell in row:
                if cell.data_type == "f" and (cell.row, cell.column) in valueless:
                    raise grid.error(
                        cell.row - 1,
                        f"the formula in {cell.coordinate} has no stored value.\n"
                        "Open the file in a spreadsheet and save it, which works out formulas.",
                    )


def _spread(rows: list[Cells], area: str, titles: int) -> None:
    """Give every cell of a merged area its value, unless it is a title in the first rows."""
    from openpyxl.utils import range_boundaries

    left, top, right, bottom = (int(edge or 0) for edge in range_boundaries(area))
    first = rows[top - 1] if top <= len(rows) else []
    is_title = top <= titles and right > left and len(first) - first.count("") == 1
    if len(first) < left or is_title:
        return
    for row in rows[top - 1 : bottom]:
        row.extend([""] * (right - len(row)))
        row[left - 1 : right] = [first[left - 1]] * (right - left + 1)
