"""What each edit that the surface reports does to the workflow."""

import warnings
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, ClassVar

from jupyflow import templates
from jupyflow.api import editing, files
from jupyflow.api.output import Output
from jupyflow.api.workflow import Workflow
from jupyflow.data.errors import GraphError, counted
from jupyflow.display.diagram import SETS, Json, outputs_of
from jupyflow.graph.arguments import Sweep, Wire, sweep
from jupyflow.graph.node import Note, wire_in
from jupyflow.graph.palette import load_nodes, palette
from jupyflow.widgets import catalogue

_ROOM = 170  # pixels for a tall box


class Gestures:
    """Applies gestures, each as one step. It keeps what the last one added and remarked."""

    clipboard: ClassVar[editing.Clip | None] = None  # one for all workflows of the kernel

    def __init__(self, flow: Workflow) -> None:
        self._flow, self._graph = flow, flow.graph
        # A busy kernel gets gestures that were made before a new name could be drawn.
        self._former: dict[str, int] = {}
        self.added: list[int] = []
        self.remark = ""

    def apply(self, edits: Sequence[Json]) -> None:
        self.added, self.remark = [], ""
        if (kind := edits[0]["type"]) in ("undo", "redo"):
            getattr(self._graph, kind)(origin="editor")
            return
        with self._graph.step(kind.title(), origin="editor"):
            for edit in edits:
                given = dict(edit)
                getattr(self, f"_{given.pop('type')}")(**given)

    def copy(self, nodes: Sequence[str]) -> None:
        Gestures.clipboard = editing.copied(self._flow, map(self.id_of, nodes))

    def restore(self, layout: Json) -> None:
        """Bring back the layout that the browser kept, where the graph has none of its own."""
        graph = self._graph
        with graph.step(undoable=False):
            placed = {graph[name].id: at for name, at in layout["placed"].items() if name in graph}
            graph.move(placed | graph.positions)
            for note in () if graph.notes else layout["notes"]:
                graph.put_note(Note(**note))

    def id_of(self, name: str) -> int:
        known = name not in self._graph and self._former.get(name) in self._graph.nodes
        return self._former[name] if known else self._graph[name].id

    def _node(self, name: str) -> Output:
        return Output(self._flow, Wire(self.id_of(name)))

    def _output(self, end: Json) -> Output:
        out, port = self._node(end["node"]), end["port"]
        if port is None:
            return out
        return self._flow[out.name + port] if port.startswith("/") else out[port]

    def _add(
        self,
        entry: str,
        label: str,
        at: Any,
        source: Json | None = None,
        target: Json | None = None,
    ) -> None:
        offer = catalogue.offer(self._flow, entry)
        id_ = offer.add_to(self._flow, self._output(source) if source else None).wire.node
        self._graph.move({id_: at})
        if target:
            self._connect(Output(self._flow, outputs_of(self._graph.nodes[id_])[0]), target)
        self.added = [id_]

    def _wire(self, source: Json, target: Json, instead: Json | None = None) -> None:
        self._connect(self._output(source), target)
        if instead:
            self._cut(instead)

    def _connect(self, source: Output, target: Json) -> None:
        out, port = self._node(target["node"]), target["port"]
        node = self._graph.nodes[out.wire.node]
        if port.startswith(SETS):
            sets, at = node.sets, int(port.removeprefix(SETS))
            name = sets[at].name if at < len(sets) else None
            editing.set_sets(out, *sets[:at], sweep(source, name=name), *sets[at + 1 :])
        elif isinstance(before := node.arguments.get(port), Sweep) and wire_in(before):
            out.set(**{port: replace(before, source=source)})
        else:
            out.set(**{port: source})

    def _cut(self, end: Json) -> None:
        out, port = self._node(end["node"]), end["port"]
        if port.startswith(SETS):
            sets, at = self._graph.nodes[out.wire.node].sets, int(port.removeprefix(SETS))
            editing.set_sets(out, *sets[:at], *sets[at + 1 :])
        else:
            out.unset(port)

    def _remove(self, nodes: Sequence[str], wires: Sequence[Json], notes: Sequence[int]) -> None:
        # Last first, since inputs that are given by position move up.
        for end in reversed(wires):
            self._cut(end)
        self._flow.remove(*map(self._node, nodes))
        for id_ in notes:
            self._graph.remove_note(id_)

    def _rename(self, node: str, name: str) -> None:
        self._former[node] = self._node(node).named(name).wire.node
        self.added = [self._former[node]]

    def _move(self, places: Mapping[str, Any]) -> None:
        self._graph.move({self.id_of(name): at for name, at in places.items()})

    def _note(self, id: int | None, note: Json) -> None:
        if note["text"].strip():
            self._graph.put_note(Note(**note), id if id in self._graph.notes else None)
        elif id is not None:
            self._graph.remove_note(id)

    def _bypass(self, nodes: Sequence[str]) -> None:
        for name in nodes:
            self._node(name).options(bypass=not self._graph.nodes[self.id_of(name)].is_bypassed)

    def _duplicate(self, nodes: Sequence[str]) -> None:
        self._insert(editing.copied(self._flow, map(self.id_of, nodes)))

    def _paste(self) -> None:
        if Gestures.clipboard is None:
            raise GraphError("There is nothing to paste. Select some nodes, and copy them first.")
        self._insert(Gestures.clipboard)

    def _insert(self, clip: editing.Clip) -> None:
        """Paste so that the copies cover nothing: below all, if it is known where that is."""
        graph = self._graph
        known = graph.positions.keys() >= graph.nodes.keys()
        tops = [at[1] for id_, at in clip.graph.positions.items() if id_ in clip.ids]
        lowest = max((at[1] for at in graph.positions.values()), default=None)
        down = lowest - min(tops) + _ROOM if tops and lowest is not None else 0
        self.added = editing.paste(self._flow, clip, (0, down))
        if not known:
            graph.move(dict.fromkeys(self.added))

    def _load(self, path: str) -> None:
        file = (self._graph.folder or Path()) / Path(path).expanduser()
        if file.suffix.lower() == ".py":
            module = load_nodes(file).__name__
            count = sum(entry.module == module for entry in palette())
            hint = "" if count else " A function is listed if it is declared with @jf.node."
            self.remark = f"{file.name} adds {counted(count, 'node')} to the list under Add.{hint}"
            return
        self._import(partial(files.load, file))

    def _template(self, name: str) -> None:
        self._import(partial(templates.load, name))

    def _import(self, load: Callable[[], Workflow]) -> None:
        with warnings.catch_warnings(record=True) as remarks:
            warnings.simplefilter("always", UserWarning)
            other = load()
        self.remark = "\n".join(str(remark.message) for remark in remarks)
        self._insert(editing.copied(other, other.graph.nodes))
        for note in other.graph.notes.values():
            self._graph.put_note(note)
        self.added = []
