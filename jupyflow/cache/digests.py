"""Digests of values: sixteen bytes that are equal only when the values are."""

from itertools import chain
from marshal import dumps
from typing import Any

import numpy as np
from xxhash import xxh3_128_digest

from jupyflow.cache.folding import MARSHAL_VERSION, Undigestable, fold
from jupyflow.cache.objects import describer_for
from jupyflow.cache.states import describe_state
from jupyflow.cache.values import Memo, Paths, Values, note_paths
from jupyflow.graph.contents import ATOMS
from jupyflow.graph.paths import might_be_path

__all__ = ["NUMBERS", "Undigestable", "digest", "number_digest", "state_digest"]

NUMBERS = frozenset({int, float, bool, type(None)})
_SCALARS = frozenset(np.dtype(code).type for code in "?bBhHiIlLqQefdFD")
_all_atoms, _all_dicts = ATOMS.issuperset, {dict}.issuperset


def digest(value: Any, paths: Paths | None = None, memo: Memo | None = None) -> bytes:
    """A digest that is the same in every process, for values that no step could tell apart.

    Parameters
    ----------
    value
        Anything. Functions, classes and their instances count with the code that they reach. A
        class can speak for its instances with a method `__jupyflow_digest__() -> bytes`.
    paths
        A list to which each `Path` in the value is appended, and each text that could be one.
    memo
        A dict, kept for one run or task, in which the digests of code are worked out once.

    Raises
    ------
    Undigestable
        If the value is or holds something like a connection or a lazy array.

    Examples
    --------
    >>> digest({1, 2}) == digest({2, 1}), digest(1) == digest(1.0)
    (True, False)
    """
    kind = type(value)
    if kind in ATOMS:
        if paths is not None and kind is str and might_be_path(value):
            paths.append(value)
        return xxh3_128_digest(dumps(value, MARSHAL_VERSION))
    if kind is dict or kind is list or kind is tuple:
        items = (*value, *value.values()) if kind is dict else value
        if kind is list and value and _all_dicts(map(type, value)):  # such as one for each cell
            items = (*chain.from_iterable(value), *chain.from_iterable(map(dict.values, value)))
        if _all_atoms(map(type, items)):
            if paths is not None:
                note_paths(items, paths)
            return xxh3_128_digest(dumps(value, MARSHAL_VERSION))
    if (kind is np.ndarray or kind in _SCALARS) and value.dtype.kind in "biufc":
        described = describer_for(kind)(value)
        if isinstance(described, bytes):
            return xxh3_128_digest(described)
    return Values(paths, {} if memo is None else memo).digest(value)


def number_digest(value: Any) -> bytes:
    """What `digest` gives for one of the `NUMBERS`, in half the time."""
    return xxh3_128_digest(dumps(value, MARSHAL_VERSION))


def state_digest(value: object) -> bytes:
    """A digest that changes when a value's data does. It holds in this process, and never raises.

    Examples
    --------
    >>> seen = []
    >>> before = state_digest(seen)
    >>> seen.append(1)
    >>> state_digest(seen) == before
    False
    """
    if type(value) in ATOMS:
        return xxh3_128_digest(dumps(value, MARSHAL_VERSION))  # type: ignore[arg-type]
    try:
        return fold(value, describe_state)
    except Undigestable:
        return xxh3_128_digest(b"\0identity %d" % id(value))
