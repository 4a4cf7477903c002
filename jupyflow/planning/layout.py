"""A table as the planner sees it: annotations, and where each row's value will be.

A row that has no value travels on as a marker, so that whatever meets it later knows why. A
marker may have UNKNOWN annotations, and then stands for all the rows that it might have become.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from jupyflow.data.annotations import Annotations
from jupyflow.data.column import BLANK, UNKNOWN, Column, Indices, Mask, aligned, same
from jupyflow.data.errors import MatchError, listing, suggestion
from jupyflow.data.hashing import Hashes
from jupyflow.data.spelling import Annotation

States: TypeAlias = NDArray[np.int8]

# The states of a row. Where rows meet in a step, the highest wins.
LIVE = 0  # it has a slot
PENDING = 1  # it cannot be planned until some steps have run
FAILED = 2
HOLLOW = 3  # the trace of a row that was split: it keeps its group alive, even with no pieces
REMOVED = 4

# Doubts about a row, as flags.
MAY_GO = 1  # a step that has not run decides whether it exists
OPEN = 2  # a step that has not run may give it more annotations


_FIELDS = " A field of the value is no annotation: a function, as in .filter(func), reads it."


class Undecided(Exception):
    """A node cannot be planned at all until its inputs have run."""


@dataclass(frozen=True, eq=False)
class Groups:
    """The members of some groups, markers included, each group's in order."""

    members: "Layout"
    rows: Indices
    starts: Indices
    keys: tuple[str, ...]  # the keys that tell the members of one group apart
    heads: Annotations | None = None  # what each was grouped by, if one node made them all


@dataclass(frozen=True, eq=False)
class Layout:
    annotations: Annotations
    state: States
    doubt: NDArray[np.int8]
    slots: Indices  # means something for live rows only
    sweeps: Mapping[str, object] = field(default_factory=dict)  # the sweep behind a column
    pins: Mapping[str, tuple[Annotation, ...]] = field(default_factory=dict)  # the values kept
    dropped: Mapping[str, str] = field(default_factory=dict)  # where a column went
    extensible: bool = False  # some step upstream can add annotations
    groups: tuple[Groups, Indices] | None = None  # if the values are groups: which each row is
    guessed: bool = False  # a step upstream may yet change which keys the rows have

    @staticmethod
    def of(annotations: Annotations, slots: Indices) -> "Layout":
        zeros = np.zeros(len(annotations), np.int8)
        return Layout(annotations, zeros, zeros, slots)

    def __len__(self) -> int:
        return len(self.state)

    @property
    def keys(self) -> tuple[str, ...]:
        return self.annotations.keys

    @property
    def columns(self) -> Mapping[str, Column]:
        return self.annotations.columns

    @property
    def sweep_keys(self) -> tuple[str, ...]:
        return tuple(key for key in self.keys if key in self.sweeps)

    @property
    def live(self) -> Mask:
        found: Mask = self.state == LIVE
        return found

    @property
    def sure(self) -> Mask:
        """The live rows that no step can yet remove."""
        found: Mask = (self.state == LIVE) & (self.doubt & MAY_GO == 0)
        return found

    def doubting(self, flags: int) -> Mask:
        """Find the live and pending rows that have one of these doubts."""
        found: Mask = (self.state <= PENDING) & (self.doubt & flags != 0)
        return found

    def identities(self) -> Hashes:
        """Hash each row's keys. Pinned ones count, so a row is itself however it was picked."""
        return self.annotations.hashes([*self.keys, *self.pins])

    def but(self, **changes: Any) -> "Layout":
        made = object.__new__(Layout)  # `replace` takes five times as long
        vars(made).update(vars(self), **changes)
        return made

    def same_as(self, other: "Layout") -> bool:
        """Tell whether whatever was planned on the other holds for this one too."""
        return (
            same(self.state, other.state)
            and same(self.doubt, other.doubt)
            and same(self.slots, other.slots)
            and self.groups is other.groups
            and self._traits() == other._traits()
            and all(map(Column.same_as, self.columns.values(), other.columns.values()))
        )

    def _traits(self) -> tuple[Any, ...]:
        names = self.keys, tuple(self.columns)
        return *names, self.sweeps, self.pins, self.dropped, self.extensible, self.guessed

    def take(self, rows: Indices) -> "Layout":
        return self.but(
            annotations=self.annotations.take(rows),
            state=self.state[rows],
            doubt=self.doubt[rows],
            slots=self.slots[rows],
            groups=self.groups and (self.groups[0], self.groups[1][rows]),
        )

    def marking(self, rows: Mask, state: int) -> "Layout":
        """Put some rows in a state, unless they are in a higher one."""
        if not rows.any():
            return self
        doubt = self.doubt | rows * np.int8(MAY_GO) if state == PENDING else self.doubt
        return self.but(state=np.maximum(self.state, rows * np.int8(state)), doubt=doubt)

    def waiting_for(self, unknown: Mask) -> "Layout":
        """Hold back the live rows for which something is not known yet."""
        return self.marking(unknown & self.live, PENDING)

    def waiting(self) -> "Layout":
        """Hold back all rows, for steps that have yet to give them annotations."""
        held = self.marking(self.live, PENDING)
        return held.but(doubt=self.doubt | np.int8(OPEN), extensible=True)

    def adding(self, columns: Mapping[str, Column], keys: Sequence[str] = ()) -> "Layout":
        return self.but(annotations=self.annotations.adding(columns, keys))

    def without(self, names: Sequence[str], why: str) -> "Layout":
        return self.but(
            annotations=self.annotations.without(names),
            sweeps={name: sweep for name, sweep in self.sweeps.items() if name not in names},
            pins={name: kept for name, kept in self.pins.items() if name not in names},
            dropped={**self.dropped, **dict.fromkeys(names, why)},
        )

    def absent(self) -> Column:
        """Give the column of an annotation that no row has been given so far."""
        unknown = (self.doubt & OPEN != 0) | (self.extensible & (self.state > PENDING))
        return Column(np.where(unknown, UNKNOWN, BLANK), Column.coded(BLANK, 0).levels)

    def may_gain(self, final: bool) -> bool:
        """Tell whether a step that has not run, or has failed, could give a missing annotation.

        Once the plan is `final`, the steps that have run speak for the others.
        """
        open_ = self.doubting(OPEN)
        closed = (self.state <= PENDING) & ~open_
        return bool((self.extensible and not closed.any()) or (not final and open_.any()))

    def column(self, name: str, user: str, final: bool, rows: str = "its rows") -> Column:
        """Give the column that a node asks for, or say why there is none."""
        if name in self.columns:
            return self.columns[name]
        if not final and name in self.dropped and self.doubting(MAY_GO).any():
            raise Undecided
        if self.may_gain(final):
            return self.absent()
        names = self.annotations.names
        cause = self.dropped.get(name) or (
            f"The rows have: {listing(map(self.annotations.shown, names), 30)}."
            f"{suggestion(name, names) or _FIELDS}"
        )
        raise MatchError(f"{user!r} needs the annotation {name!r}, which {rows} lack.\n{cause}")


def is_among(column: Column, values: Sequence[Annotation]) -> Mask:
    """Find the rows whose value counts as one of these."""
    have, wanted = aligned(column, Column.of(values))
    return np.isin(have, wanted)


def any_unknown(columns: Sequence[Column], length: int) -> Mask:
    found = np.zeros(length, bool)
    for column in columns:
        found |= column.unknown
    return found
