"""Finding the relative paths in a piece of code, which tie it to one working folder.

Code is never rewritten on this evidence. It only decides in which folder the code runs.
"""

import ast
import os
import re
from collections.abc import Iterable
from pathlib import Path

from jupyflow.formats.python.scopes import chain_of
from jupyflow.graph.paths import might_be_path

_OPENER = re.compile(
    r"(.*\.)?(open\w*|Path|(im)?(read|save|load)\w*|imwrite|to_\w+|listdir|scandir|walk|makedirs)"
    r"|(glob\.)?i?glob|os\.path\.\w+"
)
_FILE_NAME = re.compile(r"\S*\.[A-Za-z]\w{0,7}")


class FileNames:
    """The texts in some code that may be relative paths.

    >>> FileNames([ast.parse("open(f'logs/{well}.txt')")]).found_in(Path())
    'logs/{}.txt'
    >>> FileNames([ast.parse("open(folder / 'a.txt'); line.split('.')")]).found_in(Path())
    """

    def __init__(self, trees: Iterable[ast.AST]) -> None:
        nodes = [node for tree in trees for node in ast.walk(tree)]
        opened = [_text(n.args[0]) for n in nodes if isinstance(n, ast.Call) and _opens(n)]
        # A docstring is no path, and what is joined to a folder starts there.
        apart = {node.value for node in nodes if isinstance(node, ast.Expr)}
        apart |= {node.right for node in nodes if isinstance(node, ast.BinOp)}
        texts = [_text(node) for node in nodes if node not in apart]
        # A bare word counts only where a folder's name would stand.
        words = [_text(node.value) for node in nodes if isinstance(node, ast.Assign)]
        words += [_text(d) for n in nodes if isinstance(n, ast.arguments) for d in n.defaults]
        maybe = [*opened, *words, *(text for text in texts if "." in text or "/" in text)]
        self._sure = [text for text in opened if _is_relative(text) and _FILE_NAME.fullmatch(text)]
        self._maybe = list(filter(_is_relative, dict.fromkeys(maybe)))

    def found_in(self, *folders: Path) -> str | None:
        """Give one that is plainly opened, or whose first part is in one of some folders."""
        there = (
            text
            for text in self._maybe
            if any(os.path.exists(folder / text.partition("/")[0]) for folder in folders)
        )
        return self._sure[0] if self._sure else next(there, None)


def _opens(call: ast.Call) -> bool:
    name = ast.unparse(call.func) if chain_of(call.func) else f".{getattr(call.func, 'attr', '')}"
    return bool(call.args and _OPENER.fullmatch(name))


def _text(node: ast.AST) -> str:
    """Give a literal text, with `{}` for each field. One that starts with a field is unknown."""
    if isinstance(node, ast.JoinedStr) and node.values and _text(node.values[0]):
        return "".join(_text(part) or "{}" for part in node.values)
    return node.value if isinstance(node, ast.Constant) and isinstance(node.value, str) else ""


def _is_relative(text: str) -> bool:
    is_placed = os.path.isabs(text) or text.startswith(("~", "/")) or "://" in text
    return might_be_path(text) and not is_placed
