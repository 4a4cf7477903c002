"""The nodes of a workflow, and the one way in which they change.

A graph is five dicts. Every change is an `Edit` of one entry, made by `write` within a `step`.
A step is whole or not at all: it is what `undo` takes back, and what observers hear of.
"""

import contextlib
import traceback
import warnings
from collections.abc import Callable, Iterable, Iterator, Mapping
from pathlib import Path
from threading import RLock, get_ident
from typing import Any

from jupyflow.data.errors import GraphError, UnknownNameError, listing, suggestion
from jupyflow.graph.arguments import UNWIRED, Param, Wire
from jupyflow.graph.checking import check_consumers, check_node, check_wire, lack_of
from jupyflow.graph.history import ABSENT, Change, Edit, History, Kind, net
from jupyflow.graph.names import Names
from jupyflow.graph.node import Node, Note
from jupyflow.graph.readers import Readers
from jupyflow.graph.substitution import Substitution

_KINDS: tuple[Kind, ...] = ("nodes", "params", "outputs", "positions", "notes")
# What a copy lacks.
_LIVE = ("history", "locate", "acting", "_observers", "_lock", "_edits", "_readers")


class Graph:
    """Nodes by id, the defaults of params, the workflow's outputs, and the diagram's layout."""

    def __init__(self) -> None:
        self.nodes: dict[int, Node] = {}
        self.params: dict[str, Any] = {}
        self.outputs: dict[str, Wire] = {}
        self.positions: dict[int, tuple[float, float]] = {}
        self.notes: dict[int, Note] = {}
        self.folder: Path | None = None  # where relative paths start, if not at the working folder
        self.origin: Any = None  # the file that it was loaded from
        self.moved: dict[int, int] = {}  # the ids that outputs were made with, and their nodes' now
        self.locate: Callable[[Wire], Wire] = _itself  # in a flat graph: finds the original's wires
        self.next_id = 0
        self.version = 0
        self._ids: dict[str, int] = {}
        self._names, self._first_names = Names(), Names()
        self._readers: Readers | None = None  # made when they are first asked for
        self.history = History()
        self._observers: list[Callable[[Change], object]] = []
        self._lock = RLock()  # an editor's messages may come while a cell runs
        self._edits: list[Edit] | None = None  # of the step under way
        self.acting: str | None = None  # the origin of that step
        self._thread = 0  # that it is on
        self._disordered = False

    def __reduce__(self) -> tuple[Any, ...]:
        return Graph, (), {name: value for name, value in vars(self).items() if name not in _LIVE}

    def snapshot(self) -> "Graph":
        """Copy the graph as it is between steps, without its history and observers."""
        copy = Graph()
        with self._lock:
            for kind in _KINDS:
                setattr(copy, kind, dict(getattr(self, kind)))
            copy._ids, copy.locate = dict(self._ids), self.locate
            copy.folder, copy.origin, copy.next_id = self.folder, self.origin, self.next_id
        for node in copy.nodes.values():
            copy._names.add(node.name)
            copy._first_names.add(node.first_name)
        return copy

    # Reading

    def __contains__(self, name: object) -> bool:
        return name in self._ids

    def __getitem__(self, name: str) -> Node:
        if name not in self._ids:
            raise UnknownNameError(
                f"There is no node {name!r}.{suggestion(str(name), list(self._ids))}\n"
                f"The nodes are: {listing(self._ids, 30)}"
            )
        return self.nodes[self._ids[name]]

    def wire_named(self, name: str) -> Wire:
        """Find a node by its name, or one in a sub-workflow by `<box>/<name>`."""
        if isinstance(name, str) and name not in self._ids:
            for at in (at for at, char in enumerate(name) if char == "/"):
                if name[:at] in self._ids and (inner := self[name[:at]].inner):
                    below = inner.graph.wire_named(name[at + 1 :])
                    inside = (inner.graph.nodes[below.node].name, *below.inside)
                    return Wire(self._ids[name[:at]], None, inside)
        return Wire(self[name].id)

    def node_at(self, wire: Wire) -> Node:
        """Give the node that a wire starts at, which may be in a sub-workflow."""
        node = self.nodes.get(wire.node)
        if node is None:
            raise GraphError(
                "flow.unwired stands for a wire that is missing; it has no node."
                if wire.node == UNWIRED.node
                else "The node of this output has been removed from its workflow.\n"
                "If the cell that made it has run again, run the cells after it too."
            )
        for name in wire.inside:
            if node.inner is None or name not in node.inner.graph:
                raise GraphError(f"{node.name!r} has no node {name!r} in it any more.")
            node = node.inner.graph[name]
        return node

    def name_of(self, wire: Wire) -> str:
        if wire.node == UNWIRED.node:
            return "unwired"
        name = "/".join((self.node_at(Wire(wire.node)).name, *wire.inside))
        return name if wire.port is None else f"{name}.{wire.port}"

    def free_name(self, wanted: str) -> str:
        """Give the name, with `_2` and so on if it is taken."""
        return self._names.free(wanted)

    def free_first_name(self, wanted: str) -> str:
        """Do that among first names, so that two nodes never draw the same random numbers."""
        return self._first_names.free(wanted)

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

    def _known_readers(self) -> Readers:
        if self._readers is None:
            self._readers = Readers(self.nodes.values())
        return self._readers

    def readers(self, id_: int) -> list[Node]:
        """List the nodes that have a wire from one."""
        found = (self.nodes.get(each) for each in sorted(self._known_readers().of.get(id_, ())))
        return [node for node in found if node and any(wire.node == id_ for wire in node.wires())]

    def needs(self, id_: int, other: int) -> bool:
        """Tell whether a node is another, or is fed by it however far upstream."""
        if id_ < other and self._known_readers().all_ascend:
            return False
        return any(node.id == other for node in self.upstream([id_]))

    def ends(self) -> list[Node]:
        used = {wire.node for node in self.nodes.values() for wire in node.wires()}
        return [node for node in self.nodes.values() if node.id not in used]

    def inputs(self) -> dict[str, Node]:
        """Give the nodes that `flow.input` made, by the names of their ports."""
        return {node.kwargs["name"]: node for node in self.nodes.values() if node.verb == "input"}

    def unfinished(self, node: Node) -> str | None:
        """Say what a node lacks, if it cannot run yet."""
        return lack_of(node)

    # Editing

    def put(self, node: Node, check: bool = True) -> None:
        """Add a node, or replace the one with its id. If that is refused, nothing changes."""
        with self.step():
            if self._ids.get(node.name, node.id) != node.id:
                raise GraphError(f"Another node is named {node.name!r} already.")
            if check:
                check_node(self, node)
            before = self.nodes.get(node.id)
            self.write("nodes", node.id, node)
            if check and before is not None:
                check_consumers(self, before)

    def remove(self, *ids: int) -> None:
        """Remove nodes. The inputs that they fed are left unwired."""
        gone = set(ids)
        with self.step():
            for id_ in ids:
                self.write("nodes", id_, ABSENT)
                self.write("positions", id_, ABSENT)
            fed = {node.id: node for id_ in ids for node in self.readers(id_)}
            self._rewire(fed.values(), lambda wire: UNWIRED if wire.node in gone else wire)

    def rewire(self, change: Callable[[Wire], Wire]) -> None:
        """Apply a function to every wire, unchecked."""
        self._readers = None  # `moved` may have changed where the wires of sweeps start
        self._rewire(self.nodes.values(), change)

    def _rewire(self, nodes: Iterable[Node], change: Callable[[Wire], Wire]) -> None:
        with self.step():
            self._substitute(nodes, Substitution(self, (Wire,), change, adopt=False))
            for name, wire in list(self.outputs.items()):
                if (new := change(wire)) != wire:
                    self.write("outputs", name, ABSENT if new == UNWIRED else new)

    def set_param(self, name: str, default: Any) -> None:
        self.write("params", name, default)

    def remove_param(self, name: str) -> None:
        """Remove a param. Its default takes its place wherever it is used."""

        def swap(param: Param) -> Any:
            return self.params[name] if param.name == name else param

        with self.step():
            self._substitute(self.nodes.values(), Substitution(self, (Param,), swap, adopt=False))
            self.write("params", name, ABSENT)

    def set_output(self, name: str, wire: Wire | None) -> None:
        if wire is not None:
            check_wire(self, wire)
        self.write("outputs", name, ABSENT if wire is None else wire)

    def move(self, positions: Mapping[int, tuple[float, float] | None]) -> None:
        """Place nodes in the diagram. None leaves a node to the automatic layout again."""
        with self.step():
            for id_, at in positions.items():
                place = ABSENT if at is None else (float(at[0]), float(at[1]))
                if (id_ in self.nodes or at is None) and place != self.positions.get(id_, ABSENT):
                    self.write("positions", id_, place)

    def put_note(self, note: Note, id: int | None = None) -> int:
        """Add a note, or replace the one with an id."""
        with self.step():
            id = self.next_id if id is None else id
            self.write("notes", id, note)
        return id

    def remove_note(self, id: int) -> None:
        self.write("notes", id, ABSENT)

    def _substitute(self, nodes: Iterable[Node], substitution: Substitution) -> None:
        for node in list(nodes):
            if (new := substitution.node(node)) is not node:
                self.write("nodes", node.id, new)

    def write(self, kind: Kind, key: Any, value: Any) -> None:
        """Make one edit, unchecked."""
        with self.step():
            assert self._edits is not None
            if (before := getattr(self, kind).get(key, ABSENT)) is not value:
                self._edits.append(Edit(kind, key, before, value))
                self._store(kind, key, value)

    def _store(self, kind: Kind, key: Any, value: Any) -> None:
        entries = getattr(self, kind)
        if kind == "nodes":
            self._index(entries.get(key), None if value is ABSENT else value)
        if value is ABSENT:
            entries.pop(key, None)
            return
        entries[key] = value
        if kind in ("nodes", "notes"):
            self.next_id = max(self.next_id, key + 1)

    def _index(self, before: Node | None, after: Node | None) -> None:
        if before is not None:
            # Within a step, another node may have taken the name already.
            if self._ids.get(before.name) == before.id:
                del self._ids[before.name]
            self._names.remove(before.name)
            self._first_names.remove(before.first_name)
        if after is not None:
            if self._readers is not None:
                self._readers.add(after)
            self._ids[after.name] = after.id
            self._names.add(after.name)
            self._first_names.add(after.first_name)
            if before is not None:
                self._disordered |= before.rank != after.rank
            elif self.nodes:
                self._disordered |= _rank(after) < _rank(next(reversed(self.nodes.values())))

    # Steps

    @contextlib.contextmanager
    def step(self, label: str = "", origin: str = "code", undoable: bool = True) -> Iterator[None]:
        """Make the edits within one change. After an exception, none of them is left."""
        with self._lock:
            outermost = self._edits is None
            edits = self._edits = [] if self._edits is None else self._edits
            start, self.acting, self._thread = len(edits), self.acting or origin, get_ident()
            try:
                yield
            except BaseException:
                for edit in reversed(edits[start:]):
                    self._store(edit.kind, edit.key, edit.before)
                del edits[start:]
                raise
            finally:
                if outermost:
                    self._edits = self.acting = None
                    self._sort()
            if not outermost or not (kept := net(edits)):
                return
            change = Change(kept, label, origin)
            self.version += 1
            if undoable:
                self.history.record(change)
        self._tell(change)

    def is_acting_here(self) -> bool:
        """Tell whether this thread is in the middle of a step."""
        return self.acting is not None and self._thread == get_ident()

    def _sort(self) -> None:
        if self._disordered:
            self.nodes = {node.id: node for node in sorted(self.nodes.values(), key=_rank)}
            self._disordered = False

    def undo(self, origin: str = "code") -> bool:
        """Take back the last change, and tell whether there was one."""
        return self._travel(True, origin)

    def redo(self, origin: str = "code") -> bool:
        return self._travel(False, origin)

    def _travel(self, back: bool, origin: str) -> bool:
        stacks: Any = (self.history.done, self.history.undone)
        source, target = stacks if back else stacks[::-1]
        if source and source[-1].origin == "editor":
            origin = "editor"  # the cell may hold that edit by now
        with self.step("Undo" if back else "Redo", origin, undoable=False):
            if self._edits:
                raise GraphError("Nothing can be undone or redone in the middle of a change.")
            if not source:
                return False
            target.append(change := source.pop())
            for edit in change.edits:
                self.write(edit.kind, edit.key, edit.before if back else edit.after)
            for edit in change.edits:  # a node may have been placed outside the history
                if edit.kind in ("nodes", "positions") and edit.key not in self.nodes:
                    self.write("positions", edit.key, ABSENT)
        return True

    def observe(self, observer: Callable[[Change], object]) -> Callable[[], None]:
        """Call a function after each change, on the thread that made it. Give what ends that."""
        self._observers.append(observer)

        def stop() -> None:
            with contextlib.suppress(ValueError):
                self._observers.remove(observer)

        return stop

    def _tell(self, change: Change) -> None:
        for observer in list(self._observers):
            try:
                observer(change)
            except Exception:  # the change stands, and the other views must hear of it
                text = f"A view of the workflow failed:\n{traceback.format_exc()}"
                warnings.warn(text, RuntimeWarning, stacklevel=1)


def _itself(wire: Wire) -> Wire:
    return wire


def _rank(node: Node) -> int:
    return node.id if node.rank is None else node.rank
