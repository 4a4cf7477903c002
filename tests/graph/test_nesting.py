"""Workflows in the place of functions."""

import cloudpickle as pickle
import numpy as np
import pytest

import jupyflow as jf
from jupyflow.graph.arguments import Deferred
from jupyflow.graph.equality import differences
from jupyflow.graph.nesting import MAX_DEPTH


def scale(x, factor, offset=0):
    return x * factor + offset


@jf.node(outputs=("whole", "rest"))
def halve(n):
    return divmod(n, 2)


@pytest.fixture
def linear():
    flow = jf.Workflow("linear")
    gain, shift = flow.param("gain", 2), flow.param("shift", 0)
    flow.output(y=flow.input("x").then(scale, gain).named("scaled").then(scale, 1, shift))
    return flow


def rows(table):
    return [(row.value, dict(row.annotations)) for row in table]


def test_a_workflow_is_used_like_a_function(uncached, linear):
    numbers = uncached.values([1, 2])
    plain, given = numbers.then(linear), uncached.add(linear, x=numbers, gain=3, shift=1)
    assert list(uncached) == ["values", "linear", "linear_2"]
    tables = uncached.run()
    assert {name: t.values for name, t in tables.items()} == {"linear": [2, 4], "linear_2": [4, 7]}
    assert given.plan().steps["linear_2/scaled"] == 2
    assert plain["y"].then(linear).run().values == [4, 8]
    with pytest.raises(jf.GraphError, match="Did you mean 'gain'"):
        numbers.then(linear, gian=1)
    with pytest.raises(jf.GraphError, match="'linear_4' has nothing for 'x'"):
        uncached.add(linear).run()
    assert uncached.add(linear, 5).run().values == [10]


def test_params_take_params_sweeps_expressions_and_outputs(uncached, linear):
    numbers = uncached.values({"a": 1, "b": 2}, key="well").annotate(dose=jf.expr("len(well) * 5"))
    outer = numbers.then(linear, gain=uncached.param("k", 3))
    assert (outer.run().values, outer.run(params={"k": 4}).values) == ([3, 6], [4, 8])
    swept = numbers.then(linear, gain=jf.sweep(1, 10)).run()
    assert (swept.keys, swept.values) == (("well", "gain"), [1, 10, 2, 20])
    assert numbers.then(linear, shift=jf.expr("dose")).run().values == [7, 9]
    assert numbers.then(linear, gain=numbers).run().values == [1, 4]
    best = numbers.then(linear, gain=jf.sweep(numbers.top())).run()
    assert (best.keys, best.values) == (("well", "gain"), [2, 4])
    one = jf.sweep(1, 10)
    assert numbers.then(linear, gain=one, shift=one).then(scale, one).run().values[:2] == [2, 200]


def test_sets_of_params_are_swept_together(uncached, linear, tmp_path):
    (sheet := tmp_path / "sets.csv").write_text("gain,shift\n1,5\n3,\n")
    numbers = uncached.values([1, 2])
    for sets in ([{"gain": 1, "shift": 5}, {"gain": 3}], sheet):
        table = numbers.then(linear, jf.sweep(sets)).run()
        assert (table.keys, table.values) == (("index", "set"), [6, 3, 7, 6])
        assert table[1].annotations["gain"] == 3


def test_inner_nodes_take_whole_tables_and_their_verbs_take_params(uncached):
    total = jf.Workflow("total")
    total.input("cells").group(by=total.param("by", None)).then(sum)
    cells = uncached.values(range(4)).annotate(odd=jf.expr("index % 2"))
    assert cells.then(total).run().values == [6]
    assert cells.then(total, by="odd").run().values == [2, 4]
    for wrong in (1.5, jf.sweep("odd", "index")):
        with pytest.raises(jf.GraphError, match="/group'"):
            cells.then(total, by=wrong).run()


def test_inner_nodes_are_found_run_and_changed_by_their_path(uncached, linear):
    outer = jf.Workflow("outer")
    outer.output(parts=outer.input("x").then(linear, gain=3, shift=1).then(halve)["rest"])
    box = uncached.values([1, 2]).then(outer)
    inner = uncached["outer/linear/scaled"]
    assert (inner.name, inner.run().values) == ("outer/linear/scaled", [3, 6])
    assert uncached["outer/halve"]["whole"].then(abs).run().values == [2, 3]
    assert "outer/halve" in uncached
    assert "outer/half" not in uncached
    inner.set(offset=1)
    assert box.run().values == [1, 0]
    assert uncached.values([1, 2]).then(outer).run().values == [0, 1]
    with pytest.raises(KeyError, match="Did you mean 'scaled'"):
        uncached["outer/linear/scaledd"]


def test_several_outputs_are_chosen_by_name(uncached):
    both = jf.Workflow("both")
    numbers = both.input("numbers")
    both.output(same=numbers, top=numbers.top())
    box = uncached.values([1, 2]).then(both)
    assert {n: t.values for n, t in uncached.run().items()} == {
        "both.same": [1, 2],
        "both.top": [2],
    }
    for use in (box.run, lambda: box.then(abs)):
        with pytest.raises(jf.GraphError, match="several outputs: same, top"):
            use()


def test_results_do_not_depend_on_the_name_of_the_box(uncached):
    inner = jf.Workflow("inner")
    x = inner.input("x")
    drawn = x.then(lambda _, seed: seed, jf.expr("step_seed")).named("drawn")
    inner.concat(x, drawn, key="source").where(source="drawn")
    numbers = uncached.values([1])
    first, second = numbers.then(inner), numbers.then(inner)
    before = rows(first.run())
    assert rows(first.named("other").run()) == before != rows(second.run())


def test_boxes_of_one_workflow_move_in_step_with_its_own_sweep(uncached):
    inner = jf.Workflow("inner")
    inner.input("x").then(scale, jf.sweep(2, 3))
    assert uncached.values([1]).then(inner).then(inner).run().values == [4, 9]


def test_a_box_holds_the_workflow_as_it_was(uncached, linear):
    box = uncached.values([1]).then(linear)
    linear.param("gain", 7)
    linear["scaled"].set(offset=100)
    assert box.run().values == [2]
    assert not differences(pickle.loads(pickle.dumps(uncached.graph)), uncached.graph)


def test_options_of_a_box_reach_its_nodes(uncached, linear):
    box = uncached.values([1]).then(linear)
    assert box.options(bypass=True).run().values == [1]
    flow = jf.Workflow()
    box = flow.values([1]).then(linear).options(cache=False)
    assert [box.run().report["computed"]["linear/scaled"] for _ in range(2)] == [1, 1]


def test_the_cache_works_through_boxes(linear):
    flow = jf.Workflow()
    box = flow.values(range(3)).then(linear)
    assert box.run().report["computed"]["linear/scaled"] == 3
    box.named("again").set(shift=1)
    computed = box.run().report["computed"]
    assert (computed["again/scaled"], computed["again/scale"]) == (0, 3)
    assert box.run(force="again").report["computed"]["again/scaled"] == 3


def test_nesting_has_limits_of_depth_and_size(uncached, linear):
    def around(inner, times=1):
        flow = jf.Workflow("level")
        out, gain = flow.input("x"), flow.param("gain", 1)
        for _ in range(times):
            out = out.then(inner, gain=gain)
        return flow

    deep = wide = linear
    for _ in range(MAX_DEPTH - 1):
        deep = around(deep)
    assert uncached.values([2]).then(deep, gain=5).run().values == [10]
    with pytest.raises(jf.GraphError, match="nested 33 deep"):
        uncached.values([2]).then(around(deep))
    with pytest.raises(jf.GraphError, match="limits are 100,000"):
        for _ in range(20):
            wide = around(wide, 2)


def test_mistakes_with_ports_are_named(uncached, linear):
    with pytest.raises(jf.GraphError, match="'x' is an input of the workflow"):
        linear.run()
    with pytest.raises(jf.GraphError, match="of itself"):
        linear["x"].then(linear)
    with pytest.raises(jf.GraphError, match="input's name"):
        linear.input("two words")
    assert linear.input("x") == linear["x"]
    linear.output(y=None)
    linear["x"].then(abs)
    with pytest.raises(jf.GraphError, match="does not say what it gives"):
        uncached.values([1]).then(linear)


def test_relative_paths_start_where_they_were_typed(uncached, tmp_path, monkeypatch):
    for place in ("inner", "outer", "shell"):
        (tmp_path / place).mkdir()
        (tmp_path / place / "a.txt").write_text(place)
    monkeypatch.chdir(tmp_path / "shell")
    read = jf.Workflow("read")
    read.files(read.param("pattern", "*.txt")).then(lambda path: path.read_text())
    read.graph.folder, uncached.graph.folder = tmp_path / "inner", tmp_path / "outer"
    given = uncached.add(read, pattern=uncached.param("pattern", "*.txt"))
    assert uncached.add(read).run().values == ["inner"]
    assert given.run().values == ["outer"]
    assert given.run(params={"pattern": "*.txt"}).values == ["shell"]
    assert given.write("b.txt").run().values == [tmp_path / "outer" / "b.txt"]
    relative = type(tmp_path)("a.txt")
    assert uncached.add(lambda path: path.read_text(), relative).run().values == ["outer"]


def test_what_is_deferred_is_loaded_only_for_a_run_that_needs_it(uncached):
    loaded = []

    class Later(Deferred):
        def __init__(self, value):
            self.value = value

        def __call__(self, *args, **kwargs):
            raise AssertionError

        def load(self):
            loaded.append(self.value)
            return self.value

    numbers = uncached.values(Later([1, 2]))
    numbers.then(Later(abs))
    out = numbers.then(Later(np.add), jf.sweep([Later(3)])).head(uncached.param("n", Later(1)))
    assert not loaded
    assert out.run().values == [4]
    assert abs not in loaded
