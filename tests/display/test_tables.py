"""Tables as text and as HTML."""

import base64
import io
import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from matplotlib.figure import Figure
from PIL import Image

from jupyflow.data.annotations import Annotations
from jupyflow.data.column import Column
from jupyflow.display.summaries import summary
from jupyflow.display.tables import Failure, table_html, table_text
from jupyflow.formats.lazy import Lazy

NOISE = np.random.default_rng(0).normal(1000, 20, (128, 128))
LABELS = np.kron([[0, 1], [2, 700]], np.ones((32, 32), int))


def numbered(count):
    return Annotations(count, {"n": Column.of(np.arange(count))}, ("n",))


def thumbnail(value):
    found = re.search('base64,([^"]+)', table_html(numbered(1), [value]))
    return np.asarray(Image.open(io.BytesIO(base64.b64decode(found[1]))).convert("RGB"))


def is_grey(picture):
    return np.ptp(picture, axis=2).max() == 0


def test_text_has_keys_first_fields_spread_and_decimal_points_in_line():
    rows = Annotations(
        2, {"dose": Column.of([None, 5]), "well": Column.of(["01", "NA"])}, ("well",)
    )
    text = table_text(rows, [{"ratio": 2 / 3, "well": "x"}, {"ratio": 12.5}], ["1 row left out"])
    assert text.splitlines() == [
        "#well  dose      ratio  value.well",
        "01            0.666667  x",
        "NA        5  12.5",
        "2 rows",
        "1 row left out",
    ]


@pytest.mark.parametrize("view", [table_text, table_html])
def test_a_long_table_reads_only_its_ends_once(view):
    read = []
    shown = view(numbered(10**6), Lazy(lambda row: read.append(row) or row, range(10**6)))
    assert read == [*range(5), *range(999_995, 10**6)]
    assert "1,000,000 rows" in shown
    assert len(shown) < 5000


def test_a_named_array_has_a_thumbnail_unless_that_would_compute_it():
    image = xr.DataArray(NOISE, dims=["Y", "X"])
    assert np.array_equal(thumbnail(image), thumbnail(NOISE))
    assert "<img" in table_html(numbered(1), [image[0]])
    assert "<img" not in table_html(numbered(1), [image.chunk()])


def test_thirty_rows_show_whole_and_no_rows_show_their_columns():
    assert len(table_text(numbered(30), range(30)).splitlines()) == 32
    assert table_text(numbered(0), []) == "#n  value\n0 rows"


def test_text_has_no_absolute_paths_or_addresses(tmp_path, monkeypatch):
    (tmp_path / "work").mkdir()
    monkeypatch.chdir(tmp_path / "work")
    here, away = Path.cwd() / "plate" / "a.tif", tmp_path / "lab share" / "b.tif"
    failure = Failure("read", "#n=9", f"OSError: {str(away)!r} in {object()!r}", "File ...")
    text = table_text(numbered(4), [here, [{"f": away}], str(away), lambda: 0], failures=[failure])
    assert "plate/a.tif" in text
    assert "[{f: …/b.tif}]" in text
    assert text.endswith("'read' failed on #n=9: OSError: '…/b.tif' in <object object>")
    assert tmp_path.name not in text
    assert "0x" not in text


@pytest.mark.parametrize("text", ["mg/ml", "a / b / c", "https://example.org/a/b", "1/2/2020"])
def test_other_slashes_are_left_alone(text):
    assert summary(text) == text


def test_all_of_a_user_s_text_is_escaped():
    tag = "<script>"
    rows = Annotations(1, {tag: Column.of([tag])}, (tag,))
    html = table_html(rows, [{tag + "f": tag}], [tag], [Failure(tag, tag, tag, tag)], tag, tag)
    assert (html.count(tag), html.count("&lt;script&gt;")) == (0, 11)


def test_failures_fold_and_only_the_first_few_show():
    failures = [Failure("read", f"#n={n}", "ValueError: bad", "Traceback") for n in range(500)]
    html = table_html(numbered(0), [], failures=failures)
    assert html.count("<details") == html.count("<pre>Traceback</pre>") == 5
    assert "495 more" in html


def test_values_that_cannot_be_shown_or_loaded_do_not_break_the_view():
    class Broken:
        def __repr__(self):
            raise RuntimeError

    loop = []
    loop.append(loop)
    text = table_text(numbered(4), Lazy([Broken(), loop, "\udcff\n"].__getitem__, range(4)))
    assert "<Broken>" in text
    assert r"\udcff\n" in text
    assert "cannot be loaded" in text


@pytest.mark.parametrize(
    ("value", "text"),
    [
        (np.zeros((3, 40, 50), "uint16"), "3×40×50 uint16"),
        (np.array([0.5, 1 / 3]), "[0.5, 0.333333]"),
        (pd.DataFrame({"a": [1], "b": [2]}), "frame of 1 line: a, b"),
        (xr.DataArray(np.zeros(9), dims="t"), "(t: 9) float64"),
        (list(range(1000)), "[0, 1, 2, 3, 4, 5, … 994 more]"),
        ({"b", "a"}, "{'a', 'b'}"),
    ],
)
def test_values_are_summed_up(value, text):
    assert summary(value) == text


@pytest.mark.filterwarnings("error")
def test_a_dim_image_is_stretched_despite_hot_pixels_and_nan():
    image = NOISE.copy()
    image[0, :3] = 1e9, np.nan, np.inf
    for value in image, NOISE.astype("uint16"), np.stack([image] * 3):
        assert is_grey(thumbnail(value))
        assert thumbnail(value).std() > 30
    assert thumbnail(np.full((9, 9), np.nan)).max() == 0


def test_labels_are_coloured_but_masks_and_smooth_images_are_not():
    assert len(np.unique(thumbnail(LABELS).reshape(-1, 3), axis=0)) == 4
    assert not is_grey(thumbnail(LABELS.astype("uint16")))
    assert set(thumbnail(LABELS > 0).flat) == {0, 255}
    assert is_grey(thumbnail(np.tile(np.arange(512) // 8, (64, 1)).astype("uint8")))


def test_colour_is_the_last_axis_unless_that_is_named_x():
    red = np.zeros((16, 16, 3), "uint8") + np.array([255, 0, 0], "uint8")
    for value in red, red / 255, np.dstack([red, red[..., 0]]), Image.fromarray(red):
        assert thumbnail(value)[0, 0] == pytest.approx([255, 0, 0], abs=2)
    assert "<img" not in table_html(numbered(1), [xr.DataArray(red, dims=["z", "y", "x"])])


def test_a_figure_is_drawn_and_left_as_it_was():
    figure = Figure((2, 1), dpi=80, facecolor="blue")
    assert thumbnail(figure.subplots())[0, 0].tolist() == [0, 0, 255]
    assert figure.dpi == 80


def test_the_pictures_of_one_view_are_bounded():
    html = table_html(numbered(30), [dict.fromkeys("abcdefgh", NOISE[0])] * 30)
    assert html.count("<img") == 100
