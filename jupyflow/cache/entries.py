"""What the store holds for one step, and how its value goes in and comes out again.

An entry is a plain tuple, since there may be millions: `(digest, value, rest)`. `rest` is None or a
`Rest`. The value is itself if it is small and plain, else a `Shelved`, a split's pieces in a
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
from jupyflow.cache.stamps import FILE, Stamp, Subject, describe, holds, settled
from jupyflow.cache.store import Store
from jupyflow.cache.tracking import names_file
from jupyflow.data.packing import Packed, ValueFile
from jupyflow.graph.origins import is_user_code


class _Absent(enum.Enum):
    ABSENT = enum.auto()


ABSENT = _Absent.ABSENT
UNSTORED = "its large value was not stored"
LOST = "its stored value is gone or damaged"
_MANY_TEXTS = 200
INLINE = 600  # bytes up to which a pickle goes into its entry


class Rest(NamedTuple):
    stamps: tuple[tuple[Subject, Stamp], ...]
    paths: tuple[Any, ...]  # within the value
    notes: Any
    log: str

    def settled(self) -> "Rest":
        """Drop the hashes that its stamps no longer need, so that checking them reads no file."""
        return self._replace(stamps=tuple((s, settled(s, taken)) for s, taken in self.stamps))


NO_REST = Rest((), (), None, "")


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


def staleness(rest: Rest | None, named: Sequence[str], seen: dict[Any, bool]) -> str | None:
    """Name something that has changed since an entry's step ran.

    That is something it touched, or one of the files that its code names now, which was not there.
    """
    stamps = () if rest is None else rest.stamps
    for pair in stamps:
        if (fresh := seen.get(pair)) is None:
            fresh = seen[pair] = holds(*pair)
        if not fresh:
            return f"{describe(pair[0])} changed"
    for name in named:
        if not any(subject[1] == name for subject, _ in stamps):
            return f"{describe((FILE, name))} changed"
    return None


def lack(value: Any) -> str:
    """Say why what an entry holds for a value did not give it back."""
    pieces = value.values if type(value) is Divided else [value]
    return UNSTORED if any(piece is ABSENT for piece in pieces) else LOST


class Names:
    """Stores the classes and functions in values by name, to come back as the live ones."""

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
            # A worker may know no name for what has one in the kernel, so the name goes first.
            spare = None if named else cloudpickle.dumps(code)
            self._stored[code] = (_name(code), self._mark(code, named), spare)
        return self._stored[code]

    def live(self, stored: Any) -> Any:
        """This raises if there is no such code now."""
        if stored not in self._live:
            name, mark, spare = stored
            if not mark:
                import_module(name[0])
            found = next((c for c in self._candidates(name) if self._is(c, mark)), None)
            self._live[stored] = cloudpickle.loads(spare) if found is None else found
        return self._live[stored]

    def _is(self, code: Any, mark: bytes) -> bool:
        try:
            return self._mark(code, not mark) == mark
        except Undigestable:
            return False

    def _mark(self, code: Any, named: bool) -> bytes:
        """Tell apart code of one name. The name of a package's own says all."""
        return b"" if named and not is_user_code(code) else digest(code, memo=self._memo)

    def _candidates(self, name: tuple[str, str]) -> list[Any]:
        found: Any = sys.modules.get(name[0])
        for part in name[1].split("."):
            found = getattr(found, part, None)
        return [*self._known.get(name, ()), *([] if found is None else [found])]


def _name(code: Any) -> tuple[str, str]:
    return getattr(code, "__module__", ""), getattr(code, "__qualname__", "")


class Shelf:
    """Takes values out of the store, linking files into a folder where they outlive eviction."""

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
        found = digest(value, paths, memo)
    except Undigestable as error:
        return error.reason, ()
    if len(paths) > _MANY_TEXTS:  # too many for every reader to test again
        paths = [path for path in set(paths) if not isinstance(path, str) or names_file(path)]
    return found, tuple(dict.fromkeys(paths) if len(paths) > 1 else paths)
