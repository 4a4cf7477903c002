"""Clusters whose workers are processes of their own, here or as if on another computer."""

import contextlib
import logging
import os
import signal
import subprocess
import sys
import time

import numpy as np
import pytest

import jupyflow as jf

distributed = pytest.importorskip("distributed")
MB = 1_000_000
# The worker gets another host name, and sees neither `private` nor what is in it.
ELSEWHERE = """
import os, socket, subprocess, sys
socket.sethostname("elsewhere")
subprocess.run(["mount", "-t", "tmpfs", "none", sys.argv[1]], check=True)
os.execv(sys.executable, [sys.executable, "-m", "distributed.cli.dask_worker", *sys.argv[2:]])
"""


@pytest.fixture(scope="module")
def private(tmp_path_factory):
    return tmp_path_factory.mktemp("private")


@pytest.fixture(scope="module")
def client(private):
    unshare = ["unshare", "--map-root-user", "--mount", "--uts"]
    with contextlib.suppress(OSError):
        if subprocess.run([*unshare, "true"], capture_output=True).returncode == 0:
            unshare.append(sys.executable)
    if unshare[-1] != sys.executable:
        pytest.skip("no namespace can be made for a worker that is as if on another computer")
    with (
        distributed.LocalCluster(
            n_workers=0,
            host="127.0.0.1",
            protocol="tcp://",
            dashboard_address=None,
            scheduler_kwargs={"dashboard": False, "dashboard_address": "127.0.0.1:0"},
            silence_logs=logging.CRITICAL,
        ) as cluster,
        distributed.Client(cluster, set_as_default=False) as client,
    ):
        options = ["--nworkers=2", "--nthreads=1", "--host=127.0.0.1", "--no-dashboard"]
        workers = subprocess.Popen(
            [*unshare, "-c", ELSEWHERE, private, cluster.scheduler_address, *options],
            stderr=subprocess.DEVNULL,
            start_new_session=True,
        )
        yield client
        os.killpg(workers.pid, signal.SIGKILL)
        workers.wait()


@pytest.fixture
def apart(client, private, monkeypatch):
    """The client, with the run's folder where its workers cannot see it."""
    monkeypatch.setattr("tempfile.tempdir", str(private))
    return client


@pytest.fixture(params=["shared", "apart"])
def elsewhere(request, client):
    return request.getfixturevalue("apart") if request.param == "apart" else client


def picture(n):
    return np.full(MB, n, np.uint8)


def mean_of(rows):
    return np.mean(rows, axis=0)


def corrected(flow, count):
    pictures = flow.values(range(count)).then(picture)
    return pictures.then(np.subtract, pictures.group().then(mean_of))


def test_other_computers_give_the_same_table_which_outlives_them(elsewhere, uncached):
    out = corrected(uncached, 5)
    halves = out.then(np.split, 2).split("half").group(by="half")
    tables = uncached.run(out, halves, out.then(np.max).options(isolate=True), scheduler=elsewhere)
    assert tables["max"].values == [-2, -1, 0, 1, 2]
    while any(elsewhere.has_what().values()):
        time.sleep(0.02)
    assert [value[0] for value in tables["subtract"].values] == [-2, -1, 0, 1, 2]
    assert [[half[0] for half in rows] for rows in tables["group_2"].values] == [
        [*range(-2, 3)]
    ] * 2


def test_large_values_do_not_pass_through_the_kernel(elsewhere, uncached, monkeypatch):
    elsewhere.wait_for_workers(2, timeout=120)
    fetched, result = [], distributed.Future.result

    def weighed(future, *args):
        found = result(future, *args)
        fetched.append(len(getattr(found, "outcome", found)))
        return found

    monkeypatch.setattr(distributed.Future, "result", weighed)
    assert corrected(uncached, 9).then(np.max).run(elsewhere).values == [*range(-4, 5)]
    assert 0 < sum(fetched) < MB / 10


def test_a_large_lookup_is_sent_once(apart, uncached, monkeypatch):
    def looked_up(n, table):
        time.sleep(0.05)
        table[n] += 1
        return int(table[:20].sum())

    sent, scatter = [], apart.scatter
    monkeypatch.setattr(apart, "scatter", lambda v, **kw: sent.append(len(v)) or scatter(v, **kw))
    with distributed.get_task_stream(apart) as tasks:
        table = uncached.values(range(20)).then(looked_up, np.zeros(MB)).run(apart)
    assert table.values == [1] * 20
    assert len(sent) == 1 and sent[0] > 8 * MB
    steps = [task for task in tasks.data if task["key"].startswith("looked_up-")]
    transfers = [s for task in steps for s in task["startstops"] if s["action"] == "transfer"]
    assert len(steps) > 4 and len(transfers) <= 4


def test_the_cache_works_through_a_shared_folder(client, tmp_path):
    def read(path):
        time.sleep(0.05)
        return np.full(MB, int(path.read_text()), np.uint8)

    for n in range(3):
        (tmp_path / f"{n}.txt").write_text(str(n))
    out = jf.Workflow().files("{n}.txt", root=tmp_path).then(read)
    assert out.run(client).report.computed["read"] == 3
    (tmp_path / "2.txt").write_text("7")
    for scheduler, computed in ((client, 1), ("serial", 0)):
        table = out.run(scheduler)
        assert [value[0] for value in table.values] == [0, 1, 7]
        assert table.report.computed["read"] == computed


def test_without_a_shared_folder_the_cache_is_read_and_says_that_it_is_not_filled(apart):
    out = jf.Workflow().values(range(4)).then(abs)
    out.head(1).run("serial")
    report = out.run(apart).report
    assert report.loc["abs", ["cached", "computed"]].tolist() == [1, 3]
    assert "not stored: the cluster shares no folder" in report.why["abs"]


def test_files_are_written_here_when_nothing_is_shared(apart, uncached, private):
    out = uncached.values(range(2)).then(picture).write(private / "{index}.npy")
    assert [np.load(path)[0] for path in out.run(apart).values] == [0, 1]


def test_a_file_that_workers_lack_is_named(elsewhere, uncached, private):
    (private / "a.txt").write_text("1")
    with pytest.raises(jf.RunError, match=r"worker on elsewhere does not have .*a\.txt"):
        uncached.files("{n}.txt", root=private).then(os.path.exists).run(elsewhere)
    with pytest.raises(jf.RunError, match="This computer has it, but the cluster's worker"):
        uncached.values([str(private / "a.txt")]).then(open).run(elsewhere)


def test_a_package_that_workers_lack_is_named(client, uncached, private, monkeypatch):
    (folder := private / "site-packages").mkdir()
    (folder / "only_here.py").write_text("def same(x):\n    return x\n")
    monkeypatch.syspath_prepend(folder)
    import only_here

    with pytest.raises(jf.RunError, match="workers do not have the module 'only_here'"):
        uncached.values([1]).then(only_here.same).run(client)


def test_a_stream_on_another_computer_is_stopped_gently(elsewhere, uncached, until, tmp_path):
    def source(folder):
        (folder / "began").touch()
        while not jf.stopping(0.01):
            pass
        yield "last"

    run = uncached.values([tmp_path]).then(source).start(elsewhere)
    until((tmp_path / "began").exists)
    run.stop()
    assert run.result(60).values == [["last"]]


def test_killing_a_worker_loses_no_row(elsewhere, uncached, tmp_path):
    def killed_once(image, folder):
        with contextlib.suppress(FileExistsError):
            if image[0] == 3:
                os.mkdir(folder / "killed")
                os.kill(os.getpid(), signal.SIGKILL)
        return int(image[0])

    elsewhere.wait_for_workers(2, timeout=120)
    out = corrected(uncached, 7).then(killed_once, tmp_path)
    assert out.run(elsewhere).values == [*range(-3, 4)]
    assert (tmp_path / "killed").exists()
