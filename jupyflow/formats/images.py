"""Writing images and figures, with no pixel value changed unless the format is JPEG."""

from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from jupyflow.data.errors import require
from jupyflow.data.kinds import described, figure_of, is_a
from jupyflow.formats.misfits import Misfit

_FIGURE_DPI = 150
_JPEG_QUALITY = 95
_TIFF_AXES = {"x": "X", "y": "Y", "z": "Z", "t": "T", "time": "T", "c": "C", "channel": "C"}
_WAYS_OUT = (
    "Use .tif, which keeps every value. For a picture to look at, scale it to 0–255 and convert "
    'it with .astype("uint8").'
)


def write_figure(path: Path, value: Any, form: str = "") -> None:
    """Write a matplotlib figure, or the figure of axes."""
    figure = figure_of(value)
    if figure is None:
        raise Misfit(
            f"this format is for matplotlib figures, not for {described(value)}.\n"
            "Return the figure from the step. For an image, use .tif or .png."
        )
    figure.savefig(path, format=form or path.suffix[1:], dpi=max(figure.dpi, _FIGURE_DPI))


def write_picture(path: Path, value: Any) -> None:
    """Write a figure or an image as TIFF, PNG or JPEG."""
    if figure_of(value) is not None:
        write_figure(path, value)
    elif path.suffix in (".tif", ".tiff"):
        _write_tiff(path, pixels_of(value), getattr(value, "dims", ()), _stated(value))
    else:
        from PIL import Image

        pixels = (
            _for_png(pixels_of(value)) if path.suffix == ".png" else _for_jpeg(pixels_of(value))
        )
        Image.fromarray(pixels).save(path, quality=_JPEG_QUALITY, subsampling=0)


def pixels_of(value: Any) -> NDArray[Any]:
    """Give an image as an array of at least two dimensions."""
    if is_a(value, "PIL.Image", "Image") and value.mode in ("P", "PA", "CMYK", "YCbCr", "HSV"):
        value = value.convert("RGBA" if value.has_transparency_data else "RGB")
    if np.ma.is_masked(value):
        raise Misfit("an image cannot hold an array's mask.\nFill it first: value.filled(0)")
    try:
        pixels = np.asarray(value)
    except ValueError:
        raise Misfit(
            "its planes differ in shape.\nWrite them one by one, after .split()."
        ) from None
    if pixels.ndim < 2 or pixels.dtype.kind not in "biufc" or not pixels.size:
        raise Misfit(
            f"an image is an array of numbers with rows and columns, not {described(value)}.\n"
            "For other values, use .csv, .json or .npy."
        )
    return pixels


def _stated(value: Any) -> dict[str, Any]:
    """Give a DataArray's channel names and pixel size, which `read_xarray` gives back."""
    found: dict[str, Any] = {}
    for dim, coordinate in getattr(value, "coords", {}).items():
        axis = _TIFF_AXES.get(str(dim).lower(), "") if coordinate.dims == (dim,) else ""
        if axis == "C":
            found["channels"] = coordinate.values.astype(str).tolist()
        elif axis and coordinate.attrs.get("units") == "µm" and coordinate.size > 1:
            steps = np.abs(np.diff(coordinate.values))
            if np.allclose(steps, steps[0], rtol=1e-6, atol=0):
                found.setdefault("microns", {})[axis] = float(steps[0])
    return found


def _write_tiff(
    path: Path, pixels: NDArray[Any], dims: tuple[Any, ...], stated: dict[str, Any]
) -> None:
    tifffile = require("tifffile", "image")
    names = [str(dim).lower() for dim in dims]
    # Colour is only ever the last axis, so three slices are never taken for it.
    colour = pixels.ndim > 2 and pixels.shape[-1] in (3, 4) and pixels.dtype.kind in "iuf"
    colour &= names[-1:] != ["x"] and (bool(names) or min(pixels.shape[-3:-1]) > 4)
    axes = "".join(_TIFF_AXES.get(name, "Q") for name in names)
    named = {"axes": axes[:-1] + "S" if colour else axes, **stated} if "YX" in axes else {}
    tifffile.imwrite(path, pixels, photometric="rgb" if colour else "minisblack", metadata=named)


def _plane(pixels: NDArray[Any], channels: tuple[int, ...], form: str) -> NDArray[Any]:
    if pixels.ndim == 3 and pixels.shape[-1] == 1:
        return pixels[..., 0]
    if pixels.ndim > 3 or (pixels.ndim == 3 and pixels.shape[-1] not in channels):
        raise Misfit(
            f"a {form} holds one grey or colour plane, not {described(pixels)}.\n"
            "Use .tif, which holds any array of numbers."
        )
    return pixels


def _for_png(pixels: NDArray[Any]) -> NDArray[Any]:
    pixels = _plane(pixels, (3, 4), "PNG")
    if pixels.ndim == 2 and pixels.dtype == bool:
        return pixels
    narrow = np.uint8 if pixels.ndim == 3 or pixels.itemsize == 1 else np.uint16
    most = np.iinfo(narrow).max
    # A colour image of floats runs from 0 to 1, and would come out black.
    if pixels.dtype.kind in ("iu" if pixels.ndim == 3 else "iuf"):
        with np.errstate(invalid="ignore"):
            narrowed = pixels.astype(narrow, copy=False)
        if np.array_equal(narrowed, pixels):
            return narrowed
    raise Misfit(
        f"this PNG would hold integers from 0 to {most:,}, and the image has {_span(pixels)}.\n"
        f"{_WAYS_OUT}"
    )


def _for_jpeg(pixels: NDArray[Any]) -> NDArray[Any]:
    pixels = _plane(pixels, (3,), "JPEG")
    if pixels.dtype != np.uint8:
        raise Misfit(
            f"a JPEG holds uint8 values, roughly, and the image has {_span(pixels)}.\n{_WAYS_OUT}"
        )
    return pixels


def _span(pixels: NDArray[Any]) -> str:
    if pixels.dtype.kind in "bc":
        return f"{pixels.dtype} values"
    low, high = np.fmin.reduce(pixels, axis=None), np.fmax.reduce(pixels, axis=None)
    gaps = ", and NaN" if np.isnan(pixels).any() else ""
    return f"{pixels.dtype} values from {low:g} to {high:g}{gaps}"
