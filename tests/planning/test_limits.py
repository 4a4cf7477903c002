"""What would take for ever, or all memory, is refused at once."""

import itertools
import sys
import tracemalloc

import pandas as pd
import pytest

import jupyflow as jf
from jupyflow.formats.python.literals import read_literal
from jupyflow.nodes import table


def three(x, a, b=0, c=0):
    return x


def swept(flow):
    many = [jf.sweep(range(1000)) for _ in range(3)]
    return flow.values([1]).then(three, a=many[0], b=many[1], c=many[2])


def crossed(flow):
    first, second = (flow.values(range(10_000), key=key) for key in "ij")
    return first.then(three, second).match(cross=True)


def swept_in_two_nodes(flow):
    first = flow.values([1]).then(three, a=jf.sweep(range(10_000), name="i"))
    return first.then(three, a=jf.sweep(range(10_000), name="j"))


def swept_in_two_branches(flow):
    first, second = (flow.values([1]).then(three, a=jf.sweep(range(10_000), name=n)) for n in "ij")
    return first.then(three, second)


def crossed_thrice(flow):
    return flow.add(three, *(flow.values(range(5000), key=key) for key in "ijk")).match(cross=True)


def swept_in_an_optional_input(flow):
    some = flow.values([1]).then(three, a=jf.sweep(range(10_000)))
    return flow.values(range(10_000)).then(three, a=some).match(optional=["a"])


def small_groups_against_a_large_one(flow):
    wells = flow.table({"#well": range(10_000), "#site": [0] * 10_000, "value": range(10_000)})
    return wells.group(by="well").then(three, flow.values(range(10_000), key="site").group())


def long_range(flow):
    return flow.values(range(10**10))


@pytest.mark.parametrize(
    "build",
    [
        swept,
        crossed,
        swept_in_two_nodes,
        swept_in_two_branches,
        crossed_thrice,
        swept_in_an_optional_input,
        small_groups_against_a_large_one,
        long_range,
    ],
)
def test_too_many_rows_are_refused_before_memory_is_spent(uncached, build):
    out = build(uncached)
    tracemalloc.start()
    try:
        with pytest.raises(jf.MatchError, match="may have 50,000,000"):
            out.run()
        assert tracemalloc.get_traced_memory()[1] < 20_000_000
    finally:
        tracemalloc.stop()


def test_a_value_with_too_many_pieces_fails_its_step(uncached):
    with pytest.raises(jf.RunError, match="may have 50,000,000"):
        uncached.values([10**10]).then(range).split("piece").run("serial")


def test_an_endless_sweep_is_refused():
    with pytest.raises(jf.GraphError, match="1,000,000 values"):
        jf.sweep(itertools.count())


@pytest.mark.parametrize(
    "text",
    [
        "9 ** 9 ** 9",
        "999999 ** 3999999",
        "[[n] * 99999] * 99999",
        "well.zfill(10 ** 11)",
        "'\\t'.expandtabs(tabsize=2 * 10 ** 9)",
        "n.to_bytes(10 ** 11)",
        "[10 ** 11].sort(key=well.ljust)",
        "well.zfill(99999).join(well.zfill(99999))",
        "well" + ".replace('', '0123456789')" * 11,
        "f'{n:99999999999}'",
        "'%99999999999d' % n",
        "'%*d' % (10 ** 11, n)",
        "[n for n in [99] " + "for n in [n * n] " * 40 + "]",
        "[n for n in [1] " + "for n in [[n, n]] " * 60 + "]",
        "[a in b for b in [[0] * 9999] for a in [1] * 9999]",
        "{}.fromkeys('abcdefghijklmnopqrstuvwxyz', [0] * 99999)",
        "well.zfill(9999).encode('punycode')",
        "n" + "+n" * 800,
    ],
)
def test_an_expression_that_would_take_for_ever_is_refused(uncached, text):
    with pytest.raises(jf.InputError, match=r"too (large|long)"):
        uncached.table([{"#well": "A1", "n": 3}]).where(text).plan()


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ("well" + ".strip()" * 60, "A1"),
        ("round(n, -10 ** 11)", 0),
        ("round(n / 7, 2) + round(2.6)", 3.43),
        ("(n * 3_000_000) ** 0.5", 3000),
        ("'-'.join([well.zfill(3), f'{n:02d}', '%.1f' % n]).replace('-', '__')", "0A1__03__3.0"),
    ],
)
def test_others_that_look_so_are_worked_out(uncached, text, value):
    rows = uncached.table([{"#well": "A1", "n": 3}]).annotate(made=jf.expr(text))
    assert rows.run()[0].annotations["made"] == value


@pytest.mark.parametrize(
    "text",
    ["well" + ".replace('', '0123456789')" * 11, "well.replace('(A+)+$', '', -1, True, 0, True)"],
)
def test_an_expression_on_a_frame_cannot_take_for_ever(text):
    with pytest.raises(jf.InputError, match=r"could grow|two texts"):
        table.compute(pd.DataFrame({"well": ["A" * 50 + "1"]}), "made", text)


def test_a_constant_has_a_length():
    assert table.compute(pd.DataFrame({"n": [1]}), "made", "len('abc')")["made"].tolist() == [3]


@pytest.mark.parametrize(
    "text",
    [
        "xr.DataArray(0, [range(99999), range(99999)])",
        "xr.DataArray(0, range(999999))",
        "pd.DataFrame(0, range(99999), columns=range(99999))",
    ],
)
def test_a_short_literal_cannot_make_a_huge_array(text):
    with pytest.raises(jf.InputError, match="elements"):
        read_literal(text)


@pytest.mark.skipif(sys.platform == "win32", reason="names there may hold any character")
def test_a_pattern_that_no_file_can_have_is_refused(uncached):
    with pytest.raises(jf.InputError, match="no file's name"):
        uncached.files("\ud800/*.tif")


def test_a_field_wider_than_any_name_is_refused(uncached):
    with pytest.raises(jf.InputError, match="wider"):
        uncached.values([1]).write("{index:99999999999d}.txt")


@pytest.mark.parametrize(
    "pattern",
    [
        "*a" * 30 + "b",
        "a".join(f"{{f{n}}}" for n in range(30)) + "b",
        "**/" * 30 + "b",
        "0".join(f"{{f{n}:d}}" for n in range(12)) + "b",
        "".join(f"**/{{f{n}}}/" for n in range(12)) + "b",
    ],
)
def test_no_pattern_takes_for_ever(uncached, tmp_path, pattern):
    (folder := tmp_path.joinpath(*"abcdefghijklmnopqrstuvwxy")).mkdir(parents=True)
    for parent in (tmp_path, folder):
        (parent / ("a" * 100)).touch()
        (parent / ("0" * 100)).touch()
    with pytest.raises(jf.InputError):
        uncached.files(pattern, root=tmp_path).plan()
