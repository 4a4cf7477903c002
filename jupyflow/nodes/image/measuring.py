"""Nodes that measure objects and images."""

import math
from collections.abc import Iterator
from typing import Any, Literal, TypeAlias

import numpy as np
import pandas as pd

import jupyflow as jf
from jupyflow.messages import check_choice
from jupyflow.nodes.image import axes as ax
from jupyflow.nodes.image.axes import Image, Pixels
from jupyflow.nodes.image.numbering import Objects, objects_of
from jupyflow.nodes.image.parameters import Units
from jupyflow.nodes.image.shapes import shapes_of

Statistic: TypeAlias = Literal["mean", "median", "sum", "min", "max", "std"]


@jf.node(family="image/measure")
def measure(
    labels: Image,
    image: Image | None = None,
    units: Units = "pixels",
    shape: bool = False,
    median: bool = False,
    prefix: str = "",
    in_3d: bool = True,
) -> pd.DataFrame:
    """Measure each object's size, place and brightness.

    Parameters
    ----------
    labels
        Numbered objects.
    image
        The brightness to measure. Each channel gets its own columns, such as `mean_GFP`.
    units
        Of lengths, areas and volumes. Microns need a pixel size, on the labels or on the image.
    shape
        Add the perimeter, circularity, axes, eccentricity and solidity, which takes much longer.
    median
        Add the median brightness.
    prefix
        Goes before the name of each measurement, to tell two tables apart once they are merged.
    in_3d
        Treat a stack of labels as a volume, and not slice by slice.

    Returns
    -------
    pandas.DataFrame
        A line for each object: `label`, `area`, `y` and `x` (in a volume `volume` and `z` too),
        and with an image `mean`, `sum`, `min`, `max` and `std`. Other axes, such as `T`, give a
        line for each position along them, and a column.

    Examples
    --------
    >>> measure(np.array([[1, 1, 0, 2]]), np.array([[200, 250, 0, 9]], "uint8"))
       label  area    y    x   mean    sum    min    max   std
    0      1     2  0.0  0.5  225.0  450.0  200.0  250.0  25.0
    1      2     1  0.0  3.0    9.0    9.0    9.0    9.0   0.0
    """
    check_choice("units", units, Units)
    ax.refuse_colour(labels)
    frames = []
    for where, objects, light in _planes(labels, image, in_3d):
        pixels = ax.pixels_of(objects)
        sizes = None
        if units == "microns":
            sizes = ax.microns_of(
                objects if light is None or ax.sizes_of(objects) else light, pixels.ndim > 2
            )
        found = objects_of(pixels)
        columns = _geometry(found, pixels.shape, sizes)
        if shape:
            columns |= shapes_of(found, pixels.shape, sizes)
        for suffix, channel in _channels(light):
            values = ax.aligned(channel, objects, "image").ravel()[found.places]
            columns |= {f"{name}{suffix}": c for name, c in _brightness(found, values, median)}
        named = {f"{prefix}{name}": column for name, column in columns.items()}
        frames.append(pd.DataFrame({**where, "label": found.numbers, **named}, copy=False))
    return frames[0] if len(frames) == 1 else pd.concat(frames, ignore_index=True)


def _planes(
    labels: Image, image: Image | None, in_3d: bool
) -> Iterator[tuple[dict[str, Any], Image, Image | None]]:
    """Pair each plane or volume of labels with its image, which may still have channels."""
    pixels = ax.pixels_of(labels)
    if not ax.letters_of(labels) and not ax.letters_of(image):
        if image is not None and ax.pixels_of(image).shape != pixels.shape:
            hint = f"\n{ax.NAME_THEM}" * (np.ndim(image) > pixels.ndim)
            raise jf.InputError(
                f"The labels have the shape {pixels.shape}, and the image {np.shape(image)}.{hint}"
            )
        if len(ax.space_of(labels, in_3d)) == pixels.ndim:
            yield {}, labels, image
            return
    labels = _named_like(labels, image)
    image = None if image is None else _named_like(image, labels)
    space = [labels.dims[at] for at in ax.space_of(labels, in_3d)]
    apart = {dim: labels for dim in labels.dims if dim not in space}
    if image is not None:
        within = {*labels.dims, *(ax.dim_of(image, letter) for letter in "CSYX")}
        apart |= {dim: image for dim in image.dims if dim not in within}
        for dim in apart.keys() & labels.dims & {*image.dims}:
            if labels.sizes[dim] != image.sizes[dim]:
                raise jf.InputError(
                    f"The labels have the shape {ax.shape_text(labels)}, "
                    f"and the image {ax.shape_text(image)}."
                )
    for positions in np.ndindex(*(owner.sizes[dim] for dim, owner in apart.items())):
        at = dict(zip(apart, positions, strict=True))
        where = dict(at)
        if (names := ax.channel_names(labels)) is not None:
            where[ax.dim_of(labels, "C")] = names[at[ax.dim_of(labels, "C")]]
        objects = labels.isel(at, missing_dims="ignore") if at else labels
        light = image.isel(at, missing_dims="ignore") if at and image is not None else image
        yield where, objects if list(objects.dims) == space else objects.transpose(*space), light


def _named_like(plain: Image, other: Image) -> Image:
    if not ax.letters_of(plain) and ax.letters_of(other) and np.shape(plain) == other.shape:
        return ax.like(other, ax.pixels_of(plain))
    return ax.named(plain)


def _channels(image: Image | None) -> Iterator[tuple[str, Image]]:
    """Give each channel, with the end of its columns' names."""
    letter = next((letter for letter in "CS" if ax.dim_of(image, letter)), None)
    if image is not None and letter is None:
        yield "", image
    elif image is not None and letter is not None:
        dim = ax.dim_of(image, letter)
        for at, name in enumerate(ax.channel_names(image, letter) or range(image.sizes[dim])):
            for suffix, channel in _channels(image.isel({dim: at})):
                yield f"_{name}{suffix}", channel


def _geometry(
    objects: Objects, shape: tuple[int, ...], sizes: tuple[float, ...] | None
) -> dict[str, Pixels]:
    areas = objects.areas * math.prod(sizes) if sizes else objects.areas
    columns, rest, centres = {"area" if len(shape) == 2 else "volume": areas}, objects.places, []
    for length in shape[:0:-1]:
        ahead = rest // length
        centres.append(objects.sums(rest - ahead * length) / objects.areas)
        rest = ahead
    centres.append(objects.sums(rest) / objects.areas)
    for at, name in enumerate("zyx"[-len(shape) :]):
        columns[name] = centres[-1 - at] * (sizes[at] if sizes else 1)
    return columns


def _brightness(objects: Objects, pixels: Pixels, median: bool) -> Iterator[tuple[str, Pixels]]:
    values, count = pixels.astype(float, copy=False), len(objects.numbers)
    total = objects.sums(values)
    mean = total / objects.areas
    yield from (("mean", mean), ("sum", total))
    with np.errstate(invalid="ignore"):
        for name, fold, start in (("min", np.minimum, np.inf), ("max", np.maximum, -np.inf)):
            extremes = np.full(count, start)
            fold.at(extremes, objects.owners, values)
            yield name, extremes
        yield "std", np.sqrt(objects.sums((values - mean[objects.owners]) ** 2) / objects.areas)
    if median:
        ordered = values[np.lexsort((pixels, objects.owners))]
        starts = np.cumsum(objects.areas) - objects.areas
        middle = ordered[starts + (objects.areas - 1) // 2] + ordered[starts + objects.areas // 2]
        yield "median", np.where(np.isnan(mean), np.nan, middle / 2)


@jf.node(family="image/measure")
def count(labels: Image) -> int:
    """Count the objects, whatever gaps their numbers have.

    Parameters
    ----------
    labels
        Numbered objects, in one plane or volume.

    Examples
    --------
    >>> count(np.array([[0, 3, 3, 7]]))
    2
    """
    return len(objects_of(ax.single(labels)).numbers)


@jf.node(family="image/measure")
def intensity(image: Image, mask: Image | None = None, statistic: Statistic = "mean") -> float:
    """Give one number for the brightness of an image, or of all its objects together.

    Parameters
    ----------
    image
        One plane or volume. The mean of a mask is the share of the image that it covers.
    mask
        A mask or labels. If it is empty, the sum is 0 and the other statistics are NaN.
    statistic
        What to work out from the pixels.

    Examples
    --------
    >>> intensity(np.array([[10, 20, 90]]), np.array([[1, 2, 0]]))
    15.0
    """
    check_choice("statistic", statistic, Statistic)
    values = _within(ax.single(image), mask, image)
    if not values.size and statistic != "sum":
        return math.nan
    if statistic == "median":
        return float(np.median(values.view(np.uint8) if values.dtype == bool else values))
    if statistic in ("min", "max"):
        return float(getattr(values, statistic)())
    return float(getattr(values, statistic)(dtype=float))


def _within(pixels: Pixels, mask: Image | None, image: Image) -> Any:
    if mask is None:
        return pixels.ravel()
    return pixels[ax.aligned(mask, image, "mask").astype(bool, copy=False)]


@jf.node(family="image/measure")
def colocalise(
    image: Image,
    other: Image,
    mask: Image | None = None,
    level: float = 0,
    other_level: float = 0,
) -> dict[str, float]:
    """Measure how far two channels are in the same places.

    Parameters
    ----------
    image, other
        The channels, each one plane or volume, with the background removed.
    mask
        A mask or labels, outside which nothing counts.
    level, other_level
        Above these, `image` and `other` count as present.

    Returns
    -------
    dict
        `pearson`, the correlation; `m1`, the share of the light of `image` that lies where `other`
        is present; and `m2`, the reverse (Manders' coefficients). NaN where there is no answer.

    Examples
    --------
    >>> colocalise(np.array([[0, 5, 5, 0]]), np.array([[0, 8, 0, 0]]))
    {'pearson': 0.577..., 'm1': 0.5, 'm2': 1.0}
    """
    channels = ax.single(image), ax.aligned(other, image, "other")
    first, second = (_within(pixels, mask, image).astype(float) for pixels in channels)
    with np.errstate(invalid="ignore", divide="ignore"):
        m1 = first @ (second > other_level) / first.sum()
        m2 = second @ (first > level) / second.sum()
        first -= first.sum() / len(first)
        second -= second.sum() / len(second)
        pearson = first @ second / np.sqrt((first @ first) * (second @ second))
    return {"pearson": float(pearson), "m1": float(m1), "m2": float(m2)}
