"""Running a workflow, in the foreground or the background."""

import contextvars
import threading
from collections.abc import Generator
from concurrent.futures import Future
from typing import Any, Generic, TypeVar

from jupyflow.api.table import Table
from jupyflow.data.copying import Values
from jupyflow.data.errors import GraphError, RunError, counted
from jupyflow.display.progress import progress_bar
from jupyflow.engine.accounts import Account
from jupyflow.engine.batch import HOPELESS
from jupyflow.engine.execution import Execution, Request, Results

T = TypeVar("T", Table, dict[str, Table])


class Job:
    """A run that has been checked, and has yet to begin."""

    def __init__(
        self,
        request: Request,
        single: bool,
        background: bool,
        scheduler: Any,
        errors: str,
        progress: bool | None,
        workers: int | None,
    ) -> None:
        if errors not in ("raise", "keep", "stop"):
            raise GraphError(f'errors= is "raise", "keep" or "stop", not {errors!r}.')
        if workers is not None and (not isinstance(workers, int) or not 1 <= workers <= 1024):
            raise GraphError(f"workers= is a whole number from 1 to 1,024, not {workers!r}.")
        self._request, self._single, self._errors, self._workers = request, single, errors, workers
        from jupyflow.engine.routing import chosen_scheduler

        self._scheduler = chosen_scheduler(scheduler)
        self.execution = Execution(request)
        self.name = request.graph.name_of(request.targets[0]) if single else request.name
        self._bar = progress_bar(self.name, progress, background)
        self.stopped = False

    def run(self) -> Any:
        try:
            halt = self._errors == "stop"
            results = self.execution.run(self._scheduler, self._workers, halt, self._bar.update)
        finally:
            self._bar.close()
        self.stopped = results.stopped
        tables = self._tables(results)
        result = next(iter(tables.values())) if self._single else tables
        failing = [account for account in results.accounts.values() if account.faults]
        if results.error is None and (not failing or self._errors == "keep"):
            return result
        error = results.error or RunError(_message(failing, self._errors))
        error.partial = result
        raise error from (None if results.error else failing[0].faults[0].what.exception)

    def _tables(self, results: Results) -> dict[str, Table]:
        graph, tables = self._request.graph, {}
        for wire, (annotations, held) in results.rows.items():
            accounts = [results.accounts[node.id] for node in graph.upstream([wire.node])]
            name = graph.name_of(wire)
            sweeps = results.accounts[wire.node].sweeps
            tables[name] = Table(annotations, Values(held), name, accounts, results.stopped, sweeps)
        return tables


def _message(failing: list[Account], errors: str) -> str:
    lines = []
    for account in failing[:5]:
        faults, total = account.faults, account.computed + account.cached + len(account.faults)
        stopped = f", and was stopped since the first {HOPELESS} all failed" * account.abandoned
        lines.append(
            f"{account.name!r} failed in {len(faults):,} of {counted(total, 'step')}{stopped}."
        )
        lines += [f"  {r.label}  {r.what.message.splitlines()[0][:300]}" for r in faults[:5]]
        lines += [f"  and {len(faults) - 5:,} more"] * (len(faults) > 5)
    lines += ["", failing[0].faults[0].what.traceback.rstrip(), ""]
    rest = "The rows so far" if errors == "stop" else "The other rows"
    lines.append(
        f'{rest} are in this error\'s .partial. To get them as the result: .run(errors="keep")'
    )
    return "\n".join(lines)


class Run(Generic[T]):
    """A run in the background, which `start` gives. It can be awaited.

    Examples
    --------
    >>> import jupyflow as jf
    >>> run = jf.Workflow().values([-1, 2]).then(abs).start()
    >>> run.result().values, run.status
    ([1, 2], 'done')
    """

    def __init__(self, job: Job) -> None:
        self._job: Job | None = job
        self._name, self._status = job.name, "running"
        self._future: Future[T] = Future()
        self._future.set_running_or_notify_cancel()
        context = contextvars.copy_context()
        threading.Thread(
            target=context.run, args=(self._work, job), name="jupyflow-run", daemon=True
        ).start()

    def _work(self, job: Job) -> None:
        try:
            result = job.run()
        except BaseException as error:
            self._status, self._job = "failed", None
            self._future.set_exception(error)
        else:
            self._status, self._job = "stopped" if job.stopped else "done", None
            self._future.set_result(result)

    @property
    def status(self) -> str:
        """One of "running", "done", "stopped" and "failed"."""
        return self._status

    def stop(self) -> None:
        """End the workers, and let a step in the kernel finish. The result has the rows so far."""
        if (job := self._job) is not None:
            job.execution.stop()

    def result(self, timeout: float | None = None) -> T:
        """Wait for what `run` would return or raise, or for `timeout` seconds: TimeoutError."""
        try:
            return self._future.result(timeout)
        except TimeoutError:
            raise TimeoutError(f"{self._name!r} is still running after {timeout} s.") from None

    def __await__(self) -> Generator[Any, None, T]:
        import asyncio

        return asyncio.wrap_future(self._future).__await__()

    def __repr__(self) -> str:
        return f"<Run of {self._name!r}: {self._status}>"
