"""The syntax of path patterns, which `files` matches and `write` fills."""

import os
import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path
from typing import TypeAlias

from jupyflow.data.annotations import Annotations, bare
from jupyflow.data.errors import InputError, UnknownNameError, listing, suggestion
from jupyflow.planning.escaping import field_texts, portable

AnyPath: TypeAlias = str | os.PathLike[str]

_PIECES = re.compile(r"\{\{|\}\}|\{[^{}/]*\}|\*+|.", re.DOTALL)
_NUMBER_SPEC = re.compile(r"[0-9]{0,2}(?:d|(?:\.[0-9]{1,2})?f)")


@dataclass(frozen=True)
class Field:
    """A `{name}` or `{name:spec}`."""

    name: str
    spec: str = ""

    def __str__(self) -> str:
        return f"{{{self.name}:{self.spec}}}" if self.spec else f"{{{self.name}}}"

    @property
    def width(self) -> int:
        """The number of digits that a spec such as `03d` names, or 0."""
        return int(self.spec[:-1] or 0) if self.spec.endswith("d") else 0


@dataclass(frozen=True)
class Wildcard:
    """A `*`, or with `deep` a `**`."""

    deep: bool = False


STAR = Wildcard()
DEEP = Wildcard(deep=True)

Token: TypeAlias = str | Field | Wildcard
Part: TypeAlias = tuple[Token, ...]  # the name of one file or folder; DEEP always stands alone


@dataclass(frozen=True)
class Pattern:
    """A pattern, split into its fixed leading folders and the parts below them."""

    text: str
    fixed: str
    parts: tuple[Part, ...]
    ends_in_slash: bool

    @property
    def fields(self) -> list[Field]:
        return [token for part in self.parts for token in part if isinstance(token, Field)]

    @property
    def names(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(field.name for field in self.fields))

    @property
    def has_wildcards(self) -> bool:
        return any(isinstance(token, Wildcard) for part in self.parts for token in part)

    def folder(self, root: AnyPath | None) -> Path:
        """Give the last fixed folder as an absolute path."""
        joined = os.path.join(os.path.expanduser(root or ""), os.path.expanduser(self.fixed))
        return Path(os.path.abspath(joined))


def check_pattern(pattern: AnyPath, writing: bool) -> tuple[str, ...]:
    """Give the names of a pattern's fields, or an InputError if it is malformed.

    >>> check_pattern("{plate}/**/{#well}_s{site:d}.tif", writing=False)
    ('plate', 'well', 'site')
    """
    return parse_pattern(pattern, writing).names


def fill_paths(pattern: AnyPath, root: AnyPath | None, annotations: Annotations) -> list[Path]:
    """Give an absolute path for each row. No annotation can add or leave a folder.

    >>> from jupyflow.data.column import Column
    >>> columns = {"well": Column.of(["A01", "../x"]), "site": Column.of(["01", "02"])}
    >>> rows = Annotations(2, columns, ("well",))
    >>> [path.name for path in fill_paths("{well}_{site:03d}.tif", None, rows)]
    ['A01_001.tif', '%2E.%2Fx_002.tif']
    """
    parsed = parse_pattern(pattern, writing=True)
    if not len(annotations):
        return []
    for name in parsed.names:
        if name not in annotations.columns:
            raise UnknownNameError(
                f"The path {parsed.text!r} needs the annotation {name!r}, which the rows lack."
                f"{suggestion(name, annotations.names)}\n"
                f"They have: {listing(map(annotations.shown, annotations.names))}"
            )
    folder = parsed.folder(root)
    filled = [_fill(part, annotations) for part in parsed.parts]
    return [folder.joinpath(*names) for names in zip(*filled, strict=True)]


def _fill(part: Part, annotations: Annotations) -> list[str]:
    pieces = [
        field_texts(annotations, token.name, token.spec)
        if isinstance(token, Field)
        else [str(token)] * len(annotations)
        for token in part
    ]
    names = list(map("".join, zip(*pieces, strict=True)))
    if is_literal(part):
        return names
    may_hide = isinstance(part[0], str)
    return [portable(name, may_hide) for name in names]


def is_literal(part: Part) -> bool:
    """Tell whether a part has neither a field nor a wildcard."""
    return all(isinstance(token, str) for token in part)


class _Malformed(Exception):
    """What is wrong with a pattern, as the end of a sentence."""


def parse_pattern(pattern: AnyPath, writing: bool) -> Pattern:
    """Read a pattern, or raise an InputError that says what is wrong with it."""
    if not isinstance(pattern, str | os.PathLike):
        raise InputError(
            "A pattern is one text or path, such as 'images/{well}.tif', "
            f"not a {type(pattern).__name__}."
        )
    try:
        parsed = _parse(os.fspath(pattern))
        (_check_writing if writing else _check_reading)(parsed)
    except _Malformed as fault:
        raise InputError(f"The pattern {os.fspath(pattern)!r} {fault}") from None
    return parsed


def _parse(text: str) -> Pattern:
    if "\0" in text:
        raise _Malformed("holds a NUL character. In Python, write a backslash as '\\\\' or '/'.")
    try:
        os.fsencode(text)
    except UnicodeEncodeError:
        raise _Malformed("holds a character that no file's name can have.") from None
    drive, rest = os.path.splitdrive(text)
    rest = rest.replace(os.sep, "/")
    parts = [
        part for name in rest.split("/") if name not in ("", ".") for part in _parts(_tokens(name))
    ]
    if not parts:
        raise _Malformed("names no file. A pattern looks like 'images/{well}.tif'.")
    if parts[-1] == (DEEP,):
        parts.append((STAR,))
    count = next((i for i, part in enumerate(parts) if not is_literal(part)), len(parts) - 1)
    if ("..",) in parts[count:]:
        raise _Malformed("has '..' at its end, or after a field or wildcard. Put it before them.")
    anchor = drive + os.sep * rest.startswith("/")
    fixed = os.path.join(anchor, *(str(part[0]) for part in parts[:count]))
    return Pattern(text, fixed, tuple(parts[count:]), rest.endswith("/"))


def _tokens(name: str) -> Part:
    tokens: list[Token] = []
    for token in map(_token, _PIECES.findall(name)):
        if tokens and isinstance(token, str) and isinstance(tokens[-1], str):
            tokens[-1] += token
        else:
            tokens.append(token)
    return tuple(tokens)


def _token(piece: str) -> Token:
    if piece in ("{", "}"):
        raise _Malformed(
            f"has a {piece!r} with no partner. A field looks like {{well}} and holds no '/'.\n"
            f"For a brace that is part of a name, write {piece * 2!r}."
        )
    if piece.startswith("*"):
        return STAR if piece == "*" else DEEP
    if len(piece) == 1 or piece in ("{{", "}}"):
        return piece[0]
    name, _, spec = piece[1:-1].partition(":")
    if not bare(name.strip()):
        raise _Malformed(f"has a field with no name, {piece}. Give it one, as in {{well}}.")
    return Field(bare(name.strip()), spec)


def _parts(tokens: Part) -> Iterator[Part]:
    """Set `**` apart, so that `**.tif` is `**/*.tif` and `run**` is `run*/**`."""
    if DEEP in tokens[1:-1]:
        raise _Malformed("has '**' inside a name. Use '*' there, or '/**/' for any folders.")
    if tokens[0] == DEEP:
        yield (DEEP,)
    if len(tokens) > 1 or tokens[0] != DEEP:
        yield tuple(STAR if token == DEEP else token for token in tokens)
        if tokens[-1] == DEEP:
            yield (DEEP,)


def _check_writing(pattern: Pattern) -> None:
    if pattern.has_wildcards:
        raise _Malformed("has a '*', which cannot be filled. Use a field, as in {well}.tif.")
    if pattern.ends_in_slash:
        raise _Malformed("names a folder. Add a file name, as in {well}.tif.")
    for field in pattern.fields:
        if re.search(r"\d{4}", field.spec):
            raise _Malformed(f"has {field}, which is wider than a file's name can be.")
        if not any(_can_format(sample, field.spec) for sample in (1, 1.0, "a")):
            raise _Malformed(f"has {field}, whose format is not one of Python's, such as :03d.")


def _can_format(value: object, spec: str) -> bool:
    try:
        format(value, spec)
    except ValueError:
        return False
    return True


def _check_reading(pattern: Pattern) -> None:
    for field in pattern.fields:
        if re.search(r"[,!*]", field.name):
            raise _Malformed(
                f"has the field {field}, whose name cannot hold ',', '!' or '*'.\n"
                "Braces name a key, as in {well}; they do not list choices."
            )
        if field.spec not in ("", "s") and not _NUMBER_SPEC.fullmatch(field.spec):
            raise _Malformed(
                f"has {field}, whose type is unknown. "
                "Use :d for a whole number, :f for any number, or nothing."
            )
    for part in pattern.parts:
        for left, right in pairwise(part):
            _check_neighbours(left, right)
        _check_numbers(part)


def _check_numbers(part: Part) -> None:
    """Refuse more numbers with no clear end than can be tried in all their lengths."""
    ends = [end for token, end in pairwise(part) if is_number(token) and isinstance(end, str)]
    if sum(end[0].isdigit() for end in ends) > 2 or sum(end[0] in ".eE" for end in ends) > 10:
        raise _Malformed(
            "has too many numbers before a digit or a '.', where it is not clear that they end.\n"
            "Leave out the :d or :f."
        )


def is_number(token: Token) -> bool:
    """Tell whether a token is a field that forces a number."""
    return isinstance(token, Field) and token.spec.endswith(("d", "f"))


def _check_neighbours(left: Token, right: Token) -> None:
    if isinstance(left, Field) and is_number(left) and is_number(right) and not left.width:
        raise _Malformed(
            f"does not say where {left} ends and {right} starts. "
            f"Give the number of digits, as in {Field(left.name, '02d')}."
        )
    for field, other in ((left, right), (right, left)):
        if isinstance(field, Field) and not is_number(field) and other == STAR:
            raise _Malformed(
                f"does not say where {field} meets the '*' beside it. "
                f"Add the text between them, as in '{field}_*'."
            )
