"""Writing a file piece by piece, so that whatever ends the writing keeps the pieces so far."""

import warnings
from collections.abc import Iterator
from pathlib import Path

from jupyflow.engine.halting import stopping
from jupyflow.formats.atomic import replacing


def append_all(
    path: Path,
    pieces: Iterator[bytes],
    start: bytes = b"",
    end: bytes = b"",
    mark: Path | None = None,
) -> None:
    """Hand each piece to the system before the next is asked for. `end` follows the last.

    An earlier file is replaced only once the first piece is there, or it is sure that a source
    which ran to its end has none. From then until the end, the empty file `mark` is there.
    """
    first = next(pieces, None)
    if first is None and stopping() and path.is_file():
        warnings.warn(f"{path} stays as it was: the run stopped before any item.", stacklevel=1)
        return
    with replacing(path) as hidden:
        hidden.write_bytes(start + (first or b""))
    if mark:
        mark.write_bytes(b"")
    with path.open("ab") as file:  # opened anew, as Windows renames no open file
        write, flush = file.write, file.flush
        for piece in pieces:
            write(piece)
            flush()
        write(end)
    if mark:
        mark.unlink(missing_ok=True)
