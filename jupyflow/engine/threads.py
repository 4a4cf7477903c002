"""Watchers that each serve the steps on some threads, behind patches that all of them share."""

import contextlib
import threading
from collections.abc import Callable, Iterator
from typing import Any, Generic, TypeVar

T = TypeVar("T")


class ByThread(Generic[T]):
    """`patches` is entered for as long as any thread has a watcher."""

    def __init__(self, patches: Callable[[], contextlib.AbstractContextManager[Any]]) -> None:
        self._patches = patches
        self._watchers: dict[int, T] = {}
        self._undo = contextlib.ExitStack()
        self._lock = threading.Lock()

    def get(self) -> T | None:
        return self._watchers.get(threading.get_ident())

    @contextlib.contextmanager
    def serving(self, watcher: T) -> Iterator[None]:
        thread = threading.get_ident()
        with self._lock:
            if not self._watchers:
                self._undo.enter_context(self._patches())
            outer, self._watchers[thread] = self._watchers.get(thread), watcher
        try:
            yield
        finally:
            with self._lock:
                del self._watchers[thread]
                if outer is not None:
                    self._watchers[thread] = outer
                if not self._watchers:
                    self._undo.close()
