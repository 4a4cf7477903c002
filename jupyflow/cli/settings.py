"""Reading `--set name=value`: by the type of the value that it replaces, and never as code."""

import csv
import datetime
import enum
import json
import os
from collections.abc import Mapping, Sequence
from dataclasses import replace
from decimal import Decimal
from fractions import Fraction
from inspect import Parameter
from pathlib import Path, PurePath
from typing import Any

import click
import numpy as np
import pandas as pd

from jupyflow.api.workflow import Workflow
from jupyflow.cli.setting_files import as_text, settings_in
from jupyflow.data.errors import InputError, listing, suggestion
from jupyflow.data.sheets import is_sheet, read_sheet
from jupyflow.data.spelling import typed
from jupyflow.formats.python.literals import NotLiteral, read_literal
from jupyflow.formats.python.values import value_text
from jupyflow.graph.arguments import Deferred, Param, Sweep, sweep
from jupyflow.graph.node import Node, wire_in

_WORDS = {"none": None, "true": True, "false": False}


def parted(option: str, given: str) -> tuple[str, str]:
    name, equals, text = given.partition("=")
    if not equals or not name.strip():
        raise click.BadParameter(f"{given!r} is not of the form name=value.", param_hint=option)
    return name.strip(), text


def elements(text: str) -> list[str]:
    """Part a list at its commas. An element that has one of its own stands in double quotes.

    >>> elements('A1, A2,"5,5"'), elements("[1, 2]")
    (['A1', 'A2', '5,5'], ['1', '2'])
    """
    text = text.strip()
    inner = text[1:-1] if text[:1] + text[-1:] in ("[]", "()") else text
    quote = "'" if inner.lstrip().startswith("'") else '"'
    lines = csv.reader(inner.splitlines(), skipinitialspace=True, quotechar=quote)
    return [element.strip() for line in lines for element in line]


def applied(flow: Workflow, settings: Sequence[str], file: Path | None = None) -> dict[str, Any]:
    """Give the params for a run. A setting of one node's parameter is made in the workflow."""
    params, graph = {}, flow.graph
    texts = dict(parted("--set", given) for given in settings)
    for name, value in ((settings_in(file, graph.params) if file else {}) | texts).items():
        node, _, parameter = name.rpartition(".")
        read = _read if name in texts else _adapted
        if name in graph.params:
            params[name] = read(name, value, graph.params[name])
        elif node in flow:
            now = _argument(graph.node_at(flow[node].wire), parameter)
            flow[node].set(**{parameter: read(name, value, now)})
        else:
            raise InputError(_unknown(flow, name))
    return params


def _unknown(flow: Workflow, name: str) -> str:
    params = list(flow.graph.params)
    nodes = flow.graph.nodes.values()
    own = [f"{n.name}.{p}" for n in nodes for p in (n.ports.keywords if n.ports else n.kwargs)]
    alike = [each for each in own if each.endswith(f".{name}")]
    hint = f" Did you mean {alike[0]!r}?" if alike else suggestion(name, own)
    return (
        f"{flow.name!r} has no param {name!r}.{suggestion(name, params) or hint}\n"
        f"Its params are: {listing(params, 30)}"
    )


def _argument(node: Node, name: str) -> Any:
    given = dict(node.arguments)
    if node.ports is None:
        given |= given.pop("values", {})
    elif name not in given and (declared := (node.ports.parameters or {}).get(name)):
        return None if declared.default is Parameter.empty else declared.default
    if wire_in(value := given.get(name)):
        raise InputError(f"{name!r} is an input of {node.name!r}. --set changes no wires.")
    return value.graph.params[value.name] if isinstance(value, Param) else value


def _read(name: str, text: str, default: Any) -> Any:
    default = default.load() if isinstance(default, Deferred) else default
    try:
        return like(default, text)
    except InputError as error:
        cause = str(error)
    except (ValueError, TypeError, ArithmeticError, RecursionError, click.BadParameter):
        cause = f"It takes {_kind(default)}, such as {value_text(default)[:60]}."
    raise InputError(f"--set cannot give {name!r} the value {text[:200]!r}.\n{cause}")


def _adapted(name: str, value: Any, default: Any) -> Any:
    """Give a file's value the type of the one that it replaces, where that has one to go by."""
    is_several = isinstance(value, list | dict) and isinstance(default, str)
    is_free = value is None or default is None or default is ... or is_several
    return value if is_free else _read(name, as_text(value), default)


def _kind(default: Any) -> str:
    if isinstance(default, bool | np.bool_):
        return "true or false"
    if isinstance(default, int | float | np.number):
        return "a number"
    return "a function" if callable(default) else f"a value of type {type(default).__name__}"


def like(default: Any, text: str) -> Any:
    """Read a text as a value of the same kind as another.

    >>> like("A1", "01"), like(2, "01"), like(2, "1.5"), like((1.0, 2.0), "3,4"), like(True, "no")
    ('01', 1, 1.5, (3.0, 4.0), False)
    """
    if isinstance(default, enum.Enum):
        return _member(type(default), text)
    if isinstance(default, str):
        return os.path.expanduser(text) if text.startswith("~/") else text
    if isinstance(default, PurePath):
        return Path(os.path.expanduser(text))
    if default is None or default is ...:
        return _untyped(text)
    if text.strip().lower() == "none":
        return None
    if isinstance(default, bool | np.bool_):
        return click.BOOL.convert(text.strip() or "?", None, None)
    if isinstance(default, int | np.integer):
        return int(text) if text.strip().lstrip("+-").isdecimal() else float(text)
    if isinstance(default, float | complex | np.floating | Decimal | Fraction):
        return type(default)(text)
    if isinstance(default, datetime.date | datetime.time):
        return type(default).fromisoformat(text)
    if isinstance(default, pd.DataFrame) or (_are_lines(default) and is_sheet(text)):
        frame = pd.DataFrame(read_sheet(text))
        return frame if isinstance(default, pd.DataFrame) else frame.to_dict("records")
    if isinstance(default, Sweep):
        if is_sheet(text):
            return replace(sweep(text), name=default.name)
        return sweep(like(list(default.values), text), name=default.name)
    if isinstance(default, list | tuple | set | frozenset | range | np.ndarray):
        return _several(default, text)
    value = _literal(text)
    fits = callable(value) if callable(default) else isinstance(value, type(default))
    if not fits:
        raise TypeError
    return value


def _are_lines(value: Any) -> bool:
    return isinstance(value, list) and bool(value) and isinstance(value[0], Mapping)


def _member(kind: type[enum.Enum], text: str) -> enum.Enum:
    for spelling in (str, str.casefold):
        for member in kind:
            if spelling(text) in map(spelling, (member.name, str(member.value), str(member))):
                return member
    raise InputError(f"It takes one of: {listing(member.name for member in kind)}")


def _several(default: Any, text: str) -> Any:
    old = list(default.tolist() if isinstance(default, np.ndarray) else default)[:1000]
    values: Any
    if any(isinstance(each, list | tuple | Mapping) for each in old):
        if not isinstance(values := _literal(text), list | tuple):
            raise TypeError
    elif not old:
        values = typed(elements(text))
    else:
        given = elements(text)
        usual = next((each for each in old if each is not None), None)
        models = old if len(old) == len(given) and isinstance(default, tuple) else None
        values = list(map(like, models or [usual] * len(given), given))
    if isinstance(default, np.ndarray):
        return np.array(values)
    return getattr(default, "_make", list if isinstance(default, range) else type(default))(values)


def _literal(text: str) -> Any:
    try:
        return json.loads(text)
    except ValueError:
        return read_literal(text)


def _untyped(text: str) -> Any:
    """With no type to go by, only what is plainly a number, a truth value or a list is not text."""
    if text.lower() in _WORDS:
        return _WORDS[text.lower()]
    if text[:1] + text[-1:] in ("[]", "()", "{}"):
        try:
            return _literal(text)
        except NotLiteral:
            return text if text[0] == "{" else typed(elements(text))
    number = typed([text])[0]
    return number if isinstance(number, int | float) else like("", text)
