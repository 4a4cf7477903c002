"""Turning the arguments of a call into a node, and refusing at once what cannot work."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any

from jupyflow.api import cells
from jupyflow.api.settings import check_callable, check_port_name, checked
from jupyflow.data.annotations import bare
from jupyflow.data.errors import GraphError
from jupyflow.graph.arguments import UNWIRED, Expr, Param, Sweep, Wire, Wired, replacing
from jupyflow.graph.assigning import trimmed
from jupyflow.graph.checking import check_tuning
from jupyflow.graph.graph import Graph
from jupyflow.graph.history import ABSENT
from jupyflow.graph.nesting import Subworkflow
from jupyflow.graph.node import Node
from jupyflow.graph.ports import Ports, name_of
from jupyflow.graph.substitution import params_in
from jupyflow.graph.tuning import Match
from jupyflow.planning.sweeps import check_set


def add_call(graph: Graph, func: Any, args: tuple[Any, ...], kwargs: Mapping[str, Any]) -> Wire:
    ports = ports_of(graph, func)
    return _add(graph, name_of(ports.func), "call", args, kwargs, ports)


def add_verb(graph: Graph, verb: str, *inputs: Any, **settings: Any) -> Wire:
    return _add(graph, verb, verb, inputs, settings, None)


def add_input(graph: Graph, name: str) -> Wire:
    """Add an input, or give the one of that name."""
    check_port_name(name)
    if name not in graph.inputs():
        return _add(graph, name, "input", (), {"name": name}, None)
    with graph.step():
        cells.note(graph, "added", id_ := graph.inputs()[name].id)
    return Wire(id_)


def ports_of(graph: Graph, func: Any) -> Ports:
    """Give the ports of a function, or of a workflow that takes the place of one."""
    inner = None if callable(func) or isinstance(func, Wired | Param) else getattr(func, "graph", 0)
    if inner is graph:
        raise GraphError(f"The workflow {func.name!r} cannot be a node of itself.")
    if isinstance(inner, Graph):
        cells.tidy(inner)
        func = Subworkflow.of(func.name, inner)
    check_callable(func, "A node")
    return Ports.of(func)


def _add(
    graph: Graph,
    stem: str,
    verb: str,
    args: tuple[Any, ...],
    kwargs: Mapping[str, Any],
    ports: Ports | None,
) -> Wire:
    cells.make_room(graph)
    with graph.step(f"Add {stem}"):
        name, first_name = graph.free_name(stem), graph.free_first_name(stem)
        node = Node(graph.next_id, name, first_name, verb, args, kwargs, ports)
        put(graph, settled(graph, node))
        cells.note(graph, "added", node.id)
    return Wire(node.id)


def change(graph: Graph, wire: Wire, how: Callable[[Graph, Node], Node], *event: Any) -> None:
    """Change the node that a wire starts at. In a box, that changes this box's copy alone."""
    node = graph.node_at(Wire(wire.node))
    graph.node_at(wire)
    with graph.step(f"Change {graph.name_of(wire)}"):
        if wire.inside and (inner := node.inner):
            copy = inner.thawed()
            change(copy, Wire(copy[wire.inside[0]].id, None, wire.inside[1:]), how)
            put(graph, replace(node, ports=Ports.of(Subworkflow(inner.name, copy))))
        else:
            put(graph, how(graph, node))
        kind, value = event or ("changed", "inside" if wire.inside else None)
        cells.note(graph, kind, node.id, value)


def redefine(
    graph: Graph, wire: Wire, func: Any, args: tuple[Any, ...], kwargs: Mapping[str, Any]
) -> None:
    """Give a node another function and other arguments. Wires from outputs that go are cut."""
    ports = ports_of(graph, func)

    def swap(graph: Graph, node: Node) -> Node:
        if node.ports is None:
            raise GraphError(f"{node.name!r} is a verb, and calls no function.")
        inner = ports.func.graph if isinstance(ports.func, Subworkflow) else ()
        kept = [*ports.outputs, *([None] if not inner or len(ports.outputs) == 1 else [])]

        def cut(used: Wire) -> Wire:
            stays = used.inside[0] in inner if used.inside else used.port in kept
            return used if used.node != node.id or stays else UNWIRED

        graph.rewire(cut)
        node = replace(node, match=Match()) if isinstance(ports.func, Subworkflow) else node
        return trimmed(settled(graph, replace(node, args=args, kwargs=kwargs, ports=ports)))

    change(graph, wire, swap)


def remove_param(graph: Graph, name: str) -> None:
    """Remove a param, if its default can stand wherever it does."""
    users = [node.id for node in graph.nodes.values() if name in params_in(node)]
    with graph.step(f"Remove {name}"):
        graph.remove_param(name)
        for id_ in users:
            put(graph, settled(graph, graph.nodes[id_]))
        cells.note(graph, "param", name, ABSENT)


def settled(graph: Graph, node: Node) -> Node:
    """Check a node's arguments, and give it with them in the form in which they are kept."""
    node = node.mapped(lambda value: _argument(graph, node, value)).tuned()
    if node.verb == "call":
        return node
    if not all(isinstance(value, Wire) for value in node.args):
        raise GraphError(f"The inputs of {node.name!r} must be outputs of the workflow.")
    return replace(node, kwargs={name: checked(node, name, v) for name, v in node.kwargs.items()})


def retuned(graph: Graph, node: Node) -> Node:
    """Check the params in a node's `match` and `options`."""
    for value in (*node.match.chosen().values(), *node.options.chosen().values()):
        _argument(graph, node, value)
    return node


def _argument(graph: Graph, node: Node, value: Any) -> Any:
    def check(special: Any) -> Any:
        held = special.source if isinstance(special, Sweep) else special
        if getattr(held, "graph", graph) is not graph:
            raise GraphError(
                f"{node.name!r} was given an output or a param of another workflow.\n"
                "If the cell that makes the workflow has run again, run the cells after it too."
            )
        if isinstance(held, Param) and held.name not in graph.params:
            raise GraphError(f"{node.name!r} was given the param {held.name!r}, which is gone.")
        nested = special is not value and not isinstance(special, Param)
        if nested and not (node.verb == "annotate" and isinstance(special, Expr)):
            raise GraphError(
                f"{node.name!r} cannot take an output, a sweep or an expression there.\n"
                "Give each to a function as an argument of its own, not inside a list or dict. "
                "To join outputs: flow.concat(...)"
            )
        return special

    replacing(value, check, (Wire, Wired, Param, Sweep, Expr))
    return value.wire if isinstance(value, Wired) else value


def put(graph: Graph, node: Node) -> None:
    """Make a node part of the graph, if all about it that can be checked now is right."""
    check_tuning(node.tuned(graph.params))
    for swept in node.sets:
        names = {bare(name) for line in swept.values for name in line} - {swept.name or "set"}
        check_set(node, sorted(names))
    if node.verb == "input" and graph.inputs().get(node.kwargs["name"], node).id != node.id:
        raise GraphError(f"The workflow has an input {node.kwargs['name']!r} already.")
    graph.put(node)
