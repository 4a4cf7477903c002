"""Splitting a long, regular text sheet with Arrow, so that Python sees each distinct cell once."""

import re
from collections.abc import Sequence
from typing import Any

import numpy as np

from jupyflow.data.column import Indices
from jupyflow.data.header import is_total, stripped


def distinct_cells(
    text: str, separator: str, header: Sequence[str]
) -> list[tuple[list[str], Indices]] | None:
    """Give each column's distinct cells, and which of them each row has.

    `text` holds the lines below the header. The answer is None unless they need no more tidying
    than that of single cells: no ragged line, odd quote, empty row, second header or totals.
    """
    table = _table(text, separator, len(header)) if _has_plain_quotes(text, separator) else None
    if table is None or not table.num_rows:
        return None
    encoded = [column.combine_chunks().dictionary_encode() for column in table.columns]
    texts = (one.dictionary.to_numpy(zero_copy_only=False).tolist() for one in encoded)
    columns = [*zip(map(stripped, texts), (one.indices.to_numpy() for one in encoded), strict=True)]
    if _has_row(columns, [""] * len(header)) or _has_row(columns, header):
        return None
    return None if is_total([cells[codes[-1]] for cells, codes in columns]) else columns


def _has_plain_quotes(text: str, separator: str) -> bool:
    inside = rf"[^{re.escape(separator)}\n]"
    quoted = rf'(?<!{inside})"(?:[^"]++|"")*+"(?!{inside})'
    return '"' not in text or bool(re.fullmatch(rf'(?:[^"]*+{quoted})*+[^"]*+', text))


def _table(text: str, separator: str, width: int) -> Any:
    import pyarrow as pa
    from pyarrow import csv

    names = [str(i) for i in range(width)]
    try:
        return csv.read_csv(
            pa.BufferReader(f"\n{text}".encode()),  # Arrow would drop a leading byte-order mark
            csv.ReadOptions(column_names=names, use_threads=False),
            csv.ParseOptions(delimiter=separator, newlines_in_values=True),
            csv.ConvertOptions(column_types=dict.fromkeys(names, pa.string())),
        )
    except ValueError:
        return None


def _has_row(columns: Sequence[tuple[list[str], Indices]], row: Sequence[str]) -> bool:
    found = np.ones(len(columns[0][1]), bool)
    for (cells, codes), wanted in zip(columns, row, strict=True):
        if wanted not in cells:
            return False
        found &= np.array([cell == wanted for cell in cells])[codes]
    return bool(found.any())
