"""Groups that meet in a step: their members are matched too, so that `zip` is safe."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from jupyflow.data.annotations import Annotations
from jupyflow.data.column import Column, Indices
from jupyflow.graph.node import Match, Node
from jupyflow.planning.grouping import gathered
from jupyflow.planning.joining import Comparison, combine, distinct, segments, starts_of
from jupyflow.planning.layout import LIVE, PENDING, Groups, Layout, Undecided
from jupyflow.planning.pairing import Pairing
from jupyflow.planning.roles import Role
from jupyflow.planning.scene import Scene
from jupyflow.planning.steps import LeftOut, Steps

_MEETING = "\0meeting"


@dataclass
class Zipped:
    """New slots for some inputs, by step, with the steps that fill them."""

    slots: dict[str, Indices] = field(default_factory=dict)
    steps: list[Steps] = field(default_factory=list)
    left_out: list[LeftOut] = field(default_factory=list)


def zip_groups(scene: Scene, node: Node, pairing: Pairing) -> Zipped:
    alike: dict[object, list[Role]] = {}
    for role in pairing.roles.values():
        if role.layout.groups is not None and role.layout.groups[0].keys:
            outer = frozenset(role.layout.keys) - set(role.layout.sweeps)
            alike.setdefault((outer, frozenset(role.layout.groups[0].keys)), []).append(role)
    zipped = Zipped()
    for roles in alike.values():
        if len(roles) > 1:
            _zip(scene, node, pairing, roles, zipped)
    return zipped


def _zip(scene: Scene, node: Node, pairing: Pairing, roles: Sequence[Role], into: Zipped) -> None:
    picks = [pairing.picks[role.name] for role in roles]
    rows = np.flatnonzero((pairing.state == LIVE) & (np.min(picks, axis=0) >= 0))
    firsts, meeting = distinct(*combine([at[rows] for at in picks], len(rows)))
    meeting_groups = [at[rows[firsts]] for at in picks]
    members = [_members(r.layout, at) for r, at in zip(roles, meeting_groups, strict=True)]
    inner = members[0][0].keys
    tables = {role.name: table for role, (_, _, table) in zip(roles, members, strict=True)}
    on = (_MEETING, *inner)

    first, *others = tables.values()
    if not any(_overlap(first, other, on) for other in others):
        if len(rows) and (pairing.state == PENDING).any():
            raise Undecided  # the groups still to come may have members in common
        return
    matched = Pairing(node.name, tables, Match(on, node.match.unmatched), scene.final)
    into.left_out += matched.left_out
    kept = matched.state == LIVE
    starts = starts_of(np.bincount(matched.columns[_MEETING].codes[kept], minlength=len(firsts)))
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
    columns[_MEETING] = Column.numbered(np.repeat(np.arange(len(rows)), counts))
    table = Layout(
        Annotations(len(members), columns, keys), members.state, members.doubt, members.slots
    )
    return groups, groups.rows[places], table


def _overlap(left: Layout, right: Layout, on: Sequence[str]) -> bool:
    comparison = Comparison([left.columns[n] for n in on], [right.columns[n] for n in on])
    return bool(comparison.left_among(left.live, right.live).any())
