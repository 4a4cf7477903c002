"""What the planning of every node can see and share during one run.

Whatever may differ from one plan to the next is read through the scene, which notes it as a
premise of the node's plan.
"""

import operator
from collections.abc import Callable, Hashable, Mapping, Sequence
from typing import Any, TypeAlias, TypeVar

import numpy as np

from jupyflow.data.column import Column, Indices, Mask, Objects, same
from jupyflow.data.copying import Values
from jupyflow.data.hashing import Hashes, mix
from jupyflow.graph.arguments import Param, Wire, replacing
from jupyflow.graph.graph import Graph
from jupyflow.graph.node import Node
from jupyflow.graph.streaming import Streaming
from jupyflow.planning.layout import FAILED, MAY_GO, OPEN, PENDING, Layout, Undecided
from jupyflow.planning.slots import Slots, Status
from jupyflow.planning.steps import Operation, Steps, mask_of

T = TypeVar("T")
Premise: TypeAlias = Callable[[], bool]  # tells whether something that a plan read still holds


class Unfinished(Undecided):
    """Some rows of a table whose values decide a plan have yet to run. It names the wire."""


class Scene:
    def __init__(self, graph: Graph, params: Mapping[str, Any], strict: bool) -> None:
        self.graph = graph
        self.params = params
        self.strict = strict  # whether a row with no partner raises, or is only listed
        self.final = False  # whether all the steps that will run have
        self.hoping = False  # whether the plan uses an annotation that no step has given yet
        self.slots = Slots()
        self.layouts: dict[Wire, Layout | None] = {}
        self.sources: list[tuple[str, Sequence[Any]]] = []  # the files that the run reads
        self.written: dict[int, Any] = {}  # by node: the paths that it will write
        self.entries: dict[object, dict[Hashable, Any]] = {}  # of each sweep, for each use
        self.annotating: set[int] = set()  # nodes whose steps may return a Row
        self.generating: set[int] = set()  # those that gave a generator, unforeseen
        self.streaming = Streaming(())
        self.abandoned: set[int] = set()  # nodes that were stopped for failing every time
        self.premises: list[Premise] = []  # of the node that is being planned
        self._once: dict[Hashable, Any] = {}

    def once(self, node: Node, what: Hashable, make: Callable[[], T]) -> T:
        """Make something for a node in the first plan that needs it, and keep it for the run."""
        key = (node.id, what)
        if key not in self._once:
            self._once[key] = make()
        return self._once[key]  # type: ignore[no-any-return]

    def resolved(self, value: Any) -> Any:
        """Put this run's values in place of params."""
        return replacing(value, lambda v: self.params[v.name] if isinstance(v, Param) else v)

    def settings(self, node: Node) -> dict[str, Any]:
        return {name: self.resolved(value) for name, value in node.kwargs.items()}

    def layout(self, wire: Wire) -> Layout:
        found = self.layouts[wire]
        self.premises.append(lambda: self.layouts[wire] is found)
        if found is None:
            raise Undecided
        return found

    def column(self, node: Node, layout: Layout, name: str) -> Column:
        self.hoping |= name not in layout.columns
        return layout.column(name, node.name, self.final)

    def constant(self, node: Node, what: Hashable, value: Any) -> int:
        return self.once(node, what, lambda: int(self.slots.constants([value])[0]))

    def constants(
        self, kind: Hashable, identities: Hashes, make: Callable[[Indices], Sequence[Any] | Objects]
    ) -> Indices:
        """Give slots for values that planning works out, making only those that are new."""
        slots, new = self.slots.intern(kind, len(identities), lambda: identities)
        if new.any():
            self.slots.fix(slots[new], make(np.flatnonzero(new)))
        return slots

    def finished(self, wire: Wire) -> tuple[Layout, Values]:
        """Give the rows of a table whose values decide a plan, once they have all run."""
        layout = self.layout(wire)
        if (layout.state == PENDING).any() or layout.doubting(MAY_GO | OPEN).any():
            raise Unfinished(wire)
        live = layout.take(np.flatnonzero(layout.live))
        if not self.slots.held[live.slots].all():
            self.premises.append(lambda: not self.slots.held[live.slots].all())
            raise Unfinished(wire)
        return live, Values(self.slots.values[live.slots])

    def whole(self, wire: Wire) -> tuple[Wire, Mask]:
        """Ask for all rows of a table."""
        return wire, np.ones(len(self.layout(wire)), bool)

    def steps(
        self, operation: Operation, layout: Layout, inputs: Sequence[Indices | int]
    ) -> tuple[Layout, Steps]:
        """Make a step for each live row, and give the layout of their results."""
        rows = np.flatnonzero(layout.live)
        given = np.empty((len(rows), len(inputs)), np.intp)
        for i, slots in enumerate(inputs):
            given[:, i] = slots if isinstance(slots, int) else slots[rows]

        def identify() -> Hashes:
            found = layout.identities()[rows]
            for slots in given.T:
                found = mix(slots, found)
            return found

        made, _ = self.slots.intern(operation, len(rows), identify)
        starts = np.arange(len(rows) + 1) * len(inputs)
        steps = Steps(operation, made, given.ravel(), starts, layout, rows)
        return self.results(steps), steps

    def results(self, steps: Steps) -> Layout:
        slots = np.full(len(steps.layout), -1)
        slots[steps.rows] = steps.slots
        layout = steps.layout.but(slots=slots, groups=None)
        if not len(steps.slots):
            return layout
        failed = self._read(lambda: self.slots.status[steps.slots] == Status.FAILED)
        return layout.marking(mask_of(steps.rows[failed], len(layout)), FAILED)

    def status_of(self, layout: Layout) -> Any:
        """Give the status of each live row's slot, and -1 for markers."""
        found = np.full(len(layout), -1, np.int8)
        if len(slots := layout.slots[live := layout.live]):
            found[live] = self._read(lambda: self.slots.status[slots])
        return found

    def notes_of(self, slots: Indices) -> list[Any]:
        return self._read_objects(lambda: self.slots.notes[slots])

    def values_of(self, slots: Indices) -> list[Any]:
        return self._read_objects(lambda: self.slots.values[slots])

    def annotates(self, node: Node) -> bool:
        """Tell whether a node's steps may return a Row."""
        found = node.id in self.annotating
        self.premises.append(lambda: (node.id in self.annotating) == found)
        return found

    def _read(self, read: Callable[[], Any]) -> Any:
        found = read()
        self.premises.append(lambda: same(read(), found))
        return found

    def _read_objects(self, read: Callable[[], Any]) -> list[Any]:
        found: list[Any] = read().tolist()
        if found:
            self.premises.append(lambda: all(map(operator.is_, read(), found)))
        return found
