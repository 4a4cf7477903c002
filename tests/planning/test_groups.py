"""Groups, their values, and what happens where they meet."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import jupyflow as jf
from jupyflow.data.column import Column
from jupyflow.data.spelling import meaning, natural_key


@pytest.fixture
def flow():
    return jf.Workflow(cache=False)


def sites_of(flow, *labels):
    """Make a row for each label: a letter for the well, then the site."""
    return flow.table([{"#well": s[0], "#site": int(s[1:]), "value": s} for s in labels])


def zipped(a, b):
    return [f"{x}+{y}" for x, y in zip(a, b, strict=True)]


def test_groups_and_their_members_are_in_natural_order(flow):
    rows = [("t10", 10), ("t2", 10), (None, 1), ("t2", 9), ("t10", 2)]
    table = flow.table([{"#t": t, "#z": z, "value": z} for t, z in rows]).group(by="t").run()
    assert [(r.annotations["t"], list(r.value)) for r in table] == [
        ("t2", [9, 10]),
        ("t10", [2, 10]),
        (None, [1]),
    ]


def test_only_annotations_constant_in_every_group_stay(flow):
    sites = sites_of(flow, "A1", "A2", "B1").annotate(day=1, depth=jf.expr("site * 2"))
    wells = sites.group(over="site")
    assert wells.run()[1].annotations == {"well": "B", "day": 1}
    with pytest.raises(jf.MatchError, match=r"(?s)'depth'.*'group' merged rows over it"):
        wells.where(depth=2).run()
    with pytest.raises(jf.MatchError, match="only merge over keys"):
        sites.group(over="depth").run()


def test_a_group_pools_a_sweep_only_when_told_to(flow):
    powers = flow.values([2, 3]).then(pow, exp=jf.sweep(1, 2))
    assert powers.group().then(sum).run().values == [5, 13]
    assert powers.group(over="exp").then(sum).run().values == [6, 12]


def test_a_row_with_no_pieces_left_is_an_empty_group(flow):
    cells = flow.values({"A": [1, 0], "B": [], "C": [0]}, key="well").split("cell")
    assert cells.filter(bool).group(by="well").then(len).run().values == [1, 0, 0]
    assert cells.where("cell > 0").group(over="cell").then(len).run().values == [1, 0, 0]


def test_head_ends_at_the_same_row_however_much_has_been_split(flow):
    cells = flow.values({"A": [], "B": [1, 2], "C": [3]}, key="well").split("cell")
    counts = cells.head(1).group(by="well").then(len)
    assert counts.run().values == flow.run(counts, cells)["len"].values == [0, 1]


def test_a_group_that_the_user_emptied_is_a_removed_row(flow):
    wells = sites_of(flow, "A1", "B1").filter(lambda s: s < "B").group(by="well").then(len)
    names = flow.values({"A": 5, "B": 6}, key="well")
    assert names.then(max, wells).run().values == [5]


def test_groups_that_meet_lose_the_same_members(flow):
    images = sites_of(flow, "A2", "A1", "A3")
    labels = sites_of(flow, "A3", "A2", "A1").filter(lambda s: s != "A2")
    out = images.group(by="well").then(zipped, labels.group(by="well"))
    assert out.run().values == [["A1+A1", "A3+A3"]]


def test_a_member_with_no_partner_is_named(flow):
    images, labels = sites_of(flow, "A1", "A2"), sites_of(flow, "A1")
    out = images.group(by="well").then(zipped, labels.group(by="well"))
    with pytest.raises(jf.MatchError, match=r"input 'b'.*\n  #well=A  #site=2\n'b' has #site: 1"):
        out.run()
    assert out.match(unmatched="skip").run().values == [["A1+A1"]]


def test_members_are_matched_where_one_side_has_a_group_for_each_channel(flow):
    labels = sites_of(flow, "A1", "A2")
    images = labels.then(lambda s: {"dna": s, "gfp": s}).split("channel")
    images = images.where("site == 2 or channel == 'dna'")
    out = images.group(over="site").then(zipped, labels.group(over="site"))
    assert out.run().values == [["A1+A1", "A2+A2"], ["A2+A2"]]


def test_groups_with_no_member_in_common_stay_whole(flow):
    sites = sites_of(flow, "A1", "A2", "B1")
    wells = sites.group(by="well")

    def sizes(a, b):
        return len(a), len(b)

    crossed = wells.then(sizes, wells).match(cross=True, on=[])
    assert crossed.run().values == [(2, 2), (2, 1), (1, 2), (1, 1)]
    apart = sites.where("well == 'A'").group().then(sizes, sites.where("well == 'B'").group())
    assert apart.run().values == [(2, 1)]


def test_a_partial_group_goes_on_without_its_failed_members(flow):
    inverse = flow.values([1, 0, 2]).then(lambda n: 2 // n)
    assert inverse.group().then(sum).run(errors="keep").values == []
    assert inverse.group(partial=True).then(sum).run(errors="keep").values == [3]


@pytest.mark.parametrize("size", [3, 2000])
@pytest.mark.parametrize("kind", [np.uint8, np.float32, bool])
@pytest.mark.parametrize("func", [np.sum, np.mean, np.max, np.min, np.median, np.std, np.stack])
def test_numpy_takes_a_group_as_it_takes_a_list(flow, func, kind, size):
    arrays = list(np.random.default_rng(0).integers(0, 255, (3, size)).astype(kind))
    rows = flow.values(arrays).group().run("serial").values[0]
    found, wanted = func(rows, axis=0), func(arrays, axis=0)
    assert found.dtype == wanted.dtype
    np.testing.assert_allclose(found, wanted, rtol=1e-6)
    np.testing.assert_array_equal(rows[0], arrays[0])


def test_a_group_is_a_sequence_with_annotations(flow):
    rows = flow.values({"b": 4, "a": 1}, key="well").group().run().values[0]
    assert (rows[-1], rows[:1], 4 in rows) == (4, [1], True)
    assert rows.to_frame().to_dict("list") == {"well": ["a", "b"], "value": [1, 4]}
    assert rows.to_xarray().sel(well="b") == 4
    assert np.sqrt(rows).tolist() == [1, 2]
    assert np.concatenate([rows, rows]).tolist() == [1, 4, 1, 4]
    assert np.average(rows, weights=rows) == 17 / 5
    assert np.where([True, False], rows, 0).tolist() == [1, 0]
    assert np.dot(rows, rows) == 17


def test_a_part_meets_its_whole_and_both_stay_as_they_are():
    flow = jf.Workflow(cache=False)
    cells = flow.values({"A": [1, 5, 9], "B": [2, 8, 3, 1], "C": [1]}, key="well").split("cell")
    positive = cells.filter(lambda area: area > 4).group(by="well")
    share = positive.then(lambda some, every: len(some) / len(every), cells.group(by="well"))
    assert share.run().values == [2 / 3, 1 / 4, 0]


@pytest.mark.parametrize(
    "channel",
    [
        lambda rows, n: rows.where(channel=n).group(by="well"),
        lambda rows, n: rows.where(channel=n).drop("channel").group(by="well"),
        lambda rows, n: rows.group(over="site").where(channel=n),
    ],
)
def test_two_channels_of_one_table_are_still_zipped(channel):
    cells = [(site, n) for site in (1, 2) for n in (1, 2)]
    lines = [{"#well": "A", "#site": s, "#channel": n, "value": 10 * s + n} for s, n in cells]
    rows = jf.Workflow(cache=False).table(lines).filter(lambda value: value != 12)
    zipped = channel(rows, 1).then(lambda a, b: list(zip(a, b, strict=True)), channel(rows, 2))
    assert zipped.run().values == [[(21, 22)]]


@settings(max_examples=100, derandomize=True, deadline=None)
@given(st.lists(st.text("aAß 019.e-\n\0", min_size=1, max_size=4), unique=True))
def test_the_short_cuts_for_plain_words_change_no_meaning_and_no_order(texts):
    column = Column.of(texts)
    assert column.present() == sorted(texts, key=lambda text: (*natural_key(meaning(text)), text))
    assert not column.levels.wordy or texts == [*map(meaning, texts)]
