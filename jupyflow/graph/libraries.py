"""A short look into an installed function: its own code and its helpers in the same package."""

import dis
import functools
import itertools
from collections.abc import Iterator
from dataclasses import dataclass
from importlib.util import resolve_name
from sys import modules
from types import FunctionType, ModuleType

from jupyflow.data.errors import require
from jupyflow.graph.bytecode import Use, scan
from jupyflow.graph.landmarks import dotted_name, is_row, promises_row
from jupyflow.graph.origins import home_of, package_of
from jupyflow.graph.variables import UNBOUND, closure_variable
from jupyflow.graph.wrappers import unwrap

_MOST_FOREIGN_FUNCTIONS = 30


@dataclass(frozen=True, slots=True)
class Glimpse:
    """What an installed function is made of."""

    functions: tuple[FunctionType, ...]
    constants: tuple[tuple[str, object], ...]
    """The globals of those functions that are numbers, texts or tuples."""
    packages: frozenset[str]
    returns_row: bool


def glimpse(func: FunctionType) -> Glimpse:
    """Follows a function's helpers: all of jupyflow's own, and the nearest of other packages."""
    return _glimpse(func, func.__code__)


def absolute_name(module: str, func: FunctionType) -> str:
    """The full name of a module that a function imports, perhaps with leading dots."""
    if not module.startswith("."):
        return module
    package = func.__globals__.get("__package__") or (home_of(func) or "").rpartition(".")[0]
    try:
        return resolve_name(module, package)
    except ImportError:
        return module.lstrip(".")


@functools.lru_cache(maxsize=1024)
def _glimpse(root: FunctionType, _code: object) -> Glimpse:
    package = package_of(home_of(root))
    functions = [root]
    constants: dict[str, object] = {}
    packages: set[str | None] = set()
    returns_row = False
    for func in functions:
        returns_row |= promises_row(func)
        for use in scan(func.__code__).uses:
            value, name = _resolve(use, func)
            returns_row |= is_row(name)
            if value is require:
                packages.update(_required_by(func, use))
            if type(value) in (bool, int, float, str, bytes, tuple, frozenset):
                constants[f"{func.__qualname__} {use.name} {use.attributes}"] = value
            elif name:
                packages.add(package_of(name.partition(".")[0]))
            if package == "jupyflow" or len(functions) < _MOST_FOREIGN_FUNCTIONS:
                helpers = (f for f in _functions_in(value) if package_of(home_of(f)) == package)
                functions += [helper for helper in helpers if helper not in functions]
    used = frozenset(name for name in packages if name is not None)
    return Glimpse(tuple(functions), tuple(constants.items()), used, returns_row)


def _required_by(func: FunctionType, use: Use) -> Iterator[str | None]:
    """Find the packages that a function imports with `require("name", ...)`."""
    called = (use.name, *use.attributes)[-1]
    loads = (i for i in dis.get_instructions(func) if i.opname.startswith("LOAD"))
    for callee, first in itertools.pairwise(loads):
        if callee.argval == called and first.opname == "LOAD_CONST":
            yield package_of(str(first.argval).partition(".")[0])


def _resolve(use: Use, func: FunctionType) -> tuple[object, str]:
    """The object that a use comes to, as far as loaded modules lead, and its dotted name."""
    value: object = UNBOUND
    if use.scope == "import":
        module = absolute_name(use.name, func)
        if module not in modules or package_of(module) != package_of(home_of(func)):
            return UNBOUND, ".".join((module, *use.attributes))
        value = modules[module]
    elif use.scope == "global" and not use.name.startswith("__"):
        value = func.__globals__.get(use.name, UNBOUND)
    elif use.scope == "closure":
        value = closure_variable(func, use.name).read()
    attributes = use.attributes
    while attributes and isinstance(value, ModuleType) and attributes[0] in vars(value):
        if package_of(value.__name__) != package_of(home_of(func)):
            break
        value, attributes = vars(value)[attributes[0]], attributes[1:]
    has_name = isinstance(value, ModuleType) or callable(value)
    return value, dotted_name(value, attributes) if has_name else ""


def _functions_in(value: object) -> Iterator[FunctionType]:
    members = vars(value).values() if isinstance(value, type) else (value,)
    for member in list(members):
        inner = (unwrap(member) or (member,))[0]
        if isinstance(inner, FunctionType):
            yield inner
