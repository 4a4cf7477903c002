"""Parquet files, with JSON text for the columns that no one type can hold."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import pandas as pd

from jupyflow.data.column import objects
from jupyflow.data.parquet import AS_JSON, arrow_table, json_columns
from jupyflow.formats.cells import sheet_cells
from jupyflow.formats.misfits import Misfit

_NOTE = b"jupyflow"


def write_parquet(path: Path, columns: "Mapping[str, pd.Series[Any]]", note: str = "") -> None:
    """Write columns with their own types, and a note in the file's metadata."""
    import pyarrow as pa
    import pyarrow.parquet as pq

    stored, as_json = {}, []
    for name, column in columns.items():
        stored[name] = column.reset_index(drop=True)
        if column.dtype == object or column.dtype.kind == "c" or _has_odd_categories(column):
            cells = sheet_cells(name, column)
            if not _is_uniform(cells):
                as_json.append(name)
                cells = [None if cell is None else json.dumps(cell, default=str) for cell in cells]
            stored[name] = pd.Series(objects(cells), dtype=object)
    try:
        table = pa.Table.from_pandas(pd.DataFrame(stored, copy=False), preserve_index=False)
        notes = {**table.schema.metadata, _NOTE: note, AS_JSON: json.dumps(as_json)}
        with path.open("wb") as file:
            pq.write_table(table.replace_schema_metadata(notes), file)
    except (pa.ArrowException, TypeError, UnicodeError) as error:
        raise Misfit(f"Parquet cannot hold it ({error})") from error


def _has_odd_categories(column: "pd.Series[Any]") -> bool:
    return column.dtype == "category" and column.cat.categories.inferred_type != "string"


def _is_uniform(cells: list[Any]) -> bool:
    kinds = set(map(type, cells)) - {type(None)}
    present = filter(None, cells)
    if kinds == {int}:
        return max(map(abs, present), default=0) < 2**63
    if len(kinds) == 1 and hasattr(next(iter(kinds)), "tzinfo"):
        return len({cell.tzinfo is None for cell in present}) == 1
    return len(kinds) <= 1


def read_parquet(path: Path) -> "tuple[dict[str, pd.Series[Any]], str]":
    """Give the columns, and the note that `write_parquet` left."""
    table = arrow_table(path, limited=False)
    frame = table.to_pandas(integer_object_nulls=True)
    if frame.index.names != [None]:
        frame = frame.reset_index()
    columns = {str(name): column for name, column in frame.items()}
    for name, cells in json_columns(table).items():
        columns[name] = pd.Series(objects(cells), dtype=object)
    return columns, (table.schema.metadata or {}).get(_NOTE, b"").decode()
