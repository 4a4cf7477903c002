"""Where a batch can run: the kernel's own thread, other threads, or processes.

Each batch is one `dask.delayed` task. A lane runs it, and reports its outcome from any thread.
"""

import contextvars
import queue
import re
import threading
import uuid
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor, wait
from dataclasses import dataclass
from functools import partial
from typing import Any, Protocol, TypeAlias

from jupyflow.engine import pool, worker
from jupyflow.engine.batch import Batch, Fault, Outcome
from jupyflow.engine.distance import Distance
from jupyflow.engine.parcels import Parcels
from jupyflow.engine.program import Program
from jupyflow.engine.running import run_batch

MOST_LIVE = 500  # pipelines at once


@dataclass(frozen=True)
class Crash:
    """The process that ran a batch died."""

    fault: Fault
    certain: bool = True  # whether nothing but this batch can have caused it
    spare: int = 0  # tries that do not count, since others may kill such a process


class Again:
    """A batch did not run, through no fault of its steps."""


Answer: TypeAlias = Outcome | Crash | Again | BaseException
Report: TypeAlias = Callable[[Answer], None]


class Lane(Protocol):
    size: int  # how many batches it takes at once
    remote: bool

    def submit(self, batch: Batch, report: Report) -> None: ...
    def close(self) -> None:
        """End it, with whatever is still running there and can be ended."""


def task_key(name: str) -> str:
    return f"{name}-{uuid.uuid4().hex}"


def as_task(batch: Batch, func: Callable[..., Any], *args: Any) -> Any:
    from dask.delayed import delayed

    return delayed(func, name=batch.name)(*args, dask_key_name=task_key(batch.name))


def compute(task: Any) -> Any:
    import dask

    return dask.get(task.dask, task.key)


def _run_here(task: Any, report: Report) -> None:
    try:
        outcome = compute(task)
    except BaseException as error:
        outcome = error
    report(outcome)


class KernelLane:
    """The thread that asked for the run. Interrupts reach it, and so do objects bound to it."""

    size, remote = 1, False

    def __init__(self, program: Program) -> None:
        self._program = program
        self._jobs: queue.SimpleQueue[Callable[[], None] | None] = queue.SimpleQueue()

    def submit(self, batch: Batch, report: Report) -> None:
        task = as_task(batch, partial(run_batch, self._program, batch))
        self._jobs.put(partial(_run_here, task, report))

    def work(self) -> None:
        while True:
            try:
                job = self._jobs.get(timeout=0.2)  # Windows interrupts no endless wait
            except queue.Empty:
                continue
            if job is None:
                return
            job()
            del job

    def close(self) -> None:
        self._jobs.put(None)


class ThreadLane:
    remote = False

    def __init__(self, program: Program, size: int) -> None:
        self.size, self._program = size, program
        self._threads = ThreadPoolExecutor(size, "jupyflow-step")

    def submit(self, batch: Batch, report: Report) -> None:
        task = as_task(batch, partial(run_batch, self._program, batch))
        self._threads.submit(contextvars.copy_context().run, _run_here, task, report)

    def close(self) -> None:
        self._threads.shutdown(wait=False)


class LiveLane:
    """A thread for each batch, which may never end, and must not keep Python from exiting."""

    size, remote = MOST_LIVE, False

    def __init__(self, program: Program) -> None:
        self._program = program

    def submit(self, batch: Batch, report: Report) -> None:
        task = as_task(batch, partial(run_batch, self._program, batch))
        work = partial(contextvars.copy_context().run, _run_here, task, report)
        threading.Thread(target=work, name="jupyflow-live", daemon=True).start()

    def close(self) -> None:
        pass


class ProcessLane:
    remote = True

    def __init__(self, parcels: Parcels, size: int) -> None:
        self.size, self._parcels = size, parcels
        self._idle: list[pool.Worker] = []
        self._busy: set[pool.Worker] = set()
        self._dead: list[pool.Worker] = []

    def submit(self, batch: Batch, report: Report) -> None:
        parcel, shipped = self._parcels.pack(batch, Distance.NEAR)
        while self._dead:
            self._dead.pop().end()
        chosen = self._idle.pop() if self._idle else pool.lease(self.size)
        new, chosen.token = chosen.token != parcel.token, parcel.token
        task = as_task(batch, partial(worker.serve, parcel.token, parcel if new else None, shipped))
        self._busy.add(chosen)
        chosen.submit(compute, task).add_done_callback(partial(self._done, chosen, report))

    def _done(self, chosen: pool.Worker, report: Report, future: "Future[bytes]") -> None:
        if chosen not in self._busy:
            return
        self._busy.discard(chosen)
        error = future.exception()
        if error is not None and "Terminated" in type(error).__name__:
            self._dead.append(chosen)
            report(Crash(death(str(error), chosen.last_words()), certain=chosen.answered))
            return
        answer = error or self._parcels.unpack(future.result())
        if isinstance(answer, BaseException):
            chosen.token = None
        self._idle.append(chosen)
        report(answer)

    def close(self) -> None:
        ending = [*self._busy, *self._dead]
        self._busy, self._dead = set(), []
        for chosen in ending:
            chosen.end()
        idle, self._idle = self._idle, []
        # Forgetting closes the store, which must not go on after the run has returned.
        wait([chosen.submit(worker.forget, chosen.token) for chosen in idle], timeout=1)
        for chosen in idle:
            pool.give_back(chosen, self.size)


def death(account: str, last_words: str) -> Fault:
    if timeout := re.search(r"^Timeout \((\d+):(\d+):([\d.]+)\)!", last_words, re.M):
        seconds = sum(
            float(part) * unit for part, unit in zip(timeout.groups(), (3600, 60, 1), strict=True)
        )
        message = f"TimeoutError: it ran past its timeout of {seconds:g} s, and was ended."
    else:
        code = re.search(r"exit codes of the workers are \{(.*?)\}", account)
        hint = ", perhaps for lack of memory" if code and "SIGKILL" in code[1] else ""
        message = f"Its process crashed or was killed{hint}{f': {code[1]}' if code else ''}."
    return Fault(message, f"{last_words}\n{message}".lstrip())
