"""The libraries of the `image` extra, imported when a node first needs them.

The import statements are what tells the cache that a node depends on a library's version.
"""

from typing import Any

from jupyflow.messages import require


def skimage() -> Any:
    require("skimage", "image")
    import skimage

    return skimage


def tifffile() -> Any:
    require("tifffile", "image")
    import tifffile

    return tifffile


def roifile() -> Any:
    require("roifile", "image")
    import roifile

    return roifile
