"""A node with outside state acts as in a plain loop, on every scheduler."""

import itertools
import os
import random
import threading
import time
from collections.abc import Iterator

import numpy as np
import pytest

import jupyflow as jf

TOTAL = 0
elsewhere = pytest.mark.parametrize("scheduler", ["processes", "cluster"], indirect=True)


def push(onto, item):
    onto += [item]


def accumulate(n):
    global TOTAL
    TOTAL += n
    return TOTAL


@pytest.mark.parametrize("cache", [False, True])
def test_a_changed_global_runs_in_order_and_is_never_cached(scheduler, cache, monkeypatch):
    out = jf.Workflow(cache=cache).values(range(300)).then(abs).then(accumulate).then(float)
    for _ in range(2):
        monkeypatch.setitem(globals(), "TOTAL", 0)
        table = out.run(scheduler)
        assert table.values == [*itertools.accumulate(range(300))]
        assert table.values[-1] == TOTAL
        assert "changes global `TOTAL`" in table.report.loc["accumulate", "why"]


def test_a_callable_that_counts_its_calls_is_outside_state(uncached, scheduler):
    class Counter:
        calls = 0

        def __call__(self, _):
            self.calls += 1
            return self.calls

    assert uncached.values(range(30)).then(Counter()).run(scheduler).values == [*range(1, 31)]


def test_a_changed_default_is_outside_state(uncached, scheduler):
    def step(n, seen=[]):  # noqa: B006
        seen.append(n)
        return len(seen)

    assert uncached.values(range(30)).then(step).run(scheduler).values == [*range(1, 31)]


@pytest.mark.parametrize("cache", [False, True])
def test_a_change_through_an_alias_is_found_as_it_runs(scheduler, cache):
    seen = []

    def step(n):
        push(seen, n)
        return len(seen)

    table = jf.Workflow(cache=cache).values(range(200)).then(step).then(float).run(scheduler)
    assert seen == [*range(200)]
    assert table.values == [*range(1, 201)]
    assert "changes closure `seen`" in table.report.loc["step", "why"]


@pytest.mark.parametrize("scheduler", ["serial", "processes", "auto", "cluster"], indirect=True)
@pytest.mark.parametrize("cache", [False, True])
def test_a_late_change_reaches_all_later_rows(scheduler, cache):
    seen = []

    def step(n):
        if n in (700, 1500):
            push(seen, n)
        return len(seen)

    out = jf.Workflow(cache=cache).values(range(2000)).then(step).then(float)
    for _ in range(2):
        seen.clear()
        assert out.run(scheduler).values == [0] * 700 + [1] * 800 + [2] * 500
        assert seen == [700, 1500]


@pytest.mark.parametrize("plainly", [True, False])
def test_two_nodes_share_a_variable_row_by_row(uncached, scheduler, plainly):
    seen = []
    note = (lambda n: seen.append(n)) if plainly else (lambda n: push(seen, n))
    table = uncached.values(range(50)).then(note).then(lambda _: len(seen)).run(scheduler)
    assert table.values == [*range(1, 51)]


def test_order_holds_when_inputs_arrive_out_of_order(uncached, scheduler):
    def uneven(n):
        time.sleep(0.05 * (n % 4 == 0))
        return n

    seen = []
    uncached.values(range(12)).then(uneven).then(lambda n: seen.append(n)).run(scheduler)
    assert seen == [*range(12)]


@pytest.mark.parametrize("module", [random, np.random], ids=["random", "numpy"])
def test_unseeded_draws_continue_the_kernels_sequence(uncached, scheduler, module):
    uncached.values([0]).then(abs).run(scheduler)  # until then, dask's own threads draw too
    module.seed(5)
    expected = [module.random() for _ in range(101)]
    module.seed(5)
    table = uncached.values(range(100)).then(abs).then(lambda _: module.random()).run(scheduler)
    assert [*table.values, module.random()] == expected
    source, before, drawing = map(bool, table.report["why"])
    # A cluster's threads share a generator, so one may be blamed for what another drew.
    assert drawing and not source and not (before and isinstance(scheduler, str))


@pytest.mark.parametrize("module", [random, np.random], ids=["random", "numpy"])
def test_seeding_first_is_no_outside_state(uncached, scheduler, module):
    def draw(n):
        module.seed(n)
        time.sleep(0.005)
        return module.random()

    uncached.values([0]).then(abs).run(scheduler)
    expected = [*map(draw, range(30))]
    module.seed(0)
    numbers = uncached.values(range(30))
    outs = numbers.then(draw), uncached.values([0.005] * 30).then(time.sleep)
    table, other = uncached.run(*outs, scheduler=scheduler).values()
    assert table.values == expected
    assert not table.report["why"].any()
    assert not other.report["why"].any()
    assert module.random() == expected[0]


def test_drawing_before_seeding_is_outside_state(uncached, scheduler):
    def draw(n):
        found = np.random.random()
        np.random.seed(n)
        return found

    np.random.seed(9)
    expected = [*map(draw, range(10))]
    np.random.seed(9)
    assert uncached.values(range(10)).then(draw).run(scheduler).values == expected


def test_steps_never_repeat_each_others_draws(uncached, scheduler):
    def draws(_, rng):
        return rng.random(), np.random.default_rng().random()

    out = uncached.values(range(100)).then(draws, rng=np.random.default_rng(1))
    found = np.array(out.run(scheduler).values)
    assert len(np.unique(found)) == 200
    assert out.where(index=7).run("serial").values[0][0] == found[7, 0]


def test_local_runs_on_the_callers_thread(uncached, scheduler):
    out = uncached.values(range(9)).then(lambda _: (os.getpid(), threading.get_ident()))
    table = out.options(local=True).run(scheduler)
    assert set(table.values) == {(os.getpid(), threading.get_ident())}
    assert "local=True" in table.report["why"].iloc[-1]


@elsewhere
def test_steps_that_wrote_files_are_not_repeated_unasked(uncached, scheduler, tmp_path):
    seen = []

    def step(n):
        push(seen, n)
        (tmp_path / str(n)).write_text("")

    out = uncached.values(range(5)).then(step)
    with pytest.raises(jf.RunError, match=r"flow\['step'\]\.options\(local=True\)"):
        out.run(scheduler)
    assert seen == []
    out.options(local=True).run(scheduler)
    assert seen == [*range(5)]


@elsewhere
def test_redoing_steps_does_not_repeat_another_nodes_changes(uncached, scheduler):
    calls, seen = [], []

    def late(n):
        if n == 40:
            time.sleep(0.3)
            push(seen, n)
        return len(seen)

    numbers = uncached.values(range(200)).then(lambda n: calls.append(n) or n)
    assert numbers.then(late).run(scheduler).values == [0] * 40 + [1] * 160
    assert calls == [*range(200)]


@elsewhere
def test_reading_a_variable_leaves_a_node_in_the_workers(uncached, scheduler):
    gains = {"gain": np.arange(3)}
    out = uncached.values(range(9)).then(lambda _: (os.getpid(), gains["gain"].sum()))
    assert os.getpid() not in dict(out.run(scheduler).values)


def test_what_a_package_draws_as_it_is_imported_is_not_the_steps(tmp_path, monkeypatch):
    (folder := tmp_path / "site-packages").mkdir()
    (folder / "draws_an_id.py").write_text("import random\nID = random.random()\n")
    monkeypatch.syspath_prepend(folder)

    def importing(n):
        import draws_an_id

        return n * bool(draws_an_id)

    assert jf.Workflow().values([1]).then(importing).run("serial").report.why.iloc[1] == "first run"


def test_state_that_shows_after_threads_overlapped_is_an_error(uncached, until):
    seen = []

    def step(n):
        time.sleep(0.3 if n == 0 else 0)  # for longer than threads wait for a first step
        push(seen, n)

    out = uncached.values(range(4)).then(step)
    with pytest.raises(jf.RunError, match=r"out of order.*\n.*options\(local=True\)"):
        out.run("threads", workers=2)
    until(lambda: 0 in seen)
    seen.clear()
    out.options(local=True).run("threads", workers=2)
    assert seen == [*range(4)]


@pytest.mark.parametrize("counts", ["source", "its input"])
def test_outside_state_is_not_changed_twice_for_an_unforeseen_generator(uncached, counts):
    makers, seen = {"range": lambda n: (i for i in range(n))}, []

    def noted(n):
        seen.append(n)
        return n

    def source(n):
        return makers["range"](n)

    def noting_source(n):
        return makers["range"](noted(n))

    func, rows = noting_source, uncached.values([2, 3])
    if counts == "its input":
        func, rows = source, rows.then(noted)
    with pytest.raises(jf.RunError, match=r"gave a generator.*outside state\.\n.*-> Iterator"):
        rows.then(func).options(local=True).run()
    assert seen == [2]
    func.__annotations__["return"] = Iterator
    seen.clear()
    assert (rows.then(func).run().values, seen) == ([[0, 1], [0, 1, 2]], [2, 3])
