"""The arguments of a node that are more than a plain value: wires, sweeps, expressions, params."""

import ast
from collections.abc import Callable, Iterable, Iterator, KeysView, Mapping, ValuesView
from dataclasses import dataclass, field
from functools import cached_property
from os import PathLike
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from jupyflow.data.annotations import bare
from jupyflow.data.errors import GraphError, InputError
from jupyflow.data.sheets import is_sheet
from jupyflow.data.spelling import as_annotation, is_annotation, natural_key

if TYPE_CHECKING:
    from jupyflow.graph.homes import Home

MAX_EXPRESSION = 10_000  # characters
MAX_SWEEP = 1_000_000  # values
_SEVERAL = (list, tuple, range, np.ndarray, pd.Series, pd.Index, Iterator, KeysView, ValuesView)


@dataclass(frozen=True)
class Wire:
    """The table that a node gives, or that one of its named outputs does."""

    node: int
    port: str | None = None
    inside: tuple[str, ...] = ()  # in a sub-workflow: the name of a node at each level


UNWIRED = Wire(-1)  # an input that nothing feeds yet


class Wired:
    """Whatever stands for a wire in users' hands."""

    def __init__(self, graph: Any, wire: Wire) -> None:
        self.graph, self._wire = graph, wire

    @property
    def wire(self) -> Wire:
        moved = self.graph.moved.get(self._wire.node)
        return self._wire if moved is None else Wire(moved, self._wire.port, self._wire.inside)


class Deferred:
    """A function or value that is loaded only for a run, since loading it may run code."""

    def load(self) -> Any:
        raise NotImplementedError

    def home(self) -> "Home | None":
        """Give the working folder that its code needs, if it needs one."""
        return None


@dataclass(frozen=True, eq=False)
class Param:
    """A named setting of a workflow. See `Workflow.param`."""

    name: str
    graph: Any = field(repr=False)


@dataclass(frozen=True)
class Expr:
    """An expression over a row's annotations. See `expr`."""

    text: str

    def __repr__(self) -> str:
        return f"jf.expr({self.text!r})"

    @cached_property
    def tree(self) -> ast.expr:
        if len(self.text) > MAX_EXPRESSION:
            raise InputError(f"An expression may have {MAX_EXPRESSION:,} characters at most.")
        try:
            tree = ast.parse(text := _unmarked(self.text).strip(), mode="eval").body
        except (SyntaxError, RecursionError, MemoryError, ValueError) as error:
            cause = getattr(error, "msg", "it is nested too deeply")
            hint = " To compare, write ==." if "=" in self.text.replace("==", "") else ""
            raise InputError(f"{self.text!r} is not an expression: {cause}.{hint}") from None
        if _compares_bits(tree, text):
            raise InputError(
                f"In {self.text!r}, & and | would be worked out before the comparisons.\n"
                "Write `and` and `or`, or put each comparison in brackets."
            )
        return tree


def _compares_bits(tree: ast.expr, text: str) -> bool:
    """Find `t > 1 & t < 4`, which pandas' queries read one way and Python another."""
    lines = text.encode().splitlines()
    for node in ast.walk(tree):
        for side in (node.left, *node.comparators) if isinstance(node, ast.Compare) else ():
            if isinstance(side, ast.BinOp) and isinstance(side.op, ast.BitAnd | ast.BitOr):
                before = lines[side.lineno - 1][: side.col_offset].rstrip()
                after = lines[(side.end_lineno or 1) - 1][side.end_col_offset :].lstrip()
                if not (before.endswith(b"(") and after.startswith(b")")):
                    return True
    return False


def _unmarked(text: str) -> str:
    """Take the `#` off key names, where Python would see a comment; those in quotes stay."""
    kept, quote, escaped = [], "", False
    for char in text:
        if quote and not escaped and char == quote:
            quote = ""
        elif not quote and char in "'\"":
            quote = char
        escaped = char == "\\" and not escaped
        if quote or char != "#":
            kept.append(char)
    return "".join(kept)


def expr(text: str) -> Expr:
    """Make an argument that is worked out for each step, from its annotations and `step_seed`.

    Examples
    --------
    >>> import jupyflow as jf
    >>> wells = jf.Workflow().table([{"#well": "A1", "dose": 3, "value": 10}])
    >>> wells.then(max, jf.expr("dose * 5")).run().values
    [15]
    """
    if not isinstance(text, str):
        raise GraphError(f"An expression is a text, such as 'dose * 2', not {text!r}.")
    made = Expr(text)
    _ = made.tree  # a slip shows at the call that makes it
    return made


@dataclass(frozen=True, eq=False)
class Sweep:
    """Values to try, one after another. See `sweep`.

    It has either `values`, or a `source` that gives them when the workflow runs.
    """

    values: tuple[Any, ...] = ()
    labels: tuple[Any, ...] | None = None
    source: Any = None  # a Wired, a Param, or the path of a sheet
    name: str | None = None
    sheet: str | None = None
    single: bool = False  # given to a sub-workflow by name, so of one parameter wherever it goes

    @property
    def holds_sets(self) -> bool:
        """Whether it sweeps sets of parameters, when it is given by position."""
        if self.single:
            return False
        if self.source is None:
            return all(isinstance(value, Mapping) for value in self.values)
        if isinstance(self.source, Param):
            default = self.source.graph.params.get(self.source.name)
            return isinstance(default, Deferred) or sweep(default).holds_sets
        return True


def sweep(*values: Any, name: str | None = None, sheet: str | None = None) -> Sweep:
    """Make an argument that runs its node once for each value, and adds a key.

    Parameters
    ----------
    *values
        The values, or one list of them, or a mapping of labels to values, or an `Output`. Given by
        position, a DataFrame, list of dicts, sheet or `Output` sweeps sets of parameters.
    name
        The key. By default it is the parameter's name, or `set`.
    sheet
        The worksheet, if a workbook has several.

    Examples
    --------
    >>> import jupyflow as jf
    >>> jf.Workflow().values([2, 3]).then(pow, exp=jf.sweep(2, 3)).run().values
    [4, 8, 9, 27]
    """
    name = None if name is None else bare(name)
    labels = None
    if len(values) == 1:
        (only,) = values
        if isinstance(only, Wired | Param) or (isinstance(only, str | PathLike) and is_sheet(only)):
            return Sweep(source=only, name=name, sheet=sheet)
        if isinstance(only, pd.DataFrame):
            named = [level for level in only.index.names if level is not None and level not in only]
            values = tuple((only.reset_index(named) if named else only).to_dict("records"))
        elif isinstance(only, Mapping):
            labels, values = tuple(only), tuple(only.values())
        elif isinstance(only, set | frozenset) and all(map(is_annotation, only)):
            values = _elements(sorted(only, key=lambda value: natural_key(as_annotation(value))))
        elif isinstance(only, _SEVERAL):
            values = _elements(only)
    if not values:
        raise GraphError("jf.sweep needs at least one value.")
    if labels is not None and not all(map(is_annotation, labels)):
        raise GraphError("The labels of a sweep must be texts, numbers or booleans.")
    if any(isinstance(value, Wired | Sweep | Expr) for value in values):
        raise GraphError(
            "The values of a sweep cannot be outputs, sweeps or expressions.\n"
            "To try several outputs in turn: flow.concat(a, b, key='source')"
        )
    return Sweep(values, labels, name=name)


def _elements(items: Iterable[Any]) -> tuple[Any, ...]:
    found = tuple(item for item, _ in zip(items, range(MAX_SWEEP + 1), strict=False))
    if len(found) > MAX_SWEEP:
        raise GraphError(f"A sweep may have {MAX_SWEEP:,} values at most.")
    return found


_SPECIAL = (Wired, Param, Sweep, Expr)


def replacing(
    value: Any, replace: Callable[[Any], Any], kinds: Any = _SPECIAL, depth: int = 4
) -> Any:
    """Apply a function to each wire, param, sweep and expression, also in small lists and dicts."""
    if isinstance(value, kinds):
        return replace(value)
    if depth == 0 or type(value) not in (list, tuple, dict) or len(value) > 1000:
        return value
    before = list(value.values() if isinstance(value, dict) else value)
    after = [replacing(item, replace, kinds, depth - 1) for item in before]
    if all(a is b for a, b in zip(after, before, strict=True)):
        return value
    return dict(zip(value, after, strict=True)) if isinstance(value, dict) else type(value)(after)
