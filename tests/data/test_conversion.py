"""Tables as pandas and xarray objects."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd
import pytest
import xarray as xr

from jupyflow.data.annotations import Annotations
from jupyflow.data.column import Column, objects
from jupyflow.data.conversion import to_frame, to_xarray
from jupyflow.data.errors import InputError
from jupyflow.data.rows import Rows

BIG = 2**60 + 1


def table(*keys, **columns):
    length = len(next(iter(columns.values())))
    return Annotations(length, {name: Column.of(cells) for name, cells in columns.items()}, keys)


TWO = table("well", well=["A1", "A2"])
GAP = table("well", "t", well=["A10", "A2", "A2"], t=[1, 1, 2], dose=[0.5, 2.0, 2.0])


@dataclass
class Measured:
    area: int
    well: str


class Pair(NamedTuple):
    area: int
    well: str


def test_keys_come_first_and_scalars_keep_their_type():
    frame = to_frame(table("well", dose=[1, 2], well=["01", "NA"]), [3, 4])
    assert frame.to_dict("list") == {"well": ["01", "NA"], "dose": [1, 2], "value": [3, 4]}
    assert frame["value"].dtype == "int64"


@pytest.mark.parametrize("make", [dict, Measured, Pair, lambda **fields: pd.Series(fields)])
def test_records_spread_and_give_way_to_annotations(make):
    frame = to_frame(TWO, [make(area=1, well="x"), make(area=2, well="y")])
    assert frame.to_dict("list") == {"well": ["A1", "A2"], "area": [1, 2], "value.well": ["x", "y"]}


@pytest.mark.parametrize(
    "values",
    [[BIG, None], [BIG, 0.5], [2**70, 1], [True, 2], [np.uint64(2**63 + 1), np.int8(-1)], ["1", 1]],
)
def test_no_value_is_changed_to_fit_its_neighbours(values):
    for found in to_frame(TWO, values)["value"], to_xarray(TWO, values).values:
        assert list(map(repr, found)) == list(map(repr, values))


def test_arrays_stay_whole_in_their_cells_unless_they_have_no_dimension():
    assert to_frame(TWO, [np.ones((2, 3))] * 2)["value"][1].shape == (2, 3)
    assert to_frame(TWO, [xr.DataArray(1.5), np.array(2.5)])["value"].dtype == "float64"


def test_values_of_mixed_kinds_each_fill_their_own_columns():
    frame = to_frame(GAP, [pd.DataFrame({"a": [BIG, 2]}), {"b": "x"}, 7.5])
    assert frame["a"].tolist() == [BIG, 2, None, None]
    assert frame["b"].isna().tolist() == [True, True, False, True]
    assert frame["value"].tolist()[3] == 7.5


def test_an_empty_frame_adds_no_line_and_changes_no_type():
    frame = to_frame(TWO, [pd.DataFrame(columns=["area"]), pd.DataFrame({"area": [1, 2]})])
    assert frame.to_dict("list") == {"well": ["A2", "A2"], "area": [1, 2]}
    assert frame["area"].dtype == "int64"


def test_only_an_index_that_says_something_becomes_a_column():
    cells = pd.DataFrame({"label": [4, 9], "area": [1.0, 2.0]})
    assert list(to_frame(TWO, [cells[1:]] * 2)) == ["well", "label", "area"]
    assert to_frame(TWO, [cells.set_index("label")] * 2)["label"].tolist() == [4, 9, 4, 9]
    assert list(to_frame(TWO, [cells.set_index("label", drop=False)] * 2))[1:] == ["label", "area"]
    assert to_frame(TWO, [cells.describe()] * 2)["index"][1] == "mean"
    assert "area.max" in to_frame(TWO, [cells.groupby("label").agg(["min", "max"])] * 2)


def test_an_empty_table_converts():
    empty = table("well", well=[], dose=[])
    assert list(to_frame(empty, [])) == ["well", "dose", "value"]
    assert to_xarray(empty, []).sizes == {"well": 0}


def test_keys_become_dimensions_in_natural_order_with_nan_in_gaps():
    array = to_xarray(GAP, [1, 2, 3])
    assert array["well"].values.tolist() == ["A2", "A10"]
    np.testing.assert_array_equal(array, [[2, 3], [1, np.nan]])
    assert array["dose"].dims == ("well",)
    assert array["dose"].values.tolist() == [2.0, 0.5]


def test_plain_annotations_lie_along_the_keys_that_decide_them():
    rows = table("a", "b", a=[1, 1, 2, 2], b=[1, 2, 1, 2], same=["x"] * 4, each=[1, 2, 3, 4])
    array = to_xarray(rows, [0] * 4)
    assert (array["same"].dims, array["each"].dims) == ((), ("a", "b"))


def test_arrays_keep_their_type_unless_there_are_gaps():
    image = np.full((2, 3), 65535, "uint16")
    assert to_xarray(TWO, [image] * 2).dtype == "uint16"
    gapped = to_xarray(GAP, [image] * 3)
    assert gapped.dims == ("well", "t", "dim_0", "dim_1")
    assert (gapped.max(), gapped.isnull().sum()) == (65535, 6)
    assert to_xarray(GAP, [np.array([BIG])] * 3).values[0, 0, 0] == BIG


def test_a_row_with_no_keys_gives_its_own_array():
    assert to_xarray(table(note=["x"]), [np.ones(3)]).shape == (3,)


def test_data_arrays_line_up_by_label_and_keep_coordinates_and_shared_attributes():
    def trace(times, gain):
        return xr.DataArray(
            [BIG, 2], {"time": times, "gain": gain}, "time", attrs={"u": "V", "g": gain}
        )

    array = to_xarray(TWO, [trace([1, 2], 5), trace([0, 1], 6)])
    assert array["time"].values.tolist() == [0, 1, 2]
    assert array.sel(time=1).values.tolist() == [BIG, 2]
    assert (array["gain"].values.tolist(), array.attrs) == ([5, 6], {"u": "V"})


def test_a_value_s_dimension_gives_way_to_a_key_of_its_name():
    own = xr.DataArray([1, 2], {"well": ["x", "y"]})
    assert to_xarray(TWO, [own] * 2).dims == ("well", "value.well")
    assert to_xarray(TWO, list(own)).values.tolist() == [1, 2]


def test_values_with_fields_give_a_dataset():
    dataset = to_xarray(TWO, [{"n": 1, "a": np.ones(2), "b": np.ones(3)}] * 2)
    assert {name: a.shape for name, a in dataset.items()} == {"n": (2,), "a": (2, 2), "b": (2, 3)}
    frames = to_xarray(TWO, [pd.DataFrame({"area": [1, 2]}), pd.DataFrame({"area": [3]})])
    np.testing.assert_array_equal(frames["area"], [[1, 2], [3, np.nan]])
    assert to_xarray(TWO, [xr.Dataset({"v": ("x", [1, 2, 3])})] * 2)["v"].dims == ("well", "x")


def test_groups_open_into_the_dimensions_of_their_members():
    groups = [Rows(objects([1, 2, 3])[at], GAP, at) for at in (np.array([1, 2]), np.array([0]))]
    array = to_xarray(table("well", well=["A2", "A10"]), groups)
    np.testing.assert_array_equal(array.transpose("well", "t"), [[2, 3], [1, np.nan]])


def test_unequal_shapes_name_both_rows():
    with pytest.raises(InputError, match=r"#well=A1: \(2,\)\n  #well=A2: \(3,\)"):
        to_xarray(TWO, [np.ones(2), np.ones(3)])


def test_a_huge_product_of_mostly_gaps_is_refused():
    diagonal = table("a", "b", "c", a=range(2000), b=range(2000), c=range(2000))
    with pytest.raises(InputError, match="2,000 #a × 2,000 #b"):
        to_xarray(diagonal, [0] * 2000)
