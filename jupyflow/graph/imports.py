"""The user's modules that import statements would run, found and read without running any."""

import dis
import functools
import inspect
import re
import sys
from collections.abc import Iterator
from importlib.machinery import SOURCE_SUFFIXES
from pathlib import Path
from types import CodeType, FunctionType

from jupyflow.graph.bytecode import scan
from jupyflow.graph.code_memos import once_per_code
from jupyflow.graph.libraries import absolute_name
from jupyflow.graph.mentions import Mentions
from jupyflow.graph.origins import is_user_module, locate

_LOADS = ("LOAD_NAME", "LOAD_GLOBAL", "LOAD_ATTR", "LOAD_METHOD")
_COMPREHENSIONS = ("<listcomp>", "<dictcomp>", "<setcomp>", "<genexpr>")
# No step is charged with what an import reads, since only the first in a process would be.
_READS = re.compile(
    r"open|(im)?read(_.*)?|load(_.*|txt|mat)?|fromfile|genfromtxt|from_pretrained|environ|getenv"
    r"|r?glob|listdir|iterdir|exists|is_?file|__file__"
)


class Imports:
    """Those of one search so far."""

    def __init__(self, mentions: Mentions) -> None:
        self._mentions = mentions
        self.names: set[str] = set()
        self.unloaded: dict[str, Path] = {}

    def visit(self, name: str, taken: tuple[str, ...]) -> Iterator[object]:
        """Notes each module that a statement would run: packages above it, too.

        Yields the loaded modules that the others import, of which they may use anything.
        """
        if not is_user_module(name):
            self._mentions.note_module(name)
            return
        parts = name.split(".")
        above = [".".join(parts[:length]) for length in range(1, len(parts) + 1)]
        defined = getattr(sys.modules.get(name), "__dict__", {})
        below = [f"{name}.{each}" for each in taken if each not in defined]
        loaded_below = [f"{name}.{each}" for each in taken if f"{name}.{each}" in sys.modules]
        for each in (*above, *below, *loaded_below):
            if each in sys.modules:
                self.names.add(each)
                self._mentions.note_module(each)
            elif each not in self.unloaded and (spec := locate(each)) is not None:
                self.names.add(each)
                if spec.origin is not None:
                    yield from self._read(each, Path(spec.origin))

    def _read(self, name: str, file: Path) -> Iterator[object]:
        """Reads a module that is not loaded, and may not be run, for what it names."""
        self.unloaded[name], mentions = file, self._mentions
        code = compile_file(file)
        if code is None:
            return
        if any(map(_READS.fullmatch, _used_on_import(code))):
            mentions.doubt = mentions.doubt or (
                f"imports `{name}`, which may read files as it loads; import it beforehand"
            )
        found = scan(code)
        mentions.paths.update(dict.fromkeys(found.paths))
        package = name if file.stem == "__init__" else name.rpartition(".")[0]
        stand_in = FunctionType(code, {"__name__": name, "__package__": package})
        imports = [(absolute_name(module, stand_in), taken) for module, taken in found.imports]
        for module, taken in imports:
            yield from self.visit(module, taken)
            if is_user_module(module):
                yield sys.modules.get(module)
        for use in found.uses:
            mentions.note_name(f"builtins.{use.name}")
            # Its globals are not bound yet, so a name is tried against each library it imports.
            for module, taken in imports:
                if not is_user_module(module):
                    rest = (use.name, *use.attributes) if use.name in taken else use.attributes
                    mentions.note_name(".".join((module, *rest)))


@once_per_code
def _used_on_import(module: CodeType) -> set[str]:
    """The names that a module's top level loads, with all in the definitions that it names."""
    bodies, waiting, used = [module], list[CodeType](), set(_COMPREHENSIONS)
    for body in bodies:  # those of classes run too
        used.update(each.argval for each in dis.get_instructions(body) if each.opname in _LOADS)
        for inner in body.co_consts:
            if isinstance(inner, CodeType):
                (waiting if inner.co_flags & inspect.CO_OPTIMIZED else bodies).append(inner)
    while called := [each for each in waiting if each.co_name in used]:
        waiting = [each for each in waiting if each not in called]
        used = used.union(*(scan(each).names for each in called))
    return used


def compile_file(file: Path) -> CodeType | None:
    """The code in a module's file; None if it is not Python source that compiles."""
    if file.suffix not in SOURCE_SUFFIXES:
        return None
    try:
        return _compile(file.read_bytes())
    except (OSError, SyntaxError, ValueError):
        return None


@functools.lru_cache(maxsize=256)
def _compile(source: bytes) -> CodeType:
    return compile(source, "<module>", "exec", dont_inherit=True)
