"""What each event means for a step. Each function takes its ledger and the frame that caused it."""

import os
import re
import sys
from types import FrameType

from jupyflow.cache import callers, settings, stamps, touches
from jupyflow.cache.stamps import FILE, PRESENCE
from jupyflow.cache.touches import Ledger

_URL = re.compile(r"([a-z][a-z0-9+]+)://", re.IGNORECASE)
_WILDCARD = re.compile(r"[*?\[]")
_PRESENCE_TESTS = frozenset({"exists", "lexists", "isfile", "isdir", "is_file", "is_dir"})

# These say how and where a process runs, and differ between the kernel and its workers.
_PLUMBING = re.compile(
    r".*(THREADS|THREADS_NUM)$|(LOKY|JOBLIB|DASK|JPY|JUPYFLOW|PYTEST|KMP|OMP|TQDM)_|_?PYTHON"
    r"|(MPLBACKEND|COLUMNS|LINES|TERM|(WAYLAND_)?DISPLAY|(NO|FORCE)_COLOR|CLICOLOR.*|ENABLE_IPC)$"
)
_NAMELESS = getattr(os, "O_TMPFILE", 0)


def opened(ledger: Ledger, frame: FrameType, path: object, _mode: object, flags: int) -> None:
    """A file is opened."""
    if _is_removing_tree(frame) or (name := ledger.locate(path)) is None:
        return
    if _NAMELESS and flags & _NAMELESS == _NAMELESS:  # the path is only the folder that it is in
        return
    if flags & os.O_TRUNC or flags & os.O_EXCL:
        ledger.write(name)
    elif flags & os.O_APPEND:
        ledger.append(name)
    elif flags & os.O_CREAT or (flags & (os.O_WRONLY | os.O_RDWR) and os.path.exists(name)):
        ledger.update(name)
    else:
        ledger.read(name, callers.is_users(frame))


def listed(ledger: Ledger, frame: FrameType, path: object) -> None:
    """A folder is listed."""
    folder = os.curdir if path is None else path
    if not _is_removing_tree(frame) and (name := ledger.locate(folder)):
        ledger.depend((stamps.LISTING, name))


def made_folder(ledger: Ledger, _: FrameType, path: object, _mode: int, dir_fd: int) -> None:
    """A folder is made."""
    if _by_name(dir_fd) and (name := ledger.locate(path)):
        ledger.make_folder(name)


def removed(ledger: Ledger, _: FrameType, path: object, dir_fd: int | None = None) -> None:
    """A file or a folder is removed."""
    if _by_name(dir_fd) and (name := ledger.locate(path)):
        ledger.remove(name)


def renamed(ledger: Ledger, _: FrameType, source: object, target: object, *dir_fds: int) -> None:
    """A file or a folder is moved."""
    if not all(map(_by_name, dir_fds)):
        return
    old, new = ledger.locate(source), ledger.locate(target)
    if old and new:
        ledger.rename(old, new)
    elif old:
        ledger.remove(old)
    elif new:
        ledger.write(new)


def linked(ledger: Ledger, _: FrameType, _source: object, target: object, *dir_fds: int) -> None:
    """A link is made."""
    if all(map(_by_name, dir_fds)) and (name := ledger.locate(target)):
        ledger.write(name)


def truncated(ledger: Ledger, _: FrameType, path: object, _length: int) -> None:
    """A file is cut short."""
    if name := ledger.locate(path):
        ledger.update(name)


def copied(ledger: Ledger, frame: FrameType, source: object, target: object, *_: int) -> None:
    """A file is copied by the system, without being opened."""
    handed(ledger, frame, source, "r")
    handed(ledger, frame, target, "w")


def examined(ledger: Ledger, frame: FrameType, path: object) -> None:
    """A path's status is asked for: whether it is there, or its size and times as well."""
    if _is_removing_tree(frame) or (name := ledger.locate(path)) is None:
        return
    asker = frame.f_back if frame.f_code.co_name == "stat" and frame.f_back else frame
    is_standard = callers.module_of(asker) in callers.GO_BETWEENS
    is_test = is_standard and asker.f_code.co_name in _PRESENCE_TESTS
    ledger.look(PRESENCE if is_test else FILE, name, callers.is_users(frame))


def tested(ledger: Ledger, frame: FrameType, path: object) -> None:
    """A path is tested for."""
    if name := ledger.locate(path):
        ledger.look(PRESENCE, name, callers.is_users(frame))


def followed(ledger: Ledger, _: FrameType, path: object) -> None:
    """A link is resolved, after which only its target will be opened."""
    if name := ledger.locate(path):
        ledger.look(stamps.LINK, name)


def mentioned(ledger: Ledger, frame: FrameType, path: object) -> None:
    """A path is made ready, perhaps for compiled code that opens it unseen."""
    if (name := _local(ledger, path)) is None:
        return
    takes_many = callers.module_of(frame).startswith(("pyarrow", "polars"))
    is_writing = callers.is_writing(frame)
    if not takes_many:
        if not os.path.isdir(name):
            ledger.expose((FILE, name), is_writing)
    elif os.path.isdir(name):
        ledger.expose((stamps.TREE, name), is_writing)
    elif _WILDCARD.search(name) and not is_writing and not os.path.exists(name):
        ledger.depend((stamps.PATTERN, name))
    else:
        ledger.expose((FILE, name), is_writing)
        if not is_writing:
            ledger.read(name)


def spelt(ledger: Ledger, _: FrameType, path: object) -> None:
    """The user's code has put a path together, perhaps for compiled code that opens it unseen."""
    # A relative one is often only a part, and would make the step hang on the working folder.
    if not isinstance(path, str) or not (os.path.isabs(path) or os.path.isfile(path)):
        return
    if (name := ledger.locate(path)) and not os.path.isdir(name):
        ledger.expose((FILE, name))


def handed(ledger: Ledger, _: FrameType, path: object, mode: str) -> None:
    """Compiled code is about to open a file, in a mode spelt as for `open`."""
    if (name := _local(ledger, path)) is None:
        return
    if mode.startswith(("w", "x")):
        ledger.write(name)
    elif mode.startswith("a") and not os.path.exists(name):
        ledger.append(name)
    elif mode.startswith(("a", "r+")):
        ledger.update(name)
    else:
        ledger.read(name)


def captured(ledger: Ledger, frame: FrameType, source: object) -> None:
    """OpenCV opens a video, or a camera by its number."""
    if isinstance(source, int):
        ledger.doubt(touches.DEVICE)
    else:
        handed(ledger, frame, source, "r")


def asked_folder(ledger: Ledger, frame: FrameType, *_: object) -> None:
    """The working folder is asked for, or is about to change."""
    if callers.origin(frame) != "tempfile":
        ledger.depend(stamps.WORKING_FOLDER)


def asked_variable(ledger: Ledger, frame: FrameType, name: object) -> None:
    """An environment variable is read."""
    if not isinstance(name, str | bytes) or _PLUMBING.match(os.fsdecode(name)):
        return
    # A library that goes through all variables is passing them on, or looking for its own.
    in_bulk = frame.f_code.co_name in ("copy", "__iter__")
    if callers.is_users(frame) or not (in_bulk or callers.origin(frame) == "tempfile"):
        ledger.depend((stamps.VARIABLE, os.fsdecode(name)))


def plotted(ledger: Ledger, _: FrameType) -> None:
    """A figure is made or saved."""
    if stamps.STYLE not in ledger.touched.stamps:
        ledger.depend(stamps.STYLE)
        for name in settings.style_files():
            ledger.depend((FILE, stamps.absolute(name)))


def printed(ledger: Ledger, _: FrameType) -> None:
    """An array or a frame is turned into text."""
    ledger.depend(stamps.PRINTING)


def connected(ledger: Ledger, frame: FrameType, *_: object) -> None:
    """A connection is made or used. On Windows, asyncio makes one to itself."""
    if not frame.f_code.co_name.endswith("socketpair"):
        ledger.doubt(touches.CONNECTS)


def opened_database(ledger: Ledger, _: FrameType, path: object) -> None:
    """An SQLite database is opened."""
    if path not in (":memory:", "") and ledger.locate(path):
        ledger.doubt(touches.DATABASE)


def started(ledger: Ledger, *_: object) -> None:
    """Another program starts, and what it touches cannot be seen."""
    ledger.doubt(touches.PROGRAM)


def delegated(ledger: Ledger, frame: FrameType) -> None:
    """Work goes to another Python process. That of scikit-learn's `n_jobs` is only arithmetic."""
    modules = [callers.module_of(caller) for caller in callers.stack(frame)]
    # joblib hands out all but the first pieces from a thread of its pool.
    is_sequel = "joblib.externals.loky._base" in modules
    if not is_sequel and not any(module.startswith("sklearn.") for module in modules):
        ledger.doubt(touches.PROGRAM)


def drew_bytes(ledger: Ledger, frame: FrameType) -> None:
    """Random bytes are drawn from the system. Libraries do so for names that no result shows."""
    if callers.is_users(frame):
        ledger.doubt(touches.UNSEEDED)


def made_generator(ledger: Ledger, frame: FrameType) -> None:
    """A generator is seeded by the system. The standard library's are for names, or are copies."""
    if callers.origin(frame).partition(".")[0] not in sys.stdlib_module_names:
        ledger.doubt(touches.UNSEEDED)


def _local(ledger: Ledger, path: object) -> str | None:
    """Locate what compiled code is given as a path, which may be a server's address instead."""
    if isinstance(path, str) and (url := _URL.match(path)):
        if url[1] != "file":
            ledger.doubt(touches.CONNECTS)
            return None
        path = path[url.end() :]
    return ledger.locate(path)


def _by_name(dir_fd: int | None) -> bool:
    return dir_fd is None or dir_fd < 0


def _is_removing_tree(frame: FrameType) -> bool:
    """`shutil.rmtree` has an event of its own, and then names files relative to descriptors."""
    return callers.module_of(frame) == "shutil" and "rmtree" in frame.f_code.co_name
