"""A JupyterLab and a Chromium for each file of tests, and a notebook with a kernel for each test.

They end with the file, since Playwright keeps an event loop running that other tests would meet.
"""

import importlib.util

import pytest

from benchmarks import lab as machinery

PATIENCE = 120_000  # milliseconds; only there to end a hang


@pytest.fixture(scope="module")
def chromium():
    if machinery.CHROMIUM is None or not importlib.util.find_spec("playwright"):
        pytest.skip("browser tests need playwright, and chromium on the PATH")
    with machinery.browser() as browser:
        yield browser


@pytest.fixture(scope="module")
def server(chromium, tmp_path_factory):
    with machinery.server(tmp_path_factory.mktemp("lab")) as server:
        yield server


@pytest.fixture(scope="module")
def new_lab(chromium, server):
    """Gives a page that has visited nothing yet. None may ask another host for anything."""
    from playwright.sync_api import expect

    from tests.browser.pages import Lab

    expect.set_options(timeout=PATIENCE)
    outside = []

    def new():
        page = chromium.new_page(viewport={"width": 1400, "height": 1300})
        page.set_default_timeout(PATIENCE)
        page.on("dialog", lambda dialog: dialog.accept())
        own = (server.url, "blob:", "data:")
        page.on("request", lambda r: r.url.startswith(own) or outside.append(r.url))
        return Lab(page, server)

    yield new
    assert not outside


@pytest.fixture(scope="module")
def shared_lab(new_lab):
    lab = new_lab()
    lab.visit()
    return lab


@pytest.fixture
def lab(shared_lab, server, request):
    """JupyterLab with nothing open. `lab.folder` is this test's own, under the server's root."""
    shared_lab.folder = server.folder / request.node.originalname[5:45]
    shared_lab.folder.mkdir(exist_ok=True)
    yield shared_lab
    shared_lab.close_all()


@pytest.fixture
def notebook(lab):
    """Opens a notebook of some cells, after one that loads the magic, and runs the first `run`."""

    def opened(*cells, run=None):
        path = f"{lab.folder.name}/test.ipynb"
        lab.server.notebook(path, "%load_ext jupyflow\nimport jupyflow as jf", *cells)
        lab.open(path)
        for index in range(1 + (len(cells) if run is None else run)):
            lab.run_cell(index)
        return lab

    return opened
