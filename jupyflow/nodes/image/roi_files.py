"""Nodes that read and write ImageJ's regions of interest."""

import os
import zipfile
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

import jupyflow as jf
from jupyflow.nodes.image.axes import Pixels
from jupyflow.nodes.image.files import reading
from jupyflow.nodes.image.libraries import roifile

_KINDS = {"POINT": "points"} | dict.fromkeys(("LINE", "FREELINE", "POLYLINE", "ANGLE"), "line")
_MOST_BYTES = 256 << 20
_MOVE, _DRAW, _CLOSE = 0, 1, 4  # the steps of a composite ROI's path


@dataclass(frozen=True, eq=False)
class Roi:
    """A region of interest.

    Attributes
    ----------
    name
        As ImageJ shows it. Two may have the same.
    outlines
        Arrays of (x, y) vertices, as in ImageJ: the top left pixel reaches from 0 to 1. An area
        with holes or in pieces has several.
    kind
        `area`, `line` or `points`.
    z, t, slice
        The slice and time point of a hyperstack, or the plane of a simple stack, that it belongs
        to, from 0. None means all.

    Examples
    --------
    >>> Roi("corner", (np.array([[0, 0], [4, 0], [0, 4]]),)).kind
    'area'
    """

    name: str
    outlines: tuple[Pixels, ...]
    kind: str = "area"
    z: int | None = None
    t: int | None = None
    slice: int | None = None


@jf.node(family="image/rois")
def read_rois(path: str | os.PathLike[str]) -> list[Roi]:
    """Read ImageJ's ROIs, all of them and in their order, with their sub-pixel vertices.

    Parameters
    ----------
    path
        A `.roi` file, a `.zip` from the ROI Manager, or a TIFF with an overlay.

    Examples
    --------
    >>> path = getfixture("tmp_path") / "cells.zip"
    >>> write_rois(path, [Roi("corner", (np.array([[0, 0], [4.5, 0], [0, 4]]),))])
    >>> read_rois(path)[0].outlines[0].tolist()
    [[0.0, 0.0], [4.5, 0.0], [0.0, 4.0]]
    """
    file, library = os.path.expanduser(path), roifile()
    with reading(file):
        stem, suffix = os.path.splitext(os.path.basename(file))
        if suffix.lower() != ".zip":
            found = library.roiread(file)
            return [_roi(each, stem) for each in (found if isinstance(found, list) else [found])]
        with zipfile.ZipFile(file) as archive:
            every = [(entry.filename.rpartition("/")[2], entry) for entry in archive.infolist()]
            entries = [(n, e) for n, e in every if n.lower().endswith(".roi") and n[:2] != "._"]
            if every and not entries:
                raise jf.InputError(f"{file} holds no .roi files.")
            if sum(entry.file_size for _, entry in entries) > _MOST_BYTES:
                raise jf.InputError(f"{file} holds more than {_MOST_BYTES >> 20} MB of ROIs.")
            return [_roi(library.ImagejRoi.frombytes(archive.read(e)), n[:-4]) for n, e in entries]


def _roi(stored: Any, fallback: str) -> Roi:
    form = stored.roitype.name
    if form in ("RECT", "OVAL") and stored.multi_coordinates is None:
        outlines = [_box_or_oval(stored, form)]
    else:
        outlines = stored.coordinates(multi=True)
        if stored.options & roifile().ROI_OPTIONS.SPLINE_FIT and len(outlines[0]) > 2:
            outlines = [_spline(outlines[0], closed=form not in _KINDS)]
    places = [
        n - 1 if n > 0 else None for n in (stored.z_position, stored.t_position, stored.position)
    ]
    return Roi(stored.name or fallback, tuple(outlines), _KINDS.get(form, "area"), *places)


def _spline(knots: Pixels, closed: bool) -> Any:
    """Give the curve that ImageJ fits: cubic, with the root of each edge's length as its span."""
    from scipy.interpolate import CubicSpline

    knots = np.vstack([knots, knots[:1]] if closed else [knots]).astype(float)
    edges = np.hypot(*np.diff(knots, axis=0).T)
    spans = np.append(0, np.sqrt(edges).clip(0.001).cumsum())
    curve = CubicSpline(spans, knots, bc_type="periodic" if closed else "natural")
    return curve(np.linspace(0, spans[-1], max(100, int(edges.sum() / 2)), endpoint=not closed))


def _box_or_oval(stored: Any, form: str) -> Any:
    if stored.subpixelrect:
        corner, size = np.array([[stored.xd, stored.yd], [stored.widthd, stored.heightd]])
    else:
        corner = np.array([stored.left, stored.top])
        size = np.array([stored.right, stored.bottom]) - corner
    if form == "RECT" and not stored.rounded_rect_arc_size:
        return corner + size * np.array([[0, 0], [1, 0], [1, 1], [0, 1]])
    # An oval is a box whose round corners meet.
    arcs = size if form == "OVAL" else np.minimum(size, stored.rounded_rect_arc_size)
    turn = np.radians(np.arange(360) + 0.5)
    circle = np.column_stack([np.cos(turn), np.sin(turn)])
    return corner + (size + (size - arcs) * np.sign(circle) + arcs * circle) / 2


def write_rois(path: str | os.PathLike[str], rois: Sequence[Roi]) -> None:
    """Write ROIs as a `.zip` for ImageJ's ROI Manager. Give it to `write` as its `writer`.

    Examples
    --------
    >>> path = getfixture("tmp_path") / "none.zip"
    >>> write_rois(path, [])
    >>> read_rois(path)
    []
    """
    with zipfile.ZipFile(path, "w") as archive:
        for number, roi in enumerate(rois, 1):
            archive.writestr(zipfile.ZipInfo(f"{number:04}.roi"), _stored(roi).tobytes())


def _stored(roi: Roi) -> Any:
    library = roifile()
    vertices = np.concatenate(roi.outlines).astype(np.float32)
    stored = library.ImagejRoi.frompoints(
        vertices, name=roi.name, position=roi.slice, z=roi.z, t=roi.t
    )
    form = {"area": "POLYGON", "line": "POLYLINE", "points": "POINT"}[roi.kind]
    stored.roitype = library.ROI_TYPE[form]
    if len(roi.outlines) > 1:
        path: list[float] = []
        for outline in roi.outlines:
            steps = np.column_stack([np.full(len(outline), _DRAW), outline])
            path += [_MOVE, *steps.ravel()[1:], _CLOSE]
        stored.roitype, stored.options = library.ROI_TYPE.RECT, library.ROI_OPTIONS(0)
        stored.integer_coordinates = stored.subpixel_coordinates = None
        stored.multi_coordinates = np.array(path, np.float32)
        stored.n_coordinates, stored.shape_roi_size = 0, len(path)
    return stored
