"""Blocks that yield and return, and streams that must wait for a value."""

import itertools
import threading
from collections import Counter

import numpy as np
import pytest

import jupyflow as jf
from jupyflow.streams import buffers, spilling


@jf.node(streams=("pets",), outputs=("commonest",))
def shelter(kinds):
    yield from enumerate(kinds)
    return Counter(kinds).most_common(1)[0][0]


def of_kind(a, b, kind):
    yield from (pet for pet in itertools.chain(a, b) if pet[1] == kind)


def count(n):
    yield from range(n)


def total(items: jf.Stream):
    return sum(items)


@pytest.fixture
def tiny(monkeypatch):
    monkeypatch.setattr(buffers, "MOST_ITEMS", 4)
    monkeypatch.setattr(spilling, "PAGE", 200)


def test_a_block_waits_for_the_value_that_its_source_returns(scheduler):
    flow = jf.Workflow()
    a, b = (flow.values([kinds]).then(shelter) for kinds in ("cdc" * 5000, "ddc"))
    cats = flow.add(of_kind, a["pets"], b["pets"], kind=a["commonest"].then(str.lower))
    for _ in range(2):
        tables = flow.run(cats, b["commonest"], scheduler=scheduler)
        assert tables["of_kind"].values == [
            [(n, "c") for n in range(15000) if n % 3 != 1] + [(2, "c")]
        ]
        assert tables["shelter_2.commonest"].values == ["d"]
    assert tables["of_kind"].report.computed.sum() == 0


def test_several_streams_are_told_apart_by_name(uncached, tiny):
    @jf.node(streams=("even", "odd"), outputs=("count", "last"))
    def deal(n):
        for i in range(n):
            yield "odd" if i % 2 else "even", jf.Row(i, half=i // 2)
        return n, jf.Row(n - 1, done=True).value

    def one_then_other(a: jf.Stream, b: jf.Stream):
        return [*b, *a]

    dealt = uncached.add(deal, 100)
    both = uncached.add(one_then_other, dealt["even"], dealt["odd"])
    tables = uncached.run(both, dealt["last"], dealt["odd"].take(2).split("i"))
    assert tables["one_then_other"].values == [[*range(1, 100, 2), *range(0, 100, 2)]]
    assert tables["deal.last"].values == [99]
    assert tables["split"][1] == jf.Row(3, i=1, half=1)


@pytest.mark.parametrize(
    ("item", "message"), [(3, "yield .name, item"), (("c", 1), "no stream 'c'")]
)
def test_an_item_for_no_stream_is_an_error(uncached, item, message):
    @jf.node(streams=("a", "b"))
    def deal():
        yield item

    with pytest.raises(jf.RunError, match=message):
        uncached.add(deal)["a"].run()


def test_a_returned_row_annotates_its_output(uncached):
    @jf.node(streams="items", outputs="count")
    def source():
        yield 1
        return jf.Row(1, state="whole")

    assert uncached.add(source)["count"].where(state="whole").run()[0] == jf.Row(1, state="whole")


def test_an_endless_stream_is_calibrated_on_its_own_start(uncached):
    def endless():
        yield from itertools.count(1)

    items = uncached.add(endless)
    level = items.take(100).then(total).then(float)
    assert items.then(lambda x, level: level * x, level).take(2).run().values == [[5050, 10100]]


def test_streams_wait_on_disk_for_a_value_of_all_rows(scheduler, tmp_path):
    def frames(n, folder):
        with open(folder / f"{n}.log", "x"):
            yield from (np.full(100_000, n + i) for i in range(n))

    def peak(items: jf.Stream):
        return max(int(item[0]) for item in items)

    flow = jf.Workflow(cache=False)
    items = flow.values([3, 5]).then(frames, folder=tmp_path)
    highest = items.then(peak).group().then(max)
    out = items.then(lambda frame, top: top - int(frame[-1]), highest)
    assert out.run(scheduler).values == [[6, 5, 4], [4, 3, 2, 1, 0]]


def test_an_endless_stream_starts_only_when_its_model_is_known(uncached):
    def endless():
        yield from itertools.count()

    model = uncached.values([3, 4]).then(count).split("i").group().then(sum)
    applied = uncached.add(endless).then(lambda x, model: x + model, model)
    assert applied.take(2).run().values == [[9, 10]]


@pytest.mark.parametrize("through_group", [False, True])
def test_spilling_stops_at_its_limit(uncached, monkeypatch, through_group):
    monkeypatch.setenv("JUPYFLOW_SPILL_SIZE", "5 MB")

    def endless():
        while True:
            yield np.zeros(100_000)

    def counted(items: jf.Stream):
        return sum(1 for _ in items)

    items = uncached.add(endless)
    size = items.then(counted)
    size = size.group().then(sum) if through_group else size
    with pytest.raises(jf.RunError, match="JUPYFLOW_SPILL_SIZE"):
        items.then(np.add, size).run()


def test_items_that_cannot_be_pickled_wait_in_memory(uncached, tiny):
    def locks():
        for n in range(50):
            yield n, threading.Lock()

    def counted(items: jf.Stream):
        return sum(1 for _ in items)

    items = uncached.add(locks)
    out = items.then(lambda item, n: item[0] + n, items.then(counted))
    assert out.run().values == [list(range(50, 100))]


def test_merge_gives_items_as_they_arrive(uncached):
    turns = {"a": threading.Semaphore(0), "b": threading.Semaphore(1)}

    def source(name):
        for n in range(3):
            assert turns[name].acquire(timeout=60)
            yield n

    def merged(a, b):
        for name, item in jf.merge(a=a, b=(n for n in b)):
            turns["a" if name == "b" else "b"].release()
            yield f"{name}{item}"

    out = uncached.add(merged, uncached.add(source, "a"), uncached.add(source, "b"))
    assert out.run().values == [["b0", "a0", "b1", "a1", "b2", "a2"]]


def test_merge_works_outside_a_run_and_passes_errors_on():
    def failing():
        yield 1
        raise KeyError("gone")

    assert sorted(jf.merge(a="xy", b=count(1))) == [("a", "x"), ("a", "y"), ("b", 0)]
    with pytest.raises(KeyError, match="gone"):
        list(jf.merge(a=itertools.count(), b=failing()))
