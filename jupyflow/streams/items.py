"""Keeping an item as it was yielded, and telling how much room it takes."""

import contextlib
import sys
from typing import Any

import numpy as np
import pandas as pd

from jupyflow.data.copying import IMMUTABLE, SMALL, is_flat, private, take
from jupyflow.data.row import Row

CONTAINERS = frozenset({tuple, list, dict})
_FROZEN_INDEXES = int(pd.__version__.partition(".")[0]) >= 3
_FEW = 32  # elements up to which walking a container beats pickling it


def claim(box: list[Any]) -> Any:
    """Take the item out of a list of one, as a copy unless nothing else refers to it."""
    return take(box, 0) if type(box[0]) is np.ndarray else copied(box.pop())


def copied(item: Any, depth: int = 3) -> Any:
    kind = type(item)
    if kind in IMMUTABLE:
        return item
    if kind is Row:
        return noted(copied(item.value, depth), item.annotations)
    if kind not in CONTAINERS:
        if _FROZEN_INDEXES and kind.__module__ == "xarray.core.dataarray":
            with contextlib.suppress(AttributeError, TypeError):
                return _copied_data_array(item)
        return private(item)
    if is_flat(item):
        return item if kind is tuple else item.copy()
    if not depth or len(item) > _FEW:
        return private(item)
    if kind is dict:
        return {name: copied(value, depth - 1) for name, value in item.items()}
    return kind([copied(value, depth - 1) for value in item])


def _copied_data_array(item: Any) -> Any:
    """Copy all but its indexes. xarray's own copy checks each part anew, ten times as slowly."""
    variables = []
    for old in (item._variable, *item._coords.values()):
        data = old._data
        if type(data) is np.ndarray and not data.dtype.hasobject:
            data = data.copy(order="K")
        elif type(old).__name__ != "IndexVariable":
            raise TypeError
        new = object.__new__(type(old))
        new._dims, new._data = old._dims, data
        new._attrs, new._encoding = copied(old._attrs), copied(old._encoding)
        variables.append(new)
    coords = dict(zip(item._coords, variables[1:], strict=True))
    return type(item)(variables[0], coords, name=item.name, indexes=item._indexes, fastpath=True)


def noted(value: Any, annotations: Any) -> Row:
    """Make a Row of annotations that have been checked already."""
    row = Row(value)
    row.annotations.update(annotations)
    return row


def weight(item: Any, depth: int = 4) -> int:
    """Estimate an item's bytes. A long container is judged by a sample."""
    kind = type(item)
    if kind in SMALL:
        return 32
    if kind is Row:
        return 200 + weight(item.value, depth)
    if isinstance(item, pd.DataFrame):
        return 2000 + 8 * int(item.size)
    if hasattr(kind, "nbytes") and isinstance(size := item.nbytes, int):
        return 100 + size
    if hasattr(kind, "getbands"):  # a Pillow image
        return int(4 * item.width * item.height)
    if isinstance(item, tuple | list):
        parts = item
    else:
        parts = list((item if isinstance(item, dict) else getattr(item, "__dict__", {})).values())
        parts += [getattr(item, name, None) for name in getattr(kind, "__slots__", ())]
    sample = parts[:: len(parts) // _FEW + 1] if depth else ()
    inside = sum(weight(part, depth - 1) for part in sample) * len(parts) // (len(sample) or 1)
    return sys.getsizeof(item) + inside
