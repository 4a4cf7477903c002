"""Interrupts and stops at random moments. Nothing may hang, leak or be cached wrongly."""

import contextlib
import itertools
import os
import random
import signal
import sys
import threading
import time
import warnings

import pytest

import jupyflow as jf
from stress import flows
from stress.lengths import scaled

pytestmark = pytest.mark.usefixtures("no_thread_left")
either_kind = pytest.mark.parametrize("kind", ["batch", "streams"])


@pytest.fixture
def marks(tmp_path):
    return tmp_path


@pytest.fixture
def restless():
    """Has Python switch threads as often as it can."""
    before = sys.getswitchinterval()
    sys.setswitchinterval(1e-6)
    yield
    sys.setswitchinterval(before)


@contextlib.contextmanager
def interrupted_after(seconds):
    before = signal.signal(signal.SIGALRM, signal.default_int_handler)
    try:
        with contextlib.suppress(KeyboardInterrupt):
            signal.setitimer(signal.ITIMER_REAL, seconds)
            try:
                yield
            finally:
                signal.setitimer(signal.ITIMER_REAL, 0)
    finally:
        signal.signal(signal.SIGALRM, before)


def usual_seconds(kind, scheduler, marks):
    for salt in (-2, -1):  # the first warms up
        began = time.monotonic()
        flows.either(kind, salt, marks)[0].run(scheduler)
    return time.monotonic() - began


def patched():
    return sys.stdout, sys.stderr, warnings.showwarning


@pytest.mark.skipif(not hasattr(signal, "setitimer"), reason="this system has no timer signal")
@pytest.mark.filterwarnings("ignore::pytest.PytestUnraisableExceptionWarning")  # in a finalizer
@either_kind
def test_an_interrupt_at_any_moment_leaves_the_next_run_right(kind, scheduler, marks, until):
    seconds, before, moments = usual_seconds(kind, scheduler, marks), patched(), random.Random(1)
    for salt in range(scaled(16)):
        out, expected = flows.either(kind, salt, marks)
        with interrupted_after(moments.uniform(1e-4, seconds)):
            assert out.run(scheduler).values == expected
        until(lambda: patched() == before, 20)
        assert all(run.status != "running" for run in jf.runs())
        assert out.run(scheduler).values == expected


@either_kind
@pytest.mark.parametrize("stops", [1, 2])
def test_a_stop_at_any_moment_gives_right_rows_and_caches_no_others(kind, stops, scheduler, marks):
    seconds, moments = usual_seconds(kind, scheduler, marks), random.Random(stops)
    for salt in range(scaled(8)):
        out, expected = flows.either(kind, salt, marks)
        run = out.start(scheduler)
        for _ in range(stops):
            time.sleep(moments.uniform(0, seconds / stops))
            run.stop()
        table = run.result(120)
        assert table.stopped or table.values == expected
        if kind == "batch":
            assert all(row.value == expected[row.annotations["index"]] for row in table)
        elif stops == 1:
            assert not os.listdir(marks)
        assert out.run(scheduler).values == expected


@jf.node(live=True)
def counting():
    yield from itertools.count()


def tagged(item, tag):
    return item, tag


def retagged(items, tag):
    for item in items:
        yield *item, tag


def checked(items: jf.Stream):
    """Count the items, of which none may be lost or repeated, and none have an outdated tag."""
    before = -1, 0, 0
    for item in items:
        assert item[0] == before[0] + 1 and item[1] >= before[1] and item[2] >= before[2], before
        before = item
    return before[0] + 1


@pytest.mark.usefixtures("restless")
@pytest.mark.parametrize("stops", [1, 2])
def test_set_tap_and_stop_race_without_losing_an_item(stops):
    for seed in range(scaled(100)):
        chance, flow = random.Random(seed), jf.Workflow(cache=False)
        source = flow.add(counting)
        each = source.then(tagged, tag=0)
        block = each.then(retagged, tag=0)
        outs = block.then(checked), block.then(checked), each.then(len).take(chance.randrange(50))
        run, errors = flow.start(*outs[: chance.randint(1, 3)]), []

        def meddle(out, run=run, errors=errors):
            try:
                for tag in itertools.count():
                    tap = run.tap(out, keep=3)
                    run.set(out, tag=tag)
                    assert len(tap.drain()) <= 3 and all(g.items >= 0 for g in run.gauges.values())
                    tap.close()
                    time.sleep(0.0005)
            except Exception as error:
                errors += [error] * ("The run has ended" not in str(error))

        threads = [threading.Thread(target=meddle, args=[out]) for out in (each, block)]
        for thread in threads:
            thread.start()
        for _ in range(stops):
            time.sleep(chance.uniform(0, 0.15))
            run.stop()
        tables = run.result(120)
        for thread in threads:
            thread.join()
        assert not errors
        counts = {sum(tables[out.name].values) for out in outs[:2] if out.name in tables}
        assert stops == 2 or len(counts) == 1


@pytest.mark.usefixtures("restless")
def test_many_more_random_graphs_of_streams():
    from hypothesis import given, settings
    from hypothesis import strategies as st

    from tests.streams import test_random_graphs as graphs

    test = graphs.test_they_never_stall_and_equal_the_same_graph_on_lists.hypothesis.inner_test
    nodes = st.lists(graphs.NODES, min_size=3, max_size=20)

    @settings(max_examples=scaled(2000))
    @given(nodes, st.integers(1, 5), st.booleans(), st.data())
    def longer(nodes, room, eager, data):
        test(nodes, room, eager, data)

    longer()
