"""Failures that change what runs next: tracing a crash to its step, and giving up on a node."""

import re
from collections import Counter
from collections.abc import Collection

import numpy as np

from jupyflow.data.column import Indices, Mask
from jupyflow.data.errors import RunError
from jupyflow.engine.batch import HOPELESS
from jupyflow.engine.books import Books, Origin
from jupyflow.engine.lanes import Crash
from jupyflow.engine.schedule import Chain, Cut
from jupyflow.graph.ports import name_of
from jupyflow.planning.needs import Plan
from jupyflow.planning.slots import Marker, Status

_RETURNS = 20


class Setbacks:
    caps: Indices  # the most units in a batch with this step, after a crash; 0 for no limit
    alone: Mask  # the steps that are not to be fused with others

    def __init__(self, books: Books) -> None:
        self._books = books
        books.slots.attach(self, caps=np.intp, alone=bool)
        self._crashes: Counter[int] = Counter()
        self._returns: Counter[int] = Counter()
        self._suspects: list[int] = []  # steps that died along with other batches

    def narrow_down(self, cut: Cut, crash: Crash) -> None:
        """After a crash, run the batch's steps in smaller batches, until one is alone with it."""
        books, slot, number = self._books, int(cut.slots[0]), int(cut.operations[0])
        one_pipeline = cut.chain.piped and len(cut.units) == 1
        if one_pipeline:
            step = self._culprit(cut, crash)
            slot, number = int(cut.slots[step]), int(cut.operations[step])
        if len(cut.slots) > 1 and not one_pipeline:
            self.caps[cut.slots] = max(1, len(cut.units) // 8)
            self.alone[cut.slots] = len(cut.units) == 1
        elif not crash.certain:
            self.caps[cut.slots] = 1
            self._suspects.append(slot)
        else:
            self._crashes[slot] += 1
            if self._crashes[slot] > books.operations[number].options.retries + crash.spare:
                books.mark(slot, Marker.FAILED)
                if cut.chain.live:  # its other branches would start the device anew
                    read = cut.inputs - len(cut.given)
                    books.mark(np.delete(cut.slots, read[read >= 0]), Marker.FAILED)
                books.faults[slot], books.origin[slot] = crash.fault, Origin.WORKER
                books.failures[number] += 1

    def try_again(self, cut: Cut) -> None:
        """Count a batch that came back unrun, so that this does not go on for ever."""
        self._returns[slot := int(cut.slots[0])] += 1
        if self._returns[slot] > _RETURNS:
            name = self._books.operations[int(cut.operations[0])].node.name
            raise RunError(
                f"The cluster lost a task of {name!r}, or its inputs, {_RETURNS} times."
                "\nIts workers' logs may tell why: client.get_worker_logs()"
            )

    def _culprit(self, cut: Cut, crash: Crash) -> int:
        """Find the block that a dying process was in, or else the first that was to be isolated."""
        nodes = [self._books.operations[number].node for number in cut.operations.tolist()]
        names = [node.ports and name_of(node.ports.func) for node in nodes]
        for name in re.findall(r'^ +File ".*", line \d+ in <?(\w+)', crash.fault.traceback, re.M):
            if name in names:
                return names.index(name)
        return int(np.argmax([node.options.is_isolated for node in nodes]))

    def in_doubt(self) -> bool:
        """Tell whether batches must run one at a time, to see which of them kills its process."""
        self._suspects = [s for s in self._suspects if self._books.slots.status[s] == Status.TODO]
        return bool(self._suspects)

    def is_hopeless(self, number: int) -> bool:
        return self._books.failures[number] >= HOPELESS and number not in self._books.succeeded

    def limited(self, count: int, chain: Chain, flying: Collection[Cut]) -> int:
        """Limit a batch's units to the tries that a node which has only failed has left."""
        books = self._books
        for number in chain.operations:
            if books.failures[number] and number not in books.succeeded:
                running = sum(int(np.count_nonzero(cut.operations == number)) for cut in flying)
                count = min(count, max(HOPELESS - books.failures[number] - running, not running))
        return count

    def abandon(self, plan: Plan) -> bool:
        """Fail the remaining steps of the nodes that never succeed. Tell whether there were any."""
        books, found = self._books, False
        for steps in plan.steps():
            if self.is_hopeless(books.operations.number(steps.operation)):
                own = steps.slots
                left = own[(books.slots.status[own] == Status.TODO) & ~books.busy[own]]
                if len(left):
                    found = True
                    books.mark(left, Marker.FAILED)
                    books.planner.scene.abandoned.add(steps.operation.node.id)
        return found
