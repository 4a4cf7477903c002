"""What can be seen of a running stream: counts, and copies of its newest items."""

import threading
import weakref
from collections import deque
from dataclasses import dataclass
from time import monotonic
from typing import Any

from jupyflow.data.row import Row
from jupyflow.streams.items import copied, weight

_TAP_BYTES = 32_000_000
# A view opens just after its run has started, so a stream's first items are kept for it.
_EARLY_ITEMS, _EARLY_BYTES = 200, 1_000_000
_WINDOW = 2.0  # seconds over which a rate is taken


@dataclass(frozen=True)
class Gauge:
    """One stream output so far, over all its rows."""

    items: int
    rate: float  # items a second
    depth: int  # items that wait in a buffer
    dropped: int
    error: str | None = None  # why it has broken off, while a live pipeline goes on without it


class Tap:
    """The newest items of a stream, for a view. Older ones give way, so it holds nothing back."""

    def __init__(self, meter: "Meter", keep: int, room: int = _TAP_BYTES) -> None:
        self._meter, self._keep, self._room = meter, keep, room
        self._newest: deque[tuple[str, Any, int]] = deque()
        self._bytes = 0
        self._lock = threading.Lock()

    def put(self, label: str, item: Any) -> None:
        size = weight(item)
        with self._lock:
            self._newest.append((label, copied(item), size))
            self._bytes += size
            while len(self._newest) > (self._keep if self._bytes <= self._room else 1):
                self._bytes -= self._newest.popleft()[2]

    def drain(self) -> list[tuple[str, Any]]:
        """Give the items since the last call, each after its row's keys."""
        with self._lock:
            newest, self._newest, self._bytes = self._newest, deque(), 0
        return [(label, item) for label, item, _ in newest]

    @property
    def gauge(self) -> Gauge:
        return self._meter.gauge()

    @property
    def ended(self) -> bool:
        return self._meter.ended

    def close(self) -> None:
        self._meter.untap(self)


class Meter:
    def __init__(self) -> None:
        self.count = self.dropped = 0
        self.rushing: list[Any] = []  # the links whose latest items are not in `count` yet
        self.taps: tuple[Tap, ...] = ()
        self._buffers: weakref.WeakSet[Any] = weakref.WeakSet()
        self.ended = False
        self.error: str | None = None
        self._early: list[tuple[str, Any]] = []
        self._early_room = _EARLY_BYTES
        self._readings: deque[tuple[float, int]] = deque(maxlen=100)
        self._lock = threading.Lock()

    @property
    def wants_items(self) -> bool:
        return bool(self.taps) or self._early_room > 0

    def note(self, label: str, item: Any) -> None:
        if not self.count:
            self._readings.append((monotonic(), 0))
        self.count += 1
        if self.wants_items:
            item = item.value if type(item) is Row else item
            with self._lock:
                if self._early_room > 0:
                    self._keep_early(label, item)
                for tap in self.taps:
                    tap.put(label, item)

    def _keep_early(self, label: str, item: Any) -> None:
        self._early_room -= max(weight(item), _EARLY_BYTES // _EARLY_ITEMS)
        if self._early_room > 0:
            self._early.append((label, copied(item)))
        else:
            self._early.clear()

    def tap(self, keep: int) -> Tap:
        made = Tap(self, keep)
        with self._lock:
            for label, item in self._early:
                made.put(label, item)
            self.taps = (*self.taps, made)
        return made

    def untap(self, closed: Tap) -> None:
        with self._lock:
            self.taps = tuple(tap for tap in self.taps if tap is not closed)

    def add_buffer(self, buffer: Any) -> None:
        with self._lock:
            self._buffers.add(buffer)

    def gauge(self) -> Gauge:
        now, rate = monotonic(), 0.0
        count = self.count + sum(link.rushed for link in self.rushing.copy())
        with self._lock:
            readings, buffers = self._readings, list(self._buffers)
            while len(readings) > 1 and readings[1][0] < now - _WINDOW:
                readings.popleft()
            if readings and not self.ended:
                rate = (count - readings[0][1]) / max(now - readings[0][0], 0.05)
                if now > readings[-1][0] + 0.05:
                    readings.append((now, count))
        depth = sum(buffer.depth for buffer in buffers)
        return Gauge(count, rate, depth, self.dropped, self.error)
