"""Nodes that filter an image by each pixel's neighbours.

They work plane by plane unless `in_3d` is set, since a plain array's first axis may be channels.
"""

import math
from collections.abc import Sequence
from typing import Any, Literal, TypeAlias

import numpy as np

import jupyflow as jf
from jupyflow.messages import check_choice
from jupyflow.nodes.image import axes as ax
from jupyflow.nodes.image.axes import Image, Pixels
from jupyflow.nodes.image.libraries import skimage
from jupyflow.nodes.image.parameters import Length, Positive, Radius, check_at_least, check_positive

Rank: TypeAlias = Literal["median", "min", "max"]


def ball(radius: float, steps: Sequence[float]) -> Pixels:
    """Give the pixels within a radius of the middle one: a disc, or a ball at the sample."""
    squares: Any = 0
    for step in steps:
        reach = int(radius / step + 1e-6)
        squares = np.add.outer(squares, (np.arange(-reach, reach + 1) * step) ** 2)
    return np.asarray(squares <= radius**2 + 1e-6)


def blurred(pixels: Pixels, sigma: float, steps: Sequence[float]) -> Any:
    from scipy import ndimage

    sigmas = [sigma / step for step in steps]
    return ndimage.gaussian_filter(pixels, sigmas, output=ax.float_type(pixels), mode="nearest")


def _all_steps(image: Image, in_3d: bool) -> list[float]:
    """Give a step for each axis. Across channels and time it is endless, so no blur gets there."""
    space = ax.space_of(image, in_3d)
    steps = dict(zip(space, ax.steps_of(image, in_3d), strict=True))
    return [steps.get(at, math.inf) for at in range(np.ndim(image))]


@jf.node(family="image/filters")
def smooth(image: Image, sigma: Length = 1, in_3d: bool = False) -> Image:
    """Blur an image with a Gaussian, which gives floats on the image's own scale.

    Parameters
    ----------
    image
        An image or a stack. Its edge pixels stand in for those beyond.
    sigma
        The width of the blur, in pixels.
    in_3d
        Blur across slices too, by the same distance where their spacing is known.

    Examples
    --------
    >>> smooth(np.array([[0, 0, 100, 0, 0]], "uint8")).round()
    array([[ 5., 24., 40., 24.,  5.]], dtype=float32)
    """
    check_at_least(0, sigma=sigma)
    return ax.like(image, blurred(ax.pixels_of(image), sigma, _all_steps(image, in_3d)))


@jf.node(family="image/filters")
def rank_filter(
    image: Image, radius: Radius = 1, method: Rank = "median", in_3d: bool = False
) -> Image:
    """Replace each pixel by the median, minimum or maximum around it. The type stays.

    Parameters
    ----------
    image
        An image or a stack.
    radius
        Of the disc of neighbours, in pixels.
    method
        The median removes speckles and keeps edges.
    in_3d
        Use a ball, which reaches into other slices.

    Examples
    --------
    >>> rank_filter(np.array([[1, 1, 1], [1, 99, 1], [1, 1, 1]])).max().item()
    1
    """
    from scipy import ndimage

    check_choice("method", method, Rank)
    check_at_least(1, radius=radius)
    func = getattr(ndimage, f"{method}_filter" if method == "median" else f"{method}imum_filter")
    around = ball(radius, ax.steps_of(image, in_3d))
    return ax.apply(lambda pixels: func(pixels, footprint=around), image, in_3d=in_3d)


@jf.node(family="image/filters")
def sharpen(image: Image, sigma: Length = 1, amount: Length = 1, in_3d: bool = False) -> Image:
    """Strengthen fine detail with an unsharp mask, which gives floats.

    Parameters
    ----------
    image
        An image or a stack.
    sigma
        The size of the detail, in pixels.
    amount
        How many times the detail is added.
    in_3d
        Work across slices too.

    Examples
    --------
    >>> sharpen(np.array([[0, 0, 100, 100]], "uint8")).round()
    array([[ -6., -30., 130., 106.]], dtype=float32)
    """
    check_at_least(0, sigma=sigma, amount=amount)
    pixels, steps = ax.pixels_of(image), _all_steps(image, in_3d)
    return ax.like(image, pixels + amount * (pixels - blurred(pixels, sigma, steps)))


@jf.node(family="image/filters")
def edges(image: Image, in_3d: bool = False) -> Image:
    """Give the strength of the edges in an image, by Sobel's filter.

    Parameters
    ----------
    image
        An image or a stack.
    in_3d
        Find edges between slices too.

    Examples
    --------
    >>> edges(np.array([[200, 200, 0, 0]], "uint8")).round()
    array([[  0., 141., 141.,   0.]], dtype=float32)
    """
    return ax.apply(lambda pixels: skimage().filters.sobel(ax.as_float(pixels)), image, in_3d=in_3d)


@jf.node(family="image/filters")
def enhance_spots(image: Image, sigma: Positive = 2, in_3d: bool = False) -> Image:
    """Keep bright spots of one size, by the difference of two Gaussians, and take away the rest.

    Parameters
    ----------
    image
        An image or a stack.
    sigma
        About two thirds of a spot's radius, in pixels. The second blur is 1.6 times as wide.
    in_3d
        Look for balls in a stack, not for discs in its slices.

    Examples
    --------
    >>> enhance_spots(np.array([[50, 50, 50, 150, 50, 50, 50]]), 1).argmax().item()
    3
    """
    check_positive(sigma=sigma)
    pixels, steps = ax.pixels_of(image), _all_steps(image, in_3d)
    return ax.like(image, blurred(pixels, sigma, steps) - blurred(pixels, 1.6 * sigma, steps))
