"""Where an installed function or class is imported from, and what such a name leads to."""

import enum
import importlib
import inspect
import sys
from collections.abc import Iterator
from types import ModuleType
from typing import Any

from jupyflow.graph.origins import home_of, is_user_module
from jupyflow.graph.palette import is_node_library

NOWHERE: Any = object()
_USUAL = {"posixpath": "os.path", "ntpath": "os.path", "genericpath": "os.path"}


def is_installed(module: str | None) -> bool:
    """Tell whether others can import a module too. A plug-in counts, wherever it lies."""
    if module is None or module == "__main__":
        return False
    return not is_user_module(module) or is_node_library(module)


def address(value: Any) -> tuple[str, str] | None:
    """Give the most public module that offers something, and its dotted name there.

    >>> import numpy, operator, pandas
    >>> address(pandas.DataFrame.mean), address(operator.add), address(numpy.random.rand)
    (('pandas', 'DataFrame.mean'), ('operator', 'add'), ('numpy.random', 'rand'))
    """
    if home_of(value) == "IPython.core.interactiveshell":  # a kernel has an `open` of its own
        value = getattr(value, "__wrapped__", value)
    owner = getattr(value, "__objclass__", value)
    home = home_of(owner)
    given = [getattr(value, attribute, None) for attribute in ("__qualname__", "__name__", "_name")]
    names = list(dict.fromkeys(name for name in given if isinstance(name, str)))
    if not names or home is None:
        return None
    claimed = getattr(owner, "__module__", None)
    homes = [each for each in dict.fromkeys([claimed, home]) if isinstance(each, str)]
    if not (homes := [each for each in homes if is_installed(each)]):
        return None
    for module in _candidates(homes):
        for name in names:
            if _get(sys.modules.get(module), name) is value:
                return module, name
    return None


def offered_by(package: str) -> dict[int, tuple[str, str]]:
    """Give the address of each object that a package offers, such as `scipy.stats.norm`, by id."""
    modules = (name for name in list(sys.modules) if name.partition(".")[0] == package)
    return {
        id(value): (module, name)
        for module in sorted(modules, key=lambda name: name.count("."), reverse=True)
        for name, value in list(getattr(sys.modules[module], "__dict__", {}).items())
        if "._" not in f".{module}.{name}"
    }


def _candidates(homes: list[str]) -> Iterator[str]:
    paths = [_USUAL.get(home, home).split(".") for home in homes]
    above = [".".join(parts[:n]) for parts in paths for n in range(1, len(parts) + 1)]
    yield "builtins"
    yield from (name.lstrip("_") for name in above if "._" not in name)
    # Compiled functions may say no more than their package, and others live in a private module.
    tops = {parts[0].lstrip("_") for parts in paths} | {"random"}
    below = [name for name in list(sys.modules) if name.partition(".")[0] in tops]
    public = [name for name in below if "._" not in name]
    yield from sorted(public, key=lambda name: (name.count("."), name))
    yield from above
    yield from sorted(below)


def _get(holder: Any, dotted: str) -> Any:
    first, *rest = dotted.split(".")
    # Asking a module for a name that it does not list may warn, or import.
    listed = getattr(holder, "__dict__", {})
    if first not in listed and first not in listed.get("__all__", ()):
        return NOWHERE
    for name in (first, *rest):
        holder = getattr(holder, name, NOWHERE)
    return holder


def at_hand(dotted: str) -> Any:
    """Give the function, class or enum member of a dotted name, if that takes no foreign code.

    Node libraries are imported. Any other module counts only if it is installed and loaded.
    """
    parts = dotted.split(".")
    for length in range(len(parts) - 1, 0, -1):
        name = ".".join(parts[:length])
        if name not in sys.modules and is_node_library(name):
            try:
                importlib.import_module(name)
            except Exception:  # it is no module, or is broken: running will say so
                continue
        if isinstance(found := sys.modules.get(name), ModuleType):
            return _inside(found, parts[length:]) if is_installed(name) else NOWHERE
    return NOWHERE


def _inside(found: Any, names: list[str]) -> Any:
    for name in names:
        if name.startswith("__"):
            return NOWHERE
        if isinstance(found, ModuleType):
            is_ours = found.__name__ == "jupyflow" or is_node_library(found.__name__)
            found = getattr(found, name, NOWHERE) if is_ours else vars(found).get(name, NOWHERE)
        elif isinstance(found, enum.EnumType):
            found = found.__members__.get(name, NOWHERE)
        elif isinstance(found, type):
            found = inspect.getattr_static(found, name, NOWHERE)
            if not (inspect.isfunction(found) or inspect.ismethoddescriptor(found)):
                return NOWHERE
        else:
            return NOWHERE
    fits = isinstance(found, enum.Enum) or (callable(found) and address(found) is not None)
    return found if fits else NOWHERE
