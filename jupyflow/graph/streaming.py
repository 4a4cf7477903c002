"""Which wires carry streams, and what each node does with them."""

from collections.abc import Collection, Iterable
from typing import Literal, TypeAlias

from jupyflow.graph.arguments import Wire
from jupyflow.graph.declaration import declaration_of
from jupyflow.graph.node import Node

# A "block" gives a stream, from whole streams or none. "each" is called for each item, and a "sink"
# makes a value of whole streams.
Kind: TypeAlias = Literal["block", "each", "sink"]
_PASSING = ("where", "head", "annotate", "key", "drop", "concat")
_VERBS: dict[str, Kind] = {"filter": "block", "take": "block"}
_VERBS |= {"collect": "sink", "split": "sink", "write": "sink"}


class Streaming:
    """The streams among some nodes, each of which comes after its inputs.

    `generating` are the nodes whose steps were seen to give generators, unforeseen.
    """

    def __init__(self, nodes: Iterable[Node], generating: Collection[int] = ()) -> None:
        self.wires: set[Wire] = set()
        self.kinds: dict[int, Kind] = {}
        self.endless: set[int] = set()  # the nodes whose streams last as long as a live source
        self.after_live: set[int] = set()  # those whose values hang on one
        self.stalled: list[tuple[str, str]] = []  # live blocks, with what waits for their end
        self._pipelines: dict[int, list[Node]] = {}
        self._late: dict[int, Node] = {}  # by node: one before it that waits for a live source
        for node in nodes:
            self._add(node, node.id in generating)
            if self.endless:
                self._check_stall(node)

    def read_by(self, node: Node) -> dict[str, Wire]:
        return {name: wire for name, wire in node.inputs.items() if wire in self.wires}

    def pipeline(self, node: Node) -> list[Node]:
        """List the nodes that streams join with this one."""
        return self._pipelines.get(node.id, [])

    def _add(self, node: Node, generating: bool) -> None:
        read = self.read_by(node) if self.wires else {}
        hangs = self.after_live and any(wire.node in self.after_live for wire in node.wires())
        if (hangs or is_device(node)) and not node.options.cache:
            self.after_live.add(node.id)
        ports: tuple[str, ...] = ()
        if node.is_bypassed or node.verb in _PASSING:
            every = node.verb == "concat" and not node.is_bypassed
            read = {n: w for n, w in read.items() if every or n == _first(node)}
            if not read:
                return
            ports = node.ports.outputs if node.ports else ()
        elif (kind := _kind(node, read, generating)) is None:
            return
        else:
            self.kinds[node.id] = kind
            if node.ports is not None:
                ports = node.ports.outputs if kind == "each" else node.ports.streams
        self._join(node, read.values())
        if self.kinds.get(node.id) != "sink":
            self.wires.update(Wire(node.id, port) for port in (None, *ports))
        lasting = node.verb != "take" and any(w.node in self.endless for w in read.values())
        if lasting or is_device(node):
            self.endless.add(node.id)

    def _check_stall(self, node: Node) -> None:
        read = [wire.node for wire in self.read_by(node).values() if wire.node in self.endless]
        late = next((self._late[w.node] for w in node.wires() if w.node in self._late), None)
        if late is not None:
            self._late[node.id] = late
            if self._pipelines[next(late.wires()).node] is self.pipeline(node) and read:
                self.stalled.append((node.name, late.name))
        elif node.verb in ("group", "top", "split") or (read and node.verb == "collect"):
            before = next(node.wires(), None)
            if before and any(map(is_device, self._pipelines.get(before.node, []))):
                self._late[node.id] = node

    def _join(self, node: Node, read: Iterable[Wire]) -> None:
        joined = self._pipelines[node.id] = [node]
        for wire in read:
            if (other := self._pipelines[wire.node]) is not joined:
                joined, other = sorted((joined, other), key=len, reverse=True)
                joined += other
                self._pipelines.update(dict.fromkeys((moved.id for moved in other), joined))


def is_device(node: Node) -> bool:
    return bool(node.ports and declaration_of(node.ports.func).live and not node.is_bypassed)


def _first(node: Node) -> str:
    return next(iter(node.inputs))


def _kind(node: Node, read: Collection[str], generating: bool) -> Kind | None:
    if node.ports is None:
        return _VERBS.get(node.verb) if read else None
    if read and not node.ports.takes_whole(read):
        return "each"
    if generating or node.ports.gives_stream(bool(read)):
        return "block"
    return "sink" if read else None


def stream_wires(nodes: Iterable[Node]) -> set[Wire]:
    """Find the wires that carry streams, as far as that shows before a run."""
    return Streaming(nodes).wires
