"""The editor in a notebook, in a real JupyterLab with a real kernel."""

import re

import pytest

from jupyflow.demo import make_plate

expect = pytest.importorskip("playwright.sync_api").expect

NUMBERS = """%%workflow numbers --edit
# Three wells.
wells = flow.values({"A1": -1, "A2": 2, "A3": -3}, key="well")
sizes = wells.then(abs)  # no sign
"""
# It lasts until the test lets it go.
BUSY = """import os, time
while not os.path.exists("go"):
    time.sleep(0.02)
"""


def add_after(lab, name, *choices, by=(70, 0)):
    lab.drag(lab.port(name), by=by)
    lab.choose(*choices)
    expect(lab.node(choices[-1])).to_be_visible()
    expect(lab.page.locator(".jf-node-name input")).to_have_value(choices[-1])


def type_in(field, text):
    line = field.locator("input[type=text]").first
    line.fill(text)
    line.press("Enter")


def test_an_analysis_built_with_the_mouse_is_code_and_outlasts_a_restart(notebook):
    lab = notebook("%%workflow plate --edit\n")
    make_plate(lab.folder / "plate", rows="A")
    lab.tool("Add the first node")
    lab.choose("sources", "files")
    type_in(lab.field("pattern"), "plate/{well}_dna.tif")
    expect(lab.status("files")).to_have_text("6 rows")
    lab.drag(lab.node("files").locator("header"), by=(-330, -40))
    add_after(lab, "files", "image", "files", "read")
    add_after(lab, "read", "image", "segment", "threshold", by=(60, 50))
    lab.field("factor").locator("button[title^=Sweep]").click()
    expect(lab.node("threshold").locator("[data-kind=sweep]")).to_be_visible()
    type_in(lab.field("factor"), "0.8, 1.2")
    expect(lab.node("threshold").locator("[data-kind=sweep]")).to_have_text("0.8, 1.2")
    add_after(lab, "threshold", "rows", "group")
    lab.tool("Add a note")
    lab.page.keyboard.type("Checked on Monday\n")

    lab.tool("Run all")
    expect(lab.status("threshold")).to_contain_text("12 steps")
    lab.select("threshold")
    expect(lab.page.locator(".jf-drawer table")).to_contain_text("A06")  # no longer the group
    lab.page.locator(".jf-drawer button.jf-row-button").first.click()
    expect(lab.page.locator(".jf-drawer canvas").first).to_be_visible()
    lab.wait_for_code(".group()")
    code = lab.cells()[1]
    assert '.files("plate/{well}_dna.tif")' in code
    assert ".then(image.threshold, factor=jf.sweep(0.8, 1.2))" in code

    table = "[(r.annotations, [int(m.sum()) for m in r.value]) for r in plate['group'].run()]"
    before = lab.value("plate"), lab.layout(), lab.value(table)
    assert len(before[1]) == 4 and before[2].count("factor") == 2
    lab.page.evaluate("localStorage.clear()")  # the notebook alone must do
    lab.restart()
    lab.run_all()
    expect(lab.status("threshold")).to_have_text("12 steps · cached")
    expect(lab.surface.locator(".jf-note-box")).to_have_text("Checked on Monday")
    assert (lab.value("plate"), lab.layout(), lab.value(table)) == before
    assert lab.cells()[1] == code


def test_the_diagram_follows_the_code_and_goes_on_after_a_reload(notebook):
    lab = notebook(NUMBERS, "numbers.edit()")
    everywhere = lab.page.locator(".jf-box[data-name=text]")
    lab.drag(lab.node("sizes").locator("header"), by=(20, 90))
    placed = lab.layout()["sizes"]
    lab.set_cell(1, NUMBERS + "text = sizes.then(str)\n")
    lab.run_cell(1)
    expect(everywhere).to_have_count(2)
    assert lab.layout()["sizes"] == placed

    lab.drag(lab.node("wells").locator("header"), by=(0, -30))
    lab.saved()
    layout = lab.layout()
    lab.reload()
    expect(lab.node("text")).to_be_visible()
    assert lab.layout() == layout
    lab.select("text")
    lab.page.keyboard.press("Delete")
    expect(everywhere).to_have_count(0)
    lab.wait_for_code(NUMBERS, whole=True)
    lab.tool("Undo")
    lab.wait_for_code("sizes.then(str)")

    # With no kernel that knows the editor, its output is the workflow's picture.
    lab.saved()
    lab.close_all()
    lab.open(f"{lab.folder.name}/test.ipynb")
    expect(lab.page.locator(".jf-picture").first).to_contain_text("sizes")
    expect(lab.page.get_by_text("Error displaying widget").first).to_be_hidden()


def test_the_keyboard_drives_the_editor_and_never_the_notebook(notebook):
    lab = notebook(NUMBERS, "def double(x):\n    return 2 * x", "'the last cell'")
    keys, others = lab.page.keyboard, lab.cells()[2:]
    lab.surface.locator(".react-flow__pane").click(position={"x": 300, "y": 10})
    keys.type("ddzm")
    lab.page.locator(".jf-side").click(position={"x": 100, "y": 300})
    keys.type("dd")
    keys.press("Escape")
    for key in ("ArrowRight", "ArrowRight", "a"):
        keys.press(key)
    lab.search("double")
    expect(lab.surface.locator(".selected > .jf-box")).to_have_attribute("data-name", "double")
    keys.press("F2")
    keys.type("twice\n")
    lab.wait_for_code("twice = sizes.then(double)")
    keys.type("dd")
    keys.press("Control+c")
    keys.press("Control+v")
    expect(lab.surface.locator(".selected > .jf-box")).to_have_attribute("data-name", "twice_2")
    keys.press("x")
    keys.press("Enter")
    expect(lab.status("twice_2")).to_have_text("needs x")
    for key in ("Escape", "ArrowRight", "w"):
        keys.press(key)
    lab.search("twice_2: x")
    lab.wait_for_code("twice_2 = wells.then(double)")
    keys.press("Shift+R")
    expect(lab.status("twice")).to_contain_text("3 steps")
    for _ in range(5):
        keys.press("Control+z")
    lab.wait_for_code(NUMBERS, whole=True)
    assert lab.cells()[2:] == others and len(lab.cells()) == 4


def test_edits_made_while_a_cell_is_busy_are_not_lost(notebook):
    lab = notebook(NUMBERS, BUSY, run=1)

    def add_head_while_busy(waiting):
        lab.run_cell(2, wait=False)
        lab.select("sizes")
        lab.tool("Add a node")
        lab.search("head")
        lab.drag(lab.node("wells").locator("header"), by=(0, 30))
        expect(lab.surface.locator(".jf-waiting")).to_have_text(f"{waiting} wait for the kernel")

    add_head_while_busy("2 edits")
    moved = lab.layout()["wells"]
    lab.set_cell(1, lab.cells()[1].replace("Three wells", "Three wells, typed meanwhile"))
    (lab.folder / "go").touch()
    lab.wait_for_code("sizes.head(")
    assert "# Three wells, typed meanwhile.\n" in lab.cells()[1]
    assert lab.layout()["wells"] == moved

    # This time the kernel never gets to them.
    (lab.folder / "go").unlink()
    add_head_while_busy("2 edits")
    moved = lab.layout()["wells"]
    lab.restart()
    lab.run_cell(0)
    lab.run_cell(1)
    expect(lab.surface.get_by_role("alert")).to_contain_text("Made 2 edits")
    lab.wait_for_code("head_2")
    assert lab.value("list(numbers)") == "['wells', 'sizes', 'head', 'head_2']"
    assert lab.layout()["wells"] == moved


FORMS = """%%workflow tuned --edit
from typing import Annotated, Literal
from annotated_types import Interval

def tune(
    x,
    gain: float = 1,
    share: Annotated[int, Interval(ge=0, le=9)] = 0,
    way: Literal["up", "far down"] = "up",
    flip: bool = False,
    size: int = 2,
):
    return x

wells = flow.values([1])
out = wells.then(tune)
"""


def test_what_is_entered_in_a_form_while_a_cell_is_busy_is_not_lost(notebook):
    lab = notebook(FORMS, BUSY, run=1)
    waiting = lab.surface.locator(".jf-waiting")
    lab.select("out")
    expect(lab.field("gain")).to_be_visible()
    lab.run_cell(2, wait=False)
    lab.select("wells")  # so the kernel closes the form before it hears what was typed there
    type_in(lab.field("gain"), "2.5")
    expect(waiting).to_contain_text("1 edit waits")
    (lab.folder / "go").touch()
    lab.wait_for_code("wells.then(tune, gain=2.5)")
    expect(waiting).to_be_hidden()

    (lab.folder / "go").unlink()
    lab.run_cell(2, wait=False)
    type_in(lab.field("gain"), "high")
    lab.field("share").get_by_role("slider").press("ArrowRight")
    lab.field("way").locator("select").select_option("far down")
    lab.field("flip").get_by_role("checkbox").click()
    lab.page.locator(".jf-node-name input").fill("best")
    lab.field("size").locator("button[title^=Sweep]").click()
    type_in(lab.field("size"), "3, 4")
    expect(waiting).to_contain_text("7 edits wait")
    lab.restart()
    lab.run_cell(0)
    lab.run_cell(1)
    expect(lab.surface.get_by_role("alert")).to_contain_text("Made 6 edits")
    expect(lab.surface.get_by_role("alert")).to_contain_text("gain: It must be a number, not high")
    lab.wait_for_code("jf.sweep(3, 4)")
    code = re.sub(r"\s", "", lab.cells()[1])
    assert 'best=wells.then(tune,gain=2.5,share=1,way="fardown",flip=True,size=jf.sw' in code


def test_markup_stays_text_and_refusals_and_failures_give_their_reason(notebook):
    markup = "<img src=x onerror='window.ran=1'>$x$\""
    lab = notebook(
        f"""%%workflow checks --edit
def invert(x: float) -> float:
    {markup!r}
    return 1 / x

def shout(text: str) -> str:
    return text.upper()

inverse = flow.values({{{markup!r}: 0, "b": 2}}, key="well").then(invert)
loud = flow.values([{markup!r}]).then(shout)
"""
    )
    lab.drag(lab.port("inverse"), to=lab.port("loud", "text"))
    expect(lab.surface.get_by_role("alert")).to_contain_text("'loud' takes str as 'text'")
    lab.node("inverse").locator("header").dblclick()
    lab.page.keyboard.type(f"{markup}\n")
    expect(lab.node(markup).locator("header > span")).to_have_text(markup)
    lab.tool("Add a note")
    lab.page.keyboard.type(f"{markup}\n")
    expect(lab.surface.locator(".jf-note-box")).to_have_text(markup)
    lab.tool("Run all")
    lab.status(markup).get_by_text("1 of 2 failed").click()
    expect(lab.page.locator(".jf-drawer")).to_contain_text("return 1 / x")
    expect(lab.page.locator(".jf-drawer")).to_contain_text(markup)
    assert lab.page.locator(".jf-editor img[src=x], .jf-editor mjx-container").count() == 0
    assert lab.page.evaluate("window.ran") is None


def test_a_live_run_shows_rates_takes_changes_and_leaves_the_kernel_free(notebook):
    lab = notebook(
        """%%workflow live --edit
@jf.node(live=True)
def ticks():
    while not jf.stopping(0.02):
        yield 1

def scale(x, factor: int = 1):
    return x * factor

inner = jf.Workflow("inner")
inner.input("x").then(abs).then(float)
scaled = flow.add(ticks).then(scale)
boxed = flow.values([-1]).then(inner)
"""
    )
    expect(lab.surface.locator(".jf-wire.jf-stream")).to_have_count(1)
    lab.select("scaled")
    lab.tool("Run up to here")
    expect(lab.surface.locator(".jf-rate")).to_have_text(re.compile(r"[\d.]+/s"))
    lab.value("globals().update(tap=jf.runs()[-1].tap(live['scaled']))")
    type_in(lab.field("factor"), "7")
    while "7" not in lab.value("[item for _, item in tap.drain()]"):
        lab.page.wait_for_timeout(50)
    lab.tool("Stop")
    expect(lab.surface.locator(".jf-toolbar")).to_contain_text("Stopped after")
    expect(lab.surface.locator(".jf-rate")).to_have_count(0)

    lab.node("boxed").locator("header").dblclick()
    lab.select("boxed/abs")
    lab.tool("Run up to here")
    expect(lab.status("boxed/abs")).to_contain_text("1 step")
    lab.tool("live")
    expect(lab.node("boxed")).to_be_visible()


def test_wires_and_groups_of_nodes_answer_to_the_mouse(notebook):
    unnamed = (f"{name} = jf.Workflow().edit().surface.key" for name in "ab")
    lab = notebook(NUMBERS + "rounded = wells.then(round)\n", *unnamed)
    assert lab.value("a != b") == "True"  # so neither gets edits that waited for the other
    mouse, keys = lab.page.mouse, lab.page.keyboard
    lab.drag(lab.port("sizes"), to=lab.node("rounded").locator("header"))
    lab.choose("ndigits")
    lab.wait_for_code("wells.then(round, ndigits=sizes)")
    expect(lab.surface.locator(".jf-wire")).to_have_count(3)
    x, y = lab.middle(lab.port("rounded", "ndigits"))
    mouse.move(x - 14, y)
    mouse.down()
    mouse.move(x - 30, y + 90, steps=3)
    mouse.up()
    lab.wait_for_code("rounded = wells.then(round)\n")

    before, pane = lab.layout(), lab.surface.locator(".jf-pane").bounding_box()
    keys.down("Shift")
    mouse.move(pane["x"] + 5, pane["y"] + 5)
    mouse.down()
    mouse.move(pane["x"] + pane["width"] - 40, pane["y"] + pane["height"] - 40, steps=3)
    mouse.up()
    keys.up("Shift")
    expect(lab.surface.locator(".selected > .jf-box")).to_have_count(3)
    lab.drag(lab.node("sizes").locator("header"), by=(40, 20))
    assert lab.value("len(numbers.graph.positions)") == "3"
    lab.tool("Undo")
    expect(lab.surface.get_by_role("button", name="Redo")).to_be_enabled()
    assert lab.layout() == before
