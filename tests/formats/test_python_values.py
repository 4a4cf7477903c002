"""Values as Python text: each comes back equal and of its type, and reading runs nothing."""

import collections
import datetime
import decimal
import fractions
import functools
import http
import operator
import os
import random
import re
import zoneinfo
from pathlib import Path, PurePosixPath

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays

import jupyflow as jf
from jupyflow.formats.python.layout import laid_out
from jupyflow.formats.python.literals import NotLiteral, read_literal
from jupyflow.formats.python.values import Speller, value_text
from jupyflow.graph.equality import same_value


def used(generator):
    generator.random()
    return generator


FRAME = pd.DataFrame(
    {
        "well": ["A1", None, "it's"],
        "n": np.array([1, 2, 3], "uint8"),
        "maybe": pd.array([1, None, 3], "Int64"),
        "kind": pd.Categorical(["b", None, "a"], ["b", "a", "c"], ordered=True),
        "when": pd.to_datetime(["2020-01-01", None, "2021-02-03"]),
        "zoned": pd.date_range("2020", periods=3, tz="Europe/Prague"),
        "span": pd.to_timedelta([1, 2, None], "s"),
        "any": [(1, 2), "a", None],
        "words": pd.Series(["a", "b", "c"], dtype=object),
        "x": [0.5, np.nan, np.inf],
    }
)
PLAIN = [
    *(float("nan"), -np.inf, -0.0, 1j - 2, 10**30, b"\x00a", bytearray(b"a"), "\ud800\n\"'", ...),
    *((), (1,), [(1, 2), {3: {4}}], set(), frozenset({1, "a"}), {"$type": 1, "from": {"dict": 2}}),
    *(range(3), range(9, 0, -2), slice(None, 3), Path("/a/b c"), PurePosixPath("x/y")),
    *(decimal.Decimal("1.10"), fractions.Fraction(1, 3), collections.OrderedDict(b=1, a=2)),
    *(collections.Counter("aab"), collections.deque([1], 3), http.HTTPStatus.OK),
    datetime.datetime(2020, 1, 2, 3, tzinfo=zoneinfo.ZoneInfo("Europe/Prague")),
    datetime.datetime(2020, 1, 2, tzinfo=datetime.timezone(datetime.timedelta(hours=2))),
    *(datetime.date(2020, 1, 2), datetime.time(0, 0, 1), datetime.timedelta(-1, 5)),
    *(np.float32(0.1), np.float64("nan"), np.uint8(3), np.True_, np.str_("a"), np.complex64(1j)),
    *(np.datetime64("2020-01-01T01"), np.timedelta64(5, "s"), np.dtype("<u2"), np.float32),
    *(
        np.arange(3000.0),
        np.zeros((0, 3)),
        np.array(5),
        np.array(["a", "bc"]),
        np.eye(2, dtype="f2"),
    ),
    *(np.array([(1, 2.0)], [("a", "i4"), ("b", "f8")]), np.array([[1], None], object)),
    *(np.ma.masked_array([1, 2], [0, 1]), np.array(["2020", "NaT"], "M8[D]")),
    *(FRAME, FRAME.set_index(["well", "n"]), FRAME.iloc[:0], FRAME["kind"], pd.DataFrame()),
    *(pd.DataFrame(np.eye(2)), pd.DataFrame([[1, 2]], columns=["a", "a"]), FRAME.set_index("when")),
    *(
        pd.Series([1, 2], pd.date_range("2020", periods=2), name=("a", 1)),
        pd.Index(["a"], name="k"),
    ),
    *(pd.Timestamp("2020-01-01 01:00", tz="UTC"), pd.Timedelta(1, "ns"), pd.Interval(0, 1), pd.NA),
    xr.DataArray(np.eye(2), {"x": ["a", "b"], "t": 3}, ("x", "y"), "eye", {"unit": "µV"}),
    xr.Dataset({"a": ("x", [1, 2])}, {"x": ("x", [0.5, 1], {"unit": "s"})}),
    *(np.random.default_rng(3), used(np.random.default_rng(3)), used(np.random.RandomState(1))),
    *(used(random.Random(1)), np.random.Generator(np.random.Philox(1))),
    *(len, str.upper, np.mean, np.add, np.linalg.norm, os.path.basename, pd.DataFrame.mean),
    *(functools.partial(round, ndigits=1), jf.expr("a + 1"), operator.add),
]
# Making these takes code, so they wait for the run.
MADE = [
    re.compile("a+", re.I),
    collections.defaultdict(list, a=[1]),
    list[int] | None,
    {(1, 2): [re.compile("a")]},
    pd.Period("2020-01"),
    np.longdouble(1) / 3,
]


def check(found, value):
    assert type(found) is type(value)
    if isinstance(value, pd.DataFrame):
        pd.testing.assert_frame_equal(found, value, check_index_type=True)
    elif isinstance(value, pd.Series):
        pd.testing.assert_series_equal(found, value, check_index_type=True)
    elif isinstance(value, np.longdouble):  # whose bytes have padding
        assert found == value
    else:
        assert same_value(found, value)


def evaluated(value):
    speller = Speller()
    statement = laid_out(f"value = {speller.text(value)}")
    assert speller.lacking == []
    exec(speller.preamble.text(statement), namespace := {})
    return namespace["value"]


def short(value):
    return value_text(value)[:30].encode("ascii", "replace").decode()


@pytest.mark.parametrize("value", PLAIN, ids=short)
def test_a_plain_value_comes_back_without_any_code_being_run(value, tmp_path):
    check(evaluated(value), value)
    check(read_literal(value_text(value)), value)
    flow = jf.Workflow()
    flow.add(dict, given=value)
    check(jf.load(flow.save(tmp_path / "a.jflow")).graph["dict"].kwargs["given"], value)


@pytest.mark.parametrize("value", MADE, ids=short)
def test_any_other_value_comes_back_when_the_workflow_runs(value, tmp_path):
    check(evaluated(value), value)
    flow = jf.Workflow(cache=False)
    flow.add(dict, given=value)
    check(jf.load(flow.save(tmp_path / "a.jflow"))["dict"].run().values[0]["given"], value)


ATOMS = st.none() | st.booleans() | st.integers() | st.floats() | st.text() | st.binary()
NESTED = st.recursive(
    ATOMS | arrays.arrays(arrays.scalar_dtypes(), arrays.array_shapes(min_dims=0, max_side=3)),
    lambda inner: (
        st.lists(inner) | st.tuples(inner) | st.dictionaries(st.text() | st.integers(), inner)
    ),
    max_leaves=8,
)


@given(NESTED)
def test_any_nesting_of_values_comes_back(value):
    text = value_text(value)
    assert value_text(read_literal(text)) == value_text(evaluated(value)) == text
    assert "nan" in text or same_value(read_literal(text), value)


@pytest.mark.parametrize(
    "text",
    [
        "open('made', 'w')",
        "Path('made').touch()",
        "__import__('os').mkdir('made')",
        "os.mkdir('made')",
        "list(map(os.mkdir, ['made']))",
        "functools.partial(os.mkdir, 'made')()",
        "[os.mkdir(n) for n in ['made']]",
        "np.save('made', 1)",
        "pd.DataFrame({}).to_csv('made')",
        "len.__self__",
        "this.s",
        "list(range(10**12))",
        "np.array(range(10**12))",
        "np.array(['a'], 'U999999999')",
        "np.linspace(0, 1, 10**10)",
        "9**9**9",
        "'a' * 10**10",
        "[" * 5000,
    ],
    ids=lambda text: text[:30],
)
def test_reading_refuses_what_would_run_code_or_fill_memory(text, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(NotLiteral):
        read_literal(text)
    assert os.listdir() == []


def test_a_function_is_imported_from_its_public_module():
    from skimage.filters import gaussian

    speller = Speller()
    assert speller.text([gaussian, random.random]) == "[filters.gaussian, random.random]"
    assert speller.imports == ["import random", "from skimage import filters"]


def test_code_for_a_cell_goes_by_the_names_that_are_there():
    def mine(x):
        return x

    frame = FRAME.copy()
    speller = Speller({"numpy": np, "analyse": mine, "doses": frame, "pair": (pair := (1, 2))})
    assert speller.text([np.mean, mine, frame, pair, Path("a")]) == (
        '[numpy.mean, analyse, doses, (1, 2), Path("a")]'
    )
    assert (speller.imports, speller.definitions) == (["from pathlib import Path"], [])
