"""Which running steps hear of an event, by the thread that it happens on.

A thread with a listener of its own tells that one, and those around it. Any other thread tells the
listeners whose context it carries. Failing that it may be working for any step, and tells them all,
unless it is known to be the kernel's.
"""

import re
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from types import FrameType
from typing import Any, Protocol, TypeAlias

# Takes a step's ledger, the frame that caused an event, and the event's arguments.
Notice: TypeAlias = Callable[..., None]

_SERVICE_THREAD = re.compile(
    r"jupyflow|IPythonHistory|IOPub|Control$|Heartbeat|Shell channel|subshell-|pydevd"
    r"|ExecutorManagerThread|QueueFeederThread|QueueManagerThread"
    r"|Dask-|IO loop|Profile$|AsyncProcess|TCP-Executor"
)


class Listener(Protocol):
    """What hears of events for the steps of one task."""

    thread: int  # on which its steps run
    position: Callable[[], int]  # the number of the running step, or a negative number

    def hear(self, step: int, notice: Notice, frame: FrameType, args: tuple[Any, ...]) -> None:
        """Take an event."""


everyone: list[Listener] = []
_by_thread: dict[int, tuple[Listener, ...]] = {}
_by_context: ContextVar[tuple[Listener, ...]] = ContextVar("jupyflow_listeners", default=())
_deaf: set[int] = set()  # threads that are busy with an event, and cause more by stamping


def join(listener: Listener) -> tuple[Listener, ...]:
    """Start telling a listener of this thread's events. Gives the listeners around it."""
    thread = threading.get_ident()
    around = _by_thread.get(thread) or _inherited()
    _by_thread[thread] = (*around, listener)
    _by_context.set(_by_thread[thread])
    everyone.append(listener)
    return around


def leave(listener: Listener) -> None:
    """Stop telling a listener, on the thread where it joined."""
    thread = threading.get_ident()
    everyone.remove(listener)
    around = tuple(other for other in _by_thread.pop(thread) if other is not listener)
    _by_context.set(around)
    if any(other.thread == thread for other in around):
        _by_thread[thread] = around


def tell(notice: Notice, frame: FrameType, *args: Any) -> None:
    """Pass an event to the steps that may have caused it."""
    thread = threading.get_ident()
    if thread in _deaf:
        return
    _deaf.add(thread)
    try:
        for listener in _by_thread.get(thread) or _listeners_elsewhere(thread):
            if (step := listener.position()) >= 0:
                listener.hear(step, notice, frame, args)
    finally:
        _deaf.discard(thread)


def is_deaf() -> bool:
    """Tell whether this thread's events are jupyflow's own."""
    return threading.get_ident() in _deaf


@contextmanager
def unheard() -> Iterator[None]:
    """Keep this thread's events from all steps."""
    thread = threading.get_ident()
    was_deaf = thread in _deaf
    _deaf.add(thread)
    try:
        yield
    finally:
        if not was_deaf:
            _deaf.discard(thread)


def _inherited() -> tuple[Listener, ...]:
    return tuple(listener for listener in _by_context.get() if listener in everyone)


def _listeners_elsewhere(thread: int) -> tuple[Listener, ...]:
    if thread == threading.main_thread().ident:
        return ()
    if inherited := _inherited():
        return inherited
    return () if _SERVICE_THREAD.match(threading.current_thread().name) else tuple(everyone)
