"""Work that a view does off the thread that asked for it, of which only the latest counts."""

import contextlib
import threading
from collections.abc import Callable, Iterator

from jupyflow.engine.capture import Capture


@contextlib.contextmanager
def overheard() -> Iterator[Callable[[], str]]:
    """Keep this thread's warnings, which would show under some cell. What it gives reads them."""
    capture = Capture(lambda: 0)
    with capture.serving():
        yield lambda: capture.text(0).replace("UserWarning: ", "").strip()


class Latest:
    """Calls a function on a thread: once for all requests that came while it was busy.

    The thread is only there while there is work.
    """

    def __init__(self, work: Callable[[], None], fail: Callable[[Exception], None]) -> None:
        self._work, self._fail = work, fail
        self._lock = threading.Condition()
        self._wanted = self._closed = False
        self._idle = threading.Event()
        self._idle.set()

    def request(self) -> None:
        with self._lock:
            self._wanted = not self._closed
            self._lock.notify()
            if self._wanted and self._idle.is_set():
                self._idle.clear()
                threading.Thread(target=self._serve, name="jupyflow-view", daemon=True).start()

    @property
    def outdated(self) -> bool:
        """Whether the work under way is no longer wanted."""
        return self._wanted or self._closed

    def pause(self, seconds: float) -> bool:
        """Let the work wait, but no longer than it is wanted. Tell whether it is outdated."""
        with self._lock:
            return self._lock.wait_for(lambda: self.outdated, seconds)

    def _serve(self) -> None:
        while self._take():
            try:
                self._work()
            except Exception as error:
                if not self.outdated:
                    self._fail(error)

    def _take(self) -> bool:
        with self._lock:
            wanted, self._wanted = self._wanted, False
            if not wanted:
                self._idle.set()
            return wanted

    def wait(self) -> None:
        """Return once all requests are served."""
        self._idle.wait()

    def close(self) -> None:
        with self._lock:
            self._wanted, self._closed = False, True
            self._lock.notify()
