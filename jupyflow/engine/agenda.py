"""What is left of a run: its plan, the schedule of its remaining steps, and when to make them anew.

They are made anew whenever steps have decided what the plan left open, or a batch could not run as
it was cut. That is never more than a tenth of the loop's time while there is other work to do.
"""

from collections.abc import Collection
from itertools import islice
from time import perf_counter

import numpy as np
import pandas as pd

from jupyflow.data.column import Indices, Mask
from jupyflow.engine.batch import Outcome
from jupyflow.engine.books import Books
from jupyflow.engine.demand import demanded
from jupyflow.engine.judging import Judge
from jupyflow.engine.lookup import Lookup, planned
from jupyflow.engine.schedule import Chain, Cut, Schedule
from jupyflow.engine.setbacks import Setbacks
from jupyflow.engine.winding import Winding
from jupyflow.planning.steps import mask_of

_BACKLOG = 250_000_000  # bytes on disk beyond which rows wait for a slower chain
_ABREAST = 32  # chains that are looked at for each batch, however many there are


class Agenda:
    reused: Mask  # the values that several steps read
    _uses: Indices  # how often each value is still to be read from outside its task
    _kept: Mask

    def __init__(self, books: Books, lookup: Lookup | None) -> None:
        self.books, self.lookup = books, lookup
        self.judge, self.setbacks = Judge(books, lookup), Setbacks(books)
        books.slots.attach(self, reused=bool, _uses=np.intp, _kept=bool)
        self.stale = False  # the plan no longer says all that is known
        self.broken = False  # the schedule no longer says what is to be done
        self.winding: Winding | None = None  # set once the sources were told to end
        self._released: set[tuple[int, ...]] = set()  # early chains that had to run after all
        self._planned_at = self._planning = 0.0
        self._planned_disk = 0
        self._last_resorts = ["final", "everything", "final"]
        self._final = self._everything = False

    def renew(self, flying: Collection[Cut], workers: int) -> None:
        """Plan and schedule, and let go of the values that no step will read."""
        books, lookup, slots, began = self.books, self.lookup, self.books.slots, perf_counter()
        self.plan = planned(books, lookup, self._final, self._everything)
        while self.setbacks.abandon(self.plan):
            self.plan = planned(books, lookup, self._final, self._everything)
        held = np.count_nonzero(slots.held)
        work = demanded(self.plan, slots, books.busy, lookup.fetch if lookup else None)
        fetched = bool(np.count_nonzero(slots.held) > held)
        self.work = work if self.winding is None else self.winding.rest(work)
        self.judge.check(self.work)
        count = slots.count
        self._kept[:count] = kept = mask_of(self.plan.kept, count)
        alone, cached = self.setbacks.alone, lookup is not None
        self.schedule = Schedule(self.work, slots, kept, books.operations, alone, workers, cached)
        reads = np.concatenate([self.schedule.reads, *(cut.reads() for cut in flying)])
        self._uses[:count] = uses = np.bincount(reads, minlength=count)
        self.reused[:count] |= uses > 1
        books.release_spent(np.flatnonzero(slots.held[:count] & (uses == 0) & ~kept))
        self.stale = fetched and books.planner.outdated  # the plan may have waited for those
        self.broken = self._final = False
        self._planned_at, self._planned_disk = perf_counter(), books.disk
        self._planning = self._planned_at - began

    def is_due(self) -> bool:
        """Tell whether to renew it now, although batches may be running."""
        if self.broken:
            return True
        if not self.stale or not (
            self.plan.awaited or None in self.books.planner.scene.layouts.values()
        ):
            return False
        if self.books.disk > self._planned_disk + _BACKLOG / 2:  # values may wait only for a plan
            return True
        patience = 10 if self.schedule.lined else 2
        return perf_counter() - self._planned_at > self._planning * patience

    def give_way(self) -> bool:
        """With no step left, have the next plan settle for less, if this one is still waiting."""
        if not (self._last_resorts and self._is_waiting()):
            return False
        self._final = self._last_resorts.pop(0) == "final"
        self._everything |= not self._final
        return True

    def _is_waiting(self) -> bool:
        """Tell whether rows are pending that no step will decide, or a name is still in doubt."""
        blocked = any(part.layout is None for part in self.plan.parts.values())
        if self.plan.awaited or (blocked and not self.books.faults):
            return True
        return self.books.planner.scene.hoping and not self.books.planner.scene.final

    def ready(self) -> list[Chain]:
        """List the next chains that have units to send. Those of one stage keep abreast."""
        ready = list(islice(filter(self._may_go, self.schedule.lined), _ABREAST))
        ready.sort(key=lambda chain: (-chain.stage, chain.taken / (chain.stop - chain.first)))
        if self.books.disk > _BACKLOG:
            ready = [chain for chain in ready if chain.stage == ready[0].stage]
            ready.sort(key=lambda chain: -max(chain.operations))
        return ready

    def release_early(self, flying: bool) -> bool:
        """Let one pipeline go that keeps a stream on disk for pending rows, as nothing else can."""
        held = [chain for chain in self.schedule.lined if not self._may_go(chain)]
        held = [chain for chain in held if not (chain.fruitless and flying)]
        if held:
            self._released.add(min(held, key=lambda c: (c.fruitless, c.live)).operations)
        return bool(held)

    def _may_go(self, chain: Chain) -> bool:
        return not chain.early or chain.operations in self._released or self.winding is not None

    def tick_off(self, cut: Cut, outcome: Outcome, arrived: Indices) -> None:
        """Take account of a batch that is in the books, and put back the units that it left."""
        books, current = self.books, cut.schedule is self.schedule
        self.schedule.arrive(arrived)
        self._planned_disk = min(self._planned_disk, books.disk)
        reads = cut.reads(outcome.count)
        np.subtract.at(self._uses, reads, 1)
        books.release_spent(pd.unique(reads[(self._uses[reads] == 0) & ~self._kept[reads]]))
        finished = int(cut.ends[: outcome.count].sum())
        if finished < len(cut.units):
            if current and (outcome.count == 0 or cut.ends[outcome.count - 1]):
                self.schedule.put(cut.chain, cut.units[finished:], again=True)
            else:
                self.broken = True
        self.stale |= books.surprised or not self.plan.settled or not current
        self.broken |= any(
            self.setbacks.is_hopeless(int(cut.operations[step])) for step in outcome.faults
        )
