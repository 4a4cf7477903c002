"""The store's SQLite database, opened on demand and replaced when it is damaged.

The database and the files that it lists share one folder, which is built aside and renamed into
place, and renamed away before it is removed. So no process meets half a store, and a new database
never meets an old one's log. Nothing is synced to disk: every blob has a checksum.
"""

import contextlib
import errno
import os
import sqlite3
import threading
import time
import weakref
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

from jupyflow.cache import folders
from jupyflow.cache.leases import Lease, TakenError

T = TypeVar("T")

READ_ONLY = "the cache folder is read-only"
NEARLY_FULL = "the disk is nearly full"
BUSY = "another process is holding the cache"
TAKEN = "another computer is using the cache folder"
_DAMAGED = "the cache is damaged"

# An item is a segment of entries (it has a code), a file or a record: the unit of eviction.
_SCHEMA = """
PRAGMA synchronous = OFF;
PRAGMA auto_vacuum = FULL;
BEGIN;
CREATE TABLE items (
    id INTEGER PRIMARY KEY AUTOINCREMENT, code INTEGER, file TEXT, record BLOB,
    size INTEGER NOT NULL,
    worth REAL NOT NULL,                 -- seconds saved for each byte
    used REAL NOT NULL,
    live INTEGER NOT NULL DEFAULT 0,     -- entries that no later segment has replaced
    replaced BLOB NOT NULL DEFAULT x''   -- the keys of the others
);
CREATE INDEX codes ON items (code) WHERE code IS NOT NULL;
CREATE UNIQUE INDEX files ON items (file) WHERE file IS NOT NULL;
CREATE UNIQUE INDEX records ON items (record) WHERE record IS NOT NULL;
CREATE TABLE blobs (id INTEGER PRIMARY KEY, checksum BLOB, blob BLOB);
CREATE TABLE places (code INTEGER, key INTEGER, id INTEGER, PRIMARY KEY (code, key)) WITHOUT ROWID;
CREATE TABLE lists (id INTEGER PRIMARY KEY, code INTEGER, prefixes BLOB);
CREATE INDEX listed ON lists (code);
CREATE TABLE totals (file_bytes INTEGER NOT NULL, swept REAL NOT NULL);
INSERT INTO totals VALUES (0, 0);
CREATE TRIGGER added AFTER INSERT ON items WHEN new.file IS NOT NULL BEGIN
    UPDATE totals SET file_bytes = file_bytes + new.size;
END;
CREATE TRIGGER dropped AFTER DELETE ON items BEGIN
    UPDATE totals SET file_bytes = file_bytes - old.size WHERE old.file IS NOT NULL;
    DELETE FROM blobs WHERE id = old.id;
    DELETE FROM lists WHERE id = old.id;
END;
COMMIT;
PRAGMA journal_mode = WAL;
"""
_SETTINGS = """
PRAGMA synchronous = OFF;
PRAGMA secure_delete = OFF;
PRAGMA temp_store = MEMORY;
PRAGMA cache_size = -32000;
PRAGMA journal_size_limit = 4200000;
"""
_PATIENCE = 2.0  # seconds that a writer waits for another
_TRUST = 0.05  # seconds for which a reader takes the files to be the ones that it opened
# SQLite does not notice all damage: a cell can also come back as the wrong type, or not at all.
_FAULTS = (sqlite3.Error, OSError, TypeError, ValueError, LookupError, MemoryError)

_lock = threading.RLock()
_databases: "weakref.WeakSet[Database]" = weakref.WeakSet()


class Database:
    """One connection, which threads take in turn."""

    def __init__(self, folder: Path) -> None:
        self.root = folder / "jupyflow-store-1"
        self.home = self.root / "current"
        self.files = self.home / "files"
        self.trouble: str | None = None
        self.decoded: dict[int, Any] = {}  # by item, whose ids hold only for this connection
        self.latest: dict[int, Any] = {}  # likewise
        self.rosters: dict[int, Any] = {}  # by code
        self._path = str(self.home / "index.db")
        self._connection: sqlite3.Connection | None = None
        self._lease: Lease | None = None
        self._opened: tuple[int | None, ...] = ()
        self._checked = 0.0
        self._resting_until = 0.0  # readers do not try again and again to open what will not open
        self._frozen: str | None = None  # why the connection can only read

    def read(self, work: Callable[..., T], *arguments: Any) -> T | None:
        """Call `work` with the connection. A fault gives None."""
        return self._attempt(work, arguments, writing=False)

    def write(self, work: Callable[..., T], *arguments: Any) -> T | None:
        """Call `work` with the connection, in a transaction. A fault gives None."""
        return self._attempt(work, arguments, writing=True)

    def close(self) -> None:
        with _lock:
            connection, self._connection = self._connection, None
            self.decoded.clear()
            self.latest.clear()
            self.rosters.clear()
            self._resting_until = 0.0
            if connection is not None:
                connection.close()
            self._end_lease()

    def __del__(self) -> None:
        if self._connection is not None:
            self._connection.close()
        self._end_lease()

    def _end_lease(self) -> None:
        lease, self._lease = self._lease, None
        if lease is not None:
            lease.end()

    def abandon(self) -> None:
        """Remove the database and its files. Whoever has it open moves on to the next one."""
        self.close()
        spare = folders.spare_name(self.home)
        with contextlib.suppress(FileNotFoundError):
            self.home.rename(spare)
        folders.remove(spare)

    def _attempt(self, work: Callable[..., T], arguments: Any, writing: bool) -> T | None:
        with _lock:
            if not (writing or self._connection) and time.monotonic() < self._resting_until:
                return None
            for _ in range(3):
                try:
                    connection = self._connect(writing)
                    if not writing:
                        return work(connection, *arguments)
                    return None if self._frozen else self._commit(connection, work, arguments)
                except _FAULTS as error:
                    if not self._mend(error):
                        break
            self._resting_until = time.monotonic() + _TRUST
            return None

    def _commit(self, connection: sqlite3.Connection, work: Callable[..., T], arguments: Any) -> T:
        # A process that has been suspended with the lock must not cost a long wait at each write.
        patience = 0.02 if self.trouble == BUSY else _PATIENCE
        connection.execute(f"PRAGMA busy_timeout = {patience * 1000:.0f}")
        with connection:
            connection.execute("BEGIN IMMEDIATE")
            result = work(connection, *arguments)
        self.trouble = None
        return result

    def _connect(self, writing: bool) -> sqlite3.Connection:
        now = time.monotonic()
        if self._connection is not None and (writing or now > self._checked + _TRUST):
            self._checked = now
            if self._identity() != self._opened or (writing and self._frozen):
                self.close()
        return self._connection or self._open()

    def _identity(self) -> tuple[int | None, ...]:
        return tuple(_inode(self._path + suffix) for suffix in ("", "-wal", "-shm"))

    def _open(self) -> sqlite3.Connection:
        self._opened, self._frozen = (), None
        folders.claim(self.root)
        self._lease = self._lease or Lease(self.root)
        _databases.add(self)
        if not self.home.exists():
            self._build()
        self._opened = self._identity()
        try:
            if any(_read_only(path) for path in (self.home, self._path)):
                raise PermissionError
            connection = _connected(self._path, "mode=rw")
        except _FAULTS as error:
            if (reason := _reason(error)) not in (READ_ONLY, NEARLY_FULL):
                raise
            self.trouble = self._frozen = reason
            connection = _connected(self._path, "immutable=1")  # which needs no log
        self._opened = (self._opened[0], *self._identity()[1:])
        self._connection = connection
        return connection

    def _build(self) -> None:
        spare = folders.spare_name(self.home)
        try:
            spare.mkdir(0o700)
            (spare / "files").mkdir(0o700)
            folders.create(spare / "index.db")
            with contextlib.closing(sqlite3.connect(spare / "index.db")) as connection:
                connection.executescript(_SCHEMA)
            spare.rename(self.home)
        except OSError:
            if not self.home.exists():  # or else another process was first
                raise
        finally:
            folders.remove(spare)

    def _mend(self, error: BaseException) -> bool:
        """Deal with a fault, and say whether to try again."""
        reason = _reason(error)
        moved = bool(self._opened) and self._opened[0] != _inode(self._path)
        if moved or isinstance(error, FileNotFoundError):
            self.close()
            return True
        if reason != _DAMAGED or self._frozen:
            self.trouble = self._frozen or reason
            return False
        try:
            self.abandon()
        except OSError as refusal:
            self.trouble = _reason(refusal)
            return False
        return True


def _connected(path: str, mode: str) -> sqlite3.Connection:
    # SQLite would report a process that is out of descriptors as it does a missing database.
    os.close(os.open(os.devnull, os.O_RDONLY))
    uri = f"{Path(path).as_uri()}?{mode}"
    connection = sqlite3.connect(
        uri, timeout=_PATIENCE, isolation_level=None, check_same_thread=False, uri=True
    )
    try:
        connection.executescript(_SETTINGS + "SELECT * FROM totals;")
    except BaseException:
        connection.close()
        raise
    return connection


def _inode(path: str) -> int | None:
    try:
        return os.stat(path).st_ino
    except OSError:
        return None


def _read_only(path: Path | str) -> bool:
    return not os.access(path, os.W_OK) and os.path.exists(path)


def _reason(error: BaseException) -> str:
    if isinstance(error, folders.ForeignFolderError):
        return "the cache folder belongs to another user"
    if isinstance(error, TakenError):
        return TAKEN
    if isinstance(error, OSError):
        if isinstance(error, PermissionError) or error.errno == errno.EROFS:
            return READ_ONLY
        if error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
            return NEARLY_FULL
        return f"the cache folder cannot be used ({error.strerror})"
    name = getattr(error, "sqlite_errorname", "").removeprefix("SQLITE_")
    if name in ("FULL", "IOERR_WRITE", "IOERR_SHMSIZE", "IOERR_SHMOPEN", "IOERR_TRUNCATE"):
        return NEARLY_FULL
    if name.startswith(("BUSY", "LOCKED", "PROTOCOL")):
        return BUSY
    return _DAMAGED


def _before_fork() -> None:
    """Close every connection: a child that so much as closed one could damage the database."""
    _lock.acquire()
    for database in list(_databases):
        database.close()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(
        before=_before_fork, after_in_parent=_lock.release, after_in_child=_lock.release
    )
