"""Digests of values: what must differ, what must not, and what cannot be vouched for."""

import collections
import copy
import csv
import dataclasses
import datetime
import decimal
import enum
import functools
import io
import itertools
import logging
import os
import queue
import random
import re
import sqlite3
import subprocess
import sys
import threading
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import scipy.sparse
import scipy.special
import xarray as xr
import zarr
from hypothesis import given, settings
from hypothesis import strategies as st
from matplotlib.figure import Figure
from sklearn.ensemble import RandomForestClassifier
from sklearn.neighbors import KNeighborsClassifier

from jupyflow.cache.digests import Undigestable, digest, state_digest


@dataclasses.dataclass
class Point:
    x: object
    tags: frozenset = frozenset("abc")

    @functools.cached_property
    def double(self):
        return 2 * self.x


class Colour(enum.Enum):
    RED = 1
    BLUE = 2


Pair = collections.namedtuple("Pair", "a b")
GRID = np.arange(6).reshape(2, 3)


def with_attrs(frame):
    frame.attrs["unit"] = "µm"
    return frame


def plot(values):
    figure = Figure()
    figure.subplots().plot(values)
    return figure


def fitted(model):
    return model.fit(np.arange(40.0).reshape(20, 2), np.arange(20) % 2)


def distinct_values():
    frame = functools.partial(pd.DataFrame, {"a": [1, 2]})
    return [
        *(1, 1.0, True, "1", b"1", 1 + 0j, None, 0.0, -0.0, 10**5000, "\ud800", bytearray(b"1")),
        *(np.int64(1), np.int32(1), np.float64(1), np.array(1), np.str_("1"), decimal.Decimal(1)),
        *([1], (1,), {1}, frozenset({1}), [[1]], [1, 2], Pair(1, 2), (1, 2), ["ab"], ["a", "b"]),
        *({"a": 1, "b": 2}, {"b": 2, "a": 1}, collections.OrderedDict(a=1, b=2), range(2), ...),
        *({(1, 2), (3, 4)}, {(1, 4), (3, 2)}, collections.defaultdict(list), {}, [], ()),
        *(GRID, GRID.reshape(3, 2), GRID.view("u8"), GRID.view(">i8"), GRID.astype(object)),
        *(GRID.view("M8[s]"), GRID.view("M8[D]"), GRID.astype("g"), np.empty((0, 2)), np.empty(0)),
        *(np.ma.array(GRID), np.ma.array(GRID, mask=GRID > 2), np.array(["1"], dtype="T")),
        *(np.zeros(2, [("a", "i1"), ("b", "f8")]), np.zeros(2, [("a", "i1"), ("c", "f8")])),
        *(frame(), frame(index=[1, 2]), frame(dtype="Int64"), frame(dtype="int64[pyarrow]")),
        *(frame().rename(columns={"a": "b"}), with_attrs(frame()), frame().rename_axis("i")),
        *(frame()["a"], frame()["a"].rename("b"), pd.Series(["a", None]), pd.Series(["a", "None"])),
        *(pd.Series([0, None], dtype="Int8"), pd.Series([0, 0], dtype="Int8"), pd.NA, pd.NaT),
        *(pd.Categorical(["a", "b"]), pd.Categorical(["a", "b"], categories=["b", "a"])),
        *(pd.date_range("2020", periods=2, tz=zone) for zone in (None, "UTC", "Europe/London")),
        *(pd.MultiIndex.from_tuples([(1, 2)]), pd.interval_range(0, 2), pd.Timestamp("2020")),
        *(xr.DataArray(GRID), xr.DataArray(GRID, dims=("y", "x")), xr.DataArray(GRID, name="a")),
        *(xr.DataArray(GRID, attrs={"a": 1}), xr.Dataset({"a": ("x", [1])})),
        *(xr.Dataset(coords={"a": ("x", [1])}), xr.Dataset(coords={"x": [1]})),
        *(scipy.sparse.csr_array(GRID), scipy.sparse.csc_array(GRID), scipy.sparse.eye_array(2)),
        *(pl.DataFrame({"a": [1]}), pl.DataFrame({"b": [1]}), pl.Series(["a"]), pl.Series(["b"])),
        *(pa.table({"a": [1]}), pa.table({"a": [2]}), pa.array(["a"]).dictionary_encode()),
        *(pa.array(["b"]).dictionary_encode(), Path("1"), Path("2"), Colour.RED, Colour.BLUE),
        *(Point(1), Point(1.0), Point, re.compile("a"), re.compile("a", re.I), np, re),
        *(logging.getLogger("a"), logging.getLogger("b"), datetime.date(2020, 1, 1)),
        *(np.random.default_rng(0), np.random.default_rng(1), random.Random(0), random.Random(1)),
        *(lambda x: x + 1, lambda x: x + 2, np.mean, np.sum, np.add, len, "a".join, "b".join),
        *(scipy.special.erf, scipy.special.erfc, str.upper, str.lower, list[int], int | None),
        *(functools.partial(max, 1), functools.partial(max, 2), plot([1, 2]), plot([1, 3])),
        *(fitted(RandomForestClassifier(2, random_state=seed)) for seed in (0, 1)),
    ]


def test_values_that_a_step_could_tell_apart_differ():
    seen = {}
    for value in distinct_values():
        assert seen.setdefault(digest(value), value) is value
    assert {len(each) for each in seen} == {16}


def test_another_process_with_another_hash_seed_gives_the_same_digests():
    script = (
        "import runpy, sys; space = runpy.run_path(sys.argv[1], run_name=sys.argv[2])\n"
        "for value in space['distinct_values'](): print(space['digest'](value).hex())"
    )
    command = [sys.executable, "-c", script, __file__, __name__]
    environment = os.environ | {"PYTHONHASHSEED": "7"}
    there = subprocess.check_output(command, env=environment, text=True).split()
    values = distinct_values()
    assert [v for v, other in zip(values, there, strict=True) if digest(v).hex() != other] == []


def test_layout_in_memory_does_not_count():
    large = np.arange(1_200_000.0).reshape(1000, -1)
    assert digest(np.asfortranarray(large)) == digest(large)
    assert digest(GRID[:, ::-2]) == digest(GRID[:, ::-2].copy())
    assert digest(pd.DataFrame(GRID)) == digest(pd.concat(map(pd.Series, GRID.T), axis=1))
    assert digest(pa.chunked_array([[1], [2]])) == digest(pa.chunked_array([[0, 1, 2]])[1:])
    assert digest(pl.concat([pl.Series([1]), pl.Series([2])])) == digest(pl.Series([1, 2]))


@pytest.mark.parametrize("kind", ["string[pyarrow]", pd.ArrowDtype(pa.string())])
def test_a_column_of_texts_counts_cell_by_cell_and_tells_its_paths(kind):
    columns = ["a", "b", "a"], ["a", "b", "b"], ["b", "a", "b"], ["a", None, "a"], ["a", "", "a"]
    paths = []
    assert len({digest(pd.Series(cells * 200, dtype=kind), paths) for cells in columns}) == 5
    assert {"a", "b"} <= set(paths)
    joined = pd.concat([pd.Series(["x", *columns[0]], dtype=kind)[1:]] * 200)
    assert digest(joined.array) == digest(pd.array(columns[0] * 200, dtype=kind))


def test_a_list_of_dicts_tells_its_paths():
    digest([{"file": "a.tif"}, {"file": "b.tif", "n": 1}], paths := [])
    assert {"a.tif", "b.tif"} <= set(paths)


VALUES = st.recursive(
    st.sampled_from([None, 0, 1, 1.0, True, "1", "", "ab", b"1"]),
    lambda inner: (
        st.lists(inner, max_size=3)
        | st.lists(inner, max_size=3).map(tuple)
        | st.dictionaries(st.sampled_from(["a", "b", 1]), inner, max_size=3)
        | st.builds(Point, inner, st.just(None))
    ),
    max_leaves=6,
)


@settings(derandomize=True, max_examples=150, deadline=None)
@given(st.lists(VALUES, min_size=2, max_size=8))
def test_digests_are_equal_exactly_when_reprs_are(values):
    memo = {}
    pairs = {(repr(value), digest(value, memo=memo)) for value in values}
    assert len(pairs) == len(dict(pairs)) == len({each for _, each in pairs})


@settings(derandomize=True, max_examples=60, deadline=None)
@given(VALUES)
def test_sharing_and_interning_do_not_count(value):
    assert digest([value, value]) == digest([copy.deepcopy(value), copy.deepcopy(value)])
    assert digest(["ab", "ab", value]) == digest(["ab", "".join("ab"), value])


def test_the_order_in_which_a_set_was_filled_does_not_count():
    assert list({0, 8}) != list({8, 0})
    assert digest({0, 8}) == digest({8, 0})
    assert digest({0, 8, (1,)}) == digest({(1,), 8, 0})


def test_cycles_count_by_their_shape():
    def loop(to_outer):
        outer = [[]]
        outer[0].append(outer if to_outer else outer[0])
        return outer

    assert digest(loop(True)) == digest(loop(True)) != digest(loop(False))


def test_deep_and_much_shared_values_are_digested():
    def tower(bottom):
        return functools.reduce(lambda below, _: [below, below], range(20_000), bottom)

    assert digest(tower(1)) == digest(tower(1)) != digest(tower(2))


def test_an_instance_differs_when_a_method_of_its_class_does():
    def instance(result):
        space = {"__name__": "__main__"}
        exec(f"class Model:\n def predict(self): return {result}", space)
        return space["Model"]()

    assert digest(instance(1)) == digest(instance(1)) != digest(instance(2))


def test_a_memo_holds_the_code_of_a_class_but_not_the_data_of_its_instances(monkeypatch):
    memo = {}
    before = digest(Point(1), memo=memo)
    assert before == digest(Point(1)) != digest(Point(2), memo=memo)
    monkeypatch.setattr(Point, "unit", "µm", raising=False)
    assert digest(Point(1), memo=memo) == before != digest(Point(1))


def test_a_class_can_speak_for_its_instances():
    class Device:
        def __init__(self, serial):
            self.serial, self.lock = serial, threading.Lock()

        def __jupyflow_digest__(self):
            return self.serial

    assert digest([Device(b"a")]) == digest([Device(b"a")]) != digest([Device(b"b")])


def test_paths_are_collected_from_any_depth():
    paths = []
    frame = pd.DataFrame({"file": ["e.tif"]})
    digest([Path("a"), {"k": "b.tif"}, Point("c.tif"), lambda: "d.tif", frame, "x\ny"], paths)
    digest("f.tif", paths)
    digest({"k": "g.tif"}, paths)
    assert {Path("a"), "b.tif", "c.tif", "d.tif", "e.tif", "f.tif", "g.tif"} <= set(paths)
    assert "x\ny" not in paths


def reason(value):
    with pytest.raises(Undigestable) as caught:
        digest({"nested": [value]})
    return caught.value.reason


def test_what_has_no_value_to_go_by_is_refused_in_plain_words(tmp_path):
    assert reason(threading.Lock()) == "a lock"
    assert reason(x for x in "a") == "a generator"
    assert "reads the clock" in reason(lambda: datetime.datetime.now())
    connection = sqlite3.connect(":memory:")
    assert reason(connection) == "a connection"
    connection.close()
    with open(tmp_path / "a", "w") as file:
        assert reason(file) == "an open file"


def test_lazy_arrays_are_refused_and_not_loaded(tmp_path):
    h5py = pytest.importorskip("h5py")
    data = xr.Dataset({"a": ("x", [1, 2])})
    data.to_netcdf(tmp_path / "a.nc", engine="h5netcdf")
    np.save(tmp_path / "a.npy", GRID)
    mapped = np.load(tmp_path / "a.npy", mmap_mode="r")
    with xr.open_dataset(tmp_path / "a.nc", engine="h5netcdf") as lazy:
        with h5py.File(tmp_path / "a.nc") as file:
            for value in (lazy, data.chunk(), file["a"], zarr.zeros(2), mapped, pl.LazyFrame()):
                assert "only points at data" in reason(value)
        assert not lazy["a"].variable._in_memory
        before = state_digest(lazy)
        assert lazy["a"].values.sum() == 3
        assert state_digest(lazy) == before
    assert digest(mapped + 1) == digest(GRID + 1)


class Tally:
    __slots__ = ("lock", "n")

    def __init__(self):
        self.lock, self.n = threading.Lock(), 0

    def __getstate__(self):
        return None


def forever():
    while True:
        yield from range(5)


@pytest.mark.parametrize(
    ("make", "change"),
    [
        (list, lambda x: x.append(1)),
        (list, lambda x: x.append(threading.Lock())),
        (collections.Counter, lambda x: x.update("a")),
        (lambda: collections.defaultdict(list), lambda x: x[len(x)]),
        (lambda: {"a": np.zeros(3)}, lambda x: np.add(x["a"], 1, out=x["a"])),
        (lambda: pd.DataFrame({"a": [1]}), lambda x: x.insert(0, str(x.size), 1)),
        (lambda: Point(1), lambda x: setattr(x, "x", x.x + 1)),
        (Tally, lambda x: setattr(x, "n", x.n + 1)),
        (lambda: [].append, lambda x: x(1)),
        (itertools.count, next),
        (lambda: itertools.cycle("abc"), next),
        (lambda: iter([1, 1, 1]), next),
        (lambda: (x for x in [1, 1, 1]), next),
        (forever, next),
        (queue.Queue, lambda x: x.put(1)),
        (queue.SimpleQueue, lambda x: x.put(1)),
        (io.StringIO, lambda x: x.write("a")),
        (lambda: csv.writer(io.StringIO()), lambda x: x.writerow("a")),
        (np.random.default_rng, lambda x: x.random()),
        (np.random.RandomState, lambda x: x.rand()),
        (random.Random, lambda x: x.random()),
        (lambda: plot([1]).axes[0], lambda x: x.plot([1])),
    ],
)
def test_each_change_to_a_variable_is_noticed(make, change):
    value = make()
    for _ in range(2):
        before = state_digest(value)
        assert state_digest(value) == before
        change(value)
        assert state_digest(value) != before


def test_a_write_to_an_open_file_is_noticed(tmp_path):
    with open(tmp_path / "log", "w") as file:
        before = state_digest(file)
        file.write("a")
        assert state_digest(file) != before


@pytest.mark.parametrize(
    ("make", "use"),
    [
        (lambda: logging.getLogger("quiet"), lambda x: x.info("a")),
        (lambda: functools.cache(lambda n: n), lambda x: x(1)),
        (lambda: np.vectorize(lambda n: n, otypes="f"), lambda x: x([1])),
        (lambda: Point(1), lambda x: x.double),
        (lambda: Path("a/b"), lambda x: (hash(x), x.parts)),
        (lambda: np.ma.array([1, 2]), lambda x: x.filled()),
        (lambda: pd.DataFrame({"a": [1], "b": "x"}), lambda x: (x.loc[0], x.groupby("b").sum())),
        (lambda: xr.DataArray([1], {"x": [2]}), lambda x: (x.sel(x=2), x.x, x.to_pandas())),
        (lambda: scipy.sparse.csr_array(([1, 2], [1, 0], [0, 2])), lambda x: x.max()),
        (lambda: fitted(RandomForestClassifier(2)), lambda x: x.predict([[0, 1]])),
        (lambda: fitted(KNeighborsClassifier(2)), lambda x: x.predict([[0, 1]])),
        (threading.Lock, lambda x: (x.acquire(), x.release())),
        (lambda: sys.stdout, lambda x: x.write("a")),
    ],
)
def test_reading_a_variable_is_no_change(make, use):
    value = make()
    before = state_digest(value)
    use(value)
    assert state_digest(value) == before
