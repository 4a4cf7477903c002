"""Finding the rows that one input has for the steps of a node."""

from collections.abc import Mapping

import numpy as np

from jupyflow.data.column import BLANK, UNKNOWN, Column, Indices, Mask
from jupyflow.planning.joining import Comparison, check_size, combine, distinct
from jupyflow.planning.layout import HOLLOW, MAY_GO, PENDING, States, any_unknown
from jupyflow.planning.roles import Role
from jupyflow.planning.steps import mask_of


class Partners:
    """Pairs of a step and a row of the input: step `left[i]` goes with row `right[i]`.

    A step has several only where the input brings new keys, as a sweep or a cross product does.
    """

    def __init__(self, role: Role, columns: Mapping[str, Column], count: int) -> None:
        ours = [columns[name] for name in role.compared]
        theirs = [role.layout.columns[name] for name in role.compared]
        self.role, self.comparison = role, Comparison(ours, theirs)
        self.wild = any_unknown(ours, count)  # the steps that cannot be compared
        wild_there = any_unknown(theirs, len(role.layout))
        self.state: States = np.maximum(role.layout.state, wild_there * np.int8(PENDING))
        rows, self.twin, leader = _candidates(role, self.state)
        self.left, self.right = self.comparison.pairs(
            np.flatnonzero(~self.wild), rows[~wild_there[rows]]
        )
        self.used: Mask = mask_of(self.right, len(leader))[leader]
        self._add_markers(rows[wild_there[rows]])
        if role.lookup or role.optional:  # where a removed partner is a missing one
            self._keep(self._served()[self.left])

    def _served(self) -> Mask:
        """Find the steps that have a partner which was not removed."""
        return mask_of(self.left[self.state[self.right] < HOLLOW], len(self.wild))

    def _keep(self, pairs: Mask) -> None:
        self.left, self.right = self.left[pairs], self.right[pairs]

    def _add_markers(self, markers: Indices) -> None:
        """Pair steps with the markers that may stand for their partners."""
        if not len(markers):
            return
        several = bool(self.role.new_keys)
        seeking = ~self.wild & (several | ~self._served())
        left, right = self.comparison.pairs(np.flatnonzero(seeking), markers, one=not several)
        if not several:
            self._keep(~mask_of(left, len(self.wild))[self.left])
        self.left, self.right = np.append(self.left, left), np.append(self.right, right)

    def rows_for(self, rows: Mask, steps: Mask) -> Mask:
        """Find which of some rows may go with one of some steps."""
        return self.comparison.flipped().left_among(rows, steps)

    def for_every_step(self) -> tuple[Indices, Indices, Indices]:
        """Give the pairs in the steps' order, with BLANK or UNKNOWN where there is no partner.

        Also give, for each pair, the row from which it takes its new keys.
        """
        alone = np.flatnonzero(~mask_of(self.left, len(self.wild)))
        samples = _sweep_samples(self.role) if self.role.optional and len(alone) else alone[:0]
        check_size(len(self.left) + len(alone) * len(samples))
        alone = np.repeat(alone, max(1, len(samples)))
        none = np.where(self.role.optional & ~self.wild[alone], BLANK, UNKNOWN)
        left, right = np.append(self.left, alone), np.append(self.right, none)
        keyed = np.append(self.right, np.resize(samples, len(alone)) if len(samples) else none)
        if (np.diff(left) < 0).any():
            order = np.argsort(left, kind="stable")
            return left[order], right[order], keyed[order]
        return left, right, keyed


def _candidates(role: Role, state: States) -> tuple[Indices, Indices, Indices]:
    """Keep one of the rows that look alike to the match, a live one if there is one.

    Also give each row's twin, another row that may have a value, and the row that stands for it.
    """
    layout = role.layout
    names = (*role.compared, *role.new_keys)
    ids, count = combine([layout.columns[name].ids() for name in names], len(layout))
    twin, leader = np.full(len(layout), -1), np.arange(len(layout))
    rows = np.flatnonzero(state != HOLLOW)
    if state.any() or np.bincount(ids, minlength=1).max() > 1:
        rows = rows[np.lexsort([layout.doubt[rows] & MAY_GO, state[rows]])]
        firsts, place = distinct(ids[rows], count)
        leader[rows] = rows[firsts][place]
        others = rows[(leader[rows] != rows) & (state[rows] <= PENDING)][::-1]
        twin[leader[others]] = others
        rows = np.sort(rows[firsts]) if role.new_keys else rows[firsts]
    return rows, twin, leader


def _sweep_samples(role: Role) -> Indices:
    """Give a row for each value of the sweeps that an input brings, if it brings nothing else."""
    layout = role.layout
    if not role.new_keys or not set(role.new_keys) <= set(layout.sweeps):
        return np.zeros(0, np.intp)
    columns = [layout.columns[name] for name in role.new_keys]
    known = ~any_unknown(columns, len(layout))
    remaining = known & (layout.state < HOLLOW)
    rows = np.flatnonzero(remaining if remaining.any() else known)
    return rows[distinct(*combine([column.ids()[rows] for column in columns], len(rows)))[0]]
