"""What matching says and carries over, and the options that change it."""

import pytest

import jupyflow as jf


@pytest.fixture
def flow():
    return jf.Workflow(cache=False)


def wells(flow, *names, **annotations):
    return flow.values({name: name for name in names}, key="well").annotate(**annotations)


def measure(image, mask, extra="unset"):
    return image, mask


def test_a_missing_partner_is_named_with_its_near_miss_and_the_way_out(flow):
    with pytest.raises(jf.MatchError) as caught:
        wells(flow, "B06", "B07").then(measure, mask=wells(flow, "B06", "b07")).run()
    assert str(caught.value).splitlines() == [
        "'measure' has no partner in input 'mask' for 1 of the 2 rows of 'image'.",
        "  #well=B07",
        "'mask' has #well=b07, which differs only in case.",
        'To leave such rows out: .match(unmatched="skip")',
    ]


def test_a_partner_missing_from_one_of_two_swept_inputs_is_reported(flow):
    sizes = jf.sweep(1, 2)
    some, every = (wells(flow, *w).then(lambda w, size: w, size=sizes) for w in ("A", "AB"))
    out = wells(flow, "A", "B").then(measure, some, every)
    with pytest.raises(jf.MatchError, match=r"input 'mask'.*\n  #well=B"):
        out.run()
    assert list(out.match(unmatched="skip").run().unmatched["well"])[:1] == ["B"]


def test_inputs_with_no_key_in_common_multiply_only_when_asked(flow):
    out = wells(flow, "A", "B").then(measure, flow.values([1, 2], key="k"))
    with pytest.raises(jf.MatchError, match=r"(?s)no key in common.*#well.*#k.*cross=True"):
        out.run()
    assert out.match(cross=True).run().values == [("A", 1), ("A", 2), ("B", 1), ("B", 2)]


def test_a_cross_product_renames_the_key_that_it_does_not_compare(flow):
    both = wells(flow, "A", "B")
    table = both.then(measure, both).match(cross=True, on=[]).where("well < mask.well").run()
    assert (table.keys, table.values) == (("well", "mask.well"), [("A", "B")])


def test_two_inputs_agree_on_a_key_that_the_one_between_them_lacks(flow):
    out = flow.add(lambda *all_: all_, wells(flow, *"AB"), flow.add(int), wells(flow, *"BA"))
    assert out.run().values == [("A", 0, "A"), ("B", 0, "B")]


def test_blank_keys_pair_only_with_each_other(flow):
    def sites(*found):
        return flow.table([{"#site": site, "value": str(site)} for site in found])

    assert sites(1, None).then(measure, sites("", 1)).run().values == [("1", "1"), ("None", "")]
    with pytest.raises(jf.MatchError, match=r"#site=\(blank\)"):
        sites(1, None).then(measure, sites(1)).run()
    with pytest.raises(jf.MatchError, match="same keys"):
        sites(None, "").then(measure, sites(None, "")).run()


def test_on_compares_plain_columns_and_refuses_two_partners(flow):
    out = wells(flow, "A", day=1).then(measure, wells(flow, "X", day=1)).match(on="day")
    assert out.run().values == [("A", "X")]
    out.set(mask=wells(flow, "X", "Y", day=1))
    with pytest.raises(jf.MatchError, match=r"(?s)two partners.*#well=X.*#well=Y"):
        out.run()


def test_a_wired_input_is_required_until_it_is_made_optional(flow):
    extra = wells(flow, "A", "C").filter(lambda well: well != "C")
    out = wells(flow, *"ABC").then(lambda image, extra="unset": extra, extra=extra)
    with pytest.raises(jf.MatchError):
        out.run()
    assert out.match(optional=["extra"]).run().values == ["A", None, None]
    with pytest.raises(jf.GraphError, match="Did you mean 'extra'"):
        out.match(optional="extr")


@pytest.mark.parametrize(("conflicts", "kept"), [("first", "x"), ("last", "y"), ("merge", "x, y")])
def test_annotations_that_differ_are_dropped_unless_told_otherwise(flow, conflicts, kept):
    out = wells(flow, "A", by="x").then(measure, wells(flow, "A", by="y", day=2))
    assert out.run()[0].annotations == {"well": "A", "day": 2}
    with pytest.raises(jf.MatchError, match="dropped at 'measure'"):
        out.where(by="x").run()
    assert out.match(conflicts=conflicts).run()[0].annotations["by"] == kept


def test_a_pinned_later_input_goes_with_all_rows(flow):
    frames = flow.values([5, 7, 8], key="t")
    table = frames.then(int.__sub__, frames.where(t=0)).run()
    assert [(row.annotations["t"], row.value) for row in table] == [(0, 0), (1, 2), (2, 3)]


def test_rows_left_out_for_a_reason_are_counted(flow):
    table = wells(flow, *"ABC").then(measure, wells(flow, *"ABC").head(1)).run()
    assert table.notes == ["'measure' left out 2 rows of 'image', whose partner was removed."]


def test_a_row_fails_with_its_partner(flow):
    numbers = flow.values([1, 0, 2])
    table = numbers.then(max, numbers.then(lambda n: 4 // n)).run(errors="keep")
    assert (table.values, table.report["skipped"]["max"]) == ([4, 2], 1)


def test_a_plan_shows_pairs_and_problems_without_calling_a_step(flow, tmp_path):
    marks = wells(flow, "A", "B").then(lambda well: (tmp_path / well).touch())
    plan = marks.then(measure, wells(flow, "A")).plan()
    assert plan.steps["measure"] == 1
    assert plan.pairs("measure").to_dict("records") == [{"image": "#well=A", "mask": "#well=A"}]
    assert "#well=B" in plan.problems[0]
    assert "#well=B" in repr(plan)
    assert "#well=B" in plan._repr_html_()
    assert list(tmp_path.iterdir()) == []


def test_a_plan_counts_only_what_it_can_know(flow):
    steps = flow.values(range(9)).then(abs).head(4).then(range).split("k").then(str).plan().steps
    assert (steps["abs"], steps["split"], steps["str"]) == (4, 4, None)


def test_a_well_that_lacks_the_pinned_channel_is_still_missing(flow):
    def pinned(*rows):
        lines = [{"#well": well, "#channel": channel, "value": well} for well, channel in rows]
        return flow.table(lines).where(channel=1)

    with pytest.raises(jf.MatchError, match="#well=B"):
        wells(flow, "A", "B").then(measure, pinned(("A", 1), ("B", 2))).run()
    masks = pinned(("A", 1), ("A", 2), ("B", 1))
    assert len(wells(flow, "A", "B").then(measure, masks).run()) == 2


def test_a_plate_whose_controls_were_removed_is_an_error(flow):
    images = flow.table([{"#plate": plate, "#well": "A1", "value": 1} for plate in "PQ"])
    controls = flow.values({"P": 1, "Q": 0}, key="plate").filter(bool)
    with pytest.raises(jf.MatchError, match="#plate=Q"):
        images.then(measure, controls).run()


def test_labels_of_concat_may_repeat_but_not_outnumber_the_inputs(uncached):
    a, b = uncached.values({"A": 1}), uncached.values({"B": 2})
    table = uncached.concat(a, b, labels=["drug", "drug"]).group(by="source").then(sum).run()
    assert table.values == [3]
    with pytest.raises(jf.MatchError, match="a label of its own"):
        uncached.concat(a, a, labels=["drug", "drug"]).run()
    with pytest.raises(jf.GraphError, match="3 labels for 2 inputs"):
        uncached.concat(a, b, labels=[1, 2, 3]).run()
