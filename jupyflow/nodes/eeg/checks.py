"""The limits of parameters, as types for the editor's forms and as checks for calls."""

from numbers import Integral, Real
from pathlib import Path
from typing import Annotated, TypeAlias

from annotated_types import Ge, Gt

import jupyflow as jf

Positive: TypeAlias = Annotated[float, Gt(0)]
NonNegative: TypeAlias = Annotated[float, Ge(0)]
Count: TypeAlias = Annotated[int, Ge(1)]
Natural: TypeAlias = Annotated[int, Ge(0)]


def check_positive(**values: object) -> None:
    """Refuse what is neither None nor a number above zero."""
    for name, value in values.items():
        if value is not None and not (isinstance(value, Real) and float(value) > 0):
            raise jf.InputError(f"{name} must be a number above 0, but is {value!r}.")


def check_whole(least: int, /, **values: object) -> None:
    """Refuse what is neither None nor a whole number of at least this size."""
    for name, value in values.items():
        if value is not None and not (isinstance(value, Integral) and int(value) >= least):
            raise jf.InputError(f"{name} must be a whole number from {least} up, but is {value!r}.")


def incomplete(path: Path, sign: str) -> jf.InputError:
    """Give the error for a file of which only a part can be read."""
    return jf.InputError(
        f"{path.name!r} is cut short or damaged. {sign}\nTo read what there is: partial=True"
    )
