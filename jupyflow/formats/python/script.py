"""The source that a workflow file holds: read without being run, and run only as far as needed."""

import ast
import builtins
import functools
import linecache
import threading
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import xxhash

from jupyflow.formats.python.preamble import Import, in_order
from jupyflow.formats.python.scopes import DEFINITIONS, bound_by, outside


@dataclass(frozen=True, eq=False)
class Statement:
    """One statement at the top level, or one name of an import."""

    place: int
    tree: ast.stmt
    text: str  # with the comments just above it
    needs: tuple[str, ...]
    imported: Import | None = None


class Script:
    """Statements, found by the names that they bind or complete. Making one runs nothing."""

    def __init__(
        self, text: str = "", folder: Path | None = None, home: Path | None = None
    ) -> None:
        """`folder` is that of its file, and `home` the one at which its relative paths start."""
        self.text, self.folder, self.home = text, folder, home
        self.by_name: dict[str, list[Statement]] = {}
        self.loose: list[Statement] = []  # those that concern no name, and always run
        self.namespace: dict[str, Any] = {"__name__": "__main__", "__builtins__": builtins}
        self._ran: set[Statement] = set()
        self._lock = threading.RLock()
        statements = _statements(text)
        for statement in statements:
            for name in sorted(bound_by([statement.tree])):
                self.by_name.setdefault(name, []).append(statement)
        for statement in statements:
            if not bound_by([statement.tree]):
                # `f.calls = 0` belongs to `f`, and `matplotlib.use("agg")` to `matplotlib`.
                known = (self.by_name[name] for name in statement.needs if name in self.by_name)
                owner = next(known, self.loose)
                owner.append(statement)
                owner.sort(key=lambda each: each.place)

    def __reduce__(self) -> tuple[Any, ...]:
        return Script, (self.text, self.folder, self.home)

    def dotted(self, name: str) -> str | None:
        """Give what a name imports, if that is all there is to it."""
        found = self.by_name.get(name, ())
        return found[0].imported.dotted if len(found) == 1 and found[0].imported else None

    def needed(self, names: Iterable[str]) -> list[Statement]:
        """List the statements that some names depend on, in the order of the text."""

        def needs(name: str) -> list[str]:
            return [need for each in self.by_name.get(name, ()) for need in each.needs]

        roots = [*names, *(need for each in self.loose for need in each.needs)]
        found = {each for name in in_order(roots, needs) for each in self.by_name.get(name, ())}
        return sorted({*found, *self.loose}, key=lambda each: each.place)

    @functools.cached_property
    def file(self) -> str:
        return _remembered(self.text)

    def run(self, statements: Iterable[Statement]) -> None:
        """Run those of some statements that have not run yet."""
        with self._lock:
            for statement in statements:
                if statement not in self._ran:
                    module = ast.Module([statement.tree], [])
                    exec(compile(module, self.file, "exec", dont_inherit=True), self.namespace)
                    self._ran.add(statement)

    def supply(self, name: str, value: Any) -> None:
        """Bind a name to something that exists, in place of running its statements."""
        with self._lock:
            if name not in self.namespace:
                self.namespace[name] = value
                self._ran.update(self.by_name[name])

    def evaluate(self, expression: str) -> Any:
        code = compile(expression, _remembered(expression), "eval", dont_inherit=True)
        return eval(code, self.namespace)


def _remembered(text: str) -> str:
    """Give a text a file name, under which tracebacks and a later save find its lines."""
    name = f"<workflow source {xxhash.xxh3_64_hexdigest(text.encode())[:8]}>"
    linecache.cache[name] = (len(text), None, [f"{line}\n" for line in text.split("\n")], name)
    return name


def _statements(text: str) -> list[Statement]:
    lines = text.split("\n")
    found: list[Statement] = []
    end = 0
    body = ast.parse(text).body
    for tree, following in zip(body, [*body[1:], None], strict=False):
        start = min(each.lineno for each in (tree, *getattr(tree, "decorator_list", ()))) - 1
        shares_line = start < end or (following and following.lineno == tree.end_lineno)
        while start > end and lines[start - 1].startswith("#"):
            start -= 1
        end = tree.end_lineno or tree.lineno
        if isinstance(tree, ast.Import | ast.ImportFrom):
            for alias in tree.names:
                one, what = _single(tree, alias)
                found.append(Statement(len(found), one, ast.unparse(one), (), what))
        else:
            own = ast.unparse(tree) if shares_line else "\n".join(lines[start:end])
            uses = dict.fromkeys(use.name for use in outside(tree).uses)
            found.append(Statement(len(found), tree, own, tuple(uses)))
    return found


def _single(tree: ast.Import | ast.ImportFrom, alias: ast.alias) -> tuple[ast.stmt, Import | None]:
    if isinstance(tree, ast.Import):
        is_plain = alias.asname or "." not in alias.name
        what = Import.of_module(alias.name) if is_plain else None
        return ast.copy_location(ast.Import([alias]), tree), what
    one = ast.copy_location(ast.ImportFrom(tree.module, [alias], tree.level), tree)
    if alias.name == "*" or tree.level or tree.module == "__future__":
        raise SyntaxError(
            "a workflow's source cannot import *, from . or from __future__",
            ("", tree.lineno, 1, ""),
        )
    return one, Import(tree.module or "", alias.name)


def definition_of(script: Script, name: str) -> Any:
    """Give the tree of the function or class that a name stands for, or None."""
    trees = (each.tree for each in script.by_name.get(name, ()))
    return next((tree for tree in trees if isinstance(tree, DEFINITIONS)), None)
