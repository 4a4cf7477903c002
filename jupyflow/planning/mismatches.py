"""The words for rows that have no partner, or two."""

import re
from collections.abc import Sequence

import numpy as np

from jupyflow.data.annotations import Annotations
from jupyflow.data.column import Column, Mask
from jupyflow.data.errors import MatchError, counted, listing
from jupyflow.data.spelling import Annotation
from jupyflow.planning.joining import Comparison
from jupyflow.planning.layout import HOLLOW, REMOVED, Layout, any_unknown, is_among
from jupyflow.planning.roles import Role

MEETING = "\0meeting"  # the column that tells in which step the members of groups meet
_SHOWN = 5
_LIKENESSES = (
    ("only in case", str.casefold),
    ("only in spaces", lambda text: "".join(text.split())),
    ("only in leading zeros", lambda text: re.sub(r"(?<![0-9])0+(?=[0-9])", "", text)),
    ("only in spelling", lambda text: re.sub(r"(?<![0-9])0+(?=[0-9])|[\W_]", "", text.casefold())),
)


def no_partner(
    node: str, ours: Role, theirs: Role, compared: Sequence[str], rows: Annotations, cause: str
) -> str:
    """Describe rows of one input that have no partner in another."""
    compared = rows.keys if MEETING in compared else compared
    labels = some_rows(rows, compared)
    if cause == "skipped":
        return (
            f"{node!r} skipped {counted(len(rows), 'row')} of {ours.name!r} with no partner in "
            f"{theirs.name!r}: {'; '.join(labels)}"
        )
    total = counted(int(np.count_nonzero(ours.layout.state < HOLLOW)), "row")
    lines = [
        f"{node!r} has no partner in input {theirs.name!r} for {len(rows):,} of the {total} of "
        f"{ours.name!r}.",
        *(f"  {line}" for line in labels),
        *near_misses(rows, repr(theirs.name), theirs.layout, compared),
        'To leave such rows out: .match(unmatched="skip")',
    ]
    return "\n".join(lines)


def some_rows(rows: Annotations, also: Sequence[str]) -> list[str]:
    labels = [rows.label(row, also) for row in range(min(len(rows), _SHOWN))]
    return labels + [f"and {len(rows) - _SHOWN:,} more"] * (len(rows) > _SHOWN)


def near_misses(rows: Annotations, who: str, layout: Layout, compared: Sequence[str]) -> list[str]:
    """Say what a table has that comes closest to some rows which it lacks."""
    compared = [name for name in compared if name in layout.columns]
    ours = [rows.columns[name] for name in compared]
    there = [layout.columns[name] for name in compared]
    if Comparison(ours, there).left_among(np.ones(len(rows), bool), layout.state == REMOVED).any():
        return [f"{who} had a partner, but a selection removed it."]
    usable = (layout.state < HOLLOW) & ~any_unknown(there, len(layout))
    if not usable.any():
        return [f"{who} has no rows."]
    absent = []
    for name, mine, column in zip(compared, ours, there, strict=True):
        values = column.take(usable).present()
        shown = layout.annotations.shown(name)
        unmet = mine.take(~is_among(mine, values)).present()
        for words, fold in _LIKENESSES if unmet else ():
            folded = {fold(str(value)): value for value in values}
            for value in unmet[:100]:
                if (close := folded.get(fold(str(value)))) is not None:
                    return [f"{who} has {shown}={_quoted(close)}, which differs {words}."]
        if unmet:
            absent.append(f"{who} has {shown}: {listing(map(_quoted, values), 8)}.")
    if absent:
        return absent[:2]
    nearest = layout.annotations.label(_nearest(ours, there, usable), compared)
    return [f"The nearest in {who} is {nearest}."]


def _nearest(ours: list[Column], there: list[Column], usable: Mask) -> int:
    agreed = sum(is_among(b, [a[0]]).astype(int) for a, b in zip(ours, there, strict=True))
    return int(np.argmax(np.where(usable, agreed, -1)))


def _quoted(value: Annotation) -> str:
    text = "(blank)" if value is None else str(value)
    return text if text == text.strip() else repr(text)


def two_partners(
    node: str, rows: Annotations, row: int, theirs: Role, both: Sequence[int]
) -> MatchError:
    partners = "".join(f"\n  {theirs.layout.annotations.label(other)}" for other in both)
    return MatchError(
        f"{node!r} has two partners in input {theirs.name!r} for the row "
        f"{rows.label(row, theirs.compared)}:{partners}\n"
        "Compare more columns with on=[...], merge the partners with .group(...), "
        "or run each pair with cross=True."
    )
