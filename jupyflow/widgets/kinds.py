"""What a parameter's annotation allows, and its values as the text that a form shows and reads."""

import collections.abc
import enum
import inspect
import operator
import os
import sys
import typing
from collections.abc import Iterator, Sized
from dataclasses import dataclass, replace
from pathlib import Path, PurePath
from types import NoneType, UnionType
from typing import Any

import annotated_types as limits
import numpy as np

from jupyflow.data.copying import SMALL
from jupyflow.data.errors import InputError, listing
from jupyflow.data.spelling import typed
from jupyflow.formats.python.literals import NotLiteral, read_literal
from jupyflow.formats.python.values import value_text
from jupyflow.graph.arguments import Expr, Param
from jupyflow.graph.equality import same_value

_LONGEST = 300  # elements of a value that is still spelt out
_LISTS = (
    list,
    tuple,
    collections.abc.Sequence,
    collections.abc.Iterable,
    collections.abc.Collection,
)
_BOUNDS: dict[type, tuple[str, Any, str]] = {
    limits.Ge: ("ge", operator.ge, "at least"),
    limits.Gt: ("gt", operator.gt, "above"),
    limits.Le: ("le", operator.le, "at most"),
    limits.Lt: ("lt", operator.lt, "below"),
    limits.MultipleOf: (
        "multiple_of",
        lambda a, b: abs(a / b - round(a / b)) < 1e-9,
        "a multiple of",
    ),
}


@dataclass(frozen=True)
class Kind:
    """The values that a parameter takes. With `anything`, a form can only ask for Python."""

    choices: tuple[Any, ...] = ()
    number: type[int] | type[float] | None = None
    bounds: tuple[Any, ...] = ()
    text: bool = False
    path: bool = False
    several: type | None = None  # the list or tuple in which it takes several of the above
    single: bool = False  # whether it also takes one of them bare
    optional: bool = False
    function: bool = False
    anything: bool = False

    @property
    def only_choices(self) -> bool:
        return bool(self.choices) and not (self.typeable or self.anything or self.several)

    @property
    def typeable(self) -> bool:
        return bool(self.number or self.text or self.path)

    @property
    def is_switch(self) -> bool:
        return (
            self.only_choices
            and not self.optional
            and _is_among(True, self.choices)
            and len(self.choices) == 2
            and _is_among(False, self.choices)
        )

    def bound(self, *names: str) -> Any:
        found = (
            getattr(bound, name) for bound in self.bounds for name in names if hasattr(bound, name)
        )
        return next(found, None)

    @property
    def limits(self) -> str:
        """The bounds in words, such as "above 0, at most 1"."""
        about = [(bound, *_BOUNDS[type(bound)]) for bound in self.bounds]
        return ", ".join(f"{words} {getattr(bound, name)}" for bound, name, _, words in about)

    def check(self, value: Any) -> Any:
        """Give a value back, unless it is a number out of bounds."""
        for bound in self.bounds if type(value) in (int, float) else ():
            name, holds, _ = _BOUNDS[type(bound)]
            if not holds(value, getattr(bound, name)):
                raise InputError(f"It must be {self.limits}, not {value}.")
        return value

    def spelt(self, value: Any) -> str | None:
        """Give the text that `read` turns into this value, or None if there is none."""
        if not _is_short(value):
            return None
        candidates = [value_text(value)]
        if self.typeable or self.choices:
            items = value if self.several and isinstance(value, list | tuple) else [value]
            candidates.insert(0, ", ".join(map(label_of, items)))
        for text in candidates:
            try:
                found = replace(self, bounds=()).read(text) if text and text.isprintable() else ...
            except InputError:
                continue
            if same_value(self._plain(found), self._plain(value)):
                return text
        return None

    def _plain(self, value: Any) -> Any:
        """Give one form to the values that are the same to the parameter."""
        if self.several and isinstance(value, list | tuple):
            items = list(map(self._plain, value))
            return items[0] if len(items) == 1 else items
        return os.fspath(value) if self.path and isinstance(value, PurePath) else value

    def read(self, text: str) -> Any:
        """Give the value that a user's text means. No code runs."""
        if self.several and not self.anything:
            items = self.read_all(text)
            return items[0] if len(items) == 1 and self.single else self.several(items)
        return self._read_one(text)

    def read_all(self, text: str) -> list[Any]:
        """Read values with commas between them, or Python's text for a list or a range."""
        try:
            found = _literal(f"[{text}]")
        except NotLiteral:
            if not (self.text or self.path or self.choices):
                raise
            found = None
        if found and len(found) == 1 and isinstance(found[0], list | range | np.ndarray):
            return [
                self._fitted(v.item() if isinstance(v, np.generic) else v) for v in _few(found[0])
            ]
        if found is None or ((self.text or self.path or self.choices) and not {*"'\"("} & {*text}):
            return [self._read_one(part.strip()) for part in text.split(",") if part.strip()]
        return list(map(self._fitted, found))

    def _read_one(self, text: str) -> Any:
        word = text.strip()
        for choice in self.choices:
            if label_of(choice) == word:
                return choice
        if self.optional and word == "None":
            return None
        if self.text or self.path:
            return self._read_words(text)
        if self.only_choices or not (self.number or self.anything or self.function):
            raise self._refusal(word)
        try:
            return self._fitted(_literal(word))
        except NotLiteral as error:
            if not (self.anything or self.function):
                raise self._refusal(word) from None
            way = (
                "Name a function of the notebook or a library."
                if self.function
                else "Put a text in quotes."
            )
            raise InputError(f"{error} {way}") from None

    def _read_words(self, text: str) -> Any:
        word = text.strip()
        number = typed([word])[0]
        if self.number and isinstance(number, int | self.number):
            return self.check(number)
        quoted = len(word) > 1 and word[0] == word[-1] and word[0] in "'\""
        if quoted and (self.path or "\\" not in word) and word[0] not in word[1:-1]:
            text = word[1:-1]  # as a file manager copies a path, whose backslashes escape nothing
        elif (
            quoted
            or (self.anything and word[:1] in "[({")
            or (self.anything and word.endswith(")"))
        ):
            try:
                return _literal(word)
            except NotLiteral:
                pass
        elif self.function and callable(func := _variables().get(word)):
            return func
        return text if self.text else Path(text.strip()).expanduser()

    def _fitted(self, value: Any) -> Any:
        if self.anything or _is_among(value, self.choices) or (value is None and self.optional):
            return self.check(value)
        if type(value) in (int, float) and self.number:
            if self.number is float or type(value) is int:
                return self.check(value)
            if value.is_integer():
                return self.check(int(value))
        elif (isinstance(value, str) and self.text) or (self.function and callable(value)):
            return value
        elif self.path and isinstance(value, str | PurePath):
            return Path(value)
        raise self._refusal(value_text(value))

    def _refusal(self, text: str) -> InputError:
        ways = [f"one of {listing(map(label_of, self.choices))}"] * bool(self.choices)
        ways += {int: ["a whole number"], float: ["a number"], None: []}[self.number]
        ways += ["a text"] * (self.text or self.path) + ["a function"] * self.function
        return InputError(f"It must be {' or '.join(ways)}, not {text[:60]}.")


ANYTHING = Kind(anything=True)


def label_of(value: Any) -> str:
    """Give a value as one would type it where texts need no quotes."""
    if isinstance(value, enum.Enum):
        return value.name
    return str(value) if isinstance(value, str | PurePath) else value_text(value)


def _is_among(value: Any, choices: tuple[Any, ...]) -> bool:
    return any(type(value) is type(choice) and value == choice for choice in choices)


def _is_short(value: Any, depth: int = 4) -> bool:
    """Tell whether a value may fit on a line. Spelling a frame or a model would only take time."""
    if isinstance(value, list | tuple | dict | set | frozenset):
        parts = value.values() if isinstance(value, dict) else value
        return depth > 0 and len(value) <= _LONGEST and all(_is_short(p, depth - 1) for p in parts)
    if isinstance(value, str | bytes):
        return len(value) <= 30 * _LONGEST
    if isinstance(value, np.ndarray):
        return value.size <= _LONGEST
    named = inspect.isroutine(value) or isinstance(value, type | np.ufunc | np.dtype | enum.Enum)
    return named or type(value) in SMALL or isinstance(value, slice)


def _few(values: Sized) -> Any:
    if len(values) > 100_000:
        raise InputError("A form takes 100,000 values at most.")
    return values


def _variables() -> dict[str, Any]:
    return vars(sys.modules["__main__"])


def _literal(text: str) -> Any:
    return read_literal(text, _variables())


def kind_of(annotation: Any, example: Any = None) -> Kind:
    """Read an annotation. Where there is none, go by an example, such as the default.

    >>> kind_of(typing.Annotated[int, limits.Interval(gt=0, le=9)] | None).limits
    'above 0, at most 9'
    """
    kind = _added(Kind(), annotation, bare=True)
    if replace(kind, single=False, optional=False, bounds=()) not in (ANYTHING, Kind()):
        return kind
    if isinstance(example, bool | enum.Enum | PurePath):
        return _added(kind if isinstance(example, PurePath) else Kind(), type(example), bare=True)
    return replace(kind, anything=True, text=isinstance(example, str))


def _added(kind: Kind, annotation: Any, bare: bool) -> Kind:
    annotation = getattr(annotation, "__value__", annotation)  # of a `type` statement
    origin, parts = typing.get_origin(annotation) or annotation, typing.get_args(annotation)
    if origin is typing.Annotated:
        bounds = (*kind.bounds, *_bounds_in(parts[1:]))
        return _added(replace(kind, bounds=bounds), parts[0], bare)
    if origin in (typing.Union, UnionType):
        for part in parts:
            kind = _added(kind, part, bare)
        return kind
    if origin in (None, NoneType):
        return replace(kind, optional=True)
    if origin in (Param, Expr):
        return kind
    if origin in _LISTS and bare and parts and parts[1:] in ((), (...,)):
        items = _added(kind, parts[0], bare=False)
        if not items.anything:
            return replace(items, several=tuple if origin is tuple else list)
    changes = _plain_kind(kind, origin, parts)
    return replace(kind, single=kind.single or bare, **changes)


def _plain_kind(kind: Kind, origin: Any, parts: tuple[Any, ...]) -> dict[str, Any]:
    if origin is typing.Literal or origin is bool or isinstance(origin, enum.EnumType):
        given = (False, True) if origin is bool else parts or tuple(typing.cast(Any, origin))
        new = (c for c in given if c is not None and not _is_among(c, kind.choices))
        return {"choices": (*kind.choices, *new), "optional": kind.optional or None in given}
    if origin in (int, float):
        return {"number": float if kind.number is float else origin}
    if origin is collections.abc.Callable:
        return {"function": True}
    if isinstance(origin, type) and issubclass(origin, PurePath | os.PathLike):
        return {"path": True}
    return {"text": True} if origin is str else {"anything": True}


def _bounds_in(marks: Any) -> Iterator[Any]:
    for mark in marks:
        if type(mark) in _BOUNDS:
            yield mark
        elif isinstance(mark, limits.GroupedMetadata):
            yield from _bounds_in(mark)
        else:  # pydantic's Field keeps them there
            yield from _bounds_in(getattr(mark, "metadata", ()))
