"""Reading a Parquet file, which may have JSON text for the columns that no one type can hold."""

import json
import re
from pathlib import Path
from typing import Any

from jupyflow.data.columnwise import Repeats, SheetColumn
from jupyflow.data.errors import InputError
from jupyflow.data.grid import check_size

AS_JSON = b"jupyflow.json_columns"
_UNNAMED_INDEX = re.compile(r"__index_level_[0-9]+__")


def read_parquet(file: Path) -> dict[str, SheetColumn]:
    """Read the columns with their own types, and with the index that pandas saved if named."""
    table = arrow_table(file, limited=True)
    columns, decoded = _range_index(table), json_columns(table)
    for name, column in zip(table.column_names, table.columns, strict=True):
        if name in columns:
            raise InputError(f"{file} has two columns named {name!r}. Rename one.")
        if not _UNNAMED_INDEX.fullmatch(name):
            columns[name] = _blanked(decoded[name]) if name in decoded else _column(column)
    return columns


def _column(column: Any) -> SheetColumn:
    import pyarrow.compute as pc

    if column.type == "int64" and not column.null_count:
        return column
    if column.type == "double":
        return pc.if_else(pc.is_nan(column), None, column)
    if column.type in ("string", "large_string"):
        return Repeats.of(column).changed(_blanked)
    return _blanked(column.to_pylist())


def _blanked(cells: list[Any]) -> list[Any]:
    return [None if cell != cell or cell == "" else cell for cell in cells]


def arrow_table(file: Path, limited: bool) -> Any:
    """Read the file whole. If `limited`, it may be no larger than a sheet."""
    import pyarrow as pa
    import pyarrow.parquet as pq

    with file.open("rb") as stream:
        try:
            parquet = pq.ParquetFile(stream)
            about = parquet.metadata
            if limited:
                size = sum(about.row_group(i).total_byte_size for i in range(about.num_row_groups))
                check_size(file, size, about.num_rows * about.num_columns)
            return parquet.read()
        except (pa.ArrowException, OSError) as error:
            raise InputError(f"{file} is damaged, or is not a Parquet file ({error}).") from error


def json_columns(table: Any) -> dict[str, list[Any]]:
    """Give the cells of the columns that were saved as JSON text."""
    return {
        name: [None if text is None else json.loads(text) for text in table[name].to_pylist()]
        for name in json.loads((table.schema.metadata or {}).get(AS_JSON, "[]"))
        if name in table.column_names
    }


def _range_index(table: Any) -> dict[str, SheetColumn]:
    """pandas saves an index of evenly spaced numbers as a note, not as a column."""
    for index in (table.schema.pandas_metadata or {}).get("index_columns", []):
        if isinstance(index, dict) and index.get("name") not in (None, *table.column_names):
            values = range(index["start"], index["stop"], index["step"])
            if len(values) == table.num_rows:
                return {str(index["name"]): list(values)}
    return {}
