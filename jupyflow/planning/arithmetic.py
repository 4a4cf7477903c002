"""What an expression means for one row: its values, operators and functions."""

import ast
import contextlib
import functools
import math
import operator
from collections.abc import Callable
from typing import Any

from jupyflow.data.column import Column
from jupyflow.data.spelling import meaning
from jupyflow.planning import effort


class _Spelt:
    """A number that was typed as text, such as "01". It answers to both."""

    text: str

    def __str__(self) -> str:
        return self.text

    def __format__(self, spec: str) -> str:
        return format(plain(self), spec) if spec else self.text

    def __getattr__(self, name: str) -> Any:
        return getattr(self.text, name)

    def __getitem__(self, index: Any) -> str:
        return self.text[index]

    def __len__(self) -> int:
        return len(self.text)


class _SpeltInt(_Spelt, int):
    pass


class _SpeltFloat(_Spelt, float):
    pass


def values_of(column: Column) -> list[Any]:
    """Give a column's values as an expression sees them."""
    found: list[Any] = column.tolist()
    if column.levels.numeric or column.levels.wordy:
        return found
    meant = column.levels.meant
    for i, code in enumerate(column.codes.tolist()):
        text = found[i]
        if isinstance(text, str) and not isinstance(value := meant[code], str):
            found[i] = value
            if not isinstance(value, bool):
                found[i] = (_SpeltInt if isinstance(value, int) else _SpeltFloat)(value)
                found[i].text = text
    return found


def plain(value: Any) -> Any:
    if isinstance(value, _Spelt):
        return value.real
    if type(value) in (list, tuple, set):
        return type(value)(map(plain, value))
    return {k: plain(v) for k, v in value.items()} if type(value) is dict else value


def _beside(a: Any, b: Any) -> tuple[Any, Any]:
    """Bring a text and a number to one kind."""
    if isinstance(b, str) and not isinstance(a, str):
        return (a.text, b) if isinstance(a, _Spelt) else (a, meaning(b or None))
    if isinstance(a, str) and isinstance(b, _Spelt):
        return a, b.text
    return (a or None, b) if isinstance(a, str) and b is None else (a, b)


def _equal(a: Any, b: Any) -> bool:
    return bool(operator.eq(*_beside(a, b)))


class _Choices:
    """Constants by what they count as, so that a row is compared with few of them."""

    def __init__(self, constants: list[Any]) -> None:
        self._alike: dict[Any, list[Any]] = {}
        for constant in constants:
            self._alike.setdefault(meaning(None if constant == "" else constant), []).append(
                constant
            )

    def like(self, item: Any) -> list[Any]:
        if not isinstance(item, str | int | float | None):
            return [constant for some in self._alike.values() for constant in some]
        return self._alike.get(meaning(None if item == "" else item), [])


class LongLists(ast.NodeTransformer):
    """Reads the list in `well in ["A01", ...]` once, not for each row."""

    def visit_Compare(self, node: ast.Compare) -> ast.AST:
        listed = node.comparators[-1]
        if isinstance(node.ops[-1], ast.In | ast.NotIn) and isinstance(
            listed, ast.List | ast.Tuple
        ):
            with contextlib.suppress(ValueError, TypeError):  # it holds more than constants
                choices: Any = _Choices([*map(ast.literal_eval, listed.elts)])
                node.comparators[-1] = ast.Constant(choices)
        return self.generic_visit(node)


def _within(item: Any, items: Any) -> bool:
    if type(items) is _Choices:
        items = items.like(item)
    if isinstance(items, str | _Spelt):
        return item is not None and str(item) in str(items)
    return items is not None and any(_equal(item, other) for other in items)


def _ordering(compare: Callable[[Any, Any], Any]) -> Callable[[Any, Any], Any]:
    return lambda a, b: a is not None and b is not None and compare(a, b)


def _keeping_blanks(func: Callable[..., Any]) -> Callable[..., Any]:
    return lambda *args: None if any(arg is None for arg in args) else func(*args)


def _add(a: Any, b: Any) -> Any:
    import simpleeval

    if isinstance(a, str) or isinstance(b, str):
        a, b = (str(x) if isinstance(x, _Spelt) else x for x in (a, b))
    return simpleeval.safe_add(a, b)


def _multiply(a: Any, b: Any) -> Any:
    for text in (x for x in (a, b) if isinstance(x, str)):
        raise TypeError(f"{text!r} is a text, not a number")
    return effort.product(a, b)


@functools.cache
def operators() -> dict[type, Callable[..., Any]]:
    """Give operators with which a blank makes sums blank and comparisons false."""
    import simpleeval

    found = dict(simpleeval.DEFAULT_OPERATORS) | {ast.Add: _add, ast.Mult: _multiply}
    found |= {ast.Pow: effort.power, ast.Mod: effort.remainder}
    found[ast.Invert] = _keeping_blanks(lambda a: not a if isinstance(a, bool) else ~a)
    for kind, func in found.items():
        if issubclass(kind, ast.operator | ast.USub | ast.UAdd):
            found[kind] = _keeping_blanks(func)
        elif kind in (ast.Lt, ast.LtE, ast.Gt, ast.GtE):
            found[kind] = _ordering(func)
    found |= {ast.Eq: _equal, ast.NotEq: lambda a, b: not _equal(a, b)}
    return found | {ast.In: _within, ast.NotIn: lambda a, b: not _within(a, b)}


_USUAL: list[Any] = [abs, min, max, len, int, float, str, math.sqrt, math.exp]
_USUAL += [math.log, math.log2, math.log10, math.floor, math.ceil]
FUNCTIONS = {func.__name__: _keeping_blanks(func) for func in _USUAL}
FUNCTIONS |= {"bool": bool, "round": _keeping_blanks(effort.rounded)}


def evaluator() -> Any:
    """Make something that works out an expression for one row, within the budget."""
    return _evaluator_type()(operators(), dict(FUNCTIONS))


@functools.cache
def _evaluator_type() -> Any:
    import simpleeval

    class Evaluator(simpleeval.EvalWithCompoundTypes):  # type: ignore[misc]
        def eval(self, *args: Any) -> Any:
            self._spent = 0
            return super().eval(*args)

        def _eval(self, node: ast.AST) -> Any:
            value = super()._eval(node)
            self._spent += 1 + effort.size_of(value)
            effort.check(self._spent)
            return value

        def _eval_call(self, node: ast.Call) -> Any:
            if isinstance(node.func, ast.Attribute):
                if (owner := self._eval(node.func.value)) is None:
                    return None
                method = ast.Attribute(ast.Constant(owner), node.func.attr, ast.Load())
                node = ast.Call(method, node.args, node.keywords)
            return super()._eval_call(node)

        def _eval_attribute(self, node: ast.Attribute) -> Any:
            return effort.weighed(super()._eval_attribute(node))

        def _eval_formattedvalue(self, node: ast.FormattedValue) -> Any:
            if node.format_spec is None:
                return self._eval(node.value)
            effort.check_format(spec := self._eval(node.format_spec))
            return format(self._eval(node.value), spec)

    return Evaluator
