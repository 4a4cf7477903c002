"""Random edits to random workflows can be undone, and a cell that holds them rebuilds them."""

import contextlib
import re

import numpy as np
import pytest
from hypothesis import Phase, given, note, settings
from hypothesis import strategies as st

import jupyflow as jf
from jupyflow.api import editing
from jupyflow.graph.equality import differences
from jupyflow.graph.node import Note
from jupyflow.graph.verbs import VERBS
from tests.flows import flows, outcome

SETUP = """
import numpy as np
SIGMA = 2
extra = {"offset": 1}

@jf.node(outputs=("low", "high"))
def around(x):
    return x - 1, x + 1

def twice(out):
    return out.then(scale, 2).then(abs)

inner = jf.Workflow("inner")
inner.input("x").then(scale, inner.param("gain", 2))
"""
BY_HAND = [
    """# the numbers
raw = flow.values({"A1": 1, "A2": 2}, 'well')   # two wells

k = flow.param("k", 3)
scaled = (
    raw.then(abs)  # first
    .then(
        scale,
        factor = SIGMA,  # px
        offset=k,
    )
    .options(retries=1)
    .where(well=["A1", "A2"]).then(around)["low"]
)
both = flow.add(add, scaled, other=raw.then(scale, offset=jf.expr("step_seed"))).match(on="well")
flow["abs"].group("well").then(sum).named("µ total")
flow.output(result=both)""",
    """x = flow.values([1, 2]); y = x.then(abs)
for i in range(2):
    x = x.then(scale, i).options(retries=i)
x = x.then(scale, offset=jf.expr("step_seed"))
x = twice(x).then(scale, **extra)
outs = [y.then(scale, f) for f in (1, 2)]
x.set(factor=y)
joined = flow.concat(outs, key="from").head()
last = y.then(add).then(abs)
last.set(x=joined) if False else None
flow["add"].set(other=x)
print(last.name)
""",
    """import math\r
source = flow.input("source")\r
swept = jf.sweep(1, 2)\r
a, b = source.then(scale, swept), source.then(scale, offset=swept)\r
box = a.then(inner, gain=flow.param("gain", 4))\r
values = flow["box/scale"].then(math.floor).annotate(plate="P1", n=1).key("plate")\r
b.then(scale, factor=jf.sweep(flow.values([3]), name="v")).top(2, lowest=True)\r
a.options(cache=False)\r
def late(x):\r
    return x\r
alias = box\r
alias.then(late)\r
""",
]
KINDS = ["set"] * 3 + ["remove", "add"] * 2 + ["unset", "rename", "insert", "verb"] + ["other"] * 3


def edit(flow, draw, functions):
    """Make one edit as an editor would. Some are refused, and change nothing."""

    def one(*choices):
        return draw(st.sampled_from(choices))

    def out():
        chosen = flow[one(*flow)]
        ports = flow.graph.node_at(chosen.wire).ports
        return chosen[one(*ports.outputs)] if ports and ports.outputs else chosen

    def value():
        kind = one("plain", "plain", "wire", "wire", "sweep", "over", "param")
        if kind == "plain":
            return one(5, "it's", np.ones(2), jf.expr("step_seed"), flow.unwired, np.mean)
        if kind == "param":
            return flow.param(one("k", "new"), one(3, 4))
        return out() if kind == "wire" else jf.sweep(out() if kind == "over" else [1, 2])

    if not list(flow):
        return editing.add_blank(flow, "values")
    target = flow[one(*flow)]
    node = flow.graph.node_at(target.wire)
    names = [*node.arguments, *(node.ports.keywords if node.ports else ["well", "#on"])]
    match one(*KINDS):
        case "set" if node.ports:
            target.set(**{one(*names or ["x"]): value()})
        case "set":
            name = one(*names)
            target.set(**{name: out() if name.startswith("input") else one("A1", 2, ["a", "b"])})
        case "unset":
            target.unset(one(*names or ["x"]))
        case "remove":
            flow.remove(target)
        case "rename":
            target.named(one("cells", "scale", "abs", "x", "two words", "abs_2", "raw"))
        case "add":
            out().then(one(*functions))
        case "insert" if node.inputs:
            name, wire = one(*node.inputs.items())
            target.set(**{name: jf.Output(flow, wire).then(one(*functions))})
        case "verb":
            editing.add_blank(flow, one(*VERBS))
        case _:
            inputs = [jf.Output(flow, wire) for wire in node.inputs.values()]
            one(
                lambda: target.match(**one({}, {"cross": True}, {"optional": "other"})),
                lambda: target.options(**one({"retries": 0}, {"retries": 2}, {"bypass": True})),
                lambda: target.match(cross=flow.param("switch", False)),
                lambda: target.options(bypass=flow.param("switch", False)),
                lambda: flow.concat({"one": target, "other": out()}),
                lambda: target.redefine(one(*functions), *inputs[:1]),
                lambda: editing.set_sets(target, jf.sweep([{"offset": 1}])),
                lambda: editing.paste(flow, editing.copied(flow, [node.id, out().wire.node])),
                lambda: flow.param(one(*flow.graph.params, "unused"), 9),
                lambda: flow.remove(flow.param(one(*flow.graph.params, "unused"), 9)),
                lambda: flow.output(**{one("result", "more"): one(out(), None)}),
                lambda: flow.graph.move({node.id: (1, 2)}),
                lambda: flow.graph.put_note(Note("look")),
            )()


def make_edits(flow, data, functions):
    for _ in range(data.draw(st.integers(1, 5))):
        with contextlib.suppress(jf.JupyflowError), flow.graph.step("Edit", origin="editor"):
            edit(flow, data.draw, functions)


@settings(phases=[Phase.generate], max_examples=15)
@given(flows(most=4), st.data())
def test_undo_gives_back_an_equal_graph_with_equal_results(flow, data):
    before, results = flow.graph.snapshot(), outcome(flow)
    flow.graph.history.clear()
    make_edits(flow, data, [abs, np.negative, divmod])
    after, steps = flow.graph.snapshot(), len(flow.graph.history.done)
    for method, expected in ((flow.undo, before), (flow.redo, after), (flow.undo, before)):
        for _ in range(steps):
            method()
        assert differences(flow.graph, expected) == []
        assert list(flow) == [node.name for node in expected.nodes.values()]
    assert outcome(flow) == results


def check_rewriting(notebook, body, data):
    variables = notebook.shell.user_ns
    given = dict(variables)

    def build(text):
        """Run a cell as a fresh kernel would."""
        variables.clear()
        variables.update(given)
        notebook.shell.run_cell_magic("workflow", "w", text.removeprefix("%%workflow w\n") or "\n")
        return notebook["w"]

    try:
        flow = build(body)
        for _ in range(2):  # the second round edits what the first one wrote
            original = flow.journal.cell.text
            make_edits(
                flow, data, [abs, np.negative, *map(given.get, ("scale", "around", "inner"))]
            )
            text, lines = flow.journal.rewritten(), flow.journal.code()
            note(f"{original}\n-----\n{text}\n-----\n{lines}")
            comments = re.findall(r"# [\w ]+", original)
            assert all(comment in text for comment in comments)
            edited = flow.graph.snapshot()
            flow.journal.discard()
            assert flow.journal.rewritten() == original
            appended = build(f"{original}\n{lines}").graph
            assert set(differences(appended, edited, layout=False)) <= {"the inputs differ"}
            flow = build(text)
            assert differences(flow.graph, edited, layout=False) == []
    finally:
        variables.clear()
        variables.update(given)


@pytest.mark.parametrize("body", BY_HAND, ids=["chains", "loops", "ports"])
def test_a_cell_written_by_hand_rebuilds_the_edited_graph(notebook, body):
    notebook.run(SETUP)

    @settings(phases=[Phase.generate], max_examples=12)
    @given(st.data())
    def check(data):
        check_rewriting(notebook, body, data)

    check()


def test_a_cell_of_any_verbs_rebuilds_the_edited_graph(notebook):
    @settings(phases=[Phase.generate], max_examples=12)
    @given(flows(most=4), st.data())
    def check(flow, data):
        setup, body = re.split(r"(?m)^flow = jf.Workflow.*\n", flow.to_code())
        variables = notebook.shell.user_ns
        given = dict(variables)
        try:
            exec(SETUP + setup, variables)
            check_rewriting(notebook, body, data)
        finally:
            variables.clear()
            variables.update(given)

    check()
