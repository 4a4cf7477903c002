"""CSV and TSV text whose quotes, which other programs ignore, say what is text."""

import re
from collections.abc import Collection, Iterator, Mapping
from pathlib import Path
from typing import Any

from jupyflow.data.columnwise import Repeats, SheetColumn, listed, plain_numbers, typed_column
from jupyflow.data.delimited import as_text
from jupyflow.data.guarding import guard
from jupyflow.data.sheets import read_columns
from jupyflow.formats.misfits import Misfit

_SPECIAL = re.compile(r'[,;\t\r\n"]')
_CELL = re.compile(r'("(?:[^"]++|"")*+"|[^,\t\r\n]*+)([,\t]|\r\n?|\n|\Z)')
_SEMICOLON_IN_HEADER = re.compile(r'(?:"[^"]*+"|[^"\r\n;])*+;')
_TRUTHS = {"True": True, "False": False}


def write_delimited(
    path: Path, columns: Mapping[str, list[Any]], marked: Collection[str] = ()
) -> None:
    """Write columns of cells. The `marked` headers are put in quotes."""
    separator = "\t" if path.suffix == ".tsv" else ","
    header = [spell_text(name, name in marked) for name in columns]
    texts = list(map(spell_column, columns.values()))
    lines = [separator.join(header), *map(separator.join, zip(*texts, strict=True))]
    text = "\n".join([*lines, ""]) if len(texts) > 1 else "".join(map(ended, lines))
    # Without a byte-order mark, Excel garbles every letter beyond ASCII in a CSV file.
    plain = separator != "," or text.isascii()
    try:
        path.write_bytes(text.encode("utf-8" if plain else "utf-8-sig"))
    except UnicodeEncodeError as error:
        raise Misfit(
            f"{error.object[max(error.start - 40, 0) : error.end]!r} is not valid text"
        ) from None


def ended(line: str) -> str:
    """End a line. One with nothing on it gets quotes, or readers would skip it."""
    return f"{line}\n" if line.strip(" ") else f'"{line}"\n'


def spell_text(text: str, quoted: bool) -> str:
    """Give a text as a cell that is no formula, in quotes if it is `quoted` or needs them."""
    text = guard(text)
    return '"' + text.replace('"', '""') + '"' if quoted or _SPECIAL.search(text) else text


def spell_column(cells: list[Any]) -> list[str]:
    """Give a column's cells as text, with quotes where texts would be read as other values."""
    kinds = set(map(type, cells))
    if kinds <= {int, float, bool}:
        return list(map(repr, cells))
    texts = [cell for cell in dict.fromkeys(cells) if type(cell) is str and cell]
    quoted = bool(texts) and _converted(texts) != texts
    spelt = {None: "", "": ""} | {text: spell_text(text, quoted) for text in texts}
    if kinds <= {str, type(None)}:
        return list(map(spelt.__getitem__, cells))
    return [spelt[cell] if cell is None or type(cell) is str else _other(cell) for cell in cells]


def _other(cell: Any) -> str:
    return repr(cell) if isinstance(cell, (int, float)) else spell_text(str(cell), False)


def read_delimited(path: Path) -> tuple[dict[str, SheetColumn], int | None]:
    """Give the columns, and the place of the first header that is marked."""
    texts = read_columns(path, None, convert=False)
    text = path.read_bytes().decode("utf-8-sig")
    if _SEMICOLON_IN_HEADER.match(text):  # a spreadsheet has saved it, maybe with decimal commas
        return dict(read_columns(path, None, convert=True)), None
    cells = _raw_cells(text)
    header = [cell for _, (_, cell) in zip(texts, cells, strict=False)]
    marks = [
        i for i, cell in enumerate(header) if cell[:1] == '"' and not _SPECIAL.search(cell[1:-1])
    ]
    if marks and list(texts)[marks[0]].startswith("#"):  # another program quoted everything
        return {name: _column(column, False) for name, column in texts.items()}, None
    filled = {place for place, column in enumerate(texts.values()) if _has_text(column)}
    quoted = set()
    for place, cell in cells:
        if not filled:
            break
        if place in filled and cell.strip('"'):
            filled.remove(place)
            if cell.startswith('"'):
                quoted.add(place)
    pairs = enumerate(texts.items())
    columns = {name: _column(column, place in quoted) for place, (name, column) in pairs}
    return columns, marks[0] if marks else None


def _has_text(texts: Any) -> bool:
    return any(listed(texts[:100])) or any(listed(texts))


def _column(texts: Any, quoted: bool) -> SheetColumn:
    """Give the values for a list of texts, or for Arrow's column of them."""

    def values(cells: list[str]) -> list[Any]:
        return as_text(cells) if quoted else _converted(as_text(cells))

    if isinstance(texts, list):
        return values(texts)
    numbers = None if quoted else plain_numbers(texts)
    if numbers is None or (numbers.type == "double" and _has_integers(texts)):
        return Repeats.of(texts).changed(values)
    return numbers


def _has_integers(texts: Any) -> bool:
    import pyarrow.compute as pc

    return bool(pc.any(pc.ascii_is_decimal(pc.ascii_ltrim(texts, "-"))).as_py())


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
        return typed_column(texts)


def _literal(text: str) -> int | float:
    if text in _TRUTHS:
        return _TRUTHS[text]
    number = int(text) if text.lstrip("-").isdigit() else float(text)
    if repr(number) != text or number != number:
        raise ValueError(text)
    return number
