"""The measurements of an object's shape."""

import math
import warnings

import numpy as np

from jupyflow import InputError
from jupyflow.nodes.image.axes import Pixels
from jupyflow.nodes.image.libraries import skimage
from jupyflow.nodes.image.numbering import Objects


def shapes_of(
    objects: Objects, shape: tuple[int, ...], sizes: tuple[float, ...] | None
) -> dict[str, Pixels]:
    """Give the axes of each object's ellipse or ellipsoid, and in a plane more of its shape."""
    places = np.unravel_index(objects.places, shape)
    offsets = [
        (place - (objects.sums(place) / objects.areas)[objects.owners]) * size
        for place, size in zip(places, sizes or (1,) * len(shape), strict=True)
    ]
    spread = np.array([[objects.sums(a * b) / objects.areas for a in offsets] for b in offsets])
    variances = np.linalg.eigvalsh(spread.T).clip(0)
    lengths = 2 * np.sqrt((len(shape) + 2) * variances)
    columns = {"major_axis": lengths[:, -1], "minor_axis": lengths[:, 0]}
    if len(shape) > 2:
        return columns
    if sizes and not math.isclose(*sizes, rel_tol=1e-3):
        raise InputError(
            f"A perimeter needs square pixels, and these are {sizes[0]} by {sizes[1]}."
        )
    labels = np.zeros(shape, np.int32)
    labels[places] = objects.owners + 1
    with warnings.catch_warnings(action="ignore"):  # of objects too thin to have a hull
        found = skimage().measure.regionprops_table(
            labels, properties=("perimeter_crofton", "solidity")
        )
    perimeter, longest = found["perimeter_crofton"], variances[:, 1]
    ratio = np.divide(variances[:, 0], longest, out=np.ones(len(longest)), where=longest > 0)
    return columns | {
        "eccentricity": np.sqrt(1 - ratio),
        "perimeter": perimeter * (sizes[0] if sizes else 1),
        "circularity": np.minimum(4 * np.pi * objects.areas / perimeter**2, 1),
        "solidity": found["solidity"],
    }
