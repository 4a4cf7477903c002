"""What nodes take as a table, and how they find its columns and read them as numbers."""

from collections.abc import Mapping, Sequence
from functools import lru_cache
from typing import Any, TypeAlias

import numpy as np
import pandas as pd
from numpy.typing import NDArray

import jupyflow as jf
from jupyflow.messages import listing, suggestion
from jupyflow.sheets import as_annotation, header_for, meaning

Tabular: TypeAlias = pd.DataFrame | jf.Rows | Mapping[str, Any] | Sequence[Any]
Names: TypeAlias = str | list[str] | None
Label: TypeAlias = str | float | None
Floats: TypeAlias = NDArray[np.float64]
Mask: TypeAlias = NDArray[np.bool_]
Factorized: TypeAlias = tuple[NDArray[np.intp], list[Any]]

GAPS = frozenset({"NA", "N/A", "n/a", "#N/A", "NaN", "nan"})


def as_frame(table: Tabular) -> pd.DataFrame:
    """Give a table as a DataFrame, with a group's annotations or a named index as columns."""
    if isinstance(table, pd.DataFrame):
        return _flat(table)
    if isinstance(table, jf.Rows | jf.Table):
        frame = table.to_frame()
        # A frame that was made for one plate may say so itself.
        again = [
            name
            for name in frame.columns.tolist()
            if str(name).startswith("value.")
            and name[6:] in frame.columns
            and frame[name].equals(frame[name[6:]])
        ]
        return _spelt_once(frame.drop(columns=again) if again else frame)
    if isinstance(table, Mapping):
        is_line = all(np.ndim(cell) == 0 for cell in table.values())
        return pd.DataFrame([table] if is_line else dict(table))
    if isinstance(table, list | tuple):
        if table and all(isinstance(item, pd.DataFrame) for item in table):
            return stacked(list(map(_flat, table)))
        are_lines = all(isinstance(item, Mapping) for item in table)
        return pd.DataFrame(list(table) if are_lines else {"value": list(table)})
    if isinstance(table, np.ndarray | pd.Series) and table.ndim == 1:
        return _flat(pd.DataFrame({"value": table}))
    raise jf.InputError(
        f"This takes a DataFrame or a group, not a {type(table).__name__}.\n"
        "To make one table of all rows: .group(). For a file: table.read"
    )


def _flat(frame: pd.DataFrame) -> pd.DataFrame:
    if frame.columns.nlevels > 1:
        names = [".".join(filter(None, map(str, name))) for name in frame.columns]
        frame = frame.set_axis(names, axis="columns")
    if not frame.columns.is_unique:
        twice = frame.columns[frame.columns.duplicated()][0]
        raise jf.InputError(f"The table has two columns named {twice!r}. Rename one.")
    if type(frame.index) is pd.RangeIndex and frame.index.name is None:
        return frame
    if frame.index.names == [None] and frame.index.dtype.kind in "iu":
        return frame
    return frame.reset_index(drop=all(name in frame.columns for name in frame.index.names))


def stacked(frames: list[pd.DataFrame]) -> pd.DataFrame:
    # The types of an empty frame are often only pandas' defaults, which would spoil the others.
    filled = [frame for frame in frames if len(frame.index)] or frames
    return _spelt_once(pd.concat(filled, ignore_index=True))


def _spelt_once(frame: pd.DataFrame) -> pd.DataFrame:
    """Join the columns that several files spelt in another case, under the first spelling."""
    firsts: dict[str, Any] = {}
    for name in frame.columns.tolist():
        first = firsts.setdefault(str(name).casefold(), name)
        if first is not name and not (frame[first].notna() & frame[name].notna()).any():
            frame[first] = frame[first].combine_first(frame.pop(name))
    return frame


def renumbered(frame: pd.DataFrame) -> pd.DataFrame:
    """Number the lines of a frame that was just made."""
    frame.index = pd.RangeIndex(len(frame.index))
    return frame


def column_in(frame: pd.DataFrame, name: str) -> Any:
    """Give the header that a name stands for, whatever its case."""
    if name in frame.columns:
        return name
    header = header_for(name, frame.columns)
    if header is None:
        headers = list(map(str, frame.columns))
        raise jf.InputError(
            f"The table has no column {name!r}.{suggestion(str(name), headers)}\n"
            f"Its columns are: {listing(headers, 30)}"
        )
    return header


def columns_in(frame: pd.DataFrame, names: Names) -> list[Any]:
    """Find one column, several or none. A text that is no header may list them with commas."""
    if isinstance(names, str):
        whole = "," not in names or header_for(names, frame.columns) is not None
        names = [name for name in ([names] if whole else names.split(",")) if name]
    return list(dict.fromkeys([column_in(frame, name) for name in names or ()]))


def numbers_in(frame: pd.DataFrame, name: str) -> Floats:
    return as_numbers(frame[column_in(frame, name)])


def as_numbers(column: "pd.Series[Any]") -> Floats:
    """Read a column as floats, with NaN for blanks. Text such as `01` counts as its number."""
    if column.dtype.kind in "biuf":
        if isinstance(column.dtype, np.dtype):
            return np.asarray(column.values, float)
        return column.to_numpy(float, na_value=np.nan)
    codes, distinct = factorized(column)
    numbers = list(map(number_for, distinct))
    if None in numbers:
        raise jf.InputError(
            f"The column {column.name!r} must hold numbers, but has "
            f"{distinct[numbers.index(None)]!r}.\n"
            "Empty such cells, or leave their lines out with table.select."
        )
    return np.array([*numbers, np.nan], float)[codes]


def number_for(cell: Any) -> float | None:
    """Read a cell where a number is called for. `NA`, as R and others write a gap, is NaN."""
    value = meant(cell)
    if value is None or value in GAPS:
        return np.nan
    try:
        return None if "_" in str(value) else float(value)
    except (TypeError, ValueError):
        return None


def factorized(column: "pd.Series[Any]") -> Factorized:
    """Give each line's place among the distinct values, or -1 for a blank, and those values."""
    cells: Any = column.values if column.dtype.kind in "biufO" else column.array
    try:
        codes, distinct = pd.factorize(cells)
    except TypeError:
        raise jf.InputError(
            f"The column {column.name!r} must hold single values, not arrays or lists."
        ) from None
    return codes, distinct.tolist()


@lru_cache(maxsize=2**14, typed=True)
def meant(value: Any) -> Any:
    """Give what a cell counts as: `"01"` is 1, and an empty text is a blank."""
    try:
        return meaning(as_annotation(value))
    except TypeError:
        return value


def equal_to(column: Factorized, values: Sequence[Any], any_case: bool = False) -> Mask:
    """Find the lines that count as one of some values."""
    codes, distinct = column
    if any_case:
        distinct, values = (
            [cell.strip().casefold() if isinstance(cell, str) else cell for cell in cells]
            for cells in (distinct, values)
        )
    wanted = set()
    for value in values:
        # Where a column has both "01" and "1", each stands for itself.
        exact = isinstance(value, str) and value and value in distinct
        wanted.add(("text", value) if exact else meant(value))
    fits = [("text", cell) in wanted or meant(cell) in wanted for cell in distinct]
    if sum(fits) == 1 and None not in wanted:
        return np.equal(codes, fits.index(True))  # several times as fast as looking each line up
    return np.array([*fits, None in wanted])[codes]


def with_column(frame: pd.DataFrame, name: str, values: Any) -> pd.DataFrame:
    """Give a frame with one column added or replaced."""
    if not name or not name.strip():
        raise jf.InputError("The new column needs a name.")
    result = frame.copy(deep=False)
    result[name] = values
    return result
