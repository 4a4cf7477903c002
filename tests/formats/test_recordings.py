"""Streams on disk: what comes back, and what survives a failure, a kill or a cut."""

import dataclasses
import datetime
import enum
import json
import pickle
import struct
import subprocess
import sys
import tracemalloc
import warnings
import zlib
from collections import deque, namedtuple
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from hypothesis import given, settings
from hypothesis import strategies as st

import jupyflow as jf
from jupyflow.formats import json_lines
from jupyflow.formats.values import write_value
from jupyflow.nodes.recordings import replay

FIXTURES = Path(__file__).parent / "fixtures"
BOTH = pytest.mark.parametrize("suffix", [".jsonl", ".jfrec"])
GROWING = pytest.mark.parametrize("suffix", [".jsonl", ".jfrec", ".csv", ".txt"])
pytestmark = pytest.mark.filterwarnings("error::UserWarning")


@dataclasses.dataclass(frozen=True)
class Pet:
    name: str
    legs: int


Point = namedtuple("Point", "x y")
CHUNK = xr.DataArray(
    np.arange(6, dtype="float32").reshape(2, 3),
    {"channel": ["Fz", "Cz"], "time": [0, 0.001, 0.002], "unit": ("channel", ["µV", "µV"])},
    ("channel", "time"),
    name="eeg",
    attrs={"rate": 1000.0, "marker_names": ["S  2"], "gains": np.ones(2)},
)
FRAME = pd.DataFrame({"well": ["01", "NA"], "n": [1, 2]}, index=pd.Index([5, 7], name="id"))
PLAIN = [1, "µ\n", {"a": [0.5, None, True]}, jf.Row({"n": 2}, well="01"), float("inf"), {1: "a"}]
RICH = [
    *(*PLAIN, (1, b"\0"), Pet("Rex", 4), Point(1, 2), CHUNK, CHUNK.to_dataset(), FRAME),
    *(np.arange(6, dtype=">i2").reshape(2, 3).T, np.zeros((0, 3)), np.array(7), np.float32(0.1)),
    np.array([(1, (2.0, 3.0))], [("a", "i1"), ("b", "f8", 2)]),
    np.array(["2020-01-31"], "datetime64[s]"),
]


def assert_same(found, expected):
    if isinstance(expected, xr.DataArray | xr.Dataset):
        xr.testing.assert_identical(found, expected)
    elif isinstance(expected, pd.DataFrame):
        pd.testing.assert_frame_equal(found, expected, check_dtype=False, check_column_type=False)
    elif isinstance(expected, np.ndarray | np.generic):
        np.testing.assert_array_equal(found, expected, strict=True)
    else:
        assert (found, type(found).__name__) == (expected, type(expected).__name__)


def stored(path, items):
    write_value(path, iter(items))
    return path


def failing(items):
    yield from items
    raise ConnectionError("the device is gone")


def replayed(path):
    """Give the items, and whether a cut was reported."""
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        return list(replay(path)), any("is cut off" in str(w.message) for w in caught)


def test_any_items_come_back_now_and_from_version_1(tmp_path):
    for path in (stored(tmp_path / "a.jfrec", RICH), FIXTURES / "version1.jfrec"):
        for found, expected in zip(replay(path), RICH, strict=True):
            assert_same(found, expected)
    assert list(replay(FIXTURES / "version1.jsonl")) == PLAIN


@pytest.mark.parametrize(
    "array",
    [
        CHUNK.isel(channel=0),
        CHUNK.isel(time=[]),
        CHUNK.stack(sample=["channel", "time"]),
        CHUNK.assign_coords(time=("time", np.arange(3, dtype="int16"), {"units": "s"})),
        CHUNK.assign_coords(time=pd.date_range("2020", periods=3), channel=[True, False]),
        CHUNK.drop_vars("channel").assign_coords(grid=(("time", "channel"), np.ones((3, 2)))),
    ],
)
def test_a_replayed_data_array_works_as_the_recorded_one(tmp_path, array):
    for found in replay(stored(tmp_path / "a.jfrec", [array, array])):
        xr.testing.assert_identical(found, array)
        xr.testing.assert_identical(found + array, array + array)
        assert found.xindexes.keys() == array.xindexes.keys()


def test_replayed_items_can_be_changed_and_sent(tmp_path):
    items = [np.zeros(2), Pet("Rex", 4), Point(1, 2)]
    array, *records = replay(stored(tmp_path / "a.jfrec", items))
    array += 1
    pet, point = pickle.loads(pickle.dumps(records))
    assert (pet.legs, point.y, {pet}) == (4, 2, {Pet("Rex", 4)})
    assert pet != Pet("Rex", 3)


names = st.sampled_from(["$type", "$exact", "$value", "$annotations", "a"]) | st.text(max_size=3)
values = st.recursive(
    st.none()
    | st.booleans()
    | st.integers()
    | st.floats(allow_nan=False)
    | st.text(st.characters(exclude_categories=["Cs"]), max_size=4)
    | st.sampled_from(["\udc80", '"$type"', "\u2028", datetime.date(2020, 1, 31), Path("a/b")]),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(names | st.integers(), inner),
    max_leaves=6,
)


@BOTH
@settings(max_examples=60)
@given(items=st.lists(values | st.builds(jf.Row, values, well=st.integers()), max_size=4))
def test_plain_items_come_back_equal(tmp_path, suffix, items):
    assert list(replay(stored(tmp_path / f"a{suffix}", items))) == items
    assert [path.name for path in tmp_path.iterdir()] == [f"a{suffix}"]


def test_json_lines_are_strict_json_for_other_programs(tmp_path):
    items = [Pet("Rex", 4), (np.int8(1), np.float32(0.5), np.True_), float("nan")]
    lines = stored(tmp_path / "a.jsonl", items).read_text().splitlines()
    assert lines[:2] == ['{"name":"Rex","legs":4}', "[1,0.5,true]"]
    json.loads(lines[2], parse_constant=pytest.fail)
    assert np.isnan(list(replay(tmp_path / "a.jsonl"))[2])


@pytest.mark.parametrize("item", [np.ones(2), {"a": CHUNK}, FRAME, b"a", {1: np.ones(2)}])
def test_json_lines_name_the_suffix_for_what_they_cannot_hold(tmp_path, item):
    with pytest.raises(jf.InputError, match=r"a\.jsonl cannot be written: (.|\n)*\.jfrec"):
        stored(tmp_path / "a.jsonl", [1, item])
    assert replayed(tmp_path / "a.jsonl") == ([1], True)


@GROWING
def test_a_failure_before_the_first_item_keeps_the_earlier_file(tmp_path, suffix):
    path = stored(tmp_path / f"a{suffix}", [1, 2])
    before, circle = path.read_bytes(), []
    circle.append(circle)
    for items in (failing([]), [object()], [enum.Enum("Kind", "CAT").CAT], [circle]):
        with pytest.raises((ConnectionError, jf.InputError)):
            stored(path, items)
        assert (list(tmp_path.iterdir()), path.read_bytes()) == ([path], before)


@GROWING
def test_each_item_is_in_the_file_before_the_next_is_asked_for(tmp_path, suffix):
    path, sizes = tmp_path / f"a{suffix}", []

    def items():
        for n in range(3):
            yield n
            sizes.append(path.stat().st_size)

    stored(path, items())
    assert 0 < sizes[0] < sizes[1] < sizes[2]


@BOTH
def test_a_failed_recording_replays_with_a_warning_until_it_is_replaced(tmp_path, suffix):
    path = tmp_path / f"a{suffix}"
    for replacement in (iter([3]), [3]):
        with pytest.raises(ConnectionError):
            stored(path, failing([1, 2]))
        assert replayed(path) == ([1, 2], True)
        write_value(path, replacement)
        assert replayed(path) == ([3], False)


def test_a_killed_recorder_leaves_all_its_items(tmp_path):
    script = """
import os
from pathlib import Path
from jupyflow.formats.values import write_value
def items(then):
    yield from range(5)
    then()
def die():
    os.kill(os.getpid(), 9)
write_value(Path("a.jsonl"), items(lambda: write_value(Path("a.jfrec"), items(die))))
"""
    assert subprocess.run([sys.executable, "-c", script], cwd=tmp_path).returncode
    for name in ("a.jsonl", "a.jfrec"):
        assert replayed(tmp_path / name) == ([0, 1, 2, 3, 4], True)


@BOTH
def test_a_file_cut_at_any_byte_gives_just_its_complete_items(tmp_path, suffix):
    items = [{"µ": [False, None, "a\x01"]}, -123.5e-20, 12345, "text", jf.Row(1, a=2), [1e-07]]
    path, end_mark = tmp_path / f"a{suffix}", 24 if suffix == ".jfrec" else 0
    ends = [size(stored(path, items[: n + 1])) - end_mark for n in range(len(items))]
    whole = path.read_bytes()
    for length in range(1, len(whole)):
        path.write_bytes(whole[:length])
        found, reported = replayed(path)
        complete = sum(end <= length for end in ends)
        if suffix == ".jsonl" and not reported:  # at a line's end, where it is a sound file
            assert found == items[: sum(end <= length + 1 for end in ends)]
            assert length in ends or length + 1 in ends
        else:
            assert (found, reported) == (items[:complete], True)


def size(path):
    return path.stat().st_size


def test_a_changed_byte_never_gives_a_wrong_item(tmp_path):
    items = [1, "two", (3,)]
    path = stored(tmp_path / "a.jfrec", items)
    whole = path.read_bytes()
    for place in range(whole.index(b"\n") + 1, len(whole)):
        path.write_bytes(whole[:place] + bytes([whole[place] ^ 4]) + whole[place + 1 :])
        found = []
        with pytest.raises(jf.InputError, match="is damaged after"):
            found.extend(replay(path))
        assert found == items[: len(found)]
    path.write_bytes(whole[:-30] + bytes(5000))
    assert replayed(path) == (items[:2], True)


@pytest.mark.parametrize(
    "item",
    [
        {"$type": "array", "file": [0, 8], "dtype": "|O", "shape": [1]},
        {"$type": "array", "file": [0, 8], "dtype": "<f8", "shape": [10**12]},
        {"$type": "bytes", "file": "a.jfrec"},
        {"$type": "dataclass", "name": "A", "fields": {"a=open('ran','w')": 1}},
        {"$type": "pickle", "file": [0, 8]},
    ],
)
def test_an_item_that_asks_for_more_than_data_is_refused(tmp_path, monkeypatch, item):
    monkeypatch.chdir(tmp_path)
    text = json.dumps(item).encode()
    head = struct.pack("<dIII", 0, len(text), len(text) + 8, zlib.crc32(text + bytes(8)))
    record = head + struct.pack("<I", zlib.crc32(head)) + text + bytes(8)
    Path("a.jfrec").write_bytes(b'{"format": "jupyflow recording", "version": 1}\n' + record)
    with pytest.raises(jf.InputError, match="damaged after 0 items"):
        list(replay("a.jfrec"))
    assert not Path("ran").exists()


@pytest.mark.parametrize(
    ("name", "contents", "message"),
    [
        ("a.jfrec", b'{"format": "jupyflow recording", "version": 2}\n', "newer jupyflow"),
        ("a.jfrec", b"\x80\x04K\x01.", "is no recording"),
        ("a.csv", b"a\n1\n", r"reads \.jfrec and \.jsonl"),
        ("a.jsonl", b"1\n{oops}\n3\n", "Line 2 of .* is no item"),
        ("a.jsonl", b"1\n{'a': 1}", "Line 2 of .* is no item"),
        ("a.jsonl", b'{"a": 1}\r{"a": 2}\r', "Line 1 of .* Extra data"),
        ("a.jsonl", '"µ"\n'.encode("cp1252"), "not UTF-8"),
        ("a.jsonl", b"[" * 10**5 + b"\n", "nested too deeply"),
        ("a.jsonl", b" " * 10**6, "longer than the limit"),
    ],
    ids=lambda value: str(value)[:12],
)
def test_an_unreadable_file_says_why(tmp_path, monkeypatch, name, contents, message):
    monkeypatch.setattr(json_lines, "LONGEST_LINE", 500_000)
    (tmp_path / name).write_bytes(contents)
    with pytest.raises(jf.InputError, match=message):
        list(replay(tmp_path / name))


def test_json_lines_of_other_programs_replay(tmp_path):
    (tmp_path / "a.JSONL").write_bytes('\ufeff {"$type": "µ"}\r\n\r\n[1]\t\r\n{"a": 2}'.encode())
    assert list(replay(tmp_path / "a.JSONL")) == [{"$type": "µ"}, [1], {"a": 2}]


def test_sheets_and_text_grow_by_each_item(tmp_path):
    items = [
        jf.Row({"name": "=A1", "n": 1}, well="01"),
        {"name": "a,b", "n": float("nan")},
        jf.Row(pd.DataFrame({"n": [2, 3]}), well="B"),
    ]
    text = stored(tmp_path / "a.csv", items).read_text()
    assert text == 'well,name,n\n01,\'=A1,1\n,"a,b",\nB,,2\nB,,3\n'
    assert stored(tmp_path / "a.tsv", [Pet("Rex", 4)]).read_text() == "name\tlegs\nRex\t4\n"
    assert stored(tmp_path / "b.csv", [np.ones(2), (3, 4)]).read_text() == "0,1\n1.0,1.0\n3,4\n"
    assert stored(tmp_path / "a.log", ["a", jf.Row("b\n", n=1), 3]).read_text() == "a\nb\n3\n"
    assert stored(tmp_path / "a.bin", [b"a", b"b"]).read_bytes() == b"ab"
    with pytest.raises(jf.InputError, match="first item, which had no b"):
        stored(tmp_path / "a.csv", [{"a": 1}, {"a": 2, "b": 3}])


@pytest.mark.parametrize("suffix", [".json", ".xlsx", ".parquet", ".npy", ".tif"])
def test_a_format_that_cannot_grow_refuses_a_stream_before_reading_it(tmp_path, suffix):
    with pytest.raises(jf.InputError, match=r"\.collect\(\)"):
        stored(tmp_path / f"a{suffix}", failing([]))


@GROWING
def test_memory_stays_flat(tmp_path, suffix):
    tracemalloc.start()
    try:
        path = stored(tmp_path / f"a{suffix}", (f"{n:05000}x" for n in range(1000)))
        if suffix.startswith(".j"):
            deque(replay(path), maxlen=0)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < 10**6 < size(path) / 4
