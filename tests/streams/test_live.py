"""Live sources, stopping, watching and setting."""

import itertools
import queue
import subprocess
import sys
import threading

import pytest

import jupyflow as jf
from jupyflow.nodes import stream

pytestmark = pytest.mark.usefixtures("no_thread_left")


@jf.node(live=True)
def ticks(step=1):
    for n in itertools.count(0, step):
        yield n
        if jf.stopping(0.001):
            return


def total(items: jf.Stream):
    return sum(items)


def passed_on(run, name, count=3):
    return name in run.gauges and run.gauges[name].items >= count


@pytest.fixture
def fed(uncached):
    """A live stream, and a function that gives it items. None ends it."""
    waiting = queue.SimpleQueue()

    @jf.node(live=True)
    def source():
        yield from iter(waiting.get, None)

    return uncached.add(source), lambda *items: [waiting.put(item) for item in items]


def test_live_pipelines_all_run_at_once_in_the_kernel(uncached, scheduler):
    barrier = threading.Barrier(5)

    @jf.node(live=True)
    def device(n):
        barrier.wait(60)
        yield n

    assert uncached.values(range(5)).then(device).run(scheduler).values == [[n] for n in range(5)]


def test_a_live_output_keeps_its_last_items_and_says_so(uncached):
    @jf.node(live=True)
    def device():
        yield from range(1500)

    items = uncached.add(device)
    table = items.then(abs).run()
    assert table.values == [list(range(500, 1500))]
    assert "not the 500 before" in repr(table)
    assert items.take(1200).run().values == [list(range(1200))]
    assert items.collect().then(len).run().values == [1500]
    assert items.options(keep=2).then(abs).run().values == [[1498, 1499]]


def test_after_a_stop_the_result_holds_what_got_through(until):
    closed = []

    @jf.node(live=True)
    def device():
        try:
            for n in itertools.count():
                yield n
                closed[:] = [n]
        finally:
            closed.append("closed")

    def in_tens(items):
        while ten := list(itertools.islice(items, 10)):
            yield len(ten)

    flow = jf.Workflow()
    items = flow.add(device)
    counted = items.then(in_tens).then(total).then(str)
    run = flow.start(counted, items.take(5).split("i").group().then(sum), items.collect())
    until(lambda: passed_on(run, "in_tens"))
    run.stop()
    tables = run.result(60)
    (got,) = tables["collect"].values
    assert got == list(range(len(got))) and closed[-1] == "closed"
    assert tables["str"].values == [str(len(got))] and tables["sum"].values == [10]
    assert tables["str"].stopped and run.status == "stopped"


def test_a_stop_reaches_pipelines_on_every_scheduler(scheduler, until, tmp_path):
    def source(folder):
        try:
            for n in itertools.count():
                (folder / "began").touch()
                yield n
        finally:
            (folder / "closed").touch()

    out = jf.Workflow().values([tmp_path]).then(source).then(total)
    for _ in range(2):  # and nothing of it is cached
        run = out.start(scheduler)
        until((tmp_path / "began").exists)
        run.stop()
        assert len(run.result(60)) == 1 and run.result().stopped
        (tmp_path / "closed").unlink()
        (tmp_path / "began").unlink()


def test_a_block_may_give_up_its_item_at_a_stop_and_at_no_other_time(uncached, until):
    def slow(n):
        if n == 100:
            jf.stopping(seconds)
            raise InterruptedError
        return n

    out, seconds = uncached.add(lambda: (n for n in itertools.count())).then(slow), 60
    run = out.start("serial")
    until(lambda: passed_on(run, "slow", 100))
    run.stop()
    assert run.result(60).values == [list(range(100))]
    seconds = 0
    with pytest.raises(jf.RunError, match="InterruptedError"):
        out.run("serial")


def test_a_stop_starts_no_more_pipelines(uncached, until):
    def endless(_):
        yield from itertools.count()

    run = uncached.values(range(50)).then(endless).then(total).start("serial")
    until(lambda: passed_on(run, "endless"))
    run.stop()
    assert len(run.result(60)) == 1


def test_a_stop_does_not_wait_for_a_silent_device(fed, until):
    items, feed = fed
    run = items.start()
    feed(1, 2, 3)
    until(lambda: passed_on(run, "source"))
    run.stop()
    assert run.result(60).values == [[1, 2, 3]]
    assert "jf.stopping" in run.logs.text[0]
    feed(None)


def test_a_stopped_source_has_returned_nothing(uncached, until):
    @jf.node(streams="items", outputs="count")
    def source():
        yield from itertools.count()
        return 0

    made = uncached.add(source)
    run = uncached.start(made["count"].then(str), made["items"].take(1))
    until(lambda: passed_on(run, "source"))
    run.stop()
    assert [table.values for table in run.result(60).values()] == [[], [[0]]]


def test_a_recording_outlasts_a_failed_analysis_which_is_told_at_once(fed, until, tmp_path, capsys):
    def analysis(items):
        yield from (1 / n for n in items)

    items, feed = fed
    failing = items.then(analysis).options(retries=1).then(abs)
    run = items.flow.start(failing, items.write(tmp_path / "a.jsonl"))
    feed(1, 0)
    until(lambda: "analysis" in run.nodes and run.nodes["analysis"].failed)
    assert "ZeroDivisionError" in run.gauges["abs"].error and not run.gauges["source"].error
    feed(2, 3, None)
    with pytest.raises(jf.RunError, match="'analysis' failed in 1 of 1") as raised:
        run.result(60)
    (path,) = raised.value.partial["write"].values
    assert list(jf.replay(path)) == [1, 0, 2, 3] and run.nodes["analysis"].failed == 1
    assert "'analysis' failed: ZeroDivisionError" in capsys.readouterr().err


def test_a_live_pipeline_ends_when_no_result_is_left_to_be_made(uncached):
    items = uncached.add(ticks)
    failing = items.then(lambda n: 1 / (n - 20))
    for outs in (
        [failing],
        [failing, items.take(50)],
        [failing.then(max, items.take(3).then(total))],
    ):
        with pytest.raises(jf.RunError, match="ZeroDivisionError"):
            uncached.run(*outs)
    with pytest.raises(jf.RunError, match="ZeroDivisionError"):
        uncached.run(failing, items.collect(), errors="stop")


@pytest.mark.filterwarnings("ignore:.*starts only when")
@pytest.mark.parametrize("through_group", [False, True])
def test_a_live_reader_that_waits_beyond_the_disks_room_fails_alone(
    uncached, monkeypatch, through_group
):
    monkeypatch.setenv("JUPYFLOW_SPILL_SIZE", "2 MB")

    @jf.node(live=True)
    def camera(frames):
        yield from (bytes(1_000_000) for _ in range(frames))

    def waiting(frames):
        items = uncached.add(camera, frames)
        size = items.then(len).then(total)
        size = size.group().then(sum) if through_group else size
        return items, items.then(lambda item, size: size, size)

    items, out = waiting(40)
    with pytest.raises(jf.RunError, match="JUPYFLOW_SPILL_SIZE") as raised:
        uncached.run(out, items.then(len).then(total).named("kept"))
    assert raised.value.partial["kept"].values == [40_000_000]
    if not through_group:
        with pytest.raises(jf.RunError, match="JUPYFLOW_SPILL_SIZE"):
            waiting(10**12)[1].run()


def test_batches_go_on_beside_a_live_pipeline(uncached, until):
    summed = uncached.values([[1, 2], [3]]).split("i").group().then(sum)
    run = uncached.start(summed, uncached.add(ticks))
    until(lambda: "sum" in run.nodes and run.nodes["sum"].computed)
    run.stop()
    assert run.result(60)["sum"].values == [6]


def test_a_live_pipeline_can_be_isolated(uncached, until, tmp_path):
    out = uncached.values([1, 2, 3]).then(ticks).options(isolate=True)
    run = out.then(lambda n, step: (tmp_path / str(step)).touch(), jf.expr("index")).start()
    until(lambda: len(list(tmp_path.iterdir())) == 3)
    run.stop()
    assert len(run.result(60)) == 3


def test_nothing_that_hangs_on_a_live_stream_is_cached():
    out = jf.Workflow().values([1]).then(ticks).take(3).then(total).then(str)
    out.run()
    report = out.run().report
    assert report.cached.sum() == 0 and "live" in report.why["str"]


def test_set_changes_a_per_item_function_from_its_next_item(fed, until):
    items, feed = fed
    out = items.then(lambda n, shift, by=1: by * n + shift, 0)
    run = out.start()
    feed(*range(500))
    until(lambda: passed_on(run, "lambda", 500))
    run.set(out, shift=1)
    run.set("lambda", by=-1)
    feed(7, None)
    assert run.result(60).values == [[*range(500), -6]]
    assert run.gauges["lambda"].items == 501


def test_set_calls_a_generator_again_on_the_rest_of_its_input(fed, until):
    def batches(items, size):
        while batch := list(itertools.islice(items, size)):
            yield batch

    items, feed = fed
    out = items.then(batches, size=2)
    run = out.start()
    feed(0, 1, 2, 3)
    until(lambda: passed_on(run, "batches", 2))
    run.set(out, size=3)
    feed(4, 5, 6, 7, None)
    assert run.result(60).values == [[[0, 1], [2, 3], [4, 5, 6], [7]]]


def test_set_keeps_zipped_streams_in_step_and_loses_no_item(uncached, until):
    def paired(a, b, tag):
        first = next(a), next(b)
        for pair in itertools.chain([first], zip(a, b)):  # noqa: B905
            yield tag, *pair

    items = uncached.add(ticks)
    out = items.then(paired, items, tag=0).options(keep=10**6)
    run = out.start()
    for tag in range(1, 6):
        seen = run.gauges["paired"].items if "paired" in run.gauges else 0
        until(lambda: passed_on(run, "paired", seen + 3))  # noqa: B023
        run.set(out, tag=tag)
    run.stop()
    (got,) = run.result(60).values
    assert [(a, b) for _, a, b in got] == [(n, n) for n in range(len(got))]
    assert {tag for tag, _, _ in got} >= {0, 1, 2, 3, 4}


def test_set_refuses_to_replay_a_source_that_is_not_live(uncached):
    def counting(step):
        yield from itertools.count(0, step)

    out = uncached.add(counting, step=1)
    run = out.then(total).start()
    with pytest.raises(jf.GraphError, match="twice"):
        run.set(out, step=2)


def test_set_starts_a_live_source_anew(uncached, until):
    out = uncached.add(ticks, step=1)
    run = out.filter(lambda n: n < 0).take(2).start()
    until(lambda: passed_on(run, "ticks"))
    run.set(out, step=-1)
    assert run.result(60).values == [[-1, -2]]


@pytest.mark.parametrize("scheduler", ["processes", "cluster"], indirect=True)
def test_set_reaches_a_worker_and_its_result_is_not_cached(scheduler, until, tmp_path):
    def source(path):
        path.touch()
        yield from itertools.count(1)

    signed = jf.Workflow().values([tmp_path / "began"]).then(source).then(lambda n, by: n * by, 1)
    run = signed.filter(lambda n: n < 0).take(1).collect().start(scheduler)
    until((tmp_path / "began").exists)
    run.set(signed, by=-1)
    assert len(run.result(60).values[0]) == 1
    assert "was set while it ran" in run.result().report.why["source"]


def test_set_and_tap_refuse_what_cannot_work(fed):
    items, feed = fed
    swept = items.then(pow, exp=jf.sweep(1, 2))
    summed = swept.then(total)
    run = summed.start()
    for call, message in [
        (lambda: run.set(swept, ex=1), "no parameter 'ex'"),
        (lambda: run.set(swept, exp=1), "wired or swept"),
        (lambda: run.set(summed, items=1), "neither a generator"),
        (lambda: run.tap(summed), "not a stream"),
        (lambda: run.tap(items.then(abs)), "no part of this run"),
    ]:
        with pytest.raises(jf.GraphError, match=message):
            call()
    feed(None)
    run.result(60)
    with pytest.raises(jf.GraphError, match="has ended"):
        run.set(swept, mod=1)


def test_a_tap_has_the_newest_items_of_its_rows_and_holds_nothing_back(fed):
    items, feed = fed
    powers = items.then(pow, exp=jf.sweep(1, 2))
    squares = powers.where(exp=[2])
    run = items.flow.start(squares.then(total), powers.then(total))
    tap = run.tap(squares, keep=2)
    feed(*range(5000), None)
    run.result(60)
    assert tap.drain() == [("#exp=2", 4998**2), ("#exp=2", 4999**2)]
    assert tap.ended and tap.gauge.items == 5000 and not tap.drain()
    assert {name: gauge.items for name, gauge in run.gauges.items()} == {
        "source": 5000,
        "pow": 10_000,
        "where": 5000,
    }


def test_python_exits_during_a_live_run_and_closes_its_source():
    script = """if True:
        import itertools, os, time, jupyflow as jf
        @jf.node(live=True)
        def device():
            try:
                yield from itertools.count()
            finally:
                os.write(1, b"closed")
        run = jf.Workflow().add(device).start()
        while not any(gauge.items for gauge in run.gauges.values()):
            time.sleep(0.01)
    """
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, timeout=120)
    assert (done.returncode, done.stdout, done.stderr) == (0, b"closed", b"")


def test_set_refuses_a_value_beyond_a_parameters_limits(fed):
    items, feed = fed
    out = items.then(stream.running_mean, size=2)
    run = out.start()
    with pytest.raises(jf.GraphError, match=r"size=0: it should be greater"):
        run.set(out, size=0)
    feed(2, 4, None)
    assert run.result(60).values == [[2, 3]]


@pytest.mark.filterwarnings("error")
def test_a_block_that_waits_for_the_end_of_its_live_stream_is_warned_of(uncached):
    items = uncached.add(ticks)
    for level in (items.collect().then(max), items.take(3).group().then(len)):
        with pytest.raises(UserWarning, match="starts only when its live stream"):
            items.then(max, level).take(1).run()
    assert items.then(max, items.take(3).collect().then(max)).take(1).run().values == [[2]]
