"""The graph in the JSON of a workflow file. Nothing that the file names is run."""

import ast
import builtins
import contextlib
import warnings
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from jupyflow.data.errors import GraphError, InputError, JupyflowError, listing, suggestion
from jupyflow.formats.jflow import schema
from jupyflow.formats.python.dormant import Dormant
from jupyflow.formats.python.literals import NotLiteral, Reader
from jupyflow.formats.python.preamble import in_order
from jupyflow.formats.python.script import Script
from jupyflow.formats.python.signatures import dress
from jupyflow.graph.arguments import UNWIRED, Param, Sweep, Wire, Wired, expr, sweep
from jupyflow.graph.checking import check_wire
from jupyflow.graph.flattening import Settle
from jupyflow.graph.graph import Graph
from jupyflow.graph.nesting import Subworkflow
from jupyflow.graph.node import Node, Note
from jupyflow.graph.ports import Ports
from jupyflow.graph.verbs import DEFAULTS, SOURCES

MAX_DEPTH = 64  # of a value


def validated(document: dict[str, Any], path: Path) -> schema.File:
    try:
        return schema.File.model_validate(document)
    except ValidationError as error:
        fault = error.errors(include_url=False, include_input=False)[0]
    place, holder = [], document
    for key in fault["loc"]:
        with contextlib.suppress(LookupError, TypeError):
            holder = holder[key]  # type: ignore[index]
        name = holder.get("name") if isinstance(holder, dict) else None
        place.append(f"[{key}]" + f" ({name!r})" * bool(name) if type(key) is int else f".{key}")
    cause = {"extra_forbidden": "There is no such key", "missing": "This key is missing"}
    where = "".join(place).removeprefix(".")
    raise InputError(f"{path}, at {where}: {cause.get(fault['type'], fault['msg'])}.")


def graph_of(file: schema.File, path: Path, home: Path, settle: Settle) -> Graph:
    """Make the graph. Its paths are as the file has them, and those in code start at `home`."""
    return _File(file, path, home, settle).graph()


class _Placed(InputError):
    """An error that names its place already."""


class _File:
    def __init__(self, file: schema.File, path: Path, home: Path, settle: Settle) -> None:
        self.file, self.path, self.settle = file, path, settle
        self.boxes: dict[str, Subworkflow] = {}
        self.shared: dict[str, Any] = {}
        self._reader = Reader(self._meaning, {})
        self._ports: dict[str, Ports] = {}
        with self.at("its source"):
            self.script = Script("\n".join(file.source), path.absolute().parent, home)

    @contextlib.contextmanager
    def at(self, place: str) -> Iterator[None]:
        """Name the place of whatever goes wrong."""
        try:
            yield
        except _Placed:
            raise
        except SyntaxError as error:
            cause = f"line {error.lineno} is not Python: {error.msg}.\n  {(error.text or '')[:100]}"
            raise _Placed(f"{self.path}, in {place}: {cause.rstrip()}") from None
        except (RecursionError, MemoryError):
            raise _Placed(f"{self.path}, in {place}: it is nested too deeply.") from None
        except (JupyflowError, TypeError, ValueError, AttributeError) as error:
            raise _Placed(f"{self.path}, in {place}: {error}") from None

    def graph(self) -> Graph:
        workflows = self.file.workflows

        def used_by(key: str) -> list[str]:
            return [str(n.workflow) for n in workflows[key].nodes if n.workflow in workflows]

        for key in in_order(workflows, used_by):
            workflow = workflows[key]
            with self.at(f"the workflow {key!r}"):
                self.boxes[key] = Subworkflow(
                    workflow.name, _Level(self, workflow, f"{key}/").graph()
                )
        return _Level(self, self.file, "").graph()

    def python(self, text: str) -> Any:
        """Give the value of an expression if it is plain, and else keep it for a run."""
        tree = ast.parse(text := text.strip(), mode="eval").body
        try:
            return self._reader.read(tree)
        except NotLiteral:
            return Dormant(text, self.script)

    def _meaning(self, name: str) -> str | None:
        if name in self.script.by_name:
            return self.script.dotted(name)
        return f"builtins.{name}" if name in vars(builtins) else None

    def ports(self, call: str) -> Ports:
        if call not in self._ports:
            if isinstance(func := self.python(call), Dormant):
                known = self.file.functions.get(call)
                with self.at(f"the entry {call!r} of its functions"):
                    dress(func, known.model_dump(exclude_defaults=True) if known else {})
            elif not callable(func):
                raise GraphError(f"{call[:60]} is not a function.")
            self._ports[call] = Ports.of(func)
        return self._ports[call]


@dataclass
class _Level:
    """Reads one graph: the file's own, or a sub-workflow's."""

    file: _File
    given: schema.Workflow
    prefix: str

    def __post_init__(self) -> None:
        self._graph = Graph()
        self._ids = {node.name: id_ for id_, node in enumerate(self.given.nodes)}

    def _at(self, name: str) -> contextlib.AbstractContextManager[None]:
        return self.file.at(f"the node {self.prefix + name!r}")

    def graph(self) -> Graph:
        graph, given = self._graph, self.given
        with graph.step(undoable=False):
            for name, value in given.params.items():
                with self.file.at(f"the param {self.prefix + name!r}"):
                    if isinstance(default := self._value(value), Wire | Param):
                        raise GraphError("Its default cannot be an output or a param.")
                    graph.set_param(name, default)
            for id_, entry in enumerate(given.nodes):
                with self._at(entry.name):
                    graph.put(self.file.settle(graph, self._node(id_, entry)), check=False)
                if entry.position:
                    graph.move({id_: (entry.position[0], entry.position[1])})
            self._check()
            for name, value in given.outputs.items():
                with self.file.at(f"the output {self.prefix + name!r}"):
                    if not isinstance(wire := self._value(value), Wire) or wire == UNWIRED:
                        raise GraphError('It should name a node, as {"from": "mask"} does.')
                    graph.write("outputs", name, wire)
            for note in given.notes:
                graph.put_note(Note(**vars(note)))
        return graph

    def _check(self) -> None:
        graph, done = self._graph, set()
        for id_ in in_order(graph.nodes, lambda id_: [w.node for w in graph.nodes[id_].wires()]):
            node = graph.nodes[id_]
            if later := [wire for wire in node.wires() if wire.node not in done]:
                with self._at(node.name):
                    raise GraphError(f"Its wire from {graph.name_of(later[0])!r} makes a cycle.")
            done.add(id_)
            # A function may have changed since the node was made. Opening is the way to mend that.
            try:
                for wire in node.wires():
                    check_wire(graph, wire)
                if node.ports is not None:
                    node.ports.check(node.name, len(node.positional), node.kwargs)
            except GraphError as error:
                warnings.warn(f"{self.file.path} cannot run as it is: {error}", stacklevel=1)

    def _node(self, id_: int, entry: schema.Node) -> Node:
        if [entry.call, entry.verb, entry.workflow].count(None) != 2:
            raise GraphError('It should have one of "call", "verb" and "workflow".')
        args = tuple(map(self._value, entry.args))
        later = [name for name in dict.fromkeys(entry.order) if name in entry.kwargs]
        names = [later.pop(0) if name in entry.order else name for name in entry.kwargs]
        kwargs = {name: self._value(entry.kwargs[name]) for name in names}
        ports = None
        if entry.verb is not None:
            kwargs = _settings(entry.verb, len(args), kwargs)
        elif entry.call is not None:
            ports = self.file.ports(entry.call)
        elif entry.workflow in self.file.boxes:
            ports = Ports.of(self.file.boxes[entry.workflow])
        else:
            _chosen("workflow", entry.workflow, self.file.file.workflows)
            raise GraphError(f"The workflow {entry.workflow!r} cannot be a part of itself.")
        first_name = entry.first_name or entry.name
        node = Node(id_, entry.name, first_name, entry.verb or "call", args, kwargs, ports)
        if not (entry.match or entry.options):
            return node
        match, options = (
            group.changed(entry.name, {name: self._value(value) for name, value in given.items()})
            for group, given in ((node.match, entry.match or {}), (node.options, entry.options))
        )
        return replace(node, match=match, options=options)  # type: ignore[arg-type]

    def _value(self, given: Any, depth: int = 0) -> Any:
        if not isinstance(given, list | dict):
            return given
        if depth > MAX_DEPTH:
            raise InputError(f"A value may be nested {MAX_DEPTH} deep at most.")

        def each(items: Any) -> list[Any]:
            return [self._value(item, depth + 1) for item in items]

        if isinstance(given, list):
            return each(given)
        mark = next((mark for mark in schema.FORMS if mark in given), None)
        match given if mark and given.keys() <= schema.FORMS[mark].keys() else None:
            case {"python": str(text)}:
                return self.file.python(text)
            case {"tuple": list(items)}:
                return tuple(each(items))
            case {"dict": dict(entries)}:
                return dict(zip(entries, each(entries.values()), strict=True))
            case {"dict": list(pairs)}:
                return dict(each(pairs))
            case {"from": None}:
                return UNWIRED
            case {"from": str(name)} if _are_texts(
                given.get("output", ""), *given.get("inside", ())
            ):
                id_ = _chosen("node", name, self._ids)
                return Wire(id_, given.get("output"), tuple(given.get("inside", ())))
            case {"param": str(name)}:
                _chosen("param", name, self.given.params)
                return Param(name, self._graph)
            case {"expr": str(text)}:
                return expr(text)
            case {"sweep": over} if _are_texts(given.get("name", ""), given.get("sheet", "")):
                return self._sweep(each([over])[0], each(given.get("labels", ())), given)
            case {"shared": str(key)} if depth == 0:
                if key not in self.file.shared:
                    entry = _chosen("shared value", key, self.file.file.shared)
                    self.file.shared[key] = self._value(entry, 1)
                return self.file.shared[key]
        raise InputError(
            f"{repr(given)[:60]} is not a value. An object has one of the keys "
            f'{listing(schema.FORMS)}; a dict is written {{"dict": {{...}}}}.'
        )

    def _sweep(self, over: Any, labels: list[Any], given: dict[str, Any]) -> Sweep:
        if labels:
            over = dict(zip(labels, over, strict=False))
            if not len(over) == len(labels) == len(given["sweep"]):
                raise GraphError("A sweep needs one label of its own for each value.")
        over = Wired(self._graph, over) if isinstance(over, Wire) else over
        return sweep(over, name=given.get("name"), sheet=given.get("sheet"))


def _are_texts(*values: Any) -> bool:
    return all(isinstance(value, str) for value in values)


def _chosen(what: str, name: Any, known: dict[str, Any]) -> Any:
    if name not in known:
        raise GraphError(
            f"There is no {what} named {name!r}.{suggestion(name, list(known)[:1000])}"
        )
    return known[name]


def _settings(verb: str, inputs: int, given: dict[str, Any]) -> dict[str, Any]:
    """Check how a verb is called, and fill in its defaults."""
    if not (inputs > 0 if verb == "concat" else inputs == (verb not in SOURCES)):
        wanted = "no input" if verb in SOURCES else "an input"
        raise GraphError(f'{verb} takes {wanted}, but has {inputs} in its "args".')
    defaults = dict(DEFAULTS.get(verb, {"name": None}))
    for name in given:
        _chosen(f"setting of {verb}", name, defaults)
    settings = defaults | given
    values = settings.get("values", {})
    if not isinstance(values, dict) or not _are_texts(*values):
        raise GraphError('Its "values" are annotations by name, as in {"dict": {"well": "A1"}}.')
    if verb == "input" and not (isinstance(name := settings["name"], str) and name.isidentifier()):
        raise GraphError('An input needs a "name" that could be that of a parameter.')
    return settings
