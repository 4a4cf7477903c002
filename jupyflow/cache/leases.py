"""Keeping a store on a shared disk to one computer at a time, since SQLite's locks stay on one.

Each open connection has an empty file, named for its computer, that it touches now and then. It
makes that file first and looks for others' second, so of two that come at once, one sees the other.
"""

import contextlib
import os
import socket
import threading
import uuid
from pathlib import Path

from xxhash import xxh3_64_hexdigest

LAPSE = 60.0  # seconds after which the lease of a process that was killed is void
_PREFIX = "lease-"


class TakenError(OSError):
    """A store that another computer has open."""


class Lease:
    """This raises `TakenError`. On a disk that takes no file, it holds nothing."""

    def __init__(self, folder: Path) -> None:
        computer = f"{_PREFIX}{xxh3_64_hexdigest(os.fsencode(socket.gethostname()))}-"
        self._file = folder / f"{computer}{uuid.uuid4().hex}"
        self._over = threading.Event()
        self._renewing = threading.Thread(target=self._renew, name="jupyflow-lease", daemon=True)
        self._touch()
        others = [n for n in os.listdir(folder) if n.startswith(_PREFIX) and computer not in n]
        # Both times come from the disk's own clock.
        now = _touched(self._file) if others else 0.0
        if now and any(now - _touched(folder / name) < LAPSE for name in others):
            self.end()
            raise TakenError
        with contextlib.suppress(RuntimeError):  # Python is exiting
            self._renewing.start()

    def end(self) -> None:
        self._over.set()
        if self._renewing.is_alive() and self._renewing is not threading.current_thread():
            self._renewing.join()
        with contextlib.suppress(OSError):
            self._file.unlink()

    def _renew(self) -> None:
        while not self._over.wait(LAPSE / 6):
            self._touch()

    def _touch(self) -> None:
        with contextlib.suppress(OSError):
            self._file.touch(0o600)


def _touched(file: Path) -> float:
    try:
        return file.stat().st_mtime
    except OSError:
        return 0.0
