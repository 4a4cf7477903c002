"""Putting steps' values in the form that entries hold, and in files that the store can take."""

import contextlib
import os
from typing import Any

from jupyflow.cache.entries import ABSENT, INLINE, Divided, Names, Shelved, checksum
from jupyflow.cache.store import Store
from jupyflow.data.copying import SMALL, is_flat
from jupyflow.data.packing import Packed, Pickled, Shared, ValueFile, pickled
from jupyflow.data.rows import Rows
from jupyflow.engine.batch import Parts
from jupyflow.engine.scratch import LARGE, Packer, weight


class Shelver:
    """Shelves the values of one task."""

    def __init__(self, store: Store, packer: Packer, names: Names) -> None:
        self._store, self._packer, self._names = store, packer, names
        self._files: dict[str, ValueFile] = {}
        self._spare: list[str] = []  # files that only the store needs

    def shelved(self, held: Any, worth: float, ready: bool) -> Any:
        """Give what an entry holds for a value, or ABSENT for a large one of over `worth` bytes.

        One that is `ready` has been through the packer.
        """
        try:
            if type(held) is Parts:
                pieces = [self._shelve(piece, worth, True) for piece in held.values]
                return Divided(held.split, pieces, held.traces)
            return self._shelve(held, worth, ready)
        except Exception:  # it cannot be pickled, or the disk is full
            return ABSENT

    def files(self) -> list[str]:
        """Finish the files of the values so far."""
        if self._files:
            self._packer.close()
        return list(self._files)

    def release(self) -> None:
        """Let go of those files, once the store has had its chance to take them."""
        for path in self._spare:
            with contextlib.suppress(OSError):
                os.unlink(path)
        self._files, self._spare = {}, []

    def _shelve(self, held: Any, worth: float, ready: bool) -> Any:
        kind = type(held)
        if kind in SMALL:
            return held
        if kind is Shared or kind is Rows:
            return ABSENT
        if _is_plain(held, ready):
            return held if ready or kind is str or kind is tuple else held.copy()
        if kind is Packed and isinstance(held.source, ValueFile):
            return self._in_file(held, checksum(held.blocks()))
        return self._from_pickle(held.unpacked() if kind is Packed else pickled(held), worth)

    def _from_pickle(self, made: Pickled, worth: float) -> Any:
        size = made.size
        if size <= INLINE:
            code = tuple(map(self._names.stored, made.code))
            return Shelved(tuple(map(len, made.parts)), code, b"".join(made.chunks()))
        if size >= LARGE and (size > worth or not self._store.has_room(size)):
            return ABSENT
        packed = self._packer.write(made, surely=False)
        if size >= LARGE and isinstance(packed.source, ValueFile):
            self._spare.append(packed.source.path)
        return self._in_file(packed, checksum(made.chunks()))

    def _in_file(self, packed: Packed, total: int) -> Shelved:
        file = packed.source
        assert isinstance(file, ValueFile)
        code = tuple(map(self._names.stored, packed.code))
        self._files[file.path] = file
        return Shelved(packed.sizes, code, os.path.basename(file.path), packed.offset, total)


def _is_plain(value: Any, ready: bool) -> bool:
    """Tell whether a value is a short text or a few numbers, which its entry holds as it is."""
    kind = type(value)
    flat = kind is str or (
        kind in (dict, list, tuple) and len(value) < 50 and (ready or is_flat(value))
    )
    return flat and weight(value) < 4 * INLINE
