"""Many annotations in natural order, as `natural_key` has it, without making a key for each."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from jupyflow.data.spelling import Annotation, are_words, meaning, natural_key

_FEW = 2000  # values that are sorted sooner than Arrow is imported
_LONGEST = 100  # digits that `natural_key` reads as one number


def natural_order(values: Sequence[Annotation]) -> NDArray[np.intp]:
    """Give the places of values that are not blank, from the first in natural order on.

    >>> natural_order(["t10", "02", "T2", 1]).tolist()
    [3, 1, 2, 0]
    """
    return _in_bulk(values) if len(values) > _FEW else _by_keys(values)


def _by_keys(values: Sequence[Annotation]) -> NDArray[np.intp]:
    keys = [(*natural_key(meaning(value)), str(value)) for value in values]
    return np.array(sorted(range(len(keys)), key=keys.__getitem__), np.intp)


def _in_bulk(values: Sequence[Any]) -> NDArray[np.intp]:
    if are_words(values):
        return _of_words(values)
    meant: list[Any] = list(map(meaning, values))
    wordy = np.array([type(value) is str for value in meant], bool)
    words, numbers = np.flatnonzero(wordy), np.flatnonzero(~wordy).tolist()
    numbers.sort(key=list(map(str, values)).__getitem__)
    numbers.sort(key=meant.__getitem__)
    rest = words[_of_words([values[at] for at in words.tolist()])] if len(words) else words
    return np.concatenate([np.array(numbers, np.intp), rest])


def _of_words(words: Sequence[str]) -> NDArray[np.intp]:
    """Sort as bytes, in which each number has lost its zeros and follows a NUL and its length."""
    import pyarrow as pa
    import pyarrow.compute as pc

    joined = "\0".join([*words, ""])
    folded = _bytes_of(joined.casefold())
    edges = np.flatnonzero(np.diff(folded - np.uint8(ord("0")) < 10, prepend=False))
    starts, stops = edges[::2], edges[1::2]
    if joined.count("\0") > len(words) or (stops - starts).max(initial=0) > _LONGEST:
        return _by_keys(words)
    room = np.ones(len(folded), np.uint8)  # that each byte gets in the keys
    firsts, padded = starts.copy(), np.arange(len(starts))
    while len(padded := padded[folded[firsts[padded]] == ord("0")]):
        room[firsts[padded]] = 0
        firsts[padded] += 1
    room[firsts] = 3
    keys = np.repeat(folded, room)
    heads = firsts + 2 * np.arange(len(firsts)) - np.cumsum(firsts - starts)
    keys[heads], keys[heads + 1] = 1, 1  # not yet NUL, so that the ends of the words can be found
    ends = np.flatnonzero(keys == 0)
    keys[heads], keys[heads + 1] = 0, stops - firsts + 1

    def column(data: NDArray[np.uint8], ends: NDArray[np.intp]) -> Any:
        offsets = np.append(0, ends + 1).astype(np.int64)
        buffers = [None, pa.py_buffer(offsets), pa.py_buffer(data)]
        return pa.Array.from_buffers(pa.large_binary(), len(words), buffers)

    typed = _bytes_of(joined)
    both = {"key": column(keys, ends), "typed": column(typed, np.flatnonzero(typed == 0))}
    order = pc.sort_indices(pa.record_batch(both), [(name, "ascending") for name in both])
    return np.asarray(order, np.intp)


def _bytes_of(text: str) -> NDArray[np.uint8]:
    return np.frombuffer(text.encode("utf-8", "surrogatepass"), np.uint8)
