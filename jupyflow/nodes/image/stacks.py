"""Nodes that stack a group of images, and project a group or a stack."""

import tempfile
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, Literal, TypeAlias

import numpy as np

import jupyflow as jf
from jupyflow.messages import check_choice, listing
from jupyflow.nodes.image import axes as ax
from jupyflow.nodes.image.arranging import axis_named
from jupyflow.nodes.image.axes import Image, Pixels

Projection: TypeAlias = Literal["max", "mean", "median", "min", "sum", "std"]
Axis: TypeAlias = Literal["Z", "T", "C"]
_ROOM = 32 << 20  # bytes of images that a median holds at once


@jf.node(family="image/stacks")
def stack(images: Sequence[Image], axis: Axis = "Z") -> Image:
    """Join a group of images into one, along a new axis.

    Parameters
    ----------
    images
        A group of images of one shape. They may differ in one key only.
    axis
        What the images are: slices, time points or channels. Channels are named after that key.

    Returns
    -------
    xarray.DataArray
        With its axes in the order T, C, Z.

    Examples
    --------
    >>> stains = jf.Workflow().values({"dna": np.eye(2), "gfp": np.eye(2)}, key="stain")
    >>> stains.group().then(stack, axis="C").run().values[0]["C"].values.tolist()
    ['dna', 'gfp']
    """
    check_choice("axis", axis, Axis)
    ax.check_group(images)
    keys = differing_keys(images)
    if len(keys) > 1:
        raise jf.InputError(
            f"The images differ in {listing(f'#{key}' for key in keys)}, and one axis cannot hold "
            f'them all.\nGroup over one key at a time: .group(over="{list(keys)[-1]}")'
        )
    for number, image in enumerate(ax.members(images)):
        pixels = ax.pixels_of(image)
        if not number:
            first, joined = image, np.empty((len(images), *pixels.shape), pixels.dtype)
        joined = joined.astype(np.result_type(joined, pixels), copy=False)
        joined[number] = pixels
    own = ax.letters_of(first) or "ZYX"[-len(ax.space_of(first)) :]
    if axis in own:
        raise jf.InputError(
            f"The images have an axis {axis} already. Choose another for the stack."
        )
    at = sum(letter in own for letter in "TCZ"[: "TCZ".index(axis)])
    names = next(iter(keys.values()), None) if axis == "C" else ax.channel_names(first)
    letters = own[:at] + axis + own[at:]
    return ax.labelled(np.moveaxis(joined, 0, at), letters, ax.sizes_of(first), names)


def differing_keys(images: Sequence[Image]) -> dict[str, list[Any]]:
    """Give the keys that tell a group's members apart, with their values."""
    if not isinstance(images, jf.Rows):
        return {}
    notes = images.annotations
    values = {key: notes[key].tolist() for key in images.key_names}
    return {key: column for key, column in values.items() if notes[key].nunique(dropna=False) > 1}


@jf.node(family="image/stacks")
def project(
    images: Sequence[Image] | Image,
    method: Projection = "max",
    axis: Literal["Z", "T", "C", "Q"] = "Z",
) -> Image:
    """Combine the planes of a stack, or the images of a group, pixel by pixel.

    Parameters
    ----------
    images
        A stack, or a group of any size: only a few of its images are in memory at once.
    method
        `max` and `min` keep the type, `sum` widens it, and the others give floats.
    axis
        The axis of a stack to project along. A plain array is ZYX.

    Examples
    --------
    >>> project([np.array([[200, 1]], "uint8"), np.array([[100, 9]], "uint8")], "sum").tolist()
    [[300, 10]]
    """
    check_choice("method", method, Projection)
    if ax.is_group(images):
        first: list[Image] = []
        folded = _folded(_noting_first(ax.members(images), first), method)
        return ax.like(first[0], folded)
    image: Image = images
    pixels = ax.pixels_of(image)
    if axis == "Z" and not ax.letters_of(image) and len(ax.space_of(image)) == 3:
        return _reduced(pixels, method, 0)
    dim = axis_named(image, axis)
    return ax.like(image.isel({dim: 0}, drop=True), _reduced(pixels, method, image.dims.index(dim)))


def _reduced(pixels: Pixels, method: str, axis: int) -> Any:
    if method in ("max", "min", "sum"):
        return getattr(pixels, method)(axis)
    if method == "median":
        found = np.median(pixels.view(np.uint8) if pixels.dtype == bool else pixels, axis)
    else:
        found = getattr(pixels, method)(axis, float)
    return found.astype(ax.float_type(pixels), copy=False)


def _noting_first(images: Iterable[Image], first: list[Image]) -> Iterator[Pixels]:
    for image in images:
        first[:] = first or [image]
        yield ax.pixels_of(image)


def _folded(arrays: Iterator[Pixels], method: str) -> Any:
    first = next(arrays)
    if method == "median":
        return _median(first, arrays)
    if method == "std":
        return _deviation(first, arrays)
    fold = {"max": np.maximum, "min": np.minimum}.get(method, np.add)
    wide = {"mean": float, "sum": first[:0].sum().dtype}.get(method, first.dtype)
    total, count = first.astype(wide), 1
    for pixels in arrays:
        total = total.astype(np.result_type(total, pixels), copy=False)
        fold(total, pixels, out=total)
        count += 1
    return (total / count).astype(ax.float_type(first)) if method == "mean" else total


def _deviation(first: Pixels, others: Iterator[Pixels]) -> Any:
    """Sums of differences from the first image keep their precision where raw sums would not."""
    total, squares, step = np.zeros((3, *first.shape))
    count = 1
    for pixels in others:
        total += np.subtract(pixels, first, out=step, dtype=float)
        squares += np.square(step, out=step)
        count += 1
    return np.sqrt((squares / count - (total / count) ** 2).clip(0)).astype(ax.float_type(first))


def _median(first: Pixels, others: Iterator[Pixels]) -> Any:
    held = [first]
    for pixels in others:
        held.append(pixels)
        if len(held) * first.nbytes > _ROOM:
            return _median_on_disk(held, others)
    return _reduced(np.array(held), "median", 0)


def _median_on_disk(held: list[Pixels], others: Iterator[Pixels]) -> Pixels:
    """Store the images, then read the same strip of each, as wide a strip as there is room for."""
    shape, size = held[0].shape, held[0].size
    places: list[tuple[int, np.dtype[Any]]] = []
    with tempfile.TemporaryFile() as file:
        for pixels in (each for source in (held, others) for each in source):
            places.append((file.tell(), pixels.dtype))
            file.write(np.ascontiguousarray(pixels).data)
        held.clear()
        kind = np.result_type(*{own for _, own in places})
        width = max(1, _ROOM // (len(places) * kind.itemsize))
        medians = []
        for start in range(0, size, width):
            strips = np.empty((len(places), min(width, size - start)), kind)
            for strip, (offset, own) in zip(strips, places, strict=True):
                file.seek(offset + start * own.itemsize)
                strip[:] = np.frombuffer(file.read(len(strip) * own.itemsize), own)
            medians.append(_reduced(strips, "median", 0))
    return np.concatenate(medians).reshape(shape)
