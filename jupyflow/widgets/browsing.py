"""Which rows of a table an explorer shows, and in what order."""

import ast
import operator
import re
from collections.abc import Mapping, Sequence
from pathlib import PurePath
from typing import Any

import numpy as np
import pandas as pd

from jupyflow.data.annotations import Annotations, bare
from jupyflow.data.column import Column, Indices, Mask
from jupyflow.data.errors import InputError, listing, suggestion
from jupyflow.data.kinds import fields_of, is_record, unwrapped
from jupyflow.data.spelling import is_annotation, meaning, typed
from jupyflow.display.tables import loaded, value_strips
from jupyflow.graph.arguments import Expr
from jupyflow.graph.graph import Graph
from jupyflow.graph.node import Node
from jupyflow.planning.expressions import evaluate
from jupyflow.planning.layout import Layout, is_among
from jupyflow.planning.scene import Scene

_EXPRESSION = re.compile(r"[<>(]|[=!]=|\b(?:and|or|not|in)\b")
_COMPARISONS: dict[type, Any] = {ast.Lt: operator.lt, ast.LtE: operator.le, ast.Gt: operator.gt}
_COMPARISONS |= {ast.GtE: operator.ge, ast.Eq: operator.eq}
_SAMPLE = 12  # the rows whose fields a message lists
_SCALARS = frozenset({int, float, str, bool})


class Browser:
    """Sorts and filters rows. `rows` are those that are left, in order.

    Values are read only to sort or filter by them.
    """

    def __init__(self, annotations: Annotations, values: Sequence[Any]) -> None:
        self.annotations, self.values = annotations, values
        self.rows: Indices = np.arange(len(annotations))
        self.sorted_by: str | None = None
        self.descending = False
        self._order, self._kept = self.rows, np.ones(len(annotations), bool)
        self._fields: dict[str, Column] = {}

    def column(self, name: str) -> Column:
        """Give an annotation, or the values' texts and numbers under a heading."""
        if name in self.annotations.columns:
            return self.annotations.columns[name]
        if name not in self._fields:
            self._fields[name] = _column_of(self.values, name)
        return self._fields[name]

    def sort(self, name: str | None, descending: bool = False) -> None:
        """Put the rows in natural order, with blanks last. None is the table's own order."""
        if name is None:
            self._order = np.arange(len(self.annotations))
        else:
            column = self.column(name)
            ranks = column.ranks()
            ranks = np.where(column.codes < 0, 1, -ranks) if descending else ranks
            self._order = np.argsort(ranks, kind="stable")
        self.sorted_by, self.descending = name, descending
        self.rows = self._order[self._kept[self._order]]

    def filter(self, text: str) -> None:
        """Keep the rows that have some words, such as `B0 site=2`, or fit an expression."""
        if not _EXPRESSION.search(text):
            kept = self._with_words(text)
        else:
            try:
                kept = self._fitting(Expr(text).tree)
            except InputError:
                if not (kept := self._with_words(text, named=False)).any():
                    raise
        self._kept, self.rows = kept, self._order[kept[self._order]]

    def _named(self, name: str) -> Column:
        if name not in self.annotations.columns and name not in self._fields:
            sample = range(min(len(self.values), _SAMPLE))
            fields = value_strips(self.annotations, self.values, sample, None)
            if name not in fields and not (self.column(name).codes >= 0).any():
                del self._fields[name]
                names = [*self.annotations.names, *fields]
                raise InputError(
                    f"There is no column {name!r}.{suggestion(name, names)}\n"
                    f"The columns are: {listing(names, 30)}. Put a text in quotes."
                )
        return self.column(name)

    def _with_words(self, text: str, named: bool = True) -> Mask:
        kept = np.ones(len(self.annotations), bool)
        for word in re.sub(r"\s*=\s*", "=", text).split() if named else text.split():
            name, equals, value = word.partition("=")
            if equals and named:
                column = self._named(bare(name))
                kept &= is_among(column, [value.strip("'\"") or None])
            else:
                kept &= np.any([_holding(column, word) for column in self._searched()], axis=0)
        return kept

    def _searched(self) -> list[Column]:
        columns = list(self.annotations.columns.values())
        first = loaded(self.values, 0) if len(self.values) else None
        return [*columns, self.column("value")] if isinstance(first, str | PurePath) else columns

    def _fitting(self, tree: ast.expr) -> Mask:
        """Work out each clause for the rows that the earlier ones left."""
        both = isinstance(tree, ast.BoolOp) and isinstance(tree.op, ast.And)
        kept = np.ones(len(self.annotations), bool)
        for clause in getattr(tree, "values", ()) if both else [tree]:
            quick = self._compared(clause)
            kept[kept] = self._evaluated(clause, kept) if quick is None else quick[kept]
        return kept

    def _compared(self, clause: ast.expr) -> Mask | None:
        """Compare a column of numbers with a number, in one pass."""
        match clause:
            case ast.Compare(ast.Name(name), [how], [right]) if type(how) in _COMPARISONS:
                column, number = self._named(name), meaning(ast.unparse(right))
                if column.levels.numeric and type(number) in (int, float):
                    fits = _COMPARISONS[type(how)](column.levels.values, number)
                    found: Mask = np.append(fits, [False, False])[column.codes]
                    return found
        return None

    def _evaluated(self, clause: ast.expr, among: Mask) -> Mask:
        columns = dict(self.annotations.columns)
        for name in _free_names(clause, columns):
            columns[name] = self._named(name)
        rows = Annotations(len(among), columns, self.annotations.keys).take(among)
        codes, results = evaluate(
            Scene(Graph(), {}, strict=True),
            Node(0, "filter", "filter", "where"),
            Expr(ast.unparse(clause)),
            Layout.of(rows, np.arange(len(rows))),
        )
        found: Mask = np.array([*map(bool, results), False, False])[codes]
        return found


def _free_names(clause: ast.expr, known: Mapping[str, Column]) -> set[str]:
    """Find the names in an expression that can only be fields of the values."""
    nodes = list(ast.walk(clause))
    others = {node.func for node in nodes if isinstance(node, ast.Call)}
    others |= {n.value for n in nodes if isinstance(n, ast.Attribute) and ast.unparse(n) in known}
    names = [node for node in nodes if isinstance(node, ast.Name) and node not in others]
    bound = {node.id for node in names if isinstance(node.ctx, ast.Store)}
    return {node.id for node in names} - bound - known.keys()


def _holding(column: Column, word: str) -> Mask:
    """Find a word within texts, in any case, or as the whole of a number."""
    levels, folded = column.levels.values, word.casefold()
    if column.levels.numeric:
        (number,) = typed([word])
        fits = levels == number if type(number) in (int, float) else np.zeros(len(levels), bool)
    else:
        fits = np.array([folded in str(level).casefold() for level in levels], bool)
    found: Mask = np.append(fits, [False, False])[column.codes]
    return found


def _column_of(values: Sequence[Any], heading: str) -> Column:
    """Read the texts and numbers under a heading. One whole value is held at a time."""
    name = heading.removeprefix("value.")
    plain = _SCALARS if name == "value" else ()
    cells = [v if type(v) in plain else _scalar(v, heading, name) for v in values]
    numeric = set(map(type, cells)) in ({float}, {int})
    return Column.of(pd.Series(cells) if numeric else cells)


def _scalar(value: Any, heading: str, name: str) -> Any:
    if type(value) is dict and heading in value:
        value = value[heading]
    elif is_record(type(value)):
        fields = {str(label): field for label, field in fields_of(value).items()}
        value = fields.get(heading, fields.get(name))
    elif name != "value":
        return None
    if type(value) in _SCALARS:
        return value
    value = unwrapped(value)
    if isinstance(value, np.floating | np.integer):
        return value.item()
    return value if is_annotation(value) or isinstance(value, PurePath) else None


class Pivot:
    """Rows in lines that differ in one key alone, such as that of a sweep."""

    def __init__(self, annotations: Annotations, rows: Indices, across: str, limit: int) -> None:
        self.others = [key for key in annotations.keys if key != across]
        lines, _ = pd.factorize(annotations.hashes(self.others)[rows])
        places, codes = pd.factorize(annotations.columns[across].codes[rows])
        values = Column(codes, annotations.columns[across].levels)
        order = np.argsort(values.ranks(), kind="stable")
        self.width = len(order)
        self.values = values.take(order[:limit]).tolist()
        places = np.argsort(order)[places]
        self.firsts: Indices = rows[np.unique(lines, return_index=True)[1]]
        self.cells: Indices = np.full((len(self.firsts), len(self.values)), -1)
        shown = places < limit
        self.cells[lines[shown], places[shown]] = rows[shown]
