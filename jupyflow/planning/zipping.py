"""Groups that meet in a step: their members are matched too, so that `zip` is safe."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from jupyflow.data.annotations import Annotations
from jupyflow.data.column import Column, Indices, aligned
from jupyflow.graph.arguments import Wire
from jupyflow.graph.node import Match, Node
from jupyflow.planning.grouping import gathered
from jupyflow.planning.joining import Comparison, combine, distinct, segments, starts_of
from jupyflow.planning.layout import LIVE, PENDING, Groups, Layout, Undecided
from jupyflow.planning.mismatches import MEETING
from jupyflow.planning.pairing import Pairing
from jupyflow.planning.roles import Role
from jupyflow.planning.scene import Scene
from jupyflow.planning.steps import LeftOut, Steps

_SELECTING = ("where", "filter", "head", "top", "annotate", "key")


@dataclass
class Zipped:
    """New slots for some inputs, by step, with the steps that fill them."""

    slots: dict[str, Indices] = field(default_factory=dict)
    steps: list[Steps] = field(default_factory=list)
    left_out: list[LeftOut] = field(default_factory=list)


def zip_groups(scene: Scene, node: Node, pairing: Pairing, inputs: Mapping[str, Layout]) -> Zipped:
    zipped = Zipped()
    # A cross product renames keys, so they are read from the inputs as these were given.
    as_given = [replace(role, layout=inputs[name]) for name, role in pairing.roles.items()]
    for roles, outer in _alike(as_given):
        behind = {_values_behind(scene, node.inputs[role.name], role.layout) for role in roles}
        if len(behind) > 1 or node.match.on is not None:
            _zip(scene, node, pairing, roles, outer, zipped)
    return zipped


def _values_behind(scene: Scene, wire: Wire, layout: Layout) -> object:
    """Give something that is equal for groups in which a common member is the very same value.

    Nobody zips those: they are a part and its whole, as in positive cells over all cells.
    """
    nodes, grouped = scene.graph.nodes, False
    while (verb := nodes[wire.node].verb) in _SELECTING or (verb == "group" and not grouped):
        wire, grouped = nodes[wire.node].args[0], grouped or verb == "group"
    assert layout.groups is not None
    pins = {**layout.groups[0].members.pins, **layout.pins}
    return wire, frozenset(pins.items())


def _alike(roles: Iterable[Role]) -> Iterator[tuple[list[Role], frozenset[str]]]:
    """Find the inputs whose groups can have the same members, and the keys that they share.

    A key that only some of their members have, such as a channel, does not part them.
    """
    by_inner: dict[frozenset[str], list[tuple[Role, set[str]]]] = {}
    for role in roles:
        if role.layout.groups is not None and (groups := role.layout.groups[0]).keys:
            by_inner.setdefault(frozenset(groups.keys), []).append((role, {*groups.members.keys}))
    for found in by_inner.values():
        common = set.intersection(*(keys for _, keys in found))
        by_outer: dict[frozenset[str], list[Role]] = {}
        for role, keys in found:
            outer = frozenset(role.layout.keys) - set(role.layout.sweeps) - (keys - common)
            by_outer.setdefault(outer, []).append(role)
        yield from ((alike, outer) for outer, alike in by_outer.items() if len(alike) > 1)


def _meeting_steps(pairing: Pairing, roles: Sequence[Role], outer: Iterable[str]) -> Indices:
    """Find the steps whose groups have the same keys. A cross product also brings others."""
    picks = [pairing.picks[role.name] for role in roles]
    meeting = (pairing.state == LIVE) & (np.min(picks, axis=0) >= 0)
    for name in outer:
        first, *others = (r.layout.columns[name].spread(pairing.picks[r.name]) for r in roles)
        for other in others:
            meeting &= np.equal(*aligned(first, other))
    return np.flatnonzero(meeting)


def _zip(
    scene: Scene,
    node: Node,
    pairing: Pairing,
    roles: Sequence[Role],
    outer: Iterable[str],
    into: Zipped,
) -> None:
    picks = [pairing.picks[role.name] for role in roles]
    rows = _meeting_steps(pairing, roles, outer)
    firsts, meeting = distinct(*combine([at[rows] for at in picks], len(rows)))
    meeting_groups = [at[rows[firsts]] for at in picks]
    members = [_members(r.layout, at) for r, at in zip(roles, meeting_groups, strict=True)]
    inner = members[0][0].keys
    tables = {role.name: table for role, (_, _, table) in zip(roles, members, strict=True)}
    on = (MEETING, *inner)

    first, *others = tables.values()
    if not any(_overlap(first, other, on) for other in others):
        if len(rows) and (pairing.state == PENDING).any():
            raise Undecided  # the groups still to come may have members in common
        return
    matched = Pairing(node.name, tables, Match(on, node.match.unmatched), scene.final)
    into.left_out += matched.left_out
    kept = matched.state == LIVE
    starts = starts_of(np.bincount(matched.columns[MEETING].codes[kept], minlength=len(firsts)))
    heads = Layout.of(pairing.annotations.take(rows[firsts]), firsts)
    for role, at, (groups, places, _) in zip(roles, picks, members, strict=True):
        chosen = Groups(groups.members, places[matched.picks[role.name][kept]], starts, inner)
        made, steps = gathered(scene, node, f"gather {role.name}", heads, chosen)
        slots = np.append(role.layout.slots, [-1, -1])[at]
        slots[rows] = made.slots[meeting]
        into.slots[role.name] = slots
        into.steps.append(steps)


def _members(layout: Layout, rows: Indices) -> tuple[Groups, Indices, Layout]:
    """Give the members of some rows' groups as a table that tells which meeting each is in."""
    assert layout.groups is not None
    groups, group_of = layout.groups
    places, counts = segments(groups.starts, group_of[rows])
    members = groups.members.take(groups.rows[places])
    keys = tuple(key for key in members.keys if key in groups.keys or key not in members.sweeps)
    columns = {key: members.columns[key] for key in keys}
    columns[MEETING] = Column.numbered(np.repeat(np.arange(len(rows)), counts))
    table = Layout(
        Annotations(len(members), columns, keys), members.state, members.doubt, members.slots
    )
    return groups, groups.rows[places], table


def _overlap(left: Layout, right: Layout, on: Sequence[str]) -> bool:
    comparison = Comparison([left.columns[n] for n in on], [right.columns[n] for n in on])
    return bool(comparison.left_among(left.live, right.live).any())
