"""Nodes that read image files."""

import os
from typing import Literal, TypeAlias

import jupyflow as jf
from jupyflow.messages import check_choice
from jupyflow.nodes.image import files
from jupyflow.nodes.image.axes import Image, Pixels, labelled
from jupyflow.nodes.image.parameters import Count

Part: TypeAlias = Literal["refuse", "own", "whole"]


@jf.node(family="image/files")
def read(
    path: str | os.PathLike[str], series: Count | None = None, part: Part = "refuse"
) -> Pixels:
    """Read an image file as a plain array. For channels, stacks or microns, use `read_xarray`.

    Parameters
    ----------
    path
        A TIFF, PNG, JPEG, BMP, `.mat` or `.npy` file, or one that an installed reader of bioio
        takes. One that is cut short, empty or of another kind is an error.
    series
        Which image of a file that holds several, counted from 0. Such a file needs it.
    part
        What a file gives that is only a part of an OME image in several files: an error that names
        the file to read instead, its own planes, or the whole image.

    Returns
    -------
    numpy.ndarray
        The pixels, in the file's own type and order of axes. A TIFF with a palette gives its
        stored values, as ImageJ does; a PNG with one gives the greys or colours that it shows.

    Examples
    --------
    >>> import numpy as np, tifffile
    >>> path = getfixture("tmp_path") / "a.tif"
    >>> tifffile.imwrite(path, np.array([[1, 500]], "uint16"))
    >>> read(path)
    array([[  1, 500]], dtype=uint16)
    """
    check_choice("part", part, Part)
    return files.read_image(path, series, part, described=False).pixels


@jf.node(family="image/files")
def read_xarray(
    path: str | os.PathLike[str], series: Count | None = None, part: Part = "refuse"
) -> Image:
    """Read an image file with its axes, channel names and pixel size.

    Parameters
    ----------
    path
        A file of any format that `read` takes.
    series
        Which image of a file that holds several, counted from 0. Such a file needs it.
    part
        What a file gives that is only a part of an OME image in several files: an error that names
        the file to read instead, its own planes, or the whole image.

    Returns
    -------
    xarray.DataArray
        The pixels of `read`, on the axes `T`, `C`, `Z`, `Y`, `X` and `S` (colour). An axis that
        the file does not name is `Q`. Where the file states them, the coordinates of `C` are the
        channel names, and those of `Z`, `Y` and `X` are in microns.

    Examples
    --------
    >>> import numpy as np, tifffile
    >>> path = getfixture("tmp_path") / "a.tif"
    >>> tifffile.imwrite(path, np.ones((3, 8, 8), "uint8"), imagej=True, metadata={"axes": "ZYX"})
    >>> read_xarray(path).dims
    ('Z', 'Y', 'X')
    """
    check_choice("part", part, Part)
    return labelled(*files.read_image(path, series, part, described=True))


@jf.node(family="image/files")
def list_series(path: str | os.PathLike[str]) -> list[int]:
    """List the numbers of the images in a file, to split into rows and wire to `series`.

    Parameters
    ----------
    path
        A file of any format that `read` takes.

    Examples
    --------
    >>> import numpy as np, tifffile
    >>> path = getfixture("tmp_path") / "a.tif"
    >>> for side in (8, 6):
    ...     tifffile.imwrite(path, np.ones((side, side), "uint8"), append=True)
    >>> list_series(path)
    [0, 1]
    """
    return list(range(files.count_series(path)))
