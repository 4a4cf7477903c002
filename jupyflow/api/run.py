"""A run as its user sees it: waiting for it, stopping it, watching and steering its streams."""

import contextvars
import threading
import weakref
from collections import deque
from collections.abc import Callable, Generator
from concurrent.futures import Future, wait
from datetime import datetime
from typing import Any, Generic, TypeVar

import pandas as pd

from jupyflow.api import steering
from jupyflow.api.job import Job
from jupyflow.api.table import Table
from jupyflow.data.errors import RunError
from jupyflow.engine.following import NodeProgress
from jupyflow.streams.meters import Gauge, Tap

T = TypeVar("T", Table, dict[str, Table])
LISTED, HELD = 100, 10  # finished runs that `jf.runs()` lists, and background results that it holds


class Run(Generic[T]):
    """A run, as `start` gives it and `jf.runs()` lists it. It can be awaited.

    Attributes
    ----------
    name, started, ended
        What it runs, and when. `ended` is None until then.

    Examples
    --------
    >>> import jupyflow as jf
    >>> run = jf.Workflow().values([-1, 2]).then(abs).start()
    >>> run.result().values, run.status, run.progress
    ([1, 2], 'done', (2, 2))
    """

    def __init__(self, job: Job, *, _background: bool = True) -> None:
        self._job: Job | None = job
        self.name, self._status = job.name, "running"
        self.started = datetime.now()
        self.ended: datetime | None = None
        self._streams = steering.Streams(job.graph, job.execution)
        self._progress, self._nodes = job.progress, dict[str, NodeProgress]()
        self._tables: dict[str, weakref.ref[Table]] = {}
        self._single, self._failure = False, ""
        self._future: Future[T] = Future()
        self._future.set_running_or_notify_cancel()
        if _background:
            _enter(self)
            work = contextvars.copy_context().run
            threading.Thread(
                target=work, args=(self._work, job), name="jupyflow-run", daemon=True
            ).start()

    def _work(self, job: Job) -> None:
        try:
            result = self._carry_out(job)
        except BaseException as error:
            self._future.set_exception(error)
        else:
            self._future.set_result(result)

    def _carry_out(self, job: Job) -> Any:
        status, result = "failed", None
        try:
            result = job.carry_out()
            status = "stopped" if job.stopped else "done"
            return result
        except BaseException as error:
            status = "stopped" if isinstance(error, KeyboardInterrupt) else status
            result, self._failure = getattr(error, "partial", None), str(error) or repr(error)
            raise
        finally:
            self._single = isinstance(result, Table)
            tables: Any = {self.name: result} if self._single else result or {}
            self._tables = {name: weakref.ref(table) for name, table in tables.items()}
            self._progress, self._nodes = job.progress, job.execution.progress
            self._streams.end()
            self.ended, self._status, self._job = datetime.now(), status, None

    def _remnant(self) -> "Run[T]":
        """Give a copy for the list of runs, which keeps no result alive."""
        remnant = object.__new__(Run)
        vars(remnant).update(vars(self), _future=_spent(), _streams=self._streams.remnant())
        return remnant

    @property
    def status(self) -> str:
        """One of "running", "done", "stopped" and "failed"."""
        return self._status

    @property
    def progress(self) -> tuple[int, int]:
        """The steps that are done, and their total as far as it is known."""
        return self._progress if (job := self._job) is None else job.progress

    @property
    def nodes(self) -> dict[str, NodeProgress]:
        """By node: the `total` of its steps, how many were `computed`, `cached` or `failed`."""
        return dict(self._nodes if (job := self._job) is None else job.execution.progress)

    @property
    def logs(self) -> pd.DataFrame:
        """What its steps printed, as `Table.logs`. It is empty until the run has ended."""
        found = [table.logs for ref in self._tables.values() if (table := ref()) is not None]
        if not found:
            return pd.DataFrame(columns=["node", "text"])
        return pd.concat(found, ignore_index=True).drop_duplicates(ignore_index=True)

    def stop(self) -> None:
        """End the run. The result has the rows so far, and its `stopped` is true.

        Workers are ended. A step in the kernel finishes, unless it asks `jf.stopping()`. The
        sources of streams end, and what they gave gets through. A second call does not wait.
        """
        if (job := self._job) is not None:
            job.execution.stop()

    def result(self, timeout: float | None = None) -> T:
        """Wait for what `run` would return or raise, or for `timeout` seconds: TimeoutError."""
        while timeout is None and not wait([self._future], 0.2).done:
            pass  # Windows interrupts no endless wait
        try:
            result = self._future.result(timeout)
        except TimeoutError:
            raise TimeoutError(f"{self.name!r} is still running after {timeout} s.") from None
        return self._recalled() if result is None else result

    def _recalled(self) -> Any:
        tables = {name: ref() for name, ref in self._tables.items()}
        whole = None not in tables.values()
        result = tables[self.name] if self._single else tables
        if self._failure:
            error = RunError(self._failure)
            error.partial = result if whole and tables else None
            raise error
        if not whole:
            raise RunError(
                f"Nothing holds the result of {self.name!r} any more.\n"
                "Run it again: its finished steps come from the cache."
            )
        return result

    def add_done_callback(self, func: Callable[["Run[T]"], object]) -> None:
        """Call a function with this run when it ends, on its thread, or now if it has."""
        self._future.add_done_callback(lambda _: func(self))

    def set(self, out: Any, /, **parameters: Any) -> None:
        """Change parameters of a running block. The workflow itself stays as it is.

        A per-item function has them from its next item on. A generator's input ends, and it is
        called again on the rest. A live source is closed and called again.

        Examples
        --------
        >>> import queue, jupyflow as jf
        >>> numbers = queue.Queue()
        >>> @jf.node(live=True)
        ... def source():
        ...     yield from iter(numbers.get, None)
        >>> powers = jf.Workflow().add(source).then(pow, exp=2)
        >>> run = powers.start()
        >>> run.set(powers, exp=3)
        >>> for number in (2, 3, None):
        ...     numbers.put(number)
        >>> run.result().values
        [[8, 27]]
        """
        self._streams.set(out, parameters)

    def watch(self, out: Any, draw: Callable[..., Any] | None = None) -> Any:
        """Give a widget that shows a stream's newest items, and never holds it back."""
        from jupyflow.widgets.watching import watch

        return watch(self, out, draw)

    def tap(self, out: Any, keep: int = 200) -> Tap:
        """Follow a stream without a widget: `drain()` gives copies of its newest items."""
        return self._streams.tap(out, keep)

    @property
    def gauges(self) -> dict[str, Gauge]:
        """By stream: its `items` so far, their `rate`, the `depth` of its buffers, `dropped`."""
        return self._streams.gauges()

    def __await__(self) -> Generator[Any, None, T]:
        import asyncio

        yield from asyncio.wrap_future(self._future).__await__()
        return self.result()

    def __repr__(self) -> str:
        return f"<Run of {self.name!r}: {self._status}>"


def _spent() -> "Future[Any]":
    future: Future[Any] = Future()
    future.set_result(None)
    return future


def in_foreground(job: Job) -> Any:
    run: Run[Any] = Run(job, _background=False)
    try:
        _enter(run)
        return run._carry_out(job)
    finally:
        if run._job is not None:  # an interrupt came just before it began, or as it ended
            run.ended, run._status, run._job = datetime.now(), "stopped", None
        run._future.set_result(None)
        run._streams = run._streams.remnant()


_listed: deque[Run[Any]] = deque()
_lock = threading.Lock()


def _enter(run: Run[Any]) -> None:
    """List a run, and let go of old ones and of their results."""
    with _lock:
        over = [at for at, old in enumerate(_listed) if old._future.done()]
        for at in [at for at in over if not _listed[at]._streams.is_remnant][:-HELD]:
            _listed[at] = _listed[at]._remnant()
        for at in reversed(over[:-LISTED]):
            del _listed[at]
        _listed.append(run)  # last, so that an interrupt here lists no run that never starts


def listed() -> list[Run[Any]]:
    with _lock:
        return list(_listed)
