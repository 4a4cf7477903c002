"""Headers and wells, as sheets spell them, in `table`, `annotate` and sweeps."""

import openpyxl
import pytest

import jupyflow as jf

CLEAN = "well,dose,value\nA01,0.5,1\nB02,2.5,2\n"
SAVED = {
    "capitals": CLEAN.upper(),
    "semicolons and decimal commas": "\ufeff" + CLEAN.replace(",", ";").replace(".", ","),
    "a title, tabs, spaces and empty rows": "Plate 1\n"
    + CLEAN.replace(",", " \t ").replace("\n", "\n\n").title(),
    "a named worksheet": None,
}


@pytest.fixture(params=SAVED)
def sheet(request, tmp_path):
    """The path of a sheet and the name of its worksheet."""
    if text := SAVED[request.param]:
        (tmp_path / "map.csv").write_text(text, "utf-8")
        return tmp_path / "map.csv", None
    book = openpyxl.Workbook()
    book.active.append(["other"])
    worksheet = book.create_sheet("Map")
    for row in (["Plate 1"], [], ["Well ", "Dose", "Value"], ["A01", 0.5, 1], ["B02", 2.5, 2]):
        worksheet.append(row)
    book.save(tmp_path / "map.xlsx")
    return tmp_path / "map.xlsx", "map"


def test_table_finds_its_keys_and_values(uncached, sheet):
    table = uncached.table(sheet[0], keys=["well", "dose"], sheet=sheet[1]).run()
    assert list(table) == [jf.Row(1, well="A01", dose=0.5), jf.Row(2, well="B02", dose=2.5)]


def test_annotate_finds_its_columns_and_wells(uncached, sheet):
    rows = uncached.values({"b2": 0, "A1": 0}, key="well").annotate(sheet[0], sheet=sheet[1]).run()
    assert [list(row.annotations.values()) for row in rows] == [["b2", 2.5, 2], ["A1", 0.5, 1]]


def test_a_sweep_finds_its_parameters(uncached, sheet):
    sets = jf.sweep(sheet[0], sheet=sheet[1])
    table = uncached.add(lambda well, dose, value: (well, dose * value), sets).run()
    assert table.values == [("A01", 0.5), ("B02", 5.0)]


def test_a_header_that_could_be_either_of_two_names_is_an_error(uncached, tmp_path):
    (tmp_path / "a.csv").write_text("Well,WELL\nA1,B1\n")
    with pytest.raises(jf.InputError, match="could be the column 'Well' or 'WELL'"):
        uncached.table(tmp_path / "a.csv", keys="well").run()
    with pytest.raises(jf.InputError, match="could be the column 'Well' or 'WELL'"):
        uncached.values({"A1": 0}, key="well").annotate(tmp_path / "a.csv").run()
    assert uncached.table(tmp_path / "a.csv", keys="WELL").run().keys == ("WELL",)


def test_the_default_value_column_of_a_frame_is_spelt_exactly(uncached):
    assert uncached.table([{"Value": 1}]).run().values == [{"Value": 1}]


def annotated(flow, rows, wells):
    lines = [{"well": well, "line": n} for n, well in enumerate(wells)]
    table = flow.table([{"#plate": plate, "#well": well} for plate, well in rows])
    return [row.annotations["line"] for row in table.annotate(lines).run()]


def test_plates_may_spell_their_wells_differently(uncached):
    rows = [(1, "a1"), (2, "A1"), (3, "A01"), (4, "r01c10")]
    assert annotated(uncached, rows, ["A01", "A10"]) == [0, 0, 0, 1]


def test_the_exact_spelling_comes_first(uncached):
    assert annotated(uncached, [(1, "A1"), (1, "a1")], ["a1", "A1"]) == [1, 0]


@pytest.mark.parametrize(
    ("rows", "wells", "message"),
    [
        ([(1, "a1")], ["A1", "B1", "A01"], "numbers 1, 3 .*apart from how a well is spelt"),
        ([(1, "a1"), (1, "A1")], ["A1"], "one well or two.*#well=a1.*#well=A1"),
        ([(1, "ctrl")], ["CTRL"], "no line.*only in case"),
    ],
)
def test_wells_with_two_readings_are_not_joined(uncached, rows, wells, message):
    with pytest.raises(jf.MatchError, match=f"(?s){message}"):
        annotated(uncached, rows, wells)


@pytest.mark.parametrize("corner", ["", "dose"])
def test_a_grid_given_to_annotate_points_to_the_node_that_reads_it(uncached, tmp_path, corner):
    (tmp_path / "map.csv").write_text(f"{corner},1,2\nA,5,6\n")
    with pytest.raises(jf.JupyflowError, match=r"plates\.read_map"):
        uncached.values({"A1": 0}, key="well").annotate(tmp_path / "map.csv").run()
