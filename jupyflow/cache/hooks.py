"""Where events come from: Python's audit hook, and wrappers for what that does not see."""

import functools
import os
import sys
from types import BuiltinFunctionType, FrameType
from typing import Any

from jupyflow.cache import audience, notices
from jupyflow.cache.audience import Notice, everyone, tell
from jupyflow.cache.compiled import OPENERS
from jupyflow.cache.patches import Patch, Patches
from jupyflow.cache.reporting import on_call, on_path, prepares_path, spells_path, wrapping
from jupyflow.cache.touches import Ledger

_PANDAS_PRINTERS = (
    "SeriesFormatter.to_string",
    "DataFrameRenderer.to_string",
    "DataFrameRenderer.to_html",
)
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


def _report_variable(frame: FrameType, args: tuple[Any, ...], _: dict[str, Any]) -> None:
    tell(notices.asked_variable, frame, args[1])


def _report_seed(frame: FrameType, args: tuple[Any, ...], kwargs: dict[str, Any]) -> None:
    if (args[1] if len(args) > 1 else kwargs.get("a")) is None:
        tell(notices.made_generator, frame)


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
        Patch("os", "stat", on_path(notices.examined)),
        Patch("os", "access", on_path(notices.tested)),
        Patch("os", "readlink", on_path(notices.followed)),
        Patch("os", "getcwd", on_call(notices.asked_folder)),
        Patch("os", "fspath", prepares_path),
        Patch("os", "urandom", on_call(notices.drew_bytes)),
        Patch("os", "_Environ.__getitem__", wrapping(_report_variable)),
        Patch(os.path.__name__, "expanduser", prepares_path),
        Patch(os.path.__name__, "join", spells_path),
        Patch("pathlib", "PurePath.__str__", spells_path),
        *(
            Patch(os.path.__name__, name, on_path(notices.tested))
            for name in ("lexists", *_compiled_path_tests())
        ),
        Patch("random", "_urandom", on_call(notices.drew_bytes)),
        Patch("random", "Random.seed", wrapping(_report_seed)),
        Patch("numpy.random", "bit_generator.randbits", on_call(notices.made_generator)),
        Patch("numpy.random", "mtrand._MT19937", _LegacyBits),
        Patch("multiprocessing.process", "BaseProcess.start", on_call(notices.delegated)),
        *(
            Patch(module, "ProcessPoolExecutor.submit", on_call(notices.delegated))
            for module in ("concurrent.futures.process", "joblib.externals.loky.process_executor")
        ),
        Patch("matplotlib.figure", "Figure.__init__", on_call(notices.plotted)),
        Patch("matplotlib.figure", "Figure.savefig", on_call(notices.plotted)),
        Patch("numpy._core.arrayprint", "_array2string", on_call(notices.printed)),
        *(
            Patch("pandas.io.formats.format", path, on_call(notices.printed))
            for path in _PANDAS_PRINTERS
        ),
        *OPENERS,
    ]
)
