"""Items that wait on disk, because memory may not hold them and waiting would be a deadlock."""

import os
import shutil
import tempfile
import threading
from collections import deque
from typing import IO, Any

from jupyflow.data.errors import RunError
from jupyflow.data.packing import Packed, pickled
from jupyflow.data.sizes import configured_size

PAGE = 1_000_000  # bytes of items that are pickled together
_FILE = 64_000_000  # bytes in one file, whose room is freed once it has been read
_SPARE = 200_000_000  # bytes that are left free on the disk


class Allowance:
    """The room on disk that all waiting items of one pipeline share."""

    def __init__(self, folder: str | None) -> None:
        self.folder = folder if folder and os.path.isdir(folder) else tempfile.gettempdir()
        self._limit = configured_size("JUPYFLOW_SPILL_SIZE", "20 GB")
        self._used = 0
        self._lock = threading.Lock()

    def use(self, size: int) -> None:
        with self._lock:
            self._used += size
        if size <= 0:
            return
        if self._used > self._limit:
            cause = f"more than {self._limit / 1e9:g} GB, the limit that JUPYFLOW_SPILL_SIZE sets"
        elif shutil.disk_usage(self.folder).free < size + _SPARE:
            cause = f"more than there is room for in {os.path.dirname(self.folder)}"
        else:
            return
        raise RunError(
            f"Its items that wait on disk come to {cause}.\n"
            "A block waits for a value that comes only at the end of this stream, or reads one "
            "branch to its end before another. To end the stream sooner: .take(n)"
        )


class Spill:
    """Pages of items, first in and first out. Its user keeps two threads from using it at once."""

    def __init__(self, allowance: Allowance) -> None:
        self.count = 0
        self._allowance = allowance
        self._pages: deque[Any] = deque()
        self._page: list[Any] = []
        self._weight = 0
        self._files: deque[IO[bytes]] = deque()

    def put(self, item: Any, weight: int) -> None:
        self._page.append(item)
        self._weight += weight
        self.count += 1
        if self._weight >= PAGE:
            self._pages.append(self._written(self._page, self._weight))
            self._page, self._weight = [], 0  # only now: a page that failed is still to be read

    def _written(self, page: list[Any], weight: int) -> tuple[Any, ...]:
        try:
            made = pickled(page).in_memory()
        except Exception:  # they stay in memory, under the same limit
            self._allowance.use(weight)
            return None, page, weight
        assert isinstance(made.source, bytes)
        self._allowance.use(len(made.source))
        if not self._files or self._files[-1].seek(0, os.SEEK_END) > _FILE:
            self._files.append(tempfile.TemporaryFile(dir=self._allowance.folder))  # noqa: SIM115
        file = self._files[-1]
        offset = file.tell()
        file.write(made.source)
        return file, (offset, made.sizes, made.code), len(made.source)

    def take(self) -> list[Any]:
        """Give the oldest page."""
        if self._pages:
            file, page, size = self._pages.popleft()
            self._allowance.use(-size)
            if file is not None:
                offset, sizes, code = page
                while self._files[0] is not file:
                    self._files.popleft().close()
                file.seek(offset)
                page = Packed(sizes, code, file.read(size)).load()
        else:
            page, self._page, self._weight = self._page, [], 0
        self.count -= len(page)
        return list(page)

    def close(self) -> None:
        self._allowance.use(-sum(size for _, _, size in self._pages))
        self._pages.clear()
        self._page, self.count = [], 0
        while self._files:
            self._files.pop().close()
