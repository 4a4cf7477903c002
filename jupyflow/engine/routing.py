"""Choosing the lane for a chain's next batch, under each scheduler."""

import sys
from collections import Counter
from time import perf_counter
from types import FunctionType
from typing import Any

from jupyflow.data.errors import GraphError, require, suggestion
from jupyflow.engine import pool, worker
from jupyflow.engine.books import Books
from jupyflow.engine.lanes import ClusterLane, KernelLane, Lane, ProcessLane, ThreadLane
from jupyflow.engine.operations import Place
from jupyflow.engine.pacing import Pace
from jupyflow.engine.parcels import Parcels
from jupyflow.engine.schedule import Chain, Schedule

_NAMES = ("auto", "serial", "threads", "processes")
_WARM = 0.1  # seconds of work left that are worth a pool which is there
_COLD = 0.8  # and that are worth starting one
_TRIAL = 0.1  # seconds for which threads wait to see whether a first step has outside state


def chosen_scheduler(scheduler: Any) -> Any:
    """Check a scheduler, and put an active client in the place of "auto"."""
    if isinstance(scheduler, str) and "://" in scheduler:
        require("distributed", "distributed")
        raise GraphError(f"To run on that cluster: scheduler=distributed.Client({scheduler!r})")
    distributed = sys.modules.get("distributed")
    if distributed is not None and isinstance(scheduler, distributed.Client):
        return scheduler
    if scheduler not in _NAMES:
        raise GraphError(
            f"There is no scheduler {scheduler!r}.{suggestion(str(scheduler), _NAMES)}\n"
            'Choose "auto", "serial", "threads", "processes" or a distributed.Client.'
        )
    if scheduler == "auto" and worker.in_worker:
        return "serial"
    if scheduler == "auto" and distributed is not None:
        try:
            client = distributed.default_client()
        except ValueError:
            return scheduler
        return client if client.status == "running" else scheduler
    return scheduler


class Router:
    def __init__(self, books: Books, pace: Pace, scheduler: Any, workers: int | None) -> None:
        self._books, self._pace, self._scheduler = books, pace, scheduler
        self._size = workers or pool.core_count()
        self.kernel = KernelLane(books.program)
        self._parcels = Parcels(books.program, books.operations.local)
        self._processes = ProcessLane(self._parcels, self._size)
        self._main: Lane = self.kernel
        self.running: Counter[Lane] = Counter()
        self.started: dict[tuple[int, ...], float] = {}  # when each chain's first batch went out
        self.kernel_since: float | None = None  # when it began what another lane could have run
        if scheduler == "threads":
            self._main = ThreadLane(books.program, self._size)
        elif scheduler == "processes":
            self._main = self._processes
        elif not isinstance(scheduler, str):
            books.scratch.make()
            self._main = ClusterLane(scheduler, books.program, self._parcels)

    @property
    def workers(self) -> int:
        """How many batches may run at once, now or later in the run."""
        return self._size if self._scheduler == "auto" else self._main.size

    @property
    def parallel(self) -> int:
        return min(self._main.size, max(1, sum(self.running.values())))

    def lane(self, schedule: Schedule, chain: Chain) -> Lane | None:
        """Give the lane for a chain's next batch, if it has room."""
        lane = self._main
        if chain.place is Place.ISOLATED:
            lane = self._processes
        elif chain.place is not Place.ANY or (self._scheduler == "auto" and not self._pace.worth_sending(schedule, chain)):
            lane = self.kernel
        elif isinstance(lane, ThreadLane | ClusterLane) and not lane.remote:
            if any(map(self._may_seed, chain.operations)):
                lane = self.kernel
            elif (
                not self._pace.knows(chain)
                and perf_counter() - self.started.get(chain.operations, -_TRIAL) < _TRIAL
            ):
                return None
        return lane if self.running[lane] < lane.size else None

    def _may_seed(self, number: int) -> bool:
        """Tell whether an operation seeds a global generator, which threads would share."""
        operations = self._books.operations
        functions = [d for d in operations[number].reach.definitions if isinstance(d, FunctionType)]
        return number in operations.seeding or any("seed" in f.__code__.co_names for f in functions)

    def reconsider(self, schedule: Schedule) -> None:
        """Under "auto", turn to processes once there is enough work that can overlap."""
        if isinstance(self._main, ClusterLane):
            self._main.refresh()
        if self._scheduler != "auto" or self._main is not self.kernel or self._size == 1:
            return
        chains = [c for c in schedule.chains if c.place is Place.ANY and c.left]
        if sum(chain.waiting for chain in chains) + self.running[self.kernel] < 2:
            return
        so_far = 0.0 if self.kernel_since is None else perf_counter() - self.kernel_since
        left = 0.0
        for chain in chains:
            if so_far > 3 * self._pace.seconds(chain):  # some step is slower than any before it
                left += chain.left * so_far
            elif self._pace.worth_sending(schedule, chain):
                left += chain.left * self._pace.unit(schedule, chain, so_far)
        if sum(self._books.seconds.values()) + so_far < 0.02:
            return
        if left > _WARM and pool.warm_count(self._size) >= self._size:
            self._main = self._processes
        elif left > _COLD:
            pool.warm_up(self._size)

    def close_workers(self) -> None:
        self._processes.close()
        if self._main is not self.kernel:
            self._main.close()
