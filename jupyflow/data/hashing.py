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
