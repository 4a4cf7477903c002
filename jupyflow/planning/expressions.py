"""Working out an expression for the rows of a table, once for each set of values that it uses."""

import ast
import copy
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from jupyflow.data.annotations import Annotations
from jupyflow.data.column import UNKNOWN, Column, Indices, Objects, objects
from jupyflow.data.errors import InputError
from jupyflow.data.hashing import Hashes, hash_text, mix
from jupyflow.graph.arguments import Expr
from jupyflow.graph.node import Node
from jupyflow.planning.arithmetic import LongLists, evaluator, plain, values_of
from jupyflow.planning.joining import combine, distinct
from jupyflow.planning.layout import HOLLOW, Layout, any_unknown
from jupyflow.planning.scene import Scene
from jupyflow.planning.terms import by_terms

_NONE_GIVEN: tuple[Any, Objects] = pd.Index(np.zeros(0, np.uint64)), objects([])


def step_seeds(node: Node, layout: Layout) -> Hashes:
    return mix(layout.identities(), hash_text(node.first_name))


def evaluate(
    scene: Scene, node: Node, expression: Expr, layout: Layout
) -> tuple[Indices, list[Any]]:
    """Give each row's place among the results, or UNKNOWN, and those results."""
    dotted = frozenset(name for name in layout.columns if "." in name)
    formula = scene.once(node, (expression, dotted), lambda: _Formula(expression, dotted))
    used = {
        name: _seeds(node, layout) if name == "step_seed" else scene.column(node, layout, name)
        for name in formula.names
    }
    codes = np.full(len(layout), UNKNOWN)
    rows = np.flatnonzero(~any_unknown(list(used.values()), len(layout)))
    if not len(rows):
        return codes, []
    known = {name: column.take(rows) for name, column in used.items()}
    found = by_terms(formula.tree, known, len(rows)) or formula.by_rows(known, len(rows))
    codes[rows], results = found
    if _Failure not in set(map(type, results)):
        return codes, results
    # Only a row that will have a step needs a result.
    bad = np.array([*(type(result) is _Failure for result in results), False, False])[codes]
    for row in np.flatnonzero(bad & layout.sure)[:1]:
        raise InputError(
            f"{node.name!r} cannot work out {expression.text!r} for the row\n"
            f"  {layout.annotations.label(row, list(used))}\n{results[codes[row]].text}"
        )
    codes[bad] = UNKNOWN
    return codes, [None if type(result) is _Failure else result for result in results]


@dataclass(frozen=True)
class _Failure:
    text: str


class _Formula:
    """An expression, read once for a run, with the results that it has given row by row."""

    def __init__(self, expression: Expr, dotted: frozenset[str]) -> None:
        try:
            tree = _DottedNames(dotted).visit(copy.deepcopy(expression.tree))
            self.text, self.names = expression.text, _names_in(tree)
            self.tree: ast.expr = LongLists().visit(tree)
        except RecursionError:
            raise InputError(f"The expression {expression.text!r:.80} is too long.") from None
        self._given: dict[Any, tuple[Any, Objects]] = {}  # an index of hashes, and their results

    def by_rows(self, columns: Mapping[str, Column], length: int) -> tuple[Indices, list[Any]]:
        firsts, places = distinct(*combine([c.codes for c in columns.values()], length))
        lines = Annotations(length, columns, ()).take(firsts)
        spelling = tuple(column.levels.respelt for column in columns.values())
        index, results = self._given.get(spelling) or _NONE_GIVEN
        hashes = lines.hashes(columns)
        at = index.get_indexer(hashes)
        if len(new := np.flatnonzero(at < 0)):
            at[new] = len(results) + np.arange(len(new))
            results = np.append(results, objects(self._worked_out(lines.take(new))))
            self._given[spelling] = index.append(pd.Index(hashes[new])), results
        return places, results[at].tolist()

    def _worked_out(self, lines: Annotations) -> list[Any]:
        inputs = [values_of(column) for column in lines.columns.values()]
        working, results = evaluator(), []
        for line in zip(*inputs, strict=True) if inputs else [()]:
            working.names = dict(zip(lines.columns, line, strict=True))
            try:
                results.append(plain(working.eval(self.text, self.tree)))
            except Exception as error:
                results.append(_Failure(f"{type(error).__name__}: {error}"))
        return results


def _seeds(node: Node, layout: Layout) -> Column:
    # 32 bits, which is the most that np.random.seed and scikit-learn take.
    column = Column.of((step_seeds(node, layout) >> np.uint64(32)).astype(np.int64))
    return Column(np.where(layout.state == HOLLOW, UNKNOWN, column.codes), column.levels)


class _DottedNames(ast.NodeTransformer):
    """Reads `other.well`, a key that a cross product made, as one name."""

    def __init__(self, names: frozenset[str]) -> None:
        self.names = names

    def visit_Attribute(self, node: ast.Attribute) -> ast.AST:
        name = ast.unparse(node)
        return ast.Name(name, ast.Load()) if name in self.names else self.generic_visit(node)


def _names_in(tree: ast.AST) -> list[str]:
    nodes = list(ast.walk(tree))
    called = [node.func for node in nodes if isinstance(node, ast.Call)]
    names = [node for node in nodes if isinstance(node, ast.Name) and node not in called]
    bound = {node.id for node in names if isinstance(node.ctx, ast.Store)}
    return list(dict.fromkeys(node.id for node in names if node.id not in bound))
