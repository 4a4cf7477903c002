"""The channel names and the pixel size that a TIFF file states.

The resolution tags count only in ImageJ's files. Elsewhere they hold a printer's dots per inch or
the camera's pixel, which is not the pixel at the sample.
"""

import contextlib
import math
from typing import Any, TypeAlias
from xml.etree import ElementTree

Stated: TypeAlias = tuple[dict[str, float], list[Any] | None]  # microns by axis, channel names

_HARMONY_TAG = 65500
_MICRONS = dict.fromkeys(("µm", "μm", "um", "\\u00b5m", "micron", "microns", "micrometer"), 1.0)
_MICRONS |= {"nm": 1e-3, "mm": 1e3, "å": 1e-4}
# ImageJ turns any resolution tag into centimetres or inches, so those count only in OME's files.
_OME_MICRONS = _MICRONS | {"pm": 1e-6, "cm": 1e4, "m": 1e6}


def stated_in(tiff: Any, series: Any) -> Stated:
    """Give what an open file says of one of its images. What is garbled counts as not said."""
    with contextlib.suppress(ArithmeticError, LookupError, SyntaxError, TypeError, ValueError):
        sizes, channels = _stated(tiff, series)
        return {axis: size for axis, size in sizes.items() if 0 < size < math.inf}, channels
    return {}, None


def _stated(tiff: Any, series: Any) -> Stated:
    page = series.keyframe
    if series.kind == "shaped":
        own = tiff.shaped_metadata[tiff.series.index(series)]
        return dict(own.get("microns", {})), own.get("channels")
    if tiff.is_ome:
        return _ome(tiff.ome_metadata, tiff.series.index(series), len(tiff.series))
    if tiff.is_imagej:
        return _imagej(tiff.imagej_metadata, page.resolution)
    if tiff.is_metaseries:
        return _metamorph(tiff.metaseries_metadata["PlaneInfo"])
    if _HARMONY_TAG in page.tags:
        return _harmony(page.tags[_HARMONY_TAG].value)
    return {}, None


def _ome(xml: str, number: int, count: int) -> Stated:
    images = ElementTree.fromstring(xml).findall("{*}Image/{*}Pixels")
    if len(images) != count:
        return {}, None
    pixels = images[number]
    sizes = {
        axis: float(pixels.get(f"PhysicalSize{axis}", 0))
        * _OME_MICRONS.get(pixels.get(f"PhysicalSize{axis}Unit", "µm").lower(), 0)
        for axis in "ZYX"
    }
    names = [channel.get("Name") for channel in pixels.findall("{*}Channel")]
    return sizes, names if all(names) else None


def _imagej(stated: dict[str, Any], resolution: tuple[float, float]) -> Stated:
    lengths = {axis: 1 / dots for axis, dots in zip("XY", resolution, strict=True) if dots}
    lengths["Z"] = abs(stated.get("spacing", 0))
    sizes = {}
    for axis, length in lengths.items():
        unit = stated.get(f"{axis.lower()}unit", stated.get("unit"))
        sizes[axis] = length * _MICRONS.get(str(unit).lower(), 0)
    # There is a label for each plane. They name the channels if all slices and frames repeat them.
    labels, count = stated.get("Labels"), stated.get("channels", 0)
    repeats = isinstance(labels, list) and count and labels[count:] == labels[:-count]
    return sizes, list(stated["Labels"][:count]) if repeats and all(labels or ()) else None


def _metamorph(plane: dict[str, Any]) -> Stated:
    unit = _MICRONS.get(str(plane.get("spatial-calibration-units")).lower(), 0)
    unit *= bool(plane.get("spatial-calibration-state"))
    sizes = {axis: float(plane[f"spatial-calibration-{axis.lower()}"]) * unit for axis in "YX"}
    return sizes, [plane["_IllumSetting_"]] if plane.get("_IllumSetting_") else None


def _harmony(xml: bytes | str) -> Stated:
    """Opera and Operetta: the camera's pixel, times the binning, over the magnification."""
    root = ElementTree.fromstring(xml)

    def text(parent: Any, path: str) -> Any:
        return parent.findtext("/".join(f"{{*}}{step}" for step in path.split("/")))

    def listed(parent: Any, path: str) -> list[Any]:
        return list(parent.findall("/".join(f"{{*}}{step}" for step in path.split("/"))))

    def part(path: str, identity: str) -> Any:
        parts = listed(root, f"InstrumentDescription/{path}")
        return {text(each, "ID"): each for each in parts}[identity]

    used = root
    for path, counter in (
        ("DeviceExperiment/Exposures/Exposure", "ExposureID"),
        ("Record", "RecordID"),
        ("Channels/Channel", "ChannelID"),
    ):
        used = listed(used, path)[int(text(root, f"Image/{counter}")) - 1]
        if counter == "ExposureID":
            lens = part("Objectives/Objective", text(used, "Objective"))
    camera = part("Cameras/Camera", text(used, "CameraSetting/CameraID"))
    power = float(text(lens, "Magnification"))
    power *= float(text(root, "InstrumentDescription/Magnification"))
    sizes = {
        axis: float(text(camera, f"PixelSize{axis}"))
        * float(text(used, f"CameraSetting/Binning{axis}"))
        * (1e6 / power)
        for axis in "YX"
    }
    return sizes, [text(used, "Name")]
