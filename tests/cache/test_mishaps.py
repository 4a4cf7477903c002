"""Work is kept and results are right, whatever happens to a run or to the cache's disk."""

import contextlib
import gc
import os
import random
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import jupyflow as jf

posix_only = pytest.mark.skipif(sys.platform == "win32", reason="it needs POSIX signals or modes")

SIZES = [1, 500, 50_000] * 8  # in an entry, in a shared file, and in a file of its own
SCRIPT = f"""
import os, sys, time
import numpy as np
import jupyflow as jf

def make(size, k):
    time.sleep(0.002)
    return np.full(size, k)

def run(k):
    table = jf.Workflow().values({SIZES}).then(make, k=k).then(np.negative).run("serial")
    assert [(len(a), set(a.tolist())) for a in table.values] == [(n, {{-k}}) for n in {SIZES}]
    return table
"""


def start(program):
    command = [sys.executable, "-c", program]
    return subprocess.Popen(command, stdout=subprocess.PIPE, text=True)


def finish(process):
    output, _ = process.communicate(timeout=600)
    assert process.returncode == 0
    return output.strip()


def make(size, k):
    return np.full(size, k)


def run(k, scheduler="serial", cache=True):
    table = jf.Workflow(cache=cache).values(SIZES).then(make, k=k).run(scheduler)
    check(table, k)
    return table


def check(table, k):
    assert [(len(a), set(a.tolist())) for a in table.values] == [(n, {k}) for n in SIZES]


def stored_files(folder):
    return [path for path in folder.rglob("*") if path.is_file()]


def test_an_interrupt_keeps_finished_steps(scheduler):
    class Switch:
        """Says whether to interrupt, in a way that does not count as a change."""

        def __jupyflow_digest__(self):
            return b""

    switch = Switch()
    switch.on = True

    def step(x):
        if x == 5 and switch.on:
            raise KeyboardInterrupt
        return x

    out = jf.Workflow().values(range(8)).then(step)
    with pytest.raises(KeyboardInterrupt):
        out.run(scheduler, workers=1)
    switch.on = False
    table = out.run(scheduler)
    assert table.values == [*range(8)]
    assert table.report.loc["step", "cached"] == 5


def test_a_crashed_worker_loses_only_its_own_step():
    def step(x):
        return os._exit(1) if x == 5 else x

    out = jf.Workflow().values(range(8)).then(step)
    out.run("processes", errors="keep")
    table = out.run("processes", errors="keep")
    assert table.values == [0, 1, 2, 3, 4, 6, 7]
    assert table.report.loc["step", ["computed", "cached", "failed"]].tolist() == [0, 7, 1]


KILLED = """
import os, time
import jupyflow as jf

def step(x):
    if x == 3 and os.getenv("DIE"):
        os.kill(os.getpid(), 9)
    time.sleep(0.3)
    return x

table = jf.Workflow().values(range(4)).then(step).run("serial")
print(table.values, table.report.loc["step", "cached"])
"""


@posix_only
def test_a_killed_kernel_keeps_finished_steps():
    killed = start("import os; os.environ['DIE'] = '1'" + KILLED)
    killed.communicate(timeout=600)
    assert killed.returncode == -9
    values, _, cached = finish(start(KILLED)).rpartition(" ")
    # On a busy machine, storing is put off so that it stays a small part of the time.
    assert values == "[0, 1, 2, 3]" and 1 <= int(cached) <= 3


FORKING = """
import random, signal
chance = random.Random(0)
for _ in range(12):
    if not (child := os.fork()):
        for k in range(10**6):
            run(k)
    time.sleep(chance.uniform(0.05, 0.4))
    os.kill(child, signal.SIGKILL)
    assert os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]) == -9
for _ in range(2):
    computed = [run(k).report["computed"].sum() for k in range(15)]
print(sum(computed))
"""


@posix_only
def test_writers_killed_at_random_moments_leave_right_results():
    assert finish(start(SCRIPT + FORKING)) == "0"


def test_two_kernels_at_once_are_both_right():
    work = "for k in range(24):\n    run(k % 8)\n    if k == {}: jf.cache.clear()\nprint('right')"
    kernels = [start(SCRIPT + work.format(k)) for k in (5, 13)]
    assert [finish(kernel) for kernel in kernels] == ["right", "right"]


def flip(path):
    data, chance = bytearray(path.read_bytes()), random.Random(0)
    for _ in range(len(data) // 50):
        data[chance.randrange(len(data))] ^= 0xFF
    path.write_bytes(data)


DAMAGE = {
    "flipped": flip,
    "cut": lambda path: os.truncate(path, path.stat().st_size // 2),
    "emptied": lambda path: path.write_bytes(b""),
    "deleted": Path.unlink,
}


@pytest.mark.parametrize("how", DAMAGE)
@pytest.mark.parametrize("what", ["values", "index", "all"])
def test_a_damaged_cache_mends_itself(own_cache, how, what):
    run(1)
    files = stored_files(own_cache)
    hurt = [f for f in files if what == "all" or (f.parent.name == "files") == (what == "values")]
    assert hurt
    for path in hurt:
        DAMAGE[how](path)
    report = run(1).report
    if what == "values":
        assert report.loc["make", "why"] == "its stored value is gone or damaged"
    run(1)
    assert run(1).report["computed"].sum() == 0


def test_a_deleted_folder_is_made_again(own_cache, scheduler):
    run(1, scheduler)
    shutil.rmtree(own_cache)
    assert run(1, scheduler).report.loc["make", "why"] == "first run"
    assert run(1, scheduler).report["computed"].sum() == 0


def test_a_folder_deleted_during_a_run_does_no_harm(own_cache, scheduler):
    def clean(array, folder):
        shutil.rmtree(folder, ignore_errors=True)
        return array

    run(1, scheduler)
    made = jf.Workflow().values(SIZES).then(make, k=1)
    check(made.then(clean, folder=str(own_cache)).run(scheduler), 1)


def test_a_folder_that_cannot_be_made_is_reported(tmp_path, scheduler):
    (tmp_path / "file").touch()
    assert "not stored" in run(1, scheduler, tmp_path / "file/cache").report.loc["make", "why"]


@contextlib.contextmanager
def small_disk(folder):
    mount = ["mount", "-t", "tmpfs", "-o", "size=6m", "tmpfs", folder]
    if not shutil.which("mount") or subprocess.run(mount, capture_output=True).returncode:
        pytest.skip("cannot mount a small disk here")
    try:
        yield
    finally:
        subprocess.run(["umount", "--lazy", folder], check=True)


def test_a_full_disk_gives_right_results_and_recovers(tmp_path, scheduler):
    with small_disk(tmp_path):
        cache = tmp_path / "cache"
        for k in range(3):
            run(k, scheduler, cache)
        with contextlib.suppress(OSError), open(tmp_path / "filler", "wb", buffering=0) as file:
            while True:
                file.write(bytes(4096))
        for k in (2, 3, 3):
            run(k, scheduler, cache)
        (tmp_path / "filler").unlink()
        for _ in range(2):
            gc.collect()  # tables hold their files
            run(4, scheduler, cache)
        assert run(4, scheduler, cache).report.loc["make", "cached"] > 0


LIMITED = """
import resource
run(1)
resource.setrlimit(resource.RLIMIT_FSIZE, (20_000, resource.RLIM_INFINITY))
for k in (1, 2, 2):
    run(k)
resource.setrlimit(resource.RLIMIT_FSIZE, (resource.RLIM_INFINITY, resource.RLIM_INFINITY))
run(2)
print(run(2).report["computed"].sum())
"""


@posix_only
def test_writes_that_fail_halfway_give_right_results():
    assert finish(start(SCRIPT + LIMITED)) == "0"


def test_a_read_only_disk_gives_right_results(tmp_path):
    with small_disk(tmp_path):
        run(1, cache=tmp_path)
        gc.collect()
        subprocess.run(["mount", "-o", "remount,ro", tmp_path], check=True)
        assert run(1, cache=tmp_path).report["computed"].sum() == 0
        assert "not stored" in run(2, cache=tmp_path).report.loc["make", "why"]


@posix_only
def test_a_read_only_folder_gives_right_results(own_cache):
    run(1)
    folders = [own_cache, *(path for path in own_cache.rglob("*") if path.is_dir())]
    try:
        for path in stored_files(own_cache):
            path.chmod(0o400)
        for path in folders:
            path.chmod(0o500)
        if os.access(own_cache, os.W_OK):
            pytest.skip("this user can write anywhere")
        assert run(1).report["computed"].sum() == 0
        assert "not stored" in run(2).report.loc["make", "why"]
    finally:
        for path in folders:
            path.chmod(0o700)


def test_a_held_table_outlives_clearing_and_eviction(scheduler, monkeypatch):
    monkeypatch.setenv("JUPYFLOW_CACHE_SIZE", "8 MB")
    made, found = run(1, scheduler), run(1, scheduler)
    assert found.report["computed"].sum() == 0
    for k in range(2, 8):
        run(k, scheduler)
    assert jf.cache.info().size < 9_000_000
    check(found, 1)
    jf.cache.clear()
    assert jf.cache.info().entries == 0
    check(made, 1)
    check(found, 1)
