import ipywidgets as w
import pytest

import jupyflow as jf
from jupyflow.widgets.pairing import Pairing
from tests.widgets.seeing import choose, lines, press, the, words


def measure(image, mask, scale=1):
    raise AssertionError("no step may run")


def opened(out):
    panel = Pairing(out.flow)
    panel.show(out.wire.node)
    panel.planner.wait()
    return panel


@pytest.fixture
def images(uncached):
    return uncached.values({f"A{n}": n for n in range(1, 21)}, key="well")


def test_leftovers_come_first_and_match_can_let_them_go(images):
    masks = images.flow.values({f"{'aA'[n > 1]}{n}": n for n in range(1, 21)}, key="well")
    out = images.then(measure, masks, scale=jf.sweep(1, 2))
    panel = opened(out)
    assert "differs only in case" in words(panel)
    assert lines(panel.rows) == [["#well"], ["A1"]]
    choose(the(w.Dropdown, panel.fields.named["unmatched"]), "skip")
    panel.planner.wait()
    assert lines(panel.rows)[:2] == [["image", "mask", "#scale"], ["#well=A2", "#well=A2", "1"]]
    press(panel, "Next page")
    assert "9–16 of 38 steps" in words(panel)
    press(panel, "1 of mask skipped")
    assert lines(panel.rows)[1] == ["a1"]
    assert not out.plan().problems


def test_inputs_that_cannot_pair_show_their_keys_and_the_way_out(images):
    masks = images.flow.table([{"#file": "x", "well": "A1", "value": 0}])
    panel = opened(images.then(measure, masks))
    assert lines(panel.inputs)[1:] == [
        ["image", "values", "20", "#well"],
        ["mask", "table", "1", "#file"],
    ]
    assert "cross=True" in words(panel.message)
    for name, pick in (("on", "well"), ("optional", "mask")):
        choose(the(w.Dropdown, panel.fields.named[name]), pick)
        panel.planner.wait()
    assert lines(panel.rows)[1:3] == [["#well=A1", "#file=x"], ["#well=A2", "None"]]


def test_it_follows_the_wires(images):
    out = images.then(measure, images.flow.unwired)
    panel = opened(out)
    assert "mask" in words(panel.message)
    out.set(mask=images)
    panel.planner.wait()
    assert "20 steps" in words(panel)
    out.set(mask=1)
    panel.planner.wait()
    assert words(panel).startswith("Select a node with several inputs")
