"""Any code and any value works, in the kernel if need be."""

import dataclasses
import enum
import functools
import importlib
import os
import sqlite3
import sys
import threading
from typing import NamedTuple

import numpy as np
import pandas as pd
import pytest
import threadpoolctl

import jupyflow as jf

GAIN = 1
elsewhere = pytest.mark.parametrize("scheduler", ["processes", "cluster"], indirect=True)


class Phase(enum.Enum):
    EARLY = 1
    LATE = 2


class Spot(NamedTuple):
    x: int
    phase: Phase


@dataclasses.dataclass
class Cell:
    spot: Spot

    def brightness(self):
        return self.spot.x * GAIN


class Odd(Exception):
    def __init__(self, first, second):
        super().__init__(first + second)


@functools.lru_cache(maxsize=4)
def square(n):
    return n * n


@pytest.mark.parametrize("cache", [False, True])
def test_the_users_classes_come_back_as_themselves(scheduler, cache, monkeypatch):
    def moved(cell, by):
        assert isinstance(cell, Cell) and isinstance(by, Spot) and by.phase is Phase.LATE
        return Cell(Spot(cell.spot.x + by.x, by.phase))

    cells = jf.Workflow(cache=cache).values([Cell(Spot(n, Phase.EARLY)) for n in range(4)])
    table = cells.then(moved, Spot(1, Phase.LATE)).group().then(list).run(scheduler)
    (found,) = table.values
    assert found == [Cell(Spot(n, Phase.LATE)) for n in range(1, 5)]
    assert type(found[0].spot) is Spot and found[0].spot.phase is Phase.LATE
    assert "kernel" not in "".join(table.report["why"])
    monkeypatch.setitem(globals(), "GAIN", 10)
    assert found[0].brightness() == Cell(Spot(1, Phase.LATE)).brightness() == 10


@elsewhere
def test_a_warm_worker_sees_a_changed_global(uncached, scheduler, monkeypatch):
    out = uncached.values([Cell(Spot(2, Phase.LATE))] * 4).then(lambda cell: cell.brightness())
    assert out.run(scheduler).values == [2] * 4
    monkeypatch.setitem(globals(), "GAIN", 10)
    assert out.run(scheduler).values == [20] * 4


@elsewhere
def test_memoised_helpers_and_lambdas_go_to_workers(uncached, scheduler):
    out = uncached.values(range(4)).then(square).then(lambda n: lambda: square(n))
    table = out.group().then(lambda funcs: ([f() for f in funcs], os.getpid())).run(scheduler)
    assert table.values[0][0] == [0, 1, 16, 81]
    assert table.values[0][1] != os.getpid()
    assert not table.report["why"].any()


@elsewhere
def test_a_node_that_holds_a_lock_runs_in_the_kernel_alone(uncached, scheduler):
    lock = threading.Lock()

    def guarded(pid):
        with lock:
            return pid, os.getpid()

    table = uncached.values(range(6)).then(lambda _: os.getpid()).then(guarded).run(scheduler)
    assert all(before != os.getpid() == own for before, own in table.values)
    assert "cannot be sent" in table.report.loc["guarded", "why"]


def test_unsendable_results_reach_later_steps_and_the_table(uncached, scheduler):
    locks = uncached.values(range(6)).then(lambda n: {"lock": threading.Lock(), "n": n})
    total = locks.group().then(lambda rows: sum(row["n"] for row in rows))
    tables = uncached.run(locks, total, scheduler=scheduler)
    assert tables[total.name].values == [15]
    assert not any(value["lock"].locked() for value in tables[locks.name].values)


def test_a_connection_as_a_parameter_is_used_on_its_own_thread(uncached, scheduler):
    database = sqlite3.connect(":memory:")
    out = uncached.values(range(4)).then(
        lambda n, db: db.execute("select 2 * ?", [n]).fetchone()[0], database
    )
    assert out.run(scheduler).values == [0, 2, 4, 6]
    database.close()


def test_a_value_that_pickles_but_does_not_load_works(uncached, scheduler):
    values = uncached.values(range(4)).then(lambda n: {"found": [Odd(n, 1) if n > 1 else n]})
    assert [str(value["found"][0]) for value in values.run(scheduler).values] == [*"0134"]


@pytest.fixture
def module(tmp_path, monkeypatch):
    """Writes a module of the user's, with a given gain."""

    def write(gain):
        (tmp_path / "bench_tools.py").write_text(
            f"class Scaled(float): pass\ndef scale(n): return Scaled({gain} * n)\n"
        )
        importlib.invalidate_caches()

    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    monkeypatch.setenv("PYTHONDONTWRITEBYTECODE", "1")
    yield write
    sys.modules.pop("bench_tools", None)


@elsewhere
def test_workers_run_a_module_as_the_kernel_has_it_loaded(uncached, scheduler, module):
    def importing(n):
        import bench_tools

        return bench_tools.scale(n)

    def results():
        numbers = uncached.values([1] * 4)
        outs = [numbers.then(f) for f in (tools.scale, lambda n: tools.scale(n), importing)]
        tables = uncached.run(*outs, scheduler=scheduler).values()
        assert all(type(value) is tools.Scaled for table in tables for value in table.values)
        return {value for table in tables for value in table.values}

    module(2)
    tools = importlib.import_module("bench_tools")
    module(30)
    assert results() == {2}
    importlib.reload(tools)
    assert results() == {30}


@elsewhere
def test_a_module_that_only_workers_import_is_read_anew(uncached, scheduler, module):
    def importing(n):
        import bench_tools

        return float(bench_tools.scale(n))

    for gain in (2, 30):
        module(gain)
        assert uncached.values([1] * 4).then(importing).run(scheduler).values == [gain] * 4


@elsewhere
def test_warm_workers_follow_the_kernels_surroundings(uncached, scheduler, tmp_path, monkeypatch):
    out = uncached.values(range(4)).then(
        lambda _: (os.getcwd(), sys.path[0], os.environ.get("PLATE"), np.geterr()["divide"])
    )
    before = out.run(scheduler).values
    with monkeypatch.context() as patch, np.errstate(divide="raise"):
        patch.chdir(tmp_path)
        patch.syspath_prepend(tmp_path)
        patch.setenv("PLATE", "P1")
        assert set(out.run(scheduler).values) == {(os.getcwd(), str(tmp_path), "P1", "raise")}
    assert out.run(scheduler).values == before


def test_workers_share_the_cores_among_their_native_threads(uncached, monkeypatch):
    def threads(_):
        np.ones((9, 9)) @ np.ones((9, 9))
        return {pool["num_threads"] for pool in threadpoolctl.threadpool_info()} | {
            int(os.environ["OMP_NUM_THREADS"])
        }

    for name in ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS"):
        monkeypatch.delenv(name, raising=False)
    assert uncached.values(range(4)).then(threads).run("processes").values == [{1}] * 4


def test_a_class_with_a_cached_property_reaches_the_workers(uncached):
    class Model:
        @functools.cached_property
        def home(self):
            return os.getpid()

    assert uncached.values([1]).then(lambda _: Model().home).run("processes").values != [
        os.getpid()
    ]


def test_workers_draw_in_the_kernels_style(uncached):
    import matplotlib

    def width(_):
        from matplotlib.lines import Line2D

        return Line2D([], []).get_linewidth()

    out, usual = uncached.values(range(4)).then(width), width(0)
    with matplotlib.rc_context({"lines.linewidth": 7}):
        assert out.run("processes").values == [7] * 4
    assert out.run("processes").values == [usual] * 4


LIMIT = 2


def above(_):
    return len(pd.DataFrame({"a": [1, 2, 3, 4]}).query("a > @LIMIT"))


def above_as_asked(_, query):
    return len(pd.DataFrame({"a": [1, 2, 3, 4]}).query(query))


def test_a_global_that_only_a_query_names_is_seen_everywhere(monkeypatch):
    numbers = jf.Workflow().values([0])
    outs = numbers.then(above), numbers.then(above_as_asked, query="a > @LIMIT")
    assert [out.run("processes").values for out in outs] == [[2], [2]]
    monkeypatch.setitem(globals(), "LIMIT", 0)
    assert [out.run("processes").values for out in outs] == [[4], [4]]
