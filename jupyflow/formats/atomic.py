"""Writing a file so that it is either whole or as it was."""

import errno
import os
import shutil
import stat
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from jupyflow.data.errors import InputError


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Give a hidden name beside a path, and rename what is written there if all goes well.

    A file that is replaced passes on its permissions, so that a private one stays private.
    """
    mode = os.stat(path).st_mode if os.path.exists(path) else None
    if mode is not None and stat.S_ISDIR(mode):
        raise InputError(f"{path} is a folder, so it cannot be written as a file.")
    if mode is None and not os.path.isdir(folder := os.path.dirname(path) or "."):
        os.makedirs(folder, exist_ok=True)
    # Not `tempfile`, whose files only their owner may read. Some writers go by the suffix.
    hidden = path.with_name(f".{os.urandom(8).hex()}.part{path.suffix.lower()}")
    try:
        yield hidden
        if mode is not None:
            with suppress(OSError):  # some disks have no permissions
                os.chmod(hidden, stat.S_IMODE(mode) | stat.S_IWUSR)
        os.replace(hidden, path)
    except BaseException as error:
        full = isinstance(error, OSError | RuntimeError) and _is_full(path.parent)
        hidden.unlink(missing_ok=True)
        if full:  # NumPy then only counts bytes, and HDF5 blames permissions
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC), str(path)) from error
        if isinstance(error, OSError) and error.errno and str(hidden) == str(error.filename):
            raise OSError(error.errno, error.strerror, str(path)) from None
        raise


def _is_full(folder: Path) -> bool:
    with suppress(OSError):
        total, _, free = shutil.disk_usage(folder)
        return total > 0 and free < 2**16  # some network disks state no size
    return False
