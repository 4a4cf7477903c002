"""Calling a pipeline's steps: once their ordinary inputs are ready, and again after `run.set`."""

import gc
import itertools
import sys
from collections.abc import Callable, Generator, Iterable, Iterator
from types import FunctionType, ModuleType
from typing import TYPE_CHECKING, Any

from jupyflow.data.copying import private
from jupyflow.data.row import Row
from jupyflow.planning.piping import UNRETURNED
from jupyflow.streams.buffers import host_of
from jupyflow.streams.items import noted
from jupyflow.streams.links import Link, retrying
from jupyflow.streams.parts import Part, within
from jupyflow.streams.strands import Broken

if TYPE_CHECKING:
    from jupyflow.streams.pipeline import Pipeline

_END = object()
_NEAR = 3  # references from a generator's frame within which to look for what it uses
_CODE = (type, FunctionType, ModuleType)


class Caller:
    """A part with the links of the streams that it reads, by their places among its inputs."""

    below: Any

    def __init__(self, pipeline: "Pipeline", part: Part, streams: Iterable[int]) -> None:
        self.pipeline, self.part = pipeline, part
        self.links: list[Link] = []
        self.broken: Broken | None = None  # what one of those raised, even if it was caught
        self._streams = set(streams)
        self._values: dict[int, Any] | None = None
        self._changes: object = None
        self._call: Callable[..., Any] = part.func

    def call(self) -> Callable[..., Any]:
        """Wait for its ordinary inputs, and give the function of its streams, as it is set now."""
        if self._values is None:
            self._values = {
                at: private(self.pipeline.value_of(given, lambda: host_of(self)))
                for at, given in enumerate(self.part.inputs)
                if at not in self._streams
            }
        if self._changes is not (changes := self.part.changes):
            self._changes, self._call = changes, self.part.caller(self._values)
        return self._call

    def pauses(self) -> bool:
        """Tell whether its inputs are to end here, so that it can be called again."""
        return False

    def close(self) -> None:
        for link in self.links:
            link.close()


class Block(Caller):
    """A generator, or a per-item function of several streams."""

    def __init__(self, pipeline: "Pipeline", part: Part, streams: Iterable[int]) -> None:
        super().__init__(pipeline, part, streams)
        assert part.piping is not None
        self._piping = part.piping
        self.trusted = part.piping.trusted
        self.is_source = not self._streams and not part.piping.trusted
        self.items: Iterator[Any] = iter(())
        self.returned: Any = UNRETURNED
        self._made: Any = None
        self._given_before: list[int] = []
        self._pausing = self._closed = False

    @property
    def _is_outdated(self) -> bool:
        return self._piping.kind == "block" and self._changes is not self.part.changes

    def attend(self) -> None:
        """Before an item is asked for: start, or act on new settings, or on a swallowed error."""
        if self.broken is not None:
            raise self.broken
        if self._made is None and not self._closed:
            self._start()
        elif self._is_outdated and self.is_source:
            self._close_made()
            self._start()
        elif self._is_outdated:
            self._pausing = True

    def pauses(self) -> bool:
        if self._is_outdated and not self._pausing:
            given = {link.given - n for link, n in zip(self.links, self._given_before, strict=True)}
            self._pausing = len(given) == 1  # so that streams which it zips stay in step
        return self._pausing

    def restarted(self, failed: bool = False) -> bool:
        """At its end: call it again if that is why it ended. An empty input may make it fail."""
        if self.broken is not None:
            raise self.broken
        paused = any(link.paused for link in self.links)
        if not paused or (failed and self._given_before != [link.given for link in self.links]):
            return False
        self._start()
        return True

    def _start(self) -> None:
        call = self.call()
        self._pausing, self._given_before = False, [link.given for link in self.links]
        streams = [link.open() for link in self.links]
        for link in self.links:
            link.alert = True
        made = self._zipped(streams) if self._piping.kind == "each" else None
        self._made = made = made or within(self.part, call, *streams)
        if type(made) is Row:
            self.part.notes = made.annotations
            self._made = made = made.value
        if isinstance(made, str | bytes) or not isinstance(made, Iterable):
            raise TypeError(
                f"It is taken to give a stream, but gave a {type(made).__name__} for this row.\n"
                "Let it give a generator for every row, or for none."
            )
        keeps = self._piping.returns or self.pipeline.observed
        self.items = self._keeping_value(made) if keeps else iter(made)

    def _keeping_value(self, made: Any) -> Generator[Any, None, None]:
        self.returned = yield from made

    def _zipped(self, streams: list[Any]) -> Iterator[Any]:
        assert self.part.piping is not None
        names = [self.part.piping.names[at] for at in sorted(self._streams)]
        lines = itertools.zip_longest(*streams, fillvalue=_END) if streams else [()]
        for count, line in enumerate(lines):
            if any(item is _END for item in line):
                if self.pipeline.loom.ending:
                    return
                ended = next(n for n, item in zip(names, line, strict=True) if item is _END)
                longer = next(n for n, item in zip(names, line, strict=True) if item is not _END)
                raise ValueError(
                    f"The stream {ended!r} ended after {count:,} items, but {longer!r} has more.\n"
                    "A function that is called for each item needs streams of one length. "
                    "If one is to be a single value, start that with .collect()"
                )
            rows = [item for item in line if type(item) is Row]
            bare = (item.value if type(item) is Row else item for item in line)
            made = retrying(self.call(), self.part.retries)(*bare)
            if rows:
                rows.reverse()  # so that the first stream's annotations win, and then its own
                if type(made) is Row:
                    rows.append(made)
                    made = made.value
                made = noted(made, {n: v for row in rows for n, v in row.annotations.items()})
            yield made

    def movable(self) -> bool:
        """Tell whether it can go on in another thread. SQLite's objects refuse to."""
        sqlite = sys.modules.get("sqlite3")
        near = [self._made] if sqlite else []
        for _ in range(_NEAR):
            near = [held for held in gc.get_referents(*near) if not isinstance(held, _CODE)][
                :10_000
            ]
            if sqlite and any(isinstance(held, sqlite.Cursor | sqlite.Connection) for held in near):
                return False
        return all(link.head.movable() for link in self.links)

    def _close_made(self) -> None:
        made, self._made = self._made, None
        if getattr(made, "gi_running", False):  # on a thread of its reader's own
            return
        try:
            within(self.part, getattr(made, "close", lambda: None))
        except Broken:
            pass
        except Exception as error:
            self.part.error = self.part.error or error

    def close(self) -> None:
        if not self._closed:
            self._closed = True
            try:
                self._close_made()
            finally:
                super().close()
