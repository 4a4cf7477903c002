"""A full disk gives the right result or says that it is full, and earlier files stay whole."""

import contextlib
import itertools
import os
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import pytest

import jupyflow as jf
from stress import flows

_DISK = "JUPYFLOW_SMALL_DISK"
_MOUNT = f'mount -t tmpfs -o size=8m none "${_DISK}" && exec "$@"'
FULL = "No space left|room"


@pytest.fixture
def disk(monkeypatch):
    """An empty small disk, which has the cache and the temporary folder."""
    with tempfile.TemporaryDirectory(dir=os.environ[_DISK]) as folder:
        monkeypatch.setenv("JUPYFLOW_CACHE", f"{folder}/cache")
        monkeypatch.setattr(tempfile, "tempdir", folder)
        yield Path(folder)


def fill(disk, leaving=0):
    with open(disk / "filler", "ab", buffering=0) as file:
        with contextlib.suppress(OSError):
            while True:
                file.write(bytes(4096))
        file.truncate(max(0, file.tell() - leaving))


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def noise(n, size=200_000):
    return np.random.default_rng(n).integers(0, 255, (size // 500, 500), np.uint8)


def noises(count):
    yield from map(noise, range(count))


@pytest.mark.skipif(_DISK in os.environ, reason="this is the run that it starts")
def test_the_rest_on_a_small_disk_that_no_other_process_sees(tmp_path):
    apart = ["unshare", "--map-root-user", "--mount", "sh", "-c", _MOUNT, "sh"]
    environment = os.environ | {_DISK: str(tmp_path)}
    try:
        subprocess.run([*apart, "true"], env=environment, check=True)
    except (OSError, subprocess.CalledProcessError):
        pytest.skip("no mount namespace can be made here")
    inner = [sys.executable, "-m", "pytest", "-q", "--tb=short", f"{__file__}::OnASmallDisk"]
    subprocess.run([*apart, *inner], env=environment, check=True)


class OnASmallDisk:
    __test__ = _DISK in os.environ

    @pytest.mark.parametrize("leaving", [0, 50_000, 3_000_000])
    @pytest.mark.parametrize("scheduler", ["serial", "threads", "processes"])
    @pytest.mark.parametrize("kind", ["batch", "streams"])
    def test_runs_do_without_cache_and_scratch(self, disk, tmp_path, kind, scheduler, leaving):
        fill(disk, leaving)
        out, expected = flows.either(kind, 1, tmp_path)
        assert out.run(scheduler).values == out.run(scheduler).values == expected
        (disk / "filler").unlink()
        assert out.run(scheduler).values == expected

    def test_a_stop_reaches_a_worker(self, disk, tmp_path, until):
        def endless():
            (tmp_path / "began").touch()
            while not jf.stopping(0.01):
                yield 1

        fill(disk)
        run = jf.Workflow().add(endless).start("processes")
        until(lambda: (tmp_path / "began").exists() or run.status != "running")
        run.stop()
        assert run.result(60).stopped

    def test_a_spill_says_that_there_is_no_room(self, disk):
        def chained(a, b):
            yield from map(np.sum, itertools.chain(a, b))

        source = jf.Workflow().add(noises, 300)
        with pytest.raises(jf.RunError, match=FULL):
            source.then(chained, source).run()

    @pytest.mark.parametrize("leaving", [0, 50_000])
    @pytest.mark.parametrize("suffix", [".npy", ".tif", ".png", ".json", ".nc", ".csv", ".xlsx"])
    def test_write_keeps_the_earlier_file(self, disk, suffix, leaving):
        import pandas as pd
        import xarray as xr

        wrap = {".nc": xr.DataArray, ".csv": pd.DataFrame, ".xlsx": pd.DataFrame}
        made = jf.Workflow(cache=False).values([1]).then(noise, size=1000)
        out = made.then(wrap.get(suffix, np.asarray)).write(disk / "out" / f"a{suffix}")
        out.run()
        before = contents(disk / "out")
        fill(disk, leaving)
        made.set(size=200_000)
        with pytest.raises(jf.RunError, match=FULL):
            out.run()
        assert contents(disk / "out") == before

    @pytest.mark.parametrize("leaving", [0, 50_000])
    @pytest.mark.parametrize("name", ["a.csv", "a.xlsx", "a.parquet", "a", "a.jflow"])
    def test_save_keeps_the_earlier_one(self, disk, name, leaving):
        def save(count):
            out = jf.Workflow(cache=False).values(np.random.default_rng(0).random(count).tolist())
            (out.flow if name == "a.jflow" else out.run()).save(disk / "out" / name)

        save(3)
        before = contents(disk / "out")
        fill(disk, leaving)
        with pytest.raises(OSError, match=FULL):
            save(30_000)
        assert contents(disk / "out") == before

    @pytest.mark.parametrize("suffix", [".jfrec", ".jsonl"])
    def test_a_recording_fails_and_its_complete_items_replay(self, disk, suffix):
        @jf.node(live=True)
        def endless():
            yield from ({"n": n, "text": "x" * 1000} for n in itertools.count())

        fill(disk, 100_000)
        with pytest.raises(jf.RunError, match=FULL):
            jf.Workflow().add(endless).write(disk / f"a{suffix}").run()
        with pytest.warns(match="cut off"):
            numbers = [item["n"] for item in jf.replay(disk / f"a{suffix}")]
        assert numbers == list(range(max(len(numbers), 50)))
