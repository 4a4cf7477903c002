"""The graph surface: the state that the browser draws, and the messages that it sends."""

import os
import threading
import time
from collections.abc import Callable, Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

import traitlets as t
import xxhash

from jupyflow.api.cells import plain_texts, shell_in_use
from jupyflow.api.workflow import Workflow
from jupyflow.data.errors import counted
from jupyflow.display.diagram import Json, diagram
from jupyflow.graph.graph import Graph
from jupyflow.graph.history import Change
from jupyflow.widgets import catalogue
from jupyflow.widgets.gestures import Gestures
from jupyflow.widgets.keepers import Keeper
from jupyflow.widgets.pacing import Latest
from jupyflow.widgets.panel import reason, sendable
from jupyflow.widgets.scripted import Scripted

_UNDER_WAY = 50  # proposed texts
_PAUSE = 0.03  # seconds, in which the next lines of a cell make their changes too


def _synced(default: Any) -> Any:
    return t.Any(default, allow_none=True).tag(sync=True)


def _key_of(flow: Workflow) -> str:
    """Name a workflow to the browser. Unnamed ones differ by the cell that opens them."""
    home = f"{os.getcwd()}\0{os.environ.get('JPY_SESSION_NAME')}\0{flow.name}"
    if flow.name == "workflow" and (kernel := getattr(shell_in_use(), "kernel", None)):
        home += str(kernel.get_parent().get("metadata", {}).get("cellId", ""))
    return xxhash.xxh3_64_hexdigest(os.fsencode(home))


class Surface(Scripted):
    """Follows a workflow, and edits it. Its traits are described in labextension's protocol.ts.

    `drawn` is called after each change of the picture, and `asked` with each message that is about
    more than the graph.
    """

    name, key, picture, places, notes, history = (_synced(None) for _ in range(6))
    catalogue, files, selected = (t.List[Any]().tag(sync=True) for _ in range(3))
    statuses, handled = (t.Dict().tag(sync=True) for _ in range(2))
    activity = _synced({"running": False, "text": ""})
    restored, cell, rewrite = _synced(False), _synced(None), _synced(None)
    unwritten, stranded = _synced(""), _synced("")

    def __init__(
        self,
        flow: Workflow,
        keeper: Keeper,
        drawn: Callable[[], None],
        asked: Callable[[Json], None],
    ) -> None:
        self._flow, self._keeper, self._drawn, self._asked = flow, keeper, drawn, asked
        self._gestures = Gestures(flow)
        self.lock = threading.RLock()
        self.path: list[str] = []  # of the sub-workflow that is open
        self._redraw = True
        self._text: str | None = None  # what the cell or file holds, if the browser has said so
        self._proposed: list[str] = []  # texts that the browser has yet to confirm
        self._version = -1  # of the graph, as it was last drawn
        self._later = Latest(self._draw_later, self.complain)
        super().__init__(
            "surface",
            "jf-graph",
            name=flow.name,
            key=_key_of(flow),
            catalogue=self._catalogue(),
            cell=keeper.cell,
            **self._state(),
        )
        self._unobserve = flow.graph.observe(self._changed)
        self.on_msg(lambda _, message, __: self.receive(message))

    # From the workflow to the browser

    def _changed(self, change: Change) -> None:
        if any(edit.kind not in ("positions", "notes") for edit in change.edits):
            self._redraw = True
        self._later.request()

    def _draw_later(self) -> None:
        time.sleep(_PAUSE)
        with self.lock:
            if self._redraw or self._version != self._flow.graph.version:
                self.draw()

    def draw(self) -> None:
        with self.lock, self.hold_sync():
            before = self.picture
            for name, value in self._state().items():
                setattr(self, name, value)
            self._write()
            if self.picture is not before:
                self._follow_names(before)
                self._drawn()

    def _shown(self) -> Graph:
        graph = self._flow.graph.snapshot()
        for depth, name in enumerate(self.path):
            if name not in graph or (inner := graph[name].inner) is None:
                del self.path[depth:]
                break
            graph = inner.graph
        return graph

    def _state(self) -> Json:
        redraw, self._redraw, self._version = self._redraw, False, self._flow.graph.version
        graph, history = self._shown(), self._flow.graph.history
        prefix = "".join(f"{name}/" for name in self.path)
        picture = {"picture": diagram(graph, [self._flow.name, *self.path])} if redraw else {}
        return picture | {
            "places": {prefix + graph.nodes[i].name: list(at) for i, at in graph.positions.items()},
            "notes": [{"id": id_, **asdict(note)} for id_, note in graph.notes.items()],
            "history": {"undo": history.can_undo, "redo": history.can_redo},
        }

    def _follow_names(self, before: Json) -> None:
        same = before["path"] == self.picture["path"]
        ids = {box["id"] for box in before["boxes"] if same and box["name"] in self.selected}
        self.selected = [box["name"] for box in self.picture["boxes"] if box["id"] in ids]

    def _write(self) -> None:
        """Propose a new text for the cell or file, or else give the edits as code."""
        if self.cell != self._keeper.cell:
            self.cell, self._text = self._keeper.cell, None
        after = None if self._text is None else self._keeper.rewritten(self._text)
        if after is not None and after != self._text:
            self._proposed = [
                *(text for text in self._proposed[-_UNDER_WAY:] if text != after),
                after,
            ]
            self.rewrite, self.unwritten = {"before": self._text, "after": after}, ""
            return
        if after is not None and self._keeper.unwritten():
            self._keeper.written(after)  # it needs no change for them
        self.rewrite, self.unwritten = None, sendable(self._keeper.unwritten())

    def _catalogue(self) -> list[Json]:
        return [offer.described() for offer in catalogue.offers(self._flow)]

    def say(self, text: str, problem: bool = False) -> None:
        self.send({"text": sendable(text), "problem": problem})

    def complain(self, error: Exception) -> None:
        self.say(reason(error), problem=True)

    # From the browser to the workflow

    def receive(self, message: Json) -> None:
        given = dict(message)
        handle = getattr(self, f"_on_{given.pop('type', '')}", None)
        try:
            if handle is None:
                self._asked(message)
            else:
                with self.lock, self.hold_sync():
                    handle(**given)
                    self.draw()
        except Exception as error:  # the kernel would only log it
            self.complain(error)

    def perform(self, edits: Sequence[Json]) -> None:
        """Apply edits as one step."""
        self._gestures.apply(edits)
        self.draw()
        if self._gestures.remark:
            self.catalogue = self._catalogue()
            self.say(self._gestures.remark)
        if self._gestures.added:
            self.selected = [self._flow.graph.nodes[id_].name for id_ in self._gestures.added]

    def id_of(self, name: str) -> int:
        """Find the node that the browser knows by a name."""
        return self._gestures.id_of(name)

    def _is_new(self, page: str, number: int) -> bool:
        if new := number > self.handled.get(page, 0):
            self.handled = self.handled | {page: number}
        return bool(new)

    def _make(self, edits: Sequence[Json]) -> None:
        if edits[0]["type"] == "enter":
            self._asked(edits[0])
        else:
            self.perform(edits)

    def _on_gesture(self, page: str, number: int, edits: Sequence[Json]) -> None:
        if self._is_new(page, number):
            self._make(edits)

    def _on_resume(self, layout: Json | None, gestures: Sequence[Json], code: str = "") -> None:
        """Take what the browser kept: the layout, unanswered gestures, and code in no cell."""
        restarted, self.restored = not self.restored, True
        if restarted:
            if layout:
                self._gestures.restore(layout)
            known = {*"\n".join([*plain_texts(), self._keeper.unwritten()]).splitlines()}
            self.stranded = "" if known.issuperset(code.splitlines()) else code
        done = self._flow.graph.history.done
        start, count, refusals = done[-1] if done else None, 0, []
        for gesture in gestures:
            # What an undo was meant to take back is no longer in the history.
            untouched = restarted and (done[-1] if done else None) is start
            vain = untouched and gesture["edits"][0]["type"] == "undo"
            if self._is_new(gesture["page"], gesture["number"]) and not vain:
                try:
                    self._make(gesture["edits"])
                    count += 1
                except Exception as error:  # the later ones may still fit
                    refusals.append(reason(error))
        made = [f"Made {counted(count, 'edit')} that had not reached the kernel."] * bool(count)
        if made or refusals:
            self.say("\n".join(made + refusals), problem=bool(refusals))

    def _on_text(self, text: str | None) -> None:
        self._text = text
        # An older text is the user's own undo in the cell, which must not be written over at once.
        if text in self._proposed:
            del self._proposed[: self._proposed.index(text) + 1]
            self._keeper.written(text)

    def _on_copy(self, nodes: Sequence[str]) -> None:
        self._gestures.copy(nodes)

    def _on_open(self, path: Sequence[str]) -> None:
        self.path, self._redraw = list(path), True

    def _on_browse(self) -> None:
        self.catalogue = self._catalogue()
        self.files = catalogue.files_in(self._flow.graph.folder or Path())

    def close(self) -> None:
        if self.comm is not None:
            self._unobserve()
            self._later.close()
        super().close()
