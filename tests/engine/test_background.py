"""A run that `start` gives: watching, stopping and awaiting it."""

import asyncio
import os
import time

import psutil
import pytest

import jupyflow as jf


@pytest.fixture
def gated(tmp_path, until):
    """A step that, from 2 on, says that it has begun and waits for the file "open"."""

    def step(n):
        if n >= 2:
            (tmp_path / f"{os.getpid()}.begun").touch()
            until((tmp_path / "open").exists)
        return n

    yield step
    (tmp_path / "open").touch()


def test_start_returns_before_the_steps_end(uncached, scheduler, gated, tmp_path):
    run = uncached.values(range(4)).then(gated).start(scheduler)
    with pytest.raises(TimeoutError, match="still running"):
        run.result(0.05)
    assert run.status == "running"
    (tmp_path / "open").touch()
    assert (run.result(60).values, run.status) == ([0, 1, 2, 3], "done")


def test_stop_ends_the_workers_and_keeps_finished_rows(uncached, gated, tmp_path, until):
    run = uncached.values(range(50)).then(gated).start("processes", workers=1)
    until(lambda: any(tmp_path.glob("*.begun")))
    run.stop()
    table = run.result(60)
    assert (run.status, table.stopped) == ("stopped", True)
    assert table.values in ([0], [0, 1])
    assert not any(psutil.pid_exists(int(path.stem)) for path in tmp_path.glob("*.begun"))


def test_stop_lets_a_step_in_the_kernel_finish(uncached, gated, tmp_path, until):
    def slow(n):
        time.sleep(0.005)
        return gated(n)

    run = uncached.values(range(50)).then(slow).start("serial")
    until(lambda: any(tmp_path.glob("*.begun")))
    run.stop()
    (tmp_path / "open").touch()
    assert run.result(60).values == [0, 1, 2]


def test_stop_at_once_gives_a_table(uncached, scheduler, gated, tmp_path):
    run = uncached.values(range(5000)).then(gated).group().then(sum).start(scheduler)
    run.stop()
    (tmp_path / "open").touch()
    table = run.result(60)
    assert (table.values, table.stopped) == ([], True)


def test_a_failure_is_raised_by_result(uncached):
    run = uncached.values([0]).then(lambda n: 1 / n).start()
    with pytest.raises(jf.RunError, match="ZeroDivisionError"):
        run.result(60)
    assert run.status == "failed"


def test_a_run_can_be_awaited(uncached):
    async def both():
        return await asyncio.gather(*(uncached.values([n]).then(abs).start() for n in (-1, -2)))

    assert [table.values for table in asyncio.run(both())] == [[1], [2]]


def test_a_run_works_on_a_snapshot(uncached, gated, tmp_path):
    out = uncached.values([2, 3]).then(gated).then(pow, exp=2)
    run = out.start()
    out.set(exp=3)
    (tmp_path / "open").touch()
    assert (run.result(60).values, out.run().values) == ([4, 9], [8, 27])


def test_two_runs_go_on_at_once_and_keep_their_output_apart(scheduler, tmp_path, until, capsys):
    def meet(own, other):
        (tmp_path / own).touch()
        until((tmp_path / other).exists)
        print(own)

    runs = [
        jf.Workflow(cache=False).values([own]).then(meet, other).start(scheduler)
        for own, other in ("ab", "ba")
    ]
    print("the user's own")
    assert [list(run.result(90).logs["text"]) for run in runs] == [["a\n"], ["b\n"]]
    assert capsys.readouterr().out == "the user's own\n"


@pytest.mark.parametrize("scheduler", ["serial", "threads"])
@pytest.mark.parametrize("ending", [int, lambda: 1 / 0], ids=["returns", "raises"])
def test_a_step_that_hears_of_a_stop_counts_as_not_run(scheduler, ending, tmp_path, until):
    begun = tmp_path / "begun"

    def wait(n):
        if n == 2:
            begun.mkdir()  # a second try would fail here
            assert jf.stopping(60)
            return ending()
        return n

    out = jf.Workflow().values([1, 2]).then(wait).options(retries=1)
    run = out.start(scheduler, workers=1)
    until(begun.exists)
    run.stop()
    table = run.result(60)
    assert (table.values, table.stopped, len(table.errors)) == ([1], True, 0)
    begun.rmdir()
    assert out.plan().report["cached"].iloc[-1] == 1
    assert not jf.stopping()
