"""The edits that were made in an editor, from then until a cell holds them."""

import sys
import threading
from collections.abc import Collection, Iterable
from dataclasses import dataclass, replace
from typing import Any

from jupyflow.api import cells
from jupyflow.api.definitions import is_workflow
from jupyflow.api.record import Record
from jupyflow.api.redefining import update_boxes
from jupyflow.graph.arguments import UNWIRED
from jupyflow.graph.equality import Comparison, same_value
from jupyflow.graph.graph import Graph
from jupyflow.graph.history import ABSENT, Change, Edit, net
from jupyflow.graph.node import Node

_CODE = ("nodes", "params", "outputs")
_PROPOSALS = 50  # how many texts an editor may have under way


@dataclass(frozen=True)
class _Proposal:
    count: int  # of the edits that it holds
    plain: str  # its text without what the user typed meanwhile
    left_out: frozenset[tuple[str, Any]]


class Journal:
    """What editors have changed in a workflow since its cell last ran.

    Attributes
    ----------
    cell
        The `%%workflow` cell that built it, with its `id` and `text`, or None.
    """

    def __init__(self, graph: Graph) -> None:
        self._graph, self._lock = graph, threading.RLock()
        self.cell: Record | None = None
        self._edits: list[Edit] = []
        self._proposals: dict[str, _Proposal] = {}
        self._saved = _Proposal(0, "", frozenset())
        graph.observe(self._hear)
        cells.journals.add(self)

    def __reduce__(self) -> tuple[Any, ...]:
        return Journal, (self._graph,)

    def _hear(self, change: Change) -> None:
        if change.origin != "editor":
            return
        with self._lock:
            self._edits += (edits := [edit for edit in change.edits if edit.kind in _CODE])
        if edits:
            update_boxes({self._graph})

    def restart(self, cell: Record, kept: Iterable[Edit] = ()) -> None:
        """Begin again from a cell that has run, with some edits that it does not hold."""
        with self._lock:
            self.cell, self._edits = cell, list(kept)
            self._saved = _Proposal(0, cell.text, frozenset())
            self._proposals = {cell.text: self._saved}

    def pending(self) -> list[Edit]:
        """List the edits that are in no cell."""
        with self._lock:
            count, left_out = self._saved.count, self._saved.left_out
            early = [edit for edit in self._edits[:count] if (edit.kind, edit.key) in left_out]
            return list(net([*early, *self._edits[count:]]))

    def code(self) -> str:
        """Give the edits that are in no cell as lines of Python, or "" if there are none."""
        if not (edits := self.pending()):
            return ""
        from jupyflow.api.rewriting import edits_as_code

        shell = cells.shell_in_use()
        namespace = shell.user_ns if shell else {}
        names = [n for n, v in list(namespace.items()) if n[0] != "_" and self._is_flow(v)]
        flow = "flow" if self.cell or not names or "flow" in names else names[0]
        before = self._graph.snapshot()
        _take_back(before, edits)
        return edits_as_code(before, self._graph, namespace, flow).text

    def _is_flow(self, value: Any) -> bool:
        return is_workflow(value) and value.graph is self._graph

    def rewritten(self, current: str | None = None) -> str | None:
        """Give the cell with the edits in it, or None if that cannot be done.

        `current` is the text that the cell has now. What the user typed there is kept.
        """
        from jupyflow.api.rewriting import rewritten
        from jupyflow.api.rewriting.draft import Misfit
        from jupyflow.api.rewriting.merging import merged

        with self._lock:
            cell, edits = self.cell, list(self._edits)
            base = self._proposals.get(current or "", self._saved).plain
        if cell is None:
            return None
        target, left_out = _edited(cell.graph, edits)
        try:
            code = rewritten(cell, target, "\n".join(cells.plain_texts()))
        except Misfit:
            return None
        text = code.text if current is None else merged(base, code.text, current)
        if text is None or code.lacking:
            return None
        with self._lock:
            if self.cell is cell:
                self._proposals.pop(text, None)
                self._proposals[text] = _Proposal(len(edits), code.text, frozenset(left_out))
                if len(self._proposals) > _PROPOSALS:
                    del self._proposals[next(iter(self._proposals))]
        return text

    def written(self, text: str) -> None:
        """Hear that the cell holds a text that `rewritten` gave."""
        with self._lock:
            self._saved = self._proposals.get(text, self._saved)

    def knows(self, text: str) -> bool:
        """Tell whether a text is the cell as it ran, or as `rewritten` gave it."""
        return text in self._proposals

    def discard(self) -> None:
        """Take back the edits that are in no cell. That can be undone."""
        edits = self.pending()
        with self._graph.step("Discard the edits", origin="discard"):
            _take_back(self._graph, edits)
        self._forget({(edit.kind, edit.key) for edit in self._edits})

    def hand_over(self, graph: Graph, ids: Collection[int]) -> None:
        """Print the edits to some nodes, which a plain cell is about to make anew."""
        if graph is not self._graph:
            return
        edits = [edit for edit in self.pending() if edit.kind == "nodes"]
        built_on = [
            e for e in edits if e.before is ABSENT and any(w.node in ids for w in e.after.wires())
        ]
        lost = {(edit.kind, edit.key) for edit in edits if edit.key in ids}
        if lost or built_on:
            print(
                "This cell makes nodes anew that were edited in the editor. To keep those edits, "
                f"put these lines after the code that builds the workflow:\n\n{self.code()}",
                file=sys.stderr,
            )
            self._forget(lost)

    def _forget(self, keys: Collection[tuple[str, Any]]) -> None:
        """Strike out the edits to some entries that are in no cell."""
        with self._lock:
            count, left_out = self._saved.count, self._saved.left_out
            gone = left_out & {*keys}
            saved = [edit for edit in self._edits[:count] if (edit.kind, edit.key) not in gone]
            self._edits = saved + [e for e in self._edits[count:] if (e.kind, e.key) not in keys]
            self._saved = _Proposal(len(saved), self._saved.plain, left_out - gone)
            self._proposals = {self._saved.plain: self._saved}


def _edited(built: Graph, edits: Iterable[Edit]) -> tuple[Graph, set[tuple[str, Any]]]:
    """Make edits to what a cell built. Give that, and the entries that belong to other cells."""
    graph, left_out = built.snapshot(), set[tuple[str, Any]]()
    with graph.step(undoable=False):
        for edit in edits:
            now = getattr(graph, edit.kind).get(edit.key, ABSENT)
            if edit.kind == "nodes" and now is ABSENT and edit.before is not ABSENT:
                left_out.add((edit.kind, edit.key))
            else:
                graph.write(edit.kind, edit.key, _carried(now, edit.before, edit.after))
        # A new node that hangs on another cell's cannot come before that cell.
        while strays := [
            node.id
            for node in graph.nodes.values()
            if node.id not in built.nodes and any(w.node not in graph.nodes for w in node.wires())
        ]:
            left_out |= {("nodes", id_) for id_ in strays}
            for id_ in strays:
                graph.write("nodes", id_, ABSENT)
        left_out |= _mend(graph)
    return graph, left_out


def _take_back(graph: Graph, edits: Iterable[Edit]) -> None:
    with graph.step():
        for edit in edits:
            now = getattr(graph, edit.kind).get(edit.key, ABSENT)
            if now is not ABSENT or edit.after is ABSENT:
                graph.write(edit.kind, edit.key, _carried(now, edit.after, edit.before))
        _mend(graph)


def _mend(graph: Graph) -> set[tuple[str, Any]]:
    """Cut the wires from nodes that are not there, part equal names, and say what that changed."""
    before = {kind: dict(getattr(graph, kind)) for kind in _CODE}
    graph.rewire(lambda wire: wire if wire.node in graph.nodes else UNWIRED)
    graph.move(dict.fromkeys(graph.positions.keys() - graph.nodes.keys()))
    names: set[str] = set()
    for node in list(graph.nodes.values()):
        if node.name in names:
            graph.write("nodes", node.id, replace(node, name=graph.free_name(node.name)))
        names.add(node.name)
    return {
        (kind, key)
        for kind, entries in before.items()
        for key, value in entries.items()
        if getattr(graph, kind).get(key) != value and kind != "params"
    }


def _carried(now: Any, before: Any, after: Any) -> Any:
    """Make an edit to an entry that code may have changed in other ways."""
    if now is before or not all(isinstance(node, Node) for node in (now, before, after)):
        return after
    fields = ("name", "first_name", "match", "options")
    changed = {f: getattr(after, f) for f in fields if getattr(before, f) is not getattr(after, f)}
    if before.ports is not after.ports or not len(now.args) == len(before.args) == len(after.args):
        return replace(now, ports=after.ports, args=after.args, kwargs=after.kwargs, **changed)
    triples = zip(now.args, before.args, after.args, strict=True)
    args = tuple(mine if same_value(old, new) else new for mine, old, new in triples)
    kwargs = {n: v for n, v in now.kwargs.items() if n in after.kwargs or n not in before.kwargs}
    for name, value in after.kwargs.items():
        if name not in before.kwargs or not same_value(before.kwargs[name], value):
            kwargs[name] = value
    return replace(now, args=args, kwargs=kwargs, **changed)


def holds(graph: Graph, edited: Graph, edits: Iterable[Edit]) -> bool:
    """Tell whether a graph that a cell built has the edits that were made to another."""
    comparison = Comparison(edited, graph)
    for edit in edits:
        if edit.kind != "nodes":
            wanted, found = (getattr(g, edit.kind).get(edit.key, ABSENT) for g in (edited, graph))
            is_held = comparison.same(wanted, found)
        elif (node := edited.nodes.get(edit.key)) is None:
            is_held = edit.before is ABSENT or edit.before.name in edited
            is_held = is_held or edit.before.name not in graph
        else:
            parts = (
                comparison.differing_parts(node, graph[node.name]) if node.name in graph else [""]
            )
            is_held = not set(parts) - {"first name"}
        if not is_held:
            return False
    return True
