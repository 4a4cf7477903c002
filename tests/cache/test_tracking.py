"""A tracker sees all that a step depends on, and nothing else."""

import contextvars
import copy
import functools
import json
import os
import pickle
import random
import secrets
import shutil
import socket
import sqlite3
import subprocess
import sys
import tempfile
import threading
import uuid
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from jupyflow.cache import stamps
from jupyflow.cache.tracking import Touched, Tracker, doubts, relay

CHANGES_INPUT = "changes a file that it reads"


def track_all(*steps, given=(), **options):
    """Run steps as one task does, and give what each touched."""
    running, results = [-1], []
    with Tracker(lambda: running[0], **options) as tracker:
        for number, step in enumerate(steps):
            tracker.given(number, given)
            running[0] = number
            step()
            running[0] = -1
            results.append((number in tracker.touched and tracker.collect(number)) or Touched())
    return results


def track(step, **options):
    return track_all(step, **options)[0]


def stands(touched):
    return not touched.doubt and all(stamps.holds(*pair) for pair in touched.stamps.items())


def names(touched):
    return {os.path.basename(subject[1]) for subject in touched.stamps}


def on_thread(work, name=None):
    thread = threading.Thread(target=work, name=name)
    thread.start()
    thread.join()


@pytest.fixture
def file(tmp_path):
    path = tmp_path / "a.txt"
    path.write_text("1")
    return path


@pytest.fixture
def other(tmp_path):
    path = tmp_path / "b.txt"
    path.write_text("1")
    return path


# Reading


def test_each_reader_has_its_change_noticed(reader, tmp_path):
    reader.make(tmp_path)
    numbers = []
    touched = track(lambda: numbers.append(reader.read(tmp_path)))
    assert stands(touched)
    assert not touched.wrote
    paths = [subject[1] for subject in touched.stamps if os.path.isabs(subject[1])]
    assert all(path.startswith(str(tmp_path)) for path in paths)
    reader.change(tmp_path)
    assert not stands(touched)
    assert [*numbers, reader.read(tmp_path)] == [1, 2]


def test_only_steps_that_touch_something_are_listed(file, other):
    running = [-1]
    with Tracker(lambda: running[0]) as tracker:
        other.read_text()
        running[0] = 0
        os.path.splitext(os.path.join("plate", os.path.basename(other)))
        running[0] = 1
        file.read_text()
        running[0] = -1
    assert {step: names(touched) for step, touched in tracker.touched.items()} == {1: {"a.txt"}}


def test_a_file_that_another_changes_during_the_step_is_not_vouched_for(file):
    def step():
        file.read_text()
        on_thread(lambda: file.write_text("2"), name="jupyflow-other")
        file.read_text()

    assert not stands(track(step))


def test_a_file_that_could_not_be_opened_counts_as_missing(tmp_path):
    def step():
        with pytest.raises(FileNotFoundError):
            (tmp_path / "late").read_text()

    touched = track(step)
    assert stands(touched)
    (tmp_path / "late").touch()
    assert not stands(touched)


def test_a_test_for_a_file_does_not_depend_on_its_content(file):
    touched = track(file.exists)
    file.write_text("22")
    assert stands(touched)


def test_a_link_that_the_reader_resolves_is_noticed_when_retargeted(file, other):
    link = file.with_name("link")
    link.symlink_to(file)
    touched = track(lambda: Path(os.path.realpath(link)).read_text())
    assert stands(touched)
    link.unlink()
    link.symlink_to(other)
    assert not stands(touched)


@pytest.mark.parametrize("spell", [str, os.path.abspath, os.path.realpath])
def test_a_relative_path_depends_on_the_working_folder(file, monkeypatch, spell):
    monkeypatch.chdir(file.parent)
    touched = track(lambda: Path(spell("a.txt")).read_text())
    assert stands(touched)
    monkeypatch.chdir(file.parent.parent)
    assert not stands(touched)


def test_ignored_folders_and_installed_packages_do_not_count(file):
    def step():
        file.write_text(file.read_text())
        Path(np.__file__).read_bytes()
        Path(os.devnull).write_text("")

    assert not track(step, ignore=[str(file.parent)])


def test_opencv_is_watched_under_a_name_imported_earlier(tmp_path):
    cv2 = pytest.importorskip("cv2")
    path = str(tmp_path / "a.png")
    cv2.imwrite(path, np.zeros((2, 2), np.uint8))
    cell = {"imread": cv2.imread, "path": path}
    assert names(track(lambda: eval("imread(path)", cell), namespaces=[cell])) == {"a.png"}
    assert cell["imread"] is cv2.imread
    assert "call it as `cv2.imread`" in doubts({"cv2"}, [cv2.imread])
    assert doubts({"cv2"}, [cv2.blur, len]) is None


def test_netcdf_is_watched_under_a_name_imported_earlier(tmp_path):
    dataset = pytest.importorskip("netCDF4").Dataset
    dataset(tmp_path / "a.nc", "w").close()
    touched = track(lambda: dataset(str(tmp_path / "a.nc")).close())
    assert names(touched) == {"a.nc"} or doubts({"netCDF4"})


def test_duckdb_is_never_cached():
    assert doubts({"pandas", "duckdb"}) == "opens a database"
    assert doubts({"pandas", "cv2"}) is None


# Paths that a step is given


def test_a_given_text_counts_only_if_it_names_a_file(file):
    texts = [str(file), str(file.parent), "/", ".", "", "otsu", "a\0b", "x" * 10_000]
    assert list(track(int, given=texts).stamps) == [(stamps.FILE, str(file))]


@pytest.mark.parametrize("name", ["", "late"])
def test_a_given_path_counts_as_a_folder_or_an_absence(tmp_path, name):
    touched = track(int, given=[tmp_path / name])
    assert stands(touched)
    (tmp_path / "late").touch()
    assert not stands(touched)


def test_a_given_folder_that_is_too_large_is_a_doubt(file, monkeypatch):
    monkeypatch.setattr(stamps, "TREE_LIMIT", 1)
    assert "folder of more than" in track(int, given=[file.parent]).doubt


@pytest.mark.parametrize("exists", [False, True])
def test_steps_that_fill_a_given_folder_do_not_upset_each_other(tmp_path, exists):
    out = tmp_path / "out" / "masks"
    if exists:
        out.mkdir(parents=True)

    def save(name):
        out.mkdir(parents=True, exist_ok=True)
        (out / name).write_text("1")

    first, second = track_all(lambda: save("a"), lambda: save("b"), given=[out])
    assert (stands(first), stands(second)) == (True, True)
    (out / "a").unlink()
    assert (stands(first), stands(second)) == (False, True)


# Writing


@pytest.mark.parametrize("again", [False, True])
def test_each_writer_runs_again_once_its_file_is_deleted(writer, tmp_path, again):
    if again:
        writer.write(tmp_path, 2)
    touched = track(lambda: writer.write(tmp_path), given=[tmp_path / writer.file] * again)
    assert touched.wrote
    assert stands(touched)
    (tmp_path / writer.file).unlink()
    assert not stands(touched)


def test_a_written_store_is_checked_chunk_by_chunk(tmp_path):
    zarr = pytest.importorskip("zarr")
    touched = track(lambda: zarr.create_array(tmp_path / "z", data=np.ones(4), chunks=(2,)))
    assert stands(touched)
    (tmp_path / "z" / "c" / "1").unlink()
    assert not stands(touched)


def test_a_step_may_read_back_what_it_wrote(file):
    touched = track(lambda: (file.write_text("2"), file.read_text()))
    assert stands(touched)
    file.write_text("3")
    assert not stands(touched)


def test_files_made_and_removed_again_leave_no_trace():
    def step():
        tempfile.TemporaryFile().close()
        tempfile.NamedTemporaryFile().close()
        with tempfile.TemporaryDirectory() as folder:
            os.mkdir(f"{folder}/inner")
            with open(f"{folder}/inner/log", "a") as log:
                log.write("1")
            os.rename(f"{folder}/inner/log", f"{folder}/log")
            os.listdir(folder)

    assert not track(step)


def test_files_in_a_renamed_folder_are_followed(tmp_path):
    def step():
        (tmp_path / "draft").mkdir()
        (tmp_path / "draft" / "a").write_text("1")
        (tmp_path / "draft").rename(tmp_path / "final")

    touched = track(step)
    assert names(touched) == {"final", "a"}
    assert stands(touched)


def test_a_removed_file_must_stay_away(file):
    touched = track(file.unlink)
    assert touched.wrote
    assert stands(touched)
    file.touch()
    assert not stands(touched)


def test_a_step_that_writes_only_what_is_missing_runs_once_more(tmp_path):
    path = tmp_path / "a.txt"
    first, second = track_all(*[lambda: path.exists() or path.write_text("1")] * 2)
    assert (stands(first), stands(second)) == (False, True)


def append(path):
    with open(path, "a") as file:
        file.write("1")


def overwrite_in_place(path):
    with open(path, "r+") as file:
        file.write("2")


@pytest.mark.parametrize(
    "change",
    [
        append,
        lambda path: append(path.with_name("new")),
        overwrite_in_place,
        lambda path: path.write_text(path.read_text()),
        lambda path: (path.read_text(), path.unlink()),
        lambda path: path.rename(path.with_name("done")),
    ],
)
def test_changing_an_input_is_a_doubt(file, change):
    touched = track(lambda: change(file), given=[file])
    assert (touched.doubt, touched.wrote) == (CHANGES_INPUT, True)


def test_changing_an_input_in_compiled_code_is_a_doubt(tmp_path):
    polars, h5py = pytest.importorskip("polars"), pytest.importorskip("h5py")
    table, store = tmp_path / "a.parquet", tmp_path / "a.h5"
    polars.DataFrame({"x": [1]}).write_parquet(table)

    def add_group():
        with h5py.File(store, "a") as file:
            file.create_group(f"group {len(file)}")

    steps = [lambda: (polars.read_parquet(table) + 1).write_parquet(table), add_group, add_group]
    assert [touched.doubt for touched in track_all(*steps)] == [CHANGES_INPUT] * 3


def test_without_stamping_only_effects_are_found(file, other):
    unwrapped = os.stat

    def step():
        assert os.stat is unwrapped
        other.write_text(file.read_text())

    assert track(step, stamping=False) == Touched(wrote=True)


# The environment, chance, programs and servers


@pytest.mark.parametrize("read", [os.getenv, os.environ.get, os.environ.__contains__])
def test_a_variable_that_is_read_is_noticed(monkeypatch, read):
    monkeypatch.delenv("MODE", raising=False)
    touched = track(lambda: read("MODE"))
    assert stands(touched)
    monkeypatch.setenv("MODE", "fast")
    assert not stands(touched)


def test_variables_that_differ_in_workers_do_not_count():
    plumbing = ["OMP_NUM_THREADS", "OPENCV_FOR_THREADS_NUM", "MPLBACKEND", "PYTEST_CURRENT_TEST"]
    assert not track(lambda: [os.getenv(name) for name in plumbing])


@pytest.mark.parametrize(
    "step",
    [
        lambda: np.random.default_rng().random(),
        lambda: np.random.RandomState().rand(),
        lambda: (np.random.RandomState(), np.random.RandomState(0)),
        lambda: pytest.importorskip("skimage.util").random_noise(np.zeros(2)),
        lambda: random.Random().random(),
        lambda: random.SystemRandom().random(),
        lambda: os.urandom(4),
        uuid.uuid4,
        secrets.token_hex,
    ],
)
def test_an_unseeded_generator_is_a_doubt(step):
    assert track(step).doubt == "makes an unseeded random generator"


@pytest.mark.parametrize("make", [np.random.default_rng, np.random.RandomState, random.Random])
def test_a_seeded_generator_and_its_copies_are_no_doubt(make):
    draws = []
    assert not track(lambda: draws.append(copy.deepcopy(make(0)).random()))
    assert draws == [make(0).random()]


def use_processes():
    with ProcessPoolExecutor(1) as pool:
        pool.submit(int).result()


@pytest.mark.parametrize("step", [lambda: subprocess.run([sys.executable, "-V"]), use_processes])
def test_another_process_is_a_doubt(step):
    assert track(step).doubt == "starts a program"


@pytest.mark.parametrize("stamping", [True, False])
def test_a_connection_is_a_doubt_and_a_mere_socket_is_not(stamping):
    with socket.create_server(("127.0.0.1", 0)) as server:
        connects, idles = track_all(
            lambda: socket.create_connection(server.getsockname()).close(),
            lambda: [end.close() for end in socket.socketpair()],
            stamping=stamping,
        )
    assert connects == Touched(connected=True, doubt="connects to a server")
    assert not idles


def test_a_database_is_a_doubt_unless_it_is_in_memory(tmp_path):
    touched = track(lambda: sqlite3.connect(tmp_path / "a.db").close())
    assert (touched.connected, touched.doubt) == (True, "opens a database")
    assert not track(lambda: sqlite3.connect(":memory:").close())


ORDINARY_STEPS = """
import json, os, sys
from jupyflow.cache.tracking import Tracker

def ordinary(folder):
    import traceback, warnings
    import cv2, imageio.v3, netCDF4, numpy, pandas, skimage.filters, tifffile
    import matplotlib.pyplot as plt
    from sklearn.cluster import KMeans
    import neighbour

    image = skimage.filters.gaussian(tifffile.imread(f"{folder}/a.tif"))
    imageio.v3.imread(f"{folder}/b.png")
    cv2.imread(f"{folder}/c.png")
    netCDF4.Dataset(f"{folder}/d.nc", "w").close()
    KMeans(2, random_state=0).fit(numpy.arange(8.0).reshape(4, 2))
    pandas.DataFrame(image).to_excel(f"{folder}/e.xlsx")
    pandas.Timestamp("2020", tz="Europe/Paris")
    plt.imshow(image)
    plt.savefig(f"{folder}/f.png")
    warnings.warn("shown with its line")
    traceback.format_stack()

for _ in range(2):
    with Tracker(lambda: 0) as tracker:
        ordinary(sys.argv[1])
        touched = tracker.collect(0)
    print(json.dumps([touched.doubt, sorted(os.path.basename(s[1]) for s in touched.stamps)]))
"""


def test_ordinary_work_touches_the_same_in_a_fresh_and_a_warm_process(tmp_path):
    for package in ("cv2", "imageio", "matplotlib", "netCDF4", "skimage", "sklearn", "tifffile"):
        pytest.importorskip(package)
    for name in ("a.tif", "b.png", "c.png"):
        pytest.importorskip("PIL.Image").new("L", (4, 4)).save(tmp_path / name)
    (tmp_path / "neighbour.py").write_text("import os; os.getenv('AT_IMPORT')")
    (tmp_path / "script.py").write_text(ORDINARY_STEPS)
    printed = subprocess.check_output([sys.executable, tmp_path / "script.py", tmp_path], text=True)
    files = ["a.tif", "b.png", "c.png", "d.nc", "e.xlsx", "f.png", tmp_path.name, stamps.STYLE[1]]
    files += ["matplotlibrc"] * 2
    files += ["SOURCE_DATE_EPOCH"] * (sys.version_info >= (3, 14))  # which zipfile then reads
    assert [json.loads(line) for line in printed.splitlines()] == [[None, sorted(files)]] * 2


# Threads and nesting


def test_threads_that_a_step_starts_work_for_it(file):
    def step():
        with ThreadPoolExecutor(1) as pool:
            pool.submit(file.read_text).result()

    assert names(track(step)) == {"a.txt"}


@pytest.mark.parametrize("name", ["jupyflow-progress", "ExecutorManagerThread", "IOPub"])
def test_service_threads_work_for_no_step_unless_given_its_context(file, name):
    def with_context():
        on_thread(functools.partial(contextvars.copy_context().run, file.read_text), name)

    without, within = track_all(lambda: on_thread(file.read_text, name), with_context)
    assert (names(without), names(within)) == (set(), {"a.txt"})


def test_steps_on_several_threads_hear_neither_each_other_nor_the_main_thread(file, other):
    barrier = threading.Barrier(3, timeout=10)

    def task(path):
        return track(lambda: (barrier.wait(), path.exists(), barrier.wait()))

    with ThreadPoolExecutor(2) as pool:
        results = pool.map(task, [file, other])
        barrier.wait()
        file.with_name("cell.txt").write_text("1")
        barrier.wait()
        assert [names(touched) for touched in results] == [{"a.txt"}, {"b.txt"}]


def test_an_outer_step_gets_all_that_inner_steps_touch_or_are_given(file, other):
    cached = track(file.with_name("c.txt").exists)

    def outer():
        assert names(track(file.read_text, given=[other])) == {"a.txt", "b.txt"}
        relay(cached.stamps)
        file.with_name("d.txt").exists()

    assert names(track(outer)) == {"a.txt", "b.txt", "c.txt", "d.txt"}


# Memoised functions


@pytest.fixture
def load(file):
    return functools.cache(lambda: file.read_text())


def test_what_a_memoised_function_read_counts_for_later_steps(load, other):
    first, second = track_all(lambda: (load(), other.read_text()), load, memoised=[load])
    assert (names(first), names(second)) == ({"a.txt", "b.txt"}, {"a.txt"})
    assert names(track(load, memoised=[load])) == {"a.txt"}
    assert load.cache_info().hits == 2


def test_a_memo_that_was_filled_unwatched_is_cleared(load):
    load()
    assert names(track(load, memoised=[load])) == {"a.txt"}


def test_a_memo_whose_file_changed_is_cleared(load, file):
    track(load, memoised=[load])
    file.write_text("2")
    assert stands(track(load, memoised=[load]))
    assert load() == "2"


def test_a_memoised_function_is_followed_to_other_threads(file):
    load = functools.cache(lambda: on_thread(file.read_text))
    assert names(track_all(load, load, memoised=[load])[1]) == {"a.txt"}


# The wrappers


def test_wrappers_are_gone_when_the_last_tracker_leaves():
    def wrapped():
        return os.stat, os.fspath, os.path.expanduser, type(os.environ).__getitem__

    before = wrapped()
    with pytest.raises(ZeroDivisionError), Tracker(lambda: -1):
        track(int)
        assert os.stat is not before[0]
        raise ZeroDivisionError
    assert wrapped() == before


def test_wrapped_functions_act_as_before(file, other):
    def step():
        shutil.copy2(file, other, follow_symlinks=False)
        assert pickle.loads(pickle.dumps(os.stat)) is os.stat
        assert os.stat(path=file).st_size == 1
        assert not os.path.exists("a\0b")
        with pytest.raises(TypeError):
            os.fspath(1)
        assert len(pd.DataFrame({"x": [1, 2]}).sample(1, random_state=0)) == 1

    assert stands(track(step))
