"""The control wells of each plate, and their statistics."""

import re
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

import jupyflow as jf
from jupyflow.messages import counted, listing, suggestion
from jupyflow.nodes.table_columns import (
    Floats,
    Label,
    Names,
    column_in,
    columns_in,
    equal_to,
    factorized,
    numbers_in,
)
from jupyflow.nodes.table_groups import Groups, Indices, aggregated, shown

_PLATE = re.compile(r"(?:metadata.?)?(?:plate|(?:plate.?)?barcode).?(?:id|name|number|no)?", re.I)


def plates_of(frame: pd.DataFrame, by: Names) -> Groups:
    """Part the lines by some columns or, by default, by those that name a plate."""
    if by is None or by == "":
        return Groups.of(frame, [n for n in frame.columns.tolist() if _PLATE.fullmatch(str(n))])
    return Groups.of(frame, columns_in(frame, by))


@dataclass(frozen=True)
class Controls:
    """The values of one kind of control, with the plate of each."""

    values: Floats
    codes: Indices
    counts: Indices

    @staticmethod
    def of(plates: Groups, column: str, controls: str, label: Label, least: int) -> "Controls":
        """Find the wells with a label and a value. Each plate must have some."""
        frame = plates.frame
        labels, values = frame[column_in(frame, controls)], numbers_in(frame, column)
        lines = np.flatnonzero(equal_to(labels, [label], any_case=True))
        lines = lines[~np.isnan(values[lines])]
        counts = np.bincount(plates.codes[lines], minlength=plates.count)
        for plate in np.flatnonzero(counts < least)[:1] if len(values) else ():
            there = list(map(shown, factorized(labels[plates.codes == plate])[1]))
            hint = "" if shown(label) in there else suggestion(shown(label), there)
            raise jf.InputError(
                f"{plates.label(plate)} has {counted(counts[plate], 'control')} with "
                f"{labels.name}={shown(label)} and a value in {column!r}, and needs {least}."
                f"{hint}\nIts {labels.name} is: {listing(there)}"
            )
        return Controls(values[lines], plates.codes[lines], counts)

    def summary(self, statistic: str) -> Any:
        return aggregated(self.values, self.codes, len(self.counts), statistic)

    def robust_std(self) -> Any:
        """Estimate the standard deviation from the median absolute deviation."""
        deviations = abs(self.values - self.summary("median")[self.codes])
        return 1.4826 * aggregated(deviations, self.codes, len(self.counts), "median")
