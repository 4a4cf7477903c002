"""One image of a TIFF file, whole, even where it is spread over several files."""

import os
from typing import Any
from xml.etree import ElementTree

from jupyflow import InputError
from jupyflow.nodes.image.axes import Pixels
from jupyflow.nodes.image.contents import Contents, chosen
from jupyflow.nodes.image.libraries import tifffile
from jupyflow.nodes.image.tiff_metadata import stated_in


def read_tiff(file: str, number: int | None, part: str, described: bool) -> Contents:
    with tifffile().TiffFile(file) as tiff:
        if not tiff.pages:
            raise ValueError("it has no pages")
        elsewhere = _description_elsewhere(file, tiff) if part != "own" else None
        if elsewhere is None and not (part == "own" and _names_other_files(tiff)):
            return _contents(file, tiff, number, described, part == "refuse")
    if elsewhere is None:
        with tifffile().TiffFile(file, is_ome=False, is_mmstack=False) as own:
            return _contents(file, own, number, described)
    with tifffile().TiffFile(file, omexml=elsewhere[1]) as whole:
        return _contents(file, whole, number, described, part == "refuse", elsewhere[0])


def _contents(
    file: str,
    tiff: Any,
    number: int | None,
    described: bool,
    refuse_parts: bool = False,
    described_in: str = "",
) -> Contents:
    series = chosen(_own_series(tiff), number, file)
    if refuse_parts and tiff.is_ome:
        _check_not_a_part(file, described_in, series)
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
    """Leave out thumbnails, and those images of an OME set that are wholly in other files."""
    every: list[Any] = tiff.series
    if len(every) == 1:
        return every
    full = [each for each in every if not each.keyframe.is_reduced] or every
    if not tiff.is_ome:
        return full
    return [each for each in full if any(page and page.parent is tiff for page in each)] or full


def _names_other_files(tiff: Any) -> bool:
    if not tiff.is_ome:
        return False
    named = ElementTree.fromstring(tiff.ome_metadata).iterfind(".//{*}TiffData/{*}UUID")
    return len({each.text for each in named}) > 1


def _description_elsewhere(file: str, tiff: Any) -> tuple[str, str] | None:
    """Give the name of the file that describes this one, and its XML as this one would hold it."""
    if not tiff.is_ome or "BinaryOnly" not in tiff.ome_metadata:
        return None
    own = ElementTree.fromstring(tiff.ome_metadata)
    if (pointer := own.find("{*}BinaryOnly")) is None:
        return None
    name = os.path.basename(pointer.get("MetadataFile", ""))
    path = os.path.join(os.path.dirname(file), name)
    if not os.path.isfile(path):
        raise InputError(
            f"{file} may be only a part of an image, and {name}, which would tell, is not beside "
            'it.\nPut that file there, or ask for this one\'s own planes: part="own"'
        )
    if name.lower().endswith((".ome", ".xml")):
        root = ElementTree.parse(path).getroot()
    else:
        with tifffile().TiffFile(path) as main:
            root = ElementTree.fromstring(main.ome_metadata)
    root.set("UUID", own.get("UUID", ""))
    return name, ElementTree.tostring(root, "unicode")


def _check_not_a_part(file: str, described_in: str, series: Any) -> None:
    """Let only one of an image's files give it, so that a folder of them counts it once."""
    if not series.is_multifile:
        return
    names = list(dict.fromkeys(page.parent.filename for page in series if page is not None))
    main = described_in if described_in in names else names[0]
    if main != os.path.basename(file):
        raise InputError(
            f"{file} is part of one image that is stored in {len(names)} files.\n"
            f"Read only {main}, which gives all of it. Or say what this file should give: "
            'part="whole", or part="own" for its own planes.'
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
