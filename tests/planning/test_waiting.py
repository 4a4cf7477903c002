"""Nodes that wait for annotations from steps still run only the rows that are asked for."""

import pandas as pd
import pytest

import jupyflow as jf

WELLS = range(30)


def doses(count):
    return pd.DataFrame({"well": range(count), "dose": [n % 3 for n in range(count)]})


def dosed(n):
    return jf.Row(n, dose=n % 3)


def both(a, b):
    return a, b


def calls(table, node):
    return table.report.loc[node, "computed"]


def sites(flow):
    return flow.table(
        [{"#well": w, "#site": s, "value": 10 * w + s} for w in WELLS for s in (1, 2)]
    )


@pytest.mark.parametrize("replace", [False, True])
def test_annotating_from_an_output_reads_only_the_chosen_rows(uncached, replace):
    read = uncached.values(WELLS, key="well").then(abs)
    read = read.annotate(dose=9) if replace else read
    rows = read.annotate(uncached.add(doses, 30), replace=replace)
    table = rows.where(well=[7, 8], dose=1).run()
    assert (table.values, calls(table, "abs")) == ([7], 1)


def test_a_value_that_the_table_and_the_rows_both_read_is_made_once(uncached):
    read = uncached.values(WELLS, key="well").then(abs)
    table = read.annotate(read.group().then(len).then(doses)).where(dose=2).run()
    assert (len(table), calls(table, "abs")) == (10, 30)


@pytest.mark.parametrize("on", [None, ["dose"]])
def test_a_match_on_a_column_from_a_step_runs_only_the_chosen_rows(uncached, on):
    gains = uncached.values([10, 20, 30], key="dose").then(abs)
    out = uncached.values(WELLS, key="well").then(dosed).then(both, gains).match(on=on)
    table = out.where(well=7).run()
    assert (table.values, calls(table, "dosed"), calls(table, "abs")) == ([(7, 20)], 1, 1)


def test_so_does_one_whose_step_might_have_given_the_column_and_does_not(uncached):
    out = uncached.values(WELLS, key="well").then(dosed).then(both, sites(uncached).then(abs))
    table = out.group(over="site").then(list).where(well=7).run()
    assert table.values == [[(7, 71), (7, 72)]]
    assert (calls(table, "dosed"), calls(table, "abs")) == (1, 2)


def test_a_wrong_guess_of_the_keys_is_no_error(uncached):
    best = uncached.values(WELLS, key="well").then(lambda n: jf.Row(n, site=1 + n % 2))
    frames = uncached.table([{"#well": well, "#t": 0, "value": 0} for well in WELLS])
    out = frames.then(max, best.then(max, sites(uncached).where("site == 1 + well % 2")))
    assert out.where(well=[2, 3]).run().values == [21, 32]


def test_rows_that_lack_the_column_are_skipped_whichever_runs_first(uncached):
    some = uncached.values(WELLS, key="well").then(lambda n: jf.Row(n, site=1) if n == 29 else n)
    out = some.then(both, sites(uncached)).match(unmatched="skip")
    assert out.run().values == [(29, 291)]
    assert out.where(well=[0]).run().values == []


def test_a_column_that_no_step_gives_is_still_an_error(uncached):
    out = uncached.values(WELLS, key="well").then(dosed).then(both, uncached.values([1], key="day"))
    with pytest.raises(jf.MatchError, match="no key in common"):
        out.where(well=7).run()


def looked_up(rows):
    return rows.then(both, rows.flow.values([10, 20, 30], key="dose"))


def joined(rows):
    return rows.annotate([{"dose": dose, "drug": f"d{dose}"} for dose in range(3)])


def joined_late(rows):
    return rows.annotate(rows.flow.values(range(3)).then(lambda dose: {"dose": dose, "drug": "d"}))


@pytest.mark.parametrize("use", [joined, joined_late])
def test_a_sheet_that_is_joined_on_a_column_from_a_step_runs_only_the_chosen_rows(use):
    out = use(jf.Workflow().values(WELLS, key="well").then(dosed))
    for well in (7, 8):  # the second time, the sheet comes from the cache
        table = out.where(well=well).run()
        assert (table.values, calls(table, "dosed")) == ([well], 1)


@pytest.mark.parametrize("use", [looked_up, joined, joined_late])
def test_a_column_is_not_missed_where_no_row_is_left_to_give_it(uncached, use):
    rows = uncached.values([0], key="well")
    assert use(rows.filter(bool).then(dosed)).run().values == []
    with pytest.raises(jf.RunError, match="ZeroDivisionError"):
        use(rows.then(lambda n: 1 // n).then(dosed)).run()


def test_an_empty_result_has_no_guessed_key(uncached):
    out = looked_up(uncached.values(WELLS, key="well").then(dosed)).head(0)
    assert out.run().keys == ("well",)
