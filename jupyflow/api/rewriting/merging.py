"""Joining what the editor changed in a cell with what the user has typed there meanwhile."""

import difflib

from jupyflow.api.record import LINE


def merged(base: str, ours: str, theirs: str) -> str | None:
    r"""Make the changes of two texts to the lines of a third. None if both change one line.

    >>> merged("a\nb", "A\nb", "a\nb\nc"), merged("a", "b", "c")
    ('A\nb\nc', None)
    """
    lines = _lines(base)
    changes = sorted(dict.fromkeys([*_changes(lines, theirs), *_changes(lines, ours)]), key=_span)
    result, done = [], 0
    for start, end, text in changes:
        if start < done:
            return None
        result += [*lines[done:start], text]
        done = end
    text = "".join([*result, *lines[done:]])
    return text if theirs.endswith("\n") else text.removesuffix("\n").removesuffix("\r")


def _lines(text: str) -> list[str]:
    return LINE.findall(text if text.endswith("\n") else f"{text}\n")


def _span(change: tuple[int, int, str]) -> tuple[int, int]:
    return change[0], change[1]


def _changes(lines: list[str], text: str) -> list[tuple[int, int, str]]:
    other = _lines(text)
    codes = difflib.SequenceMatcher(None, lines, other, autojunk=False).get_opcodes()
    return [(a, b, "".join(other[c:d])) for tag, a, b, c, d in codes if tag != "equal"]
