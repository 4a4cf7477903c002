"""The verbs that choose rows: where, filter, head and top."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from jupyflow.data.annotations import Annotations, bare, names_in
from jupyflow.data.column import UNKNOWN, Column, Indices, Mask, Objects, aligned, objects
from jupyflow.data.errors import GraphError, MatchError, listing, suggestion
from jupyflow.data.spelling import Annotation, as_annotation, meaning
from jupyflow.data.spreading import exact_series
from jupyflow.graph.arguments import Expr, Wire, expr
from jupyflow.graph.node import Node
from jupyflow.planning import actions
from jupyflow.planning.expressions import evaluate
from jupyflow.planning.grouping import Partition
from jupyflow.planning.joining import starts_of
from jupyflow.planning.layout import (
    FAILED,
    HOLLOW,
    MAY_GO,
    OPEN,
    PENDING,
    REMOVED,
    Layout,
    Undecided,
    any_unknown,
    is_among,
)
from jupyflow.planning.scene import Scene
from jupyflow.planning.slots import Status
from jupyflow.planning.steps import Operation, Planned, Steps, mask_of, same_rows, taken_from

_SEVERAL = (
    list,
    tuple,
    set,
    frozenset,
    range,
    np.ndarray,
    pd.Series,
    pd.Index,
    pd.api.extensions.ExtensionArray,
)


def plan_where(scene: Scene, node: Node) -> Planned:
    (wire,), settings = node.args, scene.settings(node)
    given = layout = scene.layout(wire)
    kept = np.ones(len(given), bool)
    pins = {}
    if (expression := settings["expression"]) is not None:
        expression = expression if isinstance(expression, Expr) else expr(expression)
        codes, results = evaluate(scene, node, expression, given)
        refused = np.array([*(not result for result in results), False, False])[codes]
        layout = layout.waiting_for(codes == UNKNOWN).marking(refused, REMOVED)
    for name, chosen in settings["values"].items():
        column = scene.column(node, given, name)
        values = chosen_values(node.name, name, chosen)
        _check_present(node.name, given, name, column, values)
        fits = is_among(column, values)
        if name in given.keys and not isinstance(chosen, _SEVERAL):
            pins[name] = column[int(fits.argmax())] if fits.any() else values[0]
            kept &= fits | (column.unknown & (given.state != HOLLOW))
        else:
            layout = layout.waiting_for(column.unknown).marking(~fits & ~column.unknown, REMOVED)
    if not pins:
        return Planned(layout, same_rows(wire))
    rows = np.flatnonzero(kept)
    return Planned(_pinned(layout.take(rows), pins), taken_from(wire, rows, len(given)))


def chosen_values(node: str, name: str, chosen: Any) -> list[Annotation]:
    try:
        return [as_annotation(v) for v in (chosen if isinstance(chosen, _SEVERAL) else [chosen])]
    except TypeError as error:
        raise GraphError(f"{node!r} cannot look for that {name!r}: {error}.") from None


def _check_present(
    node: str, layout: Layout, name: str, column: Column, values: list[Annotation]
) -> None:
    if (column.unknown & (layout.state <= FAILED)).any() or column.unknown.all():
        return
    have, wanted = aligned(column, Column.of(values))
    for at in np.flatnonzero(~np.isin(wanted, have))[:1]:
        there = ["(blank)" if value is None else str(value) for value in column.present()]
        raise MatchError(
            f"{node!r} finds no row with {layout.annotations.shown(name)}={values[at]!r}."
            f"{suggestion(str(values[at]), there[:1000])}\nThe rows have: {listing(there, 24)}"
        )


def _pinned(layout: Layout, pins: Mapping[str, Annotation]) -> Layout:
    columns = {**layout.columns}
    for name, value in pins.items():
        columns[name] = columns[name].where(
            ~columns[name].unknown, Column.constant(value, len(layout))
        )
    keys = tuple(key for key in layout.keys if key not in pins)
    return layout.but(
        annotations=Annotations(len(layout), columns, keys),
        pins={**layout.pins, **{name: (value,) for name, value in pins.items()}},
    )


def plan_filter(scene: Scene, node: Node) -> Planned:
    """Plan as if every row passes, so that the test runs in one task with what follows it."""
    (wire,) = node.args
    given = scene.layout(wire)
    test = scene.once(
        node, "test", lambda: Operation(node, "call", actions.test, (), scene.settings(node))
    )
    gate = scene.once(node, "gate", lambda: Operation(node, "relay", actions.gate))
    tested, tests = scene.steps(test, given, [given.slots])
    status = scene.status_of(tested)
    undecided = (status == Status.TODO) | (tested.state == PENDING)
    tested = tested.marking(status == Status.REMOVED, REMOVED)
    tested = tested.but(doubt=tested.doubt | undecided * np.int8(MAY_GO))
    layout, gates = scene.steps(gate, tested, [given.slots, tested.slots])
    return Planned(layout.but(groups=given.groups), same_rows(wire), [tests, gates])


def count_of(node: str, n: Any) -> int:
    if isinstance(n, bool) or not isinstance(n, int | np.integer) or n < 0:
        raise GraphError(f"{node!r} needs a whole number of rows, 0 or more, not {n!r}.")
    return int(n)


def plan_head(scene: Scene, node: Node) -> Planned:
    """Keep the first rows. Markers beyond them go too, so their steps need never run."""
    (wire,) = node.args
    given = scene.layout(wire)
    n = min(count_of(node.name, scene.settings(node)["n"]), 2**31)
    there, unsure = given.state <= FAILED, given.doubting(MAY_GO)
    many = unsure & any_unknown([given.columns[key] for key in given.keys], len(given))
    fewest_before = starts_of(there & ~unsure)[:-1]
    out = fewest_before >= n
    undecided = (starts_of(there + many * n)[:-1] >= n) & ~out & (given.state != REMOVED)
    layout = given.but(state=np.where(undecided, np.int8(PENDING), given.state))
    layout = layout.marking(undecided, PENDING).marking(out, REMOVED)
    trying = _worth_trying(given, unsure & ~out, 1 if many.any() else n - fewest_before)

    def needs(mask: Mask) -> list[tuple[Wire, Mask]]:
        waiting = mask & (layout.state == PENDING)
        return [(wire, (mask & ~(waiting & unsure)) | (trying & waiting.any()))]

    return Planned(layout, needs, may_need=same_rows(wire) if undecided.any() else None)


def _worth_trying(given: Layout, unsure: Mask, room: Indices | int) -> Mask:
    """Choose only as many rows as could fill the head; after many misses, twice as many."""
    rows = np.flatnonzero(unsure)
    if len(rows):
        missed = np.count_nonzero(given.state[: rows[0]] >= HOLLOW)
        wanted = room if isinstance(room, int) else room[rows[0]]
        rows = rows[: max(wanted, missed if missed > 16 else 0)]
    return mask_of(rows, len(given))


def plan_top(scene: Scene, node: Node) -> Planned:
    """Put each group's rows in order, best first, and remove all but the first few."""
    (wire,), settings = node.args, scene.settings(node)
    given = scene.layout(wire)
    n = count_of(node.name, settings["n"])
    scored = _scores(scene, node, given, settings["score"])
    layout = scored.layout.but(slots=given.slots, groups=given.groups)
    parts = Partition(layout, [scene.column(node, layout, by) for by in names_in(settings["by"])])
    order, chosen = _ranking(parts, layout, scored.scores, n, settings["lowest"])

    def in_group_with(rows: Mask) -> Mask:
        found: Mask = np.append(parts.holding(rows), False)[parts.of]
        return found

    waiting = (layout.state == PENDING) | layout.doubting(MAY_GO) | scored.awaited
    present = layout.state <= FAILED
    undecided = present & (parts.wild | in_group_with(waiting))
    lost = present & ~undecided & in_group_with(layout.state == FAILED)
    layout = layout.marking(undecided & layout.live, PENDING).marking(lost, FAILED)
    layout = layout.marking(present & ~undecided & ~lost & ~chosen, REMOVED)

    def rivals(mask: Mask) -> Mask:
        return parts.around(mask_of(order[mask], len(given)))

    return Planned(
        layout.take(order), lambda mask: [(wire, rivals(mask))], scored.steps, deciding=rivals
    )


def _ranking(
    parts: Partition, layout: Layout, scores: Objects, n: int, lowest: bool
) -> tuple[Indices, Mask]:
    """Give the order of the rows, and find those among the best of their group."""
    ranks = np.full(len(layout), -1)
    ranks[layout.live] = pd.factorize(exact_series(scores[layout.live].tolist()), sort=True)[0]
    order = np.lexsort([ranks if lowest else -ranks, ranks < 0, layout.state, parts.of])
    place = np.empty(len(layout), np.intp)
    place[order] = np.arange(len(layout)) - np.searchsorted(parts.of[order], parts.of[order])
    return order, (place < n) & (ranks >= 0)


@dataclass(frozen=True)
class _Scored:
    layout: Layout
    scores: Objects  # None where a row has none, or none yet
    awaited: Mask  # the rows whose score a step has yet to give
    steps: Sequence[Steps] = ()


def _scores(scene: Scene, node: Node, given: Layout, by: Any) -> _Scored:
    if isinstance(by, str) and bare(by) in given.columns:
        return _annotated_scores(node, given, bare(by))
    if isinstance(by, str) and not scene.final and given.doubting(OPEN).any():
        raise Undecided
    operation = scene.once(
        node, "score", lambda: Operation(node, "decide", actions.score, (), {"by": by})
    )
    layout, steps = scene.steps(operation, given, [given.slots])
    status = scene.status_of(layout)
    scores = np.full(len(given), None, object)
    scores[status == Status.DONE] = scene.values_of(layout.slots[status == Status.DONE])
    return _Scored(layout, scores, status == Status.TODO, [steps])


def _annotated_scores(node: Node, given: Layout, name: str) -> _Scored:
    column = given.columns[name]
    meant = [*map(meaning, column.levels.values.tolist()), None, None]
    is_text = np.array([isinstance(value, str) for value in meant])[column.codes]
    for row in np.flatnonzero(is_text & given.sure)[:1]:
        raise MatchError(
            f"{node.name!r} cannot rank by {name!r}, which is a text in the row\n"
            f"  {given.annotations.label(row, [name])}\n"
            "Leave such rows out with .where(...), or rank by a function: score=..."
        )
    scores = objects(meant)[column.codes]
    scores[is_text] = None
    return _Scored(given.waiting_for(column.unknown), scores, column.unknown & given.live)
