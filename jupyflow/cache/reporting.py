"""Wrappers that tell the running steps of a call, and of the path that it is given or gives."""

import functools
import sys
from collections.abc import Callable
from types import FrameType
from typing import Any, TypeAlias

from jupyflow.cache import audience, notices
from jupyflow.cache.audience import Notice, everyone, tell
from jupyflow.cache.callers import GO_BETWEENS, module_of
from jupyflow.graph.origins import is_user_module

Function: TypeAlias = Callable[..., Any]
Wrap: TypeAlias = Callable[[Function], Function]


def wrapping(report: Callable[[FrameType, tuple[Any, ...], dict[str, Any]], None]) -> Wrap:
    """Make wrappers that report each call before it is made."""

    def wrap(original: Function) -> Function:
        @functools.wraps(original)
        def wrapper(*args: Any, **kwargs: Any) -> Any:
            if everyone and not audience.is_deaf() and (frame := sys._getframe().f_back):
                report(frame, args, kwargs)
            return original(*args, **kwargs)

        return wrapper

    return wrap


def on_call(notice: Notice) -> Wrap:
    return wrapping(lambda frame, _args, _kwargs: tell(notice, frame))


def on_path(notice: Notice) -> Wrap:
    def report(frame: FrameType, args: tuple[Any, ...], kwargs: dict[str, Any]) -> None:
        if kwargs.get("dir_fd") is None:
            tell(notice, frame, args[0] if args else kwargs.get("path"))

    return wrapping(report)


def opens(position: int, name: str, mode: str | None = None) -> Wrap:
    """Wrap what opens the path in an argument. With no `mode`, the next argument gives it."""

    def report(frame: FrameType, args: tuple[Any, ...], kwargs: dict[str, Any]) -> None:
        path, how = (*args[position:], None, None)[:2]
        how = mode or kwargs.get("mode", how) or "r"
        if kwargs.get("memory") is None and kwargs.get("backing_store", True):
            path = kwargs.get(name, path)
            for each in path if isinstance(path, list | tuple) else [path]:
                tell(notices.handed, frame, each, str(how))

    return wrapping(report)


def prepares_path(original: Function) -> Function:
    """Wrap a function that libraries pass a path through, on its way to compiled code."""

    @functools.wraps(original)
    def wrapper(path: Any) -> Any:
        ready = original(path)
        frame = sys._getframe().f_back
        # Every function of `os.path` calls `os.fspath`, so these must be sent on their way first.
        if frame and frame.f_globals.get("__name__") not in GO_BETWEENS and everyone:
            tell(notices.mentioned, frame, ready)
        return ready

    return wrapper


def spells_path(original: Function) -> Function:
    """Wrap a function by which the user's code spells a path, which it may hand to anything."""

    @functools.wraps(original)
    def wrapper(*args: Any) -> Any:
        text, frame = original(*args), sys._getframe().f_back
        if everyone and frame:
            module = module_of(frame)
            # Judging a module calls Python's own, so those must be sent on their way first.
            if module.partition(".")[0] not in sys.stdlib_module_names and is_user_module(module):
                tell(notices.spelt, frame, text)
        return text

    return wrapper
