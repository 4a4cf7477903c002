"""The one reader of sheets: CSV, TSV, Excel and Parquet files as columns."""

import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from jupyflow.data.columnwise import Repeats, SheetColumn, listed
from jupyflow.data.errors import InputError, NoFilesError, blaming, listing, suggestion
from jupyflow.data.grid import Body, Grid, body_of, check_size
from jupyflow.data.spreading import exact_array, exact_series

_TEXT = (".csv", ".tsv", ".tab", ".txt")
_EXCEL = (".xlsx", ".xlsm")
_PARQUET = (".parquet", ".pq")
_TO_CONVERT = (".xls", ".xlsb", ".ods", ".numbers")


def is_sheet(path: str | os.PathLike[str]) -> bool:
    """Tell by its suffix whether a file is a sheet.

    >>> is_sheet("map.CSV"), is_sheet("a.tif")
    (True, False)
    """
    return Path(path).suffix.lower() in _TEXT + _EXCEL + _PARQUET + _TO_CONVERT


def read_sheet(
    path: str | os.PathLike[str], sheet: str | None = None, *, convert: bool = True
) -> dict[str, list[Any]]:
    """Read a sheet as columns by header, with None for blanks.

    Parameters
    ----------
    path
        A CSV, TSV, text, Excel or Parquet file.
    sheet
        The worksheet of an Excel file. Needed if several hold something.
    convert
        If false, the file is taken as a program wrote it: the header is its first line, rows of
        blanks stay, nothing is stripped, and the cells of a text file stay text.

    Raises
    ------
    InputError
        If the file is missing, damaged, too large or ambiguous.

    Examples
    --------
    >>> path = getfixture("tmp_path") / "doses.csv"
    >>> _ = path.write_text("Made in March\\nwell;dose\\nA01;0,5\\nA02;")
    >>> read_sheet(path)
    {'well': ['A01', 'A02'], 'dose': [0.5, None]}
    """
    from jupyflow.data.delimited import as_text

    columns = {name: listed(cells) for name, cells in read_columns(path, sheet, convert).items()}
    if convert or Path(path).suffix.lower() not in _TEXT:
        return columns
    return {name: as_text(cells) for name, cells in columns.items()}


def read_frame(
    path: str | os.PathLike[str],
    sheet: str | None = None,
    mend: Callable[[list[Any]], list[Any]] = list,
) -> pd.DataFrame:
    """Read a sheet as `read_sheet` does, into a DataFrame, several times as fast if it is long.

    Parameters
    ----------
    path, sheet
        As for `read_sheet`.
    mend
        Gives the values for some cells of a column, among which each of its cells occurs.
        It may be left out for a column of numbers.

    Examples
    --------
    >>> path = getfixture("tmp_path") / "doses.csv"
    >>> _ = path.write_text("well;dose\\nA01;0,5")
    >>> read_frame(path)
      well  dose
    0  A01   0.5
    """

    def column(cells: SheetColumn) -> Any:
        if isinstance(cells, Repeats):
            return exact_series(mend(cells.cells)).array.take(cells.codes)
        if not isinstance(cells, list):
            return np.require(cells.to_numpy(), requirements="W")
        cells = mend(cells)
        return exact_array(cells, set(map(type, cells)))

    columns = read_columns(path, sheet, convert=True).items()
    return pd.DataFrame({name: column(cells) for name, cells in columns}, copy=False)


def read_columns(
    path: str | os.PathLike[str], sheet: str | None, convert: bool
) -> Mapping[str, SheetColumn]:
    """Give the columns as the format's reader has them, which need not be lists if long."""
    # Imported here, since most workflows start from files and start-up time counts.
    from jupyflow.data import delimited, parquet, workbook

    with _checked(path, sheet) as file:
        if file.suffix.lower() in _EXCEL:
            return workbook.read_workbook(file, sheet, convert)
        if file.suffix.lower() in _PARQUET:
            with blaming(file):
                return parquet.read_parquet(file)
        return delimited.read_delimited(file, convert)


@dataclass(frozen=True)
class Page:
    """A worksheet or a whole file, before anything is taken for its header."""

    title: str
    grid: Grid
    convert: Callable[[Body], dict[str, list[Any]]]  # gives cells of the grid their types

    def columns(self) -> dict[str, list[Any]]:
        return self.convert(body_of(self.grid, tidy=True))


def read_pages(path: str | os.PathLike[str], sheets: str | Sequence[str] | None) -> list[Page]:
    """Give the named worksheets or all that hold something, or a text file as one."""
    from jupyflow.data import delimited, parquet, workbook

    with _checked(path, sheets) as file:
        if file.suffix.lower() in _EXCEL:
            names = [sheets] if isinstance(sheets, str | int) else sheets
            grids = workbook.workbook_grids(file, names)
            return [Page(title, grid, workbook.converted) for title, grid in grids.items()]
        if file.suffix.lower() in _PARQUET:
            columns = parquet.read_parquet(file)
            lines = [list(columns), *zip(*map(listed, columns.values()), strict=True)]
            rows = [["" if cell is None else cell for cell in line] for line in lines]
            return [Page(file.stem, Grid(str(file), rows, "row"), workbook.converted)]
        grid, separator = delimited.delimited_grid(file)
        return [Page(file.stem, grid, partial(delimited.converted, grid, separator=separator))]


@contextmanager
def _checked(path: str | os.PathLike[str], sheet: object) -> Iterator[Path]:
    """Give a file that can be read as a sheet, and put what stops that into words."""
    file = Path(os.path.expanduser(path))
    _check_kind(file, file.suffix.lower(), sheet)
    try:
        size = file.stat().st_size
        if not size:
            raise InputError(f"{file} is empty.")
        check_size(file, size)
        yield file
    except (FileNotFoundError, NotADirectoryError):
        raise _missing(file) from None
    except OSError as error:
        hint = " If a spreadsheet has it open, close it." * isinstance(error, PermissionError)
        raise InputError(f"{file} cannot be read: {error.strerror or error}.{hint}") from error


def _check_kind(file: Path, suffix: str, sheet: object) -> None:
    if os.path.isdir(file):
        raise InputError(f"{file} is a folder. A sheet is one file.")
    if suffix not in _TEXT + _EXCEL + _PARQUET:
        raise InputError(
            f"{file} is not a kind of sheet that can be read. "
            "Save it as .csv, .tsv, .xlsx or .parquet."
        )
    if sheet is not None and suffix not in _EXCEL:
        raise InputError(f"{file} has no worksheets, as only Excel files do. Leave out sheet=.")


def _missing(file: Path) -> NoFilesError:
    folder = file.absolute().parent
    if not folder.is_dir():
        return NoFilesError(f"There is no file {file}, and no folder {folder}.")
    names = sorted(name for name in os.listdir(folder) if is_sheet(name) and name[0] not in ".~")
    return NoFilesError(
        f"There is no file {file}.{suggestion(file.name, names)}\n"
        f"Sheets in {folder}: {listing(names)}"
    )
