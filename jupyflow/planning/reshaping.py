"""The verbs that add rows: split and concat."""

from collections.abc import Sequence

import numpy as np

from jupyflow.data.annotations import Annotations, bare
from jupyflow.data.column import UNKNOWN, Column, Indices, Mask
from jupyflow.data.errors import GraphError, MatchError, counted
from jupyflow.graph.arguments import Wire
from jupyflow.graph.node import Node
from jupyflow.planning import actions
from jupyflow.planning.annotating import with_notes
from jupyflow.planning.joining import check_size, spans, starts_of
from jupyflow.planning.layout import HOLLOW, MAY_GO, OPEN, PENDING, Groups, Layout
from jupyflow.planning.scene import Scene
from jupyflow.planning.slots import Split, Status
from jupyflow.planning.steps import Operation, Planned, mask_of, taken_from
from jupyflow.planning.streaming import operation_for, own_piping
from jupyflow.planning.uniqueness import unique


def plan_split(scene: Scene, node: Node) -> Planned:
    """Give each row's pieces, after a marker that stands for them until its step has run."""
    (wire,), key = node.args, bare(scene.settings(node)["key"])
    given = scene.layout(wire)
    _check_new_key(node, key, [given])
    piping = own_piping(scene, node)
    operation = operation_for(
        scene,
        node,
        "split",
        lambda: Operation(node, "split", actions.split, (), {"key": key}, piping=piping),
    )
    parents, steps = scene.steps(operation, given, [given.slots])
    done = scene.status_of(parents) == Status.DONE
    splits: list[Split] = scene.notes_of(parents.slots[done])
    sizes = np.array([split.count for split in splits], np.intp)
    counts = np.ones(len(given), np.intp)
    counts[done] += sizes
    check_size(int(counts.sum()), repr(node.name))
    origin = np.repeat(np.arange(len(given)), counts)
    pieces = spans(starts_of(counts)[:-1][done] + 1, sizes)

    parents = parents.marking(done, HOLLOW).marking(parents.live, PENDING)
    unsplit = parents.state == PENDING
    layout = parents.but(
        doubt=given.doubt | unsplit * np.int8(MAY_GO | OPEN), extensible=True
    ).take(origin)
    layout.state[pieces] = given.state[origin[pieces]]
    layout.slots[pieces] = spans(scene.slots.pieces[parents.slots[done]], sizes)
    places = np.full(len(origin), UNKNOWN)
    places[pieces] = np.arange(len(pieces))
    layout = layout.adding({key: _labels(splits, sizes).spread(places)}, [key])
    if any(split.notes for split in splits):
        notes = [note for split in splits for note in split.notes or [{}] * split.count]
        layout = with_notes(node, layout, pieces, notes)
    return Planned(
        layout,
        taken_from(wire, origin, len(given)),
        [steps],
        deciding=lambda mask: mask_of(origin[mask], len(given)),
    )


def _labels(splits: Sequence[Split], sizes: np.ndarray) -> Column:
    if all(split.labels is None for split in splits):
        return Column.numbered(spans(np.zeros(len(sizes), np.intp), sizes))
    return Column.of([label for split in splits for label in split.labels or range(split.count)])


def _check_new_key(node: Node, key: str, layouts: Sequence[Layout]) -> None:
    if any(key in layout.columns for layout in layouts):
        raise MatchError(
            f"{node.name!r} would add the key #{key}, but its rows have an annotation of that name."
            f"\nGive the new key its own: {node.verb}(key=...)"
        )


def plan_concat(scene: Scene, node: Node) -> Planned:
    wires: Sequence[Wire] = node.args
    parts = [scene.layout(wire) for wire in wires]
    starts = starts_of(np.array([len(part) for part in parts]))
    check_size(int(starts[-1]), repr(node.name))
    source = np.repeat(np.arange(len(parts)), np.diff(starts))
    names = node.kwargs.get("labels") or [scene.graph.name_of(wire) for wire in wires]
    if len(names) > len(wires):
        raise GraphError(
            f"{node.name!r} has {len(names)} labels for {counted(len(wires), 'input')}."
        )
    layout = _stacked(parts).but(groups=_groups(parts))
    advice = "To tell them apart by where they came from: concat(..., key='source')"
    if (key := scene.settings(node)["key"]) is not None:
        _check_new_key(node, bare(key), parts)
        layout = layout.adding({bare(key): Column.of(names).take(source)}, [bare(key)])
        advice = "Give each input a label of its own: concat({'a': ..., 'b': ...})"
    layout = unique(layout, node.name, lambda row: f"from {names[source[row]]!r}", advice)

    def needs(mask: Mask) -> list[tuple[Wire, Mask]]:
        return list(zip(wires, np.split(mask, starts[1:-1]), strict=True))

    return Planned(layout, needs)


def _stacked(parts: Sequence[Layout]) -> Layout:
    columns = {
        name: Column.concat(
            [part.columns[name] if name in part.columns else part.absent() for part in parts]
        )
        for name in dict.fromkeys(name for part in parts for name in part.annotations.names)
    }
    pins = {
        name: tuple(Column.of([v for part in parts for v in part.pins[name]]).present())
        for name in columns
        if all(name in part.pins for part in parts)
    }
    differing = [name for name in columns if len({part.pins.get(name) for part in parts}) > 1]
    keys = [*dict.fromkeys(key for part in parts for key in part.keys)]
    keys += [name for name in differing if name not in keys and not columns[name].unknown.all()]
    sweeps = {}
    for name in columns:
        behind = tuple(dict.fromkeys(part.sweeps[name] for part in parts if name in part.sweeps))
        if behind:
            sweeps[name] = behind[0] if len(behind) == 1 else behind
    return Layout(
        Annotations(sum(map(len, parts)), columns, tuple(keys)),
        np.concatenate([part.state for part in parts]),
        np.concatenate([part.doubt for part in parts]),
        np.concatenate([part.slots for part in parts]),
        sweeps,
        pins,
        {name: why for part in parts for name, why in part.dropped.items()},
        any(part.extensible for part in parts),
    )


def _groups(parts: Sequence[Layout]) -> tuple[Groups, Indices] | None:
    """Keep track of the members, if all the rows are groups over the same keys."""
    found = [part.groups for part in parts if part.groups is not None]
    if len(found) < len(parts) or len({frozenset(groups.keys) for groups, _ in found}) > 1:
        return None
    each = list(dict.fromkeys(groups for groups, _ in found))
    sizes = [np.diff(groups.starts) for groups in each]
    first_group = dict(zip(each, starts_of(np.array([*map(len, sizes)])), strict=False))
    numbers = np.concatenate([which + first_group[groups] for groups, which in found])
    if len(each) == 1:
        return each[0], numbers
    first_member = starts_of(np.array([len(groups.members) for groups in each]))
    rows = np.concatenate(
        [groups.rows + at for groups, at in zip(each, first_member, strict=False)]
    )
    members = _stacked([groups.members for groups in each])
    return Groups(members, rows, starts_of(np.concatenate(sizes)), each[0].keys), numbers
