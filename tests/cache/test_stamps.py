"""A stamp holds until its subject changes, however slightly."""

import marshal
import os
import time
from types import SimpleNamespace

import pytest

from jupyflow.cache import stamps
from jupyflow.cache.stamps import describe, holds, settled, stamp, subjects_of

SECOND = 1_000_000_000


@pytest.fixture
def file(tmp_path):
    path = tmp_path / "a.tif"
    path.write_bytes(b"one")
    return path


@pytest.fixture
def clock(monkeypatch):
    """A file system whose times stand at one whole second, and a clock that the test moves."""
    clock = SimpleNamespace(now=1000 * SECOND + 5, slept=0.0)

    def status(path):
        real = os.stat(path)
        kept = {name: getattr(real, name) for name in ("st_mode", "st_size", "st_ino", "st_dev")}
        return SimpleNamespace(**kept, st_mtime_ns=1000 * SECOND, st_ctime_ns=1000 * SECOND)

    def sleep(seconds):
        clock.slept += seconds

    monkeypatch.setattr(stamps, "_status", status)
    monkeypatch.setattr(stamps, "time", SimpleNamespace(time_ns=lambda: clock.now, sleep=sleep))
    return clock


def take(path, deep=True, ignore=()):
    (subject,) = subjects_of(path, deep, ignore)
    return subject, stamp(subject)


def rewrite(path):
    path.write_bytes(b"two")


def rewrite_and_put_time_back(path):
    before = path.stat()
    rewrite(path)
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))


def replace_by_rename(path):
    before, other = path.stat(), path.with_name("other")
    rewrite(other)
    os.utime(other, ns=(before.st_atime_ns, before.st_mtime_ns))
    other.replace(path)


@pytest.mark.parametrize("age", [0, 0.03])
@pytest.mark.parametrize(
    "change", [rewrite, rewrite_and_put_time_back, replace_by_rename, os.remove]
)
def test_a_file_changed_at_the_same_size_is_noticed(file, change, age):
    time.sleep(age)
    taken = take(file)
    assert holds(*taken)
    change(file)
    assert not holds(*taken)


def test_a_retargeted_link_is_noticed(file):
    other, link = file.with_name("b.tif"), file.with_name("link")
    rewrite(other)
    link.symlink_to(file)
    taken = take(link)
    link.unlink()
    link.symlink_to(other)
    assert not holds(*taken)


def test_dots_after_a_link_lead_where_the_system_goes(tmp_path):
    (tmp_path / "real" / "inner").mkdir(parents=True)
    (tmp_path / "link").symlink_to(tmp_path / "real" / "inner")
    taken = take(tmp_path / "link" / ".." / "a")
    rewrite(tmp_path / "real" / "a")
    assert not holds(*taken)


def test_a_rewrite_within_one_tick_is_noticed_then_and_later(file, clock):
    taken = take(file)
    assert holds(*taken)
    rewrite(file)
    assert not holds(*taken)
    clock.now += 10 * SECOND
    assert not holds(*taken)
    assert not holds(taken[0], settled(*taken))


def test_a_hash_is_dropped_only_after_its_tick(file, clock):
    subject, taken = take(file)
    assert settled(subject, taken) == taken
    clock.now += 10 * SECOND
    assert not stamps.is_hashed(settled(subject, taken))
    assert holds(subject, settled(subject, taken))


def test_a_hash_that_held_after_its_tick_is_not_worked_out_again(file, clock, monkeypatch):
    taken = take(file)
    clock.now += 10 * SECOND
    assert holds(*taken)
    monkeypatch.delattr(stamps, "_hash_content")
    assert holds(*taken)


def test_an_old_file_is_not_read(file, clock):
    clock.now += 10 * SECOND
    assert not stamps.is_hashed(take(file)[1])
    assert not clock.slept


def test_a_huge_fresh_file_is_waited_for_instead_of_hashed(file, clock):
    os.truncate(file, 50_000_000)
    clock.now += 2 * SECOND
    assert not stamps.is_hashed(take(file)[1])
    assert 0 < clock.slept < 0.05


def test_a_file_dated_in_the_future_is_not_fresh_for_ever(file, clock):
    clock.now -= 500 * SECOND
    assert not stamps.is_hashed(take(file)[1])


def test_a_missing_file_holds_until_it_appears(tmp_path):
    taken = take(tmp_path / "late")
    assert holds(*taken)
    rewrite(tmp_path / "late")
    assert not holds(*taken)


@pytest.mark.parametrize("age", [0, 0.03])
def test_a_listing_follows_names_and_not_contents(file, age):
    time.sleep(age)
    subject = (stamps.LISTING, str(file.parent))
    taken = stamp(subject)
    replace_by_rename(file)
    assert holds(subject, taken)
    file.with_name(".DS_Store").touch()
    assert not holds(subject, taken)


@pytest.mark.parametrize(
    "change", [rewrite, os.remove, lambda path: rewrite(path.with_name("new"))]
)
def test_a_deep_folder_counts_with_all_that_is_in_it(tmp_path, change):
    path = tmp_path / "plate" / "well" / "a.tif"
    path.parent.mkdir(parents=True)
    path.write_bytes(b"one")
    deep, shallow = take(tmp_path), take(tmp_path, deep=False)
    assert holds(*deep)
    change(path)
    assert not holds(*deep)
    assert holds(*shallow)


def test_a_deep_folder_leaves_out_strays_and_ignored_folders(file):
    cache = file.with_name("cache")
    taken = take(file.parent, ignore=[str(cache)])
    cache.mkdir()
    rewrite(cache / "entry")
    rewrite(file.with_name(".DS_Store"))
    assert holds(*taken)


def test_a_folder_that_links_to_itself_is_walked_once(file):
    file.with_name("loop").symlink_to(file.parent)
    assert holds(*take(file.parent))


def test_a_folder_beyond_the_limit_never_holds(file, monkeypatch):
    monkeypatch.setattr(stamps, "TREE_LIMIT", 1)
    assert not holds(*take(file.parent))


def test_a_variable_is_kept_as_a_hash_and_empty_is_not_unset(monkeypatch):
    subject = (stamps.VARIABLE, "MODE")
    monkeypatch.setenv("MODE", "private")
    assert b"private" not in marshal.dumps(stamp(subject))
    monkeypatch.setenv("MODE", "")
    empty = stamp(subject)
    monkeypatch.delenv("MODE")
    assert not holds(subject, empty)


def test_a_relative_path_brings_the_working_folder(file, monkeypatch):
    monkeypatch.chdir(file.parent)
    assert subjects_of("a.tif", deep=True) == [(stamps.FILE, str(file)), stamps.WORKING_FOLDER]


def test_stamps_survive_marshal(file):
    pairs = dict([take(file), take(file.parent), take(file.with_name("µ [1] %"))])
    assert all(holds(*pair) for pair in marshal.loads(marshal.dumps(pairs)).items())


def test_subjects_are_described_without_their_place(tmp_path):
    plate = tmp_path / "plate"
    plate.mkdir()
    subjects = [take(plate / "a.tif")[0], take(plate)[0], (stamps.VARIABLE, "MODE")]
    assert [describe(subject) for subject in subjects] == [
        "file `a.tif`",
        "folder `plate`",
        "environment variable `MODE`",
    ]
