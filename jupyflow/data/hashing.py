"""Hashing whole arrays of numbers at once."""

from typing import Any, TypeAlias

import numpy as np
import pandas as pd
import xxhash
from numpy.typing import NDArray

Hashes: TypeAlias = NDArray[np.uint64]


def hash_text(text: str) -> int:
    """Hash a text, alike in every process."""
    return xxhash.xxh3_64_intdigest(text.encode("utf-8", "surrogatepass"))


def hash_numbers(numbers: NDArray[Any]) -> Hashes:
    """Hash an array of int64 or float64."""
    return mix(numbers.view(np.uint64), hash_text(numbers.dtype.kind))


def hash_values(values: list[Any]) -> Hashes:
    """Hash values as they are typed. A number hashes as in an array, whatever stands beside it."""
    kinds = set(map(type, values))
    if kinds == {float} or (kinds == {int} and _fits(max(map(abs, values)))):
        return hash_numbers(np.array(values, np.int64 if kinds == {int} else np.float64))
    found = np.fromiter(map(hash_text, map(repr, values)), np.uint64, len(values))
    for kind, dtype in ((int, np.int64), (float, np.float64)):
        if kind in kinds:
            at = [i for i, v in enumerate(values) if type(v) is kind and _fits(v)]
            found[at] = hash_numbers(np.array([values[i] for i in at], dtype))
    return found


def _fits(number: float) -> bool:
    return type(number) is float or abs(number) < 2**63


def among(numbers: NDArray[Any], others: NDArray[Any]) -> NDArray[np.bool_]:
    """Do what `np.isin` does, in a tenth of its time for scattered numbers."""
    return np.asarray(pd.Index(numbers).isin(others))


def mix(numbers: NDArray[np.generic], salt: Hashes | int = 0) -> Hashes:
    """Scramble each integer together with a salt. With one salt, different numbers stay different.

    The constants are those of the SplitMix64 generator.
    """
    mixed: Hashes = numbers.astype(np.uint64) * np.uint64(0x9E3779B97F4A7C15)
    mixed += np.asarray(salt, np.uint64)
    mixed ^= mixed >> np.uint64(30)
    mixed *= np.uint64(0xBF58476D1CE4E5B9)
    mixed ^= mixed >> np.uint64(27)
    mixed *= np.uint64(0x94D049BB133111EB)
    mixed ^= mixed >> np.uint64(31)
    return mixed
