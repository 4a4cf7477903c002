"""A run that has been checked: carrying it out, and making tables or an error of its results."""

import warnings
from typing import Any

from jupyflow.api.table import Table
from jupyflow.data.copying import Values
from jupyflow.data.errors import GraphError, RunError, counted
from jupyflow.display.progress import progress_bar
from jupyflow.engine.accounts import Account
from jupyflow.engine.batch import HOPELESS
from jupyflow.engine.execution import Execution, Request, Results


class Job:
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
        self.graph, self._background = request.graph, background
        from jupyflow.engine.routing import chosen_scheduler

        self._scheduler = chosen_scheduler(scheduler)
        self.execution = Execution(request)
        for block, source in self.execution.streaming.stalled:
            warnings.warn(
                f"{block!r} starts only when its live stream has ended, since it waits for "
                f"{source!r}.\nFor a value from the first items alone: .take(n).collect()",
                stacklevel=4,
            )
        self.name = request.graph.name_of(request.targets[0]) if single else request.name
        self._bar = progress_bar(self.name, progress, background)
        self.stopped = False
        self.progress = 0, 0

    def _hear(self, done: int, total: int, *more: Any) -> None:
        self.progress = done, total
        self._bar.update(done, total, *more)

    def carry_out(self) -> Any:
        try:
            halt = self._errors == "stop"
            results = self.execution.run(
                self._scheduler, self._workers, halt, self._hear, self._background
            )
        finally:
            self._bar.close()
        self.stopped = results.stopped
        done = sum(a.computed + a.cached + len(a.faults) for a in results.accounts.values())
        self.progress = done, max(done, self.progress[1]) if self.stopped else done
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


def _summary(message: str) -> str:
    """Give a message's first line. Some libraries start theirs after a line break."""
    first, *rest = [line.strip() for line in message.splitlines() if line.strip()] or [""]
    return " ".join([first, *rest[: first.endswith(":")]])[:300]


def _message(failing: list[Account], errors: str) -> str:
    lines = []
    for account in failing[:5]:
        faults, total = account.faults, account.computed + account.cached + len(account.faults)
        stopped = f", and was stopped since the first {HOPELESS} all failed" * account.abandoned
        lines.append(
            f"{account.name!r} failed in {len(faults):,} of {counted(total, 'step')}{stopped}."
        )
        lines += [f"  {r.label}  {_summary(r.what.message)}" for r in faults[:5]]
        lines += [f"  and {len(faults) - 5:,} more"] * (len(faults) > 5)
    first = failing[0].faults[0].what
    lines += [""] if first.traceback.strip() in lines[1] else ["", first.traceback.rstrip(), ""]
    rest = "The rows so far" if errors == "stop" else "The other rows"
    lines.append(
        f'{rest} are in this error\'s .partial. To get them as the result: .run(errors="keep")'
    )
    return "\n".join(lines)
