"""The nodes of a cell that runs again: they go once nothing uses them, and pass on their names."""

import gc
import re
from collections.abc import Collection, Hashable
from dataclasses import replace
from types import FunctionType, ModuleType
from typing import Any

from jupyflow.graph.arguments import Sweep, Wired
from jupyflow.graph.graph import Graph

_DEPTH = 5  # how deep in a variable's lists, dicts and objects an output counts as in use
_LARGEST = 10_000  # a container with more items holds data, not outputs


class Tenure:
    """Which cell made which nodes of one graph."""

    def __init__(self) -> None:
        self._made: dict[Hashable, set[int]] = {}
        self._old: set[int] = set()  # what the running cell made when it last ran
        self._stale: dict[int, Hashable] = {}  # from earlier runs of these cells, and still in use
        self._aside: dict[int, tuple[str, str]] | None = None  # the names that old nodes had
        self._places: dict[str, tuple[float, float]] = {}

    def owned(self) -> set[int]:
        return self._old.union(self._stale, *self._made.values())

    def keep_only(self, ids: set[int]) -> None:
        for made in (self._old, *self._made.values()):
            made &= ids
        self._stale = {id_: cell for id_, cell in self._stale.items() if id_ in ids}

    def begin(self, cell: Hashable) -> set[int]:
        """Give the nodes that a cell made before."""
        self._old, self._aside = self._made.pop(cell, set()), None
        self._old |= {id_ for id_, maker in self._stale.items() if maker == cell}
        return self._old

    def claim(self, cell: Hashable, id_: int) -> None:
        self._made.setdefault(cell, set()).add(id_)
        self._old.discard(id_)
        self._stale.pop(id_, None)

    def set_aside(self, graph: Graph) -> None:
        """Rename the old nodes, so that the new ones get the names and seeds that they had."""
        if self._aside is None:
            old = [graph.nodes[id_] for id_ in sorted(self._old & graph.nodes.keys())]
            self._aside = {node.id: (node.name, node.first_name) for node in old}
            self._places = {n.name: graph.positions[n.id] for n in old if n.id in graph.positions}
            with graph.step("Run a cell again"):
                for node in old:
                    name = graph.free_name(f"{node.name}_old")
                    graph.put(replace(node, name=name, first_name=name), check=False)

    def end(self, graph: Graph, running: Hashable, cell: Hashable, ok: bool, shell: Any) -> None:
        made = self._made.pop(running, set())
        if not (made or self._old or self._stale):
            return
        with graph.step("Run a cell again"):
            if not ok:  # it may not have got as far as making them anew
                names = {id_: name for id_, (name, _) in (self._aside or {}).items()}
                spared = {i for i in self._old if i not in names or names[i] not in graph}
                self._old -= spared
                self._made[cell] = spared
            self.sweep(graph, shell)
            feeding = {node.id for node in graph.upstream(made & graph.nodes.keys())}
            self._pass_names(graph, made, feeding)
        self._made[cell] = made | (set() if ok else self._made[cell])
        self._stale |= {id_: None if id_ in feeding else cell for id_ in self._old}
        self._old, self._aside, self._places = set(), None, {}

    def _pass_names(self, graph: Graph, made: set[int], feeding: set[int]) -> None:
        """Give survivors their seeds back, and their names unless a new node has replaced them."""
        aside = {i: names for i, names in (self._aside or {}).items() if i in graph.nodes}
        for id_, (name, first_name) in aside.items():
            graph.put(replace(graph.nodes[id_], first_name=first_name), check=False)
            if id_ in feeding and name in graph and (heir := graph[name]).id in made:
                # It builds on the old node, as in x = x.then(f).
                own = graph.free_name(_stem(name)), graph.free_first_name(_stem(heir.first_name))
                graph.put(replace(heir, name=own[0], first_name=own[1]), check=False)
            if name not in graph:
                graph.put(replace(graph.nodes[id_], name=name), check=False)
        heirs = {graph[name].id: at for name, at in self._places.items() if name in graph}
        graph.move({id_: at for id_, at in heirs.items() if id_ not in graph.positions})

    def sweep(self, graph: Graph, shell: Any) -> None:
        """Remove the old nodes that no variable and no other node uses."""
        doomed = (self._old | self._stale.keys()) & graph.nodes.keys()
        if doomed:
            outputs = [wire.node for wire in graph.outputs.values()]
            doomed -= {n.id for n in graph.upstream([*(graph.nodes.keys() - doomed), *outputs])}
        if doomed and (
            doomed := doomed - {n.id for n in graph.upstream(_held(graph, doomed, shell))}
        ):
            with graph.step("Run a cell again"):
                graph.remove(*doomed)
        self._old &= graph.nodes.keys()
        self._stale = {id_: cell for id_, cell in self._stale.items() if id_ in graph.nodes}


def _stem(name: str) -> str:
    return re.sub(r"_\d+$", "", name)


def _held(graph: Graph, ids: Collection[int], shell: Any) -> set[int]:
    """Find the nodes that the user's variables hold. IPython's record of results is none."""
    hidden = shell.user_ns_hidden
    level = [
        value
        for name, value in list(shell.user_ns.items())
        if not (name in hidden and hidden[name] is value)
    ]
    held, seen = set(), {id(shell.user_ns), id(shell)}
    for _ in range(_DEPTH):
        below: list[Any] = []
        for value in level:
            if id(value) in seen or not gc.is_tracked(value):
                continue
            seen.add(id(value))
            if issubclass(type(value), Wired):
                if value.graph is graph and value.wire.node in ids:
                    held.add(value.wire.node)
            elif len(parts := _parts(value)) <= _LARGEST:
                below += parts
        level = below
    return held


def _parts(value: Any) -> list[Any]:
    kind = type(value)
    if kind is FunctionType:
        return [value.__defaults__, value.__closure__]
    if kind is Sweep:
        return [value.source]
    if issubclass(kind, type | ModuleType | BaseException) or kind.__module__.startswith(
        "jupyflow"
    ):
        return []
    if issubclass(kind, list | tuple | dict | set) and len(value) > _LARGEST:
        return []
    return gc.get_referents(value)
