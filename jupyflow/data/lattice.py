"""A table's rows placed on a lattice that has an axis for each key."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations
from typing import Any

import numpy as np
from numpy.typing import NDArray

from jupyflow.data.annotations import Annotations
from jupyflow.data.column import Column, Indices
from jupyflow.data.errors import InputError, counted
from jupyflow.data.spreading import EXACT

_MOST_BYTES = 2**30  # of a lattice that is nearly all gaps
_MOST_CELLS_PER_ROW = 10


@dataclass(frozen=True)
class Axis:
    """A key's values in natural order, and the place of each row among them."""

    name: str
    labels: NDArray[Any]
    places: Indices

    @staticmethod
    def of(name: str, column: Column) -> "Axis":
        _, first, inverse = np.unique(column.ids(), return_index=True, return_inverse=True)
        order = np.argsort(column.take(first).ranks())
        return Axis(name, _as_array(column.take(first[order])), np.argsort(order)[inverse])


def _as_array(column: Column) -> NDArray[Any]:
    return np.array(column.to_series())


@dataclass(frozen=True)
class Lattice:
    """Where each of a table's rows goes in an array."""

    length: int
    axes: Sequence[Axis]

    @staticmethod
    def of(annotations: Annotations) -> "Lattice":
        length = len(annotations)
        axes = [Axis.of(key, annotations.columns[key]) for key in annotations.keys]
        if not axes and length != 1:
            axes = [Axis("row", np.arange(length), np.arange(length))]
        lattice = Lattice(length, axes)
        lattice.check_size(bytes_per_cell=8)
        return lattice

    @property
    def dims(self) -> tuple[str, ...]:
        return tuple(axis.name for axis in self.axes)

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(len(axis.labels) for axis in self.axes)

    def cells(self) -> Indices:
        """Give each row's place in the flattened lattice."""
        cells = np.zeros(self.length, np.intp)
        for axis in self.axes:
            cells = cells * len(axis.labels) + axis.places
        return cells

    def check_size(self, bytes_per_cell: int) -> None:
        size = math.prod(self.shape)
        if size * bytes_per_cell > _MOST_BYTES and size > _MOST_CELLS_PER_ROW * self.length:
            sides = " × ".join(f"{len(axis.labels):,} #{axis.name}" for axis in self.axes)
            raise InputError(
                f"to_xarray() would spread {counted(self.length, 'row')} over {size:,} cells "
                f"({sides}): {size * bytes_per_cell / 1e9:,.1f} GB, nearly all of it NaN.\n"
                "Use to_frame(), or choose fewer rows with .where(...)."
            )

    def fill(self, rows: Indices, items: NDArray[Any] | list[NDArray[Any]]) -> NDArray[Any]:
        """Put items of one shape at their rows' places, with NaN in the rest."""
        parts = items if isinstance(items, list) else [items]
        own = items[0].shape if isinstance(items, list) else items.shape[1:]
        cells = self.cells()[rows]
        gaps = np.ones(math.prod(self.shape), bool)
        gaps[cells] = False
        dtype = _holding(parts, bool(gaps.any()))
        self.check_size(dtype.itemsize * math.prod(own))
        filled = np.empty((len(gaps), *own), dtype)
        if gaps.any():
            filled[gaps] = dtype.type("NaT") if dtype.kind in "mM" else np.nan
        if isinstance(items, list):
            for cell, item in zip(cells.tolist(), items, strict=True):
                filled[cell, ...] = item
        else:
            filled[cells] = items
        return filled.reshape((*self.shape, *own))

    def coordinate(self, column: Column) -> tuple[tuple[str, ...], NDArray[Any]]:
        """Lay a plain annotation along the fewest axes that decide it."""
        few = (axes for count in range(3) for axes in combinations(self.axes, count))
        parts = (Lattice(self.length, axes) for axes in few if self.length)
        part = next((part for part in parts if part._decides(column)), self)
        return part.dims, part.fill(np.arange(self.length), _as_array(column))

    def _decides(self, column: Column) -> bool:
        cells = self.cells()
        codes = np.empty(math.prod(self.shape), np.intp)
        codes[cells] = column.codes
        return np.array_equal(codes[cells], column.codes)


def _holding(parts: list[NDArray[Any]], gaps: bool) -> np.dtype[Any]:
    """Choose a type that holds all the parts unchanged, and NaN if there are gaps."""
    dtypes = {part.dtype for part in parts}
    kinds = {dtype.kind for dtype in dtypes}
    if kinds <= set("biufc"):
        dtype = np.result_type(*dtypes)
        if gaps and dtype.kind in "biu":
            dtype = np.result_type(dtype, np.float32)
        return np.dtype(object) if dtype.kind in "fc" and any(map(rounds, parts)) else dtype
    if kinds in ({"m"}, {"M"}) or (kinds in ({"U"}, {"S"}) and not gaps):
        return np.result_type(*dtypes)
    return np.dtype(object)


def rounds(part: NDArray[Any]) -> bool:
    """Tell whether an array has integers that a float cannot hold."""
    if part.dtype.kind not in "iu" or part.itemsize < 8 or not part.size:
        return False
    return int(part.max()) > EXACT or int(part.min()) < -EXACT
