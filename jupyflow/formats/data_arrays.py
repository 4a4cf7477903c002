"""A DataArray from its stored parts, quickly enough for a stream of short chunks."""

import functools
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

_LONGEST_KEPT = 2**16  # bytes of labels


def data_array(
    dims: Sequence[Any], data: Any, attrs: Any, coords: Mapping[Any, tuple[Any, ...]], name: Any
) -> Any:
    """Do what xarray's constructor does, without its copies of each coordinate and index."""
    import xarray as xr

    sizes = dict(zip(dims, data.shape, strict=True))
    if not _is_simple(data) or not all(
        _is_simple(values) and values.shape == tuple(map(sizes.get, along))
        for along, values, _ in coords.values()
    ):
        return xr.DataArray(data, coords, dims, name, attrs)
    variables, indexes = {}, {}
    for label, (along, values, notes) in coords.items():
        if along == [label]:
            indexes[label] = _index(label, values)
            variables[label] = indexes[label].create_variables()[label]
            variables[label].attrs = notes
        else:
            variables[label] = xr.Variable(along, values, notes, fastpath=True)
    variable = xr.Variable(dims, data, attrs, fastpath=True)
    return xr.DataArray(variable, variables, name=name, indexes=indexes, fastpath=True)


def _is_simple(array: Any) -> bool:
    """Tell whether xarray and pandas hold an array as it is."""
    dtype = array.dtype
    return dtype.kind in "biufU" and dtype.isnative and dtype.char not in "eg"


def _index(dim: Any, labels: Any) -> Any:
    if labels.dtype.kind == "U" and 0 < labels.nbytes <= _LONGEST_KEPT:
        return _text_index(dim, labels.tobytes(), labels.dtype)
    return _new_index(dim, labels)


@functools.lru_cache(maxsize=32)
def _text_index(dim: Any, labels: bytes, dtype: Any) -> Any:
    """Channel names come again with each chunk, and an index never changes."""
    return _new_index(dim, np.frombuffer(labels, dtype))


def _new_index(dim: Any, labels: Any) -> Any:
    from xarray.indexes import PandasIndex

    return PandasIndex(pd.Index(labels, name=dim, copy=False), dim, labels.dtype, fastpath=True)
