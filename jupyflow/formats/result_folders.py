"""A table as a folder: an index with a line of JSON for each row, and files for large values.

Each save puts its files in a new subfolder, and then renames its index over the old one. So the
folder holds one whole table at every moment, and a table may be saved over the one it is read
from. Only files that the old index lists are ever deleted.
"""

import codecs
import json
import os
import re
import shutil
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from jupyflow.data.annotations import Annotations
from jupyflow.data.column import Column
from jupyflow.data.errors import InputError, counted
from jupyflow.formats.atomic import replacing
from jupyflow.formats.decoding import Decoder, inside
from jupyflow.formats.encoding import TAG, Encoder
from jupyflow.formats.items import parsed
from jupyflow.formats.lazy import Lazy
from jupyflow.formats.misfits import Misfit, check_version

FORMAT, VERSION = "jupyflow table", 1
INDEX = "index.jsonl"
_OWN_FILE = re.compile(r"values-[0-9a-f]{8}/[\w.-]+")
_UNSAFE = re.compile(r"[^A-Za-z0-9.-]+")


@dataclass
class _Files:
    """Names the files of the current row after its number and keys."""

    folder: Path
    row: int = 0
    keys: list[Any] = field(default_factory=list)
    names: list[str] = field(default_factory=list)

    def new(self, suffix: str) -> Path:
        self.folder.mkdir(exist_ok=True)
        stem = "_".join([f"{self.row:05}", *(_UNSAFE.sub("-", str(key)) for key in self.keys)])
        name = stem[:80] + (f"_{len(self.names)}" if self.names else "") + suffix
        self.names.append(f"{self.folder.name}/{name}")
        return self.folder / name


def save_folder(folder: Path, annotations: Annotations, values: Sequence[Any]) -> None:
    """Write the values one at a time, in place of any table that the folder holds."""
    if folder.is_file():
        raise InputError(f"{folder} is a file, so a folder cannot be saved there.")
    new = not folder.exists()
    old_files = _listed_files(folder) if (folder / INDEX).exists() else []
    subfolder = folder / f"values-{os.urandom(4).hex()}"
    whole = False
    try:
        with (
            replacing(folder / INDEX) as hidden,
            hidden.open("w", encoding="ascii", newline="") as index,
        ):
            index.writelines(
                f"{json.dumps(line)}\n" for line in _lines(subfolder, annotations, values)
            )
            whole = True
    except BaseException:
        # Once the index is whole it may have been renamed, and then needs its files.
        if not whole:
            shutil.rmtree(subfolder, ignore_errors=True)
            _remove([folder] if new else [])
        raise
    _remove([*old_files, *{file.parent for file in old_files}])


def _lines(subfolder: Path, annotations: Annotations, values: Sequence[Any]) -> Iterator[Any]:
    names, keys = annotations.names, annotations.keys
    yield {"format": FORMAT, "version": VERSION, "rows": len(values), "keys": keys, "names": names}
    columns = [annotations.columns[name].tolist() for name in names]
    files = _Files(subfolder)
    encoder = Encoder(files.new)
    for row, (value, *cells) in enumerate(zip(values, *columns, strict=True)):
        files.row, files.keys, files.names = row, cells[: len(keys)], []
        try:
            line = {
                "annotations": encoder.encode(dict(zip(names, cells, strict=True))),
                "value": encoder.whole(value),
            }
        except (Misfit, RecursionError) as error:
            cause = (
                error
                if isinstance(error, Misfit)
                else "no format holds a value that contains itself"
            )
            raise InputError(
                f"{subfolder.parent} cannot be saved: {cause}, as in {annotations.label(row)}.\n"
                "Turn such values into arrays, frames, dicts or lists, or store them in a format "
                "of your own with .write(pattern, writer=...)."
            ) from None
        yield line | {"files": files.names} if files.names else line


def _listed_files(folder: Path) -> list[Path]:
    advice = " Saving would overwrite it, so choose another folder."
    lines = _read_index(folder, advice, lambda line: b'"files"' in line)
    names = (name for line in lines for name in line.get("files", ()))
    return [inside(folder, name) for name in names if _OWN_FILE.fullmatch(name)]


def _remove(paths: list[Path]) -> None:
    """Remove files and empty folders, as far as the system allows."""
    for path in paths:
        with suppress(OSError):
            path.rmdir() if path.is_dir() else path.unlink()


def _read_index(
    folder: Path, advice: str = "", wanted: Callable[[bytes], object] = bytes.strip
) -> Iterator[dict[str, Any]]:
    """Give the index's header, then the rows that are wanted."""
    path = folder / INDEX
    with path.open("rb") as file:
        header = _parsed(file.readline().removeprefix(codecs.BOM_UTF8))
        if header.get("format") != FORMAT:
            raise InputError(f"{path} is not the index of a saved table.{advice}")
        check_version(folder, header.get("version"), VERSION)
        yield header
        yield from map(_parsed, filter(wanted, file))


def _parsed(line: bytes) -> dict[str, Any]:
    try:
        found = parsed(line.decode().rstrip())
    except ValueError:
        return {}
    return found if isinstance(found, dict) else {}


def load_folder(folder: Path) -> tuple[Annotations, Sequence[Any]]:
    """Read the annotations now, and each value when it is asked for."""
    if not (folder / INDEX).is_file():
        raise InputError(
            f"{folder} holds no saved table, as it has no {INDEX}.\n"
            "For a folder of other files, use flow.files(pattern)."
        )
    decoder = Decoder(folder.absolute())
    lines = _read_index(folder)
    header = next(lines)
    values: list[Any] = []
    try:
        cells: dict[str, list[Any]] = {name: [] for name in header["names"]}
        for line in lines:
            row = line["annotations"]
            if TAG in row or dict in map(type, row.values()):
                row = decoder.decode(row)
            for name, column in cells.items():
                column.append(row[name])
            values.append(line["value"])
        columns = {name: Column.of(column) for name, column in cells.items()}
        keys, rows = tuple(header["keys"]), header["rows"]
        if not set(keys) <= columns.keys():
            raise KeyError(keys)
    except (AttributeError, KeyError, TypeError, ValueError):
        raise InputError(
            f"{folder / INDEX} is damaged after {counted(len(values), 'row')}."
        ) from None
    if rows != len(values):
        raise InputError(
            f"{folder / INDEX} is damaged: it has {len(values):,} of {counted(rows, 'row')}."
        )
    return Annotations(rows, columns, keys), Lazy(decoder.whole, values)
