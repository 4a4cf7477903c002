import itertools
import queue
import threading
import tracemalloc

import numpy as np
import pytest
import xarray as xr
from hypothesis import given, settings
from hypothesis import strategies as st

import jupyflow as jf
from jupyflow.widgets import presence
from jupyflow.widgets.traces import Chunk, Tape, outline_of
from tests.widgets.seeing import choose, lines, markup, press, words


def chunk(start, size, channels=2, **attrs):
    times = np.arange(start, start + size) / 1000
    coords = {"channel": [f"<E{i}>" for i in range(channels)], "time": times}
    return xr.DataArray(np.tile(times, (channels, 1)), coords, ("channel", "time"), attrs=attrs)


def ended(view):
    view.thread.join(60)
    assert not view.thread.is_alive()
    return view


@pytest.fixture
def fed(uncached):
    """A live stream of what is put in a queue, and its run."""
    items = queue.Queue()

    @jf.node(live=True)
    def source():
        while (item := items.get()) is not None:
            yield item

    out = uncached.add(source)
    run = out.start(progress=False)
    yield items, out, run
    items.put(None)
    run.result()


def test_a_signal_shows_its_channels_and_the_markers_in_view(fed):
    items, out, run = fed
    view = run.watch(out)
    items.put(chunk(0, 3000, marker_times=[0.5, 7.0], marker_names=["old", "<b>"]))
    items.put(chunk(3000, 0))
    items.put(chunk(3000, 5000))
    items.put(None)
    shown = words(ended(view))
    assert "3 items · done" in shown
    assert "<b> <E0> <E1> 3 s 4 s" in shown
    assert "<b>" not in markup(view)
    assert "old" not in shown
    choose(view.span, "10 s")
    assert "old" in words(view)


def test_other_items_are_listed_newest_first_until_the_picture_is_held(fed, until):
    items, out, run = fed
    view = run.watch(out)
    for n in range(20):
        items.put({"n": n})
    until(lambda: lines(view)[:3] == [["n"], ["19"], ["18"]])
    press(view, "Hold")
    items.put({"n": 20})
    until(lambda: "21 items" in words(view))
    assert "0 waiting · 0 dropped" in words(view)
    assert lines(view)[1] == ["19"]
    press(view, "Hold")
    assert lines(view)[1] == ["20"]


def test_closing_ends_the_thread_and_not_the_run(fed):
    _, out, run = fed
    view = run.watch(out)
    view.close()
    assert not view.thread.is_alive()
    assert run.status == "running"


def test_a_view_that_hangs_does_not_hold_the_stream_back(fed):
    items, out, run = fed
    drawing, release, seen = threading.Event(), threading.Event(), []

    def draw(canvas, newest):
        drawing.set()
        release.wait(60)
        seen.append(newest[-1])
        canvas.fill_rect(0, 0, 1 / (newest[-1] != 5000))

    view = run.watch(out, draw)
    items.put(0)
    assert drawing.wait(60)
    for n in (*range(1, 5001), None):
        items.put(n)
    assert run.result(60).values[0][-1] == 5000
    release.set()
    assert "ZeroDivisionError" in words(ended(view))
    assert seen == [0, 5000]


def test_a_failed_run_says_why(uncached):
    def device():
        yield 1
        raise OSError("unplugged")

    out = uncached.add(device)
    assert "unplugged" in words(ended(out.start(progress=False).watch(out)))


def test_a_broken_branch_says_why_while_the_run_goes_on(uncached, until):
    @jf.node(live=True)
    def zeros():
        while not jf.stopping(0.01):
            yield 0

    source = uncached.add(zeros)
    broken = source.then(lambda n: 1 / n)
    run = uncached.start(broken, source.then(abs), errors="keep", progress=False)
    view = run.watch(broken)
    try:
        until(lambda: "division by zero" in words(view))
        assert run.status == "running"
    finally:
        run.stop()
        ended(view)


def test_one_row_is_followed_at_a_time(uncached, until):
    @jf.node(live=True)
    def repeating(word):
        while not jf.stopping(0.01):
            yield word

    out = uncached.values({"a": "cat", "b": "dog"}, key="pet").then(repeating)
    view = out.start(progress=False).watch(out)
    until(lambda: len(view.rows.options) == 3)
    for label, word in (("#pet=a", "cat"), ("#pet=b", "dog")):
        choose(view.rows, label)
        until(lambda: lines(view)[1:] == [[word]] * 8)  # noqa: B023
    press(view, "Stop")
    assert "stopped" in words(ended(view))


def test_nothing_is_painted_for_a_page_that_has_gone(monkeypatch):
    monkeypatch.setattr(presence, "_could_hear", lambda: True)
    page, clock = presence.Presence(), presence.monotonic()
    assert page.is_seen()
    monkeypatch.setattr(presence, "monotonic", lambda: clock + 60)
    assert not page.is_seen()
    page._handle_custom_msg({"event": "seen"}, [])
    assert page.is_seen()


def test_a_tape_holds_ten_minutes_of_64_channels_in_the_room_of_the_first():
    names, second = tuple(map(str, range(64))), np.ones((64, 1000))
    tape = Tape(Chunk(names, np.zeros(0), second[:, :0]))
    tracemalloc.start()
    for n in range(600):
        tape.add(Chunk(names, n + np.arange(1000) / 1000, second * n, markers=((n, "S"),) * 9))
    held, _ = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert held < 200_000
    assert tape.last(30).samples[0, [1, -1]].tolist() == [570, 599]


@settings(max_examples=30)
@given(st.lists(st.integers(0, 900), min_size=1, max_size=8), st.integers(0, 7200))
def test_a_spike_of_one_sample_shows_whatever_the_chunks(sizes, spike):
    total = sum(sizes) + 1
    samples, times = np.zeros((1, total)), np.arange(total) / 1000
    samples[0, spike % total] = 9
    tape = Tape(Chunk(("",), times, samples))
    for a, b in itertools.pairwise(np.cumsum([0, 1, *sizes])):
        tape.add(Chunk(("",), times[a:b], samples[:, a:b]))
    outline = outline_of(tape.last(10), times[-1] - 10, times[-1], 400)
    assert (outline.high.max(), len(outline.breaks)) == (9, 0)
    assert outline.x[outline.high.argmax()] == pytest.approx(
        1 - (total - spike % total) / 1e4, abs=0.006
    )


def test_a_gap_breaks_the_line_and_an_epoch_starts_anew():
    tape = Tape(first := Chunk(("",), np.arange(100) / 100, np.ones((1, 100))))
    tape.add(first)
    tape.add(Chunk(("",), first.times + 3, first.samples))
    assert len(outline_of(tape.last(5), -1, 4, 400).breaks) == 1
    tape.add(first)
    assert (tape.restarted, len(tape.last(5).times)) == (True, 100)
