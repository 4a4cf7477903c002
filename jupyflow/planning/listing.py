"""The rows of `flow.files`: the files that match a pattern, in natural order, with their keys."""

import os
import re
from collections.abc import Callable, Iterable, Sequence
from functools import cache
from operator import itemgetter
from pathlib import Path

import numpy as np

from jupyflow.data.annotations import Annotations
from jupyflow.data.column import Column
from jupyflow.data.columnwise import typed_column
from jupyflow.planning.misses import near_misses, no_files, warn_of_splits
from jupyflow.planning.names import Texts, composed, number_types, path_test, suffix_of
from jupyflow.planning.patterns import AnyPath, Pattern, parse_pattern
from jupyflow.planning.walking import Found, Walk

_DIGITS = re.compile(r"([0-9]+)")


def find_files(
    pattern: AnyPath,
    root: AnyPath | None = None,
    ignore: AnyPath | Iterable[AnyPath] | None = None,
) -> tuple[list[Path], Annotations]:
    """List the files that match a pattern, as absolute paths, and give their keys.

    `root` is where a relative pattern starts, and is taken literally. `ignore` is one pattern or
    several, for the ends of paths to leave out. Two files may come out with the same keys.
    """
    parsed = parse_pattern(pattern, writing=False)
    top = parsed.folder(root)
    matches = _matches(parsed, top, _ignore_tests(ignore))
    below = _naturally_sorted(matches)
    annotations = _keys(parsed, below, [matches[path] for path in below])
    paths = _absolute(top, below)
    if not parsed.has_wildcards and any(map(_has_signs_or_decimals, annotations.columns.values())):
        order = annotations.order(annotations.keys)
        return [paths[row] for row in order.tolist()], annotations.take(order)
    return paths, annotations


def _ignore_tests(
    ignore: AnyPath | Iterable[AnyPath] | None,
) -> list[Callable[[Sequence[str]], bool]]:
    given = [ignore] if isinstance(ignore, str | os.PathLike) else ignore or []
    return [path_test(parse_pattern(one, writing=False)) for one in given if one]


def _matches(
    pattern: Pattern, top: Path, ignored: Sequence[Callable[[Sequence[str]], bool]]
) -> dict[str, Texts]:
    if not (pattern.fields or pattern.has_wildcards or pattern.ends_in_slash or ignored):
        name = str(pattern.parts[0][0])
        if os.path.isfile(top / name):
            return {name: ()}
    found = Walk(pattern, top, ignored).run()
    matches, near = _files_or_folders(pattern, found)
    near = {path: texts for path, texts in near.items() if path not in matches}
    if near:
        raise near_misses(pattern, near, matched=bool(matches))
    if not matches:
        raise no_files(pattern, top, found)
    return matches


def _files_or_folders(pattern: Pattern, found: Found) -> tuple[dict[str, Texts], dict[str, Texts]]:
    """Folders are rows if asked for by a last `/`, or by a suffix that only they have."""
    only_folders = suffix_of(pattern.parts[-1]) and not (found.files or found.near_files)
    if pattern.ends_in_slash or only_folders:
        return found.folders, found.near_folders
    return found.files, found.near_files


def _naturally_sorted(paths: Iterable[str]) -> list[str]:
    """Sort as `natural_key` does, folder by folder, but through one text for all paths."""
    tied = sorted(paths)
    pieces = _DIGITS.split("\0".join(tied).casefold().replace("/", "\1"))
    sortable = {digits: _sortable(digits.lstrip("0")) for digits in set(pieces[1::2])}
    pieces[1::2] = map(sortable.__getitem__, pieces[1::2])
    keys = "".join(pieces).split("\0")
    return [tied[i] for i in sorted(range(len(tied)), key=keys.__getitem__)]


def _sortable(digits: str) -> str:
    return f"\2{chr(len(digits) + 1)}{digits}"


def _absolute(top: Path, paths: list[str]) -> list[Path]:
    """Parse each folder once, since making a Path costs more than finding its file."""
    inside = cache(top.joinpath)
    return [inside(folder) / name for folder, _, name in (path.rpartition("/") for path in paths)]


def _keys(pattern: Pattern, paths: list[str], rows: list[Texts]) -> Annotations:
    texts: dict[str, Texts] = {
        name: tuple(map(itemgetter(i), rows)) for i, name in enumerate(pattern.names)
    }
    warn_of_splits(pattern, paths, texts)
    if not texts and pattern.has_wildcards:
        stems = paths if pattern.ends_in_slash else map(_without_suffix, paths)
        texts["name"] = tuple(map(composed, stems))
    numbers = number_types(pattern)
    columns = {
        name: Column.of(list(map(numbers[name], found)) if name in numbers else typed_column(found))
        for name, found in texts.items()
    }
    return Annotations(len(paths), columns, tuple(columns))


def _without_suffix(path: str) -> str:
    stem, _, suffix = path.rpartition(".")
    return path if not stem or stem.endswith("/") or "/" in suffix else stem


def _has_signs_or_decimals(column: Column) -> bool:
    """Tell whether the order of a key's values differs from that of its runs of digits."""
    values = column.levels.values
    return column.levels.numeric and bool(values.dtype.kind == "f" or np.any(values < 0))
