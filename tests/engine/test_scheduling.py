"""Where and when steps run: overlap, the choice of "auto", and one table from all schedulers."""

import graphlib
import itertools
import os
import random

import numpy as np
import pytest
from dask.callbacks import Callback
from hypothesis import given, settings
from hypothesis import strategies as st

import jupyflow as jf
from jupyflow.engine.fusing import Stretch, fuse

parallel = pytest.mark.parametrize(
    "scheduler", ["threads", "processes", "cluster", "thread-cluster"], indirect=True
)


@pytest.mark.parametrize(
    "scheduler", ["threads", "processes", "auto", "cluster", "thread-cluster"], indirect=True
)
def test_independent_branches_overlap(uncached, scheduler, tmp_path, until):
    def meet(_, own, other):
        (tmp_path / own).touch()
        until((tmp_path / other).exists)
        return own

    one = uncached.values([0]).then(abs)
    outs = one.then(meet, "a", "b"), one.then(meet, "b", "a")
    tables = uncached.run(*outs, scheduler=scheduler, workers=2)
    assert [table.values for table in tables.values()] == [["a"], ["b"]]


@parallel
@pytest.mark.parametrize("between", ["nothing", "filter", "split", "annotations", "group"])
def test_a_row_reaches_the_end_while_another_is_at_the_start(
    uncached, scheduler, tmp_path, until, between
):
    def first(n):
        until(lambda: n == 0 or (tmp_path / "through").exists())
        return [n]

    def last(_):
        (tmp_path / "through").touch()

    rows = uncached.values(range(2)).then(first)
    rows = {
        "nothing": lambda: rows,
        "filter": lambda: rows.filter(len),
        "split": lambda: rows.split("piece"),
        "annotations": lambda: rows.then(lambda v: jf.Row(v, size=len(v))).where(size=1),
        "group": lambda: rows.group(by="index"),
    }[between]()
    assert len(rows.then(last).run(scheduler, workers=2)) == 2


def test_auto_keeps_short_work_in_the_kernel(uncached):
    out = uncached.values(range(3)).then(lambda _: os.getpid())
    # A busy machine can make any one run look slow.
    assert any(out.run().values == [os.getpid()] * 3 for _ in range(10))


def test_auto_sends_a_few_slow_steps_to_the_pool(uncached, tmp_path, until):
    def step(n):
        (tmp_path / str(n)).touch()
        until((tmp_path / "1").exists)
        return os.getpid()

    assert len(set(uncached.values(range(2)).then(step).run(workers=2).values)) == 2


def test_auto_uses_an_active_client(uncached, clusters):
    client = clusters("processes")
    with client.as_current():
        pids = uncached.values(range(3)).then(lambda _: os.getpid()).run().values
    assert set(pids) <= set(client.run(os.getpid).values())


def test_a_closed_client_is_refused(uncached, clusters):
    import distributed

    client = distributed.Client(clusters("threads").cluster, set_as_default=False)
    client.close()
    with pytest.raises(jf.GraphError, match="closed"):
        uncached.values([1]).then(abs).run(client)


@pytest.mark.parametrize("inner", ["auto", "threads"])
def test_a_step_may_run_a_workflow(uncached, scheduler, inner):
    def total(n):
        print("outer")
        rows = jf.Workflow(cache=False).values(range(n)).then(lambda k: print(k) or k).run(inner)
        return sum(rows.values), len(rows.logs)

    table = uncached.values([3, 4]).then(total).run(scheduler)
    assert table.values == [(3, 3), (6, 4)]
    assert list(table.logs["text"]) == ["outer\n"] * 2
    assert not table.report["why"].any()


def test_an_empty_table_is_a_result(uncached, scheduler):
    assert uncached.values([1, 2]).filter(lambda n: n > 5).then(abs).run(scheduler).values == []


def mixed(a, b=1, k=0):
    return int(np.sum(a) * 3 + np.sum(b) + k) % 101


def risky(a):
    return 100 // (mixed(a) % 9)


def random_flow(seed, cache):
    """Build a graph whose nodes all have the keys of the source, so that any two match."""
    rng, flow = random.Random(seed), jf.Workflow(cache=cache)
    lines = [{"#p": n % 3, "#w": n, "value": n} for n in range(rng.choice([1, 5, 40, 150]))]
    outs = [flow.table(lines)]
    for _ in range(rng.randint(3, 9)):
        a, b = rng.choice(outs), rng.choice(outs)
        verb = rng.randrange(9)
        if verb == 0:
            out = a.then(mixed, b)
        elif verb == 1:
            out = a.then(lambda v: np.full(3, mixed(v)))
        elif verb == 2:
            out = a.filter(lambda v: mixed(v) % 4)
        elif verb == 3:
            out = a.then(risky)
        elif verb == 4:
            out = a.then(mixed, b.group(by="p", partial=True).then(len)).match(unmatched="skip")
        elif verb == 5:
            pieces = a.then(lambda v: [*range(mixed(v) % 4)]).split("piece")
            out = pieces.then(mixed).group(over="piece").then(sum)
        elif verb == 6:
            out = a.then(mixed, k=jf.sweep(1, 2)).group(over="k").then(sum)
        elif verb == 7:
            out = a.then(mixed).options(local=True)
        else:
            out = a.then(lambda v: jf.Row(mixed(v), odd=mixed(v) % 2)).where("odd < 2").drop("odd")
        outs.append(out)
    return flow


def outcome(flow, scheduler):
    tables = flow.run(scheduler=scheduler, errors="keep")
    if any("first 20" in note for table in tables.values() for note in table.notes):
        return "a node was stopped"
    return {
        name: ([(row.annotations, str(row.value)) for row in t], t.errors.values.tolist())
        for name, t in tables.items()
    }


@pytest.mark.parametrize("seed", range(1, 9))
def test_random_graphs_give_one_table_on_all_schedulers(seed, clusters, tmp_path):
    expected = outcome(random_flow(seed, False), "serial")
    for scheduler in ("threads", "processes", "auto", clusters("processes")):
        assert outcome(random_flow(seed, False), scheduler) == expected
    for scheduler in ("processes", "serial"):
        assert outcome(random_flow(seed, tmp_path), scheduler) == expected


@settings(max_examples=300, derandomize=True, deadline=None, database=None)
@given(st.integers(0, 2**32), st.sampled_from([1, 2, 8]))
def test_fused_units_never_wait_for_each_other(seed, workers):
    rng, stretches, edges = random.Random(seed), [], []
    for _ in range(rng.randint(1, 8)):
        start = stretches[-1].stop if stretches else 0
        place = rng.choice(["any", "any", "any", "kernel", "gather"])
        new = Stretch(
            start, start + rng.choice([1, 3, 40]), place, place == "kernel", place == "gather"
        )
        for source in rng.sample(stretches, min(len(stretches), rng.randint(1, 2))):
            size, shuffled = source.stop - source.start, rng.random() < 0.3
            for at, step in enumerate(range(new.start, new.stop)):
                edges.append(
                    (step, source.start + (rng.randrange(size) if shuffled else at % size))
                )
        stretches.append(new)
    readers, makers = np.array(sorted(edges), np.intp).reshape(-1, 2).T
    alone = np.array([rng.random() < 0.02 * (seed % 2) for _ in range(stretches[-1].stop)])
    units, chains, _ = fuse(stretches, readers, makers, alone, workers)

    waits = {unit: set() for unit in units.tolist()}
    for reader, maker in zip(units[readers].tolist(), units[makers].tolist(), strict=True):
        waits[reader] |= {maker} - {reader}
    for stretch in (stretch for stretch in stretches if stretch.ordered):
        assert (np.diff(units[stretch.start : stretch.stop]) >= 0).all()
        own = np.unique(units[chains == chains[stretch.start]]).tolist()
        for earlier, later in itertools.pairwise(own):
            waits[later].add(earlier)
    assert len([*graphlib.TopologicalSorter(waits).static_order()]) == len(waits)
    assert (np.bincount(units)[units[alone]] == 1).all()


def test_several_outputs_run_in_one_pass(uncached):
    drawn = uncached.values([1, 2]).then(lambda n: os.urandom(8)).named("drawn")
    tables = uncached.run(drawn.then(bytes.hex), drawn.then(list), scheduler="serial")
    assert list(tables) == ["hex", "list"]
    assert tables["hex"].values == [bytes(value).hex() for value in tables["list"].values]


def test_small_steps_share_dask_tasks(uncached):
    tasks = []
    with Callback(pretask=lambda key, graph, state: tasks.append(key)):
        table = uncached.values(range(2000)).then(abs).then(str).run("serial")
    assert len(table) == 2000
    assert 0 < len(tasks) < 400


def test_more_branches_than_are_looked_at_all_finish(uncached):
    rows = uncached.values(range(3))
    outs = [rows.then(pow, exp=k).group().then(sum) for k in range(80)]
    tables = uncached.run(*outs, scheduler="threads")
    assert [table.values for table in tables.values()] == [[0**k + 1 + 2**k] for k in range(80)]
