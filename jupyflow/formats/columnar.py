"""Parquet files, with JSON text for the columns that no one type can hold."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import pandas as pd

from jupyflow.data.column import objects
from jupyflow.data.errors import InputError
from jupyflow.formats.cells import sheet_cells
from jupyflow.formats.misfits import Misfit

_NOTE, _AS_JSON = b"jupyflow", b"jupyflow.json_columns"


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
        notes = {**table.schema.metadata, _NOTE: note, _AS_JSON: json.dumps(as_json)}
        with path.open("wb") as file:
            pq.write_table(table.replace_schema_metadata(notes), file)
    except (pa.ArrowException, TypeError, UnicodeError) as error:
        raise Misfit(f"Parquet cannot hold it ({error})") from error


def _has_odd_categories(column: "pd.Series[Any]") -> bool:
    return column.dtype == "category" and column.cat.categories.inferred_type != "string"


def _is_uniform(cells: list[Any]) -> bool:
    present = [cell for cell in cells if cell is not None]
    kinds = set(map(type, present))
    zoned = {getattr(cell, "tzinfo", None) is None for cell in present}
    return (
        len(kinds) <= 1 and len(zoned) <= 1 and (kinds != {int} or max(map(abs, present)) < 2**63)
    )


def read_parquet(path: Path) -> "tuple[dict[str, pd.Series[Any]], str]":
    """Give the columns, and the note that `write_parquet` left."""
    import pyarrow as pa
    import pyarrow.parquet as pq

    try:
        with path.open("rb") as file:
            table = pq.ParquetFile(file).read()
        frame = table.to_pandas(integer_object_nulls=True)
    except (pa.ArrowException, OSError) as error:
        raise InputError(f"{path} is damaged, or is not a Parquet file ({error}).") from error
    notes = table.schema.metadata or {}
    if frame.index.names != [None]:
        frame = frame.reset_index()
    columns = {str(name): column for name, column in frame.items()}
    for name in json.loads(notes.get(_AS_JSON, "[]")):
        if name in columns:
            texts = table[name].to_pylist()
            cells = [None if text is None else json.loads(text) for text in texts]
            columns[name] = pd.Series(objects(cells), dtype=object)
    return columns, notes.get(_NOTE, b"").decode()
