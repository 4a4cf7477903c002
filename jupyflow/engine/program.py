"""What all tasks of a run share in one process: its functions, and where values go."""

import threading
from collections.abc import Callable, Collection
from dataclasses import dataclass, field
from typing import Any

from jupyflow.cache.entries import Names
from jupyflow.cache.store import Store
from jupyflow.engine.batch import Routine
from jupyflow.engine.generators import Turns
from jupyflow.engine.lending import Lender
from jupyflow.graph.reach import Reach, Variable, reach
from jupyflow.streams.control import Control


@dataclass
class Program:
    routines: dict[int, Routine]
    folder: str | None  # for values on disk; None where the kernel could not read them
    store: Store | None
    remote: bool = False  # whether this is a worker's copy, whose changes the kernel never sees
    mail: Callable[[], bytes | None] | None = None  # gives a worker the kernel's latest orders
    control: Control = field(default_factory=Control)
    stopping: threading.Event = field(default_factory=threading.Event)
    turns: Turns = field(default_factory=Turns)
    memo: dict[Any, Any] = field(default_factory=dict)  # digests of code
    reaches: dict[int, Reach] = field(default_factory=dict)
    as_sent: dict[Variable, bytes] = field(default_factory=dict)  # digests of a worker's variables
    _searchers: dict[object, Callable[[bytes], Any]] = field(default_factory=dict)
    _lenders: dict[int, Lender] = field(default_factory=dict)

    def halt(self) -> None:
        """Have tasks end after their current step, and pipelines at once."""
        self.stopping.set()
        self.control.ask(abort=True)

    def reached(self, operations: Collection[int]) -> dict[int, Reach]:
        for operation in operations:
            if operation not in self.reaches:
                self.reaches[operation] = reach(*self.routines[operation].holders)
        return {operation: self.reaches[operation] for operation in operations}

    @property
    def names(self) -> Names:
        """The names in the store of all the user's code that its routines reach."""
        if (key := (Names, len(self.routines))) not in self.memo:
            reached = self.reached(list(self.routines)).values()
            self.memo[key] = Names([c for found in reached for c in found.definitions], self.memo)
        names: Names = self.memo[key]
        return names

    def searcher(self, code: bytes) -> Callable[[bytes], Any]:
        """Give this thread's way of finding entries, which learns as the run goes on."""
        assert self.store is not None
        key = (code, threading.get_ident())
        return self._searchers.get(key) or self._searchers.setdefault(
            key, self.store.searcher(code)
        )

    def clear(self) -> None:
        """Let go of large values and of the store."""
        self._lenders.clear()
        self._searchers.clear()
        self.memo.clear()
        if self.store is not None:
            self.store.close()

    @property
    def lender(self) -> Lender:
        return self._lenders.setdefault(threading.get_ident(), Lender())
