"""Sweeps, expressions and seeds: arguments that differ from step to step."""

import itertools
import random

import numpy as np
import pandas as pd
import pytest

import jupyflow as jf


@pytest.fixture
def flow():
    return jf.Workflow(cache=False)


def blur(image, sigma=0, mode="edge"):
    return image, sigma, mode


def second(_, value):
    return value


def cells(out):
    return [dict(row.annotations) for row in out.run()]


SETS = [{"sigma": 1, "mode": "a"}, {"sigma": 2, "mode": "a"}, {"sigma": 2, "mode": "b"}]


@pytest.mark.parametrize("sets", [SETS, pd.DataFrame(SETS), pd.DataFrame(SETS).set_index("mode")])
def test_ten_images_with_three_sets_are_thirty_steps(flow, sets):
    out = flow.values(range(10)).then(blur, jf.sweep(sets))
    table = out.run()
    assert out.plan().steps["blur"] == table.report["computed"]["blur"] == 30
    assert table.keys == ("index", "set")
    assert table[5] == jf.Row((1, 2, "b"), index=1, set=2, sigma=2, mode="b")


def test_an_empty_cell_in_a_sheet_of_sets_keeps_the_default(flow, tmp_path):
    (tmp_path / "sets.csv").write_text("set,sigma,mode\nfine,1,\ncoarse,,FALSE\n")
    table = flow.values([0]).then(blur, jf.sweep(tmp_path / "sets.csv")).run()
    found = {row.annotations["set"]: row.value for row in table}
    assert found == {"fine": (0, 1, "edge"), "coarse": (0, 0, False)}


@pytest.mark.parametrize(
    ("sweep", "labels"),
    [
        (jf.sweep([3, 1]), [3, 1]),
        (jf.sweep({"t10", "t2"}), ["t2", "t10"]),
        (jf.sweep({"a": 3, "b": 1}.values()), [3, 1]),
        (jf.sweep(np.linspace(0, 1, 2)), [0, 1]),
        (jf.sweep({"small": (1, 1), "large": (9, 9)}), ["small", "large"]),
        (jf.sweep(min, max), [0, 1]),
        (jf.sweep(None, "auto"), [None, "auto"]),
    ],
)
def test_entries_are_labelled_by_value_or_name_or_number(flow, sweep, labels):
    assert cells(flow.add(blur, 0, sigma=sweep)) == [{"sigma": label} for label in labels]


def test_sweeps_multiply_but_one_sweep_moves_in_step(flow):
    image, sizes = flow.values([0]), jf.sweep(1, 2)
    assert len(image.then(blur, sigma=sizes, mode=jf.sweep("a", "b")).run()) == 4
    assert image.then(blur, sigma=sizes, mode=sizes).run().values == [(0, 1, 1), (0, 2, 2)]
    left, right = image.then(second, value=sizes), image.then(blur, mode=sizes)
    assert left.then(blur, right).run().values == [(1, (0, 0, 1), "edge"), (2, (0, 0, 2), "edge")]


def test_a_row_outside_a_sweep_cannot_move_in_step_with_it(flow):
    image, sizes = flow.values([0]), jf.sweep(1, 2)
    mixed = flow.concat(image.then(blur, sigma=sizes), image)
    with pytest.raises(jf.MatchError, match=r"(?s)'second'.*#sigma=\(blank\).*name="):
        mixed.then(second, sizes).run()


def test_a_key_that_is_taken_asks_for_a_name(flow):
    once = flow.values([0]).then(blur, sigma=jf.sweep(1, 2))
    other = flow.values([0]).then(blur, sigma=jf.sweep(1, 2))
    for out in (once.then(blur, sigma=jf.sweep(1, 2)), once.then(second, other)):
        with pytest.raises(jf.MatchError, match="name="):
            out.run()
    assert len(once.then(blur, sigma=jf.sweep(1, 2, name="again")).run()) == 4


def test_a_sweep_over_an_output_has_an_entry_for_each_row(flow):
    image = flow.values([0])
    levels = flow.values([-3, 3, 4], key="k").then(abs)
    assert image.then(second, value=jf.sweep(levels)).run().values == [3, 3, 4]
    sets = flow.values(SETS, key="k").filter(lambda found: found["sigma"] == 2)
    assert image.then(blur, jf.sweep(sets)).run().values == [(0, 2, "a"), (0, 2, "b")]


def test_the_best_row_of_a_sweep_gives_its_annotations_as_a_set(flow):
    best = flow.add(lambda sigma: -abs(sigma - 2), sigma=jf.sweep(1, 2, 3)).top()
    assert flow.values(["a", "b"]).then(blur, jf.sweep(best)).run().values == [
        ("a", 2, "edge"),
        ("b", 2, "edge"),
    ]


def test_sweeps_that_cannot_work_are_refused(flow):
    image = flow.values(range(100))
    for values in ([], itertools.count(), [image]):
        with pytest.raises(jf.GraphError):
            jf.sweep(values)
    with pytest.raises(jf.GraphError, match="Did you mean 'sigma'"):
        image.then(blur, jf.sweep([{"sigam": 1}]))
    with pytest.raises(jf.GraphError, match="twice"):
        image.then(blur, jf.sweep(SETS), sigma=1)
    with pytest.raises(jf.MatchError, match="#sigma=1"):
        image.then(blur, sigma=jf.sweep(1, 1.0)).run()
    with pytest.raises(jf.MatchError, match="100,000,000 rows"):
        image.then(blur, sigma=jf.sweep(range(1000)), mode=jf.sweep(range(1000))).plan()


@pytest.mark.parametrize(
    ("text", "result"),
    [
        ("dose * 2", 5.0),
        ("#site + 1", 2),
        ("site == 1 and site == '01' and site in [1, 2]", True),
        ("f'{well}#{site}'", "A1#01"),
        ("well + '_' + site", "A1_01"),
        ("well[0].lower()", "a"),
        ("[note == '', note > 1, note * 2]", [True, False, None]),
        ("[round(x * dose) for x in (2, 4)]", [5, 10]),
    ],
)
def test_an_expression_is_worked_out_from_the_annotations(flow, text, result):
    row = flow.table([{"#well": "A1", "#site": "01", "dose": 2.5, "note": None}])
    assert row.then(second, jf.expr(text)).run().values == [result]


@pytest.mark.parametrize("text", ["1 / index", "9 ** 9 ** 9", "'a' * 10 ** 9", "index.__class__"])
def test_an_expression_that_fails_names_its_node_and_row(flow, text):
    with pytest.raises(jf.InputError, match=r"'second' cannot work out.*\n  #index=0"):
        flow.values([0]).then(second, jf.expr(text)).run()


@pytest.mark.parametrize("text", ["dose = 1", "", "1 + " * 5000, "(" * 900])
def test_a_text_that_is_no_usable_expression_fails_at_once(text):
    with pytest.raises(jf.InputError):
        jf.expr(text)


def test_a_sum_of_thousands_of_terms_is_refused(flow):
    with pytest.raises(jf.InputError, match=r"too (long|deeply)"):  # by the version of Python
        flow.values([0]).then(second, jf.expr("1" + "+1" * 4000)).run()


def test_step_seed_depends_on_the_keys_and_the_first_name_alone(flow):
    wells = flow.values({"A": 0, "B": 0}, key="well")
    seeds = wells.then(second, jf.expr("step_seed"))
    both = seeds.run().values
    assert len({*both, *wells.then(second, jf.expr("step_seed")).run().values}) == 4
    seeds.named("other").set(_=flow.values({"B": 1, "C": 1}, key="well").where(well="B"))
    assert seeds.run().values == both[1:]


@pytest.mark.parametrize("make", [np.random.default_rng, np.random.RandomState, random.Random])
def test_each_step_draws_its_own_numbers_whichever_rows_run(flow, make):
    generator = make(1)
    draws = flow.values(range(4)).then(lambda _, rng: rng.random(), rng=generator)
    every = draws.run("serial").values
    assert len(set(every)) == 4
    assert draws.where(index=2).run("threads").values == every[2:3]
    assert generator.random() == make(1).random()
    draws.set(rng=make(2))
    assert not set(every) & set(draws.run().values)


@pytest.mark.parametrize(
    ("args", "kwargs", "expected"),
    [
        ((), {"size": jf.sweep((3, 3), (5, 5))}, (1, (5, 5))),
        ((), {"k": jf.sweep({"low": 2, "high": 5})}, (5, (1, 1))),
        ((), {"k": jf.sweep(2, 7, name="gain")}, (7, (1, 1))),
        ((jf.sweep([{"k": 1, "size": (3, 3)}, {"k": 2, "size": (5, 5)}]),), {}, (2, (5, 5))),
        ((jf.sweep([{"k": 1, "size": (3, 3)}, {"k": 9}]),), {}, (9, (1, 1))),
    ],
)
def test_the_best_set_is_applied_with_its_values_not_its_labels(args, kwargs, expected):
    def score(x, k=1, size=(1, 1)):
        return x * k * size[0]

    def given(x, k=1, size=(1, 1)):
        return k, size

    flow = jf.Workflow(cache=False)
    best = flow.values([1, 2]).then(score, *args, **kwargs).group().then(sum).top()
    assert flow.values([0]).then(given, jf.sweep(best)).run().values == [expected]
