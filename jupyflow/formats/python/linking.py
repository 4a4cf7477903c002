"""Giving each name that a statement takes from outside a definition, or an import.

A definition is made from the value that the name has now. All of them end up in one namespace, so
the variables of closures become globals, `helpers.smooth` becomes `smooth`, and one of two things
with the same name is renamed.
"""

import ast
import builtins
import collections
import contextlib
import dataclasses
import functools
import inspect
import os
import re
import sys
from collections.abc import Callable, Hashable, Mapping, Sequence
from types import FunctionType, ModuleType
from typing import TYPE_CHECKING, Any

from jupyflow.formats.python.drafts import Draft
from jupyflow.formats.python.layout import laid_out, quoted
from jupyflow.formats.python.preamble import Import
from jupyflow.formats.python.references import NOWHERE, is_installed
from jupyflow.formats.python.scopes import Use, chain_of, outside
from jupyflow.formats.python.script import Script, Statement
from jupyflow.formats.python.sources import Unspellable
from jupyflow.graph.origins import locate

if TYPE_CHECKING:
    from jupyflow.formats.python.dormant import Dormant
    from jupyflow.formats.python.values import Speller

# Packages that load a submodule when it is first used.
_SELF_LOADING = ("jupyflow", "numpy", "os", "pandas", "scipy", "skimage")
_SECRET = re.compile(r"(password|passwd|(api|secret)_?key|(access|api|auth)_?token|_secret)$", re.I)
_UNCHANGING = (int, float, complex, bool, str, bytes, tuple, frozenset, type(None))

# Gives the number of the first parts of a dotted name that are to be replaced, and their new text.
Renaming = Callable[[Use], tuple[int, str] | None]


@dataclasses.dataclass(frozen=True)
class Scope:
    """The variables that some code sees."""

    namespace: Mapping[str, Any]
    cells: Mapping[str, Any]

    @staticmethod
    def of(functions: Sequence[FunctionType], namespace: Mapping[str, Any]) -> "Scope":
        pairs = (zip(f.__code__.co_freevars, f.__closure__ or (), strict=True) for f in functions)
        return Scope(namespace, {name: cell for pair in pairs for name, cell in pair})

    def find(self, name: str) -> tuple[Hashable, Any]:
        """Give what identifies a variable, and its value."""
        if name not in self.cells:
            return (id(self.namespace), name), self.namespace.get(name, NOWHERE)
        with contextlib.suppress(ValueError):
            return id(self.cells[name]), self.cells[name].cell_contents
        return id(self.cells[name]), NOWHERE

    def value(self, node: ast.AST) -> Any:
        """Give what a dotted name leads to, without running any property."""
        first, *rest = chain_of(node) or (None,)
        if not isinstance(first, ast.Name):
            return NOWHERE
        found = self.find(first.id)[1]
        found = vars(builtins).get(first.id, NOWHERE) if found is NOWHERE else found
        for part in rest:
            assert isinstance(part, ast.Attribute)
            get = getattr if isinstance(found, ModuleType | type) else inspect.getattr_static
            found = get(found, part.attr, NOWHERE)
        return found


class Linker:
    """Adds to a speller's preamble what statements need."""

    def __init__(self, speller: "Speller") -> None:
        self._speller, self._preamble = speller, speller.preamble
        self._waiting: collections.deque[tuple[str, Callable[[], list[str]]]] = collections.deque()
        self._namespaces: dict[int, Mapping[str, Any]] = {}
        self._kept: list[Any] = []  # so that no id comes up twice

    def define(self, name: str, write: Callable[[], list[str]]) -> None:
        """Write the statements for a name: now or, if another's are being written, after those."""
        self._waiting.append((name, write))
        if len(self._waiting) > 1:
            return
        while self._waiting:
            name, write = self._waiting[0]
            try:
                with self._speller.afresh():
                    statements = write()
            except (Unspellable, RecursionError) as error:
                self._preamble.renamed.add(name)
                what = f"{name!r}, as it is nested too deeply"
                text = self._speller.placeholder(str(error) if type(error) is Unspellable else what)
                statements = [laid_out(f"{name} = {text}")]
            self._preamble.define(name, statements)
            self._waiting.popleft()

    def home_of(self, cls: type) -> Mapping[str, Any]:
        """Give the globals that a class was defined in, which it does not record."""
        module = getattr(sys.modules.get(cls.__module__), "__dict__", {})
        known = (module, *self._namespaces.values())
        return next((each for each in known if each.get(cls.__name__) is cls), module)

    def needs_module(self, name: str) -> None:
        self._speller.lack(f"the module {name!r}, which must be there to import")

    def linked(self, draft: Draft, scope: Scope) -> str:
        """Give the text of a statement of loaded code, and bring what it uses."""
        for node in ast.walk(draft.tree):
            if isinstance(node, ast.ImportFrom):
                self._check_import("." * node.level + (node.module or ""))
            elif isinstance(node, ast.Import):
                for alias in node.names:
                    self._check_import(alias.name)
        self._kept.append(scope)
        self._namespaces[id(scope.namespace)] = scope.namespace
        return self._renamed(draft, functools.partial(self._bring, scope))

    def _check_import(self, name: str) -> None:
        top = name.partition(".")[0]
        if not top or (not is_installed(top) and locate(top) is not None):
            self.needs_module(name)

    def _renamed(self, draft: Draft, renaming: Renaming) -> str:
        found, gone = outside(draft.tree), draft.replaced()
        names: dict[str, str] = {}
        for use in found.uses:
            if use.chain[0] in gone or (new := renaming(use)) is None or use.quoted:
                continue
            count, text = new
            is_changed = text != use.name or count > 1
            if is_changed and text.partition(".")[0] in found.own:
                text = self._alias(text, found.own)
            if count == 1:
                names[use.name] = text
            if is_changed:
                draft.replace(use.chain[count - 1], text)
        for node in found.declarations:
            declared = [names.get(name, name) for name in node.names]
            if declared != node.names or isinstance(node, ast.Nonlocal):
                draft.replace(node, f"global {', '.join(declared)}")
        return draft.finished()

    def _alias(self, text: str, avoid: set[str]) -> str:
        """Give a second name to something whose first one a local variable hides."""
        name = self._preamble.names.get(("alias", text))
        if name is None or name in avoid:
            name = self._preamble.names["alias", text] = self._preamble.new_name(text, avoid)
            self._preamble.define(name, [f"{name} = {text}"])
        return name

    def _bring(self, scope: Scope, use: Use) -> tuple[int, str] | None:
        variable, value = scope.find(use.name)
        if use.name.startswith("__") and use.name.endswith("__"):
            is_path = use.name == "__file__" and value is not NOWHERE
            return (1, self._variable(variable, value, "SOURCE_FILE")) if is_path else None
        if value is NOWHERE and use.name == "display":  # which IPython adds to the builtins
            value = vars(builtins).get(use.name, NOWHERE)
        if value is NOWHERE:
            return self._unbound(variable, use)
        count, name = 1, use.name
        for part in use.chain[1:]:
            assert isinstance(part, ast.Attribute)
            if not isinstance(value, ModuleType) or not _is_looked_into(value, part.attr):
                break
            variable, name = (id(vars(value)), part.attr), part.attr
            count, value = count + 1, vars(value)[part.attr]
        is_rebound = not isinstance(use.chain[count - 1].ctx, ast.Load)
        is_variable = is_rebound or variable in self._preamble.names
        text = None if is_variable else self._code(value, name)
        return count, text or self._variable(variable, value, name)

    def _unbound(self, variable: Hashable, use: Use) -> tuple[int, str] | None:
        """Keep a name for a variable that has no value yet, so that nothing else takes it."""
        if use.name in vars(builtins) or use.quoted:
            return None
        if use.early:
            raise Unspellable(f"a definition that uses {use.name!r}, which is gone")
        names = self._preamble.names
        if variable not in names:
            names[variable] = self._preamble.new_name(use.name)
        return 1, names[variable]

    def _code(self, value: Any, name: str) -> str | None:
        """Spell a module, function or class, under the user's name for it if it is imported."""
        if self._preamble.namespace.get(name, NOWHERE) is value:
            return name
        if isinstance(value, ModuleType):
            if not is_installed(value.__name__):
                self.needs_module(value.__name__)
            return self._preamble.imported(Import.of_module(value.__name__), name)
        if (found := self._speller.address(value)) is not None:
            if found[0] == "builtins" or "." in found[1]:
                return self._speller.member(*found)
            return self._preamble.imported(Import(*found), name)
        if not callable(value):
            return None
        return self._speller.name_of(value) or self._speller.user_code.spelt(value, name)

    def _variable(self, variable: Hashable, value: Any, wanted: str) -> str:
        names = self._preamble.names
        if variable not in names:
            name = first = names[variable] = self._preamble.new_name(wanted)
            if type(value) not in _UNCHANGING:
                first = names.setdefault(("object", id(value)), name)
            self._kept.append(value)

            def write() -> list[str]:
                role = f"the value of {wanted}"
                if type(value) is str and value and _SECRET.search(wanted):
                    self._speller.lack(
                        f"{role}, which is taken for a secret. It is read from the "
                        "environment variable of that name"
                    )
                    return [f"{name} = {self._speller.spelt(os.environ)}[{quoted(wanted)}]"]
                text = self._speller.text(value, role) if first == name else first
                return [laid_out(f"{name} = {text}")]

            self.define(name, write)
        return names[variable]

    def carried(self, dormant: "Dormant") -> str:
        """Spell text from a file, and take over the statements of that file which it needs."""
        for what in dormant.lacks:
            self._speller.lack(what)
        script = dormant.script
        if script.loose:
            self._take_over("", script, script.loose)
        return self._renamed(Draft(dormant.text), functools.partial(self._carry, script))

    def _carry(self, script: Script, use: Use) -> tuple[int, str] | None:
        if use.name not in script.by_name:
            return None
        names, statements = self._preamble.names, script.by_name[use.name]
        if (script, use.name) not in names:
            if (what := statements[0].imported) is not None:
                name, statements = self._preamble.imported(what, use.name), statements[1:]
            else:
                name = self._preamble.new_name(use.name)
            names[script, use.name] = name
            if name != use.name:
                self._preamble.renamed.add(name)
            self._take_over(name, script, statements)
        return 1, names[script, use.name]

    def _take_over(self, name: str, script: Script, statements: list[Statement]) -> None:
        names = self._preamble.names
        new = [statement for statement in statements if statement not in names]
        names.update(dict.fromkeys(new, name))

        def rewritten(statement: Statement) -> str:
            draft = Draft(statement.text)
            draft.rename(name)
            return self._renamed(draft, functools.partial(self._carry, script))

        # A statement such as `a, b = 1, 2` stands under one of its names; the other leads there.
        self._preamble.join(name, [names[statement] for statement in statements])
        if new:
            self.define(name, lambda: list(map(rewritten, new)))


def _is_looked_into(module: ModuleType, attribute: str) -> bool:
    """Tell whether `module.attribute` needs a definition or an import of its own."""
    found = vars(module).get(attribute, NOWHERE)
    if not is_installed(module.__name__):
        return found is not NOWHERE
    is_below = isinstance(found, ModuleType) and found.__name__ == f"{module.__name__}.{attribute}"
    return is_below and module.__name__.partition(".")[0] not in _SELF_LOADING
