"""What keeps the store within its limit and the disk from filling up.

The least useful item goes first: the one that saves the fewest seconds for each byte, divided by
the time for which it has lain unused. A file's seconds are spread over all the bytes of its
commit and an entry's over those of the entries alone, so files go before their entries.
"""

import contextlib
import os
import shutil
import time
from pathlib import Path
from sqlite3 import Connection

from jupyflow.cache import folders, segments
from jupyflow.cache.database import Database
from jupyflow.data.sizes import configured_size

_FRESH = 600  # seconds within which all uses count about the same
_SWEEP_EVERY = 3600
_ABANDONED = 600  # seconds after which an unlisted file's writer is taken for dead
_BATCH = 100_000  # entries evicted in one transaction, since other writers wait for it


def configured_limit() -> int:
    return configured_size("JUPYFLOW_CACHE_SIZE", "10 GB")


def disk_room(folder: Path) -> tuple[int, int]:
    """Give the free bytes on a folder's disk, and how many the store tries to leave free."""
    try:
        usage = shutil.disk_usage(folder)
    except OSError:
        return disk_room(folder.parent) if folder != folder.parent else (0, 0)
    return usage.free, min(usage.total // 10, 2_000_000_000)


def size(db: Connection) -> int:
    """Give the bytes of the files and of the database, once its log is folded in."""
    pages, page, files = (
        db.execute(query).fetchall()[0][0]
        for query in ("PRAGMA page_count", "PRAGMA page_size", "SELECT file_bytes FROM totals")
    )
    return int(pages * page + files)


def shrink(database: Database, target: int) -> None:
    """Evict down to a size, and a little further so that it is not needed again at once."""
    target -= min(target // 10, 50_000_000)
    while chosen := database.read(_least_useful, target):
        # The files go first, since on a full disk the commit needs their room.
        for file in filter(None, chosen.values()):
            folders.remove(database.files / file)
        if not database.write(segments.drop, chosen):
            break
    database.read(fold_log)


def fold_log(db: Connection) -> None:
    """Give freed pages back to the disk, unless that means waiting for someone."""
    db.executescript("PRAGMA busy_timeout = 50; PRAGMA wal_checkpoint(TRUNCATE);")


def _least_useful(db: Connection, target: int) -> dict[int, str | None]:
    """Choose the next items to evict, and give each one's file if it is one."""
    excess, entries, chosen = size(db) - target, 0, dict[int, str | None]()
    if excess <= 0:
        return chosen
    for item, file, taken, live in db.execute(
        "SELECT id, file, size, live FROM items"
        " ORDER BY worth / (abs(? - used) + ?), id LIMIT 2000",
        (time.time(), _FRESH),
    ).fetchall():
        chosen[item] = file and Path(file).name
        excess, entries = excess - taken, entries + live
        if excess <= 0 or entries >= _BATCH:
            break
    return chosen


def sweep(db: Connection, database: Database) -> None:
    """Now and then, remove what killed writers have left behind, and recount the files."""
    now = time.time()
    due = "UPDATE totals SET swept = ? WHERE abs(? - swept) > ?"
    if db.execute(due, (now, now, _SWEEP_EVERY)).rowcount:
        db.execute(  # a count that damage had changed would otherwise stay wrong
            "UPDATE totals SET file_bytes = (SELECT total(size) FROM items WHERE file IS NOT NULL)"
        )
        listed = {file for (file,) in db.execute("SELECT file FROM items WHERE file IS NOT NULL")}
        for folder, kept in (database.files, listed), (database.root, {database.home.name}):
            with contextlib.suppress(OSError):
                for name in set(os.listdir(folder)) - kept:
                    if now - (folder / name).lstat().st_ctime > _ABANDONED:
                        folders.remove(folder / name)
