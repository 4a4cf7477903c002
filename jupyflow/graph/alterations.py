"""What the user may have changed in installed packages since they were imported.

A package's version does not tell of a constant that was set, or of the user's own code put in the
place of a function. Only what is near the code is looked at: the attributes that it names, and
what their functions name within their own module.
"""

import contextlib
import sys
from collections.abc import Iterable, Set
from pkgutil import resolve_name
from types import FunctionType, ModuleType
from typing import Any

from jupyflow.graph.contents import ATOMS
from jupyflow.graph.origins import home_of, is_user_module, package_of
from jupyflow.graph.wrappers import own_attributes, unwrap

# Any value may be one of these, and their libraries invite users to add to them.
_EXTENSIBLE = {"pandas": ("DataFrame", "Series"), "xarray": ("DataArray", "Dataset")}


class Alterations:
    """Those that one search has come upon."""

    def __init__(self) -> None:
        self.constants: dict[str, object] = {}  # both by dotted name
        self.patches: dict[str, object] = {}
        self._seen: dict[int, object] = {}
        self._classes: list[type] = []

    def look(self, value: Any, attributes: Iterable[str] = ()) -> None:
        """Goes from a library's module, class or function along the attributes that code takes."""
        for name in attributes:
            if not isinstance(value, ModuleType | type) or name not in vars(value):
                break
            owner, value = value, vars(value)[name]
            home = owner.__name__ if isinstance(owner, ModuleType) else owner.__module__
            place = home if isinstance(owner, ModuleType) else f"{home}.{owner.__qualname__}"
            if self._note(home, f"{place}.{name}", value):
                return
        if isinstance(value, type):
            self._classes += value.__mro__[:-1]
        else:
            self._look_within(value)

    def look_at_methods(self, names: Set[str]) -> None:
        """Tries some names against the library classes that the code may get objects of."""
        for module, kinds in _EXTENSIBLE.items():
            loaded = getattr(sys.modules.get(module), "__dict__", {})
            self._classes += [loaded[kind] for kind in kinds if kind in loaded]
        for cls in {id(cls): cls for cls in self._classes}.values():
            for name in sorted(names & vars(cls).keys()):
                if not is_user_module(cls.__module__) and _is_users(member := vars(cls)[name]):
                    self.patches[f"{cls.__name__}.{name}"] = member

    def _look_within(self, root: object) -> None:
        functions = [root]
        for func in functions:
            if type(func) is not FunctionType or id(func) in self._seen:
                continue
            self._seen[id(func)] = func
            if package_of(home := home_of(func)) in (None, "jupyflow"):
                continue
            functions.append(vars(func).get("__wrapped__"))
            for name in func.__code__.co_names:
                value = func.__globals__.get(name, func)
                if type(value) is FunctionType and value.__globals__ is func.__globals__:
                    functions.append(value)
                # Other globals are a package's own flags and counters.
                elif type(value) not in ATOMS or (name.isupper() and name[0] != "_"):
                    self._note(home, f"{home}.{name}", value)

    def _note(self, home: str | None, name: str, value: object) -> bool:
        if type(value) in ATOMS:
            if package_of(home) not in (None, "jupyflow"):
                self.constants[name] = value
        elif _is_users(value) and not is_user_module(home):
            self.patches[name] = value
        else:
            return False
        return True


def adopt_constants(constants: Iterable[tuple[str, object]]) -> None:
    """In a worker of the same installation: give packages the constants that the kernel has."""
    for name, value in constants:
        place, _, attribute = name.rpartition(".")
        with contextlib.suppress(ImportError, AttributeError, TypeError, ValueError):
            if repr(getattr(owner := resolve_name(place), attribute, ...)) != repr(value):
                setattr(owner, attribute, value)


def _is_users(value: object) -> bool:
    """Whether something is the user's function or class, perhaps as a property or an accessor."""
    if not isinstance(value, FunctionType | type):
        value = (unwrap(value) or (own_attributes(value).get("_accessor"),))[0]
    # Libraries make functions with `exec`, and those belong to no loaded module.
    home = home_of(value) if isinstance(value, FunctionType | type) else None
    return home in sys.modules and is_user_module(home)
