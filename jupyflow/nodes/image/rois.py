"""Nodes that turn ROIs into labels and measurements, and labels into ROIs."""

from collections.abc import Iterator, Sequence
from typing import Any, Literal, TypeAlias

import numpy as np
import pandas as pd

import jupyflow as jf
from jupyflow.messages import check_choice
from jupyflow.nodes.image import axes as ax
from jupyflow.nodes.image.axes import Image, Pixels
from jupyflow.nodes.image.libraries import skimage
from jupyflow.nodes.image.measuring import measure
from jupyflow.nodes.image.numbering import as_labels
from jupyflow.nodes.image.parameters import Units
from jupyflow.nodes.image.roi_files import Roi

Overlap: TypeAlias = Literal["refuse", "smallest", "last"]
# From a pixel's corner to its centre, and a hair more, so that a centre on an outline that two
# ROIs share goes to one of them.
_TO_CENTRE = np.array([0.5 + 1e-6, 0.5 + 3.1e-8])


@jf.node(family="image/rois")
def rois_to_labels(rois: Sequence[Roi], image: Image, overlap: Overlap = "refuse") -> Image:
    """Draw ROIs as labels, numbered from 1 in their order.

    Parameters
    ----------
    rois
        From `read_rois`. An area covers the pixels whose centres are inside it.
    image
        The image that they were drawn on. The labels get its axes, apart from channels.
    overlap
        A pixel has only one label. Where ROIs overlap: an error, the smallest ROI, or the last.

    Examples
    --------
    >>> box = Roi("box", (np.array([[1, 0], [3, 0], [3, 1], [1, 1]]),))
    >>> rois_to_labels([box], np.zeros((2, 4)))
    array([[0, 1, 1, 0],
           [0, 0, 0, 0]], dtype=int32)
    """
    check_choice("overlap", overlap, Overlap)
    frame = _frame(image)
    labels = np.zeros(frame.shape, np.int32)
    covered = list(enumerate(_covered(rois, frame), 1))
    if overlap == "smallest":
        covered.sort(key=lambda pair: -len(pair[1][-1]))
    for number, at in covered:
        if overlap == "refuse" and (other := labels[at].max()):
            raise jf.InputError(
                f"ROI {other} ({rois[other - 1].name!r}) and ROI {number} "
                f"({rois[number - 1].name!r}) overlap, and a pixel has only one label.\n"
                'To measure each in full, use measure_rois. Or choose: overlap="smallest".'
            )
        labels[at] = number
    return ax.like(frame, labels)


@jf.node(family="image/rois")
def measure_rois(
    rois: Sequence[Roi],
    image: Image,
    units: Units = "pixels",
    shape: bool = False,
    median: bool = False,
) -> pd.DataFrame:
    """Measure each ROI in full, even where they overlap.

    Parameters
    ----------
    rois
        From `read_rois`. One that belongs to no slice or time point is measured in each.
    image
        The image that they were drawn on. All its channels are measured.
    units
        Microns need a pixel size.
    shape, median
        Add these measurements, as in `measure`.

    Returns
    -------
    pandas.DataFrame
        The columns of `measure`, and each ROI's `name`. `label` counts the ROIs from 1.

    Examples
    --------
    >>> boxes = [Roi(f"to {x}", (np.array([[0, 0], [x, 0], [x, 1], [0, 1]]),)) for x in (1, 2)]
    >>> measure_rois(boxes, np.array([[10, 30, 0]]))[["name", "area", "mean"]]
       name  area  mean
    0  to 1     1  10.0
    1  to 2     2  20.0
    """
    frame = _frame(image)
    waiting = list(enumerate(_covered(rois, frame), 1))
    tables: list[pd.DataFrame] = []
    while waiting or not tables:  # each round takes ROIs that do not overlap
        labels, later = np.zeros(frame.shape, np.int32), []
        for number, at in waiting:
            if labels[at].any():
                later.append((number, at))
            else:
                labels[at] = number
        tables.append(measure(ax.like(frame, labels), image, units, shape, median, in_3d=False))
        waiting = later
    table = tables[0] if len(tables) == 1 else pd.concat(tables)
    if len(tables) > 1 or frame.ndim > 2:
        table = table.sort_values("label", kind="stable", ignore_index=True)
    names = pd.Index([rois[number - 1].name for number in table["label"]], dtype="str")
    table.insert(list(table).index("label") + 1, "name", names)
    return table


def _frame(image: Image) -> Image:
    """Give the image without its channels, and with Y and X last."""
    letters, pixels = ax.letters_of(image), ax.pixels_of(image)
    if not letters:
        if pixels.ndim > 2:
            raise jf.InputError(
                f"ROIs need to know what the axes {pixels.shape} are.\n{ax.NAME_THEM}"
            )
        return pixels
    first = {ax.dim_of(image, letter): 0 for letter in "CS" if letter in letters}
    return image.isel(first, drop=True).transpose(..., ax.dim_of(image, "Y"), ax.dim_of(image, "X"))


def _covered(rois: Sequence[Roi], frame: Image) -> Iterator[tuple[Any, ...]]:
    """Give the index of each ROI's pixels."""
    letters = (ax.letters_of(frame) or "")[:-2]
    for number, roi in enumerate(rois, 1):
        places = [{"Z": roi.z, "T": roi.t}.get(letter) for letter in letters]
        if places == [None]:
            places = [roi.slice]
        rows, columns = _drawn(roi, frame.shape[-2:])
        beyond = any((place or 0) >= n for place, n in zip(places, frame.shape, strict=False))
        if beyond or not len(rows):
            raise jf.InputError(
                f"ROI {number} ({roi.name!r}) covers no pixel of this image of shape "
                f"{ax.shape_text(frame)}. Was it drawn on another?"
            )
        yield (*(slice(None) if place is None else place for place in places), rows, columns)


def _drawn(roi: Roi, shape: tuple[int, int]) -> tuple[Pixels, ...]:
    draw = skimage().draw
    if roi.kind == "area":
        parts = [draw.polygon(*(each - _TO_CENTRE).T[::-1], shape) for each in roi.outlines]
        if len(parts) == 1:
            return tuple(parts[0])
    else:
        points = np.floor(roi.outlines[0][:, ::-1] + 0.5).astype(int)
        lines = zip(points, points if roi.kind == "points" else points[1:], strict=False)
        parts = [draw.line(*start, *end) for start, end in lines]
    rows, columns = np.concatenate(parts or [np.empty((2, 0), int)], axis=1)
    within = (rows >= 0) & (rows < shape[0]) & (columns >= 0) & (columns < shape[1])
    places, times = np.unique((rows * shape[1] + columns)[within], return_counts=True)
    # What lies within two outlines of an area is a hole.
    return np.unravel_index(places[times % 2 == 1] if roi.kind == "area" else places, shape)


@jf.node(family="image/rois")
def labels_to_rois(labels: Image) -> list[Roi]:
    """Trace the outline of each object, as an ROI that is named by its number.

    Parameters
    ----------
    labels
        Numbered objects in one plane, or in a volume, which gives an ROI for each slice of each.

    Examples
    --------
    >>> rois = labels_to_rois(np.array([[0, 4, 4]]))
    >>> rois[0].name, rois_to_labels(rois, np.zeros((1, 3))).tolist()
    ('4', [[0, 1, 1]])
    """
    from scipy import ndimage

    pixels, space = as_labels(ax.single(labels)), ax.space_of(labels)
    moved = np.moveaxis(pixels, space, range(-len(space), 0))
    trace, rois = skimage().measure.find_contours, []
    for at, plane in enumerate(moved.reshape(-1, *moved.shape[-2:])):
        z = at if len(space) == 3 else None
        for number, box in enumerate(ndimage.find_objects(plane), 1):
            if box is not None:
                corner = np.array([box[1].start, box[0].start]) - 0.5
                contours = trace(np.pad(plane[box] == number, 1), 0.5, "high")
                outlines = tuple(contour[:-1, ::-1] + corner for contour in contours)
                rois.append(Roi(str(number), outlines, z=z, slice=z))
    return rois
