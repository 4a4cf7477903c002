"""The cache's store: entries, files and records on disk, shared by threads and processes.

Whatever goes wrong on disk is a miss. Only `info` and `clear` raise for it.
"""

import contextlib
import os
import pickle
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from sqlite3 import Connection
from typing import Any, TypeVar

from jupyflow.cache import eviction, folders, segments
from jupyflow.cache.database import NEARLY_FULL, TAKEN, Database
from jupyflow.cache.folders import default_folder
from jupyflow.data.errors import JupyflowError

__all__ = ["Info", "Store", "default_folder"]

T = TypeVar("T")

_FEW_MISSES = 20
_RECORD_WORTH = 1e-6  # seconds a byte: like an entry of a quick step
_LEAST_SECONDS = 1e-6  # so that age still ranks work that took no time


@dataclass(frozen=True)
class Info:
    """Where the cache is and how much it holds. `size` and `limit` are in bytes."""

    folder: Path
    entries: int
    size: int
    limit: int

    def __repr__(self) -> str:
        entries = f"{self.entries:,} {'entry' if self.entries == 1 else 'entries'}"
        return f"Cache in {self.folder}: {entries}, {_bytes(self.size)} of {_bytes(self.limit)}"


def _bytes(size: float) -> str:
    for unit in ("B", "kB", "MB", "GB"):
        if size < 999.5:
            return f"{size:.3g} {unit}"
        size /= 1000
    return f"{size:.3g} TB"


class Store:
    """Entries by code and key, the files that they mention, and records by name."""

    def __init__(self, folder: Path, limit: int | None = None) -> None:
        self.folder = Path(folder).absolute()
        self.limit = eviction.configured_limit() if limit is None else limit
        self._database = Database(self.folder)
        self._finder = segments.Finder(self._database)
        self._fetched: set[str] = set()
        self._refusal: str | None = None

    def __reduce__(self) -> tuple[Any, ...]:
        return Store, (self.folder, self.limit)

    @property
    def trouble(self) -> str | None:
        """Why it cannot store now."""
        return self._refusal or self._database.trouble

    def knows(self, code: bytes) -> bool:
        """Say whether there is any entry under a code."""
        query = "SELECT 1 FROM items WHERE code = ? LIMIT 1"
        return bool(self._database.read(_rows, query, segments.number(code)))

    def find(self, code: bytes, keys: Sequence[bytes]) -> list[Any | None]:
        """Give the newest entry for each key, or None. Entries are shared: do not change them."""
        return self._search(self._finder.find, code, keys) or [None] * len(keys)

    def searcher(self, code: bytes) -> Callable[[bytes], Any | None]:
        """Give a function that finds one entry after another, for the life of one run.

        It remembers the segment of its last hit. After some misses it reads which keys there are,
        and then needs no query to miss.
        """
        near: dict[bytes, Any] = {}
        screen, misses = None, 0

        def search(key: bytes) -> Any | None:
            nonlocal near, screen, misses
            if key not in near and (screen is None or screen(key)):
                near = self._search(self._finder.around, code, key) or near
                misses += key not in near
                if misses == _FEW_MISSES and screen is None:
                    screen, misses = self._search(self._finder.screen, code), misses + 1
            return near.get(key)

        return search

    def _search(self, how: Callable[..., T], code: bytes, *arguments: Any) -> T | None:
        found = self._database.read(how, segments.number(code), *arguments)
        if self._finder.damaged:
            self._database.write(segments.drop, _drained(self._finder.damaged))
        return found

    def add(
        self,
        entries: Mapping[bytes, tuple[list[bytes], list[Any]]],
        files: Sequence[str],
        seconds: float,
    ) -> None:
        """Store entries and the files that they mention, which together save `seconds`."""
        parts = list(segments.divide(entries))
        if (parts or files) and self._make_room():
            sizes = self._take(files)
            if not self._commit(_insert, self._finder, parts, sizes, max(seconds, _LEAST_SECONDS)):
                self._release(list(sizes))

    def fetch(self, name: str, into: str) -> str | None:
        """Give a stored file a path in another folder, where it outlives eviction."""
        target = os.path.join(into, name)
        self._fetched.add(name)
        if not os.path.exists(target):
            try:
                folders.share(os.path.join(self._database.files, name), target)
            except OSError:
                return None
        return target

    def discard(self, name: str) -> None:
        """Remove a damaged file."""
        self._database.write(_rows, "DELETE FROM items WHERE file = ?", name)
        folders.remove(self._database.files / name)

    def has_room(self, size: int) -> bool:
        """Say whether a file of this size is worth writing."""
        free, reserve = eviction.disk_room(self.folder)
        return size <= self.limit // 2 and free - size >= reserve // 2

    def forget(self, code: bytes) -> None:
        """Drop all entries under a code."""
        self._database.write(_forget, segments.number(code))

    def recall(self, names: Sequence[str]) -> dict[str, Any]:
        """Give the records that there are under these names."""
        return self._database.read(self._recall, names) or {}

    def remember(self, records: Mapping[str, Any]) -> None:
        """Store records, in place of any under the same names."""
        blobs = {_label(name): pickle.dumps((record,), 5) for name, record in records.items()}
        if blobs and self._make_room():
            self._commit(_remember, blobs)

    def close(self) -> None:
        """Note what was used, and let go of the database. Any later call opens it again."""
        if self._finder.used or self._fetched:
            self._database.write(self._note_uses)
        self._database.close()

    def info(self) -> Info:
        """Count what is stored."""
        rows = None
        if self._database.home.exists():
            rows = self._database.read(_rows, "SELECT total(live) FROM items")
            self.close()
        entries = int(rows[0][0]) if rows else 0
        return Info(self.folder, entries, folders.size_of(self._database.root), self.limit)

    def clear(self) -> None:
        """Remove everything that the store made."""
        database = self._database
        if not database.root.exists():
            return
        # Emptied first, since a process that has the database open keeps it on the disk.
        emptied = database.write(_empty)
        if database.trouble == TAKEN:
            raise JupyflowError(f"Cannot clear the cache in {self.folder}: {TAKEN}.")
        database.read(eviction.fold_log)
        try:
            folders.claim(database.root)
            folders.remove(database.files)
            database.abandon()
        except OSError as error:
            if not emptied:
                why = database.trouble or error.strerror
                raise JupyflowError(f"Cannot clear the cache in {self.folder}: {why}.") from error
        for path in set(database.root.iterdir()) - {database.home}:
            folders.remove(path)

    def _make_room(self) -> bool:
        """Evict if the disk is nearly full, and say whether storing may go on."""
        free, reserve = eviction.disk_room(self.folder)
        if free < reserve:
            size = self._database.read(eviction.size) or 0
            # The most useful little stays: giving it up would not save the disk.
            if size > (target := max(size + free - reserve, reserve // 20)):
                self._shrink(target)
                free, reserve = eviction.disk_room(self.folder)
        self._refusal = NEARLY_FULL if free < reserve // 2 else None
        return self._refusal is None

    def _take(self, files: Sequence[str]) -> dict[str, int]:
        """Link files in, outside any transaction since a copy may be slow. Give their sizes."""
        sizes: dict[str, int] = {}
        if files and self._database.write(self._prepare) is not None:
            for path in files:
                with contextlib.suppress(OSError):
                    name, size = os.path.basename(path), os.stat(path).st_size
                    if size <= self.limit:
                        target = os.path.join(self._database.files, name)
                        folders.share(path, target)
                        sizes[name] = size
                        os.chmod(target, 0o600)
        return sizes

    def _prepare(self, _: Connection) -> bool:
        """As a write, this runs only in a store that is sound and can take files."""
        self._database.files.mkdir(0o700, exist_ok=True)
        return True

    def _release(self, names: list[str]) -> None:
        """Remove the files of a commit that failed, but for those of an earlier one."""
        for name in names:
            if not self._database.read(_rows, "SELECT 1 FROM items WHERE file = ?", name):
                folders.remove(self._database.files / name)

    def _commit(self, work: Callable[..., None], *arguments: Any) -> bool:
        def measured(db: Connection) -> int:
            work(db, *arguments)
            eviction.sweep(db, self._database)
            return eviction.size(db)

        size = self._database.write(measured)
        if size is not None and size > self.limit:
            self._shrink(self.limit)
        return size is not None

    def _shrink(self, target: int) -> None:
        self._database.write(self._note_uses)
        eviction.shrink(self._database, target)

    def _note_uses(self, db: Connection) -> None:
        now = time.time()
        for column, used in ("id", _drained(self._finder.used)), ("file", _drained(self._fetched)):
            db.executemany(
                f"UPDATE items SET used = ? WHERE {column} = ?", [(now, u) for u in used]
            )

    def _recall(self, db: Connection, names: Sequence[str]) -> dict[str, Any]:
        query = "SELECT id, checksum, blob FROM items JOIN blobs USING (id) WHERE record = ?"
        found = {}
        for name in names:
            for item, checksum, blob in _rows(db, query, _label(name)):
                if boxed := segments.unseal(checksum, blob, _label(name)):
                    found[name] = boxed[0]
                    self._finder.used.add(item)
        return found


def _rows(db: Connection, query: str, *arguments: Any) -> list[Any]:
    return db.execute(query, arguments).fetchall()


def _drained(items: set[Any]) -> list[Any]:
    """Empty a set that other threads may be adding to."""
    taken = list(items)
    items.difference_update(taken)
    return taken


def _label(name: str) -> bytes:
    return name.encode(errors="surrogatepass")


def _insert(
    db: Connection,
    finder: segments.Finder,
    parts: list[segments.Segment],
    files: dict[str, int],
    seconds: float,
) -> None:
    now, size = time.time(), sum(part.size for part in parts)
    rosters = {code: finder.roster(db, code) for code in {part.code for part in parts}}
    for part in parts:
        segments.insert(db, part, rosters[part.code], seconds / size, now)
    worth = seconds / (size + sum(files.values()) + 1)
    db.executemany(
        "INSERT OR IGNORE INTO items (file, size, worth, used) VALUES (?, ?, ?, ?)",
        [(name, taken, worth, now) for name, taken in files.items()],
    )


def _remember(db: Connection, blobs: dict[bytes, bytes]) -> None:
    for label, blob in blobs.items():
        db.execute("DELETE FROM items WHERE record = ?", (label,))
        item = db.execute(
            "INSERT INTO items (record, size, worth, used) VALUES (?, ?, ?, ?)",
            (label, len(blob) + 2 * len(label), _RECORD_WORTH, time.time()),
        ).lastrowid
        segments.seal(db, item, blob, label)


def _forget(db: Connection, code: int) -> None:
    for table in "places", "items":
        db.execute(f"DELETE FROM {table} WHERE code = ?", (code,))


def _empty(db: Connection) -> bool:
    for table in "places", "blobs", "items":
        db.execute(f"DELETE FROM {table}")
    return True
