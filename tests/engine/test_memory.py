"""Memory and disk follow the number of workers, and a run leaves nothing behind."""

import contextlib
import gc
import os
import sys
import tempfile
import threading
import tracemalloc
import warnings

import numpy as np
import psutil
import pytest

import jupyflow as jf

MB = 1_000_000


@pytest.fixture
def scratch(tmp_path, monkeypatch):
    """Gives the bytes of the values that wait on disk."""

    def size():
        total = 0
        for path in tmp_path.glob("jupyflow-scratch*/*"):
            with contextlib.suppress(OSError):
                total += path.stat().st_size
        return total

    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    return size


def picture(n, size=MB):
    return np.full(size // 8, n, float)


def peak_of(out, scheduler):
    tracemalloc.start()
    try:
        return out.run(scheduler, workers=2), tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize("scheduler", ["serial", "threads"])
def test_a_chain_holds_a_few_images_at_a_time(uncached, scheduler):
    pictures = uncached.values(range(300)).then(picture)
    table, peak = peak_of(pictures.then(np.negative).then(np.add, pictures).then(np.max), scheduler)
    assert table.values == [0] * 300
    assert peak < 30 * MB


@pytest.mark.parametrize(("size", "most"), [(MB, 30 * MB), (200_000, 130 * MB)])
def test_the_members_of_a_group_wait_on_disk(uncached, size, most):
    count = 250 * MB // size
    total = uncached.values(range(count)).then(picture, size).group().then(sum).then(np.max)
    table, peak = peak_of(total, "serial")
    assert table.values == [sum(range(count))]
    assert peak < most


def test_a_worker_folds_a_group_in_flat_memory(uncached):
    def fold(rows):
        before = psutil.Process().memory_info().rss
        return max(psutil.Process().memory_info().rss - before for _ in rows)

    assert uncached.values(range(200)).then(picture).group().then(fold).run("processes").values < [
        50 * MB
    ]


@pytest.mark.parametrize("scheduler", ["serial", "processes"])
@pytest.mark.parametrize("between", ["group", "filter", "split", "local"])
def test_finished_rows_leave_the_disk_as_the_run_goes(uncached, scratch, scheduler, between):
    lines = [{"#well": n // 2, "#site": n % 2, "value": n} for n in range(900)]
    rows = uncached.table(lines).then(picture)
    rows = {
        "group": lambda: rows.group(by="well"),
        "filter": lambda: rows.filter(len),
        "split": lambda: rows.then(np.split, 2).split("half"),
        "local": lambda: rows.then(np.negative).options(local=True),
    }[between]()
    sizes = rows.then(lambda _, well: 0 if well % 10 else scratch(), jf.expr("well"))
    assert max(sizes.run(scheduler, workers=2).values) < 600 * MB


def test_scratch_files_go_with_the_table(uncached, scheduler, scratch, tmp_path, until):
    table = uncached.values(range(4)).then(picture).group(by="index").then(sum).run(scheduler)
    gc.collect()
    until(lambda: 4 * MB <= scratch() < 5 * MB)
    assert table.values[3][0] == 3
    del table
    until(lambda: gc.collect() >= 0 and not any(tmp_path.glob("jupyflow-scratch*")))


def test_scratch_files_go_without_the_garbage_collector(uncached, scratch):
    gc.disable()
    try:
        out = uncached.values(range(4)).then(picture)
        assert out.group().then(len).run("processes").values == [4]
        assert len(out.run("serial")) == 4
        assert scratch() == 0
    finally:
        gc.enable()


def test_many_runs_leak_nothing(scheduler, until):
    def census():
        gc.collect()
        process = psutil.Process()
        files = process.num_fds() if os.name == "posix" else 0
        return np.array([threading.active_count(), len(process.children()), files])

    def run(n):
        out = jf.Workflow(cache=bool(n % 2)).values(range(n, n + 6)).then(lambda k: 1 / (k % 5))
        assert out.then(picture, 300_000).group(partial=True).then(len).run(scheduler, "keep")

    hooks = sys.stdout, sys.stderr, warnings.showwarning, np.random.seed
    for n in range(4):
        run(n)
    before = census()
    for n in range(4, 16):
        run(n)
    until(lambda: (census() <= before + np.array([8, 2, 10])).all())
    assert hooks == (sys.stdout, sys.stderr, warnings.showwarning, np.random.seed)
