"""Bringing a run's results home from a cluster, and giving up the values that were lost there."""

import contextlib
from typing import Any

import numpy as np

from jupyflow.data.column import Indices, Mask
from jupyflow.data.packing import Packed
from jupyflow.engine import afar
from jupyflow.engine.books import Books
from jupyflow.engine.scratch import Packer
from jupyflow.planning.needs import Plan


class Homing:
    _afar: Mask

    def __init__(self, books: Books) -> None:
        self._books = books
        books.slots.attach(self, _afar=bool)

    def note(self, arrived: Indices) -> None:
        self._afar[afar.holders(self._books.slots.values, arrived)] = True

    def drop_lost(self) -> None:
        slots = self._books.slots
        found = np.flatnonzero(self._afar & slots.held)
        lost = [any(part.is_lost for part in afar.within(slots.values[slot])) for slot in found]
        self._books.release(found[np.array(lost, bool)])

    def bring(self, plan: Plan) -> bool:
        """Fetch the results that are there, and tell whether none of them was lost."""
        books, whole = self._books, True
        layouts = [plan.parts[wire].layout for wire in plan.results.values()]
        slots = np.concatenate([[], *(each.slots[each.live] for each in layouts if each)])
        slots = np.unique(slots.astype(np.intp))
        with contextlib.closing(Packer(books.scratch.path, 0)) as packer:

            def keep(packed: Packed) -> Any:
                books.scratch.adopt(kept := packer.keep(packed.unpacked()))
                return kept

            for at in slots[self._afar[slots] & books.slots.held[slots]].reshape(-1, 1):
                self._afar[at] = False
                try:
                    books.hold(at, [afar.brought(books.slots.values[at[0]], keep)])
                except afar.Lost:
                    books.release(at)
                    whole = False
        return whole
