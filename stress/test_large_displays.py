"""A million rows in every display: each sends a page's worth, whatever the table's size."""

import time

import ipywidgets
import pandas as pd
import pytest

import jupyflow as jf
from stress.lengths import scaled
from tests.widgets.seeing import markup, press, within, words

ROWS = 1000 * scaled(1000, least=10)
_PAGE = 300_000  # characters


def measured(n):
    if n % 1000 == 999:
        raise ValueError("a bad row")
    print(n)
    return {"area": n, "name": f"cell {n}"}


@pytest.fixture(scope="module")
def out():
    frame = pd.DataFrame({"value": range(ROWS)}).eval("plate = value // 384")
    return jf.Workflow(cache=False).table(frame).named("values").then(measured)


@pytest.fixture(scope="module")
def table(out):
    return out.run("serial", errors="keep")


def small(name, make):
    began = time.process_time()
    shown = make()
    text = markup(shown) if isinstance(shown, ipywidgets.Widget) else shown
    print(f"{name}: {time.process_time() - began:.2f} s, {len(text):,} characters")
    assert 0 < len(text) < _PAGE, name
    return shown


def test_text_and_html(out, table):
    group = out.flow["values"].group().run()
    shown = {"table": table, "plan": out.plan(), "flow": out.flow, "group": group}
    for name, each in {**shown, "runs": jf.runs()}.items():
        small(f"{name} as text", each.__repr__)
        small(f"{name} as HTML", each._repr_html_)
    small("members", group.values[0].__repr__)
    small("output", out.__repr__)
    assert f"{len(table):,} rows" in repr(table)


def test_the_error_of_a_run(out):
    with pytest.raises(jf.RunError) as caught:
        out.run("serial")
    small("error", caught.value.__str__)


def test_the_explorer(table):
    view = small("explorer", table.explore)
    for button in ("Next page", "Sort by area", "Sort by name"):
        small(button, lambda: press(view, button) or view)  # noqa: B023
    for text in ("cell 77", "area > 5 and plate == 3"):
        small(text, lambda: setattr(view.explorer.search, "value", text) or view)  # noqa: B023
    assert "384" in words(view)


def test_the_editor_and_a_watched_stream(out):
    editor = out.flow.edit()
    states = [part.get_state() | {"_esm": "", "_css": ""} for part in within(editor)]
    small("editor, less its bundle", states.__repr__)
    editor.close()
    stream = jf.Workflow(cache=False).add(lambda: (n for n in range(ROWS)))
    run = stream.start()
    view = run.watch(stream)
    view.thread.join()
    assert f"{ROWS:,} items" in words(small("watch", lambda: view))
    small("a list of all items", run.result()._repr_html_)
