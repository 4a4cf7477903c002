"""Sizes that users set in the environment."""

import os
import re

from jupyflow.data.errors import InputError


def configured_size(variable: str, default: str) -> int:
    """Give the bytes that an environment variable spells, such as "500 MB"."""
    text = os.environ.get(variable, "").strip() or default
    match = re.fullmatch(r"(\d+\.?\d*|\.\d+)\s*(?:([kmgt])(i?))?b?", text, re.I | re.ASCII)
    if match is None:
        raise InputError(
            f"{variable} is {text!r}, which is not a size.\n"
            'Give a number and a unit, such as "500 MB" or "20 GB".'
        )
    power = " kmgt".index((match[2] or " ").lower())
    return round(float(match[1]) * float(1024 if match[3] else 1000) ** power)
