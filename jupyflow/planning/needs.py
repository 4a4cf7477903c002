"""What must run for some results: their live rows, and those that their other rows rest on.

Pending and failed rows are followed upstream, node by node. Live rows need no following here, since
their steps name the slots that they read.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from jupyflow.data.column import Indices, Mask
from jupyflow.graph.arguments import Wire
from jupyflow.planning.joining import segments
from jupyflow.planning.layout import FAILED, MAY_GO, OPEN, PENDING, Layout
from jupyflow.planning.scene import Scene
from jupyflow.planning.slots import Slots, Status
from jupyflow.planning.steps import Planned, Steps, mask_of


@dataclass(frozen=True)
class Plan:
    parts: Mapping[Wire, Planned]  # each after those that it reads
    kept: Indices  # the slots whose values must be at hand: results, and what pending rows read
    run: Indices  # the slots whose steps must have run, though nothing reads them
    awaited: Mapping[Wire, Mask]  # the pending rows that the results rest on
    settled: bool  # whether the results' rows are all known, unless a step fails
    results: Mapping[Wire, Wire]  # where each target's values are: a stream's are lists

    def steps(self) -> Iterator[Steps]:
        for planned in self.parts.values():
            yield from planned.steps


@dataclass
class _Asked:
    """What one node, or the results, ask for."""

    kept: list[Indices] = field(default_factory=list)
    run: list[Indices] = field(default_factory=list)
    marked: list[tuple[Wire, int, Mask]] = field(default_factory=list)  # PENDING or FAILED rows
    settled: bool = True

    def add(self, wire: Wire, layout: Layout | None, rows: Mask | None, keep: bool) -> None:
        if layout is None:
            return
        rows = np.ones(len(layout), bool) if rows is None else rows
        (self.kept if keep else self.run).append(layout.slots[rows & layout.live])
        self.settled &= not (layout.guessed or (rows & layout.doubting(MAY_GO | OPEN)).any())
        for state in (PENDING, FAILED):
            if (marked := rows & (layout.state == state)).any():
                self.marked.append((wire, state, marked))


class Demand:
    """Follows needs for each plan of a run. A node that is asked as before asks as before."""

    def __init__(self, scene: Scene) -> None:
        self.scene = scene
        self._asked: dict[tuple[Wire, bool], tuple[object, _Asked]] = {}

    def plan(
        self, parts: Mapping[Wire, Planned], targets: Sequence[Wire], results: Mapping[Wire, Wire]
    ) -> Plan:
        plan = self._followed(parts, targets, results, later=False)
        if any(planned.may_need for planned in parts.values()):
            later = self._followed(parts, targets, results, later=True)
            plan = replace(plan, kept=np.append(plan.kept, _spare(self.scene.slots, plan, later)))
        return plan

    def _followed(
        self,
        parts: Mapping[Wire, Planned],
        targets: Sequence[Wire],
        results: Mapping[Wire, Wire],
        later: bool,
    ) -> Plan:
        kept, run, settled = [np.zeros(0, np.intp)], [np.zeros(0, np.intp)], True
        marked: dict[int, dict[Wire, Mask]] = {PENDING: {}, FAILED: {}}

        def enter(asked: _Asked) -> None:
            nonlocal settled
            settled &= asked.settled
            kept.extend(asked.kept)
            run.extend(asked.run)
            for wire, state, rows in asked.marked:
                found = marked[state]
                found[wire] = rows | found[wire] if wire in found else rows

        wanted = _Asked()
        for wire in targets:
            wanted.add(wire, parts[wire].layout, None, keep=True)
        enter(wanted)
        for wire, planned in reversed(list(parts.items())):
            awaited = marked[PENDING].get(wire)
            failed = None if wire.node in self.scene.abandoned else marked[FAILED].get(wire)
            asking = planned, *(rows is not None and rows.tobytes() for rows in (awaited, failed))
            before = self._asked.get((wire, later))
            # A node with no layout may have stopped before it read all its inputs.
            if before is None or before[0] != asking or planned.layout is None:
                before = asking, self._ask(wire, planned, awaited, failed, later)
                self._asked[wire, later] = before
            enter(before[1])
            for steps in planned.steps:
                if steps.operation.role == "decide":  # the planner may read these again
                    kept.append(steps.slots[self.scene.slots.held[steps.slots]])
        slots = np.concatenate(kept), np.concatenate(run)
        return Plan(parts, *slots, marked[PENDING], settled, results)

    def _ask(
        self, wire: Wire, planned: Planned, awaited: Mask | None, failed: Mask | None, later: bool
    ) -> _Asked:
        node, layouts = self.scene.graph.nodes[wire.node], self.scene.layouts
        asked = _Asked(settled=awaited is None and planned.layout is not None)
        if planned.layout is None:
            for source in [Wire(node.id)] if wire.port else node.wires():
                asked.add(source, layouts[source], None, keep=True)
            return asked
        for source, rows in planned.checks:
            asked.add(source, layouts[source], rows, keep=False)
        needs = (later and planned.may_need) or planned.needs
        # A split that has not run reads its row itself, and need not keep it longer.
        for ours, keep in ((awaited, node.verb != "split"), (failed, False)):
            for source, rows in () if ours is None else needs(ours):
                asked.add(source, layouts[source], rows, keep)
        if awaited is not None and planned.deciding is not None:
            deciding, into = (
                planned.deciding(awaited),
                asked.run if node.verb == "split" else asked.kept,
            )
            into += [steps.slots[deciding[steps.rows]] for steps in planned.steps]
        return asked


def _spare(slots: Slots, now: Plan, later: Plan) -> Indices:
    """Find the values that are made now in any case, and that a later plan may read again."""
    at_hand = slots.held[: slots.count]
    at_hand = at_hand | _reached(slots, now, at_hand)
    return np.flatnonzero(_reached(slots, later, at_hand) & at_hand)


def _reached(slots: Slots, plan: Plan, at_hand: Mask) -> Mask:
    """Follow what a plan wants upstream, as far as the values that are at hand."""
    unrun = plan.run[slots.status[plan.run] == Status.TODO]
    wanted = mask_of(np.append(plan.kept, unrun), slots.count)
    for steps in reversed(list(plan.steps())):
        chosen = np.flatnonzero(wanted[steps.slots] & ~at_hand[steps.slots])
        wanted[steps.inputs[segments(steps.starts, chosen)[0]]] = True
    return wanted
