"""Finding the text of a function or class, in the cell or file that it was loaded from."""

import ast
import contextlib
import functools
import inspect
import linecache
import sys
import warnings
from collections.abc import Iterator
from dataclasses import dataclass
from types import CodeType, FunctionType
from typing import Any

from jupyflow.formats.python.scopes import FUNCTIONS, bound_by
from jupyflow.graph.wrappers import unwrap


class Unspellable(Exception):
    """Something that cannot be written as Python text. The message names it."""


@dataclass(frozen=True)
class Found:
    """A definition in a file or cell."""

    lines: list[str]
    node: Any

    def text(self, decorated: bool = True) -> str:
        """Give it as a statement of its own, with its comments where they can be kept."""
        node = self.node
        if isinstance(node, ast.Lambda):
            line = self.lines[node.lineno - 1].encode()
            one = node.lineno == node.end_lineno
            return (
                line[node.col_offset : node.end_col_offset].decode() if one else ast.unparse(node)
            )
        start = _first_line(node) if decorated else node.lineno
        lines = [line.rstrip("\r\n") for line in self.lines[start - 1 : node.end_lineno]]
        indent, kept = self.lines[node.lineno - 1][: node.col_offset], _inside_texts(node)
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

    def __init__(self, lines: list[str]) -> None:
        self.lines = lines
        self.functions: dict[int, list[Any]] = {}
        self.classes: dict[str, list[ast.ClassDef]] = {}
        self.codes: dict[int, list[CodeType]] = {}
        with warnings.catch_warnings(action="ignore"), contextlib.suppress(SyntaxError, ValueError):
            tree = ast.parse("".join(lines))
            for node in ast.walk(tree):
                if isinstance(node, FUNCTIONS):
                    self.functions.setdefault(_first_line(node), []).append(node)
                elif isinstance(node, ast.ClassDef):
                    self.classes.setdefault(node.name, []).append(node)
            flags = ast.PyCF_ALLOW_TOP_LEVEL_AWAIT
            for code in _codes_in(compile(tree, "<source>", "exec", flags, dont_inherit=True)):
                self.codes.setdefault(code.co_firstlineno, []).append(code)

    def holds(self, code: CodeType) -> bool:
        """Tell whether this text is what the code was compiled from, and no later version."""
        return any(_gist(each) == _gist(code) for each in self.codes.get(code.co_firstlineno, ()))


def _codes_in(code: CodeType) -> Iterator[CodeType]:
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _codes_in(constant)


def _gist(code: CodeType) -> list[Any]:
    """Give what an edit changes. Instructions depend also on what else was compiled with them."""
    import dis

    telling = ("BINARY", "COMPARE", "UNARY", "CONTAINS", "IS_OP", "LOAD_FAST", "STORE", "POP_JUMP")
    return [
        (
            each.co_name,
            each.co_names,
            each.co_varnames,
            [
                (step.opname, step.arg if "JUMP" not in step.opname else None)
                if step.opname.startswith(telling)
                else _constant(step.argval)
                for step in dis.get_instructions(each)
                if step.opname.startswith(telling) or step.opcode in dis.hasconst
            ],
        )
        for each in _codes_in(code)
    ]


def _constant(value: Any) -> Any:
    if isinstance(value, CodeType):
        return None
    return value if isinstance(value, frozenset) else repr(value)


@functools.lru_cache(maxsize=64)
def _parsed(lines: tuple[str, ...]) -> _File:
    return _File(list(lines))


class Sources:
    """Finds definitions, and reads each text once."""

    def __init__(self) -> None:
        self._files: dict[str, _File] = {}
        self._found: dict[tuple[str, CodeType], Found] = {}

    def _file(self, name: str, namespace: dict[str, Any] | None = None) -> _File:
        if name not in self._files:
            self._files[name] = _parsed(tuple(linecache.getlines(name, namespace)))
        return self._files[name]

    def of_function(self, func: FunctionType) -> Found:
        code = func.__code__
        if (key := (code.co_filename, code)) not in self._found:
            self._found[key] = self._search(func)
        return self._found[key]

    def _search(self, func: FunctionType) -> Found:
        code = func.__code__
        file = self._file(code.co_filename, func.__globals__)
        if file.lines and not _is_as_loaded(file, func):
            linecache.checkcache(code.co_filename)  # the module may have been loaded again
            del self._files[code.co_filename]
            file = self._file(code.co_filename, func.__globals__)
            if not _is_as_loaded(file, func):
                raise Unspellable(
                    f"the function {func.__name__!r}, as its file has changed since it was imported"
                )
        nodes = file.functions.get(code.co_firstlineno, [])
        nodes = [node for node in nodes if getattr(node, "name", "<lambda>") == code.co_name]
        if len(nodes) > 1:
            nodes = sorted((node for node in nodes if _spans(node, code)), key=_width)
        if not nodes:
            raise Unspellable(f"the function {func.__name__!r}, whose source is not to be found")
        return Found(file.lines, nodes[0])

    def of_class(self, cls: type) -> Found:
        name = cls.__qualname__.rpartition(".")[2]
        for method in methods_of(cls):
            code = method.__code__
            if code.co_qualname == f"{cls.__qualname__}.{code.co_name}":
                with contextlib.suppress(Unspellable):
                    self.of_function(method)
                file = self._file(code.co_filename)
                for node in file.classes.get(name, ()):
                    if node.lineno <= code.co_firstlineno <= (node.end_lineno or 0):
                        for each in methods_of(cls):
                            if each.__code__.co_filename == code.co_filename:
                                self.of_function(each)
                        return Found(file.lines, node)
        for place in _places_of(cls):
            file = self._file(place)
            for node in reversed(file.classes.get(name, ())):
                if _could_be(node, cls):
                    return Found(file.lines, node)
        raise Unspellable(f"the class {cls.__name__!r}, whose source is not to be found")


def _is_as_loaded(file: _File, func: FunctionType) -> bool:
    # pytest compiles other code than a test module's text says.
    return file.holds(func.__code__) or "@pytest_ar" in func.__code__.co_names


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


def methods_of(cls: type) -> Iterator[FunctionType]:
    """Give the functions of a class's own body, from inside their decorators too."""
    for member in vars(cls).values():
        for inner in unwrap(member) or (member,):
            if isinstance(inner, FunctionType) and isinstance(
                raw := inspect.unwrap(inner), FunctionType
            ):
                yield raw


def _places_of(cls: type) -> Iterator[str]:
    """List the texts that a class with no methods may be in: its file, or cells, newest first."""
    if isinstance(file := getattr(sys.modules.get(cls.__module__), "__file__", None), str):
        yield file
    for name, entry in reversed(list(linecache.cache.items())):
        is_cell = len(entry) == 4 and entry[1] is None
        if is_cell and any(cls.__name__ in line and "class" in line for line in entry[2]):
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
