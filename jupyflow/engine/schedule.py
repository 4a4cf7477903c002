"""The steps that remain of a plan, as units that wait for their inputs and are cut into batches."""

from bisect import bisect_left, insort
from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass, field
from operator import attrgetter

import numpy as np
import pandas as pd

from jupyflow.data.column import Indices, Mask
from jupyflow.data.hashing import Hashes
from jupyflow.engine.fusing import Stretch, fuse
from jupyflow.engine.joining import Work, pipelines
from jupyflow.engine.operations import Operations, Place
from jupyflow.planning.joining import segments, starts_of
from jupyflow.planning.slots import Slots
from jupyflow.planning.steps import mask_of

_RANK = attrgetter("rank")


@dataclass(eq=False)
class Chain:
    """Units of one kind, of which those that are ready wait in line."""

    operations: tuple[int, ...]
    place: Place
    stage: int
    first: int  # its units are numbered from here
    stop: int
    piped: bool = False  # whether its units are pipelines
    live: bool = False
    early: bool = False  # whether it would keep a stream for rows that are not planned yet
    fruitless: bool = False  # and gives nothing else
    taken: int = 0
    ready: deque[Indices] = field(default_factory=deque)
    waiting: int = 0  # the number of units in `ready`

    @property
    def left(self) -> int:
        return self.stop - self.first - self.taken

    @property
    def rank(self) -> tuple[bool, int, int]:
        """Live ones go first, and then the latest, so that rows are finished before more begin."""
        return not self.live, -self.stage, self.first


@dataclass(frozen=True, eq=False)
class Cut:
    """Some units, laid out as the steps of a batch."""

    schedule: "Schedule"
    chain: Chain
    units: Indices
    slots: Indices
    operations: Indices
    starts: Indices
    inputs: Indices  # as registers
    given: Indices  # the slots of the first registers
    exported: Mask
    ends: Mask
    rows: Hashes | None

    def reads(self, count: int | None = None) -> Indices:
        """Give the slots that its first steps read from outside, once for each time."""
        inputs = self.inputs if count is None else self.inputs[: self.starts[count]]
        return self.given[inputs[inputs < len(self.given)]]


class Schedule:
    def __init__(
        self,
        work: Work,
        slots: Slots,
        kept: Mask,
        operations: Operations,
        alone: Mask,
        workers: int,
        identify: bool,
    ) -> None:
        work, joined = pipelines(work, slots, operations)
        numbers = [operations.number(steps.operation) for steps, _ in work]
        sizes = np.array([len(chosen) for _, chosen in work], np.intp)
        reads = [segments(steps.starts, chosen) for steps, chosen in work]
        self._slots = _joined([steps.slots[chosen] for steps, chosen in work])
        self._operations = np.repeat(np.array(numbers, np.intp), sizes)
        self._inputs = _joined([s.inputs[at] for (s, _), (at, _) in zip(work, reads, strict=True)])
        counts = _joined([counts for _, counts in reads])
        self._starts = starts_of(counts)
        self._rows = None
        if identify and work:
            self._rows = np.concatenate([s.layout.identities()[s.rows[at]] for s, at in work])

        step_of = np.full(slots.count, -1)
        step_of[self._slots] = np.arange(len(self._slots))
        self._makers = step_of[self._inputs]  # -1 for what is at hand, running, or a piece
        readers = np.repeat(np.arange(len(counts)), counts)
        bounds = starts_of(sizes).tolist()
        stretches = [
            Stretch(
                start,
                stop,
                operations.task_place(n),
                operations.place(n) is Place.KERNEL,
                operations[n].role == "gather",
                pipeline,
            )
            for n, pipeline, start, stop in zip(numbers, joined, bounds, bounds[1:], strict=False)
        ]
        made = self._makers >= 0
        solo = alone[self._slots] | np.repeat(
            [operations.place(n) is Place.ISOLATED for n in numbers], sizes
        ).astype(bool)
        solo &= np.repeat(np.array(joined, np.intp), sizes) < 0
        unit_of, chain_of, stages = fuse(
            stretches, readers[made], self._makers[made], solo, workers
        )
        self._order = np.argsort(unit_of, kind="stable")
        self._unit_starts = starts_of(np.bincount(unit_of))
        self._place = np.empty(len(unit_of), np.intp)  # of each step within its batch

        self._outside = ~made | (unit_of[self._makers] != unit_of[readers])
        self.reads = self._inputs[self._outside]
        split = np.repeat([operations[n].role == "split" for n in numbers], sizes).astype(bool)
        self._exported = (kept | mask_of(self.reads, slots.count))[self._slots] | split
        absent = self._outside & ~slots.held[self._inputs]
        awaited, waiters = self._inputs[absent], unit_of[readers[absent]]
        self._waiters = waiters[np.argsort(awaited, kind="stable")]
        self._waiter_starts = starts_of(np.bincount(awaited, minlength=slots.count))
        self._arrived = slots.held[: slots.count].copy()
        self._missing = np.bincount(waiters, minlength=len(self._unit_starts) - 1)

        unit_chain = chain_of[self._order[self._unit_starts[:-1]]]
        self._firsts = np.searchsorted(unit_chain, np.arange(len(stages) + 1))
        members: list[list[int]] = [[] for _ in stages]
        for number, start in zip(numbers, bounds, strict=False):
            members[chain_of[start]].append(number)
        self.chains = [
            Chain(tuple(some), operations.place(some[0]), stage, int(first), int(stop))
            for some, stage, first, stop in zip(
                members, stages, self._firsts, self._firsts[1:], strict=False
            )
        ]
        for number, pipeline, start, stop in zip(numbers, joined, bounds, bounds[1:], strict=False):
            chain = self.chains[chain_of[start]]
            if pipeline >= 0 and not chain.piped:
                chain.piped, chain.place = True, operations.pipeline_place(chain.operations)
                chain.live = any(map(operations.is_live, chain.operations))
                chain.fruitless = all(operations[n].gives_stream for n in chain.operations)
            if operations[number].gives_stream:
                chain.early |= bool(kept[self._slots[start:stop]].any())
        self.totals = dict(zip(numbers, sizes.tolist(), strict=True))
        self.lined: list[Chain] = []  # those with units that are ready, by rank
        self._line_up(np.flatnonzero(self._missing == 0))

    def put(self, chain: Chain, units: Indices, again: bool = False) -> None:
        if len(units) and not chain.waiting:
            insort(self.lined, chain, key=_RANK)
        (chain.ready.appendleft if again else chain.ready.append)(units)
        chain.waiting += len(units)
        chain.taken -= len(units) * again

    def _line_up(self, units: Indices) -> None:
        bounds = np.searchsorted(units, self._firsts)
        for at in np.flatnonzero(np.diff(bounds)).tolist():
            chain = self.chains[at]
            if chain.place is not Place.KERNEL:
                self.put(chain, units[bounds[at] : bounds[at + 1]])
                continue
            # In the kernel a unit also waits for all before it, as in a plain loop.
            start = chain.first + chain.taken + chain.waiting
            if units[bounds[at]] == start:
                blocked = self._missing[start : chain.stop] != 0
                stop = start + blocked.argmax() if blocked.any() else chain.stop
                self.put(chain, np.arange(start, stop))

    def arrive(self, slots: Indices) -> None:
        """Let the units go that were waiting for these values."""
        slots = slots[slots < len(self._arrived)]
        slots = slots[~self._arrived[slots]]
        self._arrived[slots] = True
        units = self._waiters[segments(self._waiter_starts, slots)[0]]
        if len(units):
            np.subtract.at(self._missing, units, 1)
            self._line_up(np.sort(pd.unique(units[self._missing[units] == 0])))

    def cut(self, chain: Chain, count: int, caps: Indices, untimed: Sequence[int]) -> Cut:
        """Take up to `count` ready units. A step's cap limits the units that go with it.

        A unit that starts with an `untimed` operation goes by itself, since it may be slow.
        """
        taken, total = [], 0
        while chain.ready and total < count:
            taken.append(chain.ready.popleft())
            total += len(taken[-1])
        if total > count:
            chain.ready.appendleft(taken[-1][count - total :])
            taken[-1], total = taken[-1][: count - total], count
        units = np.concatenate(taken)
        firsts = self._order[self._unit_starts[units]]
        limits = caps[self._slots[firsts]]
        count = min(count, int(limits[limits > 0].min(initial=count)))
        if untimed and (new := np.isin(self._operations[firsts], untimed)).any():
            count = min(count, max(1, int(new.argmax())))
        if count < total:
            chain.ready.appendleft(units[count:])
            units = units[:count]
        chain.waiting -= len(units)
        chain.taken += len(units)
        if not chain.waiting:
            del self.lined[bisect_left(self.lined, chain.rank, key=_RANK)]

        places, sizes = segments(self._unit_starts, units)
        steps = self._order[places]
        reads, counts = segments(self._starts, steps)
        outside = self._outside[reads]
        given, registers = np.unique(self._inputs[reads[outside]], return_inverse=True)
        self._place[steps] = np.arange(len(steps))
        inputs = len(given) + self._place[self._makers[reads]]
        inputs[outside] = registers
        return Cut(
            self,
            chain,
            units,
            self._slots[steps],
            self._operations[steps],
            starts_of(counts),
            inputs,
            given,
            self._exported[steps],
            mask_of(np.cumsum(sizes) - 1, len(steps)),
            None if self._rows is None else self._rows[steps],
        )


def _joined(arrays: Sequence[Indices]) -> Indices:
    return np.concatenate([np.zeros(0, np.intp), *arrays])
