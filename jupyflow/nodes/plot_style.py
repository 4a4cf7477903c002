"""The look that all plots share. Users' text is never read as a formula."""

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

import jupyflow as jf
from jupyflow.messages import listing, require
from jupyflow.nodes.table_columns import Floats
from jupyflow.nodes.table_groups import Groups

if TYPE_CHECKING:
    from matplotlib.figure import Figure

SIZE = (6.0, 4.0)
EMPTY = "#dddddd"
MAX_SERIES = 400
MANY_POINTS = 5000  # beyond this, points are pixels in a PDF or SVG file too
_MOST_NAMED = 36
_MOST_TICKS = 48
_LONGEST_NAME = 50


def new_figure(size: tuple[float, float] = SIZE, layout: Any = "constrained") -> "Figure":
    """Make a matplotlib figure that a notebook shows and pyplot does not keep, for a node's plot.

    Parameters
    ----------
    size
        Its width and height in inches.
    layout
        matplotlib's layout engine.

    Examples
    --------
    >>> new_figure((3, 2)).add_subplot().figure.get_size_inches().tolist()
    [3.0, 2.0]
    """
    require("matplotlib", "image")
    from jupyflow.nodes.plot_figure import Figure

    return Figure(figsize=size, layout=layout)


def new_axes(x: str, y: str, title: str | None, size: tuple[float, float] = SIZE) -> Any:
    axes = new_figure(size).add_subplot()
    axes.spines[["top", "right"]].set_visible(False)
    axes.set_xlabel(x, parse_math=False)
    axes.set_ylabel(y, parse_math=False)
    if title:
        axes.set_title(title, parse_math=False)
    return axes


def check_count(groups: Groups, most: int, what: str) -> None:
    if groups.count > most:
        raise jf.InputError(
            f"{listing(groups.by)} would make {groups.count:,} {what}, and a figure may have "
            f"{most:,}.\nSelect some first, or make a figure for each: .group(by=...)"
        )


def colours(count: int) -> list[Any]:
    """Give colours that differ: those of the style in use while they last."""
    import matplotlib

    usual = matplotlib.rcParams["axes.prop_cycle"].by_key().get("color", [])
    if count <= len(usual):
        return list(usual[:count])
    return list(matplotlib.colormaps["turbo"](np.linspace(0.03, 0.97, count)))


def _short(name: str) -> str:
    """Cut the middle out of a long name, since its end often tells it from others."""
    half = _LONGEST_NAME // 2
    return name if len(name) <= _LONGEST_NAME else f"{name[:half]}…{name[-half:]}"


def add_legend(
    figure: "Figure", handles: Sequence[Any], names: list[str], by: Sequence[Any]
) -> None:
    """Name the series right of the axes, unless there are too many to tell apart."""
    if not 0 < len(names) <= _MOST_NAMED:
        return
    columns = math.ceil(len(names) / max(int(4 * figure.get_figheight()) - 2, 1))
    # A name that starts with an underscore would be left out, so names are set afterwards.
    legend = figure.legend(
        handles,
        ["x"] * len(names),
        title=", ".join(map(str, by)),
        loc="outside right upper",
        frameon=False,
        fontsize="small",
        alignment="left",
        ncols=columns,
    )
    legend.get_title().set_parse_math(False)
    for text, name in zip(legend.get_texts(), names, strict=True):
        text.set(text=_short(name), parse_math=False)
    longest = max(len(_short(name)) for name in names)
    figure.set_figwidth(figure.get_figwidth() + columns * (0.4 + 0.06 * longest))


def name_ticks(axis: Any, names: list[str], room: float = math.inf) -> None:
    """Put names at 0, 1, 2 and so on, slanted if they need more than so many inches."""
    step = max(math.ceil(len(names) / _MOST_TICKS), 1)
    named = list(map(_short, names[::step]))
    crowded = 0.1 * (max(map(len, named), default=0) + 1) * len(named) > room
    slant = {"rotation": 45, "ha": "right", "rotation_mode": "anchor"} if crowded else {}
    axis.set_ticks(range(0, len(names), step), named, parse_math=False, **slant)


def colour_scale(values: Floats, colours: str, low: float | None, high: float | None) -> Any:
    """Map values to colours, from their extremes unless limits are given."""
    import matplotlib
    from matplotlib.colors import Normalize

    if colours not in matplotlib.colormaps:
        raise jf.InputError(f"matplotlib has no colour map {colours!r}. Try viridis or RdBu_r.")
    finite = values[np.isfinite(values)]
    ends = (finite.min(), finite.max()) if finite.size else (0, 1)
    start = ends[0] if low is None else low
    end = ends[1] if high is None else high
    if low is not None and high is not None and low >= high:
        raise jf.InputError(f"low={low} must be below high={high}.")
    start, end = (min(start, end), end) if low is None else (start, max(start, end))
    cmap = matplotlib.colormaps[colours].with_extremes(bad=EMPTY)
    return {"cmap": cmap, "norm": Normalize(start, end)}


def add_colour_bar(figure: "Figure", drawn: Any, axes: Any, name: str) -> None:
    bar = figure.colorbar(drawn, ax=axes, shrink=0.8)
    bar.set_label(name, parse_math=False)
    bar.outline.set_visible(False)
