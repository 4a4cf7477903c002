"""The user's functions and classes as statements, with all that they reach.

Each is written as the kernel has it loaded: its own text, then a definition for every name that it
takes from outside, made from the value which that name has now. All of them end up in one
namespace, so the variables of closures become globals, `helpers.smooth` becomes `smooth`, and one
of two things with the same name is renamed.
"""

import ast
import builtins
import contextlib
import dataclasses
import enum
import functools
import inspect
import sys
import weakref
from collections.abc import Callable, Hashable, Mapping, Sequence
from types import FunctionType, ModuleType
from typing import TYPE_CHECKING, Any

from jupyflow.formats.python.layout import laid_out, quoted
from jupyflow.formats.python.preamble import Import, is_name
from jupyflow.formats.python.references import NOWHERE, address, is_installed
from jupyflow.formats.python.scopes import (
    DEFINITIONS,
    Draft,
    Use,
    annotations_of,
    chain_of,
    defaults_of,
    outside,
)
from jupyflow.formats.python.script import Script
from jupyflow.formats.python.sources import Sources, Unspellable, methods_of
from jupyflow.graph.declaration import Declaration
from jupyflow.graph.declaration import node as declare
from jupyflow.graph.origins import is_user_code, locate
from jupyflow.graph.wrappers import own_attributes, unwrap

if TYPE_CHECKING:
    from jupyflow.formats.python.dormant import Dormant
    from jupyflow.formats.python.values import Speller

# Packages that load a submodule when it is first used.
_SELF_LOADING = ("jupyflow", "numpy", "os", "pandas", "scipy", "skimage")
_UNCHANGING = (int, float, complex, bool, str, bytes, tuple, frozenset, type(None))

written_classes: "weakref.WeakSet[type]" = weakref.WeakSet()
"""The classes that this process has spelt, for a file that it opens again to use."""

Renaming = Callable[[Use], tuple[int, str] | None]
"""Gives a text for the first parts of a dotted name, and their number."""


@dataclasses.dataclass(frozen=True)
class _Scope:
    """The variables that some code sees."""

    namespace: Mapping[str, Any]
    cells: Mapping[str, Any]

    @staticmethod
    def of(functions: Sequence[FunctionType], namespace: Mapping[str, Any]) -> "_Scope":
        pairs = (zip(f.__code__.co_freevars, f.__closure__ or (), strict=True) for f in functions)
        return _Scope(namespace, {name: cell for pair in pairs for name, cell in pair})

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
            get = getattr if isinstance(found, ModuleType | type) else inspect.getattr_static
            found = get(found, part.attr, NOWHERE)  # type: ignore[union-attr]
        return found


class Definitions:
    """Adds the statements for the user's code to a speller's preamble."""

    def __init__(self, speller: "Speller") -> None:
        self._speller, self._preamble = speller, speller.preamble
        self._sources = Sources()
        self._unfinished: set[int] = set()
        self._kept: list[Any] = []  # so that no id comes up twice

    def needs_module(self, name: str) -> None:
        self._speller.lack(f"the module {name!r}, which must be there to import")

    def spelt(self, value: Any, wanted: str | None = None) -> str | None:
        """Spell a function or class of the user's, or what decorators made of one."""
        if isinstance(value, type):
            return (
                self._defined(value, value.__name__, self._class) if is_user_code(value) else None
            )
        if not callable(value) or inspect.ismethod(value):
            return None
        if (inner := self._decorated(value)) is not None:
            return self._defined(value, inner.__name__, functools.partial(self._whole, inner))
        if not isinstance(value, FunctionType) or not is_user_code(value):
            return None
        if (owned := self._as_member(value)) is not None:
            return owned
        if value.__code__.co_name != "<lambda>":
            return self._defined(value, value.__code__.co_name, self._function)
        if wanted or vars(value) or value.__name__ != "<lambda>":
            return self._defined(value, wanted or value.__name__, self._function)
        return self._drafted(value, Draft(self._sources.of_function(value).text()))

    def _defined(self, value: Any, wanted: str, write: Callable[[Any, str], list[str]]) -> str:
        name = self._preamble.new_name(wanted)
        self._speller.name(value, name)
        if name != wanted:
            self._preamble.renamed.add(name)
        self._unfinished.add(id(value))
        with self._speller.afresh():
            try:
                statements = write(value, name)
            except Unspellable as error:
                self._preamble.renamed.add(name)
                statements = [laid_out(f"{name} = {self._speller.placeholder(str(error))}")]
        self._unfinished.discard(id(value))
        for statement in statements:
            self._preamble.define(name, statement)
        return name

    def _as_member(self, func: FunctionType) -> str | None:
        owner, _, name = func.__qualname__.rpartition(".")
        cls = func.__globals__.get(owner)
        if isinstance(cls, type) and getattr(cls, name, None) is func:
            return f"{self._speller.spelt(cls)}.{name}"
        return None

    def _decorated(self, value: Any) -> FunctionType | None:
        """Find the function whose `def`, with its decorators, would make this very value."""
        layer, depth = [value], 0
        while layer and (depth := depth + 1) < 6:
            layer = [inner for each in layer for inner in _wrapped_by(each)]
            for inner in layer:
                is_users = isinstance(inner, FunctionType) and is_user_code(inner)
                if (
                    not is_users
                    or inner is value
                    or inner.__globals__.get(inner.__name__) is not value
                ):
                    continue
                with contextlib.suppress(Unspellable):
                    decorators = getattr(
                        self._sources.of_function(inner).node, "decorator_list", ()
                    )
                    scope = _Scope.of([inner], inner.__globals__)
                    wrapping = [each for each in decorators if not _is_declaration(scope, each)]
                    # A variable among a decorator's arguments may have changed since.
                    used = [scope.value(u.chain[-1]) for d in wrapping for u in outside(d).uses]
                    is_sure = all(map(callable, used)) or not is_user_code(value)
                    if depth <= len(wrapping) and is_sure:
                        return inner  # type: ignore[no-any-return]
        return None

    def _whole(self, inner: FunctionType, value: Any, name: str) -> list[str]:
        draft = Draft(self._sources.of_function(inner).text())
        draft.rename(name)
        statements = [self._drafted(inner, draft)]
        registry = unwrap(value) if isinstance(value, FunctionType) else None
        for kind, func in registry[1].items() if registry else ():  # type: ignore[attr-defined]
            if kind is not object:
                given = self._speller.arguments([(None, kind), (None, func)], f"a case of {name}")
                statements.append(f"{name}.register({given})")
        return statements

    def _function(self, func: FunctionType, name: str) -> list[str]:
        """Write a function as it is itself, whatever decorators have wrapped it since."""
        speller, found = self._speller, self._sources.of_function(func)
        draft = Draft(found.text(decorated=False))
        draft.rename(name)
        decorators, attributes = [], dict(vars(func))
        if isinstance(declared := attributes.get("__jupyflow_node__"), Declaration):
            given = {n: v for n, v in vars(declared).items() if v != getattr(Declaration(), n)}
            call = speller.call("jupyflow", "node", **given)
            decorators.append(call.removesuffix("()"))
        if "__wrapped__" in attributes:
            decorators.append(speller.call("functools", "wraps", attributes["__wrapped__"]))
        text = self._drafted(func, draft)
        if isinstance(found.node, ast.Lambda):
            text = functools.reduce(lambda inner, d: f"{d}({inner})", decorators[::-1], text)
            statements = [f"{name} = {text}"]
        else:
            statements = ["".join(f"@{decorator}\n" for decorator in decorators) + text]
        if func.__name__ != func.__code__.co_name:
            self._preamble.renamed.add(name)
        for attribute, value in attributes.items():
            if is_name(attribute) and not attribute.startswith("__"):
                held = speller.text(value, f"{name}.{attribute}")
                statements.append(laid_out(f"{name}.{attribute} = {held}"))
        return statements

    def _drafted(self, func: FunctionType, draft: Draft) -> str:
        scope = _Scope.of([func], func.__globals__)
        self._fix_signature(draft, getattr(draft.tree, "value", draft.tree), func, scope)
        return self._finished(draft, scope)

    def _fix_signature(self, draft: Draft, node: Any, func: FunctionType, scope: _Scope) -> None:
        code, given = func.__code__, func.__defaults__ or ()
        defaults = dict(zip(code.co_varnames[: code.co_argcount][::-1], given[::-1], strict=False))
        defaults |= func.__kwdefaults__ or {}
        for name, default in defaults_of(node).items():
            self._pin(draft, default, defaults.get(name, NOWHERE), scope)
        self._fix_annotations(draft, node, scope)

    def _fix_annotations(self, draft: Draft, node: ast.AST, scope: _Scope) -> None:
        """Put in quotes those that could not be worked out where the statement will stand."""
        for annotation in annotations_of(node):
            found = [scope.value(use.chain[-1]) for use in outside(annotation).uses]
            if any(each is NOWHERE or id(each) in self._unfinished for each in found):
                draft.replace(annotation, quoted(ast.unparse(annotation)))

    def _pin(self, draft: Draft, node: ast.expr, value: Any, scope: _Scope) -> None:
        """See to it that an expression which was worked out long ago gives the same again."""
        if value is NOWHERE or isinstance(node, ast.Lambda) or scope.value(node) is value:
            return
        with contextlib.suppress(ValueError, TypeError):
            literal = ast.literal_eval(node)
            if type(literal) is type(value) and repr(literal) == repr(value):
                return
        with contextlib.suppress(Unspellable):
            draft.replace(node, self._speller.spelt(value))

    def _class(self, cls: Any, name: str) -> list[str]:
        written_classes.add(cls)
        try:
            draft = Draft(self._sources.of_class(cls).text())
        except Unspellable:
            if (made := self._made_class(cls)) is None:
                raise
            return [laid_out(f"{name} = {made}")]
        tree = draft.tree
        assert isinstance(tree, ast.ClassDef)
        draft.rename(name)
        methods = [each for each in methods_of(cls) if _is_written(each, cls)]
        module = getattr(sys.modules.get(cls.__module__), "__dict__", {})
        scope = _Scope.of(methods, methods[0].__globals__ if methods else module)
        bases = vars(cls).get("__orig_bases__", cls.__bases__)
        for base, value in zip(tree.bases, bases, strict=False):
            if scope.value(base) is NOWHERE or is_user_code(value):
                self._pin(draft, base, value, scope)
        statements, members = [], _members(cls)
        for part in tree.body:
            target = (
                part.targets[0] if isinstance(part, ast.Assign) else getattr(part, "target", None)
            )
            if isinstance(part, ast.AnnAssign):
                self._fix_annotations(draft, part, scope)
            if isinstance(target, ast.Name) and target.id in members:
                value, held = getattr(part, "value", None), members.pop(target.id)
                if value is not None and not (isinstance(value, ast.Call) and _is_built(cls)):
                    self._pin(draft, value, held, scope)
            elif isinstance(part, DEFINITIONS):
                members.pop(part.name, None)
                named = [each for each in methods if each.__code__.co_name == part.name]
                if len(named) == 1 and not isinstance(part, ast.ClassDef):
                    self._fix_signature(draft, part, named[0], scope)
                else:
                    self._fix_annotations(draft, part, scope)
        for attribute, value in members.items():
            if not attribute.startswith("_") and not _is_built(cls):
                held = self._speller.text(value, f"{name}.{attribute}")
                statements.append(laid_out(f"{name}.{attribute} = {held}"))
        return [self._finished(draft, scope), *statements]

    def _made_class(self, cls: Any) -> str | None:
        """Spell a class that a call made, or that such a call makes just as well."""
        if any(_is_written(each, cls) for each in methods_of(cls)):
            return None
        if issubclass(cls, enum.Enum) and len(cls.__bases__) == 1:
            members = {name: member.value for name, member in cls.__members__.items()}
            given = self._speller.arguments([(None, cls.__name__), (None, members)])
            return f"{self._speller.spelt(cls.__base__)}({given})"
        if cls.__bases__ == (tuple,) and hasattr(cls, "_fields"):
            defaults = list(cls._field_defaults.values()) or None
            fields = list(cls._fields)
            return self._speller.call(
                "collections", "namedtuple", cls.__name__, fields, defaults=defaults
            )
        return None

    def _finished(self, draft: Draft, scope: _Scope) -> str:
        for node in ast.walk(draft.tree):
            if isinstance(node, ast.Import | ast.ImportFrom):
                self._check_import(node)
        return self._renamed(draft, functools.partial(self._bring, scope))

    def _check_import(self, node: ast.Import | ast.ImportFrom) -> None:
        for name in (
            [node.module] if isinstance(node, ast.ImportFrom) else [a.name for a in node.names]
        ):
            top = (name or "").partition(".")[0]
            if getattr(node, "level", 0) or (not is_installed(top) and locate(top) is not None):
                self.needs_module(name or ".")

    def _renamed(self, draft: Draft, renaming: Renaming) -> str:
        """Give each name that a statement takes from outside the name that it has here."""
        found, gone = outside(draft.tree), draft.replaced()
        names: dict[str, str] = {}
        for use in found.uses:
            if use.chain[0] in gone or (new := renaming(use)) is None or use.quoted:
                continue
            count, text = new
            if text.partition(".")[0] in found.own and (text != use.name or count > 1):
                text = self._alias(text, found.own)
            if count == 1:
                names[use.name] = text
            if text != ast.unparse(use.chain[count - 1]):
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
            self._preamble.define(name, f"{name} = {text}")
        return name

    def _bring(self, scope: _Scope, use: Use) -> tuple[int, str] | None:
        variable, value = scope.find(use.name)
        if value is NOWHERE or (use.name.startswith("__") and use.name.endswith("__")):
            if use.name == "__file__" and value is not NOWHERE:
                return 1, self._variable(variable, value, "SOURCE_FILE")
            is_known = use.name in vars(builtins) or use.name.startswith("__") or use.quoted
            if isinstance(use.chain[0].ctx, ast.Store):
                self._preamble.names.setdefault(variable, self._preamble.new_name(use.name))
            elif not is_known and variable not in self._preamble.names and use.early:
                raise Unspellable(f"a definition that uses {use.name!r}, which is gone")
            return (1, self._preamble.names[variable]) if variable in self._preamble.names else None
        count, name = 1, use.name
        for part in use.chain[1:]:
            assert isinstance(part, ast.Attribute)
            if not isinstance(value, ModuleType) or not _is_looked_into(value, part.attr):
                break
            variable, name = (id(vars(value)), part.attr), part.attr
            count, value = count + 1, vars(value)[part.attr]
        self._kept.append(scope)
        is_rebound = not isinstance(use.chain[count - 1].ctx, ast.Load)
        text = None if is_rebound or variable in self._preamble.names else self._code(value, name)
        return count, text or self._variable(variable, value, name)

    def _code(self, value: Any, name: str) -> str | None:
        """Spell a module, function or class, under the user's name for it if it is imported."""
        if self._preamble.namespace.get(name, NOWHERE) is value:
            return name
        if isinstance(value, ModuleType):
            if not is_installed(value.__name__):
                self.needs_module(value.__name__)
            return self._preamble.imported(Import.of_module(value.__name__), name)
        if not callable(value):
            return None
        if (found := address(value)) is not None:
            if found[0] == "builtins" or "." in found[1]:
                return self._speller.member(*found)
            return self._preamble.imported(Import(*found), name)
        return self._speller.name_of(value) or self.spelt(value, name)

    def _variable(self, variable: Hashable, value: Any, wanted: str) -> str:
        names = self._preamble.names
        if variable not in names:
            name = names[variable] = self._preamble.new_name(wanted)
            is_object = type(value) not in _UNCHANGING
            text = names.setdefault(("object", id(value)), name) if is_object else name
            if text == name:
                text = self._speller.text(value, f"the value of {wanted}")
            self._kept.append(value)
            self._preamble.define(name, laid_out(f"{name} = {text}"))
        return names[variable]

    def carried(self, dormant: "Dormant") -> str:
        """Spell text from a file, and take over the statements of that file which it needs."""
        for what in dormant.lacks:
            self._speller.lack(what)
        script = dormant.script
        renaming = functools.partial(self._carry, script)
        for statement in script.loose:
            if statement not in self._preamble.names:
                self._preamble.names[statement] = ""
                self._preamble.define("", self._renamed(Draft(statement.text), renaming))
        return self._renamed(Draft(dormant.text), renaming)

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
            renaming = functools.partial(self._carry, script)
            for statement in statements:
                if statement not in names:
                    names[statement] = name
                    draft = Draft(statement.text)
                    draft.rename(name)
                    self._preamble.define(name, self._renamed(draft, renaming))
        return 1, names[script, use.name]


def _wrapped_by(value: Any) -> list[Any]:
    attributes = own_attributes(value)
    if "__wrapped__" in attributes:
        return [attributes["__wrapped__"]]
    held = [*(unwrap(value) or attributes.values())]
    for cell in value.__closure__ or () if isinstance(value, FunctionType) else ():
        with contextlib.suppress(ValueError):
            held.append(cell.cell_contents)
    return [each for each in held if callable(each) and not isinstance(each, type)]


def _is_declaration(scope: _Scope, decorator: ast.expr) -> bool:
    return scope.value(getattr(decorator, "func", decorator)) is declare


def _is_looked_into(module: ModuleType, attribute: str) -> bool:
    """Tell whether `module.attribute` needs a definition or an import of its own."""
    found = vars(module).get(attribute, NOWHERE)
    if not is_installed(module.__name__):
        return found is not NOWHERE
    is_below = isinstance(found, ModuleType) and found.__name__ == f"{module.__name__}.{attribute}"
    return is_below and module.__name__.partition(".")[0] not in _SELF_LOADING


def _is_built(cls: type) -> bool:
    """Tell whether a class's attributes are not simply what its body assigned."""
    return (
        dataclasses.is_dataclass(cls) or issubclass(cls, enum.Enum | tuple) or type(cls) is not type
    )


def _is_written(method: FunctionType, cls: type) -> bool:
    return method.__code__.co_qualname.startswith(f"{cls.__qualname__}.")


def _members(cls: Any) -> dict[str, Any]:
    """Give the data that a class holds, as its body would assign it."""
    if issubclass(cls, enum.Enum):
        return {name: member.value for name, member in cls.__members__.items()}
    if hasattr(cls, "_field_defaults"):
        return dict(cls._field_defaults)
    return {name: value for name, value in vars(cls).items() if not hasattr(value, "__get__")}
