"""Cutting ready units into batches, sending them down their lanes, and hearing how they ended."""

import queue
from collections.abc import Iterator
from dataclasses import dataclass
from time import thread_time
from typing import Any

from jupyflow.engine import following
from jupyflow.engine.afar import Lost
from jupyflow.engine.agenda import Agenda
from jupyflow.engine.batch import Batch
from jupyflow.engine.lanes import Answer, Lane
from jupyflow.engine.loading import given_values
from jupyflow.engine.operations import Place
from jupyflow.engine.pacing import Pace
from jupyflow.engine.parcels import Unsendable
from jupyflow.engine.routing import Router
from jupyflow.engine.schedule import Chain, Cut
from jupyflow.engine.scratch import BUDGET

_GROUPS = 10_000  # gathered in one batch


@dataclass(frozen=True, eq=False)
class Flight:
    cut: Cut
    lane: Lane
    sent: int  # bytes that had to be packed for it


class Dispatcher:
    def __init__(
        self, agenda: Agenda, scheduler: Any, workers: int | None, halt: bool, observed: bool
    ) -> None:
        self._agenda, self._books = agenda, agenda.books
        self._halt, self._observed = halt, observed
        self.pace = Pace()
        self.router = Router(agenda.books, self.pace, scheduler, workers, observed)
        self.flights: set[Flight] = set()
        self._answers: queue.SimpleQueue[tuple[Flight, Answer] | None] = queue.SimpleQueue()

    @property
    def cuts(self) -> list[Cut]:
        return [flight.cut for flight in self.flights]

    def dispatch(self) -> None:
        """Send batches for as long as some are ready and their lanes have room."""
        agenda = self._agenda
        self.router.reconsider(agenda.schedule)
        singly = agenda.setbacks.in_doubt()
        while not agenda.broken and (chain := self._send_one(singly)):
            # Once a first step has been timed, a large cluster need not be filled with single ones.
            if not (chain.live or self.pace.knows(chain) or self._answers.empty()):
                return

    def _send_one(self, singly: bool) -> Chain | None:
        schedule, caps = self._agenda.schedule, self._agenda.setbacks.caps
        for chain in self._agenda.ready():
            lane = self.router.lane(schedule, chain, singly)
            if lane is not None and (count := self._count(chain, lane)):
                untimed = [] if chain.place is Place.GATHER else self.pace.untimed(chain)
                self._send(schedule.cut(chain, count, caps, untimed), lane)
                return chain
        return None

    def _count(self, chain: Chain, lane: Lane) -> int:
        if chain.place is Place.GATHER:
            return _GROUPS
        count = 1
        if chain.live:
            return count
        if chain.place is not Place.ISOLATED:
            count = self.pace.batch(self._agenda.schedule, chain, lane.size, lane.remote)
        return self._agenda.setbacks.limited(count, chain, self.cuts)

    def _send(self, cut: Cut, lane: Lane) -> None:
        if cut.chain.piped and lane.remote:
            self.router.post()
        try:
            batch, sent = self._batch(cut, lane)
            flight, began, put = Flight(cut, lane, sent), thread_time(), self._answers.put
            lane.submit(batch, lambda answer: put((flight, answer)))
        except Unsendable as error:
            self.keep_local(cut, error)
            return
        except Lost:
            self._agenda.broken = True
            return
        if lane.remote:
            self.pace.learn_sending(cut, thread_time() - began)
        elif lane.size > 1 and not cut.chain.live:
            self._agenda.judge.note_overlap(cut, (f.cut for f in self.flights if f.lane is lane))
        self.flights.add(flight)
        self._books.busy[cut.slots] = True
        self.router.began(cut.chain, lane)

    def _batch(self, cut: Cut, lane: Lane) -> tuple[Batch, int]:
        agenda, books, chain = self._agenda, self._books, cut.chain
        finishing, tracing, watched = agenda.winding is not None, None, None
        if agenda.lookup is not None and not finishing:
            tracing = agenda.lookup.tracing(cut, again=bool(agenda.setbacks.caps[cut.slots].any()))
        if chain.piped and self._observed:
            watched = {} if lane.remote else following.wires_of(books, agenda.plan, cut)
        reused = agenda.reused[cut.given]
        names = dict.fromkeys(books.operations[number].node.name for number in chain.operations)
        given, sent = given_values(books, cut, reused, lane.remote)
        batch = Batch(
            "+".join(list(names)[:8]),
            cut.operations,
            cut.starts,
            cut.inputs,
            given,
            reused,
            cut.exported,
            cut.ends,
            seconds=self.pace.allowed(cut, lane.remote, 1 if chain.live else lane.size),
            allowance=max(0, BUDGET - books.memory) // (self.router.workers + 1),
            local=frozenset(books.operations.local),
            seeds=any(map(books.operations.uses_generator, chain.operations)),
            halt=self._halt,
            wary=agenda.judge.wary,
            tracing=tracing,
            piped=chain.piped,
            live=chain.live,
            finishing=finishing,
            watched=watched,
        )
        return batch, sent

    def keep_local(self, cut: Cut, error: Unsendable) -> None:
        for number in error.operations or cut.chain.operations:
            self._books.operations.keep_unsendable(number, str(error))
        self._agenda.broken = True

    def landed(self, timeout: float) -> Iterator[tuple[Flight, Answer]]:
        """Wait for one batch to end, or for `wake`, and give all that have ended."""
        while True:
            try:
                found, timeout = self._answers.get(timeout=timeout), 0
            except queue.Empty:
                return
            if found is not None:
                self.flights.discard(flight := found[0])
                self._books.busy[flight.cut.slots] = False
                self.router.ended(flight.lane)
                yield found

    def wake(self) -> None:
        self._answers.put(None)

    def outlook(self) -> tuple[int, float]:
        """Estimate the steps and the seconds that are left."""
        schedule = self._agenda.schedule
        left = [(schedule, chain, chain.left) for chain in schedule.chains]
        left += [(cut.schedule, cut.chain, len(cut.units)) for cut in self.cuts]
        counted = [operation.counted for operation in self._books.operations]
        steps = sum(
            n * sum(s.totals[o] for o in c.operations if counted[o]) / (c.stop - c.first)
            for s, c, n in left
        )
        seconds = sum(n * self.pace.unit(s, c) for s, c, n in left)
        return round(steps), seconds / self.router.parallel
