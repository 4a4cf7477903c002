"""The verbs that choose rows: where, filter, head and top."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from jupyflow.data.annotations import Annotations, bare, names_in
from jupyflow.data.column import UNKNOWN, Column, Mask, aligned
from jupyflow.data.errors import GraphError, MatchError, listing, suggestion
from jupyflow.data.spelling import Annotation, as_annotation, meaning
from jupyflow.graph.arguments import Expr, expr
from jupyflow.graph.node import Node
from jupyflow.planning import actions
from jupyflow.planning.expressions import evaluate, waiting_for
from jupyflow.planning.grouping import Partition
from jupyflow.planning.joining import starts_of
from jupyflow.planning.layout import (
    FAILED,
    HOLLOW,
    LIVE,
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
from jupyflow.planning.steps import Operation, Planned, mask_of, same_rows, taken_from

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
        layout = waiting_for(layout, codes == UNKNOWN).marking(refused, REMOVED)
    for name, chosen in settings["values"].items():
        column = scene.column(node, given, name)
        values = chosen_values(node.name, name, chosen)
        _check_present(node.name, given, name, column, values)
        fits = is_among(column, values)
        if name in given.keys and not isinstance(chosen, _SEVERAL):
            pins[name] = column[int(fits.argmax())] if fits.any() else values[0]
            kept &= fits | (column.unknown & (given.state != HOLLOW))
        else:
            layout = waiting_for(layout, column.unknown).marking(~fits & ~column.unknown, REMOVED)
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
    (wire,) = node.args
    given = scene.layout(wire)
    n = min(count_of(node.name, scene.settings(node)["n"]), 2**31)
    there = given.state <= FAILED
    unsure = given.doubting(MAY_GO)
    many = unsure & any_unknown([given.columns[key] for key in given.keys], len(given))
    fewest_before = starts_of(there & ~unsure)[:-1]
    most_before = starts_of(there + many * n)[:-1]
    out = there & (fewest_before >= n)
    layout = given.marking(out, REMOVED).marking(there & (most_before >= n) & ~out, PENDING)

    # Only as many rows are tried as could fill the head; after many misses, twice as many.
    open_rows = np.flatnonzero(unsure & ~out)
    missing = max(1, n - int(fewest_before[open_rows[0]])) if len(open_rows) else 0
    missed = int(np.count_nonzero(given.state[: open_rows[0]] == REMOVED)) if missing else 0
    trying = open_rows[: max(1 if many.any() else missing, missed if missed > 16 else 0)]

    def needs(mask: Mask) -> Any:
        waiting = mask & (layout.state == PENDING)
        return [
            (wire, (mask & ~(waiting & unsure)) | (waiting.any() & mask_of(trying, len(given))))
        ]

    return Planned(layout, needs)


def plan_top(scene: Scene, node: Node) -> Planned:
    (wire,), settings = node.args, scene.settings(node)
    given = scene.layout(wire)
    n = count_of(node.name, settings["n"])
    layout, steps, scores = _scores(scene, node, given, settings["score"])
    by = names_in(settings["by"])
    parts = Partition(layout, [scene.column(node, layout, name) for name in by])
    unscored = (
        layout.live & pd.isna(scores) & (scene.status_of(layout) == Status.TODO) if steps else False
    )
    waiting = parts.holding((layout.state == PENDING) | layout.doubting(MAY_GO) | unscored)
    failed = parts.holding(layout.state == FAILED)

    ranks, _ = pd.factorize(scores, sort=True)
    order = np.lexsort([ranks if settings["lowest"] else -ranks, ranks < 0, layout.state, parts.of])
    place = np.empty(len(layout), np.intp)
    place[order] = np.arange(len(layout)) - np.searchsorted(parts.of[order], parts.of[order])
    present = layout.state <= FAILED
    wild = parts.of < 0
    undecided = present & (wild | np.append(waiting, False)[parts.of])
    lost = present & np.append(failed, False)[parts.of]
    beaten = present & ~undecided & ~lost & ((place >= n) | (ranks < 0))
    ranked = layout.but(slots=given.slots, groups=given.groups)
    ranked = ranked.marking(undecided & (layout.state == LIVE), PENDING)
    ranked = ranked.marking(lost & ~undecided, FAILED).marking(beaten, REMOVED).take(order)

    def rivals(mask: Mask) -> Mask:
        return parts.around(mask_of(order[mask], len(given)))

    return Planned(ranked, lambda mask: [(wire, rivals(mask))], steps, deciding=rivals)


def _scores(scene: Scene, node: Node, given: Layout, by: Any) -> tuple[Layout, list[Any], Any]:
    """Give each row's score, as far as it is known, and the steps that work them out."""
    scores = np.full(len(given), None, object)
    if isinstance(by, str) and bare(by) in given.columns:
        column = given.columns[bare(by)]
        for row, value in enumerate(map(meaning, column.tolist())):
            if isinstance(value, str):
                raise MatchError(
                    f"{node.name!r} cannot rank by {by!r}, which has the text {value!r}."
                )
            scores[row] = value
        return waiting_for(given, column.unknown), [], scores
    if isinstance(by, str) and not scene.final and given.doubting(OPEN).any():
        raise Undecided
    operation = scene.once(
        node, "score", lambda: Operation(node, "decide", actions.score, (), {"by": by})
    )
    layout, steps = scene.steps(operation, given, [given.slots])
    scored = scene.status_of(layout) == Status.DONE
    scores[scored] = scene.slots.values[layout.slots[scored]]
    return layout, [steps], scores
