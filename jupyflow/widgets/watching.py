"""A stream as it runs: a scope for signals, and the newest items for anything else."""

import threading
from collections import deque
from collections.abc import Callable
from html import escape
from time import monotonic
from typing import Any

import ipywidgets as w

from jupyflow.api.run import Run
from jupyflow.api.settings import check_callable
from jupyflow.data.annotations import Annotations
from jupyflow.data.errors import counted
from jupyflow.display.grids import grid_html
from jupyflow.display.summaries import rate
from jupyflow.display.tables import value_strips
from jupyflow.display.thumbnails import Gallery
from jupyflow.streams.items import weight
from jupyflow.widgets import drawing
from jupyflow.widgets.panel import Box, Panel, Text, button, marking, offer, showing
from jupyflow.widgets.presence import Presence
from jupyflow.widgets.scope import Scope
from jupyflow.widgets.traces import Tape, chunk_of

Draw = Callable[[Any, list[Any]], object]

_TICK = 0.1  # seconds between looks at the stream
_SHARE = 0.15  # of the time that painting may take, since it shares the interpreter with the stream
_TAPPED = 500  # items between two looks; of more, the oldest are not shown
_DRAWN, _DRAWN_BYTES = 200, 32_000_000  # of the items that `draw` gets
_LISTED = 8
_ROWS = 200  # that can be chosen from
_SILENCE = 1.0  # seconds after which the view leaves a row for one that has items
_SPANS = (1, 2, 5, 10, 30)


def watch(run: Run[Any], out: Any, draw: Draw | None = None) -> "Watch":
    """Give a widget that shows a stream's newest items, and never holds the stream back.

    Parameters
    ----------
    draw
        Paints in place of the usual view, as `draw(canvas, items)`: on a cleared ipycanvas
        `Canvas`, from a list of the newest items, oldest first.

    Examples
    --------
    >>> import jupyflow as jf
    >>> def counting():
    ...     yield from range(3)
    >>> numbers = jf.Workflow().add(counting)
    >>> watch(numbers.start(), numbers).close()
    """
    return Watch(run, out, draw)


class Watch(Panel):
    """Follows one row of a stream, on a thread that ends with the run or with the widget."""

    def __init__(self, run: Run[Any], out: Any, draw: Draw | None = None) -> None:
        if draw is not None:
            check_callable(draw, "draw=")
        self._run, self._draw, self._tap = run, draw, run.tap(out, _TAPPED)
        self._lock, self._closing = threading.RLock(), threading.Event()
        self._labels: dict[str, None] = {}
        self._row: str | None = None
        self._heard = 0.0  # when that row last had an item
        self._items: deque[tuple[Any, int]] = deque()
        self._bytes = 0
        self.tape: Tape | None = None
        self._fresh = self._paused = False
        self.rows = w.Dropdown(tooltip="Row", _dom_classes=["jf-gone"])
        self.span = w.Dropdown(
            options=[(f"{n} s", n) for n in _SPANS], value=5, tooltip="Time shown"
        )
        self.pause = button(self._hold, "Hold the picture; the stream goes on", "pause")
        self.stop = button(run.stop, "Stop the run", "stop")
        self.gauge, self.problem = Text(classes="jf-muted jf-readout jf-gauge"), Text()
        self.listing, self.scope, self._presence = Text(), Scope(), Presence()
        self.scope.tools.children += (self.span,)
        showing(self.scope, False)
        self.canvas = None if draw is None else drawing.new_canvas()
        title = Text(out if isinstance(out, str) else out.name, "jf-heading jf-grow")
        head = Box([title, self.rows, self.pause, self.stop], "jf-line")
        body = [self.scope, self.listing, *([] if self.canvas is None else [self.canvas])]
        super().__init__([head, self.gauge, self.problem, *body, self._presence.view])
        if self.canvas is not None:
            self.canvas.on_client_ready(self._paint)
        self.listen(self.span, lambda _: self._paint())
        self.listen(self.rows, self._choose)
        self.thread = threading.Thread(target=self._follow, name="jupyflow-watch", daemon=True)
        self.thread.start()

    def _hold(self) -> None:
        self._paused = not self._paused
        marking(self.pause, "jf-on", self._paused)
        if not self._paused:
            self._paint()

    def _choose(self, label: str | None) -> None:
        with self._lock:
            if label is not None and label != self._row:
                self._row, self.tape, self._bytes, self._fresh = label, None, 0, True
                self._items.clear()

    def _follow(self) -> None:
        due = 0.0
        try:
            while not self._closing.is_set():
                # Asked before draining, so that the last items are in.
                ended = self._run.status != "running"
                self._take(self._tap.drain())
                if ended or (monotonic() >= due and self._presence.is_seen()):
                    start = monotonic()
                    self._tell(ended)
                    if self._fresh and not self._paused:
                        self._paint()
                    due = start + (monotonic() - start) / _SHARE
                if ended:
                    break
                self._closing.wait(_TICK)
        except Exception as error:
            self.problem.fail(error)
        finally:
            self._tap.close()

    def _take(self, arrived: list[tuple[str, Any]]) -> None:
        with self._lock:
            labels = dict.fromkeys(label for label, _ in arrived)
            if labels and self._row not in labels and self.rows.value is None:
                silent = monotonic() - self._heard > _SILENCE
                self._choose(arrived[-1][0] if silent or self._row is None else None)
            for label, item in arrived:
                if label == self._row:
                    self._keep(item)
                    self._heard, self._fresh = monotonic(), True
            if labels.keys() - self._labels.keys():
                self._labels = dict.fromkeys([*self._labels | labels][-_ROWS:])
                with self.quietly():
                    options = [("Any row", None), *((label, label) for label in self._labels)]
                    offer(self.rows, options, self.rows.value)
                showing(self.rows, len(self._labels) > 1)

    def _keep(self, item: Any) -> None:
        chunk = chunk_of(item) if self._draw is None else None
        if chunk is not None:
            if self.tape is None or self.tape.names != chunk.names:
                self.tape = Tape(chunk)
            self.tape.add(chunk)
            self.tape.restarted |= item.ndim > 2
            return
        self.tape = None
        self._items.append((item, size := weight(item)))
        self._bytes += size
        room = _LISTED if self._draw is None else _DRAWN
        while len(self._items) > (room if self._bytes <= _DRAWN_BYTES else 1):
            self._bytes -= self._items.popleft()[1]

    def _tell(self, ended: bool) -> None:
        gauge = self._tap.gauge
        parts = [counted(gauge.items, "item")]
        if ended:
            try:
                self._run.result()
            except Exception as error:
                self.problem.say(str(error).split("\n\n")[0], problem=True)
            parts.append(self._run.status)
            showing(self.stop, False)
        else:
            if gauge.error:
                self.problem.say(gauge.error, problem=True)
            parts += [rate(gauge.rate), f"{gauge.depth:,} waiting"]
        dropped = f"{gauge.dropped:,} dropped"
        parts.append(f'<b class="jf-dropped">{dropped}</b>' if gauge.dropped else dropped)
        if len(self._labels) > 1 and self.rows.value is None:
            parts.append(escape(self._row or ""))
        self.gauge.write(" · ".join(parts))

    def _paint(self) -> None:
        with self._lock:
            self._fresh, tape, items = False, self.tape, [item for item, _ in self._items]
            showing(self.scope, tape is not None)
            if self._draw is not None:
                self._paint_theirs(self._draw, items)
            elif tape is not None:
                span = None if tape.restarted or not tape.timed else self.span.value
                self.scope.show(tape.last(span or float("inf")), span)
                showing(self.span, span)
                self.listing.say("")
            else:
                newest = range(len(items) - 1, -1, -1)
                strips = value_strips(Annotations(0, {}, ()), items, newest, Gallery())
                self.listing.write(grid_html(list(strips.values())) if items else "")

    def _paint_theirs(self, draw: Draw, items: list[Any]) -> None:
        if items and (error := drawing.paint(self.canvas, lambda: draw(self.canvas, items))):
            self.problem.say(f"draw raised {type(error).__name__}: {error}", problem=True)

    def close(self) -> None:
        if getattr(self, "thread", None) is not None:
            self._closing.set()
            if self.thread is not threading.current_thread():
                self.thread.join(5)  # a `draw` that hangs must not hang the kernel too
        super().close()
