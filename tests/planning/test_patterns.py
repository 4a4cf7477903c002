"""Checking patterns, and filling them from annotations."""

from pathlib import Path, PureWindowsPath
from urllib.parse import unquote

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from jupyflow.data.annotations import Annotations
from jupyflow.data.column import Column
from jupyflow.data.errors import InputError, UnknownNameError
from jupyflow.planning.patterns import check_pattern, fill_paths

PIECES = st.sampled_from([*"./\\:%2F \0*\nCµ", "con", "NUL", "~$"])


def rows(*values):
    return Annotations(len(values), {"a": Column.of(values)}, ("a",))


def test_fields_are_named_once_and_without_their_mark():
    pattern = Path("{plate}/{{x}}/{#plate}_{site:03d}.tif")
    assert check_pattern(pattern, writing=True) == ("plate", "site")


@pytest.mark.parametrize(
    ("pattern", "writing", "message"),
    [
        ("", False, "names no file"),
        ("{well.tif", False, "no partner"),
        ("{a/b}.tif", True, "no partner"),
        ("{}.tif", False, "no name"),
        ("{a:x}.tif", False, "type is unknown"),
        ("*.{tif,png}", False, "do not list choices"),
        ("a**b", False, "inside a name"),
        ("*/../a", False, "after a field or wildcard"),
        ("{a:d}{b:d}", False, "number of digits"),
        ("{a}*.tif", False, "text between them"),
        ("*.tif", True, "cannot be filled"),
        ("out/", True, "names a folder"),
        ("{a:q}.tif", True, "format is not"),
        (["a", "b"], False, "not a list"),
    ],
)
def test_a_malformed_pattern_says_what_is_wrong(pattern, writing, message):
    with pytest.raises(InputError, match=message):
        check_pattern(pattern, writing)


@pytest.mark.parametrize(
    ("field", "value", "name"),
    [
        ("{a}", "01", "01"),
        ("{a}", "5% µ [1]", "5% µ [1]"),
        ("{a:03d}", "01", "001"),
        ("{a:03d}", 2.0, "002"),
        ("{a:.2f}", 1, "1.00"),
        ("{a:_>3}", "01", "_01"),
        ("{a:03d}", None, "(blank)"),
        ("{a}", "(blank)", "%28blank)"),
        ("{a}.tif", "con", "%63on.tif"),
        ("{{{a}}}", True, "{True}"),
    ],
)
def test_a_field_is_filled_as_typed_or_as_its_format_says(tmp_path, field, value, name):
    assert fill_paths(f"out/{field}", tmp_path / "{x}", rows(value)) == [
        tmp_path / "{x}" / "out" / name
    ]


@pytest.mark.parametrize("value", ["A01", 0.5])
def test_a_format_that_does_not_fit_names_the_row(value):
    with pytest.raises(InputError, match=f"#a={value}"):
        fill_paths("{a:03d}", None, rows(1, value))


def test_a_field_that_the_rows_lack_lists_their_annotations():
    with pytest.raises(UnknownNameError, match="They have: #a"):
        fill_paths("{b}.tif", None, rows(1))


@settings(derandomize=True, deadline=None, max_examples=300)
@given(st.lists(PIECES, min_size=1).map("".join))
def test_an_annotation_stays_one_name_and_can_be_recovered(value):
    [path] = fill_paths("{a}/{a}", None, rows(value))
    assert path.parent.parent == Path.cwd()
    assert unquote(path.name) == value
    assert PureWindowsPath(path.name).parts == (path.name,)
    assert path.name.isprintable() and path.name == path.name.strip(".").rstrip()
    assert path.name.partition(".")[0].rstrip().lower() not in ("con", "nul")
