"""The one planner: from a graph, and what its steps have decided so far, to the steps to run.

Planning looks at annotations only. Where a step decides them (`split`, `filter`, `top`, `Row`),
the rows that hang on it are pending, and the run asks for a new plan as such steps finish.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from jupyflow.data.column import Indices, Mask
from jupyflow.data.errors import GraphError, UnknownNameError, listing, suggestion
from jupyflow.graph.arguments import Wire
from jupyflow.graph.graph import Graph
from jupyflow.graph.node import Node
from jupyflow.graph.streaming import Streaming
from jupyflow.planning import (
    annotating,
    calls,
    grouping,
    reshaping,
    selecting,
    sources,
    streaming,
    writing,
)
from jupyflow.planning.joining import segments
from jupyflow.planning.layout import FAILED, MAY_GO, OPEN, PENDING, Undecided
from jupyflow.planning.scene import Scene
from jupyflow.planning.slots import Slots, Status
from jupyflow.planning.steps import Planned, Steps, mask_of, no_needs

_VERBS: Mapping[str, Callable[[Scene, Node], Planned]] = {
    **dict.fromkeys(("files", "values", "table"), sources.plan_source),
    "call": calls.plan_call,
    "where": selecting.plan_where,
    "filter": selecting.plan_filter,
    "take": streaming.plan_items,
    "collect": streaming.plan_items,
    "head": selecting.plan_head,
    "top": selecting.plan_top,
    "annotate": annotating.plan_annotate,
    "key": annotating.plan_key,
    "drop": annotating.plan_drop,
    "group": grouping.plan_group,
    "split": reshaping.plan_split,
    "concat": reshaping.plan_concat,
    "write": writing.plan_write,
}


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


class Planner:
    def __init__(
        self, graph: Graph, targets: Sequence[Wire], params: Mapping[str, Any], strict: bool = True
    ) -> None:
        for name in params:
            if name not in graph.params:
                raise UnknownNameError(
                    f"The workflow has no param {name!r}.{suggestion(name, list(graph.params))}\n"
                    f"Its params, which flow.param makes, are: {listing(graph.params)}"
                )
        self.targets = targets
        self.scene = Scene(graph, {**graph.params, **params}, strict)
        self.nodes = graph.upstream(wire.node for wire in targets)
        for node in self.nodes:
            _check_finished(node)
            self.scene.sources.append((node.name, sources.files_read_by(self.scene, node)))
        self.find_streams()

    def find_streams(self, *generating: Node) -> None:
        """Work out which wires are streams, and again when nodes turn out to give generators."""
        scene = self.scene
        scene.generating.update(node.id for node in generating)
        scene.streaming = Streaming(self.nodes, scene.generating)
        self._results = {wire: streaming.listed(scene, wire, shown=True) for wire in self.targets}
        # Sources come first, so that `write` knows all of them.
        first = sorted(self.nodes, key=lambda node: _VERBS[node.verb] is not sources.plan_source)
        self._planned = [streaming.with_values(scene, node) for node in first]
        self._ports: dict[int, list[str]] = {}
        read = [wire for node in (*self.nodes, *self._planned) for wire in node.wires()]
        for wire in dict.fromkeys([*self.targets, *read, *self._results.values()]):
            if wire.port is not None:
                self._ports.setdefault(wire.node, []).append(wire.port)

    def plan(self, final: bool = False, everything: bool = False) -> Plan:
        """Plan as far as is known. `everything` asks for all rows, not just the results' own."""
        scene = self.scene
        scene.final, scene.hoping, scene.written = final, False, {}
        parts: dict[Wire, Planned] = {}
        for node in self._planned:
            verb = _VERBS[node.verb]
            if node.options.bypass:
                verb = calls.plan_bypass
            elif node.verb == "filter" and node.id in scene.streaming.kinds:
                verb = streaming.plan_items
            for port in (None, *self._ports.get(node.id, ())):
                try:
                    planned = streaming.plan_port(scene, node, port) if port else verb(scene, node)
                except Undecided:
                    planned = Planned(None, no_needs)
                parts[Wire(node.id, port)] = planned
                scene.layouts[Wire(node.id, port)] = planned.layout
        targets = list(self._results.values())
        if everything:
            targets = [wire for wire in parts if wire not in scene.streaming.wires]
        plan = _Demand(scene, parts, targets).plan(self._results)
        if any(planned.may_need for planned in parts.values()):
            whole = {w: replace(p, needs=p.may_need or p.needs) for w, p in parts.items()}
            later = _Demand(scene, whole, targets).plan(self._results)
            plan = replace(plan, kept=np.append(plan.kept, _spare(scene.slots, plan, later)))
        return plan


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


def _check_finished(node: Node) -> None:
    if node.ports is None or node.options.bypass:
        return
    if any(swept.source is not None for swept in node.sets):
        return
    in_sets = [name for swept in node.sets for line in swept.values for name in line]
    if missing := node.ports.missing(len(node.positional), [*node.kwargs, *in_sets]):
        raise GraphError(
            f"{node.name!r} has nothing for {listing(map(repr, missing))}.\n"
            f"To give it a value or a wire: flow[{node.name!r}].set({missing[0]}=...)"
        )


class _Demand:
    """Follows pending and failed rows upstream, to the live rows that they rest on.

    Live rows need no following here, since their steps name the slots that they read.
    """

    def __init__(
        self, scene: Scene, parts: Mapping[Wire, Planned], targets: Sequence[Wire]
    ) -> None:
        self.scene, self.parts = scene, parts
        self.kept, self.run = [np.zeros(0, np.intp)], [np.zeros(0, np.intp)]
        self.awaited: dict[Wire, Mask] = {}
        self.failed: dict[Wire, Mask] = {}
        self.settled = True
        for wire in targets:
            self._need(wire, None, keep=True)
        for wire, planned in reversed(list(parts.items())):
            self._follow(wire, planned)

    def plan(self, results: Mapping[Wire, Wire]) -> Plan:
        kept, run = np.concatenate(self.kept), np.concatenate(self.run)
        return Plan(self.parts, kept, run, self.awaited, self.settled, results)

    def _need(self, wire: Wire, rows: Mask | None, keep: bool) -> None:
        layout = self.parts[wire].layout
        if layout is None:
            return
        rows = np.ones(len(layout), bool) if rows is None else rows
        (self.kept if keep else self.run).append(layout.slots[rows & layout.live])
        self.settled &= not (rows & layout.doubting(MAY_GO | OPEN)).any()
        for state, found in ((PENDING, self.awaited), (FAILED, self.failed)):
            if (marked := rows & (layout.state == state)).any():
                found[wire] = marked | found.get(wire, False)

    def _follow(self, wire: Wire, planned: Planned) -> None:
        node = self.scene.graph.nodes[wire.node]
        if planned.layout is None:
            self.settled = False
            for source in [Wire(node.id)] if wire.port else node.wires():
                self._need(source, None, keep=True)
            return
        for source, rows in planned.checks:
            self._need(source, rows, keep=False)
        for steps in planned.steps:
            if steps.operation.role == "decide":  # the planner reads these again in each plan
                self.kept.append(steps.slots[self.scene.slots.held[steps.slots]])
        for found, keep in ((self.awaited, True), (self.failed, False)):
            if wire in found and (keep or node.id not in self.scene.abandoned):
                self.settled &= not keep
                for source, rows in planned.needs(found[wire]):
                    # A split that has not run reads its row itself, and need not keep it longer.
                    self._need(source, rows, keep and node.verb != "split")
                if keep and planned.deciding is not None:
                    for steps in planned.steps:
                        chosen = steps.slots[planned.deciding(found[wire])[steps.rows]]
                        (self.run if node.verb == "split" else self.kept).append(chosen)
