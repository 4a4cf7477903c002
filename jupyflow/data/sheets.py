"""The one reader of sheets: CSV, TSV, Excel and Parquet files as columns."""

import os
from pathlib import Path
from typing import Any

from jupyflow.data.errors import InputError, NoFilesError, listing, suggestion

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
    """
    file = Path(os.path.expanduser(path))
    suffix = file.suffix.lower()
    _check_kind(file, suffix, sheet)
    try:
        size = file.stat().st_size
        if not size:
            raise InputError(f"{file} is empty.")
        return _read(file, size, suffix, sheet, convert)
    except (FileNotFoundError, NotADirectoryError):
        raise _missing(file) from None
    except OSError as error:
        hint = " If a spreadsheet has it open, close it." * isinstance(error, PermissionError)
        raise InputError(f"{file} cannot be read: {error.strerror or error}.{hint}") from error


def _read(
    file: Path, size: int, suffix: str, sheet: str | None, convert: bool
) -> dict[str, list[Any]]:
    # Imported here, since most workflows start from files and start-up time counts.
    from jupyflow.data import delimited, grid, parquet, workbook

    grid.check_size(file, size)
    if suffix in _EXCEL:
        return workbook.read_workbook(file, sheet, convert)
    if suffix in _PARQUET:
        return parquet.read_parquet(file)
    return delimited.read_delimited(file, convert)


def _check_kind(file: Path, suffix: str, sheet: str | None) -> None:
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
