"""What a function reaches: the user's code and variables, as they are loaded.

The walk follows names in bytecode from function to function, and stops at installed packages. It
has two stages. First comes the code that a step plainly runs; only that can put a variable among
`changes`. Then comes the rest, which might run: methods that nothing names, and all of a module
that is passed around as an object.
"""

import builtins
import functools
import re
import sys
from collections import deque
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path, PurePath
from types import FunctionType, GetSetDescriptorType, MemberDescriptorType, ModuleType
from typing import Any

import numpy as np

from jupyflow.data.row import Row
from jupyflow.graph import landmarks
from jupyflow.graph.alterations import Alterations
from jupyflow.graph.bytecode import Use, scan
from jupyflow.graph.contents import ATOMS, contents
from jupyflow.graph.imports import Imports
from jupyflow.graph.libraries import absolute_name, glimpse
from jupyflow.graph.mentions import Mentions
from jupyflow.graph.mutating import is_changed, is_mutator
from jupyflow.graph.origins import (
    DEFINITIONS,
    home_of,
    is_named,
    is_user_code,
    is_user_module,
    package_of,
)
from jupyflow.graph.paths import might_be_path
from jupyflow.graph.variables import (
    UNBOUND,
    Variable,
    attribute_names,
    attribute_variable,
    closure_variable,
    default_variables,
    global_variable,
    held_variable,
)
from jupyflow.graph.wrappers import METHODS, bound_object, unwrap

__all__ = ["UNBOUND", "Reach", "Variable", "reach"]

_CONSTRUCTORS = ("__new__", "__init__", "__post_init__")


@dataclass(frozen=True, slots=True)
class Reach:
    """All that some code can get at without being handed it."""

    variables: tuple[Variable, ...]
    """The places that hold data which a step could change or rebind."""
    changes: tuple[Variable, ...]
    """Those of `variables` that the code plainly changes."""
    returns_row: bool
    modules: frozenset[str]
    """The user's loaded modules that the code lives in or touches; `__main__` may be one."""
    imported: frozenset[str]
    """The user's modules that function bodies import, loaded or not."""
    unloaded: tuple[tuple[str, Path], ...]
    """The name and file of each user's module that would be imported, however indirectly."""
    classes: tuple[type, ...]
    packages: frozenset[str]
    """Installed packages, by top-level name. Python's own modules are left out."""
    paths: tuple[str | PurePath, ...]
    reads_clock: bool
    doubt: str | None
    """Why there is more to the code than this, as when it uses `eval`."""
    definitions: tuple[FunctionType | type | ModuleType, ...]
    """The functions, classes and whole modules that were walked."""
    links: tuple[tuple[object, Variable], ...]
    """Each definition with each place that it reads, also those that hold code."""
    builtin_nodes: tuple[FunctionType, ...]
    """The functions of jupyflow itself at which the walk stopped."""
    constants: tuple[tuple[str, object], ...]
    """The numbers and texts in installed packages that it reads, by dotted name."""
    patched: str | None
    """An attribute of a package that it uses, and that holds the user's code in this process."""

    def names_any(self, *names: str) -> bool:
        """Whether a function that was walked has one of these as a global or an attribute."""
        functions = (each for each in self.definitions if type(each) is FunctionType)
        return any(name in func.__code__.co_names for func in functions for name in names)

    def queries_by_name(self, arguments: Iterable[object]) -> bool:
        """Whether it may hand pandas a text from outside its code, such as `"a > @LIMIT"`."""
        if not self.names_any("query", "eval"):
            return False
        given = [*arguments, *(variable.read() for variable in self.variables)]
        return any(isinstance(text, str) and re.search(r"(?<!\w)@\w", text) for text in given)


def reach(*roots: object) -> Reach:
    """Finds what callables reach, and the code inside any other values.

    Examples
    --------
    >>> def counter(seen):
    ...     return lambda x: seen.append(x)
    >>> [variable.name for variable in reach(counter([])).changes]
    ['closure `seen`']
    """
    walk = _Walk()
    for root in roots:
        walk.add_root(root)
    return walk.finish()


class _Walk:
    """The state of one search."""

    def __init__(self) -> None:
        self.pending: deque[object] = deque()
        self.queued: dict[int, object] = {}
        self.searched: dict[int, object] = {}
        self.waiting: list[tuple[str, object]] = []
        """Members that do not plainly run unless the code uses their name."""
        self.names = {"__call__"}
        self.plainly_runs = True
        self.variables: dict[Variable, None] = {}
        self.changes: dict[Variable, None] = {}
        self.definitions: dict[int, Any] = {}
        self.links: list[tuple[object, Variable]] = []
        self.builtin_nodes: list[FunctionType] = []
        self.mentions = Mentions()
        self.imports = Imports(self.mentions)
        self.alterations = Alterations()

    def add_root(self, root: Any) -> None:
        """Starts from a callable. What it holds is state, though no name leads there."""
        self.add(root)
        if isinstance(root, functools.partial):
            for name, value in (*enumerate(root.args, 1), *root.keywords.items()):
                self.hold(f"argument `{name}` of the partial", value)
        if (inner := unwrap(root)) is not None:
            self.add_root(inner[0])
        elif isinstance(root, FunctionType):
            if not is_user_code(root):
                self.mentions.returns_row |= glimpse(root).returns_row
        elif isinstance(root, METHODS):
            owner = bound_object(root)
            variable = self.hold(f"its own `{type(owner).__name__}` object", owner)
            if variable is not None and is_mutator(root):
                self.changes[variable] = None
            if hasattr(root, "__func__"):
                self.add_root(root.__func__)
        elif callable(root) and not isinstance(root, type) and not is_named(root):
            self.hold(f"its own `{type(root).__name__}` object", root)
            if isinstance(type(root).__call__, FunctionType):
                self.add_root(type(root).__call__)

    def hold(self, name: str, value: object) -> Variable | None:
        if type(value) in ATOMS or not _is_data(value):
            return None
        variable = held_variable(name, value)
        self.variables.setdefault(variable)
        return variable

    def finish(self) -> Reach:
        while self.pending or self.waiting:
            while self.pending:
                self.visit(self.pending.popleft())
            self.wake()
        self.alterations.look_at_methods(self.names)
        patched = next(iter(self.alterations.patches), None)
        doubt = self.mentions.doubt or (patched and f"uses `{patched}`, which is monkeypatched")
        definitions = tuple(self.definitions.values())
        return Reach(
            tuple(self.variables),
            tuple(self.changes),
            self.mentions.returns_row,
            frozenset(self.mentions.modules),
            frozenset(self.imports.names),
            tuple(self.imports.unloaded.items()),
            tuple([each for each in definitions if isinstance(each, type) and is_user_code(each)]),
            frozenset(self.mentions.packages),
            tuple(self.mentions.paths),
            self.mentions.reads_clock,
            doubt,
            definitions,
            tuple(self.links),
            tuple(self.builtin_nodes),
            tuple(self.alterations.constants.items()),
            patched,
        )

    def wake(self) -> None:
        """Queues the waiting members that the code names or, once there are none, all the rest."""
        waiting, self.waiting = self.waiting, []
        if not any(name in self.names for name, _ in waiting):
            self.plainly_runs = False
        for name, member in waiting:
            if name in self.names or not self.plainly_runs:
                self.add(member)
            else:
                self.waiting.append((name, member))

    def add(self, value: object) -> None:
        if type(value) in ATOMS:
            if isinstance(value, str) and might_be_path(value):
                self.mentions.paths[value] = None
        elif id(value) not in self.queued and value is not UNBOUND:
            self.queued[id(value)] = value
            self.pending.append(value)

    def visit(self, value: Any) -> None:
        kind = type(value)
        if (inner := unwrap(value)) is not None and not is_named(value):
            self.mentions.note_module(kind.__module__)
            for each in inner:
                self.add(each)
        elif kind is FunctionType:
            self.visit_function(value)
        elif issubclass(kind, type):
            self.visit_class(value)
            self.waiting += [("__call__", _inherited(value, name)) for name in _CONSTRUCTORS]
        elif issubclass(kind, ModuleType):
            self.visit_module(value)
        elif kind in METHODS:
            self.note_library(value)
            self.add(bound_object(value))
            self.add(getattr(value, "__func__", None))
        elif kind is np.ufunc or (callable(value) and is_named(value)):
            self.note_library(value)
        else:
            self.visit_data(value)

    def visit_data(self, data: object) -> None:
        found: Any
        for kind, found in contents(data, self.searched):
            if kind == "path":
                self.mentions.paths[found] = None
            elif kind == "class":
                self.visit_class(found)
            else:
                self.add(found)

    def visit_function(self, func: FunctionType) -> None:
        users = is_user_code(func)
        self.mentions.note_module(home_of(func))
        if not users:
            self.note_library(func)
            if package_of(home_of(func)) == "jupyflow":
                self.builtin_nodes.append(func)
                self.mentions.returns_row |= glimpse(func).returns_row
                self.mentions.packages |= glimpse(func).packages
            if is_named(func):
                return
        self.definitions[id(func)] = func
        has_defaults = func.__defaults__ or func.__kwdefaults__
        defaults = dict(default_variables(func)) if has_defaults else {}
        for variable in defaults.values():
            self.add(self.link(func, variable))
        for name in attribute_names(func) if func.__dict__ else ():
            self.add(self.link(func, attribute_variable(func, name)))
        if users:
            self.visit_body(func, defaults)
        else:
            for name in func.__code__.co_freevars:
                self.add(self.link(func, closure_variable(func, name)))

    def visit_body(self, func: FunctionType, defaults: dict[str, Variable]) -> None:
        found = scan(func.__code__)
        self.names |= found.names
        self.mentions.paths.update(dict.fromkeys(found.paths))
        self.mentions.reads_clock |= found.asks_for_now
        self.mentions.returns_row |= landmarks.promises_row(func)
        for module, taken in found.imports:
            used = self.imports.visit(absolute_name(module, func), taken)
            self.waiting += [("", each) for each in used]
        for use in found.uses:
            if use.scope == "import":
                self.follow_import(func, use)
            elif use.scope == "closure":
                self.follow(func, closure_variable(func, use.name), use)
            elif use.scope == "default":
                if use.name in defaults:
                    self.follow(func, defaults[use.name], use)
            elif use.name in func.__globals__ or use.action == "store" or not _is_builtin(use.name):
                self.follow(func, global_variable(func.__globals__, use.name), use)
            else:
                self.mentions.note_name(f"builtins.{use.name}")

    def follow(self, func: FunctionType, variable: Variable, use: Use) -> None:
        """Goes from a variable through the user's modules, to the attribute that the code uses."""
        value, rest = self.link(func, variable), use.attributes
        while rest and _has_plain_attribute(value, rest[0]):
            self.mentions.note_module(value.__name__)
            variable, rest = attribute_variable(value, rest[0]), rest[1:]
            value = self.link(func, variable)
        self.add(value)
        if rest and issubclass(type(value), DEFINITIONS):
            if not _is_users(value):
                self.note_library(value, rest)
                return
            variable, rest = attribute_variable(value, rest[0]), rest[1:]
            value = variable.read()
        if self.plainly_runs and is_changed(value, rest, use):
            self.variables.setdefault(variable)
            self.changes[variable] = None

    def follow_import(self, func: FunctionType, use: Use) -> None:
        name = absolute_name(use.name, func)
        if not is_user_module(name):
            self.mentions.note_name(".".join((name, *use.attributes)))
            # Whether it is loaded yet must not show, so its constants cannot count.
            (seen := Alterations()).look(sys.modules.get(name), use.attributes)
            self.alterations.patches |= seen.patches
        elif name in sys.modules:
            module = sys.modules[name]
            self.follow(func, held_variable(f"module `{name}`", module), use)

    def note_library(self, value: object, attributes: tuple[str, ...] = ()) -> None:
        self.mentions.note_library(value, attributes)
        self.alterations.look(value, attributes)

    def link(self, owner: object, variable: Variable) -> Any:
        """Records that a definition reads a variable, and gives its value."""
        self.links.append((owner, variable))
        value = variable.read()
        if _is_data(value):
            self.variables.setdefault(variable)
        return value

    def visit_class(self, cls: type) -> None:
        if id(cls) in self.definitions:
            return
        self.mentions.note_module(home_of(cls))
        if is_named(cls):
            self.mentions.returns_row |= cls is Row
            self.alterations.look(cls)
            return
        self.definitions[id(cls)] = cls
        # From Python 3.14 on, cloudpickle sends only the annotations that have been asked for.
        landmarks.annotations_of(cls)
        for base in (*cls.__bases__, type(cls)):
            self.visit_class(base)
        for name in attribute_names(cls):
            member, variable = vars(cls)[name], attribute_variable(cls, name)
            if isinstance(member, MemberDescriptorType | GetSetDescriptorType):
                continue
            self.waiting.append((name, member))
            if name.startswith("__"):
                # What a class builder records, such as a dataclass's fields, is no step's state.
                self.links.append((cls, variable))
            else:
                self.link(cls, variable)

    def visit_module(self, module: ModuleType) -> None:
        self.mentions.note_module(module.__name__)
        if is_user_module(module.__name__):
            self.definitions[id(module)] = module
            for name in attribute_names(module):
                self.waiting.append((name, self.link(module, attribute_variable(module, name))))


def _is_builtin(name: str) -> bool:
    return name in vars(builtins)


def _is_users(definition: Any) -> bool:
    if isinstance(definition, ModuleType):
        return is_user_module(definition.__name__)
    return not is_named(definition)


def _has_plain_attribute(value: object, name: str) -> bool:
    """Whether a value is a user's module, of which an attribute is no more than that global."""
    if type(value) is not ModuleType or not is_user_module(value.__name__):
        return False
    return name in vars(value) or not ("__getattr__" in vars(value) or name == "__dict__")


def _inherited(cls: type, name: str) -> object:
    found = next((vars(base)[name] for base in cls.__mro__ if name in vars(base)), None)
    inner = (unwrap(found) or (found,))[0]
    return found if isinstance(inner, FunctionType) and is_user_code(inner) else None


def _is_data(value: Any) -> bool:
    kind = type(value)
    if kind in ATOMS:
        return True
    if issubclass(kind, DEFINITIONS):
        return False
    if kind in METHODS:
        return _is_data(owner) if (owner := bound_object(value)) is not None else False
    if not isinstance(value, functools.partial) and (inner := unwrap(value)) is not None:
        return inner[0] is not None and _is_data(inner[0])
    return not (kind is np.ufunc or (callable(value) and is_named(value)))
