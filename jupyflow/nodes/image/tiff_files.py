"""One image of a TIFF file, whole, even where it is spread over several files."""

import os
import warnings
from typing import Any
from xml.etree import ElementTree

from jupyflow import InputError
from jupyflow.nodes.image.axes import Pixels
from jupyflow.nodes.image.contents import Contents, chosen
from jupyflow.nodes.image.libraries import tifffile
from jupyflow.nodes.image.tiff_metadata import stated_in


def read_tiff(file: str, series: int, part: str, described: bool) -> Contents:
    with tifffile().TiffFile(file) as tiff:
        is_part = part != "own" and tiff.is_ome and "BinaryOnly" in tiff.ome_metadata
        elsewhere = _metadata_elsewhere(file, tiff.ome_metadata) if is_part else None
        if elsewhere is None:
            return _contents(file, tiff, series, described)
        with tifffile().TiffFile(file, omexml=elsewhere[1]) as whole:
            doubt = _only_a_part(file, elsewhere[0], chosen(_own_series(whole), series, file))
            if doubt and part == "refuse":
                raise InputError(doubt)
            if part != "warn":
                return _contents(file, whole, series, described)
        if doubt:
            warnings.warn(doubt, stacklevel=4)
        return _contents(file, tiff, series, described)


def _contents(file: str, tiff: Any, number: int, described: bool) -> Contents:
    if not tiff.pages:
        raise ValueError("it has no pages")
    series = chosen(_own_series(tiff), number, file)
    _check_chain(tiff, series)
    _check_planes(tiff, series)
    pixels: Pixels = series.asarray()
    if pixels.shape != series.shape or not pixels.size:
        raise ValueError(f"it should have the shape {series.shape}, but has {pixels.shape}")
    if not described:
        return Contents(pixels, "")
    letters = "".join(axis if axis in "TCZYXS" else "Q" for axis in series.axes)
    if letters.endswith("QQ"):
        letters = letters[:-2] + "YX"
    return Contents(pixels, letters, *stated_in(tiff, series))


def count_series(file: str) -> int:
    with tifffile().TiffFile(file) as tiff:
        return len(_own_series(tiff))


def _own_series(tiff: Any) -> list[Any]:
    """Each file of an OME set may list all images of the set, with those that are in others."""
    every: list[Any] = tiff.series
    if len(every) == 1 or not tiff.is_ome:
        return every
    return [each for each in every if any(page and page.parent is tiff for page in each)] or every


def _metadata_elsewhere(file: str, stub: str) -> tuple[str, str] | None:
    """Give the name of the file that describes this one, and its XML as this one would hold it."""
    own = ElementTree.fromstring(stub)
    pointer = own.find("{*}BinaryOnly")
    name = "" if pointer is None else os.path.basename(pointer.get("MetadataFile", ""))
    path = os.path.join(os.path.dirname(file), name)
    if not os.path.isfile(path):
        return None
    if name.lower().endswith((".ome", ".xml")):
        root = ElementTree.parse(path).getroot()
    else:
        with tifffile().TiffFile(path) as main:
            root = ElementTree.fromstring(main.ome_metadata)
    root.set("UUID", own.get("UUID", ""))
    return name, ElementTree.tostring(root, "unicode")


def _only_a_part(file: str, described_in: str, series: Any) -> str | None:
    """Say why a file is not the one to read an image from, if it is not."""
    names = list(dict.fromkeys(page.parent.filename for page in series if page is not None))
    main = described_in if described_in in names else names[0]
    if main == os.path.basename(file):
        return None
    return (
        f"{file} is part of one image that is stored in {len(names)} files, so to read each file "
        f"may count planes twice.\nRead only {main}, from which read_xarray gives all of it. "
        'Or say what this file should give: part="whole", or part="own" for its own planes.'
    )


# tifffile only logs most kinds of loss, and gives what is left or fills in zeros.
def _check_chain(tiff: Any, series: Any) -> None:
    """Each page says where the next one is, and the last says 0."""
    if series.dataoffset is not None and series.kind in ("shaped", "imagej", "ome"):
        return  # one block of a stated shape, which is read whole or not at all
    size = tiff.tiff.offsetsize
    tiff.filehandle.seek(tiff.pages.next_page_offset)
    if tiff.filehandle.read(size) != bytes(size):
        raise ValueError(f"its pages break off after page {len(tiff.pages)}")


def _check_planes(tiff: Any, series: Any) -> None:
    stated = (tiff.imagej_metadata or {}).get("images", 1) if tiff.is_imagej else 0
    if series.size < stated * series.keyframe.size:
        raise ValueError(f"it lacks some of its {stated} planes")
    if series.dataoffset is not None:
        return
    for page in series:
        if page is None:
            raise ValueError("some of its planes are missing, here or in a file that it names")
        ends = map(sum, zip(page.dataoffsets, page.databytecounts, strict=True))
        if max(ends) > page.parent.filehandle.size:
            raise ValueError("its pixels run past the end of the file")
