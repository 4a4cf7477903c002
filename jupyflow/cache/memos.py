"""What memoised functions read: only the first step opens their files, yet all depend on them."""

import functools
import threading
from collections.abc import Iterable
from types import FrameType
from typing import Any
from weakref import WeakKeyDictionary

from jupyflow.cache import stamps
from jupyflow.cache.touches import Ledger, Touched
from jupyflow.graph.contents import contents
from jupyflow.graph.variables import Variable

_FILLING = functools.cached_property.__get__.__code__


class Memo:
    """All that went into the values that a `functools.cache` or `lru_cache` function holds."""

    def __init__(self, function: Any) -> None:
        self.touched = Touched()
        self._code = getattr(getattr(function, "__wrapped__", None), "__code__", None)
        self._ledger: Ledger | None = None
        self._misses = 0  # how many of its calls were watched
        self._users = 0

    def is_running(self, frames: Iterable[FrameType]) -> bool:
        """Tell whether the function is among some frames. With no code to know it by, it may be."""
        return self._code is None or any(frame.f_code is self._code for frame in frames)

    def ledger(self, ignore: tuple[str, ...]) -> Ledger:
        """Give the ledger for the function's events."""
        if self._ledger is None:
            self._ledger = Ledger(ignore, stamping=True)
        return self._ledger

    def gather(self) -> Touched:
        """Give all that the function has touched so far."""
        if self._ledger is not None:
            latest, self._ledger = self._ledger.close(), None
            self.touched = Touched(
                latest.stamps | self.touched.stamps,
                connected=self.touched.connected or latest.connected,
                doubt=self.touched.doubt or latest.doubt,
            )
        return self.touched

    def __bool__(self) -> bool:
        return bool(self.touched or self._ledger)


class Filled(Memo):
    """All that went into the cached properties that a run filled, of objects that outlive a step.

    Later runs need none of it, since a filled property counts with the rest of its object.
    """

    def __init__(self) -> None:
        super().__init__(None)
        self.variables: set[Variable] = set()  # those that may hold such objects

    def is_running(self, frames: Iterable[FrameType]) -> bool:
        owners = [id(frame.f_locals["instance"]) for frame in frames if frame.f_code is _FILLING]
        held: dict[int, object] = {}
        for variable in list(self.variables) if owners else ():
            for _ in contents(variable.read(), held):
                pass
        return any(owner in held for owner in owners)


lock = threading.RLock()
_memos: WeakKeyDictionary[Any, Memo] = WeakKeyDictionary()


def watch(function: Any) -> Memo:
    """Start watching a function. It forgets values that were made unwatched, or are out of date."""
    with lock:
        memo = _memos.setdefault(function, Memo(function))
        unwatched = not memo._users and function.cache_info().misses != memo._misses
        if unwatched or not all(stamps.holds(*pair) for pair in memo.gather().stamps.items()):
            function.cache_clear()
            # Steps that are running may have used the old values, and keep the old memo.
            memo = _memos[function] = Memo(function)
        memo._users += 1
        return memo


def unwatch(function: Any, memo: Memo) -> None:
    """Stop watching a function."""
    with lock:
        memo._users -= 1
        memo._misses = function.cache_info().misses
