"""The folders at which a workflow's relative paths start, if not at the working folder."""

import os
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from jupyflow.graph.arguments import Deferred
from jupyflow.graph.graph import Graph
from jupyflow.graph.node import Box, Node
from jupyflow.graph.substitution import Substitution


@dataclass(frozen=True)
class Home:
    """A folder, and a path in a piece of code that starts there."""

    folder: Path
    path: str
    code: str  # what messages call it

    def __str__(self) -> str:
        return f"{self.code} names {self.path!r}, which starts at {self.folder}"


def clash(a: Home, b: Home) -> str:
    return f"{a}. But {b}, and a run has one working folder."


def deferred_in(graph: Graph, nodes: Iterable[Node]) -> list[Deferred]:
    """List what the params and some nodes, with those in their boxes, would load for a run."""
    found: dict[int, Deferred] = {}
    search = Substitution(None, (Deferred,), lambda each: found.setdefault(id(each), each), False)
    nodes = _opened(nodes)
    for node in nodes:
        search.node(node)
        search.value(node.ports and node.ports.func)
    for each in {graph, *(node.inner.graph for node in nodes if node.inner)}:
        for default in each.params.values():
            search.value(default)
    return list(found.values())


def homes_of(graph: Graph, nodes: Iterable[Node]) -> dict[Path, Home]:
    """Give the folders that code from workflow files needs."""
    found = (each.home() for each in deferred_in(graph, nodes))
    return {home.folder: home for home in found if home is not None}


def kernel_home(nodes: Iterable[Node]) -> list[Home]:
    """Give the working folder, if a function that came from no file names a file in it."""
    from jupyflow.graph.reach import reach

    for node in _opened(nodes):
        if node.ports and not isinstance(node.ports.func, Deferred | Box):
            for path in map(str, reach(node.ports.func).paths):
                first, slash, _ = path.partition("/")
                is_there = os.path.isdir(first) if slash else os.path.isfile(path)
                if is_there and not os.path.isabs(path):
                    return [Home(Path.cwd(), path, repr(node.name))]
    return []


def is_displaced(graph: Graph) -> bool:
    """Tell whether a workflow, or one in it, was opened in another working folder."""
    boxes = [node.inner for node in _opened(graph.nodes.values()) if node.inner]
    folders = {graph.folder, *(box.graph.folder for box in boxes)} - {None}
    return bool(folders) and folders != {Path.cwd()}


def _opened(nodes: Iterable[Node]) -> list[Node]:
    found, seen = list(nodes), set()
    for node in found:
        if (box := node.inner) is not None and box not in seen:
            seen.add(box)
            found += box.graph.nodes.values()
    return found
