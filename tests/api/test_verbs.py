"""The sources, and the verbs that choose, annotate, split and join rows."""

import numpy as np
import pandas as pd
import pytest
import xarray as xr

import jupyflow as jf


@pytest.fixture
def flow():
    return jf.Workflow(cache=False)


@pytest.fixture
def sites(flow):
    wells = [("A1", 0), ("A2", 5), ("A10", 5)]
    return flow.table(
        [
            {"#well": well, "#site": site, "dose": dose, "value": 10 * i + site}
            for i, (well, dose) in enumerate(wells)
            for site in (1, 2)
        ]
    )


def column(table, name):
    return [row.annotations[name] for row in table]


def graded(value):
    return jf.Row(value, grade="high" if value > 10 else "low")


def test_a_table_takes_its_keys_from_keys_or_marks_or_positions(flow):
    lines = [{"well": "A1", "dose": 1}, {"well": "A2", "dose": 1}]
    assert flow.table(lines, keys="#well").run().keys == ("well",)
    assert flow.table(lines).run().keys == ("index",)
    assert flow.table(lines[:1], keys=[]).run().keys == ()
    assert flow.table(lines).run().values == lines
    assert flow.table(pd.DataFrame(lines).astype("category"), value="dose").run().values == [1, 1]


def test_two_rows_with_the_same_keys_are_both_named(flow):
    lines = [{"#well": "A1", "dose": 1}, {"#well": "A1", "dose": 2}]
    with pytest.raises(jf.MatchError, match=r"(?s)'table'.*dose=1.*dose=2.*keys=\[") as caught:
        flow.table(lines).run()
    assert str(caught.value).count("#well=A1") == 2


def test_changing_a_list_afterwards_does_not_change_the_workflow(flow):
    items, chosen, columns = [1, 2, 3], [0], {"value": [7]}
    picked, table = flow.values(items).where(index=chosen), flow.table(columns)
    items[0], chosen[0], columns["value"][0] = 9, 1, 9
    assert (picked.run().values, table.run().values) == ([1], [7])


def test_one_value_pins_a_key_and_a_list_does_not(sites):
    pinned = sites.where(site=2).run()
    assert (pinned.keys, pinned.values, column(pinned, "site")) == (("well",), [2, 12, 22], [2] * 3)
    assert sites.where(**{"#site": [2]}).run().keys == ("well", "site")
    assert sites.where("#site == 1", dose=5).run().values == [11, 21]


def test_where_lists_the_values_that_there_are(sites):
    with pytest.raises(jf.MatchError, match=r"(?s)#well='a2'.*Did you mean 'A2'.*A1, A2, A10"):
        sites.where(well="a2").run()
    with pytest.raises(jf.MatchError, match=r"(?s)'dos'.*#well, #site, dose.*Did you mean 'dose'"):
        sites.where(dos=5).run()


def test_padded_text_counts_as_its_number_unless_the_column_has_both(flow):
    assert flow.values({"01": "a", "02": "b"}).where(index=1).run().values == ["a"]
    both = flow.values({"01": "padded", "1": "plain"})
    assert [both.where(index=i).run().values for i in (1, "01")] == [["plain"], ["padded"]]


@pytest.mark.parametrize("blank", ["", None, float("nan")])
def test_all_blanks_are_one_thing(flow, blank):
    rows = flow.table([{"dose": dose, "value": i} for i, dose in enumerate(["", None, np.nan, 0])])
    assert rows.where(dose=blank).run().values == [0, 1, 2]


@pytest.mark.parametrize(
    ("choose", "steps"),
    [
        (lambda out: out.where(well="A2"), 2),
        (lambda out: out.head(3), 3),
        (lambda out: out.filter(bool).head(2), 2),
        (lambda out: out.then(graded).where(well="A1", grade="low"), 2),
        (lambda out: out.then(range).split().head(2), 2),
        (lambda out: out.group(by="well").where(well="A10"), 2),
        (lambda out: out.top(by="well").where(well="A10"), 2),
        (lambda out: out.top(score="site"), 1),
    ],
)
def test_only_the_steps_that_the_rows_need_run(sites, choose, steps):
    assert choose(sites.then(abs)).run("serial").report["computed"]["abs"] == steps


def test_an_annotation_that_only_unneeded_steps_would_give_is_not_missed(sites):
    high = sites.filter(lambda value: value > 10).then(graded).where("grade == 'high'")
    assert high.where(well="A1").run().values == []


def test_an_annotation_that_no_step_gave_is_missed(sites):
    with pytest.raises(jf.MatchError, match="Did you mean 'grade'"):
        sites.then(graded).where("grad == 'high'").where(well="A1").run()


def test_a_step_adds_plain_annotations_but_overwrites_none(sites):
    table = sites.then(graded).where(grade="high").run()
    assert (table.keys, table.values) == (("well", "site"), [11, 12, 21, 22])
    with pytest.raises(jf.MatchError, match=r"(?s)dose=0.*#well=A2.*drop\('dose'\)"):
        sites.then(lambda value: jf.Row(value, dose=0)).run()


def test_top_gives_the_best_first_in_each_group(sites):
    assert sites.top(2).run().values == [22, 21]
    assert sites.top(by="dose", lowest=True).run().values == [1, 11]
    assert sites.top(score=lambda value: -abs(value - 12)).run().values == [12]
    assert column(sites.then(lambda n: {"area": -n}).top(score="area").run(), "well") == ["A1"]
    assert sites.then(lambda n: jf.Row(n, f1=-n)).top(score="f1").run().values == [1]


def test_top_passes_over_blank_scores_and_prefers_the_earlier_of_equals(flow):
    assert column(flow.values([np.nan, 1, None, 1.0]).top(3).run(), "index") == [1, 3]


def test_top_minds_a_text_score_only_in_rows_that_remain(flow):
    rows = flow.table([{"f1": "n/a", "value": 0}, {"f1": 0.5, "value": 1}])
    assert rows.where("f1 != 'n/a'").top(score="f1").run().values == [1]
    assert rows.filter(bool).top(score="f1").run().values == [1]
    with pytest.raises(jf.MatchError, match=r"(?s)'f1'.*#index=0  f1=n/a.*where"):
        rows.top(score="f1").run()


def test_top_chooses_nothing_in_a_group_where_a_rival_failed(sites):
    table = sites.then(lambda n: 1 / (n - 2)).top(by="well").run(errors="keep")
    assert (column(table, "well"), len(table.errors)) == (["A2", "A10"], 1)


def test_annotate_joins_a_sheet_and_ignores_its_unused_lines(sites, tmp_path):
    (tmp_path / "map.csv").write_text("well,drug\nA1,NA\nA2,01\nA10,1E3\nB1,x\n")
    table = sites.annotate(tmp_path / "map.csv", day=3, twice=jf.expr("dose * 2")).run()
    assert column(table, "drug")[::2] == ["NA", "01", "1E3"]
    assert table[2].annotations == {
        "well": "A2",
        "site": 1,
        "dose": 5,
        "drug": "01",
        "day": 3,
        "twice": 10,
    }


def test_annotate_takes_its_lines_from_the_frames_of_a_node(flow, sites):
    frames = flow.values({1: "x", 2: "y"}, key="site").then(lambda t: pd.DataFrame({"tag": [t]}))
    assert column(sites.annotate(frames).run(), "tag") == ["x", "y"] * 3


@pytest.mark.parametrize(
    ("lines", "message"),
    [
        ([{"well": w, "x": 1} for w in ("A1", "A2", "A1 0")], r"no line.*#well=A10.*in spaces"),
        ([{"well": w, "x": 1} for w in ("A1", "A1", "A2", "A10")], r"2 lines.*#well=A1"),
        ([{"plate": 1}], "no column in common"),
    ],
)
def test_a_row_needs_exactly_one_line(sites, lines, message):
    with pytest.raises(jf.MatchError, match=f"(?s){message}"):
        sites.annotate(lines).run()


def test_a_row_that_a_filter_removes_needs_no_line(sites):
    assert sites.filter(lambda n: n < 5).annotate([{"well": "A1", "x": 1}]).run().values == [1, 2]


def test_overwriting_an_annotation_takes_replace(sites):
    with pytest.raises(jf.MatchError, match="replace=True"):
        sites.annotate(dose=1).run()
    assert column(sites.annotate(dose=jf.expr("dose + 1"), replace=True).run(), "dose")[2] == 6
    with pytest.raises(jf.MatchError, match="same keys"):
        sites.annotate(site=1, replace=True).run()


def test_keys_can_be_exchanged_while_they_tell_rows_apart(sites):
    assert sites.where(site=1).head(2).key("dose").drop("well").run().keys == ("dose",)
    with pytest.raises(jf.MatchError, match=r"(?s)#site=1.*#site=2.*group\(over="):
        sites.drop("site").run()
    assert sites.filter(lambda n: n % 2).drop("site").run().values == [1, 11, 21]


@pytest.mark.parametrize(
    ("value", "labels", "values"),
    [
        ([5, 6], [0, 1], [5, 6]),
        ({"b": 5, "a": 6}, ["b", "a"], [5, 6]),
        (np.array([5, 6]), [0, 1], [5, 6]),
        (pd.DataFrame({"x": [5, 6]}, index=[3, 4]), [3, 4], [{"x": 5}, {"x": 6}]),
        (xr.DataArray([[5, 6]], {"t": ["u", "v"]}, ("x", "t")), ["u", "v"], [5, 6]),
    ],
)
def test_split_gives_a_row_for_each_element(flow, value, labels, values):
    table = flow.values([value]).split("t").run()
    assert (table.keys, column(table, "t"), table.values) == (("index", "t"), labels, values)


def test_split_refuses_a_key_that_is_taken_and_a_value_with_no_elements(flow):
    with pytest.raises(jf.MatchError, match=r"split\(key="):
        flow.values([[1]]).split().run()
    with pytest.raises(jf.RunError, match=r"#index=0.*cannot be split"):
        flow.values(["text"]).split("letter").run()


def test_concat_names_sources_and_unpins_keys_that_differ(flow, sites):
    one, two = sites.where(site=1).named("one"), sites.where(site=2).named("two")
    assert flow.concat([one, two]).run().keys == ("well", "site")
    again = one.then(abs)
    assert column(flow.concat(one, again, key="from").run(), "from") == ["one"] * 3 + ["abs"] * 3
    with pytest.raises(jf.MatchError, match=r"(?s)from 'one'.*from 'abs'.*key='source'"):
        flow.concat(one, again).run()


VERBS = {
    "then": lambda out: out.then(pow, exp=jf.sweep(1, 2), mod=jf.expr("dose + step_seed")),
    "generator": lambda out: out.then(max, np.random.default_rng(0)),
    "row": lambda out: out.then(graded).where("grade == 'low'").group(by="grade"),
    "where": lambda out: out.where("dose > 1", well="A1"),
    "filter": lambda out: out.filter(bool),
    "head": lambda out: out.head(2),
    "top": lambda out: out.top(by="well").top(score="dose"),
    "annotate": lambda out: out.annotate([{"well": "A1", "x": 1}], y=1, z=jf.expr("x + y")),
    "key": lambda out: out.key("dose").drop("site"),
    "group": lambda out: out.group(by="well").group().then(len),
    "split": lambda out: out.split("piece").group(over="piece"),
    "concat": lambda out: out.flow.concat(out, out.then(abs), key="source"),
    "write": lambda out: out.write("{well}_{site}.txt"),
    "match": lambda out: out.then(max, out, out.group(by="well")),
    "cross": lambda out: out.then(max, out).match(cross=True, on=[], conflicts="merge"),
    "zip": lambda out: out.group(by="well").then(zip, out.group(by="well")),
    "sweep": lambda out: out.then(pow, exp=jf.sweep(out)),
}


@pytest.mark.parametrize("verb", VERBS)
@pytest.mark.parametrize("emptied", ["at the source", "by where", "by a filter"])
def test_an_empty_table_is_a_valid_result(flow, sites, verb, emptied):
    empty = {
        "at the source": flow.table(pd.DataFrame(columns=["#well", "#site", "dose", "value"])),
        "by where": sites.where("dose > 100"),
        "by a filter": sites.filter(callable),
    }
    out = VERBS[verb](empty[emptied])
    assert out.plan().problems == []
    table = out.run("serial")
    assert (len(table), len(table.to_frame()), len(table.errors)) == (0, 0, 0)


@pytest.mark.parametrize(
    "call",
    [
        lambda out: out.head(-1),
        lambda out: out.top(1.5),
        lambda out: out.where(bool),
        lambda out: out.where(well=out),
        lambda out: out.where(well=jf.sweep(1, 2)),
        lambda out: out.filter("dose > 1"),
        lambda out: out.annotate(x=[1]),
        lambda out: out.group(by=len),
        lambda out: out.split(None),
        lambda out: out.flow.values("text"),
        lambda out: out.flow.concat(),
        lambda out: out.flow.concat(out, 3),
        lambda out: out.then(max, [out]),
        lambda out: out.then(3),
        lambda out: out.match(cross=True),
        lambda out: out.then(max, jf.Workflow().values([1])),
    ],
)
def test_a_setting_that_cannot_work_fails_at_the_call(sites, call):
    with pytest.raises(jf.GraphError):
        call(sites)


@pytest.mark.parametrize("text", ["index > 1 & index < 4", "index == 0 | index == 1"])
def test_pandas_operators_that_python_would_misread_are_refused(text):
    with pytest.raises(jf.InputError, match="Write `and` and `or`"):
        jf.Workflow().values(range(6)).where(text)


@pytest.mark.parametrize(
    ("text", "kept"),
    [("(index > 1) & (index < 4)", [2, 3]), ("~(index < 4)", [4, 5]), ("(index & 3) == 1", [1, 5])],
)
def test_operators_in_brackets_mean_what_they_do_in_pandas(text, kept):
    assert jf.Workflow().values(range(6)).where(text).run().values == kept


def test_a_text_in_a_column_of_numbers_is_not_multiplied():
    wells = jf.Workflow().table([{"#well": "A1", "dose": "n/a", "value": 1}])
    with pytest.raises(jf.InputError, match="'n/a' is a text, not a number"):
        wells.annotate(twice=jf.expr("dose * 2")).run()


@pytest.mark.parametrize(
    "verb",
    [
        lambda out, mark: out.where(**{f"{mark}site": 1}),
        lambda out, mark: out.group(by=f"{mark}well").then(sum),
        lambda out, mark: out.group(over=[f"{mark}site"]).then(sum),
        lambda out, mark: out.top(by=f"{mark}well"),
        lambda out, mark: out.key(f"{mark}dose"),
        lambda out, mark: out.drop(f"{mark}dose"),
        lambda out, mark: out.then(lambda n: [n]).split(f"{mark}part"),
        lambda out, mark: out.annotate([{"well": "A1", "day": 1}], on=f"{mark}well").head(1),
        lambda out, mark: out.then(max, out).match(on=[f"{mark}well", f"{mark}site"]),
        lambda out, mark: out.then(pow, exp=jf.sweep(1, 2, name=f"{mark}power")),
        lambda out, mark: out.flow.concat(out, key=f"{mark}source"),
        lambda out, mark: out.flow.values([1], key=f"{mark}n"),
        lambda out, mark: out.flow.table([{"n": 1, "value": 2}], keys=[f"{mark}n"]),
    ],
)
def test_a_name_may_be_given_with_its_mark_and_comes_back_without(sites, verb):
    well = sites.where(well=["A1"])
    marked, bare = (verb(well, mark).run("serial") for mark in ("#", ""))
    assert (marked.keys, marked.values) == (bare.keys, bare.values)
    assert "#" not in "".join([*marked.keys, *marked[0].annotations, *marked.to_frame().columns])
