"""A table's values stacked into one xarray object. Importing this imports xarray."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from numpy.typing import NDArray

from jupyflow.data.annotations import Annotations
from jupyflow.data.errors import InputError
from jupyflow.data.kinds import fields_of, is_record
from jupyflow.data.lattice import Lattice, rounds
from jupyflow.data.rows import Rows
from jupyflow.data.spreading import beside, cells_by_field, constant_cells, exact_series

_SHAPED = (np.ndarray, list, tuple, xr.DataArray, pd.Series)
_WAY_OUT = "Crop or pad them to one shape, or use to_frame() or .values."


def stack(annotations: Annotations, values: Sequence[Any]) -> xr.DataArray | xr.Dataset:
    """Give a Dataset for values with named fields, and a DataArray for others."""
    stacker = _Stacker(annotations, Lattice.of(annotations))
    items = constant_cells(values) or list(values)
    kinds = set(map(type, items))
    if any(issubclass(kind, pd.DataFrame | xr.Dataset | Rows) for kind in kinds):
        items = [_opened(item, annotations) for item in items]
        kinds = set(map(type, items))
    result: xr.DataArray | xr.Dataset
    if any(map(is_record, kinds)):
        result = stacker.dataset(cells_by_field(items))
    else:
        result = stacker.array(items, "value")
    return result.assign_coords(stacker.coordinates(result))


def _opened(value: Any, outer: Annotations) -> Any:
    """Turn a group, a frame or a Dataset into a DataArray or a dict of them."""
    if isinstance(value, Rows):
        value = stack(value.columns.without(outer.names), value) if len(value) else None
    if isinstance(value, pd.DataFrame):
        unnamed = value.index.names == [None]
        value = xr.Dataset.from_dataframe(value.rename_axis("line") if unnamed else value)
    return dict(value.data_vars) if isinstance(value, xr.Dataset) else value


@dataclass(frozen=True)
class _Stacker:
    annotations: Annotations
    lattice: Lattice

    def coordinates(self, result: xr.DataArray | xr.Dataset) -> dict[str, Any]:
        found: dict[str, Any] = {axis.name: axis.labels for axis in self.lattice.axes}
        for name in self.annotations.names[len(self.annotations.keys) :]:
            if name not in result.dims:
                found[name] = self.lattice.coordinate(self.annotations.columns[name])
        return found

    def dataset(self, fields: Mapping[Any, list[Any]]) -> xr.Dataset:
        names = beside([str(name) for name in fields], self.annotations.names)
        arrays: dict[str, xr.DataArray] = {}
        sizes: dict[Hashable, int] = {}
        for name, items in zip(names, fields.values(), strict=True):
            array = self.array(items, name)
            # Fields may differ in length along a dimension that only has its name by default.
            unlike = [
                dim
                for dim, size in array.sizes.items()
                if dim not in array.indexes and sizes.setdefault(dim, size) != size
            ]
            arrays[name] = array.rename({dim: f"{name}_{dim}" for dim in unlike})
        return xr.Dataset(arrays)

    def array(self, items: list[Any], name: str) -> xr.DataArray:
        if not any(issubclass(kind, _SHAPED) for kind in set(map(type, items))):
            data = self.lattice.fill(np.arange(len(items)), exact_series(items).to_numpy())
            return xr.DataArray(data, dims=self.lattice.dims, name=name)
        present = {row: item for row, item in enumerate(items) if item is not None}
        if all(isinstance(item, xr.DataArray | pd.Series) for item in present.values()):
            return self._labelled(present, name)
        data = self._filled({row: _as_array(item) for row, item in present.items()}, name)
        own = [f"dim_{i}" for i in range(data.ndim - len(self.lattice.dims))]
        return xr.DataArray(
            data, dims=[*self.lattice.dims, *beside(own, self.lattice.dims)], name=name
        )

    def _filled(self, arrays: Mapping[int, NDArray[Any]], name: str) -> NDArray[Any]:
        self._check_alike({row: array.shape for row, array in arrays.items()}, name, "shape")
        return self.lattice.fill(np.array(list(arrays)), list(arrays.values()))

    def _check_alike(self, traits: Mapping[int, Any], name: str, what: str) -> None:
        first = next(iter(traits))
        for row, trait in traits.items():
            if trait != traits[first]:
                raise InputError(
                    f"to_xarray() cannot stack {name!r}, whose rows differ in {what}.\n"
                    f"  {self.annotations.label(first)}: {traits[first]}\n"
                    f"  {self.annotations.label(row)}: {trait}\n{_WAY_OUT}"
                )

    def _labelled(self, items: Mapping[int, Any], name: str) -> xr.DataArray:
        arrays = {row: self._apart(item) for row, item in items.items()}
        dims = {row: sorted(map(str, array.dims)) for row, array in arrays.items()}
        self._check_alike(dims, name, "dimensions")
        arrays = self._aligned(arrays, name)
        first = next(iter(arrays.values()))
        data = self._filled({row: array.to_numpy() for row, array in arrays.items()}, name)
        coords = {key: self._coordinate(arrays, key) for key in first.coords}
        attrs = {
            key: value
            for key, value in first.attrs.items()
            if all(np.array_equal(array.attrs.get(key), value) for array in arrays.values())  # type: ignore[arg-type]
        }
        kept = {key: coord for key, coord in coords.items() if coord is not None}
        return xr.DataArray(data, kept, (*self.lattice.dims, *first.dims), name, attrs)

    def _apart(self, item: "xr.DataArray | pd.Series[Any]") -> xr.DataArray:
        """Keep a value's own dimensions and coordinates apart from the annotations."""
        if isinstance(item, pd.Series):
            fields = fields_of(item)
            item = xr.DataArray(item.to_numpy(), {item.index.name or "line": list(fields)})
        own = list(dict.fromkeys((*item.dims, *item.coords)))
        names = beside(own, self.annotations.names)
        if names == own:
            return item
        # `split` leaves a key behind as a coordinate with no dimension.
        split = [key for key in self.lattice.dims if key in item.coords and not item[key].ndim]
        renamed = {
            old: new for old, new in zip(own, names, strict=True) if old not in (new, *split)
        }
        return item.drop_vars(split).rename(renamed)

    def _aligned(self, arrays: Mapping[int, xr.DataArray], name: str) -> dict[int, xr.DataArray]:
        """Give all arrays one order of dimensions, and the union of their labels."""
        first = next(iter(arrays.values()))
        found = [a if a.dims == first.dims else a.transpose(*first.dims) for a in arrays.values()]
        labels: dict[Hashable, Any] = {}
        for dim in first.dims:
            indexes = [array.indexes[dim] for array in found if dim in array.indexes]
            if len(indexes) == len(found) and not all(map(indexes[0].equals, indexes)):
                if not all(index.is_unique for index in indexes):
                    raise InputError(
                        f"to_xarray() cannot line up {name!r} along {dim!r}, whose labels repeat "
                        f"and differ between rows.\n{_WAY_OUT}"
                    )
                labels[dim] = _union(indexes)
        if labels:
            sizes = [len(labels.get(dim, range(size))) for dim, size in first.sizes.items()]
            _check_union(found, int(np.prod(sizes, dtype=float)), name)
            found = [_widened(array).reindex(labels) for array in found]
        return dict(zip(arrays, found, strict=True))

    def _coordinate(self, arrays: Mapping[int, xr.DataArray], name: Hashable) -> Any:
        """Keep one copy of a coordinate that all rows share, and stack any other."""
        found = {row: a.coords.variables[name] for row, a in arrays.items() if name in a.coords}
        first = next(iter(found.values()))
        if len(found) == len(arrays) and all(map(first.equals, found.values())):
            return first
        if name in first.dims or any(other.dims != first.dims for other in found.values()):
            return None
        data = self._filled({row: coord.to_numpy() for row, coord in found.items()}, str(name))
        return xr.Variable((*self.lattice.dims, *first.dims), data, first.attrs)


def _union(indexes: list[Any]) -> Any:
    union = indexes[0].append(indexes[1:]).unique()
    if union.dtype.kind in "iufmM":
        return union.sort_values()
    return union.to_numpy()


def _check_union(arrays: list[xr.DataArray], size: int, name: str) -> None:
    cells = size * len(arrays)
    if cells > 2**27 and cells > 10 * sum(array.size for array in arrays):
        raise InputError(
            f"to_xarray() would need {cells:,} cells for {name!r}, nearly all of them NaN, since "
            "its rows have few labels in common.\nGive them the same labels, or use .values."
        )


def _widened(array: xr.DataArray) -> xr.DataArray:
    """Keep large integers from being rounded when NaN is put beside them."""
    return array.astype(object) if rounds(array.to_numpy()) else array


def _as_array(item: Any) -> NDArray[Any]:
    if isinstance(item, np.ma.MaskedArray) and np.ma.is_masked(item):
        return np.where(np.ma.getmaskarray(item), np.nan, item.data)
    if isinstance(item, list | tuple):
        if item and all(isinstance(part, _SHAPED) for part in item):
            parts = list(map(_as_array, item))
            if len({part.shape for part in parts}) == 1:
                return np.stack(parts)
        return exact_series(list(item)).to_numpy()
    return np.asarray(item)
