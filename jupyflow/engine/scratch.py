"""Where a run's waiting values go when they do not stay in memory."""

import contextlib
import os
import shutil
import socket
import sys
import tempfile
import uuid
import weakref
from pathlib import Path
from typing import Any, BinaryIO

from jupyflow.data.copying import SMALL, copy_around_shared, is_constant, is_flat, is_handle
from jupyflow.data.packing import Packed, Pickled, Shared, Stored, ValueFile, new_file, pickled
from jupyflow.data.rows import Rows

BUDGET = 100_000_000  # bytes of waiting values that a run keeps in memory
LARGE = 256_000  # bytes from which a value has a file of its own
_NUMBER = 28  # bytes
_PREFIX = "jupyflow-scratch"


class Scratch:
    """A run's folder. It is made when first needed, and goes with the last value in it."""

    def __init__(self, anchor: Path) -> None:
        self.parent = _parent_for(anchor)
        host = socket.gethostname().replace("+", "")
        self.path = os.path.join(
            self.parent, f"{_PREFIX}+{host}+{os.getpid()}+{uuid.uuid4().hex[:12]}"
        )
        self._made = False

    def make(self) -> str:
        if not self._made:
            self._made = True
            weakref.finalize(self, _remove, self.path, os.getpid())
            _sweep(self.parent)
            with contextlib.suppress(OSError):  # values then stay in memory
                os.makedirs(self.parent, 0o700, exist_ok=True)
                os.mkdir(self.path, 0o700)
        return self.path

    def adopt(self, held: Any) -> int:
        """Tie the life of a value's file to it, and the folder's to the file's. Give its bytes."""
        if type(held) is not Packed or type(file := held.source) is not ValueFile:
            return 0
        if file.folder is None:
            file.folder = self
            weakref.finalize(file, _remove, file.path, os.getpid())
        return held.size


def _parent_for(anchor: Path) -> str:
    """Use the temporary folder if it is on the cache's disk: elsewhere it may well be memory."""
    temporary = tempfile.gettempdir()
    with contextlib.suppress(OSError):
        existing = next(folder for folder in (anchor, *anchor.parents) if folder.exists())
        if os.stat(existing).st_dev != os.stat(temporary).st_dev and os.access(existing, os.W_OK):
            return str(anchor)
    return temporary


def _remove(path: str, owner: int) -> None:
    if os.getpid() == owner:  # and not a fork of it
        with contextlib.suppress(OSError):
            (shutil.rmtree if os.path.isdir(path) else os.unlink)(path)


_swept: set[str] = set()


def _sweep(parent: str) -> None:
    """Remove the folders of this computer's killed kernels, once for each process."""
    if parent not in _swept:
        import psutil

        _swept.add(parent)
        for folder in Path(parent).glob(f"{_PREFIX}+*+*+*"):
            _, host, pid, _ = folder.name.split("+", 3)
            if host == socket.gethostname() and pid.isdigit() and not psutil.pid_exists(int(pid)):
                shutil.rmtree(folder, ignore_errors=True)


def weight(held: Any) -> int:
    """Estimate the memory that a waiting value takes, beyond what any row does."""
    kind = type(held)
    if kind in SMALL:
        return 0
    if kind is dict or kind is list or kind is tuple:
        size = sys.getsizeof(held) + _NUMBER * len(held)
        for item in held.values() if kind is dict else held:
            if type(item) is not float and type(item) is not int:
                size += sys.getsizeof(item)
        return size
    if kind is Rows:
        return sum(map(weight, held.held))
    return held.weight if isinstance(held, Stored) else sys.getsizeof(held)


class Packer:
    """Turns values into what waits for later steps, apart from the originals."""

    def __init__(self, folder: str | None, allowance: int) -> None:
        self.folder, self.allowance = folder, allowance
        self.moved = 0
        self._open: tuple[BinaryIO, ValueFile, int] | None = None  # with its length

    def pack(self, value: Any) -> Any:
        kind = type(value)
        if kind in SMALL or getattr(kind, "__jupyflow_frozen__", False):
            return value
        if (kind in (dict, list, tuple) and len(value) < 200 and is_flat(value)) or kind in (
            str,
            bytes,
        ):
            size = weight(value)
            if size < 100 or size <= min(self.allowance, 16_000):
                self.allowance -= size
                return value.copy() if kind is dict or kind is list else value
        elif is_constant(value) and kind is not tuple:
            return value
        try:
            if is_handle(value):
                raise TypeError
            made = pickled(value)
            packed = self.keep(made)
            kinds = [kind, *(code for code in made.code if isinstance(code, type))]
            if not all(map(_LOADS.__contains__, kinds)):  # some pickles fail only when read
                packed.load()
                _LOADS.update(kinds)
        except Exception:
            copy = copy_around_shared(value)
            return Shared(copy, same if copy is value else copy_around_shared)
        return packed

    def keep(self, made: Pickled) -> Packed:
        self.moved += made.size
        if made.size >= LARGE or made.size > self.allowance:
            with contextlib.suppress(OSError):  # with the disk full, memory is all there is
                return self.write(made)
        self.allowance -= made.size
        return made.in_memory()

    def write(self, made: Pickled, surely: bool = True) -> Packed:
        """Put a value on disk: a large one in a file of its own, so that its room is freed soon.

        Unless `surely`, a small one may wait until `close`, and be lost if the disk is full then.
        """
        if self.folder is None:
            raise FileNotFoundError("there is no folder that the kernel can read too")
        alone = made.size >= LARGE
        file, target, end = (*new_file(self.folder), 0) if alone or not self._open else self._open
        if not alone:
            self._open = None
        try:
            packed = made.into(file, target, end)
            if surely or alone:
                file.flush()
        except OSError:
            with contextlib.suppress(OSError):
                file.close()
            if alone:
                os.unlink(target.path)
            raise
        if alone:
            file.close()
        else:
            self._open = file, target, packed.offset + packed.size
        return packed

    def close(self) -> None:
        if self._open is not None:
            with contextlib.suppress(OSError):
                self._open[0].close()
            self._open = None


_LOADS: "weakref.WeakSet[type]" = weakref.WeakSet()


def same(value: Any) -> Any:
    return value
