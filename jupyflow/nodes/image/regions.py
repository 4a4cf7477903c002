"""Nodes that choose among objects, and make regions around them. Objects keep their numbers."""

import math
from typing import Any

import numpy as np
import pandas as pd

import jupyflow as jf
from jupyflow.messages import check_choice, listing
from jupyflow.nodes.image import axes as ax
from jupyflow.nodes.image.axes import Image, Pixels
from jupyflow.nodes.image.libraries import skimage
from jupyflow.nodes.image.masks import on_border
from jupyflow.nodes.image.numbering import as_labels, objects_of
from jupyflow.nodes.image.parameters import Length, Positive, Units, check_at_least, check_positive


@jf.node(family="image/objects")
def filter_objects(
    labels: Image,
    min_size: Length = 0,
    max_size: Length | None = None,
    drop_border: bool = False,
    units: Units = "pixels",
    renumber: bool = False,
) -> Image:
    """Remove the objects that are too small, too large or cut by the image's edge.

    Parameters
    ----------
    labels
        Numbered objects.
    min_size, max_size
        The least and the greatest area, or volume, that is kept.
    drop_border
        Remove objects that touch an edge in Y or X.
    units
        Of the sizes. Square or cubic microns need a pixel size.
    renumber
        Number what is left 1, 2, ... It then no longer pairs with regions made from `labels`.

    Examples
    --------
    >>> filter_objects(np.array([[1, 0, 2, 2]]), min_size=2)
    array([[0, 0, 2, 2]])
    """
    check_choice("units", units, Units)
    each = math.prod(ax.microns_of(labels)) if units == "microns" else 1

    def filtered(pixels: Pixels) -> Pixels:
        objects = objects_of(pixels)
        sizes = objects.areas * each
        kept = (sizes >= min_size) & (sizes <= (math.inf if max_size is None else max_size))
        if drop_border:
            kept &= ~np.isin(objects.numbers, on_border(pixels, 2))
        numbers = (np.cumsum(kept) if renumber else objects.numbers) * kept
        result = np.zeros(pixels.size, pixels.dtype)
        result[objects.places] = numbers[objects.owners]
        return result.reshape(pixels.shape)

    return ax.apply(filtered, labels)


@jf.node(family="image/objects")
def keep_objects(labels: Image, table: pd.DataFrame) -> Image:
    """Keep the objects that a table lists, which filters them by anything that was measured.

    Parameters
    ----------
    labels
        Numbered objects, in one plane or volume.
    table
        Some lines of a result of `measure`. Its column `label` says which objects stay.

    Examples
    --------
    >>> keep_objects(np.array([[1, 2, 3]]), pd.DataFrame({"label": [1, 3]}))
    array([[1, 0, 3]])
    """
    if "label" not in table:
        raise jf.InputError(f"The table has no column 'label', only: {listing(table.columns)}")
    pixels = as_labels(ax.single(labels))
    return ax.like(labels, pixels * np.isin(pixels, table["label"].to_numpy()))


@jf.node(family="image/objects")
def expand(labels: Image, distance: Length = 3, units: Units = "pixels") -> Image:
    """Grow each object by a distance, or until it meets a neighbour.

    Parameters
    ----------
    labels
        Numbered objects.
    distance
        How far they grow.
    units
        Microns need a pixel size.

    Examples
    --------
    >>> expand(np.array([[0, 0, 1, 0, 0, 2]]), 1)
    array([[0, 1, 1, 1, 2, 2]])
    """
    check_at_least(0, distance=distance)
    return _around(labels, units, None, distance)


@jf.node(family="image/objects")
def ring(labels: Image, width: Positive = 3, gap: Length = 0, units: Units = "pixels") -> Image:
    """Give the ring around each object, with the object's number: the cytoplasm near a nucleus.

    Parameters
    ----------
    labels
        Numbered objects. Rings cover no object and no other ring, so a hemmed-in object has none.
    width
        Of the ring.
    gap
        Between the object and its ring.
    units
        Microns need a pixel size.

    Examples
    --------
    >>> ring(np.array([[0, 0, 0, 7, 0, 0]]), width=1, gap=1)
    array([[0, 7, 0, 0, 0, 7]])
    """
    check_positive(width=width)
    check_at_least(0, gap=gap)
    return _around(labels, units, gap, gap + width)


def _around(labels: Image, units: str, inner: float | None, outer: float) -> Image:
    check_choice("units", units, Units)
    steps = ax.microns_of(labels) if units == "microns" else ax.steps_of(labels)
    spacing = 1 if set(steps) == {1} else steps
    grown = skimage().segmentation.expand_labels

    def region(pixels: Pixels) -> Any:
        objects = as_labels(pixels)
        found = grown(objects, outer + 1e-9, spacing)
        if inner is not None:
            found[(grown(objects, inner + 1e-9, spacing) if inner else objects) != 0] = 0
        return found

    return ax.apply(region, labels)
