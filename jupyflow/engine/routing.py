"""Choosing the lane for a chain's next batch, under each scheduler."""

import os
import sys
from collections import Counter
from time import perf_counter, thread_time
from typing import Any

from jupyflow.data.errors import GraphError, require, suggestion
from jupyflow.engine import pool, worker
from jupyflow.engine.books import Books
from jupyflow.engine.cluster import ClusterLane
from jupyflow.engine.distance import Distance
from jupyflow.engine.lanes import MOST_LIVE, KernelLane, Lane, LiveLane, ProcessLane, ThreadLane
from jupyflow.engine.operations import Place
from jupyflow.engine.pacing import Pace
from jupyflow.engine.parcels import Parcels
from jupyflow.engine.schedule import Chain, Schedule
from jupyflow.engine.shipping import ship
from jupyflow.streams.control import Orders

SCHEDULERS = ("auto", "serial", "threads", "processes")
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
        if scheduler.status != "running":
            raise GraphError(f"That client is {scheduler.status}. Make a new distributed.Client.")
        return scheduler
    if scheduler not in SCHEDULERS:
        raise GraphError(
            f"There is no scheduler {scheduler!r}.{suggestion(str(scheduler), SCHEDULERS)}\n"
            'Choose "auto", "serial", "threads", "processes" or a distributed.Client.'
        )
    if scheduler == "auto" and worker.in_worker:
        return "serial"
    if scheduler == "auto" and distributed is not None:
        try:
            client = distributed.Client.current()
        except ValueError:
            return scheduler
        return client if client.status == "running" else scheduler
    return scheduler


class Router:
    def __init__(
        self, books: Books, pace: Pace, scheduler: Any, workers: int | None, observed: bool
    ) -> None:
        self._observed = observed
        self._books, self._pace, self._scheduler = books, pace, scheduler
        self._size = workers or pool.core_count()
        self.kernel = KernelLane(books.program)
        self._parcels = Parcels(books.program, books.operations.local)
        self._processes = ProcessLane(self._parcels, self._size)
        self._live = LiveLane(books.program)
        self._live_apart = ProcessLane(self._parcels, self._size)
        self._posted = Orders()
        self._main: Lane = self.kernel
        self.running: Counter[Lane] = Counter()
        self._started: dict[tuple[int, ...], float] = {}  # when each chain's first batch went out
        self._kernel_since: float | None = None  # when it began its batch
        self._is_a_worker = False  # whether that is one which the pool could have run
        self._weighing = 0.0  # when to weigh the pool against the kernel next
        if scheduler == "threads":
            self._main = ThreadLane(books.program, self._size)
        elif scheduler == "processes":
            self._main = self._processes
        elif not isinstance(scheduler, str):
            books.scratch.make()
            self._main = ClusterLane(scheduler, books.program, self._parcels)

    @property
    def leaves_values(self) -> bool:
        """Whether large values stay on a cluster, where they can be lost."""
        return isinstance(self._main, ClusterLane) and self._main.distance is Distance.APART

    @property
    def workers(self) -> int:
        """How many batches may run at once, now or later in the run."""
        return self._size if self._scheduler == "auto" else self._main.size

    @property
    def in_kernel(self) -> bool:
        """Whether a step is running in this process, whose slowness may send others elsewhere."""
        lanes = (lane for lane, count in self.running.items() if count and lane is not self._live)
        return any(not lane.remote for lane in lanes)

    @property
    def parallel(self) -> int:
        return min(self._main.size, max(1, sum(self.running.values())))

    def lane(self, schedule: Schedule, chain: Chain, singly: bool) -> Lane | None:
        """Give the lane for a chain's next batch, if it has room. `singly` leaves room for one."""
        lane = self._main
        if chain.live:
            return self._live_lane(chain)
        if chain.place is Place.ISOLATED:
            lane = self._processes
        elif (
            chain.place is not Place.ANY
            or self._is_too_short(schedule, chain)
            or self._books.program.control.orders.end
            or self._is_for_viewing(chain)
        ):
            lane = self.kernel
        elif lane is not self.kernel and not lane.remote and self._is_on_trial(chain):
            return None
        room = lane.size
        if lane is self._main:
            room = 1 if singly else room - (self._is_a_worker and lane is self._processes)
        return lane if self.running[lane] < room else None

    def _live_lane(self, chain: Chain) -> Lane:
        if self.running[self._live] + self.running[self._live_apart] + chain.left > MOST_LIVE:
            name = self._books.operations[chain.operations[0]].node.name
            raise GraphError(
                f"With {name!r}, over {MOST_LIVE} live pipelines would run at once.\n"
                "If its streams end by themselves, leave out live=True."
            )
        return self._live_apart if chain.place is Place.ISOLATED else self._live

    def _is_for_viewing(self, chain: Chain) -> bool:
        """Only the kernel's items can be watched. So it takes its share, or all once one is."""
        if not (chain.piped and self._observed and self._scheduler == "auto"):
            return False
        meters = list(self._books.program.control.meters.values())
        return not self.running[self.kernel] or any(meter.taps for meter in meters)

    def post(self) -> None:
        """Let the pipelines in other processes know what has been asked of them."""
        orders = self._books.program.control.orders
        if orders is self._posted:
            return
        letter = ship(orders, False)[0]
        path = os.path.join(self._books.scratch.path, worker.ORDERS)
        try:
            with open(f"{path}.new", "wb") as file:
                file.write(letter)
            os.replace(file.name, path)
        except OSError as error:  # the next turn tries again
            # Windows replaces no file that a worker is reading. But a full disk may stay so.
            if orders.end and not orders.abort and not isinstance(error, PermissionError):
                self._books.program.halt()
        else:
            self._posted = orders
        if isinstance(self._main, ClusterLane):
            self._main.post(letter)

    def _is_too_short(self, schedule: Schedule, chain: Chain) -> bool:
        if self._scheduler != "auto" or self._is_overdue(chain):
            return False
        return not self._pace.worth_sending(schedule, chain)

    def _kernel_seconds(self) -> float:
        return 0.0 if self._kernel_since is None else perf_counter() - self._kernel_since

    def _is_overdue(self, chain: Chain) -> bool:
        """Tell whether the kernel's step is slower than any before it."""
        return self._kernel_seconds() > 3 * self._pace.seconds(chain)

    def _is_on_trial(self, chain: Chain) -> bool:
        started = self._started.get(chain.operations)
        return (
            started is not None
            and not self._pace.knows(chain)
            and perf_counter() < started + _TRIAL
        )

    def began(self, chain: Chain, lane: Lane) -> None:
        self.running[lane] += 1
        self._started.setdefault(chain.operations, perf_counter())
        if lane is self.kernel:
            self._kernel_since = perf_counter()
            self._is_a_worker = self._scheduler == "auto" and chain.place is Place.ANY

    def ended(self, lane: Lane) -> None:
        self.running[lane] -= 1
        if lane is self.kernel:
            self._kernel_since, self._is_a_worker = None, False

    def reconsider(self, schedule: Schedule) -> None:
        """Under "auto", turn to processes once there is enough work that can overlap."""
        if isinstance(self._main, ClusterLane):
            if any(chain.place is Place.ANY for chain in schedule.lined):
                self._main.prepare()
            self._main.refresh()
        if self._scheduler != "auto" or self._main is not self.kernel or self._size == 1:
            return
        if perf_counter() < self._weighing:
            return
        began, left = thread_time(), self._seconds_to_share(schedule)
        self._weighing = perf_counter() + 20 * (thread_time() - began)
        if left > _WARM and pool.warm_count(self._size) >= self._size:
            self._main = self._processes
        elif left > _COLD:
            pool.warm_up(self._size)

    def _seconds_to_share(self, schedule: Schedule) -> float:
        chains = [c for c in schedule.chains if c.place is Place.ANY and c.left]
        if sum(chain.waiting for chain in chains) + self.running[self.kernel] < 2:
            return 0.0
        so_far, left = self._kernel_seconds(), 0.0
        for chain in chains:
            if self._is_overdue(chain):
                left += chain.left * so_far
            elif self._pace.worth_sending(schedule, chain):
                # A step that has not ended is, on average, half done.
                guess = max(2 * so_far, self._pace.usual)
                left += chain.left * self._pace.unit(schedule, chain, guess)
        return left if sum(self._books.seconds.values()) + so_far >= 0.02 else 0.0

    def close_workers(self) -> None:
        self._processes.close()
        self._live_apart.close()
        if self._main is not self.kernel:
            self._main.close()
