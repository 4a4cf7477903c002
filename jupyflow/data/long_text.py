"""Splitting a long, regular text sheet with Arrow, so that Python need not see each cell."""

import re
from collections.abc import Sequence
from typing import Any

import numpy as np

from jupyflow.data.column import Mask
from jupyflow.data.columnwise import Repeats, plain_numbers
from jupyflow.data.header import is_total, stripped

_SAMPLE = 2000  # cells


def text_columns(text: str, separator: str, width: int) -> list[Any] | None:
    """Give the lines as Arrow's columns of text, unless one is ragged or has an odd quote."""
    import pyarrow as pa
    from pyarrow import csv

    if not _has_plain_quotes(text, separator):
        return None
    # Arrow's threads get a buffer of its own, since freeing Python's can end a closing interpreter.
    lines = pa.BufferOutputStream()
    lines.write(b"\n")  # or a leading byte-order mark would be dropped
    lines.write(text.encode())
    names = [str(i) for i in range(width)]
    try:
        table = csv.read_csv(
            pa.BufferReader(lines.getvalue()),
            csv.ReadOptions(column_names=names),
            csv.ParseOptions(delimiter=separator, newlines_in_values='"' in text),
            csv.ConvertOptions(column_types=dict.fromkeys(names, pa.string()), check_utf8=False),
        )
    except ValueError:
        return None
    return table.columns if table.num_rows else None


def _has_plain_quotes(text: str, separator: str) -> bool:
    inside = rf"[^{re.escape(separator)}\n]"
    quoted = rf'(?<!{inside})"(?:[^"]++|"")*+"(?!{inside})'
    return '"' not in text or bool(re.fullmatch(rf'(?:[^"]*+{quoted})*+[^"]*+', text))


def tidied(texts: Sequence[Any], header: Sequence[str]) -> dict[str, Any] | None:
    """Give the named columns: as Arrow's numbers, or as `Repeats` of stripped text.

    The answer is None unless the rows need no tidying: none is empty, the header again or the
    totals, and a column with no name is empty or numbers the rows.
    """
    if is_total(stripped([column[-1].as_py() for column in texts])):
        return None
    columns = [_repeats(text) if (n := _varied_numbers(text)) is None else n for text in texts]
    if any("," in "".join(one.cells) for one in columns if isinstance(one, Repeats)):
        # What a comma means depends on how the other columns are spelt.
        pairs = zip(columns, texts, strict=True)
        columns = [one if isinstance(one, Repeats) else _repeats(text) for one, text in pairs]
    if any(_has_row(columns, texts, row) for row in ([""] * len(header), header)):
        return None
    for place, (name, column) in enumerate(zip(header, columns, strict=True)):
        empty = isinstance(column, Repeats) and not any(column.cells)
        if not (name or empty or (place == 0 and _counts_rows(texts[0]))):
            return None
    return {name: column for name, column in zip(header, columns, strict=True) if name}


def _varied_numbers(texts: Any) -> Any:
    """Give plain numbers, unless so few differ that it is quicker to read each of those once."""
    sample = texts[:_SAMPLE]
    return plain_numbers(texts) if 5 * len(sample.unique()) > len(sample) else None


def _repeats(texts: Any) -> Repeats:
    return Repeats.of(texts).changed(stripped)


def _counts_rows(texts: Any) -> bool:
    import pyarrow as pa

    start = int(texts[0].as_py() == "1")
    return bool(texts.equals(pa.chunked_array([np.arange(len(texts)) + start]).cast(pa.string())))


def _has_row(columns: Sequence[Any], texts: Sequence[Any], row: Sequence[str]) -> bool:
    found: Mask = np.ones(len(texts[0]), bool)
    for column, text, wanted in zip(columns, texts, row, strict=True):
        found &= _lines_with(column, text, wanted)
        if not found.any():
            return False
    return True


def _lines_with(column: Any, texts: Any, wanted: str) -> Any:
    import pyarrow.compute as pc

    if not isinstance(column, Repeats):
        return pc.equal(texts, wanted).to_numpy()
    return wanted in column.cells and np.array([c == wanted for c in column.cells])[column.codes]
