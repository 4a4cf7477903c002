"""A million steps on a dask cluster of processes, and what they cost its scheduler."""

import logging
import subprocess
import sys
import time
from collections.abc import Iterator
from pathlib import Path

import psutil

import jupyflow as jf
from benchmarks.measuring import Result

ROWS, NODES = 200_000, 5


def busy(n):
    return sum(range(n % 7 + 1000)) % 1000 + n % 1000  # some ten microseconds


def waiting(n):
    time.sleep(0.05)
    return n


def _cluster(folder, *options):
    import distributed

    file = str(folder / "scheduler.json")
    common = ["--scheduler-file", file, "--host", "127.0.0.1", "--no-dashboard"]
    common += ["--dashboard-address", "127.0.0.1:0"]
    processes = [
        psutil.Popen([sys.executable, "-m", *command, *common], stderr=subprocess.DEVNULL)
        for command in (
            ["distributed.cli.dask_scheduler", "--port", "0"],
            ["distributed.cli.dask_worker", *options],
        )
    ]
    logging.getLogger("distributed").setLevel(logging.CRITICAL)
    return distributed.Client(scheduler_file=file, set_as_default=False, timeout=120), processes


def _cpu(process):
    return sum(process.cpu_times()[:2])


def million_steps(folder: Path) -> Iterator[Result]:
    import dask

    client, processes = _cluster(folder, "--nworkers", "2", "--nthreads", "1")
    try:
        client.wait_for_workers(2)
        jf.Workflow(cache=False).values(range(1000)).then(busy).run(client)
        out, chain = jf.Workflow(cache=False).values(range(ROWS)), list(range(400))
        for _ in range(NODES):
            out, chain = out.then(busy), [dask.delayed(busy)(n) for n in chain]
        figures = []
        for run in (lambda: out.run(client).values, lambda: client.gather(client.compute(chain))):
            began, load = time.perf_counter(), _cpu(processes[0])
            values = run()
            steps = len(values) * NODES / 1e6
            spent = time.perf_counter() - began, _cpu(processes[0]) - load
            figures.append(([seconds / steps for seconds in spent], values[:400]))
        (ours, got), (theirs, wanted) = figures
        assert got == wanted
        peer = "`dask.delayed`, from 2,000 steps"
        yield Result("A million steps on two workers", peer, ours[0], theirs[0], faster=2)
        yield Result("The scheduler's CPU time for them", peer, ours[1], theirs[1], faster=2)
    finally:
        client.shutdown()
        psutil.wait_procs(processes, 30)


def hundred_slots(folder: Path) -> Iterator[Result]:
    """Steps that sleep stand in for the cores that one computer lacks."""
    client, processes = _cluster(folder, "--nworkers", "2", "--nthreads", "50")
    try:
        client.wait_for_workers(2)
        out = jf.Workflow(cache=False).values(range(30_000)).then(waiting)
        out.head(200).run(client)
        began = time.perf_counter()
        assert len(out.run(client)) == 30_000
        work = "30,000 steps that wait 50 ms, on 100 threads of a cluster"
        yield Result(work, "their sum over 100", time.perf_counter() - began, 15, within=1.5)
    finally:
        client.shutdown()
        psutil.wait_procs(processes, 30)


BENCHMARKS = [million_steps, hundred_slots]
