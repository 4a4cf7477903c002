"""A node with some of its arguments given anew, or taken away. Nothing is checked here."""

from collections.abc import Collection, Mapping
from dataclasses import replace
from inspect import Parameter
from typing import Any

from jupyflow.data.annotations import bare
from jupyflow.data.errors import GraphError, listing, suggestion
from jupyflow.graph.arguments import UNWIRED, Param
from jupyflow.graph.node import Node
from jupyflow.graph.ports import Ports
from jupyflow.graph.verbs import DEFAULTS


def assigned(node: Node, arguments: Mapping[str, Any]) -> Node:
    """Give a node with some arguments changed."""
    args, kwargs, places = list(node.args), dict(node.kwargs), _places(node)
    for name, value in arguments.items():
        if name in places:
            args[places[name]] = value
        elif node.ports is not None and _comes_next(node.ports, len(places), name):
            places[name] = len(args)
            args.append(value)
        elif node.verb == "concat" and name == f"input{len(args)}":
            args.append(value)
        elif node.verb == "call" or (name in kwargs and name != "values"):
            kwargs[name] = value
        elif "values" in kwargs:
            kwargs["values"] = {**kwargs["values"], bare(name): value}
        else:
            raise _no_parameter(node, name, node.arguments)
    return replace(node, args=tuple(args), kwargs=kwargs)


def _comes_next(ports: Ports, count: int, name: str) -> bool:
    """Tell whether a parameter can only be given by position, and is the next one there."""
    kinds = {parameter.kind for parameter in (ports.parameters or {}).values()}
    by_position = ports.parameters is None or bool(
        name in ports.parameters or Parameter.VAR_POSITIONAL in kinds
    )
    return by_position and name not in ports.keywords and ports.positions(count + 1)[-1] == name


def without_arguments(node: Node, names: Collection[str]) -> Node:
    """Give a node with some arguments back at their defaults."""
    values = node.kwargs.get("values", {}) if node.ports is None else {}
    known = [*node.arguments, *values, *(node.ports.keywords if node.ports else ())]
    for name in names:
        if name not in known and bare(name) not in values:
            raise _no_parameter(node, name, dict.fromkeys(known))
    if node.ports is not None:
        return _call_without(node, node.ports, names)
    args = [UNWIRED if f"input{i}" in names else wire for i, wire in enumerate(node.args)]
    if node.verb == "concat":
        args = [wire for i, wire in enumerate(args) if f"input{i}" not in names] or [UNWIRED]
    defaults = DEFAULTS.get(node.verb, {})
    kwargs = {n: defaults.get(n, v) if n in names else v for n, v in node.kwargs.items()}
    if type(labels := kwargs.get("labels")) is tuple:
        kwargs["labels"] = tuple(v for i, v in enumerate(labels) if f"input{i}" not in names)
    if "values" in kwargs:
        columns = [bare(name) for name in names if name == "values" or name not in node.arguments]
        kwargs["values"] = {n: v for n, v in values.items() if n not in columns}
    return replace(node, args=tuple(args), kwargs=kwargs)


def _call_without(node: Node, ports: Ports, names: Collection[str]) -> Node:
    required = [name for name in ports.missing(0, ()) if name in names and name in node.inputs]
    names = [name for name in names if name not in required]
    arguments = node.arguments | dict.fromkeys(required, UNWIRED)
    given = list(arguments.items())[: len(node.positional)]
    args: list[Any] = []
    moved = {}
    for at, (name, value) in enumerate(given):
        later = [other for other, _ in given[at + 1 :] if other not in names]
        if name not in names:
            if len(args) == at or name not in ports.keywords:
                args.append(value)
            else:
                moved[name] = value
        elif name in (ports.parameters or [name]) and set(later) - set(ports.keywords):
            args.append(UNWIRED)  # those after it can only be given by position
    kwargs = moved | {name: arguments[name] for name in node.kwargs if name not in names}
    return trimmed(replace(node, args=(*args, *node.sets), kwargs=kwargs))


def trimmed(node: Node) -> Node:
    """Drop the settings that speak of inputs which a node no longer has."""
    inputs = list(node.inputs)
    optional = tuple(n for n in node.match.optional if n in inputs[1:] or isinstance(n, Param))
    return replace(
        node,
        match=replace(node.match, optional=optional),
        options=replace(node.options, bypass=bool(inputs) and node.options.bypass),
    )


def _places(node: Node) -> dict[str, int]:
    """Give the place in `args` of each argument that is given by position."""
    places = [i for i, value in enumerate(node.args) if not any(value is s for s in node.sets)]
    return dict(zip(node.arguments, places, strict=False))


def _no_parameter(node: Node, name: str, known: Collection[str]) -> GraphError:
    return GraphError(
        f"{node.name!r} has no parameter {name!r}.{suggestion(name, list(known))}\n"
        f"It takes: {listing(known)}"
    )
