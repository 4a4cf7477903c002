"""A finite stream is cached by what comes out of it."""

import concurrent.futures
import os
import warnings

import numpy as np
import pytest

import jupyflow as jf

SCALE = 1


def lines(path):
    with open(path) as file:
        yield from map(int, file)


def shifted(items, folder):
    shift = int((folder / "shift").read_text())
    for item in items:
        yield item + shift


def scaled(item):
    return item * SCALE


def total(items: jf.Stream):
    return sum(items)


@pytest.fixture
def items(tmp_path):
    for name, text in {"a.txt": "1\n2", "b.txt": "5", "shift": "0"}.items():
        (tmp_path / name).write_text(text)
    files = jf.Workflow().files("{name}.txt", root=tmp_path)
    return files.then(lines).then(shifted, _Folder(tmp_path)).then(scaled)


class _Folder:
    """Hides a path, so that only the reading of a file tells of it."""

    def __init__(self, path):
        self.parts = [part[::-1] for part in path.parts]

    def __truediv__(self, name):
        from pathlib import Path

        return Path(*(part[::-1] for part in self.parts), name)


def outcome(out, *args, **kwargs):
    table = out.run(*args, **kwargs)
    return table.values, int(table.report.computed["lines"])


def test_it_runs_again_only_when_something_before_it_changed(
    items, tmp_path, scheduler, monkeypatch
):
    out = items.then(total)
    assert outcome(out, scheduler) == ([3, 5], 2)
    assert outcome(out, scheduler) == ([3, 5], 0)
    assert out.run().report.cached.tolist() == [0, 2, 2, 2, 2]
    (tmp_path / "a.txt").write_text("1\n3")
    assert outcome(out, scheduler) == ([4, 5], 1)
    (tmp_path / "shift").write_text("1")
    assert outcome(out, scheduler) == ([6, 6], 2)
    monkeypatch.setitem(globals(), "SCALE", 2)
    assert outcome(out, scheduler) == ([12, 12], 2)
    assert outcome(out, scheduler, force="lines") == ([12, 12], 2)


def test_lists_and_pieces_are_cached_too(items):
    for out, values in ((items, [[1, 2], [5]]), (items.split("i"), [1, 2, 5])):
        assert [outcome(out), outcome(out)] == [(values, 2), (values, 0)]


def test_a_stream_that_waited_for_a_group_answers_for_its_files(items, tmp_path):
    count = items.then(lambda _: 1).then(total).group().then(sum)
    out = items.then(lambda item, count: item * count, count)
    assert [outcome(out), outcome(out)] == [([[3, 6], [15]], 2), ([[3, 6], [15]], 0)]
    (tmp_path / "shift").write_text("1")
    assert outcome(out) == ([[6, 9], [18]], 2)


def test_a_file_read_on_a_blocks_own_thread_counts(tmp_path):
    def source(_, folder):
        with concurrent.futures.ThreadPoolExecutor(1) as pool:
            yield pool.submit((folder / "n").read_text).result()

    out = jf.Workflow().values([0]).then(source, _Folder(tmp_path))
    for text in "12":
        (tmp_path / "n").write_text(text)
        assert out.run().values == [[text]]


def test_a_deleted_recording_is_written_again(items, tmp_path):
    out = items.write(tmp_path / "out" / "{name}.jsonl")
    paths = out.run().values
    assert outcome(out) == (paths, 0)
    os.unlink(paths[0])
    assert outcome(out) == (paths, 1) and paths[0].exists()


def test_an_unseeded_block_is_never_cached(items):
    def noisy(items):
        yield from (item + np.random.default_rng().random() for item in items)

    out = items.then(noisy).then(total)
    assert out.run().values != out.run().values
    assert "unseeded" in out.run().report.why["noisy"]


def test_state_that_shows_only_as_a_block_runs_spoils_what_follows(items):
    class Tally:
        n = 0

    tally = Tally()

    def counting(items):
        for item in items:
            vars(tally).update(n=tally.n + 1)
            yield item + tally.n

    out = items.then(counting).then(total)
    assert [out.run().values, out.run().values] == [[6, 8], [12, 11]]


@pytest.mark.filterwarnings("default")
def test_what_a_block_warned_of_is_told_again(items):
    def warning(items):
        warnings.warn("cut short", stacklevel=1)
        yield from items

    out = items.then(warning).then(total)
    for _ in range(2):
        assert out.run().logs.text.tolist() == ["UserWarning: cut short\n"] * 2


def test_a_stream_is_not_read_when_its_input_came_out_equal(tmp_path):
    (tmp_path / "a.txt").write_text("4")
    out = jf.Workflow().add(lambda: tmp_path / "a.txt").then(lines).then(total)
    assert [outcome(out), outcome(out)] == [([4], 1), ([4], 0)]
