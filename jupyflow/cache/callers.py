"""Whose code caused an event: the user's, a library's, or housekeeping that no result depends on.

Frames are known by their module's name, since reading a frame's code raises an audit event.
"""

import functools
import re
from collections.abc import Container, Iterator
from types import FrameType

from jupyflow.graph.origins import is_user_module

# These act on behalf of their caller.
GO_BETWEENS = frozenset(
    {
        *("os", "posixpath", "ntpath", "genericpath", "glob", "collections.abc"),
        *("pathlib", "pathlib._abc", "pathlib._local", "random", "secrets", "uuid"),
    }
)

# Most of this happens once in a process, so counting it would set a cold run apart from a warm one.
_HOUSEKEEPING = re.compile(
    r"""(
        importlib\._bootstrap(_external)? | _frozen_importlib(_external)? | zipimport
      | importlib[._]metadata | sysconfig | linecache | inspect | traceback | gettext
      | mimetypes | zoneinfo | dateutil\.tz | pytz | platform | ctypes\.util | threadpoolctl
      | (joblib\.externals\.)?loky\.backend | joblib\.(_memmapping_reducer|disk|executor)
      | numba\.core | numpy\.random\._pickle
      | matplotlib\.font_manager | ipykernel\.iostream | IPython\.core\.history
      | coverage | debugpy | _?pydevd?(_\w+)?
    )(\.|$)""",
    re.VERBOSE,
)

_WRITER = re.compile(r"_?(write|save|sink|dump|export|to_|imwrite|imsave)", re.IGNORECASE)


def module_of(frame: FrameType) -> str:
    """Give the name of the module whose code a frame runs."""
    name = frame.f_globals.get("__name__")
    return name if isinstance(name, str) else "__main__"


def stack(frame: FrameType | None) -> Iterator[FrameType]:
    """Yield a frame and those that called it."""
    while frame is not None:
        yield frame
        frame = frame.f_back


def origin(frame: FrameType) -> str:
    """Give the module on whose behalf a frame runs."""
    while (name := module_of(frame)) in GO_BETWEENS and frame.f_back is not None:
        frame = frame.f_back
    return name


def is_users(frame: FrameType) -> bool:
    """Tell whether a frame runs on behalf of the user's own code."""
    return is_user_module(origin(frame))


def is_housekeeping(frame: FrameType | None, outside: Container[FrameType]) -> bool:
    """Tell whether an import, a probe or the like is under way, short of the frames `outside`."""
    while frame is not None and frame not in outside:
        if _keeps_house(module_of(frame)):
            return True
        frame = frame.f_back
    return False


def is_writing(frame: FrameType) -> bool:
    """Tell whether the library call under way is, by its name, one that writes."""
    for caller in stack(frame):
        if is_user_module(module_of(caller)):
            break
        if _WRITER.match(caller.f_code.co_name):
            return True
    return False


@functools.lru_cache(maxsize=4096)
def _keeps_house(module: str) -> bool:
    return _HOUSEKEEPING.match(module) is not None
