"""Where events come from: Python's audit hook, and wrappers for what that does not see."""

import functools
import os
import sys
from collections.abc import Callable
from types import BuiltinFunctionType, FrameType
from typing import Any, TypeAlias

from jupyflow.cache import audience, notices
from jupyflow.cache.audience import Notice, everyone, tell
from jupyflow.cache.callers import GO_BETWEENS
from jupyflow.cache.patches import Patch, Patches
from jupyflow.cache.touches import Ledger

_Function: TypeAlias = Callable[..., Any]
_Wrap: TypeAlias = Callable[[_Function], _Function]

_OPENCV_READERS = (
    *("imread", "imreadmulti", "imreadanimation", "imreadWithMetadata"),
    *("imcount", "haveImageReader", "readOpticalFlow"),
)
_OPENCV_WRITERS = (
    *("imwrite", "imwritemulti", "imwriteanimation", "imwriteWithMetadata", "writeOpticalFlow"),
)
OPENCV_FUNCTIONS = frozenset(_OPENCV_READERS + _OPENCV_WRITERS)

_AUDITED: dict[str, Notice] = {
    "open": notices.opened,
    "os.listdir": notices.listed,
    "os.scandir": notices.listed,
    "os.mkdir": notices.made_folder,
    "os.rename": notices.renamed,
    "os.truncate": notices.truncated,
    "os.chdir": notices.asked_folder,
    "_winapi.CopyFile2": notices.copied,
    "sqlite3.connect": notices.opened_database,
    "os.fork": notices.delegated,
    **dict.fromkeys(("os.link", "os.symlink"), notices.linked),
    **dict.fromkeys(("os.remove", "os.rmdir", "shutil.rmtree"), notices.removed),
    # A session that keeps its connection open shows only in what it sends.
    **dict.fromkeys(("socket.connect", "socket.sendto", "http.client.send"), notices.connected),
    **dict.fromkeys(("subprocess.Popen", "os.system", "os.posix_spawn"), notices.started),
    **dict.fromkeys(("os.spawn", "os.exec", "os.forkpty", "os.startfile"), notices.started),
}


@functools.cache
def install_audit_hook() -> None:
    """Start hearing audit events. Python cannot undo this, so it waits for the first run."""
    sys.addaudithook(_audit)


def _audit(event: str, args: tuple[Any, ...]) -> None:
    if everyone and event in _AUDITED and (frame := sys._getframe().f_back):
        tell(_AUDITED[event], frame, *args)


def _wrapping(report: Callable[[FrameType, tuple[Any, ...], dict[str, Any]], None]) -> _Wrap:
    """Make wrappers that report each call before it is made."""

    def wrap(original: _Function) -> _Function:
        @functools.wraps(original)
        def wrapper(*args: Any, **kwargs: Any) -> Any:
            if everyone and not audience.is_deaf() and (frame := sys._getframe().f_back):
                report(frame, args, kwargs)
            return original(*args, **kwargs)

        return wrapper

    return wrap


def _on_call(notice: Notice) -> _Wrap:
    return _wrapping(lambda frame, _args, _kwargs: tell(notice, frame))


def _on_path(notice: Notice) -> _Wrap:
    def report(frame: FrameType, args: tuple[Any, ...], kwargs: dict[str, Any]) -> None:
        if kwargs.get("dir_fd") is None:
            tell(notice, frame, args[0] if args else kwargs.get("path"))

    return _wrapping(report)


def _opens(position: int, name: str, mode: str | None = None) -> _Wrap:
    """Wrap what opens the path in an argument. With no `mode`, the next argument gives it."""

    def report(frame: FrameType, args: tuple[Any, ...], kwargs: dict[str, Any]) -> None:
        path, how = (*args[position:], None, None)[:2]
        how = mode or kwargs.get("mode", how) or "r"
        if kwargs.get("memory") is None and kwargs.get("backing_store", True):
            tell(notices.handed, frame, kwargs.get(name, path), str(how))

    return _wrapping(report)


def _prepares_path(original: _Function) -> _Function:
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


def _report_variable(frame: FrameType, args: tuple[Any, ...], _: dict[str, Any]) -> None:
    tell(notices.asked_variable, frame, args[1])


def _report_seed(frame: FrameType, args: tuple[Any, ...], kwargs: dict[str, Any]) -> None:
    if (args[1] if len(args) > 1 else kwargs.get("a")) is None:
        tell(notices.made_generator, frame)


def _report_capture(frame: FrameType, args: tuple[Any, ...], kwargs: dict[str, Any]) -> None:
    source = args[1] if len(args) > 1 else kwargs.get("filename", kwargs.get("index"))
    tell(notices.captured, frame, source)


class _LegacyBits:
    """Stands in for the class of bit generator that NumPy's `RandomState` makes.

    `RandomState(0)` draws on the system for a generator and only then seeds it, which drops its
    seed sequence. So the verdict has to wait.
    """

    def __init__(self, original: type) -> None:
        self._original = original

    def __instancecheck__(self, instance: object) -> bool:
        return isinstance(instance, self._original)

    def __call__(self, *args: Any) -> Any:
        with audience.unheard():
            bits = self._original(*args)
        if not args:
            tell(self._notice, sys._getframe(1), bits)
        return bits

    @staticmethod
    def _notice(ledger: Ledger, _: FrameType, bits: Any) -> None:
        ledger.doubt_if(lambda: bits.seed_seq is not None)


def _compiled_path_tests() -> list[str]:
    """On Windows these do not go through `os.stat`."""
    names = ("exists", "isfile", "isdir")
    return [name for name in names if isinstance(getattr(os.path, name), BuiltinFunctionType)]


WRAPPERS = Patches(
    [
        Patch("os", "stat", _on_path(notices.examined)),
        Patch("os", "access", _on_path(notices.tested)),
        Patch("os", "readlink", _on_path(notices.followed)),
        Patch("os", "getcwd", _on_call(notices.asked_folder)),
        Patch("os", "fspath", _prepares_path),
        Patch("os", "urandom", _on_call(notices.drew_bytes)),
        Patch("os", "_Environ.__getitem__", _wrapping(_report_variable)),
        Patch(os.path.__name__, "expanduser", _prepares_path),
        *(
            Patch(os.path.__name__, name, _on_path(notices.tested))
            for name in ("lexists", *_compiled_path_tests())
        ),
        Patch("random", "_urandom", _on_call(notices.drew_bytes)),
        Patch("random", "Random.seed", _wrapping(_report_seed)),
        Patch("numpy.random", "bit_generator.randbits", _on_call(notices.made_generator)),
        Patch("numpy.random", "mtrand._MT19937", _LegacyBits),
        Patch("multiprocessing.process", "BaseProcess.start", _on_call(notices.delegated)),
        *(
            Patch(module, "ProcessPoolExecutor.submit", _on_call(notices.delegated))
            for module in ("concurrent.futures.process", "joblib.externals.loky.process_executor")
        ),
        Patch("matplotlib.figure", "Figure.__init__", _on_call(notices.plotted)),
        Patch("matplotlib.figure", "Figure.savefig", _on_call(notices.plotted)),
        Patch("h5py", "File.__init__", _opens(1, "name")),
        Patch("netCDF4", "Dataset.__init__", _opens(1, "filename")),
        Patch("pyarrow.csv", "write_csv", _opens(1, "output_file", "w")),
        Patch("pyarrow.parquet", "ParquetWriter.__init__", _opens(1, "where", "w")),
        *(Patch("cv2", name, _opens(0, "filename", "r")) for name in _OPENCV_READERS),
        *(Patch("cv2", name, _opens(0, "filename", "w")) for name in _OPENCV_WRITERS),
        Patch("cv2", "VideoCapture.__init__", _wrapping(_report_capture)),
        Patch("cv2", "VideoWriter.__init__", _opens(1, "filename", "w")),
    ]
)
