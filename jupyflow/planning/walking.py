"""Walking the folders that a pattern can match, each of them once."""

import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from jupyflow.data.errors import InputError
from jupyflow.planning.names import NameMatcher, Texts, composed
from jupyflow.planning.patterns import DEEP, Part, Pattern, is_literal

_MOST_WAYS = 10_000
_STRAY_STARTS = (".", "~$")
_STRAY_NAMES = frozenset(
    {
        "$recycle.bin",
        "@eadir",
        "__macosx",
        "__pycache__",
        "desktop.ini",
        "ehthumbs.db",
        "icon\r",
        "lost+found",
        "system volume information",
        "thumbs.db",
    }
)


def is_stray(name: str) -> bool:
    """Tell whether a name is hidden, or one that systems and programs leave beside data."""
    return name.startswith(_STRAY_STARTS) or name.lower() in _STRAY_NAMES


@dataclass
class Found:
    """What a walk met, by path below the fixed folder, with `/` between names."""

    files: dict[str, Texts] = field(default_factory=dict)
    folders: dict[str, Texts] = field(default_factory=dict)
    near_files: dict[str, Texts] = field(default_factory=dict)
    near_folders: dict[str, Texts] = field(default_factory=dict)
    ignored: int = 0


class _State(NamedTuple):
    """One way in which the path to a folder fits the pattern's first parts."""

    part: int
    texts: Texts
    exact: bool


class _Folder(NamedTuple):
    names: tuple[str, ...]
    states: list[_State]
    real: tuple[str, ...]  # the real paths of the folders that led here, and its own


class Walk:
    """One search for a pattern below its fixed folder."""

    def __init__(
        self, pattern: Pattern, top: Path, ignored: Sequence[Callable[[Sequence[str]], bool]]
    ) -> None:
        self._text, self._parts = pattern.text, pattern.parts
        self._top = top
        self._ignores = ignored
        places = [i for i, part in enumerate(pattern.parts) if part != (DEEP,)]
        self._exact = {i: NameMatcher(pattern, i) for i in places}
        self._loose = {i: NameMatcher(pattern, i, loose=True) for i in places}
        self._followed: set[str] = set()
        self._found = Found()

    def run(self) -> Found:
        start = self._closed([_State(0, (), True)])
        pending = [_Folder((), start, (os.path.realpath(self._top),))]
        while pending:
            folder = pending.pop()
            files, folders = self._list(folder)
            for state in folder.states:
                if state.part == len(self._parts) - 1:
                    found = self._found
                    self._match(folder, state, files, found.files, found.near_files)
                    self._match(folder, state, folders, found.folders, found.near_folders)
            pending.extend(self._below(folder, folders))
        return self._found

    def _list(self, folder: _Folder) -> tuple[list[str], dict[str, bool]]:
        """Give the names of the files, and of the folders with whether each is a link."""
        path = self._top.joinpath(*folder.names)
        files, folders = [], {}
        try:
            with os.scandir(path) as entries:
                for entry in entries:
                    try:
                        if entry.is_dir():
                            folders[entry.name] = entry.is_symlink()
                        else:
                            files.append(entry.name)
                    except PermissionError:
                        files.append(entry.name)  # its step fails, by name
                    except OSError:
                        continue  # a link to itself
        except (FileNotFoundError, NotADirectoryError):
            pass
        except OSError as error:
            way_out = f"\nTo leave it out: ignore={path.name!r}" if folder.names else ""
            raise InputError(
                f"The folder {path} cannot be listed: {error.strerror}.{way_out}"
            ) from error
        return files, folders

    def _match(
        self,
        folder: _Folder,
        state: _State,
        names: Iterable[str],
        hits: dict[str, Texts],
        near: dict[str, Texts],
    ) -> None:
        exact, loose = self._exact[state.part].match, self._loose[state.part].match
        prefix = "".join(f"{name}/" for name in folder.names)
        part = self._parts[state.part]
        for name in names:
            text = composed(name)
            into, texts = hits, exact(text, state.texts) if state.exact else None
            if texts is None:
                into, texts = near, loose(text, state.texts)
            if texts is None or (is_stray(name) and not _asks_for_strays(part)):
                continue
            if not (self._ignores and self._is_ignored(folder, name)):
                into.setdefault(prefix + name, texts)

    def _is_ignored(self, folder: _Folder, name: str) -> bool:
        names = (*self._top.parts, *folder.names, name)
        if not "".join(names).isascii():
            names = tuple(map(composed, names))
        ignored = any(fits(names) for fits in self._ignores)
        self._found.ignored += ignored
        return ignored

    def _below(self, folder: _Folder, folders: dict[str, bool]) -> Iterator[_Folder]:
        for name in sorted(folders):
            states = [new for state in folder.states if (new := self._step(state, name))]
            if not states or (self._ignores and self._is_ignored(folder, name)):
                continue
            place = os.path.join(folder.real[-1], name)
            real = os.path.realpath(place) if folders[name] else place
            if self._goes_round(folder, place, real):
                states = [state for state in states if self._parts[state.part] != (DEEP,)]
            if states:
                yield _Folder((*folder.names, name), self._closed(states), (*folder.real, real))

    def _goes_round(self, folder: _Folder, place: str, real: str) -> bool:
        """Tell whether `**` must stop at a link: it leads back up, or was followed before."""
        if place == real:
            return False
        again = place in self._followed
        self._followed.add(place)
        return again or any(Path(passed).is_relative_to(real) for passed in folder.real)

    def _step(self, state: _State, name: str) -> _State | None:
        part = self._parts[state.part]
        if state.part == len(self._parts) - 1 or (is_stray(name) and not _asks_for_strays(part)):
            return None
        if part == (DEEP,):
            return state
        for matchers in (self._exact, self._loose) if state.exact else (self._loose,):
            texts = matchers[state.part].match(composed(name), state.texts)
            if texts is not None:
                return _State(state.part + 1, texts, matchers is self._exact)
        return None

    def _closed(self, states: Iterable[_State]) -> list[_State]:
        """Add the states in which a `**` stands for no more folders."""
        closed: dict[_State, None] = {}
        for state in states:
            closed[state] = None
            while self._parts[state.part] == (DEEP,):
                state = state._replace(part=state.part + 1)
                closed[state] = None
        if len(closed) > _MOST_WAYS:
            raise InputError(
                f"The pattern {self._text!r} fits one folder in over {_MOST_WAYS:,} ways.\n"
                "Use '**' fewer times between its fields."
            )
        return list(closed)


def _asks_for_strays(part: Part) -> bool:
    return is_literal(part) or (isinstance(part[0], str) and part[0].startswith(_STRAY_STARTS))
