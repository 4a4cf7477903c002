"""What a spreadsheet finds in a saved table."""

import codecs
import csv

import openpyxl
import pytest

import jupyflow as jf

FORMULAS = ["=A1", "+1+1", "-x", "@SUM(A1)"]


@pytest.fixture
def saved(uncached, tmp_path):
    def saved(names, suffix):
        table = uncached.table([{"#=name": name, "value": -1.5} for name in names]).run()
        table.save(path := tmp_path / f"table{suffix}")
        assert list(jf.load_table(path)) == list(table)
        return path

    return saved


def test_names_are_text_cells_in_a_workbook_and_numbers_are_numbers(saved):
    names = [*FORMULAS, "01", "1E3", "#N/A"]
    _, *rows = openpyxl.load_workbook(saved(names, ".xlsx")).active
    assert [(name.value, name.data_type, n.value) for name, n in rows] == [
        (name, "s", -1.5) for name in names
    ]


def test_no_name_starts_like_a_formula_in_a_csv_file(saved):
    _, *rows = csv.reader(saved(FORMULAS, ".csv").read_text("ascii").splitlines())
    assert rows == [[f"'{name}", "-1.5"] for name in FORMULAS]


def test_a_csv_file_says_that_it_is_utf_8_if_that_matters(saved):
    assert saved(["5 µM"], ".csv").read_bytes().startswith(codecs.BOM_UTF8 + b"#=name")
    assert saved(["5 uM"], ".csv").read_bytes().startswith(b"#=name")
