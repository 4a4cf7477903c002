"""Nodes for plates: maps, well names, normalising to controls, Z', hits and dose responses.

Tables are DataFrames or groups, as in `jupyflow.nodes.table`, with a line for each well.
"""

import os
from typing import Any, Literal, TypeAlias, get_args

import numpy as np
import pandas as pd

import jupyflow as jf
from jupyflow.messages import check_choice
from jupyflow.nodes.plate_controls import controls_of, plates_of
from jupyflow.nodes.plate_curves import Doses, fit, logarithms
from jupyflow.nodes.plate_wells import named_well, wells_in
from jupyflow.nodes.table_columns import (
    Label,
    Names,
    Tabular,
    as_frame,
    column_in,
    columns_in,
    equal_to,
    factorized,
    numbers_in,
    renumbered,
    with_column,
)
from jupyflow.nodes.table_groups import Groups
from jupyflow.sheets import read_plate_map, row_letters, well_position

Method: TypeAlias = Literal["percent", "fold", "difference", "z", "robust z"]


@jf.node(family="plates")
def read_map(
    path: str | os.PathLike[str],
    name: str = "treatment",
    sheet: str | list[str] | None = None,
    sheets_are: Literal["plates", "annotations"] = "plates",
    blank: Label = None,
    wells: Literal["names", "letters", "numbers"] = "names",
) -> pd.DataFrame:
    """Read a plate map, as a line for each well that `annotate` can join.

    A map is a grid with letters down its side and numbers along its top, a bare grid that has just
    the shape of a plate, or a list with a column of wells. Several grids on one sheet are named by
    their corners or titles: `Plate 1` and `Plate 2`, or `compound` and `dose`.

    Parameters
    ----------
    path
        A CSV, TSV, Excel or Parquet file.
    name
        The column for what a grid holds.
    sheet
        One worksheet, or a list. By default all that are not hidden, empty or notes.
    sheets_are
        With several worksheets, each is a plate, whose name goes in the column `plate`, or each is
        an annotation of the same wells, such as `compound` and `dose`.
    blank
        What an empty cell stands for, such as `DMSO`. It fills the column `name` if there is one,
        and otherwise all columns of text.
    wells
        Wells are named as in `B03`. `letters` adds the columns `row` (B) and `column` (3), and
        `numbers` adds them as 2 and 3, for files that are named in those ways.

    Examples
    --------
    >>> path = getfixture("tmp_path") / "map.csv"
    >>> _ = path.write_text(",1,2\\nA,,taxol")
    >>> read_map(path, blank="DMSO")
      well treatment
    0  A01      DMSO
    1  A02     taxol
    """
    check_choice("sheets_are", sheets_are, ("plates", "annotations"))
    check_choice("wells", wells, ("names", "letters", "numbers"))
    columns = read_plate_map(path, name, sheet or None, sheets_are == "plates")
    if blank is not None:
        texts = [header for header, cells in columns.items() if str in map(type, cells)]
        for header in [name] if name in columns else texts:
            columns[header] = [blank if cell is None else cell for cell in columns[header]]
    if wells != "names":
        places: list[Any] = list(map(well_position, columns["well"]))
        columns = {h: cells for h, cells in columns.items() if h.lower() not in ("row", "column")}
        columns["row"] = [row_letters(row) if wells == "letters" else row for row, _ in places]
        columns["column"] = [column for _, column in places]
    return pd.DataFrame({header: _column(cells) for header, cells in columns.items()})


def _column(cells: list[Any]) -> Any:
    """Keep whole numbers whole beside blanks, since they often are names."""
    return pd.array(cells, "Int64") if set(map(type, cells)) == {int, type(None)} else cells


@jf.node(family="plates")
def well_name(well: str | int, column: str | int | None = None) -> str:
    """Name a well with capitals and two digits.

    Parameters
    ----------
    well
        The well, as in `b3`, `B03` or `r02c03`. With `column`, its row: letters or a number.
    column
        Its column, from 1.

    Examples
    --------
    >>> well_name("b3"), well_name("B", "03"), well_name(27, 48)
    ('B03', 'B03', 'AA48')
    """
    return named_well(well) if column is None else named_well(well, column)


@jf.node(family="plates")
def name_wells(table: Tabular, source: Names = None, name: str = "well") -> pd.DataFrame:
    """Give a table a column of wells that are named as in `B03`.

    Parameters
    ----------
    table
        A DataFrame or a group.
    source
        A column of wells in any spelling, or the two columns with their rows and columns.
        By default `well`, or else `row` and `column`.
    name
        The new column. It replaces one of that name.

    Examples
    --------
    >>> name_wells({"Row": ["A", "B"], "Column": [1, 12]})
      Row  Column well
    0   A       1  A01
    1   B      12  B12
    """
    frame = as_frame(table)
    return with_column(frame, name, wells_in(frame, source))


@jf.node(family="plates")
def normalise(
    table: Tabular,
    column: str = "value",
    controls: str = "treatment",
    negative: Label = "DMSO",
    positive: Label = None,
    method: Method = "percent",
    by: Names = None,
    name: str = "normalised",
) -> pd.DataFrame:
    """Put each well's value on the scale of its own plate's controls.

    Parameters
    ----------
    table
        A DataFrame or a group, with a line for each well.
    column
        The measurement.
    controls
        The column that tells which wells are controls.
    negative
        What it says for a negative control. An empty text stands for blanks.
    positive
        What it says for a positive control. Only `percent` needs them.
    method
        `percent` is 0 at the mean of the negative controls and 100 at that of the positive ones.
        `fold` divides by the negative mean, `difference` subtracts it, and `z` then divides by the
        negative controls' standard deviation. `robust z` takes their median and 1.4826 MAD instead.
    by
        The columns that tell plates apart. By default `plate` or `barcode`, if the table has one.
        An empty list pools all plates.
    name
        The new column.

    Examples
    --------
    >>> wells = {"treatment": ["DMSO", "max", "taxol"], "value": [2, 10, 8]}
    >>> normalise(wells, positive="max")["normalised"].tolist()
    [0.0, 100.0, 75.0]
    """
    check_choice("method", method, get_args(Method))
    if method == "percent" and positive is None:
        raise jf.InputError(
            'A percentage needs positive controls: positive="...".\n'
            'With negative controls alone, method is "fold", "difference", "z" or "robust z".'
        )
    frame = as_frame(table)
    plates = plates_of(frame, by)
    labels = [negative, positive] if method == "percent" else [negative]
    low, *high = controls_of(plates, column, controls, labels, least=2 if method[-1] == "z" else 1)
    zero = low.summary("median" if method == "robust z" else "mean")
    if method == "percent":
        unit = (high[0].summary("mean") - zero) / 100
    elif method in ("z", "robust z"):
        unit = low.summary("std") if method == "z" else low.robust_std()
    elif method == "fold":
        zero, unit = np.zeros(plates.count), zero
    else:
        unit = np.ones(plates.count)
    usable = np.isfinite(unit) & (abs(unit) > 1e-15 * abs(zero) * (method != "difference"))
    for plate in np.flatnonzero(~usable)[:1] if len(frame.index) else ():
        raise jf.InputError(
            f"The controls of {plates.label(plate)} set no scale for {column!r}: "
            f"{method!r} would divide by {round(unit[plate], 12):g}.\n"
            "Check the plate map, or leave that plate out."
        )
    values = (numbers_in(frame, column) - zero[plates.codes]) / unit[plates.codes]
    return with_column(frame, name, values)


@jf.node(family="plates")
def z_prime(
    table: Tabular,
    column: str = "value",
    controls: str = "treatment",
    negative: Label = "DMSO",
    positive: Label = "positive",
    by: Names = None,
    robust: bool = False,
) -> pd.DataFrame:
    """Judge each plate by how far its controls lie apart. Above 0.5 is a good assay.

    Z' is 1 - 3 (positive std + negative std) / abs(positive mean - negative mean).

    Parameters
    ----------
    table
        A DataFrame or a group, with a line for each well.
    column
        The measurement.
    controls
        The column that tells which wells are controls.
    negative
        What it says for a negative control. An empty text stands for blanks.
    positive
        What it says for a positive control. A plate needs two of each.
    by
        The columns that tell plates apart. By default `plate` or `barcode`, if the table has one.
        An empty list pools all plates.
    robust
        Take medians for the means, and 1.4826 MAD for the samples' standard deviations.

    Returns
    -------
    pandas.DataFrame
        A line for each plate: `z_prime`, and each control's centre, `_std` and `_n`.

    Examples
    --------
    >>> wells = {"treatment": ["DMSO"] * 3 + ["positive"] * 3, "value": [1, 2, 3, 31, 32, 33]}
    >>> z_prime(wells)["z_prime"].tolist()
    [0.8]
    """
    plates = plates_of(as_frame(table), by)
    found = {}
    both = controls_of(plates, column, controls, [negative, positive], least=2)
    for kind, wells in zip(("negative", "positive"), both, strict=True):
        found[kind] = wells.summary("median" if robust else "mean")
        found[f"{kind}_std"] = wells.robust_std() if robust else wells.summary("std")
        found[f"{kind}_n"] = wells.counts
    spread = found["negative_std"] + found["positive_std"]
    with np.errstate(divide="ignore", invalid="ignore"):
        score = 1 - 3 * spread / abs(found["positive"] - found["negative"])
    return pd.DataFrame(plates.keys() | {"z_prime": score} | found, copy=False)


@jf.node(family="plates")
def hits(
    table: Tabular,
    column: str = "normalised",
    above: float | None = None,
    below: float | None = None,
    controls: str = "treatment",
    leave_out: str | float | list[str | float] | None = None,
) -> pd.DataFrame:
    """List the lines that pass a limit, the furthest past it first.

    Parameters
    ----------
    table
        A DataFrame or a group.
    column
        The score.
    above
        A hit is higher than this.
    below
        Or it is lower than this.
    controls
        The column that tells which wells are controls.
    leave_out
        What it says for wells that never count, such as the positive controls.

    Examples
    --------
    >>> wells = {"treatment": ["a", "b", "c", "max"], "normalised": [60, 5, 90, 100]}
    >>> hits(wells, above=50, leave_out="max")
      treatment  normalised
    0         c          90
    1         a          60
    """
    if above is None and below is None:
        raise jf.InputError("A hit needs a limit: above=..., below=... or both.")
    if above is not None and below is not None and below > above:
        raise jf.InputError(
            f"Every value is above {above} or below {below}. For a range, use table.select."
        )
    frame = as_frame(table)
    scores = numbers_in(frame, column)
    high, low = np.inf if above is None else above, -np.inf if below is None else below
    lines = np.flatnonzero((scores > high) | (scores < low))
    if leave_out is not None:
        labels = leave_out if isinstance(leave_out, list | tuple) else [leave_out]
        kinds = factorized(frame[column_in(frame, controls)].take(lines))
        lines = lines[~equal_to(kinds, labels, any_case=True)]
    scores = scores[lines]
    with np.errstate(invalid="ignore"):
        order = np.argsort(np.fmin(high - scores, scores - low), kind="stable")
    return renumbered(frame.take(lines[order]))


@jf.node(family="plates")
def fit_dose_response(
    table: Tabular,
    dose: str = "dose",
    response: str = "value",
    by: Names = None,
    bottom: float | None = None,
    top: float | None = None,
    doses_are: Doses = "concentrations",
) -> pd.DataFrame:
    """Fit a four-parameter logistic curve for each compound.

    The response is bottom + (top - bottom) / (1 + (ec50 / dose) ** hill). For a curve that falls,
    `hill` is negative and `ec50` is the IC50. A dose may be 0, and blanks are left out.

    Parameters
    ----------
    table
        A DataFrame or a group, with a line for each well.
    dose
        The column of doses.
    response
        The measurement.
    by
        The columns that tell curves apart, such as `compound`. By default there is one curve.
    bottom
        Fixes the lower level, as at 0 for a percentage.
    top
        Fixes the upper level.
    doses_are
        `logarithms` takes doses as they are: logarithms to base 10, or the steps of a dilution
        series. `ec50` is then on that scale too.

    Returns
    -------
    pandas.DataFrame
        A line for each curve: `ec50`, its 95% confidence interval from `ec50_low` to `ec50_high`,
        `hill`, `bottom`, `top`, `r2`, `n` and `note`. The numbers are blank with "too few doses",
        "does not level off" or "no response" (no better than a level line, by an F-test at 5%).
        "outside the doses" marks an `ec50` that is extrapolated.

    Examples
    --------
    >>> doses = np.array([0, 0.1, 1, 3, 10, 100])
    >>> curve = fit_dose_response({"dose": doses, "value": 100 * doses / (doses + 2)})
    >>> curve[["ec50", "hill", "top"]].round(3)
       ec50  hill    top
    0   2.0   1.0  100.0
    """
    frame = as_frame(table)
    groups = Groups.of(frame, columns_in(frame, by))
    x, y = logarithms(frame, dose, doses_are), numbers_in(frame, response)
    curves = [fit(xs, ys, bottom, top) for xs, ys in zip(*map(groups.parts, (x, y)), strict=True)]
    found = {
        field: np.array([getattr(curve, field) for curve in curves], float)
        for field in ("middle", "margin", "hill", "bottom", "top", "r2")
    }
    middle, margin = found.pop("middle"), found.pop("margin")
    middles = np.array([middle, middle - margin, middle + margin])
    with np.errstate(over="ignore"):
        ec50 = middles if doses_are == "logarithms" else 10**middles
    columns = (
        groups.keys() | dict(zip(("ec50", "ec50_low", "ec50_high"), ec50, strict=True)) | found
    )
    columns["n"] = np.array([curve.n for curve in curves], int)
    columns["note"] = [curve.note or None for curve in curves]
    return pd.DataFrame(columns, copy=False)
