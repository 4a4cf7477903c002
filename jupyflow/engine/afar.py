"""Values that stay on a cluster which shares no folder with the kernel, as dask's futures."""

import contextlib
import threading
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from jupyflow.data.column import Indices, objects
from jupyflow.data.packing import Packed, Stored
from jupyflow.data.rows import Rows
from jupyflow.engine.shipping import unship
from jupyflow.engine.spooling import Spooled

STAYS = 100_000  # bytes from which a value is worth a task of its own in dask's books
_unpickling = threading.local()


class Lost(Exception):
    """A value went with its worker."""


class Afar(Stored):
    __slots__ = ("_fetch", "future", "key")

    def __init__(self, key: str, fetch: Callable[[str], bytes], future: Any = None) -> None:
        self.key, self._fetch, self.future = key, fetch, future

    @staticmethod
    def of(future: Any) -> "Afar":
        def fetch(_: str) -> bytes:
            try:
                return future.result()  # type: ignore[no-any-return]
            except Exception as error:
                raise Lost(str(error)) from None

        return Afar(future.key, fetch, future)

    @property
    def is_lost(self) -> bool:
        return bool(self.future.status != "finished")

    def packed(self) -> Packed:
        return unship(self._fetch(self.key))[0]  # type: ignore[no-any-return]

    def load(self) -> Any:
        return self.packed().load()

    def __reduce__(self) -> Any:
        return self.packed().__reduce__()


def by_key(key: str) -> Any:
    """Stand for a value in a pickle. What comes of it is up to whoever is `resolving`."""
    return _unpickling.resolve(key)


@contextlib.contextmanager
def resolving(resolve: Callable[[str], Any]) -> Iterator[None]:
    _unpickling.resolve = resolve
    try:
        yield
    finally:
        del _unpickling.resolve


def within(value: Any) -> Iterator[Afar]:
    """Find those that a waiting value is, or has as members or pages."""
    if type(value) is Afar:
        yield value
    elif type(value) is Rows:
        for part in value.held:
            yield from within(part)
    elif type(value) is Spooled:
        for part in value.parts:
            yield from within(part)


def brought(value: Any, keep: Callable[[Packed], Any]) -> Any:
    """Give a result that no longer needs the cluster."""
    if type(value) is Afar:
        return keep(value.packed())
    if type(value) is Rows and any(within(value)):
        held = objects([brought(member, keep) for member in value.held])
        return Rows(held, value.columns, np.arange(len(held)))
    return value


def holders(values: Any, slots: Indices) -> list[int]:
    """List the slots whose values are, in part, afar."""
    return [slot for slot in slots.tolist() if any(within(values[slot]))]
