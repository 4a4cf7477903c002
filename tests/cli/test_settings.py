"""How `--set` reads its values."""

import datetime
import enum
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import jupyflow as jf
from jupyflow.cli.settings import applied, like
from jupyflow.graph.equality import same_value

Method = enum.Enum("Method", {"OTSU": "otsu", "LI": "li"})


def read(default, text):
    flow = jf.Workflow()
    flow.param("p", default)
    return applied(flow, [f"p={text}"])["p"]


@pytest.mark.parametrize(
    ("default", "text", "value"),
    [
        *(("A1", text, text) for text in ("01", "1E3", "None", "a=b,c", "", "__import__('os')")),
        *((None, text, text) for text in ("01", "1E3", "NA", "1+1", "{well}", "open('x', 'w')")),
        (None, "2", 2),
        (None, "[1, 2]", [1, 2]),
        (None, "[Cz, Pz]", ["Cz", "Pz"]),
        (2, "010", 10),
        (2, "1.5", 1.5),
        (2, "none", None),
        (0.5, "2", 2.0),
        (True, "False", False),
        (False, "yes", True),
        (Path("a"), "b/c", Path("b/c")),
        (["A"], "01, 02", ["01", "02"]),
        (["A"], "['a,b', 'c']", ["a,b", "c"]),
        (["A"], "S  2", ["S  2"]),
        ([1], "", []),
        ((0.1, 30), "(1, 40)", (1.0, 40)),
        ([[1, 2]], "[[3, 4]]", [[3, 4]]),
        (np.array([0.5]), "1,2", np.array([1.0, 2.0])),
        ({"a": 1}, '{"b": true}', {"b": True}),
        (Method.OTSU, "Li", Method.LI),
        (datetime.date(2020, 1, 1), "2021-02-03", datetime.date(2021, 2, 3)),
        (np.mean, "np.median", np.median),
    ],
)
def test_a_value_gets_the_type_of_its_default(default, text, value):
    assert same_value(read(default, text), value)


@pytest.mark.parametrize(
    ("default", "text"),
    [
        *((2, text) for text in ("1+1", "1,5", "", "two")),
        (True, "maybe"),
        (True, ""),
        ([1], "1,x"),
        (Method.LI, "yen"),
        ({"a": 1}, "open('x', 'w')"),
        (np.mean, "3"),
    ],
)
def test_a_value_that_does_not_fit_is_refused_by_name(default, text):
    with pytest.raises(jf.InputError, match="cannot give 'p' the value"):
        read(default, text)


@settings(max_examples=30)
@given(st.one_of(st.integers(), st.floats(allow_nan=False), st.booleans(), st.lists(st.integers())))
def test_what_python_prints_reads_back(value):
    assert same_value(like(value, str(value)), value)


def test_a_list_of_lines_is_replaced_by_a_sheet(tmp_path):
    (tmp_path / "map.csv").write_text("well;dose\n01;0,5\n")
    assert read([{"well": "A1"}], tmp_path / "map.csv") == [{"well": "01", "dose": 0.5}]
