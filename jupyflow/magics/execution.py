"""Running the body of a %%workflow cell, and noting what each of its statements does."""

import ast
import inspect
import os
from collections import Counter
from dataclasses import replace
from itertools import islice
from types import CodeType, FrameType
from typing import Any

import jupyflow
from jupyflow.api import cells
from jupyflow.api.naming import Naming
from jupyflow.api.output import Output
from jupyflow.api.record import Event, Statement, end_of, statements_of
from jupyflow.data.errors import GraphError
from jupyflow.formats.python.naming import stem_of
from jupyflow.graph.arguments import Wire
from jupyflow.graph.graph import Graph

_PACKAGE = os.path.join(os.path.dirname(jupyflow.__file__), "")
_METHODS = {
    "changed": ("set", "unset", "redefine", "match", "options"),
    "named": ("named",),
    "param": ("param",),
    "output": ("output",),
}


class Execution:
    def __init__(self, shell: Any, graph: Graph, header: str, body: str) -> None:
        self._shell, self._graph, self._naming = shell, graph, Naming(graph)
        above = "#" + header.lstrip()[1:].rstrip() + "\n"
        above = "\n" * header[: -len(header.lstrip())].count("\n") + above
        try:
            source, is_python = above + body, True
            ast.parse(source)
        except SyntaxError:  # it may have IPython's own syntax
            blank = "\n" * body[: -len(body.lstrip()) or None].count("\n")
            source, is_python = above + blank + shell.transform_cell(body), False
        self.filename = shell.compile.cache(source, shell.execution_count - 1)
        tree = shell.compile.ast_parse(source, filename=self.filename)
        self.statements = statements_of(source, tree, not is_python)
        self.statements[0].text = self.statements[0].text.removeprefix(above)
        if not is_python:
            for statement in self.statements:
                statement.text = ""
            self.statements[-1].text = body
        if any("flow" in statement.stores for statement in self.statements):
            raise GraphError(
                "In a %%workflow cell, `flow` is the workflow already, and cannot be assigned.\n"
                "Leave out the line that does, or the line with %%workflow."
            )
        self._statement = self.statements[0]
        self._code: CodeType | None = None
        self._heard: list[tuple[Event, tuple[int, int] | None, bool]] = []

    def run(self) -> Any:
        """Run the statements, and give the value of the last one if it is an expression."""
        __tracebackhide__ = True
        last = [tree for statement in self.statements for tree in statement.trees][-1:]
        value = None
        cells.listeners[self._graph] = self._hear
        try:
            for statement in self.statements:
                self._statement = statement
                for tree in statement.trees:
                    is_shown = tree is last[0] and isinstance(tree, ast.Expr)
                    value = self.evaluate(tree, is_shown)
                    self._place_events()
                    self._name_nodes()
        finally:
            del cells.listeners[self._graph]
        return value

    def evaluate(self, tree: Any, is_shown: bool) -> Any:
        __tracebackhide__ = True
        whole = ast.Expression(tree.value) if is_shown else ast.Module([tree], [])
        self._code = self._shell.compile(whole, self.filename, "eval" if is_shown else "exec")
        return eval(self._code, self._shell.user_global_ns, self._shell.user_ns)

    def _hear(self, kind: str, key: Any, value: Any) -> None:
        if kind == "added" and key in self._naming.stems:
            kind, value = "found", (self._graph.nodes[key].name, Wire(key))  # an input, once more
        elif kind == "added":
            value = self._naming.stems[key] = stem_of(self._graph.nodes[key])
        elif kind == "named":
            self._naming.explicit.add(key)
        frame, is_direct = inspect.currentframe(), True
        while frame is not None and frame.f_code is not self._code:
            is_direct &= frame.f_code.co_filename.startswith(_PACKAGE)
            frame = frame.f_back
        self._heard.append((Event(kind, key, value), frame and _end(frame), is_direct))

    def _place_events(self) -> None:
        """Find the call or lookup of the statement that did each thing."""
        statement, heard = self._statement, self._heard
        self._heard = []
        if not heard:
            return
        calls = {call: at for at, call in enumerate(statement.calls)}
        parts = [part for tree in statement.trees for part in ast.walk(tree)]
        sites: dict[Any, Any] = {
            end_of(site): site for site in [*calls, *filter(_is_lookup, parts)]
        }
        counts = Counter(end for event, end, _ in heard if event.kind not in ("found", "output"))
        events = []
        for event, end, is_direct in heard:
            site = sites.get(end)
            if site is None or site in statement.conditional:
                statement.opaque = True
            elif isinstance(site, ast.Call):
                method = getattr(site.func, "attr", None)
                is_own = is_direct and counts[end] < 2 and method in self._methods(event)
                event = replace(event, call=calls[site], method=method if is_own else None)
            else:
                event = replace(event, method="[]")
            events.append(event)
        statement.events += events
        if not statement.is_simple:
            statement.events = [replace(e, call=None, method=None) for e in statement.events]

    def _methods(self, event: Event) -> tuple[str, ...]:
        if event.kind != "added":
            return (
                ()
                if event.value == "inside" and event.kind == "changed"
                else _METHODS.get(event.kind, ())
            )
        node = self._graph.nodes.get(event.key)
        return () if node is None else ("then", "add") if node.ports else (node.verb,)

    def _name_nodes(self) -> None:
        statement = self._statement
        for name, is_once in statement.stores.items():
            value = self._shell.user_ns.get(name)
            statement.wires.pop(name, None)
            if type(value) is not Output or value.graph is not self._graph:
                continue
            if (wire := value.wire).node in self._graph.nodes:
                statement.wires[name] = wire
                if is_once and wire == Wire(wire.node) and name != "_":
                    self._naming.bind(name, wire.node)
                    statement.events.append(Event("bound", wire.node, name))


def _end(frame: FrameType) -> tuple[int, int] | None:
    """Give where the expression ends that a frame is working out."""
    _, line, _, column = next(islice(frame.f_code.co_positions(), frame.f_lasti // 2, None))
    return None if line is None or column is None else (line, column)


def _is_lookup(part: Any) -> bool:
    is_subscript = isinstance(part, ast.Subscript) and isinstance(part.slice, ast.Constant)
    return is_subscript and getattr(part.value, "id", None) == "flow"


def renumbered(statements: list[Statement], ids: dict[int, int]) -> None:
    """Let what was noted speak of the ids that the nodes have in the end."""

    def wire(old: Any) -> Any:
        return replace(old, node=ids.get(old.node, old.node)) if isinstance(old, Wire) else old

    def event(old: Event) -> Event:
        if old.kind in ("param", "output"):
            return replace(old, value=wire(old.value))
        value = (old.value[0], wire(old.value[1])) if old.kind == "found" else old.value
        return replace(old, key=ids.get(old.key, old.key), value=value)

    for statement in statements:
        statement.events = list(map(event, statement.events))
        statement.wires = {name: wire(held) for name, held in statement.wires.items()}
