"""A value in a few words that are the same on every run and machine."""

import os
import re
from collections.abc import Collection, Iterable, Iterator, Mapping
from itertools import islice
from pathlib import PurePath
from typing import Any

import numpy as np
import pandas as pd

from jupyflow.data.errors import counted, listing
from jupyflow.data.kinds import fields_of, figure_of, is_a, is_group, is_record, unwrapped

WIDTH = 60
_ITEMS = 6

_ADDRESS = re.compile(r" at 0x[0-9a-fA-F]+")
_CONTROL = re.compile("[\x00-\x1f\x7f-\x9f\ud800-\udfff]")
_WORD = r"""[^\s/\\'"<>]"""
# A folder's name may hold a few spaces; a word with a dot or a comma rather ends the path.
_FOLDER = rf"""(?:{_WORD}+|[^\s/\\'"<>.,:]+(?: {_WORD}+){{1,3}})[/\\]+"""
_FOLDERS = re.compile(rf"""(?<![^\s'"(\[=,])(?:/|[A-Za-z]:[/\\]+|\\\\+)(?:{_FOLDER})+(?={_WORD})""")


def scrubbed(text: str) -> str:
    """Take memory addresses out of a text, and the folders out of its absolute paths.

    >>> scrubbed("No such file: '/mnt/lab share/plate/A01.tif'")
    "No such file: '…/A01.tif'"
    """
    if "/" in text or "\\" in text:
        here = _working_folder()
        if here and here in text:
            text = re.sub(rf"""(?<![^\s'"(\[=,]){re.escape(here)}""", "", text)
        text = _FOLDERS.sub("…/", text)
    return _ADDRESS.sub("", text) if " at 0x" in text else text


def _working_folder() -> str:
    try:
        here = os.getcwd()
    except OSError:
        return ""
    return "" if here.endswith(os.sep) else here + os.sep


def short_path(path: PurePath) -> str:
    """Give a path from the working folder, or else only its name."""
    if not path.is_absolute():
        return path.as_posix()
    here = _working_folder()
    if here and path.is_relative_to(here):
        return path.relative_to(here).as_posix()
    return f"…/{path.name}"


def one_line(text: str, width: int = WIDTH) -> str:
    """Cut the middle out of a long text, and spell out its control characters."""
    if len(text) > width:
        text = f"{text[: width - width // 3 - 1]}…{text[-(width // 3) :]}"
    return text if text.isprintable() else _CONTROL.sub(lambda c: repr(c[0])[1:-1], text)


def duration(seconds: float) -> str:
    """Give a time in its largest units. Whole seconds stay whole.

    >>> duration(0.02), duration(4.21), duration(4), duration(125), duration(7300)
    ('20 ms', '4.2 s', '4 s', '2 min 05 s', '2 h 01 min')
    """
    if seconds < 10 and not isinstance(seconds, int):
        return f"{seconds:.1f} s" if seconds >= 1 else f"{max(1, round(seconds * 1000))} ms"
    minutes, rest = divmod(round(seconds), 60)
    if minutes >= 60:
        return f"{minutes // 60} h {minutes % 60:02} min"
    return f"{minutes} min {rest:02} s" if minutes else f"{rest} s"


def rate(per_second: float) -> str:
    return f"{per_second:,.0f}/s" if per_second >= 10 else f"{per_second:.2g}/s"


def summary(value: Any) -> str:
    """Describe a value on one short line.

    >>> summary(2 / 3), summary(np.zeros((512, 640), "uint16")), summary({"n": [1, "a"]})
    ('0.666667', '512×640 uint16', "{n: [1, 'a']}")
    """
    try:
        return one_line(_clean(value) if isinstance(value, str) else _summary(value, 0))
    except Exception:  # a view must outlive a value with a broken repr
        return f"<{type(value).__name__}>"


def _clean(text: str) -> str:
    return scrubbed(text if len(text) < 2000 else text[:1000] + text[-1000:])


def _summary(value: Any, depth: int) -> str:
    if isinstance(value, float | np.floating | complex | np.complexfloating):
        return "NaN" if value != value else f"{value:.6g}"
    if value is None or isinstance(value, int | np.number | np.bool_ | np.datetime64):
        return str(value)
    if isinstance(value, str):
        return repr(_clean(str(value)))
    if isinstance(value, PurePath):
        return short_path(value)
    if isinstance(value, bytes | bytearray):
        return counted(len(value), "byte")
    if figure_of(value) is not None:
        return "figure"
    return _of_data(value, depth) or _of_container(value, depth) or _of_object(value)


def _of_data(value: Any, depth: int) -> str | None:
    if unwrapped(value) is not value:
        return _summary(unwrapped(value), depth)
    if is_group(value):
        return f"group of {len(value):,}"
    if isinstance(value, pd.DataFrame):
        names = listing(value.columns, 4)
        return f"frame of {counted(len(value), 'line')}" + ("" if depth else f": {names}")
    if isinstance(value, pd.Series):
        return f"Series of {len(value):,} {value.dtype}"
    if is_a(value, "xarray", "DataArray"):
        return f"{_sizes(value)} {value.dtype}"
    if is_a(value, "xarray", "Dataset"):
        return f"Dataset {_sizes(value)}: {listing(value.data_vars, 4)}"
    if is_a(value, "PIL.Image", "Image"):
        return f"{value.height}×{value.width} {value.mode} image"
    if isinstance(value, np.ndarray) and 0 < value.size <= _ITEMS and value.dtype.names is None:
        return _summary(list(value), depth)
    if hasattr(type(value), "shape") and hasattr(value, "dtype"):
        sides = "×".join(map(str, value.shape))
        return f"{sides}{' ×' if len(value.shape) == 1 else ''} {value.dtype}"
    return None


def _sizes(value: Any) -> str:
    return "(" + ", ".join(f"{dim}: {size}" for dim, size in value.sizes.items()) + ")"


def _of_container(value: Any, depth: int) -> str | None:
    if is_record(type(value)):
        fields = value if isinstance(value, Mapping) else fields_of(value)
        return _joined("{}", _pairs(fields, depth), fields, depth)
    if isinstance(value, list | tuple):
        items = (_summary(item, depth + 1) for item in value)
        return _joined("[]" if isinstance(value, list) else "()", items, value, depth)
    if isinstance(value, set | frozenset):
        if len(value) > 100 or depth > 2:
            return f"set of {len(value):,}"
        return _joined("{}", sorted(_summary(item, depth + 1) for item in value), value, depth)
    return None


def _pairs(fields: Mapping[Any, Any], depth: int) -> Iterator[str]:
    for name in fields:
        yield f"{summary(name)}: {_summary(fields[name], depth + 1)}"


def _joined(brackets: str, texts: Iterable[str], whole: Collection[Any], depth: int) -> str:
    shown: list[str] = []
    for text in islice(texts, _ITEMS if depth < 3 else 0):
        if shown and len(", ".join([*shown, text])) > WIDTH - 14:
            break
        shown.append(text)
    if len(shown) < len(whole):
        shown.append(f"… {len(whole) - len(shown):,} more")
    return brackets[0] + ", ".join(shown) + brackets[1]


def _of_object(value: Any) -> str:
    kind: Any = type(value)
    if kind.__repr__ is object.__repr__ and kind.__str__ is object.__str__:
        return f"<{kind.__name__}>"
    return " ".join(_clean(str(value)).split())
