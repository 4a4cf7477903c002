"""Matching: one row from each input for every step.

The driver's rows are joined with one input after another. A row has several partners only where an
input brings new keys, as a sweep or a cross product does.
"""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from jupyflow.data.annotations import Annotations
from jupyflow.data.column import BLANK, UNKNOWN, Column, Indices, Mask
from jupyflow.data.errors import counted
from jupyflow.graph.node import Match
from jupyflow.planning import mismatches
from jupyflow.planning.joining import Comparison, combine, distinct
from jupyflow.planning.layout import (
    HOLLOW,
    LIVE,
    MAY_GO,
    PENDING,
    REMOVED,
    Layout,
    any_unknown,
    is_among,
)
from jupyflow.planning.roles import Role, assign_roles
from jupyflow.planning.steps import LeftOut, mask_of


@dataclass
class _Joined:
    """What joining one input found. `missing` is by step, and the rest by row of the input."""

    missing: Mask
    unused: Mask
    excused: Mask


class Pairing:
    """The steps of a node, as the row of each input that they get.

    In `picks`, BLANK is an optional input with no partner, and UNKNOWN a partner not known.
    """

    def __init__(self, node: str, inputs: Mapping[str, Layout], match: Match, final: bool) -> None:
        self.node, self.match = node, match
        self.roles = assign_roles(node, inputs, match, final)
        self.driver = next(role for role in self.roles.values() if role.drives)
        rows = self.driver.layout
        self.keys = list(rows.keys)
        self.columns = {name: rows.columns[name] for name in self.driver.offers}
        self.state, self.doubt = rows.state, rows.doubt
        self.picks: dict[str, Indices] = {self.driver.name: np.arange(len(rows))}
        self._joined: dict[str, _Joined] = {}
        for role in self.roles.values():
            if not role.drives:
                self._join(role)
        self.left_out: list[LeftOut] = []
        self.checks: dict[str, Mask] = {}
        self._account()

    @property
    def annotations(self) -> Annotations:
        return Annotations(len(self.state), self.columns, tuple(self.keys))

    def needs(self, name: str, mask: Mask) -> Mask:
        """Find the rows of an input that some steps get, or may."""
        role, picks = self.roles[name], self.picks[name]
        found = mask_of(picks[mask], len(role.layout))
        unsure = mask & (self.state == PENDING)
        if not role.drives and unsure.any():
            comparison = self._comparison(role, (*role.compared, *role.new_keys)).flipped()
            found |= comparison.left_among(role.layout.state < HOLLOW, unsure)
        return found

    def _comparison(self, role: Role, names: tuple[str, ...]) -> Comparison:
        return Comparison([self.columns[n] for n in names], [role.layout.columns[n] for n in names])

    def _join(self, role: Role) -> None:
        theirs, count = role.layout, len(self.state)
        comparison = self._comparison(role, role.compared)
        wild = any_unknown([self.columns[name] for name in role.compared], count)
        wild_there = any_unknown([theirs.columns[name] for name in role.compared], len(theirs))
        state_there = np.maximum(theirs.state, wild_there * np.int8(PENDING))
        rows, twin, leader = _candidates(role, state_there)

        left, right = comparison.pairs(np.flatnonzero(~wild), rows[~wild_there[rows]])
        self._check_twins(role, left, right, twin)
        used = mask_of(right, len(theirs))[leader]
        if (maybe := rows[wild_there[rows]]).size:
            lonely = ~wild & (
                bool(role.new_keys) | ~mask_of(left[state_there[right] < HOLLOW], count)
            )
            more = comparison.pairs(np.flatnonzero(lonely), maybe, one=not role.new_keys)
            kept = bool(role.new_keys) | ~mask_of(more[0], count)[left]
            left, right = np.append(left[kept], more[0]), np.append(right[kept], more[1])
        if role.lookup or role.optional:  # where a removed partner is a missing one
            kept = mask_of(left[state_there[right] < HOLLOW], count)[left]
            left, right = left[kept], right[kept]

        idle = ~used & (state_there <= PENDING)
        excused = idle & self._pinned_away(role)
        markers = (wild | (state_there == PENDING).any()) & (self.state != HOLLOW)
        open_ = comparison.flipped().left_among(idle, markers & (self.state <= PENDING))
        excused |= comparison.flipped().left_among(idle & ~open_, wild & markers)
        alone = np.flatnonzero(~mask_of(left, count))
        away = _outside_pins(theirs, self.columns, role.compared, count)
        away &= not (role.lookup or role.optional)
        self._joined[role.name] = _Joined(wild, idle & ~excused & ~open_, excused)

        filler = np.full(len(alone), UNKNOWN)
        if role.optional:
            alone, filler = _for_each_sweep(role, alone, wild)
        left = np.append(left, alone)
        key_rows = np.append(right, filler)
        right = np.append(right, np.where(role.optional & ~wild[alone], BLANK, UNKNOWN))
        if len(left) != count or (left != np.arange(count)).any():
            order = np.argsort(left, kind="stable")
            left, right, key_rows = left[order], right[order], key_rows[order]
            self._take(left)
        wild, away = wild[left], away[left]
        self._joined[role.name].missing = (right == UNKNOWN) & ~wild & ~away
        self._adopt(role, right, key_rows, state_there, twin)
        self._mark((right == UNKNOWN) & away, REMOVED)
        self._mark(wild, PENDING)

    def _adopt(
        self, role: Role, picks: Indices, key_rows: Indices, state_there: np.ndarray, twin: Indices
    ) -> None:
        """Give the steps their partners' states and keys."""
        theirs = role.layout
        self.picks[role.name] = picks
        self.state = np.maximum(
            self.state, np.append(state_there, [LIVE, LIVE]).astype(np.int8)[picks]
        )
        doubt = np.append(theirs.doubt, [0, 0]).astype(np.int8)[picks]
        self.doubt = self.doubt | doubt
        self._mark(np.append(twin >= 0, [False, False])[picks], PENDING)
        if role.optional:
            self._mark(doubt & MAY_GO != 0, PENDING)
        for name in role.offers:
            if name not in self.columns:
                self.columns[name] = theirs.columns[name].spread(
                    key_rows if name in role.new_keys else picks
                )
        for name in role.new_keys:
            self.columns[name] = theirs.columns[name].spread(key_rows)
        self.keys += role.new_keys

    def _take(self, rows: Indices) -> None:
        if len(rows) == len(self.state) and (rows == np.arange(len(rows))).all():
            return
        self.state, self.doubt = self.state[rows], self.doubt[rows]
        self.columns = {name: column.take(rows) for name, column in self.columns.items()}
        self.picks = {name: picks[rows] for name, picks in self.picks.items()}
        for joined in self._joined.values():
            joined.missing = joined.missing[rows]

    def _mark(self, rows: Mask, state: int) -> None:
        if rows.any():
            self.state = np.maximum(self.state, rows * np.int8(state))
            self.doubt = self.doubt | rows * np.int8(MAY_GO)

    def _pinned_away(self, role: Role) -> Mask:
        found = np.zeros(len(role.layout), bool)
        for name in self.picks:
            layout = self.roles[name].layout
            compared = tuple(c for c in role.compared if c in self.roles[name].offers)
            found |= _outside_pins(layout, role.layout.columns, compared, len(found))
        return found

    def _check_twins(self, role: Role, left: Indices, right: Indices, twin: Indices) -> None:
        if (twin >= 0).any():
            sure = role.layout.live & (role.layout.doubt & MAY_GO == 0)
            here = (self.state == LIVE) & (self.doubt & MAY_GO == 0)
            clash = here[left] & (twin[right] >= 0) & sure[right] & sure[twin[right]]
            for at in np.flatnonzero(clash)[:1]:
                both = [right[at], twin[right[at]]]
                raise mismatches.two_partners(self.node, self.annotations, left[at], role, both)

    def _account(self) -> None:
        """Explain every row that has no step: nothing is lost by accident."""
        cause = "skipped" if self.match.unmatched == "skip" else "unmatched"
        sure = (self.state == LIVE) & (self.doubt & MAY_GO == 0)
        before = self.state
        lost = np.zeros(len(sure), bool)
        for name, joined in self._joined.items():
            role = self.roles[name]
            if (missing := joined.missing & sure).any():
                picks = self.picks[self.driver.name]
                firsts = np.flatnonzero(missing)[np.unique(picks[missing], return_index=True)[1]]
                rows = self.annotations.take(firsts)
                text = mismatches.no_partner(
                    self.node, self.driver, role, role.compared, rows, cause
                )
                self.left_out.append(LeftOut(cause, self.driver.name, rows, text))  # type: ignore[arg-type]
            lost |= missing
            self._mark(joined.missing & ~sure, PENDING)
            unsure = (role.layout.state == PENDING) | role.layout.doubting(MAY_GO)
            unused = joined.unused & role.layout.live & ~unsure
            if role.lookup:
                self._note("unused", role, unused | (joined.excused & role.layout.live))
                continue
            self.checks[name] = joined.unused & ~unused
            if unused.any():
                rows = role.layout.annotations.take(unused)
                text = mismatches.no_partner(
                    self.node, role, self.driver, role.compared, rows, cause
                )
                self.left_out.append(LeftOut(cause, name, rows, text))  # type: ignore[arg-type]
        if (before == REMOVED).any() or any(j.excused.any() for j in self._joined.values()):
            self._note_removed(before)
        self._mark(lost, REMOVED)

    def _note_removed(self, state: np.ndarray) -> None:
        for name, role in self.roles.items():
            if not role.lookup:
                picks, size = self.picks[name], len(role.layout)
                gone = mask_of(picks[state == REMOVED], size) & ~mask_of(
                    picks[state < HOLLOW], size
                )
                if name in self._joined:
                    gone |= self._joined[name].excused
                self._note("removed", role, gone & role.layout.live)

    def _note(self, cause: str, role: Role, rows: Mask) -> None:
        if count := int(np.count_nonzero(rows)):
            why = "which no step uses" if cause == "unused" else "whose partner was removed"
            text = f"{self.node!r} left out {counted(count, 'row')} of {role.name!r}, {why}."
            self.left_out.append(
                LeftOut(cause, role.name, role.layout.annotations.take(rows), text)
            )  # type: ignore[arg-type]


def _candidates(role: Role, state: np.ndarray) -> tuple[Indices, Indices, Indices]:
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


def _outside_pins(
    pinned: Layout, columns: Mapping[str, Column], compared: tuple[str, ...], length: int
) -> Mask:
    found = np.zeros(length, bool)
    for name in compared:
        if name in pinned.pins:
            found |= ~is_among(columns[name], pinned.pins[name]) & ~columns[name].unknown
    return found


def _for_each_sweep(role: Role, alone: Indices, wild: Mask) -> tuple[Indices, Indices]:
    """Repeat the rows that lack an optional partner, for each value of the sweeps that it brings."""
    layout = role.layout
    columns = [layout.columns[name] for name in role.new_keys]
    rows = np.flatnonzero((layout.state < HOLLOW) & ~any_unknown(columns, len(layout)))
    if not columns or not len(rows) or not set(role.new_keys) <= set(layout.sweeps):
        return alone, np.where(wild[alone], UNKNOWN, BLANK)
    samples = rows[distinct(*combine([column.ids()[rows] for column in columns], len(rows)))[0]]
    return np.repeat(alone, len(samples)), np.tile(samples, len(alone))
