"""Finding files by pattern."""

import os
import re
import time

import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st

from jupyflow.data.errors import InputError, NoFilesError
from jupyflow.data.spelling import natural_key
from jupyflow.planning.listing import _naturally_sorted, find_files
from jupyflow.planning.names import NameMatcher
from jupyflow.planning.patterns import parse_pattern

seeded = settings(derandomize=True, deadline=None, max_examples=300)


@pytest.fixture
def root(tmp_path):
    folder = tmp_path / "5% µ [1] {x}"
    folder.mkdir()
    return folder


@pytest.fixture
def keys(root):
    """Make files, given with spaces between them, and give the keys that a pattern finds."""

    def keys(pattern, files="", **options):
        for name in files.split():
            (root / name).parent.mkdir(parents=True, exist_ok=True)
            (root / name).touch()
        paths, found = find_files(pattern, root, **options)
        assert len(paths) == len(found) and all(path.is_absolute() for path in paths)
        assert all(path.exists() for path in paths)
        return {name: found.columns[name].tolist() for name in found.keys}

    return keys


@pytest.mark.parametrize(
    ("pattern", "files", "expected"),
    [
        ("t{t}.tif", "t10.tif t2.TIF t3.png", {"t": [2, 10]}),
        ("{#w}.tif", "01.tif NA.tif 1E3.tif", {"w": ["01", "1E3", "NA"]}),
        ("{n:03d}_{x:.2f}.tif", "01_2.tif", {"n": [1], "x": [2.0]}),
        ("d{d}.tif", "d0.5.tif d0.25.tif d-1.tif", {"d": [-1.0, 0.25, 0.5]}),
        ("{row}{col:d}.tif", "AB12.tif", {"row": ["AB"], "col": [12]}),
        ("{r:02d}{c:02d}.tif", "0312.tif", {"r": [3], "c": [12]}),
        ("*{n:d}.tif", "img-12.tif", {"n": [12]}),
        ("*{x:f}.tif", "d10.25.tif", {"x": [10.25]}),
        ("{x}_{n:d}.tif", "a_b_1.tif", {"x": ["a_b"], "n": [1]}),
        ("*_{w}_s{s}_*.tif", "my_run_A1_s2_w_1.tif", {"w": ["A1"], "s": [2]}),
        ("{p}/{p}_{w}.tif", "a_b/a_b_c.tif a_b/x_c.tif", {"p": ["a_b"], "w": ["c"]}),
        ("{p}_{p}.tif", "a_b_a_b.tif a_c.tif", {"p": ["a_b"]}),
        ("{n:d}/s{n}.tif", "1/s001.tif 1/s002.tif", {"n": [1]}),
        ("{w}.tif", "a.tif sub/b.tif", {"w": ["a"]}),
        ("{{a}}[1]%µ{w}.tif", "{a}[1]%µx.tif", {"w": ["x"]}),
        ("é{w}.tif", "e\u0301e\u0301.tif", {"w": ["é"]}),
        ("in/**/*.tif", "in/b.1.tif in/a/b/c.tif", {"name": ["a/b/c", "b.1"]}),
        ("**.tif", "a.tif b/c.tif", {"name": ["a", "b/c"]}),
        ("**/x/**/*.tif", "x/x/a.tif", {"name": ["x/x/a"]}),
        ("in/a.tif", "in/a.TIF in/b.tif", {}),
        ("*.zarr", "a.zarr/0 b.zarr/0", {"name": ["a", "b"]}),
        ("{p}/", "run.1/a b.txt", {"p": ["run.1"]}),
        ("*.tif", "a.tif old.tif/x", {"name": ["a"]}),
        (".{w}.tif", ".a.tif", {"w": ["a"]}),
    ],
)
def test_names_give_typed_keys_in_natural_order(keys, pattern, files, expected):
    assert repr(keys(pattern, files)) == repr(expected)


def test_stray_files_are_not_rows(keys):
    strays = ".DS_Store ._a.tif ~$map.xlsx Thumbs.db .ipynb_checkpoints/a.tif __MACOSX/a.tif"
    assert keys("**", f"a.tif {strays}") == {"name": ["a"]}


def test_a_name_that_splits_two_ways_is_read_from_the_left_with_a_warning(keys):
    with pytest.warns(UserWarning, match="#x=a  #y=b_c"):
        assert keys("{x}_{y}.tif", "a_b_c.tif") == {"x": ["a"], "y": ["b_c"]}


@pytest.mark.parametrize("ignore", ["old", "old/", "old/*", "**/b.tif", ["x", "b.*"], "in/old/**"])
def test_ignore_covers_names_folders_and_paths(keys, ignore):
    assert keys("in/**/{w}.tif", "in/a.tif in/old/b.tif", ignore=ignore) == {"w": ["a"]}


@pytest.mark.parametrize(
    ("odd", "cause"),
    [
        ("p1/S2.tif", "only in case"),
        ("P2/s3.tif", "only in case"),
        ("p1/sx.tif", "'x', which is not a whole number"),
    ],
)
def test_a_near_miss_is_an_error_unless_ignored(keys, odd, cause):
    with pytest.raises(InputError, match=f"{odd}: .*{cause}"):
        keys("p{p}/s{s:d}.tif", f"p1/s1.tif {odd}")
    assert keys("p{p}/s{s:d}.tif", ignore=odd) == {"p": [1], "s": [1]}


@pytest.mark.parametrize(
    ("pattern", "shown"),
    [
        ("images/*.png", "a.tif"),
        ("*.tif", "images/a.tif"),
        ("imgaes/*.tif", "Did you mean 'images'"),
        ("images", "For the files inside: 'images/*'"),
    ],
)
def test_no_match_shows_what_is_there(keys, pattern, shown):
    with pytest.raises(NoFilesError, match=re.escape(shown)):
        keys(pattern, "images/a.tif")


def test_the_home_folder_is_expanded_and_then_literal(root, monkeypatch):
    (root / "a.tif").touch()
    monkeypatch.setenv("HOME", str(root))
    monkeypatch.setenv("USERPROFILE", str(root))
    assert find_files("~/*.tif")[0] == find_files("a.tif", "~")[0] == [root / "a.tif"]


@pytest.mark.skipif(os.name == "nt", reason="making links needs a privilege on Windows")
def test_links_are_followed_but_not_in_circles(keys, root):
    keys("**", "in/a/x.tif out/y.tif")
    for link, target in {"a/up": "..", "top": "..", "b": "../out", "self": "self"}.items():
        (root / "in" / link).symlink_to(target)
    assert keys("in/**") == {"name": ["a/x", "b/y"]}


def test_only_folders_that_can_match_are_listed(keys, monkeypatch):
    listed, scandir = [], os.scandir
    monkeypatch.setattr(os, "scandir", lambda path: listed.append(path.name) or scandir(path))
    keys("in/p{p}/*.tif", "in/p1/a.tif in/p1/deep/b.tif in/other/c.tif")
    assert listed == ["in", "p1"]


@pytest.mark.parametrize(
    "pattern", ["{a}_{b}_{c}_{d}_{e}_{f}_{g}x", "*_*_*_*_*_*_{a}x", "{a}_{b}_{c}_{a}_{b}_{c}x"]
)
def test_a_name_full_of_separators_is_refused_quickly(pattern):
    start = time.process_time()
    assert NameMatcher(parse_pattern(pattern, False), 0).match("_" * 250, ()) is None
    assert time.process_time() - start < 2


@seeded
@given(st.lists(st.sampled_from(["*", "{}", "_", "a"]), min_size=1, max_size=7), st.data())
def test_matching_agrees_with_a_backtracking_expression(tokens, data):
    assume(not re.search(r"\*\*|\*\{|\}\*", "".join(tokens)))
    text = "".join(f"{{f{i}}}" if token == "{}" else token for i, token in enumerate(tokens))
    name = data.draw(st.text("_ab", min_size=1, max_size=10))
    expected = re.fullmatch("".join(tokens).replace("*", ".*").replace("{}", "(.+?)"), name)
    found = NameMatcher(parse_pattern(text, False), 0).match(name, ())
    assert (found is None) == (expected is None)
    if expected and tokens.count("*") <= 2:
        assert found == expected.groups()


@seeded
@given(st.lists(st.text("ab012_/ ", min_size=1, max_size=6), min_size=1))
def test_order_is_natural_folder_by_folder(paths):
    def slow(path):
        return [natural_key(name)[1] for name in path.split("/")], path

    assert _naturally_sorted(paths) == sorted(paths, key=slow)


def test_a_real_plate_is_listed(shared_data):
    paths, found = find_files("Channel{channel}-*-{Row}-{Column}.tif", shared_data / "bbbc013")
    assert (len(paths), found.row(0)) == (20, {"channel": 1, "Row": "A", "Column": "01"})
