"""How much a worker shares with the kernel, and the store of one that is on another computer."""

import contextlib
import enum
import os
import socket
import threading
import uuid
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

from jupyflow.cache import folders
from jupyflow.cache.store import Store


class Distance(enum.IntEnum):
    NEAR = 0  # this computer
    SHARED = 1  # another, which sees the run's folder
    APART = 2


def distance_from(host: str, folder: str | None) -> Distance:
    """In a worker: tell how far it is from a kernel."""
    if not folder or not os.path.isdir(folder):
        return Distance.APART
    return Distance.NEAR if host == socket.gethostname() else Distance.SHARED


class Relay(Store):
    """Hands entries to the kernel, since two computers cannot share SQLite's locks."""

    def __init__(self, folder: Path, limit: int, scratch: str) -> None:
        super().__init__(folder, limit)
        self._scratch = scratch
        self._added: dict[int, list[Any]] = {}

    def __reduce__(self) -> tuple[Any, ...]:
        return Relay, (self.folder, self.limit, self._scratch)

    def searcher(self, code: bytes) -> Callable[[bytes], Any | None]:
        return lambda _: None

    def add(self, entries: Mapping[bytes, Any], files: Sequence[str], seconds: float) -> None:
        """Keep them for `drain`, with links that outlive the task's own files."""
        folder = os.path.join(self._scratch, uuid.uuid4().hex)
        links = [os.path.join(folder, os.path.basename(file)) for file in files]
        with contextlib.suppress(OSError):
            for file, link in zip(files, links, strict=True):
                os.makedirs(folder, exist_ok=True)
                folders.share(file, link)
            self._added.setdefault(threading.get_ident(), []).append((entries, links, seconds))

    def drain(self) -> list[Any]:
        return self._added.pop(threading.get_ident(), [])


def store_relayed(store: Store, additions: Sequence[Any]) -> None:
    """In the kernel: store what a relay drained."""
    for entries, links, seconds in additions:
        store.add(entries, links, seconds)
        if links:
            folders.remove(Path(links[0]).parent)
