"""What the stress tests and a full disk have shown, pinned by quick tests."""

import errno
import os
import shutil
import threading

import numpy as np
import pytest

import jupyflow as jf
from jupyflow.api import steering
from jupyflow.engine import routing
from jupyflow.graph.arguments import Wire
from jupyflow.streams import buffers, control, links, meters, spilling

pytestmark = pytest.mark.usefixtures("no_thread_left")


def test_items_that_could_not_spill_are_still_given(monkeypatch):
    monkeypatch.setenv("JUPYFLOW_SPILL_SIZE", "1 kB")
    spill = spilling.Spill(spilling.Allowance(None))
    with pytest.raises(jf.RunError):
        spill.put(bytes(5000), spilling.PAGE)
    assert (spill.take(), spill.count) == ([bytes(5000)], 0)


def test_a_view_and_a_task_that_come_at_once_share_one_meter(monkeypatch):
    shared, found = control.Control(), []
    rival = threading.Thread(target=lambda: found.append(shared.meter(Wire(1))))

    def overtaken():
        if rival.ident is None:
            rival.start()
            rival.join(0.05)
        return meters.Meter()

    monkeypatch.setattr(control, "Meter", overtaken)
    own = shared.meter(Wire(1))
    rival.join()
    assert found == [own]


@pytest.mark.parametrize(("code", "values"), [(errno.EACCES, [["last"]]), (errno.ENOSPC, [])])
def test_a_stop_reaches_a_worker_though_its_file_cannot_be_written(
    uncached, until, tmp_path, monkeypatch, code, values
):
    """Windows refuses for a moment, while a worker reads the file. A full disk stays full."""
    failures = iter(range(3 if code == errno.EACCES else 10**9))

    def failing(*args):
        if (code == errno.ENOSPC or began.exists()) and next(failures, None) is not None:
            raise OSError(code, os.strerror(code))
        return open(*args)

    def source(began):
        began.touch()
        jf.stopping(60)
        return "last"
        yield

    monkeypatch.setattr(routing, "open", failing, raising=False)
    made = uncached.add(jf.node(streams="items", outputs="end")(source), began := tmp_path / "a")
    run = made["end"].then(lambda end: [end]).start("processes")
    until(began.exists)
    run.stop()
    assert run.result(50).stopped and run.result().values == values


def test_a_writer_that_meets_a_full_disk_says_so(uncached, tmp_path, monkeypatch):
    def save(*_, **__):
        raise OSError("200000 requested and 49024 written")

    monkeypatch.setattr(np, "save", save)
    monkeypatch.setattr(shutil, "disk_usage", lambda _: (100, 100, 0))
    out = uncached.values([np.zeros(3)]).write(tmp_path / "a.npy")
    with pytest.raises(jf.RunError, match=r"No space left.*a\.npy"):
        out.run("serial")


def test_an_interrupt_at_the_edge_of_a_run_leaves_none_listed_as_running(uncached, monkeypatch):
    def interrupted(_):
        raise KeyboardInterrupt

    monkeypatch.setattr(steering.Streams, "end", interrupted)
    with pytest.raises(KeyboardInterrupt):
        uncached.values([1]).then(abs).run()
    assert jf.runs()[-1].status == "stopped"


def test_no_deadlock_is_looked_for_while_a_block_moves_to_its_own_thread(uncached, monkeypatch):
    free = []

    def buffer(loom, *rest):
        onlooker = threading.Thread(target=lambda: free.append(loom.lock.acquire(blocking=False)))
        onlooker.start()
        onlooker.join()
        return buffers.Buffer(loom, *rest)

    def merged(items: jf.Stream):
        return [item for _, item in jf.merge(items=items)]

    monkeypatch.setattr(links, "Buffer", buffer)
    assert uncached.add(lambda: (n for n in "ab")).then(merged).run("serial").values == [[*"ab"]]
    assert free == [False]
