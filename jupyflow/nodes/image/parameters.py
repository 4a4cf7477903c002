"""Kinds of parameter that image nodes share, and the checks of their values."""

from typing import Annotated, Literal, TypeAlias

from annotated_types import Ge, Gt

from jupyflow import InputError

Length: TypeAlias = Annotated[float, Ge(0)]
Positive: TypeAlias = Annotated[float, Gt(0)]
Count: TypeAlias = Annotated[int, Ge(0)]
Radius: TypeAlias = Annotated[int, Ge(1)]
Units: TypeAlias = Literal["pixels", "microns"]


def check_at_least(least: float, **values: float) -> None:
    for name, value in values.items():
        if not value >= least:
            raise InputError(f"{name} must be {least} or more, and is {value}.")


def check_positive(**values: float) -> None:
    for name, value in values.items():
        if not value > 0:
            raise InputError(f"{name} must be above 0, and is {value}.")
