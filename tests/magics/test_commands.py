"""%%workflow and %workflow."""

import pytest

import jupyflow as jf
from jupyflow.graph.equality import differences

CELL = "%%workflow plate\nraw = flow.values([1, -2]).then(abs)\nbig = raw.then(scale, 2)\n"


def test_variables_name_their_nodes(notebook):
    flow = notebook.run(
        "%%workflow plate\n"
        "x = flow.values([1])\n"
        "x = x.then(abs)\n"
        "alias = x\n"
        "values, own = x.then(scale), x.then(scale).named('mine')\n"
        "for k in (1, 2):\n"
        "    out = x.then(add, k)\n"
        "assert flow['x'] == x and x.run().values == [1]\n"
    )
    assert flow is notebook["plate"]
    assert (flow.name, list(flow)) == ("plate", ["values_2", "x", "values", "mine", "add", "add_2"])


def test_named_nodes_of_one_function_draw_different_numbers(notebook):
    line = "{} = x.then(add, jf.expr('step_seed'))\n"
    flow = notebook.run(
        "%%workflow w\nx = flow.values([0])\n" + line.format("a") + line.format("b")
    )
    assert flow["a"].run().values != flow["b"].run().values


def test_running_the_cell_again_updates_the_workflow_in_one_change(notebook):
    flow = notebook.run(CELL)
    old, heard, ids = notebook["big"], [], list(flow.graph.nodes)
    flow.graph.move({ids[2]: (5, 6), ids[1]: (1, 2)})
    flow.graph.observe(heard.append)
    cell = (
        CELL.replace("2)\n", "3)\n").replace("raw", "sizes").replace("big =", "sizes.head()\nbig =")
    )
    assert notebook.run(cell) is flow
    assert list(flow) == ["values", "sizes", "head", "big"]
    assert [flow.graph[name].id for name in ("values", "sizes", "big")] == ids
    assert flow.graph.positions == {ids[2]: (5, 6), ids[1]: (1, 2)}
    assert (old, old.run().values) == (notebook["big"], [3, 6])
    assert [change.origin for change in heard] == ["cell"]
    flow.undo()
    assert (list(flow), old.run().values) == (["values", "raw", "big"], [2, 4])


@pytest.mark.parametrize(
    "line", ["raw.then(scale, facter=2)", "1 / 0", "raise KeyboardInterrupt", "raw = (", "flow = 1"]
)
def test_a_cell_that_fails_leaves_all_as_it_was(notebook, line):
    flow = notebook.run(CELL)
    before, raw, steps = flow.graph.snapshot(), notebook["raw"], len(flow.graph.history.done)
    cell = f"%%workflow plate\nraw = flow.values([5])\nnew = flow.param('k', 1)\n{line}\n"
    assert notebook.fail(cell) is not None
    assert not differences(flow.graph, before)
    assert (notebook["raw"] is raw, "new" in notebook) == (True, False)
    assert (len(flow.graph.history.done), raw.run().values) == (steps, [1, 2])
    assert notebook.fail(cell.replace("plate", "other")) is not None
    assert "other" not in notebook


@pytest.mark.parametrize(
    ("line", "shown"),
    [
        ("big.then(scale, facter=2)", "---> big.then(scale, facter=2)"),
        ("scale(None)", "----> 4 scale(None)"),
    ],
)
def test_a_traceback_shows_the_users_line_and_nothing_of_the_magic(notebook, line, shown):
    notebook.fail(CELL + line)
    assert shown in notebook.shown[0]
    assert not any(word in notebook.shown[0] for word in ("run_cell_magic", "jupyflow/", "eval("))


def test_a_syntax_error_has_the_line_of_the_cell(notebook):
    error = notebook.fail(CELL + "big.then(")
    assert isinstance(error, SyntaxError)
    assert (error.lineno, error.text.strip()) == (4, "big.then(")


def test_the_cell_is_plain_python_in_the_users_namespace(notebook):
    notebook.run("flow = 'mine'")
    cell = "%%workflow w\n\n%pwd\ndef f(x):\n    return x + K\nK = 1\n"
    cell += "w = flow.values([1]).then(f)\nw.run()"
    assert notebook.run(cell).values == [2]
    assert (notebook["flow"], list(notebook["w"])) == ("mine", ["values", "w"])
    assert "def f(x):" in notebook["w"].to_code()


def test_nodes_that_other_cells_added_stay_and_follow(notebook):
    flow = notebook.run(CELL)
    notebook.run("total = big.group().then(sum)")
    notebook.run(CELL.replace("2)\n", "3)\n"))
    assert notebook["total"].run().values == [9]
    notebook.run("%%workflow plate\nflow.values([1])")
    assert list(flow) == ["values", "group", "sum"]
    with pytest.raises(jf.GraphError, match="'group' has nothing for 'input0'"):
        flow.run()


def test_boxes_follow_the_cell_and_the_editor_of_their_workflow(notebook):
    inner = "%%workflow inner\nbig = flow.input('x').then(scale, {})"
    notebook.run(inner.format(2))
    notebook.run("%%workflow middle\nflow.input('x').then(inner)")
    table = notebook.run("%%workflow outer --run\nbox = flow.values([1]).then(middle)")
    assert table.values == [2]
    flow = notebook.run(inner.format(3))
    assert notebook["box"].run().values == [3]
    with flow.graph.step(origin="editor"):
        flow["big"].set(factor=4)
    assert notebook["box"].run().values == [4]


def test_the_flags_show_the_editor_and_each_table(notebook, capsys):
    notebook.run(CELL.replace("plate", "plate --run --edit") + "small = raw.head(1)")
    lines = capsys.readouterr().out.splitlines()
    assert "Editor" in lines[0]
    assert [line for line in lines if line in ("big", "small")] == ["big", "small"]


def test_workflows_are_listed_shown_run_saved_and_loaded(notebook, capsys):
    flow = notebook.run(CELL)
    capsys.readouterr()
    notebook.run("%workflow")
    assert capsys.readouterr().out == "plate  3 nodes\n"
    assert notebook.run("%workflow show plate") is flow
    assert notebook.run("%workflow run plate").values == [2, 4]
    assert notebook.run("%workflow run plate raw").values == [1, 2]
    notebook.run("%workflow save plate 'my plate.jflow' --results")
    assert notebook.run("%workflow load 'my plate.jflow'").results["big"].values == [2, 4]
    assert notebook.run("%workflow run my_plate").values == [2, 4]


@pytest.mark.parametrize(
    ("cell", "message"),
    [
        ("%%workflow\npass", "required: name"),
        ("%%workflow my-plate\npass", "cannot be the name of a variable"),
        ("%%workflow plate --rnu\npass", "--rnu"),
        ("%workflow run plat", "Did you mean 'plate'"),
        ("%workflow start plate", "invalid choice"),
        ("%workflow save plate 'a", "quotation"),
    ],
)
def test_a_wrong_command_says_what_is_wrong(notebook, cell, message):
    notebook.run(CELL)
    assert message in str(notebook.fail(cell))
