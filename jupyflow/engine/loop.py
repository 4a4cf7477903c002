"""The one run loop.

It keeps an agenda of what is left, and some batches in flight. Each turn it renews the agenda if
that is due, sends out what is ready, and waits for an outcome to enter in the books.

The loop has a thread of its own. The thread that asked for the run is the kernel's lane, so that
steps which stay in the kernel run where the user's objects and interrupts are, while the loop goes
on feeding the workers. A live pipeline may never land, so nothing but its own readers waits for it.
"""

import contextlib
import contextvars
import threading
from time import perf_counter, thread_time
from typing import Any

import numpy as np

from jupyflow.data.errors import JupyflowError
from jupyflow.engine import following
from jupyflow.engine.afar import Lost
from jupyflow.engine.agenda import Agenda
from jupyflow.engine.batch import Listener, Outcome
from jupyflow.engine.dispatch import Dispatcher, Flight
from jupyflow.engine.homing import Homing
from jupyflow.engine.lanes import Again, Answer, Crash
from jupyflow.engine.loading import enter
from jupyflow.engine.parcels import Unsendable
from jupyflow.engine.winding import Winding

_TICK = 0.02  # seconds between turns while a choice hangs on the clock
_REST = 0.1  # and otherwise, since each turn takes a core from a worker
_CLOSING = 1.0  # seconds that pipelines get to close their generators, after an interrupt


class Loop:
    def __init__(
        self,
        agenda: Agenda,
        scheduler: Any,
        workers: int | None,
        halt: bool,
        listener: Listener,
        observed: bool,
    ) -> None:
        self._agenda, self._books, self._program = agenda, agenda.books, agenda.books.program
        self._halt, self._listener, self._observed = halt, listener, observed
        self._out = Dispatcher(agenda, scheduler, workers, halt, observed)
        self._router, self._homing = self._out.router, Homing(agenda.books)
        self.progress: dict[str, following.NodeProgress] = {}
        self._done = 0
        self._began = perf_counter()
        self._telling = self._began + _REST  # when to tell of its progress next
        self.error: BaseException | None = None
        self.complete = False

    def run(self) -> None:
        """Run until all is done or stopped."""
        thread = threading.Thread(
            target=contextvars.copy_context().run,
            args=[self._drive],
            name="jupyflow-loop",
            daemon=True,
        )
        try:
            self._replan()
            if self._agenda.schedule.chains or not self._agenda.plan.settled:
                self._books.scratch.make()
                thread.start()
                self._router.kernel.work()
            else:
                self.complete = True
        except KeyboardInterrupt as interrupt:
            self.error = interrupt
            self._program.halt()
            self.wake()
            raise
        finally:
            if thread.ident is None:
                self._router.close_workers()
            else:
                thread.join()

    def wake(self) -> None:
        self._out.wake()

    def _drive(self) -> None:
        try:
            while not self._program.stopping.is_set() and self._turn():
                self._wait()
        except BaseException as error:
            self.error = error
        try:
            self._clear_up()
        except BaseException as error:
            self.error = self.error or error
        finally:
            self._router.kernel.close()

    def _turn(self) -> bool:
        """Send out what can run, and tell whether there is anything to wait for."""
        agenda = self._agenda
        self._post_orders()
        if self._program.control.orders.end:
            return self._wind_down()
        while True:
            if agenda.judge.pending:
                if self._awaits_finite():
                    return True
                agenda.judge.undo(agenda.plan)
            if agenda.is_due():
                self._replan()
            self._out.dispatch()
            if agenda.broken:
                continue
            if self._awaits_finite():
                return True
            if agenda.stale:
                self._replan()
            elif agenda.release_early(bool(self._out.flights)):
                continue
            elif self._out.flights:
                return True
            elif any(chain.left for chain in agenda.schedule.chains) or agenda.give_way():
                self._replan()
            elif self._bring_results():
                self.complete = True
                return False

    def _wind_down(self) -> bool:
        """Take a turn after the sources were told to end."""
        agenda, out = self._agenda, self._out
        if agenda.winding is None:
            running = [cut.slots for cut in out.cuts if cut.chain.piped]
            if not running:
                return False
            agenda.winding = Winding(self._books.slots, np.concatenate(running))
            agenda.broken = True
        with contextlib.suppress(JupyflowError):  # rows that it needs may not have got through
            while agenda.broken or agenda.stale:
                self._replan()
                out.dispatch()
            out.dispatch()
        waiting = agenda.schedule.lined and out.flights
        return bool(waiting) or any(agenda.winding.concerns(cut.slots) for cut in out.cuts)

    def _clear_up(self) -> None:
        """End what is still in flight. Only a step in the kernel is waited for."""
        router = self._router
        if self._out.flights:
            self._program.halt()
            deadline = perf_counter() + _CLOSING
            with contextlib.suppress(Exception, KeyboardInterrupt):
                while perf_counter() < deadline and self._post_orders():
                    self._wait(_TICK)
            self._program.control.settle(deadline + _CLOSING / 2 - perf_counter())
        if not self.complete and not isinstance(self.error, KeyboardInterrupt):
            self._bring_results()
        router.close_workers()
        while router.running[router.kernel] and not isinstance(self.error, KeyboardInterrupt):
            self._wait()

    def _replan(self) -> None:
        if self._router.leaves_values:
            self._homing.drop_lost()
        self._agenda.renew(self._out.cuts, self._router.workers)

    def _post_orders(self) -> bool:
        """Keep the pipelines in other processes told, and tell whether there are any."""
        if away := any(f.cut.chain.piped and f.lane.remote for f in self._out.flights):
            self._router.post()
        return away

    def _awaits_finite(self) -> bool:
        return any(not flight.cut.chain.live for flight in self._out.flights)

    def _bring_results(self) -> bool:
        """Tell whether all of them came. Those that did not have to be made again."""
        if self._router.leaves_values and not self._homing.bring(self._agenda.plan):
            self._agenda.broken = True
            return False
        return True

    def _wait(self, rest: float = _REST) -> None:
        agenda, books = self._agenda, self._books
        for landing in self._out.landed(_TICK if agenda.stale or self._router.in_kernel else rest):
            self._land(*landing)
        if (now := perf_counter()) > self._telling:
            began, (steps, seconds) = thread_time(), self._out.outlook()
            if self._observed:
                self.progress = following.progress_so_far(books, agenda.plan, agenda.work)
            self._telling = now + max(_REST, 20 * (thread_time() - began))
            done, failed = self._done, len(books.faults)
            self._listener(done, done + steps, failed, now - self._began, seconds or None)
            self._bring_results()

    def _land(self, flight: Flight, answer: Answer) -> None:
        agenda = self._agenda
        if isinstance(answer, Outcome) and any(
            isinstance(fault.exception, Lost) for fault in answer.faults.values()
        ):
            answer = Again()
        if isinstance(answer, Outcome):
            self._take(flight, answer)
        elif isinstance(answer, Again):
            agenda.setbacks.try_again(flight.cut)
            agenda.broken = True
        elif isinstance(answer, Crash):
            agenda.setbacks.narrow_down(flight.cut, answer)
            agenda.broken = True
        elif isinstance(answer, Unsendable):
            self._out.keep_local(flight.cut, answer)
        elif isinstance(answer, KeyboardInterrupt) or not self._program.stopping.is_set():
            raise answer
        if self._halt and self._books.faults:
            self._program.halt()

    def _take(self, flight: Flight, outcome: Outcome) -> None:
        agenda, books, cut, remote = self._agenda, self._books, flight.cut, flight.lane.remote
        stands = agenda.judge.stands(cut, outcome, remote)
        agenda.broken |= bool(outcome.verdicts) or not stands or agenda.winding is not None
        if outcome.generating is not None:
            books.planner.find_streams(books.operations[outcome.generating].node)
            agenda.broken = True
        if not stands:
            return
        arrived = enter(books, agenda.lookup, cut, outcome, remote)
        if self._router.leaves_values:
            self._homing.note(arrived)
        books.seconds.update(self._out.pace.learn(cut, outcome, flight.sent))
        ran = np.bincount(cut.operations[: outcome.count], minlength=len(books.operations))
        self._done += sum(
            int(ran[n]) for n in {*cut.chain.operations} if books.operations[n].counted
        )
        agenda.tick_off(cut, outcome, arrived)
        if outcome.interrupted:
            raise KeyboardInterrupt
