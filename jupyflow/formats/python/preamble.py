"""What comes before the code that builds a workflow: imports and definitions, and their names."""

import ast
import builtins
import keyword
import re
import sys
import unicodedata
from collections.abc import Callable, Container, Hashable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from types import ModuleType
from typing import Any, TypeVar

from jupyflow.formats.python.layout import WIDTH
from jupyflow.formats.python.scopes import outside

T = TypeVar("T", bound=Hashable)
ALIASES = {
    "jupyflow": "jf",
    "matplotlib.pyplot": "plt",
    "numpy": "np",
    "pandas": "pd",
    "xarray": "xr",
}


@dataclass(frozen=True, order=True)
class Import:
    """`import module`, or `from module import attribute`."""

    module: str
    attribute: str = ""

    @property
    def dotted(self) -> str:
        return f"{self.module}.{self.attribute}" if self.attribute else self.module

    @staticmethod
    def of_module(name: str) -> "Import":
        parent, _, last = name.rpartition(".")
        return Import(parent, last) if parent and name not in ALIASES else Import(name)


class Preamble:
    """Gives each thing one name, and each name to one thing.

    `namespace` is where the code will run. What is there already needs no import or definition.
    """

    def __init__(self, namespace: Mapping[str, Any]) -> None:
        self.namespace = namespace
        self.names: dict[Hashable, str] = {}
        self.renamed: set[str] = set()  # definitions whose `__name__` will not be what it was
        self._imports: dict[str, Import] = {}
        self._statements: dict[str, list[str]] = {}
        self._joined: dict[str, list[str]] = {}
        self._taken = {"flow"}
        self._numbers: dict[str, int] = {}

    def is_free(self, name: str) -> bool:
        return not (
            name in self._taken
            or name in self.namespace
            or name in vars(builtins)
            or keyword.iskeyword(name)
        )

    def new_name(self, wanted: str, avoid: Container[str] = ()) -> str:
        """Take the name, with `_2` and so on if need be."""
        name = stem = identifier(wanted)
        while not self.is_free(name) or name in avoid:
            self._numbers[stem] = self._numbers.get(stem, 1) + 1
            name = f"{stem}_{self._numbers[stem]}"
        self._taken.add(name)
        return name

    def imported(self, what: Import, wanted: str | None = None) -> str:
        """Give the name of an import: the one wanted, or else the usual one."""
        if wanted is None and what in self.names:
            return self.names[what]
        name = wanted or ALIASES.get(what.dotted) or what.dotted.rpartition(".")[2]
        if self._imports.get(name) == what:
            return name
        if (what, name) not in self.names:
            held = self._holder(what)
            self.names[what, name] = given = held or self.new_name(name)
            if held is None:
                self._imports[given] = what
            self.names.setdefault(what, given)
        return self.names[what, name]

    def module(self, name: str) -> str:
        return self.imported(Import.of_module(name))

    def _holder(self, what: Import) -> str | None:
        found = sys.modules.get(what.module)
        if not self.namespace or not isinstance(found, ModuleType):
            return None
        wanted = vars(found).get(what.attribute, self) if what.attribute else found
        return next((n for n, v in self.namespace.items() if v is wanted and n[0] != "_"), None)

    def define(self, name: str, statements: Iterable[str]) -> None:
        """Add the statements that bind a name, and those that complete what it holds."""
        self._statements.setdefault(name, []).extend(statements)

    def join(self, name: str, others: Iterable[str]) -> None:
        """Note that the statements under other names bind this one too."""
        self._joined[name] = [other for other in others if other != name]
        self.define(name, ())

    @property
    def imports(self) -> list[str]:
        return [line for block in self.import_blocks() for line in block]

    def import_blocks(self) -> list[list[str]]:
        """Give the import statements: Python's own, then those of packages."""
        lines: dict[tuple[bool, bool, str, str], list[str]] = {}
        for name, what in sorted(self._imports.items(), key=lambda item: (item[1], item[0])):
            is_package = what.module.partition(".")[0] not in sys.stdlib_module_names
            own = what.attribute or what.module
            key = (is_package, bool(what.attribute), what.module, "" if what.attribute else name)
            lines.setdefault(key, []).append(own if own == name else f"{own} as {name}")
        blocks: dict[bool, list[str]] = {}
        for (is_package, is_from, module, _), names in sorted(lines.items()):
            start = f"from {module} import " if is_from else "import "
            line = start + ", ".join(names)
            if len(line) > WIDTH and is_from:
                line = start + "(\n" + "".join(f"    {name},\n" for name in names) + ")"
            blocks.setdefault(is_package, []).append(line)
        return list(blocks.values())

    @property
    def definitions(self) -> list[str]:
        """Give the other statements, each after those that must have run before it."""

        early: dict[str, list[str]] = {}
        used: dict[str, list[str]] = {}
        for name, statements in self._statements.items():
            uses = [use for text in statements for use in outside(ast.parse(text).body[0]).uses]
            uses = [use for use in uses if use.name in self._statements]
            early[name] = [*self._joined.get(name, ()), *(use.name for use in uses if use.early)]
            used[name] = [*self._joined.get(name, ()), *(use.name for use in uses)]
        # A statement may call a function, so that too comes after all it uses, but for cycles.
        names = list(in_order(used, used.__getitem__))
        constants = [name for name in names if not early[name] and self._is_constant(name)]
        names = list(in_order([*constants, *names], early.__getitem__))
        return [text for name in names for text in self._statements[name]]

    def _is_constant(self, name: str) -> bool:
        return all(re.match(rf"{name} = (?!lambda)", text) for text in self._statements[name])

    def text(self, body: str = "") -> str:
        """Give all of it and what follows, spaced as a formatter would."""
        parts = ["\n\n".join("\n".join(block) for block in self.import_blocks())]
        after_block, gap = False, "\n\n"
        for statement in self.definitions:
            is_block = bool(re.match(r"(#.*\n)*(@|def |class |async )", statement))
            parts += ["\n\n\n" if is_block or after_block else gap, statement]
            after_block, gap = is_block, "\n"
        return "".join([*parts, "\n\n\n" if after_block else "\n\n", body]).strip("\n")


def in_order(roots: Iterable[T], needs: Callable[[T], Iterable[T]]) -> Iterator[T]:
    """Give some things and all that they need, each after its needs unless they need it too."""
    seen: set[T] = set()
    stack = [(each, False) for each in reversed(list(roots))]
    while stack:
        each, ready = stack.pop()
        if ready:
            yield each
        elif each not in seen:
            seen.add(each)
            stack += [(each, True), *((need, False) for need in reversed(list(needs(each))))]


def identifier(text: str) -> str:
    """Make a variable's name of any text.

    >>> identifier("2nd pass/mean")
    'n2nd_pass_mean'
    """
    text = unicodedata.normalize("NFKC", text)
    if is_name(text):
        return text
    words = "".join(c if f"_{c}".isidentifier() else " " for c in text).split()
    name = "_".join(words)[:40] or "value"
    return name if name.isidentifier() else f"n{name}"


def is_name(text: object) -> bool:
    """Tell whether a text can be written as a keyword argument, and be read back the same."""
    return (
        isinstance(text, str)
        and text.isidentifier()
        and not keyword.iskeyword(text)
        and text != "__debug__"
        and unicodedata.is_normalized("NFKC", text)
    )
