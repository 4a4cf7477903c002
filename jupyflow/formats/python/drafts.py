"""Changing parts of a statement's text, and leaving its comments and layout as they are."""

import ast
import contextlib
from typing import Any

from jupyflow.formats.python.scopes import DEFINITIONS


class Draft:
    """A statement's text and tree, and the changes that are to be made."""

    def __init__(self, text: str) -> None:
        self.text = text
        self.tree = ast.parse(text).body[0]
        self._changes: dict[ast.AST, str] = {}
        self._name: str | None = None

    def replace(self, node: ast.AST, text: str) -> None:
        self._changes[node] = text

    def rename(self, name: str) -> None:
        """Give the function or class that it defines another name."""
        self._name = name if name != getattr(self.tree, "name", name) else None

    def replaced(self) -> set[ast.AST]:
        """Give every node that has gone, as it was replaced or lay in one that was."""
        return {part for node in self._changes for part in ast.walk(node)}

    def finished(self) -> str:
        if not self._changes and self._name is None:
            return self.text
        spliced = self._spliced()
        wanted: Any = _Replacer(self._changes).visit(self.tree)
        wanted.name = self._name or getattr(wanted, "name", None)
        # Before Python 3.12, the positions of what is inside an f-string may be off.
        with contextlib.suppress(SyntaxError, UnicodeDecodeError):
            if ast.dump(ast.parse(spliced).body[0]) == ast.dump(wanted):
                return spliced.decode()
        return ast.unparse(wanted)

    def _spliced(self) -> bytes:
        data, starts = self.text.encode(), [0, 0]
        for line in data.splitlines(keepends=True):
            starts.append(starts[-1] + len(line))
        spans = [
            (starts[n.lineno] + n.col_offset, starts[n.end_lineno] + n.end_col_offset, text)  # type: ignore[attr-defined]
            for n, text in self._changes.items()
        ]
        if self._name is not None:
            assert isinstance(self.tree, DEFINITIONS)
            keyword = b"class" if isinstance(self.tree, ast.ClassDef) else b"def"
            after = data.index(keyword, starts[self.tree.lineno]) + len(keyword)
            at = data.find(old := self.tree.name.encode(), after)
            spans.append((at, at + len(old), self._name))
        for start, end, text in sorted(spans, reverse=True):
            data = data[:start] + text.encode() + data[end:]
        return data


class _Replacer(ast.NodeTransformer):
    def __init__(self, changes: dict[ast.AST, str]) -> None:
        self.changes = changes

    def visit(self, node: ast.AST) -> ast.AST:
        if node not in self.changes:
            return self.generic_visit(node)
        if isinstance(node, ast.stmt):
            return ast.parse(self.changes[node]).body[0]
        new = ast.parse(self.changes[node], mode="eval").body
        if hasattr(node, "ctx") and hasattr(new, "ctx"):
            new.ctx = node.ctx
        return new
