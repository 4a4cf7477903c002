"""Giving a large value to many steps, privately, without copying it for each.

Arrays are mapped from their file, so the system copies only the pages that a step writes to. A
value that is slow to rebuild is lent to one step after another, and checked for changes.
"""

from collections.abc import Hashable
from dataclasses import dataclass
from time import perf_counter
from typing import Any

from jupyflow.cache.digests import state_digest
from jupyflow.data.packing import Packed, ValueFile

_MAPPED = 2_000_000  # bytes
_INTRICATE = 20_000  # bytes of a pickle, less its arrays
_SLOW = 0.002  # seconds
_LOANS = 4


@dataclass
class _Loan:
    value: Any
    digest: bytes
    unchecked: int = 0  # steps that have had it since it was last seen unchanged
    proven: bool = False


class Lender:
    """One thread's loans during one run."""

    def __init__(self) -> None:
        self._loans: dict[Hashable, _Loan] = {}
        self._seen: set[int] = set()
        self.wary = False
        self.spoiled = False

    def give(self, packed: Packed) -> Any:
        source = packed.source
        mapped = isinstance(source, ValueFile) and packed.size >= _MAPPED
        load = packed.map if mapped else packed.load
        if self.wary or packed.sizes[0] < _INTRICATE:
            return load()
        key = (
            (source.path, packed.offset) if isinstance(source, ValueFile) else (source, packed.code)
        )
        loan = self._loans.get(key)
        if loan is None:
            start = perf_counter()
            value = load()
            # The first load may be slow for the imports that it makes.
            if perf_counter() - start < _SLOW or hash(key) not in self._seen:
                self._seen.add(hash(key))
                return value
            if len(self._loans) >= _LOANS:
                self.check()
                self._loans.clear()
            loan = self._loans[key] = _Loan(value, state_digest(value))
        loan.unchecked += 1
        return loan.value

    @property
    def on_trial(self) -> bool:
        return any(not loan.proven for loan in self._loans.values())

    def check(self) -> None:
        for key, loan in list(self._loans.items()):
            if loan.unchecked and state_digest(loan.value) != loan.digest:
                self.wary = True
                self.spoiled |= loan.unchecked > 1
                del self._loans[key]
            loan.unchecked, loan.proven = 0, True
