"""A table as one sheet: its annotations, with `#` before the keys, and then its values."""

import json
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from jupyflow.data.annotations import Annotations, bare
from jupyflow.data.column import Column, Indices, objects
from jupyflow.data.columnwise import Repeats, listed
from jupyflow.data.errors import InputError
from jupyflow.data.kinds import described, distinct_names, fields_of, figure_of, is_group, is_record
from jupyflow.data.sheets import read_sheet
from jupyflow.data.spreading import beside, cells_of, constant_cells, exact_series, spread
from jupyflow.formats.atomic import replacing
from jupyflow.formats.columnar import read_parquet
from jupyflow.formats.delimited import read_delimited
from jupyflow.formats.lazy import Lazy
from jupyflow.formats.misfits import Misfit, check_version
from jupyflow.formats.sheets import write_sheet
from jupyflow.formats.workbooks import workbook_note

VERSION = 1
_PREFIX = "value."


def save_sheet(path: Path, annotations: Annotations, values: Sequence[Any]) -> None:
    """Write the lines that `to_frame` gives."""
    rows = None
    try:
        laid = spread(constant_cells(values) or _checked(values))
        rows = laid.rows
        lines = annotations if rows is None else annotations.take(rows)
        columns = {lines.shown(name): _exact(lines.columns[name]) for name in lines.names}
        headers = _headers(list(laid.columns), lines.names)
        columns.update(zip(headers, laid.columns.values(), strict=True))
        layout = {"version": VERSION, "values": laid.shape, "columns": len(headers)}
        layout |= {} if rows is None else _lineless(annotations, rows)
        # With no spaces, which a spreadsheet could strip from the ends of the note's parts.
        note = json.dumps(layout, separators=(",", ":")).replace(" ", r"\u0020")
        plain = _usual_start(list(columns)) == len(lines.names)
        with replacing(path) as hidden:
            write_sheet(hidden, columns, note, marked=() if plain else headers)
    except Misfit as misfit:
        line = misfit.line
        row = (
            "" if line is None else f" in {annotations.label(line if rows is None else rows[line])}"
        )
        raise InputError(
            f"{path} cannot be saved: {misfit}{row}.\n"
            f"A folder holds arrays, lists, figures and groups too: .save({path.stem!r})"
        ) from None


def _lineless(annotations: Annotations, rows: Indices) -> dict[str, Any]:
    """Note the rows whose frames are empty. A line for one would pass for a measurement."""
    empty = np.flatnonzero(np.bincount(rows, minlength=len(annotations)) == 0)
    cells = {name: column.take(empty).tolist() for name, column in annotations.columns.items()}
    return {"empty": {"rows": empty.tolist(), "annotations": cells}} if len(empty) else {}


def _checked(values: Sequence[Any]) -> Iterator[Any]:
    """Refuse a table of images at its first row, rather than after loading all of them."""
    for row, value in enumerate(values):
        if not isinstance(value, int | float | str | pd.DataFrame):
            fields = fields_of(value) if is_record(type(value)) else {"value": value}
            for name, field in fields.items():
                if type(field) not in (int, float, str) and _is_large(field):
                    raise Misfit(f"a cell cannot hold {described(field)}, as {name!r} is", row)
        yield value


def _is_large(value: Any) -> bool:
    return bool(getattr(value, "ndim", 0)) or is_group(value) or figure_of(value) is not None


def _exact(column: Column) -> "pd.Series[Any]":
    """Give annotations with their own types: a blank does not turn integers into floats."""
    levels = column.levels.values
    whole = column.levels.numeric and column.codes.min(initial=0) >= 0
    if whole or levels.dtype == float or pd.api.types.infer_dtype(levels) == "string":
        return column.to_series()
    return pd.Series(objects(column.tolist()), dtype=object)


def _misleads(name: str) -> bool:
    return name.startswith("#") or not name.strip()


def _headers(names: list[Any], annotations: Sequence[str]) -> list[str]:
    texts = distinct_names(map(str, names))
    return beside(texts, [*annotations, *filter(_misleads, texts)])


def _field(header: str, headers: Sequence[str], annotations: Sequence[str]) -> str:
    name = header.removeprefix(_PREFIX)
    renamed = name in annotations or _misleads(name)
    return name if renamed and name not in headers[len(annotations) :] else header


def _usual_start(headers: list[str]) -> int:
    """Tell where the values start in a sheet that does not say: at `value`, or after the keys."""
    keys = sum(header.startswith("#") for header in headers)
    return len(headers) - 1 if headers[keys:][-1:] == ["value"] else keys


def load_sheet(path: Path) -> tuple[Annotations, Sequence[Any]]:
    """Read a sheet that `save_sheet` wrote, even if a spreadsheet has saved it since."""
    columns, start, layout = _read(path)
    shape = layout.get("values")
    headers = sorted(columns, key=lambda header: not header.startswith("#"))
    keys = tuple(bare(header) for header in headers if header.startswith("#"))
    start = max(len(keys), _usual_start(headers) if start is None else start)
    length = max(
        (len(c.codes if isinstance(c, Repeats) else c) for c in columns.values()), default=0
    )
    try:
        lines = Annotations(
            length, {bare(h): _annotation(columns[h]) for h in headers[:start]}, keys
        )
    except TypeError as error:
        raise InputError(f"{path} is not a saved table: {error}.") from None
    fields = {_field(h, headers, lines.names): _series(columns[h]) for h in headers[start:]}
    if shape is None and keys and len(kept := _without_gaps(lines, fields)) < length:
        lines, length = lines.take(kept), len(kept)
        whole = (objects(listed(columns[header])) for header in headers[start:])
        fields = {n: _series(c[kept].tolist()) for n, c in zip(fields, whole, strict=True)}
    rows = _rows(lines)
    if shape == "frames" or rows.max(initial=-1) + 1 < length:
        return _unstacked(lines, fields, rows, layout.get("empty"))
    cells = {name: _scalars(column) for name, column in fields.items()}
    if shape != "records" and list(cells) == ["value"]:
        return lines, cells["value"]
    return lines, Lazy(partial(_record, cells), range(length))


def _read(path: Path) -> tuple[dict[str, Any], int | None, dict[str, Any]]:
    """Give the columns and, if the file says so, where the values start and its note."""
    columns: dict[str, Any]
    if path.suffix.lower() == ".parquet":
        columns, note = read_parquet(path)
    elif path.suffix.lower() == ".xlsx":
        note = workbook_note(path)
        columns = {h: _with_infinities(c) for h, c in read_sheet(path, convert=False).items()}
    else:
        return *read_delimited(path), {}
    if not note:
        return columns, None, {}
    layout = json.loads(note)
    check_version(path, layout.get("version"), VERSION)
    return columns, len(columns) - layout["columns"], layout


def _with_infinities(cells: list[Any]) -> list[Any]:
    """Excel has no infinity, so it stands as text among the numbers."""
    texts = {cell for cell in cells if isinstance(cell, str)}
    if texts and texts <= {"inf", "-inf"} and any(isinstance(cell, float) for cell in cells):
        return [float(cell) if isinstance(cell, str) else cell for cell in cells]
    return cells


def _annotation(cells: Any) -> Column:
    if isinstance(cells, Repeats):
        return Column.of(cells.cells).take(cells.codes)
    if isinstance(cells, list | pd.Series):
        return Column.of(cells)
    return Column.of(listed(cells) if cells.null_count else cells.to_numpy())


def _series(cells: Any) -> "pd.Series[Any]":
    if isinstance(cells, pd.Series):
        return cells
    if isinstance(cells, Repeats):
        return _series(cells.cells).take(cells.codes).reset_index(drop=True)
    if not isinstance(cells, list):
        return pd.Series(cells.to_numpy())
    blank = cells.count(None) == len(cells) > 0
    return pd.Series(np.full(len(cells), np.nan)) if blank else exact_series(cells)


def _scalars(column: "pd.Series[Any]") -> list[Any]:
    if isinstance(column.dtype, np.dtype) and column.dtype.kind in "iuf":
        return column.tolist() if column.dtype in ("int64", "float64") else list(column.to_numpy())
    return cells_of(column)


def _record(cells: dict[str, list[Any]], row: int) -> dict[str, Any]:
    return {name: column[row] for name, column in cells.items()}


def _rows(lines: Annotations) -> Indices:
    """Number the lines by their keys, in order of first appearance."""
    rows = np.zeros(len(lines), np.intp)
    for key in lines.keys:
        codes = lines.columns[key].codes + 1
        rows = pd.factorize(rows * (codes.max(initial=0) + 1) + codes)[0]
    return rows


def _without_gaps(lines: Annotations, fields: "dict[str, pd.Series[Any]]") -> Indices:
    """Leave out the lines of bare separators that a spreadsheet adds.

    One such line may be a row with blank keys and no value, and several may lie within a frame.
    """
    keyless = np.all([column.codes < 0 for column in lines.columns.values()], axis=0)
    if keyless.sum() < 2 or any(field[keyless].notna().any() for field in fields.values()):
        return np.arange(len(lines))
    return np.flatnonzero(~keyless)


def _unstacked(
    lines: Annotations, fields: "dict[str, pd.Series[Any]]", rows: Indices, empty: Any
) -> tuple[Annotations, Sequence[Any]]:
    """Make a frame of the lines that share their keys. What varies among them belongs in it."""
    first = np.unique(rows, return_index=True)[1]
    varying = {
        name: column.to_series()
        for name, column in lines.columns.items()
        if not np.array_equal(column.codes[first][rows], column.codes)
    }
    frame = pd.DataFrame(varying | fields, index=pd.RangeIndex(len(lines)), copy=False)
    members = np.split(np.argsort(rows, kind="stable"), np.cumsum(np.bincount(rows)))[:-1]
    annotations = lines.without(list(varying)).take(first)
    if empty:
        annotations, order = _with_lineless(annotations, empty["rows"], empty["annotations"])
        members = [members[row] if row < len(first) else first[:0] for row in order.tolist()]
    return annotations, Lazy(partial(_lines, frame), members)


def _with_lineless(
    found: Annotations, places: list[int], cells: dict[str, list[Any]]
) -> tuple[Annotations, Indices]:
    """Put back the rows that `_lineless` noted, unless one has been given a line since."""
    count, blanks = len(found), [None] * len(places)
    columns = {
        name: Column.concat([column, Column.of(cells.get(name, blanks))])
        for name, column in found.columns.items()
    }
    both = Annotations(count + len(places), columns, found.keys)
    missing = np.flatnonzero(_rows(both)[count:] >= count)
    before = np.minimum(np.array(places)[missing] - missing, count)
    order = np.insert(np.arange(count), before, count + missing)
    return both.take(order), order


def _lines(frame: pd.DataFrame, places: Indices) -> pd.DataFrame:
    return frame.take(places).reset_index(drop=True)
