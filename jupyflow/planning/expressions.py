"""Working out an expression for the rows of a table, once for each set of values that it uses."""

import ast
import contextlib
import copy
import math
import operator
from collections.abc import Callable
from typing import Any

import numpy as np

from jupyflow.data.column import UNKNOWN, Column, Indices
from jupyflow.data.errors import InputError
from jupyflow.data.hashing import Hashes, hash_text, mix
from jupyflow.data.spelling import meaning
from jupyflow.graph.arguments import Expr
from jupyflow.graph.node import Node
from jupyflow.planning import effort
from jupyflow.planning.joining import combine, distinct
from jupyflow.planning.layout import HOLLOW, LIVE, MAY_GO, PENDING, Layout, any_unknown
from jupyflow.planning.scene import Scene


def step_seeds(node: Node, layout: Layout) -> Hashes:
    return mix(layout.identities(), hash_text(node.first_name))


def evaluate(
    scene: Scene, node: Node, expression: Expr, layout: Layout
) -> tuple[Indices, list[Any]]:
    """Give the distinct results, and each row's place among them, or UNKNOWN."""
    tree = _DottedNames(layout).visit(copy.deepcopy(expression.tree))
    used = {
        name: _seeds(node, layout) if name == "step_seed" else scene.column(node, layout, name)
        for name in _names_in(tree)
    }
    rows = np.flatnonzero(~any_unknown(list(used.values()), len(layout)))
    firsts, places = distinct(*combine([c.codes[rows] for c in used.values()], len(rows)))
    inputs = [_values_of(column.take(rows[firsts])) for column in used.values()]
    evaluator, tree = _evaluator(), _LongLists().visit(tree)
    results: list[Any] = []
    errors = {}
    for line in zip(*inputs, strict=True) if inputs else [()] * len(firsts):
        evaluator.names = dict(zip(used, line, strict=True))
        try:
            results.append(_plain(evaluator.eval(expression.text, tree)))
        except Exception as error:
            errors[len(results)] = error
            results.append(None)
    codes = np.full(len(layout), UNKNOWN)
    codes[rows] = places
    if errors:
        # Only a row that will have a step needs a result.
        bad = np.isin(codes, list(errors))
        for row in np.flatnonzero(bad & layout.live & (layout.doubt & MAY_GO == 0))[:1]:
            raise InputError(
                f"{node.name!r} cannot work out {expression.text!r} for the row\n"
                f"  {layout.annotations.label(row, list(used))}\n"
                f"{type(errors[codes[row]]).__name__}: {errors[codes[row]]}"
            )
        codes[bad] = UNKNOWN
    return codes, results


def waiting_for(layout: Layout, unknown: Any) -> Layout:
    """Hold back the live rows for which something is not known yet."""
    return layout.marking(unknown & (layout.state == LIVE), PENDING)


def _seeds(node: Node, layout: Layout) -> Column:
    # 32 bits, which is the most that np.random.seed and scikit-learn take.
    column = Column.of((step_seeds(node, layout) >> np.uint64(32)).astype(np.int64))
    return Column(np.where(layout.state == HOLLOW, UNKNOWN, column.codes), column.levels)


class _DottedNames(ast.NodeTransformer):
    """Reads `other.well`, a key that a cross product made, as one name."""

    def __init__(self, layout: Layout) -> None:
        self.columns = layout.columns

    def visit_Attribute(self, node: ast.Attribute) -> ast.AST:
        name = ast.unparse(node)
        return ast.Name(name, ast.Load()) if name in self.columns else self.generic_visit(node)


def _names_in(tree: ast.AST) -> list[str]:
    nodes = list(ast.walk(tree))
    called = [node.func for node in nodes if isinstance(node, ast.Call)]
    names = [node for node in nodes if isinstance(node, ast.Name) and node not in called]
    bound = {node.id for node in names if isinstance(node.ctx, ast.Store)}
    return list(dict.fromkeys(node.id for node in names if node.id not in bound))


class _Spelt:
    """A number that was typed as text, such as "01". It answers to both."""

    text: str

    def __str__(self) -> str:
        return self.text

    def __format__(self, spec: str) -> str:
        return format(_plain(self), spec) if spec else self.text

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


def _values_of(column: Column) -> list[Any]:
    found: list[Any] = column.tolist()
    if not column.levels.numeric:
        meant = column.levels.meant
        for i, code in enumerate(column.codes.tolist()):
            text = found[i]
            if isinstance(text, str) and not isinstance(value := meant[code], str):
                found[i] = value
                if not isinstance(value, bool):
                    found[i] = (_SpeltInt if isinstance(value, int) else _SpeltFloat)(value)
                    found[i].text = text
    return found


def _plain(value: Any) -> Any:
    if isinstance(value, _Spelt):
        return value.real
    if type(value) in (list, tuple, set):
        return type(value)(map(_plain, value))
    return {k: _plain(v) for k, v in value.items()} if type(value) is dict else value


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


class _LongLists(ast.NodeTransformer):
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


def _evaluator() -> Any:
    """Make an evaluator in which a blank makes sums blank and comparisons false."""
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

    def add(a: Any, b: Any) -> Any:
        if isinstance(a, str) or isinstance(b, str):
            a, b = (str(x) if isinstance(x, _Spelt) else x for x in (a, b))
        return simpleeval.safe_add(a, b)

    def multiply(a: Any, b: Any) -> Any:
        for text in (x for x in (a, b) if isinstance(x, str)):
            raise TypeError(f"{text!r} is a text, not a number")
        return effort.product(a, b)

    operators = dict(simpleeval.DEFAULT_OPERATORS) | {ast.Add: add, ast.Mult: multiply}
    operators |= {ast.Pow: effort.power, ast.Mod: effort.remainder}
    operators[ast.Invert] = _keeping_blanks(lambda a: not a if isinstance(a, bool) else ~a)
    for kind, func in operators.items():
        if issubclass(kind, ast.operator | ast.USub | ast.UAdd):
            operators[kind] = _keeping_blanks(func)
        elif kind in (ast.Lt, ast.LtE, ast.Gt, ast.GtE):
            operators[kind] = _ordering(func)
    operators |= {ast.Eq: _equal, ast.NotEq: lambda a, b: not _equal(a, b)}
    operators |= {ast.In: _within, ast.NotIn: lambda a, b: not _within(a, b)}
    usual: list[Any] = [abs, min, max, len, int, float, str, math.sqrt, math.exp]
    usual += [math.log, math.log2, math.log10, math.floor, math.ceil]
    functions = {func.__name__: _keeping_blanks(func) for func in usual}
    functions |= {"bool": bool, "round": _keeping_blanks(effort.rounded)}
    return Evaluator(operators, functions)
