"""Drawing plates as they lie on the bench, with a coloured circle for each well."""

import math
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

import jupyflow as jf
from jupyflow.nodes.plot_style import EMPTY, colours, new_figure
from jupyflow.nodes.table_columns import Floats
from jupyflow.nodes.table_groups import Groups, Indices, aggregated
from jupyflow.sheets import PLATES, row_letters, well_position

if TYPE_CHECKING:
    from matplotlib.figure import Figure

MAX_PLATES = 64


def well_places(wells: Any, size: int | None) -> tuple[Indices, tuple[int, int]]:
    """Give each line's place on the plate, row by row, and the plate's shape."""
    codes, names = pd.factorize(wells)
    positions = list(map(well_position, names.tolist()))
    rows, columns = np.array(positions, np.intp).reshape(-1, 2).T - 1
    for shape in PLATES:
        wanted = math.prod(shape) >= 96 if size is None else math.prod(shape) == size
        if wanted and (rows < shape[0]).all() and (columns < shape[1]).all():
            return (rows * shape[1] + columns)[codes], shape
    raise jf.InputError(f"The wells do not fit on a plate with size={size!r}.")


def draw_plates(
    plates: Groups, shape: tuple[int, int], values: Floats, scale: dict[str, Any]
) -> tuple["Figure", list[Any]]:
    """Draw a panel for each line of `values`, and give the wells of each."""
    from matplotlib.collections import EllipseCollection

    rows, columns = shape
    across = len(values) if len(values) <= 3 else math.ceil(math.sqrt(len(values)))
    down = math.ceil(len(values) / across)
    width = (5.0 if len(values) == 1 else 3.3) * (1.3 if columns > 12 else 1)
    figure = new_figure((across * width + 0.9, down * (0.68 * width + 0.5)), "compressed")
    y, x = np.divmod(np.arange(rows * columns), columns)
    step = math.ceil(columns / 24)
    drawn, names = [], plates.names()
    for n, cells in enumerate(values):
        axes = figure.add_subplot(down, across, n + 1, aspect="equal", frameon=False)
        widths = np.where(np.isfinite(cells), 0.88, 0.35)  # grey alone could pass for a value
        wells = EllipseCollection(
            widths,
            widths,
            0,
            units="xy",
            offsets=np.column_stack([x, y]),
            offset_transform=axes.transData,
            facecolors=EMPTY,
            linewidths=0,
            **scale,
        )
        wells.set_array(np.ma.masked_invalid(cells))
        drawn.append(axes.add_collection(wells, autolim=False))
        axes.set(xlim=(-0.5, columns - 0.5), ylim=(rows - 0.5, -0.5))
        small = "small" if columns <= 12 else "x-small"
        axes.tick_params(length=0, labelsize=small, labeltop=True, labelbottom=False)
        axes.set_xticks(range(0, columns, step), map(str, range(1, columns + 1, step)))
        axes.set_yticks(range(0, rows, step), map(row_letters, range(1, rows + 1, step)))
        if plates.by and plates.count:
            says_so = names[n].casefold().startswith(str(plates.by[0]).casefold())
            axes.set_title(
                names[n] if says_so else plates.label(n), fontsize="medium", parse_math=False
            )
    return figure, drawn


def kinds_by_well(kinds: Groups, cells: Any, count: int) -> tuple[Floats, Any, Any, list[str]]:
    """Give each well's kind as a number, the colours of those, and their marks and names."""
    from matplotlib.colors import ListedColormap, Normalize
    from matplotlib.lines import Line2D

    names = [name for name in kinds.names() if name != "(blank)"]
    codes = np.where(kinds.codes < len(names), kinds.codes, np.nan)
    values = aggregated(codes, cells, count, "min")
    if (values < aggregated(codes, cells, count, "max")).any():
        raise jf.InputError(
            f"A well has several values of {kinds.by[0]!r}. Tell the plates apart with by=..."
        )
    shades = colours(len(names))
    cmap = ListedColormap(shades).with_extremes(bad=EMPTY)
    marks = [Line2D([], [], color=colour, marker="o", linestyle="") for colour in shades]
    return values, {"cmap": cmap, "norm": Normalize(-0.5, len(names) - 0.5)}, marks, names
