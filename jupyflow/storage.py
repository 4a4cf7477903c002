"""Files as `write` makes them, for nodes and plug-ins: replaced whole, or read item by item.

>>> from jupyflow import storage
>>> path = getfixture("tmp_path") / "doses.jsonl"
>>> with storage.replacing(path) as hidden:
...     _ = hidden.write_text("1\\n10\\n")
>>> list(storage.read_items(path))
[1, 10]
"""

from collections.abc import Generator
from pathlib import Path
from typing import Any

from jupyflow.data.errors import InputError, NoFilesError
from jupyflow.formats.atomic import replacing
from jupyflow.formats.json_lines import read_json_lines
from jupyflow.formats.recordings import SUFFIX, is_recording, read_recording

__all__ = ["read_items", "replacing"]


def read_items(path: Path, timed: bool = False) -> Generator[Any, None, str | None]:
    """Read a `.jfrec` or `.jsonl` file. The generator returns where it is cut off, if it is.

    Parameters
    ----------
    timed
        Yield `(seconds, item)`, with the times at which a `.jfrec` file received them.

    Examples
    --------
    >>> path = getfixture("tmp_path") / "pets.jsonl"
    >>> _ = path.write_text('"Rex"\\n"To')
    >>> def reported(path):
    ...     print((yield from read_items(path)))
    >>> list(reported(path))
    in line 2, after 1 item
    ['Rex']
    """
    if not path.is_file():
        raise NoFilesError(f"There is no file {path} to replay.")
    if path.suffix.lower() == SUFFIX or is_recording(path):
        return read_recording(path, timed)
    if path.suffix.lower() not in (".jsonl", ".ndjson"):
        raise InputError(f"{path} is no recording. replay reads {SUFFIX} and .jsonl files.")
    if timed:
        raise InputError(
            f"{path} holds no times, so it has no recorded pace.\nRecord to a {SUFFIX} file, or "
            'name the field or annotation that has the times: clock="time"'
        )
    return read_json_lines(path)
