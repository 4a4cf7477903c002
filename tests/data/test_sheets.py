"""Reading sheets as people save them."""

import csv
import datetime

import openpyxl
import pandas as pd
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from jupyflow.data import delimited, grid
from jupyflow.data.annotations import Annotations
from jupyflow.data.columnwise import plain_numbers, typed_column
from jupyflow.data.errors import InputError, NoFilesError
from jupyflow.data.guarding import guard, unguard
from jupyflow.data.sheets import is_sheet, read_columns, read_frame, read_sheet
from jupyflow.data.spelling import typed
from jupyflow.formats.results import save_table

seeded = settings(derandomize=True, deadline=None)
CLEAN = "#well,dose,site\nA01,0.5,01\nA02,-2,02\nB01,,03\n"
COLUMNS = {"#well": ["A01", "A02", "B01"], "dose": [0.5, -2.0, None], "site": ["01", "02", "03"]}
ROWS = [list(COLUMNS), *map(list, zip(*COLUMNS.values(), strict=True))]


@pytest.fixture
def read(tmp_path):
    def read(content, name="map.csv", **options):
        (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        return read_sheet(tmp_path / name, **options)

    return read


@pytest.fixture
def book():
    book = openpyxl.Workbook()
    for row in ROWS:
        book.active.append(row)
    return book


def saved(book, folder):
    book.save(folder / "map.XLSX")
    return folder / "map.XLSX"


SAME = {
    "clean": CLEAN,
    "tabs": CLEAN.replace(",", "\t"),
    "semicolons": CLEAN.replace(",", ";"),
    "decimal commas": CLEAN.replace(",", ";").replace(".", ","),
    "quoted decimal commas": CLEAN.replace("0.5", '"0,5"'),
    "declared separator": "sep=|\n" + CLEAN.replace(",", "|"),
    "byte-order mark and CRLF": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "CR": CLEAN.replace("\n", "\r"),
    "doubled line ends": CLEAN.replace("\n", "\r\r\n"),
    "title": "Plate 1\n" + CLEAN,
    "padded title": "Plate 1,,\n,,\n" + CLEAN,
    "title with a comma": "Plate 1, March\n" + CLEAN.replace(",", ";"),
    "preamble": "Operator,Jane\nDate,2024-03-01\n\n" + CLEAN,
    "empty rows": "\n" + CLEAN.replace("\n", "\n,,\n \n"),
    "empty columns": "".join(f",{line},,\n" for line in CLEAN.splitlines()),
    "spaces": CLEAN.replace(",", " ,\xa0"),
    "spaces around quotes": CLEAN.replace("0.5", ' "0.5" '),
    "typographic minus": CLEAN.replace("-", "\N{MINUS SIGN}"),
    "header again": CLEAN.replace("B01", "#well,dose,site\nB01"),
    "totals": CLEAN + "Total,-1.5,\n",
    "row numbers": pd.DataFrame(COLUMNS).to_csv(),
}


@pytest.mark.parametrize("variant", SAME)
def test_a_file_as_people_save_it_reads_like_a_clean_one(read, variant):
    assert repr(read(SAME[variant])) == repr(COLUMNS)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("a\n01\n2", {"a": ["01", "2"]}),
        ("a,b,c\nNA,1E3,MARCH1", {"a": ["NA"], "b": ["1E3"], "c": ["MARCH1"]}),
        ("a;b\nx;1,1\ny;1,10", {"a": ["x", "y"], "b": ["1,1", "1,10"]}),
        ("a;b, µM\nx;1,250", {"a": ["x"], "b, µM": [1.25]}),
        ("dose\n0,5\n1,5", {"dose": [0.5, 1.5]}),
        ("note\nx\na;b\ny", {"note": ["x", "a;b", "y"]}),
        ('a,b\n0.5,"1,2"', {"a": [0.5], "b": ["1,2"]}),
        ("a,b\nx\ny,2", {"a": ["x", "y"], "b": [None, 2]}),
        ("a,b\n", {"a": [], "b": []}),
        ("a,b\nx,1\ny,2\ntotal,7", {"a": ["x", "y", "total"], "b": [1, 2, 7]}),
        ("well,0,5\nA01,1,2", {"well": ["A01"], "0": [1], "5": [2]}),
        ("a,'=b\n'-5,'=A1", {"a": ["-5"], "=b": ["=A1"]}),
        ("a\ne\u0301", {"a": ["é"]}),
    ],
)
def test_cells_come_out_as_they_were_meant(read, text, expected):
    assert read(text) == expected


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "is empty"),
        ("\n,,\n", "is empty"),
        ("a,b,#a\n1,2,3", "line 1: columns 1 and 3 are both named"),
        ("well,\nA01,5\nA02,6", "line 2: '5' is in column 2, which has no name"),
        ('a,b\n"x\ny",1\nz,2,3\n', "line 4: '3' is in column 3"),
        ("A01,5\nA02,6", "line 1: this holds values"),
        ("well,dose\n,µM\nA01,5\nA02,6", "line 2: this looks like units"),
        ("sigma,size\n-,[px]\n1,5\n2,6", "line 2: this looks like units"),
        ("Operator,Jane\n\nwell,dose\nA01,5\nA02,6", "line 3: .* second header"),
        ('a,b\nx,1\n"y,2\nz,3', "line 3: a cell starts with a double quote"),
        ("a\tb\nx\t1,250", "line 2: '1,250' under 'b' could have decimals"),
        ("a;b\n0,5;1.250", "line 2: '1.250' under 'b' could have decimals"),
        ("sep=;\na;b\nx;1.5\ny;2,5", "line 4: '2,5' .* also has points"),
        ("a\nµ".encode("cp1252"), "line 2: this is not UTF-8"),
        (CLEAN.encode("utf-16"), "line 1: this is not UTF-8"),
    ],
)
def test_what_is_ambiguous_is_refused_by_file_line_and_cause(read, content, message):
    with pytest.raises(InputError, match=rf"map\.csv.*{message}"):
        read(content)


@pytest.mark.parametrize("name", ["map.xlsx", "map.parquet", "map.xls", "map.tif"])
def test_a_damaged_or_foreign_file_is_named(read, name):
    with pytest.raises(InputError, match=f"{name} is (damaged|not a kind)"):
        read(b"PK\3\4 cut short", name)


@pytest.mark.parametrize("variant", SAME)
@pytest.mark.parametrize(
    "end", ["", ",,", "Total,,", 'x,"1,5",', 'x,"1', "x,1,2,3", "x", "'=x, 1,\n#well,dose,site"]
)
def test_a_long_file_reads_as_it_would_line_by_line(read, monkeypatch, variant, end):
    def outcome(long_lines):
        monkeypatch.setattr(delimited, "_LONG_LINES", long_lines)
        try:
            return repr(read(text))
        except InputError as error:
            return str(error)

    text = SAME[variant] + SAME[variant].splitlines(keepends=True)[-1] * 30 + end
    assert outcome(20) == outcome(1000)


def test_a_frame_of_a_long_file_holds_what_its_columns_do(tmp_path, monkeypatch):
    monkeypatch.setattr(delimited, "_LONG_LINES", 20)
    lines = [f"W{n % 7},{n / 4},{n},{n or ''},{n % 30},0{n}" for n in range(40)]
    (path := tmp_path / "long.csv").write_text("\n".join(["a,b,c,d,e,f", *lines]))
    columns = read_sheet(path)
    assert [cells[-1] for cells in columns.values()] == ["W4", 9.75, 39, 39, 9, "039"]
    pd.testing.assert_frame_equal(read_frame(path), pd.DataFrame(columns))


def test_a_missing_file_shows_the_sheets_that_are_there(read, tmp_path):
    read(CLEAN)
    with pytest.raises(NoFilesError, match=r"Did you mean 'map\.csv'"):
        read_sheet(tmp_path / "maps.csv")


def test_a_file_beyond_the_limit_is_refused(read, monkeypatch):
    monkeypatch.setattr(grid, "MAX_BYTES", 10)
    with pytest.raises(InputError, match="a sheet may hold"):
        read(CLEAN)


def test_suffixes_count_in_any_case(read):
    assert is_sheet("a.TSV") and not is_sheet("a.npy")
    assert read(SAME["tabs"], "map.TXT") == COLUMNS


def test_excel_cells_keep_their_types(book, tmp_path):
    sheet = book.active
    sheet["D1"], sheet["D2"], sheet["D3"], sheet["D4"] = 7, True, datetime.datetime(2024, 3, 1), "5"
    sheet["C2"], sheet["C2"].number_format = 1, "00"
    expected = {**COLUMNS, "7": [True, datetime.datetime(2024, 3, 1), "5"]}
    assert repr(read_sheet(saved(book, tmp_path))) == repr(expected)


def test_merged_cells_share_their_value_but_a_merged_title_is_left_out(book, tmp_path):
    book.active.insert_rows(1)
    book.active["A1"] = "Plate 1"
    book.active.merge_cells("A1:C1")
    book.active.merge_cells("B4:B5")
    assert read_sheet(saved(book, tmp_path)) == {**COLUMNS, "dose": [0.5, -2.0, -2.0]}


def test_one_of_several_worksheets_must_be_chosen(book, tmp_path):
    book.create_sheet("Empty")
    book.create_sheet("Notes", 0).append(["made in March"])
    assert read_sheet(saved(book, tmp_path)) == COLUMNS
    book.create_sheet("Plate 2").append(["well"])
    path = saved(book, tmp_path)
    with pytest.raises(InputError, match="several worksheets: 'Sheet', 'Plate 2'"):
        read_sheet(path)
    with pytest.raises(InputError, match="Did you mean 'Plate 2'"):
        read_sheet(path, "Plate2")
    assert read_sheet(path, "plate 2") == {"well": []}


def test_a_formula_with_no_stored_value_is_no_blank(book, tmp_path):
    book.active["B4"] = "=B3*2"
    with pytest.raises(InputError, match="row 4: the formula in B4 has no stored value"):
        read_sheet(saved(book, tmp_path))


def test_parquet_keeps_its_types_and_a_named_index(tmp_path):
    path = tmp_path / "map.parquet"
    pd.DataFrame(COLUMNS, index=[5, 1, 2]).to_parquet(path)
    assert repr(read_sheet(path)) == repr(COLUMNS)
    pd.DataFrame({"a": ["1", ""]}).rename_axis("n").to_parquet(path)
    assert read_sheet(path) == {"n": [0, 1], "a": ["1", None]}


def test_a_saved_column_of_mixed_types_is_read_as_its_cells_and_not_as_json(tmp_path):
    save_table(path := tmp_path / "t.parquet", Annotations(3, {}, ()), [1, "a", None])
    assert read_sheet(path) == {"value": [1, "a", None]}


def test_real_plate_maps_are_read(shared_data):
    jump = read_sheet(shared_data / "formats" / "JUMP-Target-1_compound_platemap.tsv")
    assert (len(jump["well_position"]), jump["broad_sample"].count(None)) == (384, 64)
    doses = read_sheet(shared_data / "bbbc013" / "1049_Metadata.csv")
    assert (doses["Column"][0], doses["SBS_Controls"][0]) == ("01", -1)
    with pytest.raises(InputError, match="values, not a header"):
        read_sheet(shared_data / "formats" / "platemap.xlsx", "PLATE1")


@seeded
@given(st.text("'=+-@\t\ra "))
def test_a_guard_hides_formulas_and_can_be_undone(text):
    assert not guard(text).startswith(tuple("=+-@\t\r"))
    assert unguard(guard(text)) == text


@seeded
@given(st.integers(1, 3), st.data())
def test_unconverted_cells_come_back_as_they_were_written(tmp_path_factory, width, data):
    cells = st.lists(st.text("'=-,;\"\t\r\n 01.a", max_size=4), min_size=width, max_size=width)
    rows = data.draw(st.lists(cells, max_size=4))
    path = tmp_path_factory.getbasetemp() / "written.csv"
    with path.open("w", newline="", encoding="utf-8") as stream:
        csv.writer(stream).writerows(["abc"[:width], *(map(guard, row) for row in rows)])
    expected = {name: [row[i] or None for row in rows] for i, name in enumerate("abc"[:width])}
    assert read_sheet(path, convert=False) == expected


@settings(seeded, max_examples=500)
@given(
    st.lists(
        st.floats().map(repr)
        | st.integers().map(str)
        | st.text("-+01.eE\n", max_size=5)
        | st.from_regex(r"-?[019]{1,17}(\.[019]{1,17})?([eE][-+][019]{1,3})?", fullmatch=True),
        max_size=3,
    )
)
def test_the_short_cut_for_numbers_gives_what_typed_gives(texts):
    numbers = plain_numbers(pa.chunked_array([texts], pa.string()))
    assert numbers is None or repr(numbers.to_pylist()) == repr(typed(texts))


@pytest.mark.parametrize(
    "last",
    [
        *("", "1.5", "1.50", "15e-01", "01", "-0", "-0.0", "1E3", "NA", "1\n2", "\udc80", "1e-400"),
        *("0.30000000000000004", "0.10000000000000001", "0.1000000000000000001", "9" * 16, "7"),
    ],
)
def test_one_odd_cell_decides_a_long_column(last):
    texts = [*(str(n / 4) for n in range(600)), last]
    assert repr(typed_column(texts)) == repr(typed(texts))


@pytest.mark.parametrize("lines", [2, 600])
def test_a_frame_keeps_long_integers_beside_blanks_and_may_be_changed(tmp_path, lines):
    (path := tmp_path / "a.csv").write_text(
        "n,code\n" + "".join(f"{n},{2**60 + 1 if n else ''}\n" for n in range(lines))
    )
    frame = read_frame(path)
    frame.loc[0, "n"] = 7
    assert frame["code"].tolist()[:2] == [None, 2**60 + 1]


def test_a_long_file_with_the_row_numbers_of_pandas_is_left_to_arrow(tmp_path):
    frame = pd.DataFrame({"well": ["A1", "01"] * 300, "value": [n / 7 for n in range(600)]})
    frame.to_csv(path := tmp_path / "a.csv")
    assert list not in map(type, read_columns(path, None, convert=True).values())
    pd.testing.assert_frame_equal(read_frame(path), frame, check_exact=True)
