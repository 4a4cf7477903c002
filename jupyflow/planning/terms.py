"""Working out a simple expression for whole columns, one term after another.

Each operator is applied once to each distinct set of its own operands, so that
`site > 2 and well != "A1"` costs a comparison for each site and one for each well. Simple means
that no term can be much larger than the text and the annotations, so nothing needs weighing.
"""

import ast
import functools
import operator
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from itertools import pairwise, repeat
from typing import Any

import numpy as np

from jupyflow.data.column import Column, Indices, objects
from jupyflow.planning.arithmetic import FUNCTIONS, operators, plain, values_of
from jupyflow.planning.joining import combine, distinct

# What the operators come to where there is no blank, and no text meets a number.
_ON_TEXTS: dict[type, Callable[..., Any]] = {ast.Eq: operator.eq, ast.NotEq: operator.ne}
_ON_NUMBERS = _ON_TEXTS | {ast.Lt: operator.lt, ast.LtE: operator.le, ast.Gt: operator.gt}
_ON_NUMBERS |= {ast.GtE: operator.ge, ast.Add: operator.add, ast.Sub: operator.sub}
_ON_NUMBERS |= {ast.Mult: operator.mul, ast.Div: operator.truediv, ast.Mod: operator.mod}
_ON_NUMBERS |= {ast.FloorDiv: operator.floordiv, ast.USub: operator.neg}
_LOGIC: dict[type, Callable[..., Any]] = {
    ast.And: lambda a, b: a and b,
    ast.Or: lambda a, b: a or b,
}
_TEXT_METHODS = ("startswith", "endswith", "lower", "upper", "strip")
_GROWING = (ast.Pow, ast.LShift)


@dataclass(frozen=True)
class _Term:
    values: list[Any]
    codes: Indices | None  # each row's place among the values; None for a constant

    @functools.cached_property
    def types(self) -> set[type]:
        return set(map(type, self.values))


def by_terms(
    tree: ast.expr, columns: Mapping[str, Column], length: int
) -> tuple[Indices, list[Any]] | None:
    """Give each row's place among the results, and those.

    Give None if the expression is not simple, or if a term fails for some row: only going row by
    row tells whether that row needs the term.
    """
    try:
        term = _term(tree, {name: _named(column) for name, column in columns.items()})
    except Exception:
        return None
    values = term.values if term.types <= {int, float, bool, str} else [*map(plain, term.values)]
    return np.zeros(length, np.intp) if term.codes is None else term.codes, values


def _named(column: Column) -> _Term:
    firsts, places = distinct(*combine([column.codes], len(column)))
    return _Term(values_of(column.take(firsts)), places)


def _term(tree: ast.expr, named: Mapping[str, _Term]) -> _Term:
    def terms(*trees: ast.expr) -> list[_Term]:
        return [_term(part, named) for part in trees]

    match tree:
        case ast.Name(name):
            return named[name]
        case ast.Constant(value) if not isinstance(value, bytes):
            return _Term([value], None)
        case ast.UnaryOp(op, operand):
            return _operated(op, *terms(operand))
        case ast.BinOp(left, op, right) if not isinstance(op, _GROWING):
            return _operated(op, *terms(left, right))
        case ast.BoolOp(op, parts):
            return functools.reduce(functools.partial(_applied, _LOGIC[type(op)]), terms(*parts))
        case ast.Compare(left, ops, others):
            pairs = zip(ops, pairwise(terms(left, *others)), strict=True)
            compared = [_operated(op, *pair) for op, pair in pairs]
            return functools.reduce(functools.partial(_applied, _LOGIC[ast.And]), compared)
        case ast.IfExp(test, body, orelse):
            return _applied(lambda chosen, a, b: a if chosen else b, *terms(test, body, orelse))
        case ast.Call(ast.Name(name), [_, *_] as args, []):
            return _applied(FUNCTIONS[name], *terms(*args))
        case ast.Call(ast.Attribute(owner, method), args, []) if method in _TEXT_METHODS:
            text, *given = terms(owner, *args)
            if text.types == {str}:
                return _applied(getattr(str, method), text, *given)
    raise NotImplementedError


def _operated(op: ast.AST, *terms: _Term) -> _Term:
    types = set().union(*(term.types for term in terms))
    quick = _ON_NUMBERS if types <= {int, float} else _ON_TEXTS if types == {str} else {}
    return _applied(quick.get(type(op)) or operators()[type(op)], *terms)


def _applied(func: Callable[..., Any], *terms: _Term) -> _Term:
    varying = list({id(t.codes): t.codes for t in terms if t.codes is not None}.values())
    if not varying:
        return _Term([func(*(term.values[0] for term in terms))], None)
    codes, firsts = varying[0], None
    if len(varying) > 1:
        firsts, codes = distinct(*combine(varying, len(codes)))

    def operand(term: _Term) -> Any:
        if term.codes is None:
            return repeat(term.values[0])
        return term.values if firsts is None else objects(term.values)[term.codes[firsts]].tolist()

    found = _Term(list(map(func, *map(operand, terms))), codes)
    if found.types == {bool} and len(found.values) > 2:
        return _Term([False, True], np.array(found.values, np.intp)[codes])
    return found
