"""The verbs that change annotations: annotate, key and drop. Steps add them too, with `Row`."""

import os
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from jupyflow.data.annotations import bare, names_in
from jupyflow.data.column import BLANK, UNKNOWN, Column, Indices, aligned
from jupyflow.data.errors import MatchError
from jupyflow.data.spelling import Annotation
from jupyflow.graph.arguments import Expr, Wire
from jupyflow.graph.node import Node
from jupyflow.planning.expressions import evaluate
from jupyflow.planning.layout import FAILED, OPEN, PENDING, Layout, Undecided, any_unknown
from jupyflow.planning.lines import Sheet, find_lines, join_columns
from jupyflow.planning.scene import Scene, Unfinished
from jupyflow.planning.slots import Status
from jupyflow.planning.sources import cells_of, column_of, length_of
from jupyflow.planning.steps import Planned, same_rows, waiting_on
from jupyflow.planning.uniqueness import unique


def plan_annotate(scene: Scene, node: Node) -> Planned:
    (wire,), settings = node.args, scene.settings(node)
    layout, replace = scene.layout(wire), settings["replace"]
    if settings["table"] is not None:
        try:
            sheet = scene.once(node, "sheet", lambda: _sheet(scene, node, settings["table"]))
        except Unfinished:
            if not (layout.state <= PENDING).any():
                raise
            return waiting_on(
                [scene.whole(settings["table"])], _unjoined(layout, settings), same_rows(wire)
            )
        sheet, on = join_columns(scene, node, layout, sheet, settings["on"], replace)
        if not on and settings["on"] is None:
            return Planned(_unjoined(layout, settings), same_rows(wire))
        layout, lines = find_lines(scene, node, layout, sheet, on)
        added = {name: c.spread(lines) for name, c in sheet.columns.items() if name not in on}
        layout = _added(node, layout, added, replace)
    for name, value in settings["values"].items():
        if isinstance(value, Expr):
            codes, results = evaluate(scene, node, value, layout)
            column = column_of(results, name, node.name).spread(codes)
        else:
            column = column_of([value], name, node.name).take(np.zeros(len(layout), np.intp))
        layout = _added(node, layout.waiting_for(column.unknown), {name: column}, replace)
    return Planned(layout, same_rows(wire))


def _unjoined(layout: Layout, settings: Mapping[str, Any]) -> Layout:
    """Give the rows as far as they are known, so that a later selection can spare the others."""
    if settings["replace"]:
        identifying = {*layout.keys, *layout.pins}
        joined = identifying if settings["on"] is None else set(names_in(settings["on"]))
        replaced = [n for n in layout.columns if n not in joined or n in settings["values"]]
        if identifying.intersection(replaced):
            raise Undecided
        layout = layout.adding(dict.fromkeys(replaced, Column.coded(UNKNOWN, len(layout))))
    return layout.waiting()


def _sheet(scene: Scene, node: Node, table: Any) -> Sheet:
    if not isinstance(table, Wire):
        name = os.path.basename(table) if isinstance(table, str | os.PathLike) else "its table"
        return Sheet(name, _columns(scene, node, table))
    rows, values = scene.finished(table)
    parts = []
    for row, value in enumerate(values):
        columns = _columns(scene, node, [value] if isinstance(value, Mapping) else value)
        at = np.full(length_of(columns), row)
        parts.append({key: rows.columns[key].take(at) for key in rows.keys} | columns)
    columns = {
        name: Column.concat(
            [part.get(name) or Column.coded(BLANK, length_of(part)) for part in parts]
        )
        for name in dict.fromkeys(name for part in parts for name in part)
    }
    if "index" in rows.keys and "index" not in scene.layout(node.args[0]).columns:
        columns.pop("index", None)  # the frames' positions say nothing about these rows
    incomplete = bool((scene.layout(table).state == FAILED).any())
    return Sheet(repr(scene.graph.name_of(table)), columns, incomplete)


def _columns(scene: Scene, node: Node, table: Any) -> dict[str, Column]:
    cells = cells_of(table, node.name, scene.resolved(node.kwargs["sheet"]))
    return {bare(name): column_of(column, name, node.name) for name, column in cells.items()}


def _added(node: Node, layout: Layout, columns: Mapping[str, Column], replace: bool) -> Layout:
    taken = [name for name in columns if name in layout.columns]
    for name in taken if not replace else ():
        raise MatchError(
            f"{node.name!r} would overwrite the annotation {layout.annotations.shown(name)}.\n"
            "To allow that: replace=True"
        )
    kept = layout.without(taken, "")
    layout = layout.adding(columns).but(sweeps=kept.sweeps, pins=kept.pins)
    return unique(layout, node.name) if set(taken) & set(layout.keys) else layout


def with_step_notes(scene: Scene, node: Node, layout: Layout) -> Layout:
    """Add what the rows' steps returned in a `Row`, and leave the others' annotations open."""
    status = scene.status_of(layout)
    waiting = (status == Status.TODO) | (layout.state == PENDING)
    layout = layout.but(doubt=layout.doubt | waiting * np.int8(OPEN), extensible=True)
    rows = np.flatnonzero(status == Status.DONE)
    return with_notes(node, layout, rows, scene.notes_of(layout.slots[rows]))


def with_notes(
    node: Node, layout: Layout, rows: Indices, notes: Sequence[Mapping[str, Annotation] | None]
) -> Layout:
    """Add the annotations that the steps of some rows returned."""
    told = [note or {} for note in notes]
    columns = {}
    for name in dict.fromkeys(name for note in told for name in note):
        given = Column.of([note.get(name) for note in told])
        places = layout.absent().codes
        places[rows] = np.arange(len(rows))
        column = given.spread(places)
        if name in layout.columns:
            _check_same(node, layout, name, column)
            column = column.where(column.codes >= 0, layout.columns[name])
        columns[name] = column
    return layout.adding(columns) if columns else layout


def _check_same(node: Node, layout: Layout, name: str, column: Column) -> None:
    old, new = aligned(layout.columns[name], column)
    filled = (old >= 0) | (name in layout.keys)
    for row in np.flatnonzero((new >= 0) & filled & (old != new))[:1]:
        raise MatchError(
            f"{node.name!r} returned {name}={column[row]!r}, which would overwrite an annotation "
            f"of the row\n  {layout.annotations.label(row, [name])}\n"
            f"Give it another name, or remove the old one first: .drop({name!r})"
        )


def plan_key(scene: Scene, node: Node) -> Planned:
    (wire,) = node.args
    layout = scene.layout(wire)
    names = names_in(scene.settings(node)["names"])
    columns = {name: scene.column(node, layout, name) for name in names}
    layout = layout.waiting_for(any_unknown(list(columns.values()), len(layout)))
    return Planned(layout.adding(columns, names), same_rows(wire))


def plan_drop(scene: Scene, node: Node) -> Planned:
    (wire,) = node.args
    given = scene.layout(wire)
    names = names_in(scene.settings(node)["names"])
    for name in names:
        scene.column(node, given, name)
    layout = given.without(names, f"{node.name!r} removed it.")
    if layout.keys != given.keys:
        advice = "To merge such rows: .group(over=...). To keep one of them: .where(...)"
        layout = unique(layout, node.name, given.annotations.label, advice)
    return Planned(layout, same_rows(wire))
