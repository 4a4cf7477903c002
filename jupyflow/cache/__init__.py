"""The cache: fingerprints, file tracking and the store."""

import os
from pathlib import Path

from jupyflow.cache.store import Info, Store, default_folder

__all__ = ["clear", "info"]


def _store(folder: str | os.PathLike[str] | None) -> Store:
    return Store(default_folder() if folder is None else Path(folder).expanduser())


def info(folder: str | os.PathLike[str] | None = None) -> Info:
    """Tell where the cache is, and its `entries`, `size` and `limit`.

    Parameters
    ----------
    folder
        The folder that a workflow was given as `cache=`. By default, the user's cache.

    Examples
    --------
    >>> import jupyflow as jf
    >>> folder = getfixture("tmp_path")
    >>> table = jf.Workflow(cache=folder).values([-1, -2]).then(abs).run()
    >>> jf.cache.info(folder).entries
    2
    """
    return _store(folder).info()


def clear(folder: str | os.PathLike[str] | None = None) -> None:
    """Empty the cache. Tables that are open stay readable.

    Examples
    --------
    >>> import jupyflow as jf
    >>> folder = getfixture("tmp_path")
    >>> table = jf.Workflow(cache=folder).values([-1, -2]).then(abs).run()
    >>> jf.cache.clear(folder)
    >>> jf.cache.info(folder).entries, table.values
    (0, [1, 2])
    """
    _store(folder).clear()
