"""Lining up the arguments of a call in a cell with those that its node has, and should have."""

from collections.abc import Sequence
from typing import Any

from jupyflow.data.annotations import bare
from jupyflow.formats.python.calls import Pairs, parts, settings_of
from jupyflow.graph.arguments import Wire
from jupyflow.graph.equality import same_value
from jupyflow.graph.node import Node
from jupyflow.graph.verbs import DEFAULTS


def given(node: Node, method: str, keywords: Sequence[str | None]) -> Pairs | None:
    """Give the value of each argument of the call that made a node, if they can be told."""
    count = keywords.count(None)
    if node.ports is not None:
        positional = [node.ports.func, *node.args[method == "then" :]]
    elif (several := _several(node)) is not None:
        positional = several
    else:
        positional = [node.kwargs[name] for name in _settings(node)[:count]]
    known = dict(node.kwargs)
    values = known.pop("values", {}) if node.ports is None else {}
    names = [name for name in keywords if name is not None]
    if len(positional) != count or any(n not in known and bare(n) not in values for n in names):
        return None
    named = [(name, known[name] if name in known else values[bare(name)]) for name in names]
    return [*((None, value) for value in positional), *named]


def wanted(node: Node, method: str, before: Pairs) -> tuple[Wire | None, str, Pairs]:
    """Give the receiver, method and arguments for a node, in the manner of those before."""
    receiver, usual, pairs = parts(node)
    if node.ports is not None:
        if method == "add" and receiver is not None:
            return None, method, [pairs[0], (None, receiver), *pairs[1:]]
        return receiver, usual, pairs
    typed = [name for name, _ in before]
    if _several(node) is not None or not typed:
        kept = [(n, v) for n, v in before if n and same_value(node.kwargs[n], v)]
        return receiver, usual, pairs + [pair for pair in kept if pair[0] not in dict(pairs)]
    leading = _settings(node)[: typed.count(None)]
    chosen = {n: v for n, v in settings_of(node).items() if n not in (*leading, "values")}
    columns = iter(
        [(name, v) for name, v in pairs if name and name not in node.kwargs] + _odd(node)
    )
    result: Pairs = [(None, node.kwargs[name]) for name in leading]
    for name, value in before[len(leading) :]:
        assert name is not None
        if name not in node.kwargs or name == "values":
            result += [column] if (column := next(columns, None)) else []
        elif name in chosen or same_value(node.kwargs[name], value):
            chosen.pop(name, None)
            result.append((name, node.kwargs[name]))
    return receiver, usual, [*result, *chosen.items(), *columns]


def _odd(node: Node) -> Pairs:
    values = node.kwargs.get("values", {})
    return [("values", values["values"])] if "values" in values else []


def _settings(node: Node) -> list[str]:
    return [name for name in DEFAULTS.get(node.verb, node.kwargs) if name != "values"]


def _several(node: Node) -> list[Any] | None:
    """Give the arguments of a verb that takes any number of them."""
    if node.verb == "concat":
        return list(node.args)
    names = node.kwargs.get("names")
    return None if names is None else list(names) if isinstance(names, tuple) else [names]
