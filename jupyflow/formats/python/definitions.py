"""The user's functions and classes as statements, as the kernel has them loaded.

Their text is kept. Only what was worked out when they were defined, such as a default, is replaced
by its value if the text would now give another.
"""

import abc
import ast
import contextlib
import dataclasses
import enum
import functools
import inspect
import weakref
from collections.abc import Callable, Sequence
from types import FunctionType
from typing import TYPE_CHECKING, Any

from jupyflow.formats.python.drafts import Draft
from jupyflow.formats.python.layout import laid_out, quoted
from jupyflow.formats.python.linking import Scope
from jupyflow.formats.python.preamble import is_name
from jupyflow.formats.python.references import NOWHERE
from jupyflow.formats.python.scopes import annotations_of, defaults_of, outside
from jupyflow.formats.python.sources import Sources, Unspellable, methods_of
from jupyflow.graph.declaration import Declaration
from jupyflow.graph.declaration import node as declare
from jupyflow.graph.origins import is_user_code
from jupyflow.graph.wrappers import own_attributes, unwrap

if TYPE_CHECKING:
    from jupyflow.formats.python.values import Speller

_MOST_DECORATORS = 6
_CACHE_METHODS = ("cache_parameters", "cache_info", "cache_clear")

written_classes: "weakref.WeakSet[type]" = weakref.WeakSet()
"""The classes that this process has spelt, for a file that it opens again to use."""


class Definitions:
    """Spells the user's code by a name, and adds the statements for it to a speller's preamble."""

    def __init__(self, speller: "Speller") -> None:
        self._speller, self._preamble, self._linker = speller, speller.preamble, speller.linker
        self._sources = Sources()

    def spelt(self, value: Any, wanted: str | None = None) -> str | None:
        """Spell a function or class of the user's, or what decorators made of one."""
        if _is_users_class(value):
            return self._defined(value, value.__name__, self._class)
        if not callable(value) or isinstance(value, type) or inspect.ismethod(value):
            return None
        if (inner := self._decorated(value)) is not None:
            return self._defined(
                value, inner.__code__.co_name, functools.partial(self._whole, inner)
            )
        if not isinstance(value, FunctionType) or not is_user_code(value):
            return None
        owner, _, name = value.__qualname__.rpartition(".")
        cls = value.__globals__.get(owner)
        if isinstance(cls, type) and getattr(cls, name, None) is value:
            return f"{self._speller.spelt(cls)}.{name}"
        if value.__code__.co_name != "<lambda>":
            return self._defined(value, value.__code__.co_name, self._function)
        if wanted or vars(value) or value.__name__ != "<lambda>":
            return self._defined(value, wanted or value.__name__, self._function)
        return self._drafted(value, Draft(self._sources.of_function(value).text()))

    def _defined(self, value: Any, wanted: str, write: Callable[[Any, str], list[str]]) -> str:
        name = self._preamble.new_name(wanted)
        self._speller.name(value, name)
        if name != wanted:
            self._preamble.renamed.add(name)
        self._linker.define(name, functools.partial(write, value, name))
        return name

    def _decorated(self, value: Any) -> FunctionType | None:
        """Find the function whose `def`, with its decorators, would make this very value."""
        layer = [value]
        for depth in range(1, _MOST_DECORATORS + 1):
            layer = list({id(inner): inner for each in layer for inner in _inside(each)}.values())
            for inner in layer:
                if isinstance(inner, FunctionType) and self._makes(inner, value, depth):
                    return inner
        return None

    def _makes(self, inner: FunctionType, value: Any, depth: int) -> bool:
        name = inner.__code__.co_qualname
        is_its_name = inner is not value and inner.__globals__.get(name) is value
        if not is_its_name or not is_user_code(inner):
            return False
        try:
            decorators = getattr(self._sources.of_function(inner).node, "decorator_list", ())
        except Unspellable:
            return False
        scope = Scope.of([inner], inner.__globals__)
        wrapping = [d for d in decorators if scope.value(getattr(d, "func", d)) is not declare]
        # A variable among a decorator's arguments may have changed since.
        used = [scope.value(use.chain[-1]) for each in wrapping for use in outside(each).uses]
        return depth <= len(wrapping) and (all(map(callable, used)) or not is_user_code(value))

    def _whole(self, inner: FunctionType, value: Any, name: str) -> list[str]:
        draft = Draft(self._sources.of_function(inner).text())
        draft.rename(name)
        statements = [self._drafted(inner, draft)]
        dispatch: Any = unwrap(value) if isinstance(value, FunctionType) else None
        for kind, func in dispatch[1].items() if dispatch else ():
            if kind is not object:
                given = self._speller.arguments([(None, kind), (None, func)], f"a case of {name}")
                statements.append(f"{name}.register({given})")
        return statements

    def _function(self, func: FunctionType, name: str) -> list[str]:
        """Write a function as it is itself, whatever decorators have wrapped it since."""
        speller, found = self._speller, self._sources.of_function(func)
        draft = Draft(found.text(decorated=False))
        draft.rename(name)
        decorators, attributes = [], dict(vars(func))
        if isinstance(declared := attributes.get("__jupyflow_node__"), Declaration):
            given = {n: v for n, v in vars(declared).items() if v != getattr(Declaration(), n)}
            decorators.append(speller.call("jupyflow", "node", **given).removesuffix("()"))
        if "__wrapped__" in attributes:
            decorators.append(speller.call("functools", "wraps", attributes["__wrapped__"]))
            attributes = {n: v for n, v in attributes.items() if n not in _CACHE_METHODS}
        text = self._drafted(func, draft)
        if isinstance(found.node, ast.Lambda):
            text = functools.reduce(lambda inner, d: f"{d}({inner})", decorators[::-1], text)
            statement = f"{name} = {text}"
        else:
            statement = "".join(f"@{decorator}\n" for decorator in decorators) + text
        if func.__name__ != func.__code__.co_name:
            self._preamble.renamed.add(name)
        return [statement, *self._assignments(name, attributes)]

    def _assignments(self, name: str, attributes: dict[str, Any]) -> list[str]:
        return [
            laid_out(f"{name}.{attribute} = {self._speller.text(value, f'{name}.{attribute}')}")
            for attribute, value in attributes.items()
            if is_name(attribute) and not attribute.startswith(("__", "_abc_", "_is_protocol"))
        ]

    def _drafted(self, func: FunctionType, draft: Draft) -> str:
        scope = Scope.of([func], func.__globals__)
        node: Any = getattr(draft.tree, "value", draft.tree)
        self._pin_defaults(draft, node, func, scope)
        _quote_annotations(draft, node, scope, ())
        return self._linker.linked(draft, scope)

    def _pin_defaults(self, draft: Draft, node: Any, func: FunctionType, scope: Scope) -> None:
        code, given = func.__code__, func.__defaults__ or ()
        defaults = dict(zip(code.co_varnames[: code.co_argcount][::-1], given[::-1], strict=False))
        defaults |= func.__kwdefaults__ or {}
        for name, default in defaults_of(node).items():
            self._pin(draft, default, defaults.get(name, NOWHERE), scope)

    def _pin(self, draft: Draft, node: ast.expr, value: Any, scope: Scope) -> None:
        """See to it that an expression which was worked out long ago gives the same again."""
        if value is NOWHERE or isinstance(node, ast.Lambda) or scope.value(node) is value:
            return
        with contextlib.suppress(ValueError, TypeError):
            literal = ast.literal_eval(node)
            if type(literal) is type(value) and repr(literal) == repr(value):
                return
        with contextlib.suppress(Unspellable):
            draft.replace(node, self._speller.spelt(value))

    def _class(self, cls: Any, name: str) -> list[str]:
        written_classes.add(cls)
        methods = methods_of(cls)
        try:
            draft = Draft(self._sources.of_class(cls).text())
        except Unspellable:
            if methods or (made := self._made_class(cls)) is None:
                raise
            return [laid_out(f"{name} = {made}")]
        tree = draft.tree
        assert isinstance(tree, ast.ClassDef)
        draft.rename(name)
        scope = Scope.of(methods, methods[0].__globals__ if methods else self._linker.home_of(cls))
        bases = vars(cls).get("__orig_bases__", cls.__bases__)
        for base, value in zip(tree.bases, bases, strict=False):
            if scope.value(base) is NOWHERE or _is_users_class(value):
                self._pin(draft, base, value, scope)
        members = _members(cls)
        for part in tree.body:
            _quote_annotations(draft, part, scope, [cls, *methods])
            target = getattr(part, "target", None) or getattr(part, "targets", [None])[0]
            held = members.pop(getattr(target, "id", getattr(part, "name", "")), NOWHERE)
            named = [each for each in methods if each.__code__.co_name == getattr(part, "name", "")]
            if isinstance(part, ast.FunctionDef) and len(named) == 1:
                self._pin_defaults(draft, part, named[0], scope)
            elif target and (value := getattr(part, "value", None)) is not None:
                if isinstance(value, ast.Call) and _is_built(cls):  # `field(...)`, or `auto()`
                    value = next((k.value for k in value.keywords if k.arg == "default"), None)
                if value is not None:
                    self._pin(draft, value, held, scope)
        statement = self._linker.linked(draft, scope)
        return [statement, *([] if _is_built(cls) else self._assignments(name, members))]

    def _made_class(self, cls: Any) -> str | None:
        """Spell a class that a call made, or that such a call makes just as well."""
        if issubclass(cls, enum.Enum) and len(cls.__bases__) == 1:
            given = self._speller.arguments([(None, cls.__name__), (None, _members(cls))])
            return f"{self._speller.spelt(cls.__base__)}({given})"
        if cls.__bases__ == (tuple,) and hasattr(cls, "_fields"):
            named = cls.__name__, list(cls._fields)
            defaults = list(cls._field_defaults.values()) or None
            return self._speller.call("collections", "namedtuple", *named, defaults=defaults)
        return None


def _quote_annotations(draft: Draft, node: ast.AST, scope: Scope, inside: Sequence[Any]) -> None:
    """Put in quotes those that may not work where the statement will stand.

    `inside` is the class that they are in, and its methods.
    """
    # Classes that were never asked for their annotations may name each other in them.
    is_lazy = any(
        isinstance(a, str) for each in inside for a in inspect.get_annotations(each).values()
    )

    def is_unready(value: Any) -> bool:
        return value is NOWHERE or (_is_users_class(value) and (is_lazy or value in inside[:1]))

    for annotation in annotations_of(node):
        if any(is_unready(scope.value(use.chain[-1])) for use in outside(annotation).uses):
            draft.replace(annotation, quoted(ast.unparse(annotation)))


def _inside(value: Any) -> list[Any]:
    """List the functions that a decorator's result may have been made of."""
    attributes = own_attributes(value)
    if "__wrapped__" in attributes:
        return [attributes["__wrapped__"]]
    held = [*(unwrap(value) or attributes.values())]
    for cell in value.__closure__ or () if isinstance(value, FunctionType) else ():
        with contextlib.suppress(ValueError):
            held.append(cell.cell_contents)
    return [each for each in held if callable(each) and not isinstance(each, type)]


def _is_users_class(value: Any) -> bool:
    if not isinstance(value, type):
        return False
    # In a namespace with no name, as `exec` may be given, a class takes that of the builtins.
    return is_user_code(value) or (value.__module__ == "builtins" and "__module__" in vars(value))


def _is_built(cls: type) -> bool:
    """Tell whether a class's attributes are not simply what its body assigned."""
    is_plain = type(cls) in (type, abc.ABCMeta)
    return not is_plain or dataclasses.is_dataclass(cls) or issubclass(cls, tuple)


def _members(cls: Any) -> dict[str, Any]:
    """Give the data that a class holds, as its body would assign it."""
    if issubclass(cls, enum.Enum):
        return {name: member.value for name, member in cls.__members__.items()}
    if dataclasses.is_dataclass(cls):
        given = {field.name: field.default for field in dataclasses.fields(cls)}
        return {name: value for name, value in given.items() if value is not dataclasses.MISSING}
    if hasattr(cls, "_field_defaults"):
        return dict(cls._field_defaults)
    return {name: value for name, value in vars(cls).items() if not hasattr(value, "__get__")}
