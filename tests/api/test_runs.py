import gc
import threading
import weakref

import pytest

import jupyflow as jf
from jupyflow.api import run as module


def test_runs_are_listed_with_their_state_and_can_be_stopped(uncached, until):
    gate = threading.Event()
    out = uncached.values(range(5)).then(lambda n: print(n) or n < 1 or gate.wait(60)).named("slow")
    run = out.start()
    until(lambda: run.progress == (1, 5))
    assert jf.runs()[-1] is run and run.ended is None
    assert (run.nodes["slow"].total, run.nodes["slow"].computed) == (5, 1)
    assert "slow running 1 of 5" in " ".join(repr(jf.runs()).split())
    jf.runs().stop()
    gate.set()
    assert run.result(60).stopped and run.ended >= run.started
    assert jf.runs().to_frame().iloc[-1][["name", "status"]].tolist() == ["slow", "stopped"]
    assert run.logs.text.tolist()[:1] == ["0\n"]


def test_a_failed_run_in_the_foreground_is_listed(uncached):
    with pytest.raises(jf.RunError):
        uncached.values([0]).then(lambda n: 1 / n).run()
    assert jf.runs()[-1].status == "failed" and jf.runs()[-1].nodes["lambda"].failed == 1
    with pytest.raises(jf.RunError, match="ZeroDivisionError"):
        jf.runs()[-1].result()


def test_the_list_holds_only_so_many_runs_and_results(uncached, monkeypatch):
    monkeypatch.setattr(module, "LISTED", 6)
    monkeypatch.setattr(module, "HELD", 2)
    out = uncached.values([1])
    tables = [weakref.ref(out.start().result(60)) for _ in range(10)]
    front = weakref.ref(out.run())
    gc.collect()
    assert len(jf.runs()) == 7 and front() is None
    assert [ref() is not None for ref in tables] == [False] * 8 + [True] * 2
    assert jf.runs()[-2].result().values == [1]
    with pytest.raises(jf.RunError, match="Run it again"):
        jf.runs()[0].result()
