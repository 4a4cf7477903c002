"""Nodes for tables: reading, merging, selecting, computing, summarising and pivoting.

Each takes a DataFrame or a group, whose annotations become columns, and gives a new DataFrame.
A column is found whatever its case.
"""

import os
from typing import Any, Literal

import numpy as np
import pandas as pd

import jupyflow as jf
from jupyflow.messages import check_choice, listing
from jupyflow.nodes.table_columns import (
    GAPS,
    Names,
    Tabular,
    as_frame,
    column_in,
    columns_in,
    renumbered,
    stacked,
    with_column,
)
from jupyflow.nodes.table_expressions import chosen, evaluate
from jupyflow.nodes.table_groups import Groups, Statistic, crossed, ranks, summarised
from jupyflow.nodes.table_joins import partners
from jupyflow.sheets import header_for, read_frame, typed


@jf.node(family="table")
def read(path: str | os.PathLike[str], sheet: str | None = None) -> pd.DataFrame:
    """Read a CSV, TSV, Excel or Parquet file, as `flow.table` does.

    Among numbers, `NA`, `N/A` and `NaN` are blanks.

    Parameters
    ----------
    path
        The file.
    sheet
        The worksheet, if a workbook has several.

    Examples
    --------
    >>> path = getfixture("tmp_path") / "doses.csv"
    >>> _ = path.write_text("well;dose\\nA01;0,5")
    >>> read(path)
      well  dose
    0  A01   0.5
    """
    frame = read_frame(path, sheet or None, _gaps)
    if any(name.startswith("#") for name in frame.columns.tolist()):
        frame.columns = frame.columns.str.removeprefix("#")
    return frame


def _gaps(cells: list[Any]) -> list[Any]:
    """Make numbers of a column that is text only since it has `NA` or `NaN` for its gaps."""
    gaps = GAPS.intersection(cells) if str in map(type, cells) else ()
    if not gaps:
        return cells
    rest = [None if cell in gaps else cell for cell in cells]
    numbers = typed(rest) if set(map(type, rest)) <= {str, type(None)} else rest
    return (
        numbers
        if set(map(type, numbers)) - {type(None)} in ({int}, {float}, {int, float})
        else cells
    )


@jf.node(family="table")
def merge_rows(table: Tabular, other: Tabular | None = None) -> pd.DataFrame:
    """Make one table of a group's rows, or put one table below another.

    Parameters
    ----------
    table
        A group, whose annotations become columns, a list of DataFrames, or one DataFrame.
    other
        More lines. Columns that only one of the two has are blank in the other's lines.

    Examples
    --------
    >>> areas = jf.Workflow().values({"A1": 30, "A2": 45}, key="well")
    >>> areas.group().then(merge_rows).run().values[0]
      well  value
    0   A1     30
    1   A2     45
    """
    frame = as_frame(table)
    if other is None:
        return renumbered(frame.copy(deep=False))
    below = as_frame(other)
    if not below.columns.equals(frame.columns):
        lacking = frame.columns.difference(below.columns, sort=False)
        below = below.rename(
            columns=lambda name: name if name in frame else header_for(name, lacking) or name
        )
    return stacked([frame, below])


@jf.node(family="table")
def merge_columns(
    left: Tabular,
    right: Tabular,
    on: Names = None,
    unmatched: Literal["error", "skip", "keep"] = "error",
    suffix: str = "_2",
) -> pd.DataFrame:
    """Add to each line of one table the columns of its line in another.

    Parameters
    ----------
    left
        The table whose lines the result has, in their order.
    right
        A table with at most one line for each of them. Its unused lines are left out.
    on
        The columns that must agree, such as `label`: by default, all that both have.
        `01` agrees with 1, and `a1` with `A01`. An empty list pairs lines by position.
    unmatched
        A left line with no partner is an error, is left out, or is kept with blanks.
    suffix
        Goes after the name of a right column that the left table has too.

    Examples
    --------
    >>> merge_columns({"label": [1, 2], "mean": [9, 8]}, {"label": [2, 1], "mean": [4, 3]}, "label")
       label  mean  mean_2
    0      1     9       3
    1      2     8       4
    """
    check_choice("unmatched", unmatched, ("error", "skip", "keep"))
    ours, theirs = as_frame(left), as_frame(right)
    if on is None or on == "":
        pairs = [(name, header_for(name, theirs.columns)) for name in ours.columns.tolist()]
        pairs = [pair for pair in pairs if pair[1] is not None]
        if not pairs:
            raise jf.MatchError(
                f"The tables have no column in common.\n  Left: {listing(ours.columns)}\n"
                f"  Right: {listing(theirs.columns)}\nTo pair their lines by position: on=[]"
            )
    else:
        pairs = list(zip(columns_in(ours, on), columns_in(theirs, on), strict=True))
    lines = partners(ours, theirs, pairs, needed=unmatched == "error")
    if unmatched == "skip":
        ours, lines = ours.take(np.flatnonzero(lines >= 0)), lines[lines >= 0]
    joined, added = {name for _, name in pairs}, {}
    for header, column in theirs.items():
        if header not in joined:
            name = header
            while name in ours.columns or name in added:
                name = f"{name}{suffix or '_2'}"
            added[name] = column.array.take(lines, allow_fill=True)
    beside = pd.DataFrame(added, index=ours.index, copy=False)
    return renumbered(pd.concat([ours, beside], axis="columns"))


@jf.node(family="table")
def select(table: Tabular, where: str | None = None, columns: Names = None) -> pd.DataFrame:
    """Keep some lines, some columns, or both.

    Parameters
    ----------
    table
        A DataFrame or a group.
    where
        A condition, such as ``area > 30 and `cell type` != 'dead'``. By default all lines stay.
    columns
        The columns, in the order that they get. By default all stay.

    Examples
    --------
    >>> select({"label": [1, 2, 3], "cell area": [20, 45, 60]}, "`cell area` > 30", "label")
       label
    0      2
    1      3
    """
    frame = as_frame(table)
    kept = frame[names] if (names := columns_in(frame, columns)) else frame
    if not where:
        return renumbered(kept.copy(deep=False))
    return renumbered(kept.take(np.flatnonzero(chosen(frame, where))))


@jf.node(family="table")
def sort(table: Tabular, by: str | list[str], descending: bool = False) -> pd.DataFrame:
    """Put the lines in natural order, with `A2` before `A10` and blanks last.

    Parameters
    ----------
    table
        A DataFrame or a group.
    by
        The columns to sort by. Lines that are equal in them keep their order.
    descending
        Put the highest first.

    Examples
    --------
    >>> sort({"well": ["A10", "A2"]}, "well")
      well
    0   A2
    1  A10
    """
    frame = as_frame(table)
    keys = [_sort_key(frame[name], descending) for name in reversed(columns_in(frame, by))]
    return renumbered(frame.take(np.lexsort(keys) if keys else np.arange(len(frame))))


def _sort_key(column: "pd.Series[Any]", descending: bool) -> Any:
    if isinstance(column.dtype, np.dtype) and column.dtype.kind in "biuf":
        values = column.to_numpy()
        return values if not descending else -values if values.dtype.kind == "f" else ~values
    places, count = ranks(column)
    places = np.where(places < count, count - 1 - places, count) if descending else places
    return places.astype(np.min_scalar_type(count))  # NumPy sorts short integers fastest


@jf.node(family="table")
def compute(table: Tabular, name: str, expression: str) -> pd.DataFrame:
    """Work out a column from the others.

    Parameters
    ----------
    table
        A DataFrame or a group.
    name
        The new column. It replaces one of that name.
    expression
        Such as `mean / ring_mean`, `log10(dose)` or `'big' if area > 90 else 'small'`.
        A name with spaces goes in backticks.

    Examples
    --------
    >>> compute({"inside": [6, 9], "around": [2, 2]}, "ratio", "inside / around")
       inside  around  ratio
    0       6       2    3.0
    1       9       2    4.5
    """
    frame = as_frame(table)
    return with_column(frame, name, evaluate(frame, expression))


@jf.node(family="table")
def summarise(
    table: Tabular,
    columns: Names = None,
    by: Names = None,
    statistic: Statistic | list[Statistic] = "mean",
) -> pd.DataFrame:
    """Reduce the lines to one, or to one for each well, dose or other group.

    Parameters
    ----------
    table
        A DataFrame, or a group. Of a group, the annotations that are constant within each line of
        the result stay, and a row with an empty DataFrame is still there, with `n` = 0.
    columns
        The columns to summarise. By default those with numbers, apart from annotations.
    by
        The columns that make the groups. Blanks form a group of their own.
    statistic
        One, or a list, with which the results are named as in `area_mean`. Blanks are left out.
        `std`, `sem` and `cv` (std / mean) are those of a sample.

    Returns
    -------
    pandas.DataFrame
        The groups in natural order, with their number of lines as `n` (or `n_2`, if that is taken).

    Examples
    --------
    >>> summarise({"well": ["A1", "A1", "A2"], "area": [20, 40, 60]}, by="well")
      well  n  area
    0   A1  2  30.0
    1   A2  1  60.0
    """
    frame = as_frame(table)
    keys = columns_in(frame, by)
    notes = table.annotations if isinstance(table, jf.Rows) else None
    described = {*keys, *(() if notes is None else notes.columns)}
    measured = columns_in(frame, columns) or [
        name
        for name, cells in frame.items()
        if name not in described and cells.dtype.kind in "biuf"
    ]
    if notes is not None and set(keys) <= set(notes.columns):
        result, codes, count = _keys_of_members(frame, notes, keys, measured)
    else:
        groups = Groups.of(frame, keys)
        result, codes, count = groups.keys(), groups.codes, groups.count
    statistics = [statistic] if isinstance(statistic, str) else statistic
    found = {}
    for name in measured:
        for kind in statistics:
            plain = isinstance(statistic, str) and name not in result
            found[name if plain else f"{name}_{kind}"] = summarised(frame[name], codes, count, kind)
    size = "n"
    while size in found or size in result:
        size += "_2"
    return pd.DataFrame(result | {size: np.bincount(codes, minlength=count)} | found, copy=False)


def _keys_of_members(
    frame: pd.DataFrame, notes: pd.DataFrame, keys: list[Any], measured: list[Any]
) -> tuple[dict[Any, Any], Any, int]:
    """Make the groups from a group's members, of which some may have no lines."""
    groups = Groups.of(notes, keys)
    result = groups.keys()
    for name, column in notes.items() if len(notes) else ():
        if name not in keys and name not in measured:
            codes = pd.factorize(column.array)[0]
            if np.array_equal(codes[groups.samples][groups.codes], codes):
                result[name] = column.array.take(groups.samples)
    if not keys:
        return result, np.zeros(len(frame), np.intp), 1
    lines = pd.DataFrame({name: result[name] for name in keys}, copy=False)
    return result, partners(frame, lines, [(key, key) for key in keys], True), groups.count


@jf.node(family="table")
def pivot(
    table: Tabular,
    rows: str | list[str],
    columns: str | list[str],
    values: str = "value",
    statistic: Statistic | None = None,
) -> pd.DataFrame:
    """Spread a long table into a wide one, with a column for each stain, plate or the like.

    Parameters
    ----------
    table
        A DataFrame or a group.
    rows
        The columns whose values make the lines.
    columns
        The column whose values become the headers.
    values
        The column that fills the cells. A cell with no line is blank.
    statistic
        How to merge several lines for one cell. Without it, they are an error.

    Examples
    --------
    >>> long = {"well": ["A1", "A1", "A2"], "stain": ["dna", "gfp", "dna"], "value": [1, 2, 3]}
    >>> pivot(long, "well", "stain")
      well  dna  gfp
    0   A1  1.0  2.0
    1   A2  3.0  NaN
    """
    frame = as_frame(table)
    down, across = (Groups.of(frame, columns_in(frame, names)) for names in (rows, columns))
    cells = crossed(down, across, frame[column_in(frame, values)], statistic)
    keys = down.keys()
    headers = pd.Index([name or values for name in across.names()])
    if not headers.is_unique or any(name in headers for name in keys):
        raise jf.InputError(
            f"The values of {listing(across.by)} would give two columns one name: "
            f"{listing([*keys, *headers])}"
        )
    wide = pd.DataFrame(cells, columns=headers, copy=False)
    return pd.concat([pd.DataFrame(keys, wide.index, copy=False), wide], axis="columns")
