"""The nodes for tables, and their expressions."""

import math

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import jupyflow as jf
from jupyflow.nodes import table

NAN = math.nan
CELLS = pd.DataFrame(
    {
        "Well": ["A1", "A10", "A2", None],
        "site": ["01", "02", "01", "10"],
        "cell area": [10.0, 40.0, NAN, 20.0],
        "low": np.array([5, 200, 3, 0], "uint8"),
        "high": np.array([3, 200, 9, 1], "uint8"),
        "size_µm": [1, 2, 3, 4],
        "good": [True, False, None, True],
    },
    index=[7, 7, 2, 0],
)


def listed(frame):
    return {name: [None if pd.isna(c) else c for c in cells] for name, cells in frame.items()}


@pytest.mark.parametrize(
    ("expression", "expected"),
    [
        ("`cell area` / 10", [1, 4, None, 2]),
        ("high - low", [-2, 0, 6, 1]),
        ("high + LOW", [8, 400, 12, 1]),
        ("high // low", [0, 1, 3, math.inf]),
        ("size_µm ** -1 * 12", [12, 6, 4, 3]),
        ("(low > 0) + (high > 0)", [2, 2, 2, 1]),
        ("site + 1", [2, 3, 2, 11]),
        ("#well + '_' + site", ["A1_01", "A10_02", "A2_01", None]),
        ("well[0] + str(size_µm * 1.0)", ["A1", "A2", "A3", None]),
        ("int(well[1:])", [1, 10, 2, None]),
        ("well.lower()", ["a1", "a10", "a2", None]),
        ("'`big`' if `cell area` > 15 else 'small'", ["small", "`big`", "small", "`big`"]),
        ("low if good else None", [5, None, None, 0]),
        ("`cell area` / median(`cell area`)", [0.5, 2, None, 1]),
        ("max(low, high) - min(high)", [4, 199, 8, 0]),
        ("round(log10(`cell area`), 1)", [1, 1.6, None, 1.3]),
        ("len(well)", [2, 3, 2, None]),
        ("'x'", ["x"] * 4),
        ("1 if 2 > 1 else 0", [1] * 4),
        ("9 ** 9 ** 9", [math.inf] * 4),
    ],
)
def test_a_column_is_computed_without_overflow_and_with_blanks_kept(expression, expected):
    before = CELLS.copy()
    assert listed(table.compute(CELLS, "new", expression))["new"] == expected
    assert CELLS.equals(before)


@pytest.mark.parametrize(
    ("where", "expected"),
    [
        ("`cell area` > 15", [2, 4]),
        ("not `cell area` > 15", [1, 3]),
        ("5 < `cell area` <= 20", [1, 4]),
        ("`cell area` == None or well is None", [3, 4]),
        ("site == 1", [1, 3]),
        ("site == '01' and well != 'A1'", [3]),
        ("size_µm == '02'", [2]),
        ("site > 1", [2, 4]),
        ("well in ['A1', 'A2']", [1, 3]),
        ("low not in (0, 3)", [1, 2]),
        ("'1' in well", [1, 2]),
        ("well.startswith('A1')", [1, 2]),
        ("(low > 1) & ~(high == low)", [1, 3]),
        ("good", [1, 4]),
        ("good == False", [2]),
        ("low > 999", []),
    ],
)
def test_lines_are_selected_as_where_selects_rows(where, expected):
    assert listed(table.select(CELLS, where, "size_µm")) == {"size_µm": expected}


@pytest.mark.parametrize(
    ("where", "message"),
    [
        ("aera > 1", "no column 'aera'"),
        ("cell area > 1", "backticks"),
        ("`cell area` = 1", "'`cell area` = 1' is not .* write =="),
        ("low > 1 & high > 1", "brackets"),
        ("low ^ 2 > 1", r"write \*\*"),
        ("low", "no condition"),
        ("well * 2 > 1", "'Well' must hold numbers, but has 'A1'"),
        ("open('x')", "no function 'open'"),
        ("low.tofile('x')", "no function"),
        ("well.__class__", "no column"),
        ("[x for x in low]", "cannot hold"),
        ("+".join(["low"] * 2000), "nested too deeply"),
    ],
    ids=lambda text: text[:20],
)
def test_an_expression_can_do_only_what_is_listed(where, message):
    with pytest.raises(jf.InputError, match=message):
        table.select(CELLS, where)


numbers = st.recursive(
    st.sampled_from(["a", "b", "2", "0.5"]),
    lambda inner: st.tuples(inner, st.sampled_from("+-*"), inner).map(lambda p: f"({' '.join(p)})"),
    max_leaves=4,
)


@settings(max_examples=40)
@given(numbers, st.sampled_from(["<", ">=", "==", "!="]), numbers)
def test_an_expression_means_the_same_for_lines_as_for_rows(left, sign, right):
    frame = pd.DataFrame({"a": [1, 2, 4, 0], "b": [0.5, 2, NAN, 1], "value": range(4)})
    text = f"{left} {sign} {right}"
    rows = jf.Workflow(cache=False).table(frame).where(text).run(scheduler="serial")
    assert table.select(frame, text)["value"].tolist() == rows.values


def test_columns_are_chosen_in_any_case_and_a_named_index_is_one():
    frame = pd.DataFrame({"a, b": [1], "c": [2]}, index=pd.Index(["A1"], name="Well"))
    assert list(table.select(frame, columns="C, well")) == ["c", "Well"]
    assert list(table.select(frame, columns="a, b")) == ["a, b"]
    with pytest.raises(jf.InputError, match="could be the column 'ab' or 'AB'"):
        table.select({"ab": [1], "AB": [2]}, columns="Ab")
    with pytest.raises(jf.InputError, match="a DataFrame or a group, not a float"):
        table.select(1.5)


def test_sorting_is_natural_and_stable_with_blanks_last():
    assert listed(table.sort(CELLS, "well"))["Well"] == ["A1", "A2", "A10", None]
    assert listed(table.sort(CELLS, "well", descending=True))["Well"] == ["A10", "A2", "A1", None]
    assert table.sort(CELLS, "cell area", True)["size_µm"].tolist() == [2, 4, 1, 3]
    assert table.sort(CELLS, ["site", "low"], True)["size_µm"].tolist() == [4, 2, 1, 3]


lines = st.lists(
    st.tuples(
        st.sampled_from(["a", "b", None]),
        st.sampled_from([1.0, 2.0, NAN]),
        st.sampled_from([1.0, 2.5, -4.0, NAN]),
    ),
    min_size=1,
    max_size=12,
)


@settings(max_examples=40)
@given(lines)
def test_summaries_are_those_of_pandas_with_blanks_as_a_group(lines):
    frame = pd.DataFrame(lines, columns=["k", "t", "x"])
    kinds = ["mean", "median", "sum", "min", "max", "std", "sem", "count"]
    expected = frame.groupby(["k", "t"], dropna=False)["x"].agg(["size", *kinds])
    found = table.summarise(frame, by=["k", "t"], statistic=kinds)
    assert list(found) == ["k", "t", "n", *(f"x_{kind}" for kind in kinds)]
    assert listed(found[["k", "t"]]) == listed(expected.index.to_frame())
    np.testing.assert_allclose(found.iloc[:, 2:].to_numpy(float), expected.to_numpy(float))


@pytest.fixture
def cells(uncached):
    sites = [("A2", 1, 5, [1, 3]), ("A2", 2, 5, [8]), ("A10", 1, 0, [])]
    lines = [{"#well": w, "#site": s, "dose": d, "value": a} for w, s, d, a in sites]
    return uncached.table(lines).then(lambda areas: pd.DataFrame({"area": areas}, dtype=float))


def test_a_group_keeps_its_annotations_and_its_wells_with_no_cells(cells):
    (wells,) = cells.group().then(table.summarise, by="well").run().values
    assert listed(wells) == {"well": ["A2", "A10"], "dose": [5, 0], "n": [3, 0], "area": [4, None]}
    assert list(table.summarise(wells)) == ["n_2", "dose", "n", "area"]
    each = cells.group(by="well").then(table.summarise, statistic="max")
    assert listed(each.group().then(table.merge_rows).run().values[0])["n"] == [3, 0]
    assert "value.well" not in each.group().then(table.merge_rows).run().values[0]


def test_rows_are_merged_whatever_the_case_of_their_headers(cells):
    (merged,) = cells.group().then(table.merge_rows).run().values
    assert listed(merged)["site"] == [1, 1, 2]
    both = table.merge_rows(merged[["area"]], {"Area": 7, "note": "x"})
    assert listed(both) == {"area": [1, 3, 8, 7], "note": [None, None, None, "x"]}


def test_columns_are_merged_across_spellings_in_the_order_of_the_left():
    right = {"WELL": ["A02", "a01", "", "B01", "A10"], "site": [1, 1, 10, 1, 2], "low": range(5)}
    merged = table.merge_columns(CELLS, right, on=["well", "site"])
    assert merged["low_2"].tolist() == [1, 4, 0, 2]
    assert listed(merged[list(CELLS)]) == listed(CELLS)
    assert table.merge_columns({"a": [1, 2]}, {"b": [3, 4]}, on=[])["b"].tolist() == [3, 4]


def test_merging_neither_loses_nor_multiplies_lines_by_accident():
    left, right = {"k": [1, 2]}, {"k": [2, 3], "x": ["two", "three"]}
    assert listed(table.merge_columns(left, right, unmatched="keep"))["x"] == [None, "two"]
    assert listed(table.merge_columns(left, right, unmatched="skip")) == {"k": [2], "x": ["two"]}
    for ours, theirs, message in [
        (left, right, r"no line for 1 of the 2 lines.*\n  k=1"),
        (left, {"k": [1, 1, 2]}, "several lines with k=1"),
        (left, {"x": [1, 2]}, "no column in common"),
        ({"k": ["a1", "A1"]}, {"k": ["A1"]}, "k=a1"),
    ]:
        with pytest.raises(jf.MatchError, match=message):
            table.merge_columns(ours, theirs)


def test_a_pivot_merges_lines_only_when_told_how():
    long = {"well": ["A10", "A2", "A2", "A2"], "t": [10, 2, 10, 10], "value": [1, 2, 3, 5]}
    wide = table.pivot(long, "well", "t", statistic="mean")
    assert listed(wide) == {"well": ["A2", "A10"], "2": [2, None], "10": [4, 1]}
    with pytest.raises(jf.InputError, match="several lines with well=A2  t=10"):
        table.pivot(long, "well", "t")
    assert listed(table.pivot(long, "value", "t", "well"))["2"] == [None, "A2", None, None]
    with pytest.raises(jf.InputError, match="10,000 x 10,000 cells"):
        table.pivot({"value": range(10_000)}, "value", "value")


def test_a_table_with_no_lines_passes_through():
    empty = CELLS.iloc[:0]
    results = [
        table.select(empty, "well == 'A1' and low > 1"),
        table.compute(empty, "x", "low / high"),
        table.sort(empty, "well"),
        table.summarise(empty, by="well", statistic=["mean", "median"]),
        table.pivot(empty, "well", "site", "low"),
        table.merge_columns(empty, CELLS, "well"),
        table.merge_rows(empty, empty),
    ]
    assert [len(result) for result in results] == [0] * 7


def test_reading_takes_na_for_a_gap_only_among_numbers(tmp_path):
    (tmp_path / "r.csv").write_text("#gene,area,site\nNA,NA,01\nMARCH1,2.5,NA\n")
    expected = {"gene": ["NA", "MARCH1"], "area": [None, 2.5], "site": ["01", "NA"]}
    assert listed(table.read(tmp_path / "r.csv")) == expected


def test_files_that_spell_a_header_in_another_case_fill_one_column(uncached):
    frames = [pd.DataFrame({"temp": [10, 10]}), pd.DataFrame({"Temp": [30, 30]})]
    assert table.merge_rows(frames).to_dict("list") == {"temp": [10, 10, 30, 30]}
    (merged,) = uncached.values(frames).group().then(table.merge_rows).run().values
    assert merged.to_dict("list") == {"index": [0, 0, 1, 1], "temp": [10, 10, 30, 30]}
    assert list(table.merge_rows([pd.DataFrame({"n": [1], "N": [2]})])) == ["n", "N"]


def test_whole_numbers_that_outgrow_64_bits_do_not_wrap_round():
    volumes = {"voxels": [4_000_000, -2]}
    assert list(table.compute(volumes, "v", "voxels * voxels * voxels")["v"]) == [6.4e19, -8]
    assert table.compute(volumes, "v", "voxels * voxels - 1")["v"].dtype == "int64"
