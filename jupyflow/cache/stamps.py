"""Stamps: what a file, folder or environment variable was like, and whether it still is.

A subject names a thing outside a step, and its stamp is that thing's state. Both are plain tuples.

A file's stamp is its size, both change times and its inode, so a check costs one `os.stat`. File
systems keep time in ticks, and a second write within the tick of the first leaves all four alone.
So the stamp of a file whose tick is not over also has a hash of its content, unless waiting for
the tick to end is quicker than hashing. `settled` drops the hash once it is no longer needed.
"""

import glob
import os
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import islice
from stat import S_ISDIR, S_ISREG
from typing import TypeAlias

import xxhash

from jupyflow.cache import settings

Subject: TypeAlias = tuple[str, ...]
Stamp: TypeAlias = tuple[str | int | bytes | None, ...]

FILE = "file"  # what is in a file
PRESENCE = "presence"  # whether a path is a file, a folder or nothing
LINK = "link"  # where a symbolic link leads
LISTING = "listing"  # the names in a folder
TREE = "tree"  # all that is below a folder, but for the folders named after it in the subject
PATTERN = "pattern"  # all files that match a wildcard
VARIABLE = "variable"
WORKING_FOLDER: Subject = ("working folder", "")
SETTINGS = "settings"  # a group of those that libraries keep
STYLE: Subject = (SETTINGS, settings.STYLE)
PRINTING: Subject = (SETTINGS, settings.PRINTING)

ABSENT: Stamp = ("absent",)
A_FILE: Stamp = ("file",)
A_FOLDER: Stamp = ("folder",)
A_DEVICE: Stamp = ("device",)
TOO_MANY: Stamp = ("too many",)  # never holds

TREE_LIMIT = 50_000  # entries

# A tick is at most 10 ms on Linux and exFAT and 16 ms on Windows, and 2 s where times are whole.
_FINE_TICK_NS = 20_000_000
_COARSE_TICK_NS = 2_020_000_000
_HASHING_NS_PER_BYTE = 1
_MEMORY_LIMIT = 200_000

# What browsing a folder leaves in it. A listing counts these, since the step was shown them.
_STRAYS = frozenset({".DS_Store", "Thumbs.db", ".ipynb_checkpoints", "__pycache__"})

_confirmed: set[tuple[str, Stamp]] = set()  # hashed stamps that still held after their tick
_listings: dict[str, tuple[Stamp, Stamp]] = {}  # folder -> its own times, and its listing then


def stamp(subject: Subject) -> Stamp:
    """Take the state of a subject, as it is now."""
    kind = subject[0]
    if kind == FILE:
        return _stamp_file(subject[1])
    if kind in (TREE, PATTERN):
        return _stamp_many(subject, wait=True)
    return _STAMPERS[kind](subject[1])


def holds(subject: Subject, taken: Stamp) -> bool:
    """Tell whether a subject is as it was when a stamp was taken."""
    kind = subject[0]
    if kind == FILE:
        return _file_holds(subject[1], taken)
    if kind in (TREE, PATTERN):
        return taken != TOO_MANY and _stamp_many(subject, wait=False) == taken
    return _STAMPERS[kind](subject[1]) == taken


def is_hashed(taken: Stamp) -> bool:
    """Tell whether checking a stamp means reading a file."""
    return len(taken) == 5


def settled(subject: Subject, taken: Stamp) -> Stamp:
    """Give a stamp that says the same without a hash, or else the stamp itself."""
    if not is_hashed(taken):
        return taken
    status = _status(subject[1])
    if status is None or _rest_of_tick(status) or not holds(subject, taken):
        return taken
    return taken[:4]


def describe(subject: Subject) -> str:
    """Name a subject in the user's words, with no absolute path.

    Examples
    --------
    >>> describe(("file", "/data/plate/a.tif"))
    'file `a.tif`'
    """
    kind, name = subject[:2]
    if subject == WORKING_FOLDER:
        return "the working folder"
    if kind == SETTINGS:
        return name
    if kind == VARIABLE:
        return f"environment variable `{name}`"
    is_folder = kind in (LISTING, TREE) or (kind == PRESENCE and os.path.isdir(name))
    noun = "folder" if is_folder else {LINK: "link", PATTERN: "a file like"}.get(kind, "file")
    return f"{noun} `{os.path.basename(name) or name}`"


def subjects_of(
    path: str | os.PathLike[str], deep: bool, ignore: Sequence[str] = ()
) -> list[Subject]:
    """Give the subjects that stand for a path.

    With `deep`, a folder counts with all that is below it, apart from the folders in `ignore`.
    Its stamp is `TOO_MANY` beyond `TREE_LIMIT` entries. Otherwise only its being there counts.
    """
    spelt = os.fspath(path)
    name = absolute(spelt)
    if not os.path.isdir(name):
        subject: Subject = (FILE, name)
    else:
        subject = tree(name, ignore) if deep else (PRESENCE, name)
    return [subject] if os.path.isabs(spelt) else [subject, WORKING_FOLDER]


def tree(folder: str, ignore: Sequence[str]) -> Subject:
    """Give the subject for all that is below an absolute folder."""
    inside = {name for name in map(absolute, ignore) if is_below(name, folder)}
    return (TREE, folder, *sorted(inside))


def absolute(path: str) -> str:
    """Spell a path in full. `..` stays, since after a link it does not undo the name before it."""
    if os.sep == "/" and path[:1] == "/" and path[-1] != "/" and "/." not in path:
        return path if "//" not in path else os.path.normpath(path)
    if os.sep == "/" and ".." in path.split("/"):
        return path if path[0] == "/" else os.path.join(os.getcwd(), path)
    return os.path.abspath(path)


def is_below(path: str, folder: str) -> bool:
    """Tell whether a path lies inside a folder, both being absolute."""
    return path.startswith(folder.rstrip(os.sep) + os.sep)


def _status(path: str) -> os.stat_result | None:
    try:
        return os.stat(path)
    except (OSError, ValueError):
        return None


def _signature(status: os.stat_result) -> Stamp:
    return (status.st_size, status.st_mtime_ns, status.st_ctime_ns, status.st_ino)


def _sort_of(status: os.stat_result | None) -> Stamp:
    if status is None:
        return ABSENT
    if S_ISREG(status.st_mode):
        return A_FILE
    return A_FOLDER if S_ISDIR(status.st_mode) else A_DEVICE


def _rest_of_tick(status: os.stat_result) -> int:
    """Give the nanoseconds during which another write could leave a file's times as they are."""
    now = time.time_ns()
    modified, changed = status.st_mtime_ns, status.st_ctime_ns
    if now - max(modified, changed) > _COARSE_TICK_NS:
        return 0
    return max(_rest_after(modified, now), _rest_after(changed, now))


def _rest_after(moment: int, now: int) -> int:
    tick = _FINE_TICK_NS if moment % 1_000_000_000 else _COARSE_TICK_NS
    # A time far ahead was set by hand or by another clock, and the next write will not repeat it.
    return moment + tick - now if abs(now - moment) < tick else 0


def _hash_content(path: str) -> bytes | None:
    digest = xxhash.xxh3_128()
    try:
        with open(path, "rb", buffering=0) as file:
            while block := file.read(1 << 16):
                digest.update(block)
    except OSError:
        return None
    return digest.digest()


def _hash_text(text: str) -> Stamp:
    return (xxhash.xxh3_128_digest(text.encode("utf-8", "surrogatepass")),)


def _stamp_file(path: str) -> Stamp:
    status = _status(path)
    if status is None or not S_ISREG(status.st_mode):
        return _sort_of(status)
    rest = _rest_of_tick(status)
    if status.st_size * _HASHING_NS_PER_BYTE < rest:
        return (*_signature(status), _hash_content(path))
    if rest:
        time.sleep(rest / 1e9)
    return _signature(status)


def _file_holds(path: str, taken: Stamp) -> bool:
    status = _status(path)
    if status is None or len(taken) == 1:
        return _sort_of(status) == taken
    if _signature(status) != taken[:4]:
        return False
    if len(taken) == 4 or (path, taken) in _confirmed:
        return True
    tick_is_over = not _rest_of_tick(status)
    if _hash_content(path) != taken[4]:
        return False
    if tick_is_over:
        if len(_confirmed) > _MEMORY_LIMIT:
            _confirmed.clear()
        _confirmed.add((path, taken))
    return True


def _stamp_listing(folder: str) -> Stamp:
    status = _status(folder)
    if status is None or not S_ISDIR(status.st_mode):
        return _sort_of(status)
    signature, known = _signature(status), _listings.get(folder)
    if known and known[0] == signature:
        return known[1]
    # FAT and exFAT, whose times are whole hundredths, need not mark a folder when it gains a file.
    reliable = status.st_mtime_ns % 10_000_000 and not _rest_of_tick(status)
    listing = _hash_text(repr([(entry.name, _is_folder(entry)) for entry in _entries(folder)]))
    if reliable:
        if len(_listings) > _MEMORY_LIMIT:
            _listings.clear()
        _listings[folder] = (signature, listing)
    return listing


def _entries(folder: str) -> list[os.DirEntry[str]]:
    try:
        with os.scandir(folder) as entries:
            return sorted(entries, key=lambda entry: entry.name)
    except OSError:
        return []


def _is_folder(entry: os.DirEntry[str]) -> bool:
    try:
        return entry.is_dir()
    except OSError:
        return False


def _walk(roots: Iterable[str], skip: Sequence[str]) -> Iterator[tuple[str, os.stat_result | None]]:
    """Yield paths and all below them. Links are followed, into each folder once."""
    pending, entered = list(roots), set()
    while pending:
        path = pending.pop()
        status = _status(path)
        yield path, status
        if status is None or not S_ISDIR(status.st_mode):
            continue
        identity = (status.st_dev, status.st_ino or path)
        if identity not in entered:
            entered.add(identity)
            kept = (entry.path for entry in _entries(path) if entry.name not in _STRAYS)
            pending += (name for name in kept if name not in skip)


def _stamp_many(subject: Subject, wait: bool) -> Stamp:
    """Stamp a tree or a pattern. Its hash is of names and times, so fresh files are waited out."""
    kind, name, *skip = subject
    roots = [name] if kind == TREE else sorted(glob.glob(name, recursive=True, include_hidden=True))
    found = list(islice(_walk(roots, skip), TREE_LIMIT + 1))
    if len(found) > TREE_LIMIT:
        return TOO_MANY
    files = {path: status for path, status in found if status and S_ISREG(status.st_mode)}
    if wait and (rest := max(map(_rest_of_tick, files.values()), default=0)):
        time.sleep(rest / 1e9)
    states = [(p, _signature(files[p]) if p in files else _sort_of(status)) for p, status in found]
    return _hash_text(repr(states))


def _stamp_link(path: str) -> Stamp:
    try:
        return _hash_text(os.readlink(path))
    except (OSError, ValueError):
        return ABSENT


def _stamp_variable(name: str) -> Stamp:
    value = os.environ.get(name)
    return ABSENT if value is None else _hash_text(value)


def _stamp_working_folder(_: str) -> Stamp:
    try:
        return _hash_text(os.getcwd())
    except OSError:
        return ABSENT


_STAMPERS: dict[str, Callable[[str], Stamp]] = {
    PRESENCE: lambda path: _sort_of(_status(path)),
    LINK: _stamp_link,
    LISTING: _stamp_listing,
    VARIABLE: _stamp_variable,
    WORKING_FOLDER[0]: _stamp_working_folder,
    SETTINGS: lambda group: _hash_text(settings.described(group)),
}
