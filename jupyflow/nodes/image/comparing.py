"""Nodes that compare two sets of objects: children with parents, and results with the truth."""

import math
from collections.abc import Mapping, Sequence
from typing import Annotated

import numpy as np
import pandas as pd
from annotated_types import Interval

import jupyflow as jf
from jupyflow.nodes.image import axes as ax
from jupyflow.nodes.image.axes import Image, Pixels
from jupyflow.nodes.image.numbering import objects_of, overlaps


@jf.node(family="image/measure")
def relate(labels: Image, parents: Image) -> pd.DataFrame:
    """Find the object that each object lies in: the cell of each spot, say.

    Parameters
    ----------
    labels, parents
        Numbered objects, each in one plane or volume.

    Returns
    -------
    pandas.DataFrame
        A line for each object: `label`; `parent`, the one that holds most of it, or 0 if none
        holds any; and `overlap`, the share of the object that this parent holds.

    Examples
    --------
    >>> relate(np.array([[1, 1, 0, 2]]), np.array([[0, 5, 5, 0]]))
       label  parent  overlap
    0      1       5      0.5
    1      2       0      0.0
    """
    return pd.DataFrame(_related(labels, parents), copy=False)


def _related(labels: Image, parents: Image) -> dict[str, Pixels]:
    objects = objects_of(ax.single(labels))
    at, others, shared = overlaps(objects, ax.aligned(parents, labels, "parents"))
    order = np.lexsort((-shared, at))
    best = order[np.diff(at[order], prepend=-1) > 0]
    parent, held = np.zeros((2, len(objects.numbers)), np.int64)
    parent[at[best]], held[at[best]] = others[best], shared[best]
    return {"label": objects.numbers, "parent": parent, "overlap": held / objects.areas}


@jf.node(family="image/measure")
def count_within(labels: Image, children: Image, name: str = "children") -> pd.DataFrame:
    """Count the smaller objects in each object: the spots in each cell, say.

    Parameters
    ----------
    labels
        Numbered objects. Each gets a line, with a count of 0 if it holds none.
    children
        Numbered objects. Each counts once, for the object that holds most of it.
    name
        Of the column of counts.

    Examples
    --------
    >>> count_within(np.array([[1, 1, 1, 2]]), np.array([[1, 0, 2, 0]]), "spots")
       label  spots
    0      1      2
    1      2      0
    """
    numbers, parents = objects_of(ax.single(labels)).numbers, _related(children, labels)["parent"]
    counts = np.bincount(np.searchsorted(numbers, parents[parents > 0]), minlength=len(numbers))
    return pd.DataFrame({"label": numbers, name: counts}, copy=False)


@jf.node(family="image/measure")
def score(
    labels: Image, truth: Image, iou: Annotated[float, Interval(ge=0.5, lt=1)] = 0.5
) -> dict[str, float]:
    """Score the objects that were found against the true ones.

    Parameters
    ----------
    labels, truth
        Numbered objects, each in one plane or volume.
    iou
        Two objects match if their intersection over their union is above this. From 0.5 on, no
        object can match two.

    Returns
    -------
    dict
        The counts `found`, `true` and `matched`; `precision`, `recall` and `f1`; `mean_iou` of the
        matches; and `dice` of all objects' pixels together. A share of nothing is NaN.

    Examples
    --------
    >>> score(np.array([[1, 1, 1, 0, 2]]), np.array([[4, 4, 0, 0, 0]]))
    {'found': 2, 'true': 1, 'matched': 1, 'precision': 0.5, 'recall': 1.0, 'f1': 0.66...}
    """
    if not 0.5 <= iou < 1:
        raise jf.InputError(f"iou must be at least 0.5 and below 1, and is {iou}.")
    pixels, right = ax.single(labels), ax.aligned(truth, labels, "truth")
    found, true = objects_of(pixels), objects_of(right)
    at, others, shared = overlaps(found, right)
    unions = found.areas[at] + true.areas[np.searchsorted(true.numbers, others)] - shared
    matches = (shared / unions)[shared > iou * unions]
    scores = _scores(len(found.numbers), len(true.numbers), len(matches), matches.sum())
    return scores | {"dice": _share(2 * shared.sum(), len(found.places) + len(true.places))}


@jf.node(family="image/measure")
def pool_scores(scores: Sequence[Mapping[str, float]]) -> dict[str, float]:
    """Score a group of images as one, so that each object has the same weight.

    Parameters
    ----------
    scores
        A group of results of `score`.

    Examples
    --------
    >>> one, two = np.array([[1, 0, 0]]), np.array([[1, 2, 3]])
    >>> pool_scores([score(one, one), score(one, two)])["recall"]
    0.5
    """
    every = list(scores)
    found, true, matched = (sum(s[name] for s in every) for name in ("found", "true", "matched"))
    total = sum(each["mean_iou"] * each["matched"] for each in every if each["matched"])
    return _scores(found, true, matched, total)


def _scores(found: float, true: float, matched: float, total_iou: float) -> dict[str, float]:
    return {
        "found": found,
        "true": true,
        "matched": matched,
        "precision": _share(matched, found),
        "recall": _share(matched, true),
        "f1": _share(2 * matched, found + true),
        "mean_iou": _share(total_iou, matched),
    }


def _share(part: float, whole: float) -> float:
    return float(part / whole) if whole else math.nan
