"""Nodes that draw a table: lines, points, histograms, boxes, heat maps, plates and dose responses.

Each takes a DataFrame or a group, as in `jupyflow.nodes.table`, and gives a matplotlib figure that
pyplot does not know of. `write` saves it as PNG, SVG or PDF.
"""

import math
from typing import TYPE_CHECKING, Annotated, Any, Literal

import numpy as np
from annotated_types import Ge, Le

import jupyflow as jf
from jupyflow.nodes import plot_style as style
from jupyflow.nodes.plate_controls import plates_of
from jupyflow.nodes.plate_curves import Curve, Doses, fit, logarithms
from jupyflow.nodes.plate_wells import wells_in
from jupyflow.nodes.plot_plates import MAX_PLATES, draw_plates, kinds_by_well, well_places
from jupyflow.nodes.plot_series import along, coloured, finished, means, numbers_or_none, series_of
from jupyflow.nodes.plot_style import new_figure as new_figure
from jupyflow.nodes.table_columns import (
    Names,
    Tabular,
    as_frame,
    column_in,
    columns_in,
    numbers_in,
)
from jupyflow.nodes.table_groups import Groups, Statistic, aggregated, crossed, summarised

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_MAX_BINS = 10_000


@jf.node(family="plot")
def line(
    table: Tabular,
    x: str,
    y: str = "value",
    by: Names = None,
    log_x: bool = False,
    log_y: bool = False,
    title: str | None = None,
) -> "Figure":
    """Draw a line through the values, from left to right.

    Parameters
    ----------
    table
        A DataFrame or a group.
    x
        The column along the bottom: numbers, dates or names.
    y
        The values. Several at one `x` show as their mean, with a band of one standard deviation.
    by
        The columns that tell lines apart.
    log_x
        Use a logarithmic scale along the bottom.
    log_y
        Use a logarithmic scale for the values.
    title
        A heading.

    Examples
    --------
    >>> line({"hour": [2, 1, 1], "value": [9, 3, 5]}, "hour").axes[0].lines[0].get_xydata().tolist()
    [[1.0, 4.0], [2.0, 9.0]]
    """
    frame = as_frame(table)
    values, series = numbers_in(frame, y), series_of(frame, by)
    axes = style.new_axes(x, y, title)
    places = along(axes, frame, x)
    handles = []
    for colour, xs, ys in coloured(series, places, values):
        at, mean, std = means(xs, ys)
        handles += axes.plot(at, mean, color=colour, marker="o" if len(at) <= 30 else "", ms=4)
        if std is not None:
            axes.fill_between(at, mean - std, mean + std, color=colour, alpha=0.2, linewidth=0)
    return finished(axes, series, handles, log_x, log_y)


@jf.node(family="plot")
def scatter(
    table: Tabular,
    x: str,
    y: str = "value",
    by: Names = None,
    log_x: bool = False,
    log_y: bool = False,
    title: str | None = None,
) -> "Figure":
    """Draw a point for each line of a table.

    Parameters
    ----------
    table
        A DataFrame or a group.
    x
        The column along the bottom: numbers, dates or names.
    y
        The values.
    by
        The columns that set the colour.
    log_x
        Use a logarithmic scale along the bottom.
    log_y
        Use a logarithmic scale for the values.
    title
        A heading.

    Examples
    --------
    >>> scatter({"area": [30, 50], "mean": [7, 9]}, "area", "mean").axes[0].get_ylabel()
    'mean'
    """
    frame = as_frame(table)
    values, series = numbers_in(frame, y), series_of(frame, by)
    axes = style.new_axes(x, y, title)
    places, many = along(axes, frame, x), len(values) > style.MANY_POINTS
    look = {"ms": 2, "alpha": 0.3, "rasterized": True} if many else {"ms": 5, "alpha": 0.75}
    handles = [
        axes.plot(xs, ys, "o", color=colour, mew=0, **look)[0]
        for colour, xs, ys in coloured(series, places, values)
    ]
    figure = finished(axes, series, handles, log_x, log_y)
    for mark in figure.legends[0].get_lines() if figure.legends else ():
        mark.set(alpha=1, markersize=6)
    return figure


@jf.node(family="plot")
def histogram(
    table: Tabular,
    column: str = "value",
    by: Names = None,
    bins: Annotated[int, Ge(1), Le(_MAX_BINS)] = 30,
    log_x: bool = False,
    log_y: bool = False,
    title: str | None = None,
) -> "Figure":
    """Draw how often values occur.

    Parameters
    ----------
    table
        A DataFrame or a group.
    column
        The values. Blanks and infinities are left out.
    by
        The columns that tell histograms apart. All have the same bins.
    bins
        The number of bins.
    log_x
        Make the bins equally wide on a logarithmic scale, for the values above 0.
    log_y
        Use a logarithmic scale for the counts.
    title
        A heading.

    Examples
    --------
    >>> histogram([1, 1, 2, 9], bins=2).axes[0].patches[0].get_data().values.tolist()
    [3, 1]
    """
    if not isinstance(bins, int | np.integer) or not 1 <= bins <= _MAX_BINS:
        raise jf.InputError(f"bins is a whole number from 1 to {_MAX_BINS:,}, not {bins!r}.")
    frame = as_frame(table)
    values, series = numbers_in(frame, column), series_of(frame, by)
    with np.errstate(divide="ignore", invalid="ignore"):
        values = np.log10(values) if log_x else values
    finite = values[np.isfinite(values)]
    ends = (finite.min(), finite.max()) if finite.size else (0, 1)
    axes = style.new_axes(column, "count", title)
    axes.yaxis.get_major_locator().set_params(integer=True)
    handles = []
    for colour, part in coloured(series, values):
        counts, edges = np.histogram(part, bins, ends)
        look = {"facecolor": (colour, 0.3 if series.count > 1 else 0.6), "edgecolor": colour}
        edges = 10**edges if log_x else edges
        handles.append(axes.stairs(counts, edges, fill=True, linewidth=1, **look))
    return finished(axes, series, handles, log_x, log_y)


@jf.node(family="plot")
def box(
    table: Tabular,
    column: str = "value",
    by: Names = None,
    log_y: bool = False,
    title: str | None = None,
) -> "Figure":
    """Draw the median and quartiles of each group, with whiskers of up to 1.5 times the box.

    Parameters
    ----------
    table
        A DataFrame or a group.
    column
        The values. All show as points or, if a box has over 100, those beyond the whiskers.
    by
        The columns that tell boxes apart.
    log_y
        Use a logarithmic scale.
    title
        A heading.

    Examples
    --------
    >>> figure = box({"drug": ["b", "a", "a"], "value": [5, 1, 2]}, by="drug")
    >>> [name.get_text() for name in figure.axes[0].get_xticklabels()]
    ['a', 'b']
    """
    frame = as_frame(table)
    values, groups = numbers_in(frame, column), series_of(frame, by)
    parts = [part[np.isfinite(part)] for part in groups.parts(values)]
    width = min(max(1.5 + 0.35 * groups.count, 4), 16)
    axes = style.new_axes(", ".join(map(str, groups.by)), column, title, (width, 4))
    (colour,) = style.colours(1)
    points = {"marker": "o", "ms": 3.5, "mew": 0, "mfc": "0.2", "alpha": 0.6, "linestyle": ""}
    few = max(map(len, parts), default=0) <= 100
    if parts:
        axes.boxplot(
            parts,
            positions=range(len(parts)),
            widths=0.6,
            patch_artist=True,
            manage_ticks=False,
            showcaps=False,
            showfliers=not few,
            boxprops={"facecolor": (colour, 0.3), "edgecolor": colour},
            whiskerprops={"color": colour},
            medianprops={"color": colour, "linewidth": 2},
            flierprops=points | {"rasterized": len(values) > style.MANY_POINTS},
        )
        axes.set_xlim(-0.6, len(parts) - 0.4)
    if parts and few:
        # Steps of the golden ratio spread points evenly, and alike each time.
        aside = [
            n + 0.4 * ((np.arange(len(p)) * 0.618 + 0.5) % 1 - 0.5) for n, p in enumerate(parts)
        ]
        axes.plot(np.concatenate(aside), np.concatenate(parts), **points)
    style.name_ticks(axes.xaxis, groups.names(), width - 0.8)
    return finished(axes, groups, [], False, log_y)


@jf.node(family="plot")
def heat_map(
    table: Tabular,
    rows: str | list[str],
    columns: Names = None,
    values: str = "value",
    statistic: Statistic = "mean",
    colours: str = "viridis",
    low: float | None = None,
    high: float | None = None,
    title: str | None = None,
) -> "Figure":
    """Draw a grid of colours, with a cell for each row and column.

    Parameters
    ----------
    table
        A DataFrame or a group.
    rows
        The columns whose values run down the side.
    columns
        The columns whose values run along the bottom. Without them the table is taken as wide, and
        each of its other columns of numbers is drawn.
    values
        The column that sets the colour. A cell with no value is grey.
    statistic
        How to merge several lines for one cell.
    colours
        A colour map of matplotlib, such as `magma` or `RdBu_r`.
    low
        The value at the start of the colours. By default the lowest.
    high
        The value at their end. By default the highest.
    title
        A heading.

    Examples
    --------
    >>> long = {"drug": ["a", "a", "b"], "hour": [1, 2, 1], "value": [5, 6, 7]}
    >>> heat_map(long, "drug", "hour").axes[0].images[0].get_array().tolist()
    [[5.0, 6.0], [7.0, None]]
    """
    frame = as_frame(table)
    down, across = (Groups.of(frame, columns_in(frame, names)) for names in (rows, columns))
    if across.by:
        names = across.names()
        cells = crossed(down, across, frame[column_in(frame, values)], statistic)
    else:
        wide = {n: c for n, c in frame.items() if n not in down.by and c.dtype.kind in "biuf"}
        names = list(map(str, wide))
        found = [summarised(column, down.codes, down.count, statistic) for column in wide.values()]
        cells = np.reshape(found, (len(names), down.count)).T
    size = (min(max(3 + 0.3 * len(names), 5), 14), min(max(1.5 + 0.25 * down.count, 3), 12))
    x, y = (", ".join(map(str, groups.by)) for groups in (across, down))
    axes = style.new_axes(x, y, title, size)
    figure: Figure = axes.figure
    if cells.size:
        scale = style.colour_scale(cells, colours, low, high)
        drawn = axes.imshow(cells, aspect="auto", interpolation="nearest", **scale)
        name = values if statistic == "mean" else f"{statistic} of {values}"
        style.add_colour_bar(figure, drawn, axes, name)
    axes.set_frame_on(False)
    axes.tick_params(length=0)
    style.name_ticks(axes.xaxis, names, size[0] - 2)
    style.name_ticks(axes.yaxis, down.names())
    return figure


@jf.node(family="plot")
def plate(
    table: Tabular,
    column: str = "value",
    well: Names = None,
    by: Names = None,
    size: Literal[6, 12, 24, 48, 96, 384, 1536] | None = None,
    colours: str = "viridis",
    low: float | None = None,
    high: float | None = None,
    title: str | None = None,
) -> "Figure":
    """Draw each plate with its wells in colour, on one scale.

    Parameters
    ----------
    table
        A DataFrame or a group.
    column
        Numbers, of which several in one well show as their mean, or names such as treatments.
        A well with no value is a grey dot.
    well
        The column of wells, or the two with their rows and columns. By default `well`, or else
        `row` and `column`.
    by
        The columns that tell plates apart. By default `plate` or `barcode`, if the table has one.
    size
        The number of wells. By default 96, or the next size that holds them all.
    colours
        A colour map of matplotlib for numbers, such as `magma` or `RdBu_r`.
    low
        The value at the start of the colours. By default the lowest.
    high
        The value at their end. By default the highest.
    title
        A heading.

    Examples
    --------
    >>> wells = plate({"well": ["A2", "P24"], "value": [5, 7]}).axes[0].collections[0].get_array()
    >>> len(wells), wells[:3].tolist()
    (384, [None, 5.0, None])
    """
    frame = as_frame(table)
    plates = plates_of(frame, by)
    style.check_count(plates, MAX_PLATES, "plates")
    places, shape = well_places(wells_in(frame, well), size)
    cells, count = plates.codes * math.prod(shape) + places, max(plates.count, 1) * math.prod(shape)
    header = column_in(frame, column)
    numbers = numbers_or_none(frame[header])
    if numbers is None:
        kinds = series_of(frame, [header])
        values, scale, marks, names = kinds_by_well(kinds, cells, count)
    else:
        values = aggregated(numbers, cells, count, "mean")
        scale = style.colour_scale(values, colours, low, high)
    figure, drawn = draw_plates(plates, shape, values.reshape(-1, math.prod(shape)), scale)
    if numbers is None:
        style.add_legend(figure, marks, names, [column])
    else:
        style.add_colour_bar(figure, drawn[0], figure.axes, column)
    if title:
        figure.suptitle(title, parse_math=False)
    return figure


@jf.node(family="plot")
def dose_response(
    table: Tabular,
    dose: str = "dose",
    response: str = "value",
    by: Names = None,
    bottom: float | None = None,
    top: float | None = None,
    doses_are: Doses = "concentrations",
    title: str | None = None,
) -> "Figure":
    """Draw the mean and standard deviation at each dose, and the curve that fits them.

    The curves are those of `plates.fit_dose_response`. A dose of 0 stands left of the others.

    Parameters
    ----------
    table
        A DataFrame or a group, with a line for each well.
    dose
        The column of doses.
    response
        The measurement.
    by
        The columns that tell curves apart, such as `compound`.
    bottom
        Fixes the lower level, as at 0 for a percentage.
    top
        Fixes the upper level.
    doses_are
        `logarithms` takes doses as they are: logarithms to base 10, or the steps of a series.
    title
        A heading.

    Examples
    --------
    >>> doses = np.array([0, 0.1, 1, 3, 10, 100])
    >>> figure = dose_response({"dose": doses, "value": 100 * doses / (doses + 2)})
    >>> figure.legends[0].get_texts()[0].get_text()
    'EC50 = 2'
    """
    frame = as_frame(table)
    x, y, series = (
        logarithms(frame, dose, doses_are),
        numbers_in(frame, response),
        series_of(frame, by),
    )
    given = x[np.isfinite(x)]
    start, end = (given.min(), given.max()) if given.size else (0, 0)
    zero = math.floor(start - 0.6)
    placed: Any = (lambda at: at) if doses_are == "logarithms" else (lambda at: np.power(10.0, at))
    smooth = np.linspace(start, end, 100)
    axes = style.new_axes(dose, response, title)
    handles, names = [], []
    for name, (colour, xs, ys) in zip(series.names(), coloured(series, x, y), strict=True):
        curve = fit(xs, ys, bottom, top)
        at, mean, std = means(np.maximum(xs, zero), ys)
        handles += axes.plot(placed(at), mean, "o", color=colour, ms=5)
        if std is not None:
            bars = np.column_stack([mean - std, mean + std, np.full(len(at), np.nan)])
            axes.plot(placed(at).repeat(3), bars.ravel(), color=colour, linewidth=1)
        axes.plot(placed(smooth), curve.at(smooth), color=colour)
        names.append(f"{name}{': ' * bool(name)}{_verdict(curve, placed)}")
    if doses_are == "concentrations":
        _dose_axis(axes, zero, end, bool(np.isneginf(x).any()))
    style.add_legend(axes.figure, handles, names, series.by)
    return axes.figure  # type: ignore[no-any-return]


def _dose_axis(axes: Any, zero: int, end: float, has_zero: bool) -> None:
    """Mark the powers of ten as plain numbers, and the power that stands for no dose as 0."""
    from matplotlib import ticker

    powers = range(zero + 1, math.ceil(end) + 1, max(math.ceil((end - zero) / 9), 1))
    ticks = {10.0**zero: "0"} if has_zero else {}
    ticks |= {10.0**power: f"{10.0**power:g}" for power in powers}
    axes.set_xscale("log")
    if len(powers) > 1 or has_zero:
        axes.xaxis.set_major_locator(ticker.FixedLocator(list(ticks)))
        axes.xaxis.set_major_formatter(ticker.FixedFormatter(list(ticks.values())))
        axes.xaxis.set_minor_locator(ticker.NullLocator())


def _verdict(curve: Curve, placed: Any) -> str:
    if curve.note:
        return f"EC50 {curve.note}" if math.isfinite(curve.middle) else curve.note
    rounded = float(f"{placed(curve.middle):.3g}")
    return f"{'EC50' if curve.hill > 0 else 'IC50'} = {rounded:g}"
