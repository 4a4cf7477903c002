"""Parting a table's lines into groups in natural order, and a statistic for each group."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Any, Literal, TypeAlias, get_args

import numpy as np
import pandas as pd
from numpy.typing import NDArray

import jupyflow as jf
from jupyflow.messages import check_choice
from jupyflow.nodes.table_columns import Floats, as_numbers, factorized, meant
from jupyflow.sheets import natural_key

Statistic: TypeAlias = Literal["mean", "median", "sum", "min", "max", "std", "sem", "cv", "count"]
Indices: TypeAlias = NDArray[np.intp]

STATISTICS = get_args(Statistic)
MAX_CELLS = 50_000_000


@lru_cache(maxsize=2**14, typed=True)
def _order_of(value: Any) -> tuple[Any, ...]:
    counts_as = meant(value)
    return natural_key(counts_as if isinstance(counts_as, int | float | None) else str(counts_as))


def ranks(column: "pd.Series[Any]") -> tuple[Indices, int]:
    """Number the distinct values in natural order, and blanks after them. Also count the former."""
    if column.dtype.kind in "biufMm" or isinstance(column.dtype, pd.CategoricalDtype):
        cells: Any = column.values
        codes, found = pd.factorize(cells, sort=True)
        codes[codes < 0] = len(found)
        return codes, len(found)
    codes, distinct = factorized(column)
    keys = list(map(_order_of, distinct))
    order = sorted(range(len(keys)), key=keys.__getitem__)
    count = len(keys) - distinct.count("")
    if count == len(keys) and order == list(range(count)) and codes.min(initial=0) >= 0:
        return codes, count  # as in the table of a group, which is sorted
    places = np.full(len(keys) + 1, count)
    places[order] = np.arange(len(keys))
    return places[codes], count


def compacted(codes: Indices, bound: int) -> tuple[Indices, int]:
    """Close the gaps between numbers below a bound, and keep their order."""
    if bound > 4 * len(codes) + 1000:
        codes, found = pd.factorize(codes, sort=True)
        return codes, len(found)
    used = np.zeros(bound, bool)
    used[codes] = True
    count = int(np.count_nonzero(used))
    return (codes if count == bound else (np.cumsum(used) - 1)[codes]), count


@dataclass(frozen=True)
class Groups:
    """The group of each line of a frame, by some of its columns. With none, there is one group."""

    frame: pd.DataFrame
    by: Sequence[Any]
    codes: Indices
    count: int

    @staticmethod
    def of(frame: pd.DataFrame, by: Sequence[Any]) -> "Groups":
        codes, count = np.zeros(len(frame.index), np.intp), 1
        for n, name in enumerate(by):
            places, filled = ranks(frame[name])
            if n:
                codes, count = compacted(codes * (filled + 1) + places, count * (filled + 1))
            else:
                codes, count = places, int(places.max(initial=-1)) + 1
        return Groups(frame, by, codes, count)

    @cached_property
    def samples(self) -> Indices:
        """A line of each group."""
        lines = np.zeros(self.count, np.intp)
        lines[self.codes] = np.arange(len(self.codes))
        return lines

    def keys(self) -> dict[Any, Any]:
        """Give the columns that tell the groups apart, with a line for each."""
        return {name: self.frame[name].array.take(self.samples) for name in self.by}

    @cached_property
    def _members(self) -> list[Indices]:
        order = np.argsort(self.codes.astype(np.min_scalar_type(self.count)), kind="stable")
        return np.split(order, np.cumsum(np.bincount(self.codes, minlength=self.count)))[:-1]

    def parts(self, values: Any) -> list[Any]:
        """Give each group's part of an array that has a value for each line."""
        return [values] if self.count == 1 else [values[lines] for lines in self._members]

    def names(self) -> list[str]:
        """Name each group by its values, for a legend or a header."""
        parts = [list(map(shown, values.tolist())) for values in self.keys().values()]
        return [", ".join(part[group] for part in parts) for group in range(self.count)]

    def label(self, group: int) -> str:
        """Name a group as messages do."""
        parts = [f"{name}={shown(values[group])}" for name, values in self.keys().items()]
        return "  ".join(parts) or "the table"


def shown(value: Any) -> str:
    if pd.isna(value) or value == "":
        return "(blank)"
    return f"{value:.12g}" if isinstance(value, float) else str(value)


def aggregated(values: Floats, codes: Indices, count: int, statistic: str) -> Any:
    """Work out a statistic for each group, leaving out blanks. With no values, it is NaN."""
    check_choice("statistic", statistic, STATISTICS)
    if (blank := np.isnan(values)).any():
        values, codes = values[~blank], codes[~blank]
    if statistic in ("min", "max"):
        found = np.full(count, np.nan)
        (np.fmin if statistic == "min" else np.fmax).at(found, codes, values)
        return found
    if statistic == "median":
        groups: Any = pd.Categorical.from_codes(codes, pd.RangeIndex(count), validate=False)
        return pd.Series(values, copy=False).groupby(groups, observed=False).median().to_numpy()
    if statistic == "count":
        return np.bincount(codes, minlength=count)
    total = np.bincount(codes, values, count).astype(float, copy=False)
    if statistic == "sum":
        return total
    with np.errstate(invalid="ignore", divide="ignore"):
        n = np.bincount(codes, minlength=count)
        mean = total / n
        if statistic == "mean":
            return mean
        std = np.sqrt(np.bincount(codes, (values - mean[codes]) ** 2, count) / np.maximum(n - 1, 0))
        return std / {"std": 1, "sem": np.sqrt(n), "cv": mean}[statistic]


def summarised(column: "pd.Series[Any]", codes: Indices, count: int, statistic: str) -> Any:
    """Do as `aggregated` does for a column. Text can be counted."""
    if statistic == "count" and column.dtype.kind not in "biuf":
        return np.bincount(codes[(column.notna() & (column != "")).to_numpy()], minlength=count)
    return aggregated(as_numbers(column), codes, count, statistic)


def crossed(down: Groups, across: Groups, values: "pd.Series[Any]", statistic: str | None) -> Any:
    """Lay values out with a row and a column for each group. Several in a cell need a statistic."""
    size, shape = down.count * across.count, (down.count, across.count)
    if size > MAX_CELLS:
        raise jf.InputError(
            f"This would make {down.count:,} x {across.count:,} cells, and may make {MAX_CELLS:,}."
            "\nLay the table out by columns with few distinct values, such as a plate or a dose."
        )
    cells = down.codes * across.count + across.codes
    if statistic is not None:
        return summarised(values, cells, size, statistic).reshape(shape)
    lines = np.full(size, -1)
    lines[cells] = np.arange(len(cells))
    if np.count_nonzero(lines >= 0) < len(cells):
        row, column = divmod(int(np.argmax(np.bincount(cells))), across.count)
        raise jf.InputError(
            f"There are several lines with {down.label(row)}  {across.label(column)}.\n"
            'To merge them: statistic="mean". To keep them apart, name more columns in rows.'
        )
    taken: Any = pd.api.extensions.take(values.to_numpy(), lines, allow_fill=True)
    return taken.reshape(shape)
