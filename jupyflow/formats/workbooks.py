"""Excel files in which text is never a formula, and numbers keep every digit."""

import datetime
import math
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from jupyflow.data.errors import counted
from jupyflow.formats.misfits import Misfit

_PROPERTY = "jupyflow"
_PART = 250  # characters; Excel cuts a property after 255
_MOST_LINES, _MOST_COLUMNS, _MOST_CHARACTERS = 1_048_575, 16_384, 32_767
_NOT_IN_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")


def write_workbook(path: Path, columns: Mapping[str, list[Any]], note: str = "") -> None:
    """Write columns of cells as one worksheet, with a note among the file's properties."""
    import openpyxl
    from openpyxl.cell import WriteOnlyCell
    from openpyxl.packaging.custom import StringProperty
    from openpyxl.styles import Font
    from openpyxl.utils import get_column_letter

    _check(columns)
    book = openpyxl.Workbook(write_only=True)
    # Appending one by one would compare each name with all before it.
    book.custom_doc_props.props = [
        StringProperty(
            name=f"{_PROPERTY}.{at:09}" if at else _PROPERTY, value=note[at : at + _PART]
        )
        for at in range(0, len(note), _PART)
    ]
    sheet = book.create_sheet("table")
    sheet.freeze_panes = "A2"
    for place, (name, cells) in enumerate(columns.items(), 1):
        width = max(len(str(cell)) for cell in [name, *cells[:100]])
        sheet.column_dimensions[get_column_letter(place)].width = min(max(width + 2, 9), 40)

    def cell_of(value: Any) -> Any:
        text, kind = _stored(value)
        if kind is None:
            return value
        cell = WriteOnlyCell(sheet, text)
        cell.data_type = kind
        return cell

    header = list(map(cell_of, columns))
    for cell in header:
        cell.font = Font(name="Calibri", size=11, bold=True)
    sheet.append(header)
    for line in zip(*columns.values(), strict=True):
        sheet.append(list(map(cell_of, line)))
    book.save(path)


def _stored(value: Any) -> tuple[str, str | None]:
    """Give a cell's text and Excel type, or no type where openpyxl's own choice is right."""
    naive = isinstance(value, datetime.date) and getattr(value, "tzinfo", None) is None
    if value is None or isinstance(value, bool) or naive:
        return "", None
    if isinstance(value, int) or (isinstance(value, float) and math.isfinite(value)):
        return repr(value), "n"  # openpyxl would round to 16 digits
    return str(value), "s"


def _check(columns: Mapping[str, list[Any]]) -> None:
    lines = max(map(len, columns.values()), default=0)
    if lines > _MOST_LINES or len(columns) > _MOST_COLUMNS:
        raise Misfit(
            f"Excel holds {_MOST_LINES:,} lines of {_MOST_COLUMNS:,} columns, and this has "
            f"{counted(lines, 'line')} of {len(columns):,}, which .csv and .parquet can hold"
        )
    for name, cells in columns.items():
        for line, cell in enumerate([name, *cells], -1):
            if isinstance(cell, str) and (len(cell) > _MOST_CHARACTERS or _NOT_IN_XML.search(cell)):
                raise Misfit(
                    f"Excel cannot hold a text in {name!r}, which has control characters or is "
                    f"longer than {_MOST_CHARACTERS:,}",
                    line if line >= 0 else None,
                )


def workbook_note(path: Path) -> str:
    """Give the note that `write_workbook` left, or nothing."""
    import zipfile
    from xml.etree import ElementTree

    try:
        with zipfile.ZipFile(path) as archive:
            properties = ElementTree.fromstring(archive.read("docProps/custom.xml"))
    except (OSError, KeyError, zipfile.BadZipFile, ElementTree.ParseError):
        return ""  # if the file is damaged, reading its cells says so
    parts = sorted((part.get("name", ""), "".join(part.itertext())) for part in properties)
    return "".join(text for name, text in parts if name.partition(".")[0] == _PROPERTY)
