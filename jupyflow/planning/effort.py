"""Keeping an expression from taking for ever, or all memory.

Each value that it makes is charged to a budget. An operation that could pass the whole budget in
one step is weighed beforehand.
"""

import re
from collections.abc import Callable
from typing import Any

BUDGET = 1_000_000  # characters, elements and binary digits, for one row
TOO_MUCH = "that would be far too large to work out"
_WIDE = re.compile(r"\d{5}")
_WIDE_FIELD = re.compile(r"%(?:\(.*?\))?[-+ #\d.]*(?:\d{5}|\*)", re.DOTALL)
_MOST_DIGITS = 10_000  # to round to
_FILLING = ("center", "ljust", "rjust", "zfill", "to_bytes")
_CODING, _SLOW_CODECS = ("encode", "decode"), re.compile("(?i)puny|idna")
_REPEATING = ("expandtabs", "join", "replace", "translate")


def size_of(value: Any) -> int:
    if isinstance(value, int):
        return value.bit_length()
    if isinstance(value, str | bytes):
        return len(value)
    if isinstance(value, list | tuple | set | dict):
        size = len(value)
        for part in value.items() if isinstance(value, dict) else value:
            check(size := size + size_of(part))
        return size
    return 1


def check(size: float) -> None:
    if size > BUDGET:
        raise OverflowError(TOO_MUCH)


def power(a: Any, b: Any) -> Any:
    if isinstance(a, int) and isinstance(b, int) and abs(a) > 1:
        check(size_of(a) * b)
    return a**b


def product(a: Any, b: Any) -> Any:
    for items, times in ((a, b), (b, a)):
        if isinstance(items, list | tuple | bytes) and isinstance(times, int):
            check(size_of(items) * times)
    return a * b


def remainder(a: Any, b: Any) -> Any:
    if isinstance(a, str | bytes):
        check_format(str(a), _WIDE_FIELD)
        check(str(a).count("%") * size_of(b))
    return a % b


def check_format(spec: str, wide: re.Pattern[str] = _WIDE) -> None:
    if wide.search(spec):
        raise OverflowError(TOO_MUCH)


def rounded(number: Any, digits: Any = None) -> Any:
    return round(number, digits and max(digits, -_MOST_DIGITS))


def weighed(method: Callable[..., Any]) -> Callable[..., Any]:
    """Guard a method whose result can be far larger, or slower, than all that it is given."""
    name = getattr(method, "__name__", "")
    if name not in (*_FILLING, *_REPEATING, *_CODING, "fromkeys"):
        return method

    def call(*args: Any, **kwargs: Any) -> Any:
        own = size_of(method.__self__)  # type: ignore[attr-defined]
        if name == "fromkeys":
            check(size_of(args[0]) * size_of(args[1:]))
        for given in (*args, *kwargs.values()):
            if name == "join":
                check(own * len(given))
            elif name in _CODING:
                check(own * own * bool(_SLOW_CODECS.search(str(given))))
            elif isinstance(given, int) and name != "replace":
                check(given * (1 if name in _FILLING else own))
            elif name in _REPEATING:
                check(own * size_of(given))
        return method(*args, **kwargs)

    return call
