"""The graph that a run works on: no boxes, nothing left to load, and nothing unfinished.

The nodes of a sub-workflow take the place of its box, with the box's arguments in place of their
inputs and params. So the planner, the engine and the cache know nothing of sub-workflows.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from inspect import Parameter
from typing import Any

from jupyflow.data.annotations import bare
from jupyflow.data.errors import GraphError
from jupyflow.graph.arguments import UNWIRED, Deferred, Param, Sweep, Wire, replacing
from jupyflow.graph.checking import check_tuning, check_wire, lack_of
from jupyflow.graph.equality import same_value
from jupyflow.graph.graph import Graph
from jupyflow.graph.nesting import Subworkflow
from jupyflow.graph.node import Node
from jupyflow.graph.ports import Ports
from jupyflow.graph.substitution import Substitution, params_in
from jupyflow.graph.tuning import Options

# Checks a node's arguments, and gives the node as it is to be kept.
Settle = Callable[[Graph, Node], Node]


def flattened(
    graph: Graph, targets: Sequence[Wire], params: Mapping[str, Any], settle: Settle
) -> tuple[Graph, list[Wire]]:
    """Give a graph of its own with all that the targets need, and the targets in it."""
    moved, graph = graph.moved, graph.snapshot()
    for wire in targets:
        check_wire(graph, wire)
    whole = _Flattening(graph.next_id, settle, {**graph.params, **params})
    flat = whole.flat
    flat.params = dict(graph.params)
    with flat.step(undoable=False):
        top = _Level(whole, graph, params)
        top.expand([wire.node for wire in targets])
        wires = [top.target(wire) for wire in targets]
        whole.finish(flat.upstream(wire.node for wire in wires), params)
    located, ids = whole.located, set(graph.nodes)

    def locate(wire: Wire) -> Wire:
        # A run that a %%workflow cell starts has the ids from before that cell's end.
        made = [id_ for id_, now in list(moved.items()) if now == wire.node and id_ in ids]
        wire = replace(wire, node=made[0]) if made else wire
        return located.get(wire, wire)

    flat.locate = locate
    return flat, wires


class _Flattening:
    def __init__(self, next_id: int, settle: Settle, params: Mapping[str, Any]) -> None:
        self.flat = Graph()
        self.flat.next_id = next_id
        self.settle, self.params = settle, params
        self.unsettled: set[int] = set()  # the nodes that boxes gave arguments to
        self.located: dict[Wire, Wire] = {}  # where the wires of boxes went
        self.sweeps: dict[tuple[str, str, str], list[Sweep]] = {}

    def add(self, node: Node) -> Wire:
        if node.name in self.flat:
            raise GraphError(f"Two nodes would be named {node.name!r}. Rename one of them.")
        self.flat.write("nodes", node.id, node)
        return Wire(node.id)

    def finish(self, nodes: list[Node], given: Mapping[str, Any]) -> None:
        """Refuse what is unfinished, then load what is deferred."""
        flat = self.flat
        for node in nodes:
            if node.verb == "input":
                raise GraphError(
                    f"{node.name!r} is an input of the workflow, and has no rows of its own.\n"
                    "To give it some, use the workflow in another one: out.then(workflow)"
                )
            if node.ports is not None:  # its function may have been defined anew
                node.ports.check(node.name, len(node.positional), node.kwargs)
            if lack := lack_of(node):
                raise GraphError(lack)
        loading = Substitution(flat, (Deferred,), lambda deferred: deferred.load())
        used = {name for node in nodes for name in params_in(node)} - given.keys()
        for name in used:
            flat.params[name] = loading.value(flat.params[name])
        for node in nodes:
            ready = loading.node(node)
            if node.ports and isinstance(node.ports.func, Deferred) and not node.options.bypass:
                ports = Ports.of(node.ports.func.load())
                ports.check(node.name, len(ready.positional), ready.kwargs)
                ready = replace(ready, ports=ports)
            if ready is not node or node.id in self.unsettled:
                ready = self.settle(flat, ready)
            flat.write("nodes", node.id, ready)


class _Level:
    """One use of one graph: the top one, or that of a box."""

    def __init__(
        self, whole: _Flattening, graph: Graph, given: Mapping[str, Any], box: Node | None = None
    ) -> None:
        self.whole, self.graph, self.box = whole, graph, box
        self.given = given  # the box's arguments, in the flat graph's terms
        self.wires: dict[int, Wire] = {}
        self.boxes: dict[int, _Level] = {}
        self.substitution = Substitution(whole.flat, (Wire, Param), self._stand_in)

    def _stand_in(self, value: Wire | Param) -> Any:
        if isinstance(value, Wire):
            return self.wire(value)
        if self.box is None:
            return Param(value.name, self.whole.flat)
        if value.name in self.given:
            return self.given[value.name]
        return self.graph.params[value.name]

    def wire(self, wire: Wire) -> Wire:
        """Give the flat wire for one of this graph's."""
        if wire == UNWIRED:
            return wire
        check_wire(self.graph, wire)
        if wire.node not in self.boxes:
            found = self.wires[wire.node]
            whole = wire.port is None or self.graph.nodes[wire.node].inner  # a bypassed one
            return found if whole else Wire(found.node, wire.port)
        level = self.boxes[wire.node]
        if wire.inside:
            return level.wire(Wire(level.graph[wire.inside[0]].id, wire.port, wire.inside[1:]))
        assert level.box is not None and level.box.inner is not None
        outputs = level.box.inner.outputs
        return level.wire(outputs[wire.port or next(iter(outputs))])

    def target(self, wire: Wire) -> Wire:
        """Give a flat wire that has the name of this one, so that its table has."""
        flat, found, name = self.whole.flat, self.wire(wire), self.graph.name_of(wire)
        if found != UNWIRED and flat.name_of(found) == name:
            return found
        return self.whole.add(_relay(flat.next_id, name, found))

    def expand(self, ids: Sequence[int]) -> None:
        for node in self._with_named_sweeps(self.graph.upstream(ids)):
            if node.verb == "input" and self.box is not None:
                self.wires[node.id] = self._input(node)
            elif node.inner is not None:
                self._open(node, node.inner)
            else:
                self.wires[node.id] = self._add(node, self._own(node))

    def _with_named_sweeps(self, nodes: list[Node]) -> list[Node]:
        """Name the sweeps that go into boxes after their first use, and not an inner parameter."""
        keys: dict[Sweep, str] = {}
        naming = Substitution(self.graph, (), lambda value: value)
        for node in nodes:
            for name, value in [*node.arguments.items(), *(("set", s) for s in node.sets)]:
                if not isinstance(value, Sweep):
                    continue
                if value not in keys and self.box is not None and value.source is None:
                    self._share(value, node, name)
                key = keys.setdefault(value, name)
                if node.inner and value not in node.sets:
                    named = replace(value, name=value.name or key, single=value.holds_sets)
                    naming.sweeps.setdefault(value, named)
        return [naming.node(node) for node in nodes] if naming.sweeps else nodes

    def _share(self, swept: Sweep, node: Node, parameter: str) -> None:
        """Let the boxes of one workflow move in step, as two nodes with one sweep do."""
        assert self.box is not None and self.box.inner is not None
        own = self.substitution.value(swept)
        known = self.whole.sweeps.setdefault((self.box.inner.name, node.name, parameter), [])
        known.append(own)
        self.substitution.sweeps[swept] = next(s for s in known if s is own or same_value(s, own))

    def _add(self, original: Node, node: Node) -> Wire:
        if node.verb == "concat":
            node = self._labelled(node, [self.graph.name_of(wire) for wire in original.args])
        if self.box is not None:
            node = replace(self._within(node), id=self.whole.flat.next_id, rank=None)
            if params_in(original):
                self.whole.unsettled.add(node.id)
        return self.whole.add(node)

    def _labelled(self, concat: Node, names: list[str]) -> Node:
        """Give each input of a `concat` a label: its own, or else the name of its node."""
        key, params = concat.kwargs["key"], self.whole.params
        labels = replacing(concat.kwargs["labels"], lambda param: params[param.name], Param)
        if not isinstance(labels, list | tuple | None):
            raise GraphError(f"The labels of {concat.name!r} are a list, not {labels!r}.")
        key, labels = (key, ()) if labels is None else (key or "source", labels)
        return replace(concat, kwargs={"key": key, "labels": (*labels, *names[len(labels) :])})

    def _own(self, typed: Node) -> Node:
        node = self.substitution.node(typed).tuned(self.whole.params)
        if node is not typed:
            check_tuning(node)
        return node

    def _within(self, node: Node) -> Node:
        """Give a node its box's name before its own, and the options that the box was given."""
        assert self.box is not None
        options = self.box.options.chosen() if node.verb == "call" else {}
        if "depends_on" in options:
            options["depends_on"] += node.options.depends_on
        name = f"{self.box.name}/{node.name}"
        return replace(
            node,
            name=name,
            first_name=f"{self.box.first_name}/{node.first_name}",
            options=node.options.changed(name, options) if options else node.options,
        )

    def _input(self, node: Node) -> Wire:
        value = self.given[node.kwargs["name"]]
        if isinstance(value, Wire):
            return value
        return self._add(node, replace(_relay(0, node.name, value), options=Options()))

    def _open(self, original: Node, inner: Subworkflow) -> None:
        box = self._own(original)
        box = box if self.box is None else self._within(box)
        assert box.ports is not None
        box.ports.check(box.name, len(box.positional), box.kwargs)
        if lack := lack_of(box):
            raise GraphError(lack)
        if box.options.bypass:
            self.wires[box.id] = next(iter(box.inputs.values()))
            return
        given = box.arguments | self._spread(box, inner)
        level = _Level(self.whole, inner.graph, given, box)
        self.boxes[box.id] = level
        level.expand(list(inner.graph.nodes))
        if self.box is None:
            self._locate(box.id, (), level)

    def _locate(self, id_: int, inside: tuple[str, ...], level: "_Level") -> None:
        assert level.box is not None and level.box.inner is not None
        located, outputs = self.whole.located, list(level.box.inner.outputs)
        for port in [*outputs, *([None] if len(outputs) == 1 else [])]:
            located[Wire(id_, port, inside)] = self.wire(Wire(id_, port, inside))
        for node in level.graph.nodes.values():
            if node.id in level.boxes:
                self._locate(id_, (*inside, node.name), level.boxes[node.id])
            elif node.inner is None:
                for port in (None, *(node.ports.outputs if node.ports else ())):
                    located[Wire(id_, port, (*inside, node.name))] = level.wire(Wire(node.id, port))

    def _spread(self, box: Node, inner: Subworkflow) -> dict[str, Wire]:
        """Give a wire for each param that a sweep of sets sets, with a row for each set."""
        given: dict[str, Wire] = {}
        # Only an argument of a function can differ from step to step.
        settings = {
            name
            for node in inner.graph.nodes.values()
            for name in params_in(replace(node, args=(), kwargs={}) if node.ports else node)
        }
        for swept in box.sets:
            if swept.source is None:
                names = [bare(name) for line in swept.values for name in line]
            else:
                names = [name for name in inner.graph.params if name not in settings]
            free = inner.__signature__.parameters.keys() - {*box.arguments, *given, *inner.inputs}
            names = [name for name in dict.fromkeys(names) if name in free]
            keywords = {n: Parameter(n, Parameter.KEYWORD_ONLY, default=None) for n in names}
            key = f"{box.name}/#{swept.name or 'set'}"
            node = Node(self.whole.flat.next_id, key, key, "call", (swept,))
            sets = self.whole.add(replace(node, ports=Ports(_as_set, keywords, Any)))
            for name in names:
                arguments = (sets, name, inner.graph.params[name])
                node = Node(self.whole.flat.next_id, f"{key}.{name}", key, "call", arguments)
                given[name] = self.whole.add(replace(node, ports=Ports.of(_from_set)))
        return given


def _relay(id_: int, name: str, value: Any) -> Node:
    ports, options = Ports.of(_same), Options(bypass=True)
    return Node(id_, name, name, "call", (), {"value": value}, ports, options=options)


def _same(value: Any) -> Any:
    return value


def _as_set(**parameters: Any) -> dict[str, Any]:
    return parameters


def _from_set(parameters: dict[str, Any], name: str, default: Any) -> Any:
    return parameters.get(name, default)
