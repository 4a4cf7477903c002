"""Finding equal rows, for whole columns at once."""

import itertools
import operator
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from jupyflow.data.column import UNKNOWN, Column, Indices, Mask, aligned
from jupyflow.data.errors import MatchError

MAX_ROWS = 50_000_000


def check_size(rows: int, cause: str = "The sweeps or the cross product") -> None:
    if rows > MAX_ROWS:
        raise MatchError(
            f"{cause} would make {rows:,} rows, and a table may have {MAX_ROWS:,}.\n"
            "Give it fewer values, or pick rows first with .where(...) or .head(n)."
        )


def as_rows(items: Iterable[Any], cause: str) -> list[Any]:
    """List the values of some new rows, unless there are too many."""
    check_size(operator.length_hint(items), cause)
    found = list(itertools.islice(items, MAX_ROWS + 1))
    check_size(len(found), cause)
    return found


def combine(codes: Sequence[Indices], length: int) -> tuple[Indices, int]:
    """Number the rows so that those with equal codes share a number. Also give a bound for it."""
    ids, count = np.zeros(length, np.intp), 1
    for column in codes:
        size = int(column.max(initial=0)) + 3
        ids, count = ids * size + (column + 2), count * size
        if count > 4 * length + 64:
            ids, distinct = pd.factorize(ids)
            count = len(distinct)
    return ids, count


def distinct(ids: Indices, count: int) -> tuple[Indices, Indices]:
    """Give the first row with each number, in order, and each row's place among those."""
    first = np.full(count, len(ids))
    np.minimum.at(first, ids, np.arange(len(ids)))
    is_first = first[ids] == np.arange(len(ids))
    return np.flatnonzero(is_first), (np.cumsum(is_first) - 1)[first[ids]]


def starts_of(counts: NDArray[Any]) -> Indices:
    starts = np.zeros(len(counts) + 1, np.intp)
    np.cumsum(counts, out=starts[1:])
    return starts


def spans(firsts: Indices, counts: Indices) -> Indices:
    """Join `range(first, first + count)` for each pair.

    >>> spans(np.array([5, 0]), np.array([2, 3])).tolist()
    [5, 6, 0, 1, 2]
    """
    starts = starts_of(counts)
    return np.repeat(firsts - starts[:-1], counts) + np.arange(starts[-1])


def segments(starts: Indices, chosen: Indices) -> tuple[Indices, Indices]:
    """Give the places that some segments of an array cover, and the length of each segment."""
    counts = starts[chosen + 1] - starts[chosen]
    return spans(starts[chosen], counts), counts


class Comparison:
    """Two tables' values in the same columns."""

    def __init__(self, left: Sequence[Column], right: Sequence[Column]) -> None:
        self._codes = [aligned(a, b) for a, b in zip(left, right, strict=True)]

    def pairs(self, left: Indices, right: Indices, one: bool = False) -> tuple[Indices, Indices]:
        """Pair the given rows that may be equal: an unknown value may equal any.

        Pairs come in the order of `left`, then of `right`. With `one`, a left row gets only its
        first partner.
        """
        found = [
            self._equal(left, right, on_left, on_right, ~(unknown_left | unknown_right), one)
            for unknown_left, on_left in self._kinds(0, left)
            for unknown_right, on_right in self._kinds(1, right)
        ]
        if len(found) == 1:
            at_left, at_right = found[0]
        else:
            at_left, at_right = (np.concatenate(side) for side in zip(*found, strict=True))
            order = np.lexsort([at_right, at_left])
            at_left, at_right = at_left[order], at_right[order]
            if one:
                first = np.diff(at_left, prepend=-1) != 0
                at_left, at_right = at_left[first], at_right[first]
        return left[at_left], right[at_right]

    def left_among(self, left: Mask, right: Mask) -> Mask:
        """Find which of some left rows may equal one of some right rows."""
        found = np.zeros(len(left), bool)
        if left.any() and right.any():
            found[self.pairs(np.flatnonzero(left), np.flatnonzero(right), one=True)[0]] = True
        return found

    def flipped(self) -> "Comparison":
        other = Comparison([], [])
        other._codes = [(b, a) for a, b in self._codes]
        return other

    def _kinds(self, side: int, rows: Indices) -> Iterator[tuple[Mask, Indices]]:
        """Part rows by which of their values are unknown."""
        unknown = np.array([codes[side][rows] == UNKNOWN for codes in self._codes], bool)
        if not unknown.any():
            yield np.zeros(len(self._codes), bool), np.arange(len(rows))
            return
        firsts, kind = distinct(*combine(list(unknown.astype(np.intp)), len(rows)))
        for number, first in enumerate(firsts):
            yield unknown[:, first], np.flatnonzero(kind == number)

    def _equal(
        self, left: Indices, right: Indices, ours: Indices, theirs: Indices, used: Mask, one: bool
    ) -> tuple[Indices, Indices]:
        rows_left, rows_right = left[ours], right[theirs]
        both = [
            np.concatenate([a[rows_left], b[rows_right]])
            for (a, b), use in zip(self._codes, used, strict=True)
            if use
        ]
        ids, count = combine(both, len(ours) + len(theirs))
        ids_left, ids_right = ids[: len(ours)], ids[len(ours) :]
        sizes = np.bincount(ids_right, minlength=count)
        if one or sizes.max(initial=0) <= 1:
            first = np.full(count, len(theirs))
            np.minimum.at(first, ids_right, np.arange(len(theirs)))
            paired = sizes[ids_left] > 0
            return ours[paired], theirs[first[ids_left[paired]]]
        check_size(int(sizes[ids_left].sum()))
        places, counts = segments(starts_of(sizes), ids_left)
        return np.repeat(ours, counts), theirs[np.argsort(ids_right, kind="stable")[places]]
