"""Places outside a call that hold values: globals, closure cells, defaults and attributes."""

import enum
from collections.abc import Callable, Hashable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import partial
from types import CellType, FunctionType


class _Unbound(enum.Enum):
    UNBOUND = enum.auto()


UNBOUND = _Unbound.UNBOUND
"""What a variable reads as while it has no value."""

# Python and the class builders keep these for themselves. They are caches, positions in the
# source, or follow from the other attributes.
_BOOKKEEPING = frozenset(
    {
        *("__dict__", "__weakref__", "__module__", "__qualname__", "__doc__", "__slotnames__"),
        *("__firstlineno__", "__static_attributes__", "__classdictcell__", "__signature__"),
        *("__annotations__", "__annotations_cache__", "__annotate__", "__annotate_func__"),
        *("__orig_bases__", "__parameters__", "__type_params__", "__protocol_attrs__"),
        *("__abstractmethods__", "_abc_impl", "__subclasshook__", "_sklearn_auto_wrap_output_keys"),
        *("_value2member_map_", "_hashable_values_", "_new_member_", "__new_member__"),
        *("__pydantic_core_schema__", "__pydantic_validator__", "__pydantic_serializer__"),
        *("__pydantic_parent_namespace__", "__pydantic_setattr_handlers__"),
        *("__builtins__", "__cached__", "__file__", "__loader__", "__name__", "__package__"),
        *("__path__", "__spec__", "__warningregistry__"),
    }
)


@dataclass(frozen=True, slots=True)
class Variable:
    """One place that holds a value. Two are equal when they are the same place."""

    name: str = field(compare=False)
    """Words for a message, such as "global `seen`"."""
    identity: Hashable
    read: Callable[[], object] = field(compare=False, repr=False)
    """Gives the current value, or `UNBOUND`."""


def global_variable(namespace: Mapping[str, object], name: str) -> Variable:
    """A name in a module's or a notebook's namespace."""
    read = partial(namespace.get, name, UNBOUND)
    return Variable(f"global `{name}`", (id(namespace), name), read)


def attribute_variable(owner: object, name: str) -> Variable:
    """An attribute of a module, class or function. A module's is the same place as its global."""
    namespace = vars(owner)
    place = id(owner if isinstance(owner, type) else namespace)
    words = f"attribute `{getattr(owner, '__name__', '')}.{name}`"
    return Variable(words, (place, name), partial(namespace.get, name, UNBOUND))


def attribute_names(owner: object) -> list[str]:
    """The attributes of a module, class or function that bear on what it does, sorted."""
    return sorted(name for name in vars(owner) if type(name) is str and name not in _BOOKKEEPING)


def closure_variable(func: FunctionType, name: str) -> Variable:
    """A variable that a function took from the function around it."""
    cell = (func.__closure__ or ())[func.__code__.co_freevars.index(name)]
    return Variable(f"closure `{name}`", id(cell), partial(_contents, cell))


def default_variables(func: FunctionType) -> Iterator[tuple[str, Variable]]:
    """A function's default arguments, with the names of their parameters."""
    for name in _defaults(func):
        read = partial(_default, func, name)
        yield name, Variable(f"default `{name}`", (id(func), "default", name), read)


def held_variable(name: str, value: object) -> Variable:
    """An object that a callable holds on to, such as its `self`."""
    return Variable(name, id(value), lambda: value)


def _contents(cell: CellType) -> object:
    try:
        return cell.cell_contents
    except ValueError:
        return UNBOUND


def _defaults(func: FunctionType) -> dict[str, object]:
    positional = func.__code__.co_varnames[: func.__code__.co_argcount]
    pairs = zip(reversed(positional), reversed(func.__defaults__ or ()), strict=False)
    return dict(pairs) | (func.__kwdefaults__ or {})


def _default(func: FunctionType, name: str) -> object:
    return _defaults(func).get(name, UNBOUND)
