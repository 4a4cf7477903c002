"""Nodes that make pictures to check a result by eye."""

import math
from collections.abc import Sequence
from typing import Annotated, Any, Literal, TypeAlias

import numpy as np
from annotated_types import Ge

import jupyflow as jf
from jupyflow.messages import check_choice
from jupyflow.nodes.image import axes as ax
from jupyflow.nodes.image.axes import Image, Pixels
from jupyflow.nodes.image.numbering import as_labels, objects_of
from jupyflow.nodes.image.parameters import Radius, check_at_least
from jupyflow.nodes.image.stacks import differing_keys
from jupyflow.nodes.image.values import limits_of, stretched

Colour: TypeAlias = Literal["each", "yellow", "red", "green", "cyan", "magenta", "white"]
Style: TypeAlias = Literal["outlines", "filled"]
Contrast: TypeAlias = Literal["shared", "each"]
_COLOURS = {"yellow": (255, 230, 0), "cyan": (0, 230, 255), "magenta": (255, 60, 255)}
_COLOURS |= {"green": (40, 255, 40), "red": (255, 50, 50), "white": (255, 255, 255)}
_OBJECTS = np.array([*list(_COLOURS.values())[:5], (255, 150, 0), (110, 140, 255)], np.uint8)
_CHANNELS = np.array(
    [(0, 0.35, 1), (0, 1, 0), (1, 0, 0.3), (1, 0.8, 0), (0, 1, 1), (1, 0, 1)], "f4"
)
_PERCENTILES = (0.5, 99.8)
_SAMPLE = 256  # pixels a side that contrast is judged by
_GAP, _LONGEST = 4, 8192


@jf.node(family="image/pictures")
def overlay(
    image: Image,
    labels: Image | None = None,
    style: Style = "outlines",
    colour: Colour = "each",
    numbers: bool = False,
) -> Pixels:
    """Make a picture of an image with its objects drawn on it.

    Parameters
    ----------
    image
        Its contrast is stretched, and its channels get a colour each. Of a stack or a time series,
        the middle plane is shown. An overlay passes unchanged, so that a second can go on top.
    labels
        A mask or labels.
    style
        The objects' edge pixels, or a tint over all their pixels.
    colour
        One colour for all objects, or different ones.
    numbers
        Write each object's number on it.

    Returns
    -------
    numpy.ndarray
        Red, green and blue as uint8, ready for `write` to a `.png`.

    Examples
    --------
    >>> overlay(np.array([[0, 9, 9]]), np.array([[0, 0, 1]]), colour="red").tolist()
    [[[0, 0, 0], [255, 255, 255], [255, 50, 50]]]
    """
    check_choice("style", style, Style)
    check_choice("colour", colour, Colour)
    layers, is_colour = _layers(image)
    picture = _coloured(layers, is_colour, _limits([layers], is_colour))
    if labels is None:
        return picture
    marks = _layers(labels)[0]
    if marks.shape != (*picture.shape[:2], 1):
        raise jf.InputError(
            f"The labels, of shape {ax.shape_text(labels)}, are not one channel with the rows and "
            f"columns of the image, of shape {ax.shape_text(image)}."
        )
    plane = as_labels(marks[..., 0].view(np.uint8) if marks.dtype == bool else marks[..., 0])
    drawn = _edges(plane) if style == "outlines" else plane != 0
    inks = _OBJECTS[(plane[drawn] - 1) % len(_OBJECTS)] if colour == "each" else _COLOURS[colour]
    picture[drawn] = inks if style == "outlines" else 0.6 * picture[drawn] + np.multiply(0.4, inks)
    return _numbered(picture, plane) if numbers else picture


def _edges(plane: Pixels) -> Any:
    edge = np.zeros(plane.shape, bool)
    for marks, values in ((edge, plane), (edge.T, plane.T)):
        step = values[1:] != values[:-1]
        marks[1:] |= step
        marks[:-1] |= step
    return edge & (plane != 0)


def _numbered(picture: Pixels, plane: Pixels) -> Pixels:
    objects = objects_of(plane)
    y, x = (
        objects.sums(at) / objects.areas for at in np.unravel_index(objects.places, plane.shape)
    )
    return _lettered(picture, zip(x, y, objects.numbers, strict=True), "mm")


def _lettered(picture: Pixels, texts: Any, anchor: str, size: int = 11) -> Pixels:
    from PIL import Image, ImageDraw, ImageFont

    canvas = Image.fromarray(picture)
    pen, font = ImageDraw.Draw(canvas), ImageFont.load_default(size)
    for x, y, text in texts:
        line = " ".join(str(text).split())
        pen.text((x, y), line, "white", font, anchor, stroke_width=1, stroke_fill="black")
    return np.array(canvas)


def _layers(image: Image) -> tuple[Pixels, bool]:
    """Give the middle plane with its channels or colours last, and whether they are colours."""
    pixels, letters = ax.pixels_of(image), ax.letters_of(image)
    if letters is None:
        letters = ("YXS" if ax.may_be_colour(pixels.shape) else "YX").rjust(pixels.ndim, "Q")
    shown = "YXS" if "S" in letters else "YXC"
    pairs = zip(letters, pixels.shape, strict=True)
    plane = pixels[tuple(slice(None) if letter in shown else n // 2 for letter, n in pairs)]
    left = [letter for letter in letters if letter in shown]
    layers = np.atleast_3d(plane.transpose([left.index(each) for each in shown if each in left]))
    is_colour = "S" in letters and layers.shape[-1] > 2
    return layers[..., : 3 if is_colour else 1] if "S" in letters else layers, is_colour


def _limits(planes: Sequence[Pixels], is_colour: bool) -> list[tuple[float, float]]:
    """Give the values that become black and full brightness, for each channel."""
    if is_colour and planes[0].dtype == np.uint8:
        return [(0, 255)] * 3
    every = [p[:: len(p) // _SAMPLE + 1, :: p.shape[1] // _SAMPLE + 1] for p in planes]
    sample = np.concatenate([each.reshape(-1, each.shape[-1]) for each in every])
    limits = []
    for values in [sample] * 3 if is_colour else sample.T:
        least, most = limits_of(values, *_PERCENTILES)
        limits.append((least, most) if least < most else limits_of(values, 0, 100))
    return limits


def _coloured(layers: Pixels, is_colour: bool, limits: list[tuple[float, float]]) -> Pixels:
    light = np.stack([stretched(layers[..., at], *ends, 255) for at, ends in enumerate(limits)], -1)
    if len(limits) > 1 and not is_colour:
        light = light @ _CHANNELS[np.arange(len(limits)) % len(_CHANNELS)]
    picture = ax.as_type(light, np.uint8)
    return picture.repeat(3, -1) if len(limits) == 1 else picture


@jf.node(family="image/pictures")
def montage(
    images: Sequence[Image] | Image,
    columns: Radius | None = None,
    size: Annotated[int, Ge(8)] = 256,
    contrast: Contrast = "shared",
    captions: bool = True,
) -> Pixels:
    """Lay out a group of images, or the planes of a stack, as one picture.

    Parameters
    ----------
    images
        A group, whose images may differ in size and are read one at a time. Or a stack, which is
        laid out along its first axis.
    columns
        How many stand in a row. By default the picture is about square.
    size
        Larger images are shrunk to this many pixels a side, or further if the picture would
        otherwise pass 8,192.
    contrast
        With `shared`, equal values look equal in all images. Channels never share.
    captions
        Write on each image the keys that tell it from the others.

    Returns
    -------
    numpy.ndarray
        Red, green and blue as uint8, ready for `write` to a `.png`.

    Examples
    --------
    >>> montage([np.eye(20)] * 6, columns=3).shape
    (44, 68, 3)
    """
    check_choice("contrast", contrast, Contrast)
    check_at_least(1, columns=1 if columns is None else columns, size=size)
    group, keys = _group_and_keys(images)
    if (ax.letters_of(images) or "").startswith("C"):
        contrast = "each"
    across = min(columns or math.ceil(math.sqrt(len(group))), len(group))
    down = math.ceil(len(group) / across)
    side = max(1, min(size, _LONGEST // max(across, down) - _GAP))
    tiles = [(_shrunk(layers, side), is_colour) for layers, is_colour in map(_layers, group)]
    height, width = (max(tile.shape[at] for tile, _ in tiles) + _GAP for at in (0, 1))
    picture = np.full((down * height - _GAP, across * width - _GAP, 3), 255, np.uint8)
    corners = [(at % across * width, at // across * height) for at in range(len(tiles))]
    kinds = [
        (tile.shape[-1], is_colour, tile.dtype == np.uint8 and is_colour)
        for tile, is_colour in tiles
    ]
    shared = {
        kind: _limits([t for (t, _), own in zip(tiles, kinds, strict=True) if own == kind], kind[1])
        for kind in (set(kinds) if contrast == "shared" else ())
    }
    for (x, y), (tile, is_colour), kind in zip(corners, tiles, kinds, strict=True):
        limits = shared.get(kind) or _limits([tile], is_colour)
        picture[y : y + tile.shape[0], x : x + tile.shape[1]] = _coloured(tile, is_colour, limits)
    if not captions or not keys:
        return picture
    texts = (" ".join(map(str, values)) for values in zip(*keys, strict=True))
    places = ((x + 3, y + 2, text) for (x, y), text in zip(corners, texts, strict=True))
    return _lettered(picture, places, "la", max(10, width // 16))


def _group_and_keys(images: Any) -> tuple[Any, list[list[Any]]]:
    if ax.is_group(images):
        if not len(images):
            raise jf.InputError("The group has no images.")
        return images, list(differing_keys(images).values())
    shape, letters = ax.pixels_of(images).shape, ax.letters_of(images)
    if letters[0] in "YXS" if letters else len(shape) - ax.may_be_colour(shape) == 2:
        return [images], []
    names = ax.channel_names(images) if letters and letters[0] == "C" else None
    return images, [names or list(range(len(images)))]


def _shrunk(layers: Pixels, side: int) -> Pixels:
    from PIL import Image

    scale = side / max(layers.shape[:2])
    if scale >= 1:
        return layers
    size = (max(1, round(layers.shape[1] * scale)), max(1, round(layers.shape[0] * scale)))
    planes = (Image.fromarray(layers[..., at].astype(np.float32)) for at in range(layers.shape[-1]))
    small = np.stack([np.asarray(each.resize(size, Image.Resampling.BOX)) for each in planes], -1)
    return ax.as_type(small, np.uint8) if layers.dtype == np.uint8 else small
