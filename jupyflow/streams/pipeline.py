"""Running the steps that streams join.

Each step that gives a value is a job with a strand, which pulls items through all the blocks before
it. A stream with several readers, a live source and a reader that drops items have a buffer in
between. The last job runs on the calling thread, so a plain chain needs no other.
"""

import contextlib
import io
import threading
import weakref
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from time import perf_counter
from types import GeneratorType
from typing import Any

from jupyflow.data.errors import RunError
from jupyflow.planning.piping import UNRETURNED
from jupyflow.planning.slots import Marker
from jupyflow.streams.blocks import Block, Caller
from jupyflow.streams.buffers import Buffer, Reader
from jupyflow.streams.links import Link
from jupyflow.streams.parts import Part, within
from jupyflow.streams.spilling import Allowance
from jupyflow.streams.strands import Bell, Broken, Loom, Strand, current

GRACE = 5.0  # seconds for a block that is busy when its items are no longer wanted
_SILENCE = 1.0  # seconds after a stop for which a live source's last items are awaited
_DEEPEST = 40  # blocks on one thread, each of which is several frames on its stack
_FUTILE = "It was cut short, since the block that waited for it failed. "

_pipelines: "weakref.WeakKeyDictionary[Loom, weakref.ref[Pipeline]]" = weakref.WeakKeyDictionary()


def current_pipeline() -> "Pipeline | None":
    strand = current()
    return None if strand is None else _pipelines[strand.loom]()


class Pipeline:
    """Some parts, each after those that it reads. Those that have a value already are not run.

    Parameters
    ----------
    folder
        Where items may spill.
    around
        What each new thread enters.
    observed
        Whether the run can be watched and set.
    overlaps
        Whether slow blocks may move to threads of their own.
    brittle
        Whether any failure ends the sources.
    warn
        For a live pipeline, which may go on for hours after a failure: is told of each at once,
        with the parts that it ends. The sources end only when no result is left to be made.
    """

    def __init__(
        self,
        parts: Sequence[Part],
        folder: str | None = None,
        around: Callable[[], contextlib.AbstractContextManager[Any]] = contextlib.nullcontext,
        observed: bool = False,
        overlaps: bool = True,
        brittle: bool = False,
        warn: Callable[[Part, set[Part]], None] | None = None,
    ) -> None:
        self.parts, self.observed, self.overlaps, self._brittle = parts, observed, overlaps, brittle
        self.loom, self.allowance = Loom(around), Allowance(folder)
        self.links: list[Link] = []
        self.failure: Broken | None = None  # for which the sources are ended
        self.generating: Part | None = None  # a step that turned out to give a stream
        self.interrupted = False
        self.lingering = False  # whether some block was still busy at the end
        self._warn = warn
        self._lost: set[Part] = set()  # the parts that failed, and those after them
        self._buffers: dict[Part, Buffer] = {}
        self._live: list[Buffer] = []
        self._ways: dict[Part, tuple[Block | Reader, list[Caller], int]] = {}
        self._jobs: dict[Part, tuple[Caller, Strand, Bell]] = {}
        self._timer: threading.Timer | None = None
        _pipelines[self.loom] = weakref.ref(self)
        for part in parts:
            part.owner = self
        self._build()

    def _build(self) -> None:
        self.wanted = wanted = {
            part for part in self.parts if not part.gives_stream and part.value is UNRETURNED
        }
        self._readers: Counter[Part] = Counter()
        for part in reversed(self.parts):
            if part in wanted:
                given = [part.inputs[at] for at in _streams_of(part)]
                self._readers.update(given)
                wanted.update(given)
        for part in self.parts:
            if part in wanted:
                self._add(part)

    def _add(self, part: Part) -> None:
        streams, piping = _streams_of(part), part.piping
        ways = [self._way_to(part, part.inputs[at]) for at in streams]
        depth = max((way[2] for way in ways), default=0)
        if piping and piping.kind == "each" and len(streams) == 1:
            way = ways[0][0], [*ways[0][1], Caller(self, part, streams)], depth
        else:
            caller = (Block if part.gives_stream else Caller)(self, part, streams)
            for at, (head, stages, _) in zip(streams, ways, strict=True):
                assert piping is not None
                caller.links.append(link := Link(self, head, stages, piping.streams[at], caller))
                link.below = caller
            if not isinstance(caller, Block):
                caller.below = strand = self.loom.strand()
                self._jobs[part] = caller, strand, Bell(self.loom)
                return
            way = caller, [], depth + 1
        assert piping is not None
        self._ways[part] = way
        drops = piping.drops and not streams
        if self._readers[part] > 1 or piping.device or drops or way[2] >= _DEEPEST:
            self._buffer(part)
            self._live += [self._buffers[part]] * piping.device

    def _buffer(self, part: Part) -> None:
        head, stages, _ = self._ways[part]
        self._buffers[part] = Buffer(self.loom, self.allowance, Link(self, head, stages))

    def _way_to(self, reader: Part, given: Part) -> tuple[Block | Reader, list[Caller], int]:
        assert reader.piping is not None and given.piping is not None
        dropper = reader if reader.piping.drops else None
        if dropper is None and given.piping.drops and not _streams_of(given):
            dropper = given
        if dropper is not None and given not in self._buffers:
            self._buffer(given)
        if given in self._buffers:
            overrun = partial(self._overrun, reader) if self._warn else None
            return self._buffers[given].reader(dropper, overrun), [], 0
        return self._ways[given]

    def run(self) -> None:
        """Give each job its value or a marker, and each part that failed its error."""
        jobs = list(self._jobs)
        try:
            for buffer in self._buffers.values():
                buffer.start()
            for part in jobs[:-1]:
                self.loom.start(self._jobs[part][1], partial(self._work, part))
            for part in jobs[-1:]:
                with self._jobs[part][1].entered():
                    self._work(part)
                    for other in jobs:
                        self._await(other, lambda: self._jobs[part][1])  # noqa: B023
        except Broken:
            pass
        except BaseException as error:
            self.interrupted |= isinstance(error, KeyboardInterrupt)
            self.end(abort=True)
            for caller, strand, _ in self._jobs.values():
                if strand.thread is None:
                    caller.close()
            if not self.interrupted:
                raise
        finally:
            self.lingering = not self.loom.join(1.0 if self.loom.ending else GRACE)
            with self.loom.lock:
                timer, self._live = self._timer, []
            if timer is not None:
                timer.cancel()
                timer.join()

    def _work(self, part: Part) -> None:
        caller, _, bell = self._jobs[part]
        began, failure, value = perf_counter(), None, None
        try:
            call = caller.call()
            began = perf_counter()
            value = within(part, call, *[link.open() for link in caller.links])
        except Broken as broken:
            failure = broken
        except KeyboardInterrupt:
            self.interrupt()
            failure = Broken()
        except BaseException as error:
            stopped = self.is_obeyed_by(error)
            failure = Broken(marker=Marker.REMOVED) if stopped else Broken(part, error)
        # An iterator that a block returns would go on reading the streams after their end.
        lazy = isinstance(value, Iterator) and not isinstance(value, io.IOBase) and caller.links
        if (lazy or type(value) is GeneratorType) and not caller.broken:
            self.generating, failure = part, Broken()
            self.end(abort=True)
        caller.close()
        part.seconds += perf_counter() - began
        if (failure := caller.broken or failure) is not None:
            value = failure.marker
            if failure.error is not None:
                self._fail(failure if failure.part else Broken(part, failure.error), part.vital)
        part.value = Marker.FAILED if value is UNRETURNED else value
        bell.ring()
        self._end_if_futile()

    def _overrun(self, reader: Part, error: BaseException) -> Broken:
        self._fail(failure := Broken(reader, error))
        self._end_if_futile()
        return failure

    def _fail(self, failure: Broken, vital: bool = False) -> None:
        failed = failure.part
        with self.loom.lock:
            is_new, failed.error = failed.error is None, failed.error or failure.error
            lost = {failed}
            for part in self.parts:
                if any(type(given) is Part and given in lost for given in part.inputs):
                    lost.add(part)
            self._lost |= lost
        if self._brittle or vital:
            self.end(failure=failure)
        elif is_new and self._warn is not None and self._awaits_result():
            self._warn(failed, lost)

    def _awaits_result(self) -> bool:
        standing = (part for part in self._jobs if part.is_result and part not in self._lost)
        return any(part.value is UNRETURNED for part in standing)

    def _end_if_futile(self) -> None:
        """End a live pipeline in which all that goes on is for the sake of a part that failed."""
        if self._warn is None or not self._lost or self._awaits_result():
            return
        error = next(part.error for part in self.parts if part.error is not None)
        if any(part.value is UNRETURNED for part in self._jobs):
            self.end(failure=Broken(None, RunError(f"{_FUTILE}{type(error).__name__}: {error}")))

    def _await(self, part: Part, host: Callable[[], Strand]) -> None:
        if part.value is UNRETURNED:
            _, strand, bell = self._jobs[part]
            self.loom.wait(host, [bell], lambda: part.value is not UNRETURNED, lambda: [strand])

    def value_of(self, given: Any, host: Callable[[], Strand]) -> Any:
        """Wait for an ordinary input."""
        if not isinstance(given, Part):
            return given
        self._await(given, host)
        if type(given.value) is Marker:
            raise Broken(marker=given.value)
        return given.bare

    def let_go(self) -> None:
        """Drop the values now, without waiting for the garbage collector."""
        if not self.lingering:
            for link in self.links:
                link.settle()
            for holder in (*self.parts, *(job[0] for job in self._jobs.values()), *self.links):
                vars(holder).clear()
            self._ways.clear()

    def is_obeyed_by(self, error: BaseException) -> bool:
        """Tell whether an error is a block's way to give up its work, having seen `jf.stopping`."""
        return isinstance(error, InterruptedError) and self.loom.ending and self.failure is None

    def alert(self) -> None:
        for link in self.links:
            link.alert = True

    def interrupt(self) -> None:
        self.interrupted = True
        self.end(abort=True)

    def end(self, abort: bool = False, failure: Broken | None = None) -> None:
        """End the sources, so that what is under way gets through. `abort` ends all at once."""
        with self.loom.lock:
            self.failure = self.failure or failure
            self.loom.end(abort)
            self.alert()
            for buffer in self._buffers.values():
                for reader in buffer.readers:
                    reader.hurry()
            if self._live and self._timer is None and not abort:
                self._timer = threading.Timer(_SILENCE, self._give_up, [self._live])
                self._timer.name, self._timer.daemon = "jupyflow-stream", True
                self._timer.start()

    def _give_up(self, live: list[Buffer]) -> None:
        for buffer in live:
            buffer.end(self.failure)


def _streams_of(part: Part) -> list[int]:
    """Give the places of its streams. An optional input with no partner is None instead."""
    places = part.piping.streams if part.piping else ()
    return [at for at in places if isinstance(part.inputs[at], Part)]
