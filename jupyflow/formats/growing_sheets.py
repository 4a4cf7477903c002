"""A stream as a CSV or TSV file that grows by some lines for each item."""

import functools
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from jupyflow.data.errors import listing
from jupyflow.data.row import Row
from jupyflow.formats.appending import append_all
from jupyflow.formats.delimited import ended, spell_column, spell_text
from jupyflow.formats.misfits import Misfit
from jupyflow.formats.tabulating import item_cells


def write_growing_sheet(path: Path, items: Iterator[Any]) -> None:
    """Write each item's columns after its annotations."""
    separator = "\t" if path.suffix.lower() == ".tsv" else ","
    append_all(path, _pieces(items, separator))


def _pieces(items: Iterator[Any], sep: str) -> Iterator[bytes]:
    header: dict[str, Any] = {}
    for item in items:
        value, notes = (item.value, item.annotations) if type(item) is Row else (item, {})
        own = item_cells(value)
        length = len(next(iter(own.values()), [None]))
        columns = {name: [note] * length for name, note in notes.items()}
        columns |= {f"value.{name}" if name in notes else name: own[name] for name in own}
        text = ""
        if not header:
            header = dict.fromkeys(columns)
            text = ended(sep.join(spell_text(name, False) for name in header)) if header else ""
        if new := [name for name in columns if name not in header]:
            raise Misfit(
                f"the header was written from the first item, which had no {listing(new)}.\n"
                "Give each item the same fields, or write to a .jsonl file."
            )
        blank = [None] * length
        for cells in zip(*(columns.get(name, blank) for name in header), strict=True):
            text += ended(sep.join(map(_spelt, cells)))
        yield text.encode("utf-8", "backslashreplace")


def _spelt(cell: Any) -> str:
    if type(cell) in (int, float, bool):
        return repr(cell) if cell == cell else ""
    return _spelt_text(cell) if type(cell) is str and len(cell) < 100 else spell_column([cell])[0]


@functools.lru_cache(maxsize=1024)
def _spelt_text(text: str) -> str:
    return spell_column([text])[0]
