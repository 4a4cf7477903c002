"""Values from the JSON and files that `packing` made. Nothing that they name is run or imported."""

import collections
import datetime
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
from jupyflow.data.errors import InputError, JupyflowError, NoFilesError
from jupyflow.formats.lazy import Lazy
from jupyflow.formats.packing import TAG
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
class Unpacker:
    """Unpacks the values of one saved table."""

    folder: Path

    def whole(self, packed: Any) -> Any:
        """Unpack a row's value, and say so in plain words if it is gone or damaged."""
        try:
            return self.unpack(packed)
        except FileNotFoundError as error:
            raise NoFilesError(
                f"{error.filename} is gone. If the table has been saved again, load it again."
            ) from None
        except JupyflowError:
            raise
        except (ValueError, TypeError, LookupError, EOFError, OSError) as error:
            file = packed.get("file", "") if isinstance(packed, dict) else ""
            raise InputError(f"{self.folder / str(file)} is damaged: {error!r}") from error

    def unpack(self, packed: Any) -> Any:
        if isinstance(packed, list):
            return [self.unpack(item) for item in packed]
        if not isinstance(packed, dict):
            return packed
        tag = packed.get(TAG)
        if tag is None:
            return {name: self.unpack(field) for name, field in packed.items()}
        if tag in _FROM_TEXT:
            return _FROM_TEXT[tag](packed["text"])
        if tag in _FROM_ITEMS:
            return _FROM_ITEMS[tag](self.unpack(packed["items"]))
        return self._from_file(tag, packed) if "file" in packed else self._from_parts(tag, packed)

    def _from_file(self, tag: str, packed: dict[str, Any]) -> Any:
        path = inside(self.folder, packed["file"])
        match tag:
            case "array":
                return np.load(path, allow_pickle=False)
            case "json":
                return self.unpack(json.loads(path.read_bytes()))
            case "bytes":
                return path.read_bytes()
            case "picture":
                return _picture(path)
            case "frame":
                return restored(path, self.unpack(packed["layout"]))
            case "series":
                series = restored(path, self.unpack(packed["layout"]))["value"]
                series.name = self.unpack(packed["name"])
                return series
        raise ValueError(f"unknown {TAG} {tag}")

    def _from_parts(self, tag: str, packed: dict[str, Any]) -> Any:
        match tag:
            case "NA" | "NaT":
                return pd.NA if tag == "NA" else pd.NaT
            case "numpy":
                return np.array(self.unpack(packed["item"]), packed["dtype"])[()]
            case "element":
                return self.unpack(packed["array"])[()]
            case "objects":
                return objects(self.unpack(packed["items"])).reshape(packed["shape"])
            case "namedtuple":
                fields = self.unpack(packed["fields"])
                return collections.namedtuple(packed["name"], fields, rename=True)(*fields.values())
            case "DataArray" | "Dataset":
                return _xarray(tag, self.unpack(packed["parts"]))
            case "group":
                return self._group(packed)
        raise ValueError(f"unknown {TAG} {tag}")

    def _group(self, packed: dict[str, Any]) -> Any:
        from jupyflow.data.rows import Rows

        columns = {name: Column.of(self.unpack(cells)) for name, cells in packed["annotations"]}
        annotations = Annotations(len(packed["values"]), columns, tuple(packed["keys"]))
        return Rows(annotations, Lazy(self.whole, packed["values"]))


def _picture(path: Path) -> Any:
    from PIL import Image

    with Image.open(path, formats=["PNG"]) as image:
        return np.array(image)


def _xarray(tag: str, parts: dict[str, Any]) -> Any:
    import xarray as xr

    coords = {name: tuple(coord) for name, coord in parts["coords"].items()}
    if tag == "DataArray":
        dims, data, attrs = parts["data"]
        return xr.DataArray(data, coords, dims, parts["name"], attrs).set_index(parts["stacked"])
    variables = {name: tuple(variable) for name, variable in parts["data"].items()}
    return xr.Dataset(variables, coords, parts["attrs"]).set_index(parts["stacked"])
