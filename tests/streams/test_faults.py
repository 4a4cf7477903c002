"""The ways in which streams go wrong in other tools."""

import contextlib
import ctypes
import itertools
import sqlite3
import threading
import time

import numpy as np
import pytest
import xarray as xr

import jupyflow as jf
from jupyflow.streams import buffers

pytestmark = pytest.mark.usefixtures("no_thread_left")


def count(n):
    yield from range(n)


def total(items: jf.Stream):
    return sum(items)


def passed(items):
    yield from items


def _ends_in_generator(items):
    for item in items:
        yield next(iter([])) if item == 300 else item


def _ends_in_sink(items: jf.Stream):
    while True:
        next(items)


@pytest.mark.parametrize(
    "add",
    [
        lambda out: out.then(lambda n: next(iter([])) if n == 300 else n),
        lambda out: out.then(lambda n: next(iter([])) if n == 0 else n),
        lambda out: out.then(lambda a, b: next(iter([])), out),
        lambda out: out.filter(lambda n: next(iter([]))),
        lambda out: out.then(_ends_in_generator),
        lambda out: out.then(_ends_in_sink),
    ],
)
def test_stop_iteration_in_a_function_is_an_error(uncached, add):
    with pytest.raises(jf.RunError, match=r"'culprit' failed(.|\n)*StopIteration"):
        add(uncached.add(count, 1000)).named("culprit").then(lambda n: n).run()


@pytest.mark.parametrize("caught", [Exception, BaseException])
@pytest.mark.parametrize("in_sink", [False, True])
def test_a_block_cannot_turn_an_error_into_a_short_stream(uncached, caught, in_sink):
    def careless(items):
        try:
            yield from items
        except caught:
            yield -1

    def sink(items: jf.Stream):
        return list(careless(items))

    out = uncached.add(count, 1000).then(lambda n: 1 // (n - 500)).named("divide")
    table = out.then(sink if in_sink else careless).run(errors="keep")
    assert not table.values
    assert table.errors.node.tolist() == ["divide"]


def test_a_failure_names_the_block_and_row_and_spares_the_rest(uncached, scheduler):
    def inverse(n, shift):
        return 1 / (n - shift)

    items = uncached.values({"a": 400, "b": 3}, key="subject").then(count).then(abs)
    out = items.then(inverse, shift=jf.sweep(-1, 300)).then(abs).then(total)
    with pytest.raises(jf.RunError, match=r"'inverse' failed in 1 of 4(.|\n)*#subject=a") as raised:
        out.run(scheduler)
    assert "return 1 / (n - shift)" in str(raised.value)
    assert "streams" not in str(raised.value).replace("tests/streams", "")
    assert len(raised.value.partial) == 3


@pytest.mark.parametrize("culprit", range(4))
def test_an_error_closes_every_generator(uncached, culprit):
    closed = []

    def block(items=None, *, number):
        try:
            for item in itertools.count() if items is None else items:
                if number == culprit and item == 50:
                    raise ValueError
                yield item
        finally:
            closed.append(number)

    middle = uncached.add(block, number=0).then(block, number=1)
    out = uncached.add(max, middle.then(block, number=2), middle.then(block, number=3))
    with pytest.raises(jf.RunError, match="ValueError"):
        out.run()
    assert sorted(closed) == [0, 1, 2, 3]


def test_an_error_in_finally_is_reported(uncached):
    def source():
        try:
            yield from itertools.count()
        finally:
            raise OSError("not flushed")

    with pytest.raises(jf.RunError, match="not flushed"):
        uncached.add(source).take(1).run()


def test_an_error_beyond_what_is_taken_is_none(uncached):
    @jf.node(live=True)
    def source():
        yield from range(3)
        raise ValueError

    assert uncached.add(source).take(3).run().values == [[0, 1, 2]]


def test_an_interrupt_closes_every_generator(uncached):
    closed = []

    def source():
        try:
            yield from itertools.count()
        finally:
            closed.append(True)

    def interrupted(n):
        if n == 100:
            raise KeyboardInterrupt

    items = uncached.add(source)
    with pytest.raises(KeyboardInterrupt):
        uncached.run(items.then(total), items.then(interrupted))
    assert closed == [True]


@pytest.mark.parametrize(("size", "most"), [(1, buffers.MOST_ITEMS), (1_000_000, 5)])
def test_a_slow_sink_holds_an_endless_source_back(uncached, size, most):
    made, ahead = [0], []

    @jf.node(live=True)
    def source():
        while True:
            made[0] += 1
            yield np.zeros(size)

    def slow(items: jf.Stream):
        for seen, _ in enumerate(itertools.islice(items, 40), 1):
            time.sleep(0.002)
            ahead.append(made[0] - seen)

    uncached.add(source).then(slow).run()
    assert max(ahead) <= most


def test_dropping_is_asked_for_and_counted(uncached):
    done = threading.Event()

    def source():
        yield from range(1000)
        done.set()

    def slow(n):
        assert done.wait(60)
        return n

    table = uncached.add(source).then(slow).options(overflow="drop oldest").run()
    (got,) = table.values
    assert got == sorted(got) and got[-1] == 999 and len(got) < 100
    assert table.report.dropped["slow"] == 1000 - len(got)
    assert f"dropped {1000 - len(got)} items" in repr(table)


def test_each_branch_sees_every_item_when_one_stops_early_and_they_rejoin(uncached):
    def rejoin(head, rest, late):
        yield sum(rest), sum(head), sum(late)

    items = uncached.add(count, 20_000)
    out = uncached.add(rejoin, items.take(5), items.then(passed), items.then(abs))
    assert out.run().values == [[(199_990_000, 10, 199_990_000)]]


@pytest.mark.parametrize(
    ("wrap", "first"),
    [
        (lambda a: a, lambda item: item[0]),
        (lambda a: a[:], lambda item: item[0]),
        (lambda a: {"x": [a]}, lambda item: item["x"][0][0]),
        (lambda a: jf.Row(a, n=1), lambda item: item[0]),
    ],
)
def test_items_are_seen_as_they_were_yielded(uncached, wrap, first):
    def source():
        buffer = np.zeros(2, int)
        for n in range(100):
            buffer[:] = n
            yield wrap(buffer)

    items = uncached.add(source)
    for table in (items.run(), *uncached.run(items, items.then(passed)).values()):
        assert [first(item) for item in table.values[0]] == list(range(100))


def test_a_data_array_is_seen_as_it_was_yielded_with_its_coordinates(uncached):
    def chunk(data, times, marks):
        coords = {"time": times, "mark": ("time", marks)}
        return xr.DataArray(data, coords, "time", "eeg", {"units": ["µV"]})

    def source():
        data, times, marks = np.zeros((3, 2))
        for data[:] in range(5):
            times[:] = marks[:] = data + np.arange(2)
            yield chunk(data, times, marks)

    def spoil(item):
        item.attrs["units"].clear()
        item.time.attrs["spoilt"] = True
        item["time"] = item.time + 1
        item.mark.values[:] = item[:] = -1
        with contextlib.suppress(ValueError):
            item.time.values[:] = -1

    items = uncached.add(source)
    (got,) = uncached.run(items, items.then(spoil))["source"].values
    for n, item in enumerate(got):
        xr.testing.assert_identical(item, chunk([n, n], [n, n + 1.0], [n, n + 1.0]))


def test_a_reused_list_is_seen_as_it_was_yielded(uncached):
    def source():
        box = [0]
        for box[0] in range(500):
            yield box

    assert uncached.add(source).run().values == [[[n] for n in range(500)]]


def test_a_change_in_place_shows_nowhere_else(uncached):
    mine = np.zeros(2)

    def bump(item):
        item += 1
        return item

    items = uncached.add(count, 50).then(lambda _: mine)
    outs = items.then(bump).then(bump), items.filter(lambda item: bump(item).all()), items
    assert [np.unique(t.values).tolist() for t in uncached.run(*outs).values()] == [[2], [0], [0]]
    assert items.then(bump).run() and not mine.any()


def test_cheap_blocks_share_a_thread(uncached):
    def note(items):
        for threads in items:
            yield (*threads, threading.get_ident())

    out = uncached.add(count, 100).then(lambda _: ()).then(note).then(note).then(note)
    assert {len(set(threads)) for threads in out.run().values[0][:2]} == {1}


@pytest.mark.parametrize("generators", [False, True])
def test_slow_blocks_overlap(uncached, generators):
    def slow(spans):
        began = time.perf_counter()
        time.sleep(0.02)
        return (*spans, (began, time.perf_counter()))

    def block(items):
        yield from map(slow, items)

    out = uncached.add(count, 10).then(lambda _: ())
    for _ in range(3):
        out = out.then(block if generators else slow)
    (items,) = out.run().values
    for stage in (0, 1):
        assert any(b[stage][0] < a[stage + 1][1] for a, b in itertools.pairwise(items))


def test_an_item_moves_on_before_the_next_exists(uncached):
    seen = threading.Semaphore(0)

    def source():
        for n in range(30):
            yield n
            assert seen.acquire(timeout=60)

    items = uncached.add(source)
    tables = uncached.run(items.then(passed).then(lambda _: seen.release()), items)
    assert tables["source"].values == [list(range(30))]


def _from_sqlite():
    for (n,) in sqlite3.connect(":memory:").execute("values (1), (2), (3), (4)"):
        time.sleep(0.01)
        yield n


def _under_errstate():
    with np.errstate(divide="ignore"):
        for n in range(1, 5):
            time.sleep(0.01)
            yield n


@pytest.mark.parametrize("source", [_from_sqlite, _under_errstate])
def test_a_block_that_is_bound_to_its_thread_stays_there(uncached, source):
    out = uncached.add(source).then(lambda n: time.sleep(0.01) or n)
    assert out.run().values == [[1, 2, 3, 4]]


def test_a_native_crash_fails_its_pipeline_alone(uncached):
    def native(n):
        return ctypes.string_at(0) if n == 2 else n

    out = uncached.values([2, 3, 1]).then(count).then(native).then(passed).options(isolate=True)
    table = out.then(total).run(errors="keep")
    assert table.values == [1, 0]
    assert table.errors[["node", "index"]].to_numpy().tolist() == [["native", 1]]


def test_a_timeout_holds_for_the_pipeline(uncached):
    def stuck():
        yield 1
        time.sleep(600)

    with pytest.raises(jf.RunError, match=r"'stuck' failed(.|\n)*timeout"):
        uncached.add(stuck).options(timeout=0.3).then(total).run()


def test_a_pipeline_cannot_be_both_local_and_isolated(uncached):
    with pytest.raises(jf.GraphError, match="streams join"):
        uncached.add(count, 1).options(local=True).then(abs).options(isolate=True).run()


def test_retries_repeat_an_item_or_a_whole_generator(uncached):
    failures = {"item": [1, 1], "source": [2]}

    def stumble(n, what):
        if n in failures[what]:
            failures[what].remove(n)
            raise OSError
        return n

    def source():
        yield from (stumble(n, "source") for n in range(4))

    out = uncached.add(source).options(retries=1).then(stumble, "item").options(retries=2)
    assert out.run().values == [[0, 1, 2, 3]]


def test_a_block_with_outside_state_acts_in_the_kernel(scheduler):
    seen = []
    out = jf.Workflow().values([2, 3]).then(count).then(lambda n: seen.append(n))
    out.run(scheduler)
    out.run(scheduler)
    assert seen == [0, 1, 0, 1, 2] * 2
