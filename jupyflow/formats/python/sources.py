"""Finding the text of a function or class, in the cell or file that it was loaded from."""

import ast
import contextlib
import dis
import functools
import inspect
import io
import itertools
import linecache
import sys
import tokenize
import warnings
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from types import CodeType, FunctionType
from typing import Any

from jupyflow.formats.python.scopes import FUNCTIONS, bound_by
from jupyflow.graph.wrappers import unwrap

_NAMING = {*dis.hasconst, *dis.hasname, *dis.haslocal, *dis.hasfree}
_TELLING = ("BINARY", "COMPARE", "CONTAINS", "IS_OP", "POP_JUMP", "UNARY")
_NO_SOURCE = "whose source is not to be found"

keepers: list[Callable[[], Iterable[str]]] = []
"""Each gives texts that may have run under no file's name, as the body of `%%time` does."""


class Unspellable(Exception):
    """Something that cannot be written as Python text. The message names it."""


@dataclass(frozen=True)
class Found:
    """A definition in a file or cell."""

    file: "_File"
    node: Any

    def text(self, decorated: bool = True) -> str:
        """Give it as a statement of its own, with its comments where they can be kept."""
        node, source = self.node, self.file.lines
        if isinstance(node, ast.Lambda):
            data = source[node.lineno - 1].encode()
            one = node.lineno == node.end_lineno
            return (
                data[node.col_offset : node.end_col_offset].decode() if one else ast.unparse(node)
            )
        start = _first_line(node) if decorated else node.lineno
        lines = [line.rstrip("\r\n") for line in source[start - 1 : node.end_lineno]]
        indent, kept = source[node.lineno - 1][: node.col_offset], _inside_texts(node)
        for i, line in enumerate(lines):
            if start + i not in kept:
                lines[i] = line.removeprefix(indent)
        return "\n".join(lines)


def _first_line(node: Any) -> int:
    return int(min(each.lineno for each in (node, *getattr(node, "decorator_list", ()))))


def _inside_texts(node: ast.AST) -> set[int]:
    """Give the lines whose indent is part of a value. A docstring's is not."""
    docs = {each.value for each in ast.walk(node) if isinstance(each, ast.Expr)}
    return {
        line
        for each in ast.walk(node)
        if isinstance(each, ast.Constant | ast.JoinedStr) and each not in docs
        for line in range(each.lineno + 1, (each.end_lineno or 0) + 1)
    }


class _File:
    """The definitions in one text."""

    def __init__(self, text: str) -> None:
        self.lines = io.StringIO(text, newline=None).readlines()
        self.functions: dict[int, list[Any]] = {}
        self.classes: dict[str, list[ast.ClassDef]] = {}
        self.codes: dict[str | int, list[CodeType]] = {}  # by name, and by line
        with warnings.catch_warnings(action="ignore"), contextlib.suppress(SyntaxError, ValueError):
            tree = ast.parse(text)
            for node in ast.walk(tree):
                if isinstance(node, FUNCTIONS):
                    self.functions.setdefault(_first_line(node), []).append(node)
                elif isinstance(node, ast.ClassDef):
                    self.classes.setdefault(node.name, []).append(node)
            flags = ast.PyCF_ALLOW_TOP_LEVEL_AWAIT
            for code in _codes_in(compile(tree, "<source>", "exec", flags, dont_inherit=True)):
                self.codes.setdefault(code.co_qualname, []).append(code)
                self.codes.setdefault(code.co_firstlineno, []).append(code)

    def at_place_of(self, code: CodeType) -> Found | None:
        nodes = self.functions.get(code.co_firstlineno, [])
        nodes = [node for node in nodes if getattr(node, "name", "<lambda>") == code.co_name]
        if len(nodes) > 1:
            nodes = sorted((node for node in nodes if _spans(node, code)), key=_width)
        return Found(self, nodes[0]) if nodes else None

    def that_gives(self, code: CodeType) -> Found | None:
        """Find a definition that compiles to this code, on whatever line it is now."""
        keys, gist = (code.co_firstlineno, code.co_qualname), _gist(code)
        known = (each for key in keys for each in self.codes.get(key, ()))
        twin = next((each for each in known if _gist(each) == gist), None)
        return None if twin is None else self.at_place_of(twin)


def _codes_in(code: CodeType) -> Iterator[CodeType]:
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _codes_in(constant)


def _gist(code: CodeType) -> list[Any]:
    """Give what an edit changes. Instructions depend also on what else was compiled with them."""
    found: list[Any] = []
    for each in _codes_in(code):
        found += [each.co_name, each.co_varnames]
        for step in dis.get_instructions(each):
            if step.opcode in _NAMING:
                value = None if isinstance(step.argval, CodeType) else step.argval
                found.append(value if isinstance(value, frozenset) else repr(value))
            elif step.opname.startswith(_TELLING):
                found.append((step.opname, None if "JUMP" in step.opname else step.arg))
    return found


_parsed = functools.lru_cache(maxsize=256)(_File)


class Sources:
    """Finds definitions, and reads each text once."""

    def __init__(self) -> None:
        self._files: dict[str, _File] = {}
        self._found: dict[tuple[str, CodeType], Found | None] = {}

    def _file(self, name: str, namespace: dict[str, Any] | None = None) -> _File:
        if name not in self._files:
            self._files[name] = _parsed("".join(linecache.getlines(name, namespace)))
        return self._files[name]

    def of_function(self, func: FunctionType) -> Found:
        code = func.__code__
        if (key := (code.co_filename, code)) not in self._found:
            self._found[key] = next(filter(None, self._search(func)), None)
        if (found := self._found[key]) is not None:
            return found
        is_changed = self._file(code.co_filename).lines
        why = "as its file has changed since it was imported" * bool(is_changed)
        raise Unspellable(f"the function {func.__name__!r}, {why or _NO_SOURCE}")

    def _search(self, func: FunctionType) -> Iterator[Found | None]:
        code = func.__code__
        file = self._file(code.co_filename, func.__globals__)
        # A cell never changes. An import hook, such as pytest's, compiles other code than it says.
        is_rewritten = any(name.startswith("@") for name in code.co_names)
        if _is_cell(linecache.cache.get(code.co_filename, ())) or is_rewritten:
            yield file.at_place_of(code)
        yield file.that_gives(code)
        if isinstance(path := func.__globals__.get("__file__"), str):
            with contextlib.suppress(OSError, SyntaxError, ValueError), tokenize.open(path) as now:
                yield _parsed(now.read()).that_gives(code)
        yield from (each.that_gives(code) for each in _nameless(code.co_name.strip("<>")))

    def of_class(self, cls: type) -> Found:
        name, methods = cls.__qualname__.rpartition(".")[2], methods_of(cls)
        for found in list(map(self.of_function, methods)):
            for node in reversed(found.file.classes.get(name, ())):
                if node.lineno <= found.node.lineno <= (node.end_lineno or 0):
                    return Found(found.file, node)
        for file in itertools.chain(map(self._file, _places_of(cls)), _nameless(name)):
            for node in reversed(file.classes.get(name, ())):
                if _could_be(node, cls):
                    return Found(file, node)
        raise Unspellable(f"the class {cls.__name__!r}, {_NO_SOURCE}")


def _is_cell(entry: Any) -> bool:
    return len(entry) == 4 and entry[1] is None


def _nameless(word: str) -> Iterator[_File]:
    """Give the texts with a word in them that may have run under no file's name, newest first."""
    given = sys.orig_argv[sys.orig_argv.index("-c") + 1 :][:1] if "-c" in sys.orig_argv else []
    texts = [*given, *(text for keeper in keepers for text in keeper())]
    return (_parsed(text) for text in reversed(texts) if word in text)


def _spans(node: Any, code: CodeType) -> bool:
    """Tell whether all instructions of a lambda lie in the body of this one."""
    body = node.body
    return isinstance(body, ast.expr) and all(
        (body.lineno, body.col_offset) <= (line, start)
        and (last, end) <= (body.end_lineno, body.end_col_offset)
        for line, last, start, end in code.co_positions()
        if line and last and start is not None and end
    )


def _width(node: Any) -> tuple[int, int]:
    return node.end_lineno - node.lineno, node.end_col_offset - node.col_offset


def methods_of(cls: type) -> list[FunctionType]:
    """Give the functions of a class's own body, from inside their decorators too."""
    inner = (part for member in vars(cls).values() for part in unwrap(member) or (member,))
    functions = (inspect.unwrap(each) for each in inner if isinstance(each, FunctionType))
    return [
        each
        for each in functions
        if isinstance(each, FunctionType)
        and each.__code__.co_qualname == f"{cls.__qualname__}.{each.__code__.co_name}"
        and not each.__code__.co_name.startswith("__annotate")
    ]


def _places_of(cls: type) -> Iterator[str]:
    """List the texts that a class with no methods may be in: its file, or cells, newest first."""
    if isinstance(file := getattr(sys.modules.get(cls.__module__), "__file__", None), str):
        yield file
    for name, entry in reversed(list(linecache.cache.items())):
        if _is_cell(entry) and any(
            cls.__name__ in line and "class" in line for line in linecache.getlines(name)
        ):
            yield name


def _could_be(node: ast.ClassDef, cls: type) -> bool:
    """Compare the names in a class's text with those that it has."""
    annotated = list(inspect.get_annotations(cls))
    fields = [each.target for each in node.body if isinstance(each, ast.AnnAssign)]
    has = {*vars(cls), *annotated, *getattr(cls, "__members__", ())}
    public = {name for name in bound_by(node.body) if not name.startswith("_")}
    return (
        set(annotated) >= {getattr(field, "id", None) for field in fields}
        and (issubclass(cls, dict) or annotated == [getattr(field, "id", None) for field in fields])
        and has >= public >= set(getattr(cls, "__members__", ()))
    )
