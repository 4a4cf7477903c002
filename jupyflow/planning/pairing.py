"""Matching: one row from each input for every step.

The driver's rows are joined with one input after another. Then every row that got no step is
accounted for, so that nothing is lost by accident.
"""

import math
from collections.abc import Iterable, Mapping

import numpy as np

from jupyflow.data.annotations import Annotations
from jupyflow.data.column import UNKNOWN, Column, Indices, Mask
from jupyflow.data.errors import counted
from jupyflow.graph.tuning import Match
from jupyflow.planning import mismatches
from jupyflow.planning.joining import Comparison, check_size
from jupyflow.planning.layout import HOLLOW, LIVE, MAY_GO, PENDING, REMOVED, Layout, is_among
from jupyflow.planning.partners import Partners
from jupyflow.planning.roles import Role, assign_roles
from jupyflow.planning.steps import Cause, LeftOut, mask_of


class Pairing:
    """The steps of a node, as the row of each input that they get.

    In `picks`, BLANK is an optional input with no partner, and UNKNOWN a partner not known.
    """

    def __init__(self, node: str, inputs: Mapping[str, Layout], match: Match) -> None:
        self.node, self.match = node, match
        self.roles = assign_roles(node, inputs, match)
        self.driver = next(role for role in self.roles.values() if role.drives)
        rows = self.driver.layout
        crossed = [r.layout for r in self.roles.values() if r.new_keys and not r.compared]
        if crossed:
            check_size(
                math.prod(int(np.count_nonzero(t.state != HOLLOW)) for t in (rows, *crossed))
            )
        self.keys = list(rows.keys)
        self.columns = {name: rows.columns[name] for name in self.driver.offers}
        self.state, self.doubt = rows.state, rows.doubt
        self.picks: dict[str, Indices] = {self.driver.name: np.arange(len(rows))}
        self.left_out: list[LeftOut] = []
        self.checks: dict[str, Mask] = {}  # rows with no step, which a filter may yet remove
        self._missing: dict[str, Mask] = {}  # the steps that lack a partner in each input
        self._unused: dict[str, Mask] = {}  # the rows of each input that no step gets
        self._excused: dict[str, Mask] = {}  # the same, but for a reason
        for role in self.roles.values():
            if not role.drives:
                self._join(role)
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
            names = (*role.compared, *role.new_keys)
            comparison = Comparison(
                [role.layout.columns[n] for n in names], [self.columns[n] for n in names]
            )
            found |= comparison.left_among(role.layout.state < HOLLOW, unsure)
        return found

    def _join(self, role: Role) -> None:
        partners = Partners(role, self.columns, len(self.state))
        self._check_twins(partners)
        self._sort_idle_rows(partners)
        steps, picks, key_rows = partners.for_every_step()
        self._take(steps)
        wild = partners.wild[steps]
        alone = (picks == UNKNOWN) & ~wild
        if not role.lookup:
            away = alone & _outside_pins(role.layout, self.columns, role.compared, len(steps))
            self._mark(away, REMOVED)
            alone &= ~away
        # What a missing partner would have told will never be known, so it is not waited for.
        self._mark(wild & ~self._lost(), PENDING)
        self._missing[role.name] = alone
        self._adopt(partners, picks, key_rows)

    def _lost(self) -> Mask:
        found = np.zeros(len(self.state), bool)
        for missing in self._missing.values():
            found |= missing
        return found

    def _sort_idle_rows(self, partners: Partners) -> None:
        """Tell which of the rows with no step may yet get one, which are excused, and the rest."""
        name = partners.role.name
        idle = ~partners.used & (partners.state <= PENDING)
        unsure = partners.wild | (partners.state == PENDING).any()
        awaited = partners.rows_for(idle, unsure & (self.state <= PENDING))
        excused = partners.rows_for(idle & ~awaited, partners.wild & (self.state != HOLLOW))
        self._excused[name] = excused | (idle & self._pinned_away(partners.role))
        self._unused[name] = idle & ~awaited & ~self._excused[name]

    def _adopt(self, partners: Partners, picks: Indices, key_rows: Indices) -> None:
        """Give the steps their partners' states and keys."""
        role, theirs = partners.role, partners.role.layout
        nothing = np.zeros(2, np.int8)  # for BLANK and UNKNOWN
        doubt = np.append(theirs.doubt, nothing)[picks]
        self.picks[role.name] = picks
        self.state = np.maximum(self.state, np.append(partners.state, nothing)[picks])
        self.doubt = self.doubt | doubt
        self._mark(np.append(partners.twin >= 0, [False, False])[picks], PENDING)
        if role.optional:
            self._mark(doubt & MAY_GO != 0, PENDING)
        for name in role.offers:
            if name not in self.columns:
                self.columns[name] = theirs.columns[name].spread(picks)
        for name in role.new_keys:
            self.columns[name] = theirs.columns[name].spread(key_rows)
        self.keys += role.new_keys

    def _take(self, rows: Indices) -> None:
        if len(rows) == len(self.state):  # every step is there, in order, so each is there once
            return
        self.state, self.doubt = self.state[rows], self.doubt[rows]
        self.columns = {name: column.take(rows) for name, column in self.columns.items()}
        self.picks = {name: picks[rows] for name, picks in self.picks.items()}
        self._missing = {name: missing[rows] for name, missing in self._missing.items()}

    def _mark(self, rows: Mask, state: int) -> None:
        if rows.any():
            self.state = np.maximum(self.state, rows * np.int8(state))
            self.doubt = self.doubt | rows * np.int8(MAY_GO)

    def _sure(self) -> Mask:
        found: Mask = (self.state == LIVE) & (self.doubt & MAY_GO == 0)
        return found

    def _pinned_away(self, role: Role) -> Mask:
        found = np.zeros(len(role.layout), bool)
        for earlier in (self.roles[name] for name in self.picks):
            compared = (name for name in role.compared if name in earlier.offers)
            found |= _outside_pins(earlier.layout, role.layout.columns, compared, len(found))
        return found

    def _check_twins(self, partners: Partners) -> None:
        role, left, right, twin = partners.role, partners.left, partners.right, partners.twin
        if (twin >= 0).any():
            sure = (partners.state == LIVE) & (role.layout.doubt & MAY_GO == 0)
            clash = self._sure()[left] & (twin[right] >= 0) & sure[right] & sure[twin[right]]
            for at in np.flatnonzero(clash)[:1]:
                both = [right[at], twin[right[at]]]
                raise mismatches.two_partners(self.node, self.annotations, left[at], role, both)

    def _account(self) -> None:
        sure, lost = self._sure(), self._lost()
        for name, missing in self._missing.items():
            self._note_missing(self.roles[name], missing & sure)
            self._note_unused(self.roles[name])
        if (self.state == REMOVED).any() or any(rows.any() for rows in self._excused.values()):
            for role in self.roles.values():
                if not role.lookup:
                    self._note_removed(role)
        self._mark(lost & ~sure, PENDING)
        self._mark(lost & sure, REMOVED)

    def _note_missing(self, role: Role, missing: Mask) -> None:
        if missing.any():
            _, firsts = np.unique(self.picks[self.driver.name][missing], return_index=True)
            rows = self.annotations.take(np.flatnonzero(missing)[firsts])
            self._note_unmatched(self.driver, role, role.compared, rows)

    def _note_unused(self, role: Role) -> None:
        layout, idle = role.layout, self._unused[role.name]
        unused = idle & layout.sure
        if role.lookup:
            self._note("unused", role, unused | (self._excused[role.name] & layout.live))
            return
        self.checks[role.name] = idle & ~unused
        if unused.any():
            self._note_unmatched(role, self.driver, role.compared, layout.annotations.take(unused))

    def _note_unmatched(
        self, ours: Role, theirs: Role, compared: tuple[str, ...], rows: Annotations
    ) -> None:
        cause: Cause = "skipped" if self.match.unmatched == "skip" else "unmatched"
        text = mismatches.no_partner(self.node, ours, theirs, compared, rows, cause)
        self.left_out.append(LeftOut(cause, ours.name, rows, text))

    def _note_removed(self, role: Role) -> None:
        picks, size = self.picks[role.name], len(role.layout)
        gone = mask_of(picks[self.state == REMOVED], size)
        gone &= ~mask_of(picks[self.state < HOLLOW], size)
        gone |= self._excused.get(role.name, False)
        self._note("removed", role, gone & role.layout.live)

    def _note(self, cause: Cause, role: Role, mask: Mask) -> None:
        if len(rows := role.layout.annotations.take(np.flatnonzero(mask))):
            why = "which no step uses" if cause == "unused" else "whose partner was removed"
            text = f"{self.node!r} left out {counted(len(rows), 'row')} of {role.name!r}, {why}."
            self.left_out.append(LeftOut(cause, role.name, rows, text))


def _outside_pins(
    pinned: Layout, columns: Mapping[str, Column], compared: Iterable[str], length: int
) -> Mask:
    found = np.zeros(length, bool)
    for name in compared:
        if name in pinned.pins:
            found |= ~is_among(columns[name], pinned.pins[name]) & ~columns[name].unknown
    return found
