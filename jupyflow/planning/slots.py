"""The places for a run's values, and what is known so far about each.

A run plans again whenever steps decide something. A step is known by its row's keys and the slots
that it is given, so it keeps its slot from plan to plan, and with it its result.
"""

import enum
from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from jupyflow.data.column import Indices, Mask, Objects, objects
from jupyflow.data.hashing import Hashes
from jupyflow.data.spelling import Annotation


class Status:
    TODO = 0
    DONE = 1
    FAILED = 2
    REMOVED = 3


class Marker(enum.Enum):
    """What a slot holds in place of a value."""

    FAILED = enum.auto()
    REMOVED = enum.auto()
    OMITTED = enum.auto()  # a parameter that a set leaves at its default


def marker_among(values: Iterable[Any]) -> Marker | None:
    """Give the marker that a step hands on in place of running, if its inputs have one."""
    found = [value for value in values if type(value) is Marker]
    if Marker.REMOVED in found:
        return Marker.REMOVED
    return Marker.FAILED if Marker.FAILED in found else None


@dataclass(frozen=True)
class Split:
    """What a step of `split` decided."""

    count: int
    labels: Sequence[Annotation] | None  # None for positions
    notes: Sequence[dict[str, Annotation]] | None


class _Known:
    """The slots of one operation, by identity. Identities are worked out only when compared."""

    def __init__(self, identify: Callable[[], Hashes], slots: Indices) -> None:
        self.identify, self.slots = identify, slots
        self.index: Any = None

    def find(self, identities: Hashes) -> Indices:
        if self.index is None:
            self.index = pd.Index(self.identify())
        found = self.index.get_indexer(identities)
        return np.append(self.slots, -1)[found]  # type: ignore[no-any-return]

    def add(self, identities: Hashes, slots: Indices) -> None:
        self.index = self.index.append(pd.Index(identities))
        self.slots = np.concatenate([self.slots, slots])


def _blank(length: int, kind: np.dtype[Any]) -> Any:
    return np.empty(length, object) if kind.hasobject else np.zeros(length, kind)


class Slots:
    """Arrays by slot number. They have room to spare beyond `count`."""

    def __init__(self) -> None:
        self.count = 0
        self.status = np.zeros(0, np.int8)
        self.values: Objects = np.zeros(0, object)
        self.held: Mask = np.zeros(0, bool)  # whether `values` has it now
        self.maker: Indices = np.zeros(0, np.intp)  # the step that fills it; -1 for a constant
        self.notes: Objects = np.zeros(0, object)  # a step's added annotations, or its Split
        self.pieces: Indices = np.zeros(0, np.intp)  # the slot of a split's first piece
        self._known: dict[Hashable, _Known] = {}
        self._arrays = [
            (self, name) for name in ("status", "values", "held", "maker", "notes", "pieces")
        ]

    def attach(self, owner: Any, **kinds: type) -> None:
        """Give an object arrays by slot number, which grow along with these."""
        for name, kind in kinds.items():
            setattr(owner, name, _blank(len(self.status), np.dtype(kind)))
            self._arrays.append((owner, name))

    def detach(self) -> None:
        """Let go of all values now, without waiting for the garbage collector."""
        for owner, name in self._arrays:
            setattr(owner, name, getattr(owner, name)[:0].copy())
        self._arrays = []

    def _new(self, count: int) -> Indices:
        first, self.count = self.count, self.count + count
        if self.count > len(self.status):
            for owner, name in self._arrays:
                old = getattr(owner, name)
                new = _blank(self.count * 2, old.dtype)
                new[:first] = old[:first]
                setattr(owner, name, new)
        slots = np.arange(first, self.count)
        self.maker[first : self.count] = slots
        return slots

    def constants(self, values: Sequence[Any] | Objects) -> Indices:
        slots = self._new(len(values))
        self.fix(slots, values)
        return slots

    def fix(self, slots: Indices, values: Sequence[Any] | Objects) -> None:
        """Make slots constants."""
        self.values[slots] = values if isinstance(values, np.ndarray) else objects(values)
        self.status[slots], self.held[slots], self.maker[slots] = Status.DONE, True, -1

    def intern(
        self, kind: Hashable, count: int, identify: Callable[[], Hashes]
    ) -> tuple[Indices, Mask]:
        """Give the slots of some things of one kind, and tell which of them are new."""
        if not count:
            return np.zeros(0, np.intp), np.zeros(0, bool)
        known = self._known.get(kind)
        if known is None:
            slots = self._new(count)
            self._known[kind] = _Known(identify, slots)
            return slots, np.ones(count, bool)
        identities = identify()
        slots = known.find(identities)
        new = slots < 0
        if new.any():
            slots[new] = self._new(int(new.sum()))
            known.add(identities[new], slots[new])
        return slots, new

    def pieces_of(self, parent: int, split: Split) -> Indices:
        """Record that a step split its value, and give the slots of the pieces."""
        before = self.notes[parent]
        if before is None or before.count != split.count:
            slots = self._new(split.count)
            self.maker[slots], self.pieces[parent] = parent, self.count - split.count
        self.notes[parent] = split
        slots = self.pieces[parent] + np.arange(split.count)
        self.status[slots] = Status.DONE
        return slots  # type: ignore[no-any-return]
