"""The functions behind the steps that jupyflow's own verbs make on streams."""

import itertools
from collections import deque
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

from jupyflow.data.copying import private
from jupyflow.data.errors import listing
from jupyflow.data.row import Row
from jupyflow.planning import actions
from jupyflow.planning.piping import UNRETURNED


def passing(items: Iterator[Any], func: Callable[[Any], Any]) -> Iterator[Any]:
    for item in items:
        verdict = func(private(item.value if type(item) is Row else item))
        if verdict.value if type(verdict) is Row else verdict:
            yield item


def first(items: Iterator[Any], n: int) -> Iterator[Any]:
    yield from itertools.islice(items, n)


def named(items: Iterator[Any], name: str, streams: tuple[str, ...]) -> Iterator[Any]:
    """Give one of the streams of a block that has several."""
    for item in items:
        pair, notes = (item.value, item.annotations) if type(item) is Row else (item, None)
        if not (isinstance(pair, tuple) and len(pair) == 2 and isinstance(pair[0], str)):
            raise TypeError(
                f"With several streams it must yield (name, item), not a {type(pair).__name__}."
            )
        if pair[0] not in streams:
            raise ValueError(f"It has no stream {pair[0]!r}, only {listing(streams)}.")
        if pair[0] == name:
            yield Row(pair[1], **notes) if notes else pair[1]


def returned(items: Any, name: str, outputs: tuple[str, ...]) -> Any:
    """Give an output of what a generator returns."""
    deque(items, maxlen=0)
    value = items.link.returned
    if type(value) is Row:
        return Row(actions.port(value.value, name, outputs), **value.annotations)
    return value if value is UNRETURNED else actions.port(value, name, outputs)


@dataclass(frozen=True)
class Latest:
    items: list[Any]
    forgotten: int


def collect(items: Iterator[Any], keep: int | None) -> list[Any] | Latest:
    if keep is None:
        return list(items)
    counter = itertools.count()
    last = [item for item, _ in deque(zip(items, counter, strict=False), maxlen=keep)]
    return Latest(last, next(counter) - len(last))
