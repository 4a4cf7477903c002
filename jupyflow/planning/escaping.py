"""Annotations as text that stays inside one file name, on every operating system.

The escape is that of URLs, so `urllib.parse.unquote` undoes it.
"""

import re

import numpy as np

from jupyflow.data.annotations import Annotations
from jupyflow.data.errors import InputError
from jupyflow.data.spelling import Annotation, meaning

BLANK_TEXT = "(blank)"

# A percent sign is left alone unless it could be taken for an escape, so "5%" stays readable.
_UNSAFE = re.compile(r'[\x00-\x1f\x7f/\\:*?"<>|]|%(?=[0-9A-Fa-f]{2})')
_DEVICE = re.compile(r"(?i:con|conin\$|conout\$|prn|aux|nul|(?:com|lpt)[0-9¹²³]) *(?:\.|\Z)")
_NUMERIC_SPEC = re.compile(r".*[bdeEfFgGnoxX%]|[-+ ]?0[0-9]+|.*[,_]")


def field_texts(annotations: Annotations, name: str, spec: str) -> list[str]:
    """Give each row's text for one field of a path."""
    column = annotations.columns[name]
    _, firsts, places = np.unique(column.codes, return_index=True, return_inverse=True)
    texts = [""] * len(firsts)
    for place in np.argsort(firsts).tolist():
        row = int(firsts[place])
        try:
            texts[place] = _text(column[row], spec)
        except (ValueError, OverflowError):
            raise InputError(
                f"The path's {{{name}:{spec}}} does not fit {column[row]!r}, in the row\n"
                f"  {annotations.label(row)}\n"
                f"To write each value as it is: {{{name}}}"
            ) from None
    return list(map(texts.__getitem__, places.tolist()))


def _text(value: Annotation, spec: str) -> str:
    if value is None:
        return BLANK_TEXT
    text = _UNSAFE.sub(lambda found: _escape(found[0]), _formatted(value, spec))
    return _escape(text[0]) + text[1:] if text == BLANK_TEXT else text or BLANK_TEXT


def _formatted(value: Annotation, spec: str) -> str:
    if not _NUMERIC_SPEC.fullmatch(spec):
        return format(str(value) if spec.endswith("s") else value, spec)
    number = meaning(value)
    if isinstance(number, str):
        raise ValueError(number)
    if isinstance(number, float) and number.is_integer() and spec[-1] in "bdoxX":
        number = int(number)
    return format(number, spec)


def portable(name: str, may_hide: bool) -> str:
    """Escape what makes a whole name special: a device, a leading dot, a last dot or space.

    >>> [portable(name, may_hide=False) for name in ("con.tif", "..", "a b.tif")]
    ['%63on.tif', '%2E%2E', 'a b.tif']
    """
    if name.endswith((".", " ")):
        name = name[:-1] + _escape(name[-1])
    if _DEVICE.match(name) or (not may_hide and name.startswith((".", "~$"))):
        name = _escape(name[0]) + name[1:]
    return name


def _escape(character: str) -> str:
    return f"%{ord(character):02X}"
