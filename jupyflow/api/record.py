"""What each statement of a %%workflow cell did to its graph, as it was seen to run."""

import ast
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from jupyflow.graph.arguments import Wire
from jupyflow.graph.graph import Graph

LINE = re.compile(r"[^\r\n]*(?:\r\n|\r|\n)|[^\r\n]+")  # as Python counts lines
_OWN_SCOPES = (ast.Lambda, ast.ListComp, ast.SetComp, ast.DictComp, ast.GeneratorExp)
_DEFINITIONS = (ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef)


@dataclass(frozen=True)
class Event:
    """One thing that code did.

    | kind      | key       | value                              |
    |-----------|-----------|------------------------------------|
    | `added`   | node's id | the stem of its name               |
    | `changed` | node's id | None                               |
    | `named`   | node's id | its name, and first name or None   |
    | `found`   | node's id | the name looked up, and the `Wire` |
    | `removed` | node's id | None                               |
    | `bound`   | node's id | the variable                       |
    | `param`   | its name  | the default, or `ABSENT`           |
    | `output`  | its name  | the `Wire`, or None                |
    """

    kind: str
    key: Any
    value: Any = None
    call: int | None = None  # the call that did it, counting the statement's in the order they end
    method: str | None = None  # the method, if the statement itself calls it, and only once


@dataclass
class Statement:
    """Whole lines of a cell: one top-level statement, or the comments between two."""

    text: str
    trees: list[ast.stmt]
    events: list[Event] = field(default_factory=list)
    wires: dict[str, Wire] = field(default_factory=dict)  # the outputs that it put in variables
    opaque: bool = False  # whether it has IPython's own syntax, or acts where no call can be seen

    @cached_property
    def calls(self) -> list[ast.Call]:
        calls = [n for tree in self.trees for n in ast.walk(tree) if isinstance(n, ast.Call)]
        return sorted(calls, key=end_of)

    @cached_property
    def is_simple(self) -> bool:
        """Tell whether it is one assignment or expression."""
        if self.opaque or len(self.trees) != 1:
            return False
        is_plain = isinstance(self.trees[0], ast.Assign | ast.AnnAssign | ast.Expr)
        return is_plain and not any(isinstance(n, ast.NamedExpr) for n in ast.walk(self.trees[0]))

    @cached_property
    def conditional(self) -> set[ast.AST]:
        """The parts that may run later, never or several times, or see other variables."""
        kinds = (*_OWN_SCOPES, ast.IfExp, ast.BoolOp, ast.JoinedStr)
        tops = [n for tree in self.trees for n in ast.walk(tree) if isinstance(n, kinds)]
        return {part for top in tops for part in ast.walk(top)}

    @cached_property
    def loads(self) -> set[str]:
        nodes = [n for tree in self.trees for n in ast.walk(tree) if isinstance(n, ast.Name)]
        return {node.id for node in nodes if not isinstance(node.ctx, ast.Store)}

    @cached_property
    def stores(self) -> dict[str, bool]:
        """The variables that it may bind, and for each whether that is outside any loop."""
        return dict(pair for tree in self.trees for pair in _stores(tree, True))


def end_of(node: Any) -> tuple[int, int]:
    return node.end_lineno or 0, node.end_col_offset or 0


def _stores(node: ast.AST, once: bool) -> Iterator[tuple[str, bool]]:
    stack = [(node, once)]
    while stack:
        node, once = stack.pop()
        if isinstance(node, ast.Name) and not isinstance(node.ctx, ast.Load):
            yield node.id, once
        elif isinstance(node, ast.alias):
            yield node.asname or node.name.partition(".")[0], False
        elif isinstance(node, _DEFINITIONS):
            yield node.name, False
        elif not isinstance(node, _OWN_SCOPES):
            once = once and not isinstance(node, ast.For | ast.While)
            stack += [(child, once) for child in reversed(list(ast.iter_child_nodes(node)))]


def statements_of(text: str, tree: ast.Module, opaque: bool) -> list[Statement]:
    """Cut a cell's text into statements. Together they are the text."""
    lines, done = LINE.findall(text), 0
    found: list[Statement] = []
    for node in tree.body:
        first = min(n.lineno for n in (node, *getattr(node, "decorator_list", ()))) - 1
        if first > done:
            found.append(Statement("".join(lines[done:first]), []))
        if first >= done:  # else it follows a semicolon
            found.append(Statement("", [], opaque=opaque))
        found[-1].trees.append(node)
        found[-1].text += "".join(lines[max(first, done) : node.end_lineno])
        done = node.end_lineno or done
    return found + [Statement("".join(lines[done:]), [])] * (done < len(lines))


@dataclass(frozen=True)
class Record:
    """A cell as it last ran."""

    id: str | None  # what its front end calls it
    header: str  # the line with %%workflow
    statements: list[Statement]
    graph: Graph  # what it built
    live: Graph  # the workflow's own, which the variables refer to
    namespace: dict[str, Any]

    @property
    def text(self) -> str:
        return self.header + "".join(statement.text for statement in self.statements)
