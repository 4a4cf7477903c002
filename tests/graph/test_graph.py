"""Edits: steps, undo, observers, and unfinished graphs."""

import sys
import threading

import numpy as np
import pytest

import jupyflow as jf
from jupyflow.api import editing
from jupyflow.graph.equality import differences
from jupyflow.graph.history import MAX_STEPS
from jupyflow.graph.node import Note
from jupyflow.graph.verbs import VERBS


def scale(x, factor, offset=0):
    return x * factor + offset


def smooth(image: np.ndarray) -> np.ndarray:
    return image


@jf.node(outputs=("whole", "rest"))
def halve(n):
    return divmod(n, 2)


@pytest.fixture
def flow(uncached):
    uncached.values([1, 2]).then(scale, 2, 1).group().then(sum)
    return uncached


def test_each_call_is_one_step_and_a_new_edit_ends_redo(flow):
    flow["scale"].set(factor=3, offset=0)
    flow.remove("group", "sum")
    flow.undo()
    assert flow["sum"].run().values == [9]
    flow.undo()
    assert flow["sum"].run().values == [8]
    flow.redo()
    flow["sum"].named("total")
    flow.redo()
    assert flow["total"].run().values == [9]


def test_history_is_bounded(flow):
    for offset in range(MAX_STEPS + 5):
        flow["scale"].set(offset=offset)
    while flow.graph.undo():
        pass
    assert flow.graph["scale"].arguments["offset"] == 4


def test_observers_hear_of_a_step_once_and_of_a_failed_one_never(flow):
    heard, before = [], flow.graph.snapshot()
    stop = flow.graph.observe(heard.append)
    with pytest.raises(jf.GraphError), flow.graph.step():
        flow.remove("sum")
        flow["scale"].set(facter=1)
    assert (heard, differences(flow.graph, before)) == ([], [])
    with flow.graph.step("Both", origin="editor"):
        flow["scale"].named("a").named("b")
        flow.graph.put_note(Note("look"))
        flow.remove(flow.values([]))
    stop()
    flow.undo()
    (change,) = heard
    assert (change.label, [edit.kind for edit in change.edits]) == ("Both", ["nodes", "notes"])
    assert (change.edits[0].before.name, change.edits[0].after.name) == ("scale", "b")


def test_a_view_that_fails_stops_neither_the_edit_nor_other_views(flow):
    heard = []
    flow.graph.observe(lambda change: 1 / 0)
    flow.graph.observe(heard.append)
    with pytest.warns(RuntimeWarning, match="ZeroDivisionError"):
        flow["sum"].named("total")
    assert (len(heard), "total" in flow) == (1, True)


def test_threads_may_edit_at_once(flow):
    def add():
        for _ in range(100):
            flow["values"].then(abs)

    threads = [threading.Thread(target=add) for _ in range(4)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert len(set(flow)) == 404


def test_removing_a_node_leaves_those_after_it_unfinished(flow, tmp_path):
    swept = flow.add((tmp_path / "ran").touch).then(scale, jf.sweep(flow["scale"], name="s"), 1)
    flow["values"].then(scale, factor=jf.sweep(flow["scale"]))
    gone = flow["scale"]
    flow.remove(gone)
    assert "group" in repr(flow)
    for name, lack in {"sum": "'input0'", swept: "sets", "scale_3": "'factor'"}.items():
        with pytest.raises(jf.GraphError, match=lack):
            flow.run(name)
    assert not (tmp_path / "ran").exists()
    with pytest.raises(jf.GraphError, match="has been removed"):
        gone.then(abs)
    flow["group"].set(input0=flow["values"])
    assert flow["sum"].run().values == [3]


@pytest.mark.parametrize("verb", VERBS)
def test_any_verb_can_be_added_blank_and_shown_but_not_run(uncached, verb):
    blank = editing.add_blank(uncached, verb)
    assert verb in repr(uncached)
    with pytest.raises(jf.GraphError, match=r"has nothing for|is an input"):
        blank.run()


def test_unsetting_gives_defaults_and_keeps_the_other_arguments(flow):
    flow["scale"].unset("factor")
    assert flow.graph["scale"].arguments.keys() == {"x", "offset"}
    flow["scale"].set(factor=2)
    flow["scale"].unset("x", "offset")
    flow["scale"].set(x=flow.concat(flow["values"], flow.values([5]), key="k"))
    flow["concat"].unset("input0", "key")
    assert flow["sum"].run().values == [10]
    chosen = flow["values"].where(index=0)
    chosen.unset("index")
    assert chosen.run().values == [1, 2]
    with pytest.raises(jf.GraphError, match="Did you mean 'offset'"):
        flow["scale"].unset("ofset")


def test_a_removed_param_leaves_its_default(flow):
    k = flow.param("k", 5)
    flow["scale"].set(factor=k, offset=jf.sweep(k))
    flow.remove(k)
    assert (flow.graph.params, flow["scale"].run().values) == ({}, [10, 15])


def test_another_function_keeps_its_readers_unless_their_output_goes(flow):
    flow["scale"].redefine(lambda n, offset: n - offset, flow["values"], 1)
    assert flow["sum"].run().values == [1]
    halves = flow["values"].then(halve)
    rest = halves["rest"].then(abs)
    halves.redefine(abs, flow["values"])
    with pytest.raises(jf.GraphError, match="'abs' has nothing for"):
        rest.run()


def test_a_wire_is_refused_if_nodes_further_on_cannot_take_it(flow):
    first = flow.unwired.head()
    first.then(smooth)
    paths, version = flow.files("*.tif"), flow.graph.version
    assert "'smooth' takes ndarray" in editing.refusal(first, input0=paths)
    assert "cycle" in editing.refusal(flow["scale"], x=flow["sum"])
    assert editing.refusal(first, input0=flow["values"]) is None
    assert flow.graph.version == version


def test_copies_keep_their_wires_and_bring_their_params(flow):
    flow["scale"].set(factor=flow.param("k", 3))
    ids = [flow.graph[name].id for name in ("scale", "group", "sum")]
    flow.graph.move({ids[0]: (0, 0)})
    clip, other = editing.copied(flow, ids), jf.Workflow(cache=False)
    pasted = editing.paste(flow, clip)
    flow["scale_2"].set(offset=0)
    assert {n: t.values for n, t in flow.run().items()} == {"sum": [11], "sum_2": [9]}
    assert flow.graph.positions[pasted[0]] == (40, 40)
    editing.paste(other, clip)
    other["scale"].set(x=other.values([1]))
    assert other["sum"].run(params={"k": 1}).values == [2]


@pytest.mark.parametrize(
    "change",
    [
        lambda flow: flow["a"].set(offset=1.0),
        lambda flow: flow["a"].set(offset=np.ones(1, "f4")),
        lambda flow: flow["b"].set(factor=jf.sweep(1, 2)),
        lambda flow: flow["b"].set(x=flow["values"]),
        lambda flow: flow["b"].named("b", first="other"),
        lambda flow: flow["b"].options(retries=1),
        lambda flow: flow.param("k", 2),
        lambda flow: flow.output(y=flow["b"]),
        lambda flow: flow.graph.move({0: (1, 1)}),
    ],
)
def test_graphs_are_equal_until_something_in_one_changes(change):
    def build():
        flow, swept = jf.Workflow(), jf.sweep(1, 2)
        a = flow.values([np.nan]).then(scale, swept, np.ones(1)).named("a")
        a.then(lambda x, factor, seed: x, swept, jf.expr("step_seed")).named("b")
        return flow

    flow, other = build(), build()
    assert differences(flow.graph, other.graph) == []
    change(flow)
    assert len(differences(flow.graph, other.graph)) == 1


def test_the_work_of_building_grows_with_the_number_of_nodes():
    def calls(count):
        counter, flow = [0], jf.Workflow()
        out = flow.values([1])
        sys.setprofile(lambda *_: counter.__setitem__(0, counter[0] + 1))
        try:
            for i in range(count):
                out = out.head().then(smooth).named(f"n{i}").options(retries=1)
        finally:
            sys.setprofile(None)
        return counter[0]

    assert calls(300) < 10.5 * calls(30)
