"""Groups that meet in a step are matched member by member, whatever was done to them before."""

import pytest

import jupyflow as jf


def sites_of(flow, labels):
    """Make a row for each label: a letter for the well, then the site."""
    return flow.table([{"#well": s[0], "#site": int(s[1:]), "value": s} for s in labels.split()])


def zipped(*groups):
    return ["+".join(members) for members in zip(*groups, strict=True)]


def sizes(*groups):
    return tuple(map(len, groups))


def by_well(rows):
    return rows.group(by="well")


def pinned(rows):
    return by_well(rows).where(well="A")


def listed(rows):
    return by_well(rows).where(well=["A"])


def by_well_and_dose(rows):
    return rows.annotate(dose=jf.expr("well.lower()")).group(by=["well", "dose"])


def keyed_later(rows):
    return by_well(rows).annotate(day=1).key("day")


def in_two_parts(rows):
    return rows.flow.concat(*(by_well(rows.where(well=[well])) for well in "AB"))


WAYS = [
    (by_well, by_well),
    (pinned, by_well),
    (pinned, pinned),
    (listed, by_well),
    (by_well_and_dose, by_well),
    (by_well, by_well_and_dose),
    (keyed_later, by_well),
    (in_two_parts, by_well),
    (in_two_parts, in_two_parts),
]


@pytest.mark.parametrize(("ours", "theirs"), WAYS)
def test_a_well_with_no_site_in_common_is_an_error_where_others_have_some(uncached, ours, theirs):
    images, labels = sites_of(uncached, "A1 A2 B1"), sites_of(uncached, "A3 A4 B1")
    with pytest.raises(jf.MatchError, match="no partner"):
        ours(images).then(zipped, theirs(labels)).run()


@pytest.mark.parametrize(("ours", "theirs"), WAYS)
def test_a_removed_member_is_left_out_of_the_other_group(uncached, ours, theirs):
    images = sites_of(uncached, "A1 A2 A3 B1").filter(lambda s: s != "A1")
    labels = sites_of(uncached, "A1 A2 A3 B1").filter(lambda s: s != "A3")
    assert ours(images).then(zipped, theirs(labels)).run().values[0] == ["A2+A2"]


def test_it_is_an_error_too_where_only_that_well_is_asked_for(uncached):
    wells = [{"A": {1: 0}, "B": {1: 0}}, {"A": {2: 0}, "B": {1: 0}}]
    images, labels = (by_well(uncached.values(some, key="well").split("site")) for some in wells)
    with pytest.raises(jf.MatchError, match="no partner"):
        images.then(sizes, labels).where(well="A").run()


@pytest.mark.parametrize("place", range(3))
def test_two_inputs_are_matched_while_a_third_with_other_members_stays_whole(uncached, place):
    images = sites_of(uncached, "A1 A2")
    labels = sites_of(uncached, "A1 A2").where("site == 2")
    inputs, wanted = [images, labels], [1, 1]
    inputs.insert(place, sites_of(uncached, "A7 A8 A9"))
    wanted.insert(place, 3)
    assert uncached.add(sizes, *map(by_well, inputs)).run().values == [tuple(wanted)]


@pytest.mark.parametrize(
    "pick",
    [
        lambda rows, kind: rows.where(kind=kind).group(by="well"),
        lambda rows, kind: rows.group(by=["well", "kind"]).where(kind=kind),
        lambda rows, kind: rows.group(by=["well", "kind"]).where(kind=kind).drop("kind"),
    ],
)
def test_treated_and_controls_stay_whole_though_they_swap_places_between_groups(uncached, pick):
    rows = sites_of(uncached, "A1 A2 A3 B1 B2 B3")
    rows = rows.annotate(kind=jf.expr("'control' if (well == 'A') == (site == 1) else 'treated'"))
    treated, controls = pick(rows.then(str), "treated"), pick(rows.then(repr), "control")
    assert treated.then(sizes, controls).run().values == [(2, 1), (1, 2)]


def test_groups_stay_whole_beside_a_larger_one_that_holds_them(uncached):
    rows = sites_of(uncached, "A1 A2 A3").annotate(edge=jf.expr("site == 1"))
    out = rows.then(str).group(by=["well", "edge"]).then(sizes, by_well(rows))
    assert out.run().values == [(2, 3), (1, 3)]


def test_parts_and_their_wholes_stay_as_they_are_through_concat(uncached):
    wells = [sites_of(uncached, "A1 A2"), sites_of(uncached, "B1 B2 B3")]
    parts = uncached.concat([by_well(rows.where("site > 1")) for rows in wells])
    wholes = uncached.concat([by_well(rows) for rows in wells])
    assert parts.then(sizes, wholes).run().values == [(1, 2), (2, 3)]


def test_a_part_is_still_one_after_a_plain_annotation_was_dropped(uncached):
    cells = sites_of(uncached, "A1 A2 A3").annotate(large=jf.expr("site > 1"))
    part = by_well(cells.where(large=True).drop("large"))
    assert part.then(sizes, by_well(cells)).run().values == [(2, 3)]


def test_two_inputs_are_matched_in_a_step_that_lacks_an_optional_third(uncached):
    def pairs(images, labels, masks):
        return zipped(images, labels)

    images = sites_of(uncached, "A1 B1 B2")
    labels = sites_of(uncached, "A1 B1 B2").filter(lambda s: s != "B1")
    out = uncached.add(pairs, *map(by_well, (images, labels, sites_of(uncached, "A1"))))
    assert out.match(optional=["masks"]).run().values == [["A1+A1"], ["B2+B2"]]
