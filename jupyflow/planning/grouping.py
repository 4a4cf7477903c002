"""Making one row of many."""

from collections.abc import Hashable, Sequence
from itertools import pairwise

import numpy as np

from jupyflow.data.annotations import Annotations, names_in
from jupyflow.data.column import BLANK, UNKNOWN, Column, Indices, Mask
from jupyflow.data.errors import MatchError, listing
from jupyflow.data.hashing import mix
from jupyflow.graph.node import Node
from jupyflow.planning import actions
from jupyflow.planning.joining import Comparison, combine, distinct, segments, starts_of
from jupyflow.planning.layout import (
    FAILED,
    HOLLOW,
    LIVE,
    MAY_GO,
    OPEN,
    PENDING,
    REMOVED,
    Groups,
    Layout,
    any_unknown,
)
from jupyflow.planning.scene import Scene
from jupyflow.planning.slots import Status
from jupyflow.planning.steps import Operation, Planned, Steps, mask_of


class Partition:
    """Rows parted by some columns, with the parts in natural order.

    A row with an unknown value is in no part, but might belong to any that it agrees with.
    """

    def __init__(self, layout: Layout, by: Sequence[Column]) -> None:
        self.wild = any_unknown(by, len(layout))
        rows = np.flatnonzero(~self.wild)
        firsts, part = distinct(*combine([column.ids()[rows] for column in by], len(rows)))
        ranks = [column.take(rows[firsts]).ranks() for column in reversed(by)]
        order = np.lexsort(ranks) if ranks else np.arange(len(firsts))
        self.firsts = rows[firsts[order]]
        self.of = np.full(len(layout), -1)
        self.of[rows] = np.argsort(order)[part]
        self._by = by

    def __len__(self) -> int:
        return len(self.firsts)

    def having(self, rows: Mask) -> Mask:
        """Find the parts that have one of these rows."""
        return mask_of(self.of[rows], len(self))

    def holding(self, rows: Mask) -> Mask:
        """Find the parts that have one of these rows, or might."""
        heads = mask_of(self.firsts, len(rows))
        return self.having(rows) | self._agreeing(heads, rows & self.wild)[self.firsts]

    def around(self, rows: Mask) -> Mask:
        """Find the rows that share a part with one of these, or might."""
        inside: Mask = np.append(self.holding(rows), False)[self.of]
        return inside | self._agreeing(self.wild, rows)

    def _agreeing(self, left: Mask, right: Mask) -> Mask:
        if not self.wild.any():
            return self.wild
        return Comparison(self._by, self._by).left_among(left, right)


def plan_group(scene: Scene, node: Node) -> Planned:
    (wire,), settings = node.args, scene.settings(node)
    given = scene.layout(wire)
    keys = _group_keys(scene, node, given, settings["by"], settings["over"])
    given = given.adding({key: scene.column(node, given, key) for key in keys})
    parts = Partition(given, [given.columns[key] for key in keys])
    state, doubt = _states(scene, given, parts, settings["partial"])

    # A marker that is in no group goes on as a marker for the groups that it might have made.
    wild = np.flatnonzero(parts.wild)
    codes = [given.state[wild].astype(np.intp), *(given.columns[k].codes[wild] for k in keys)]
    wild = wild[distinct(*combine(codes, len(wild)))[0]]
    heads = np.concatenate([parts.firsts, wild])
    columns = {key: given.columns[key].take(heads) for key in keys}
    for name, column in given.columns.items():
        if name not in keys and name not in given.keys:
            codes_ = _constant_codes(column, given, parts, state)
            if codes_ is not None:
                columns[name] = Column(
                    np.append(codes_, [UNKNOWN] * len(wild)).astype(np.intp), column.levels
                )
    gone = [name for name in given.columns if name not in columns]
    why = f"{node.name!r} merged rows over it. To keep it, group by it as well."
    layout = given.without(gone, why).but(
        annotations=Annotations(len(heads), columns, keys),
        state=np.concatenate([state, np.maximum(given.state[wild], PENDING)]),
        doubt=np.concatenate([doubt, given.doubt[wild] | MAY_GO]),
    )

    inner = tuple(key for key in given.keys if key not in keys)
    members = np.flatnonzero(~parts.wild & (given.state != HOLLOW))
    ranks = [given.columns[key].take(members).ranks() for key in reversed(inner)]
    members = members[np.lexsort([*ranks, parts.of[members]])]
    starts = starts_of(np.bincount(parts.of[members], minlength=len(heads)))
    groups = Groups(given, members, starts, inner, layout.annotations)
    layout, steps = gathered(scene, node, "gather", layout, groups)
    layout = layout.but(groups=(groups, np.arange(len(heads))))
    return Planned(
        layout, lambda mask: [(wire, parts.around(mask_of(heads[mask], len(given))))], [steps]
    )


def _group_keys(
    scene: Scene, node: Node, given: Layout, by: object, over: object
) -> tuple[str, ...]:
    chosen, merged = names_in(by), names_in(over)  # type: ignore[arg-type]
    for name in merged:
        scene.column(node, given, name)
        if name in chosen:
            raise MatchError(f"{node.name!r} cannot group both by and over {name!r}.")
        if name not in given.keys and name not in given.pins:
            raise MatchError(
                f"{node.name!r} can only merge over keys, and {name!r} is a plain annotation.\n"
                f"The keys are: {listing(map(given.annotations.shown, given.keys))}"
            )
    rest = given.keys if by is None and merged else given.sweep_keys
    return tuple(dict.fromkeys([*chosen, *(key for key in rest if key not in merged)]))


def _states(
    scene: Scene, given: Layout, parts: Partition, partial: bool
) -> tuple[np.ndarray, np.ndarray]:
    """Tell what becomes of each group. One waits until it is sure of its members."""
    live, failed = given.live, given.state == FAILED
    unsettled = (given.state == PENDING) | given.doubting(MAY_GO | OPEN) | (live & parts.wild)
    if partial:
        unsettled |= scene.status_of(given) == Status.TODO
    exists = parts.having(live | (given.state == HOLLOW))
    state = np.where(exists, LIVE, REMOVED).astype(np.int8)
    state[parts.holding(failed) & ~(partial & exists)] = FAILED
    waiting = parts.holding(unsettled)
    state[waiting] = PENDING
    sure = parts.having(
        (given.state == HOLLOW) | ((given.state <= PENDING) & ~given.doubting(MAY_GO))
    )
    doubt = (waiting & ~sure) * MAY_GO | (waiting & parts.holding(given.doubting(OPEN))) * OPEN
    return state, doubt.astype(np.int8)


def _constant_codes(
    column: Column, given: Layout, parts: Partition, state: np.ndarray
) -> Indices | None:
    """Give each group's one value of a plain annotation, or None if some group has several."""
    known = ~parts.wild & ~column.unknown
    rows = np.flatnonzero(known & (given.state != REMOVED))
    sample = np.full(len(parts), UNKNOWN)
    sample[parts.of[known]] = np.flatnonzero(known)
    sample[parts.of[rows]] = rows
    ids = column.ids()
    if (ids[rows] != ids[sample[parts.of[rows]]]).any():
        return None
    codes = column.spread(sample).codes
    return np.where((state == LIVE) & (codes == UNKNOWN), BLANK, codes)


def gathered(
    scene: Scene, node: Node, what: Hashable, layout: Layout, groups: Groups
) -> tuple[Layout, Steps]:
    """Make the steps that put the live members of each live row's group into a `Rows`."""
    operation = scene.once(node, what, lambda: Operation(node, "gather", actions.gather))
    rows = np.flatnonzero(layout.live)
    places, counts = segments(groups.starts, rows)
    members = groups.rows[places]
    live = groups.members.live[members]
    members, counts = members[live], np.diff(starts_of(live)[starts_of(counts)])
    starts, slots = starts_of(counts), groups.members.slots[members]

    annotations = groups.members.annotations
    position = np.arange(len(members)) - np.repeat(starts[:-1], counts)
    told = mix(position, annotations.hashes(annotations.columns)[members])
    totals = np.concatenate([np.zeros(1, np.uint64), np.cumsum(mix(slots, told))])
    identities = mix(np.diff(totals[starts]), layout.identities()[rows])

    def memberships(new: Indices) -> list[actions.Membership]:
        at, sizes = segments(starts, new)
        theirs, bounds = annotations.take(members[at]), starts_of(sizes).tolist()
        return [actions.Membership(theirs, a, b) for a, b in pairwise(bounds)]

    first_inputs = scene.constants((operation, "members"), identities, memberships)
    made, _ = scene.slots.intern(operation, len(rows), lambda: identities)
    inputs = np.insert(slots, starts[:-1], first_inputs)
    steps = Steps(operation, made, inputs, starts + np.arange(len(starts)), layout, rows)
    return scene.results(steps), steps
