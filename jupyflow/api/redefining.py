"""Giving nodes the new definition of a function or sub-workflow whose own cell has run again."""

import contextlib
import functools
import sys
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

from jupyflow.api import cells
from jupyflow.api.definitions import is_workflow
from jupyflow.data.errors import GraphError, listing
from jupyflow.graph.graph import Graph
from jupyflow.graph.nesting import MAX_DEPTH, Subworkflow
from jupyflow.graph.node import Node
from jupyflow.graph.origins import is_user_code
from jupyflow.graph.ports import Ports
from jupyflow.graph.substitution import Substitution


def update_nodes(replaced: Sequence[tuple[Any, Any]], cell: cells.Running) -> None:
    """Bring all workflows up to date with a cell that has run again."""
    graphs = [graph for graph in list(cells.graphs) if graph not in cell.spared]
    changed = {g for g in graphs if g.version != cell.versions.get(g, (0, 0))[0]}
    update_functions(replaced, graphs)
    heirs = {old.graph: new for old, new in replaced if not callable(old) and not callable(new)}
    for graph in graphs:
        for node in graph.nodes.values():
            if node.inner and (origin := node.inner.origin()) in heirs:
                node.inner.follow(heirs[origin].graph)
    newer = {graph: cell.versions.get(graph, (0, 0))[1] for graph in graphs}
    update_boxes(changed, newer)


@contextlib.contextmanager
def announcing(
    replaced: Sequence[tuple[str, Any, Any]], variables: Mapping[str, Any]
) -> Iterator[None]:
    """Say which nodes change meanwhile, in the workflows that some variables hold."""
    flows = {v.graph: n for n, v in list(variables.items()) if is_workflow(v) and n[:1] != "_"}
    before = {graph: dict(graph.nodes) for graph in flows}
    yield
    names = listing(dict.fromkeys(repr(name) for name, _, _ in replaced))
    for graph, variable in flows.items():
        if nodes := [n.name for n in graph.nodes.values() if before[graph].get(n.id) is not n]:
            print(
                f"The new definition of {names} now applies to these nodes of {variable}: "
                f"{listing(nodes)}. To keep the old one there: {variable}.undo()",
                file=sys.stderr,
            )


def up_to_date(graph: Graph) -> Graph:
    """Give a graph for a run, with the functions that the running cell has just defined anew."""
    if replaced := cells.redefined():
        moved, graph = graph.moved, graph.snapshot()
        graph.moved = moved
        update_functions(replaced, [graph])
    return graph


def update_functions(replaced: Sequence[tuple[Any, Any]], graphs: Collection[Graph]) -> None:
    """Put the second of each pair of definitions wherever the first is used."""
    functions = _Functions([pair for pair in replaced if _are_functions(*pair)])
    for graph in graphs if functions.new else ():
        functions.update(graph)


def _are_functions(old: Any, new: Any) -> bool:
    own = type(old) is functools.partial or is_user_code(getattr(old, "__wrapped__", old))
    return callable(old) and callable(new) and own


class _Functions:
    """Puts new definitions in place of old ones: as functions, arguments, and inside boxes."""

    def __init__(self, pairs: Sequence[tuple[Any, Any]]) -> None:
        self.new = {id(old): new for old, new in pairs}
        self._kinds: tuple[type, ...] = (functools.partial, *{type(old) for old, _ in pairs})
        self._boxes: dict[Subworkflow, Subworkflow] = {}

    def update(self, graph: Graph) -> None:
        substitution = Substitution(graph, self._kinds, self._one)
        with graph.step("Define a function again"):
            for node in list(graph.nodes.values()):
                node = substitution.node(node)
                if node.ports and (func := self._one(node.ports.func)) is not node.ports.func:
                    node = replace(node, ports=Ports.of(func))
                # If its arguments no longer fit, running says so. The old code must not run.
                graph.put(node, check=False)
            for name, default in list(graph.params.items()):
                graph.set_param(name, substitution.value(default))

    def _one(self, value: Any) -> Any:
        if id(value) in self.new:
            return self.new[id(value)]
        if type(value) is functools.partial and (func := self._one(value.func)) is not value.func:
            return functools.partial(func, *value.args, **value.keywords)
        if isinstance(value, Subworkflow):
            if value not in self._boxes:
                self.update(copy := value.thawed())
                changed = Subworkflow(value.name, copy, value.origin()) if copy.version else value
                self._boxes[value] = changed
            return self._boxes[value]
        return value


def update_boxes(changed: Collection[Graph], newer: dict[Graph, int] | None = None) -> None:
    """Give the boxes of some workflows what those are now, and so on outwards.

    `newer` gives, by graph, the first id of the boxes to leave alone.
    """
    reached = set(changed)
    for _ in range(MAX_DEPTH):
        found = set()
        for graph in list(cells.graphs) if changed else ():
            limit = graph.next_id if newer is None else newer.get(graph, 0)
            boxes = [node for node in list(graph.nodes.values()) if node.inner and node.id < limit]
            version = graph.version
            for node in boxes:
                _update_box(graph, node, changed)
            if graph.version != version:
                found.add(graph)
        changed = found - reached  # two workflows may each hold a copy of the other
        reached |= found


def _update_box(graph: Graph, node: Node, changed: Collection[Graph]) -> None:
    assert node.inner is not None
    origin = node.inner.origin()
    if origin is None or origin not in changed or node.inner.is_current():
        return
    try:
        inner = Subworkflow.of(node.inner.name, origin)
    except GraphError:  # it is half built
        return
    with graph.step(f"Update {node.name}"):
        graph.put(replace(node, ports=Ports.of(inner)), check=False)
