"""What generated code calls to make the values that Python has no spelling for.

Saved scripts and files import these names, so they stay as they are.
"""

import base64
import io
import math
import random
import zlib
from collections.abc import Callable, Iterable, Sequence
from typing import Any, NoReturn

import numpy as np

from jupyflow.data.column import objects
from jupyflow.data.errors import GraphError, InputError

MAX_ARRAY = 512 * 2**20  # bytes, once unpacked


def packed(array: np.ndarray) -> str:
    """Give the text that `unpacked` takes: a compressed `.npy` file, in base 64."""
    file = io.BytesIO()
    np.save(file, array, allow_pickle=False)
    return base64.b64encode(zlib.compress(file.getbuffer(), 1)).decode()


def unpacked(text: str) -> np.ndarray:
    """Make an array that is too large to be written out."""
    inflater = zlib.decompressobj()
    data = inflater.decompress(base64.b64decode(text), MAX_ARRAY + 2**16)
    if inflater.unconsumed_tail:
        raise InputError(f"An array may have {MAX_ARRAY >> 20} MB at most.")
    array: np.ndarray = np.load(io.BytesIO(data), allow_pickle=False)
    return array


def object_array(items: Sequence[Any], shape: Sequence[int]) -> np.ndarray:
    """Make an array of any objects, without looking into those that are sequences."""
    if math.prod(shape) != len(items):
        raise InputError(f"{len(items)} items do not fill the shape {shape}.")
    return objects(list(items)).reshape(shape)


def resumed(generator: Any, state: Any) -> Any:
    """Put a random generator into the state that it was saved in."""
    if isinstance(generator, random.Random):
        generator.setstate(state)
    elif isinstance(generator, np.random.RandomState):
        generator.set_state(state)
    else:
        getattr(generator, "bit_generator", generator).state = state
    return generator


def rebuilt(
    made: Any,
    state: Any = None,
    items: Iterable[Any] = (),
    pairs: Iterable[tuple[Any, Any]] = (),
) -> Any:
    """Fill a new object with the attributes and items that its `__reduce__` gave."""
    if state is not None and hasattr(made, "__setstate__"):
        made.__setstate__(state)
    elif state is not None:
        attributes, slots = state if isinstance(state, tuple) else (state, {})
        if attributes:
            vars(made).update(attributes)
        for name, value in slots.items():
            object.__setattr__(made, name, value)
    for item in items:
        made.append(item)
    for key, value in pairs:
        made[key] = value
    return made


def blank(kind: Any, *args: Any) -> Any:
    """Make an object without calling its `__init__`."""
    return kind.__new__(kind, *args)


def missing(what: str) -> Callable[..., Any]:
    """Stand in for something that could not be written as code. Any use of it is an error."""
    return _Missing(what)


class _Missing:
    def __init__(self, what: str) -> None:
        self._what = what

    def __repr__(self) -> str:
        return f"missing({self._what!r})"

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        self()

    def __call__(self, *args: Any, **kwargs: Any) -> NoReturn:
        raise GraphError(f"This code was saved without {self._what}. Put it in place of {self!r}.")

    __bool__ = __iter__ = __getitem__ = __enter__ = __exit__ = __str__ = __call__
