"""CSV and TSV text whose quotes, which other programs ignore, say what is text."""

import re
from collections.abc import Collection, Iterator, Mapping
from pathlib import Path
from typing import Any

from jupyflow.data.guarding import guard
from jupyflow.data.sheets import read_sheet
from jupyflow.data.spelling import typed
from jupyflow.formats.misfits import Misfit

_SPECIAL = re.compile(r'[,;\t\r\n"]')
_CELL = re.compile(r'("(?:[^"]++|"")*+"|[^,\t\r\n]*+)([,\t]|\r\n?|\n|\Z)')
_TRUTHS = {"True": True, "False": False}


def write_delimited(
    path: Path, columns: Mapping[str, list[Any]], marked: Collection[str] = ()
) -> None:
    """Write columns of cells. The `marked` headers are put in quotes."""
    separator = "\t" if path.suffix == ".tsv" else ","
    header = [spell_text(name, name in marked) for name in columns]
    texts = list(map(spell_column, columns.values()))
    lines = map(separator.join, zip(*texts, strict=True))
    # Without a byte-order mark, Excel garbles every letter beyond ASCII in a CSV file.
    plain = separator != "," or all(all(map(str.isascii, cells)) for cells in (header, *texts))
    try:
        with path.open("w", encoding="utf-8" if plain else "utf-8-sig", newline="") as file:
            file.write(separator.join(header) + "\n")
            file.writelines(map(ended, lines))
    except UnicodeEncodeError as error:
        raise Misfit(f"{error.object[:80]!r} is not valid text") from None


def ended(line: str) -> str:
    """End a line. One with nothing on it gets quotes, or readers would skip it."""
    return f"{line}\n" if line.strip(" ") else f'"{line}"\n'


def spell_text(text: str, quoted: bool) -> str:
    """Give a text as a cell that is no formula, in quotes if it is `quoted` or needs them."""
    text = guard(text)
    return '"' + text.replace('"', '""') + '"' if quoted or _SPECIAL.search(text) else text


def spell_column(cells: list[Any]) -> list[str]:
    """Give a column's cells as text, with quotes where texts would be read as other values."""
    texts = [cell for cell in dict.fromkeys(c for c in cells if type(c) is str) if cell]
    quoted = bool(texts) and _converted(texts) != texts
    spelt = {None: "", "": ""} | {text: spell_text(text, quoted) for text in texts}
    return [spelt[cell] if cell is None or type(cell) is str else _other(cell) for cell in cells]


def _other(cell: Any) -> str:
    return repr(cell) if isinstance(cell, int | float) else spell_text(str(cell), False)


def read_delimited(path: Path) -> tuple[dict[str, list[Any]], int | None]:
    """Give the columns, and the place of the first header that is marked."""
    texts = read_sheet(path, convert=False)
    columns = {name: _converted(cells) for name, cells in texts.items()}
    names = list(columns)
    cells = _raw_cells(path.read_bytes().decode("utf-8-sig"))
    header = [cell for _, (_, cell) in zip(names, cells, strict=False)]
    marks = [
        i for i, cell in enumerate(header) if cell[:1] == '"' and not _SPECIAL.search(cell[1:-1])
    ]
    if marks and names[marks[0]].startswith("#"):
        return columns, None  # another program quoted everything
    doubtful = {place for place, name in enumerate(names) if columns[name] != texts[name]}
    for place, cell in cells:
        if not doubtful:
            break
        if place in doubtful and cell.strip('"'):
            doubtful.remove(place)
            if cell.startswith('"'):
                columns[names[place]] = texts[names[place]]
    return columns, marks[0] if marks else None


def _raw_cells(text: str) -> Iterator[tuple[int, str]]:
    """Give each cell with its quotes, and its column."""
    place = 0
    for found in _CELL.finditer(text):
        yield place, found[1]
        place = place + 1 if found[2] in (",", "\t") else 0


def _converted(texts: list[Any]) -> list[Any]:
    """Read a column as Python prints numbers and booleans, or else as any sheet's is read."""
    try:
        return [None if text is None else _literal(text) for text in texts]
    except ValueError:
        return typed(texts)


def _literal(text: str) -> int | float:
    if text in _TRUTHS:
        return _TRUTHS[text]
    number = int(text) if text.lstrip("-").isdigit() else float(text)
    if repr(number) != text or number != number:
        raise ValueError(text)
    return number
