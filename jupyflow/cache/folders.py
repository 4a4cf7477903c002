"""The store's folders and files: where they lie, who may read them, and how they come and go."""

import contextlib
import os
import shutil
import stat
import sys
import uuid
from pathlib import Path

import platformdirs


class ForeignFolderError(OSError):
    """A folder whose pickles someone else could have written."""


def default_folder() -> Path:
    """Give the folder that JUPYFLOW_CACHE names, or else the user's cache folder."""
    if named := os.environ.get("JUPYFLOW_CACHE"):
        return Path(named).expanduser().absolute()
    return platformdirs.user_cache_path("jupyflow", appauthor=False)


def claim(folder: Path) -> None:
    """See to it that a folder exists, and is this user's alone."""
    _make(folder)
    if sys.platform != "win32":
        status = folder.lstat()
        if status.st_uid != os.geteuid():
            raise ForeignFolderError(str(folder))
        if status.st_mode & 0o077:
            folder.chmod(stat.S_IMODE(status.st_mode) & 0o700)


def _make(folder: Path) -> None:
    for missing in reversed([path for path in (folder, *folder.parents) if not path.exists()]):
        missing.mkdir(0o700, exist_ok=True)


def spare_name(beside: Path) -> Path:
    return beside.with_name(uuid.uuid4().hex)


def create(file: Path) -> None:
    file.touch(0o600, exist_ok=False)


def share(source: str, target: str) -> None:
    """Give a file a second name, by a link or else a copy. The target is never seen half made."""
    try:
        os.link(source, target)
    except FileExistsError:
        pass
    except FileNotFoundError:
        raise
    except OSError:
        _copy(source, target)


def _copy(source: str, target: str) -> None:
    if os.path.exists(target):
        return
    part = spare_name(Path(target))
    try:
        create(part)
        shutil.copyfile(source, part)
        part.replace(target)
    finally:
        remove(part)


def remove(path: Path) -> None:
    """Remove a file or a folder, as far as that can be done."""
    try:
        path.unlink(missing_ok=True)
    except OSError:
        shutil.rmtree(path, ignore_errors=True)


def size_of(folder: Path) -> int:
    """Count the bytes in a folder that may be changing."""
    total = 0
    for parent, _, names in os.walk(folder):
        for name in names:
            with contextlib.suppress(OSError):
                total += os.lstat(os.path.join(parent, name)).st_size
    return total
