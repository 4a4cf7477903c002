"""What to tell a user whose pattern finds nothing, nearly finds more, or is ambiguous."""

import os
import warnings
from collections import deque
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from jupyflow.data.errors import InputError, NoFilesError, counted, suggestion
from jupyflow.data.spelling import natural_key
from jupyflow.planning.names import NameMatcher, Texts, number_types
from jupyflow.planning.patterns import Field, Pattern
from jupyflow.planning.walking import Found, is_stray

_SHOWN = 8
_FOLDERS_SEARCHED = 30


def _lines(items: Sequence[str], total: int | None = None) -> str:
    total = len(items) if total is None else total
    more = [f"and {total - _SHOWN:,} more"] if total > _SHOWN else []
    return "".join(f"\n  {item}" for item in [*items[:_SHOWN], *more])


def no_files(pattern: Pattern, top: Path, found: Found) -> NoFilesError:
    """Say that nothing matches, and what is there instead."""
    start = f"No file matches {pattern.text!r}."
    if not os.path.isdir(top):
        return NoFilesError(f"{start} {_missing_folder(top)}{_backslashes(pattern)}")
    message = f"{start} {_contents(top)}{_backslashes(pattern)}"
    if found.ignored:
        message += f"\nignore= left out {counted(found.ignored, 'name')}."
    if found.folders:
        inside, itself = f"{pattern.text}/*", f"{pattern.text}/"
        message += (
            f"\nIt matches {counted(len(found.folders), 'folder')}. "
            f"For the files inside: {inside!r}. For a row for each folder: {itself!r}"
        )
    return NoFilesError(message)


def _backslashes(pattern: Pattern) -> str:
    foreign = "\\" in pattern.text and os.sep != "\\"
    return "\nOn this system, folders are separated by '/', not by a backslash." * foreign


def _missing_folder(top: Path) -> str:
    there = next((parent for parent in top.parents if os.path.isdir(parent)), None)
    if there is None:
        return f"There is no folder {top}."
    name = top.relative_to(there).parts[0]
    hint = suggestion(name, _names(there)[1])
    return f"There is no folder {name!r} in {there}.{hint}\n{_contents(there)}"


def _names(folder: Path) -> tuple[list[str], list[str]]:
    files: list[str] = []
    folders: list[str] = []
    with suppress(OSError), os.scandir(folder) as entries:
        for entry in entries:
            with suppress(OSError):
                if not is_stray(entry.name):
                    (folders if entry.is_dir() else files).append(entry.name)
    return files, sorted(folders, key=natural_key)


def _contents(top: Path) -> str:
    """Show the files nearest to the top of a folder, and of its first few folders."""
    files, folders = _names(top)
    shown = sorted(files, key=natural_key)
    pending, below = deque(folders), list[str]()
    for _ in range(_FOLDERS_SEARCHED):
        if pending and len(below) < _SHOWN:
            folder = pending.popleft()
            inner_files, inner_folders = _names(top / folder)
            below += [f"{folder}/{name}" for name in sorted(inner_files, key=natural_key)[:3]]
            pending.extend(f"{folder}/{name}" for name in inner_folders)
    below = below or [f"{name}/" for name in folders]
    if not shown and not below:
        return f"The folder {top} is empty."
    return f"In {top} there are:{_lines(shown)}{_lines(below[:_SHOWN])}"


def near_misses(pattern: Pattern, near: Mapping[str, Texts], matched: bool) -> InputError:
    """Name the files that miss only by case or by a field's type."""
    paths = sorted(near, key=natural_key)
    causes = [f"{path}: {_cause(pattern, near[path])}" for path in paths[:_SHOWN]]
    name = paths[0].rpartition("/")[2].replace("{", "{{").replace("}", "}}")
    return (InputError if matched else NoFilesError)(
        f"The pattern {pattern.text!r} nearly matches {counted(len(paths), 'file')}."
        f"{_lines(causes, len(paths))}\n"
        f"Change the pattern or the names. To leave such files out: ignore={name!r}"
    )


def _cause(pattern: Pattern, texts: Texts) -> str:
    by_name = dict(zip(pattern.names, texts, strict=True))
    for field in pattern.fields:
        alone = NameMatcher(replace(pattern, parts=((field,),)), 0)
        if alone.match(by_name[field.name], ()) is None:
            kind = "a whole number" if field.spec.endswith("d") else "a number"
            return f"{field} would be {by_name[field.name]!r}, which is not {kind}"
    return "it differs only in case"


def warn_of_splits(pattern: Pattern, paths: Sequence[str], texts: Mapping[str, Texts]) -> None:
    """Warn where a field holds the text that parts it from the field before."""
    uses = [field.name for field in pattern.fields]
    loose = {name for name in uses if uses.count(name) == 1} - set(number_types(pattern))
    for part in pattern.parts:
        for left, between, right in zip(part, part[1:], part[2:], strict=False):
            if not (isinstance(left, Field) and isinstance(right, Field)):
                continue
            if isinstance(between, str) and {left.name, right.name} <= loose:
                values = texts[right.name]
                split = next((i for i, text in enumerate(values) if between in text[:-1]), None)
                if split is not None:
                    warnings.warn(
                        f"{paths[split]!r} fits {pattern.text!r} in more than one way. It is read "
                        f"as #{left.name}={texts[left.name][split]}  #{right.name}={values[split]}"
                        ".\nTo settle it, put more of the name in the pattern, or force a number "
                        "with :d.",
                        stacklevel=2,
                    )
                    return
