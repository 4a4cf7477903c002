"""A graph as the boxes and wires that are drawn of it."""

import inspect
import typing
from collections import defaultdict
from collections.abc import Collection, Sequence
from types import NoneType
from typing import Any

from jupyflow.display.summaries import one_line, summary
from jupyflow.graph.arguments import UNWIRED, Deferred, Expr, Param, Sweep, Wire
from jupyflow.graph.declaration import declaration_of
from jupyflow.graph.graph import Graph
from jupyflow.graph.node import Node, wire_in
from jupyflow.graph.ports import Ports, name_of
from jupyflow.graph.streaming import stream_wires
from jupyflow.graph.verbs import DEFAULTS

SETS = "*sets"  # the port of a sweep over sets of parameters, with its number
SOURCES = ("files", "table", "values", "input")
_SHOWN = 4  # settings on a box

Json = dict[str, Any]
Mode = typing.Literal["value", "sweep", "expression", "input", "param"]
_MODES: dict[type, Mode] = {Sweep: "sweep", Expr: "expression", Wire: "input", Param: "param"}


def diagram(graph: Graph, path: Sequence[str]) -> Json:
    """Describe a graph: the workflow `path[0]`, or a sub-workflow further down that path."""
    prefix = "".join(f"{name}/" for name in path[1:])
    streams = stream_wires(graph.upstream(graph.nodes))
    used: defaultdict[int, dict[Wire, None]] = defaultdict(dict)
    for node in graph.nodes.values():
        for wire in node.wires():
            used[wire.node][wire] = None
    outputs = {id_: outputs_of(node, used[id_]) for id_, node in graph.nodes.items()}
    boxes, wires = [], []
    for node in graph.nodes.values():
        inputs = _inputs(node)
        ports = []
        for index, (name, value) in enumerate(inputs.items()):
            source = wire_in(value) or UNWIRED
            kind = "sets" if isinstance(value, Sweep) else "stream" if source in streams else "rows"
            if source != UNWIRED:
                start = {"from": source.node, "output": outputs[source.node].index(source)}
                wires.append(start | {"to": node.id, "input": index, "kind": kind})
            elif kind == "rows" and _wants_stream(node, name):
                kind = "stream"
            ports.append(_port(name, kind) | {"open": source == UNWIRED})
        given = [
            _port(_port_name(wire), "stream" if wire in streams else "rows")
            for wire in outputs[node.id]
        ]
        boxes.append(
            {
                "id": node.id,
                "name": prefix + node.name,
                "family": family_of(node),
                "calls": _calls(node),
                "help": _help(node),
                "inputs": ports,
                "outputs": given,
                "spare": _spare(node, inputs),
                "settings": _settings(graph, node),
                "nested": node.inner is not None,
                "bypassed": node.is_bypassed,
                "problem": _problem(graph, node),
            }
        )
    return {"path": list(path), "boxes": boxes, "wires": wires}


def outputs_of(node: Node, used: Collection[Wire] = ()) -> list[Wire]:
    """List a node's outputs: the named ones if it has several, and whichever are in use."""
    named = node.ports.outputs if node.ports else ()
    own = [Wire(node.id, port) for port in named] if len(named) > 1 else [Wire(node.id)]
    whole = [wire for wire in used if wire == Wire(node.id)]
    return list(dict.fromkeys([*whole, *own, *used]))


def _port_name(wire: Wire) -> str | None:
    """Name a port so that `<node><port>` finds a node in a box, and `<node>[port]` any other."""
    return "/" + "/".join(wire.inside) if wire.inside else wire.port


def _port(name: str | None, kind: str) -> Json:
    label = "output" if name is None else name.replace(SETS, "parameter sets ").removesuffix(" 0")
    return {"name": name, "label": label, "kind": kind}


def is_typed_in(ports: Ports, name: str) -> bool:
    """Tell whether a parameter is one for the form, such as a number, and seldom for a wire."""

    def plain(kind: Any) -> bool:
        if typing.get_origin(kind) is typing.Annotated:
            return plain(typing.get_args(kind)[0])
        if typing.get_origin(kind) is typing.Literal or kind in (int, float, str, bool, NoneType):
            return True
        return bool(parts := typing.get_args(kind)) and all(map(plain, parts))

    return plain(ports.type_taken(name)) and not _takes_stream(ports, name)


def _takes_stream(ports: Ports, name: str) -> bool:
    return not ports.generates and ports.takes_whole([name])


def _wants_stream(node: Node, name: str) -> bool:
    if node.ports is None:
        return node.verb in ("take", "collect")
    first = name == node.ports.positions(1)[0]
    return _takes_stream(node.ports, name) or (first and node.ports.generates)


def _lacking(node: Node) -> list[str]:
    given = node.arguments
    lacking = [name for name, value in given.items() if value is ... or wire_in(value) == UNWIRED]
    if node.ports is not None and not node.sets:
        lacking += node.ports.missing(len(node.positional), node.kwargs)
    return lacking


def _inputs(node: Node) -> dict[str, Any]:
    inputs = {name: value for name, value in node.arguments.items() if wire_in(value)}
    for name in _lacking(node):
        if node.ports and name not in inputs and not is_typed_in(node.ports, name):
            inputs[name] = UNWIRED
    return inputs | {f"{SETS}{i}": swept for i, swept in enumerate(node.sets) if wire_in(swept)}


def _spare(node: Node, inputs: Collection[str]) -> list[Json]:
    if node.ports is None:
        names = {"concat": [f"input{len(node.args)}"], "annotate": ["table"]}.get(node.verb, [])
        return [_port(name, "rows") for name in names if name not in inputs]
    parameters = node.ports.parameters
    kinds = {parameter.kind for parameter in (parameters or {}).values()}
    names = list(dict.fromkeys([*node.arguments, *node.ports.keywords]))
    if parameters is None or inspect.Parameter.VAR_POSITIONAL in kinds:
        names.append(node.ports.positions(len(node.positional) + 1)[-1])
    ports = [_port(name, "rows") for name in dict.fromkeys(names) if name not in inputs]
    return [*ports, _port(f"{SETS}{len(node.sets)}", "sets")]


def family_of(node: Node) -> str:
    if node.ports is None:
        return "sources" if node.verb in SOURCES else "rows"
    if node.inner:
        return "workflows"
    module = str(getattr(node.ports.func, "__module__", ""))
    own = "notebook" if module == "__main__" else module.removeprefix("jupyflow.nodes.")
    return str(declaration_of(node.ports.func).family or own)


def _calls(node: Node) -> str:
    own = name_of(node.ports.func) if node.ports else node.verb
    return "" if node.name.rstrip("0123456789") in (own, f"{own}_") or node.name == own else own


def _help(node: Node) -> str:
    if node.ports is None:
        return node.verb
    first = str(node.ports.func.__doc__ or "").strip().partition("\n")[0]
    return f"{name_of(node.ports.func)}\n{one_line(first, 200)}".strip()


def _problem(graph: Graph, node: Node) -> str | None:
    func = node.ports.func if node.ports else None
    if isinstance(func, Deferred) and (problem := getattr(func, "problem", None)):
        return str(problem)
    if graph.unfinished(node) is None:
        return None
    lacking = [name for name in _lacking(node) if name != "input0" or node.ports] or ["a wire"]
    return f"needs {', '.join(lacking)}"


def _settings(graph: Graph, node: Node) -> list[Json]:
    given = [("", swept) for swept in node.sets]
    defaults = DEFAULTS.get(node.verb, {})
    for name, value in node.arguments.items():
        if node.ports is None and name == "values":
            given += value.items()
        elif name not in defaults or not _is_default(value, defaults[name]):
            # The first setting of a verb needs no name: `files`, then its pattern.
            given.append(("" if name in ("pattern", "expression", "items") else name, value))
    lines = [
        {"name": name, "text": _text(graph, value), "kind": mode_of(value)}
        for name, value in given
        if not wire_in(value)
    ]
    if len(lines) > _SHOWN:
        lines[_SHOWN - 1 :] = [
            {"name": f"and {len(lines) - _SHOWN + 1} more", "text": "", "kind": "value"}
        ]
    return lines


def _is_default(value: Any, default: Any) -> bool:
    return value is default or (type(value) is type(default) and value == default)


def mode_of(argument: Any) -> Mode:
    return _MODES.get(type(argument), "value")


def _text(graph: Graph, value: Any) -> str:
    if isinstance(value, Param):
        return f"{value.name}: {_text(graph, graph.params.get(value.name))}"
    if isinstance(value, Sweep):
        if value.source is not None:
            return _text(graph, value.source)
        return f"{len(value.values)} sets" if value.holds_sets else _listed(graph, value)
    if isinstance(value, Expr | str):
        return one_line(value if isinstance(value, str) else value.text, 200)
    if type(value) in (list, tuple) and 0 < len(value) < 9:
        return ", ".join(map(summary, value))
    if isinstance(value, Deferred):
        return one_line(repr(value), 200)
    return name_of(value) if callable(value) else summary(value)


def _listed(graph: Graph, swept: Sweep) -> str:
    entries = swept.labels or swept.values
    return ", ".join([_text(graph, entry) for entry in entries[:8]] + ["…"] * (len(entries) > 8))
