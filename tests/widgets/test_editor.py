"""The editor's half in the kernel, worked with the messages that the browser sends."""

import itertools
import threading
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import jupyflow as jf
from jupyflow.graph.equality import differences
from jupyflow.graph.verbs import VERBS
from jupyflow.widgets import documents
from jupyflow.widgets.addresses import mark
from jupyflow.widgets.editor import MIME_TYPE


class Hand:
    """Stands where the browser would."""

    def __init__(self, editor):
        self.editor, self.surface, self.flow = editor, editor.surface, editor.flow
        self.notices, self._numbers = [], itertools.count(1)
        self.surface.send = lambda notice: self.notices.append(notice["text"])
        self.ask("resume", layout=None, gestures=[])

    def ask(self, type, **fields):
        self.surface.receive({"type": type, **fields})

    def edit(self, type, **fields):
        self.ask("gesture", page="p", number=next(self._numbers), edits=[{"type": type, **fields}])

    def add(self, entry, after=None, **fields):
        source = {"source": end(after)} if after else {}
        self.edit("add", entry=entry, label="", at=None, **source, **fields)

    def run(self, *nodes, trial=False):
        self.ask("run", nodes=list(nodes), trial=trial)
        return self.settle()

    def settle(self):
        """Wait for the run and the plan, and give what each node says."""
        self.surface.draw()
        self.editor.wait()
        return {name: status["text"] for name, status in self.surface.statuses.items()}

    def states(self):
        self.settle()
        return {name: status["state"] for name, status in self.surface.statuses.items()}

    def box(self, name):
        self.surface.draw()
        return next(box for box in self.surface.picture["boxes"] if box["name"] == name)

    def look_at(self, name):
        self.surface.draw()
        self.surface.selected = [name]
        self.settle()
        return self.editor.drawer.inspector


def end(node, port=None):
    return {"node": node, "port": port}


@pytest.fixture
def hand():
    hand = Hand(jf.Workflow().edit())
    yield hand
    hand.editor.close()


def invert(x: float) -> float:
    return 1 / x


def shout(text: str) -> str:
    return text.upper()


def scale(x, factor: float = 1):
    return x * factor


class Halves(NamedTuple):
    low: int
    high: int


def halves(x) -> Halves:
    return Halves(x // 2, x - x // 2)


def count_up(n) -> Iterator[int]:
    yield from range(n)


def test_a_workflow_has_one_editor_whose_output_falls_back_to_its_picture(hand):
    hand.flow.values([1]).named("<b>")
    assert hand.flow.edit(height=500) is hand.editor
    bundle = hand.editor._repr_mimebundle_()
    assert bundle["text/html"] == hand.flow._repr_html_() and MIME_TYPE in bundle
    assert bundle["text/plain"] == "<Editor of 'workflow'>"
    with pytest.raises(jf.GraphError, match="pixels"):
        hand.flow.edit(height="tall")


def test_a_change_in_python_reaches_the_picture_by_itself(hand, until):
    hand.flow.values([1]).then(scale, factor=jf.sweep(1, 2))
    until(lambda: len(hand.surface.picture["wires"]) == 1)
    assert hand.box("scale")["settings"] == [{"name": "factor", "text": "1, 2", "kind": "sweep"}]


def test_every_entry_of_the_list_can_be_added_and_drawn(hand):
    entries = [entry["id"] for entry in hand.surface.catalogue]
    assert {*VERBS, "jupyflow.nodes.image.read"} <= set(entries)
    hand.surface.restored = False  # no plans
    hand.surface.unobserve_all()  # and no forms
    for entry in entries:
        hand.add(entry)
        assert hand.box(hand.surface.selected[0])["outputs"]
        hand.edit("undo")
    assert not hand.notices and not list(hand.flow)


def test_ports_and_wires_tell_rows_streams_and_parameter_sets_apart(hand):
    flow = hand.flow
    flow.values([3]).then(count_up).then(scale)
    flow.table([{"factor": 2}, {"factor": 3}])
    sets = end("scale", hand.box("scale")["spare"][-1]["name"])
    hand.edit("wire", source=end("table"), target=sets)
    assert [wire["kind"] for wire in hand.surface.picture["wires"]] == ["rows", "stream", "sets"]
    assert flow["scale"].run().values == [[0, 2, 4], [0, 3, 6]]
    hand.edit("remove", nodes=[], notes=[], wires=[sets])
    assert flow["scale"].run().values == [[0, 1, 2]]


def test_a_wire_can_start_at_a_named_output_and_end_at_any_parameter(hand):
    numbers = hand.flow.values([5])
    numbers.then(halves), numbers.then(scale)
    assert [port["name"] for port in hand.box("halves")["outputs"]] == ["low", "high"]
    hand.edit("wire", source=end("halves", "high"), target=end("scale", "factor"))
    assert hand.flow["scale"].run().values == [15]


def test_a_wire_that_cannot_fit_is_refused_with_the_reason_and_the_old_one_stays(hand):
    hand.flow.values([1]).then(invert).then(scale)
    hand.flow.values(["a"]).then(shout)
    before = hand.flow.graph.snapshot()
    hand.edit("wire", source=end("invert"), target=end("shout", "text"), instead=end("scale", "x"))
    hand.edit("wire", source=end("scale"), target=end("invert", "x"))
    assert "takes str" in hand.notices[0] and "cycle" in hand.notices[1]
    assert not differences(before, hand.flow.graph) and hand.surface.handled == {"p": 2}


def test_gestures_that_waited_still_find_a_node_that_one_of_them_renamed(hand):
    hand.flow.values([1])
    hand.edit("rename", node="values", name="ones")
    hand.add("head", after="values")
    assert hand.flow["head"].run().values == [1] and not hand.notices


def test_gestures_sent_again_count_once_and_an_old_undo_takes_no_code_back():
    flow = jf.Workflow()
    flow.values([1])
    surface = flow.edit().surface
    add = {"type": "add", "entry": "head", "label": "", "at": None, "source": end("values")}
    edits = enumerate([{"type": "undo"}, add, add, {"type": "undo"}], 1)
    gestures = [{"page": "p", "number": number, "edits": [edit]} for number, edit in edits]
    layout = {"placed": {"values": [5, 6], "gone": [0, 0]}, "notes": []}
    for _ in range(2):
        surface.receive({"type": "resume", "layout": layout, "gestures": gestures})
    assert list(flow) == ["values", "head"] and surface.places == {"values": [5, 6]}
    flow.edit().close()


@settings(max_examples=12)
@given(st.data())
def test_any_gestures_leave_a_whole_picture_and_undo_takes_them_all_back(data):
    flow = jf.Workflow(cache=False)
    flow.values([4]).then(halves)["low"].then(scale)
    flow.values([1, 2]).then(scale).head(1)
    flow.graph.history.clear()
    before, hand = flow.graph.snapshot(), Hand(flow.edit())
    for _ in range(8):
        if not (boxes := hand.surface.picture["boxes"]):
            break
        a, b = (data.draw(st.sampled_from(boxes)) for _ in range(2))
        source = end(a["name"], data.draw(st.sampled_from(a["outputs"]))["name"])
        ports = [*b["inputs"], *b["spare"]] or [{"name": "items"}]
        target = end(b["name"], data.draw(st.sampled_from(ports))["name"])
        entry = data.draw(st.sampled_from(VERBS))
        gestures = [
            ("add", {"entry": entry, "label": "", "at": [1, 2], "source": source}),
            ("add", {"entry": entry, "label": "", "at": None, "target": target}),
            ("wire", {"source": source, "target": target}),
            ("remove", {"nodes": [a["name"]], "wires": [], "notes": []}),
            ("remove", {"nodes": [], "wires": [target], "notes": []}),
            ("duplicate", {"nodes": [a["name"], b["name"]]}),
            ("bypass", {"nodes": [a["name"]]}),
            ("rename", {"node": a["name"], "name": b["name"][:4]}),
        ]
        kind, fields = data.draw(st.sampled_from(gestures))
        hand.edit(kind, **fields)
        said = hand.settle()
        hand.ask("look")  # which plans all anew
        assert hand.settle() == said
        picture = hand.surface.picture
        assert [box["name"] for box in picture["boxes"]] == list(flow)
        assert len(picture["wires"]) == sum(len([*n.wires()]) for n in flow.graph.nodes.values())
    while hand.surface.history["undo"]:
        hand.edit("undo")
    hand.editor.close()
    assert not differences(before, flow.graph)
    assert not [notice for notice in hand.notices if "Error: " in notice]


def test_nodes_say_what_will_run_what_ran_and_what_is_out_of_date(hand):
    scaled = hand.flow.values([1, 2, 4]).then(invert).then(scale)
    assert hand.settle() == {"values": "3 rows", "invert": "3 to run", "scale": "3 to run"}
    assert hand.run()["scale"].startswith("3 steps · ")
    hand.edit("rename", node="invert", name="inverse")
    assert hand.states() == {"values": "done", "inverse": "done", "scale": "done"}
    scaled.set(factor=2)
    assert hand.states() == {"values": "done", "inverse": "done", "scale": "stale"}
    assert "out of date" in hand.look_at("scale").message.value
    hand.edit("undo")
    assert hand.states()["scale"] == "done"


def test_an_edit_plans_only_the_nodes_that_are_joined_to_it(hand, monkeypatch):
    for name in ("near", "far"):
        hand.flow.values([1, 2]).then(scale).named(name)
    hand.settle()
    planned, plan = [], jf.Workflow.plan
    monkeypatch.setattr(
        jf.Workflow, "plan", lambda flow, *outs: planned.extend(outs) or plan(flow, *outs)
    )
    hand.add("head", after="near")
    assert hand.settle()["far"] == "2 to run"
    assert {out.name for out in planned} == {"head"}


def test_entries_find_fields_that_a_new_kernel_has_yet_to_show(hand, tmp_path):
    wells = hand.flow.values({"A1": 1, "A2": 2}, key="well")
    wells.then(scale, factor=hand.flow.param("gain", 1)).where()
    wells.then(max, wells), hand.flow.files("*.txt", root=tmp_path)
    (tmp_path / "a.csv").touch()

    def enter(value, control="text", mode="value", **parts):
        parts |= {"control": control, "mode": mode}
        hand.edit("enter", address=[mark(word, part) for part, word in parts.items()], value=value)

    enter("A2", "pick", node="where", group="arguments", field="#well")
    enter("3", group="params", field="gain")
    enter("2", node="scale", group="options", field="retries")
    enter("skip", "menu", node="max", group="match", field="unmatched")
    enter(
        "a.csv", "entries", node="files", group="arguments", field="pattern", folder=str(tmp_path)
    )
    graph = hand.flow.graph
    assert not hand.notices and hand.flow["where"].run().values == [6]
    assert (graph["scale"].options.retries, graph["max"].match.unmatched) == (2, "skip")
    assert graph["files"].kwargs["pattern"] == "*.csv"
    enter("4, 5", mode="sweep", node="scale", group="arguments", field="factor")
    assert hand.flow["where"].run().values == [8, 10]
    enter("1", node="scale", group="arguments", field="gone")
    assert "'gone'" in hand.notices[0]


def test_a_changed_file_makes_its_nodes_out_of_date(hand, tmp_path):
    (tmp_path / "a.txt").write_text("one")
    hand.flow.files("{name}.txt", root=tmp_path).then(Path.read_text).then(shout)
    hand.run()
    (tmp_path / "a.txt").write_text("three")
    hand.ask("look")
    assert hand.states() == {"files": "done", "read_text": "stale", "shout": "stale"}


def test_the_node_at_which_a_plan_fails_says_so_and_the_others_are_planned(hand, tmp_path):
    hand.flow.values([1]).then(invert)
    hand.flow.files("{name}.tif", root=tmp_path).then(str)
    assert hand.settle() == {"values": "1 row", "invert": "1 to run", "files": "cannot run"}
    assert "{name}.tif" in hand.look_at("files").message.value


def test_a_failure_opens_with_its_row(hand):
    hand.flow.values({"A1": 0, "A2": 2}, key="well").then(invert).then(scale)
    assert hand.run()["invert"] == "1 of 2 failed"
    hand.ask("failures", node="invert")
    hand.settle()
    assert hand.editor.drawer.inspector.tabs["failures"].description == "Failures 1"


def test_any_node_can_be_looked_at_after_a_run_but_one_with_effects_is_not_called_again(hand):
    calls = []
    hand.flow.values([1, 2]).then(invert).then(lambda x: calls.append(x) or x).then(scale)
    hand.run()
    assert hand.look_at("invert").title.value == "invert"
    assert "run up to it" in hand.look_at("lambda").message.value
    assert calls == [1, 0.5]


def test_a_trial_takes_a_few_rows_keeps_lookups_whole_and_writes_nothing(hand, tmp_path):
    numbers = hand.flow.values(range(1, 101))
    total = hand.flow.values(range(10), key="k").group().then(sum).named("total")
    summed = numbers.then(scale, factor=total).group().then(sum)
    summed.write("sum.json", root=tmp_path)
    before = hand.flow.graph.snapshot()
    assert hand.run(trial=True)["scale"].startswith("tried 3")
    assert [t.values for t in hand.editor.runner.last.tables.values()] == [[(1 + 2 + 3) * 45]]
    assert not list(tmp_path.iterdir()) and not differences(before, hand.flow.graph)


def test_a_trial_ends_an_endless_stream(hand):
    def endless():
        yield from itertools.count()

    hand.flow.add(endless).then(scale)
    hand.run(trial=True)
    assert [t.values for t in hand.editor.runner.last.tables.values()] == [[list(range(20))]]


def test_a_run_leaves_the_editor_free_and_can_be_stopped(hand):
    begun, go = threading.Event(), threading.Event()
    hand.flow.values(range(50)).then(lambda x: begun.set() or go.wait()).options(local=True)
    hand.ask("run", nodes=[], trial=False)
    begun.wait()
    hand.add("head", after="values")
    hand.ask("run", nodes=[], trial=False)
    assert "head" in list(hand.flow) and "under way" in hand.notices[0]
    hand.ask("stop")
    go.set()
    assert hand.settle()["lambda"].startswith("stopped after")


def test_a_sub_workflow_opens_with_the_statuses_of_its_nodes_and_folds(hand):
    inner = jf.Workflow("inner")
    inner.input("x").then(invert).then(scale)
    hand.flow.values([1, 2]).then(inner)
    assert hand.box("inner")["nested"] and hand.settle()["inner"] == "4 to run"
    assert hand.run()["inner"].startswith("4 steps")
    hand.ask("open", path=["inner"])
    assert hand.settle()["inner/invert"].startswith("2 steps")
    hand.flow.remove("inner")
    assert hand.box("values") and hand.surface.picture["path"] == ["workflow"]


def test_a_file_of_nodes_adds_to_the_list(hand, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("lab_nodes.py").write_text("import jupyflow as jf\n@jf.node\ndef triple(x): return 3 * x")
    hand.flow.values([2])
    hand.ask("browse")
    hand.edit("load", path=hand.surface.files[0]["id"])
    hand.add(next(e["id"] for e in hand.surface.catalogue if e["name"] == "triple"), "values")
    assert hand.flow["triple"].run().values == [6]
    hand.edit("load", path="missing.jflow")
    assert "1 node" in hand.notices[0] and "missing.jflow" in hand.notices[1]


def test_a_file_whose_code_names_a_file_elsewhere_runs_in_its_tab(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("gain.txt").write_text("7")
    Path("flows").mkdir()
    flow = jf.Workflow(cache=False)
    flow.values([2]).then(lambda x: x * int(Path("gain.txt").read_text()))
    text = flow.save("flows/a.jflow").read_text()
    monkeypatch.chdir("flows")
    for _ in range(2):
        documents.show("a.jflow", text)
        hand = Hand(documents._shown[0])
        hand.run()
        assert [t.values for t in hand.editor.runner.last.tables.values()] == [[14]]
    documents.show("a.jflow", "{")
    assert Path.cwd().name == "flows"


def test_showing_a_file_neither_runs_nor_changes_it(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    flow = jf.Workflow()
    flow.values([1]).then(lambda x: x).named("own")
    text = flow.save("a.jflow").read_text().replace("lambda x: x", "open('ran', 'w') and abs")
    documents.show("a.jflow", text)
    hand = Hand(documents._shown[0])
    hand.ask("text", text=text)
    hand.ask("look")
    hand.look_at("own")
    for tab in ("Inputs", "Code"):
        hand.editor.drawer.turn_to(tab)
        hand.settle()
    assert not Path("ran").exists() and hand.surface.rewrite is None
    hand.add("head", after="own")
    assert '"head"' in hand.surface.rewrite["after"] and not Path("ran").exists()
    hand.run()
    assert Path("ran").exists()
    documents.show("a.jflow", "{ not a workflow")
    assert "a.jflow" in capsys.readouterr().out and not documents._shown
