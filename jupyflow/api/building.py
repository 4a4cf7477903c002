"""Turning the arguments of a call into a node, and refusing at once what cannot work."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from jupyflow.api.settings import check_callable, checked
from jupyflow.data.annotations import bare
from jupyflow.data.errors import GraphError, listing, suggestion
from jupyflow.graph.arguments import Expr, Param, Sweep, Wire, Wired, replacing
from jupyflow.graph.graph import Graph
from jupyflow.graph.node import Node
from jupyflow.graph.ports import Ports, name_of
from jupyflow.planning.sweeps import check_set


def add_call(graph: Graph, func: Any, args: tuple[Any, ...], kwargs: Mapping[str, Any]) -> Wire:
    check_callable(func, "A node")
    return _add(graph, name_of(func), "call", args, kwargs, Ports.of(func))


def add_verb(graph: Graph, verb: str, *inputs: Any, **settings: Any) -> Wire:
    return _add(graph, verb, verb, inputs, settings, None)


def _add(
    graph: Graph,
    name: str,
    verb: str,
    args: tuple[Any, ...],
    kwargs: Mapping[str, Any],
    ports: Ports | None,
) -> Wire:
    name = graph.free_name(name)
    node = Node(graph.next_id, name, name, verb, ports=ports)
    put(graph, _with(graph, node, args, kwargs))
    return Wire(node.id)


def with_arguments(graph: Graph, node: Node, arguments: Mapping[str, Any]) -> Node:
    """Give a node with some arguments changed."""
    args, kwargs = list(node.args), dict(node.kwargs)
    places = [i for i, value in enumerate(args) if not any(value is swept for swept in node.sets)]
    positions = dict(zip(node.arguments, places, strict=False))
    for name, value in arguments.items():
        if name in positions:
            args[positions[name]] = value
        elif node.verb == "call" or (name in kwargs and name != "values"):
            kwargs[name] = value
        elif "values" in kwargs:
            kwargs["values"] = {**kwargs["values"], bare(name): value}
        else:
            raise GraphError(
                f"{node.name!r} has no parameter {name!r}."
                f"{suggestion(name, list(node.arguments))}\n"
                f"It takes: {listing(node.arguments)}"
            )
    return _with(graph, node, tuple(args), kwargs)


def _with(graph: Graph, node: Node, args: tuple[Any, ...], kwargs: Mapping[str, Any]) -> Node:
    node = replace(
        node,
        args=tuple(_argument(graph, node, value) for value in args),
        kwargs={name: _argument(graph, node, value) for name, value in kwargs.items()},
    )
    if node.verb == "call":
        return node
    if not all(isinstance(value, Wire) for value in node.args):
        raise GraphError(f"The inputs of {node.name!r} must be outputs of the workflow.")
    return replace(node, kwargs={name: checked(node, name, v) for name, v in node.kwargs.items()})


def _argument(graph: Graph, node: Node, value: Any) -> Any:
    def check(special: Any) -> Any:
        owner = getattr(special.source if isinstance(special, Sweep) else special, "graph", graph)
        if owner is not graph:
            raise GraphError(
                f"{node.name!r} was given an output or a param of another workflow.\n"
                "If the cell that makes the workflow has run again, run the cells after it too."
            )
        nested = special is not value and not isinstance(special, Param)
        if nested and not (node.verb == "annotate" and isinstance(special, Expr)):
            raise GraphError(
                f"{node.name!r} cannot take an output, a sweep or an expression there.\n"
                "Give each to a function as an argument of its own, not inside a list or dict. "
                "To join outputs: flow.concat(...)"
            )
        return special

    replacing(value, check)
    return value.wire if isinstance(value, Wired) else value


def put(graph: Graph, node: Node) -> None:
    """Make a node part of the graph, if all about it that can be checked now is right."""
    inputs = node.inputs
    for name in node.match.optional:
        if name not in inputs or name == next(iter(inputs)):
            raise GraphError(
                f"{node.name!r} has no later input {name!r} to make optional."
                f"{suggestion(name, list(inputs))}\n"
                f"After the first, its inputs are: {listing(list(inputs)[1:])}"
            )
    if node.options.bypass and not inputs:
        raise GraphError(f"{node.name!r} has no input to pass on, so it cannot be bypassed.")
    for swept in node.sets:
        names = {bare(name) for line in swept.values for name in line} - {swept.name or "set"}
        check_set(node, sorted(names))
    graph.put(node)
