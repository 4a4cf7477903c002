"""A node as the call that makes it."""

import dataclasses
from collections.abc import Callable
from typing import Any

from jupyflow.formats.python.values import Speller, joined, looked_up, port_of
from jupyflow.graph.arguments import UNWIRED, Wire, Wired
from jupyflow.graph.graph import Graph
from jupyflow.graph.node import Node
from jupyflow.graph.verbs import DEFAULTS

Pairs = list[tuple[str | None, Any]]
# The setting of each verb that people give by position.
_FIRST = {
    "annotate": "table",
    "files": "pattern",
    "filter": "func",
    "head": "n",
    "input": "name",
    "split": "key",
    "table": "data",
    "take": "n",
    "top": "n",
    "values": "items",
    "where": "expression",
    "write": "pattern",
}
_NAMES = ("by", "keys", "labels", "names", "on", "over", "optional", "depends_on")


def settings_of(node: Node) -> dict[str, Any]:
    """Give the settings of a verb that are not at their defaults."""
    defaults = DEFAULTS.get(node.verb, {})

    def is_default(name: str, value: Any) -> bool:
        if name == "values":
            return not value
        default = defaults.get(name, dataclasses.MISSING)
        return type(value) is type(default) and bool(value == default) and value is not ...

    return {name: as_typed(name, v) for name, v in node.kwargs.items() if not is_default(name, v)}


def parts(node: Node) -> tuple[Wire | None, str, Pairs]:
    """Give the output whose method makes a node, or None for the workflow; the method; and its
    arguments, of which those by position have no name."""
    args: Pairs = [(None, value) for value in node.args]
    if node.ports is not None:
        func: Pairs = [(None, node.ports.func)]
        if args and isinstance(node.args[0], Wire):
            return node.args[0], "then", [*func, *args[1:], *node.kwargs.items()]
        return None, "add", [*func, *args, *node.kwargs.items()]
    settings = settings_of(node)
    receiver = None if node.verb == "concat" or not args else args.pop(0)[1]
    if _FIRST.get(node.verb) in settings:
        args.append((None, settings.pop(_FIRST[node.verb])))
    if "names" in settings:
        names = settings.pop("names")
        args += [(None, name) for name in (names if isinstance(names, list) else [names])]
    # A column may be named like a setting. With its `#` it means the same.
    taken = {*node.kwargs, "self"} - {"values"}
    values = settings.pop("values", {}).items()
    named = [(f"#{n}" if n in taken or n.startswith("#") else n, v) for n, v in values]
    return receiver, node.verb, [*args, *settings.items(), *named]


def changed_fields(settings: Any) -> dict[str, Any]:
    """Give the fields of a node's `match` or `options` that are not at their defaults."""
    return {name: as_typed(name, value) for name, value in settings.chosen().items()}


def tuning_parts(node: Node) -> dict[str, Pairs]:
    """Give the arguments of a node's `match` and of its `options`."""
    groups = {"match": node.match, "options": node.options}
    return {name: list(changed_fields(group).items()) for name, group in groups.items()}


def as_typed(name: str | None, value: Any) -> Any:
    """Give a setting's names as the list that people would write."""
    return list(value) if name in _NAMES and type(value) is tuple else value


class Calls:
    """Spells the nodes of one graph.

    `variable_of` gives the text for a node, by its id. `flow` is the workflow's variable.
    """

    def __init__(
        self, graph: Graph, speller: Speller, variable_of: Callable[[int], str], flow: str = "flow"
    ) -> None:
        self.graph, self.speller, self._variable_of, self._flow = graph, speller, variable_of, flow

    def wire(self, wire: Wire) -> str:
        if wire == UNWIRED or wire.inside:
            return looked_up(self._flow, self.graph, wire)
        return self._variable_of(wire.node) + port_of(wire)

    def argument(self, value: Any, role: str = "") -> str:
        outer = self.speller.special

        def special(inner: Any) -> str | None:
            wire = inner.wire if isinstance(inner, Wired) else inner
            return (outer and outer(inner)) or (self.wire(wire) if isinstance(wire, Wire) else None)

        self.speller.special = special
        try:
            return self.speller.text(value, role)
        finally:
            self.speller.special = outer

    def tuning(self, node: Node) -> str:
        """Give the calls of `match` and `options` that a node needs."""
        return "".join(
            method(name, [(n, self.argument(value, role_in(node, n))) for n, value in pairs])
            for name, pairs in tuning_parts(node).items()
            if pairs
        )


def method(name: str, arguments: list[tuple[str | None, str]]) -> str:
    return f".{name}({joined(arguments)})"


def role_in(node: Node, parameter: str | None) -> str:
    return f"{parameter!r} of {node.name!r}" if parameter else f"part of {node.name!r}"
