"""Working out the names, params and outputs that a draft would give, without running it."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any

from jupyflow.api.naming import Naming
from jupyflow.api.record import Event
from jupyflow.graph.graph import Graph
from jupyflow.graph.history import ABSENT
from jupyflow.graph.node import Node


class Misnamed(Exception):
    """Some nodes would not have the names, or the first names, that they need."""

    def __init__(self, ids: set[int], first: bool = False) -> None:
        self.ids, self.first = ids, first


class Rehearsal:
    def __init__(self, start: Graph) -> None:
        self.graph = start.snapshot()
        self._naming = Naming(self.graph)
        self._wrong: set[int] = set()

    def play(self, events: Iterable[Event], names: Mapping[int, str]) -> None:
        """Follow some events, and check the names that the nodes then have."""
        graph = self.graph
        with graph.step(undoable=False):
            for event in events:
                self._follow(event.kind, event.key, event.value)
        self._wrong |= {i for i, node in graph.nodes.items() if names.get(i) != node.name}
        if self._wrong:
            raise Misnamed(self._wrong)

    def _follow(self, kind: str, key: Any, value: Any) -> None:
        graph, naming = self.graph, self._naming
        if kind == "added":
            naming.stems[key] = value
            names = graph.free_name(value), graph.free_first_name(value)
            graph.write("nodes", key, Node(key, *names, "call", rank=len(naming.stems)))
        elif kind == "param":
            graph.write("params", key, value)
        elif kind == "output":
            graph.write("outputs", key, ABSENT if value is None else value)
        elif key not in graph.nodes:
            raise Misnamed(set())  # it is used before it is made, which no name mends
        elif kind == "bound":
            naming.bind(value, key)
        elif kind == "named":
            self._name(graph.nodes[key], *value)
        elif kind == "found" and value[0] != "/".join((graph.nodes[key].name, *value[1].inside)):
            self._wrong.add(key)
        elif kind == "removed":
            graph.write("nodes", key, ABSENT)
            for name in [name for name, wire in graph.outputs.items() if wire.node == key]:
                graph.write("outputs", name, ABSENT)

    def _name(self, node: Node, name: str, first: str | None) -> None:
        graph = self.graph
        if name in graph and (holder := graph[name]).id != node.id:
            self._wrong.add(holder.id)
            graph.write("nodes", holder.id, replace(holder, name=graph.free_name(name)))
        self._naming.explicit.add(node.id)
        graph.write("nodes", node.id, replace(node, name=name, first_name=first or node.first_name))
