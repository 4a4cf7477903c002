"""Which of the groups that a step is given are about the same members."""

from collections.abc import Hashable, Iterator, Sequence
from dataclasses import replace
from itertools import combinations

import numpy as np

from jupyflow.data.annotations import Annotations
from jupyflow.data.column import Column, Indices, Mask, aligned
from jupyflow.graph.arguments import Wire
from jupyflow.graph.node import Node
from jupyflow.planning.joining import Comparison, check_size, combine, distinct, segments
from jupyflow.planning.layout import HOLLOW, LIVE, PENDING, Groups, Layout, Undecided, any_unknown
from jupyflow.planning.mismatches import MEETING
from jupyflow.planning.pairing import Pairing
from jupyflow.planning.roles import Role
from jupyflow.planning.scene import Scene

_SELECTING = ("where", "filter", "head", "top", "annotate", "key")


class Meetings:
    """The groups that some inputs bring to some steps. Steps with the same ones share a meeting."""

    def __init__(self, pairing: Pairing, roles: Sequence[Role], steps: Indices) -> None:
        self.roles, self.steps = roles, steps
        picks = [pairing.picks[role.name][steps] for role in roles]
        self.firsts, self.of = distinct(*combine(picks, len(steps)))
        self.rows = {r.name: at[self.firsts] for r, at in zip(roles, picks, strict=True)}
        self.on = (MEETING, *groups_of(roles[0]).keys)

    def numbers(self, role: Role) -> Indices:
        """Give the number of an input's group in each meeting."""
        assert role.layout.groups is not None
        return role.layout.groups[1][self.rows[role.name]]

    def members(self, role: Role) -> tuple[Indices, Layout]:
        """Give an input's members: their rows, and a table that tells which meeting each is in."""
        groups = groups_of(role)
        numbers = self.numbers(role)
        check_size(
            int(np.diff(groups.starts)[numbers].sum()), f"Matching the members of {role.name!r}"
        )
        places, counts = segments(groups.starts, numbers)
        members = groups.members.take(groups.rows[places])
        keys = tuple(key for key in members.keys if key in groups.keys or key not in members.sweeps)
        columns = {key: members.columns[key] for key in keys}
        columns[MEETING] = Column.numbered(np.repeat(np.arange(len(counts)), counts))
        annotations = Annotations(len(members), columns, keys)
        return groups.rows[places], Layout(annotations, members.state, members.doubt, members.slots)


def groups_of(role: Role) -> Groups:
    assert role.layout.groups is not None
    return role.layout.groups[0]


def meetings(scene: Scene, node: Node, pairing: Pairing) -> Iterator[Meetings]:
    """Find each set of inputs whose members are to be matched, and the steps in which they are."""
    # A cross product renames keys, so they are read from the inputs as these were given.
    given = {name: scene.layout(wire) for name, wire in node.inputs.items()}
    roles = {n: replace(r, layout=given[n]) for n, r in pairing.roles.items() if given[n].groups}
    links = {
        (a, b): steps
        for a, b in combinations(roles, 2)
        if (steps := _linked(scene, node, pairing, roles[a], roles[b])).any()
    }
    if not links:
        return
    firsts, kind = distinct(
        *combine([s.astype(np.intp) for s in links.values()], len(pairing.state))
    )
    kinds: dict[frozenset[str], list[int]] = {}
    for number, step in enumerate(firsts):
        for names in _joined([pair for pair, steps in links.items() if steps[step]]):
            kinds.setdefault(names, []).append(number)
    for names, numbers in kinds.items():
        chosen = [role for name, role in roles.items() if name in names]
        yield Meetings(pairing, chosen, np.flatnonzero(np.isin(kind, numbers)))


def _joined(pairs: Sequence[tuple[str, str]]) -> list[frozenset[str]]:
    """Merge the pairs that have a name in common."""
    found: list[frozenset[str]] = []
    for pair in pairs:
        touching = [names for names in found if names.intersection(pair)]
        found = [names for names in found if names not in touching]
        found.append(frozenset(pair).union(*touching))
    return found


def _linked(scene: Scene, node: Node, pairing: Pairing, a: Role, b: Role) -> Mask:
    """Find the steps in which the members of two inputs are matched.

    One member in common, in any group, shows that the user pairs the two. With none they are
    different things, as treated wells and controls are.
    """
    none = np.zeros(len(pairing.state), bool)
    behind = {_values_behind(scene, node.inputs[role.name]) for role in (a, b)}
    if len(behind) == 1 and node.match.on is None:
        return none
    if (outer := _outer_keys(a, b, first=a.name == next(iter(node.inputs)))) is None:
        return none
    picks = [pairing.picks[role.name] for role in (a, b)]
    steps: Mask = (pairing.state == LIVE) & (np.minimum(*picks) >= 0)
    for name in outer:  # a cross product also brings groups with other keys together
        left, right = (r.layout.columns[name].spread(pairing.picks[r.name]) for r in (a, b))
        steps &= np.equal(*aligned(left, right))
    if not steps.any():
        return none
    met = Meetings(pairing, (a, b), np.flatnonzero(steps))
    ours, theirs = groups_of(a), groups_of(b)
    if _overlap(ours.members, theirs.members, ours.keys) and (
        _overlap_elsewhere(met) or _overlap(met.members(a)[1], met.members(b)[1], met.on)
    ):
        return steps
    if (pairing.state == PENDING).any():
        raise Undecided  # the groups still to come may have members in common
    return none


def _values_behind(scene: Scene, wire: Wire) -> Hashable:
    """Give something that is equal for groups in which a common member is the very same value.

    Nobody zips those: they are a part and its whole, as in positive cells over all cells.
    """
    pins: dict[str, object] = {}
    grouped = False
    while True:
        node, layout = scene.graph.nodes[wire.node], scene.layout(wire)
        pins |= layout.pins
        plain = node.verb == "drop" and layout.keys == scene.layout(node.args[0]).keys
        if not (plain or node.verb in _SELECTING or (node.verb == "group" and not grouped)):
            break
        wire, grouped = node.args[0], grouped or node.verb == "group"
    if node.verb == "concat" and not grouped:
        return frozenset(_values_behind(scene, part) for part in node.args), frozenset(pins.items())
    return wire, frozenset(pins.items())


def _outer_keys(a: Role, b: Role, first: bool) -> set[str] | None:
    """Give the keys that two inputs' groups share, or None if they cannot have the same members.

    A key that only the members of one have, such as a channel, does not part them. Nor does one
    that follows from the shared keys, such as the dose of a well.
    """
    ours, theirs = groups_of(a), groups_of(b)
    if not ours.keys or set(ours.keys) != set(theirs.keys):
        return None
    offered = {*a.layout.keys, *(a.layout.pins if first else ())}
    shared = offered & set(b.layout.keys) - {*a.layout.sweeps, *b.layout.sweeps}
    for role, other in ((a, theirs), (b, ours)):
        private = set(groups_of(role).members.keys) - set(other.members.keys)
        extra = set(role.layout.keys) - shared - private - set(role.layout.sweeps)
        if extra and not (shared and _follow_from_the_rest(role.layout, extra)):
            return None
    return shared


def _follow_from_the_rest(layout: Layout, keys: set[str]) -> bool:
    """Tell whether a table's other keys are enough to identify its rows."""
    unknown = any_unknown([layout.columns[key] for key in layout.keys], len(layout))
    rows = np.flatnonzero(~unknown & (layout.state != HOLLOW))
    rest = [layout.columns[key].ids()[rows] for key in layout.keys if key not in keys]
    if np.bincount(combine(rest, len(rows))[0], minlength=1).max() > 1:
        return False
    if (unknown & (layout.state == PENDING)).any():
        raise Undecided
    return True


def _overlap(left: Layout, right: Layout, on: Sequence[str]) -> bool:
    comparison = Comparison([left.columns[n] for n in on], [right.columns[n] for n in on])
    return bool(comparison.left_among(left.sure, right.sure).any())


def _overlap_elsewhere(met: Meetings) -> bool:
    """Look also in the groups that were selected away or failed, if like meets like."""
    ours, theirs = map(groups_of, met.roles)
    if ours.heads is None or theirs.heads is None:
        return False
    by = [key for key in ours.heads.keys if key in theirs.heads.keys]
    left, right = map(met.numbers, met.roles)
    for key in by:
        heads = ours.heads.columns[key].take(left), theirs.heads.columns[key].take(right)
        if np.not_equal(*aligned(*heads)).any():
            return False
    return _overlap(ours.members, theirs.members, (*by, *ours.keys))
