"""The editor elsewhere: in a tab of its own, in Notebook 7, and without the plug-in."""

import pytest

import jupyflow as jf

expect = pytest.importorskip("playwright.sync_api").expect

CELL = "%%workflow numbers --edit\nsizes = flow.values([-3, 4]).then(abs)\n"
# anywidget's two seconds for loading a widget are over at once.
NO_TIME = """{
    const timeout = AbortSignal.timeout.bind(AbortSignal);
    AbortSignal.timeout = (time) => timeout(time === 2000 ? 0 : time);
}"""


def add_head(lab, after):
    lab.select(after)
    lab.tool("Add a node")
    lab.search("head")
    expect(lab.node("head")).to_be_visible()


def test_a_workflow_file_opens_in_a_tab_and_is_saved_as_it_is_edited(lab):
    flow, path = jf.Workflow("numbers"), lab.folder / "numbers.jflow"
    flow.values([-1, 2]).then(abs)
    flow.save(path)
    lab.open(f"{lab.folder.name}/{path.name}")
    add_head(lab, "abs")
    lab.drag(lab.node("head").locator("header"), by=(0, 80))
    lab.tool("Run all")
    expect(lab.status("abs")).to_contain_text("2 steps")
    lab.saved()
    saved = jf.load(path)
    assert saved["head"].run().values == [1, 2] and len(saved.graph.positions) == 1

    layout = lab.layout()
    lab.restart()
    expect(lab.status("abs")).to_have_text("2 steps · cached")
    expect(lab.node("head")).to_be_visible()
    assert lab.layout() == layout


def test_the_launcher_starts_a_notebook_with_an_editor(lab):
    lab.command("launcher:create", cwd=lab.folder.name)
    expect(lab.page.get_by_title("Create a .jflow file").last).to_be_visible()
    lab.page.get_by_title("Create a notebook with a workflow editor").last.click()
    lab.tool("Add the first node")
    lab.search("values")
    lab.wait_for_code("flow.values(")
    assert lab.cells()[0] == "%load_ext jupyflow"


@pytest.fixture
def own_page(new_lab, server, request):
    lab, name = new_lab(), f"{request.node.name[5:30]}.ipynb"
    server.notebook(name, "%load_ext jupyflow", CELL)
    yield lab, name
    lab.page.evaluate("jupyterapp.shell.currentWidget.sessionContext.shutdown()")
    lab.page.close()


def test_notebook_7_writes_edits_into_the_cell_however_slowly_the_editor_loads(own_page):
    pytest.importorskip("notebook")
    lab, name = own_page
    lab.page.add_init_script(NO_TIME)
    lab.visit(f"notebooks/{name}")
    lab.idle()
    lab.run_all()
    add_head(lab, "sizes")
    lab.wait_for_code("sizes.head(")


def test_without_the_plug_in_edits_are_shown_as_code_which_outlasts_a_restart(own_page):
    lab, name = own_page
    lab.page.route("**/extensions/jupyflow/**", lambda route: route.abort())
    lab.visit("lab/workspaces/bare?reset")
    lab.open(name)
    lab.run_all()
    lab.drag(lab.node("sizes").locator("header"), by=(0, 80))
    add_head(lab, "sizes")
    listing = lab.page.locator(".jf-unwritten:visible")
    expect(listing).to_contain_text(".head(")
    assert lab.cells()[1] == CELL
    lab.page.get_by_role("button", name="Discard").click()
    expect(lab.node("head")).to_have_count(0)
    expect(listing).to_have_count(0)

    placed = lab.value("[*numbers.graph.positions.values()]")
    add_head(lab, "sizes")
    expect(listing).to_contain_text(".head(")
    lab.restart()
    lab.run_all()
    expect(lab.status("sizes")).to_have_text("2 to run")
    assert lab.value("[*numbers.graph.positions.values()]") == placed != "[]"
    expect(listing).to_contain_text("built anew")
    expect(listing).to_contain_text(".head(")
    lab.page.get_by_role("button", name="Forget").click()
    expect(listing).to_have_count(0)
    assert not lab.page.evaluate("Object.keys(localStorage).some(k => k.includes(':unwritten:'))")
