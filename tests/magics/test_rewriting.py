"""What an editor's edits make of a cell, and that none is lost."""

import threading
from pathlib import Path

import numpy as np
import pytest

import jupyflow as jf
from jupyflow.api import editing
from jupyflow.graph.equality import differences

CELL = """%%workflow plate
# Load.
raw = flow.values({'A1': 1, 'A2': -2}, 'well').then(abs)   # no signs

scaled = raw.then( scale, factor = 1+1 )
total = (
    scaled.group()  # all wells
    .then(
        sum,
        start=0,  # none
    )
)"""


@pytest.fixture
def flow(notebook):
    return notebook.run(CELL, id="cell")


def in_editor(flow):
    return flow.graph.step("Edit", origin="editor")


def insert(flow, func, name, before):
    (port, wire), *_ = flow.graph[before].inputs.items()
    new = jf.Output(flow, wire).then(func)
    flow[before].set(**{port: new.named(name) if name else new})


EDITS = {
    "value": (lambda f: f["scaled"].set(factor=3), {"factor = 1+1": "factor = 3"}),
    "argument": (lambda f: f["scaled"].set(offset=1), {"1+1 )": "1+1, offset=1 )"}),
    "default": (lambda f: f["scaled"].unset("factor"), {", factor = 1+1": ""}),
    "last line": (
        lambda f: f["total"].unset("start"),
        {"        start=0,  # none\n": "", "total =": "# none\ntotal ="},
    ),
    "verb": (lambda f: f["values"].set(key="site"), {"'well'": '"site"'}),
    "setting": (lambda f: f["group"].set(by=["well"]), {"group()": 'group(by=["well"])'}),
    "sweep": (lambda f: f["scaled"].set(factor=jf.sweep(1, 2)), {"1+1": "jf.sweep(1, 2)"}),
    "param": (lambda f: f["scaled"].set(factor=f.param("k", 2)), {"1+1": 'flow.param("k", 2)'}),
    "import": (
        lambda f: f["scaled"].set(factor=np.ones(1, int)),
        {"1+1": "np.array([1])", "# Load": "import numpy as np\n# Load"},
    ),
    "rename": (lambda f: f["scaled"].named("big"), {"scaled": "big"}),
    "odd name": (lambda f: f["raw"].named("a b"), {"then(abs)": 'then(abs).named("a b")'}),
    "taken name": (lambda f: f["raw"].named("add"), {"then(abs)": 'then(abs).named("add")'}),
    "rewire": (lambda f: f["group"].set(input0=f["raw"]), {"scaled.group": "raw.group"}),
    "rewire into a chain": (
        lambda f: f["scaled"].set(x=f["values"]),
        {"raw.then(": 'flow["values"].then('},
    ),
    "options": (
        lambda f: f["total"].options(retries=2),
        {"    )\n)": "    )\n    .options(retries=2)\n)"},
    ),
    "match": (
        lambda f: f["scaled"].match(on="well").set(offset=f["raw"]),
        {"1+1 )": '1+1, offset=raw ).match(on=["well"])'},
    ),
    "function": (lambda f: f["raw"].redefine(round, f["values"]), {"then(abs)": "then(round)"}),
    "add": (
        lambda f: f["total"].then(abs).head(1).named("first"),
        {"    )\n)": "    )\n)\nfirst = total.then(abs).head(1)"},
    ),
    "insert": (lambda f: insert(f, round, None, "raw"), {".then(abs)": ".then(round).then(abs)"}),
    "insert named": (
        lambda f: insert(f, round, "whole", "scaled"),
        {"scaled = raw": "whole = raw.then(round)\nscaled = whole"},
    ),
    "remove": (
        lambda f: f.remove("scaled"),
        {"scaled = raw.then( scale, factor = 1+1 )\n": "", "scaled.group": "flow.unwired.group"},
    ),
    "remove the end of a chain": (
        lambda f: (f.remove("raw"), f["scaled"].set(x=f["values"])),
        {"raw = ": "values = ", ".then(abs)   # no": "\n# no", "raw.then": "values.then"},
    ),
}


@pytest.mark.parametrize("case", EDITS)
def test_an_edit_changes_its_own_part_of_the_cell_alone(notebook, flow, case):
    edit, changes = EDITS[case]
    with in_editor(flow):
        edit(flow)
    expected = CELL
    for old, new in changes.items():
        expected = expected.replace(old, new)
    assert flow.journal.rewritten() == expected
    edited = flow.graph.snapshot()
    flow.undo()
    assert flow.journal.rewritten() == CELL
    flow.redo()
    assert differences(notebook.run(expected, id="cell").graph, edited) == []


def test_what_a_loop_made_is_changed_by_a_line_at_the_end(notebook):
    cell = "%%workflow w\nx = flow.values([1])\nfor k in (2, 3):\n    x.then(scale, k)\n"
    flow = notebook.run(cell)
    with in_editor(flow):
        flow["scale_2"].set(factor=4)
        flow.remove("scale")
    text = flow.journal.rewritten()
    assert text == cell + 'flow.remove(flow["scale"])\nflow["scale_2"].set(factor=4)\n'
    notebook.run(text)
    with in_editor(flow):
        flow["scale_2"].set(factor=5)
    assert flow.journal.rewritten() == text.replace("=4", "=5")


def test_an_empty_cell_is_filled_by_the_mouse(notebook):
    flow = notebook.run("%%workflow w")
    with in_editor(flow):
        editing.add_blank(flow, "files").set(pattern="{well}.txt")
        flow["files"].then(Path.read_text).then(notebook["scale"])
        editing.add_blank(flow, "filter")
    assert flow.journal.rewritten() == (
        "%%workflow w\nfrom pathlib import Path\n"
        'flow.files("{well}.txt").then(Path.read_text).then(scale)\nflow.unwired.filter(...)'
    )


def test_a_function_that_was_defined_anew_since_an_edit_keeps_its_name(notebook, flow):
    for offset in (1, 2):
        notebook.run(f"def shift(x):\n    return x + {offset}", id="shift")
        with in_editor(flow):
            flow["total"].filter(notebook["shift"]).then(notebook["shift"])
    added = ["total.filter(shift).then(shift)", "shift_2 = total.filter(shift).then(shift)"]
    assert flow.journal.rewritten() == "\n".join([CELL, *added])


def test_a_sub_workflow_that_no_variable_holds_is_defined_in_the_cell(notebook, flow):
    inner, outer = jf.Workflow("inner"), jf.Workflow("tidy up")
    inner.input("x").then(np.add, inner.param("k", 1)).named("more")
    outer.output(y=outer.input("x").then(inner, k=2).then(notebook["scale"]))
    with in_editor(flow):
        insert(flow, outer, None, "scaled")
        flow["tidyup/inner/more"].options(retries=1)
    edited = flow.graph.snapshot()
    notebook.run(flow.journal.rewritten(), id="cell")
    assert differences(flow.graph, edited) == []
    assert flow["total"].run().values == [14]


def test_a_sweep_over_an_output_is_left_alone_by_other_edits(notebook):
    cell = "%%workflow w\ns = jf.sweep(flow.values([2]))\n"
    cell += "flow.add(scale, 1, factor=s).then(add, other=s)\n"
    flow = notebook.run(cell + "flow.add(abs, -1)\n")
    with in_editor(flow):
        flow.remove("abs")
    assert flow.journal.rewritten() == cell


def test_a_variable_that_other_cells_use_keeps_its_name(notebook, flow):
    notebook.run("scaled.name")
    with in_editor(flow):
        flow["scaled"].named("big")
    assert flow.journal.rewritten() == CELL.replace("1+1 )", '1+1 ).named("big")')


def test_what_other_cells_did_stays_out_of_the_cell(notebook, flow):
    notebook.run("scaled.set(factor=7)\nmore = total.then(abs).named('more')", id="other")
    with in_editor(flow):
        flow["scaled"].set(offset=1)
        flow["more"].then(round)
    text = flow.journal.rewritten()
    assert text == CELL.replace("1+1 )", "1+1, offset=1 )")
    flow.journal.written(text)
    assert flow.journal.code() == "more.then(round)\n"
    notebook.run(text, id="cell")
    assert flow["round"].run().values == [8]
    assert flow.journal.code() == "more.then(round)\n"


def test_what_the_user_typed_meanwhile_is_kept(flow):
    typed = CELL.replace("# Load.", "# Read.")
    with in_editor(flow):
        flow["scaled"].set(factor=3)
    first = flow.journal.rewritten(typed)
    assert first == typed.replace("1+1", "3")
    with in_editor(flow):
        flow["scaled"].set(factor=4)
    second = flow.journal.rewritten(typed)
    flow.journal.written(first)
    assert flow.journal.code() == "scaled.set(factor=4)\n"
    assert flow.journal.rewritten(first + "\n# more") == second + "\n# more"
    assert flow.journal.rewritten(first.replace("= 3", "= 9")) is None


def test_running_a_cell_that_lacks_the_edits_asks_about_them(notebook, flow):
    with in_editor(flow):
        flow["scaled"].set(factor=3)
    for text in (CELL, CELL + "\ntotal.then(abs)"):
        error = notebook.fail(text, id="cell")
        assert "    scaled.set(factor=3)\n" in str(error)
        assert "--apply" in str(error)
        assert flow.run()["total"].values == [9]
    notebook.run(CELL.replace("plate", "plate --apply") + "\n# mine", id="cell")
    assert notebook.replacements == [CELL.replace("1+1", "3") + "\n# mine"]
    assert (flow.journal.code(), flow["total"].run().values) == ("", [9])
    with in_editor(flow):
        flow.remove("total")
    notebook.run(CELL.replace("plate", "plate --discard"), id="cell")
    assert (notebook.replacements[1], flow["total"].run().values) == (CELL, [6])


def test_edits_that_were_copied_by_hand_or_discarded_are_not_asked_about(notebook, flow):
    with in_editor(flow):
        flow["scaled"].set(factor=3)
        flow["total"].then(round)
    notebook.run(f"{CELL}\n{flow.journal.code()}", id="cell")
    assert flow["round"].run().values == [9]
    with in_editor(flow):
        flow["scaled"].set(factor=4)
    flow.journal.discard()
    assert flow["round"].run().values == [9]
    notebook.run(CELL, id="cell")


def test_a_value_that_has_no_text_is_never_written_as_something_else(notebook, flow):
    with in_editor(flow):
        flow["scaled"].set(offset=threading.Lock())
    assert flow.journal.rewritten() is None
    assert "cannot be written" in str(notebook.fail(CELL.replace("plate", "plate --apply")))


def test_edits_to_a_workflow_of_plain_cells_are_kept_as_code(notebook, capsys):
    notebook.run("plate = jf.Workflow()")
    cell = "x = plate.values([1]).then(scale)"
    notebook.run(cell)
    flow = notebook["plate"]
    with in_editor(flow):
        flow["scale"].set(factor=flow.param("k", 2))
        flow["values"].then(abs).named("size")
    code = 'x.set(factor=plate.param("k", 2))\nplate["values"].then(abs).named("size")\n'
    assert (flow.journal.rewritten(), flow.journal.code()) == (None, code)
    notebook.run(cell)
    assert "x.set(factor=" in capsys.readouterr().err
