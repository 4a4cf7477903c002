"""What a function offers as a node: its name, parameters, outputs and their types."""

import functools
import inspect
import numbers
import os
import re
import typing
from collections.abc import Callable, Collection, Generator, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from inspect import Parameter
from types import UnionType
from typing import Any

import numpy as np
import pandas as pd

from jupyflow.data.errors import GraphError, listing, suggestion
from jupyflow.data.row import Row
from jupyflow.graph.declaration import declaration_of
from jupyflow.graph.yielding import is_generator_function, plain_function, returns_generator

_POSITIONAL = (Parameter.POSITIONAL_ONLY, Parameter.POSITIONAL_OR_KEYWORD)
_NAMED = (Parameter.POSITIONAL_OR_KEYWORD, Parameter.KEYWORD_ONLY)


def name_of(func: object) -> str:
    """Give the name that a function's node gets.

    >>> name_of(functools.partial(round, ndigits=1)), name_of(lambda: 0)
    ('round', 'lambda')
    """
    while isinstance(func, functools.partial) and not hasattr(func, "__name__"):
        func = func.func
    return re.sub(r"\W", "", str(getattr(func, "__name__", type(func).__name__))) or "node"


@dataclass(frozen=True)
class Ports:
    """A function's signature, as far as Python can tell it."""

    func: Callable[..., Any]
    parameters: Mapping[str, Parameter] | None  # None where there is no signature
    returns: Any

    @staticmethod
    def of(func: Callable[..., Any]) -> "Ports":
        try:
            signature = inspect.signature(func)
        except (TypeError, ValueError):
            return Ports(func, None, Any)
        return Ports(func, signature.parameters, signature.return_annotation)

    def _of_kind(self, *kinds: object) -> list[str]:
        return [name for name, p in (self.parameters or {}).items() if p.kind in kinds]

    @property
    def keywords(self) -> list[str]:
        return self._of_kind(*_NAMED)

    @property
    def takes_any_keyword(self) -> bool:
        return self.parameters is None or bool(self._of_kind(Parameter.VAR_KEYWORD))

    def positions(self, count: int) -> list[str]:
        """Name the first positional arguments. Those of `*images` are `images0` and so on."""
        names = self._of_kind(*_POSITIONAL)[:count]
        rest = (*self._of_kind(Parameter.VAR_POSITIONAL), "arg")[0]
        return names + [f"{rest}{i}" for i in range(count - len(names))]

    def check(self, node: str, count: int, keywords: Collection[str]) -> None:
        """Refuse arguments that the function cannot take."""
        if self.parameters is None:
            return
        room = self._of_kind(*_POSITIONAL)
        if count > len(room) and not self._of_kind(Parameter.VAR_POSITIONAL):
            raise GraphError(
                f"{node!r} takes {len(room)} arguments by position ({listing(room)}), "
                f"but was given {count}."
            )
        for name in keywords:
            if name in room[:count] and name in self.keywords:
                raise GraphError(f"{node!r} was given {name!r} twice, by position and by name.")
            if name not in self.keywords and not self.takes_any_keyword:
                raise GraphError(
                    f"{node!r} has no parameter {name!r}.{suggestion(name, self.keywords)}\n"
                    f"It takes: {listing(self.keywords, 30)}"
                )

    def missing(self, count: int, keywords: Collection[str]) -> list[str]:
        """List the required parameters that the arguments leave out."""
        if self.parameters is None or hasattr(self.func, "__wrapped__"):
            return []  # a decorator may supply what the signature asks for
        given = {*self.positions(count), *keywords}
        return [
            name
            for name in self._of_kind(*_POSITIONAL, *_NAMED)
            if self.parameters[name].default is Parameter.empty and name not in given
        ]

    @functools.cached_property
    def outputs(self) -> tuple[str, ...]:
        """The names of its outputs, the streams first."""
        declared = declaration_of(self.func).outputs
        fields = getattr(self._resolved(self.returns), "_fields", ())
        return (*self.streams, *(declared or fields))

    @property
    def streams(self) -> tuple[str, ...]:
        return declaration_of(self.func).streams

    @property
    def generates(self) -> bool:
        """Whether it is a generator function, or is declared to be like one."""
        declared = declaration_of(self.func)
        return is_generator_function(self.func) or declared.live or bool(declared.streams)

    def _wraps_generator(self) -> bool:
        return is_generator_function(inspect.unwrap(self.func))

    def takes_whole(self, streams: Collection[str]) -> bool:
        """Tell whether it gets the streams wired to these parameters, and not their items."""
        taken = [kind for name in streams for kind in _members(self._stream_type(name))]
        annotated = any(_origin(kind) in (*_STREAMS, Iterable) for kind in taken)
        return self.generates or annotated or self._wraps_generator()

    def takes_rows(self, name: str) -> bool:
        """Tell whether a parameter asks for items with their annotations."""
        return any(
            typing.get_args(kind)[:1] == (Row,) for kind in _members(self._stream_type(name))
        )

    def _stream_type(self, name: str) -> Any:
        """Give a parameter's type, also where `*streams` or `**streams` takes it."""
        if name in (self.parameters or {}):
            return self.type_taken(name)
        rest = self._of_kind(Parameter.VAR_POSITIONAL)
        if not (rest and re.fullmatch(rf"{rest[0]}\d+", name)):
            rest = self._of_kind(Parameter.VAR_KEYWORD)
        return self.type_taken(rest[0]) if rest else Any

    def gives_stream(self, given_stream: bool) -> bool:
        """Tell whether it plainly gives a stream. With `-> T | Stream[T]`, it does if given one."""
        promised = [_origin(kind) in _STREAMS for kind in _members(self._resolved(self.returns))]
        if given_stream:
            sure = any(promised) or self._wraps_generator()
        else:  # a decorator may have made a list or a context manager of it
            sure = all(promised) and not hasattr(self.func, "__wrapped__")
        return sure or self.generates or returns_generator(self.func)

    def type_taken(self, name: str) -> Any:
        parameter = (self.parameters or {}).get(name)
        return Any if parameter is None else self._resolved(parameter.annotation)

    def type_given(self, port: str | None) -> Any:
        if self.generates:
            return Any
        whole = self._resolved(self.returns)
        if port is None or self.outputs == (port,):
            return whole if port is None else Any
        parts = typing.get_args(whole)
        if typing.get_origin(whole) is tuple and len(parts) == len(self.outputs):
            return parts[self.outputs.index(port)]
        return getattr(whole, "__annotations__", {}).get(port, Any)

    def _resolved(self, annotation: Any) -> Any:
        if not isinstance(annotation, str):
            return annotation
        holder: Any = lambda: None  # noqa: E731
        holder.__annotations__ = {"type": annotation}
        try:
            namespace = getattr(inspect.unwrap(plain_function(self.func)), "__globals__", {})
            return typing.get_type_hints(holder, namespace, include_extras=True)["type"]
        except Exception:  # a name that only a type checker imports
            return Any


def _origin(annotation: Any) -> Any:
    return typing.get_origin(annotation) or annotation


def _members(annotation: Any) -> list[Any]:
    """List the types that an annotation allows."""
    if _origin(annotation) is typing.Annotated:
        return _members(typing.get_args(annotation)[0])
    if typing.get_origin(annotation) in (typing.Union, UnionType):
        return [kind for part in typing.get_args(annotation) for kind in _members(part)]
    return [annotation]


_STREAMS = (Iterator, Generator)
_FAMILIES: Sequence[tuple[str, Any]] = (
    ("text", (str, os.PathLike)),
    ("number", (numbers.Number, np.number, np.bool_)),
    ("array", np.ndarray),
    ("frame", pd.DataFrame),
    ("mapping", dict),
    ("list", (list, tuple)),
)
# NumPy lets these stand in for one another, and annotations are seldom exact about it.
_LENIENT = {("number", "array"), ("array", "number"), ("list", "array"), ("array", "list")}
_LENIENT |= {("frame", "array")}


def _families(annotation: Any) -> set[str | None]:
    found = [_origin(kind) for kind in _members(annotation) if kind is not type(None)]
    return {
        next(
            (n for n, kinds in _FAMILIES if isinstance(kind, type) and issubclass(kind, kinds)),
            None,
        )
        for kind in found
    } or {None}


def can_fit(given: Any, taken: Any) -> bool:
    """Tell whether a value of one type might serve as another. In doubt, it might.

    >>> can_fit(int, float), can_fit(str, np.ndarray), can_fit(object, str)
    (True, False, True)
    """
    return any(
        a is None or b is None or a == b or (a, b) in _LENIENT
        for a in _families(given)
        for b in _families(taken)
    )
