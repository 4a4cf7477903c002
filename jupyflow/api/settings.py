"""Checking the settings of a verb as they are given, and keeping them safe from later changes."""

import keyword
import os
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from jupyflow.data.errors import GraphError
from jupyflow.data.spelling import as_annotation, is_annotation
from jupyflow.graph.arguments import Deferred, Expr, Param, Sweep, Wire, expr, replacing
from jupyflow.graph.graph import Graph
from jupyflow.graph.node import Node
from jupyflow.planning.patterns import check_pattern
from jupyflow.planning.selecting import chosen_values, count_of
from jupyflow.planning.sources import cells_of


def checked(node: Node, name: str, value: Any) -> Any:
    """Give a verb's setting in the form in which its node keeps it."""
    if value is ... or isinstance(value, Param | Deferred):
        return value  # a run checks what it turns out to be
    if isinstance(value, Wire) and name == "table":
        return value
    if isinstance(value, Wire | Sweep):
        raise GraphError(f"{node.name!r} cannot take an output or a sweep as {name!r}.")
    if name not in _CHECKS or (value is None and (node.verb, name) in _OPTIONAL):
        return value
    return _CHECKS[name](node, name, value)


def check_params(nodes: Iterable[Node], params: Mapping[str, Any]) -> None:
    """Check the values that a run's params give to the settings of verbs."""
    for node in nodes:
        for name, value in node.kwargs.items() if node.verb != "call" else ():
            # Checking an iterator would use it up.
            if isinstance(value, Param) and not isinstance(params[value.name], Iterator):
                checked(node, name, params[value.name])


def check_callable(func: Any, who: str) -> None:
    if not callable(func):
        raise GraphError(
            f"{who} must be a function, not a {type(func).__name__}.\n"
            "Give the function itself, without calling it: .then(func, sigma=2)"
        )


def check_port_name(name: Any) -> Any:
    if not isinstance(name, str) or not name.isidentifier() or keyword.iskeyword(name):
        raise GraphError(f"An input's name is one that Python allows for a variable, not {name!r}.")
    return name


def give_writers(graph: Graph) -> None:
    """Let the suffix pick the format, in each `write` of a run's graph that has no writer."""
    for node in list(graph.nodes.values()):
        if node.verb == "write" and node.kwargs["writer"] is None:
            graph.put(replace(node, kwargs={**node.kwargs, "writer": write_by_suffix}), check=False)


def write_by_suffix(path: Path, value: Any) -> None:
    from jupyflow.formats.values import write_value

    write_value(path, value)


def _table(node: Node, _: str, table: Any) -> Any:
    if isinstance(table, str | os.PathLike):
        return table
    if isinstance(table, pd.DataFrame):
        cells_of(table.iloc[:0], node.name)
        return table.copy()
    cells = cells_of(table, node.name)
    return cells if isinstance(table, Mapping) else [dict(line) for line in table]


def _items(node: Node, _: str, items: Any) -> Any:
    if isinstance(items, str | bytes | pd.DataFrame) or not isinstance(items, Iterable):
        raise GraphError(
            f"{node.name!r} takes a list or a mapping, not a {type(items).__name__}.\n"
            "For one row: flow.values([value]). For a DataFrame or a sheet: flow.table(...)"
        )
    if isinstance(items, Mapping):
        return dict(items)
    if isinstance(items, set | frozenset):
        return sorted(items)
    return items if isinstance(items, range | np.ndarray | pd.Series) else list(items)


def _name(node: Node, setting: str, name: Any) -> Any:
    if not isinstance(name, Param) and not (isinstance(name, str) and name.removeprefix("#")):
        raise GraphError(f"{node.name!r} needs an annotation's name as {setting!r}, not {name!r}.")
    return name


def _names(node: Node, setting: str, names: Any) -> Any:
    if isinstance(names, str) or not isinstance(names, Iterable):
        name = _name(node, setting, names)
        return (name,) if setting == "names" else name
    # The headers of a DataFrame may be numbers.
    return tuple(name if type(name) is int else _name(node, setting, name) for name in names)


def _labels(node: Node, _: str, labels: Any) -> Any:
    given = None if isinstance(labels, str) or not isinstance(labels, Iterable) else tuple(labels)
    if given is None or not all(is_annotation(v) or isinstance(v, Param) for v in given):
        raise GraphError(
            f"The labels of {node.name!r} are a list of texts, numbers or booleans, not {labels!r}."
        )
    return given


def _pattern(node: Node, _: str, pattern: Any) -> Any:
    check_pattern(pattern, node.verb == "write")
    if node.verb == "write" and node.kwargs["writer"] in (None, write_by_suffix):
        from jupyflow.formats.values import check_suffix

        check_suffix(os.fspath(pattern))
    return pattern


def _expression(_: Node, __: str, expression: Any) -> Any:
    if callable(expression):
        raise GraphError(
            "where takes an expression as text. To choose rows by their value: .filter(func)"
        )
    if not isinstance(expression, Expr):
        expr(expression)
    return expression


def _function(node: Node, setting: str, func: Any) -> Any:
    check_callable(func, f"The {setting} of {node.name!r}")
    return func


def _values(node: Node, _: str, values: Mapping[str, Any]) -> Any:
    for name, value in values.items():
        if replacing(value, lambda _: None, (Param, Expr, Deferred)) is not value:
            continue  # a param or an expression, which the run works out
        if node.verb == "where":
            chosen_values(node.name, name, value)
            continue
        try:
            as_annotation(value)
        except TypeError as error:
            raise GraphError(f"{node.name!r} cannot take {name!r}: {error}.") from None
    return {name: value.copy() if type(value) is list else value for name, value in values.items()}


_CHECKS: Mapping[str, Callable[[Node, str, Any], Any]] = {
    **dict.fromkeys(("data", "table"), _table),
    **dict.fromkeys(("by", "over", "names", "keys", "on"), _names),
    **dict.fromkeys(("func", "writer"), _function),
    "items": _items,
    "key": _name,
    "labels": _labels,
    "name": lambda _, __, name: check_port_name(name),
    "pattern": _pattern,
    "n": lambda node, _, n: count_of(node.name, n),
    "expression": _expression,
    "values": _values,
}
_OPTIONAL = {
    ("annotate", "on"),
    ("annotate", "table"),
    ("concat", "key"),
    ("concat", "labels"),
    ("group", "by"),
    ("group", "over"),
    ("table", "keys"),
    ("top", "by"),
    ("where", "expression"),
    ("write", "writer"),
}
