"""What one step touched: a ledger of its reads and writes, and the stamps that these come to."""

import functools
import os
import site
import sysconfig
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field

from jupyflow.cache import stamps
from jupyflow.cache.stamps import ABSENT, FILE, PRESENCE, TREE, Stamp, Subject

CHANGES_INPUT = "changes a file that it reads"
CONNECTS = "connects to a server"
DATABASE = "opens a database"
DEVICE = "uses a device or a pipe"
PROGRAM = "starts a program"
UNSEEDED = "makes an unseeded random generator"
SHARES_OUTPUT = "writes a file that another step has written"
TOO_MANY_FILES = f"depends on a folder of more than {stamps.TREE_LIMIT:,} files"

_MOST_OUTPUTS = 200_000
_SYSTEM = (
    *("/proc/", "/sys/", "/dev/fd/", "/dev/pts/", "/dev/null/", "/dev/zero/", "/dev/tty/"),
    *("/dev/stdout/", "/dev/stderr/", "/etc/localtime/", "/etc/timezone/", "/etc/mime.types/"),
    *("/usr/share/zoneinfo/", "/usr/share/fonts/", "/System/Library/Fonts/"),
)


@dataclass
class Touched:
    """What one step touched outside itself."""

    stamps: dict[Subject, Stamp] = field(default_factory=dict)
    wrote: bool = False  # wrote, renamed or removed a file that outlives it
    connected: bool = False
    doubt: str | None = None  # why it must not be cached, in the user's words
    partial: bool = False  # whether that holds in spite of `cache=True`

    def __bool__(self) -> bool:
        return bool(self.stamps or self.wrote or self.connected or self.doubt)


@functools.lru_cache(maxsize=16)
def _prefixes(ignore: tuple[str, ...]) -> tuple[str, ...]:
    """Give the folders whose files never count. Versions stand for those of installed packages."""
    paths = sysconfig.get_paths()
    installed = [paths[name] for name in ("stdlib", "platstdlib", "purelib", "platlib")]
    installed += [name for name in site.getsitepackages() if name.endswith("-packages")]
    installed += filter(None, (sysconfig.get_config_var("TZPATH") or "").split(os.pathsep))
    folders = [*ignore, *installed, site.getusersitepackages()]
    spellings = {spell(name) for name in folders for spell in (os.path.abspath, os.path.realpath)}
    return (*(name.rstrip(os.sep) + os.sep for name in spellings), *_SYSTEM)


@functools.lru_cache(maxsize=4)
def _outputs_of_run(_ignore: tuple[str, ...]) -> set[int]:
    """Give the hashes of the paths that a run has written here. Its own folder tells it apart."""
    return set()


class Ledger:
    """The reads and writes of one step, as they happen. Paths are absolute, from `locate`."""

    def __init__(self, ignore: tuple[str, ...], stamping: bool) -> None:
        self.touched = Touched()
        self._ignore = ignore
        self._stamping = stamping
        self._read: set[str] = set()
        self._existed: dict[str, bool] = {}  # each path that it changed: was it there before?
        self._created: set[str] = set()
        self._asked: set[str] = set()  # paths whose absence the user's own code may have acted on
        self._exposed: dict[Subject, bool] = {}  # what could be written unseen: is that likely?
        self._unseeded: list[Callable[[], bool]] = []

    def __bool__(self) -> bool:
        return bool(self.touched or self._existed or self._unseeded)

    def locate(self, path: object) -> str | None:
        """Spell a path in full, or give None for a descriptor or a file that does not count."""
        if not isinstance(path, str):
            if not isinstance(path, bytes | os.PathLike):
                return None
            path = os.fsdecode(path)
        if not path:
            return None
        name = stamps.absolute(path)
        if name is not path and not os.path.isabs(path):
            self.depend(stamps.WORKING_FOLDER)
        return None if (name + os.sep).startswith(_prefixes(self._ignore)) else name

    def depend(self, subject: Subject, taken: Stamp | None = None) -> None:
        """Stamp a subject, unless that was done: what counts is how the step first found it."""
        if self._stamping and subject not in self.touched.stamps:
            self.touched.stamps[subject] = taken or stamps.stamp(subject)

    def doubt(self, reason: str) -> None:
        """Keep the first reason not to cache the step."""
        self.touched.connected |= reason in (CONNECTS, DATABASE)
        self.touched.doubt = self.touched.doubt or reason

    def doubt_if(self, unseeded: Callable[[], bool]) -> None:
        """Doubt the step if a generator that it made has not been seeded when the step ends."""
        if self._unseeded and not self._unseeded[-1]():
            self._unseeded.pop()
        self._unseeded.append(unseeded)

    def look(self, kind: str, path: str, by_user: bool = False) -> None:
        """Note a look at a path that does not open it."""
        if path in self._existed or (kind == PRESENCE and self._knows(path) and not by_user):
            return
        self.depend((kind, path))
        if by_user:
            self._asked.add(path)

    def read(self, path: str, by_user: bool = False) -> None:
        """Note that a file is about to be read."""
        if path in self._existed or not self._stamping:
            return
        self.look(FILE, path, by_user)
        taken = self.touched.stamps[FILE, path]
        if taken == stamps.A_DEVICE:
            self.doubt(DEVICE)
        elif len(taken) > 1:
            self._read.add(path)
            if self.touched.stamps.get((PRESENCE, path)) == stamps.A_FILE:
                del self.touched.stamps[PRESENCE, path]

    def expose(self, subject: Subject, to_writer: bool = False, taken: Stamp | None = None) -> None:
        """Note that code which cannot be watched has a path, and may read or write it."""
        if subject[1] not in self._existed and self._stamping:
            self.depend(subject, taken)
            self._exposed[subject] = to_writer or self._exposed.get(subject, False)

    def update(self, path: str) -> None:
        """Note that a file is opened so that it can be both read and changed."""
        if self._stamping and os.path.exists(path):
            self.read(path)
            self.expose((FILE, path), to_writer=True)
        else:
            self.write(path)

    def append(self, path: str) -> None:
        """Note that a file is added to, so that each run would leave it different."""
        if path not in self._created:
            self._read.add(path)
        self.write(path)

    def write(self, path: str) -> None:
        """Note that a file is about to be written from its start."""
        sort = stamps.stamp((PRESENCE, path))
        if sort == stamps.A_DEVICE:
            self.doubt(DEVICE)
        elif sort != stamps.A_FOLDER:  # a nameless temporary file is opened by its folder
            self._existed.setdefault(path, sort != ABSENT)
            self._created.add(path)

    def make_folder(self, path: str) -> None:
        """Note that a folder is about to be made, if it is not there."""
        if os.path.isdir(path):
            self.look(PRESENCE, path)
        else:
            self.write(path)

    def remove(self, path: str) -> None:
        """Note that a file or a folder is about to be removed."""
        self._existed.setdefault(path, os.path.lexists(path))

    def rename(self, source: str, target: str) -> None:
        """Note that a file or a folder is about to be moved."""
        was_absent = self.touched.stamps.get((FILE, source)) == ABSENT
        if source not in self._created and not was_absent:
            self._read.add(source)
        self._existed.setdefault(source, not was_absent and os.path.lexists(source))
        self._created.add(source)
        inside = self._created if os.path.isdir(source) else ()
        for name in [name for name in inside if stamps.is_below(name, source)]:
            self.write(target + name[len(source) :])
        self.write(target)

    def close(self) -> Touched:
        """Stamp what the step wrote, forget what it made and removed again, and give the sum."""
        self._find_unseen_writes()
        if self._existed:
            self._close_writes()
        if any(unseeded() for unseeded in self._unseeded):
            self.doubt(UNSEEDED)
        if stamps.TOO_MANY in self.touched.stamps.values():
            self.doubt(TOO_MANY_FILES)
        return self.touched

    def _knows(self, path: str) -> bool:
        return (FILE, path) in self.touched.stamps

    def _was_given(self, subject: Subject) -> bool:
        """Tell a folder that the step was only given from one that a library read whole."""
        return subject[0] == TREE and subject not in self._exposed

    def _find_unseen_writes(self) -> None:
        """Take a change as the step's own only if a writer had the path: others can write too."""
        found = self.touched.stamps
        for subject, to_writer in self._exposed.items():
            kind, path = subject[:2]
            if path in self._existed or (kind != FILE and not to_writer):
                continue
            if subject not in found or stamps.holds(subject, found[subject]):
                continue
            self.touched.wrote = True
            if path in self._read:
                self.doubt(CHANGES_INPUT if to_writer else "reads a file that changed meanwhile")
            elif to_writer and os.path.isdir(path):
                del found[subject]
                found[TREE, path] = stamps.stamp((TREE, path))
            elif to_writer:
                self._existed[path] = found[subject] != ABSENT

    def _close_writes(self) -> None:
        now = {path: stamps.stamp((PRESENCE, path)) for path in self._existed}
        gone = {path for path in self._created if now[path] == ABSENT and not self._existed[path]}
        lasting = [path for path in now if gone.isdisjoint(_lineage(path))]
        self._forget(gone, lasting)
        for path in lasting:
            self.touched.wrote |= self._existed[path] or now[path] != ABSENT
            self._stamp_output(path, now[path])
        if not self._read.isdisjoint(lasting):
            self.doubt(CHANGES_INPUT)

    def claim_outputs(self) -> None:
        """Doubt a step that replaced an earlier one's file, since that one will run again."""
        if not self._ignore:
            return
        written = _outputs_of_run(self._ignore)
        own = {hash(path) for path in self._created if (FILE, path) in self.touched.stamps}
        if not written.isdisjoint(own):
            self.doubt(SHARES_OUTPUT)
        if len(written) > _MOST_OUTPUTS:
            written.clear()
        written |= own

    def _forget(self, gone: set[str], lasting: list[str]) -> None:
        """Drop the stamps of temporary files, and of folders that turn out to be for output."""
        found = self.touched.stamps
        for subject in list(found):
            path = subject[1]
            if gone and not gone.isdisjoint(_lineage(path)):
                del found[subject]
            elif self._was_given(subject) and any(stamps.is_below(name, path) for name in lasting):
                del found[subject]
                self.depend((PRESENCE, path))

    def _stamp_output(self, path: str, sort: Stamp) -> None:
        found = self.touched.stamps
        before = (found.pop((FILE, path), None), found.pop((PRESENCE, path), None))
        if sort == stamps.A_FILE and path in self._asked and ABSENT in before:
            # The step saw that the file was missing, and may go another way now that it is there.
            self.depend((PRESENCE, path), ABSENT)
        self.depend((FILE if sort == stamps.A_FILE else PRESENCE, path))


def _lineage(path: str) -> Iterator[str]:
    """Yield a path and the folders above it."""
    while path:
        yield path
        path = path.rpartition(os.sep)[0]


def merge(into: Touched, others: Sequence[Touched]) -> Touched:
    """Add to what a step touched. The others' stamps win, being the older."""
    for other in others:
        into.stamps.update(other.stamps)
        into.connected |= other.connected
        into.doubt = into.doubt or other.doubt
        into.partial |= other.partial
    return into
