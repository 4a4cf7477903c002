"""One annotation for all rows of a table: its distinct values, and a code for each row."""

from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, TypeAlias

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from jupyflow.data.hashing import Hashes, hash_numbers, hash_values
from jupyflow.data.ordering import natural_order
from jupyflow.data.spelling import Annotation, are_words, as_annotation, meaning

Indices: TypeAlias = NDArray[np.intp]
Mask: TypeAlias = NDArray[np.bool_]
Objects: TypeAlias = NDArray[np.object_]

# Both codes index from the end, so a table with two more entries translates a whole column.
BLANK = -1
UNKNOWN = -2  # only while planning: a step that has not run, or never will, decides the value


def objects(items: Collection[Any]) -> Objects:
    """Put items in a flat array as they are, even if they are sequences."""
    return np.fromiter(items, object, len(items))


def same(a: NDArray[Any], b: NDArray[Any]) -> bool:
    """Tell whether two flat arrays hold the same numbers, or the very same objects."""
    return a is b or (a.dtype == b.dtype and a.tobytes() == b.tobytes())


def recode(codes: Indices, table: NDArray[Any]) -> Indices:
    """Translate codes through a table, leaving blank and unknown as they are."""
    return np.concatenate([table, [UNKNOWN, BLANK]]).astype(np.intp, copy=False)[codes]


class Levels:
    """The distinct values of a column. Columns taken from one another share them."""

    def __init__(self, values: NDArray[Any]) -> None:
        self.values = values  # int64, float64 or objects; never a blank

    @property
    def numeric(self) -> bool:
        return self.values.dtype != object

    @cached_property
    def wordy(self) -> bool:
        """Whether these are all texts that count as nothing else, such as the names of wells."""
        return not self.numeric and are_words(self.values.tolist())

    @cached_property
    def _meanings(self) -> list[Any]:
        # A boolean is wrapped, since Python holds True equal to 1.
        found = map(meaning, self.values.tolist())
        return [(value,) if isinstance(value, bool) else value for value in found]

    @cached_property
    def respelt(self) -> frozenset[Any]:
        """The meanings that this column spells in several ways, as in "1" and "01"."""
        if self.numeric or self.wordy or len(set(self._meanings)) == len(self.values):
            return frozenset()
        return frozenset(value for value, n in Counter(self._meanings).items() if n > 1)

    def comparable(self, respelt: frozenset[Any]) -> NDArray[Any]:
        """Give what each value is compared as. Of a respelt meaning, only the usual text has it."""
        if self.numeric or self.wordy:
            return self.values
        if not respelt:
            return objects(self._meanings)
        return objects(
            [
                value if meant in respelt and not _is_usual(value) else meant
                for value, meant in zip(self.values, self._meanings, strict=True)
            ]
        )

    @cached_property
    def meant(self) -> list[Annotation]:
        """What each value counts as in expressions."""
        found = self.comparable(self.respelt).tolist()
        return [value[0] if isinstance(value, tuple) else value for value in found]

    @cached_property
    def large(self) -> bool:
        """Whether a float could not hold one of these whole numbers."""
        return bool(np.any(abs(self.values) > 2**53))

    @cached_property
    def ids(self) -> Indices:
        """A number for each value, the same for values that count as equal."""
        if self.numeric or not self.respelt:
            return np.arange(len(self.values))
        return pd.factorize(self.comparable(self.respelt))[0]

    @cached_property
    def ranks(self) -> Indices:
        """The place of each value in natural order, then of unknown and of blank."""
        order = np.argsort(self.values) if self.numeric else natural_order(self.values.tolist())
        ranks = np.empty(len(self.values), np.intp)
        ranks[order] = np.arange(len(ranks))
        return np.append(ranks, [len(ranks) + 1, len(ranks)])

    @cached_property
    def hashes(self) -> Hashes:
        """A hash of each value as it is typed, then of unknown and of blank."""
        found = hash_numbers(self.values) if self.numeric else hash_values(self.values.tolist())
        return np.concatenate([found, np.array([1, 2], np.uint64)])

    def __reduce__(self) -> tuple[Any, ...]:
        return Levels, (self.values,)


def _is_usual(value: Annotation) -> bool:
    return not isinstance(value, str) or value == str(meaning(value))


@dataclass(frozen=True, slots=True, eq=False)
class Column:
    """The values of one annotation, row by row."""

    codes: Indices
    levels: Levels

    @staticmethod
    def of(values: "Iterable[Any] | pd.Series[Any]") -> "Column":
        """Make a column. A value that cannot be an annotation is a TypeError."""
        if isinstance(values, pd.Series | pd.Index | np.ndarray) and values.dtype != object:
            codes, found = pd.factorize(values)
            if values.dtype in (np.dtype("int64"), np.dtype("float64")):
                return Column(codes, Levels(np.asarray(found)))
            distinct = list(found) if values.dtype.kind in "fMm" else found.tolist()
        else:
            items = values if isinstance(values, list) else list(values)
            kinds = set(map(type, items))
            for kind in kinds:
                if kind.__hash__ is None or issubclass(kind, tuple):
                    as_annotation(next(item for item in items if type(item) is kind))
            # pandas would merge True with 1, and cut texts at a NUL.
            tagged = items if len(kinds) == 1 else list(zip(map(type, items), items, strict=True))
            places = {item: i for i, item in enumerate(dict.fromkeys(tagged))}
            codes = np.fromiter(map(places.__getitem__, tagged), np.intp, len(items))
            distinct = list(places) if len(kinds) == 1 else [item for _, item in places]
        table, levels = _distinct(distinct)
        return Column(recode(codes, table), levels)

    @staticmethod
    def numbered(codes: Indices) -> "Column":
        """Make a column whose values are its codes."""
        return Column(codes, Levels(np.arange(codes.max(initial=-1) + 1, dtype=np.int64)))

    @staticmethod
    def coded(code: int, length: int) -> "Column":
        """Make a column that is all BLANK or all UNKNOWN."""
        return Column(np.full(length, code), _NO_LEVELS)

    @staticmethod
    def constant(value: object, length: int) -> "Column":
        return Column.of([value]).take(np.zeros(length, np.intp))

    @staticmethod
    def concat(columns: Sequence["Column"]) -> "Column":
        shared = list(dict.fromkeys(c.levels for c in columns if len(c.levels.values)))
        if len(shared) <= 1:
            return Column(np.concatenate([c.codes for c in columns]), (*shared, _NO_LEVELS)[0])
        merged = Column.of(_joined([levels.values for levels in shared]))
        tables = np.split(merged.codes, np.cumsum([len(levels.values) for levels in shared]))
        table = dict(zip(shared, tables, strict=False))
        parts = [recode(c.codes, table.get(c.levels, tables[-1])) for c in columns]
        return Column(np.concatenate(parts), merged.levels)

    def __len__(self) -> int:
        return len(self.codes)

    def __getitem__(self, row: int) -> Annotation:
        code = self.codes[row]
        return None if code < 0 else self.levels.values.item(code)

    def same_as(self, other: "Column") -> bool:
        """Tell cheaply whether two columns are the same. Equal ones may not be found so."""
        return same(self.codes, other.codes) and same(self.levels.values, other.levels.values)

    def take(self, rows: Indices | Mask | slice) -> "Column":
        return Column(self.codes[rows], self.levels)

    def spread(self, rows: Indices) -> "Column":
        """Take rows, where a row of BLANK or UNKNOWN gives that code."""
        return Column(recode(rows, self.codes), self.levels)

    def where(self, chosen: Mask, other: "Column") -> "Column":
        """Keep the chosen rows' values, and take the rest from another column."""
        return Column.concat([self, other]).take(np.arange(len(self)) + len(self) * ~chosen)

    @property
    def unknown(self) -> Mask:
        found: Mask = self.codes == UNKNOWN
        return found

    def ids(self) -> Indices:
        """Number the rows so that values that count as equal have one number."""
        return recode(self.codes, self.levels.ids) if self.levels.respelt else self.codes

    def ranks(self) -> Indices:
        """Give each row's place in natural order, with blanks last."""
        return self.levels.ranks[self.codes]

    def hashes(self) -> Hashes:
        return self.levels.hashes[self.codes]

    def tolist(self) -> list[Annotation]:
        found = np.full(len(self), None, object)
        known = self.codes >= 0
        found[known] = self.levels.values[self.codes[known]]
        return found.tolist()  # type: ignore[no-any-return]

    def present(self) -> list[Annotation]:
        """List the values that rows have, in natural order."""
        codes = pd.unique(self.codes[self.codes != UNKNOWN])
        distinct = Column(codes, self.levels)
        return distinct.take(np.argsort(distinct.ranks())).tolist()

    def to_series(self) -> "pd.Series[Any]":
        if self.levels.numeric and self.codes.min(initial=0) >= 0:
            return pd.Series(self.levels.values[self.codes])
        large = self.levels.values.dtype == np.int64 and self.levels.large
        # The type goes by the values that rows have, so each of those is converted, once.
        places, codes = pd.factorize(self.codes)
        values = Column(codes, self.levels).tolist()
        try:
            found = pd.Series(values, dtype=object if large else None)
        except UnicodeError:  # pandas' text type cannot hold an undecodable file name
            found = pd.Series(values, dtype=object)
        return pd.Series(found.array.take(places), dtype=found.dtype, copy=False)

    def __reduce__(self) -> tuple[Any, ...]:
        if len(self) < len(self.levels.values):
            return Column.of, (self.tolist(),)
        return Column, (self.codes, self.levels)


_NO_LEVELS = Levels(np.empty(0, np.int64))


def _joined(arrays: Sequence[NDArray[Any]]) -> NDArray[Any]:
    return np.concatenate(arrays, dtype=None if len({a.dtype for a in arrays}) == 1 else object)


def _distinct(values: list[Any]) -> tuple[Indices, Levels]:
    """Turn values that differ as given into levels, and give the code of each."""
    kinds = set(map(type, values))
    codes = np.arange(len(values))
    if kinds != {int} and not (kinds == {str} and "" not in values):
        places: dict[tuple[type, Annotation], int] = {}
        for i, value in enumerate(map(as_annotation, values)):
            codes[i] = (
                BLANK if value is None else places.setdefault((type(value), value), len(places))
            )
        values = [value for _, value in places]
        kinds = {kind for kind, _ in places}
    if kinds == {float} or (kinds <= {int} and max(map(abs, values), default=0) < 2**63):
        return codes, Levels(np.array(values, np.float64 if kinds == {float} else np.int64))
    return codes, Levels(objects(values))


def aligned(left: Column, right: Column) -> tuple[Indices, Indices]:
    """Number the rows of two columns so that values that count as equal have one number."""
    if left.levels is right.levels:
        return left.ids(), right.ids()
    respelt = left.levels.respelt | right.levels.respelt
    both = _joined([left.levels.comparable(respelt), right.levels.comparable(respelt)])
    ids = pd.factorize(both)[0]
    size = len(left.levels.values)
    return recode(left.codes, ids[:size]), recode(right.codes, ids[size:])
