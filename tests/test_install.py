"""First use: the wheel and the git URL, each in an empty environment with no Node.js.

This downloads packages, so plain `pytest` leaves it out. `pytest -m install` runs it. The git URL
gives the last commit, and the wheel has the files as they are.
"""

import importlib.util
import json
import os
import shutil
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

import pytest

from benchmarks import lab as machinery

pytestmark = pytest.mark.install

ROOT = Path(__file__).resolve().parents[1]
PATIENCE = 120_000  # milliseconds; only there to end a hang
CELL = """%%workflow numbers --edit
wells = flow.values({"A1": -1, "A2": 2}, key="well")
sizes = wells.then(abs)
"""


def output_of(*command, **settings):
    done = subprocess.run(
        command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, encoding="utf-8", **settings
    )
    assert done.returncode == 0, done.stdout
    return done.stdout


@dataclass(frozen=True)
class Installation:
    """An environment, and a user whose PATH has its programs and the system's, but no Node.js."""

    home: Path
    path: str

    def program(self, name):
        return shutil.which(name, path=self.path)

    def run(self, name, *arguments):
        env = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
        env |= {"PATH": self.path, "JUPYTER_DATA_DIR": str(self.home / "jupyter")}
        return output_of(self.program(name) or name, *arguments, cwd=self.home, env=env)


@pytest.fixture(scope="module", params=["wheel", "git"])
def installed(request, tmp_path_factory):
    uv = pytest.importorskip("uv").find_uv_bin()
    home = tmp_path_factory.mktemp(request.param)
    output_of(uv, "venv", "--python", sys.executable, home / "env")
    programs = home / "env" / ("Scripts" if os.name == "nt" else "bin")
    (tools := home / "tools").mkdir()
    for tool in Path(shutil.which("git")).parent.iterdir():  # git needs its neighbours
        if not tool.name.startswith(("node", "npm", "npx", "yarn", "python", "jupy")):
            (tools / tool.name).symlink_to(tool)
    user = Installation(home, f"{programs}{os.pathsep}{tools}")
    assert user.program("node") is None

    if request.param == "wheel":
        user.run(uv, "build", "--out-dir", home / "dist", ROOT)  # by way of the sdist
        source = next(home.glob("dist/*.whl")).as_uri()
    else:
        source = f"git+{ROOT.as_uri()}"
    wanted = f"jupyflow[image,lab] @ {source}"
    user.run(uv, "pip", "install", "--python", user.program("python"), wanted)
    assert str(home) in user.run("python", "-c", "import jupyflow; print(jupyflow.__file__)")
    return user


@pytest.fixture(scope="module")
def chromium():
    if machinery.CHROMIUM is None or not importlib.util.find_spec("playwright"):
        pytest.skip("the editor's test needs playwright, and chromium on the PATH")
    with machinery.browser() as browser:
        yield browser


def test_the_demo_prints_its_doses(installed):
    printed = installed.run("jupyflow", "demo")
    assert "#dose" in printed and "12 rows" in printed


def test_the_tutorials_are_copied_and_the_first_runs(installed):
    installed.run("jupyflow", "demo", "--notebooks", "tutorials")
    copies = sorted(installed.home.glob("tutorials/*"))
    assert [path.name for path in copies] == sorted(p.name for p in ROOT.glob("notebooks/*.ipynb"))

    installed.run("jupyter", "execute", "--output", "done", copies[0])
    cells = json.loads(copies[0].with_stem("done").read_text("utf-8"))["cells"]
    assert all("execution" in cell["metadata"] for cell in cells if cell["cell_type"] == "code")


def test_the_extension_is_enabled(installed):
    listed = installed.run("jupyter", "labextension", "list").splitlines()
    (line,) = [line for line in listed if line.strip().startswith("jupyflow")]
    assert "enabled" in line and "OK" in line


def test_the_editor_runs_a_workflow_and_edits_its_cell(installed, chromium, tmp_path, monkeypatch):
    from playwright.sync_api import expect

    from tests.browser.pages import Lab

    expect.set_options(timeout=PATIENCE)
    monkeypatch.setenv("PATH", installed.path)
    monkeypatch.delenv("PYTHONPATH", raising=False)
    with machinery.server(tmp_path, installed.program("python")) as server:
        server.notebook("first.ipynb", "%load_ext jupyflow\nimport jupyflow", CELL)
        with chromium.new_page(viewport={"width": 1400, "height": 1300}) as page:
            page.set_default_timeout(PATIENCE)
            lab = Lab(page, server)
            lab.visit()
            lab.open("first.ipynb")
            lab.run_all()
            expect(lab.node("wells")).to_be_visible()
            assert installed.home.name in lab.value("jupyflow.__file__")

            lab.tool("Run all")
            expect(lab.status("sizes")).to_contain_text("2 steps")
            lab.drag(lab.port("sizes"), by=(70, 0))
            lab.choose("rows", "group")
            lab.wait_for_code(".group()")  # which only the extension can put there
