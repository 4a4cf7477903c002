"""Keeping what steps print and warn of with their rows, and out of the notebook."""

import contextlib
import ctypes
import os
import sys
import warnings
from collections.abc import Callable, Iterator
from typing import Any

from jupyflow.engine.threads import ByThread

_LIMIT = 100_000  # characters of one step's output
_libc = ctypes.CDLL(None) if os.name == "posix" else None
native_log: int | None = None  # in a worker: the file that its descriptors 1 and 2 write to


class Capture:
    """The output of one task's steps. Other threads' output goes where it would have gone."""

    def __init__(self, position: Callable[[], int]) -> None:
        self._position = position
        self._texts: dict[int, list[str]] = {}
        self._sizes: dict[int, int] = {}
        self._warned: set[tuple[int, str]] = set()

    def serving(self) -> contextlib.AbstractContextManager[None]:
        """Take this thread's output."""
        _forget_warnings()
        return _sinks.serving(self)

    def __contains__(self, step: int) -> bool:
        return step in self._texts

    def write(self, text: str, step: int | None = None) -> None:
        step = self._position() if step is None else step
        size = self._sizes.get(step, 0)
        if text and size <= _LIMIT:
            self._sizes[step] = size + len(text)
            cut = "\n[the rest is left out]\n" * (size + len(text) > _LIMIT)
            self._texts.setdefault(step, []).append(text[: _LIMIT - size] + cut)

    def warn(self, text: str) -> None:
        if (self._position(), text) not in self._warned:
            self._warned.add((self._position(), text))
            self.write(text)

    def read_native(self, step: int) -> bool:
        """Give a step what compiled code and other programs have printed since the last look."""
        if native_log is None:
            return False
        if _libc is not None:
            _libc.fflush(None)
        if not os.fstat(native_log).st_size:
            return False
        os.lseek(native_log, 0, os.SEEK_SET)
        self.write(os.read(native_log, _LIMIT + 1).decode(errors="replace"), step)
        os.ftruncate(native_log, 0)
        return True

    def text(self, step: int) -> str:
        return "".join(self._texts.get(step, ()))

    def texts(self) -> dict[int, str]:
        return {step: self.text(step) for step in self._texts if step >= 0}


@contextlib.contextmanager
def _redirected() -> Iterator[None]:
    with (
        _replaced(sys, "stdout", _Stream(sys.stdout)),
        _replaced(sys, "stderr", _Stream(sys.stderr)),
        _replaced(warnings, "showwarning", _Warner(warnings.showwarning)),
    ):
        yield


_sinks = ByThread[Capture](_redirected)


@contextlib.contextmanager
def _replaced(owner: Any, name: str, ours: Any) -> Iterator[None]:
    setattr(owner, name, ours)
    try:
        yield
    finally:
        if getattr(owner, name) is ours:  # else someone who came later will put ours back
            setattr(owner, name, ours.original)


class _Stream:
    def __init__(self, original: Any) -> None:
        self.original: Any = original.original if isinstance(original, _Stream) else original

    def write(self, text: str) -> int:
        sink = _sinks.get()
        if sink is not None:
            sink.write(text)
        elif self.original is not None:
            self.original.write(text)
        return len(text)

    def writelines(self, lines: Any) -> None:
        for line in lines:
            self.write(line)

    def flush(self) -> None:
        if _sinks.get() is None and self.original is not None:
            self.original.flush()

    def __getattr__(self, name: str) -> Any:
        return getattr(self.original, name)


class _Warner:
    def __init__(self, original: Any) -> None:
        self.original: Any = original.original if isinstance(original, _Warner) else original

    def __call__(self, message: Any, category: type[Warning], *rest: Any) -> None:
        sink = _sinks.get()
        if sink is None:
            self.original(message, category, *rest)
            return
        sink.warn(f"{category.__name__}: {message}\n")
        _forget_warnings()


class _Never(Warning):
    pass


def _forget_warnings() -> None:
    """Python shows a warning once for each line of code. Any change of filters makes it forget."""
    warnings.filterwarnings("default", category=_Never, append=True)
