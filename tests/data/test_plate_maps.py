"""Plate maps as people lay them out."""

import random

import openpyxl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import jupyflow as jf
from jupyflow.nodes import plates
from jupyflow.sheets import PLATES, read_plate_map, row_letters, spelt_well, well_position

GRID = ",1,2,3\nA,0.5,,2\nB,4,5,-6.5\n"
BARE = "0.5,,2\n4,5,-6.5\n"
MAP = {
    "well": ["A01", "A02", "A03", "B01", "B02", "B03"],
    "treatment": [0.5, None, 2.0, 4.0, 5.0, -6.5],
}
SAME = {
    "headers": GRID,
    "bare": BARE,
    "bare with a title and a note": f"Plate 1\n\n{BARE}made in March\n",
    "bare with empty rows": BARE.replace("\n", "\n,,\n"),
    "numbers alone": "1,2,3\n" + BARE,
    "letters alone": GRID.partition("\n")[2],
    "decimal commas": "\ufeff" + GRID.replace(",", ";").replace(".", ","),
    "tabs and spaces": GRID.replace(",", " \t ").lower(),
    "a title, a margin and a key": "Dose, in µM\n\n,,1,2,3,,key\n,A,0.5,,2,,x\n,B,4,5,-6.5\nend",
    "empty rows and columns": ",01,,02,03\n\nA,0.5,,,2\n,,,,\nB,4,,5,-6.5\n",
    "a word in the corner": "Well" + GRID,
    "numbered rows": GRID.replace("A", "1").replace("B", "2"),
    "on its side": ",A,B\n1,0.5,4\n2,,5\n3,2,-6.5\n",
    "header again": GRID.replace("B", ",1,2,3\nB"),
    "list": "Plate 1\nWell ID,treatment\na1,0.5\nA2,\nA03,2\nb1,4\nB2,5\nB3,-6.5\n",
    "list with any header": "id,treatment\na1,0.5\nA2,\nA03,2\nb1,4\nB2,5\nB3,-6.5\n",
}


@pytest.fixture
def read(tmp_path):
    def read(text):
        (tmp_path / "map.csv").write_text(text, "utf-8")
        return read_plate_map(tmp_path / "map.csv")

    return read


def workbook(folder, merged=(), **sheets):
    book = openpyxl.Workbook()
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        for row in rows:
            sheet.append(row)
    for area in merged:
        sheet.merge_cells(area)
    book.save(folder / "map.xlsx")
    return folder / "map.xlsx"


@pytest.mark.parametrize("layout", SAME)
def test_each_layout_gives_the_same_map(read, layout):
    assert repr(read(SAME[layout])) == repr(MAP)


def test_a_grid_may_show_a_part_of_the_plate_and_keeps_names_as_typed(read):
    assert read(",10,11\nC,01,NA\nE,1E3,MARCH1") == {
        "well": ["C10", "C11", "E10", "E11"],
        "treatment": ["01", "NA", "1E3", "MARCH1"],
    }


def test_a_list_by_row_and_column_is_no_grid(read):
    assert read("Row,Col,dose\nA,1,2\nB,2,3")["well"] == ["A01", "B02"]


@pytest.mark.parametrize(
    "text",
    [
        "drug,1,2\nA,x,y\n\ndose,1,2\nA,1,2",
        "drug\n,1,2\nA,x,y\ndose\n,1,2\nA,1,2",
        "drug,1,2,,dose,1,2\nA,x,y,,A,1,2",
    ],
)
def test_several_grids_are_named_by_their_corners_or_titles(read, text):
    assert read(text) == {"well": ["A01", "A02"], "drug": ["x", "y"], "dose": [1, 2]}
    found = read(text.replace("drug", "Plate 1").replace("dose", "Plate 2"))
    assert found["plate"] == ["Plate 1"] * 2 + ["Plate 2"] * 2


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("a,b,c,d,e\n" * 7, "do not plainly fill a plate"),
        ("Plate 1,,\na,b,c\n", "do not plainly fill a plate"),
        (GRID + GRID, "line 1: .* no name of its own"),
        (GRID + "B,7,8,9", "line 4: this row breaks the order"),
        (GRID.replace("B", ",x,y,z\nB"), "line 3: this row breaks the order"),
        (GRID.replace("3", "4", 1), "line 1: '4' does not follow on"),
        ("\t1\t2\nA\t1\t2\nB\t1,250\t5", "line 3: '1,250' .* could have decimals"),
        ("well,dose\nA1,1\nA0,2", "number 2 below the header: 'A0' is no well"),
    ],
)
def test_what_is_ambiguous_is_refused_with_its_cause(read, text, message):
    with pytest.raises(jf.InputError, match=rf"map\.csv.*{message}"):
        read(text)


def test_a_bare_grid_with_empty_edges_is_read_only_where_its_extent_shows(read, tmp_path):
    rows = [[""] * 12, *[["", *"xxxxxxxxxx", ""]] * 6, [""] * 12]
    found = read("\n".join(map(",".join, rows)))
    assert found["well"][found["treatment"].index("x")] == "B02"
    with pytest.raises(jf.InputError, match="Put the letters"):
        read_plate_map(workbook(tmp_path, plate=rows))


def test_merged_cells_fill_their_wells(tmp_path):
    path = workbook(tmp_path, ["A2:C2"], plate=[["a", "b", "c"], ["DMSO"]])
    assert read_plate_map(path)["treatment"] == ["a", "b", "c", "DMSO", "DMSO", "DMSO"]


def test_worksheets_are_plates_or_annotations(tmp_path):
    path = workbook(tmp_path, one=[["", 1, 2], ["A", "x"]], two=[["", 1, 2], ["A", 5, 6]])
    assert read_plate_map(path)["plate"] == ["one", "one", "two", "two"]
    assert read_plate_map(path, sheet=["TWO"])["plate"] == ["two", "two"]
    assert read_plate_map(path, "n", "two") == {"well": ["A01", "A02"], "n": [5, 6]}
    found = plates.read_map(path, sheets_are="annotations", blank="DMSO", wells="numbers")
    assert found.iloc[1].to_dict() == {
        "well": "A02",
        "one": "DMSO",
        "two": 6,
        "row": 1,
        "column": 2,
    }


def test_a_worksheet_whose_map_cannot_be_read_is_not_passed_over(tmp_path):
    path = workbook(tmp_path, one=[["", 1, 2], ["A", "x", "y"]], two=[["x", "y"]])
    with pytest.raises(jf.InputError, match=r"(?s)no plate map on 'two'.*sheet='one'"):
        read_plate_map(path)
    assert read_plate_map(path, sheet=["one"])["plate"] == ["one", "one"]


@settings(max_examples=40)
@given(st.sampled_from(PLATES[:6]), st.booleans(), st.sampled_from(",;\t"), st.integers())
def test_any_full_plate_comes_back_well_by_well(tmp_path_factory, shape, headed, separator, seed):
    rows, columns = (range(1, n + 1) for n in shape)
    pick = random.Random(seed).choice
    cells = {(r, c): pick(["DMSO", "taxol", "5 µM", "cpd-1", "17"]) for r in rows for c in columns}
    lines = [["", *map(str, columns)]] * headed
    lines += [[row_letters(r)] * headed + [cells[r, c] for c in columns] for r in rows]
    path = tmp_path_factory.getbasetemp() / "plate.txt"
    path.write_text("\n".join(map(separator.join, lines)), "utf-8")
    found = read_plate_map(path)
    assert dict(zip(map(well_position, found["well"]), found["treatment"], strict=True)) == cells


def test_every_well_is_found_by_its_name():
    wells = [(row, column) for row in range(1, 49) for column in range(1, 73)]
    assert [well_position(spelt_well(well).lower()) for well in wells] == wells


def test_a_real_workbook_gives_its_three_bare_plates_without_its_scratch_sheet(shared_data):
    path, sheets = shared_data / "formats" / "platemap.xlsx", ["PLATE1", "PLATE2", "PLATE3"]
    with pytest.raises(jf.InputError, match="no plate map on 'Raw'"):
        plates.read_map(path)
    found = plates.read_map(path, "strain", sheets)
    strains = found.set_index(["plate", "well"])["strain"]
    for plate in sheets:
        assert sorted(strains[plate]) == sorted([*range(1, 49)] * 2)
    assert len(strains) == 288
    assert list(strains["PLATE1"][:13]) == list(range(1, 14))
    assert (strains["PLATE2", "A07"], strains["PLATE3", "A01"]) == (25, 48)
    with pytest.raises(jf.InputError, match="'Raw' is no plate map"):
        plates.read_map(path, sheet="Raw")


def test_a_real_list_keeps_its_empty_cells_as_controls(shared_data, uncached):
    path = shared_data / "formats" / "JUMP-Target-1_compound_platemap.tsv"
    found = plates.read_map(path)
    assert list(found) == ["well", "broad_sample", "solvent"]
    samples = found["broad_sample"]
    assert (len(found), samples.isna().sum(), samples.nunique()) == (384, 64, 306)
    layout = uncached.add(plates.read_map, path, blank="DMSO")
    rows = uncached.values({"a2": 0, "P24": 0}, key="well").annotate(layout).run().to_frame()
    assert list(rows["broad_sample"]) == ["DMSO", samples[383]]
