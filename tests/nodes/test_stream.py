"""Stream blocks and replay: against plain lists, by a clock of our own, and in workflows."""

import threading
import time

import numpy as np
import pytest
import xarray as xr
from hypothesis import given
from hypothesis import strategies as st

import jupyflow as jf
from jupyflow.formats.values import write_value
from jupyflow.nodes import stream

sizes = st.integers(1, 5)


@pytest.fixture
def clock(monkeypatch):
    """A clock that moves only when a node waits, or when a test moves it."""
    now = [100.0]
    monkeypatch.setattr(jf, "stopping", lambda seconds=0: now.__setitem__(0, now[0] + seconds))
    monkeypatch.setattr(time, "perf_counter", lambda: now[0])
    return now


def arriving(clock, items, times):
    for item, at in zip(items, times, strict=True):
        clock[0] = max(clock[0], 100 + at)
        yield item


@given(st.lists(st.integers(), max_size=12), sizes, sizes)
def test_batches_and_windows_are_slices(items, size, step):
    batches = [items[i : i + size] for i in range(0, len(items), size)]
    assert list(stream.batch(iter(items), size)) == batches
    assert list(stream.batch(items, size, False)) == [b for b in batches if len(b) == size]
    starts = range(0, len(items) - size + 1, step)
    assert list(stream.window(iter(items), size, step)) == [items[i : i + size] for i in starts]


@given(
    st.lists(st.integers(-9, 9) | st.sampled_from([1e30, np.nan]), max_size=14), sizes | st.none()
)
def test_a_running_mean_forgets_what_left_its_window(items, size):
    expected = [np.mean(items[: i + 1][-(size or 99) :]) for i in range(len(items))]
    np.testing.assert_allclose(list(stream.running_mean(items, size)), expected)


def test_a_running_mean_of_images_does_not_wrap_and_keeps_annotations():
    frames = [jf.Row(np.full(2, 200, np.uint8), t=t) for t in range(3)]
    last = list(stream.running_mean(frames))[-1]
    assert (last.value.tolist(), last.annotations) == ([200, 200], {"t": 2})


@pytest.mark.parametrize(
    ("items", "message"),
    [
        (["a"], "not of 'a'"),
        ([np.ones(3), np.ones(1)], "shape"),
        ([xr.DataArray([1, 2], {"time": [t, t + 1]}) for t in (0, 2)], "coordinates"),
    ],
)
def test_a_running_mean_refuses_unlike_items(items, message):
    with pytest.raises((TypeError, ValueError), match=message):
        list(stream.running_mean(items))


@pytest.mark.parametrize(
    "block", [stream.batch, stream.window, stream.running_mean, stream.throttle]
)
def test_a_size_of_nothing_is_an_error_and_no_empty_stream(block):
    with pytest.raises(ValueError, match="not 0"):
        list(block([1], 0))


@pytest.mark.parametrize(
    ("drop", "expected"),
    [(False, {"a": 0, "b": 0.5, "c": 1, "d": 5, "e": 5.5}), (True, {"a": 0, "c": 0.75, "d": 5})],
)
def test_a_throttle_spaces_items_even_after_a_pause(clock, drop, expected):
    items = arriving(clock, "abcde", [0, 0.25, 0.75, 5, 5])
    assert [(i, clock[0] - 100) for i in stream.throttle(items, 2, drop)] == [*expected.items()]


def test_replay_keeps_the_recorded_pace_and_catches_up(clock, tmp_path):
    write_value(tmp_path / "a.jfrec", arriving(clock, "abcd", [3, 4, 7, 11]))
    start, seen = clock[0], []
    for item in jf.replay(tmp_path / "a.jfrec", speed=2):
        seen.append(clock[0] - start)
        clock[0] += 2 * (item == "b")
    assert seen == [0, 0.5, 2.5, 4]


def test_json_lines_are_paced_by_their_own_times(clock, tmp_path):
    path = tmp_path / "a.jsonl"
    write_value(path, iter([{"t": "2020-01-01T00:00:00Z"}, jf.Row(0, t=1577836803)]))
    assert [clock[0] for _ in jf.replay(path, speed=1, clock="t")] == [100, 103]
    with pytest.raises(jf.InputError, match=r"no times(.|\n)*\.jfrec"):
        list(jf.replay(path, speed=1))
    with pytest.raises(jf.InputError, match="an item has none"):
        list(jf.replay(path, speed=1, clock="time"))


def readings(count):
    for n in range(count):
        yield jf.Row(np.full(2, n), t=n)


@pytest.mark.parametrize("scheduler", ["serial", "processes"], indirect=True)
def test_annotations_pass_through_blocks_and_a_recording(tmp_path, scheduler):
    means = jf.Workflow().values([3]).then(readings).then(stream.running_mean, 2)
    stored = means.then(stream.throttle, 1e6).write("{index}.jfrec", root=tmp_path)
    rows = stored.then(jf.replay).then(np.max).split("n").run(scheduler=scheduler)
    assert [(row.annotations["t"], row.value) for row in rows] == [(0, 0), (1, 0.5), (2, 1.5)]


def test_a_recording_is_cached_until_it_is_deleted(tmp_path):
    stored = jf.Workflow().values([3]).then(readings).then(np.sum).write("a.jsonl", root=tmp_path)
    windows = stored.then(jf.replay).then(stream.window, 2)
    for expected in (0, 1):
        table = windows.run()
        assert (table.values, table.report["cached"]["write"]) == ([[[0, 2], [2, 4]]], expected)
    (tmp_path / "a.jsonl").unlink()
    assert stored.run().values[0].exists()


@pytest.mark.parametrize("name", ["a.jsonl", "a.jfrec"])
def test_an_error_upstream_keeps_the_items_and_the_replay_says_so(tmp_path, name):
    def device():
        yield from "ab"
        raise ConnectionError("unplugged")

    flow = jf.Workflow()
    with pytest.raises(jf.RunError, match="unplugged"):
        flow.add(device).write(name, root=tmp_path).run()
    table = flow.add(jf.replay, tmp_path / name).run()
    assert table.values == [["a", "b"]]
    assert "is cut off after 2 items" in table.logs.to_string()


@pytest.mark.filterwarnings("error::UserWarning:jupyflow.nodes")
@pytest.mark.parametrize("name", ["a.jsonl", "a.jfrec"])
def test_a_stop_keeps_the_items_so_far_or_else_the_earlier_recording(tmp_path, until, name):
    waiting = threading.Event()

    @jf.node(live=True)
    def device(items):
        yield from items
        waiting.set()
        jf.stopping(600)

    for items in ("ab", ""):
        waiting.clear()
        run = jf.Workflow().add(device, items).write(name, root=tmp_path).start()
        until(waiting.is_set)
        run.stop()
        assert run.result(60).stopped
        assert list(jf.replay(tmp_path / name)) == ["a", "b"]
