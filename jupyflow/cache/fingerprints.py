"""Fingerprints of functions: a digest of the code as loaded, and of each thing that it reaches."""

from dataclasses import replace

from xxhash import xxh3_128_digest

from jupyflow.cache import settings
from jupyflow.cache.values import Fingerprint, Memo, survey

__all__ = ["Fingerprint", "fingerprint"]

_OPTIONS = "an option of pandas, xarray or scikit-learn"


def fingerprint(func: object, memo: Memo | None = None, stateless: bool = False) -> Fingerprint:
    """The fingerprint of any callable. It is the same in a new kernel, and never raises.

    Parameters
    ----------
    func
        A function, method, partial, class or callable object.
    memo
        A dict, kept for one run or task and shared with `digest`, that saves repeating the work.
    stateless
        Whether to leave out the values of the variables that the code plainly changes.

    Examples
    --------
    >>> def scale(k):
    ...     return lambda x: k * x
    >>> old, new = fingerprint(scale(2)), fingerprint(scale(3))
    >>> [name for name in new.parts if new.parts[name] != old.parts[name]]
    ['closure `k`']
    """
    memo = {} if memo is None else memo
    found = survey(func, memo, stateless=stateless)
    if _OPTIONS not in memo:
        memo[_OPTIONS] = xxh3_128_digest(settings.described(settings.COMPUTING).encode())
    parts = found.parts | {_OPTIONS: memo[_OPTIONS]}
    return replace(found, digest=xxh3_128_digest(found.digest + memo[_OPTIONS]), parts=parts)
