"""The threads of one pipeline, what each waits for, and the way out of a deadlock.

A strand waits for an item, for room in a buffer, or for a returned value, and each time it can name
the strands that could end the wait. If all that it can reach that way are waiting too, none ever
will. Data flows one way, so at least one of them waits for room, and its buffer is let grow.
"""

import contextlib
import contextvars
import threading
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

from jupyflow.planning.slots import Marker

_here = threading.local()


class Broken(BaseException):
    """What a block meets in place of its next item, when something before it has no more to give.

    It is no `Exception`, so that a block's own error handling does not take it for a short stream.
    """

    def __init__(
        self, part: Any = None, error: BaseException | None = None, marker: Marker = Marker.FAILED
    ) -> None:
        super().__init__("a stream that this block reads has failed or was stopped")
        self.part, self.error, self.marker = part, error, marker


@dataclass(eq=False)
class Strand:
    loom: "Loom"
    waits: list["_Wait"] = field(default_factory=list)
    unwanted: threading.Event = field(default_factory=threading.Event)
    thread: threading.Thread | None = None

    @contextlib.contextmanager
    def entered(self) -> Iterator[None]:
        outer, _here.strand = current(), self
        try:
            yield
        finally:
            _here.strand = outer


class Bell:
    """Rung when something has changed. Without the lock, `waiting` tells whether anyone cares."""

    def __init__(self, loom: "Loom") -> None:
        self._loom = loom
        self.waiting: list[_Wait] = []

    def ring(self) -> None:
        with self._loom.lock:
            while self.waiting:
                self.waiting[0].end()


class _Wait:
    def __init__(
        self,
        strand: Strand,
        bells: Sequence[Bell],
        on: Callable[[], Iterable[Strand]],
        widen: Callable[[], None] | None,
    ) -> None:
        self.on, self.widen = on, widen
        self.gate = threading.Lock()
        self.gate.acquire()
        self._lists = [strand.waits, *(bell.waiting for bell in bells)]
        for waits in self._lists:
            waits.append(self)

    def end(self) -> None:
        """End it, also if an interrupt has left it half begun or half ended."""
        for waits in self._lists:
            if self in waits:
                waits.remove(self)
        if self.gate.locked():
            self.gate.release()


class Loom:
    """Starts strands, and lets them wait. `around` is entered on each new thread."""

    def __init__(self, around: Callable[[], contextlib.AbstractContextManager[Any]]) -> None:
        self.lock = threading.RLock()
        self.strands: list[Strand] = []
        self.ending = self.aborted = False
        self._around = around
        self._context = contextvars.copy_context()

    def strand(self) -> Strand:
        with self.lock:
            self.strands.append(made := Strand(self))
            if self.ending:
                made.unwanted.set()
        return made

    def start(self, strand: Strand, work: Callable[[], None]) -> None:
        def run() -> None:
            with self._around(), strand.entered():
                work()

        thread = threading.Thread(
            target=self._context.copy().run, args=[run], name="jupyflow-stream", daemon=True
        )
        thread.start()
        strand.thread = thread

    def keeps_context(self) -> bool:
        """Tell whether no suspended block has set a context variable, as `np.errstate` does."""
        now = contextvars.copy_context()
        return len(now) == len(self._context) and all(
            value is self._context.get(variable) for variable, value in now.items()
        )

    def wait(
        self,
        host: Callable[[], Strand],
        bells: Sequence[Bell],
        until: Callable[[], object],
        on: Callable[[], Iterable[Strand]],
        widen: Callable[[], None] | None = None,
    ) -> None:
        """Wait for a condition. On a thread of the user's own, the wait counts as the `host`'s."""
        strand = current()
        if strand is None or strand.loom is not self:
            with self.lock:
                strand = host()
        while True:
            with self.lock:
                if self.aborted:
                    raise Broken
                wait = _Wait(strand, bells, on, widen)
                if until():
                    wait.end()
                    return
                _untie(strand)
            while not wait.gate.acquire(timeout=0.2):  # Windows interrupts no endless wait
                pass

    def end(self, abort: bool) -> None:
        with self.lock:
            self.ending, self.aborted = True, self.aborted or abort
            for strand in self.strands:
                strand.unwanted.set()
                while abort and strand.waits:
                    strand.waits[0].end()

    def join(self, seconds: float) -> bool:
        """Wait for all threads, and tell whether they have ended."""
        deadline = time.monotonic() + seconds
        for strand in self.strands:
            if strand.thread is not None:
                strand.thread.join(max(0.0, deadline - time.monotonic()))
        return not any(strand.thread and strand.thread.is_alive() for strand in self.strands)


def _untie(start: Strand) -> None:
    reached, stack, starved_of = {start: None}, [start], []
    while stack:
        strand = stack.pop()
        if not strand.waits:
            return
        for wait in strand.waits:
            for other in wait.on():
                if wait.widen is None:
                    starved_of.append(other)
                if other not in reached:
                    reached[other] = None
                    stack.append(other)
    for strand in (*starved_of, *reached):
        for wait in strand.waits:
            if wait.widen is not None:
                wait.widen()
                wait.end()
                return


def current() -> Strand | None:
    return getattr(_here, "strand", None)
