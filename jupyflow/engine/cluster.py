"""The lane to a dask cluster."""

import contextlib
import importlib.util
import itertools
import os
import socket
import time
import uuid
from collections.abc import Callable
from concurrent.futures import CancelledError
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import PurePath
from typing import Any

import jupyflow
from jupyflow.data.errors import RunError
from jupyflow.data.packing import Packed
from jupyflow.engine import afar, cluster_worker, worker
from jupyflow.engine.batch import Batch, Fault, Outcome
from jupyflow.engine.cluster_worker import Errand, Refusal, Served
from jupyflow.engine.distance import Distance, store_relayed
from jupyflow.engine.generators import spare_from_dask
from jupyflow.engine.lanes import Again, Crash, Report, as_task, death, task_key
from jupyflow.engine.parcels import Parcels, Unsendable
from jupyflow.engine.program import Program
from jupyflow.engine.running import run_batch
from jupyflow.engine.scratch import same
from jupyflow.engine.shipping import ship
from jupyflow.planning import actions

_UNSHARED = "the cluster shares no folder with this computer"
_PROBES = 3  # paths of each batch that its worker must have
# As a text, since a worker that lacks jupyflow could not load a function of it.
_SURVEY = """(
    __import__("socket").gethostname(),
    __import__("os").getpid(),
    __import__("os").path.isdir({folder!r}),
    __import__("importlib.util").util.find_spec("jupyflow") and __import__("jupyflow").__version__,
)"""
# Workers that are threads of this process need no copies, so only a token goes through dask.
_calls: dict[str, Callable[[], None]] = {}


@dataclass(eq=False)
class _Flight:
    name: str
    report: Report
    outcomes: list[Outcome] = field(default_factory=list)
    alone: bool = False  # whether it has had the lane to itself
    whole: Any = None  # the future that has its values too, if these stay on the cluster
    reads: list[afar.Afar] = field(default_factory=list)  # which must live until it lands


class ClusterLane:
    def __init__(self, client: Any, program: Program, parcels: Parcels) -> None:
        self._client, self._program, self._parcels = client, program, parcels
        spare_from_dask()
        self._futures: dict[Any, _Flight] = {}
        self._sent: dict[str, Any] = {}
        self._lookups: dict[int, tuple[Packed, afar.Afar]] = {}  # by the id of each
        self._tokens: set[str] = set()
        self._recount = 0.0
        self._closed = False
        self.remote, self.distance = True, Distance.NEAR
        self._surveyed = False
        self.refresh()

    def _survey(self) -> None:
        """See what the workers are. With none yet, a task makes an adaptive cluster start one."""
        text = _SURVEY.format(folder=self._program.folder or "")
        if not (found := list(self._client.run(eval, text, {}, on_error="ignore").values())):
            future = self._client.submit(eval, text, {}, key=f"jupyflow-{uuid.uuid4().hex}")
            while not future.done() and not self._program.stopping.wait(0.05):
                pass
            found = [future.result()] if future.done() else []
        for host, _, _, version in found:
            if version != jupyflow.__version__:
                has = f"has jupyflow {version}" if version else "does not have jupyflow"
                raise RunError(
                    f"The cluster's worker on {host} {has}, and this kernel has "
                    f"{jupyflow.__version__}.\nStart the workers from the same environment."
                )
        here = socket.gethostname()
        self.remote = any((host, pid) != (here, os.getpid()) for host, pid, _, _ in found)
        if not all(sees for _, _, sees, _ in found):
            self.distance = Distance.APART
        elif any(host != here for host, _, _, _ in found):
            self.distance = Distance.SHARED
        self._surveyed = True

    def refresh(self) -> None:
        """Follow a cluster that grows or shrinks."""
        if time.monotonic() >= self._recount:
            self._recount = time.monotonic() + 1
            # One batch waits behind each running one, to hide the trip through the scheduler.
            self.size = max(2, 2 * sum(self._client.nthreads().values()))

    def prepare(self) -> None:
        """Before its first batch, so that a run which is all cached waits for no worker."""
        if not self._surveyed:
            self._survey()

    def submit(self, batch: Batch, report: Report) -> None:
        token, flight = uuid.uuid4().hex, _Flight(batch.name, report, alone=not self._futures)
        if not self.remote:
            self._tokens.add(token)
            _calls[token] = lambda: flight.outcomes.append(run_batch(self._program, batch))
            future = self._client.compute(as_task(batch, partial(_call, token)))
        else:
            future = self._client.compute(self._task(batch, token, flight))
            if self.distance is Distance.APART:
                flight.whole, future = future, self._part(flight, cluster_worker.answer_of, future)
        for other in list(self._futures.values()):
            other.alone = False
        self._futures[future] = flight
        future.add_done_callback(self._done)

    def _part(self, flight: _Flight, func: Callable[..., Any], *args: Any) -> Any:
        return self._client.submit(func, *args, key=task_key(flight.name), priority=1)

    def _task(self, batch: Batch, token: str, flight: _Flight) -> Any:
        distance, routines = self.distance, self._program.routines
        present = {number: routines[number] for number in set(batch.operations.tolist())}
        writers = [n for n, r in present.items() if getattr(r.func, "func", 0) is actions.write]
        if writers and distance is Distance.APART:
            raise Unsendable(f"it writes files, and {_UNSHARED}", writers)
        brought: dict[str, Any] = {}
        reused, given = set[str](), {}
        if distance is Distance.APART:
            given = dict(zip(map(id, batch.given), batch.reused.tolist(), strict=True))

        def send_ahead(value: Any, known: Any) -> Any:
            found = self._afar(value, known, given.get(id(value), False))
            if found is None:
                return None
            flight.reads.append(found)
            if id(value) in given:
                brought[found.key] = found.future
                reused.update([found.key] * given[id(value)])
            return afar.by_key, (found.key,)

        aside = send_ahead if distance is Distance.APART else None
        parcel, shipped = self._parcels.pack(batch, distance, aside)
        if parcel.token not in self._sent:
            # A task, not scattered data, so that the cluster can make it again for a new worker.
            code = as_task(replace(batch, name="jupyflow-code"), partial(same, parcel))
            self._sent[parcel.token] = self._client.compute(code)
        paths = []
        if distance is not Distance.NEAR:
            values = itertools.chain(*(r.holders for r in present.values()), batch.given)
            named = (os.fspath(value) for value in values if isinstance(value, PurePath))
            paths = list(filter(os.path.exists, itertools.islice(named, _PROBES)))
        errand = Errand(
            token, shipped, socket.gethostname(), distance, paths, [*brought], frozenset(reused)
        )
        serve = partial(cluster_worker.serve, errand)
        return as_task(batch, serve, self._sent[parcel.token], *brought.values())

    def _afar(self, value: Any, known: Any, reused: bool) -> afar.Afar | None:
        """Put a large value on the cluster: once, if many steps read it."""
        if type(value) is afar.Afar:
            return value
        if type(value) is not Packed or value.size < afar.STAYS:
            return None
        if id(value) in self._lookups and not (found := self._lookups[id(value)][1]).is_lost:
            return found
        found = afar.Afar.of(self._scatter(ship(value, False, known)[0]))
        if reused:
            self._lookups[id(value)] = value, found
        return found

    def _scatter(self, data: bytes) -> Any:
        """Try until a worker takes it: the chosen one may die, or there may be none just now."""
        while True:
            try:
                return self._client.scatter(data, hash=False)
            except OSError as error:
                if self._client.status != "running" or self._program.stopping.wait(0.5):
                    raise _gone(error) from None

    def _done(self, future: Any) -> None:
        flight = self._futures.pop(future)
        try:
            if not self._closed:
                self._land(flight, future.result())
        except (CancelledError, afar.Lost) as error:
            flight.report(Again() if self._client.status == "running" else _gone(error))
        except BaseException as error:
            killed = type(error).__name__ == "KilledWorker"
            flight.report(Crash(death("", ""), flight.alone) if killed else error)
        finally:
            future.release()
            flight.reads.clear()

    def _land(self, flight: _Flight, answer: Served | Refusal | None) -> None:
        if answer is None:
            flight.report(flight.outcomes.pop())
        elif isinstance(answer, Refusal):
            flight.report(self._refused(flight, answer))
        elif not answer.keys:
            flight.report(self._received(answer, {}))
        else:
            self._await_values(flight, answer)
        flight.whole = None

    def _refused(self, flight: _Flight, refusal: Refusal) -> Any:
        if refusal.died:
            return Crash(death("", ""), flight.alone, spare=1)
        if refusal.lacking:
            return RunError(
                f"The cluster's worker on {refusal.host} does not have {refusal.lacking}, which "
                f"{flight.name!r} is given.\nPut the files where all computers see them under one "
                "path, or read them in the kernel: .options(local=True)"
            )
        self.distance = max(self.distance, refusal.distance)
        return Again()

    def _await_values(self, flight: _Flight, served: Served) -> None:
        """Give each value that stayed a future of its own, and report when all are there."""
        part = partial(self._part, flight, cluster_worker.value_of, flight.whole)
        values, done = {key: afar.Afar.of(part(key)) for key in served.keys}, itertools.count(1)

        def one_more(_: Any) -> None:
            if next(done) == len(served.keys):
                try:
                    lost = any(value.is_lost for value in values.values())
                    flight.report(Again() if lost else self._received(served, values))
                except BaseException as error:  # dask would only log it, and the run would wait
                    flight.report(error)
                values.clear()

        for value in list(values.values()):
            value.future.add_done_callback(one_more)

    def _received(self, served: Served, values: dict[str, afar.Afar]) -> Any:
        with afar.resolving(values.__getitem__):
            outcome = self._parcels.unpack(served.outcome)
        if isinstance(outcome, Unsendable):
            return _lacks_module(outcome) or outcome
        if self.distance is not Distance.NEAR:
            outcome.faults = {step: _explained(fault) for step, fault in outcome.faults.items()}
        if (store := self._program.store) is not None:
            store_relayed(store, outcome.relayed)
            outcome.trouble = _UNSHARED if self.distance is Distance.APART else outcome.trouble
        return outcome

    def post(self, orders: bytes) -> None:
        if self.distance is Distance.APART:
            self._tell_workers(worker.post, orders)

    def _tell_workers(self, func: Callable[..., None], *args: Any) -> None:
        self._client.loop.add_callback(_run_on_workers, self._client, [*self._sent], func, *args)

    def close(self) -> None:
        self._closed = True
        self._lookups.clear()
        for token in self._tokens:
            _calls.pop(token, None)
        if self._client.status == "running":
            flying = list(self._futures.items())
            wholes = [flight.whole for _, flight in flying if flight.whole is not None]
            # `cancel` would trip an assertion in dask's scheduler, where a dependent is unwanted.
            for future in (*(future for future, _ in flying), *wholes, *self._sent.values()):
                future.release()
            if self._sent:  # a worker that is deep in compiled code must not hold the kernel up
                self._tell_workers(worker.forget)


def _gone(error: BaseException) -> RunError:
    return RunError(f"The connection to the cluster was lost during the run. {error}".strip())


def _lacks_module(refusal: Unsendable) -> RunError | None:
    if refusal.module is None:
        return None
    return RunError(
        f"The cluster's workers do not have the module {refusal.module!r}, which the workflow uses."
        "\nStart them from the same environment, or keep its node in the kernel: "
        ".options(local=True)"
    )


def _explained(fault: Fault) -> Fault:
    """Say so if a step missed something that the kernel has."""
    error, has = fault.exception, False
    if isinstance(error, FileNotFoundError):
        has = isinstance(error.filename, str | os.PathLike) and os.path.exists(error.filename)
    elif isinstance(error, ModuleNotFoundError) and error.name:
        has = importlib.util.find_spec(error.name.partition(".")[0]) is not None
    hint = ". This computer has it, but the cluster's worker does not."
    return replace(fault, message=fault.message + hint) if has else fault


async def _run_on_workers(client: Any, tokens: list[str], func: Any, *args: Any) -> None:
    with contextlib.suppress(Exception):
        for token in tokens:
            await client.run(func, token, *args, on_error="ignore")


def _call(token: str) -> None:
    if call := _calls.pop(token, None):
        call()
