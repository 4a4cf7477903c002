"""The cache's part in a task: finding steps in the store, and storing them as they finish.

Each value has a trace: its digest (or the reason that it has none) and the paths within it. A step
is stored under its code, its row's keys and its inputs' digests. A stream is not stored: its digest
is its step's key, and what comes out of it is stored with all that the blocks before it touched.
"""

import math
import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import chain
from types import FunctionType
from typing import Any

from jupyflow.cache import entries, stamps, touches
from jupyflow.cache.digests import NUMBERS, number_digest
from jupyflow.cache.entries import ABSENT, NO_REST, Divided, Rest, Shelf
from jupyflow.cache.memos import Filled
from jupyflow.cache.tracking import Touched, Tracker, named_files, names_file, relay
from jupyflow.data.copying import SMALL, private
from jupyflow.data.row import Row
from jupyflow.data.rows import Rows
from jupyflow.engine.batch import Batch, Caching, Outcome, Parts
from jupyflow.engine.keying import Bindings
from jupyflow.engine.program import Program
from jupyflow.engine.scratch import Packer
from jupyflow.engine.shelving import Shelver
from jupyflow.graph.reach import Reach
from jupyflow.planning import actions
from jupyflow.planning.slots import Marker

_WRITING = 0.8e9  # bytes a second, into the system's file cache
# How many times dearer than writing it a large value must be, to be stored.
_MARGIN, _LAST_MARGIN = 8, 2
_MANY = 1000  # steps in a batch, beyond which each is too quick to give a large value
_WORTH_A_COMMIT = 0.01  # seconds of work
_NO_TRACE = ("a row with no value", ())
_UNCACHED = ("a stream that is not cached", ())


def own_folders(program: Program) -> list[str]:
    """Give the folders whose files are jupyflow's, and never a step's."""
    folders = (program.folder, program.store and program.store.folder)
    return [os.fspath(folder) for folder in folders if folder]


def tracker_for(
    program: Program, batch: Batch, reaches: Mapping[int, Reach], position: Callable[[], int]
) -> Tracker | None:
    """Watch files for the cache, and in a worker, for steps that must not run twice."""
    ignored = own_folders(program)
    if batch.tracing is None:
        return Tracker(position, ignored, stamping=False) if program.remote else None
    reached = [reaches[op] for op in reaches if op in batch.tracing.operations]
    values = [variable.read() for found in reached for _, variable in found.links]
    values += [held for op in reaches for held in program.routines[op].holders]
    memoised = {id(value): value for value in values if hasattr(type(value), "cache_clear")}
    functions = [d for found in reached for d in found.definitions if isinstance(d, FunctionType)]
    namespaces = {id(func.__globals__): func.__globals__ for func in functions}
    filled = _filled(program, list(reaches.values()))
    return Tracker(position, ignored, True, [*memoised.values()], [*namespaces.values()], filled)


def _filled(program: Program, reached: list[Reach]) -> Filled | None:
    """Give the run's notes on cached properties, if any step, cached or not, can fill one."""
    if not any(type(v.read()) is cached_property for found in reached for _, v in found.links):
        return None
    filled: Filled = program.memo.setdefault(Filled, Filled())
    filled.variables.update(variable for found in reached for variable in found.variables)
    return filled


def group_trace(digests: list[Any], paths: list[Any]) -> tuple[Any, Any]:
    """Work out a group's trace from its members', without loading them."""
    if str in map(type, digests):
        return next(found for found in digests if type(found) is str), ()
    return entries.step_key(b"group", b"", digests), tuple(dict.fromkeys(chain(*paths)))


@dataclass(slots=True)
class Hit:
    value: Any
    log: str
    trace: tuple[Any, Any]


class Recorder:
    """Follows the steps of one task: `find` comes before each, and `record` after it."""

    def __init__(
        self, program: Program, batch: Batch, tracker: Tracker, packer: Packer, outcome: Outcome
    ) -> None:
        assert batch.tracing is not None and program.store is not None
        self.program, self.tracker, self.outcome = program, tracker, outcome
        self.store, self.cachings = program.store, batch.tracing.operations
        self.rows = batch.tracing.rows.tobytes()
        self.digests, self.paths = list(batch.tracing.digests), list(batch.tracing.paths)
        self.base = len(self.digests)
        names = program.names
        self._shelf = Shelf(self.store, program.folder or "", names)
        self._shelver = Shelver(self.store, packer, names)
        self._search = {op: program.searcher(c.code) for op, c in self.cachings.items() if c.look}
        self._named = {
            operation: named_files(caching.paths, own_folders(program))
            for operation, caching in self.cachings.items()
            if caching.look and caching.paths
        }
        self._read_last = _read_by_last_nodes(batch, self.cachings)
        self._costs: dict[int, float] = {}  # by register: seconds to make a value not stored
        self._folders: dict[Any, bool] = {}  # whether stamps that take a walk still hold
        self._no_files: set[str] = set()  # texts in values that name none
        self._new: dict[int, dict[bytes, Any]] = {op: {} for op in self.cachings}
        self._rests: dict[Any, Rest] = {}  # by paths, so that equal ones are pickled once
        self._hashed = False  # whether any of those has a stamp with a hash
        self._seconds = 0.0  # that they save
        # Of the running step: its key, its inputs, and its result's trace if that is known.
        self._key: bytes | None = None
        self._at: list[int] = []
        self._known: Any = None
        self._streams: set[int] | None = set() if batch.piped else None  # the steps that gave one

    def find(self, step: int, operation: int, at: list[int], look: bool = True) -> Hit | None:
        """Before a step: work out its key, and look it up."""
        self._at, digests = at, []
        for register in at:
            digests.append(self.digests[register])
        routine = self.program.routines[operation]
        if routine.role == "gather":
            self._known = group_trace(digests, [self.paths[register] for register in at])
        elif routine.func is actions.gate:
            self._known = digests[0], self.paths[at[0]]
        if (caching := self.cachings.get(operation)) is None:
            return None
        row = self.rows[8 * step : 8 * step + 8]
        try:
            self._key = key = entries.step_key(caching.code, row, digests)
        except TypeError:
            what = next(found for found in digests if type(found) is str)
            self.outcome.reasons[step] = f"not cached: it is given {what}"
            return None
        entry = look and caching.look and self._search[operation](key)
        if entry and (hit := self._hit(step, operation, entry)):
            return hit
        paths = caching.paths
        for register in at:
            paths += self.paths[register]
        if paths and routine.role != "relay" and not self._no_files.issuperset(paths):
            self._give(step, paths)
        return None

    def _give(self, step: int, paths: Sequence[Any]) -> None:
        given = []
        for path in paths:
            if type(path) is str and (path in self._no_files or not names_file(path)):
                self._no_files.add(path)
            else:
                given.append(path)
        if given:
            self.tracker.given(step, given)

    def foresee(self, steps: Sequence[tuple[int, int, list[int]]], look: bool) -> dict[int, Hit]:
        """Before a pipeline: find those of its steps that can be found before any has run."""
        size, hits = len(self.digests), {}
        for step, operation, at in steps:
            streams = self._gives_stream(operation)
            if hit := self.find(step, operation, at, look and not streams):
                hits[step] = hit
            elif self._key is None:
                self.outcome.reasons.pop(step, None)
            found, paths = hit.trace if hit else ((streams and self._key) or _UNCACHED[0], ())
            self.digests.append(found)
            self.paths.append(paths)
            self._key = self._known = None
        del self.digests[size:], self.paths[size:]
        return hits

    def _gives_stream(self, operation: int) -> bool:
        piping = self.program.routines[operation].piping
        return piping is not None and piping.gives_stream

    def _hit(self, step: int, operation: int, entry: Any) -> Hit | None:
        found, held, rest = entry[0], entry[1], entry[2] or NO_REST
        if change := self._staleness(operation, rest):
            self.outcome.reasons[step] = change
            return None
        if (value := self._loaded(held)) is ABSENT:
            self.outcome.reasons[step] = entries.lack(held)
            return None
        relay(dict(rest.stamps))
        self.outcome.cached.append(step)
        self._key, self._known = None, (found, rest.paths)
        return Hit(value if rest.notes is None else Row(value, **rest.notes), rest.log, self._known)

    def _staleness(self, operation: int, rest: Rest) -> str | None:
        """Files are looked at for each step, since one before it may have written them unseen."""
        seen = self._folders.copy()
        change = entries.staleness(rest, self._named.get(operation, ()), seen)
        self._folders = {pair: fresh for pair, fresh in seen.items() if pair[0][0] == stamps.TREE}
        return change

    def _loaded(self, held: Any) -> Any:
        fetched = self._shelf.fetch(held)
        try:
            if type(fetched) is Divided:
                return actions.Pieces(fetched.split, [*map(private, fetched.values)])
            return private(fetched)
        except Exception:
            return ABSENT

    def trace(self, value: Any) -> tuple[Any, Any]:
        """Give a result's digest, or the reason that it has none, and the paths within it."""
        kind = type(value)
        if kind in NUMBERS:
            return number_digest(value), ()
        if kind is Marker or kind is actions.Pieces:
            return _NO_TRACE
        if kind is Rows:
            return "a `jf.Rows`", ()
        return entries.trace(value, self.program.memo)

    def record(
        self,
        step: int,
        operation: int,
        value: Any,
        packed: Any,
        log: str,
        seconds: float,
        touched: Touched | None = None,
    ) -> None:
        """After a step: trace its result, and make its entry."""
        key, known, self._key, self._known = self._key, self._known, None, None
        found, paths = known or self.trace(value)
        self.digests.append(found)
        self.paths.append(paths)
        if touched is None and step in self.tracker.touched:
            touched = self._collect(step)
        if key is None or value is Marker.FAILED:
            return
        if (touched or type(found) is str) and (why := self._doubt(operation, touched, packed)):
            self.outcome.reasons[step] = f"not cached: {why}"
            return
        if type(value) not in SMALL and value is not Marker.REMOVED:
            value = self._shelved(step, operation, packed, seconds, packed is not value)
        notes, rest = self.outcome.notes.get(step), None
        if touched or log or notes is not None:
            rest = Rest(tuple(touched.stamps.items()) if touched else (), paths, notes, log)
        elif paths and (rest := self._rests.get(paths)) is None:
            rest = self._rests[paths] = Rest((), paths, None, "")
        self._new[operation][key] = (found, value, rest)
        self._seconds += seconds

    def record_piped(
        self,
        step: int,
        operation: int,
        at: list[int],
        value: Any,
        packed: Any,
        log: str,
        seconds: float,
        before: Sequence[Touched],
        hit: Hit | None,
    ) -> Touched:
        """After a pipeline: record one of its steps, and give all that its result rests on."""
        if hit is None:
            self.find(step, operation, at, look=False)
        touched = touches.merge(Touched(), [self._collect(step) or Touched(), *before])
        self._hashed = self._hashed or any(map(stamps.is_hashed, touched.stamps.values()))
        if hit is not None:
            self._known = hit.trace
        elif self._gives_stream(operation):
            assert self._streams is not None
            self._streams.add(step)
            if self._key and (why := self._doubt(operation, touched, Marker.REMOVED)):
                self.outcome.reasons[step], self._key = f"not cached: {why}", None
            keyed = self._key and step not in self.outcome.notes  # which only an entry could keep
            self._known, self._key = (self._key, ()) if keyed else _UNCACHED, None
        self.record(step, operation, value, packed, log, seconds, touched)
        return touched

    def _collect(self, step: int) -> Touched | None:
        touched = self.tracker.collect(step)
        if touched is not None:
            if touched.wrote or touched.doubt:
                self._folders.clear()
                self._no_files.clear()
            self._hashed = self._hashed or any(map(stamps.is_hashed, touched.stamps.values()))
        return touched

    def _doubt(self, operation: int, touched: Touched | None, packed: Any) -> str | None:
        """Say why the step that has just run must not be stored."""
        if touched and touched.doubt and (touched.partial or not self.cachings[operation].trusting):
            return touched.doubt
        if packed is Marker.REMOVED:
            return None
        digests = (
            [found for found, _ in packed.traces] if type(packed) is Parts else self.digests[-1:]
        )
        return next((f"it gives {found}" for found in digests if type(found) is str), None)

    def _shelved(self, step: int, operation: int, held: Any, seconds: float, ready: bool) -> Any:
        """Leave out a large value that is cheap to make, unless it is `ready` packed.

        One stored on trust is always kept, since making it again might give another.
        """
        register = self.base + step
        cost = seconds
        for source in self._at if self._costs else ():
            cost += self._costs.get(source, 0.0)
        # The last node is the one that people tune, so what it reads is worth more.
        worth = cost * _WRITING / (_LAST_MARGIN if register in self._read_last else _MARGIN)
        if ready or self.cachings[operation].trusting:
            worth = math.inf
        kept = self._shelver.shelved(held, worth, ready)
        if kept is ABSENT:
            self._costs[register] = cost
        return kept

    def flush(self, final: bool) -> None:
        """Store the entries so far."""
        if not final and self._seconds < _WORTH_A_COMMIT:
            return
        codes: dict[bytes, tuple[list[bytes], list[Any]]] = {}
        whole = self._is_whole()
        for operation, new in self._new.items():
            if new and whole and self._is_sound(operation):
                keys, made = codes.setdefault(self.cachings[operation].code, ([], []))
                keys += new
                made += map(_settled, new.values()) if self._hashed else new.values()
            new.clear()
        self._rests.clear()
        files = self._shelver.files()
        if codes:
            self.store.add(codes, files, self._seconds)
        self._shelver.release()
        self._seconds, self._hashed = 0.0, False

    def _is_whole(self) -> bool:
        """In pipelines, one block that is not sound spoils the keys of all that follow it."""
        return self._streams is None or all(map(self._is_sound, self.cachings))

    def _is_sound(self, operation: int) -> bool:
        """Tell whether an operation's results so far follow from their keys."""
        bindings = self.program.memo.get((Bindings, operation))  # there only in the kernel
        if self.outcome.spoiled or (bindings is not None and bindings.change()):
            return False
        stateful = operation in self.outcome.verdicts or operation in self.outcome.impure
        return not stateful or self.cachings[operation].trusting

    def close(self, exported: list[int]) -> list[Any]:
        """Give the traces of the results that outlive the task."""
        self.outcome.trouble = self.store.trouble
        for step in () if self._is_whole() else self._streams or ():
            self.digests[self.base + step] = _UNCACHED[0]
        return [(self.digests[self.base + s], self.paths[self.base + s]) for s in exported]


def _read_by_last_nodes(batch: Batch, cachings: Mapping[int, Caching]) -> set[int]:
    operations = batch.operations.tolist() if len(batch.operations) < _MANY else []
    return {
        register
        for step, operation in enumerate(operations)
        if operation in cachings and cachings[operation].last
        for register in batch.inputs[batch.starts[step] : batch.starts[step + 1]].tolist()
    }


def _settled(entry: Any) -> Any:
    found, value, rest = entry
    return found, value, rest and rest.settled()
