"""Saving and loading a whole table, as a sheet or as a folder."""

import os
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from jupyflow.data.annotations import Annotations
from jupyflow.data.errors import InputError, NoFilesError, blaming, suggestion
from jupyflow.formats.result_folders import INDEX, load_folder, save_folder
from jupyflow.formats.result_sheets import load_sheet, save_sheet
from jupyflow.formats.sheets import SHEET_SUFFIXES

# Whoever gives one of these expects a file, and would be surprised by a folder of that name.
OTHER_FILES = re.compile(
    r"\.(db|feather|gz|h5|hdf5|html|jflow|jpg|jsonl?|mat|nc|np[yz]|ods|pdf|pickle|pkl|png|pq"
    r"|sqlite|tiff?|txt|xlsm?|zarr|zip)"
)


def save_table(
    path: str | os.PathLike[str], annotations: Annotations, values: Sequence[Any]
) -> Path:
    """Save a table as the sheet that the suffix names, or else as a folder. Give its full path."""
    target = Path(os.path.expanduser(path))
    suffix = target.suffix.lower()
    if suffix in SHEET_SUFFIXES:
        save_sheet(target, annotations, values)
    elif OTHER_FILES.fullmatch(suffix) and not target.is_dir():
        raise InputError(
            f"A table cannot be saved as {suffix}. Use {', '.join(SHEET_SUFFIXES)}, or a folder: "
            f".save({target.stem!r})\nFor a file for each row, use .write(pattern)."
        )
    else:
        save_folder(target, annotations, values)
    return target.absolute()


def load_table(path: str | os.PathLike[str]) -> tuple[Annotations, Sequence[Any]]:
    """Load what `save_table` saved. A folder's values stay on disk until they are read."""
    source = Path(os.path.expanduser(path))
    if not source.exists():
        others = os.listdir(source.parent) if source.parent.is_dir() else []
        raise NoFilesError(f"There is no file or folder {source}.{suggestion(source.name, others)}")
    if source.is_dir() or source.name == INDEX:
        folder = source if source.is_dir() else source.parent
        with blaming(folder / INDEX):
            return load_folder(folder)
    if source.suffix.lower() not in SHEET_SUFFIXES:
        raise InputError(
            f"{source} is not a saved table, which is a folder or ends in one of "
            f"{', '.join(SHEET_SUFFIXES)}."
        )
    with blaming(source):
        return load_sheet(source)
