"""The store: right answers or misses, whatever happens to its folder, disk and processes."""

import contextlib
import inspect
import os
import pickle
import random
import shutil
import sqlite3
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import psutil
import pytest
import xxhash
from hypothesis import given, settings
from hypothesis import strategies as st

from jupyflow.cache import eviction, rosters
from jupyflow.cache.store import Store, default_folder
from jupyflow.data.errors import InputError

posix = pytest.mark.skipif(os.name != "posix", reason="needs POSIX permissions and signals")
CODE, OTHER = b"c" * 16, b"o" * 16


def keys(numbers):
    return [xxhash.xxh3_128_digest(b"%d" % number) for number in numbers]


def entries(numbers, tag="entry"):
    return [(tag, number) for number in numbers]


def put(store, numbers, tag="entry", code=CODE, files=(), seconds=1.0):
    store.add({code: (keys(numbers), entries(numbers, tag))}, files, seconds)


def get(store, numbers, code=CODE):
    return store.find(code, keys(numbers))


def made(folder, name, size=100):
    (folder / name).write_bytes(os.urandom(size))
    return str(folder / name)


def put_file(store, scratch, number, size, seconds=1.0):
    path = made(scratch, f"file{number}", size)
    put(store, [number], files=[path], seconds=seconds)
    os.remove(path)


def stored_files(store):
    return {path.name for path in store.folder.glob("*/*/files/*")}


def index(store):
    (path,) = store.folder.rglob("index.db")
    return path


def child(script, *arguments):
    """Start a process that has this file's functions, and a `store` in the first argument."""
    start = "import os, sys, xxhash\nfrom jupyflow.cache.store import Store\n"
    start += f"CODE, OTHER = {CODE, OTHER}\nstore = Store(sys.argv[1])\n"
    start += "".join(map(inspect.getsource, (keys, entries, put, get)))
    command = [sys.executable, "-c", start + script, *map(str, arguments)]
    return subprocess.Popen(command, stdout=subprocess.PIPE, text=True)


def output(process):
    text, _ = process.communicate(timeout=60)
    assert process.returncode == 0
    return text.splitlines()


@pytest.fixture
def store(tmp_path):
    with contextlib.closing(Store(tmp_path / "parent" / "cache", 10**9)) as store:
        yield store


@pytest.fixture
def scratch(tmp_path):
    (tmp_path / "scratch").mkdir()
    return tmp_path / "scratch"


@pytest.fixture
def later(monkeypatch):
    """Move the clock on by some days."""

    def move(days):
        before = time.time
        monkeypatch.setattr(time, "time", lambda: before() + days * 86400)

    return move


@pytest.fixture
def small_disk(tmp_path):
    folder = tmp_path / "disk"
    folder.mkdir()
    mount = ["mount", "-t", "tmpfs", "-o", "size=8m", "tmpfs", folder]
    if not shutil.which("mount") or subprocess.run(mount, capture_output=True).returncode:
        pytest.skip("cannot mount a small disk here")
    yield folder
    subprocess.run(["umount", "--lazy", folder], check=True)


def test_the_folder_and_limit_come_from_the_environment(monkeypatch, tmp_path):
    monkeypatch.setenv("JUPYFLOW_CACHE", str(tmp_path))
    assert default_folder() == tmp_path
    monkeypatch.delenv("JUPYFLOW_CACHE")
    assert "jupyflow" in default_folder().parts
    for text, limit in {"": 10**10, "500MB": 5 * 10**8, "1.5 gb": 15 * 10**8, "2KiB": 2048}.items():
        monkeypatch.setenv("JUPYFLOW_CACHE_SIZE", text)
        assert Store(tmp_path).limit == limit


@pytest.mark.parametrize("text", ["lots", "-1GB", "5 XB", "nan"])
def test_a_bad_limit_is_explained(monkeypatch, tmp_path, text):
    monkeypatch.setenv("JUPYFLOW_CACHE_SIZE", text)
    with pytest.raises(InputError, match=f"JUPYFLOW_CACHE_SIZE is '{text}'"):
        Store(tmp_path)


def test_an_unused_store_makes_no_folder(store):
    store.clear()
    store.close()
    assert repr(store.info()) == f"Cache in {store.folder}: 0 entries, 0 B of 1 GB"
    assert not store.folder.parent.exists()


def test_a_pickled_store_finds_the_same_entries(store):
    put(store, range(3000))
    copy = pickle.loads(pickle.dumps(store))
    assert get(copy, range(3001)) == [*entries(range(3000)), None]
    assert (copy.limit, copy.knows(CODE), copy.knows(OTHER)) == (10**9, True, False)


def test_keys_of_large_segments_that_start_alike_are_both_found(store):
    first, second = bytes(16), b"\1" + bytes(15)
    for key, numbers in ((first, range(100)), (second, range(100, 200))):
        store.add({CODE: ([key, *keys(numbers)], [key, *entries(numbers)])}, [], 1.0)
    assert store.find(CODE, [first, second, *keys([5])]) == [first, second, ("entry", 5)]


def test_what_a_process_remembers_of_a_store_follows_its_changes(store, monkeypatch):
    monkeypatch.setattr(rosters, "_WORTH_KEEPING", 100)
    put(store, range(100))
    assert get(store, [7]) == entries([7])
    store.close()
    put(store, range(100), "newer")
    assert get(store, [7]) == entries([7], "newer")
    store.clear()
    put(store, range(100, 200))
    put(store, range(200, 300))
    assert get(store, [7, 107, 207]) == [None, *entries([107, 207])]


def test_keys_that_start_alike_are_told_apart(store):
    store.add({CODE: ([b"a" * 16], [(1,)])}, [], 1)
    alike = b"a" * 8 + b"b" * 8
    assert store.find(CODE, [alike]) == [None]
    assert store.find(CODE, [alike, b"a" * 16]) == [None, (1,)]


FEW = st.lists(st.integers(0, 150), max_size=30)
NUMBERS = FEW | st.builds(range, st.integers(0, 40), st.integers(110, 151))
ACTIONS = st.sampled_from(["add", "add", "add", "forget", "close"])


@settings(max_examples=40, deadline=None, derandomize=True)
@given(st.lists(st.tuples(ACTIONS, st.sampled_from([CODE, OTHER]), NUMBERS), max_size=12))
def test_it_finds_what_a_dict_would(steps):
    with tempfile.TemporaryDirectory() as folder:
        writer, reader, model = Store(Path(folder)), Store(Path(folder)), {CODE: {}, OTHER: {}}
        for tag, (action, code, numbers) in enumerate(steps):
            if action == "add":
                put(writer, numbers, tag, code)
                model[code].update(zip(numbers, entries(numbers, tag), strict=True))
            elif action == "forget":
                writer.forget(code)
                model[code].clear()
            else:
                reader.close()
            expected = [model[code].get(number) for number in range(151)]
            assert get(reader, range(151), code) == expected
            assert [get(reader, [number], code)[0] for number in range(151)] == expected
            assert get(reader, numbers, code) == [expected[number] for number in numbers]
            assert list(map(reader.searcher(code), keys(range(151)))) == expected
            assert reader.knows(code) == bool(model[code])
        assert writer.info().entries == sum(map(len, model.values()))
        reader.close()


@pytest.mark.parametrize("count", [10, 100])
def test_a_replaced_entry_stays_dead_when_its_successor_is_evicted(store, count):
    put(store, range(count), seconds=100)
    store.limit = 200_000
    store.add({CODE: (keys([3]), [(bytes(300_000),)])}, [], 0.001)
    assert get(store, [2, 3, 4]) == [("entry", 2), None, ("entry", 4)]
    assert store.searcher(CODE)(*keys([3])) is None


def test_records_are_replaced_and_bounded(store):
    store.remember({"a": 1, "b": None})
    store.remember({"a": [2]})
    assert store.recall(["a", "b", "c"]) == {"a": [2], "b": None}
    store.limit = 500_000
    for number in range(20):
        store.remember({str(number): bytes(100_000)})
    assert store.info().size <= 500_000
    assert list(store.recall(["0", "19"])) == ["19"]


@pytest.mark.parametrize("links", [True, False])
def test_a_fetched_file_outlives_the_stored_one(store, scratch, tmp_path, monkeypatch, links):
    def refuse(*_):
        raise PermissionError

    if not links:
        monkeypatch.setattr(os, "link", refuse)
    original = made(scratch, "value")
    put(store, [1], files=[original])
    fetched = store.fetch("value", str(tmp_path))
    assert store.fetch("value", str(tmp_path)) == fetched
    assert os.path.samefile(fetched, original) == links
    store.discard("value")
    assert Path(fetched).read_bytes() == Path(original).read_bytes()
    assert store.fetch("value", str(store.folder)) is None


@posix
def test_only_its_owner_can_read_it(store, scratch):
    put(store, [1], files=[made(scratch, "value")])
    paths = [store.folder.parent, *store.folder.parent.rglob("*")]
    assert {(path.is_dir(), path.stat().st_mode & 0o777) for path in paths} == {
        (True, 0o700),
        (False, 0o600),
    }


@posix
def test_another_users_store_is_not_used(store, monkeypatch):
    put(store, [1])
    store.close()
    monkeypatch.setattr(os, "geteuid", lambda: os.getuid() + 1)
    assert get(store, [1]) == [None]
    assert store.trouble == "the cache folder belongs to another user"


def test_a_file_in_place_of_the_folder_is_reported_and_kept(scratch):
    store = Store(Path(made(scratch, "notes")))
    put(store, [1])
    assert get(store, [1]) == [None]
    assert store.trouble.startswith("the cache folder cannot be used")
    assert store.folder.stat().st_size == 100


@posix
def test_a_read_only_store_still_gives_hits():
    script = """
if os.getuid() == 0:
    os.chown(store.folder, 65534, -1)
    os.setuid(65534)
put(store, [1])
store.close()
for path in store.folder.rglob("*"):
    path.chmod(0o500)
put(store, [2])
print(get(store, [1, 2]), store.trouble)
for path in store.folder.rglob("*"):
    path.chmod(0o700)
put(store, [2])
print(get(store, [1, 2]), store.trouble)
"""
    with tempfile.TemporaryDirectory() as folder:
        assert output(child(script, folder)) == [
            "[('entry', 1), None] the cache folder is read-only",
            "[('entry', 1), ('entry', 2)] None",
        ]


def flip_bytes(path):
    content, chance = bytearray(path.read_bytes()), random.Random(0)
    for _ in range(40):
        content[chance.randrange(len(content))] ^= 0xFF
    path.write_bytes(content)


def replace_database(path):
    with contextlib.closing(sqlite3.connect(path.with_name("other"))) as connection:
        connection.execute("CREATE TABLE other (x)")
    path.with_name("other").replace(path)


DAMAGE = {
    "emptied": lambda path: os.truncate(path, 0),
    "truncated": lambda path: os.truncate(path, path.stat().st_size // 2),
    "overwritten": lambda path: path.write_bytes(b"junk" * 9000),
    "flipped": flip_bytes,
    "entry altered": lambda path: path.write_bytes(path.read_bytes().replace(b"entry", b"wrong")),
    "deleted": Path.unlink,
    "replaced": replace_database,
    "log deleted": lambda path: Path(f"{path}-wal").unlink(missing_ok=True),
    "log overwritten": lambda path: Path(f"{path}-wal").write_bytes(b"junk" * 9000),
    "files deleted": lambda path: shutil.rmtree(path.with_name("files")),
    "folder deleted": lambda path: shutil.rmtree(path.parents[3]),
}


@pytest.mark.parametrize("is_open", [False, pytest.param(True, marks=posix)])
@pytest.mark.parametrize("damage", DAMAGE)
def test_damage_is_a_miss_and_is_mended(store, scratch, damage, is_open):
    numbers = range(3000)
    put(store, numbers[:2000])
    store.close()
    put(store, numbers[2000:])
    if not is_open:
        store.close()
    DAMAGE[damage](index(store))
    for found, right in zip(get(store, numbers), entries(numbers), strict=True):
        assert found in (right, None)
    for _ in range(2):  # an open connection may meet the damage only in the next run
        put(store, numbers, "new", files=[made(scratch, "value")])
        store.close()
    assert get(store, numbers) == entries(numbers, "new")
    assert (store.trouble, stored_files(store)) == (None, {"value"})


def test_a_damaged_blob_costs_only_its_own_entries(store):
    put(store, [1], "first")
    put(store, [2], "second")
    store.remember({"node": "first"})
    store.close()
    index(store).write_bytes(index(store).read_bytes().replace(b"first", b"wrong"))
    assert get(store, [1, 2]) == [None, ("second", 2)]
    assert (store.recall(["node"]), store.info().entries) == ({}, 1)


def test_files_are_evicted_before_their_entries(store, scratch):
    store.limit = 1_000_000
    for number in range(20):
        put_file(store, scratch, number, 200_000)
    assert store.info().size <= 1_000_000
    assert get(store, range(20)) == entries(range(20))
    assert {"file0", "file19"} & stored_files(store) == {"file19"}
    assert store.has_room(200_000) and not store.has_room(2_000_000)


def test_cheap_and_long_unused_files_go_first(store, scratch, later):
    store.limit = 1_000_000
    for number, seconds in enumerate([1, 1, 1, 1e6]):
        put_file(store, scratch, number, 200_000, seconds)
    later(30)
    store.fetch("file0", str(scratch))
    store.close()
    put_file(store, scratch, 4, 400_000, 2)
    assert stored_files(store) == {"file0", "file3", "file4"}


def test_the_database_shrinks_and_keeps_entries_in_use(store, later):
    for start in range(0, 40_000, 1000):
        put(store, range(start, start + 1000))
    before = store.info().size
    later(30)
    get(store, [0])
    store.close()
    store.limit = before // 4
    put(store, [-1])
    assert before // 8 < store.info().size <= before // 4
    assert get(store, [0, 1000, -1]) == [("entry", 0), None, ("entry", -1)]


def test_files_of_dead_writers_are_swept_in_time(store, scratch, later, monkeypatch):
    monkeypatch.setattr(eviction, "_SWEEP_EVERY", -1)
    put_file(store, scratch, 1, 100)
    made(index(store).with_name("files"), "orphan")
    put(store, [2])
    assert stored_files(store) == {"file1", "orphan"}
    later(1)
    put(store, [3])
    assert stored_files(store) == {"file1"}


def test_clearing_frees_the_disk_and_spares_other_things(store, scratch):
    put(store, range(20_000), files=[made(scratch, "value")])
    made(store.folder, "thesis")
    with open(index(store), "rb") if os.name == "posix" else contextlib.nullcontext() as held:
        Store(store.folder).clear()
        assert held is None or os.fstat(held.fileno()).st_size < 100_000
    assert get(store, [1, 2]) == [None, None]
    assert (stored_files(store), (store.folder / "thesis").exists()) == (set(), True)
    put(store, [1])
    assert get(Store(store.folder), [1]) == entries([1])


def fill(disk):
    with contextlib.suppress(OSError), open(disk / "filler", "wb", buffering=0) as file:
        while True:
            file.write(bytes(4096))


def test_it_leaves_part_of_a_small_disk_free(small_disk, scratch):
    store = Store(small_disk)
    for number in range(60):
        put_file(store, scratch, number, 200_000)
    store.close()
    assert shutil.disk_usage(small_disk).free > 400_000
    assert "file59" in stored_files(store) and not store.has_room(4_000_000)


def test_a_full_disk_still_gives_hits(small_disk):
    store = Store(small_disk)
    put(store, [1])
    store.close()
    fill(small_disk)
    put(store, [2])
    assert (get(store, [1, 2]), store.trouble) == ([("entry", 1), None], "the disk is nearly full")
    (small_disk / "filler").unlink()
    put(store, [2])
    assert (get(store, [1, 2]), store.trouble) == (entries([1, 2]), None)
    store.close()


def test_files_give_way_on_a_full_disk(small_disk, scratch):
    store = Store(small_disk)
    for number in range(10):
        put_file(store, scratch, number, 300_000)
    store.close()
    fill(small_disk)
    put(store, [10])
    assert (get(store, range(11)), store.trouble) == (entries(range(11)), None)
    assert 0 < len(stored_files(store)) < 10
    store.close()


@posix
def test_a_write_that_the_disk_refuses_loses_nothing_else(store):
    put(store, [1])
    store.close()
    script = """
import resource
resource.setrlimit(resource.RLIMIT_FSIZE, (100_000, 100_000))
put(store, range(2, 20_000))
print(get(store, [1, 2]), store.trouble)
"""
    assert output(child(script, store.folder)) == ["[('entry', 1), None] the disk is nearly full"]


def test_a_stuck_writer_blocks_neither_reads_nor_the_run(store, scratch, monkeypatch):
    monkeypatch.setattr("jupyflow.cache.database._PATIENCE", 0.05)
    put(store, [1])
    with contextlib.closing(sqlite3.connect(index(store))) as stuck:
        stuck.execute("BEGIN IMMEDIATE")
        put(store, [2], files=[made(scratch, "value")])
        assert get(store, [1, 2]) == [("entry", 1), None]
        assert store.trouble == "another process is holding the cache"
    put(store, [2])
    assert (get(store, [2]), store.trouble) == (entries([2]), None)


def test_killed_writers_leave_whole_commits(store):
    script = """
for batch in range(int(sys.argv[2]), 10**9):
    numbers = range(batch * 1500, (batch + 1) * 1500)
    store.add({code: (keys(numbers), entries(numbers)) for code in (CODE, OTHER)}, [], 1)
    print(batch, flush=True)
    if batch % 3 == 0:
        store.close()
"""
    chance = random.Random(0)
    for start in range(0, 4000, 1000):
        with child(script, store.folder, start) as writer:
            first = writer.stdout.readline()
            time.sleep(chance.uniform(0, 0.05))
            writer.kill()
            last = int((first + writer.stdout.read()).split()[-1])
        done = range(start * 1500, (last + 1) * 1500)
        assert get(store, done) == entries(done)
        cut = range(done.stop, done.stop + 1500)
        assert get(store, cut) == get(store, cut, OTHER) in (entries(cut), [None] * 1500)


def test_two_processes_share_a_new_store(store):
    script = """
for number in range(int(sys.argv[2]), 600, 2):
    put(store, [number])
    assert get(store, [number]) == entries([number]), store.trouble
    if number % 5 == 0:
        store.close()
"""
    for process in [child(script, store.folder, start) for start in (0, 1)]:
        output(process)
    assert get(store, range(600)) == entries(range(600))


def test_clearing_is_safe_while_another_process_works(store):
    script = """
for number in range(300):
    put(store, [number])
    assert get(store, [number])[0] in (None, ("entry", number))
"""
    process = child(script, store.folder)
    while process.poll() is None:
        store.clear()
        time.sleep(0.002)
    output(process)
    put(store, [1])
    assert get(store, [1]) == entries([1])


def test_threads_share_a_store_and_leave_no_file_open(store):
    def work(number):
        put(store, [number])
        found = get(store, [number])[0]
        store.close()
        return found

    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(work, range(200))) == entries(range(200))
    assert not [file for file in psutil.Process().open_files() if str(store.folder) in file.path]


@posix
def test_a_forked_child_opens_its_own_connection(store):
    script = """
import psutil
put(store, [1])
if os.fork() == 0:
    print([file for file in psutil.Process().open_files() if "index.db" in file.path], flush=True)
    put(store, [2])
    store.close()
    os._exit(0)
os.wait()
print(get(store, [1, 2]))
"""
    assert output(child(script, store.folder)) == ["[]", str(entries([1, 2]))]
