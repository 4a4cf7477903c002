"""The lane to a dask cluster."""

import contextlib
import os
import socket
import time
import uuid
from collections.abc import Callable
from functools import partial
from typing import Any

from jupyflow.data.packing import Packed
from jupyflow.engine import worker
from jupyflow.engine.batch import Batch, Outcome, Parts
from jupyflow.engine.generators import spare_from_dask
from jupyflow.engine.lanes import Crash, Report, as_task, death
from jupyflow.engine.parcels import Parcels, Unsendable
from jupyflow.engine.program import Program
from jupyflow.engine.running import run_batch
from jupyflow.engine.scratch import Packer, same

# Workers that are threads of this process need no copies, so only a token goes through dask.
_calls: dict[str, Callable[[], None]] = {}


class ClusterLane:
    def __init__(self, client: Any, program: Program, parcels: Parcels) -> None:
        self._client, self._program, self._parcels = client, program, parcels
        spare_from_dask()
        found = list(client.run(_survey, program.folder or "").values())
        here = _survey("")
        self.remote = not found or any(answer[:2] != here[:2] for answer in found)
        self._nearby = bool(found) and all(host == here[0] and sees for host, _, sees in found)
        self._futures: dict[Any, bool] = {}  # whether each has had the lane to itself
        self._sent: dict[str, Any] = {}
        self._tokens: set[str] = set()
        self._recount = 0.0
        self.refresh()

    def refresh(self) -> None:
        """Follow a cluster that grows or shrinks."""
        if time.monotonic() >= self._recount:
            self._recount = time.monotonic() + 1
            # One batch waits behind each running one, to hide the trip through the scheduler.
            self.size = max(2, 2 * sum(self._client.nthreads().values()))

    def submit(self, batch: Batch, report: Report) -> None:
        token, outcomes = uuid.uuid4().hex, list[Outcome]()
        if self.remote:
            future = self._client.compute(self._shipped(batch, token))
        else:
            self._tokens.add(token)
            _calls[token] = lambda: outcomes.append(run_batch(self._program, batch))
            future = self._client.compute(as_task(batch, partial(_call, token)))
        for other in list(self._futures):
            self._futures[other] = False
        self._futures[future] = not self._futures
        future.add_done_callback(partial(self._done, outcomes, batch.allowance, report))

    def _shipped(self, batch: Batch, token: str) -> Any:
        parcel, shipped = self._parcels.pack(batch, self._nearby)
        if parcel.token not in self._sent:
            # A task, not scattered data, so that the cluster can make it again for a new worker.
            self._sent[parcel.token] = self._client.compute(as_task(batch, partial(same, parcel)))
        return as_task(batch, partial(_serve, token, shipped), self._sent[parcel.token])

    def _done(self, outcomes: list[Outcome], allowance: int, report: Report, future: Any) -> None:
        crash = Crash(death("", ""), certain=self._futures.pop(future, False))
        try:
            data = future.result()
            if self.remote:
                report(crash if data is None else self._received(data, allowance))
            else:
                report(outcomes.pop())
        except BaseException as error:
            report(crash if type(error).__name__ == "KilledWorker" else error)
        finally:
            future.release()

    def _received(self, data: bytes, allowance: int) -> Outcome | Unsendable:
        """Unpack an outcome. Values from another computer come in memory, and must not stay."""
        outcome = self._parcels.unpack(data)
        if isinstance(outcome, Outcome) and not self._nearby:
            with contextlib.closing(Packer(self._program.folder, allowance)) as packer:
                parts = [value.values for value in outcome.values if type(value) is Parts]
                for values in (outcome.values, *parts):
                    values[:] = [
                        packer.keep(value.unpacked()) if type(value) is Packed else value
                        for value in values
                    ]
        return outcome

    def post(self, orders: bytes) -> None:
        if not self._nearby:
            self._tell_workers(worker.post, orders)

    def _tell_workers(self, func: Callable[..., None], *args: Any) -> None:
        self._client.loop.add_callback(_run_on_workers, self._client, [*self._sent], func, *args)

    def close(self) -> None:
        for token in self._tokens:
            _calls.pop(token, None)
        if self._client.status == "running":
            self._client.cancel([*self._futures, *self._sent.values()])
            if self._sent:  # a worker that is deep in compiled code must not hold the kernel up
                self._tell_workers(worker.forget)


async def _run_on_workers(client: Any, tokens: list[str], func: Any, *args: Any) -> None:
    with contextlib.suppress(Exception):
        for token in tokens:
            await client.run(func, token, *args, on_error="ignore")


def _survey(folder: str) -> tuple[str, int, bool]:
    return socket.gethostname(), os.getpid(), os.path.isdir(folder)


def _call(token: str) -> None:
    if call := _calls.pop(token, None):
        call()


def _serve(token: str, shipped: bytes, parcel: worker.Parcel) -> bytes | None:
    """Run a batch, unless a worker has died with it: dask would let it take three more along."""
    mark = os.path.join(parcel.folder, token) if parcel.folder else None
    if mark and os.path.exists(mark):
        return None
    with contextlib.suppress(OSError):
        if mark:
            open(mark, "x").close()
    try:
        return worker.serve(parcel.token, parcel, shipped)
    finally:
        with contextlib.suppress(OSError):
            if mark:
                os.unlink(mark)
