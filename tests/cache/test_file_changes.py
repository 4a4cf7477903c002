"""Which changes on disk make a step run again."""

import ctypes
import functools
import os
import sys
import time
from pathlib import Path

import numpy as np
import pytest

import jupyflow as jf
from jupyflow.cache import stamps

posix_only = pytest.mark.skipif(sys.platform == "win32", reason="it reads through the C library")


def outcome(out, scheduler="serial"):
    table = out.run(scheduler)
    return table.values, table.report["computed"].iloc[-1]


def why(out):
    return out.plan().report["why"].iloc[-1]


def test_a_step_runs_again_when_what_it_read_changes(reader, scheduler, tmp_path):
    reader.make(tmp_path)
    out = jf.Workflow().values([str(tmp_path)]).then(reader.read)
    out.run(scheduler)
    assert outcome(out, scheduler) == ([1], 0)
    reader.change(tmp_path)
    assert outcome(out, scheduler) == ([2], 1)


def test_a_deleted_output_is_written_again(writer, scheduler, tmp_path):
    out = jf.Workflow().values([str(tmp_path)]).then(writer.write)
    out.run(scheduler)
    assert outcome(out, scheduler) == ([None], 0)
    (tmp_path / writer.file).unlink()
    assert outcome(out, scheduler) == ([None], 1)
    assert (tmp_path / writer.file).exists()


def test_write_saves_only_the_files_that_are_gone_or_altered(scheduler, tmp_path):
    out = jf.Workflow().values([1, 2, 3]).then(np.ones).write(tmp_path / "out/{index}.npy")
    paths, _ = outcome(out, scheduler)
    assert outcome(out, scheduler) == (paths, 0)
    paths[0].unlink()
    np.save(paths[1], [7])
    assert why(out) == "file `0.npy` changed; file `1.npy` changed"
    assert outcome(out, scheduler) == (paths, 2)
    assert [np.load(path).sum() for path in paths] == [1, 2, 3]
    assert outcome(out, scheduler) == (paths, 0)


def test_a_rewrite_of_the_same_size_and_time_is_noticed(scheduler, tmp_path):
    file = tmp_path / "a.tif"
    file.write_text("0")
    times = file.stat().st_atime_ns, file.stat().st_mtime_ns
    out = jf.Workflow().files(tmp_path / "*.tif").then(Path.read_text)
    out.run(scheduler)
    for text in "123":
        file.write_text(text)
        os.utime(file, ns=times)
        assert why(out) == "file `a.tif` changed"
        assert outcome(out, scheduler) == ([text], 1)


def test_a_new_kernel_notices_files_sidecars_and_missing_outputs(new_kernel, tmp_path):
    for name in ("a.txt", "a.gain", "b.txt", "b.gain", "c.txt", "c.gain", "d.txt", "d.gain"):
        (tmp_path / name).write_text("1")
    cell = (
        "def f(path): return path.read_text() + path.with_suffix('.gain').read_text()\n"
        "out = jf.Workflow().files('{{name}}.txt').then(f).write('out/{{name}}.txt')\n"
        "out.run({!r}).report.computed.tolist()"
    )
    assert new_kernel([[cell.format("serial")]], hash_seed=1) == [[[0, 4, 4]]]
    for name in ("a.txt", "b.gain", "e.txt", "e.gain"):
        (tmp_path / name).write_text("2")
    (tmp_path / "out/c.txt").unlink()
    assert new_kernel([[cell.format("processes")]], hash_seed=2) == [[[0, 3, 4]]]
    written = [path.read_text().strip() for path in sorted(tmp_path.glob("out/*"))]
    assert written == ["21", "12", "11", "11", "22"]


def test_ten_more_files_run_ten_rows_and_their_groups(scheduler, tmp_path):
    def add(plates, wells):
        for plate in plates:
            for well in wells:
                (tmp_path / f"{plate}_{well}.txt").write_text("1")

    add(range(20), range(50))
    read = jf.Workflow().files(tmp_path / "{plate}_{well}.txt").then(Path.read_text)
    out = read.then(int).group("plate").then(sum)
    out.run(scheduler)
    add([3, 20], range(50, 55))
    planned = out.plan().report
    table = out.run(scheduler)
    assert table.values == [50] * 3 + [55] + [50] * 16 + [5]
    assert table.report["computed"].tolist() == [0, 10, 10, 0, 2]
    assert table.report["cached"].tolist() == [0, 1000, 1000, 0, 19]
    assert planned["to_run"].tolist() == [0, 10, 10, 0, 2]
    assert planned.loc["read_text", "why"] == table.report.loc["int", "why"] == "10 new files"
    assert table.report.loc["sum", "why"] == "1 new group; its input from 'group' changed"


def unseen(name):
    """Read a file's first byte as compiled code would, with no event in Python."""
    library = ctypes.CDLL(None)
    descriptor = library.open(str(name).encode(), os.O_RDONLY)
    if descriptor < 0:
        return None
    with open(descriptor) as file:
        return file.read(1)


@posix_only
@pytest.mark.parametrize(
    "given",
    [str, Path, lambda p: [str(p)], lambda p: (p,), lambda p: {"file": [p]}],
    ids=["text", "path", "list", "tuple", "dict"],
)
def test_a_file_within_a_parameter_counts(given, scheduler, tmp_path):
    def read(_, where):
        while not isinstance(where, str | Path):
            where = where["file"] if isinstance(where, dict) else where[0]
        return unseen(where)

    file = tmp_path / "a.dat"
    out = jf.Workflow().values([1]).then(read, where=given(file))
    for text in "12":
        file.write_text(text)
        assert outcome(out, scheduler) == ([text], 1)
        assert outcome(out, scheduler) == ([text], 0)


@posix_only
def test_a_file_that_the_code_names_counts_once_it_appears(scheduler, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    out = jf.Workflow().values([1]).then(lambda _: unseen("gain.dat"))
    assert outcome(out, scheduler) == ([None], 1)
    for text in "12":
        Path("gain.dat").write_text(text)
        assert why(out) == "file `gain.dat` changed"
        assert outcome(out, scheduler) == ([text], 1)
        assert outcome(out, scheduler) == ([text], 0)


def test_a_file_that_the_code_names_and_writes_causes_no_miss(scheduler, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    out = jf.Workflow().values([1]).then(lambda x: np.save("all.npy", x))
    assert [outcome(out, scheduler)[1] for _ in range(2)] == [1, 0]


def test_many_changed_files_are_summed_up(tmp_path):
    out = jf.Workflow().files(tmp_path / "*.txt").then(Path.read_text)
    for text in "12":
        for name in "abc":
            (tmp_path / f"{name}.txt").write_text(text)
        reason = out.run().report["why"].iloc[-1]
    assert reason == "files changed for 3 rows, such as `a.txt`"


def test_a_relative_path_follows_the_working_folder(scheduler, tmp_path, monkeypatch):
    out = jf.Workflow().values([1]).then(lambda _: Path("gain").read_text())
    for name in "ab":
        (tmp_path / name).mkdir()
        monkeypatch.chdir(tmp_path / name)
        Path("gain").write_text(name)
        assert outcome(out, scheduler) == ([name], 1)


def test_a_folder_that_is_given_counts_with_all_in_it(scheduler, tmp_path):
    out = jf.Workflow().values([tmp_path]).then(lambda folder: 1)
    assert [outcome(out, scheduler)[1] for _ in range(2)] == [1, 0]
    (tmp_path / "new").touch()
    assert outcome(out, scheduler)[1] == 1


@pytest.mark.parametrize("declared", ["data", "data/a.dat"])
def test_depends_on_counts_a_file_or_a_folder(declared, scheduler, tmp_path):
    out = jf.Workflow().values([-1]).then(abs).options(depends_on=tmp_path / declared)
    assert [outcome(out, scheduler)[1] for _ in range(2)] == [1, 0]
    (tmp_path / "data").mkdir()
    for text in "12":
        (tmp_path / "data/a.dat").write_text(text)
        assert why(out).endswith(f"`{Path(declared).name}` changed")
        assert [outcome(out, scheduler)[1] for _ in range(2)] == [1, 0]


@pytest.mark.parametrize("declaring", [False, pytest.param(True, marks=posix_only)])
def test_a_step_sees_what_an_earlier_step_of_the_run_wrote(declaring, scheduler, tmp_path):
    stem = str(tmp_path / "note")

    def save(_, text):
        Path(stem + ".txt").write_text(text)

    def load(_):
        return unseen(stem + ".txt") if declaring else Path(stem + ".txt").read_text()

    saved = jf.Workflow().values([1]).then(save, text="a")
    out = saved.then(load).options(depends_on=[stem + ".txt"] * declaring)
    for text in "abab":
        saved.set(text=text)
        assert outcome(out, scheduler) == ([text], 1)
        assert outcome(out, scheduler) == ([text], 0)


def test_every_row_depends_on_what_a_memoised_loader_read(scheduler, tmp_path):
    stem = str(tmp_path / "gain")

    @functools.cache
    def gain():
        return int(Path(stem + ".txt").read_text())

    out = jf.Workflow().values([1, 2, 3]).then(lambda x: x * gain())
    for k in (1, 2, 3):
        Path(stem + ".txt").write_text(str(k))
        gain()
        assert outcome(out, scheduler) == ([k, 2 * k, 3 * k], 3)
        assert outcome(out, scheduler) == ([k, 2 * k, 3 * k], 0)


class Settings:
    def __init__(self, stem):
        self.stem = stem

    @functools.cached_property
    def gain(self):
        return int(Path(self.stem + ".txt").read_text())


def test_every_row_depends_on_what_a_shared_cached_property_read(tmp_path):
    def run():
        shared = {"lab": Settings(str(tmp_path / "gain"))}
        out = jf.Workflow().values([1, 2, 3]).then(lambda x: x * shared["lab"].gain)
        return outcome(out)

    for k in (1, 2):
        (tmp_path / "gain.txt").write_text(str(k))
        assert [run(), run()] == [([k, 2 * k, 3 * k], 3), ([k, 2 * k, 3 * k], 0)]


def test_a_cached_property_of_one_step_counts_for_that_step_alone(tmp_path):
    for name in "ab":
        (tmp_path / f"{name}.txt").write_text("1")
    out = (
        jf.Workflow()
        .values(["a", "b"])
        .then(lambda name, at: Settings(at + name).gain, f"{tmp_path}/")
    )
    out.run("serial")
    (tmp_path / "a.txt").write_text("2")
    assert outcome(out) == ([2, 1], 1)


def lazy_readers():
    import dask.array
    import xarray

    def mapped(path):
        return np.load(path, mmap_mode="r")

    return {
        "memmap": mapped,
        "view of a memmap": lambda path: np.asarray(mapped(path))[:],
        "dask": lambda path: dask.array.from_delayed(dask.delayed(np.load)(path), (3,), int),
        "xarray": lambda path: xarray.DataArray(
            dask.array.from_delayed(dask.delayed(np.load)(path), (3,), int)
        ),
    }


@pytest.mark.parametrize("kind", ["memmap", "view of a memmap", "dask", "xarray"])
def test_a_lazy_array_never_counts_as_equal(kind, scheduler, tmp_path):
    opened = jf.Workflow().files(tmp_path / "*.npy").then(lazy_readers()[kind])
    out = opened.then(lambda array: int(array.sum()))
    for k in (1, 2):
        np.save(tmp_path / "a.npy", np.full(3, k))
        assert outcome(out, scheduler) == ([3 * k], 1)


def test_checking_an_old_output_does_not_read_it(tmp_path, monkeypatch):
    def save(path):
        path.write_text("1")

    def wait(_):
        time.sleep(0.05)

    monkeypatch.setattr("jupyflow.engine.recording._WORTH_A_COMMIT", 1e9)
    if tmp_path.stat().st_mtime_ns % 1_000_000_000 == 0:
        pytest.skip("this file system keeps whole seconds")
    out = jf.Workflow().values([tmp_path / "a.txt"]).then(save).then(wait)
    out.run("serial")
    monkeypatch.setattr(stamps, "_confirmed", set())
    monkeypatch.setattr(stamps, "_hash_content", lambda path: b"unlike")
    assert out.run("serial").report["computed"].sum() == 0


def test_a_file_that_every_row_writes_ends_as_the_last_row_left_it(tmp_path):
    def note(x, folder):
        Path(folder, "last" + ".txt").write_text(str(x))

    out = jf.Workflow().values([1, 2, 3]).then(note, str(tmp_path))
    for _ in range(3):
        out.run("serial")
        assert (tmp_path / "last.txt").read_text() == "3"


@posix_only
@pytest.mark.parametrize("spell", [lambda a, b: os.path.join(a, b), lambda a, b: str(Path(a, b))])
def test_a_path_that_a_step_puts_together_counts_whatever_opens_it(tmp_path, spell):
    def exists(folder):
        return ctypes.CDLL(None).access(spell(folder, "a.dat").encode(), os.F_OK) == 0

    out = jf.Workflow().values([str(tmp_path)]).then(exists)
    assert [outcome(out), outcome(out)] == [([False], 1), ([False], 0)]
    (tmp_path / "a.dat").touch()
    assert outcome(out) == ([True], 1)
