"""The control wells of each plate, and their statistics."""

import re
from collections.abc import Iterator, Sequence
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

    def summary(self, statistic: str) -> Any:
        return aggregated(self.values, self.codes, len(self.counts), statistic)

    def robust_std(self) -> Any:
        """Estimate the standard deviation from the median absolute deviation."""
        deviations = abs(self.values - self.summary("median")[self.codes])
        return 1.4826 * aggregated(deviations, self.codes, len(self.counts), "median")


def controls_of(
    plates: Groups, column: str, controls: str, labels: Sequence[Label], least: int
) -> Iterator[Controls]:
    """Find the wells with each label, in any case, and a value. Every plate must have some."""
    frame = plates.frame
    header, values = column_in(frame, controls), numbers_in(frame, column)
    codes, names = kinds = factorized(frame[header])
    for label in labels:
        lines = np.flatnonzero(equal_to(kinds, [label], any_case=True))
        lines = lines[~np.isnan(values[lines])]
        counts = np.bincount(plates.codes[lines], minlength=plates.count)
        for plate in np.flatnonzero(counts < least)[:1] if len(values) else ():
            there = [shown([*names, None][n]) for n in pd.unique(codes[plates.codes == plate])]
            hint = "" if shown(label) in there else suggestion(shown(label), there)
            raise jf.InputError(
                f"There are too few controls in {plates.label(plate)}: "
                f"{counted(counts[plate], 'well')} with {header}={shown(label)} and a value in "
                f"{column!r}, where it takes {least}.{hint}\nIts {header} is: {listing(there)}"
            )
        yield Controls(values[lines], plates.codes[lines], counts)
