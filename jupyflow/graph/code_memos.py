"""Remembering what was worked out from a code object."""

import functools
from collections.abc import Callable
from types import CodeType
from typing import TypeVar

T = TypeVar("T")
_MOST_KEPT = 20_000


def once_per_code(work_out: Callable[[CodeType], T]) -> Callable[[CodeType], T]:
    """Memoise by identity, since hashing a code object walks all of it."""
    # Holding the code keeps its id from passing to another.
    kept: dict[int, tuple[CodeType, T]] = {}

    @functools.wraps(work_out)
    def recall(code: CodeType) -> T:
        known = kept.get(id(code))
        if known is None:
            if len(kept) > _MOST_KEPT:
                kept.clear()
            known = kept[id(code)] = (code, work_out(code))
        return known[1]

    return recall
