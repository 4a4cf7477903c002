"""Where a batch can run: the kernel's own thread, other threads, processes, or a dask cluster.

Each batch is one `dask.delayed` task. A lane runs it, and reports its outcome from any thread.
"""

import contextvars
import os
import queue
import re
import socket
import time
import uuid
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial
from typing import Any, Protocol, TypeAlias

from jupyflow.engine import pool, worker
from jupyflow.engine.batch import Batch, Fault, Outcome
from jupyflow.engine.parcels import Parcels
from jupyflow.engine.program import Program
from jupyflow.engine.task import run_batch


@dataclass(frozen=True)
class Crash:
    """The process that ran a batch died."""

    fault: Fault


Report: TypeAlias = Callable[[Outcome | Crash | BaseException], None]


class Lane(Protocol):
    size: int  # how many batches it takes at once
    remote: bool

    def submit(self, batch: Batch, report: Report) -> None: ...
    def close(self) -> None:
        """End it, with whatever is still running there and can be ended."""


def _delayed(batch: Batch, func: Callable[..., Any], *args: Any) -> Any:
    from dask.delayed import delayed

    return delayed(func, name=batch.name)(*args, dask_key_name=f"{batch.name}-{uuid.uuid4().hex}")


def compute(task: Any) -> Any:
    import dask

    return dask.get(task.dask, task.key)  # type: ignore[attr-defined]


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
        task = _delayed(batch, partial(run_batch, self._program, batch))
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
        task = _delayed(batch, partial(run_batch, self._program, batch))
        self._threads.submit(contextvars.copy_context().run, _run_here, task, report)

    def close(self) -> None:
        self._threads.shutdown(wait=False)


class ProcessLane:
    remote = True

    def __init__(self, parcels: Parcels, size: int) -> None:
        self.size, self._parcels = size, parcels
        self._idle: list[pool.Worker] = []
        self._busy: set[pool.Worker] = set()
        self._dead: list[pool.Worker] = []

    def submit(self, batch: Batch, report: Report) -> None:
        parcel, shipped = self._parcels.pack(batch, nearby=True)
        while self._dead:
            self._dead.pop().end()
        chosen = self._idle.pop() if self._idle else pool.lease(self.size)
        new, chosen.token = chosen.token != parcel.token, parcel.token
        task = _delayed(
            batch, partial(worker.serve, parcel.token, parcel if new else None, shipped)
        )
        self._busy.add(chosen)
        chosen.submit(compute, task).add_done_callback(partial(self._done, chosen, report))

    def _done(self, chosen: pool.Worker, report: Report, future: "Future[bytes]") -> None:
        if chosen not in self._busy:
            return
        self._busy.discard(chosen)
        error = future.exception()
        if error is not None and "Terminated" in type(error).__name__:
            self._dead.append(chosen)
            report(Crash(_death(str(error), chosen.last_words())))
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
        while self._idle:
            chosen = self._idle.pop()
            chosen.submit(worker.forget, chosen.token)
            pool.give_back(chosen, self.size)


def _death(account: str, last_words: str) -> Fault:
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


_in_process: dict[str, Callable[[], Outcome]] = {}


def _call_in_process(token: str) -> Any:
    _in_process[token] = _in_process[token]()  # type: ignore[assignment]


def _survey(folder: str) -> tuple[str, int, bool]:
    return socket.gethostname(), os.getpid(), os.path.isdir(folder)


class ClusterLane:
    def __init__(self, client: Any, program: Program, parcels: Parcels) -> None:
        self._client, self._program, self._parcels = client, program, parcels
        found = list(client.run(_survey, program.folder).values())
        here = _survey(program.folder or "")
        self.remote = not found or any(answer[:2] != here[:2] for answer in found)
        self.nearby = bool(found) and all(host == here[0] and sees for host, _, sees in found)
        self._futures: set[Any] = set()
        self._sent: dict[str, Any] = {}
        self._counted = -1.0
        self.refresh()

    def refresh(self) -> None:
        """Follow a cluster that grows or shrinks."""
        if self._counted < 0 or time.monotonic() > self._counted + 1:
            self._counted = time.monotonic()
            # One batch waits behind each running one, to hide the trip through the scheduler.
            self.size = max(2, 2 * sum(self._client.nthreads().values()))

    def submit(self, batch: Batch, report: Report) -> None:
        if self.remote:
            parcel, shipped = self._parcels.pack(batch, self.nearby)
            if parcel.token not in self._sent:
                # A task, not scattered data, so that the cluster can make it again for a new worker.
                self._sent[parcel.token] = self._client.compute(
                    _delayed(batch, partial(_same, parcel))
                )
            task = _delayed(batch, partial(_serve, shipped), self._sent[parcel.token])
            unpack = self._parcels.unpack
        else:  # its workers are threads of this process, which need no copies
            token = uuid.uuid4().hex
            _in_process[token] = partial(run_batch, self._program, batch)
            task, unpack = (
                _delayed(batch, partial(_call_in_process, token)),
                lambda _: _in_process.pop(token),
            )  # type: ignore[assignment, return-value]
        future = self._client.compute(task)
        self._futures.add(future)
        future.add_done_callback(partial(self._done, unpack, report))

    def _done(self, unpack: Callable[[Any], Any], report: Report, future: Any) -> None:
        self._futures.discard(future)
        try:
            report(unpack(future.result()))
        except BaseException as error:
            killed = type(error).__name__ == "KilledWorker"
            report(Crash(_death("", "")) if killed else error)

    def close(self) -> None:
        self._client.cancel([*self._futures, *self._sent.values()])


def _same(parcel: worker.Parcel) -> worker.Parcel:
    return parcel


def _serve(shipped: bytes, parcel: worker.Parcel) -> bytes:
    return worker.serve(parcel.token, parcel, shipped)
