"""The palette: the library, installed plug-ins, the notebook and files of nodes."""

import inspect
import os
import subprocess
import sys
import types
import zipfile

import pytest

import jupyflow as jf
from jupyflow.graph.palette import is_node_library, load_nodes, palette

PLUG_IN = {
    "lab_nodes/__init__.py": """
import jupyflow as jf
@jf.node(family="lab")
def triple(x):
    '''Triple a
    number.

    More.'''
    return 3 * x
@jf.node
def halve(x): return x / 2
def undeclared(): ...
""",
    "lab_single.py": "def negate(x): return -x",
    "lab_broken.py": "import no_such_driver",
    "lab_exits.py": "raise SystemExit(3)",
    "lab_nodes-1.dist-info/METADATA": "Metadata-Version: 2.1\nName: lab-nodes\nVersion: 1\n",
    "lab_nodes-1.dist-info/WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
    "lab_nodes-1.dist-info/RECORD": "",
    "lab_nodes-1.dist-info/entry_points.txt": """[jupyflow.nodes]
broken = lab_broken
exits = lab_exits
ours = lab_nodes
single = lab_single:negate
""",
}
FILE = """
import dataclasses
import jupyflow as jf
from jupyflow.nodes.common import constant

@dataclasses.dataclass
class Scaled:
    value: int

def factor():
    return {}

@jf.node
def scale(x):
    return Scaled(x * factor())
"""


@pytest.fixture(autouse=True)
def forget_modules():
    def forget():
        for name in [name for name in sys.modules if name.startswith(("lab_", "jupyflow_file_"))]:
            del sys.modules[name]

    forget()
    yield
    forget()


def test_the_library_is_whole_and_documented():
    found = palette()
    assert not found.problems
    assert {"common", "stream"} <= set(found.families)
    assert [entry.id for entry in found if entry.origin == "library" and not entry.summary] == []
    assert found["jupyflow.nodes.recordings.replay"].func is jf.replay
    with pytest.raises(KeyError, match=r"Did you mean 'jupyflow\.nodes\.stream\.batch'"):
        found["jupyflow.nodes.stream.bach"]


def test_an_installed_plug_in_is_listed_and_a_broken_one_harms_nothing(tmp_path, monkeypatch):
    wheel, target = tmp_path / "lab_nodes-1-py3-none-any.whl", tmp_path / "site-packages"
    with zipfile.ZipFile(wheel, "w") as archive:
        for name, text in PLUG_IN.items():
            archive.writestr(name, text)
    target.mkdir()
    monkeypatch.syspath_prepend(target)
    before = palette()
    assert not is_node_library("lab_nodes")
    pip = [sys.executable, "-m", "pip", "--isolated", "--disable-pip-version-check", "install"]
    subprocess.run([*pip, "-q", "--no-index", "--no-deps", "-t", target, wheel], check=True)

    names = ("lab_nodes", "lab_nodes.more", "lab_nodes2", "lab_nodes.__main__", "jupyflow.cli")
    assert list(map(is_node_library, names)) == [True, True, False, False, False]
    assert "lab_nodes" not in sys.modules
    found = palette()
    assert {e.id: e.family for e in found if before.get(e.id) is None} == {
        "lab_nodes.triple": "lab",
        "lab_nodes.halve": "ours",
        "lab_single.negate": "single",
    }
    assert len(found) == len(before) + 3
    assert found["lab_nodes.triple"].summary == "Triple a number."
    assert "plug-in 'broken' (lab_broken): ModuleNotFoundError: No module named" in repr(found)
    assert "plug-in 'exits' (lab_exits): SystemExit: 3" in repr(found)
    tripled = jf.Workflow().values([2]).then(found["lab_nodes.triple"].func)
    assert tripled.run().values == [6]


def test_a_notebook_function_is_listed_as_it_is_now(monkeypatch):
    notebook = types.ModuleType("__main__")
    monkeypatch.setitem(sys.modules, "__main__", notebook)
    cell = "import jupyflow as jf\nfrom jupyflow.nodes.stream import batch\n@jf.node\ndef f(): {}"
    for body in ("return 1", "return 2"):
        exec(cell.format(body), vars(notebook))
    assert [(e.id, e.func()) for e in palette().families["notebook"]] == [("__main__.f", 2)]
    del notebook.f
    assert "notebook" not in palette().families


def test_nodes_of_a_file_run_on_workers_and_are_cached_until_an_edit(tmp_path):
    file = tmp_path / "my nodes.py"

    def run(factor):
        file.write_text(FILE.format(factor))
        os.utime(file, (0, 0))  # an edit that neither size nor time gives away
        mine = load_nodes(file)
        table = jf.Workflow().values([1, 2]).then(mine.scale).run("processes", workers=1)
        assert all(type(value) is mine.Scaled for value in table.values)
        return [scaled.value for scaled in table.values], table.report["cached"]["scale"]

    assert [run(2), run(2), run(3)] == [([2, 4], 0), ([2, 4], 2), ([3, 6], 0)]
    assert [(e.name, e.origin) for e in palette().families["my nodes"]] == [("scale", "file")]


def test_loading_a_file_again_updates_the_nodes_that_use_it(tmp_path):
    file = tmp_path / "mine.py"
    file.write_text("def f(x): return 1\ndef gone(): ...")
    mine = load_nodes(file)
    out = jf.Workflow().values([0]).then(mine.f)
    file.write_text("def f(x, y=2): return y")
    assert load_nodes(file) is mine
    assert not hasattr(mine, "gone")
    assert out.run().values == [2]
    out.set(y=3)


@pytest.mark.parametrize("fault", ["def f(:", "1 / 0", "raise SystemExit"])
def test_a_broken_file_names_its_line_and_leaves_the_loaded_nodes(tmp_path, fault):
    file, path = tmp_path / "mine.py", list(sys.path)
    file.write_text(FILE.format(2))
    mine = load_nodes(file)
    file.write_text(f"\n\n{fault}\n")
    with pytest.raises(jf.InputError, match=r"mine\.py cannot be loaded\. Line 3: "):
        load_nodes(file)
    assert [entry.func for entry in palette() if entry.origin == "file"] == [mine.scale]
    assert "return 2" in inspect.getsource(mine.factor)
    assert sys.path == path


def test_files_of_one_name_stay_apart_and_find_their_neighbours(tmp_path):
    for name in "ab":
        (tmp_path / name).mkdir()
        (tmp_path / name / f"lab_{name}.py").write_text(f"NAME = {name!r}")
        (tmp_path / name / "json.py").write_text(
            f"import jupyflow, lab_{name}\n@jupyflow.node\ndef f(): return lab_{name}.NAME"
        )
        load_nodes(tmp_path / name / "json.py")
    assert [entry.func() for entry in palette().families["json"]] == ["a", "b"]
