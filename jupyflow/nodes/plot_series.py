"""A table's lines as the series of a plot: their places, their means and their legend."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import pandas as pd

import jupyflow as jf
from jupyflow.nodes import plot_style as style
from jupyflow.nodes.table_columns import Floats, Names, as_numbers, column_in, columns_in
from jupyflow.nodes.table_groups import Groups, aggregated

if TYPE_CHECKING:
    from matplotlib.figure import Figure


def series_of(frame: pd.DataFrame, by: Names) -> Groups:
    groups = Groups.of(frame, columns_in(frame, by))
    style.check_count(groups, style.MAX_SERIES, "series")
    return groups


def coloured(series: Groups, *arrays: Any) -> Iterator[tuple[Any, ...]]:
    """Give each series' colour, and its part of each array."""
    return zip(style.colours(series.count), *map(series.parts, arrays), strict=True)


def numbers_or_none(column: "pd.Series[Any]") -> Floats | None:
    try:
        return as_numbers(column)
    except jf.InputError:
        return None


def along(axes: Any, frame: pd.DataFrame, name: str) -> Any:
    """Give each line's place along the bottom. Names get places in natural order."""
    column = frame[header := column_in(frame, name)]
    if column.dtype.kind == "M":
        axes.tick_params("x", labelrotation=30)
        return column.dt.tz_localize(None).to_numpy()
    if (numbers := numbers_or_none(column)) is not None:
        return numbers
    names = Groups.of(frame, [header])
    style.name_ticks(axes.xaxis, names.names(), style.SIZE[0] - 0.8)
    return names.codes


def means(x: Any, y: Floats) -> tuple[Any, Floats, Floats | None]:
    """Give the places in order, the mean at each and, if some have several values, the spread."""
    if (x[1:] > x[:-1]).all():
        return x, y, None
    codes, places = pd.factorize(x, sort=True)
    if codes.min() < 0:
        codes, y = codes[codes >= 0], y[codes >= 0]
    mean = aggregated(y, codes, len(places), "mean")
    return places, mean, aggregated(y, codes, len(places), "std") if len(places) < len(y) else None


def finished(axes: Any, series: Groups, handles: list[Any], log_x: bool, log_y: bool) -> "Figure":
    if log_x:
        axes.set_xscale("log", nonpositive="mask")
    if log_y:
        axes.set_yscale("log")
    figure: Figure = axes.figure
    if series.by and handles:
        style.add_legend(figure, handles, series.names(), series.by)
    return figure
