import enum
import queue
from pathlib import Path
from typing import Annotated, Literal

import ipywidgets as w
import numpy as np
import pandas as pd
import pydantic
import pytest
from annotated_types import Ge, Interval
from hypothesis import given, settings
from hypothesis import strategies as st

import jupyflow as jf
from jupyflow.api import editing
from jupyflow.graph.arguments import UNWIRED, Param
from jupyflow.graph.equality import same_value
from jupyflow.graph.verbs import VERBS
from jupyflow.widgets.forms import NodeForm, ParamsForm
from jupyflow.widgets.kinds import kind_of
from tests.widgets.seeing import choose, lines, markup, press, the, within, words


class Edge(enum.Enum):
    WRAP = 1
    CLIP = 2


def clean(
    image,
    sigma: Annotated[float, Interval(gt=0, le=10)] = 2,
    size: "Annotated[int, Ge(0)] | None" = 30,
    share: Annotated[float, pydantic.Field(lt=1)] = 0,
    method: Literal["otsu", "li"] | float = "otsu",
    edge: Edge = Edge.WRAP,
    invert: bool = False,
    flat: Path | None = None,
    label: str = "nuclei",
    columns: str | list[str] | None = None,
    shape=(3, 3),
):
    """Find <b>objects</b>.

    Parameters
    ----------
    sigma, size
        In `pixels`.
    """
    return sigma


def form_of(out):
    form = NodeForm(out.flow)
    form.show(out.wire.node)
    return form


def argument(out, name):
    return out.graph.nodes[out.wire.node].arguments.get(name, ...)


def enter(form, name, text):
    field = form.fields.named[name]
    the(w.Text, field).value = text
    return words(field.problem)


def typed(form, name):
    return the(w.Text, form.fields.named[name]).value


@pytest.fixture
def out(uncached):
    return uncached.table([{"#well": "A1", "dose": 3, "value": 1}]).then(clean)


@pytest.mark.parametrize(
    ("name", "text", "value"),
    [
        ("sigma", " 1e-1", 0.1),
        ("size", "5.0", 5),
        ("size", "None", None),
        ("flat", '"C:\\new\\flat.tif"', Path("C:\\new\\flat.tif")),
        ("label", "01", "01"),
        ("label", "print('x')", "print('x')"),
        ("columns", "area", "area"),
        ("columns", "area, mean GFP", ["area", "mean GFP"]),
        ("columns", "'a, b', 'c'", ["a, b", "c"]),
        ("shape", "5, np.nan", (5, np.nan)),
    ],
)
def test_a_text_becomes_a_value_of_the_parameters_type(out, name, text, value):
    form = form_of(out)
    assert not enter(form, name, text)
    assert same_value(argument(out, name), value)
    enter(form, name, "")
    assert argument(out, name) is ...


@pytest.mark.parametrize(
    ("name", "text", "cause"),
    [
        ("sigma", "0", "above 0, at most 10, not 0"),
        ("sigma", "1,5", "a number"),
        ("sigma", "np.nan", "above 0"),
        ("size", "2.5", "a whole number"),
        ("size", "-1", "at least 0"),
        ("size", "True", "a whole number"),
        ("share", "1", "below 1"),
        ("shape", "disk", "in quotes"),
        ("shape", "open('made', 'w')", "not a plain value"),
    ],
)
def test_a_refused_text_stays_with_its_reason(out, name, text, cause, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    form = form_of(out)
    assert cause in enter(form, name, text)
    out.set(label="other")
    assert (typed(form, name), argument(out, name)) == (text, ...)
    assert cause in words(form)
    assert not list(tmp_path.iterdir())


_WORDS = st.text("a1 ,'\"\\.[(N", min_size=1, max_size=5) | st.sampled_from(["None", "True", "01"])


@settings(max_examples=150)
@given(
    st.sampled_from([str, str | None, str | float, str | int | list[str | int] | None, object]),
    st.data(),
)
def test_the_text_that_is_shown_reads_as_the_same_value(annotation, data):
    extra = {
        str: st.nothing(),
        str | None: st.none(),
        str | float: st.floats(allow_nan=False, allow_infinity=False),
    }
    many = st.lists(_WORDS | st.integers(), min_size=2, max_size=3)
    value = data.draw(_WORDS | extra.get(annotation, st.none() | st.integers() | many))
    kind = kind_of(annotation)
    assert same_value(kind.read(kind.spelt(value)), value)


def test_menus_switches_and_sliders_set_their_parameters(out):
    form = form_of(out)
    fields = form.fields.named
    choose(the(w.Dropdown, fields["edge"]), "CLIP")
    the(w.Checkbox, fields["invert"]).value = True
    fields["sigma"].enter({"mode": "value", "control": "slider"}, "0.3")
    assert 'min="0.1" max="10" step="0.1" value="0.3"' in markup(fields["sigma"])
    choose(the(w.Dropdown, fields["method"]), "a number…")
    enter(form, "method", "0.5")
    given = [argument(out, name) for name in ("edge", "invert", "sigma", "method")]
    assert given == [Edge.CLIP, True, 0.3, 0.5]
    assert "Find <b>objects</b>." in words(form)
    assert "In <code>pixels</code>." in markup(fields["size"])


def test_a_form_follows_code_and_undo_and_makes_no_edit_itself(out):
    form, origins = form_of(out), []
    out.graph.observe(lambda change: origins.append(change.origin))
    enter(form, "sigma", "3")
    out.set(sigma=jf.sweep(1, 2.5), shape=pd.DataFrame({"a": [1]}))
    assert typed(form, "sigma") == "1, 2.5"
    assert "frame of 1 line" in the(w.Text, form.fields.named["shape"]).placeholder
    out.flow.undo()
    assert typed(form, "sigma") == "3"
    out.named("tidy")
    assert form.name.value == "tidy"
    out.flow.remove(out)
    assert words(form) == "Select a node to see its parameters."
    assert origins == ["editor", "code", "code", "code", "code"]


def test_one_click_makes_a_sweep_an_expression_an_input_or_a_param(out):
    form = form_of(out)
    field = form.fields.named["sigma"]
    press(field, "Sweep")
    assert out.run().keys == ("well", "sigma")
    enter(form, "sigma", "range(1, 4)")
    assert "not 11" in enter(form, "sigma", "1, 11")
    assert out.run().values == [1, 2, 3]
    press(field, "Expression")
    assert "not an expression" in enter(form, "sigma", "dose *")
    enter(form, "sigma", "dose * 2")
    assert out.run().values == [6]
    press(field, "Input")
    assert argument(out, "sigma") == UNWIRED
    out.flow.values({"A1": 7}, key="well").named("widths")
    choose(the(w.Dropdown, field), "← widths")
    assert out.run().values == [7]
    press(field, "Param")
    enter(form, "sigma", "4")
    assert (out.run().values, out.run(params={"sigma": 5}).values) == ([4], [5])
    press(field, "Param")
    assert argument(out, "sigma") == 4


def test_a_wire_stays_until_a_value_takes_its_place(out):
    form, wire = form_of(out), argument(out, "image")
    for name in ("Input", "Input", "Sweep", "Input", "Input"):
        press(form.fields.named["image"], name)
        assert argument(out, "image") == wire
    enter(form, "image", "3")
    assert argument(out, "image") == 3


def test_a_shared_sweep_changes_for_all_its_nodes(uncached):
    shared = jf.sweep(1, 2)
    first = uncached.values([2]).then(pow, exp=shared)
    second = first.then(pow, exp=shared)
    enter(form_of(first), "exp", "1, 3")
    assert second.run().values == [2, 512]


def test_every_verb_and_library_node_has_a_form(uncached):
    outs = [editing.add_blank(uncached, verb) for verb in VERBS]
    funcs = [np.divide, np.mean, max, lambda *a, **k: 0, *(entry.func for entry in jf.palette())]
    outs += [uncached.add(func) for func in funcs]
    form, version = NodeForm(uncached), uncached.graph.version
    for out in outs:
        form.show(out.wire.node)
        assert form.name.value == out.name
        assert "jf-problem" not in markup(form)
    form.close()
    assert uncached.graph.version == version


def test_verbs_offer_the_annotations_of_their_input(uncached):
    wells = uncached.table(
        [{"#well": f"0{n}", "#site": s, "value": n} for n in (1, 2) for s in "ab"]
    )
    chosen = wells.where()
    form = form_of(chosen)
    form.planner.wait()
    choose(form.picker, "well")
    form.planner.wait()
    choose(the(w.Dropdown, form.fields.named["#well"]), "02")
    assert chosen.run().values == [2, 2]
    press(form.fields.named["#well"], "Remove")
    groups = chosen.group()
    form.show(groups.wire.node)
    form.planner.wait()
    choose(the(w.Dropdown, form.fields.named["by"]), "site")
    assert groups.then(sum).run().values == [3, 3]


def test_options_and_sets_of_parameters_are_set_and_refused(out):
    form = form_of(out)
    press(form, "Options")
    options = form.options.named
    the(w.Text, options["timeout"]).value = "5"
    the(w.Checkbox, options["local"]).value = True
    assert "cannot run both" in words(options["local"])
    the(w.Text, options["timeout"]).value = ""
    the(w.Text, options["sets"]).value = "[{'sigma': 1}, {'sigma': 4}]"
    assert out.run().values == [1, 4]
    assert form.fold.description == "Options: sets"
    press(options["bypass"], "Param")
    the(w.Checkbox, options["bypass"]).value = True
    assert out.graph.params == {"bypass": True}
    assert out.run(params={"bypass": False}).values == [1, 4]


def test_a_pattern_shows_its_rows_as_it_is_typed(uncached, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "a {b}").mkdir()
    for name in ("A01_<i>_1.tif", "A02_<i>_2.tif", "notes.txt"):
        (tmp_path / "a {b}" / name).touch()
    files = editing.add_blank(uncached, "files")
    form = form_of(files)
    field = form.fields.named["pattern"]
    press(field, "Browse")
    choose(the(w.Select, field), "a {b}/")
    press(field, "This folder")
    field.control.lister.wait()
    assert argument(files, "pattern") == "a {{b}}/{well}_<i>_{part1}.tif"
    assert lines(field)[1] == ["A01", "1", "A01_<i>_1.tif"]
    assert "2 files" in words(field)
    enter(form, "ignore", "A01*")
    field.control.lister.wait()
    assert "1 file:" in words(field)
    enter(form, "pattern", "later/*.tif")
    form.show(None)
    assert argument(files, "pattern") == "later/*.tif"


def test_params_are_added_checked_and_removed(out):
    flow = out.flow
    out.set(sigma=flow.param("width", 1))
    first = out.head(flow.param("rows", 1))
    form = ParamsForm(flow)
    assert "at most 10" in enter(form, "width", "20")
    assert enter(form, "rows", "-1")
    enter(form, "width", "5")
    form.adder.value = "note"
    enter(form, "note", "'x'")
    assert flow.graph.params == {"width": 5, "rows": 1, "note": "x"}
    press(form.fields.named["width"], "Remove")
    assert not isinstance(argument(out, "sigma"), Param)
    assert first.run().values == [5]


def test_a_form_and_undo_reach_a_live_run(uncached, until):
    numbers = queue.Queue()

    @jf.node(live=True)
    def source():
        yield from iter(numbers.get, None)

    def scaled(n, gain: float = 1, offset=0):
        return n * gain + offset

    out = uncached.add(source).then(scaled, offset=uncached.param("offset", 0))
    form, params = form_of(out), ParamsForm(uncached)
    form.run = run = out.start(progress=False)
    edits = [
        lambda: None,
        lambda: enter(form, "gain", "5"),
        lambda: uncached.graph.undo(origin="editor"),
        lambda: enter(params, "offset", "100"),
    ]
    for count, edit in enumerate(edits, 1):
        edit()
        numbers.put(1)
        until(lambda: "scaled" in run.gauges and run.gauges["scaled"].items == count)  # noqa: B023
    numbers.put(None)
    assert run.result().values == [[1, 5, 1, 101]]


def test_showing_a_loaded_workflow_runs_none_of_its_code(uncached, tmp_path):
    from jupyflow.api import files
    from jupyflow.widgets.pairing import Pairing

    numbers = uncached.values([1])
    numbers.then(lambda a, b, gain=2: a, numbers).named("own").group()
    flow = jf.load(uncached.save(tmp_path / "a.jflow"))
    for panel in (NodeForm(flow), Pairing(flow)):
        for id_ in flow.graph.nodes:
            panel.show(id_)
            panel.planner.wait()
            assert list(within(panel))
    assert files.is_dormant(flow)
