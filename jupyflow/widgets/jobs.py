"""The jobs panel: this kernel's runs, with their progress."""

import threading
from collections.abc import Callable
from datetime import datetime
from html import escape
from typing import Any

from jupyflow.api.run import Run
from jupyflow.api.runs import runs
from jupyflow.data.errors import counted
from jupyflow.display.summaries import duration
from jupyflow.widgets.grid import Pager
from jupyflow.widgets.pacing import Latest
from jupyflow.widgets.panel import Box, Panel, Text, button, showing

_TICK = 0.5  # seconds


class Jobs(Panel):
    """Lists the running runs first, then the newest. A thread follows them while any runs."""

    def __init__(self, on_open: Callable[[Run[Any]], object] | None = None) -> None:
        self._on_open, self._lock = on_open, threading.RLock()
        self.pager, self.problem, self.lines = Pager(self.refresh, 8), Text(), Box()
        super().__init__([self.pager, self.problem, self.lines])
        self.follower = Latest(self._follow, self.problem.fail)
        self.refresh()

    def refresh(self) -> None:
        if self._list():
            self.follower.request()

    def _follow(self) -> None:
        while not self.follower.pause(_TICK) and self._list():
            pass

    def _list(self) -> bool:
        """Show the runs, and tell whether any is running."""
        with self._lock:
            listed = sorted(runs(), key=lambda run: run.status == "running")[::-1]
            running = any(run.status == "running" for run in listed)
            self.pager.reset(len(listed), self.pager.lines.start)
            self.pager.tell(counted(len(listed), "run") if listed else "Nothing has run yet.")
            page, lines = [listed[at] for at in self.pager.lines], self.lines.children
            self.lines.hold(*lines[: len(page)], *(_Line(self._open) for _ in page[len(lines) :]))
            for line, run in zip(self.lines.children, page, strict=True):
                line.show(run, self._on_open is not None)
            return running

    def _open(self, run: Run[Any]) -> None:
        assert self._on_open is not None
        try:
            self.problem.say("")
            self._on_open(run)
        except Exception as error:
            self.problem.fail(error)

    def close(self) -> None:
        if self.comm is not None:
            self.follower.close()
        super().close()


class _Line(Box):
    run: Run[Any]

    def __init__(self, on_open: Callable[[Run[Any]], None]) -> None:
        self.text = Text(classes="jf-grow")
        self.stop = button(lambda: self.run.stop(), "Stop this run", text="Stop")
        self.opener = button(lambda: on_open(self.run), "Show its result", text="Open")
        super().__init__([self.text, self.stop, self.opener], "jf-line jf-job")

    def show(self, run: Run[Any], can_open: bool) -> None:
        self.run, status, (done, total) = run, run.status, run.progress
        failed = sum(node.failed for node in run.nodes.values())
        facts = [f"{done:,} of {counted(total, 'step')}", *[f"{failed:,} failed"] * bool(failed)]
        seconds = ((run.ended or datetime.now()) - run.started).total_seconds()
        facts += [f"from {run.started:%H:%M}", duration(seconds)]
        bar = f'<div class="jf-bar"><i style="width:{done / (total or 1):.0%}"></i></div>'
        self.text.write(
            f'<b>{escape(run.name)}</b> <span class="jf-status jf-{status}">{status}</span>'
            f"<br><small>{' · '.join(facts)}</small>{bar * (status == 'running')}"
        )
        showing(self.stop, status == "running")
        showing(self.opener, can_open and status != "running")
