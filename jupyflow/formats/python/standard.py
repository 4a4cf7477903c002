"""Values of Python's own library, such as ranges, paths, dates and types, as Python text."""

import collections
import datetime
import decimal
import fractions
import pathlib
import re
import types
import typing
import zoneinfo
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from jupyflow.formats.python.values import Speller


def spelt(speller: "Speller", value: Any) -> str | None:
    """Spell a value of these kinds, and give None for any other."""
    kind = type(value)
    if kind in (range, slice):
        start, stop, step = value.start, value.stop, value.step
        limits = (start, stop, step) if step != (1 if kind is range else None) else (start, stop)
        from_start = kind is range and (start, step) == (0, 1)
        return speller.call("builtins", kind.__name__, *limits[from_start:])
    if kind is complex:
        return speller.call("builtins", "complex", value.real, value.imag)
    if kind is bytearray:
        return speller.call("builtins", "bytearray", bytes(value))
    if isinstance(value, pathlib.PurePath) and kind.__module__.startswith("pathlib"):
        name = "Path" if isinstance(value, pathlib.Path) else kind.__name__
        return speller.call("pathlib", name, value.as_posix())
    if kind in (decimal.Decimal, fractions.Fraction, zoneinfo.ZoneInfo):
        return speller.call(kind.__module__, kind.__name__, str(value))
    if kind in (collections.OrderedDict, collections.Counter):
        return speller.call("collections", kind.__name__, dict(value))
    if kind is collections.deque:
        return speller.call("collections", "deque", list(value), maxlen=value.maxlen)
    if kind is re.Pattern:
        return speller.call("re", "compile", value.pattern, flags=value.flags & ~re.U.value or None)
    if kind is types.MappingProxyType:
        return speller.call("types", "MappingProxyType", dict(value))
    return _time(speller, value) if kind.__module__ == "datetime" else _type(speller, value)


def _time(speller: "Speller", value: Any) -> str | None:
    if value is datetime.UTC:
        return speller.member("datetime", "UTC")
    kind = type(value)
    if kind is datetime.timedelta:
        parts = {n: getattr(value, n) or None for n in ("days", "seconds", "microseconds")}
        return speller.call("datetime", "timedelta", **parts)
    if kind not in (datetime.date, datetime.time, datetime.datetime):
        return None
    units = ("year", "month", "day", "hour", "minute", "second", "microsecond")
    numbers = [getattr(value, unit) for unit in units if hasattr(value, unit)]
    while len(numbers) > 2 and not numbers[-1]:
        numbers.pop()
    zone, fold = getattr(value, "tzinfo", None), getattr(value, "fold", 0) or None
    return speller.call("datetime", kind.__name__, *numbers, tzinfo=zone, fold=fold)


def _type(speller: "Speller", value: Any) -> str | None:
    """Spell an annotation such as `list[int] | None`."""
    origin, parts = typing.get_origin(value), typing.get_args(value)
    if value is types.NoneType:
        return "type(None)"
    if origin is None or not parts or origin is value:
        return None
    texts = ["None" if part is types.NoneType else speller.spelt(part) for part in parts]
    if origin is types.UnionType:
        return " | ".join(texts)
    return f"{speller.spelt(origin)}[{', '.join(texts)}]"
