"""Which uses of a variable plainly change it."""

from collections import deque
from typing import Any

from jupyflow.graph.bytecode import Use
from jupyflow.graph.wrappers import METHODS

_MUTABLE = (list, dict, set, deque, bytearray)
_MUTATORS = frozenset(
    {
        *("append", "appendleft", "extend", "extendleft", "insert", "add", "update", "subtract"),
        *("pop", "popleft", "popitem", "remove", "discard", "clear", "setdefault", "move_to_end"),
        *("sort", "reverse", "rotate", "__setitem__", "__delitem__", "difference_update"),
        *("intersection_update", "symmetric_difference_update"),
    }
)


def is_mutator(value: Any) -> bool:
    """Whether a value is a bound method that changes its container, such as `seen.append`."""
    return (
        type(value) in METHODS
        and getattr(value, "__name__", "") in _MUTATORS
        and _is_builtin_container(value.__self__)
    )


def _is_builtin_container(value: object) -> bool:
    kind = type(value)
    return issubclass(kind, _MUTABLE) and kind.__module__ in ("builtins", "collections")


def is_changed(value: object, attributes: tuple[str, ...], use: Use) -> bool:
    """Whether a use changes a variable's value, of which it takes these further attributes."""
    if attributes:
        return attributes[0] in _MUTATORS and _is_builtin_container(value)
    if use.action == "store item":
        return _is_builtin_container(value)
    return use.action == "store" or is_mutator(value)
