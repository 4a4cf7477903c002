"""The cache's part in a task: finding steps in the store, and storing them as they finish.

Each value has a trace: its digest (or the reason that it has none) and the paths within it. A step
is stored under its code, its row's keys and its inputs' digests.
"""

import os
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from types import FunctionType
from typing import Any

from jupyflow.cache import entries
from jupyflow.cache.entries import ABSENT, INLINE, Divided, Names, Rest, Shelf, Shelved
from jupyflow.cache.tracking import Tracker, relay
from jupyflow.data.copying import SMALL, is_flat, private
from jupyflow.data.packing import Packed, Shared, ValueFile, pickled
from jupyflow.data.row import Row
from jupyflow.data.rows import Rows
from jupyflow.engine.batch import Batch, Caching, Outcome, Parts
from jupyflow.engine.program import Program
from jupyflow.engine.scratch import LARGE, Packer, weight
from jupyflow.graph.reach import Reach
from jupyflow.planning.actions import Pieces
from jupyflow.planning.slots import Marker

_WRITING = 1.5e9  # bytes a second, into the system's file cache
NO_TRACE = ("a row with no value", ())


def tracker_for(
    program: Program, batch: Batch, reaches: Mapping[int, Reach], position: Callable[[], int]
) -> Tracker | None:
    """Watch files for the cache, and in a worker, for steps that must not run twice."""
    ours = [folder for folder in (program.folder, program.store and program.store.folder) if folder]
    ignored = list(map(os.fspath, ours))
    if batch.tracing is None:
        return Tracker(position, ignored, stamping=False) if program.remote else None
    reached = [reaches[op] for op in reaches if op in batch.tracing.operations]
    values = [variable.read() for found in reached for _, variable in found.links]
    values += [held for op in reaches for held in program.routines[op].holders]
    memoised = {id(value): value for value in values if hasattr(type(value), "cache_clear")}
    functions = [d for found in reached for d in found.definitions if isinstance(d, FunctionType)]
    namespaces = {id(func.__globals__): func.__globals__ for func in functions}
    return Tracker(position, ignored, True, list(memoised.values()), list(namespaces.values()))


def group_trace(digests: list[Any], paths: list[Any]) -> tuple[Any, Any]:
    """Work out a group's trace from its members', without loading them."""
    if str in map(type, digests):
        return next(found for found in digests if type(found) is str), ()
    return entries.step_key(b"group", b"", digests), tuple(p for some in paths for p in some)


@dataclass(slots=True)
class Hit:
    value: Any
    log: str


class Recorder:
    def __init__(
        self, program: Program, batch: Batch, tracker: Tracker, packer: Packer, outcome: Outcome
    ) -> None:
        assert batch.tracing is not None and program.store is not None
        self.program, self.tracker, self.packer, self.outcome = program, tracker, packer, outcome
        self.store, self.cachings = program.store, batch.tracing.operations
        self.rows = batch.tracing.rows.tobytes()
        self.digests, self.paths = list(batch.tracing.digests), list(batch.tracing.paths)
        self.costs = [0.0] * len(self.digests)  # seconds to make each value from stored ones
        self.base = len(self.digests)
        reached = program.reached(program.routines).values()
        self.names = Names([code for found in reached for code in found.definitions], program.memo)
        self.shelf = Shelf(self.store, program.folder or "", self.names)
        self.last_readers = (
            {
                register
                for step, op in enumerate(batch.operations.tolist())
                if op in self.cachings and self.cachings[op].last
                for register in batch.inputs[batch.starts[step] : batch.starts[step + 1]].tolist()
            }
            if len(batch.operations) < 1000
            else set()
        )
        self.new: dict[int, tuple[list[bytes], list[Any]]] = {}
        self.files: dict[str, ValueFile] = {}
        self.spare: list[str] = []  # files that only the store needs
        self.seconds = 0.0
        self._key: bytes | None = None
        self._at: list[int] = []
        self._known: Any = None  # the trace of the running step's result, if known beforehand

    def find(self, step: int, operation: int, at: list[int]) -> Hit | None:
        """Before a step: work out its key, and look it up."""
        digests, self._at = [self.digests[register] for register in at], at
        caching = self.cachings.get(operation)
        if caching is None:
            if self.program.routines[operation].role == "gather":
                self._known = group_trace(digests, [self.paths[register] for register in at])
            return None
        try:
            self._key = key = entries.step_key(
                caching.code, self.rows[8 * step : 8 * step + 8], digests
            )
        except TypeError:
            what = next(found for found in digests if type(found) is str)
            self.outcome.reasons[step] = f"not cached: it is given {what}"
            return None
        if caching.look and (hit := self._look_up(step, caching, key)):
            return hit
        paths = caching.paths
        for register in at:
            paths += self.paths[register]
        if paths:
            self.tracker.given(step, paths)
        return None

    def _look_up(self, step: int, caching: Caching, key: bytes) -> Hit | None:
        (entry,) = self.store.find(caching.code, [key])
        if entry is None:
            return None
        if (change := entries.staleness(entry, {})) is not None:
            self.outcome.reasons[step] = change
            return None
        found, held, rest = entry[0], self.shelf.fetch(entry[1]), entry[2] or Rest((), (), None, "")
        try:
            if type(held) is Divided:
                value: Any = Pieces(held.split, map(private, held.values))
            else:
                value = held if held is ABSENT else private(held)
        except Exception:
            value = ABSENT
        if value is ABSENT:
            self.outcome.reasons[step] = (
                entries.UNSTORED if entry[1] is ABSENT else "its stored value is gone or damaged"
            )
            return None
        relay(dict(rest.stamps))
        self.outcome.cached.append(step)
        self._key, self._known = None, (found, rest.paths)
        return Hit(value if rest.notes is None else Row(value, **rest.notes), rest.log)

    def trace(self, value: Any) -> tuple[Any, Any]:
        if type(value) is Rows:
            return "a group that a step returned", ()
        return entries.trace(value, self.program.memo)

    def record(
        self, step: int, operation: int, value: Any, packed: Any, log: str, seconds: float
    ) -> None:
        """After a step: trace its result, and make its entry."""
        key, known, self._key, self._known = self._key, self._known, None, None
        kind = type(value)
        if known is not None:
            found, paths = known
        elif kind is Marker or kind is Pieces:
            found, paths = NO_TRACE
        else:
            found, paths = self.trace(value)
        self.digests.append(found)
        self.paths.append(paths)
        touched = self.tracker.collect(step) if step in self.tracker.touched else None
        cost = 0.0
        if key is not None and value is not Marker.FAILED:
            if touched and touched.doubt and not self.cachings[operation].trusting:
                self.outcome.reasons[step] = f"not cached: {touched.doubt}"
            elif type(found) is str and kind is not Marker and kind is not Pieces:
                self.outcome.reasons[step] = f"not cached: it gives {found}"
            else:
                kept = value
                if kind not in SMALL and kind is not Marker:
                    cost = seconds + sum(self.costs[register] for register in self._at)
                    kept = self._shelved(step, value, packed, cost)
                    cost *= kept is ABSENT
                notes = self.outcome.notes.get(step)
                rest = None
                if touched or paths or log or notes is not None:
                    rest = Rest(tuple(touched.stamps.items()) if touched else (), paths, notes, log)
                keys, made = self.new.get(operation) or self.new.setdefault(operation, ([], []))
                keys.append(key)
                made.append((found, kept, rest))
                self.seconds += seconds
        self.costs.append(cost)

    def _shelved(self, step: int, value: Any, packed: Any, cost: float) -> Any:
        """Give what an entry holds for a value. A large one that is cheap to make is left out."""
        try:
            if type(packed) is Parts:
                pieces = [self._shelve(piece, None) for piece in packed.values]
                return Divided(packed.split, pieces, packed.traces)
            if type(packed) is Shared:
                return ABSENT
            # The last node is the one that people tune, so what it reads is worth more.
            worth = cost * _WRITING / (1 if self.base + step in self.last_readers else 6)
            return self._shelve(packed, None if packed is not value else worth)
        except Exception:  # it cannot be pickled, or the disk is full
            return ABSENT

    def _shelve(self, held: Any, worth: float | None) -> Any:
        kind = type(held)
        if kind in SMALL:
            return held
        if (
            kind is str or (kind in (dict, list, tuple) and len(held) < 50 and is_flat(held))
        ) and weight(held) < 4 * INLINE:
            return private(held)
        if kind is Packed and isinstance(held.source, ValueFile):
            packed, total = held, entries.checksum(held.blocks())
        else:
            made = held.unpacked() if kind is Packed else pickled(held)
            if made.size <= INLINE:
                packed = made.in_memory()
                return Shelved(
                    packed.sizes, tuple(map(self.names.stored, packed.code)), packed.source
                )  # type: ignore[arg-type]
            if made.size >= LARGE and (
                (worth is not None and made.size > worth) or not self.store.has_room(made.size)
            ):
                return ABSENT
            packed, total = self.packer.write(made), entries.checksum(made.chunks())
            if made.size >= LARGE:
                self.spare.append(packed.source.path)  # type: ignore[union-attr]
        assert isinstance(packed.source, ValueFile)
        self.files[packed.source.path] = packed.source
        code = tuple(map(self.names.stored, packed.code))
        return Shelved(
            packed.sizes, code, os.path.basename(packed.source.path), packed.offset, total
        )

    def flush(self, final: bool) -> None:
        """Store the entries so far, but none of an operation that has shown outside state."""
        if not final and self.seconds < 0.01:
            return
        sound = {} if self.outcome.spoiled else self.new
        codes: dict[bytes, tuple[list[bytes], list[Any]]] = {}
        for operation, (keys, made) in sound.items():
            if operation not in self.outcome.verdicts or self.cachings[operation].trusting:
                both = codes.setdefault(self.cachings[operation].code, ([], []))
                both[0].extend(keys)
                both[1].extend(made)
        if self.files:
            self.packer.close()
        if codes:
            self.store.add(codes, list(self.files), self.seconds)
        for path in self.spare:
            os.unlink(path)
        self.new, self.files, self.spare, self.seconds = {}, {}, [], 0.0

    def close(self, exported: list[int]) -> list[Any]:
        self.outcome.trouble = self.store.trouble
        if self.program.remote:
            self.store.close()
        return [(self.digests[self.base + s], self.paths[self.base + s]) for s in exported]
