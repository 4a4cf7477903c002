"""The kernel's side of sending a run's code and batches to other processes."""

import linecache
import sys
import uuid
import warnings
from collections.abc import Collection, Iterator
from dataclasses import replace
from types import FunctionType

import numpy as np

from jupyflow.cache.settings import changed_settings
from jupyflow.engine.afar import Lost
from jupyflow.engine.batch import Batch, Outcome
from jupyflow.engine.distance import Distance, Relay
from jupyflow.engine.program import Program
from jupyflow.engine.shipping import Aside, ship, unship
from jupyflow.engine.worker import Code, Parcel, Surroundings, Unloadable
from jupyflow.graph.reach import Reach


class Unsendable(Exception):
    """Some operations cannot run in another process. With none named, it is all of a batch's."""

    def __init__(
        self, cause: object, operations: Collection[int] = (), module: str | None = None
    ) -> None:
        super().__init__(f"cannot be sent to a process ({cause})")
        self.operations, self.module = operations, module


def _globals_of(reached: Reach) -> Iterator[tuple[FunctionType, str, object]]:
    """Give the globals that functions use. Pickling brings only those that bytecode names."""
    for func, variable in reached.links:
        if isinstance(func, FunctionType) and isinstance(variable.identity, tuple):
            namespace, name, *_ = variable.identity
            if namespace == id(func.__globals__) and name in func.__globals__:
                yield func, name, variable.read()


class Parcels:
    def __init__(self, program: Program, local: Collection[int]) -> None:
        self._program, self._local = program, local
        self._surroundings = Surroundings.here()
        # A category that workers would have to import is not worth the time.
        self._filters = [
            f
            for f in warnings.filters
            if f[2].__module__.partition(".")[0] in ("builtins", "numpy", "pandas")
        ]
        self._numpy_errors = {k: v for k, v in np.geterr().items() if v not in ("call", "log")}
        self._made: dict[Distance, tuple[set[int], Parcel, set[type]]] = {}

    def pack(self, batch: Batch, distance: Distance, aside: Aside = None) -> tuple[Parcel, bytes]:
        wanted = set(self._program.routines) - set(self._local)
        if distance not in self._made or self._made[distance][0] != wanted:
            self._made[distance] = (wanted, *self._parcel(wanted, distance))
        _, parcel, classes = self._made[distance]
        shared = distance is not Distance.APART
        try:
            data, _ = ship(
                batch if shared else replace(batch, tracing=None), shared, classes, aside
            )
            return parcel, data
        except Lost:
            raise
        except Exception as error:
            raise Unsendable(error) from None

    def unpack(self, data: bytes) -> Outcome | Unsendable:
        try:
            answer: Outcome | Unloadable = unship(data)[0]
        except Exception as error:
            return Unsendable(error)
        return (
            Unsendable(answer.cause, (), answer.module)
            if isinstance(answer, Unloadable)
            else answer
        )

    def _parcel(self, operations: set[int], distance: Distance) -> tuple[Parcel, set[type]]:
        try:
            code, classes = ship(self._code(operations), False)
        except Exception as error:
            for operation in sorted(operations):
                try:
                    ship(self._code({operation}), False)
                except Exception as own:
                    raise Unsendable(own, [operation]) from None
            raise Unsendable(error, operations) from None
        folder, store, surroundings = self._program.folder, self._program.store, self._surroundings
        if distance is Distance.APART:
            folder = store = None
        if distance is not Distance.NEAR:
            surroundings = Surroundings(surroundings.folder)
            store = store and Relay(store.folder, store.limit, folder or "")
        about = self._filters, self._numpy_errors, surroundings, folder, store
        parcel = Parcel(uuid.uuid4().hex, code, *about)
        return parcel, set(classes)

    def _code(self, operations: set[int]) -> Code:
        reaches = self._program.reached(operations).values()
        imported = {name for found in reaches for name in found.imported if name in sys.modules}
        files = {
            code.__code__.co_filename
            for found in reaches
            for code in found.definitions
            if isinstance(code, FunctionType)
        }
        return Code(
            {operation: self._program.routines[operation] for operation in operations},
            {name: sys.modules[name] for name in imported},
            {file: entry for file in files if len(entry := linecache.cache.get(file, ())) == 4},
            [named for found in reaches for named in _globals_of(found)],
            changed_settings(),
            [pair for found in reaches for pair in found.constants],
        )
