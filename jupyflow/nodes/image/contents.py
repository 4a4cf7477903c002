"""What the readers of all formats give."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple, TypeVar

from jupyflow import InputError
from jupyflow.messages import counted
from jupyflow.nodes.image.axes import Pixels

T = TypeVar("T")


class Contents(NamedTuple):
    """An image's pixels, and what its file says of them."""

    pixels: Pixels
    letters: str
    sizes: Mapping[str, float] | None = None  # microns, by axis
    channels: Sequence[Any] | None = None


def chosen(images: Sequence[T], series: int, file: str) -> T:
    if not 0 <= series < len(images):
        raise InputError(
            f"{file} holds {counted(len(images), 'image')}, counted from 0, "
            f"so there is no series {series}."
        )
    return images[series]
