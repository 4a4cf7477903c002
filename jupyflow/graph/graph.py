"""The nodes of a workflow, and the one way in which they change."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

from jupyflow.data.errors import GraphError, UnknownNameError, listing, suggestion
from jupyflow.graph.arguments import Wire
from jupyflow.graph.node import Node
from jupyflow.graph.ports import can_fit


class Graph:
    """Nodes by id, and the defaults of the workflow's params."""

    def __init__(self) -> None:
        self.nodes: dict[int, Node] = {}
        self.params: dict[str, Any] = {}
        self.next_id = 0
        self._ids: dict[str, int] = {}
        self._numbers: dict[str, int] = {}

    def snapshot(self) -> "Graph":
        copy = Graph()
        copy.nodes, copy.params, copy._ids = dict(self.nodes), dict(self.params), dict(self._ids)
        return copy

    def __getitem__(self, name: str) -> Node:
        if name not in self._ids:
            raise UnknownNameError(
                f"There is no node {name!r}.{suggestion(str(name), list(self._ids))}\n"
                f"The nodes are: {listing(self._ids, 30)}"
            )
        return self.nodes[self._ids[name]]

    def free_name(self, wanted: str) -> str:
        """Give the name, with `_2` and so on if it is taken."""
        if wanted not in self._ids:
            return wanted
        number = self._numbers.get(wanted, 2)
        while f"{wanted}_{number}" in self._ids:
            number += 1
        self._numbers[wanted] = number
        return f"{wanted}_{number}"

    def put(self, node: Node) -> None:
        """Add a node, or replace the one with its id. If that is refused, nothing changes."""
        if self._ids.get(node.name, node.id) != node.id:
            raise GraphError(f"Another node is named {node.name!r} already.")
        before = self.nodes.get(node.id)
        if before is not None:
            self._check_cycle(node)
        if node.ports is not None:
            node.ports.check(node.name, len(node.positional), node.kwargs)
            self._check_types(node)
        if before is not None and before.name != node.name:
            del self._ids[before.name]
            self._numbers.clear()
        self.nodes[node.id] = node
        self._ids[node.name] = node.id
        self.next_id = max(self.next_id, node.id + 1)

    def upstream(self, ids: Iterable[int]) -> list[Node]:
        """List some nodes and all that feed them, each after its inputs."""
        found: dict[int, Node] = {}
        stack = [(id_, False) for id_ in reversed(list(ids))]
        while stack:
            id_, ready = stack.pop()
            if ready:
                found[id_] = self.nodes[id_]
            elif id_ not in found:
                stack.append((id_, True))
                stack.extend((wire.node, False) for wire in [*self.nodes[id_].wires()][::-1])
        return list(found.values())

    def ends(self) -> list[Node]:
        used = {wire.node for node in self.nodes.values() for wire in node.wires()}
        return [node for node in self.nodes.values() if node.id not in used]

    def name_of(self, wire: Wire) -> str:
        name = self.nodes[wire.node].name
        return name if wire.port is None else f"{name}.{wire.port}"

    def _check_cycle(self, node: Node) -> None:
        for wire in set(node.wires()) - set(self.nodes[node.id].wires()):
            if any(above.id == node.id for above in self.upstream([wire.node])):
                raise GraphError(
                    f"Wiring {self.name_of(wire)!r} into {node.name!r} would make a cycle: "
                    f"it needs {node.name!r} itself."
                )

    def _check_types(self, node: Node) -> None:
        assert node.ports is not None
        for name, wire in node.inputs.items():
            taken = node.ports.type_taken(name)
            if not can_fit(given := self._type_on(wire), taken):
                raise GraphError(
                    f"{node.name!r} takes {_spelt(taken)} as {name!r}, "
                    f"but {self.name_of(wire)!r} gives {_spelt(given)}.\n"
                    "Put a node between them that converts it, or correct the annotation."
                )

    def _type_on(self, wire: Wire) -> Any:
        node = self.nodes[wire.node]
        while node.verb in ("where", "filter", "head", "take", "top", "annotate", "key", "drop"):
            wire = node.args[0]
            node = self.nodes[wire.node]
        if node.ports is not None and not node.options.bypass:
            return node.ports.type_given(wire.port)
        return Path if node.verb in ("files", "write") else Any


def _spelt(kind: Any) -> str:
    return kind.__name__ if isinstance(kind, type) else str(kind)
