"""A graph as the JSON of a workflow file."""

import ast
import collections
import json
import math
from collections.abc import Iterable
from pathlib import Path, PurePath
from typing import Any

import xxhash

from jupyflow.formats.jflow.paths import relative
from jupyflow.formats.jflow.text import FORMAT, VERSION
from jupyflow.formats.python.calls import changed_fields, role_in, settings_of
from jupyflow.formats.python.file_names import FileNames
from jupyflow.formats.python.program import arguments_in, in_flow, inner_workflows
from jupyflow.formats.python.signatures import described
from jupyflow.formats.python.values import Speller
from jupyflow.graph.arguments import UNWIRED, Expr, Param, Sweep, Wire, Wired, replacing
from jupyflow.graph.graph import Graph
from jupyflow.graph.homes import homes_of, kernel_home
from jupyflow.graph.names import Names
from jupyflow.graph.node import Node

_DEEPEST = 16  # levels of lists and dicts; deeper ones are Python text
_LONGEST_REPEATED = 200  # characters
_LONGEST_CODE = 10_000


def document(
    name: str, cache: bool | str, graph: Graph, folder: Path
) -> tuple[dict[str, Any], list[str]]:
    """Give the JSON of a workflow for a file in a folder, and list what it could not bring."""
    writer = _Writer(graph)
    workflows = {key: writer.workflow(box.name, box.graph) for box, key in writer.boxes.items()}
    found = {
        "format": FORMAT,
        "version": VERSION,
        **writer.workflow(name, graph, {} if cache is True else {"cache": cache}),
    }
    source = writer.speller.preamble.text()
    home, lacking = _home(graph, [source, *writer.code], folder)
    rest = {
        "folder": None if home == folder else relative(str(home), folder),
        "shared": writer.shared,
        "workflows": workflows,
        "functions": dict(sorted(writer.functions.items())),
        "source": source.split("\n") if source else [],
    }
    return found | _filled(rest), [*writer.speller.lacking, *lacking]


def _home(graph: Graph, code: Iterable[str], folder: Path) -> tuple[Path, list[str]]:
    """Find where the relative paths in a file's code start, and name those that start elsewhere."""
    here, nodes = Path.cwd(), graph.nodes.values()
    if homes := homes_of(graph, nodes):
        home, *others = [*homes.values(), *([] if here in homes else kernel_home(nodes))]
        return home.folder, [f"a second working folder: {other}" for other in others]
    is_tied = here != folder and FileNames(map(ast.parse, code)).found_in(here)
    return here if is_tied else folder, []


def digest(document: dict[str, Any]) -> str:
    """Digest the parts of a file that decide its results."""

    def graph(part: dict[str, Any]) -> list[Any]:
        nodes = [{k: v for k, v in node.items() if k != "position"} for node in part["nodes"]]
        return [part.get("params", {}), nodes, part.get("outputs", {})]

    graphs = graph(document), {k: graph(v) for k, v in document.get("workflows", {}).items()}
    text = json.dumps(
        [graphs, document.get("shared", {}), document.get("source", [])], sort_keys=True
    )
    return xxhash.xxh3_128_hexdigest(text.encode())


def _filled(entries: dict[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in entries.items() if value not in (None, [], {})}


def _is_json(value: Any, depth: int = _DEEPEST) -> bool:
    kind = type(value)
    if kind in (list, tuple, dict):
        has_names = kind is not dict or all(type(key) is str for key in value)
        items = value.values() if kind is dict else value
        return depth > 0 and has_names and all(_is_json(item, depth - 1) for item in items)
    if kind is int:
        return bool(value.bit_length() <= 64)
    return math.isfinite(value) if kind is float else value is None or kind in (bool, str)


class _Writer:
    def __init__(self, graph: Graph) -> None:
        self.speller = Speller()
        self.functions: dict[str, Any] = {}
        self.shared: dict[str, Any] = {}
        self.code: set[str] = set()  # the expressions outside its source
        self._keys: dict[int, str] = {}
        self._names = Names()
        self._graph = graph
        boxes, names = inner_workflows(graph), Names()
        self.boxes = {box: _taken(names, box.name) for box in boxes}
        graphs = [*(box.graph for box in boxes), graph]
        given = [value for each in graphs for _, value in arguments_in(each)]
        given += [value for each in graphs for value in each.params.values()]
        self._uses = collections.Counter(map(id, given))

    def workflow(self, name: str, graph: Graph, settings: Any = ()) -> dict[str, Any]:
        self._graph = graph
        params = {
            param: self._argument(value, param, f"the default of the param {param!r}")
            for param, value in graph.params.items()
        }
        nodes = {node.id: self._node(node) for node in in_flow(graph)}
        rest = {
            "outputs": {port: self._wire(wire) for port, wire in graph.outputs.items()},
            "notes": [
                {k: v if k == "text" else float(v) for k, v in _filled(vars(note)).items()}
                for note in graph.notes.values()
            ],
        }
        first = {"name": name, **dict(settings), **_filled({"params": params})}
        return first | {"nodes": [nodes[id_] for id_ in graph.nodes]} | _filled(rest)

    def _node(self, node: Node) -> dict[str, Any]:
        if node.inner is not None:
            what = {"workflow": self.boxes[node.inner]}
        elif node.ports is not None:
            what = {"call": (call := self._python(node.ports.func, f"the node {node.name!r}"))}
            if call not in self.functions and (description := described(node.ports.func)):
                self.functions[call] = description
        else:
            what = {"verb": node.verb}
        names = {id(value): name for name, value in node.arguments.items()}
        kwargs = node.kwargs if node.ports else settings_of(node)
        # The first input drives a match, and sweeps add their keys in turn.
        ordered = [name for name, value in kwargs.items() if isinstance(value, Wire | Sweep)]
        position = self._graph.positions.get(node.id)

        def given(name: str, value: Any) -> Any:
            return self._argument(value, name, role_in(node, name))

        rest = {
            "args": [given(names.get(id(value), "set"), value) for value in node.args],
            "kwargs": {name: given(name, value) for name, value in kwargs.items()},
            "order": None if ordered == sorted(ordered) else ordered,
            "match": {n: given(n, value) for n, value in changed_fields(node.match).items()},
            "options": {n: given(n, value) for n, value in changed_fields(node.options).items()},
            "first_name": None if node.first_name == node.name else node.first_name,
            "position": position and list(position),
        }
        return {"name": node.name, **what, **_filled(rest)}

    def _argument(self, value: Any, name: str, role: str) -> Any:
        """Encode a value, once for all if it is a sweep or a long value that several nodes have."""
        if id(value) not in self._keys:
            encoded = self._value(value, role)
            if self._uses[id(value)] < 2 or isinstance(value, str | Wire | Expr) or not encoded:
                return encoded
            if not isinstance(value, Sweep) and len(json.dumps(encoded)) <= _LONGEST_REPEATED:
                return encoded
            self._keys[id(value)] = _taken(self._names, name)
            self.shared[self._keys[id(value)]] = encoded
        return {"shared": self._keys[id(value)]}

    def _wire(self, wire: Wire) -> dict[str, Any]:
        name = None if wire.node == UNWIRED.node else self._graph.nodes[wire.node].name
        return {"from": name} | _filled({"inside": list(wire.inside), "output": wire.port})

    def _value(self, value: Any, role: str, depth: int = 0, is_json: bool = False) -> Any:
        kind = type(value)
        is_json = is_json or _is_json(value)

        def each(items: Any, depth: int = depth + 1) -> list[Any]:
            return [self._value(item, role, depth, is_json) for item in items]

        # What is loaded only for a run must lie where `replacing` looks.
        if kind in (list, tuple, dict) and (is_json or (depth < 4 and len(value) <= 1000)):
            if kind is not dict:
                return each(value) if kind is list else {"tuple": each(value)}
            # Tools that format JSON may sort its keys, so any other order is kept as a list.
            if all(type(key) is str for key in value) and list(value) == sorted(value):
                return {"dict": dict(zip(value, each(value.values()), strict=True))}
            if all(map(_is_json, value)) or replacing(value, lambda _: None) is not value:
                pairs = zip(each(value), each(value.values()), strict=True)
                return {"dict": list(map(list, pairs))}
        if is_json:
            return value
        if isinstance(value, Wire | Wired):
            return self._wire(value.wire if isinstance(value, Wired) else value)
        if isinstance(value, Param | Expr):
            return {"param": value.name} if isinstance(value, Param) else {"expr": value.text}
        if isinstance(value, Sweep):
            over = each(value.values, 0) if value.source is None else each([value.source], 0)[0]
            labels = value.labels and each(value.labels)
            return {"sweep": over} | _filled(
                {"labels": labels, "name": value.name, "sheet": value.sheet}
            )
        return {"python": self._python(value, role)}

    def _python(self, value: Any, role: str) -> str:
        text = self.speller.text(value, role)
        # Paths have been rebased, and a long text is data.
        if len(text) <= _LONGEST_CODE and not isinstance(value, PurePath):
            self.code.add(text)
        return text


def _taken(names: Names, wanted: str) -> str:
    names.add(name := names.free(wanted))
    return name
