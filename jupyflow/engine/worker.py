"""What runs in another process: taking on the kernel's surroundings and code, then a batch."""

import contextlib
import faulthandler
import functools
import importlib
import linecache
import math
import os
import signal
import sys
import threading
import time
import warnings
from collections.abc import Mapping
from dataclasses import dataclass, replace
from types import ModuleType
from typing import Any, cast

import numpy as np
import psutil

from jupyflow.cache.settings import adopt_settings
from jupyflow.cache.store import Store
from jupyflow.engine import capture
from jupyflow.engine.batch import Outcome, Routine
from jupyflow.engine.distance import Relay
from jupyflow.engine.program import Program
from jupyflow.engine.running import run_batch
from jupyflow.engine.shipping import Aside, ship, unship
from jupyflow.engine.task import UNSENDABLE
from jupyflow.graph.alterations import adopt_constants
from jupyflow.graph.origins import is_user_module

THREAD_LIMITS = (
    *("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "VECLIB_MAXIMUM_THREADS"),
    *("NUMEXPR_NUM_THREADS", "NUMBA_NUM_THREADS", "OPENCV_FOR_THREADS_NUM"),
)
_OWN_VARIABLES = (*THREAD_LIMITS, "MPLBACKEND", "DASK_", "MALLOC_", "PYTHONHASHSEED")
ORDERS = "orders"  # the file in a run's folder from which workers read them
in_worker = False


@dataclass(frozen=True)
class Surroundings:
    """What a warm worker would otherwise miss. Another computer keeps all but the folder."""

    folder: str
    path: list[str] | None = None
    environment: dict[str, str] | None = None

    @staticmethod
    def here() -> "Surroundings":
        return Surroundings(os.getcwd(), list(sys.path), dict(os.environ))

    def apply(self) -> None:
        if self.path is None or self.environment is None:
            with contextlib.suppress(OSError):
                os.chdir(self.folder)
            return
        os.chdir(self.folder)
        if sys.path != self.path:
            sys.path[:] = self.path
        for name in {*os.environ, *self.environment}:
            if name.startswith(_OWN_VARIABLES):
                continue
            if name not in self.environment:
                del os.environ[name]
            elif os.environ.get(name) != self.environment[name]:
                os.environ[name] = self.environment[name]


@dataclass(frozen=True)
class Code:
    """The part of a program that holds the user's code."""

    routines: dict[int, Routine]
    modules: Mapping[str, ModuleType]  # those that function bodies import
    sources: Mapping[str, Any]  # the text of cells, for tracebacks
    queried: list[tuple[Any, str, Any]]  # globals that only a text names, as in `"a > @LIMIT"`
    settings: dict[str, Any]  # of Matplotlib, pandas and the like, where they were changed
    constants: list[Any]  # of packages, as the kernel has them


@dataclass(frozen=True)
class Parcel:
    """A program, as it is sent once to each worker."""

    token: str
    code: bytes
    filters: list[Any]
    numpy_errors: Any
    surroundings: Surroundings
    folder: str | None  # these two are None where nothing is shared
    store: Store | None


@dataclass(frozen=True)
class Unloadable:
    """The answer to a program or a batch that could not be unpickled here."""

    cause: str
    module: str | None  # that is missing


_programs: dict[str, tuple[Program, list[type], Parcel]] = {}
_orders: dict[str, bytes] = {}  # by token, where the kernel's folder cannot be read
_own_filters = list(warnings.filters)
_imported: set[str] = set()
_lock = threading.Lock()


def serve(token: str, parcel: Parcel | None, shipped: bytes, aside: Aside = None) -> bytes:
    """Run a shipped batch, and ship its outcome. Only bytes cross, so no pickle breaks the pool."""
    global in_worker
    in_worker = True
    try:
        with _lock:
            if token not in _programs:
                assert parcel is not None
                _install(parcel)
            program, classes, parcel = _programs[token]
        batch, more = unship(shipped)
    except Exception as error:
        module = error.name if isinstance(error, ModuleNotFoundError) else None
        return ship(Unloadable(f"{type(error).__name__}: {error}", module), False)[0]
    with np.errstate(**parcel.numpy_errors):
        outcome = run_batch(program, batch)
    if isinstance(program.store, Relay):
        outcome.relayed = program.store.drain()
    elif program.store is not None and capture.native_log is None:
        program.store.close()  # a cluster's worker hears of the run's end only afterwards
    return _shipped(outcome, batch.operations, {*classes, *more}, aside)


def _install(parcel: Parcel) -> None:
    for token in list(_programs)[: -1 if capture.native_log is None else None]:
        del _programs[token]
    parcel.surroundings.apply()
    _forget_user_modules()
    code, classes = unship(parcel.code)
    sys.modules.update(code.modules)
    linecache.cache.update(code.sources)
    for func, name, value in code.queried:
        func.__globals__.setdefault(name, value)
    adopt_settings(code.settings)
    if parcel.surroundings.path is not None:  # another computer's packages may have their own
        adopt_constants(code.constants)
    _set_filters(parcel.filters)
    program = Program(code.routines, parcel.folder, parcel.store, remote=True)
    program.mail = functools.partial(_orders_for, parcel.token, parcel.folder)
    _programs[parcel.token] = program, classes, parcel


def _orders_for(token: str, folder: str | None) -> bytes | None:
    with contextlib.suppress(OSError):
        if folder is not None:
            with open(os.path.join(folder, ORDERS), "rb") as file:
                return file.read()
    return _orders.get(token)


def kept_for(token: str) -> dict[str, Any]:
    """Give a place for what should last as long as a program does in this process."""
    kept: dict[str, Any] = _programs[token][0].memo.setdefault("kept", {})
    return kept


def post(token: str, orders: bytes) -> None:
    _orders[token] = orders


def _set_filters(filters: list[Any]) -> None:
    warnings.resetwarnings()
    cast(list[Any], warnings.filters).extend(filters)


def _forget_user_modules() -> None:
    """Drop the user's modules that steps imported here, since their files may have changed."""
    if not _imported:
        _imported.update(sys.modules)
    for name in [name for name in sys.modules if name not in _imported]:
        if is_user_module(name) and str(getattr(sys.modules[name], "__file__", "")).endswith(".py"):
            del sys.modules[name]
    importlib.invalidate_caches()


def _shipped(outcome: Outcome, operations: Any, known: set[type], aside: Aside) -> bytes:
    for step, fault in outcome.faults.items():
        try:
            unship(ship(fault.exception, False, known)[0])
        except Exception:
            outcome.faults[step] = replace(fault, exception=None)
    if not outcome.verdicts:
        with contextlib.suppress(Exception):
            return ship(outcome, True, known, aside)[0]
    verdicts = outcome.verdicts or dict.fromkeys(operations.tolist(), UNSENDABLE)
    return ship(Outcome(verdicts=verdicts, changed=outcome.changed, acted=outcome.acted), False)[0]


def forget(token: str | None) -> None:
    """Stop a program's tasks at their next step, and let go of it."""
    _orders.pop(token or "", None)
    if (found := _programs.pop(token or "", None)) is not None:
        found[0].halt()
        found[0].clear()
        if not _programs:
            _set_filters(_own_filters)


def start(kernel: int, log: str) -> None:
    """Prepare one of the pool's processes."""
    import dask.delayed  # noqa: F401 (a worker counts as warm only when it has what a task needs)

    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the kernel decides what an interrupt ends
    capture.native_log = os.open(log, os.O_RDWR | os.O_APPEND)
    os.dup2(capture.native_log, 1)
    os.dup2(capture.native_log, 2)
    faulthandler.enable(capture.native_log, all_threads=False)
    # loky would take a loaded model for a leak, and restart the process without its program.
    # Its checks also collect all garbage every second, which takes a twentieth of the time.
    vars(sys.modules["loky.process_executor"])["_MEMORY_LEAK_CHECK_DELAY"] = math.inf
    threading.Thread(
        target=_follow_kernel, args=(kernel, log), name="jupyflow-orphan", daemon=True
    ).start()


def _follow_kernel(kernel: int, log: str) -> None:
    """End this process, and those that its steps started, when the kernel is gone."""
    with contextlib.suppress(psutil.Error):
        parent = psutil.Process(kernel)
        while parent.is_running() and parent.status() != psutil.STATUS_ZOMBIE:
            time.sleep(0.5)
    with contextlib.suppress(OSError):  # Windows removes no open file
        os.unlink(log)
    for child in psutil.Process().children(recursive=True):
        with contextlib.suppress(psutil.Error):
            child.kill()
    os._exit(1)
