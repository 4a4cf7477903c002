"""A value as JSON, with files in open formats for its large parts. `decoding` undoes it."""

import datetime
import json
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from decimal import Decimal
from pathlib import Path, PurePath
from typing import Any

import numpy as np
import pandas as pd

from jupyflow.data.annotations import Annotations
from jupyflow.data.kinds import (
    described,
    fields_of,
    figure_of,
    is_a,
    is_group,
    is_record,
    is_xarray,
)
from jupyflow.formats.images import pixels_of, write_figure
from jupyflow.formats.misfits import Misfit
from jupyflow.formats.stored_frames import flattened

TAG = "$type"
_AS_THEY_ARE = frozenset({str, int, bool, type(None)})
_LONGEST_INLINE = 2000  # characters; the index is held in memory

# Subclasses come before their bases.
_AS_TEXT: dict[str, tuple[Any, Callable[[Any], str]]] = {
    "path": (PurePath, PurePath.as_posix),
    "complex": (complex, repr),
    "decimal": (Decimal, str),
    "timestamp": (pd.Timestamp, pd.Timestamp.isoformat),
    "pandas timedelta": (pd.Timedelta, pd.Timedelta.isoformat),
    "datetime": (datetime.datetime, datetime.datetime.isoformat),
    "date": (datetime.date, datetime.date.isoformat),
    "time": (datetime.time, datetime.time.isoformat),
}


def is_plain(value: Any) -> bool:
    """Tell whether JSON gives a value back as it is, and no name in it starts with `$`.

    >>> is_plain({"a": [1, 2.5, None]}), is_plain({1: "a"}), is_plain((1, 2))
    (True, False, False)
    """
    kind = type(value)
    if kind is dict:
        for name, field in value.items():
            if type(name) is not str or name[:1] == "$":
                return False
            if type(field) not in _AS_THEY_ARE and not is_plain(field):
                return False
        return True
    if kind is float:
        return math.isfinite(value)
    return all(map(is_plain, value)) if kind is list else kind in _AS_THEY_ARE


@dataclass(frozen=True)
class Encoder:
    """Encodes the values of one row. `new_file(suffix)` names each file that it needs."""

    new_file: Callable[[str], Path]

    def whole(self, value: Any) -> Any:
        """Encode a row's value, into a file of its own if it is long."""
        encoded = self.encode(value)
        if (
            isinstance(encoded, str | list | dict)
            and len(text := json.dumps(encoded)) > _LONGEST_INLINE
        ):
            return self._file("json", ".json", lambda file: file.write(text.encode("ascii")))
        return encoded

    def encode(self, value: Any) -> Any:
        return value if is_plain(value) else self._tagged(value)

    def _tagged(self, value: Any) -> Any:
        if type(value) is np.ndarray:
            return self._array(value)
        if type(value) is list:
            return self._all(value)
        if type(value) is dict:
            return self._container(value)
        if isinstance(value, np.generic) and not isinstance(value, str | float | bytes):
            return self._scalar(value)
        if value is None or isinstance(value, str | int):
            return value
        if isinstance(value, float):
            return value if math.isfinite(value) else {TAG: "float", "text": str(value)}
        for encoder in (self._simple, self._scientific, self._container):
            if (encoded := encoder(value)) is not None:
                return encoded
        raise Misfit(f"no open format holds {described(value)}")

    def _file(self, tag: str, suffix: str, write: Callable[[Any], object]) -> dict[str, Any]:
        path = self.new_file(suffix)
        with path.open("wb") as file:
            write(file)
        return {TAG: tag, "file": f"{path.parent.name}/{path.name}"}

    def _all(self, items: Any) -> list[Any]:
        return [self.encode(item) for item in items]

    def _scalar(self, value: Any) -> Any:
        if value.dtype.kind not in "biufcmM" or value.dtype.type in (np.longdouble, np.clongdouble):
            return {TAG: "element", "array": self._array(np.asarray(value))}
        item = int(value.view("int64")) if value.dtype.kind in "mM" else value.item()
        return {TAG: "numpy", "dtype": str(value.dtype), "item": self.encode(item)}

    def _simple(self, value: Any) -> Any:
        if value is pd.NA or value is pd.NaT:
            return {TAG: "NA" if value is pd.NA else "NaT"}
        for tag, (kind, as_text) in _AS_TEXT.items():
            if isinstance(value, kind):
                return {TAG: tag, "text": as_text(value)}
        if isinstance(value, datetime.timedelta):
            return {TAG: "timedelta", "items": [value.days, value.seconds, value.microseconds]}
        if isinstance(value, range | slice):
            return {
                TAG: type(value).__name__,
                "items": self._all([value.start, value.stop, value.step]),
            }
        if isinstance(value, pd.Interval):
            return {TAG: "interval", "items": self._all([value.left, value.right, value.closed])}
        if isinstance(value, bytes | bytearray):
            return self._file("bytes", ".bin", lambda file: file.write(value))
        return None

    def _scientific(self, value: Any) -> Any:
        if figure_of(value) is not None:
            return self._file("picture", ".png", lambda file: write_figure(file, value, "png"))
        if is_a(value, "PIL.Image", "Image"):
            return self._array(pixels_of(value))
        if isinstance(value, pd.DataFrame):
            return self._frame("frame", value)
        if isinstance(value, pd.Series):
            return self._frame("series", value.to_frame("value")) | {
                "name": self.encode(value.name)
            }
        if is_xarray(value):
            return self._xarray(value)
        if isinstance(value, np.ndarray | pd.Index) or is_a(value, "dask.array", "Array"):
            return self._array(np.asanyarray(value))
        return None

    def _array(self, array: Any) -> dict[str, Any]:
        if isinstance(array, np.ma.MaskedArray):
            return {TAG: "masked", "items": self._all([array.data, np.ma.getmaskarray(array)])}
        if array.dtype.hasobject:
            return {TAG: "objects", "shape": array.shape, "items": self._all(array.flat)}
        return self._file("array", ".npy", lambda file: np.save(file, array, allow_pickle=False))

    def _frame(self, tag: str, frame: pd.DataFrame) -> dict[str, Any]:
        columns, layout = flattened(frame)
        try:
            data = columns.to_parquet(index=False)
        except (TypeError, ValueError, NotImplementedError) as error:
            raise Misfit(f"Parquet cannot hold a frame ({error})") from error
        encoded = self._file(tag, ".parquet", lambda file: file.write(data))
        return encoded | {"layout": self.encode(layout)}

    def _xarray(self, value: Any) -> dict[str, Any]:
        stacked = {
            name: list(levels)
            for name, coord in value.coords.variables.items()
            if name in coord.dims and (levels := getattr(coord, "level_names", None))
        }
        if stacked:
            value = value.reset_index(list(stacked))

        def parts(array: Any) -> list[Any]:
            return [list(array.dims), np.asarray(array.values), dict(array.attrs)]

        found = {
            "coords": {name: parts(coord) for name, coord in value.coords.variables.items()},
            "stacked": stacked,
        }
        if is_a(value, "xarray", "DataArray"):
            return {
                TAG: "DataArray",
                "parts": self.encode({**found, "name": value.name, "data": parts(value)}),
            }
        variables = {name: parts(array) for name, array in value.data_vars.items()}
        return {
            TAG: "Dataset",
            "parts": self.encode({**found, "attrs": value.attrs, "data": variables}),
        }

    def _container(self, value: Any) -> Any:
        if is_group(value):
            return {TAG: "group", **self._table(value.columns, value)}
        if isinstance(value, tuple) and is_record(type(value)):
            return {
                TAG: "namedtuple",
                "name": type(value).__name__,
                "fields": self.encode(fields_of(value)),
            }
        if is_record(type(value)):
            fields = fields_of(value)
            if TAG not in fields and all(isinstance(name, str) for name in fields):
                return {name: self.encode(field) for name, field in fields.items()}
            return {TAG: "dict", "items": [self._all(pair) for pair in fields.items()]}
        for kind in (tuple, set, frozenset):
            if isinstance(value, kind):
                return {TAG: kind.__name__, "items": self._all(value)}
        return self._all(value) if isinstance(value, list) else None

    def _table(self, annotations: Annotations, values: Sequence[Any]) -> dict[str, Any]:
        return {
            "keys": annotations.keys,
            "annotations": [
                [n, self._all(annotations.columns[n].tolist())] for n in annotations.names
            ],
            "values": [self.whole(value) for value in values],
        }
