"""Keeping text in a CSV file from being run as a formula by a spreadsheet."""

import re

_FORMULA = re.compile(r"'*[=+\-@\t\r]")


def guard(text: str) -> str:
    """Put an apostrophe before a text that starts like a formula, or like a guarded one.

    >>> guard("=A1"), guard("'=A1"), guard("'tis")
    ("'=A1", "''=A1", "'tis")
    """
    return "'" + text if _FORMULA.match(text) else text


def unguard(text: str) -> str:
    """Undo `guard`.

    >>> unguard("'=A1"), unguard("''=A1"), unguard("'tis")
    ('=A1', "'=A1", "'tis")
    """
    return text[1:] if text.startswith("'") and _FORMULA.match(text) else text
