"""The progress bar, on a terminal and in a kernel."""

import contextvars
import io
import sys
import threading
from types import SimpleNamespace

import IPython
import pytest

from jupyflow.display.progress import logged, progress_bar

CELL = contextvars.ContextVar("cell", default=None)


class Terminal(io.StringIO):
    def isatty(self):
        return True


@pytest.fixture
def published(monkeypatch):
    """What a kernel is asked to show: the data, whether as an update, and under which cell."""
    messages = []

    def publish(data, transient, update=False):
        messages.append((data, update, CELL.get()))

    shell = SimpleNamespace(kernel=object(), display_pub=SimpleNamespace(publish=publish))
    monkeypatch.setattr(IPython, "get_ipython", lambda: shell)
    return messages


@pytest.mark.parametrize(
    ("stream", "wanted", "elapsed", "shown"),
    [
        (Terminal, None, 0.9, False),
        (Terminal, None, 1.1, True),
        (Terminal, False, 9, False),
        (io.StringIO, None, 9, False),
        (io.StringIO, True, 0, True),
    ],
)
def test_a_bar_shows_when_asked_for_or_after_a_second_on_a_terminal(
    monkeypatch, stream, wanted, elapsed, shown
):
    monkeypatch.setattr(sys, "stderr", stream())
    bar = progress_bar("count", wanted, background=False)
    bar.update(3, 1200, 1, elapsed, 65)
    bar.close()
    assert ("3 of 1,200 steps" in sys.stderr.getvalue()) == shown == bool(sys.stderr.getvalue())


def test_a_terminal_s_bar_shows_time_left_and_leaves_nothing(monkeypatch):
    monkeypatch.setattr(sys, "stderr", Terminal())
    threads = set(threading.enumerate())
    bar = progress_bar("count", True, background=False)
    bar.update(1, 2, 0, 1, None)
    bar.update(3, 12, 1, 2, 65)
    bar.close()
    *drawn, last = filter(None, sys.stderr.getvalue().split("\r"))
    assert "25%" in drawn[-1]
    assert "1 min 05 s left, 1 failed" in drawn[-1]
    assert set(last) == {" "}
    assert set(threading.enumerate()) <= threads


def test_a_short_run_sends_nothing_to_the_notebook(published):
    bar = progress_bar("count", None, background=False)
    bar.update(1, 2, 0, 0.5, 0.5)
    bar.close()
    bar.update(2, 2, 0, 5, 0)
    assert published == []


def test_a_notebook_s_bar_exists_only_as_updates_under_its_own_cell(published):
    token = CELL.set("first")
    bar = progress_bar("<b>", None, background=True)
    CELL.reset(token)
    assert published == [({}, False, "first")]
    thread = threading.Thread(target=bar.update, args=(1, 2, 0, 3, 3))
    thread.start()
    thread.join()
    bar.close()
    _, (data, *where), last = published
    assert (list(data), where) == (["text/html"], [True, "first"])
    assert "&lt;b&gt;" in data["text/html"]
    assert last == ({}, True, "first")


def test_a_log_gets_ever_fewer_lines(capsys):
    with logged():
        bar = progress_bar("count", None, background=False)
    for second in range(3600):
        bar.update(second, 3600, 0, second, None)
    done = [line.split()[3] for line in capsys.readouterr().err.splitlines()]
    assert done[:3] == ["5", "10", "20"] and done[-2:] == ["2,440", "3,040"]
