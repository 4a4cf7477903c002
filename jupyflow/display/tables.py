"""A table as plain text and as static HTML, from its first and last rows alone."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from html import escape
from itertools import islice
from typing import Any

import numpy as np
import pandas as pd

from jupyflow.data.annotations import Annotations
from jupyflow.data.column import UNKNOWN, Column
from jupyflow.data.errors import counted
from jupyflow.data.kinds import fields_of, is_record, unwrapped
from jupyflow.data.spreading import beside
from jupyflow.display.grids import Strip, grid_html, grid_text
from jupyflow.display.style import page
from jupyflow.display.summaries import one_line, scrubbed, summary
from jupyflow.display.thumbnails import Gallery

_WHOLE = 32  # rows; a longer table shows its ends
_END = 5
_FIELDS = 24
_FAILURES = 5


@dataclass(frozen=True)
class Failure:
    """A step that failed. `row` is its label, as in `#plate=P1  #well=B07`."""

    node: str
    row: str
    message: str
    traceback: str = ""


@dataclass(frozen=True, slots=True)
class _Cell:
    text: str
    numeric: bool | None = None  # None goes with either
    picture: str = ""


_EMPTY, _NONE = _Cell(""), _Cell("None")


def table_text(
    annotations: Annotations,
    values: Sequence[Any],
    notes: Sequence[str] = (),
    failures: Sequence[Failure] = (),
) -> str:
    """Show a table as text that is the same on every run and machine."""
    lines = grid_text(_strips(annotations, values, None), _gap(annotations))
    lines += [_size(annotations, failures), *map(scrubbed, notes)]
    for failure in failures[:_FAILURES]:
        message = scrubbed(_clipped(failure.message, 500)).replace("\n", "\n    ")
        where = f" on {scrubbed(failure.row)}" if failure.row else ""
        lines.append(f"  {failure.node!r} failed{where}: {message}")
    if len(failures) > _FAILURES:
        lines.append(f"  {_more(failures)}")
    return "\n".join(lines).encode("utf-8", "backslashreplace").decode()


def table_html(
    annotations: Annotations,
    values: Sequence[Any],
    notes: Sequence[str] = (),
    failures: Sequence[Failure] = (),
    title: str = "",
    footer: str = "",
) -> str:
    """Show a table as HTML that needs no kernel, with thumbnails of images and figures."""
    hidden = f"… {counted(len(annotations) - 2 * _END, 'more row')} …"
    parts = [grid_html(_strips(annotations, values, Gallery()), _gap(annotations), hidden)]
    parts += [f'<div class="jf-note">{escape(note)}</div>' for note in notes]
    parts += map(failure_html, failures[:_FAILURES])
    if len(failures) > _FAILURES:
        parts.append(f'<div class="jf-box jf-problem">{_more(failures)}</div>')
    return page(title, _size(annotations, failures), "".join(parts), footer)


def _gap(annotations: Annotations) -> int | None:
    return _END if len(annotations) > _WHOLE else None


def _size(annotations: Annotations, failures: Sequence[Failure]) -> str:
    size = counted(len(annotations), "row")
    return f"{size}, {counted(len(failures), 'failed step')}" if failures else size


def _more(failures: Sequence[Failure]) -> str:
    return f"… and {len(failures) - _FAILURES:,} more, in .errors"


def _clipped(text: str, length: int) -> str:
    return text if len(text) <= length else f"{text[: length // 2]} … {text[-length // 2 :]}"


def failure_html(failure: Failure, opened: bool = False) -> str:
    line = (
        f'<b>{escape(failure.node)}</b><span class="jf-row">{escape(failure.row)}</span>'
        f'<span class="jf-message">{escape(scrubbed(_clipped(failure.message, 500)))}</span>'
    )
    if not failure.traceback:
        return f'<div class="jf-box jf-problem">{line}</div>'
    traceback = f"<pre>{escape(_clipped(failure.traceback, 8000))}</pre>"
    marks = 'class="jf-box jf-problem"' + " open" * opened
    return f"<details {marks}><summary>{line}</summary>{traceback}</details>"


def _strips(
    annotations: Annotations, values: Sequence[Any], gallery: Gallery | None
) -> list[Strip]:
    length = len(annotations)
    rows = [*range(length)] if length <= _WHOLE else [*range(_END), *range(length - _END, length)]
    of_values = value_strips(annotations, values, rows, gallery)
    return [*annotation_strips(annotations, rows).values(), *of_values.values()]


def annotation_strips(annotations: Annotations, rows: Sequence[int]) -> dict[str, Strip]:
    """Give the annotations of some rows as they are shown, by name."""
    strips = {}
    for name in annotations.names:
        key = name in annotations.keys
        cells = [_annotation(annotations.columns[name], row, key) for row in rows]
        strips[name] = _strip(annotations.shown(name), cells, "jf-key" if key else "jf-plain")
    return strips


def whole_strip(
    heading: str, values: Sequence[Any], rows: Sequence[int], gallery: Gallery
) -> Strip:
    """Give some rows' values in one column, even if they have fields. Row -1 is a blank."""
    cells = [_EMPTY if row < 0 else _cell(loaded(values, row), gallery) for row in rows]
    return _strip(heading, cells, "")


def loaded(values: Sequence[Any], row: int) -> Any:
    """Give a row's value, or a few words in its place if the file that held it is gone."""
    try:
        return values[row]
    except Exception as error:
        return f"(cannot be loaded: {type(error).__name__})"


def _annotation(column: Column, row: int, key: bool) -> _Cell:
    value = column[row]
    if value is None:
        return _Cell("?") if column.codes[row] == UNKNOWN else _EMPTY
    # Keys tell rows apart, so they keep more digits.
    return _Cell(f"{value:.12g}", True) if key and isinstance(value, float) else _cell(value, None)


def _cell(value: Any, gallery: Gallery | None) -> _Cell:
    if value is None:
        return _NONE
    if isinstance(value, str | bool):
        return _Cell(summary(value), False)
    if isinstance(value, int | float) or isinstance(unwrapped(value), np.number):
        return _Cell(summary(value), True)
    return _Cell(summary(value), False, gallery.picture(value) if gallery else "")


def _cells(values: Sequence[Any], row: int, gallery: Gallery | None) -> dict[str, _Cell]:
    """Reduce a row's value to what is shown of it, so that only one value is held at a time."""
    value = loaded(values, row)
    long = isinstance(value, pd.Series) and (len(value) > _FIELDS or value.index.dtype.kind != "O")
    if long or not is_record(type(value)):
        return {"value": _cell(value, gallery)}
    fields = value if isinstance(value, Mapping) else fields_of(value)
    cells = {str(name): _cell(fields[name], gallery) for name in islice(fields, _FIELDS)}
    if len(fields) > _FIELDS:
        cells["…"] = _Cell(f"{len(fields) - _FIELDS:,} more")
    return cells


def value_strips(
    annotations: Annotations, values: Sequence[Any], rows: Sequence[int], gallery: Gallery | None
) -> dict[str, Strip]:
    """Give some rows' values as they are shown: as `value`, or by the names of their fields."""
    lines = [_cells(values, row, gallery) for row in rows]
    if any("value" not in line for line in lines):  # among records, None is a line of blanks
        lines = [{} if line == {"value": _NONE} else line for line in lines]
    names = list(dict.fromkeys(name for line in lines for name in line)) or ["value"]
    if len(names) > _FIELDS:
        names = [*names[:_FIELDS], "…"]
    return {
        heading: _strip(heading, [line.get(name, _EMPTY) for line in lines], "")
        for name, heading in zip(names, beside(names, annotations.names), strict=True)
    }


def _strip(heading: str, cells: list[_Cell], style: str) -> Strip:
    numeric = {cell.numeric for cell in cells} - {None} == {True}
    texts, pictures = [cell.text for cell in cells], [cell.picture for cell in cells]
    return Strip(one_line(scrubbed(heading)), texts, numeric, style, pictures)
