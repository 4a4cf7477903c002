"""A table as a pandas or an xarray object."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import pandas as pd

from jupyflow.data.annotations import Annotations
from jupyflow.data.spreading import Spread, beside, spread

if TYPE_CHECKING:
    import xarray as xr


def to_frame(annotations: Annotations, values: Sequence[Any]) -> pd.DataFrame:
    """Give the annotations, then the values: records spread into columns, and frames stacked."""
    return joined(annotations, spread(values))


def joined(annotations: Annotations, values: Spread) -> pd.DataFrame:
    """Put each line of spread values beside its row's annotations."""
    lines = annotations if values.rows is None else annotations.take(values.rows)
    columns: dict[Any, Any] = {name: lines.columns[name].to_series() for name in lines.names}
    columns.update(zip(beside(values.columns, lines.names), values.columns.values(), strict=True))
    return pd.DataFrame(columns, index=pd.RangeIndex(len(lines)), copy=False)


def to_xarray(annotations: Annotations, values: Sequence[Any]) -> "xr.DataArray | xr.Dataset":
    """Give the values with a dimension for each key in front of their own, and NaN in gaps."""
    from jupyflow.data.stacking import stack  # xarray is slow to import

    return stack(annotations, values)
