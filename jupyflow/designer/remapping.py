"""Where the files that a Designer workflow names are on this computer."""

import os
from collections.abc import Mapping
from pathlib import Path, PurePosixPath

from jupyflow.data.errors import InputError, listing

File = str | os.PathLike[str]


class Remapping:
    """Replaces whole paths, file names or leading folders. Other paths start at `folder`."""

    def __init__(self, paths: Mapping[str, File], folder: Path) -> None:
        self._new = {_spelt(old): Path(new).expanduser().absolute() for old, new in paths.items()}
        self._folder = folder
        self._named: list[PurePosixPath] = []

    def __call__(self, named: str) -> Path:
        path = _spelt(named)
        self._named.append(path)
        for old in _keys(path):
            if old in self._new:
                inside = old in path.parents
                return self._new[old] / path.relative_to(old) if inside else self._new[old]
        return self._folder / path

    def check_all_used(self, file: Path) -> None:
        usable = {key for path in self._named for key in _keys(path)}
        if unused := [old for old in self._new if old not in usable]:
            raise InputError(
                f"{file} names no file {str(unused[0])!r} to remap.\n"
                f"It names: {listing(dict.fromkeys(self._named))}"
            )


def _spelt(path: File) -> PurePosixPath:
    return PurePosixPath(os.fspath(path).replace("\\", "/"))


def _keys(path: PurePosixPath) -> list[PurePosixPath]:
    return [path, PurePosixPath(path.name), *path.parents]
