"""Reading a value from Python text, without running it.

The text is parsed, and only the constructors listed here are ever called.
"""

import ast
import enum
import importlib.util
import math
import operator
import pkgutil
import re
import warnings
from collections.abc import Callable, Mapping
from types import ModuleType
from typing import Any

import numpy as np
import pandas as pd

from jupyflow.data.errors import InputError, JupyflowError
from jupyflow.formats.python import restoring
from jupyflow.formats.python.preamble import ALIASES
from jupyflow.formats.python.references import NOWHERE, at_hand
from jupyflow.formats.python.scopes import chain_of

MAX_MADE = 2_000_000  # elements that one reader makes of ranges and the like
_MOST_AXES = 1000
_BYTES_EACH = 512  # of a packed array count as one

_COUNTED = ("linspace", "geomspace", "logspace")
_AXES = {"DataArray": ("coords",), "DataFrame": ("index", "columns")}
_MAKERS = {
    "builtins": "bytearray complex dict float frozenset int list range set slice tuple",
    "collections": "Counter OrderedDict deque",
    "datetime": "date datetime time timedelta timezone",
    "decimal": "Decimal",
    "fractions": "Fraction",
    "functools": "partial",
    "jupyflow": "expr sweep",
    restoring.__name__: "object_array resumed unpacked",
    "numpy": "array bool bool_ bytes_ complex64 complex128 datetime64 dtype float16 float32 "
    "float64 geomspace int8 int16 int32 int64 linspace logspace str_ timedelta64 uint8 uint16 "
    "uint32 uint64",
    "numpy.ma": "MaskedArray",
    "numpy.random": "Generator MT19937 PCG64 PCG64DXSM Philox RandomState SFC64 default_rng",
    "operator": "attrgetter itemgetter methodcaller",
    "pandas": "Categorical DataFrame DatetimeIndex Index Interval RangeIndex Series Timedelta "
    "Timestamp",
    "pandas.MultiIndex": "from_arrays",
    "pathlib": "Path PurePosixPath PureWindowsPath",
    "random": "Random",
    "xarray": "DataArray Dataset",
    "zoneinfo": "ZoneInfo",
}
_CONSTANTS = {
    "datetime": "UTC",
    "math": "e inf nan pi",
    "numpy": "False_ True_ e inf nan pi",
    "pandas": "NA NaT",
}
_BARE = ("collections", "decimal", "fractions", "functools", "pathlib", "zoneinfo")
_USUAL = {alias: module for module, alias in ALIASES.items()} | {
    name: f"{module}.{name}"
    for module in (*_BARE, restoring.__name__)
    for name in _MAKERS[module].split()
}
_ARITHMETIC: dict[type, Callable[..., Any]] = {
    ast.USub: operator.neg,
    ast.UAdd: operator.pos,
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
    ast.Pow: operator.pow,
}


class NotLiteral(InputError):
    """A text whose value cannot be had without running it."""


def read_literal(text: str, names: Mapping[str, Any] | None = None) -> Any:
    """Give the value of a text such as `value_text` writes. No code of the text's choosing runs.

    Parameters
    ----------
    names
        The values of bare names. Others are taken for their usual import: `np`, `Path`, `image`.

    Examples
    --------
    >>> read_literal("(1, np.float32(2.5), size)", {"size": 3})
    (1, np.float32(2.5), 3)
    """
    try:
        tree = ast.parse(text.strip(), mode="eval").body
    except (SyntaxError, ValueError, RecursionError, MemoryError) as error:
        cause = getattr(error, "msg", "it is nested too deeply")
        raise NotLiteral(f"{text[:60]!r} is not a value: {cause}.") from None
    return Reader(_usual, names or {}).read(tree)


def _usual(name: str) -> str:
    if name in _USUAL:
        return _USUAL[name]
    if at_hand(f"builtins.{name}") is not NOWHERE:
        return f"builtins.{name}"
    is_ours = importlib.util.find_spec(f"jupyflow.nodes.{name}") is not None
    return f"jupyflow.nodes.{name}" if is_ours else name


class Reader:
    """Reads parsed expressions. `meaning` gives the dotted name that a bare one imports."""

    def __init__(self, meaning: Callable[[str], str | None], names: Mapping[str, Any]) -> None:
        self._meaning, self._names = meaning, names
        self._made = 0
        self._depth = 0  # of calls that turn their ranges into elements

    def read(self, tree: ast.expr) -> Any:
        self._depth = 0
        try:
            with warnings.catch_warnings(action="ignore"):
                return self._value(tree)
        except NotLiteral:
            raise
        except Exception as error:
            cause = error if isinstance(error, JupyflowError) else f"{error!r}."
            raise NotLiteral(f"That value cannot be made: {cause}") from None

    def _value(self, node: ast.expr | None) -> Any:
        match node:
            case ast.Constant():
                return node.value
            case ast.List() | ast.Tuple() | ast.Set():
                kind = {ast.List: list, ast.Tuple: tuple, ast.Set: set}[type(node)]
                return kind(map(self._value, node.elts))
            case ast.Dict() if None not in node.keys:
                pairs = zip(node.keys, node.values, strict=True)
                return {self._value(key): self._value(value) for key, value in pairs}
            case ast.UnaryOp() if type(node.op) in _ARITHMETIC:
                return _ARITHMETIC[type(node.op)](self._number(node.operand))
            case ast.BinOp() if type(node.op) in _ARITHMETIC:
                left, right = self._number(node.left), self._number(node.right)
                if not isinstance(node.op, ast.Pow) or max(abs(left), abs(right)) <= 1024:
                    return _ARITHMETIC[type(node.op)](left, right)
            case ast.Call():
                return self._call(node)
            case ast.Name() | ast.Attribute() if (found := self._named(node)) is not NOWHERE:
                return found
        raise _refusal(node)

    def _number(self, node: ast.expr) -> Any:
        if type(value := self._value(node)) not in (int, float, complex):
            raise _refusal(node)
        return value

    def _dotted(self, node: ast.expr) -> str:
        first, *rest = chain_of(node) or (None,)
        root = self._meaning(first.id) if isinstance(first, ast.Name) else None
        if isinstance(first, ast.Name) and first.id in self._names:
            held = self._names[first.id]
            root = held.__name__ if isinstance(held, ModuleType) else root
        return ".".join([root, *(part.attr for part in rest)]) if root else ""  # type: ignore[union-attr]

    def _named(self, node: ast.Name | ast.Attribute) -> Any:
        if isinstance(node, ast.Name) and node.id in self._names:
            return self._names[node.id]
        if isinstance(node, ast.Attribute) and isinstance(node.value, ast.Name):
            held = self._names.get(node.value.id)
            if isinstance(held, enum.EnumType):
                return held.__members__.get(node.attr, NOWHERE)
        dotted = self._dotted(node)
        found = _listed(dotted, _CONSTANTS)
        return at_hand(dotted) if found is NOWHERE and dotted else found

    def _call(self, node: ast.Call) -> Any:
        dotted = self._dotted(node.func)
        maker = _listed(dotted, _MAKERS)
        if maker is NOWHERE and isinstance(node.func, ast.Attribute):
            maker = self._method(node.func)
        if maker is NOWHERE:
            raise _refusal(node)
        self._depth += 1
        args = list(map(self._value, node.args))
        kwargs: dict[str, Any] = {}
        for each in node.keywords:
            value = self._value(each.value)
            kwargs |= {each.arg: value} if each.arg else value
        self._depth -= 1
        self._weigh(dotted.rpartition(".")[2], args, kwargs)
        made = maker(*args, **kwargs)
        if self._depth and dotted.endswith(("range", "RangeIndex")):
            self._count(len(made))
        elif maker is restoring.unpacked:
            self._count(made.nbytes // _BYTES_EACH)
        return made

    def _method(self, node: ast.Attribute) -> Any:
        if node.attr == "set_axis" and isinstance(node.value, ast.Call):
            owner = self._value(node.value)
            return owner.set_axis if type(owner) in (pd.DataFrame, pd.Series) else NOWHERE
        return NOWHERE

    def _weigh(self, name: str, args: list[Any], kwargs: dict[str, Any]) -> None:
        """Refuse a few characters that would make a huge value."""
        given = [*args, *kwargs.values()]
        if name == "unpacked":
            self._count(1)
        if name in (*_COUNTED, "bytearray"):
            counts = given[2:] if name in _COUNTED else given
            self._count(sum(each for each in counts if type(each) is int))
        if name in _AXES:
            self._count(
                _spread(name, dict(zip(("data", *_AXES[name]), args, strict=False)) | kwargs)
            )
        kinds = [kwargs.get("dtype"), *(args[1:2] if name == "array" else ())]
        texts = [str(each) for each in kinds] + [str(each) for each in given if name == "Fraction"]
        if any(re.search(r"[A-Za-z(,+-] ?\d{5}", text) for text in texts):
            self._count(MAX_MADE + 1)

    def _count(self, elements: int) -> None:
        self._made += elements
        if self._made > MAX_MADE:
            raise NotLiteral(f"That would make more than {MAX_MADE:,} elements.")


def _spread(name: str, given: dict[str, Any]) -> int:
    """Count the cells that come of spreading next to no data over some axes."""
    axes = [given[axis] for axis in _AXES[name] if given.get(axis) is not None]
    if name == "DataArray" and axes:
        axes = list(axes[0].values() if isinstance(axes[0], dict) else axes[0])
    if len(axes) > _MOST_AXES:
        return MAX_MADE + 1
    if len(axes) < 2 or isinstance(given.get("data"), list | np.ndarray):
        return 0
    return math.prod(np.size(a[1] if isinstance(a, tuple) and a[1:] else a) for a in axes)


def _listed(dotted: str, table: Mapping[str, str]) -> Any:
    holder, _, name = dotted.rpartition(".")
    if name not in table.get(holder, "").split():
        return NOWHERE
    return getattr(pkgutil.resolve_name(holder), name)


def _refusal(node: ast.expr | None) -> NotLiteral:
    return NotLiteral(f"{ast.unparse(node)[:60] if node else '**'} is not a plain value.")
