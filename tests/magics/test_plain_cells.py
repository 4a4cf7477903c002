"""Cells without the magic that run twice."""

import pytest

import jupyflow as jf

SCALE = "def scale(x, factor=1):\n    return x * factor + {}"


@pytest.fixture
def notebook(bare_notebook):
    bare_notebook.run(SCALE.format(0), id="function")
    bare_notebook.run("import jupyflow as jf\nflow = jf.Workflow(cache=False)", id="start")
    bare_notebook.run("x = flow.values([1, 2])", id="source")
    return bare_notebook


@pytest.mark.parametrize("id", ["cell", None])
def test_a_cell_that_runs_twice_leaves_one_copy_of_its_nodes(notebook, id):
    cell = "y = x.then(scale, jf.expr('step_seed')).named('y')\ny.then(abs)"
    runs = []
    for _ in range(3):
        notebook.run(cell, id)
        runs.append(notebook["flow"]["abs"].run().values)
        assert list(notebook["flow"]) == ["values", "y", "abs"]
    assert runs[0] == runs[1] == runs[2]


def test_the_cell_itself_sees_no_old_nodes(notebook):
    for factor in (2, 3):
        tables = notebook.run(f"y = x.then(scale, {factor})\nflow.run()", "cell")
        assert {name: t.values for name, t in tables.items()} == {"scale": [factor, 2 * factor]}


def test_two_cells_with_one_text_are_two_cells_where_ids_come(notebook):
    notebook.run("x.then(abs)", "a")
    notebook.run("x.then(abs)", "b")
    assert list(notebook["flow"]) == ["values", "abs", "abs_2"]


def test_old_nodes_stay_while_other_nodes_use_them(notebook):
    flow = notebook["flow"]
    notebook.run("y = x.then(scale, 2)", "first")
    notebook.run("z = flow['scale'].then(abs)", "second")
    flow.graph.move({flow.graph["scale"].id: (3, 4)})
    notebook.run("y = x.then(scale, 3)", "first")
    assert (notebook["z"].run().values, flow["scale"].run().values) == ([2, 4], [3, 6])
    notebook.run("z = flow['scale'].then(abs)", "second")
    assert (list(flow), notebook["z"].run().values) == (["values", "scale", "abs"], [3, 6])
    assert flow.graph.positions == {flow.graph["scale"].id: (3, 4)}


@pytest.mark.parametrize(
    "holder",
    ["y", "{'a': [y]}", "jf.sweep(y)", "(lambda out: lambda: out)(y)", "type('O', (), {})()"],
)
def test_old_nodes_stay_while_a_variable_uses_them(notebook, holder):
    notebook.run("y = x.then(scale, 2)\ny", "cell")
    notebook.run(f"kept = {holder}" + "\nkept.out = y" * holder.startswith("type"), "other")
    notebook.run("y = x.then(scale, 3)\ny", "cell")
    assert len(list(notebook["flow"])) == 3
    notebook.run("del kept")
    assert list(notebook["flow"]) == ["values", "scale"]


def test_random_numbers_stay_the_same_while_old_nodes_linger(notebook):
    cell = "y = x.then(scale, jf.expr('step_seed'))"
    notebook.run(cell)
    first = notebook.run("z = y.then(abs)\nz.run().values")
    for _ in range(3):
        notebook.run(cell)
        assert notebook["y"].run().values == notebook["z"].run().values == first
        assert list(notebook["flow"]) == ["values", "scale_old", "abs", "scale"]


def test_a_cell_that_builds_on_its_own_result_does_so_each_time(notebook):
    for _ in range(3):
        notebook.run("x = x.then(scale, 2)", "cell")
    assert list(notebook["flow"]) == ["values", "scale", "scale_2", "scale_3"]
    assert notebook["x"].run().values == [8, 16]


def test_a_failure_neither_keeps_old_nodes_nor_takes_them_early(notebook):
    flow = notebook["flow"]
    assert isinstance(notebook.fail("y = x.then(scale, None)\ny.run()", "cell"), jf.RunError)
    notebook.run("y = x.then(scale, 2)\ny.then(abs)", "cell")
    assert list(flow) == ["values", "scale", "abs"]
    notebook.fail("y = x.then(scale, facter=2)\ny.then(abs)", "cell")
    assert list(flow) == ["values", "scale", "abs"]
    notebook.run("pass", "cell")
    assert list(flow) == ["values", "scale"]


def test_running_a_functions_own_cell_updates_its_nodes(notebook):
    notebook.run(
        "import functools\ninner = jf.Workflow('inner')\ninner.input('x').then(scale)", "a"
    )
    notebook.run("y = x.then(scale).then(functools.partial(scale)).then(inner)", "b")
    notebook.run("z = x.filter(scale)", "c")
    notebook.run(SCALE.format(-1), "function")
    assert (notebook["y"].run().values, notebook["z"].run().values) == ([-2, -1], [2])
    notebook.run(SCALE.format(1), "function")
    assert notebook["y"].run().values == [4, 5]
    notebook.run("import functools\ninner = jf.Workflow('inner')\ninner.input('x').then(str)", "a")
    assert notebook["y"].run().values == ["3", "4"]


def test_another_cell_that_takes_the_name_changes_no_node(notebook):
    notebook.run("def double(x):\n    return 2 * x\npick = double", "a")
    notebook.run("y = x.then(double)", "b")
    notebook.run("def double(x):\n    return 3 * x", "c")
    notebook.run("pick = abs", "a")
    assert notebook["y"].run().values == [2, 4]


def test_a_new_signature_that_does_not_fit_fails_before_any_work(notebook):
    notebook.run("def f(x, k): return x * k", "a")
    notebook.run("y = x.then(f, k=2)", "b")
    notebook.run("def f(x, gain): return x * gain", "a")
    with pytest.raises(jf.GraphError, match="'f' has no parameter 'k'"):
        notebook["y"].run()


def test_without_ids_a_definition_that_is_typed_again_updates_its_nodes(notebook, capsys):
    notebook.run("y = x.then(scale)")
    for offset in (1, 2, 1):
        notebook.run(SCALE.format(offset))
        assert notebook["y"].run().values == [1 + offset, 2 + offset]
    assert "'scale' now applies to these nodes of flow: scale." in capsys.readouterr().err
    notebook.run(SCALE.format(5), "function")
    assert notebook["y"].run().values == [6, 7]


def test_without_ids_a_sub_workflow_that_is_typed_again_updates_its_boxes(notebook):
    cell = "inner = jf.Workflow({!r})\ninner.input('x').then({})"
    notebook.run(cell.format("inner", "abs"))
    notebook.run("y = x.then(inner)")
    notebook.run(cell.format("inner", "str"))
    notebook.run(cell.format("another", "float"))
    assert notebook["y"].run().values == ["1", "2"]


def test_without_ids_a_variable_that_is_used_again_changes_no_node(notebook, capsys):
    notebook.run("import functools\nf = functools.partial(scale, factor=2)\ny = x.then(f)")
    notebook.run("f = functools.partial(scale, factor=3)")
    notebook.run("def fill(x): return -x\nz = x.then(fill)")
    notebook.run("from textwrap import fill")
    assert notebook["z"].run().values == [-1, -2]
    assert (notebook["y"].run().values, capsys.readouterr().err) == ([2, 4], "")


def test_a_run_in_the_functions_own_cell_has_the_new_code(notebook):
    notebook.run("y = x.then(scale)", "nodes")
    assert notebook.run(SCALE.format(10) + "\ny.run().values", "function") == [11, 12]


def test_a_function_of_a_workflow_cell_is_updated_in_other_cells_nodes(notebook):
    cell = "%%workflow plate\ndef f(x): return x + {}\nones = flow.values([1])"
    notebook.run("%load_ext jupyflow")
    notebook.run(cell.format(1), "magic")
    notebook.run("y = ones.then(f)", "plain")
    notebook.run(cell.format(2), "magic")
    assert notebook["y"].run().values == [3]
