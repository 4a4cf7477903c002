"""Finding each row's line in a sheet of annotations."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from jupyflow.data.annotations import Annotations, names_in
from jupyflow.data.column import UNKNOWN, Column, Indices, Mask
from jupyflow.data.errors import MatchError, counted, listing, suggestion
from jupyflow.data.grid import FOR_GRIDS
from jupyflow.data.header import header_for
from jupyflow.data.wells import spelt_well, well_position
from jupyflow.graph.node import Node
from jupyflow.planning.joining import Comparison, combine, distinct
from jupyflow.planning.layout import FAILED, OPEN, Layout, Undecided, any_unknown
from jupyflow.planning.mismatches import near_misses, some_rows
from jupyflow.planning.scene import Scene
from jupyflow.planning.sources import length_of


@dataclass(frozen=True)
class Sheet:
    name: str
    columns: Mapping[str, Column]
    incomplete: bool = False  # a step that would have given lines failed


def join_columns(
    scene: Scene, node: Node, layout: Layout, sheet: Sheet, on: Any, replace: bool
) -> tuple[Sheet, tuple[str, ...]]:
    """Choose the columns to join on. A header finds its annotation whatever its case.

    There are none while steps have yet to give the rows one.
    """
    chosen = names_in(on)
    folded = {name.casefold(): name for name in (*layout.columns, *chosen)}
    for name in chosen or layout.columns:
        header_for(name, sheet.columns)  # two headers that could be it are an error
    columns = {}
    for header, column in sheet.columns.items():
        name = header if header in layout.columns else folded.get(header.casefold(), header)
        columns[header if name in sheet.columns or name in columns else name] = column
    sheet = Sheet(sheet.name, columns, sheet.incomplete)
    if sheet.incomplete and not columns:
        raise Undecided
    for name in chosen:
        if name not in columns:
            raise MatchError(
                f"{node.name!r} cannot join on {name!r}, which {sheet.name} lacks."
                f"{suggestion(name, list(columns))}\nIts columns are: {listing(columns, 30)}"
            )
    if on is not None:
        return sheet, chosen
    common = tuple(name for name in layout.annotations.names if name in columns)
    if not common:
        if layout.may_gain(scene.final):
            return sheet, ()
        raise MatchError(
            f"{node.name!r} cannot join {sheet.name}, which has no column in common with its rows."
            f"\n  The rows have: {listing(map(layout.annotations.shown, layout.annotations.names))}"
            f"\n  The columns are: {listing(columns)}{FOR_GRIDS * ({'1', '2'} <= set(columns))}"
        )
    identifying = tuple(name for name in common if name in layout.keys or name in layout.pins)
    return sheet, identifying if replace and identifying else common


def find_lines(
    scene: Scene, node: Node, layout: Layout, sheet: Sheet, on: tuple[str, ...]
) -> tuple[Layout, Indices]:
    """Give each row's one line. A row that might not stay may lack one for now."""
    ours = {name: scene.column(node, layout, name) for name in on}
    theirs, size = [sheet.columns[name] for name in on], length_of(dict(sheet.columns))
    known = ~any_unknown(list(ours.values()), len(layout))
    lines, ids, twice = _lines(list(ours.values()), theirs, known, size)
    alike, loose = ids, known & (lines == UNKNOWN)
    if loose.any():
        wells = {name: _wells_alike(column) for name, column in ours.items()}
        found, alike, again = _lines([*wells.values()], [*map(_wells_alike, theirs)], loose, size)
        _check_distinct(node, layout, sheet, wells, found != UNKNOWN)
        lines, twice = np.where(loose, found, lines), twice | again
    if sheet.incomplete:
        layout = layout.marking(known & (lines == UNKNOWN), FAILED)
    sure = known & layout.sure
    if not scene.final:
        sure &= layout.doubt & OPEN == 0 if twice.any() else True
    annotations = layout.annotations.adding(ours)
    for row in np.flatnonzero(sure & twice)[:1]:
        same = alike if loose[row] else ids
        numbers = np.flatnonzero(same == same[lines[row]]) + 1
        apart = ", apart from how a well is spelt" * (len(set(ids[numbers - 1])) > 1)
        raise MatchError(
            f"{node.name!r} finds {len(numbers)} lines in {sheet.name} for the row "
            f"{annotations.label(row, on)}: numbers {listing(numbers, 4)} below the header.\n"
            f"They agree in {listing(on)}{apart}. Remove one, or join on more columns."
        )
    if (missing := sure & (lines == UNKNOWN)).any():
        lacking = annotations.take(missing)
        there = Layout.of(Annotations(size, sheet.columns, ()), np.arange(size))
        text = [
            f"{node.name!r} finds no line in {sheet.name} for {len(lacking):,} of its "
            f"{counted(int(layout.live.sum()), 'row')}, joined on {listing(on)}.",
            *(f"  {line}" for line in some_rows(lacking, on)),
            *near_misses(lacking, sheet.name, there, on),
            "Add the lines, choose the columns with on=[...], or put a .where(...) before it.",
        ]
        raise MatchError("\n".join(text))
    lines[twice] = UNKNOWN
    return layout.waiting_for(lines == UNKNOWN), lines


def _lines(
    ours: list[Column], theirs: list[Column], rows: Mask, size: int
) -> tuple[Indices, Indices, Mask]:
    """Give some rows' first lines, a number that equal lines share, and which rows have two."""
    paired, found = Comparison(ours, theirs).pairs(np.flatnonzero(rows), np.arange(size), one=True)
    lines = np.full(len(rows), UNKNOWN)
    lines[paired] = found
    ids, count = combine([column.ids() for column in theirs], size)
    return lines, ids, np.append(np.bincount(ids, minlength=count)[ids] > 1, [False, False])[lines]


def _wells_alike(column: Column) -> Column:
    """Spell `a1`, `A1` and `A01` in one way."""
    if column.levels.numeric:
        return column
    values = column.levels.values.tolist()
    spelt = [spelt_well(at) if (at := well_position(value)) else value for value in values]
    return Column.of(spelt).spread(column.codes)


def _check_distinct(
    node: Node, layout: Layout, sheet: Sheet, wells: Mapping[str, Column], respelt: Mask
) -> None:
    """Refuse to read `a1` as `A1` where only their spelling tells two rows apart."""
    if not respelt.any() or not set(wells) & set(layout.keys):
        return
    given = [layout.columns[key] for key in layout.keys]
    rows = np.flatnonzero(layout.live & ~any_unknown(given, len(layout)))
    keys = [wells.get(key, layout.columns[key]).ids()[rows] for key in layout.keys]
    _, places = distinct(*combine(keys, len(rows)))
    for at in np.flatnonzero((np.bincount(places)[places] > 1) & respelt[rows])[:1]:
        pair = "".join(f"\n  {layout.annotations.label(r)}" for r in rows[places == places[at]][:2])
        raise MatchError(
            f"{node.name!r} cannot tell whether these rows are one well or two:{pair}\n"
            f"Spell them alike, or give each its own line in {sheet.name}."
        )
