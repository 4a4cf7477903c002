"""Warm worker processes. Each has an executor of its own, so that a crash takes no other along."""

import atexit
import contextlib
import functools
import os
import re
import tempfile
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future
from typing import Any

import psutil

from jupyflow.engine import worker

_GRACE = 5  # seconds
_IDLE = 600  # seconds after which an unused worker ends


@functools.cache
def core_count() -> int:
    import loky

    return int(loky.cpu_count())


class Worker:
    def __init__(self, threads: int) -> None:
        import loky

        if _exiting.is_set():
            raise RuntimeError("Python is exiting.")
        self.threads, self.owner = threads, os.getpid()
        self.token: str | None = None  # of the program that it has
        self.greeting: Future[Any] | None = None
        self.retirement: threading.Timer | None = None
        handle, self._log = tempfile.mkstemp(prefix="jupyflow-worker-", suffix=".log")
        os.close(handle)
        limits = {name: os.environ.get(name, str(threads)) for name in worker.THREAD_LIMITS}
        self._executor = loky.ProcessPoolExecutor(
            1,
            initializer=worker.start,
            initargs=(os.getpid(), self._log),
            env={**limits, "MPLBACKEND": "agg"},
        )
        self.started = self.submit(os.getpid)
        _alive.add(self)
        _end_all_at_exit()

    def submit(self, func: Callable[..., Any], *args: Any) -> "Future[Any]":
        """Submit a call. The future fails if the process has died, now or earlier."""
        try:
            return self._executor.submit(func, *args)  # type: ignore[no-any-return]
        except Exception as error:
            future: Future[Any] = Future()
            future.set_exception(error)
            return future

    @property
    def answered(self) -> bool:
        """Whether it was alive when it was leased. One that died while idle ran no step."""
        return self.greeting is None or (self.greeting.done() and not self.greeting.exception())

    def last_words(self) -> str:
        """Give what the process wrote as it died, without the frames below the user's step."""
        with (
            contextlib.suppress(OSError),
            open(self._log, encoding="utf-8", errors="replace") as log,
        ):
            text = log.read()[-10_000:]
            ours = re.search(r'\n +File "[^"\n]*jupyflow.(engine.task|streams.\w+)\.py', text)
            return text[: ours.start()].strip() if ours else text.strip()
        return ""

    def wind_down(self) -> None:
        """Give an idle worker with a pool of its own time to exit, or that pool's locks leak."""
        with contextlib.suppress(Exception):
            process = psutil.Process(self.started.result(0))
            if self.owner == os.getpid() and process.children():
                self._executor.shutdown(wait=False)
                deadline = time.monotonic() + _GRACE
                while process.is_running() and time.monotonic() < deadline:
                    time.sleep(0.01)
                for straggler in (*process.children(recursive=True), process):
                    straggler.kill()

    def end(self) -> None:
        _alive.discard(self)
        if self.owner == os.getpid():
            self._executor.shutdown(wait=True, kill_workers=True)
            with contextlib.suppress(OSError):
                os.unlink(self._log)


_alive: set[Worker] = set()
_idle: list[Worker] = []
_exiting = threading.Event()
_lock = threading.Lock()


def threads_each(size: int) -> int:
    return max(1, core_count() // size)


def warm_count(size: int) -> int:
    return sum(found.started.done() and found.threads == threads_each(size) for found in _idle)


def warm_up(size: int) -> None:
    """Start workers without waiting for them."""
    for _ in range(size - sum(found.threads == threads_each(size) for found in _idle)):
        give_back(Worker(threads_each(size)), size)


def lease(size: int) -> Worker:
    """Take a warm worker, or start one."""
    for found in list(_idle):
        if found.threads == threads_each(size) and found.owner == os.getpid() and _claim(found):
            found.greeting = found.submit(os.getpid)
            return found
    return Worker(threads_each(size))


def give_back(leased: Worker, keep: int) -> None:
    leased.retirement = threading.Timer(_IDLE, _retire, [leased])
    leased.retirement.name, leased.retirement.daemon = "jupyflow-idle", True
    leased.retirement.start()
    with _lock:
        _idle.append(leased)
        extra = _idle[: -max(keep, core_count())]
    for found in extra:
        _retire(found)


def _claim(found: Worker) -> bool:
    with _lock:
        if found not in _idle:
            return False
        _idle.remove(found)
    assert found.retirement is not None
    found.retirement.cancel()
    return True


def _retire(found: Worker) -> None:
    if _claim(found):
        found.end()


def _end_all_at_exit() -> None:
    """Register after each executor, and so act before it: it would wait for running steps."""
    getattr(threading, "_register_atexit", atexit.register)(_end_all)


def _end_all() -> None:
    _exiting.set()
    for found in list(_idle):
        found.wind_down()
    for found in list(_alive):
        found.end()
