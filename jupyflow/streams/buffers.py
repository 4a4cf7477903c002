"""Handing items from a thread of their own to one or more readers.

Each reader has a queue. It holds what the reader gets through in a quarter of a second, so that a
quick one is seldom woken, and a slow one has little left to do when the run is stopped.
"""

import threading
from collections import deque
from collections.abc import Callable, Iterator
from time import perf_counter
from typing import Any, Protocol

from jupyflow.data.copying import SMALL
from jupyflow.data.errors import RunError
from jupyflow.planning.piping import UNRETURNED
from jupyflow.streams.items import weight
from jupyflow.streams.parts import Part
from jupyflow.streams.spilling import Allowance, Spill
from jupyflow.streams.strands import Bell, Broken, Loom, Strand

MOST_ITEMS = 4096  # these two for each reader, in memory
MOST_BYTES = 16_000_000
FRESH_ITEMS = 64  # for a reader that drops the oldest
_FIRST_ITEMS = 8
_SECONDS = 0.25

# Makes a reader's own failure of a spill that has no room. Without one, all readers fail.
Overrun = Callable[[BaseException], Broken]


class Feed(Protocol):
    """What fills a buffer."""

    below: Any

    @property
    def part(self) -> Part: ...
    @property
    def returned(self) -> Any: ...
    def open(self) -> Iterator[Any]: ...
    def close(self) -> None: ...


def host_of(holder: Any) -> Strand:
    """Follow what reads something downstream, to the strand that does so."""
    while type(holder) is not Strand:
        holder = holder.below
    return holder


class Buffer:
    def __init__(self, loom: Loom, allowance: Allowance, feed: Feed) -> None:
        self.loom, self.allowance, self.feed = loom, allowance, feed
        self.part = feed.part
        self.strand = feed.below = loom.strand()
        self.readers: list[Reader] = []
        self.ended = False
        self.failure: Broken | None = None
        self.returned: Any = UNRETURNED
        for meter, _ in self.part.meters:
            meter.add_buffer(self)

    def reader(self, dropper: Part | None = None, overrun: Overrun | None = None) -> "Reader":
        """Add a reader. With a `dropper`, it lets old items go, which count as that step's."""
        self.readers.append(made := Reader(self, dropper, overrun))
        return made

    @property
    def depth(self) -> int:
        return max((reader.backlog for reader in self.readers), default=0)

    def start(self) -> None:
        self.loom.start(self.strand, self._pump)

    def _pump(self) -> None:
        failure = None
        try:
            self._fill()
            self.returned = self.feed.returned
        except Broken as broken:
            failure = broken
        except BaseException as error:
            failure = Broken(self.part, error)
        self.end(failure)
        self.feed.close()

    def _fill(self) -> None:
        readers, unwanted = self.readers, self.strand.unwanted
        for item in self.feed.open():
            if self.ended:
                return
            size = 0 if type(item) in SMALL else weight(item)
            full = [reader for reader in readers if reader.put(item, size)]
            del item  # so that its last reader need not copy it
            for reader in full:
                reader.make_room()
            if unwanted.is_set() and all(reader.closed for reader in readers):
                return

    def end(self, failure: Broken | None) -> None:
        with self.loom.lock:
            if not self.ended:
                self.failure, self.ended = failure, True
                for reader in self.readers:
                    reader.arrival.ring()


class Reader:
    """One way out of a buffer. Only the buffer's thread puts, and only the reader's takes."""

    below: Any
    is_source = False

    def __init__(self, buffer: Buffer, dropper: Part | None, overrun: Overrun | None) -> None:
        self.buffer, self.part, self._dropper = buffer, buffer.part, dropper
        self._overrun = overrun
        self._failure: Broken | None = None
        self.arrival, self._room = Bell(buffer.loom), Bell(buffer.loom)
        self.closed = False
        self._queue: deque[Any] = deque()  # a small item as it is, any other as [item, size]
        self._capacity = FRESH_ITEMS if dropper else min(_FIRST_ITEMS, MOST_ITEMS)
        self._granted = 0  # the backlog that is allowed for the sake of a deadlock
        self._put = self._got = 0  # bytes
        self._spill = Spill(buffer.allowance)
        self._page: list[Any] = []  # from the spill, the next item last
        self._lock = threading.Lock()
        self.items = self._items()

    @property
    def trusted(self) -> bool:
        return len(self.buffer.readers) == 1

    @property
    def returned(self) -> Any:
        return self.buffer.returned

    @property
    def backlog(self) -> int:
        return len(self._queue) + self._spill.count

    @property
    def ready(self) -> bool:
        over = self.buffer.ended or self._failure
        return bool(self._queue or self._page or self._spill.count or over)

    def put(self, item: Any, size: int) -> bool:
        """Add an item, and tell whether the queue is full now."""
        queue = self._queue
        if self.closed:
            return False
        if self._granted and (self._spill.count or self._fills_memory()):
            self._put_aside(item, size)
        else:
            self._put += size
            queue.append([item, size] if size else item)
        if self.arrival.waiting:
            self.arrival.ring()
        if self._granted:
            return self.backlog >= self._granted
        return len(queue) >= self._capacity or (size > 0 and self._fills_memory())

    def _put_aside(self, item: Any, size: int) -> None:
        try:
            with self._lock:
                if not self.closed:
                    self._spill.put(item, size or 32)
        except (RunError, OSError) as error:
            if self._overrun is None:
                raise
            self._failure = self._overrun(error)
            self.close()

    def _fills_memory(self) -> bool:
        return len(self._queue) >= MOST_ITEMS or self._put - self._got >= MOST_BYTES

    def _has_room(self) -> bool:
        if self.closed or self.backlog < self._granted:
            return True
        return len(self._queue) <= self._capacity // 2 and self._put - self._got <= MOST_BYTES // 2

    def make_room(self) -> None:
        if self._dropper is not None:
            while len(self._queue) > 1 and (
                len(self._queue) > self._capacity or self._fills_memory()
            ):
                self._drop(self._dropper)
            return
        self._granted = 0
        before, began = self.backlog, perf_counter()
        self.buffer.loom.wait(
            lambda: self.buffer.strand,
            [self._room],
            lambda: self._has_room() and (self._granted or not self._spill.count),
            lambda: [host_of(self)],
            self._widen,
        )
        if not self._granted:
            pace = (before - self.backlog) / (perf_counter() - began)
            wanted = min(int(pace * _SECONDS), 8 * self._capacity)
            self._capacity = min(max(wanted, 2), MOST_ITEMS)

    def _widen(self) -> None:
        self._granted = self.backlog + min(self.backlog, MOST_ITEMS) + 1

    def _drop(self, dropper: Part) -> None:
        try:
            entry = self._queue.popleft()
        except IndexError:  # the reader has just taken it
            return
        self._put -= entry[1] if type(entry) is list else 0
        dropper.dropped += 1
        for meter, _ in {*dropper.meters, *self.part.meters}:
            meter.dropped += 1

    def hurry(self) -> None:
        """Let all but the newest item go, if it may, so that a stop is prompt."""
        while self._dropper is not None and len(self._queue) > 1:
            self._drop(self._dropper)

    def _items(self) -> Iterator[Any]:
        queue, room = self._queue, self._room
        while True:
            try:
                entry = queue.popleft()
            except IndexError:
                if not self._await():
                    return
                while self._page:
                    yield self._page.pop()
                continue
            if type(entry) is list:
                self._got += entry.pop()
            if room.waiting and self._has_room():
                room.ring()
            yield entry.pop() if type(entry) is list else entry

    def _await(self) -> bool:
        """Wait until the queue or the page has items, and tell whether there are any more."""
        buffer = self.buffer
        if not self.ready:
            buffer.loom.wait(
                lambda: host_of(self), [self.arrival], lambda: self.ready, lambda: [buffer.strand]
            )
        if self._failure is not None:
            raise self._failure
        ended = buffer.ended
        with self._lock:
            if self._spill.count and not self._queue:
                self._page = self._spill.take()[::-1]
        if self._room.waiting:
            self._room.ring()
        if self._page or self._queue or self._spill.count or not ended:
            return True
        if buffer.failure is not None:
            raise buffer.failure
        return False

    def movable(self) -> bool:
        return True

    def close(self) -> None:
        with self._lock:
            self.closed = True
            self._queue.clear()
            self._spill.close()
        self._room.ring()
        if all(reader.closed for reader in self.buffer.readers):
            self.buffer.strand.unwanted.set()
