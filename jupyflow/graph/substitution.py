"""Replacing values wherever they stand in nodes: arguments, small lists and dicts, sweeps."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

from jupyflow.graph.arguments import Param, Sweep, Wire, Wired, replacing, sweep
from jupyflow.graph.node import Node


class Substitution:
    """Applies a function to each value of some kinds. Nodes that share a sweep share its copy.

    The function sees wires as `Wire`, also those that sweeps go over. `graph` is the one that the
    results belong to. Without `adopt`, a sweep over an unchanged wire is left as it is.
    """

    def __init__(
        self, graph: Any, kinds: tuple[type, ...], change: Callable[[Any], Any], adopt: bool = True
    ) -> None:
        self._graph, self._change, self._adopt = graph, change, adopt
        self._found = (*kinds, Sweep)
        self.sweeps: dict[Sweep, Sweep] = {}

    def node(self, node: Node) -> Node:
        return node.mapped(self.value)

    def value(self, value: Any) -> Any:
        return replacing(value, self._one, self._found)

    def _one(self, value: Any) -> Any:
        if not isinstance(value, Sweep):
            return self._change(value)
        if value not in self.sweeps:
            self.sweeps[value] = self._sweep(value)
        return self.sweeps[value]

    def _sweep(self, swept: Sweep) -> Sweep:
        if isinstance(swept.source, Wired):
            wire = self.value(before := swept.source.wire)
            if wire == before and (swept.source.graph is self._graph or not self._adopt):
                return swept
            return replace(swept, source=Wired(self._graph, wire))
        if swept.source is None:
            kinds = set(map(type, swept.values))  # there may be a million numbers
            if not any(issubclass(kind, (*self._found, list, tuple, dict)) for kind in kinds):
                return swept
            values = tuple(map(self.value, swept.values))
            same = all(a is b for a, b in zip(values, swept.values, strict=True))
            return swept if same else replace(swept, values=values)
        source = self.value(swept.source)
        if source is swept.source:
            return swept
        if isinstance(source, Sweep):  # a param was given one
            return replace(source, single=False) if source.single and swept.holds_sets else source
        source = Wired(self._graph, source) if isinstance(source, Wire) else source
        return sweep(source, name=swept.name, sheet=swept.sheet)


def params_in(node: Node) -> list[str]:
    """List the params that a node uses."""
    found: dict[str, Param] = {}

    def note(param: Param) -> Param:
        found[param.name] = param
        return param

    Substitution(None, (Param,), note).node(node)
    return list(found)
