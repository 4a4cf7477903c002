"""All that is known of one run: its values, how each step ended, and what steps said."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from jupyflow.cache.store import Store, default_folder
from jupyflow.data.column import Indices, Mask, objects
from jupyflow.data.copying import SMALL
from jupyflow.engine.batch import Fault
from jupyflow.engine.operations import Operations
from jupyflow.engine.program import Program
from jupyflow.engine.scratch import Scratch, weight
from jupyflow.engine.spooling import Spooled
from jupyflow.planning.joining import starts_of
from jupyflow.planning.needs import Plan
from jupyflow.planning.planner import Planner
from jupyflow.planning.slots import Marker, Status


class Origin:
    """Where a step's result came from."""

    NONE = 0
    KERNEL = 1
    WORKER = 2
    CACHED = 3
    PASSED = 4  # its function was not called, since an input had failed or was removed


class Books:
    origin: Any
    busy: Mask  # the steps that are running
    unrepeatable: Mask  # those that ran in the kernel for their outside state
    in_memory: Indices  # bytes
    on_disk: Indices

    def __init__(self, planner: Planner, store: Store | None) -> None:
        self.planner, self.slots = planner, planner.scene.slots
        self.scratch = Scratch(Path(store.folder if store else default_folder()))
        self.program = Program({}, self.scratch.path, store)
        self.operations = Operations(self.program)
        self.slots.attach(
            self, origin=np.int8, busy=bool, unrepeatable=bool, in_memory=np.intp, on_disk=np.intp
        )
        self.memory = self.disk = 0  # bytes of waiting values
        self.faults: dict[int, Fault] = {}  # these three by slot
        self.logs: dict[int, str] = {}
        self.reasons: dict[int, str] = {}
        self.seconds: Counter[int] = Counter()  # these three by operation
        self.failures: Counter[int] = Counter()
        self.dropped: Counter[int] = Counter()  # these two count items
        self.forgotten: Counter[int] = Counter()
        self.succeeded: set[int] = set()
        self.surprised = False  # whether a step did what the plan did not allow for

    def hold(self, slots: Indices, values: Sequence[Any]) -> None:
        plain = SMALL.issuperset(map(type, values))
        if not plain:
            self.release(slots[self.slots.held[slots]])
        self.slots.values[slots], self.slots.held[slots] = objects(values), True
        if plain:
            return
        self.in_memory[slots] = weights = _measured(weight, values)
        self.on_disk[slots] = sizes = _measured(self.scratch.adopt, values)
        self.memory += sum(weights)
        self.disk += sum(sizes)

    def release(self, slots: Indices) -> None:
        """Let go of the values that steps made. Constants and markers stay."""
        slots = slots[(self.slots.maker[slots] >= 0) & (self.slots.status[slots] <= Status.DONE)]
        self.slots.values[slots], self.slots.held[slots] = None, False
        self.memory -= int(self.in_memory[slots].sum())
        self.disk -= int(self.on_disk[slots].sum())
        self.in_memory[slots] = self.on_disk[slots] = 0

    def release_spent(self, slots: Indices) -> None:
        """Let go of values that no step will read, except small ones that cannot be remade."""
        small = (self.on_disk[slots] == 0) & (self.in_memory[slots] < 1000)
        self.release(slots[~(small & self.unrepeatable[slots])])

    def mark(self, slots: Indices | int, marker: Marker) -> None:
        self.slots.values[slots], self.slots.held[slots] = marker, True
        self.slots.status[slots] = Status.FAILED if marker is Marker.FAILED else Status.REMOVED
        self.surprised |= bool(np.size(slots))

    def keep_details(self, number: int, slot: int, notes: Any, log: str) -> None:
        if log:
            self.logs[slot] = log
        if notes is not None:
            self.slots.notes[slot] = notes
            annotating, node = self.planner.scene.annotating, self.operations[number].node
            self.surprised |= node.id not in annotating
            annotating.add(node.id)

    def undo(self, plan: Plan, firsts: Mapping[int, Indices]) -> Indices:
        """Forget what came from workers or the cache for some operations, and all made from it.

        An operation's steps before the first of its `firsts` stand, since they saw no change.
        """
        slots = self.slots
        void = np.zeros(slots.count, bool)
        for steps in plan.steps():
            number = self.operations.number(steps.operation)
            makers = slots.maker[steps.inputs]
            void[steps.slots] = np.diff(starts_of(void[makers] & (makers >= 0))[steps.starts]) > 0
            if number in firsts and len(steps.slots):
                later = steps.slots[np.isin(steps.slots, firsts[number]).argmax() :]
                void[later] |= np.isin(self.origin[later], (Origin.WORKER, Origin.CACHED))
        makers = slots.maker[: slots.count]
        undone = np.flatnonzero(void[makers] & (makers >= 0))
        slots.status[undone], self.origin[undone], slots.notes[undone] = (
            Status.TODO,
            Origin.NONE,
            None,
        )
        self.release(undone)
        for by_slot in (self.faults, self.logs, self.reasons):
            for slot in [slot for slot in by_slot if void[slot]]:
                del by_slot[slot]
        return undone


def _measured(measure: Callable[[Any], int], values: Sequence[Any]) -> list[int]:
    return [sum(map(measure, v.parts)) if type(v) is Spooled else measure(v) for v in values]
