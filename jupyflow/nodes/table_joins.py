"""Finding the line of one table that belongs to each line of another."""

from collections import Counter
from typing import Any

import numpy as np
import pandas as pd

import jupyflow as jf
from jupyflow.messages import counted, listing
from jupyflow.nodes.table_columns import factorized, meant
from jupyflow.nodes.table_groups import Indices, compacted, shown
from jupyflow.sheets import well_position


def partners(
    left: pd.DataFrame, right: pd.DataFrame, pairs: list[tuple[Any, Any]], needed: bool
) -> Indices:
    """Give the right line that agrees with each left one in some pairs of columns, or -1."""
    size = len(left.index)
    if not pairs:
        if size != len(right.index):
            raise jf.MatchError(
                f"Tables of {counted(size, 'line')} and {len(right.index):,} cannot be paired by "
                "position. Name the columns to join on."
            )
        return np.arange(size)
    codes, count = np.zeros(size + len(right.index), np.intp), 1
    for n, (ours, theirs) in enumerate(pairs):
        both, bound = _aligned(left[ours], right[theirs])
        codes, count = compacted(codes * bound + both, count * bound) if n else (both, bound)
    wanted, offered = codes[:size], codes[size:]
    lines = np.full(count, -1)
    lines[offered] = np.arange(len(offered))
    found = lines[wanted]
    on = [ours for ours, _ in pairs]
    if np.count_nonzero(lines >= 0) < len(offered):
        for line in np.flatnonzero(np.bincount(offered, minlength=count)[wanted] > 1)[:1]:
            raise jf.MatchError(
                f"The right table has several lines with {_label(left, on, line)}.\n"
                "Join on more columns, summarise it first, or exchange the tables."
            )
    if needed and len(missing := np.flatnonzero(found < 0)):
        raise jf.MatchError(
            f"The right table has no line for {len(missing):,} of the {counted(size, 'line')} of "
            f"the left, joined on {listing(on)}.\n"
            + "".join(f"  {_label(left, on, line)}\n" for line in missing[:3])
            + 'Choose the columns with on=[...], or say unmatched="skip" or "keep".'
        )
    return found


def _label(frame: pd.DataFrame, on: list[Any], line: int) -> str:
    return "  ".join(f"{name}={shown(frame[name].iloc[line])}" for name in on)


def _aligned(left: "pd.Series[Any]", right: "pd.Series[Any]") -> tuple[Indices, int]:
    """Number the lines of both, so that those which count as equal share a number."""
    if all(isinstance(c.dtype, np.dtype) and c.dtype.kind in "biuf" for c in (left, right)):
        codes, found = pd.factorize(np.concatenate([left.to_numpy(), right.to_numpy()]))
        return codes + 1, len(found) + 1
    (ours, our_values), (theirs, their_values) = factorized(left), factorized(right)
    places = {value: n for n, value in enumerate(their_values, 1)} | {"": 0}
    numbers = list(map(places.get, our_values))
    if None in numbers:
        # `01` finds 1 and `a1` finds A01, unless either table has both spellings.
        spellings = [Counter(map(_reading, values)) for values in (our_values, their_values)]
        loose = {_reading(value): places[value] for value in their_values}
        for n, value in enumerate(our_values):
            if numbers[n] is None:
                only = all(seen[_reading(value)] == 1 for seen in spellings)
                numbers[n] = loose[_reading(value)] if only else len(their_values) + 1
    our_table, their_table = np.array([*numbers, 0]), np.array([*map(places.get, their_values), 0])
    return np.concatenate([our_table[ours], their_table[theirs]]), len(their_values) + 2


def _reading(value: Any) -> Any:
    return well_position(value) or meant(value)
