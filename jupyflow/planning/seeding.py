"""Random generators given as parameters: each step gets its own."""

import random
from dataclasses import dataclass
from typing import Any

import numpy as np
import xxhash

from jupyflow.data.packing import Stored


def is_generator(value: object) -> bool:
    # By module first: naming np.random would import it.
    if type(value) is random.Random:
        return True
    return type(value).__module__.startswith("numpy.random") and isinstance(
        value, np.random.Generator | np.random.RandomState | np.random.BitGenerator
    )


@dataclass(frozen=True, slots=True)
class Seeded(Stored):
    """A generator that is made when its step starts."""

    kind: type
    bits: type | None
    seed: tuple[int, ...]

    @staticmethod
    def like(generator: Any) -> "Seeded":
        """Take a generator's kind and its present state, without drawing from it."""
        state: object
        bits = None
        if isinstance(generator, random.Random):
            state = generator.getstate()
        elif isinstance(generator, np.random.RandomState):
            state, bits = generator.get_state(legacy=False), np.random.MT19937
        else:
            source = getattr(generator, "bit_generator", generator)
            state, bits = source.state, type(source)
        with np.printoptions(threshold=10_000, legacy=False, linewidth=75):
            return Seeded(type(generator), bits, (xxhash.xxh3_128_intdigest(repr(state).encode()),))

    def for_step(self, seed: int) -> "Seeded":
        return Seeded(self.kind, self.bits, (*self.seed, seed))

    def __jupyflow_digest__(self) -> bytes:
        return repr(self).encode()

    def load(self) -> Any:
        if self.bits is None:
            return self.kind(repr(self.seed))
        bits = self.bits(self.seed)
        return bits if self.kind is self.bits else self.kind(bits)
