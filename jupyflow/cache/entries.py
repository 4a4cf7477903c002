"""What the store holds for one step, and how its value goes in and comes out again.

An entry is a plain tuple, since there may be millions: `(digest, value, rest)`. `rest` is None or a
`Rest`. The value is itself if it is small and plain, else a `Shelved`, a list of `Piece`s under a
`Divided`, or ABSENT where it was quicker to make again than to store.
"""

import contextlib
import enum
import itertools
import os
import sys
from collections.abc import Iterable, Sequence
from importlib import import_module
from typing import Any, NamedTuple

import cloudpickle
import xxhash

from jupyflow.cache.digests import Undigestable, digest
from jupyflow.cache.stamps import Stamp, Subject, describe, holds
from jupyflow.cache.store import Store
from jupyflow.data.packing import Packed, ValueFile
from jupyflow.graph.origins import is_user_code


class _Absent(enum.Enum):
    ABSENT = enum.auto()


ABSENT = _Absent.ABSENT
UNSTORED = "its large value is quicker to make again than to store"
INLINE = 600  # bytes up to which a pickle goes into its entry


class Rest(NamedTuple):
    stamps: tuple[tuple[Subject, Stamp], ...]
    paths: tuple[Any, ...]  # within the value
    notes: Any
    log: str


class Shelved(NamedTuple):
    """A packed value: its bytes, or their place and checksum in one of the store's files."""

    sizes: tuple[int, ...]
    code: tuple[Any, ...]
    source: bytes | str
    offset: int = 0
    checksum: int = 0


class Divided(NamedTuple):
    """The pieces of a split, each with its trace."""

    split: Any
    values: list[Any]
    traces: list[Any]


def step_key(code: bytes, row: bytes, inputs: Iterable[bytes]) -> bytes:
    return xxhash.xxh3_128_digest(b"".join((code, row, *inputs)))


def step_keys(code: bytes, rows: list[bytes], inputs: list[list[bytes]]) -> list[bytes]:
    """Give the keys of many steps, whose inputs come by column."""
    lines = zip(itertools.repeat(code), rows, *inputs, strict=False)
    return list(map(xxhash.xxh3_128_digest, map(b"".join, lines)))


def checksum(chunks: Iterable[Any]) -> int:
    total = xxhash.xxh3_64()
    for chunk in chunks:
        total.update(chunk)
    return total.intdigest()


def staleness(entry: Any, seen: dict[Any, bool]) -> str | None:
    """Name something that an entry's step touched and that has changed since."""
    for pair in entry[2].stamps if entry[2] is not None else ():
        if (fresh := seen.get(pair)) is None:
            fresh = seen[pair] = holds(*pair)
        if not fresh:
            return f"{describe(pair[0])} changed"
    return None


class Names:
    """Stores the classes and functions in values by name, so that they come back as the live ones."""

    def __init__(self, known: Iterable[Any], memo: dict[Any, Any]) -> None:
        self._known: dict[tuple[str, str], list[Any]] = {}
        for found in known:
            self._known.setdefault(_name(found), []).append(found)
        self._memo = memo
        self._stored: dict[Any, Any] = {}
        self._live: dict[Any, Any] = {}

    def stored(self, code: Any) -> Any:
        """This raises if the code can be neither named nor pickled."""
        if code not in self._stored:
            named = any(found is code for found in self._candidates(_name(code)))
            self._stored[code] = (
                (*_name(code), self._mark(code)) if named else cloudpickle.dumps(code)
            )
        return self._stored[code]

    def live(self, stored: Any) -> Any:
        """This raises if there is no such code now."""
        if stored not in self._live:
            if isinstance(stored, bytes):
                self._live[stored] = cloudpickle.loads(stored)
            else:
                if not stored[2]:
                    import_module(stored[0])
                found = self._candidates(stored[:2])
                self._live[stored] = next(code for code in found if self._mark(code) == stored[2])
        return self._live[stored]

    def _mark(self, code: Any) -> bytes:
        return digest(code, memo=self._memo) if is_user_code(code) else b""

    def _candidates(self, name: tuple[str, str]) -> list[Any]:
        found: Any = sys.modules.get(name[0])
        for part in name[1].split("."):
            found = getattr(found, part, None)
        return [*self._known.get(name, ()), *([] if found is None else [found])]


def _name(code: Any) -> tuple[str, str]:
    return getattr(code, "__module__", ""), getattr(code, "__qualname__", "")


class Shelf:
    """Takes values out of the store. Files are linked into a folder, where they outlive eviction."""

    def __init__(self, store: Store, folder: str, names: Names) -> None:
        self.store, self.folder, self.names = store, folder, names

    def fetch(self, value: Any) -> Any:
        """Give an entry's value as it waits in a run, or ABSENT if it cannot be had whole."""
        if type(value) is Divided:
            values = [self.fetch(piece) for piece in value.values]
            return ABSENT if any(v is ABSENT for v in values) else value._replace(values=values)
        if type(value) is not Shelved:
            return value
        try:
            code = tuple(map(self.names.live, value.code))
        except Exception:
            return ABSENT
        if isinstance(value.source, bytes):
            return Packed(value.sizes, code, value.source)
        file = ValueFile.at(os.path.join(self.folder, value.source))
        if self.store.fetch(value.source, self.folder) is None:
            return ABSENT
        packed = Packed(value.sizes, code, file, value.offset)
        with contextlib.suppress(OSError):
            if checksum(packed.blocks()) == value.checksum:
                return packed
        self.store.discard(value.source)
        return ABSENT


def trace(value: Any, memo: dict[Any, Any]) -> tuple[bytes | str, Sequence[Any]]:
    """Give a value's digest, or the reason that it has none, and the paths within it."""
    paths: list[Any] = []
    try:
        return digest(value, paths, memo), tuple(dict.fromkeys(paths)) if paths else ()
    except Undigestable as error:
        return error.reason, ()
