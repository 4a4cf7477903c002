"""Entries in the database: pickled a segment at a time, and indexed by their keys' first bytes.

A small segment's keys go into the index, and a large one's into a list for a `Roster`.
"""

import contextlib
import gc
import json
import pickle
import struct
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import chain, repeat
from sqlite3 import Connection
from typing import Any

import numpy as np
import pandas as pd
import xxhash
from numpy.typing import NDArray

from jupyflow.cache.database import Database
from jupyflow.cache.rosters import Roster, roster_of
from jupyflow.data.hashing import among

_LENGTH = 1024  # entries in a segment
_LISTED = 64  # entries from which a segment's keys are a list
_SCREENED = 20_000  # keys of the index that are worth reading to save queries
_KEY = 16
_PLACE = 30  # bytes of index for an entry
_DECODED_BYTES = 8_000_000
_prefix = struct.Struct("<q").unpack_from

Decoded = dict[int, tuple[dict[bytes, Any], int]]  # by item, with their pickled size


@dataclass(frozen=True, slots=True)
class Segment:
    code: int
    keys: list[bytes]
    blob: bytes

    @property
    def size(self) -> int:
        return len(self.blob) + _PLACE * len(self.keys)


@dataclass
class Contents:
    keys: bytes  # joined
    entries: list[Any]

    @cached_property
    def by_key(self) -> dict[bytes, Any]:
        return dict(zip(np.frombuffer(self.keys, "V16").tolist(), self.entries, strict=True))


def number(code: bytes) -> int:
    found: int = _prefix(code)[0]
    return found


def _prefixes(keys: Sequence[bytes]) -> NDArray[np.int64]:
    return np.frombuffer(b"".join(keys), "<i8")[::2]


def _in_order(joined: bytes, parts: Iterable[Contents]) -> list[Any] | None:
    """Give the entries of some keys, if those come in the order in which they were stored.

    That is so whenever a run is repeated, and spares it a dict of all keys.
    """
    found: list[Any] = []
    for part in parts:
        if not part.keys or not joined.startswith(part.keys, _KEY * len(found)):
            return None
        found += part.entries
    return found if _KEY * len(found) == len(joined) else None


def _json(prefixes: NDArray[np.int64]) -> str:
    """Give keys as SQLite takes many at once, in the order of its index."""
    return json.dumps(np.sort(prefixes).tolist())


def divide(entries: Mapping[bytes, tuple[list[bytes], list[Any]]]) -> Iterator[Segment]:
    for code, (keys, values) in entries.items():
        for at in range(0, len(keys), _LENGTH):
            part = dict(zip(keys[at : at + _LENGTH], values[at : at + _LENGTH], strict=True))
            blob = pickle.dumps((b"".join(part), list(part.values())), 5)
            yield Segment(number(code), list(part), blob)


def seal(db: Connection, item: int | None, blob: bytes, label: bytes = b"") -> None:
    """Store an item's pickle, with a checksum that also covers what it is stored as."""
    db.execute("INSERT INTO blobs VALUES (?, ?, ?)", (item, _checksum(blob, label), blob))


def unseal(checksum: bytes, blob: bytes, label: bytes = b"") -> Any:
    """Give what was stored, or None if it is damaged or mentions a class that is gone."""
    try:
        with uncollected():
            return pickle.loads(blob) if _checksum(blob, label) == checksum else None
    except Exception:
        return None


@contextlib.contextmanager
def uncollected() -> Iterator[None]:
    """Pause the garbage collector, which would scan thousands of new entries again and again."""
    collecting = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if collecting:
            gc.enable()


def _checksum(blob: bytes, label: bytes) -> bytes:
    return xxhash.xxh3_64_digest(blob, xxhash.xxh3_64_intdigest(label))


def insert(db: Connection, segment: Segment, roster: Roster, worth: float, now: float) -> None:
    prefixes = _prefixes(segment.keys)
    _retire(db, segment, _holders(db, segment.code, roster, prefixes))
    item = db.execute(
        "INSERT INTO items (code, size, worth, used, live) VALUES (?, ?, ?, ?, ?)",
        (segment.code, segment.size, worth, now, len(segment.keys)),
    ).lastrowid
    seal(db, item, segment.blob)
    if len(prefixes) >= _LISTED:
        db.execute("INSERT INTO lists VALUES (?, ?, ?)", (item, segment.code, prefixes.tobytes()))
    else:
        fill = "INSERT OR REPLACE INTO places SELECT ?, value, ? FROM json_each(?)"
        db.execute(fill, (segment.code, item, _json(prefixes)))


def _holders(
    db: Connection, code: int, roster: Roster, prefixes: NDArray[np.int64]
) -> NDArray[np.int64]:
    """Give the last segment that may have each key, or 0."""
    indexed = _indexed(db, code, len(prefixes)) if len(prefixes) >= _LISTED else None
    if indexed is None:
        query = (
            "SELECT value, places.id FROM json_each(?) CROSS JOIN places"
            " ON code = ? AND places.key = value"
        )
        indexed = dict(db.execute(query, (_json(prefixes), code)))
    found = roster.newest(prefixes)
    if indexed:
        for at in np.flatnonzero(among(prefixes, np.array(list(indexed)))).tolist():
            found[at] = max(found[at], indexed[int(prefixes[at])])
    return found


def _indexed(db: Connection, code: int, most: int) -> dict[int, int] | None:
    """Read all that the index has under a code, unless that is too much."""
    query = "SELECT key, id FROM places WHERE code = ? LIMIT ?"
    found = dict(db.execute(query, (code, most + 1)))
    return found if len(found) <= most else None


def _retire(db: Connection, segment: Segment, holders: NDArray[np.int64]) -> None:
    """Mark older entries under a segment's keys, so that they stay dead even if it is evicted."""
    for other in np.unique(holders[holders > 0]).tolist():
        query = "SELECT replaced FROM items WHERE id = ?"
        for (replaced,) in db.execute(query, (other,)).fetchall():
            theirs = dict.fromkeys(segment.keys[at] for at in np.flatnonzero(holders == other))
            keys = _without(theirs, replaced)
            db.execute(
                "UPDATE items SET live = live - ?, replaced = ? WHERE id = ?",
                (len(keys), replaced + b"".join(keys), other),
            )
        db.execute("DELETE FROM items WHERE id = ? AND live <= 0", (other,))


def drop(db: Connection, items: Iterable[int]) -> int:
    """Delete items of any kind, with their places in the index, and count them."""
    chosen = "id IN (SELECT value FROM json_each(:items))"
    arguments = {"items": json.dumps(list(items))}
    codes = f"SELECT code FROM items WHERE {chosen}"
    db.execute(f"DELETE FROM places WHERE code IN ({codes}) AND {chosen}", arguments)
    return db.execute(f"DELETE FROM items WHERE {chosen}", arguments).rowcount


class Finder:
    """Finds entries, and notes which segments were used and which were damaged."""

    def __init__(self, database: Database) -> None:
        self.decoded: Decoded = database.decoded
        self._latest: dict[int, Contents] = database.latest
        self._rosters: dict[int, Roster] = database.rosters
        self._folder = str(database.root)
        self.used: set[int] = set()
        self.damaged: set[int] = set()
        self._held = 0

    def roster(self, db: Connection, code: int) -> Roster:
        if code not in self._rosters:
            self._rosters[code] = roster_of(db, self._folder, code)
        return self._rosters[code].refresh(db)

    def screen(self, db: Connection, code: int) -> Callable[[bytes], bool] | None:
        roster, indexed = self.roster(db, code), _indexed(db, code, _SCREENED)
        return None if indexed is None else roster.screen(indexed)

    def find(self, db: Connection, code: int, keys: Sequence[bytes]) -> list[Any]:
        joined = b"".join(keys)
        holders = _holders(db, code, self.roster(db, code), np.frombuffer(joined, "<i8")[::2])
        items = pd.unique(holders)
        query = "SELECT id, replaced FROM items WHERE id IN (SELECT value FROM json_each(?))"
        rows = db.execute(f"{query} ORDER BY id", (_json(items),)).fetchall()
        latest = {item: self._latest.get(item) or self._read(db, item)[0] for item, _ in rows}
        self._latest.clear()
        if sum(len(part.entries) for part in latest.values()) > 2 * len(keys):
            self._latest.update(latest)  # the rest may be of other nodes that call one function
        is_whole = len(rows) == len(items) and not any(replaced for _, replaced in rows)
        if is_whole and (ordered := _in_order(joined, map(latest.__getitem__, items.tolist()))):
            return ordered
        parts = {item: _without(latest[item].by_key, replaced) for item, replaced in rows}
        sought = map(parts.get, holders.tolist(), repeat({}))
        found: list[Any] = list(map(dict.get, sought, keys))
        if found.count(None) > np.count_nonzero(holders == 0):  # keys may begin alike
            every = dict(chain.from_iterable(map(dict.items, parts.values())))
            return list(map(every.get, keys))
        return found

    def around(self, db: Connection, code: int, key: bytes) -> dict[bytes, Any]:
        """Give the live entries of the segment that may have a key."""
        (item,) = _holders(db, code, self.roster(db, code), _prefixes([key])).tolist()
        rows = db.execute("SELECT replaced FROM items WHERE id = ?", (item,)).fetchall()
        return _without(self._entries(db, item), rows[0][0]) if rows else {}

    def _read(self, db: Connection, item: int) -> tuple[Contents, int]:
        self.used.add(item)
        rows = db.execute("SELECT checksum, blob FROM blobs WHERE id = ?", (item,)).fetchall()
        contents = unseal(*rows[0]) if rows else None
        if type(contents) is not tuple:
            self.damaged.add(item)
            return Contents(b"", []), 0
        return Contents(*contents), len(rows[0][1])

    def _entries(self, db: Connection, item: int) -> dict[bytes, Any]:
        """Give a segment's entries, and keep them for the keys that follow."""
        if item in self.decoded:
            return self.decoded[item][0]
        contents, size = self._read(db, item)
        entries = contents.by_key
        self._held = self._held * bool(self.decoded) + size + 200
        self.decoded[item] = entries, size + 200
        while self._held > _DECODED_BYTES and len(self.decoded) > 1:
            self._held -= self.decoded.pop(next(iter(self.decoded)))[1]
        return entries


def _without(entries: dict[bytes, Any], replaced: bytes) -> dict[bytes, Any]:
    if replaced:
        entries = entries.copy()
        for at in range(0, len(replaced), _KEY):
            entries.pop(replaced[at : at + _KEY], None)
    return entries
