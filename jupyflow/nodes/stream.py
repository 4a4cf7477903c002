"""Blocks for streams of any items: batches, windows, means and pacing."""

import itertools
import math
import time
from collections import deque
from collections.abc import Callable
from numbers import Integral
from typing import Annotated, Any, TypeVar

import numpy as np
from annotated_types import Ge, Gt

import jupyflow as jf

__all__ = ["batch", "running_mean", "throttle", "window"]

T = TypeVar("T")
Count = Annotated[int, Ge(1)]


@jf.node(family="stream")
def batch(items: jf.Stream[T], size: Count = 10, partial: bool = True) -> jf.Stream[list[T]]:
    """Gather items into lists.

    Parameters
    ----------
    size
        The number of items in a list.
    partial
        Whether the items that are left at the end make a shorter list.

    Examples
    --------
    >>> list(batch(range(5), 2))
    [[0, 1], [2, 3], [4]]
    """
    _check_counts(size=size)
    items = iter(items)
    while len(gathered := list(itertools.islice(items, size))) == size:
        yield gathered
    if gathered and partial:
        yield gathered


@jf.node(family="stream")
def window(items: jf.Stream[T], size: Count = 10, step: Count = 1) -> jf.Stream[list[T]]:
    """Slide a window over the items, and give a list of those in it whenever it is full.

    Parameters
    ----------
    size
        The number of items in the window.
    step
        The number of items by which it moves.

    Examples
    --------
    >>> list(window(range(6), 3, step=2))
    [[0, 1, 2], [2, 3, 4]]
    """
    _check_counts(size=size, step=step)
    inside: deque[T] = deque(maxlen=int(size))
    wanted = size
    for item in items:
        inside.append(item)
        wanted -= 1
        if not wanted:
            wanted = step
            yield list(inside)


@jf.node(family="stream")
def running_mean(items: jf.Stream[jf.Row], size: Count | None = None) -> jf.Stream[Any]:
    """Give for each number or array the mean of it and those before it, with its annotations.

    Parameters
    ----------
    size
        The most items that a mean covers. By default, all so far.

    Examples
    --------
    >>> list(running_mean([2, 4, 9])), list(running_mean([2, 4, 9], size=2))
    ([2.0, 3.0, 5.0], [2.0, 3.0, 6.5])
    """
    if size is not None:
        _check_counts(size=size)
    # The window is the end of the last block of `size` items and the start of this one. Nothing is
    # ever subtracted from a sum, so a NaN or a spike is forgotten once it has left the window.
    block: list[Any] = []
    tails: list[Any] = []  # the sums of the last block's last item, last two items, and so on
    total: Any = 0.0
    count, as_floats = 0, _converter()
    for item in items:
        is_row = type(item) is jf.Row
        value: Any = item.value if is_row else item
        if type(value) is not float:
            value = as_floats(value)
        total = total + value
        count += 1
        mean = (total + tails.pop()) / size if tails else total / count
        if size is not None:
            block.append(value)
            if count == size:
                tails = list(itertools.accumulate(block[:0:-1]))
                block, total, count = [], 0.0, 0
        yield jf.Row(mean, **item.annotations) if is_row and item.annotations else mean


def _converter() -> Callable[[Any], Any]:
    """Make a function that gives items in double precision, and refuses one unlike the first."""
    first: Any = None

    def as_floats(value: Any) -> Any:
        nonlocal first
        if type(value) is int:
            return float(value)
        try:
            floats = value * np.float64(1) if hasattr(value, "ndim") else np.multiply(value, 1.0)
        except TypeError:
            raise TypeError(f"A mean is of numbers or arrays, not of {value!r:.80}.") from None
        if first is None:
            first = floats
        elif np.shape(floats) != np.shape(first):
            raise ValueError(
                f"An item has the shape {np.shape(floats)}, but the first had {np.shape(first)}."
            )
        elif not all(a.equals(b) for a, b in zip(_labels(first), _labels(floats), strict=True)):
            raise ValueError(
                "An item's coordinates or index differ from those of the first.\n"
                "To average by position, put .then(np.asarray) before this block."
            )
        return floats

    return as_floats


def _labels(array: Any) -> list[Any]:
    return list(array.indexes.values() if hasattr(array, "coords") else getattr(array, "axes", ()))


@jf.node(family="stream")
def throttle(
    items: jf.Stream[jf.Row], rate: Annotated[float, Gt(0)] = 10.0, drop: bool = False
) -> jf.Stream[Any]:
    """Let items through no faster than a rate, with their annotations.

    Parameters
    ----------
    rate
        The most items a second.
    drop
        Whether items that come too soon are left out. By default they wait.

    Examples
    --------
    >>> list(throttle("abc", rate=1000)), list(throttle("abc", rate=0.001, drop=True))
    (['a', 'b', 'c'], ['a'])
    """
    if not rate > 0:
        raise ValueError(f"rate is a number of items a second above 0, not {rate!r}.")
    due = -math.inf
    for item in items:
        now = time.perf_counter()
        if now < due:
            if drop:
                continue
            jf.stopping(due - now)  # on a stop, what is under way goes through at once
        due = max(due, now) + 1 / rate
        yield item


def _check_counts(**counts: object) -> None:
    for name, count in counts.items():
        if not isinstance(count, Integral) or int(count) < 1:
            raise ValueError(f"{name} is a whole number of items, 1 or more, not {count!r}.")
