"""Writing one value in the format that a suffix names."""

import json
import os

import numpy as np
import openpyxl
import pandas as pd
import pytest
import tifffile
import xarray as xr
from matplotlib.figure import Figure
from PIL import Image

from jupyflow.data.annotations import Annotations
from jupyflow.data.column import Column, objects
from jupyflow.data.errors import InputError
from jupyflow.data.rows import Rows
from jupyflow.data.sheets import read_sheet
from jupyflow.formats.values import check_suffix, write_value

RAMP = np.arange(48).reshape(6, 8)


@pytest.fixture
def written(tmp_path):
    def write(name, value):
        write_value(tmp_path / name, value)
        return tmp_path / name

    return write


@pytest.mark.parametrize("dtype", ["bool", "uint8", "uint16", "int64", "float32", "float64"])
def test_a_tiff_keeps_values_and_type(written, dtype):
    image = (RAMP * 1.5).astype(dtype)
    np.testing.assert_array_equal(tifffile.imread(written("a.TIF", image)), image, strict=True)


@pytest.mark.parametrize(
    ("shape", "axes"), [((3, 6, 8), "QYX"), ((6, 8, 3), "YXS"), ((3, 6, 3), "QYX")]
)
def test_three_slices_are_not_colour(written, shape, axes):
    with tifffile.TiffFile(written("a.tif", np.zeros(shape, "uint8"))) as file:
        assert (file.series[0].axes, file.series[0].shape) == (axes, shape)


def test_a_tiff_keeps_the_names_of_axes(written):
    with tifffile.TiffFile(
        written("a.tif", xr.DataArray(np.zeros((6, 8, 3)), dims=["z", "y", "x"]))
    ) as file:
        assert file.series[0].axes == "ZYX"


@pytest.mark.parametrize(
    "image", [RAMP > 9, RAMP * 1000, RAMP * 1.0, (RAMP * 1000).astype(">u2"), np.dstack([RAMP] * 3)]
)
def test_a_png_keeps_every_value(written, image):
    np.testing.assert_array_equal(np.asarray(Image.open(written("a.png", image))), image)


@pytest.mark.parametrize(
    ("name", "image"),
    [
        ("a.png", RAMP - 1),
        ("a.png", RAMP * 2000),
        ("a.png", RAMP / 47),
        ("a.png", np.full((6, 8), np.nan)),
        ("a.png", np.zeros((3, 6, 8), "uint8")),
        ("a.jpg", RAMP > 9),
        ("a.jpg", RAMP.astype("uint16")),
    ],
)
def test_pixels_that_a_format_would_lose_are_refused(written, name, image):
    with pytest.raises(InputError, match=r"Use \.tif"):
        written(name, image)


@pytest.mark.parametrize(
    ("suffix", "start"),
    [
        ("png", b"\x89PNG"),
        ("svg", b"<?xml"),
        ("PDF", b"%PDF"),
        ("jpg", b"\xff\xd8"),
        ("tif", b"II"),
    ],
)
def test_axes_are_written_as_their_figure(written, suffix, start):
    assert written(f"a.{suffix}", Figure((1, 1)).subplots()).read_bytes().startswith(start)


@pytest.mark.parametrize("suffix", ["csv", "tsv", "xlsx", "parquet"])
@pytest.mark.parametrize(
    "value",
    [
        pd.DataFrame({"gene": ["=SUM(A1)", "01"], "n": [1, 2]}),
        pd.Series([1, 2], pd.Index(["=SUM(A1)", "01"], name="gene"), name="n"),
        {"gene": ["=SUM(A1)", "01"], "n": np.array([1, 2])},
        [{"gene": "=SUM(A1)", "n": 1}, {"gene": "01", "n": np.int8(2)}],
    ],
)
def test_what_is_like_a_table_becomes_a_sheet(written, suffix, value):
    assert read_sheet(written(f"a.{suffix}", value)) == {"gene": ["=SUM(A1)", "01"], "n": [1, 2]}


def test_arrays_records_and_groups_become_sheets(written):
    assert written("a.csv", RAMP[:2, :2]).read_text() == "0,1\n0,1\n8,9\n"
    assert written("a.csv", {"n": 1, "at": (2, 3)}).read_text() == 'n,at\n1,"[2, 3]"\n'
    assert written("a.csv", "n,m\n1,2\n").read_text() == "n,m\n1,2\n"
    members = Annotations(2, {"site": Column.of([1, 2])}, ("site",))
    group = Rows(objects([0.5, 1.5]), members, np.arange(2))
    assert written("a.csv", group).read_text() == "#site,value\n1,0.5\n2,1.5\n"


def test_text_is_never_a_formula(written):
    value = {"=head": ["=SUM(A1)", "#N/A"]}
    sheet = openpyxl.load_workbook(written("a.xlsx", value)).active
    assert [cell.data_type for cell in sheet["A"]] == ["s", "s", "s"]
    assert written("a.csv", value).read_text() == "'=head\n'=SUM(A1)\n#N/A\n"


def test_json_is_strict_and_takes_numpy_values(written):
    value = {"n": np.int64(2**60 + 1), "a": np.array([0.5, np.nan]), 1: np.True_}
    expected = {"n": 2**60 + 1, "a": [0.5, None], "1": True}
    assert json.loads(written("a.json", value).read_text()) == expected
    lines = written("a.jsonl", [value, 2]).read_text().splitlines()
    assert list(map(json.loads, lines)) == [expected, 2]


def test_arrays_text_and_bytes_come_back(written):
    np.testing.assert_array_equal(np.load(written("a.NPY", RAMP)), RAMP)
    array = xr.DataArray(RAMP, dims=["y", "x"], name="ramp")
    xr.testing.assert_identical(xr.load_dataarray(written("a.nc", array)), array)
    assert written("a.md", "5 µm\n").read_bytes() == "5 µm\n".encode()
    assert written("a.txt", b"\xff").read_bytes() == b"\xff"


@pytest.mark.parametrize(
    "suffix", ["tif", "svg", "csv", "xlsx", "npy", "nc", "json", "jsonl", "txt"]
)
def test_a_value_that_does_not_fit_leaves_the_old_file_alone(tmp_path, suffix):
    path = tmp_path / f"a.{suffix}"
    path.write_text("old")
    with pytest.raises(InputError, match=rf"a\.{suffix} cannot be written: .*an object"):
        write_value(path, object())
    assert (list(tmp_path.iterdir()), path.read_text()) == ([path], "old")


def test_folders_are_made_and_permissions_are_the_usual(written, tmp_path):
    (tmp_path / "usual").write_text("")
    assert os.stat(written("a [1]/µ/b.txt", "x")).st_mode == os.stat(tmp_path / "usual").st_mode


@pytest.mark.skipif(os.name == "nt", reason="Windows has no such permissions")
def test_a_private_file_stays_private_when_it_is_written_again(written):
    written("a.txt", "x").chmod(0o600)
    assert written("a.txt", "y").stat().st_mode & 0o777 == 0o600


@pytest.mark.parametrize("pattern", ["out/{well}.xyz", "out/{well}", "out/{dose:.2f}", "a.{b}/c"])
def test_an_unknown_suffix_lists_the_known_ones(pattern):
    check_suffix("out/{well}_{dose:.2f}.TIF")
    check_suffix("out/{well}.{kind}")
    with pytest.raises(InputError, match=r"(?s)\.tif .*\.csv .*writer="):
        check_suffix(pattern)
