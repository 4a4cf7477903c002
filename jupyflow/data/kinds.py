"""What kind of thing a value is, told without importing the library that made it."""

import dataclasses
import sys
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd


def is_a(value: object, module: str, name: str) -> bool:
    """Tell whether a value is of a library's class. It cannot be, if that was never imported."""
    kind = getattr(sys.modules.get(module), name, None)
    return kind is not None and isinstance(value, kind)


def is_xarray(value: object) -> bool:
    return is_a(value, "xarray", "DataArray") or is_a(value, "xarray", "Dataset")


def is_group(value: object) -> bool:
    """Tell whether a value is a group's rows, whose annotations are its `columns`."""
    return is_a(value, "jupyflow.data.rows", "Rows")  # which imports this module


def is_record(kind: type) -> bool:
    """Tell whether values of a type have named fields, which spread into columns."""
    if issubclass(kind, tuple):
        return hasattr(kind, "_fields")
    if issubclass(kind, Mapping | pd.Series):
        return not kind.__module__.startswith("xarray.")
    return dataclasses.is_dataclass(kind)


def fields_of(record: Any) -> Mapping[Any, Any]:
    """Give the fields of a mapping, dataclass, named tuple or Series."""
    if isinstance(record, dict):
        return record if type(record) is dict else dict(record)
    if isinstance(record, Mapping):
        return dict(record)
    if isinstance(record, pd.Series):
        return dict(zip(distinct_names(record.index), record.array, strict=True))
    if isinstance(record, tuple):
        return dict(zip(record._fields, record, strict=True))  # type: ignore[attr-defined]
    return {field.name: getattr(record, field.name) for field in dataclasses.fields(record)}


def distinct_names(labels: Any) -> list[Any]:
    """Make labels fit to head columns: join those of several levels, and number repeats.

    >>> distinct_names([("area", "mean"), "n", "n"])
    ['area.mean', 'n', 'n.1']
    """
    names: dict[Any, None] = {}
    for label in labels:
        if isinstance(label, tuple):
            label = ".".join(str(part) for part in label if part != "")
        name, repeats = label, 0
        while name in names:
            repeats += 1
            name = f"{label}.{repeats}"
        names[name] = None
    return list(names)


def unwrapped(value: Any) -> Any:
    """Give the one element of an array with no dimensions, and any other value as it is."""
    if (isinstance(value, np.ndarray) or is_a(value, "xarray", "DataArray")) and value.ndim == 0:
        return None if np.ma.is_masked(value) else np.asarray(value)[()]
    return value


def figure_of(value: Any) -> Any:
    """Give the matplotlib figure that a value is or is drawn on, or None."""
    if "matplotlib.figure" not in sys.modules:
        return None
    if isinstance(value, np.ndarray) and value.dtype == object and value.size:
        value = value.flat[0]  # as from `plt.subplots` and `DataFrame.hist`
    if is_a(value, "matplotlib.artist", "Artist") or is_a(value, "seaborn.axisgrid", "_BaseGrid"):
        figure = value.figure
        return None if figure is None else figure.figure  # the whole, for a part of a figure
    return None


def described(value: object) -> str:
    """Name a value's kind for a message.

    >>> described(np.zeros((2, 3))), described(1)
    ('a float64 array of shape (2, 3)', 'an int')
    """
    if value is None:
        return "None"
    name = "group" if is_group(value) else type(value).__name__
    if isinstance(value, np.ndarray):
        name = f"{value.dtype} array of shape {value.shape}"
    return f"{'an' if name[0] in 'aeioAEIO' else 'a'} {name}"
