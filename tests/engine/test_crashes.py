"""A process that dies, or runs too long, fails one step."""

import ctypes
import os
import random
import threading
import time

import psutil
import pytest

import jupyflow as jf


def die(n, how, at):
    if n == at:
        {"exit": lambda: os._exit(3), "segfault": lambda: ctypes.string_at(0)}.get(
            how, lambda: psutil.Process().kill()
        )()
    return n


@pytest.mark.parametrize("how", ["exit", "segfault", "kill"])
def test_an_isolated_crash_fails_that_step_alone(uncached, how):
    crashing = uncached.values(range(4)).then(die, how, 2).options(isolate=True)
    table = crashing.then(str).run("serial", errors="keep")
    assert table.values == ["0", "1", "3"]
    (error,) = table.errors.itertuples()
    assert (error.node, error.index) == ("die", 2)
    assert "crashed or was killed" in error.error
    assert how != "segfault" or "in die" in error.traceback


@pytest.mark.parametrize(("how", "cache"), [("exit", False), ("kill", True)])
def test_a_crash_in_a_batch_is_traced_to_its_step(how, cache):
    out = jf.Workflow(cache=cache).values(range(40)).then(abs).then(die, how, 30).then(float)
    with pytest.raises(jf.RunError, match=r"(?s)'die' failed in 1 of 40.*#index=30") as caught:
        out.run("processes")
    assert caught.value.partial.values == [n for n in range(40) if n != 30]


def test_a_crash_on_a_cluster_spares_the_steps_beside_it(uncached, clusters):
    def slow(n):
        die(n, "exit", 1)
        time.sleep(0.3)
        return n

    client = clusters("processes")
    table = uncached.values(range(6)).then(slow).run(client, errors="keep")
    client.wait_for_workers(2, timeout=60)
    assert table.values == [0, 2, 3, 4, 5]
    assert list(table.errors["index"]) == [1]


def test_retries_cover_a_crash(uncached, tmp_path):
    def once(n):
        if not (tmp_path / "crashed").exists():
            (tmp_path / "crashed").touch()
            os._exit(1)
        return n

    assert uncached.values([7]).then(once).options(isolate=True, retries=1).run().values == [7]


def test_a_worker_that_died_while_idle_costs_no_step(uncached, until):
    pids = uncached.values(range(4)).then(lambda _: os.getpid())
    workers = [psutil.Process(pid) for pid in set(pids.run("processes").values)]
    for worker in workers:
        worker.kill()
    assert not {worker.pid for worker in workers} & set(pids.run("processes").values)


def test_isolate_uses_another_process_on_every_scheduler(uncached, scheduler):
    pids = uncached.values(range(3)).then(lambda _: os.getpid()).options(isolate=True)
    assert os.getpid() not in pids.run(scheduler).values


def test_a_timeout_ends_a_step_that_holds_the_interpreter(uncached):
    def spin(n):
        return sum(range(10**15 if n == 1 else n))

    table = uncached.values(range(3)).then(spin).options(timeout=1).run(errors="keep")
    assert table.values == [0, 1]
    assert list(table.errors["error"]) == [
        "TimeoutError: it ran past its timeout of 1 s, and was ended."
    ]


def test_a_node_with_outside_state_is_still_isolated_but_not_cached():
    seen = []
    numbers = jf.Workflow().values([1, 2])
    changing = numbers.then(lambda n: seen.append(n) or os.getpid()).options(isolate=True)
    drawing = numbers.then(lambda n: (random.random(), os.getpid())[1]).options(timeout=60)
    for out, why in [(changing, "changes closure `seen`"), (drawing, "draws from a global")] * 2:
        table = out.run()
        assert os.getpid() not in table.values and table.report["computed"].iloc[-1] == 2
        assert why in table.report["why"].iloc[-1]
    assert seen == []


def test_what_cannot_be_sent_cannot_be_isolated(uncached):
    lock = threading.Lock()
    with pytest.raises(jf.GraphError, match="cannot run in a process of its own"):
        uncached.values([1]).then(lambda n: lock.locked()).options(isolate=True).run()
