"""Finding the paths in a workflow, and making relative ones start at another folder."""

import os
import typing
from collections.abc import Callable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any, Literal

from jupyflow.graph.arguments import Param, Sweep, replacing
from jupyflow.graph.graph import Graph
from jupyflow.graph.nesting import Subworkflow, frozen
from jupyflow.graph.node import Node
from jupyflow.graph.paths import might_be_path
from jupyflow.graph.ports import Ports
from jupyflow.graph.verbs import SHEET_SETTINGS

# What a place in a node takes. A function's argument "may" be a path: a `Path` is one, and so is a
# text that names a file, or a folder with a `/`.
Role = Literal["may", "path", "pattern"]
Visit = Callable[[Any, Role], Any]


def moved(graph: Graph, start: Path, end: Path) -> Graph:
    """Copy a graph so that its relative paths lead from `end` to where they led.

    `start` is where they start now, unless the graph has a folder of its own.
    """
    return _Move(end).graph(graph, start)[0]


def moved_with(graph: Graph, params: Mapping[str, Any], end: Path) -> tuple[Graph, dict[str, Any]]:
    """Do that for a run. The paths among its params start at the working folder."""
    copy = moved(graph, Path.cwd(), Path.cwd())
    copy.params |= {name: value for name, value in params.items() if name in copy.params}
    copy = moved(copy, Path.cwd(), end)
    copy.moved = graph.moved
    return copy, {name: copy.params.get(name, value) for name, value in params.items()}


def relative(path: str, folder: Path) -> str:
    try:
        return os.path.relpath(path, folder).replace(os.sep, "/")
    except ValueError:  # on another drive
        return Path(path).as_posix()


def named_from(folder: Path, path: Path) -> str:
    """Give a path that lies in a folder as a relative one, and any other as it is."""
    return (path.relative_to(folder) if path.is_relative_to(folder) else path).as_posix()


def each_path(value: Any, change: Callable[[Any], Any]) -> Any:
    """Apply a function to the texts, paths, params and sweeps in a value, however long a list."""
    kinds = (str, Path, Param, Sweep)
    if type(value) not in (list, dict) or len(value) <= 1000:
        return replacing(value, change, kinds)
    items = value.values() if isinstance(value, dict) else value
    after = [change(item) if isinstance(item, str | Path) else item for item in items]
    return dict(zip(value, after, strict=True)) if isinstance(value, dict) else after


def is_path(value: Any, role: Role, folder: Path) -> bool:
    if not isinstance(value, str) or role != "may":
        return isinstance(value, str | Path)
    if not might_be_path(value):
        return False
    return os.path.exists(folder / value) if "/" in value else _is_file(value, folder)


def _is_file(name: str, folder: Path) -> bool:
    return "." in name and os.path.isfile(folder / name)


def with_paths(node: Node, params: dict[str, Any], visit: Visit, inner: dict[str, Role]) -> Node:
    """Apply a function to each argument that may hold paths. `inner` has a box's params."""
    kwargs, args = dict(node.kwargs), node.args
    if node.ports is not None:
        names = iter(node.arguments)
        sets = {id(swept) for swept in node.sets}
        args = tuple(
            visit(v, "may" if id(v) in sets else _role(node.ports, next(names), inner))
            for v in args
        )
        kwargs = {name: visit(v, _role(node.ports, name, inner)) for name, v in kwargs.items()}
    elif "root" in kwargs:
        root = kwargs["root"]
        is_given = (params.get(root.name) if isinstance(root, Param) else root) is not None
        setting = "root" if is_given else "pattern"
        kwargs[setting] = visit(kwargs[setting], "path" if is_given else "pattern")
    elif (sheet := SHEET_SETTINGS.get(node.verb)) and isinstance(kwargs[sheet], str | Path | Param):
        kwargs[sheet] = visit(kwargs[sheet], "path")
    elif node.verb == "values":
        kwargs["items"] = visit(kwargs["items"], "may")
    options = node.options
    if options.depends_on:
        options = replace(options, depends_on=visit(options.depends_on, "path"))
    return replace(node, args=args, kwargs=kwargs, options=options)


def _role(ports: Ports, name: str, inner: dict[str, Role]) -> Role:
    kind = ports.type_taken(name)
    kinds = [typing.get_origin(each) or each for each in (kind, *typing.get_args(kind))]
    return inner.get(name) or ("path" if Path in kinds or os.PathLike in kinds else "may")


class _Move:
    def __init__(self, end: Path) -> None:
        self._end = end
        self._sweeps: dict[Sweep, Sweep] = {}
        self._values: dict[tuple[int, Role, Path], tuple[Any, Any]] = {}  # shared ones stay so
        self._boxes: dict[tuple[Subworkflow, Path], tuple[Subworkflow, dict[str, Role]]] = {}

    def graph(self, graph: Graph, start: Path) -> tuple[Graph, dict[str, Role]]:
        """Give the copy, and what its params are used as."""
        start, roles = graph.folder or start, dict[str, Role]()

        def visit(value: Any, role: Role) -> Any:
            def one(part: Any) -> Any:
                if isinstance(part, Param) and roles.get(part.name, "may") == "may":
                    roles[part.name] = role
                if not isinstance(part, Sweep):
                    return self._path(part, role, start)
                source = visit(part.source, role if isinstance(part.source, Param) else "path")
                values = tuple(visit(each, role) for each in part.values)
                return self._sweeps.setdefault(part, replace(part, source=source, values=values))

            found = each_path(value, one)
            return self._values.setdefault((id(value), role, start), (value, found))[1]

        copy = frozen(graph)
        for id_, node in copy.nodes.items():
            inner: dict[str, Role] = {}
            if node.inner is not None:
                box, inner = self._box(node.inner, start)
                node = replace(node, ports=Ports.of(box))
            copy.nodes[id_] = with_paths(node, copy.params, visit, inner)
        copy.params = {n: visit(value, roles.get(n, "may")) for n, value in copy.params.items()}
        copy.folder = None
        return copy, roles

    def _box(self, box: Subworkflow, start: Path) -> tuple[Subworkflow, dict[str, Role]]:
        if (box, start) not in self._boxes:
            graph, roles = self.graph(box.graph, start)
            self._boxes[box, start] = Subworkflow(box.name, graph), roles
        return self._boxes[box, start]

    def _path(self, value: Any, role: Role, start: Path) -> Any:
        if start == self._end or not is_path(value, role, start):
            return value
        text, folders = os.fspath(value), [str(start), str(self._end)]
        if not text or os.path.isabs(text) or text.startswith("~") or "://" in text:
            return value
        if role == "pattern":
            folders = [each.replace("{", "{{").replace("}", "}}") for each in folders]
        new = relative(os.path.join(folders[0], text), Path(folders[1]))
        if isinstance(value, Path):
            return Path(new)
        is_unclear = new.startswith("~") or (
            role == "may" and "/" not in new and not _is_file(new, self._end)
        )
        return "./" * is_unclear + new + "/" * text.endswith("/")
