"""The objects of a label image: their numbers, their pixels and their overlaps."""

from typing import Any, NamedTuple

import numpy as np

from jupyflow import InputError
from jupyflow.nodes.image.axes import Pixels


def as_labels(pixels: Pixels) -> Pixels:
    """Give labels as integers. Files often hold them as floats."""
    if pixels.dtype == bool:
        raise InputError("This takes labels, and was given a mask. Number its objects with label.")
    if pixels.dtype.kind != "f":
        return pixels
    with np.errstate(invalid="ignore"):
        whole = pixels.astype(np.int64)
    if not np.array_equal(whole, pixels):
        raise InputError("Labels are whole numbers, and these are not. Are two inputs swapped?")
    return whole


class Objects(NamedTuple):
    """The objects in rising order, and the pixels that belong to any."""

    numbers: Pixels
    areas: Pixels
    places: Pixels  # of those pixels, in the flattened image
    owners: Pixels  # for each of those pixels, its object's position in `numbers`

    def sums(self, values: Any) -> Pixels:
        return np.bincount(self.owners, values, len(self.numbers)).astype(float, copy=False)


def objects_of(pixels: Pixels) -> Objects:
    flat = as_labels(pixels).ravel()
    places = np.flatnonzero(flat != 0)
    found = flat[places].astype(np.intp, copy=False)
    if found.min(initial=0) < 0:
        raise InputError("Labels are 0 or more, and some of these are negative.")
    if found.max(initial=0) > flat.size:  # too sparse for a table with a line for each number
        numbers, owners, areas = np.unique(found, return_inverse=True, return_counts=True)
        return Objects(numbers, areas, places, owners)
    areas = np.bincount(found)
    numbers = np.flatnonzero(areas)
    return Objects(numbers, areas[numbers], places, (np.cumsum(areas > 0) - 1)[found])


def overlaps(objects: Objects, others: Pixels) -> tuple[Pixels, Pixels, Pixels]:
    """For each pair that shares pixels: the object's position, the other's number, the pixels."""
    under = as_labels(others).ravel()[objects.places].astype(np.int64)
    span, shared = int(under.max(initial=0)) + 1, under > 0
    pairs, counts = np.unique(objects.owners[shared] * span + under[shared], return_counts=True)
    return pairs // span, pairs % span, counts
