"""Values as the plain JSON that any program reads."""

import datetime
import enum
import json
import math
from decimal import Decimal
from pathlib import PurePath
from typing import Any

import numpy as np
import pandas as pd

from jupyflow.data.conversion import to_frame
from jupyflow.data.kinds import described, fields_of, is_a, is_group, is_record
from jupyflow.data.spelling import as_annotation
from jupyflow.data.spreading import flat_frame
from jupyflow.formats.misfits import Misfit


def json_text(value: Any, indent: int | None = None) -> str:
    """Give a value as strict JSON, in which NaN is null and an infinity is text.

    >>> json_text({"n": np.int8(3), "at": np.array([0.5, np.nan])})
    '{"n": 3, "at": [0.5, null]}'
    """
    try:
        return json.dumps(plain(value), indent=indent, ensure_ascii=False, allow_nan=False)
    except RecursionError:
        raise Misfit("JSON cannot hold a value that contains itself.") from None


def plain(value: Any) -> Any:
    """Give a value as lists, dicts, text, numbers, booleans and None."""
    if isinstance(value, enum.Enum):
        return plain(value.value)
    if value is None or isinstance(value, str | int):
        return value
    if isinstance(value, float | np.floating):
        number = as_annotation(value)
        return str(number) if math.isinf(value) else number
    if value is pd.NA or isinstance(value, _AS_ANNOTATIONS):
        return as_annotation(value)
    if isinstance(value, Decimal):
        return str(value)
    if is_record(type(value)):
        return _of_fields(value)
    return [plain(item) for item in _items(value)] if _is_listed(value) else _of_array(value)


_AS_ANNOTATIONS = (
    *(np.integer, np.bool_, np.datetime64, PurePath),
    *(datetime.date, datetime.time, datetime.timedelta),
)


def _of_fields(record: Any) -> dict[str, Any]:
    fields = fields_of(record)
    found = {str(name): plain(field) for name, field in fields.items()}
    if len(found) < len(fields):
        raise Misfit("JSON names are text, and two of this dict's keys have the same text.")
    return found


def _is_listed(value: Any) -> bool:
    return is_group(value) or isinstance(
        value, list | tuple | range | set | frozenset | pd.DataFrame
    )


def _items(value: Any) -> Any:
    if is_group(value):
        value = to_frame(value.columns, value)
    if isinstance(value, pd.DataFrame):
        return flat_frame(value).to_dict("records")
    return sorted(value, key=repr) if isinstance(value, set | frozenset) else value


def _of_array(value: Any) -> Any:
    if isinstance(value, pd.Index) or is_a(value, "xarray", "DataArray"):
        value = value.to_numpy()
    if not isinstance(value, np.ndarray):
        raise Misfit(
            f"JSON cannot hold {described(value)}.\n"
            "Turn it into lists, dicts, text and numbers, or pass writer=."
        )
    if value.dtype.kind in "biuU":
        return value.tolist()
    if value.dtype.kind in "mM":  # `tolist` would give bare nanoseconds
        return plain(list(value) if value.ndim else value[()])
    return plain(value.tolist())
