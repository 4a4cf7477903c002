"""Nodes for images: from files to objects, measurements and pictures.

They take NumPy arrays and DataArrays, and give what they were given. `read_xarray` is the start for
images with channels, time points or a pixel size.
"""

from jupyflow.nodes.image.arranging import (
    channel,
    crop,
    grey,
    name_axes,
    pixel_size,
    plane,
    resize,
    set_pixel_size,
)
from jupyflow.nodes.image.comparing import count_within, pool_scores, relate, score
from jupyflow.nodes.image.filters import edges, enhance_spots, rank_filter, sharpen, smooth
from jupyflow.nodes.image.illumination import correct_flat, estimate_flat, subtract_background
from jupyflow.nodes.image.masks import distance, fill_holes, morphology
from jupyflow.nodes.image.measuring import colocalise, count, intensity, measure
from jupyflow.nodes.image.objects import find_spots, grow, label, merge_masks, watershed
from jupyflow.nodes.image.pictures import montage, overlay
from jupyflow.nodes.image.reading import list_series, read, read_xarray
from jupyflow.nodes.image.regions import expand, filter_objects, keep_objects, ring
from jupyflow.nodes.image.roi_files import Roi, read_rois, write_rois
from jupyflow.nodes.image.rois import labels_to_rois, measure_rois, rois_to_labels
from jupyflow.nodes.image.stacks import project, stack
from jupyflow.nodes.image.thresholds import local_threshold, threshold, threshold_level
from jupyflow.nodes.image.values import apply_mask, combine, convert, invert, rescale

__all__ = [
    "Roi",
    "apply_mask",
    "channel",
    "colocalise",
    "combine",
    "convert",
    "correct_flat",
    "count",
    "count_within",
    "crop",
    "distance",
    "edges",
    "enhance_spots",
    "estimate_flat",
    "expand",
    "fill_holes",
    "filter_objects",
    "find_spots",
    "grey",
    "grow",
    "intensity",
    "invert",
    "keep_objects",
    "label",
    "labels_to_rois",
    "list_series",
    "local_threshold",
    "measure",
    "measure_rois",
    "merge_masks",
    "montage",
    "morphology",
    "name_axes",
    "overlay",
    "pixel_size",
    "plane",
    "pool_scores",
    "project",
    "rank_filter",
    "read",
    "read_rois",
    "read_xarray",
    "relate",
    "rescale",
    "resize",
    "ring",
    "rois_to_labels",
    "score",
    "set_pixel_size",
    "sharpen",
    "smooth",
    "stack",
    "subtract_background",
    "threshold",
    "threshold_level",
    "watershed",
    "write_rois",
]
