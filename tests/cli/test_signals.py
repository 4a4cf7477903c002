"""Stopping `jupyflow run`."""

import itertools
import os
import signal
import sys
import time
from pathlib import Path

import psutil
import pytest

import jupyflow as jf

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="Windows has no such signals")


def work(x):
    if x == 3:
        Path(f"stuck at {x}").touch()
        time.sleep(600)
    return x


@jf.node(live=True)
def ticks():
    try:
        for tick in itertools.count():
            yield tick
            if tick == 5:
                Path("flowing").touch()
            time.sleep(0.01)
    finally:
        Path("closed").touch()


def is_gone(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


@pytest.mark.parametrize(
    ("scheduler", "number"), [("serial", signal.SIGINT), ("processes", signal.SIGTERM)]
)
def test_a_stop_keeps_finished_steps_and_leaves_no_process(call, spawn, until, scheduler, number):
    flow = jf.Workflow()
    flow.values(range(4)).then(work)
    Path("out.csv").write_text("earlier")
    shell = spawn("run", flow.save("w.jflow"), "-oout.csv", "-j1", "--scheduler", scheduler)
    until(Path("stuck at 3").exists)
    family = shell.children(recursive=True)
    os.killpg(shell.pid, number)  # as a terminal or a batch system does
    _, said = shell.communicate(timeout=60)
    assert shell.returncode == 128 + number and "Traceback" not in said and "failed" not in said
    until(lambda: all(map(is_gone, family)))
    kept = jf.load_table("out.partial.csv").values
    assert kept and kept == [0, 1, 2][: len(kept)] and Path("out.csv").read_text() == "earlier"
    assert f"{len(kept)} from the cache" in call("run", "w.jflow", "--where=index=0,1,2").stderr


def test_a_live_stream_ends_well_with_all_that_it_gave(call, spawn, until):
    flow = jf.Workflow()
    flow.add(ticks).then(abs).collect().then(len)
    flow["abs"].write("ticks.jsonl")
    shell = spawn("run", flow.save("w.jflow"), "--out", "out.csv")
    until(Path("flowing").exists)
    shell.terminate()
    _, said = shell.communicate(timeout=60)
    assert shell.returncode == 0 and Path("closed").exists(), said
    (count,) = jf.load_table("out-len.csv").values
    assert count > 5 and Path("ticks.jsonl").read_text().split() == [*map(str, range(count))]
