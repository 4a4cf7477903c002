"""What a format says of a value that it cannot hold, and of a file that is too new."""

from pathlib import Path

from jupyflow.data.errors import InputError


class Misfit(Exception):
    """Says what cannot be held and why. The caller, who knows the file and row, reports it.

    `line` is the line of a sheet that holds it, counted from 0.
    """

    def __init__(self, cause: str, line: int | None = None) -> None:
        super().__init__(cause)
        self.line = line


def check_version(path: Path, found: object, known: int) -> None:
    """Refuse a file that a later release wrote in a form that this one does not know."""
    if not isinstance(found, int) or found > known:
        raise InputError(
            f"{path} was saved by a newer jupyflow, in version {found} of its format. "
            f"This one reads up to version {known}.\nTo open it: pip install --upgrade jupyflow"
        )
