"""Values from the JSON and files that `encoding` made. Nothing they name is run or imported."""

import collections
import datetime
import functools
import json
from collections.abc import Callable
from dataclasses import dataclass
from decimal import Decimal
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from jupyflow.data.annotations import Annotations
from jupyflow.data.column import Column, objects
from jupyflow.data.errors import InputError, NoFilesError, blaming
from jupyflow.data.packing import Stored
from jupyflow.data.rows import Rows
from jupyflow.formats.data_arrays import data_array
from jupyflow.formats.encoding import TAG
from jupyflow.formats.stored_frames import restored

_FROM_TEXT: dict[str, Callable[[str], Any]] = {
    "float": float,
    "path": Path,
    "complex": complex,
    "decimal": Decimal,
    "timestamp": pd.Timestamp,
    "pandas timedelta": pd.Timedelta,
    "datetime": datetime.datetime.fromisoformat,
    "date": datetime.date.fromisoformat,
    "time": datetime.time.fromisoformat,
}
_FROM_ITEMS: dict[str, Callable[[list[Any]], Any]] = {
    "tuple": tuple,
    "set": set,
    "frozenset": frozenset,
    "dict": dict,
    "range": lambda items: range(*items),
    "slice": lambda items: slice(*items),
    "timedelta": lambda items: datetime.timedelta(*items),
    "interval": lambda items: pd.Interval(*items),
    "masked": lambda items: np.ma.MaskedArray(*items),
}


def inside(folder: Path, name: str) -> Path:
    """Give a file that an index names, which must lie in the index's own folder."""
    path = folder / name
    if not path.resolve().is_relative_to(folder.resolve()):
        raise InputError(f"The index of {folder} names {name!r}, which is outside that folder.")
    return path


@dataclass(frozen=True)
class Decoder:
    """Decodes the values of one saved table."""

    folder: Path

    def whole(self, encoded: Any) -> Any:
        """Decode a row's value, and say so in plain words if it is gone or damaged."""
        try:
            return self.decode(encoded)
        except FileNotFoundError as error:
            raise NoFilesError(
                f"{error.filename} is gone. If the table has been saved again, load it again."
            ) from None
        except Exception:
            file = encoded.get("file", "") if isinstance(encoded, dict) else ""
            with blaming(self.folder / str(file)):
                raise

    def decode(self, encoded: Any) -> Any:
        if isinstance(encoded, list):
            return [self.decode(item) for item in encoded]
        if not isinstance(encoded, dict):
            return encoded
        tag = encoded.get(TAG)
        if tag is None:
            return {name: self.decode(field) for name, field in encoded.items()}
        if tag in _FROM_TEXT:
            return _FROM_TEXT[tag](encoded["text"])
        if tag in _FROM_ITEMS:
            return _FROM_ITEMS[tag](self.decode(encoded["items"]))
        return (
            self._from_file(tag, encoded) if "file" in encoded else self._from_parts(tag, encoded)
        )

    def _locate(self, file: Any) -> Any:
        return inside(self.folder, file)

    def _from_file(self, tag: str, encoded: dict[str, Any]) -> Any:
        path = self._locate(encoded["file"])
        match tag:
            case "array":
                return np.load(path, allow_pickle=False)
            case "json":
                return self.decode(json.loads(path.read_bytes()))
            case "bytes":
                return path.read_bytes()
            case "picture":
                return _picture(path)
            case "frame":
                return restored(path, self.decode(encoded["layout"]))
            case "series":
                series = restored(path, self.decode(encoded["layout"]))["value"]
                series.name = self.decode(encoded["name"])
                return series
        raise ValueError(f"unknown {TAG} {tag}")

    def _from_parts(self, tag: str, encoded: dict[str, Any]) -> Any:
        match tag:
            case "NA" | "NaT":
                return pd.NA if tag == "NA" else pd.NaT
            case "numpy":
                return np.array(self.decode(encoded["item"]), encoded["dtype"])[()]
            case "element":
                return self.decode(encoded["array"])[()]
            case "objects":
                return objects(self.decode(encoded["items"])).reshape(encoded["shape"])
            case "namedtuple":
                fields = self.decode(encoded["fields"])
                return _named_tuple(encoded["name"], tuple(fields))(*fields.values())
            case "DataArray" | "Dataset":
                return _xarray(tag, self.decode(encoded["parts"]))
            case "group":
                return self._group(encoded)
        raise ValueError(f"unknown {TAG} {tag}")

    def _group(self, encoded: dict[str, Any]) -> Any:
        columns = {name: Column.of(self.decode(cells)) for name, cells in encoded["annotations"]}
        annotations = Annotations(len(encoded["values"]), columns, tuple(encoded["keys"]))
        members = objects([_Member(self, member) for member in encoded["values"]])
        return Rows(members, annotations, np.arange(len(members)))


@dataclass(frozen=True, slots=True, eq=False)
class _Member(Stored):
    """A group's member, which stays on disk until it is read."""

    decoder: Decoder
    encoded: Any

    def load(self) -> Any:
        return self.decoder.whole(self.encoded)


@functools.lru_cache(maxsize=256)
def _named_tuple(name: str, fields: tuple[str, ...]) -> Any:
    kind: Any = collections.namedtuple(name, fields, rename=True)  # type: ignore[misc]
    # No module offers the class, so it travels as its description.
    described = {"__reduce__": lambda self: (_as_named_tuple, (name, fields, tuple(self)))}
    return type(kind.__name__, (kind,), {"__slots__": (), **described})


def _as_named_tuple(name: str, fields: tuple[str, ...], values: tuple[Any, ...]) -> Any:
    return _named_tuple(name, fields)(*values)


def _picture(path: Path) -> Any:
    from PIL import Image

    with path.open("rb") as file, Image.open(file, formats=["PNG"]) as image:
        return np.array(image)


def _xarray(tag: str, parts: dict[str, Any]) -> Any:
    import xarray as xr

    coords = {name: tuple(coord) for name, coord in parts["coords"].items()}
    if tag == "DataArray":
        dims, data, attrs = parts["data"]
        found: Any = data_array(dims, data, attrs, coords, parts["name"])
    else:
        variables = {name: tuple(variable) for name, variable in parts["data"].items()}
        found = xr.Dataset(variables, coords, parts["attrs"])
    return found.set_index(parts["stacked"]) if parts["stacked"] else found
