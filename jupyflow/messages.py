"""The wording that jupyflow's errors share, for nodes and plug-ins to use as well.

>>> from jupyflow.messages import counted, listing
>>> f"{counted(2, 'column')}: {listing(['area', 'mean'])}"
'2 columns: area, mean'
"""

from collections.abc import Sequence
from typing import Any, get_args

from jupyflow.data.errors import InputError, counted, listing, require, suggestion

__all__ = ["check_choice", "counted", "listing", "require", "suggestion", "unknown"]


def unknown(what: str, name: object, choices: Sequence[str]) -> InputError:
    """Give the error for a name that is not among those there are.

    Examples
    --------
    >>> print(unknown("stain", "GFP", ["dna", "gfp"]))
    There is no stain 'GFP'. Did you mean 'gfp'?
    There are: 'dna', 'gfp'
    """
    return InputError(
        f"There is no {what} {name!r}.{suggestion(str(name), choices)}\n"
        f"There are: {listing(map(repr, choices), 40)}"
    )


def check_choice(what: str, value: object, choices: Any) -> None:
    """Refuse a value that a `Literal` type or a sequence does not list.

    Examples
    --------
    >>> check_choice("unit", "nM", ["nM", "µM"])
    """
    if value not in (listed := get_args(choices) or choices):
        raise unknown(what, value, listed)
