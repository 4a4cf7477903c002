"""The one run loop.

It keeps a plan, a schedule of the plan's remaining steps, and some batches in flight. Each turn it
sends out what is ready, latest chain first, so that rows are finished before new ones begin. Then
it waits for an outcome. Whenever steps have decided what the plan left open, or a batch could not
run as it was cut, it plans and schedules anew; that is never more than a tenth of its time while
there is other work to do.

The loop has a thread of its own. The thread that asked for the run is the kernel's lane, so that
steps which stay in the kernel run where the user's objects and interrupts are, while the loop goes
on feeding the workers. A live pipeline may never land, so nothing but its own readers waits for it.
"""

import contextlib
import contextvars
import queue
import threading
from dataclasses import dataclass
from functools import partial
from time import perf_counter, thread_time
from typing import Any

import numpy as np
import pandas as pd

from jupyflow.data.column import Indices, Mask
from jupyflow.data.errors import JupyflowError
from jupyflow.engine import following
from jupyflow.engine.afar import Lost
from jupyflow.engine.batch import Batch, Listener, Outcome
from jupyflow.engine.books import Books
from jupyflow.engine.demand import demanded
from jupyflow.engine.homing import Homing
from jupyflow.engine.judging import Judge
from jupyflow.engine.lanes import Again, Crash, Lane
from jupyflow.engine.loading import enter, given_values
from jupyflow.engine.lookup import Lookup, planned
from jupyflow.engine.operations import Place
from jupyflow.engine.pacing import Pace
from jupyflow.engine.parcels import Unsendable
from jupyflow.engine.routing import Router
from jupyflow.engine.schedule import Chain, Cut, Schedule
from jupyflow.engine.scratch import BUDGET
from jupyflow.engine.setbacks import Setbacks
from jupyflow.engine.winding import Winding
from jupyflow.planning.planner import Plan
from jupyflow.planning.steps import mask_of

_BACKLOG = 250_000_000  # bytes on disk beyond which rows wait for a slower chain
_TICK = 0.02  # seconds between turns while a choice hangs on the clock
_REST = 0.1  # and otherwise, since each turn takes a core from a worker
_CLOSING = 1.0  # seconds that pipelines get to close their generators, after an interrupt


@dataclass(frozen=True, eq=False)
class _Flight:
    cut: Cut
    lane: Lane
    sent: int


class Loop:
    _uses: Indices  # how often each value is still to be read from outside its task
    _reused: Mask
    _kept: Mask

    def __init__(
        self,
        books: Books,
        lookup: Lookup | None,
        scheduler: Any,
        workers: int | None,
        halt: bool,
        listener: Listener,
        observed: bool,
    ) -> None:
        self.books, self._lookup, self._halt, self._listener = books, lookup, halt, listener
        books.slots.attach(self, _uses=np.intp, _reused=bool, _kept=bool)
        self._judge, self._setbacks = Judge(books, lookup), Setbacks(books)
        self._homing = Homing(books)
        self._pace = Pace(lookup is not None)
        self._router = Router(books, self._pace, scheduler, workers, observed)
        self._observed = observed
        self.progress: dict[str, following.NodeProgress] = {}
        self._winding: Winding | None = None
        self._released: set[tuple[int, ...]] = set()  # early chains that had to run after all
        self._events: queue.SimpleQueue[tuple[_Flight, Any] | None] = queue.SimpleQueue()
        self._flights: set[_Flight] = set()
        self._stale = False  # the plan no longer says all that is known
        self._broken = False  # the schedule no longer says what is to be done
        self._planned_at = self._planning = 0.0
        self._planned_disk = 0
        self._last_resorts = [{"final": True}, {"everything": True}, {"final": True}]
        self._everything = False
        self._done = 0
        self._began = self._told = perf_counter()
        self.error: BaseException | None = None
        self.complete = False

    def run(self) -> Plan:
        """Run until all is done or stopped, and give the last plan."""
        thread = threading.Thread(
            target=contextvars.copy_context().run,
            args=[self._drive],
            name="jupyflow-loop",
            daemon=True,
        )
        try:
            self._replan()
            if self._schedule.chains or not self.plan.settled:
                self.books.scratch.make()
                thread.start()
                self._router.kernel.work()
            else:
                self.complete = True
        except KeyboardInterrupt as interrupt:
            self.error = interrupt
            self.stop()
            raise
        finally:
            if thread.ident is None:
                self._router.close_workers()
            else:
                thread.join()
        return self.plan

    def stop(self) -> None:
        self.books.program.halt()
        self.wake()

    def wake(self) -> None:
        self._events.put(None)

    def _drive(self) -> None:
        try:
            while not self.books.program.stopping.is_set() and self._turn():
                self._wait()
        except BaseException as error:
            self.error = error
        try:
            if self._flights:
                self.books.program.halt()
                self._close_pipelines()
            if not self.complete and not isinstance(self.error, KeyboardInterrupt):
                self._bring_results()
            self._router.close_workers()
            while self._router.running[self._router.kernel] and not isinstance(
                self.error, KeyboardInterrupt
            ):
                self._wait()
        except BaseException as error:
            self.error = self.error or error
        finally:
            self._router.kernel.close()

    def _close_pipelines(self) -> None:
        deadline = perf_counter() + _CLOSING
        with contextlib.suppress(Exception, KeyboardInterrupt):
            while perf_counter() < deadline and self._post_orders():
                self._wait(_TICK)
        self.books.program.control.settle(deadline + _CLOSING / 2 - perf_counter())

    def _post_orders(self) -> bool:
        """Keep the pipelines in other processes told, and tell whether there are any."""
        if away := any(f.cut.chain.piped and f.lane.remote for f in self._flights):
            self._router.post()
        return away

    def _awaits_finite(self) -> bool:
        return any(not flight.cut.chain.live for flight in self._flights)

    def _wind_down(self) -> bool:
        """Take a turn after the sources were told to end."""
        if self._winding is None:
            running = [flight.cut.slots for flight in self._flights if flight.cut.chain.piped]
            if not running:
                return False
            self._winding, self._broken = Winding(self.books.slots, np.concatenate(running)), True
        with contextlib.suppress(JupyflowError):  # rows that it needs may not have got through
            while self._broken or self._stale:
                self._replan()
                self._dispatch()
            self._dispatch()
        waiting = any(chain.waiting for chain in self._schedule.chains) and self._flights
        return bool(waiting) or any(self._winding.concerns(f.cut.slots) for f in self._flights)

    def _turn(self) -> bool:
        """Send out what can run, and tell whether there is anything to wait for."""
        self._post_orders()
        if self.books.program.control.orders.end:
            return self._wind_down()
        while True:
            if self._judge.pending:
                if self._awaits_finite():
                    return True
                self._judge.undo(self.plan)
            if self._broken or self._worth_replanning():
                self._replan()
            self._dispatch()
            if self._broken:
                continue
            if self._awaits_finite():
                return True
            if self._stale:
                self._replan()
            elif self._release_early():
                continue
            elif self._flights:
                return True
            elif any(chain.left for chain in self._schedule.chains):
                self._replan()
            elif self._is_waiting() and self._last_resorts:
                self._replan(**self._last_resorts.pop(0))
            elif self._bring_results():
                self.complete = True
                return False

    def _bring_results(self) -> bool:
        """Tell whether all of them came. Those that did not have to be made again."""
        if self._router.leaves_values and not self._homing.bring(self.plan):
            self._broken = True
            return False
        return True

    def _release_early(self) -> bool:
        """Let one pipeline go that keeps a stream on disk for pending rows, as nothing else can."""
        held = [c for c in self._schedule.chains if c.waiting and not self._may_go(c)]
        held = [chain for chain in held if not (chain.fruitless and self._flights)]
        if held:
            self._released.add(min(held, key=lambda c: (c.fruitless, c.live)).operations)
        return bool(held)

    def _may_go(self, chain: Chain) -> bool:
        return not chain.early or chain.operations in self._released or self._winding is not None

    def _is_waiting(self) -> bool:
        """Tell whether rows are pending that no step will decide, or a name is still in doubt."""
        blocked = any(part.layout is None for part in self.plan.parts.values())
        if self.plan.awaited or (blocked and not self.books.faults):
            return True
        return self.books.planner.scene.hoping and not self.books.planner.scene.final

    def _worth_replanning(self) -> bool:
        if not self._stale or not (
            self.plan.awaited or None in self.books.planner.scene.layouts.values()
        ):
            return False
        if self.books.disk > self._planned_disk + _BACKLOG / 2:  # values may wait only for a plan
            return True
        idle = not any(chain.waiting for chain in self._schedule.chains)
        return perf_counter() - self._planned_at > self._planning * (2 if idle else 10)

    def _replan(self, final: bool = False, everything: bool = False) -> None:
        books, slots, began = self.books, self.books.slots, perf_counter()
        self._everything |= everything
        if self._router.leaves_values:
            self._homing.drop_lost()
        self.plan = planned(books, self._lookup, final, self._everything)
        while self._setbacks.abandon(self.plan):
            self.plan = planned(books, self._lookup, final, self._everything)
        work = demanded(self.plan, slots, books.busy, self._lookup.fetch if self._lookup else None)
        self._work = work if self._winding is None else self._winding.rest(work)
        self._judge.check(self._work)
        count = slots.count
        self._kept[:count] = mask_of(self.plan.kept, count)
        self._schedule = Schedule(
            self._work,
            slots,
            self._kept[:count],
            books.operations,
            self._setbacks.alone,
            self._router.workers,
            self._lookup is not None,
        )
        reads = np.concatenate(
            [self._schedule.reads, *(flight.cut.reads() for flight in self._flights)]
        )
        self._uses[:count] = np.bincount(reads, minlength=count)
        self._reused[:count] |= self._uses[:count] > 1
        books.release_spent(
            np.flatnonzero(slots.held[:count] & (self._uses[:count] == 0) & ~self._kept[:count])
        )
        self._stale = self._broken = False
        self._planned_at, self._planned_disk = perf_counter(), books.disk
        self._planning = self._planned_at - began

    def _dispatch(self) -> None:
        schedule, router = self._schedule, self._router
        router.reconsider(schedule)
        singly = self._setbacks.in_doubt()
        while not self._broken:
            ready = [chain for chain in schedule.chains if chain.waiting and self._may_go(chain)]
            ready.sort(key=lambda chain: (-chain.stage, chain.taken / (chain.stop - chain.first)))
            if self.books.disk > _BACKLOG:
                ready = [chain for chain in ready if chain.stage == ready[0].stage]
                ready.sort(key=lambda chain: -max(chain.operations))
            for chain in ready:
                lane = router.lane(schedule, chain, singly)
                if lane is not None and (count := self._count(chain, lane)):
                    untimed = [] if chain.place is Place.GATHER else self._pace.untimed(chain)
                    self._send(schedule.cut(chain, count, self._setbacks.caps, untimed), lane)
                    break
            else:
                return

    def _count(self, chain: Chain, lane: Lane) -> int:
        if chain.place is Place.GATHER:
            return 10_000
        count = 1
        if chain.live:
            return count
        if chain.place is not Place.ISOLATED:
            count = self._pace.batch(self._schedule, chain, lane.size, lane.remote)
        return self._setbacks.limited(count, chain, [flight.cut for flight in self._flights])

    def _send(self, cut: Cut, lane: Lane) -> None:
        books, chain, router = self.books, cut.chain, self._router
        again = bool(self._setbacks.caps[cut.slots].any())
        finishing = self._winding is not None
        tracing = self._lookup.tracing(cut, again) if self._lookup and not finishing else None
        watched = None
        if chain.piped and self._observed:
            watched = {} if lane.remote else following.wires_of(books, self.plan, cut)
        if chain.piped and lane.remote:
            router.post()
        reused = self._reused[cut.given]
        names = dict.fromkeys(books.operations[number].node.name for number in chain.operations)
        try:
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
                seconds=self._pace.allowed(cut, lane.remote, 1 if chain.live else lane.size),
                allowance=max(0, BUDGET - books.memory) // (router.workers + 1),
                local=frozenset(books.operations.local),
                seeds=any(map(books.operations.uses_generator, chain.operations)),
                halt=self._halt,
                wary=self._judge.wary,
                tracing=tracing,
                piped=chain.piped,
                live=chain.live,
                finishing=finishing,
                watched=watched,
            )
            flight = _Flight(cut, lane, sent)
            began = thread_time()
            lane.submit(batch, partial(_report, self._events, flight))
            if lane.remote:
                self._pace.learn_sending(cut, thread_time() - began)
        except Unsendable as error:
            self._keep_local(cut, error)
            return
        except Lost:
            self._broken = True
            return
        self._flights.add(flight)
        books.busy[cut.slots] = True
        router.began(chain, lane)

    def _keep_local(self, cut: Cut, error: Unsendable) -> None:
        for number in error.operations or cut.chain.operations:
            self.books.operations.keep_unsendable(number, str(error))
        self._broken = True

    def _wait(self, rest: float = _REST) -> None:
        try:
            event = self._events.get(
                timeout=_TICK if self._stale or self._router.in_kernel else rest
            )
            while True:
                if event is not None:
                    self._land(*event)
                event = self._events.get_nowait()
        except queue.Empty:
            pass
        if (now := perf_counter()) > self._told + _REST:
            self._told = now
            self._tell(now - self._began)
            self._bring_results()
            if self._observed:
                self.progress = following.progress_so_far(self.books, self.plan, self._work)

    def _tell(self, elapsed: float) -> None:
        schedule, pace = self._schedule, self._pace
        flying = [
            (flight.cut.schedule, flight.cut.chain, len(flight.cut.units))
            for flight in self._flights
        ]
        left = [*((schedule, chain, chain.left) for chain in schedule.chains), *flying]
        counted = [operation.counted for operation in self.books.operations]
        steps = sum(
            n * sum(s.totals[o] for o in c.operations if counted[o]) / (c.stop - c.first)
            for s, c, n in left
        )
        seconds = sum(n * pace.unit(s, c) for s, c, n in left) / self._router.parallel
        self._listener(
            self._done, self._done + round(steps), len(self.books.faults), elapsed, seconds or None
        )

    def _land(self, flight: _Flight, answer: Outcome | Crash | Again | BaseException) -> None:
        books = self.books
        self._flights.discard(flight)
        books.busy[flight.cut.slots] = False
        self._router.ended(flight.lane)
        if isinstance(answer, Outcome) and any(
            isinstance(fault.exception, Lost) for fault in answer.faults.values()
        ):
            answer = Again()
        if isinstance(answer, Outcome):
            self._take(flight, answer)
        elif isinstance(answer, Again):
            self._setbacks.try_again(flight.cut)
            self._broken = True
        elif isinstance(answer, Crash):
            self._setbacks.narrow_down(flight.cut, answer)
            self._broken = True
        elif isinstance(answer, Unsendable):
            self._keep_local(flight.cut, answer)
        elif isinstance(answer, KeyboardInterrupt) or not books.program.stopping.is_set():
            raise answer
        if self._halt and books.faults:
            books.program.halt()

    def _take(self, flight: _Flight, outcome: Outcome) -> None:
        books, cut, remote = self.books, flight.cut, flight.lane.remote
        stands = self._judge.stands(cut, outcome, remote)
        self._broken |= bool(outcome.verdicts) or not stands or self._winding is not None
        if outcome.generating is not None:
            books.planner.find_streams(books.operations[outcome.generating].node)
            self._broken = True
        if not stands:
            return
        arrived = enter(books, self._lookup, cut, outcome, remote)
        if self._router.leaves_values:
            self._homing.note(arrived)
        if self._lookup is not None:
            self._lookup.trouble = self._lookup.trouble or outcome.trouble
        books.seconds.update(self._pace.learn(cut, outcome, flight.sent))
        self._done += int(
            np.array([op.counted for op in books.operations])[cut.operations[: outcome.count]].sum()
        )
        self._schedule.arrive(arrived)
        self._planned_disk = min(self._planned_disk, books.disk)
        reads = cut.reads(outcome.count)
        np.subtract.at(self._uses, reads, 1)
        books.release_spent(pd.unique(reads[(self._uses[reads] == 0) & ~self._kept[reads]]))
        finished = int(cut.ends[: outcome.count].sum())
        if finished < len(cut.units):
            whole = outcome.count == 0 or cut.ends[outcome.count - 1]
            if whole and cut.schedule is self._schedule:
                cut.chain.put(cut.units[finished:], again=True)
            else:
                self._broken = True
        self._stale |= (
            books.surprised or not self.plan.settled or cut.schedule is not self._schedule
        )
        self._broken |= any(
            self._setbacks.is_hopeless(int(cut.operations[step])) for step in outcome.faults
        )
        if outcome.interrupted:
            raise KeyboardInterrupt


def _report(events: "queue.SimpleQueue[Any]", flight: _Flight, answer: Any) -> None:
    events.put((flight, answer))
