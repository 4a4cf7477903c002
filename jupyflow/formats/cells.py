"""Which values a sheet's cells hold, and as what."""

import datetime
from decimal import Decimal
from pathlib import PurePath
from types import NoneType
from typing import Any

import numpy as np
import pandas as pd

from jupyflow.data.kinds import described, unwrapped
from jupyflow.data.spreading import cells_of
from jupyflow.formats.misfits import Misfit

_TIMES = (datetime.date, datetime.time, datetime.timedelta)
PLAIN = {str, int, float, bool, NoneType}
_AS_TEXT = (str, PurePath, Decimal, pd.Interval, pd.Period)


def sheet_cells(name: str, column: "pd.Series[Any]") -> list[Any]:
    """List a column as Python's own text, numbers, booleans and times, with None for blanks."""
    cells = cells_of(column)
    if set(map(type, cells)) <= PLAIN:
        return cells
    return [_cell(unwrapped(value), name, line) for line, value in enumerate(cells)]


def _cell(value: Any, name: str, line: int) -> Any:
    if isinstance(value, np.datetime64 | np.timedelta64):
        return pd.Series([value]).iloc[0]
    if type(value) in PLAIN or isinstance(value, _TIMES):
        return value
    if isinstance(value, np.bool_):
        return bool(value)
    if isinstance(value, int | np.integer):
        return int(value)
    if isinstance(value, float | np.floating):
        return float(value)
    if isinstance(value, _AS_TEXT):
        return str(value)
    raise Misfit(f"a cell cannot hold {described(value)}, as {name!r} is", line)
