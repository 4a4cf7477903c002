"""Reading a Parquet file as a sheet."""

import re
from pathlib import Path
from typing import Any

from jupyflow.data.errors import InputError
from jupyflow.data.grid import check_size

_UNNAMED_INDEX = re.compile(r"__index_level_[0-9]+__")


def read_parquet(file: Path) -> dict[str, list[Any]]:
    """Read the columns with their own types, and with the index that pandas saved if named."""
    table = _table(file)
    columns = _range_index(table)
    for name, column in zip(table.column_names, table.columns, strict=True):
        if name in columns:
            raise InputError(f"{file} has two columns named {name!r}. Rename one.")
        if not _UNNAMED_INDEX.fullmatch(name):
            columns[name] = [None if v != v or v == "" else v for v in column.to_pylist()]
    return columns


def _table(file: Path) -> Any:
    import pyarrow as pa
    import pyarrow.parquet as pq

    with file.open("rb") as stream:
        try:
            parquet = pq.ParquetFile(stream)
            about = parquet.metadata
            size = sum(about.row_group(i).total_byte_size for i in range(about.num_row_groups))
            check_size(file, size, about.num_rows * about.num_columns)
            return parquet.read()
        except (pa.ArrowException, OSError) as error:
            raise InputError(f"{file} is damaged, or is not a Parquet file ({error}).") from error


def _range_index(table: Any) -> dict[str, list[Any]]:
    """pandas saves an index of evenly spaced numbers as a note, not as a column."""
    for index in (table.schema.pandas_metadata or {}).get("index_columns", []):
        if isinstance(index, dict) and index.get("name") not in (None, *table.column_names):
            values = range(index["start"], index["stop"], index["step"])
            if len(values) == table.num_rows:
                return {str(index["name"]): list(values)}
    return {}
