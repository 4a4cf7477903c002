"""The parts of arrays and frames that count: values and labels, but no layout and no caches."""

from collections.abc import Callable
from typing import Any

import numpy as np
from xxhash import xxh3_128, xxh3_128_digest

from jupyflow.cache.folding import Description, Parts, Undigestable
from jupyflow.graph.wrappers import own_attributes

LAZY = "a lazy array, which only points at data"
_BLOCK_BYTES = 1 << 22
_X87_BYTES = 10
_MANY_TEXTS = 500


def describe_array(array: Any) -> Description:
    """A plain NumPy array, whatever its order in memory."""
    dtype = array.dtype
    if dtype.kind in "biufcSUmM" and dtype.metadata is None:
        return b"\0array %a %a %b" % (dtype.str, array.shape, _elements_digest(array))
    if dtype.names is not None:
        # Field by field, since the padding between them is arbitrary.
        return Parts(b"records", (dtype, array.shape, *(array[name] for name in dtype.names)))
    if dtype.hasobject or dtype.kind == "T":
        return Parts(b"objects", (dtype, array.shape, array.ravel().tolist()))
    return Parts(b"array", (dtype, array.shape, _elements_digest(array)))


def _elements_digest(array: Any) -> bytes:
    if not array.nbytes:
        return b""
    if array.dtype.char in "gG" and np.finfo(array.dtype).nmant == 63 and array.dtype.isnative:
        padded = _as_bytes(array).reshape(-1, np.dtype("g").itemsize)
        return xxh3_128_digest(padded[:, :_X87_BYTES].tobytes())
    if array.flags.c_contiguous or array.nbytes <= _BLOCK_BYTES:
        return xxh3_128_digest(_as_bytes(array))
    hasher = xxh3_128()
    rows = max(1, _BLOCK_BYTES * len(array) // array.nbytes)
    for start in range(0, len(array), rows):
        hasher.update(_as_bytes(array[start : start + rows]))
    return hasher.digest()


def _as_bytes(array: Any) -> Any:
    return np.ascontiguousarray(array).reshape(-1).view(np.uint8)


def _array_subclass(array: Any) -> Description:
    return Parts(b"array subclass", (type(array), np.asarray(array), own_attributes(array)))


def _memory_map(array: Any) -> Description:
    # Arithmetic on a memory map gives one that has no file.
    if array._mmap is not None:
        raise Undigestable("a memory map, which only points at data")
    return describe_array(np.asarray(array))


def _masked_array(array: Any) -> Description:
    if array is np.ma.masked:
        return b"\0masked"
    # Reading `fill_value` sets it, so a view is asked.
    settings = (array.view().fill_value, array.hardmask)
    return Parts(b"masked", (type(array), array.data, np.ma.getmaskarray(array), *settings))


def _scalar(scalar: Any) -> Description:
    if scalar.dtype.char in "VgG":
        return Parts(b"scalar", (np.asarray(scalar),))
    return b"\0scalar %a %b" % (scalar.dtype.str, scalar.tobytes())


def _dtype(dtype: Any) -> Description:
    return Parts(b"dtype", (repr(dtype), dtype.str, dict(dtype.metadata or {})))


def _labels(data: Any) -> tuple[object, ...]:
    extras = {name: getattr(data, name, None) for name in data._metadata}
    return type(data), data.index, data.attrs, data.flags.allows_duplicate_labels, extras


def _frame(frame: Any) -> Description:
    if hasattr(frame, "_iter_column_arrays"):
        columns = list(frame._iter_column_arrays())
    else:
        columns = [column.array for _, column in frame.items()]
    return Parts(b"frame", (*_labels(frame), frame.columns, *columns))


def _series(series: Any) -> Description:
    return Parts(b"series", (*_labels(series), series.name, _column(series)))


def _column(data: Any) -> object:
    return data.to_numpy() if isinstance(data.dtype, np.dtype) else data.array


def _index(index: Any) -> Description:
    frequency = getattr(index, "freq", None)
    return Parts(b"index", (type(index), index.name, frequency, _column(index)))


def _range_index(index: Any) -> Description:
    return (
        b"\0range %d %d %d" % (index.start, index.stop, index.step)
        if index.name is None
        else (Parts(b"range index", (index.name, index.start, index.stop, index.step)))
    )


def _multi_index(index: Any) -> Description:
    return Parts(b"multi index", (list(index.names), list(index.levels), list(index.codes)))


def _categorical(array: Any) -> Description:
    return Parts(b"categorical", (array.categories, array.ordered, array.codes))


def _times(array: Any) -> Description:
    return Parts(b"times", (str(array.dtype), getattr(array, "tz", None), array.asi8))


def _nullable(array: Any) -> Description:
    filled = array.to_numpy(dtype=array.dtype.numpy_dtype, na_value=array.dtype.type(0))
    return Parts(b"nullable", (str(array.dtype), array.isna(), filled))


def _extension_array(array: Any) -> Parts:
    return Parts(b"extension", (type(array), repr(array.dtype), np.asarray(array, dtype=object)))


def _arrow_column(array: Any) -> Description:
    if array.dtype.type is str and len(array) > _MANY_TEXTS:  # Python sees each distinct one once
        codes, texts = array.factorize()
        return Parts(
            b"texts", (codes.astype(np.int64, copy=False), *_extension_array(texts).values)
        )
    if array.dtype.kind in "OU":
        return _extension_array(array)
    return Parts(b"arrow column", (repr(array.dtype), array.__arrow_array__()))


def _variable(variable: Any) -> Description:
    if not variable._in_memory:
        raise Undigestable(LAZY)
    is_index = type(variable).__name__ == "IndexVariable"
    data = variable.to_index() if is_index else variable.data
    return Parts(b"variable", (variable.dims, data, variable.attrs, variable.encoding))


def _indexes(data: Any) -> dict[object, type]:
    return {name: type(index) for name, index in data.xindexes.items()}


def _data_array(array: Any) -> Description:
    coords = dict(array.coords.variables)
    return Parts(b"data array", (type(array), array.name, array.variable, coords, _indexes(array)))


def _dataset(data: Any) -> Description:
    labels = (set(data.coords), _indexes(data), data.attrs, data.encoding)
    return Parts(b"dataset", (type(data), dict(data.variables), *labels))


def _data_tree(tree: Any) -> Description:
    return Parts(b"data tree", (tree.name, tree.to_dataset(), dict(tree.children)))


def _sparse(matrix: Any) -> Description:
    # SciPy sorts and merges entries in place when it reads them.
    entries = matrix.tocoo(copy=True)
    entries.sum_duplicates()
    places = (axis.astype(np.int64) for axis in entries.coords)
    return Parts(b"sparse", (type(matrix), matrix.shape, entries.data, *places))


def _arrow_array(array: Any) -> Description:
    import pyarrow as pa

    chunks = getattr(array, "chunks", [array]) or [pa.array([], array.type)]
    # Joining also drops what lies outside a slice.
    batch = pa.record_batch([pa.concat_arrays(chunks)], names=[""])
    sink = pa.BufferOutputStream()
    with pa.ipc.new_stream(sink, batch.schema) as writer:
        writer.write_batch(batch)
    return Parts(b"arrow", (type(array), xxh3_128_digest(sink.getvalue())))


def _arrow_table(table: Any) -> Description:
    schema = table.schema.serialize().to_pybytes()
    return Parts(b"arrow table", (type(table), schema, table.num_rows, *table.columns))


def _polars_series(series: Any) -> Description:
    kind = str(series.dtype)
    # Arrow would hold the addresses of objects, and codes that depend on earlier categories.
    by_element = "Object" in kind or "Categorical" in kind
    values = series.to_list() if by_element else series.to_arrow()
    return Parts(b"polars", (type(series), series.name, kind, values))


def _polars_frame(frame: Any) -> Description:
    return Parts(b"polars frame", (type(frame), frame.height, *frame.get_columns()))


ARRAYS: dict[str, Callable[[Any], Description]] = {
    "numpy.ndarray": _array_subclass,
    "numpy.memmap": _memory_map,
    "numpy.MaskedArray": _masked_array,
    "numpy.generic": _scalar,
    "numpy.dtype": _dtype,
    "pandas.DataFrame": _frame,
    "pandas.Series": _series,
    "pandas.Index": _index,
    "pandas.RangeIndex": _range_index,
    "pandas.MultiIndex": _multi_index,
    "pandas.Categorical": _categorical,
    "pandas.DatetimeLikeArrayMixin": _times,
    "pandas.BaseMaskedArray": _nullable,
    "pandas.ArrowExtensionArray": _arrow_column,
    "pandas.ExtensionArray": _extension_array,
    "xarray.Variable": _variable,
    "xarray.DataArray": _data_array,
    "xarray.Dataset": _dataset,
    "xarray.DataTree": _data_tree,
    "scipy._spbase": _sparse,
    "pyarrow.Array": _arrow_array,
    "pyarrow.ChunkedArray": _arrow_array,
    "pyarrow.Table": _arrow_table,
    "pyarrow.RecordBatch": _arrow_table,
    "polars.Series": _polars_series,
    "polars.DataFrame": _polars_frame,
}
"""By package and class name, so that no library is imported to recognise its values."""
