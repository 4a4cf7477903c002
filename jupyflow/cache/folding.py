"""Folds a nested value into one digest, without recursion.

Each part is digested from the digests of its own parts, so a part that occurs twice counts as two
equal copies would, and is worked out once. Only a cycle makes identity show: it is recorded as the
number of levels to go up.
"""

import marshal
from collections.abc import Callable, Iterable, Iterator
from typing import Any, NamedTuple

from xxhash import xxh3_128_digest

from jupyflow.graph.contents import ATOMS

# Later versions of the format record which objects are shared or interned.
MARSHAL_VERSION = 2
_DEEPEST = 500_000


class Undigestable(Exception):
    """A value cannot be told apart from others. `reason` says what it is, such as "a lock"."""

    def __init__(self, reason: str) -> None:
        super().__init__(reason)
        self.reason = reason


class Parts(NamedTuple):
    """A value, as a label for its kind and the values that it is made of."""

    label: bytes
    values: Iterable[Any]
    ordered: bool = True


Description = bytes | Parts
"""The parts of a value, or bytes that stand for all of it."""


class _Level:
    """A value of which some parts are still to be digested."""

    __slots__ = ("digests", "highest", "parts", "remaining", "value")

    def __init__(self, value: object, parts: Parts, depth: int) -> None:
        self.value = value
        self.parts = parts
        self.remaining: Iterator[Any] = iter(parts.values)
        self.digests: list[bytes] = []
        self.highest = depth
        """The depth of the outermost value that this one leads back to."""

    def close(self) -> bytes:
        digests = self.digests if self.parts.ordered else sorted(self.digests)
        label = self.parts.label
        return xxh3_128_digest(b"\1%d:%b%b" % (len(label), label, b"".join(digests)))


def fold(value: object, describe: Callable[[Any], Description]) -> bytes:
    """The digest of a value, where `describe` takes apart all but numbers and texts."""
    level = _Level(None, Parts(b"", (value,)), 0)
    levels = [level]
    depths: dict[int, int] = {}
    # Values are kept, since the id of one that is freed may be given to another.
    done: dict[int, tuple[bytes, object]] = {}
    cycles = 0
    while True:
        for part in level.remaining:
            if type(part) in ATOMS:
                level.digests.append(xxh3_128_digest(marshal.dumps(part, MARSHAL_VERSION)))
            elif (key := id(part)) in done:
                level.digests.append(done[key][0])
            elif key in depths:
                level.digests.append(xxh3_128_digest(b"\2%d" % (len(levels) - depths[key])))
                level.highest = min(level.highest, depths[key])
            elif isinstance(described := describe(part), bytes):
                done[key] = (xxh3_128_digest(described), part)
                level.digests.append(done[key][0])
            else:
                if len(levels) > _DEEPEST:
                    raise Undigestable("nested without end")
                depths[key] = len(levels)
                level = _Level(part, described, len(levels))
                levels.append(level)
                break
        else:
            closed = levels.pop()
            if not levels:
                return closed.digests[0]
            level = levels[-1]
            digest = closed.close()
            level.digests.append(digest)
            if closed.highest < depths.pop(id(closed.value)):
                # "Levels up" would mean another value elsewhere, so later uses refer to this one.
                cycles += 1
                digest = xxh3_128_digest(b"\3%d:%b" % (cycles, digest))
                level.highest = min(level.highest, closed.highest)
            done[id(closed.value)] = (digest, closed.value)
