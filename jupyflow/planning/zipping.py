"""Groups that meet in a step: their members are matched too, so that `zip` is safe."""

from dataclasses import dataclass, field

import numpy as np

from jupyflow.data.column import Indices
from jupyflow.graph.node import Node
from jupyflow.graph.tuning import Match
from jupyflow.planning.grouping import gathered
from jupyflow.planning.joining import starts_of
from jupyflow.planning.layout import LIVE, Groups, Layout
from jupyflow.planning.meeting import Meetings, groups_of, meetings
from jupyflow.planning.mismatches import MEETING
from jupyflow.planning.pairing import Pairing
from jupyflow.planning.scene import Scene
from jupyflow.planning.steps import LeftOut, Steps


@dataclass
class Zipped:
    """New slots for some inputs, by step, with the steps that fill them."""

    slots: dict[str, Indices] = field(default_factory=dict)
    steps: list[Steps] = field(default_factory=list)
    left_out: list[LeftOut] = field(default_factory=list)


def zip_groups(scene: Scene, node: Node, pairing: Pairing) -> Zipped:
    zipped = Zipped()
    for met in meetings(scene, node, pairing):
        _zip(scene, node, pairing, met, zipped)
    return zipped


def _zip(scene: Scene, node: Node, pairing: Pairing, met: Meetings, into: Zipped) -> None:
    members = {role.name: met.members(role) for role in met.roles}
    tables = {name: table for name, (_, table) in members.items()}
    matched = Pairing(node.name, tables, Match(met.on, node.match.unmatched))
    into.left_out += matched.left_out
    kept = matched.state == LIVE
    sizes = np.bincount(matched.columns[MEETING].codes[kept], minlength=len(met.firsts))
    heads = Layout.of(pairing.annotations.take(met.steps[met.firsts]), met.firsts)
    for role in met.roles:
        rows = members[role.name][0][matched.picks[role.name][kept]]
        chosen = Groups(groups_of(role).members, rows, starts_of(sizes), groups_of(role).keys)
        made, steps = gathered(scene, node, ("gather", role.name, *tables), heads, chosen)
        whole = np.append(role.layout.slots, [-1, -1])[pairing.picks[role.name]]
        into.slots.setdefault(role.name, whole)[met.steps] = made.slots[met.of]
        into.steps.append(steps)
