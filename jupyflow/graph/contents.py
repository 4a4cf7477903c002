"""The code and the paths that lie inside a piece of data.

Data is searched a level at a time, with the loops in C, since it may have millions of elements.
"""

import gc
import logging
from collections import deque
from collections.abc import Iterator
from itertools import compress
from pathlib import PurePath
from types import FunctionType, MappingProxyType, ModuleType
from typing import Any

from jupyflow.graph.origins import is_user_code
from jupyflow.graph.paths import might_be_path
from jupyflow.graph.wrappers import METHODS, own_attributes, unwrap

ATOMS = frozenset({type(None), bool, int, float, complex, str, bytes})
_PLAIN = frozenset({list, tuple, dict, set, frozenset})
_CONTAINERS = (*_PLAIN, deque, MappingProxyType)
_CODE = (FunctionType, type, ModuleType, *METHODS)
_LARGE = 1000
# Far enough for a function in an estimator in a pipeline in a search, and too short to get from a
# widget to all that the kernel holds.
_DEEPEST_LIBRARY_OBJECT = 4


def contents(data: object, seen: dict[int, object]) -> Iterator[tuple[str, object]]:
    """Yields `("code", x)`, `("class", x)` for that of an instance, and `("path", x)`.

    Objects in `seen` are passed over, and those searched are added to it.
    """
    level = [data]
    library_depth = 0
    while level:
        kinds = list(map(type, level))
        if len(level) <= _LARGE:
            yield from (("path", x) for x in level if type(x) is str and might_be_path(x))
        below: list[object] = []
        met_library = False
        for kind in [kind for kind in dict.fromkeys(kinds) if kind not in ATOMS]:
            if kind not in _PLAIN and not issubclass(kind, _CODE):
                yield "class", kind
            if kind.__module__ == "numpy" and "__call__" not in vars(kind):
                continue
            group = _unseen(list(compress(level, map({kind}.__contains__, kinds))), seen)
            if issubclass(kind, _CODE):
                yield from (("code", item) for item in group)
            elif issubclass(kind, PurePath):
                yield from (("path", item) for item in group[:_LARGE])
            elif issubclass(kind, _CONTAINERS) or is_user_code(kind):
                below += _elements(group, kind)
            elif not issubclass(kind, logging.Filterer):
                met_library = True
                for item in group:
                    if callable(item) or unwrap(item) is not None:
                        yield "code", item
                    if library_depth < _DEEPEST_LIBRARY_OBJECT and unwrap(item) is None:
                        below += _public_values(item)
        library_depth += met_library
        level = below


def _unseen(group: list[object], seen: dict[int, object]) -> list[object]:
    fresh = dict(zip(map(id, group), group, strict=True))
    for known in fresh.keys() & seen.keys():
        del fresh[known]
    seen.update(fresh)
    return list(fresh.values())


def _elements(group: list[Any], kind: type) -> list[object]:
    if kind in _PLAIN and len(group) == 1 and len(group[0]) <= _LARGE:
        return gc.get_referents(*group)
    if kind in _PLAIN and (len(group) == 1 or len(group) > _LARGE):
        # The collector does not track a tuple or dict that holds only numbers and texts.
        group = list(filter(gc.is_tracked, group))
    if kind is list and len(group) == 1 and ATOMS.issuperset(map(type, group[0])):
        return []
    found = gc.get_referents(*group)
    if kind not in _PLAIN:
        return [item for item in found if item is not kind]
    return [] if len(found) > _LARGE and ATOMS.issuperset(map(type, found)) else found


def _public_values(item: object) -> list[object]:
    return [
        value
        for name, value in list(own_attributes(item).items())
        if name == "__wrapped__" or not str(name).startswith("_")
    ]
