"""Any value as a Python expression, with the imports and definitions that it needs."""

import contextlib
import copyreg
import dataclasses
import enum
import functools
import math
import os
import pathlib
import sys
import types
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any

import numpy as np

from jupyflow.data.kinds import described
from jupyflow.formats.python import restoring, scientific, standard
from jupyflow.formats.python.definitions import Definitions
from jupyflow.formats.python.dormant import Dormant
from jupyflow.formats.python.layout import quoted
from jupyflow.formats.python.linking import Linker
from jupyflow.formats.python.preamble import ALIASES, Import, Preamble, is_name
from jupyflow.formats.python.references import address, is_installed, offered_by
from jupyflow.formats.python.scientific import Code
from jupyflow.formats.python.sources import Unspellable
from jupyflow.graph.arguments import UNWIRED, Expr, Param, Sweep, Wire, Wired
from jupyflow.graph.graph import Graph
from jupyflow.graph.nesting import Subworkflow
from jupyflow.graph.origins import package_of
from jupyflow.graph.wrappers import own_attributes

MAX_TEXT = 64 * 2**20  # characters for one value
_MAX_DEPTH = 40
# People write `Path(...)`, but `math.sqrt`.
_IMPORTED_BY_NAME = {"collections", "decimal", "fractions", "pathlib", "zoneinfo"}
_IMPORTED_BY_NAME |= {restoring.__name__}
_MEMOISED = type(functools.cache(len))

Special = Callable[[Any], str | None]


def value_text(value: Any) -> str:
    """Spell a value for a form. `read_literal` reads it back, unless it is the user's own code.

    Examples
    --------
    >>> print(value_text([(1, "a"), np.float32(0.1), np.nan, np.mean]))
    [(1, "a"), np.float32(0.1), np.nan, np.mean]
    """
    return Speller().text(value)


class Speller:
    """Spells values, and gathers what must come before them.

    Parameters
    ----------
    namespace
        The variables that the code will see. Functions and objects in it go by their names.
    special
        Asked first about each wire, param, sweep and sub-workflow. It gives their text, or None.

    Attributes
    ----------
    lacking
        What could not be spelt. A placeholder stands for each.
    """

    def __init__(
        self, namespace: Mapping[str, Any] | None = None, special: Special | None = None
    ) -> None:
        self.preamble = Preamble(namespace or {})
        self.special = special
        self.lacking: list[str] = []
        self.linker = Linker(self)
        self.user_code = Definitions(self)
        self._held: dict[int, str] = {
            id(value): name
            for name, value in reversed(list((namespace or {}).items()))
            if is_name(name) and not name.startswith("_")
        }
        self._flows = {
            id(graph): name
            for name, value in (namespace or {}).items()
            if not isinstance(value, Wired | Param)
            and isinstance(graph := own_attributes(value).get("graph"), Graph)
            and is_name(name)
            and not name.startswith("_")
        }
        self._named: dict[int, tuple[Any, str]] = {}
        self._offered: dict[str, dict[int, tuple[str, str]]] = {}
        self._open: list[int] = []

    @property
    def imports(self) -> list[str]:
        return self.preamble.imports

    @property
    def definitions(self) -> list[str]:
        return self.preamble.definitions

    def text(self, value: Any, role: str = "") -> str:
        """Spell a value or, failing that, a placeholder. `role` says whose value it is."""
        try:
            with self.afresh():
                text = self.spelt(value)
            if len(text) > MAX_TEXT:
                raise Unspellable(f"{described(value)} of more than {MAX_TEXT >> 20} MB")
            return text
        except (Unspellable, RecursionError) as error:
            what = (
                str(error) if isinstance(error, Unspellable) else "code that is nested too deeply"
            )
            return self.placeholder(f"{what}, as {role}" if role else what)

    @contextlib.contextmanager
    def afresh(self) -> Iterator[None]:
        """Begin a statement, whose values do not lie inside the one that is being spelt."""
        around, self._open = self._open, []
        try:
            yield
        finally:
            self._open = around

    def placeholder(self, what: str) -> str:
        self.lack(what)
        return self.call(restoring.__name__, "missing", what)

    def lack(self, what: str) -> None:
        if what not in self.lacking:
            self.lacking.append(what)

    def name(self, value: Any, name: str) -> None:
        """Spell this very object by a name from now on."""
        self._named[id(value)] = (value, name)

    def name_of(self, value: Any) -> str | None:
        return self._named.get(id(value), (None, None))[1]

    def arguments(self, pairs: Iterable[tuple[str | None, Any]], role: str | None = None) -> str:
        """Spell the arguments of a call. With a `role`, one that fails gets a placeholder."""
        spell = self.spelt if role is None else functools.partial(self.text, role=role)
        return joined((name, spell(value)) for name, value in pairs)

    def member(self, module: str, name: str) -> str:
        """Spell a dotted name in a module, as people import that module."""
        first, dot, rest = name.partition(".")
        if module == "builtins" and first not in self.preamble.namespace:
            return name
        is_class = first[0].isupper() and "." in module and module not in ALIASES
        if module in _IMPORTED_BY_NAME or is_class or name == "partial":
            return self.preamble.imported(Import(module, first)) + dot + rest
        top, _, below = module.partition(".")
        if top in ("numpy", "os") and below in ("fft", "linalg", "ma", "path", "random"):
            module, name = top, f"{below}.{name}"
        return f"{self.preamble.module(module)}.{name}"

    def call(self, module: str, name: str, /, *args: Any, **kwargs: Any) -> str:
        """Spell a call. Keyword arguments that are None are left out."""
        named = {key: value for key, value in kwargs.items() if value is not None}
        return self._called(self.member(module, name), args, named)

    def _called(self, callee: str, args: Iterable[Any], kwargs: Mapping[str, Any]) -> str:
        callee = f"({callee})" if callee.startswith("lambda") else callee
        return f"{callee}({self.arguments([*((None, each) for each in args), *kwargs.items()])})"

    def spelt(self, value: Any) -> str:
        """Spell a value, or raise `Unspellable`."""
        if (text := self._atom(value)) is not None:
            return text
        is_special = isinstance(value, Wire | Wired | Param | Sweep | Subworkflow)
        text = self.special(value) if is_special and self.special else None
        if text := text or self.name_of(value):
            return text
        if id(value) in self._held and not _is_brief(value):
            return self._held[id(value)]
        if id(value) in self._open:
            raise Unspellable(f"{described(value)} that contains itself")
        if len(self._open) > _MAX_DEPTH:
            raise Unspellable("a value that is nested too deeply")
        self._open.append(id(value))
        try:
            return (
                self._container(value)
                or self._argument(value)
                or standard.spelt(self, value)
                or scientific.spelt(self, value)
                or self._reference(value)
                or self.user_code.spelt(value)
                or self._wrapper(value)
                or self._reduced(value)
            )
        finally:
            self._open.pop()

    def _atom(self, value: Any) -> str | None:
        kind = type(value)
        if kind is float and not math.isfinite(value):
            return f"{'-' * (value < 0)}{self.preamble.module('numpy')}.{abs(value)}"
        if kind is int and value.bit_length() > 10_000:
            return hex(value)
        if kind in (int, float, bool, bytes, types.NoneType):
            return repr(value)
        if kind is str or kind is Code:
            return quoted(value) if kind is str else str(value)
        return "..." if value is ... else None

    def _container(self, value: Any) -> str | None:
        kind = type(value)
        if kind is dict:
            pairs = (f"{self.spelt(key)}: {self.spelt(item)}" for key, item in value.items())
            return f"{{{', '.join(pairs)}}}"
        if kind is list:
            return f"[{', '.join(map(self.spelt, value))}]"
        if kind is tuple:
            return f"({', '.join(map(self.spelt, value))}{',' * (len(value) == 1)})"
        if kind in (set, frozenset):
            items = [Code(f"{{{', '.join(sorted(map(self.spelt, value)))}}}")] if value else []
            return (
                items[0] if items and kind is set else self.call("builtins", kind.__name__, *items)
            )
        return None

    def _argument(self, value: Any) -> str | None:
        if isinstance(value, Dormant):
            return self.linker.carried(value)
        if isinstance(value, Expr):
            return self.call("jupyflow", "expr", value.text)
        if isinstance(value, Param):
            return self._called("flow.param", (value.name, value.graph.params[value.name]), {})
        if isinstance(value, Wired):
            return looked_up("flow", value.graph, value.wire)
        if isinstance(value, Subworkflow):
            if id(value.origin()) not in self._flows:
                raise Unspellable(f"the workflow {value.name!r}, which no variable holds")
            return self._flows[id(value.origin())]
        if not isinstance(value, Sweep):
            return None
        if value.source is not None:
            given = [value.source]
        elif value.labels is not None:
            given = [dict(zip(value.labels, value.values, strict=True))]
        else:
            is_clear = len(value.values) > 1 or type(value.values[0]) in (int, float, bool)
            given = [*value.values] if is_clear else [list(value.values)]
        return self.call("jupyflow", "sweep", *given, name=value.name, sheet=value.sheet)

    def _reference(self, value: Any) -> str | None:
        if isinstance(value, enum.Enum):
            owner = self.spelt(type(value))
            is_member = is_name(value.name) and value.name in type(value).__members__
            return f"{owner}.{value.name}" if is_member else self._called(owner, [value.value], {})
        if isinstance(value, types.ModuleType):
            if not is_installed(value.__name__):
                self.linker.needs_module(value.__name__)
            return self.preamble.module(value.__name__)
        for name in ("stdout", "stderr"):
            if value is getattr(sys, name):
                return self.member("sys", name)
        if value is os.environ:
            return self.member("os", "environ")
        found = self.address(value)
        return self.member(*found) if found else None

    def address(self, value: Any) -> tuple[str, str] | None:
        """Give the installed module that offers a function, class or object, and its name there."""
        if callable(value) and (found := address(value)):
            return found
        package = package_of(type(value).__module__)
        if package is None or isinstance(value, np.generic | np.ndarray):
            return None
        if package not in self._offered:
            self._offered[package] = offered_by(package)
        return self._offered[package].get(id(value))

    def _wrapper(self, value: Any) -> str | None:
        kind = type(value)
        if kind is functools.partial:
            partial = self.member("functools", "partial")
            return self._called(partial, (value.func, *value.args), value.keywords)
        if kind is _MEMOISED:
            decorator = self.call("functools", "lru_cache", *value.cache_parameters().values())
            return self._called(decorator, [value.__wrapped__], {})
        if kind is np.vectorize:
            settings = {name: getattr(value, name) or None for name in ("otypes", "excluded")}
            return self.call(
                "numpy", "vectorize", value.pyfunc, signature=value.signature, **settings
            )
        if kind in (types.MethodType, types.BuiltinMethodType) and value.__self__ is not None:
            owner = self.spelt(value.__self__)
            return (
                f"({owner}).{value.__name__}" if owner[0].isdigit() else f"{owner}.{value.__name__}"
            )
        if isinstance(value, tuple) and hasattr(kind, "_asdict"):
            return self._called(self.spelt(kind), (), value._asdict())  # type: ignore[attr-defined]
        if _is_plain_dataclass(value):
            return self._called(self.spelt(kind), (), vars(value))
        return None

    def _reduced(self, value: Any) -> str:
        """Spell the steps by which `pickle` would make an object again."""
        kind = type(value)
        try:
            reduce: Any = copyreg.dispatch_table.get(kind)
            recipe = reduce(value) if reduce else value.__reduce_ex__(4)
        except Exception:
            name = getattr(value, "__name__", None)
            raise Unspellable(f"{described(value)}{f' named {name!r}' if name else ''}") from None
        if isinstance(recipe, str):
            if not is_installed(module := getattr(value, "__module__", kind.__module__)):
                raise Unspellable(f"{described(value)} named {recipe!r}")
            return self.member(module, recipe)
        maker, args, *rest = recipe
        if getattr(maker, "__name__", "") == "__newobj__":
            made = self.call(restoring.__name__, "blank", *args)
        else:
            made = self._called(self.spelt(maker), args, {})
        if any(rest[3:]):
            raise Unspellable(described(value))
        given = (list(part) or None if isinstance(part, Iterator) else part for part in rest)
        parts = dict(zip(("state", "items", "pairs"), given, strict=False))
        if all(part is None for part in parts.values()):
            return made
        return self.call(restoring.__name__, "rebuilt", Code(made), **parts)


def joined(arguments: Iterable[tuple[str | None, str]]) -> str:
    """Join the spelt arguments of a call.

    >>> print(joined([(None, "1"), ("a", "2"), ("b c", "3")]))
    1, a=2, **{"b c": 3}
    """
    return ", ".join(
        text
        if name is None
        else f"{name}={text}"
        if is_name(name)
        else f"**{{{quoted(name)}: {text}}}"
        for name, text in arguments
    )


def looked_up(flow: str, graph: Graph, wire: Wire) -> str:
    """Spell a wire by its node's name, given the variable that holds the workflow."""
    if wire == UNWIRED:
        return f"{flow}.unwired"
    node = graph.name_of(dataclasses.replace(wire, port=None))
    return f"{flow}[{quoted(node)}]{port_of(wire)}"


def port_of(wire: Wire) -> str:
    return "" if wire.port is None else f"[{quoted(wire.port)}]"


def _is_brief(value: Any) -> bool:
    """Tell whether a value reads better than the name of a variable that happens to hold it."""
    if type(value) in (list, tuple, set, dict):
        return len(value) <= 8
    return isinstance(value, pathlib.PurePath | range | np.generic | Expr | enum.Enum)


def _is_plain_dataclass(value: Any) -> bool:
    """Tell whether calling its class with its fields makes an equal object."""
    kind = type(value)
    if not dataclasses.is_dataclass(kind) or hasattr(kind, "__post_init__"):
        return False
    fields = [field.name for field in dataclasses.fields(kind) if field.init]
    generated = getattr(getattr(kind.__init__, "__code__", None), "co_filename", "") == "<string>"
    return generated and fields == list(getattr(value, "__dict__", ("",)))
