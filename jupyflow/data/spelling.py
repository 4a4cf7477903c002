"""What an annotation's text means: blanks, numbers, booleans and natural order."""

import datetime
import math
import re
from collections.abc import Sequence
from decimal import Decimal
from pathlib import PurePath
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

Annotation: TypeAlias = str | int | float | bool | None

_TAIL = r"(\.[0-9]+)?([eE][+-][0-9]{1,3})?"
_PLAIN = re.compile(rf"-?(?:0|[1-9][0-9]{{0,99}}){_TAIL}")
_PADDED = re.compile(rf"-?[0-9]{{1,100}}{_TAIL}")
_DIGITS = re.compile(r"([0-9]{1,100})")
_NO_WORD = re.compile(r"\n(?:[-0-9][-+.0-9eE]*+|(?i:true|false))\n")
_KINDS = (str, int, float, np.integer, np.floating, np.bool_)
_TRUTHS = {"true": True, "false": False}


def is_annotation(value: object) -> bool:
    """Tell whether a value is a text, a number, a boolean or a blank."""
    return value is None or isinstance(value, _KINDS)


def as_annotation(value: Any) -> Annotation:
    """Give a value as Python's own text, number or boolean, and any blank as None.

    Dates and paths become text. Anything else is a TypeError.

    >>> [as_annotation(v) for v in (np.int8(3), "", float("nan"), datetime.date(2020, 1, 31))]
    [3, None, None, '2020-01-31']
    """
    if type(value) is int or type(value) is bool:
        return value
    if type(value) is float:
        return None if math.isnan(value) else value
    if isinstance(value, str):
        return str.__str__(value) or None
    if value is None or value is pd.NA or value is pd.NaT:
        return None
    if isinstance(value, np.bool_):
        return bool(value)
    if isinstance(value, np.datetime64 | np.timedelta64):
        kind = pd.Timestamp if isinstance(value, np.datetime64) else pd.Timedelta
        return as_annotation(kind(value))  # type: ignore[arg-type]
    if isinstance(value, int | np.integer):
        return int(value)
    if isinstance(value, float | np.floating | Decimal):
        # By way of its text, so that a float32 0.1 stays 0.1.
        number = float(value) if isinstance(value, float) else float(str(value))
        return None if math.isnan(number) else number
    if isinstance(value, datetime.date | datetime.time):
        return str(value).removesuffix(" 00:00:00")
    if isinstance(value, datetime.timedelta | PurePath):
        return str(value)
    raise TypeError(f"an annotation is a text, a number or a boolean, not a {type(value).__name__}")


def _number(text: str, form: re.Pattern[str]) -> int | float | None:
    found = form.fullmatch(text)
    if found is None:
        return None
    if found.lastindex is None:
        return int(text)
    number = float(text)
    if len(text) <= 15 and found[2] is None:  # a float holds any number of so few digits
        return number
    exact = Decimal(text)
    if Decimal(repr(number)) == exact:
        return number
    # Programs print a float with 17 or 19 digits too, and that text reads back with no loss.
    digits = len(exact.as_tuple().digits)
    return number if digits > 16 and Decimal(f"{number:.{digits - 1}e}") == exact else None


def typed(texts: Sequence[str | None]) -> list[Annotation]:
    """Read a column of texts: as numbers if all are plain and none would merge or round.

    >>> typed(["3", "", "-0.5"]), typed(["01", "2"]), typed(["1.1", "1.10"])
    ([3.0, None, -0.5], ['01', '2'], ['1.1', '1.10'])
    """
    as_typed: list[Annotation] = [text or None for text in texts]
    numbers: dict[Any, int | float] = {}
    for text in dict.fromkeys(texts):
        if text:
            number = _number(text, _PLAIN)
            if number is None:
                return as_typed
            numbers[text] = number
    if len(set(numbers.values())) < len(numbers):
        return as_typed
    if any(isinstance(number, float) for number in numbers.values()):
        if any(float(number) != number for number in numbers.values()):
            return as_typed
        numbers = {text: float(number) for text, number in numbers.items()}
    return list(map(numbers.get, texts))


def meaning(value: Annotation) -> Annotation:
    """Give what a value counts as when no other spelling stands beside it.

    >>> [meaning(text) for text in ("01", "1E3", "TRUE", "NA")]
    [1, '1E3', True, 'NA']
    """
    if not isinstance(value, str):
        return value
    number = _number(value, _PADDED)
    return _TRUTHS.get(value.lower(), value) if number is None else number


def are_words(values: Sequence[Annotation]) -> bool:
    """Tell quickly that all values are texts which `meaning` leaves as they are. It may miss some.

    >>> are_words(["A01", "t2"]), are_words(["A01", "01"]), are_words(["A01", "True"])
    (True, False, False)
    """
    texts: Any = values
    return set(map(type, values)) == {str} and not _NO_WORD.search("\n".join(["", *texts, ""]))


def natural_key(value: Annotation) -> tuple[Any, ...]:
    """Sort numbers by value, then texts with their digits by value, then blanks.

    >>> sorted(["t10", None, "t2", 3], key=natural_key)
    [3, 't2', 't10', None]
    """
    if value is None:
        return (2,)
    if not isinstance(value, str):
        return (0, value)
    parts: list[Any] = _DIGITS.split(value.casefold())
    parts[1::2] = map(int, parts[1::2])
    return (1, parts, value)
