"""Nodes that even out the lighting and take away the background."""

from collections.abc import Sequence
from typing import Any, Literal, TypeAlias

import numpy as np

import jupyflow as jf
from jupyflow.messages import check_choice
from jupyflow.nodes.image import axes as ax
from jupyflow.nodes.image.axes import Image, Pixels
from jupyflow.nodes.image.libraries import skimage
from jupyflow.nodes.image.parameters import Length, Radius, check_at_least
from jupyflow.nodes.image.stacks import project

Average: TypeAlias = Literal["mean", "median"]
Background: TypeAlias = Literal["top hat", "rolling ball", "gaussian", "image median"]


@jf.node(family="image/lighting")
def estimate_flat(
    images: Sequence[Image],
    method: Average = "mean",
    sigma: Length | None = None,
    dark: float = 0,
) -> Image:
    """Estimate the uneven lighting from many images of one channel, such as a plate's.

    Parameters
    ----------
    images
        A group of any size: only a few of its images are in memory at once. Each channel and
        slice of a DataArray gets its own flat field.
    method
        How the images are averaged. The median ignores sparse cells and bright debris, but needs a
        background well above `dark`.
    sigma
        How far the average is smoothed, in pixels. By default, an eighth of the longer side.
    dark
        What the camera reads with no light. Give the same to `correct_flat`.

    Returns
    -------
    numpy.ndarray or xarray.DataArray
        The flat field, with a mean of 1, so that corrected images keep their brightness.

    Examples
    --------
    >>> light = np.array([[1.0, 2, 3]] * 3)
    >>> estimate_flat([10 * light, 20 * light, 30 * light], sigma=0)[0]
    array([0.5, 1. , 1.5])
    """
    check_choice("method", method, Average)
    check_at_least(0, sigma=sigma or 0)
    ax.check_group(images)

    def flat_of(average: Pixels) -> Any:
        light = _smoothed(average - dark, max(average.shape) / 8 if sigma is None else sigma)
        if not np.isfinite(light).all():
            raise jf.InputError("These images have pixels that are NaN or infinite.")
        if not light.min() > 1e-6 * abs(light).max():
            raise jf.InputError(
                f"The {method} of these images, less dark={dark}, is not above 0 everywhere, so "
                'it is no flat field.\nTry method="mean", a larger sigma or a lower dark. Use '
                "images whose background has not been removed."
            )
        return light / light.mean()

    return ax.apply(flat_of, project(images, method), in_3d=False)


def _smoothed(plane: Pixels, sigma: float) -> Any:
    """Fit a slope around each pixel. A plain blur would brighten the dim edges of a vignette."""
    if not sigma:
        return plane
    weights = {length: _weights(length, sigma, plane.dtype) for length in set(plane.shape)}
    (blur_y, fit_y, spread_y), (blur_x, fit_x, spread_x) = (weights[n] for n in plane.shape)

    def fit(values: Pixels) -> Any:
        blur, fitted = blur_y @ values @ blur_x.T, fit_y @ values @ fit_x.T
        # As a factor, the slope cannot take a dark corner to 0.
        gain = np.divide(fitted, blur, out=np.ones_like(blur), where=blur > 0).clip(0, 2)
        return spread_y.T @ (blur * np.exp(gain - 1)) @ spread_x

    # A fit to what the first one left over gives back the curvature that it flattened.
    first = fit(plane)
    return first * fit(plane / first) if first.min() > 0 else first


def _weights(length: int, sigma: float, dtype: Any) -> Any:
    """Give matrices that blur and that fit at a few knots, and one that fills in between them."""
    knots = min(length, int(3 * length / sigma) + 2)
    step = (length - 1) / (knots - 1) if knots > 1 else 1
    offsets = np.arange(length) - step * np.arange(knots)[:, None]
    blur = (np.exp(-0.5 * (offsets / sigma) ** 2) - 1e-6).clip(0)
    blur /= blur.sum(1, keepdims=True)
    centre = (blur * offsets).sum(1, keepdims=True)
    variance = (blur * (offsets - centre) ** 2).sum(1, keepdims=True) + 1e-9
    fit = blur * (1 - centre * (offsets - centre) / variance)
    return np.array([blur, fit, (1 - abs(offsets) / step).clip(0)], dtype)


@jf.node(family="image/lighting")
def correct_flat(image: Image, flat: Image, dark: float = 0, normalise: bool = False) -> Image:
    """Divide an image by its flat field, which gives floats.

    Parameters
    ----------
    image
        An image or a stack.
    flat
        The flat field. One plane serves all slices and time points. Channels pair up by name.
    dark
        What the camera reads with no light. It is subtracted from the image first.
    normalise
        For a flat field that is a raw picture of an even slide: subtract `dark` from it too, and
        scale it to a mean of 1.

    Examples
    --------
    >>> correct_flat(np.array([[10, 30]], "uint8"), np.array([[0.5, 1.5]]))
    array([[20., 20.]])
    """
    if normalise:
        flat = ax.apply(
            lambda raw: (ax.as_float(raw) - dark) / (raw.mean() - dark), flat, in_3d=False
        )
    pixels, light = ax.pixels_of(image), ax.aligned(flat, image, "flat")
    kind = ax.float_type(pixels, light)
    try:
        with np.errstate(divide="raise", invalid="raise"):
            lit = np.subtract(pixels, dark, dtype=kind) if dark else pixels
            return ax.like(image, np.divide(lit, light, dtype=kind))
    except FloatingPointError:
        raise jf.InputError("The flat field has pixels of 0, which nothing can correct.") from None


@jf.node(family="image/lighting")
def subtract_background(image: Image, radius: Radius = 25, method: Background = "top hat") -> Image:
    """Take away the dark background of each plane, which gives floats.

    Parameters
    ----------
    image
        Bright objects on a dark ground. For the opposite, use `invert` first.
    radius
        In pixels, and larger than the objects.
    method
        The background is what a square (`top hat`) or a ball (`rolling ball`, which is slow) can
        reach from below; a blur with that sigma; or one level, the median of the plane. The last
        two leave noise on both sides of 0.

    Examples
    --------
    >>> subtract_background(np.array([[5, 5, 25, 5, 5]], "uint8"), radius=1)
    array([[ 0.,  0., 20.,  0.,  0.]], dtype=float32)
    """
    from scipy import ndimage

    check_choice("method", method, Background)
    check_at_least(1, radius=radius)

    def without(plane: Pixels) -> Any:
        kind = ax.float_type(plane)
        if method == "top hat":
            ground = ndimage.grey_opening(plane, 2 * round(radius) + 1)
        elif method == "rolling ball":
            ground = skimage().restoration.rolling_ball(ax.as_float(plane), radius=radius)
        elif method == "gaussian":
            ground = ndimage.gaussian_filter(plane, radius, output=kind)
        else:
            ground = np.nanmedian(plane)
        return np.subtract(plane, ground, dtype=kind)

    return ax.apply(without, image, in_3d=False)
