"""`spelling.typed` for long columns, with a short cut for numbers that plainly fit a float."""

import re
from collections.abc import Sequence

import numpy as np
import pandas as pd

from jupyflow.data.spelling import Annotation, typed

_LINES_OF_NUMBERS = re.compile(r"(?:-?+(?:[1-9][0-9]*+|0)(?:\.[0-9]++)?+(?:e-[0-9]{2})?+\n)++")
_FEW = 10_000
_EXACT_LENGTH = 15  # a float holds any number of up to 15 digits


def typed_column(texts: Sequence[str]) -> list[Annotation]:
    """Give what `typed` gives, several times faster where most values differ.

    >>> typed_column(["3", "", "-0.5"]), typed_column(["01", "2"])
    ([3.0, None, -0.5], ['01', '2'])
    """
    if not _LINES_OF_NUMBERS.fullmatch(next(filter(None, texts), "") + "\n"):
        return typed(texts)
    # Where the first cells all differ the rest may too, and then no dict of them is needed.
    if len(set(texts[:_FEW])) == _FEW and (numbers := _numbers(texts)) is not None:
        return list(numbers)
    distinct = dict.fromkeys(texts)
    distinct.pop("", None)
    if (numbers := _numbers(list(distinct))) is None:
        return typed(texts)
    return list(map(dict(zip(distinct, numbers, strict=True)).get, texts))


def _numbers(distinct: Sequence[str]) -> list[float] | None:
    lines = "\n".join(distinct) + "\n"
    if not _LINES_OF_NUMBERS.fullmatch(lines) or lines.count("\n") != len(distinct):
        return None
    whole = "." not in lines and "e" not in lines
    long = max(map(len, distinct)) > _EXACT_LENGTH
    if (whole and long) or "-0\n" in lines:
        return None
    numbers: list[float] = list(map(int if whole else float, distinct))
    if long:
        pairs = zip(distinct, numbers, strict=True)
        if any(len(text) > _EXACT_LENGTH and repr(number) != text for text, number in pairs):
            return None
    return numbers if len(pd.unique(np.array(numbers))) == len(numbers) else None
