"""Entries in the database: pickled a segment at a time, and indexed by their keys' first bytes.

Steps that were stored together tend to be asked for together. So a bulk search looks up a sample
of its keys, and finds most of the others in the segments that those lead to.
"""

import gc
import json
import pickle
import struct
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from sqlite3 import Connection
from typing import Any

import numpy as np
import xxhash

_LENGTH = 1024  # entries in a segment
_KEY = 16
_PLACE = 30  # bytes of index for an entry
_DECODED_BYTES = 8_000_000
_prefix = struct.Struct("<q").unpack_from

Decoded = dict[int, tuple[dict[bytes, Any], int]]  # a segment's entries, and their pickled size


@dataclass(frozen=True, slots=True)
class Segment:
    code: int
    keys: list[bytes]
    prefixes: str
    blob: bytes

    @property
    def size(self) -> int:
        return len(self.blob) + _PLACE * len(self.keys)


def number(code: bytes) -> int:
    found: int = _prefix(code)[0]
    return found


def _prefixes(keys: Sequence[bytes]) -> str:
    """Give keys as SQLite takes many at once, in the order of its index."""
    return json.dumps(np.sort(np.frombuffer(b"".join(keys), "<i8")[::2]).tolist())


def divide(entries: Mapping[bytes, tuple[list[bytes], list[Any]]]) -> Iterator[Segment]:
    for code, (keys, values) in entries.items():
        for at in range(0, len(keys), _LENGTH):
            part = dict(zip(keys[at : at + _LENGTH], values[at : at + _LENGTH], strict=True))
            unique = list(part)
            yield Segment(number(code), unique, _prefixes(unique), pickle.dumps(part, 5))


def seal(db: Connection, item: int | None, blob: bytes, label: bytes = b"") -> None:
    """Store an item's pickle, with a checksum that also covers what it is stored as."""
    db.execute("INSERT INTO blobs VALUES (?, ?, ?)", (item, _checksum(blob, label), blob))


def unseal(checksum: bytes, blob: bytes, label: bytes = b"") -> Any:
    """Give what was stored, or None if it is damaged or mentions a class that is gone."""
    collecting = gc.isenabled()
    gc.disable()  # it would scan the new tuples again and again
    try:
        return pickle.loads(blob) if _checksum(blob, label) == checksum else None
    except Exception:
        return None
    finally:
        if collecting:
            gc.enable()


def _checksum(blob: bytes, label: bytes) -> bytes:
    return xxhash.xxh3_64_digest(blob, xxhash.xxh3_64_intdigest(label))


def insert(db: Connection, segment: Segment, worth: float, now: float) -> None:
    item = db.execute(
        "INSERT INTO items (code, size, worth, used, live) VALUES (?, ?, ?, ?, ?)",
        (segment.code, segment.size, worth, now, len(segment.keys)),
    ).lastrowid
    seal(db, item, segment.blob)
    fill = "INTO places SELECT ?, value, ? FROM json_each(?)"
    arguments = segment.code, item, segment.prefixes
    if db.execute(f"INSERT OR IGNORE {fill}", arguments).rowcount < len(segment.keys):
        _retire(db, segment, item)
        db.execute(f"INSERT OR REPLACE {fill}", arguments)


def _retire(db: Connection, segment: Segment, item: int | None) -> None:
    """Mark older entries under a segment's keys, so that they stay dead even if it is evicted."""
    whole = {number(key): key for key in segment.keys}
    older: dict[int, list[bytes]] = {}
    for prefix, other in db.execute(
        "SELECT places.key, places.id FROM json_each(?) CROSS JOIN places"
        " ON code = ? AND places.key = value WHERE places.id != ?",
        (segment.prefixes, segment.code, item),
    ).fetchall():
        older.setdefault(other, []).append(whole[prefix])
    for other, keys in older.items():
        for (replaced,) in db.execute(
            "SELECT replaced FROM items WHERE id = ?", (other,)
        ).fetchall():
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

    def __init__(self, decoded: Decoded) -> None:
        self.decoded = decoded
        self.used: set[int] = set()
        self.damaged: set[int] = set()
        self._held = 0

    def one(self, db: Connection, code: int, key: bytes) -> list[Any]:
        query = "SELECT id FROM places WHERE code = ? AND key = ?"
        for (item,) in db.execute(query, (code, number(key))).fetchall():
            return [self._entries(db, item).get(key)]
        return [None]

    def many(self, db: Connection, code: int, keys: Sequence[bytes]) -> list[Any]:
        found: dict[bytes, Any] = {}
        missing = keys
        for stride in (256, 16, 1):
            for item, replaced in db.execute(
                "SELECT id, replaced FROM items WHERE id IN (SELECT places.id FROM json_each(?)"
                " CROSS JOIN places ON code = ? AND places.key = value)",
                (_prefixes([*missing[::stride], *missing[-1:]]), code),
            ).fetchall():
                found.update(_without(self._entries(db, item), replaced))
            entries = list(map(found.get, keys))
            if None not in entries:
                break
            missing = [key for key, entry in zip(keys, entries, strict=True) if entry is None]
        return entries

    def _entries(self, db: Connection, item: int) -> dict[bytes, Any]:
        self.used.add(item)
        if (known := self.decoded.get(item)) is not None:
            return known[0]
        rows = db.execute("SELECT checksum, blob FROM blobs WHERE id = ?", (item,)).fetchall()
        entries = unseal(*rows[0]) if rows else None
        if type(entries) is not dict:
            self.damaged.add(item)
            return {}
        if not self.decoded:
            self._held = 0
        self.decoded[item] = entries, len(rows[0][1]) + 200
        self._held += self.decoded[item][1]
        while self._held > _DECODED_BYTES and len(self.decoded) > 1:
            self._held -= self.decoded.pop(next(iter(self.decoded)))[1]
        return entries


def _without(entries: dict[bytes, Any], replaced: bytes) -> dict[bytes, Any]:
    if replaced:
        entries = entries.copy()
        for at in range(0, len(replaced), _KEY):
            entries.pop(replaced[at : at + _KEY], None)
    return entries
