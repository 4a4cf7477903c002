"""Matching one file or folder name against one part of a pattern.

Text fields and `*` are *open*: they fit anything. Where a name can be split in several ways, a
field takes as little as it can, from the left, and a `*` as much as it can.

Open tokens are what makes a regular expression backtrack. But whether a name matches at all is
settled by putting the text between two of them at the first place where it fits, so each is an
atomic group. Only two tokens of a part stay free to try other places, which bounds the work by
the cube of a name's length.
"""

import re
import unicodedata
from collections.abc import Callable, Sequence
from typing import TypeAlias

from jupyflow.planning.patterns import DEEP, STAR, Field, Part, Pattern, Token, is_number

Texts: TypeAlias = tuple[str, ...]  # one for each field so far, in order of first use

_FREE_TOKENS = 2
_SUFFIX = re.compile(r"(?:\.[A-Za-z][A-Za-z0-9]*)*\.[A-Za-z0-9]+\Z")
_WHOLE = r"[0-9]+"
_DECIMAL = r"(?:[0-9]+(?:\.[0-9]+)?|\.[0-9]+)(?:[eE][-+]?[0-9]{1,3})?"


def composed(text: str) -> str:
    """Spell accents in one way, since macOS stores them apart from their letters."""
    return unicodedata.normalize("NFC", text)


def suffix_of(part: Part) -> str:
    """Give the literal suffix that a part ends in, if any."""
    found = _SUFFIX.search(part[-1]) if isinstance(part[-1], str) else None
    return found[0] if found else ""


def number_types(pattern: Pattern) -> dict[str, Callable[[str], float]]:
    """Give `int` or `float` for each field that is forced to be a number."""
    forced = sorted(filter(is_number, pattern.fields), key=lambda field: field.spec[-1])
    return {field.name: int if field.spec[-1] == "d" else float for field in forced}


class NameMatcher:
    """One part of a pattern, compiled. A loose one overlooks case and the types of fields."""

    def __init__(self, pattern: Pattern, index: int, loose: bool = False) -> None:
        numbers = {} if loose else number_types(pattern)
        part = tuple(_retyped(token, numbers) for token in pattern.parts[index])
        used = _field_names(part)
        self._earlier = list(dict.fromkeys(_field_names(sum(pattern.parts[:index], ()))))
        self._repeats = len(set(used) - set(self._earlier)) < len(used)
        self._numbers = numbers
        # A folder's fields reach the expression as text in front of the name, so that one
        # expression serves all folders.
        self._groups = list(self._earlier) if self._repeats else []
        source = "([^/]*)/" * len(self._groups)
        source += self._source(part, suffix_of(part) if index == len(pattern.parts) - 1 else "")
        self._fullmatch = re.compile(source, re.DOTALL | (re.IGNORECASE if loose else 0)).fullmatch

    def match(self, name: str, earlier: Texts) -> Texts | None:
        """Give the texts of the fields up to this part, or None if the name does not fit."""
        if not self._repeats:
            found = self._fullmatch(name)
            return None if found is None else earlier + found.groups()
        found = self._fullmatch("/".join((*earlier, name)))
        if found is None:
            return None
        texts: dict[str, str] = {}
        for field, text in zip(self._groups, found.groups(), strict=True):
            first = texts.setdefault(field, text)
            if first != text and self._numbers[field](first) != self._numbers[field](text):
                return None
        return tuple(texts.values())

    def _source(self, part: Part, suffix: str) -> str:
        opens = _open_places(part, self._earlier)
        free = _free_places(part, opens)
        source, atomic = "", False
        for i, token in enumerate(part):
            if i in opens:
                source += ")" * atomic
                atomic = i not in free and i != opens[-1]
                source += "(?>" * atomic
            if isinstance(token, str):
                source += _literal(token, suffix if i == len(part) - 1 else "")
            elif not isinstance(token, Field):
                source += ".*" if i in free else ".*?"
            elif is_number(token) or i in opens:
                self._groups.append(token.name)
                source += "(.+?)" if i in opens else _number(token, part, i, opens)
            else:
                source += rf"(?:\{self._groups.index(token.name) + 1})"
        return source


def _field_names(tokens: Sequence[Token]) -> list[str]:
    return [token.name for token in tokens if isinstance(token, Field)]


def _retyped(token: Token, numbers: dict[str, Callable[[str], float]]) -> Token:
    """Give every use of a field the type that any of them forces."""
    if not isinstance(token, Field) or (token.name in numbers and is_number(token)):
        return token
    kind = numbers.get(token.name)
    return Field(token.name, "" if kind is None else "d" if kind is int else "f")


def _open_places(part: Part, earlier: Sequence[str]) -> list[int]:
    return [
        i
        for i, token in enumerate(part)
        if token == STAR
        or (
            isinstance(token, Field)
            and not is_number(token)
            and token.name not in (*earlier, *_field_names(part[:i]))
        )
    ]


def _free_places(part: Part, opens: Sequence[int]) -> list[int]:
    """Choose the open tokens whose first fit may be the wrong one."""
    repeated = [i for i in opens if part[i] != STAR and part[i] in part[i + 1 :]]
    stars = [i for i in opens if part[i] == STAR and _field_names(part[i:])]
    leading = [i for i in opens if i < max(repeated, default=0)]
    return list(dict.fromkeys(repeated + stars + leading))[:_FREE_TOKENS]


def _literal(text: str, suffix: str) -> str:
    stem = re.escape(composed(text.removesuffix(suffix)))
    return f"{stem}(?i:{re.escape(suffix)})" if suffix else stem


def _number(field: Field, part: Part, i: int, opens: Sequence[int]) -> str:
    """A number takes a whole run of digits, and leaves a dash to an open token before it."""
    digits = _WHOLE if field.spec.endswith("d") else _DECIMAL
    if field.width and any(map(is_number, part[i + 1 : i + 2])):
        digits = f"[0-9]{{{field.width}}}"
    after = "(?![0-9])" if i + 1 in opens else ""
    if i - 1 not in opens:
        return f"([-+]?{digits}){after}"
    inside = r"(?<![0-9]\.)(?<![0-9][eE][-+])(?!\.)" if field.spec.endswith("f") else ""
    return f"(?<![0-9]){inside}({digits}){after}"


def path_test(pattern: Pattern) -> Callable[[Sequence[str]], bool]:
    """Make a test of whether a path, given as its names, ends in something that fits a pattern."""
    fixed = [(name,) for name in re.split(r"[\\/]", pattern.fixed) if name]
    parts = (*fixed, *pattern.parts)
    matchers = [
        None if part == (DEEP,) else NameMatcher(Pattern("", "", (part,), False), 0)
        for part in reversed(parts)
    ]

    def fits(names: Sequence[str]) -> bool:
        ends = [len(names)]
        for matcher in matchers:
            if matcher is None:
                ends = list(range(max(ends) + 1))
            else:
                ends = [n - 1 for n in ends if n and matcher.match(names[n - 1], ()) is not None]
            if not ends:
                return False
        return True

    return fits
