"""The errors that jupyflow raises, and the wording that they share."""

import difflib
import importlib
import os
import traceback
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from types import ModuleType
from typing import Any

_PACKAGE = os.path.join(os.path.dirname(os.path.dirname(__file__)), "")


class JupyflowError(Exception):
    """The base of jupyflow's own errors."""

    def _render_traceback_(self) -> list[str]:
        """Tell IPython to show the user's lines and the message, without jupyflow's insides."""
        frames = traceback.extract_tb(self.__traceback__)[1:]  # the first is IPython's
        theirs = [frame for frame in frames if not frame.filename.startswith(_PACKAGE)]
        lines = [f"---> {frame.line}" for frame in theirs if frame.line]
        notes = getattr(self, "__notes__", [])
        return [*lines, f"\x1b[31m{type(self).__name__}\x1b[39m: {self}", *notes]


class GraphError(JupyflowError, ValueError, TypeError):
    """A call that cannot be part of a workflow, or a workflow that is unfinished."""


class MatchError(JupyflowError, ValueError):
    """Rows that cannot be told apart, paired or found as asked."""


class InputError(JupyflowError, ValueError):
    """A file, sheet, pattern or expression that cannot be used as given."""


class NoFilesError(InputError, FileNotFoundError):
    """A pattern or path that names no file."""


class UnknownNameError(JupyflowError, KeyError):
    """A node, output or annotation that is not there."""

    __str__ = Exception.__str__  # KeyError would quote the message


class RunError(JupyflowError, RuntimeError):
    """Steps failed. `partial` is what the run would have returned, less the rows that failed."""

    partial: Any = None


@contextmanager
def blaming(file: object) -> Iterator[None]:
    """Take whatever goes wrong while a file is decoded for damage: parsers fail in many ways."""
    try:
        yield
    except (JupyflowError, ImportError, MemoryError, FileNotFoundError, PermissionError):
        raise
    except Exception as error:
        raise InputError(f"{file} is damaged: {error!r:.300}") from error


def listing(items: Iterable[object], limit: int = 12) -> str:
    """Join items for a message, and count those beyond the limit.

    >>> listing("abcde", limit=2)
    'a, b and 3 more'
    """
    texts = list(items)
    shown = ", ".join(map(str, texts[:limit])) or "none"
    return shown if len(texts) <= limit else f"{shown} and {len(texts) - limit:,} more"


def counted(number: int, noun: str) -> str:
    """Give a number with its noun.

    >>> counted(1, "row"), counted(1200, "row")
    ('1 row', '1,200 rows')
    """
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def suggestion(name: str, choices: Sequence[str]) -> str:
    """Give a sentence that offers the nearest choice, or nothing.

    >>> suggestion("sigam", ["sigma", "size"])
    " Did you mean 'sigma'?"
    """
    folded = {choice.casefold(): choice for choice in choices}
    close = difflib.get_close_matches(name.casefold(), folded, n=1)
    return f" Did you mean {folded[close[0]]!r}?" if close else ""


def require(module: str, extra: str) -> ModuleType:
    """Import a module that one of jupyflow's extras brings, or say how to install it."""
    try:
        return importlib.import_module(module)
    except ModuleNotFoundError as error:
        raise ModuleNotFoundError(
            f"This needs {error.name or module}, which comes with jupyflow's {extra!r} extra.\n"
            f'To install it: pip install "jupyflow[{extra}]"',
            name=error.name,
        ) from error
