"""Turning Ctrl-C and SIGTERM into a stop that keeps what is finished."""

import _thread
import contextlib
import queue
import signal
import sys
import threading
import time
import traceback
from collections.abc import Callable, Iterator
from types import FrameType
from typing import Any

from jupyflow.api.job import Job
from jupyflow.engine.running import run_batch

_STREAMS = 10.0  # seconds for what streams gave to get through
_STEP = 1.5  # and for a step in this process to finish
_ECHO = 0.3  # within which a signal is the same one again: `timeout` sends each twice


class Signals:
    """While it is entered, a signal stops the job that is watched, and disturbs nothing else."""

    def __init__(self, say: Callable[[str], None]) -> None:
        self.number: int | None = None  # of the first that came
        self._say = say
        self._heard: queue.SimpleQueue[bool] = queue.SimpleQueue()  # safe in a handler
        self._last = -_ECHO
        self._running = self._forcing = False
        self._before: dict[int, Any] = {}

    def __enter__(self) -> "Signals":
        numbers = [signal.SIGINT, signal.SIGTERM]
        hangup = getattr(signal, "SIGHUP", None)
        if hangup and signal.getsignal(hangup) != signal.SIG_IGN:  # else under nohup
            numbers.append(hangup)
        if threading.current_thread() is threading.main_thread():
            self._before = {number: signal.signal(number, self._hear) for number in numbers}
        return self

    def __exit__(self, *_: object) -> None:
        for number, handler in self._before.items():
            signal.signal(number, handler)

    @property
    def status(self) -> int:
        """The exit status of a run that was cut short."""
        return 128 + (self.number or signal.SIGINT)

    def explains(self, message: str) -> bool:
        """Tell whether a step failed of the signal, which batch systems send to workers too."""
        return self.number is not None and f"{signal.Signals(self.number).name}(" in message

    def _hear(self, number: int, _: FrameType | None) -> None:
        if self._forcing and self._running:
            self._forcing = False
            raise KeyboardInterrupt
        self.number = self.number or number
        if (now := time.monotonic()) > self._last + _ECHO:
            self._last = now
            self._heard.put(True)

    @contextlib.contextmanager
    def watching(self, job: Job) -> Iterator[None]:
        thread = threading.Thread(target=self._wind_down, args=[job], daemon=True)
        self._running = True
        thread.start()
        try:
            yield
        finally:
            self._running = False
            self._heard.put(False)
            thread.join()

    def _wind_down(self, job: Job) -> None:
        """Ask ever more firmly, each time that patience ends or another signal comes."""
        if not self._goes_on(None):
            return
        job.execution.stop()
        self._say("Stopping. Finished steps are kept.")
        if job.execution.streaming.wires:
            if not self._goes_on(_STREAMS):
                return
            job.execution.stop()
        patience: float | None = _STEP
        while self._goes_on(patience):
            if patience is None or _is_in_step():
                self._interrupt()
            patience = None

    def _goes_on(self, seconds: float | None) -> bool:
        with contextlib.suppress(queue.Empty):
            self._heard.get(timeout=seconds)
        return self._running

    def _interrupt(self) -> None:
        self._forcing = True
        if hasattr(signal, "pthread_kill"):  # a real signal also ends a sleep or a read
            signal.pthread_kill(threading.main_thread().ident or 0, signal.SIGINT)
        else:
            _thread.interrupt_main()


def _is_in_step() -> bool:
    """Tell whether the main thread is held up by a step, and not busy gathering the results."""
    frames = traceback.walk_stack(sys._current_frames()[threading.main_thread().ident or 0])
    return any(frame.f_code is run_batch.__code__ for frame, _ in frames)
