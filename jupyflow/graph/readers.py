"""Which nodes read which, so that an edit looks at its neighbours and not at the whole graph."""

from collections import defaultdict
from collections.abc import Iterable

from jupyflow.graph.node import Node


class Readers:
    """Notes each wire that a node has or had. One that has gone only costs a needless look."""

    def __init__(self, nodes: Iterable[Node]) -> None:
        self.of: dict[int, set[int]] = defaultdict(set)
        self.all_ascend = True  # each wire leads to a higher id, so there is no cycle among them
        for node in nodes:
            self.add(node)

    def add(self, node: Node) -> None:
        for wire in node.wires():
            self.of[wire.node].add(node.id)
            self.all_ascend &= wire.node < node.id
