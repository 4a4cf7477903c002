"""The settings of a node, its match and its options, from signatures and docstrings."""

import inspect
import re
import typing
from collections.abc import Callable, Mapping
from dataclasses import dataclass, fields, replace
from functools import partial
from inspect import Parameter
from typing import Annotated, Any, Literal

import docstring_parser
from annotated_types import Ge, Gt

from jupyflow.api.output import Output
from jupyflow.api.workflow import Workflow
from jupyflow.display.diagram import Mode
from jupyflow.graph.arguments import Wire
from jupyflow.graph.node import Node
from jupyflow.graph.ports import Ports
from jupyflow.graph.tuning import Match, Options
from jupyflow.graph.verbs import DEFAULTS
from jupyflow.widgets.kinds import Kind, kind_of

ALL_MODES: tuple[Mode, ...] = ("sweep", "expression", "input", "param")
UNSET: Any = ...  # no value given; as a default, none to fall back on

_NAMES = Kind(text=True, several=list, single=True, optional=True)
_SHEET = Kind(text=True, path=True, anything=True)
_ANNOTATION = Kind((False, True), number=float, text=True, single=True, optional=True)
_PATHS = Kind(text=True, path=True, several=list, single=True)
# What the methods' own annotations leave open.
_KINDS: Mapping[str, Kind] = {
    "data": _SHEET,
    "table": _SHEET,
    "items": Kind(anything=True),
    "ignore": _NAMES,
    "names": replace(_NAMES, several=tuple, single=False, optional=False),
    "n": kind_of(Annotated[int, Ge(0)]),
    "unmatched": kind_of(Literal["error", "skip"]),
    "conflicts": kind_of(Literal["drop", "first", "last", "merge"]),
    "timeout": kind_of(Annotated[float, Gt(0)] | None),
    "retries": kind_of(Annotated[int, Ge(0)]),
    "keep": kind_of(Annotated[int, Ge(0)] | None),
    "overflow": kind_of(Literal["wait", "drop oldest"]),
    "depends_on": _PATHS,
}


@dataclass(frozen=True)
class Setting:
    """One field of a form."""

    name: str
    kind: Kind
    default: Any = UNSET
    help: str = ""
    modes: tuple[Mode, ...] = ()  # what it may be, besides a value
    removable: bool = False  # whether the field goes with its value


@dataclass(frozen=True)
class Manual:
    """What a docstring says of a function, and of each parameter."""

    summary: str
    parameters: Mapping[str, str]


def manual_of(func: object) -> Manual:
    while isinstance(func, partial):
        func = func.func
    # NumPy's compiled functions open with their signature.
    text = re.sub(r"\A\w+\(.*?\n\n", "", inspect.getdoc(func) or "", flags=re.DOTALL)
    parsed = docstring_parser.parse(text)
    said = {
        name.strip(" *"): first_paragraph(parameter.description or "")
        for parameter in parsed.params
        for name in parameter.arg_name.split(",")
    }
    return Manual(first_paragraph(parsed.description or ""), said)


def first_paragraph(text: str) -> str:
    return " ".join(text.strip().split("\n\n")[0].split())


def function_of(node: Node) -> Callable[..., Any]:
    """Give the function of a node, or the method that made it."""
    return method_of(node.verb) if node.ports is None else node.ports.func


def method_of(verb: str) -> Callable[..., Any]:
    method: Callable[..., Any] = getattr(Output, verb, None) or getattr(Workflow, verb)
    return method


def given_to(node: Node) -> dict[str, Any]:
    """Give a node's arguments by the names of their fields."""
    if node.ports is not None:
        return node.arguments
    given = node.arguments
    return given | {f"#{name}": value for name, value in given.pop("values", {}).items()}


def settings_of(node: Node) -> list[Setting]:
    return _of_verb(node) if node.ports is None else _of_call(node, node.ports)


def _of_call(node: Node, ports: Ports) -> list[Setting]:
    said, given, settings = manual_of(ports.func).parameters, node.arguments, []
    for name, parameter in (ports.parameters or {}).items():
        if parameter.kind not in (Parameter.VAR_POSITIONAL, Parameter.VAR_KEYWORD):
            default = UNSET if parameter.default is Parameter.empty else parameter.default
            kind = kind_of(ports.type_taken(name), default)
            kind = replace(kind, optional=kind.optional or default is None)
            settings.append(Setting(name, kind, default, said.get(name, ""), ALL_MODES))
    named = {setting.name for setting in settings}
    return settings + [extra_setting(node, name) for name in given if name not in named]


def extra_setting(node: Node, name: str) -> Setting:
    """Describe an argument that the signature does not name: `where`'s, or one in `**kwargs`."""
    if node.verb == "where":
        return Setting(name, replace(_ANNOTATION, several=list), modes=("param",), removable=True)
    if node.verb == "annotate":
        return Setting(name, _ANNOTATION, modes=("expression", "param"), removable=True)
    return Setting(name, Kind(anything=True), modes=ALL_MODES, removable=True)


def _of_verb(node: Node) -> list[Setting]:
    method, settings = function_of(node), []
    said, ports = manual_of(method).parameters, Ports.of(method)
    for name, value in given_to(node).items():
        if name.startswith("#"):
            settings.append(extra_setting(node, name))
        elif name in node.kwargs or not isinstance(value, Wire):
            kind = _KINDS.get(name) or kind_of(ports.type_taken(name))
            modes: tuple[Mode, ...] = ("input", "param") if name == "table" else ("param",)
            default = DEFAULTS.get(node.verb, {}).get(name, UNSET)
            help_ = said.get(name, "")
            settings.append(Setting(name, kind, default, help_, modes * (node.verb != "input")))
    return settings


def settings_in(group: type[Match] | type[Options]) -> list[Setting]:
    """Describe the fields of `match` or of `options`."""
    said = manual_of(Output.match if group is Match else Output.options).parameters
    hints = typing.get_type_hints(group)
    kinds = {name: _KINDS.get(name) or kind_of(hint) for name, hint in hints.items()}
    return [
        Setting(f.name, kinds[f.name], f.default, said[f.name], ("param",)) for f in fields(group)
    ]


SETS = Setting(
    "sets",
    _SHEET,
    None,
    "A sheet, or a list of dicts, with a set of parameters in each line. Each set is tried.",
)
