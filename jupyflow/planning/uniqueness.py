"""The rule that no two rows of a table have the same keys."""

from collections.abc import Callable

import numpy as np

from jupyflow.data.errors import MatchError
from jupyflow.planning.joining import combine
from jupyflow.planning.layout import PENDING, Layout


def unique(
    layout: Layout, node: str, origin: Callable[[int], str] | None = None, advice: str = ""
) -> Layout:
    """Refuse two rows with the same keys. Where a filter may yet remove one, it waits.

    `origin` can call each row by something that its annotations do not show, such as its file.
    """
    ids, count = combine([layout.columns[key].ids() for key in layout.keys], len(layout))
    live = layout.live
    twins = live & (np.bincount(ids[live], minlength=count)[ids] > 1)
    if not twins.any():
        return layout
    sure = twins & layout.sure
    clashing = np.flatnonzero(sure & (np.bincount(ids[sure], minlength=count)[ids] > 1))
    if len(clashing) == 0:
        return layout.marking(twins & ~sure, PENDING)
    both = clashing[ids[clashing] == ids[clashing[0]]][:2]
    annotations = layout.annotations
    lines = "".join(
        f"\n  {annotations.label(row, annotations.names[:8])}"
        f"  ({origin(row) if origin else f'row {row + 1}'})"
        for row in both
    )
    raise MatchError(f"{node!r} would make two rows with the same keys:{lines}\n{advice}".rstrip())
