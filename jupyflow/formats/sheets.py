"""The one writer of sheets: columns as a CSV, TSV, Excel or Parquet file."""

from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Any

import pandas as pd

from jupyflow.formats.cells import sheet_cells
from jupyflow.formats.columnar import write_parquet
from jupyflow.formats.delimited import write_delimited
from jupyflow.formats.workbooks import write_workbook

SHEET_SUFFIXES = (".csv", ".tsv", ".xlsx", ".parquet")


def write_sheet(
    path: Path,
    columns: "Mapping[str, pd.Series[Any]]",
    note: str = "",
    marked: Collection[str] = (),
) -> None:
    """Write columns by header, or raise a `Misfit` whose text is a clause.

    Excel and Parquet files keep the `note`. Text files have no room for one, and instead put the
    `marked` headers in quotes.
    """
    if path.suffix == ".parquet":
        write_parquet(path, columns, note)
        return
    cells = {name: sheet_cells(name, column) for name, column in columns.items()}
    if path.suffix == ".xlsx":
        write_workbook(path, cells, note)
    else:
        write_delimited(path, cells, marked)
