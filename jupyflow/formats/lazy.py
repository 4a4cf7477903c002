"""A sequence whose items are made when they are asked for."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True, eq=False)
class Lazy(Sequence[Any]):
    """`make(source)` for each of the sources. It keeps none of what it makes."""

    make: Callable[[Any], Any]
    sources: Sequence[Any]

    def __len__(self) -> int:
        return len(self.sources)

    def __getitem__(self, place: Any) -> Any:
        found = self.sources[place]
        return Lazy(self.make, found) if isinstance(place, slice) else self.make(found)

    def __iter__(self) -> Iterator[Any]:
        return map(self.make, self.sources)

    def __repr__(self) -> str:
        return f"<{len(self):,} stored values>"
