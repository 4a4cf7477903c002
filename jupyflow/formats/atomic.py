"""Writing a file so that it is either whole or as it was."""

import errno
import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from jupyflow.data.errors import InputError


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Give a hidden name beside a path, and rename what is written there if all goes well."""
    if path.is_dir():
        raise InputError(f"{path} is a folder, so it cannot be written as a file.")
    path.parent.mkdir(parents=True, exist_ok=True)
    # Not `tempfile`, whose files only their owner may read. Some writers go by the suffix.
    hidden = path.with_name(f".{os.urandom(8).hex()}.part{path.suffix.lower()}")
    try:
        yield hidden
        os.replace(hidden, path)
    except (OSError, RuntimeError) as error:
        if _is_full(path.parent):  # NumPy then only counts bytes, and HDF5 blames permissions
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC), str(path)) from error
        if isinstance(error, OSError) and error.errno and str(hidden) == str(error.filename):
            raise OSError(error.errno, error.strerror, str(path)) from None
        raise
    finally:
        hidden.unlink(missing_ok=True)


def _is_full(folder: Path) -> bool:
    with suppress(OSError):
        total, _, free = shutil.disk_usage(folder)
        return total > 0 and free < 2**16  # some network disks state no size
    return False
