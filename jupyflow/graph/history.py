"""Edits: what a change did to a graph, and the steps that can be undone."""

import enum
from collections import deque
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, Literal, TypeAlias

MAX_STEPS = 1000

Kind: TypeAlias = Literal["nodes", "params", "outputs", "positions", "notes"]


class _Absent(enum.Enum):
    ABSENT = enum.auto()


ABSENT = _Absent.ABSENT


@dataclass(frozen=True, eq=False)
class Edit:
    """One entry of one of a graph's dicts, before and after. `ABSENT` stands for no entry."""

    kind: Kind
    key: Any
    before: Any
    after: Any


@dataclass(frozen=True, eq=False)
class Change:
    """All that one action did, with one edit for each entry that it touched."""

    edits: tuple[Edit, ...]
    label: str
    origin: str  # "code", "editor" or "cell"


def net(edits: Iterable[Edit]) -> tuple[Edit, ...]:
    """Join the edits of each entry into one, and leave out those that cancel."""
    joined: dict[tuple[Kind, Any], Edit] = {}
    for edit in edits:
        first = joined.setdefault((edit.kind, edit.key), edit)
        if first is not edit:
            joined[edit.kind, edit.key] = Edit(edit.kind, edit.key, first.before, edit.after)
    return tuple(edit for edit in joined.values() if edit.before is not edit.after)


class History:
    """The changes that can be undone, and those that can be done again."""

    def __init__(self) -> None:
        self.done: deque[Change] = deque(maxlen=MAX_STEPS)
        self.undone: list[Change] = []

    @property
    def can_undo(self) -> bool:
        return bool(self.done)

    @property
    def can_redo(self) -> bool:
        return bool(self.undone)

    def record(self, change: Change) -> None:
        self.done.append(change)
        self.undone.clear()

    def clear(self) -> None:
        self.done.clear()
        self.undone.clear()
