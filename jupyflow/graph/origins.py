"""Whose code a module, function or class is: the user's, or an installed package's."""

import functools
import importlib.machinery
import importlib.util
import os
import site
import sys
import sysconfig
from types import BuiltinFunctionType, FunctionType, ModuleType
from typing import Any

import numpy as np

DEFINITIONS = (FunctionType, type, ModuleType)
_HEAP_TYPE = 1 << 9
_IMMUTABLE_TYPE = 1 << 8
# `make_dataclass` and `type(...)` credit the user's classes to these.
_CLASS_FACTORIES = ("types", "abc")

_verdicts: dict[str, tuple[object, bool]] = {}


def is_user_module(name: str | None) -> bool:
    """Whether a module is the user's: anything but jupyflow, Python's own and installed ones."""
    if not isinstance(name, str) or name == "__main__":
        return True
    module = sys.modules.get(name)
    known = _verdicts.get(name)
    if known is None or known[0] is not module:
        known = _verdicts[name] = (module, _judge(name))
    return known[1]


def is_user_code(obj: object) -> bool:
    """Whether the user wrote a function or class. A wrapper is judged by its own code."""
    if isinstance(obj, FunctionType):
        return is_user_module(home_of(obj)) or obj.__code__.co_filename.startswith("<doctest")
    home = home_of(obj)
    if isinstance(obj, type) and home in _CLASS_FACTORIES:
        return not is_named(obj)
    return is_user_module(home)


def home_of(obj: object) -> str | None:
    """The name of the module that defines something, whatever `functools.wraps` claims."""
    if isinstance(obj, FunctionType):
        name = obj.__globals__.get("__name__")
    elif type(obj) in (BuiltinFunctionType, np.ufunc) and not getattr(obj, "__module__", None):
        is_method = getattr(obj, "__self__", None) is not None
        name = (None if is_method else _exporter(obj)) or type(obj).__module__
    else:
        name = getattr(obj, "__module__", None) or type(obj).__module__
    return name if isinstance(name, str) else None


def is_named(obj: object) -> bool:
    """Whether an installed module offers this very object, so that its name says all about it."""
    module = getattr(obj, "__module__", None)
    if is_user_module(module):
        return False
    if is_frozen(obj):
        return True
    found: object = sys.modules.get(module or "")
    name = getattr(obj, "__qualname__", None)
    if not isinstance(name, str):
        return False
    try:
        for part in name.split("."):
            found = getattr(found, part)
    except Exception:
        return False
    # While steps run, the cache has wrappers in the place of some functions.
    is_wrapper = type(found) is FunctionType
    return found is obj or (is_wrapper and vars(found).get("__jupyflow_watches__") is obj)


def is_frozen(obj: object) -> bool:
    """Whether something is a compiled class, whose methods cannot be replaced."""
    return isinstance(obj, type) and obj.__flags__ & (_HEAP_TYPE | _IMMUTABLE_TYPE) != _HEAP_TYPE


def package_of(module: str | None) -> str | None:
    """The installed package that a module is part of; None for the user's and Python's own."""
    if module is None or is_user_module(module):
        return None
    top = module.partition(".")[0]
    return None if top in sys.stdlib_module_names else top


def locate(name: str) -> importlib.machinery.ModuleSpec | None:
    """Where importing a module would find it. Nothing is imported, not even its package."""
    parent = name.rpartition(".")[0]
    try:
        if not parent or name in sys.modules:
            return importlib.util.find_spec(name)
        above = locate(parent)
        if above is None or above.submodule_search_locations is None:
            return None
        return importlib.machinery.PathFinder.find_spec(name, above.submodule_search_locations)
    except (ImportError, ValueError, AttributeError, KeyError):
        return None


@functools.lru_cache(maxsize=1024)
def _exporter(func: Any) -> str | None:
    """The package of a compiled function that does not say, as OpenCV's and SciPy's do not."""
    holders = [
        name
        for name, module in list(sys.modules.items())
        if type(module) is type(sys) and vars(module).get(func.__name__) is func
    ]
    # Others may have imported it. The first to hold it is the one that made it.
    installed = (package_of(name) for name in holders)
    return next((package for package in installed if package is not None), None)


def _judge(name: str) -> bool:
    if name.partition(".")[0] == "jupyflow" or name in sys.builtin_module_names:
        return False
    place = _place_of(name)
    if place in ("built-in", "frozen"):
        return False
    if place is not None:
        return not _is_installed(place)
    # Extension modules make up submodules that have no file.
    parent = name.rpartition(".")[0]
    return is_user_module(parent) if parent else True


def _place_of(name: str) -> str | None:
    file = getattr(sys.modules.get(name), "__dict__", {}).get("__file__")
    if isinstance(file, str):
        return file
    spec = locate(name)
    if spec is None:
        return None
    return spec.origin or next(iter(spec.submodule_search_locations or ()), None)


def _is_installed(file: str) -> bool:
    paths = (os.path.normcase(os.path.abspath(file)), os.path.normcase(os.path.realpath(file)))
    return any(
        path.startswith(_library_folders())
        or not {"site-packages", "dist-packages"}.isdisjoint(path.split(os.sep))
        for path in paths
    )


@functools.cache
def _library_folders() -> tuple[str, ...]:
    folders = [sysconfig.get_path(kind) for kind in ("stdlib", "platstdlib", "purelib", "platlib")]
    folders += [site.getusersitepackages(), os.path.join(sys.base_prefix, "DLLs")]
    return tuple(os.path.normcase(os.path.realpath(folder)) + os.sep for folder in folders)
