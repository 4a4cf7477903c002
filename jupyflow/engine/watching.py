"""Noticing outside state: variables that steps change, and draws from the global generators."""

import contextlib
import ctypes
import random
import sys
import threading
from collections.abc import Callable, Collection, Iterable, Mapping
from typing import Any

import numpy as np

from jupyflow.cache.digests import state_digest
from jupyflow.graph.reach import Reach, Variable

DRAWS = "draws from a global random generator that it did not seed"
_MT19937_BYTES = 624 * 4 + 4  # its words and its position


def changes(variable: str) -> str:
    return f"changes {variable}"


class Variables:
    """The variables that some operations reach, and whether they still hold what they did."""

    def __init__(self, reaches: Mapping[int, Reach]) -> None:
        self._readers: dict[Variable, list[int]] = {}
        for operation, found in reaches.items():
            for variable in found.variables:
                self._readers.setdefault(variable, []).append(operation)
        self._before = {variable: state_digest(variable.read()) for variable in self._readers}

    def changed(self) -> dict[str, list[int]]:
        """Name each variable that has changed, with the operations that reach it."""
        found = {}
        for variable, before in list(self._before.items()):
            if state_digest(variable.read()) != before:
                found[variable.name] = self._readers[variable]
                del self._before[variable]
        return found


def _numpy_mark() -> object:
    bits: Any = np.random.get_bit_generator()  # type: ignore[no-untyped-call]
    if type(bits) is np.random.MT19937:  # `state` would take a hundred times as long
        return ctypes.string_at(bits.ctypes.state_address, _MT19937_BYTES)
    return repr(bits.state)


class _Global:
    """One of the global generators."""

    def __init__(self, module: Any, mark: Callable[[], object], get: str, put: str) -> None:
        self.module, self.mark = module, mark
        self.get, self.put, self.seed = (getattr(module, name) for name in (get, put, "seed"))

    def seed_watched(self, *args: Any, **kwargs: Any) -> Any:
        watcher = _watchers.get(threading.get_ident())
        unseeded = all(value is None for value in (*args, *kwargs.values()))
        if watcher is not None and not unseeded:
            watcher.seeding(self)
        return self.seed(*args, **kwargs)


_GLOBALS = (
    _Global(random, random.getstate, "getstate", "setstate"),
    _Global(np.random, _numpy_mark, "get_state", "set_state"),
)
_watchers: dict[int, "Generators"] = {}  # by thread
_lock = threading.Lock()


class Generators:
    """Watches the global generators during a task.

    A step that seeds one before it draws depends on nothing outside. The generator is put back
    after such a step, so that the kernel's is left alone wherever the step runs.
    """

    def __init__(self, suspects: Callable[[], Collection[int]], stateful: Collection[int]) -> None:
        self._suspects = suspects  # the operations that have run since the last check
        self._stateful = stateful
        self._marks = {generator: generator.mark() for generator in _GLOBALS}
        self._saved: dict[_Global, Any] = {}
        self.drawing: set[int] = set()
        self.on_seed: Callable[[], None] = lambda: None

    def __enter__(self) -> "Generators":
        with _lock:
            self._outer = _watchers.get(threading.get_ident())
            _watchers[threading.get_ident()] = self
            for generator in _GLOBALS:
                generator.module.seed = generator.seed_watched
        return self

    def __exit__(self, *_: object) -> None:
        with _lock:
            del _watchers[threading.get_ident()]
            if self._outer is not None:
                _watchers[threading.get_ident()] = self._outer
            for generator in () if _watchers else _GLOBALS:
                generator.module.seed = generator.seed

    def seeding(self, generator: _Global) -> None:
        if generator not in self._saved:
            self._compare(generator)
            self._saved[generator] = generator.get()
            self.on_seed()

    def check(self) -> None:
        for generator in _GLOBALS:
            if generator not in self._saved:
                self._compare(generator)
                continue
            saved = self._saved.pop(generator)
            if all(op in self._stateful or op in self.drawing for op in self._suspects()):
                self._marks[generator] = generator.mark()  # as in a plain loop
            else:
                generator.put(saved)

    def _compare(self, generator: _Global) -> None:
        mark = generator.mark()
        if mark != self._marks[generator]:
            self._marks[generator] = mark
            self.drawing.update(self._suspects())


def open_figures() -> Iterable[int]:
    pyplot = sys.modules.get("matplotlib.pyplot")
    return pyplot.get_fignums() if hasattr(pyplot, "get_fignums") else ()  # type: ignore[union-attr]


def close_figures(keep: Collection[int]) -> None:
    """Take steps' figures from pyplot, which would hoard them and show them under the cell."""
    for number in open_figures():
        if number not in keep:
            with contextlib.suppress(Exception):
                sys.modules["matplotlib.pyplot"].close(number)
