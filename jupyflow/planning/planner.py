"""The one planner: from a graph, and what its steps have decided so far, to the steps to run.

Planning looks at annotations only. Where a step decides them (`split`, `filter`, `top`, `Row`),
the rows that hang on it are pending, and the run asks for a new plan as such steps finish.

A new plan keeps a node's part while the premises of that part hold. Where a part is made anew and
its rows come out as before, the nodes after it do not notice.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from jupyflow.data.errors import JupyflowError, UnknownNameError, listing, suggestion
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
from jupyflow.planning.layout import Undecided
from jupyflow.planning.needs import Demand, Plan
from jupyflow.planning.scene import Premise, Scene
from jupyflow.planning.steps import Planned, no_needs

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
class _Part:
    planned: Planned
    premises: Sequence[Premise]
    hoping: bool

    @property
    def stands(self) -> bool:
        return all(holds() for holds in self.premises)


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
            self.scene.sources.append((node.name, sources.files_read_by(self.scene, node)))
        self._demand = Demand(self.scene)
        self.find_streams()

    def find_streams(self, *generating: Node) -> None:
        """Work out which wires are streams, and again when nodes turn out to give generators."""
        scene = self.scene
        scene.generating.update(node.id for node in generating)
        scene.streaming = Streaming(self.nodes, scene.generating)
        self._results = {wire: streaming.listed(scene, wire, shown=True) for wire in self.targets}
        # Sources come first, so that `write` knows all of them.
        first = sorted(self.nodes, key=lambda node: _VERBS[node.verb] is not sources.plan_source)
        planned = [streaming.with_values(scene, node) for node in first]
        self._parts: dict[Wire, _Part] = {}
        ports: dict[int, list[Wire]] = {}
        read = [wire for node in (*self.nodes, *planned) for wire in node.wires()]
        for wire in dict.fromkeys([*self.targets, *read, *self._results.values()]):
            if wire.port is not None:
                ports.setdefault(wire.node, []).append(wire)
        self._wires = {w: n for n in planned for w in (Wire(n.id), *ports.get(n.id, ()))}

    @property
    def outdated(self) -> bool:
        """Whether something that the last plan read has changed, as when the cache gave a value."""
        return not all(part.stands for part in self._parts.values())

    def plan(self, final: bool = False, everything: bool = False) -> Plan:
        """Plan as far as is known. `everything` asks for all rows, not just the results' own."""
        scene = self.scene
        final = final and not self.outdated
        if final != scene.final:
            self._parts = {}
        scene.final = final
        for wire, node in self._wires.items():
            part = self._parts.get(wire)
            if part is None or not part.stands:
                part = self._parts[wire] = self._part(wire, node)
                scene.layouts[wire] = part.planned.layout
        scene.hoping = any(part.hoping for part in self._parts.values())
        parts = {wire: part.planned for wire, part in self._parts.items()}
        targets = list(self._results.values())
        if everything:
            targets = [wire for wire in parts if wire not in scene.streaming.wires]
        return self._demand.plan(parts, targets, self._results)

    def _part(self, wire: Wire, node: Node) -> _Part:
        scene, verb = self.scene, _VERBS[node.verb]
        if node.options.bypass:
            verb = calls.plan_bypass
        elif node.verb == "filter" and node.id in scene.streaming.kinds:
            verb = streaming.plan_items
        scene.premises, scene.hoping = [], False
        try:
            planned = (
                streaming.plan_port(scene, node, wire.port) if wire.port else verb(scene, node)
            )
        except Undecided:
            planned = Planned(None, no_needs)
        except JupyflowError:
            if not self._rests_on_guess(wire, node):
                raise
            planned = Planned(None, no_needs)  # the guess may be to blame
        layout, before = planned.layout, scene.layouts.get(wire)
        if layout is not None and self._rests_on_guess(wire, node):
            planned = replace(planned, layout=(layout := layout.but(guessed=True)))
        if layout is not None and before is not None and layout.same_as(before):
            planned = replace(planned, layout=before)
        return _Part(planned, scene.premises, scene.hoping)

    def _rests_on_guess(self, wire: Wire, node: Node) -> bool:
        given = map(self.scene.layouts.get, [Wire(node.id)] if wire.port else node.wires())
        return any(layout is not None and layout.guessed for layout in given)
