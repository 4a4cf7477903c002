"""NumPy, pandas and xarray values, and random generators, as the calls that make them."""

import random
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from jupyflow.data.kinds import is_a
from jupyflow.formats.python import restoring
from jupyflow.formats.python.sources import Unspellable
from jupyflow.planning.seeding import is_generator

if TYPE_CHECKING:
    from jupyflow.formats.python.values import Speller

_WRITTEN_OUT = 1000  # elements; a larger array is packed
_USUAL_TYPES = ("bool", "int64", "float64", "complex128")


class Code(str):
    """A text that is code already."""


def spelt(speller: "Speller", value: Any) -> str | None:
    """Spell a value of these libraries, and give None for any other."""
    kind = type(value)
    if isinstance(value, np.generic):
        return _scalar(speller, value)
    if kind is np.ndarray:
        return _array(speller, value)
    if kind is np.ma.MaskedArray:
        return speller.call("numpy", "ma.MaskedArray", value.data, np.ma.getmaskarray(value))
    if isinstance(value, np.dtype) and value.fields is None:
        return speller.call("numpy", "dtype", str(value))
    if is_generator(value):
        return _generator(speller, value)
    if is_a(value, "xarray", "DataArray") or is_a(value, "xarray", "Dataset"):
        return _xarray(speller, value)
    return _pandas(speller, value) if kind.__module__.startswith("pandas") else None


def _scalar(speller: "Speller", value: Any) -> str:
    name = type(value).__name__
    if value.dtype.kind == "b":
        return f"{speller.preamble.module('numpy')}.{bool(value)}_"
    if value.dtype.kind in "mM":
        unit, steps = np.datetime_data(value.dtype)
        count = "NaT" if np.isnat(value) else int(value.view("int64"))
        shown = str(value) if value.dtype.kind == "M" else count
        units = [] if unit == "generic" else [unit if steps == 1 else f"{steps}{unit}"]
        return speller.call("numpy", name, shown, *units)
    if _has_literals(value.dtype):
        return speller.call("numpy", name, _items(np.asarray(value)))
    return f"{_array(speller, np.asarray(value))}[()]"


def _has_literals(dtype: np.dtype[Any]) -> bool:
    return dtype.kind in "biufcUS" and dtype.type not in (np.longdouble, np.clongdouble)


def _items(array: np.ndarray) -> Any:
    """List an array's elements, those of narrow floats with no more digits than they have."""
    if array.dtype.kind == "f" and array.dtype.itemsize < 8:
        short = array.astype(str).astype(float)
        if np.array_equal(short.astype(array.dtype), array, equal_nan=True):
            return short.tolist()
    return array.tolist()


def _array(speller: "Speller", array: np.ndarray) -> str:
    if array.dtype == object:
        return speller.call(restoring.__name__, "object_array", list(array.flat), array.shape)
    is_small = array.size <= _WRITTEN_OUT and (array.size > 0 or array.ndim == 1)
    if is_small and array.dtype.kind == "M":
        return speller.call("numpy", "array", array.astype(str).tolist(), dtype=str(array.dtype))
    if is_small and _has_literals(array.dtype):
        is_usual = array.size > 0 and str(array.dtype) in _USUAL_TYPES
        dtype = None if is_usual else str(array.dtype)
        return speller.call("numpy", "array", _items(array), dtype=dtype)
    if array.nbytes > restoring.MAX_ARRAY or array.dtype.hasobject:
        raise Unspellable(f"an array of {array.dtype} with {array.nbytes >> 20:,} MB")
    if array.dtype.kind == "T":
        return speller.call("numpy", "array", array.tolist(), dtype="T")
    return speller.call(restoring.__name__, "unpacked", restoring.packed(array))


def _generator(speller: "Speller", value: Any) -> str:
    state: Any
    if isinstance(value, random.Random):
        new, state = speller.call("random", "Random"), value.getstate()
    elif isinstance(value, np.random.RandomState):
        new, state = speller.call("numpy", "random.RandomState"), value.get_state(legacy=False)
    else:
        bits = getattr(value, "bit_generator", value)
        state, seed = bits.state, getattr(bits.seed_seq, "entropy", None)
        is_usual = bits is not value and type(bits) is np.random.PCG64
        if is_usual and type(seed) is int and np.random.PCG64(seed).state == state:
            return speller.call("numpy", "random.default_rng", seed)
        new = speller.call("numpy", f"random.{type(bits).__name__}")
        new = new if bits is value else speller.call("numpy", "random.Generator", Code(new))
    return speller.call(restoring.__name__, "resumed", Code(new), state)


def _pandas(speller: "Speller", value: Any) -> str | None:
    kind = type(value)
    if value is pd.NA or value is pd.NaT:
        return f"{speller.preamble.module('pandas')}.{'NA' if value is pd.NA else 'NaT'}"
    if kind is pd.Timestamp:
        zone = getattr(value.tzinfo, "zone", value.tzinfo)  # pandas 2 has pytz's, by their names
        return speller.call("pandas", "Timestamp", value.isoformat(), tz=zone or value.tzinfo)
    if kind is pd.Timedelta:
        return speller.call("pandas", "Timedelta", str(value))
    if kind is pd.Interval:
        return speller.call("pandas", "Interval", value.left, value.right, value.closed)
    if kind is pd.Categorical:
        cells = [None if code < 0 else value.categories[code] for code in value.codes]
        ordered = value.ordered or None
        return speller.call("pandas", "Categorical", cells, value.categories, ordered=ordered)
    if isinstance(value, pd.Index):
        return _index(speller, value)
    if kind is pd.Series:
        cells, dtype = _column(value)
        made = speller.call("pandas", "Series", cells, dtype=dtype, name=value.name)
        return made + _axis(speller, value.index)
    return _frame(speller, value) if kind is pd.DataFrame else None


def _column(column: Any) -> tuple[Any, str | None]:
    """Give the cells of a Series or Index, and the name of its type unless they imply it."""
    dtype = column.dtype
    if isinstance(dtype, pd.CategoricalDtype):
        return column.array, None
    is_usual = len(column) > 0 and str(dtype) in _USUAL_TYPES
    if isinstance(dtype, np.dtype) and dtype.kind != "O":
        is_short = len(column) <= _WRITTEN_OUT
        return column.tolist() if is_usual and is_short else column.to_numpy(), None
    cells = column.tolist()
    is_text = str(dtype) == "str" and any(isinstance(cell, str) for cell in cells)
    return cells, None if is_text else str(dtype)


def _index(speller: "Speller", index: Any) -> str:
    if isinstance(index, pd.RangeIndex):
        limits = (index.start, index.stop, index.step)
        return speller.call("pandas", "RangeIndex", *limits, name=index.name)
    if isinstance(index, pd.MultiIndex):
        levels = list(map(index.get_level_values, range(index.nlevels)))
        return speller.call("pandas", "MultiIndex.from_arrays", levels)
    cells, dtype = _column(index)
    if isinstance(index, pd.DatetimeIndex) and index.freq is not None:
        settings = {"freq": index.freqstr, "dtype": dtype, "name": index.name}
        return speller.call("pandas", "DatetimeIndex", cells, **settings)
    whole = False if dtype == "object" else None
    return speller.call("pandas", "Index", cells, dtype=dtype, name=index.name, tupleize_cols=whole)


def _axis(speller: "Speller", index: Any) -> str:
    is_plain = isinstance(index, pd.RangeIndex) and (index.start, index.step) == (0, 1)
    return "" if is_plain and index.name is None else f".set_axis({speller.spelt(index)})"


def _frame(speller: "Speller", frame: pd.DataFrame) -> str:
    labels = frame.columns
    if labels.empty:
        return speller.call("pandas", "DataFrame", index=frame.index)
    is_plain = labels.is_unique and labels.name is None and labels.inferred_type == "string"
    columns = {}
    for place, (label, column) in enumerate(frame.items()):
        cells, dtype = _column(column)
        typed = dtype and Code(speller.call("pandas", "Series", cells, dtype=dtype))
        columns[label if is_plain else place] = typed or cells
    made = speller.call("pandas", "DataFrame", columns) + _axis(speller, frame.index)
    return made if is_plain else f"{made}.set_axis({speller.spelt(labels)}, axis=1)"


def _xarray(speller: "Speller", value: Any) -> str | None:
    if any(index.nlevels > 1 for index in value.indexes.values()):
        return None

    def parts(arrays: Any) -> dict[Any, Any]:
        return {
            name: (each.dims, each.to_numpy(), *[dict(each.attrs)] * bool(each.attrs))
            for name, each in arrays.items()
        }

    settings = {"coords": parts(value.coords) or None, "attrs": dict(value.attrs) or None}
    if is_a(value, "xarray", "Dataset"):
        return speller.call("xarray", "Dataset", parts(value.data_vars), **settings)
    settings |= {"dims": value.dims, "name": value.name}
    return speller.call("xarray", "DataArray", value.to_numpy(), **settings)
