"""The value of a group: its members' values, loaded as they are read."""

import operator
from collections.abc import Iterator, Sequence
from typing import Any, overload

import numpy as np
import pandas as pd

from jupyflow.data.annotations import Annotations
from jupyflow.data.column import Indices, Objects
from jupyflow.data.conversion import to_frame, to_xarray
from jupyflow.data.copying import Values
from jupyflow.data.errors import counted, listing

_FOLDS: dict[Any, np.ufunc] = {np.sum: np.add, np.mean: np.add}
_FOLDS |= {np.max: np.maximum, np.amax: np.maximum, np.min: np.minimum, np.amin: np.minimum}


class Rows(Sequence[Any]):
    """The values of a group's members, sorted by key.

    Each value is loaded when it is read, so a loop over ten thousand images needs room for a few.
    So do NumPy's `sum`, `mean`, `min` and `max` with `axis=0`.

    Examples
    --------
    >>> import jupyflow as jf
    >>> rows = jf.Workflow().values({"b": 2, "a": 1}, key="well").group().run().values[0]
    >>> list(rows), list(rows.annotations["well"])
    ([1, 2], ['a', 'b'])
    """

    __jupyflow_frozen__ = True
    __slots__ = ("_all", "_at", "held")

    def __init__(self, held: Objects, annotations: Annotations, at: Indices) -> None:
        self.held = held
        self._all = annotations  # shared by all groups of a table, since few steps look at them
        self._at = at

    @property
    def columns(self) -> Annotations:
        return self._all.take(self._at)

    @property
    def key_names(self) -> tuple[str, ...]:
        """The annotations that are the members' keys."""
        return self._all.keys

    @property
    def annotations(self) -> pd.DataFrame:
        """The members' annotations, a line for each."""
        return self.columns.to_frame()

    def to_frame(self) -> pd.DataFrame:
        """Give the annotations and the values, as `Table.to_frame` does."""
        return to_frame(self.columns, Values(self.held))

    def to_xarray(self) -> Any:
        """Give the values with the members' keys as dimensions, as `Table.to_xarray` does."""
        return to_xarray(self.columns, Values(self.held))

    def __len__(self) -> int:
        return len(self.held)

    def __iter__(self) -> Iterator[Any]:
        return iter(Values(self.held))

    @overload
    def __getitem__(self, index: int) -> Any: ...
    @overload
    def __getitem__(self, index: slice) -> "Rows": ...
    def __getitem__(self, index: int | slice) -> Any:
        if isinstance(index, slice):
            return Rows(self.held[index], self._all, self._at[index])
        return Values(self.held)[operator.index(index)]

    def __eq__(self, other: object) -> bool:
        return list(self) == list(other) if isinstance(other, Rows | list) else NotImplemented

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Any:
        return np.array(list(self), dtype)

    def __array_function__(self, func: Any, types: Any, args: Any, kwargs: Any) -> Any:
        along_members = len(args) == 1 and kwargs == {"axis": 0}
        if func in _FOLDS and along_members and len(self) > 1:
            first = self[0]
            if type(first) is np.ndarray and first.size > 1000 and first.dtype.kind in "biuf":
                return self._fold(func, first)
        plain = [list(arg) if isinstance(arg, Rows) else arg for arg in args]
        return getattr(func, "_implementation", func)(*plain, **kwargs)

    def _fold(self, func: Any, first: Any) -> Any:
        """Reduce arrays one by one, with the result and type that NumPy gives for their stack."""
        kind, total = first.dtype, first
        for value in self[1:]:
            value = np.asarray(value)
            if value.shape != first.shape:
                raise ValueError(f"The group has the shapes {first.shape} and {value.shape}.")
            kind = np.result_type(kind, value.dtype)
            result = func(np.zeros(1, kind)).dtype
            wide = np.promote_types(result, np.float32) if func is np.mean else result
            total = total.astype(wide, copy=False)
            _FOLDS[func](total, value, out=total)
        return (total / len(self) if func is np.mean else total).astype(result, copy=False)

    def __reduce__(self) -> tuple[Any, ...]:
        if len(self._all) <= 20_000:  # pickled once for all groups that travel together
            return Rows, (self.held, self._all, self._at)
        return Rows, (self.held, self.columns, np.arange(len(self)))

    def __repr__(self) -> str:
        keys = listing(map(self._all.shown, self._all.keys))
        return f"<Rows: {counted(len(self), 'value')} by {keys}>"
