"""The annotations of all rows of a table, kept by column."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from jupyflow.data.column import UNKNOWN, Column, Indices, Mask
from jupyflow.data.hashing import Hashes, hash_text, mix
from jupyflow.data.spelling import Annotation


def bare(name: str) -> str:
    """Give an annotation's name without the `#` that marks a key."""
    return str(name).removeprefix("#")


def names_in(given: str | Iterable[str] | None) -> tuple[str, ...]:
    """Read one name, several or none, as users give them."""
    names = () if given is None else (given,) if isinstance(given, str) else given
    return tuple(dict.fromkeys(map(bare, names)))


@dataclass(frozen=True, eq=False)
class Annotations:
    """Columns by name, and which of them are keys. Names have no `#`."""

    length: int
    columns: Mapping[str, Column]
    keys: tuple[str, ...]
    _hashed: dict[frozenset[str], Hashes] = field(default_factory=dict, init=False, repr=False)

    def __reduce__(self) -> tuple[Any, ...]:
        return Annotations, (self.length, self.columns, self.keys)

    def __len__(self) -> int:
        return self.length

    @property
    def names(self) -> tuple[str, ...]:
        """The keys, then the plain annotations."""
        return (*self.keys, *(name for name in self.columns if name not in self.keys))

    def shown(self, name: str) -> str:
        """Give a name as displays and saved files have it."""
        return f"#{name}" if name in self.keys else name

    def take(self, rows: Indices | Mask) -> "Annotations":
        length = int(np.count_nonzero(rows)) if rows.dtype == bool else len(rows)
        columns = {name: column.take(rows) for name, column in self.columns.items()}
        return Annotations(length, columns, self.keys)

    def adding(self, columns: Mapping[str, Column], keys: Sequence[str] = ()) -> "Annotations":
        """Add or replace columns, and make the named ones keys."""
        all_keys = tuple(dict.fromkeys((*self.keys, *keys)))
        return Annotations(self.length, {**self.columns, **columns}, all_keys)

    def without(self, names: Sequence[str]) -> "Annotations":
        columns = {name: column for name, column in self.columns.items() if name not in names}
        return Annotations(self.length, columns, tuple(k for k in self.keys if k not in names))

    def row(self, index: int) -> dict[str, Annotation]:
        return {name: self.columns[name][index] for name in self.names}

    def label(self, index: int, also: Sequence[str] = ()) -> str:
        """Name a row by its keys, as messages do: `#plate=P1  #well=B07`."""
        parts = []
        for name in dict.fromkeys((*self.keys, *also)):
            column = self.columns.get(name)
            if column is not None and column.codes[index] != UNKNOWN:
                value = column[index]
                parts.append(f"{self.shown(name)}={'(blank)' if value is None else value}")
        return "  ".join(parts) or "(the row with no keys)"

    def hashes(self, names: Iterable[str]) -> Hashes:
        """Hash each row's values in some columns, whatever the order of the names."""
        chosen = frozenset(names)
        if chosen not in self._hashed:
            total = np.zeros(self.length, np.uint64)
            for name in chosen:
                total += mix(self.columns[name].hashes(), hash_text(name))
            self._hashed[chosen] = total
        return self._hashed[chosen]

    def order(self, names: Sequence[str]) -> Indices:
        """Sort the rows naturally by some columns."""
        ranks = [self.columns[name].ranks() for name in reversed(names)]
        return np.lexsort(ranks) if ranks else np.arange(self.length)

    def to_frame(self) -> pd.DataFrame:
        series: dict[str, Any] = {name: self.columns[name].to_series() for name in self.names}
        return pd.DataFrame(series, index=pd.RangeIndex(self.length))
