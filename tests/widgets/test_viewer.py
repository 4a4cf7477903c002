import io

import numpy as np
import pytest
import xarray as xr
from PIL import Image

import jupyflow as jf
from jupyflow.display.pixels import label_colours
from jupyflow.widgets.planes import stack_of
from jupyflow.widgets.viewer import Viewer, view
from tests.widgets.seeing import choose, markup, press, the, words


def shown(panel):
    """Give the pixels that a viewer has sent last."""
    viewer = the(Viewer, panel)
    viewer.painter.wait()
    assert "jf-problem" not in markup(panel)
    return np.asarray(Image.open(io.BytesIO(viewer.easels[0].frame["image"]["png"])))


def mouse(panel, event, x=0, y=0):
    the(Viewer, panel).hear(0, {"event": event, "x": x, "y": y, "down": y})
    the(Viewer, panel).painter.wait()


@pytest.mark.parametrize(
    ("dims", "shape", "planes", "plane"),
    [
        ("ZYX", (3, 8, 9), {"Z": 3}, (8, 9)),
        ("YXZ", (8, 9, 3), {"Z": 3}, (8, 9)),
        ("YXC", (8, 9, 4), {"C": 4}, (8, 9)),
        ("XSTY", (9, 3, 2, 8), {"T": 2}, (8, 9, 3)),
        ("TYX", (8, 9, 3), {"T": 8}, (9, 3)),
        (None, (8, 9, 3), {}, (8, 9, 3)),
        (None, (2, 3, 8, 9), {"plane 2": 2, "plane": 3}, (8, 9)),
    ],
)
def test_axes_go_by_their_names_where_they_have_any(dims, shape, planes, plane):
    array = np.zeros(shape)
    stack = stack_of(xr.DataArray(array, dims=list(dims)) if dims else array)
    assert (stack.planes, stack.plane({}).shape) == (planes, plane)


def test_zooming_and_dragging_keep_the_pixel_under_the_pointer():
    panel = view(np.arange(96 * 96).reshape(96, 96))
    mouse(panel, "move", 204, 404)
    assert "y 50, x 25: 4825" in words(panel)
    mouse(panel, "wheel", y=-300)
    assert "y 50, x 25" in words(panel)
    mouse(panel, "down", 204, 404)
    mouse(panel, "move", 100, 300)
    assert "y 50, x 25" in words(panel)
    mouse(panel, "move", 5000, 5000)
    mouse(panel, "up")
    mouse(panel, "move", 1, 1)
    assert "y 0, x 0" in words(panel)
    assert shown(panel).shape == (768, 768)


def test_each_channel_keeps_the_contrast_that_it_was_given():
    ramp = np.linspace(0, 100, 64).reshape(8, 8)
    panel = view(xr.DataArray([ramp, ramp * 10], {"C": ["dna", "gfp"]}, list("CYX")))
    viewer = the(Viewer, panel)
    viewer.black.value, viewer.white.value = 0, 400
    assert shown(panel).max() == 64
    viewer.sliders["C"].value = 1
    assert shown(panel).max() == 255
    assert "gfp" in words(panel)
    viewer.sliders["C"].value = 0
    assert shown(panel).max() == 64
    press(panel, "Auto")
    assert shown(panel).max() == 255


def test_labels_are_outlined_filled_or_hidden():
    labels = np.zeros((8, 8), int)
    labels[2:6, 2:6] = 7
    panel = view(np.zeros((8, 8)), labels)
    pixels = shown(panel)
    assert pixels[192, 400].tolist() == label_colours(np.array(7)).tolist()
    assert not pixels[400, 400].any()
    the(Viewer, panel).overlay.value = "Filled"
    assert shown(panel)[400, 400].any()
    the(Viewer, panel).overlay.value = "No labels"
    assert not shown(panel).any()


def test_a_guessed_colour_axis_can_be_shown_as_planes():
    panel = view(np.full((8, 8, 3), [255, 0, 9], np.uint8))
    assert shown(panel)[0, 0].tolist() == [255, 0, 9]
    choose(the(Viewer, panel).mode, "Grey")
    assert shown(panel).ndim == 2
    assert the(Viewer, panel).sliders["plane"].max == 2


@pytest.mark.parametrize(
    "image",
    [
        np.full((6, 6), np.nan),
        np.array([[np.inf, -np.inf], [1e300, -1e300]]),
        np.full((1, 4000), 7, np.uint16),
        np.eye(9, dtype=bool),
        np.ma.masked_less(np.eye(9), 1),
        np.eye(9, dtype=">i2") * -30000,
        np.eye(9) * 1e-12,
        np.ones((9, 9, 4), np.float16),
        np.ma.masked_all((9, 9), int),
        Image.new("P", (9, 9)),
    ],
)
def test_odd_images_are_painted(image):
    assert max(shown(view(image)).shape) == 768


def test_what_is_no_image_is_refused():
    with pytest.raises(jf.InputError, match="not a list"):
        view([1, 2])
    with pytest.raises(jf.InputError, match="labels are 8×9"):
        view(np.zeros((8, 8)), np.zeros((8, 9)))
