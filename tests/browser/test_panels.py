"""The explorer, the viewer and the scope, where only a browser can tell."""

import pytest

expect = pytest.importorskip("playwright.sync_api").expect

IMAGES = """import numpy as np
ramp = np.arange(64 * 64).reshape(64, 64)
images = {"<img src=x onerror=alert(1)>": ramp, "$b$": ramp * 2, "A3": ramp * 3}
jf.Workflow().values(images, key="well").run().explore()"""
SIGNAL = """import itertools, xarray as xr
from jupyflow.widgets import presence
presence._ASKING, presence._could_hear = 0, lambda: True
presence._PATIENCE = 1000
@jf.node(live=True)
def device():
    for n in itertools.count():
        times = (n * 50 + np.arange(50)) / 1000
        yield xr.DataArray([np.sin(9 * times)] * 2, {"channel": ["Cz", "Pz"], "time": times})
        jf.stopping(0.05)
signal = jf.Workflow().add(device)
watch = signal.start(progress=False).watch(signal)
begun = watch._presence._heard
drawn = jf.runs()[-1].watch(signal, lambda canvas, items: canvas.fill_rect(0, 0, 9))
display(watch, drawn)"""
PAINTED = """selector => {
    const canvas = document.querySelector(selector);
    const pixels = canvas?.getContext("2d").getImageData(0, 0, canvas.width, canvas.height);
    return pixels?.data.some(byte => byte > 0);
}"""


def test_canvases_answer_the_mouse_and_are_painted_again_after_a_reload(notebook):
    lab = notebook(IMAGES, SIGNAL)
    page, explorer = lab.page, lab.page.locator(".jf-panel").first
    explorer.locator("button[title='Sort by #well']").click()
    keys = ["$b$", "<img src=x onerror=alert(1)>", "A3"]
    expect(explorer.locator("td.jf-key")).to_have_text(keys)
    page.mouse.click(*lab.middle(explorer.locator("td img").last))
    expect(explorer.locator(".jf-keys").first).to_have_text("#well=A3")

    canvas = explorer.locator("canvas")
    pixel = canvas.bounding_box()["width"] / 64
    canvas.hover(position={"x": 10.5 * pixel, "y": 20.5 * pixel})
    expect(explorer.locator(".jf-readout")).to_have_text("y 20, x 10: 3870")
    page.mouse.wheel(0, -300)
    page.mouse.move(0, 0)
    expect(explorer.locator(".jf-readout")).to_contain_text("zoom 2×")

    page.wait_for_function(PAINTED, arg="canvas.jf-traces")
    page.wait_for_function(PAINTED, arg="canvas.jf-drawing")
    page.locator("button[title='Stop the run']").first.click()
    expect(page.locator(".jf-gauge").first).to_contain_text("stopped")
    assert lab.value("watch._presence._heard > begun") == "True"
    lab.command("docmanager:save")
    lab.saved()
    lab.reload()
    for selector in ("canvas.jf-picture", "canvas.jf-traces", "canvas.jf-drawing"):
        page.wait_for_function(PAINTED, arg=selector)
