"""Seeing what steps touch outside themselves, and what makes their results unfit to keep.

`hooks` raises events, `audience` finds the steps that may have caused each, `notices` says what it
means, and each step's `Ledger` adds them up. A step that raises no event costs nothing.
"""

import os
import sys
import threading
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from types import FrameType
from typing import Any, Self

from jupyflow.cache import audience, callers, hooks, memos, stamps, touches
from jupyflow.cache.audience import Notice
from jupyflow.cache.compiled import IMPORTED_FROM, doubts
from jupyflow.cache.stamps import Stamp, Subject
from jupyflow.cache.touches import Ledger, Touched

__all__ = ["Declared", "Touched", "Tracker", "doubts", "named_files", "names_file", "relay"]

_SETTINGS = (stamps.STYLE, stamps.PRINTING)
_LONGEST_PATH = 4096
_access = os.access  # not wrapped, and quicker than `stat` to say no


@dataclass(frozen=True, slots=True)
class Declared:
    """An absolute path from `depends_on`, which counts wherever it is and whatever a step does."""

    path: str


class Tracker:
    """Watches the steps of one task, which run one after another on the thread that enters it.

    Parameters
    ----------
    position
        Gives the number of the running step, or a negative number while none runs. It is also
        called from threads that a step starts.
    ignore
        Folders that are jupyflow's own.
    stamping
        False finds only `wrote` and `connected`, as far as the audit hook sees them.
    memoised
        The `functools.cache` and `lru_cache` functions that the steps reach. What these read
        counts for every step from then on. They are cleared if that is unknown or has changed.
    namespaces
        The globals of the user's functions that the steps reach. Compiled readers and writers
        are wrapped there too, for the sake of `from cv2 import imread`.
    filled
        Where to note what cached properties read, which also counts for every step from then on.
    """

    def __init__(
        self,
        position: Callable[[], int],
        ignore: Sequence[str] = (),
        stamping: bool = True,
        memoised: Sequence[Any] = (),
        namespaces: Sequence[dict[str, Any]] = (),
        filled: memos.Filled | None = None,
    ) -> None:
        self.position = position
        self._ignore = tuple(ignore)
        self._stamping = stamping
        self._memoised = memoised if stamping else ()
        self._namespaces = namespaces
        self._memos: list[memos.Memo] = [] if filled is None else [filled]
        self._ledgers: dict[int, Ledger] = {}
        self._trees: dict[Subject, Stamp] = {}
        remembers = bool(self._memoised or self._memos)
        self._lock = memos.lock if remembers else threading.RLock()
        self.touched: dict[int, Touched] = _WithMemos(self._memos) if remembers else {}

    def __enter__(self) -> Self:
        hooks.install_audit_hook()
        self.thread = threading.get_ident()
        self._settings = {each: stamps.stamp(each) for each in _SETTINGS if self._stamping}
        self._outside = set(callers.stack(sys._getframe(1)))
        if self._memoised:
            with audience.unheard():
                self._memos[:0] = map(memos.watch, self._memoised)
        if self._stamping:
            hooks.WRAPPERS.hold()
            if self._namespaces:
                hooks.WRAPPERS.rebind(IMPORTED_FROM, self._namespaces)
        self._around = audience.join(self)
        return self

    def __exit__(self, *_: object) -> None:
        audience.leave(self)
        self._outside = set()
        if self._stamping:
            hooks.WRAPPERS.release()
        for function, memo in zip(self._memoised, self._memos, strict=False):
            memos.unwatch(function, memo)

    def given(self, step: int, paths: Iterable[str | os.PathLike[str] | Declared]) -> None:
        """Stamp the paths that a step is about to be given.

        A text counts only if it names a file. A `Path` also counts as an absence, or as a folder
        with all that is in it, unless the step goes on to write there.
        """
        if not self._stamping:
            return
        with audience.unheard(), self._lock:
            ledger = self._ledger(step)
            for path in paths:
                if isinstance(path, Declared):
                    subject = stamps.subjects_of(path.path, True, self._ignore)[0]
                    ledger.expose(subject, taken=self._stamp(subject))
                elif not isinstance(path, str) or names_file(path):
                    self._give(ledger, path)
            self._keep(step, ledger)

    def collect(self, step: int) -> Touched | None:
        """Finish a step that has just run, and give what it touched, if anything."""
        with audience.unheard(), self._lock:
            ledger = self._ledgers.pop(step, None)
            touched = Touched() if ledger is None else ledger.close()
            if ledger is not None and touched.wrote:
                ledger.claim_outputs()
            touches.merge(touched, [memo.gather() for memo in self._memos])
            self._pass_outwards(touched)
        if not touched:
            self.touched.pop(step, None)
            return None
        for subject in self._settings.keys() & touched.stamps:
            # What the step itself has set, perhaps only for a while, follows from its code.
            touched.stamps[subject] = self._settings[subject]
        self.touched[step] = touched
        return touched

    def hear(self, step: int, notice: Notice, frame: FrameType, args: tuple[Any, ...]) -> None:
        """Enter an event in a step's ledger."""
        if callers.is_housekeeping(frame, self._outside):
            return
        with self._lock:
            ledger = self._ledger(step)
            _enter(ledger, notice, frame, args)
            self._keep(step, ledger)
            for memo in self._memos:
                if memo.is_running(self._frames(frame)):
                    _enter(memo.ledger(self._ignore), notice, frame, args)

    def _ledger(self, step: int) -> Ledger:
        ledger = self._ledgers.get(step)
        return Ledger(self._ignore, self._stamping) if ledger is None else ledger

    def _keep(self, step: int, ledger: Ledger) -> None:
        if step not in self._ledgers and ledger:
            self._ledgers[step] = ledger
            self.touched[step] = ledger.touched

    def _give(self, ledger: Ledger, path: str | os.PathLike[str]) -> None:
        if (name := ledger.locate(path)) is None:
            return
        taken = stamps.stamp((stamps.FILE, name))
        if taken != stamps.A_FOLDER:
            ledger.expose((stamps.FILE, name), taken=taken)
            return
        subject = stamps.tree(name, self._ignore)
        ledger.depend(subject, self._stamp(subject))

    def _stamp(self, subject: Subject) -> Stamp:
        if subject[0] != stamps.TREE:
            return stamps.stamp(subject)
        # One walk serves the whole task: a stamp that is too early can only fail.
        if subject not in self._trees:
            self._trees[subject] = stamps.stamp(subject)
        return self._trees[subject]

    def _pass_outwards(self, touched: Touched) -> None:
        """Tell the steps around this one of what raised no event, such as a path it was given."""
        for outer in self._around:
            if (step := outer.position()) >= 0:
                outer.hear(step, _depend_on, sys._getframe(), (touched.stamps,))

    def _frames(self, frame: FrameType) -> Iterable[FrameType]:
        """Yield an event's frames, and those of the step if it is waiting for another thread."""
        yield from callers.stack(frame)
        if threading.get_ident() != self.thread:
            yield from callers.stack(sys._current_frames().get(self.thread))


class _WithMemos(dict[int, Touched]):
    """Once a memoised function has touched something, every step has."""

    def __init__(self, watched: list[memos.Memo]) -> None:
        self._watched = watched

    def __contains__(self, step: object) -> bool:
        return super().__contains__(step) or any(self._watched)


def relay(taken: Mapping[Subject, Stamp]) -> None:
    """Pass the stamps of a cached result to the step, if any, that is running this workflow."""
    if audience.everyone:
        audience.tell(_depend_on, sys._getframe(), taken)


def _depend_on(ledger: Ledger, _: FrameType, taken: Mapping[Subject, Stamp]) -> None:
    for pair in taken.items():
        ledger.depend(*pair)


def _enter(ledger: Ledger, notice: Notice, frame: FrameType, args: tuple[Any, ...]) -> None:
    try:
        notice(ledger, frame, *args)
    except Exception as error:  # raised here, it would break the user's own call
        ledger.doubt(f"does something that could not be followed ({type(error).__name__})")


def named_files(paths: Iterable[object], ignore: Sequence[str]) -> list[str]:
    """Give the files that the texts among some paths name, as a tracker spells them."""
    ledger = Ledger(tuple(ignore), stamping=False)
    with audience.unheard():
        return [name for path in paths if isinstance(path, str) and (name := ledger.locate(path))]


def names_file(text: str) -> bool:
    """Tell whether a text is the path of a file that is there now."""
    try:
        return len(text) < _LONGEST_PATH and _access(text, os.F_OK) and os.path.isfile(text)
    except ValueError:
        return False
