"""Saving whole tables, and loading them again."""

import datetime
import json
import tempfile
import tracemalloc
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from hypothesis import given, settings
from hypothesis import strategies as st
from matplotlib.figure import Figure

import jupyflow as jf
from jupyflow.data.annotations import Annotations
from jupyflow.data.column import Column, objects
from jupyflow.data.conversion import to_frame
from jupyflow.data.errors import InputError, NoFilesError
from jupyflow.data.rows import Rows
from jupyflow.formats import result_folders, result_sheets
from jupyflow.formats.lazy import Lazy
from jupyflow.formats.results import load_table, save_table

FIXTURES = Path(__file__).parent / "fixtures"
SHEETS = ["t.csv", "t.tsv", "t.xlsx", "t.parquet"]
every_form = pytest.mark.parametrize("name", [*SHEETS, "t"])
seeded = settings(derandomize=True, max_examples=25, deadline=None, database=None)


def table(*keys, **columns):
    length = len(next(iter(columns.values())))
    return Annotations(length, {name: Column.of(cells) for name, cells in columns.items()}, keys)


def spelt(annotations):
    return annotations.keys, repr([annotations.row(row) for row in range(len(annotations))])


def wells(count):
    return table("well", well=[f"A{number}" for number in range(count)])


def again(path, annotations, values):
    return load_table(save_table(path, annotations, values))


AWKWARD = table(
    "well",
    well=["01", "1E3", "NA"],
    gene=["MARCH1", "=SUM(A1)", None],
    site=["10", "-5", "11"],
    word=["True", "False", "True"],
    good=[True, None, False],
    count=[2**60 + 1, None, -3],
    dose=[0.1 + 0.2, 2.0, None],
)
RECORDS = [{"area": n, "well": "x", "#cells": n / 3} for n in (1, 2, 3)]
FRAMES = [pd.DataFrame({"label": range(n), "kind": "1.10"}) for n in (2, 1, 3)]


@every_form
@pytest.mark.parametrize("values", [[1, 2, 3], [0.1, np.inf, 3.0], ["1", "2", "3"], RECORDS])
def test_annotations_and_values_come_back_as_typed(tmp_path, name, values):
    annotations, loaded = again(tmp_path / name, AWKWARD, values)
    assert spelt(annotations) == spelt(AWKWARD)
    assert repr(list(loaded)) == repr(values)


@every_form
def test_stacked_frames_come_back_as_their_rows(tmp_path, name):
    annotations, loaded = again(tmp_path / name, AWKWARD, FRAMES)
    assert spelt(annotations) == spelt(AWKWARD)
    for found, frame in zip(loaded, FRAMES, strict=True):
        pd.testing.assert_frame_equal(found, frame)


@pytest.mark.parametrize("name", ["t.xlsx", "t.parquet", "t"])
@pytest.mark.parametrize("lengths", [(0, 2, 0), (1, 0, 1), (0, 0, 0)])
def test_a_well_with_no_cells_comes_back_with_an_empty_frame(tmp_path, name, lengths):
    saved = AWKWARD.adding({"long": Column.constant("a b " * 80, 3)})
    annotations, loaded = again(tmp_path / name, saved, [FRAMES[2][:n] for n in lengths])
    assert spelt(annotations) == spelt(saved)
    assert [frame.shape for frame in loaded] == [(n, 2) for n in lengths]


@pytest.mark.parametrize("name", ["t.csv", "t.parquet"])
def test_a_long_table_comes_back_as_typed(tmp_path, name):
    rows = np.arange(600)
    saved = AWKWARD.take(rows % 3).adding({"n": Column.numbered(rows)}, ["n"])
    values = [{"a": n / 7, "b": -n, "id": str(n), "c": n / 9 or np.nan} for n in rows.tolist()]
    saved = saved.adding({"gap": Column.of([None, *range(599)])})
    annotations, loaded = again(tmp_path / name, saved, values)
    assert spelt(annotations) == spelt(saved)
    assert repr(list(loaded)) == repr(values)


@every_form
def test_tables_with_no_rows_or_no_keys_come_back(tmp_path, name):
    annotations, loaded = again(tmp_path / name, wells(0), [])
    assert (annotations.keys, len(annotations), len(loaded)) == (("well",), 0, 0)
    annotations, loaded = again(tmp_path / name, Annotations(1, {}, ()), [5])
    assert (annotations.names, list(loaded)) == ((), [5])


texts = st.text("01.eE-+='\", ;\t\n#aµ", min_size=1, max_size=4)
fields = st.text("01.=' #aµ", max_size=3)
kinds = st.sampled_from(
    [texts, st.integers(), st.floats(allow_nan=False, allow_infinity=False), st.booleans()]
)
columns = kinds.flatmap(lambda kind: st.lists(st.none() | kind, min_size=3, max_size=3))


@every_form
@seeded
@given(st.lists(texts, min_size=3, max_size=3, unique=True), columns, columns.filter(any), fields)
def test_any_table_of_cells_gives_the_same_frame_again(name, keys, plain, cells, field):
    annotations, values = (
        table("key", key=keys, plain=plain),
        [{field: cell, "n": 1} for cell in cells],
    )
    with tempfile.TemporaryDirectory() as folder:
        loaded = again(Path(folder, name), annotations, values)
        assert spelt(loaded[0]) == spelt(annotations)
        pd.testing.assert_frame_equal(
            to_frame(*loaded), to_frame(annotations, values), check_exact=True
        )


@pytest.mark.parametrize("name", ["t.parquet", "t.xlsx", "t"])
def test_a_column_of_mixed_types_keeps_each(tmp_path, name):
    mixed = table("k", k=[1, "a", True, "1.0", 2**70])
    assert spelt(again(tmp_path / name, mixed, [0] * 5)[0]) == spelt(mixed)


def test_a_csv_is_a_plain_sheet(tmp_path):
    path = save_table(tmp_path / "t.csv", table("well", well=["A1"], dose=[2]), [0.5])
    assert path.read_text() == "#well,dose,value\nA1,2,0.5\n"
    frame = pd.read_csv(save_table(path, AWKWARD, RECORDS))
    assert list(frame) == ["#well", *AWKWARD.names[1:], "area", "value.well", "value.#cells"]
    assert frame["gene"][1] == "'=SUM(A1)"


def test_a_csv_with_commas_in_its_headers_gives_the_same_frame_again(tmp_path):
    saved = table("k", k=[1], **{"dose, nM": [5]}), [{"area, µm": 2.5, "n": 1}]
    pd.testing.assert_frame_equal(to_frame(*again(tmp_path / "t.csv", *saved)), to_frame(*saved))


def test_a_csv_that_another_program_saved_still_loads(tmp_path):
    (tmp_path / "t.csv").write_text('"#well","area"\r\n"B","1"\r\n"A","2"\r\n"B","3"\r\n')
    annotations, values = load_table(tmp_path / "t.csv")
    assert annotations.columns["well"].tolist() == ["B", "A"]
    assert values[0]["area"].tolist() == [1, 3]


def test_a_csv_that_a_spreadsheet_saved_with_decimal_commas_keeps_its_numbers(tmp_path):
    (tmp_path / "t.csv").write_text("#well;dose;value\r\n01;0,5;1,25\r\n02;2;-3\r\n")
    annotations, values = load_table(tmp_path / "t.csv")
    assert (annotations.row(0), values) == ({"well": "01", "dose": 0.5}, [1.25, -3])


@pytest.mark.parametrize("name", SHEETS)
def test_images_in_a_sheet_are_refused_at_the_first_one(tmp_path, name):
    read = []
    images = Lazy(lambda row: read.append(row) or np.zeros((8, 8)), range(3))
    with pytest.raises(InputError, match=r"(?s)#well=A0.*folder.*save\('t'\)"):
        save_table(tmp_path / name, wells(3), images)
    with pytest.raises(InputError, match=r"(?s)a list.*#well=A1.*folder"):
        save_table(tmp_path / name, wells(2), [1, [2]])
    assert (read, list(tmp_path.iterdir())) == ([0], [])


def test_text_that_excel_cannot_hold_is_refused_rather_than_cut(tmp_path):
    with pytest.raises(InputError, match="32,767"):
        save_table(tmp_path / "t.xlsx", wells(1), ["x" * 40_000])


class Pair(NamedTuple):
    mask: int
    level: float


leaves = (
    st.none()
    | st.booleans()
    | st.integers()
    | st.floats()
    | st.text()
    | st.binary()
    | st.complex_numbers()
    | st.dates()
    | st.datetimes().map(lambda time: time.replace(fold=0))
    | st.timedeltas()
)
nested = st.recursive(
    leaves,
    lambda inner: (
        st.lists(inner)
        | st.tuples(inner, inner)
        | st.dictionaries(st.sampled_from(["a", "$type", 1, (1, 2)]), inner)
    ),
    max_leaves=8,
)


@settings(seeded, max_examples=80)
@given(nested)
def test_a_folder_keeps_any_nest_of_plain_values(value):
    with tempfile.TemporaryDirectory() as folder:
        assert repr(again(folder, wells(1), [value])[1][0]) == repr(value)


CELLS = pd.DataFrame(
    {
        "area": np.array([1, 2], "float32"),
        "mixed": [(1, 2), "a"],
        "words": pd.Series(["a", "b"], dtype=object),
        "kind": pd.Categorical(["b", "a"], ["b", "a", "c"]),
        "bin": pd.cut([1, 5], 2),
        "n": pd.array([1, None], "Int64"),
        "when": np.array(["2020-01-01", "NaT"], "M8[s]"),
        3: [1j, 2j],
    }
)
TRACE = xr.DataArray(
    np.ones((2, 2)),
    {"t": ("t", [0.5, 1.5], {"u": "s"}), "c": ["a", "b"], "g": 2},
    ["t", "c"],
    "v",
    {"at": (1, 2)},
)


def assert_same(found, value):
    assert type(found).__name__ == type(value).__name__
    if isinstance(value, pd.DataFrame):
        pd.testing.assert_frame_equal(found, value, check_column_type=False)
    elif isinstance(value, pd.Series):
        pd.testing.assert_series_equal(found, value)
    elif isinstance(value, xr.DataArray | xr.Dataset):
        xr.testing.assert_identical(found, value)
    else:
        assert repr(found) == repr(value)


@pytest.mark.parametrize(
    "value",
    [
        *(np.eye(3, dtype="uint16"), np.array([1, "a"], object), np.ma.masked_less([1, 5], 2)),
        *(np.float32(0.1), np.uint64(2**63), np.datetime64("2020-01-01"), np.True_),
        *(
            CELLS,
            CELLS[:0][["area", "n"]],
            CELLS.set_index(["kind", "n"]),
            CELLS.set_index("mixed"),
        ),
        *(
            CELLS[["area", "area"]],
            CELLS[["area"]].groupby([1, 2]).agg(["min", "max"]),
            pd.DataFrame(),
        ),
        *(CELLS["area"], pd.Series({"a": 1, "b": "x"}), CELLS[["mixed"]], pd.DataFrame(np.eye(2))),
        *(TRACE, TRACE.to_dataset(), TRACE.stack(both=["t", "c"])),
        *(Path("a b/c.tif"), Pair(1, np.nan), {1}, list(range(2000)), pd.Timestamp(1, tz="UTC")),
        {"masks": [np.eye(2, dtype=bool)], "day": datetime.date(2020, 1, 1)},
    ],
    ids=lambda value: type(value).__name__,
)
def test_a_folder_keeps_scientific_values(tmp_path, value):
    assert_same(again(tmp_path, wells(1), [value])[1][0], value)


def test_a_folder_keeps_groups_and_figures_as_pictures(tmp_path):
    group = Rows(objects([np.full(2, n) for n in range(3)]), AWKWARD, np.arange(3))
    found, picture = again(tmp_path, wells(2), [group, Figure((2, 1))])[1]
    assert spelt(found.columns) == spelt(AWKWARD)
    assert np.array(found).tolist() == [[0, 0], [1, 1], [2, 2]]
    assert picture.shape == (150, 300, 4)


def test_a_folder_is_saved_and_read_in_flat_memory(tmp_path):
    tracemalloc.start()
    try:
        _, images = again(
            tmp_path, wells(30), Lazy(lambda n: np.full(2**20, n, "uint8"), range(30))
        )
        assert [image[0] for image in images] == list(range(30))
        assert tracemalloc.get_traced_memory()[1] < 8 * 2**20
    finally:
        tracemalloc.stop()


def files_in(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_a_failed_save_changes_nothing(tmp_path):
    save_table(tmp_path, wells(1), [np.ones(2)])
    before = files_in(tmp_path)
    for target in tmp_path, tmp_path / "new":
        with pytest.raises(InputError, match="an object, as in #well=A1"):
            save_table(target, wells(2), [np.zeros(2), {"deep": [object()]}])
    assert files_in(tmp_path) == before
    assert not (tmp_path / "new").exists()


def test_saving_over_a_table_removes_only_its_own_files(tmp_path):
    annotations, old = again(tmp_path, wells(2), [np.ones(2), np.zeros(2)])
    mine = [tmp_path / "notes.txt", next(tmp_path.glob("values-*")) / "mine.npy"]
    for path in mine:
        path.write_text("mine")
    assert again(tmp_path, annotations, old)[1][0].tolist() == [1, 1]
    assert all(path.exists() for path in mine)
    assert len(files_in(tmp_path)) == 5
    with pytest.raises(NoFilesError, match="load it again"):
        old[0]


def test_another_program_s_index_is_not_overwritten(tmp_path):
    (tmp_path / "index.jsonl").write_text("mine")
    with pytest.raises(InputError, match="choose another folder"):
        save_table(tmp_path, wells(1), [1])
    assert (tmp_path / "index.jsonl").read_text() == "mine"


def test_annotations_cannot_lead_files_out_of_the_folder(tmp_path):
    save_table(tmp_path / "t", table("k", k=["../../x"]), [np.ones(2)])
    assert [path.parent.parent.name for path in tmp_path.rglob("*.npy")] == ["t"]


def test_loading_neither_unpickles_nor_leaves_the_folder(tmp_path):
    _, values = again(tmp_path / "t", wells(1), [np.ones(2)])
    np.save(next(tmp_path.rglob("*.npy")), np.array([{}]), allow_pickle=True)
    with pytest.raises(InputError, match="damaged"):
        values[0]
    index = tmp_path / "t" / "index.jsonl"
    index.write_text(index.read_text().replace('"file": "', '"file": "../'))
    with pytest.raises(InputError, match="outside"):
        load_table(tmp_path / "t")[1][0]


def test_an_index_that_was_cut_short_is_not_a_shorter_table(tmp_path):
    index = save_table(tmp_path, wells(3), [1, 2, 3]) / "index.jsonl"
    lines = index.read_text().splitlines(keepends=True)
    assert json.loads(lines[1]) == {"annotations": {"well": "A0"}, "value": 1}
    index.write_text("".join(lines[:-1]))
    with pytest.raises(InputError, match="2 of 3 rows"):
        load_table(tmp_path)


def test_paths_that_name_no_table_are_refused(tmp_path):
    with pytest.raises(InputError, match=r"\.csv"):
        save_table(tmp_path / "t.pkl", wells(1), [1])
    with pytest.raises(InputError, match="no saved table"):
        load_table(tmp_path)
    save_table(tmp_path / "results.csv", wells(1), [1])
    with pytest.raises(NoFilesError, match=r"Did you mean 'results\.csv'"):
        load_table(tmp_path / "result.csv")


@pytest.mark.parametrize("name", ["t.xlsx", "t.parquet", "t"])
def test_a_newer_version_is_refused(tmp_path, monkeypatch, name):
    with monkeypatch.context() as later:
        later.setattr(result_sheets, "VERSION", 2)
        later.setattr(result_folders, "VERSION", 2)
        save_table(tmp_path / name, wells(1), [1])
    with pytest.raises(InputError, match="newer jupyflow"):
        load_table(tmp_path / name)


@pytest.mark.parametrize("suffix", ["csv", "xlsx", "parquet"])
def test_sheets_of_version_1_open(suffix):
    annotations, values = load_table(FIXTURES / f"version1.{suffix}")
    assert (spelt(annotations), list(values)) == (spelt(AWKWARD), RECORDS)


def test_folders_of_version_1_open():
    annotations, (parts, trace, group) = load_table(FIXTURES / "version1")
    assert spelt(annotations) == spelt(AWKWARD)
    assert_same(parts["pair"], Pair(1, np.nan))
    assert_same(parts["cells"], CELLS)
    assert_same(trace, TRACE)
    assert list(group) == [Path("a.tif"), (1, None), np.float32(0.5)]


def test_lines_that_a_spreadsheet_left_empty_are_no_rows(uncached, tmp_path):
    uncached.values({"A1": 1, "A2": 2}, key="well").run().save(path := tmp_path / "counts.csv")
    header, first, second = path.read_text().splitlines()
    path.write_text("\n".join([header, first, ",", second, ",", ",", ""]))
    table = jf.load_table(path)
    assert [(row.annotations["well"], repr(row.value)) for row in table] == [
        ("A1", "1"),
        ("A2", "2"),
    ]
