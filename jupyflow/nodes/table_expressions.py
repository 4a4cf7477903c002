"""Expressions over whole columns.

The text is parsed as `jf.expr` parses it, and its tree is walked here: only what the tables below
list can happen, and Python never runs it. A value on the way is an array of numbers or booleans,
a Series of anything else, or a constant.
"""

import ast
import operator
import re
from collections.abc import Callable
from functools import lru_cache, reduce
from typing import Any

import numpy as np
import pandas as pd

import jupyflow as jf
from jupyflow.messages import listing, suggestion
from jupyflow.nodes.table_columns import Mask, as_numbers, column_in, equal_to, factorized, meant

_QUOTED = re.compile(r"""'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*"|`([^`]*)`""")
_ARITHMETIC: dict[type, Callable[[Any, Any], Any]] = {
    ast.Add: np.add,
    ast.Sub: np.subtract,
    ast.Mult: np.multiply,
    ast.Div: np.true_divide,
    ast.FloorDiv: np.floor_divide,
    ast.Mod: np.mod,
    ast.Pow: lambda a, b: np.asarray(a, float) ** b,
}
_ORDERINGS: dict[type, Callable[[Any, Any], Any]] = {
    ast.Lt: operator.lt,
    ast.LtE: operator.le,
    ast.Gt: operator.gt,
    ast.GtE: operator.ge,
}
_LONGEST = 100_000  # characters of a text that `replace` makes
_METHODS = ("startswith", "endswith", "lower", "upper", "strip", "replace")


def evaluate(frame: pd.DataFrame, text: str) -> Any:
    """Work out an expression for all lines of a frame."""
    tree, quoted = _parsed(text)
    try:
        with np.errstate(all="ignore"):
            value = _Walk(frame, quoted).visit(tree)
    except (ValueError, TypeError, ArithmeticError, RecursionError) as error:
        cause = "It is nested too deeply." if isinstance(error, RecursionError) else error
        raise jf.InputError(f"{text!r} cannot be worked out. {cause}") from None
    if isinstance(value, pd.Series):
        return value.array
    if np.ndim(value):
        return value
    value = value.item() if isinstance(value, np.ndarray) else value
    return pd.Series(np.nan if value is None else value, pd.RangeIndex(len(frame.index))).values


def chosen(frame: pd.DataFrame, text: str) -> Mask:
    """Find the lines for which a condition holds."""
    value = evaluate(frame, text)
    try:
        return np.asarray(_truth(value if isinstance(value, np.ndarray) else pd.Series(value)))
    except jf.InputError:
        raise jf.InputError(f"{text!r} is no condition, such as area > 30.") from None


@lru_cache(maxsize=256)
def _parsed(text: str) -> tuple[ast.expr, dict[str, str]]:
    """Give the tree, and the names in backticks by what stands for them in it."""
    quoted: dict[str, str] = {}

    def stand_in(found: re.Match[str]) -> str:
        if found[1] is None:
            return found[0]
        quoted[name := f"_quoted_{len(quoted)}_"] = found[1]
        return name

    try:
        plain = _QUOTED.sub(stand_in, text) if isinstance(text, str) else text
        tree = jf.expr(plain).tree
    except jf.InputError as error:
        hint = "\nPut a name with spaces or signs in backticks: `cell area`"
        raise jf.InputError(str(error).replace(repr(plain), repr(text)) + hint) from None
    # Python would read the micro sign in a name as the Greek letter.
    for node in ast.walk(tree):
        if isinstance(node, ast.Name) and not node.id.isascii() and "µ" in text:
            quoted[node.id] = node.id.replace("\N{GREEK SMALL LETTER MU}", "µ")
    return tree, quoted


def _number(value: Any) -> Any:
    if isinstance(value, pd.Series):
        return as_numbers(value)
    if isinstance(value, np.ndarray | np.generic):
        # In their own types, 3 - 5 is 254 for bytes, and True + True is True.
        narrow = value.dtype.kind == "b" or value.dtype.itemsize < 8
        if value.dtype.kind != "f" and (narrow or value.dtype.kind == "u"):
            return value.astype(np.int64 if narrow else float)
        return value.astype(float, copy=False) if narrow else value
    number = meant(value)
    if not isinstance(number, int | float | None):
        raise jf.InputError(f"{value!r} is not a number.")
    if number is None or isinstance(number, float) or abs(number) >= 2**63:
        return np.float64(number)
    return np.int64(number)


def _largest(whole: Any) -> int:
    return max(int(whole.max(initial=0)), -int(whole.min(initial=0)))


def _truth(value: Any) -> Any:
    """Read a condition, in which a blank is false."""
    if getattr(value, "dtype", None) == np.dtype(bool):
        return value
    number = _number(value)
    if not np.all((number == 0) | (number == 1) | np.isnan(number)):
        raise jf.InputError("`and`, `or`, `not` and `if` take conditions, such as area > 30.")
    return number == 1


def _is_text(value: Any) -> bool:
    return isinstance(value, str) or (
        isinstance(value, pd.Series)
        and pd.api.types.infer_dtype(value) in ("string", "categorical")
    )


def _series(value: Any) -> "pd.Series[Any]":
    return value if isinstance(value, pd.Series) else pd.Series(value, copy=False)


def _text(value: Any) -> Any:
    """Give a value as text, with blanks kept and whole numbers without a point."""
    if not np.ndim(value):
        return str(value)
    column = _series(value)
    if column.dtype.kind == "f":
        return column.map("{:.15g}".format, na_action="ignore").astype("string")
    return column if isinstance(column.dtype, pd.StringDtype) else column.astype("string")


def _flags(found: Any) -> Any:
    return found.to_numpy(bool, na_value=False) if isinstance(found, pd.Series) else found


def _among(value: Any, items: list[Any]) -> Any:
    if not np.ndim(value):
        return np.bool_(meant(value) in map(meant, items))
    if isinstance(value, pd.Series):
        return equal_to(factorized(value), items)
    numbers = [number for number in map(meant, items) if isinstance(number, int | float)]
    found = value == numbers[0] if len(numbers) == 1 else np.isin(value, numbers)
    return found | np.isnan(value) if None in map(meant, items) else found


def _equal(a: Any, b: Any) -> Any:
    if not np.ndim(a):
        a, b = b, a
    if isinstance(a, pd.Series) and isinstance(b, str) and b and meant(b) == b:
        return _flags(a == b)
    if not np.ndim(b):
        return _among(a, [b])
    if isinstance(a, pd.Series) and isinstance(b, pd.Series):
        return _flags(_text(a) == _text(b)) | (a.isna() & b.isna()).to_numpy()
    a, b = _number(a), _number(b)
    return (a == b) | (np.isnan(a) & np.isnan(b))


def _compared(kind: type, a: Any, b: Any) -> Any:
    if kind in (ast.In, ast.NotIn):
        if isinstance(b, list):
            found = _among(a, b)
        elif isinstance(a, str) and np.ndim(b):
            found = _flags(_text(b).str.contains(a, regex=False))
        else:
            raise jf.InputError("Write column in ['a', 'b'], or 'text' in column.")
        return found if kind is ast.In else ~found
    if kind not in _ORDERINGS:
        return _equal(a, b) if kind in (ast.Eq, ast.Is) else ~_equal(a, b)
    wordy = any(isinstance(x, str) and isinstance(meant(x), str) for x in (a, b))
    columns = [x for x in (a, b) if isinstance(x, pd.Series)]
    if any(wordy or column.dtype.kind == "M" for column in columns):
        return _flags(_ORDERINGS[kind](a, b))
    return _ORDERINGS[kind](_number(a), _number(b))


def _numeric(func: Callable[..., Any]) -> Callable[..., Any]:
    return lambda value: func(_number(value))


def _whole_column(name: str) -> Callable[..., Any]:
    return lambda value: np.float64(getattr(pd.Series(_number(value), copy=False), name)())


def _extreme(name: str, pairwise: Any) -> Callable[..., Any]:
    return lambda *values: (
        _whole_column(name)(*values) if len(values) == 1 else reduce(pairwise, map(_number, values))
    )


def _rounded(value: Any, digits: Any = 0) -> Any:
    return np.round(_number(value), max(min(operator.index(digits), 20), -20))


def _integer(value: Any) -> Any:
    whole = np.trunc(_number(value))
    return whole.astype(np.int64) if np.all(abs(whole) < 2**63) else whole


def _length(value: Any) -> Any:
    return as_numbers(_text(value).str.len()) if np.ndim(value) else np.int64(len(str(value)))


_FUNCTIONS: dict[str, Callable[..., Any]] = {
    **{
        name: _numeric(getattr(np, name))
        for name in ("abs", "sqrt", "exp", "log", "log2", "log10", "floor", "ceil")
    },
    **{name: _whole_column(name) for name in ("mean", "median", "sum", "std")},
    "min": _extreme("min", np.minimum),
    "max": _extreme("max", np.maximum),
    "round": _rounded,
    "int": _integer,
    "float": lambda value: _number(value).astype(float),
    "str": _text,
    "len": _length,
}


class _Walk(ast.NodeVisitor):
    def __init__(self, frame: pd.DataFrame, quoted: dict[str, str]) -> None:
        self.frame, self.quoted = frame, quoted

    def generic_visit(self, node: ast.AST) -> Any:
        hint = " For a power, write **." * isinstance(getattr(node, "op", None), ast.BitXor)
        raise jf.InputError(f"An expression cannot hold {ast.unparse(node)!r}.{hint}")

    def visit_Constant(self, node: ast.Constant) -> Any:
        plain = isinstance(node.value, str | int | float | None)
        return node.value if plain else self.generic_visit(node)

    def visit_Name(self, node: ast.Name) -> Any:
        return self._column(self.quoted.get(node.id, node.id))

    def visit_Attribute(self, node: ast.Attribute) -> Any:
        return self._column(ast.unparse(node))  # such as value.area

    def _column(self, name: str) -> Any:
        column = self.frame[column_in(self.frame, name)]
        if column.dtype.kind not in "biuf":
            return column.reset_index(drop=True)
        return column.values if isinstance(column.dtype, np.dtype) else as_numbers(column)

    def _constant(self, node: ast.expr) -> Any:
        value = self.visit(node)
        if np.ndim(value):
            raise jf.InputError(f"{ast.unparse(node)!r} must be a number, or a text in quotes.")
        return value.item() if isinstance(value, np.generic) else value

    def visit_BinOp(self, node: ast.BinOp) -> Any:
        a, b, kind = self.visit(node.left), self.visit(node.right), type(node.op)
        if kind in (ast.BitAnd, ast.BitOr):
            return _truth(a) & _truth(b) if kind is ast.BitAnd else _truth(a) | _truth(b)
        if kind not in _ARITHMETIC:
            return self.generic_visit(node)
        if kind is ast.Add and _joins(a, b):
            return _text(a) + _text(b)
        a, b = _number(a), _number(b)
        if kind in (ast.FloorDiv, ast.Mod) and not np.all(b):
            b = b.astype(float)  # whole numbers would give 0
        found = _ARITHMETIC[kind](a, b)
        if found.dtype.kind == "i" and kind in (ast.Add, ast.Sub, ast.Mult):
            most = _largest(a) * _largest(b) if kind is ast.Mult else _largest(a) + _largest(b)
            if most >= 2**63 and abs(wide := _ARITHMETIC[kind](1.0 * a, b)).max(initial=0) > 9e18:
                return wide  # the whole numbers have wrapped round, or nearly
        return found

    def visit_UnaryOp(self, node: ast.UnaryOp) -> Any:
        value = self.visit(node.operand)
        if isinstance(node.op, ast.Not | ast.Invert):
            return ~_truth(value)
        return -_number(value) if isinstance(node.op, ast.USub) else _number(value)

    def visit_BoolOp(self, node: ast.BoolOp) -> Any:
        join = operator.and_ if isinstance(node.op, ast.And) else operator.or_
        return reduce(join, [_truth(self.visit(value)) for value in node.values])

    def visit_Compare(self, node: ast.Compare) -> Any:
        sides = [self.visit(node.left)]
        for kind, side in zip(node.ops, node.comparators, strict=True):
            if isinstance(kind, ast.In | ast.NotIn) and isinstance(
                side, ast.List | ast.Tuple | ast.Set
            ):
                sides.append(list(map(self._constant, side.elts)))
            else:
                sides.append(self.visit(side))
        return reduce(operator.and_, map(_compared, map(type, node.ops), sides, sides[1:]))

    def visit_IfExp(self, node: ast.IfExp) -> Any:
        test, *values = _truth(self.visit(node.test)), *map(self.visit, (node.body, node.orelse))
        if not any(isinstance(value, str | pd.Series) for value in values):
            return np.where(test, *(np.nan if value is None else value for value in values))
        test = np.broadcast_to(test, len(self.frame.index))
        return pd.Series(np.where(test, *(np.asarray(v, object) for v in values))).infer_objects()

    def visit_Subscript(self, node: ast.Subscript) -> Any:
        part, texts = node.slice, self._texts(node.value)
        if not isinstance(part, ast.Slice):
            return texts[operator.index(self._constant(part))]
        ends = (end and self._constant(end) for end in (part.lower, part.upper, part.step))
        return texts[slice(*ends)]

    def _texts(self, node: ast.expr) -> Any:
        value = self.visit(node)
        return _text(value).str if np.ndim(value) else self.generic_visit(node)

    def visit_Call(self, node: ast.Call) -> Any:
        if node.keywords:
            return self.generic_visit(node)
        if isinstance(node.func, ast.Attribute) and (name := node.func.attr) in _METHODS:
            texts, given = self._texts(node.func.value), list(map(self._constant, node.args))
            if name == "replace":
                _check_growth(texts, *given)
            found = getattr(texts, name)(*given)
            return _flags(found) if name.endswith("with") else found
        if (name := ast.unparse(node.func)) not in _FUNCTIONS:
            raise jf.InputError(
                f"There is no function {name!r}.{suggestion(name, list(_FUNCTIONS))}\n"
                f"There are: {listing(_FUNCTIONS, 30)}; and for text, .{', .'.join(_METHODS)}"
            )
        return _FUNCTIONS[name](*map(self.visit, node.args))


def _check_growth(texts: Any, old: Any, new: Any, *more: Any) -> None:
    """Refuse what would take for ever: a regular expression, or texts that multiply in length."""
    if len(more) > 1 or not (isinstance(old, str) and isinstance(new, str)):
        raise jf.InputError("replace takes two texts, as in well.replace('a', 'b').")
    if len(new) > len(old) and (texts.len() * len(new) > _LONGEST * max(len(old), 1)).any():
        raise jf.InputError(f"Its texts could grow beyond {_LONGEST:,} characters.")


def _joins(a: Any, b: Any) -> bool:
    """Tell whether `+` joins text. Columns such as 01, 02 count as their numbers."""
    if isinstance(a, str) or isinstance(b, str):
        return True
    if not (_is_text(a) and _is_text(b)):
        return False
    try:
        as_numbers(a), as_numbers(b)
    except jf.InputError:
        return True
    return False
