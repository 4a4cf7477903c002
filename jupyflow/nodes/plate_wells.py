"""Naming the well of each line of a table, from one column or from a row's and a column's."""

from functools import lru_cache
from typing import Any

import numpy as np
import pandas as pd

import jupyflow as jf
from jupyflow.nodes.table_columns import Names, columns_in, factorized
from jupyflow.sheets import header_for, spelt_well, well_at, well_position


@lru_cache(maxsize=2**14, typed=True)
def named_well(*given: Any) -> str:
    """Name the well that one text stands for, or a row and a column."""
    position = well_position(*given) if len(given) == 1 else well_at(*given)
    if position is None:
        shown = ", column ".join("(blank)" if part is None else str(part) for part in given)
        raise jf.InputError(
            f"{'Row ' * (len(given) - 1)}{shown} is no well, such as B03. "
            "Rows and columns count from 1."
        )
    return spelt_well(position)


def wells_in(frame: pd.DataFrame, source: Names) -> Any:
    """Name each line's well, by default from `well`, or else from `row` and `column`."""
    if not source:
        by_place = header_for("well", frame.columns) is None and header_for("row", frame.columns)
        source = ["row", "column"] if by_place else ["well"]
    parts = [factorized(frame[name]) for name in columns_in(frame, source)]
    if len(parts) > 2:
        raise jf.InputError("Wells are in one column, or in two: their rows and their columns.")
    spelt = [[None, *values] for _, values in parts]
    shape = [len(values) for values in spelt]
    lines, distinct = pd.factorize(np.ravel_multi_index([codes + 1 for codes, _ in parts], shape))
    places = (at.tolist() for at in np.unravel_index(distinct, shape))
    given = (map(values.__getitem__, at) for values, at in zip(spelt, places, strict=True))
    return pd.Index(list(map(named_well, *given)), dtype="str").array.take(lines)
