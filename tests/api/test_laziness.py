"""Nodes that wait for other steps' values still run only the rows that are asked for."""

import pytest

import jupyflow as jf


def scale(x, gain):
    return x * gain


@pytest.mark.parametrize("as_sets", [False, True])
def test_a_sweep_over_an_output_reads_only_the_chosen_rows(as_sets):
    flow = jf.Workflow(cache=False)
    best = flow.values([1, 2]).then(scale, gain=jf.sweep(3, 5)).group().then(sum).top()
    read = flow.values(range(100), key="well").then(abs)
    applied = read.then(scale, jf.sweep(best)) if as_sets else read.then(scale, gain=jf.sweep(best))
    table = applied.where(well=7).run()
    assert table.values == [35 if as_sets else 105]
    assert table.report.loc["abs", "computed"] == 1


def test_a_value_that_the_sweep_and_the_node_both_read_is_made_once(tmp_path):
    def read(x):
        with open(tmp_path / "calls", "a") as calls:
            calls.write("x")
        return x

    flow = jf.Workflow(cache=False)
    rows = flow.values([1, 2, 3]).then(read)
    assert rows.then(scale, gain=jf.sweep(rows.group().then(max))).run().values == [3, 6, 9]
    assert (tmp_path / "calls").read_text() == "xxx"
