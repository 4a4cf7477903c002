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


def chosen(images: Sequence[T], series: int | None, file: str) -> T:
    if series is None and len(images) > 1:
        raise InputError(
            f"{file} holds {len(images)} images. Choose one, as in series=0, or make a row of each:"
            '\npaths.then(image.read, series=paths.then(image.list_series).split("series"))'
        )
    series = series or 0
    if not 0 <= series < len(images):
        raise InputError(
            f"{file} holds {counted(len(images), 'image')}, counted from 0, "
            f"so there is no series {series}."
        )
    return images[series]
