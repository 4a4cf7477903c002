"""Small inline pictures of images, figures and signals."""

import base64
import io
from collections.abc import Hashable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from jupyflow.data.kinds import figure_of, is_a
from jupyflow.display.pixels import plane_of, rendered

_SIDE = 80  # in the page; pictures have twice the pixels, for dense screens
_FIGURE_HEIGHT = 130
_FIGURE_COST = 5  # a figure takes as long and as many bytes as this many images
_LINE_WIDTH, _LINE_HEIGHT = 120, 22
_READ = 200_000_000  # bytes of an array that may still be in its file
_SAMPLES = 2_000_000  # of a signal that are looked at


class Gallery:
    """Draws the pictures of one view, until they would make it slow or large."""

    def __init__(self, room: int = 100) -> None:
        self._room = room

    def picture(self, value: Any) -> str:
        """Give an HTML image of a value, or nothing."""
        if self._room <= 0:
            return ""
        try:
            figure = figure_of(value)
            html = _of_array(value) if figure is None else figure_html(figure)
        except Exception:  # the summary beside the picture still says what the value is
            return ""
        self._room -= bool(html) * (1 if figure is None else _FIGURE_COST)
        return html


def as_array(value: Any) -> Any:
    """Give the pixels of a PIL image, and any other value as it is."""
    if is_a(value, "PIL.Image", "Image"):
        return np.asarray(value.convert("RGBA") if value.mode in ("P", "CMYK", "LA") else value)
    return value


def runs_in_time(dims: Sequence[Hashable]) -> bool:
    """Tell whether axes with these names are those of signals rather than of images."""
    names = {str(dim).lower() for dim in dims}
    return "time" in dims and not {"y", "x"} <= names


def _is_at_hand(array: Any) -> bool:
    """Tell whether a plane of a DataArray is soon had, even if it must be read from its file."""
    return array.chunks is None and ("source" not in array.encoding or array.nbytes <= _READ)


def _of_array(value: Any) -> str:
    value = as_array(value)
    dims: Sequence[Hashable] = ()
    if is_a(value, "xarray", "DataArray") and _is_at_hand(value):
        value, dims = value.variable, value.dims
    elif not isinstance(value, np.ndarray):
        return ""
    if value.dtype.kind not in "biuf":
        return ""
    if runs_in_time(dims) and value.size:
        value = value[tuple(slice(None) if dim == "time" else 0 for dim in dims)]
    if value.ndim == 1:
        return (
            _of_signal(np.asanyarray(value[:: len(value) // _SAMPLES + 1]))
            if len(value) >= 8
            else ""
        )
    plane = plane_of(value, dims)
    return "" if plane is None else _of_plane(plane)


def _of_plane(plane: NDArray[Any]) -> str:
    rows, columns = plane.shape[:2]
    height = min(_SIDE, max(_SIDE // 3, round(2 * _SIDE * rows / columns)))
    width = min(2 * _SIDE, max(_SIDE // 3, round(height * columns / rows)))
    image, flat = rendered(plane, (2 * width, 2 * height))
    return _tag(_encoded(image, "png" if flat else "jpeg"), width, height)


def figure_html(figure: Any, height: int = _FIGURE_HEIGHT) -> str:
    """Give an HTML image of a matplotlib figure."""
    from PIL import Image

    wide, high = figure.get_size_inches()
    scale = min(height / high, 3 * height / wide)
    drawn = io.BytesIO()
    figure.savefig(drawn, format="png", dpi=2 * scale)
    image = Image.open(drawn).convert("RGBA")
    paper = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image).convert("RGB")
    small = paper.quantize(128, Image.Quantize.MAXCOVERAGE)
    return _tag(_encoded(small, "png"), image.width // 2, image.height // 2)


def _of_signal(signal: NDArray[Any]) -> str:
    """Draw a line through the lowest and highest sample of each stretch, so that spikes show."""
    samples = np.ma.filled(signal.astype(float), np.nan)
    samples[~np.isfinite(samples)] = np.nan
    starts = np.linspace(0, len(samples), min(len(samples), _LINE_WIDTH), False).astype(int)
    ends = np.stack([np.fmin.reduceat(samples, starts), np.fmax.reduceat(samples, starts)], axis=1)
    if np.isnan(ends).all():
        return ""
    low, high = np.nanmin(ends), np.nanmax(ends)
    heights = _LINE_HEIGHT - 1 - (ends - low) / (high - low or 1) * (_LINE_HEIGHT - 2)
    across = np.linspace(0, _LINE_WIDTH, len(ends))
    points = " ".join(
        f"{x:.0f},{y:.1f}"
        for x, pair in zip(across, heights.tolist(), strict=True)
        for y in dict.fromkeys(pair)
        if y == y
    )
    svg = (
        f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {_LINE_WIDTH} {_LINE_HEIGHT}">'
        f'<polyline fill="none" stroke="#3b8eea" stroke-linejoin="round" points="{points}"/></svg>'
    )
    return _tag(_address("svg+xml", svg.encode()), _LINE_WIDTH, _LINE_HEIGHT, ' class="jf-line"')


def _encoded(image: Any, form: str) -> str:
    data = io.BytesIO()
    image.save(data, form)
    return _address(form, data.getvalue())


def _address(form: str, data: bytes) -> str:
    return f"data:image/{form};base64,{base64.b64encode(data).decode()}"


def _tag(address: str, width: int, height: int, marks: str = "") -> str:
    return f'<img{marks} alt="" width="{width}" height="{height}" src="{address}">'
