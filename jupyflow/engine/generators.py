"""Noticing draws from the global random generators, and keeping threads off each other's seeds."""

import contextlib
import ctypes
import functools
import random
import sys
import threading
from collections.abc import Callable, Collection, Iterator
from typing import Any

import numpy as np

from jupyflow.engine.threads import ByThread
from jupyflow.graph.origins import is_user_module

DRAWS = "draws from a global random generator that it did not seed"
_MT19937_BYTES = 624 * 4 + 4  # its words and its position
_DASK_DRAWERS = (
    *("dask.sizeof", "distributed.comm.core", "distributed.protocol.compression"),
    *("distributed.scheduler", "distributed.utils_comm", "distributed.worker"),
)


def _numpy_mark() -> object:
    bits: Any = np.random.mtrand._rand._bit_generator
    if type(bits) is np.random.MT19937:  # `state` would take a hundred times as long
        return ctypes.string_at(bits.ctypes.state_address, _MT19937_BYTES)
    return repr(bits.state)


class _Global:
    """One of the global generators."""

    def __init__(self, module: Any, mark: Callable[[], object], get: str, put: str) -> None:
        self.module, self.mark = module, mark
        self.get, self.put, self.seed = (getattr(module, name) for name in (get, put, "seed"))

    def seed_watched(self, *args: Any, **kwargs: Any) -> Any:
        watcher = _watchers.get()
        unseeded = all(value is None for value in (*args, *kwargs.values()))
        if watcher is not None and not unseeded:
            watcher.seeding(self)
        return self.seed(*args, **kwargs)


_GLOBALS = (
    _Global(random, random.getstate, "getstate", "setstate"),
    _Global(np.random, _numpy_mark, "get_state", "set_state"),
)


def _load_watched(load: Callable[..., Any], name: str, *args: Any) -> Any:
    watcher = _watchers.get()
    if watcher is None or watcher.importing or name in sys.modules or is_user_module(name):
        return load(name, *args)
    with watcher.excusing():
        return load(name, *args)


@contextlib.contextmanager
def _seeds_watched() -> Iterator[None]:
    for generator in _GLOBALS:
        generator.module.seed = generator.seed_watched
    importer: Any = sys.modules["importlib._bootstrap"]
    load = importer._find_and_load  # which every import of a new module goes through
    importer._find_and_load = functools.partial(_load_watched, load)
    try:
        yield
    finally:
        importer._find_and_load = load
        for generator in _GLOBALS:
            generator.module.seed = generator.seed


_watchers: "ByThread[Generators]" = ByThread(_seeds_watched)


class Generators:
    """Watches the global generators during a task.

    A step that seeds one before it draws depends on nothing outside. The generator is put back
    after such a step, so that the kernel's is left alone wherever the step runs.
    """

    def __init__(self, suspects: Callable[[], Collection[int]], stateful: Collection[int]) -> None:
        self._suspects = suspects  # the operations that have run since the last check
        self._stateful = stateful
        spare_from_dask()
        self._marks = {generator: generator.mark() for generator in _GLOBALS}
        self._saved: dict[_Global, Any] = {}
        self.importing = False
        self.drawing: set[int] = set()
        self.on_seed: Callable[[], None] = lambda: None

    def serving(self) -> contextlib.AbstractContextManager[None]:
        """Hear of this thread's seeds."""
        return _watchers.serving(self)

    @contextlib.contextmanager
    def excusing(self) -> Iterator[None]:
        """Overlook what a package draws as it is imported, as scikit-learn's dependencies do."""
        unseeded = [generator for generator in _GLOBALS if generator not in self._saved]
        for generator in unseeded:
            self._compare(generator)
        self.importing = True
        try:
            yield
        finally:
            self.importing = False
            self._marks.update({generator: generator.mark() for generator in unseeded})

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


def spare_from_dask() -> None:
    """Give dask's threads a generator of their own.

    They draw from the global one as they pass messages. That would be taken for a step's draw,
    and would change the numbers of a step that has seeded it.
    """
    for name in _DASK_DRAWERS:
        namespace = getattr(sys.modules.get(name), "__dict__", {})
        if namespace.get("random") is random:
            namespace["random"] = random.Random()
        if namespace.get("randint") is random.randint:
            namespace["randint"] = random.Random().randint


class Turns:
    """Lets a run's tasks overlap in one process, except for those that use a global generator."""

    def __init__(self) -> None:
        self._door = threading.Lock()
        self._changed = threading.Condition()
        self._inside = 0

    @contextlib.contextmanager
    def take(self, alone: bool) -> Iterator[None]:
        with self._door, self._changed:
            if alone:
                self._changed.wait_for(lambda: not self._inside)
                yield
                return
            self._inside += 1
        try:
            yield
        finally:
            with self._changed:
                self._inside -= 1
                self._changed.notify_all()
