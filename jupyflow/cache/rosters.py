"""The keys of one code's large segments, sorted in memory.

Quick steps come by the thousand, and putting each into a large index on disk would cost more than
the step. So a large segment stores its keys as one list, and a reader sorts those lists for itself,
at about ten nanoseconds a key. A process keeps the largest of these from run to run.
"""

import struct
from bisect import bisect_left
from collections.abc import Callable, Iterable
from sqlite3 import Connection
from typing import Any

import numpy as np
from numpy.typing import NDArray

_PLACE = (1 << 24) - 1  # the low bits of a number say which segment has its key
_WORTH_KEEPING, _MOST_KEPT = 50_000, 4_000_000  # keys
_prefix = struct.Struct("<q").unpack_from


class Roster:
    def __init__(self, folder: str, code: int) -> None:
        self._place, self._code = (folder, code), code
        self._items: list[int] = []
        self._runs: list[NDArray[np.int64]] = []  # each sorted, and far shorter than the one before
        self._last = b""  # the list of the last item

    def __len__(self) -> int:
        return sum(map(len, self._runs))

    def fits(self, db: Connection) -> bool:
        """Tell whether a database has the segments that it knows, and none between them."""
        query = "SELECT id FROM lists WHERE code = ? AND id <= ? ORDER BY id"
        items = [item for (item,) in db.execute(query, (self._code, self._items[-1]))]
        last = db.execute("SELECT prefixes FROM lists WHERE id = ?", self._items[-1:]).fetchall()
        return items == self._items and last == [(self._last,)]

    def refresh(self, db: Connection) -> "Roster":
        """Take in the segments that have been stored since the last time."""
        query = "SELECT id, prefixes FROM lists WHERE code = ? AND id > ? ORDER BY id"
        rows = db.execute(query, (self._code, (0, *self._items[-1:])[-1])).fetchall()
        if rows:
            places = np.arange(len(self._items), len(self._items) + len(rows))
            run = np.frombuffer(b"".join(blob for _, blob in rows), "<i8") & ~_PLACE
            run |= np.repeat(places, [len(blob) // 8 for _, blob in rows])
            runs = list(self._runs)
            while runs and len(runs[-1]) < 4 * len(run):
                run = np.concatenate([runs.pop(), run])
            run.sort()
            self._items += [item for item, _ in rows]
            self._runs, self._last = [*runs, run], rows[-1][1]
            _keep(self._place, self)
        return self

    def newest(self, prefixes: NDArray[np.int64]) -> NDArray[np.int64]:
        """Give the last segment that may have each key, or 0."""
        places, order = np.full(len(prefixes), -1), np.argsort(prefixes)
        for run in self._runs:
            found = np.empty_like(prefixes)  # searching in order is several times as fast
            found[order] = run[np.searchsorted(run, prefixes[order] | _PLACE, "right") - 1]
            same = (found ^ prefixes) & ~_PLACE == 0
            places = np.maximum(places, np.where(same, found & _PLACE, -1))
        items: NDArray[np.int64] = np.array([*self._items, 0])[places]
        return items

    def screen(self, more: Iterable[int]) -> Callable[[bytes], bool]:
        """Give a quick test that all these keys and some more prefixes pass, and few others."""
        runs = [*self._runs, np.sort(np.fromiter(more, np.int64))]
        bits = min((sum(map(len, runs)) * 16 + 64).bit_length(), 27)
        marks, shift = np.zeros(1 << bits, bool), 64 - bits
        for run in runs:
            marks[run >> shift] = True  # a negative one counts from the end
        view: Any = marks.data
        views: list[Any] = [run.data for run in runs]

        def may_have(key: bytes) -> bool:
            if not view[(prefix := _prefix(key)[0]) >> shift]:
                return False
            low = prefix & ~_PLACE
            for run in views:
                if (at := bisect_left(run, low)) < len(run) and run[at] & ~_PLACE == low:
                    return True
            return False

        return may_have


_kept: dict[tuple[str, int], Roster] = {}  # oldest first; used only under the databases' lock


def roster_of(db: Connection, folder: str, code: int) -> Roster:
    """Give the roster that an earlier run left, if it still holds, or an empty one."""
    kept = _kept.get((folder, code))
    return kept if kept is not None and kept.fits(db) else Roster(folder, code)


def _keep(place: tuple[str, int], roster: Roster) -> None:
    _kept.pop(place, None)
    if len(roster) >= _WORTH_KEEPING:
        _kept[place] = roster
        while sum(map(len, _kept.values())) > _MOST_KEPT:
            del _kept[next(iter(_kept))]
