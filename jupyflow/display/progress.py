"""A run's progress: a bar in a notebook or on a terminal, which leaves nothing, or a log."""

import contextlib
import contextvars
import os
import sys
import threading
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from html import escape
from typing import Any, Protocol, TextIO

from jupyflow.display.style import ACCENT
from jupyflow.display.summaries import duration

_PATIENCE = 1.0  # seconds of work before a bar that nobody asked for appears
_REDRAW = 0.2  # seconds
_FIRST_LINE, _LONGEST_SILENCE = 5.0, 600.0  # seconds, in a log

_logging = contextvars.ContextVar("logging", default=False)


@dataclass(frozen=True)
class _Status:
    done: int
    total: int
    failed: int
    elapsed: float
    left: float | None

    @property
    def fraction(self) -> float:
        return min(1.0, self.done / self.total) if self.total else 0.0

    @property
    def text(self) -> str:
        parts = [f"{self.done:,} of {self.total:,} steps in {duration(round(self.elapsed))}"]
        if self.left is not None:
            parts.append(f"{duration(round(min(max(1, self.left), 1e9)))} left")
        return ", ".join(parts)

    @property
    def whole_text(self) -> str:
        return self.text + (f", {self.failed:,} failed" if self.failed else "")


class _Surface(Protocol):
    def draw(self, status: _Status) -> None: ...
    def clear(self) -> None: ...


class ProgressBar:
    """Shows progress once `delay` seconds have passed. Any thread may update and close it."""

    def __init__(self, opener: Callable[[], _Surface] | None, delay: float, at_once: bool) -> None:
        self._opener = opener
        self._due = delay
        self._lock = threading.Lock()
        self._surface = opener() if opener and at_once else None

    def update(
        self, done: int, total: int, failed: int, elapsed: float, left: float | None
    ) -> None:
        with self._lock:
            if self._opener is None or elapsed < self._due:
                return
            self._due = elapsed + _REDRAW
            try:
                self._surface = self._surface or self._opener()
                self._surface.draw(_Status(done, total, failed, elapsed, left))
            except (OSError, ValueError):  # a closed terminal must not end the run
                self._opener = self._surface = None

    def close(self) -> None:
        with self._lock:
            surface, self._surface, self._opener = self._surface, None, None
            if surface is not None:
                surface.clear()


def progress_bar(name: str, wanted: bool | None, background: bool) -> ProgressBar:
    """Make a bar, on the thread that starts the run.

    With `wanted=None` it appears after a second, and only in a notebook or on a terminal. A run in
    the `background` outlives its cell, so its place below that cell is claimed now.
    """
    delay = 0.0 if wanted else _PATIENCE
    shell = None if wanted is False else _kernel_shell()
    if shell is not None:
        return ProgressBar(
            partial(_Cell, name, shell, contextvars.copy_context()), delay, background
        )
    if wanted or (wanted is None and _is_terminal(sys.stderr)):
        # The stream is taken now, since it is replaced while steps run.
        return ProgressBar(partial(_Terminal, name, sys.stderr), delay, False)
    if wanted is None and _logging.get():
        return ProgressBar(partial(_Log, name, sys.stderr), _FIRST_LINE, False)
    return ProgressBar(None, delay, False)


@contextlib.contextmanager
def logged() -> Iterator[None]:
    """Have the runs that are made within write lines of a log, where no bar can show."""
    token = _logging.set(True)
    try:
        yield
    finally:
        _logging.reset(token)


def _kernel_shell() -> Any:
    shell = getattr(sys.modules.get("IPython"), "get_ipython", lambda: None)()
    return shell if getattr(shell, "kernel", None) is not None else None


def _is_terminal(stream: Any) -> bool:
    try:
        return bool(stream.isatty())
    except (AttributeError, ValueError):
        return False


class _Cell:
    """An output of a notebook's cell.

    It starts and ends with no data, and nbval ignores updates, so nbval has nothing to compare.
    """

    def __init__(self, name: str, shell: Any, context: contextvars.Context) -> None:
        self._name = name
        # The kernel tells from the context which cell a message belongs to.
        transient = {"display_id": os.urandom(16).hex()}
        publish = partial(shell.display_pub.publish, transient=transient)
        self._publish: Callable[..., object] = partial(context.run, publish)
        self._publish({})

    def draw(self, status: _Status) -> None:
        self._publish({"text/html": _html(self._name, status)}, update=True)

    def clear(self) -> None:
        self._publish({}, update=True)


def _html(name: str, status: _Status) -> str:
    failed = f'<b style="color:#e5483c">{status.failed:,} failed</b>' if status.failed else ""
    return (
        '<div style="display:flex;flex-wrap:wrap;align-items:center;gap:0 12px;'
        "font:var(--jp-ui-font-size1,13px)/2 var(--jp-ui-font-family,system-ui,sans-serif);"
        f'font-variant-numeric:tabular-nums"><b style="font-weight:600">{escape(name)}</b>'
        f'<div role="progressbar" aria-valuenow="{status.fraction * 100:.0f}" '
        'style="width:220px;height:6px;border-radius:3px;background:#8884;overflow:hidden">'
        f'<div style="width:{status.fraction:.1%};height:100%;background:{ACCENT}"></div></div>'
        f'<span style="opacity:.7">{status.text}</span>{failed}</div>'
    )


class _Terminal:
    def __init__(self, name: str, stream: TextIO) -> None:
        from tqdm import tqdm  # type: ignore[import-untyped,unused-ignore]

        class Bar(tqdm):  # type: ignore[misc,type-arg,unused-ignore]
            monitor_interval = 0  # tqdm's watching thread would outlive the run

        Bar.set_lock(threading.RLock())  # its own lock starts a process on some systems
        layout = "{desc} {percentage:3.0f}%|{bar}| {unit}"
        try:
            has_size = all(os.get_terminal_size(stream.fileno()))
        except (OSError, ValueError):
            has_size = False
        self._bar = Bar(
            desc=name,
            total=1,
            unit="",
            file=stream,
            leave=False,
            bar_format=layout,
            ncols=80,
            nrows=24,
            dynamic_ncols=has_size,  # on a terminal of size 0, as in some containers, it would hide
        )

    def draw(self, status: _Status) -> None:
        self._bar.n = status.fraction
        self._bar.unit = status.whole_text
        self._bar.refresh()

    def clear(self) -> None:
        self._bar.close()


class _Log:
    """Lines that come ever more seldom, so that a long run leaves a short log."""

    def __init__(self, name: str, stream: TextIO) -> None:
        self._name, self._stream, self._due = name, stream, 0.0

    def draw(self, status: _Status) -> None:
        if status.elapsed >= self._due:
            self._due = status.elapsed + min(status.elapsed, _LONGEST_SILENCE)
            line = f"{time.strftime('%Y-%m-%d %H:%M:%S')} {self._name}: {status.whole_text}"
            print(line, file=self._stream, flush=True)

    def clear(self) -> None:
        pass
