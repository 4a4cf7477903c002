"""A run from start to end: from a graph and its settings to results and accounts."""

import contextlib
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from jupyflow.cache.store import Store
from jupyflow.data.annotations import Annotations
from jupyflow.data.column import Objects
from jupyflow.data.errors import JupyflowError, RunError
from jupyflow.engine.accounts import Account, accounts_of, forecast, rows_of
from jupyflow.engine.batch import Listener
from jupyflow.engine.books import Books
from jupyflow.engine.following import NodeProgress, progress_at_end
from jupyflow.engine.lookup import Lookup, planned
from jupyflow.engine.reasons import Reasons
from jupyflow.graph.arguments import Wire
from jupyflow.graph.graph import Graph
from jupyflow.graph.streaming import Streaming
from jupyflow.planning.planner import Planner

if TYPE_CHECKING:
    from jupyflow.engine.loop import Loop


@dataclass(frozen=True)
class Request:
    """What to run."""

    name: str
    graph: Graph
    targets: Sequence[Wire]
    params: Mapping[str, Any]
    cache: Path | None
    forced: Collection[int]


@dataclass(frozen=True)
class Results:
    rows: Mapping[Wire, tuple[Annotations, Objects]]
    accounts: Mapping[int, Account]
    stopped: bool
    error: RunError | None  # what ended the run early, other than failed steps


class Execution:
    def __init__(self, request: Request, strict: bool = True) -> None:
        self._request = request
        store = None if request.cache is None else Store(request.cache)
        planner = Planner(request.graph, request.targets, request.params, strict)
        self._books = Books(planner, store)
        self._lookup = None if store is None else Lookup(self._books, store, request.forced)
        self._reasons = Reasons(self._books, self._lookup, request.name)
        self._loop: Loop | None = None
        self._stopped = False
        self._progress: dict[str, NodeProgress] = {}
        self.control, self.nodes = self._books.program.control, planner.nodes

    @property
    def streaming(self) -> Streaming:
        return self._books.planner.scene.streaming

    @property
    def progress(self) -> dict[str, NodeProgress]:
        loop = self._loop
        return self._progress if loop is None else self._progress or loop.progress

    def forecast(self) -> dict[int, Account]:
        try:
            return forecast(
                self._books, self._lookup, planned(self._books, self._lookup), self._reasons
            )
        finally:
            self._close()

    def stop(self) -> None:
        """End the sources of its streams. Asked again, or with no streams, end all at once."""
        if self._stopped or not self.streaming.wires:
            self._books.program.halt()
        self._stopped = True
        self.control.ask(end=True)
        self.wake()

    def wake(self) -> None:
        if (loop := self._loop) is not None:
            loop.wake()

    def run(
        self, scheduler: Any, workers: int | None, halt: bool, listener: Listener, observed: bool
    ) -> Results:
        # These bring all that runs steps, which is slow to import.
        from jupyflow.engine.agenda import Agenda
        from jupyflow.engine.loop import Loop

        books, agenda = self._books, Agenda(self._books, self._lookup)
        try:
            loop = self._loop = Loop(agenda, scheduler, workers, halt, listener, observed)
            try:
                loop.run()
            except KeyboardInterrupt:  # after a stop, it only cuts short the step waited for
                if not (self._stopped and hasattr(agenda, "plan")):
                    raise
            plan = agenda.plan
            if self._stopped and isinstance(loop.error, KeyboardInterrupt):
                loop.error = None
            if loop.error is not None and not isinstance(loop.error, RunError):
                raise loop.error
            if not loop.complete:
                with contextlib.suppress(JupyflowError):  # else the rows known before must do
                    plan = books.planner.plan()
            accounts = accounts_of(books, plan, self._reasons)
            self._progress = progress_at_end(plan, accounts)
            self._reasons.remember()
            rows = {wire: rows_of(books, plan, wire) for wire in self._request.targets}
            return Results(rows, accounts, self._stopped and not loop.complete, loop.error)
        finally:
            self._close()

    def _close(self) -> None:
        self._books.slots.detach()
        self._books.program.clear()
        self._loop = None
