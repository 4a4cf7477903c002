"""The nodes that draw tables."""

import io
import pickle
import subprocess
import sys

import matplotlib
import numpy as np
import pandas as pd
import pytest

import jupyflow as jf
from jupyflow.nodes import plot

ODD = r"$\nosuch_$"  # an error, if it is read as a formula
WELLS = pd.DataFrame(
    {
        "well": [f"{row}{column}" for row in "ab" for column in range(1, 7)],
        ODD: np.repeat([ODD, "_hidden"], 6),
        "dose": np.tile([0, 0.1, 1, 3, 10, 100], 2),
    }
)
WELLS["$y^$"] = 100 * WELLS.dose / (WELLS.dose + 2)
PLOTS = {
    plot.line: ("dose", "$y^$", ODD),
    plot.scatter: (ODD, "$y^$", ODD),
    plot.histogram: ("$y^$", ODD),
    plot.box: ("$y^$", ODD),
    plot.heat_map: (ODD, ["dose", ODD], "$y^$"),
    plot.plate: ("$y^$", None, ODD),
    plot.dose_response: ("dose", "$y^$", ODD),
}


@pytest.mark.parametrize("draw", PLOTS)
def test_labels_stay_text_also_after_a_trip_to_a_worker(draw):
    figure = pickle.loads(pickle.dumps(draw(WELLS, *PLOTS[draw], title=f"in {ODD}")))
    with matplotlib.rc_context({"svg.fonttype": "none"}):
        figure.savefig(drawing := io.StringIO(), format="svg")
    assert all(text in drawing.getvalue() for text in (f"in {ODD}", "_hidden", "$y^$"))


@pytest.mark.parametrize("draw", PLOTS)
def test_a_table_with_no_lines_gives_an_empty_figure(draw):
    assert draw(WELLS.iloc[:0], *PLOTS[draw])._repr_png_().startswith(b"\x89PNG")


def test_matplotlib_loads_late_and_a_figure_needs_no_pyplot():
    code = (
        "import sys; from jupyflow.nodes import plot; print('matplotlib' in sys.modules);"
        "plot.histogram([1, 2])._repr_png_(); print('matplotlib.pyplot' in sys.modules)"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True).split() == ["False"] * 2


def test_plates_share_one_scale_and_show_the_mean_of_each_well():
    sites = {"plate": [1, 1, 2], "Row": ["B", "B", "H"], "Column": [3, 3, 12], "value": [1, 3, 9]}
    first, second = (axes.collections[0] for axes in plot.plate(sites).axes[:2])
    assert (first.get_array()[14], second.get_array()[95], first.get_array().count()) == (2, 9, 1)
    assert first.get_offsets()[14].tolist() == [2, 1]
    assert first.get_clim() == second.get_clim() == (2, 9)


def test_a_plate_of_names_has_a_legend():
    figure = plot.plate({"well": ["A1", "A2", "A3"], "drug": ["b", None, "a"]}, "drug", size=6)
    assert [text.get_text() for text in figure.legends[0].get_texts()] == ["a", "b"]
    assert figure.axes[0].collections[0].get_array()[:3].tolist() == [1, None, 0]


def test_a_dose_of_zero_has_its_own_place_on_the_logarithmic_axis():
    axes = plot.dose_response(WELLS, response="$y^$").axes[0]
    ticks = {text.get_text(): text.get_position()[0] for text in axes.get_xticklabels()}
    assert axes.lines[0].get_xdata()[0] == ticks["0"] < ticks["0.1"]


def test_a_wide_table_is_a_heat_map_too():
    figure = plot.heat_map({"drug": ["b", "a"], "area": [1, 2], "mean": [3, 4]}, "drug")
    assert figure.axes[0].images[0].get_array().tolist() == [[2, 4], [1, 3]]


@pytest.mark.parametrize(
    ("draw", "message"),
    [
        (lambda: plot.box({"value": range(999)}, by="value"), "999 series"),
        (lambda: plot.histogram(WELLS, "well"), "must hold numbers"),
        (lambda: plot.plate(WELLS, "dose", well=ODD), "is no well"),
        (lambda: plot.plate(WELLS, "dose", size=6), "do not fit"),
        (lambda: plot.plate(WELLS, "dose", colours="blue"), "no colour map"),
    ],
)
def test_what_cannot_be_drawn_is_named(draw, message):
    with pytest.raises(jf.InputError, match=message):
        draw()


def test_a_figure_of_a_group_is_written_and_then_cached(tmp_path):
    flow = jf.Workflow()
    drawn = flow.values({"A1": 1, "B2": 5}, key="well").group().then(plot.plate)
    saved = drawn.write("plate.pdf", root=tmp_path)
    assert saved.run().values[0].read_bytes().startswith(b"%PDF")
    assert saved.run().report["computed"].sum() == 0
