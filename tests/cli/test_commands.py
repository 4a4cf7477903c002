import json
import subprocess
import sys
from pathlib import Path
from xml.etree import ElementTree

import pytest

import jupyflow as jf
from jupyflow import demo


def test_the_demo_prints_a_ratio_that_rises_with_the_dose(call):
    result = call("demo")
    lines = [line.split() for line in result.output.splitlines()]
    ratios = {int(line[0]): float(line[2]) for line in lines if line[1:2] == ["1"]}
    assert result.exit_code == 0 and ["#dose", "#sigma", "value"] in lines
    assert ratios == pytest.approx({d: 0.6 + 2.6 * d / (d + 8) for d in demo.DOSES}, rel=0.15)


def test_the_demo_leaves_a_folder_with_files_alone(call, tmp_path):
    (tmp_path / "doses.csv").write_text("mine")
    result = call("demo", "--folder", tmp_path)
    assert result.exit_code == 1 and "new or empty folder" in result.output
    assert (tmp_path / "doses.csv").read_text() == "mine"


def test_a_missing_extra_gives_the_install_command(call, monkeypatch):
    monkeypatch.setitem(sys.modules, "tifffile", None)
    result = call("demo")
    assert result.exit_code == 1 and 'pip install "jupyflow[image]"' in result.output


def test_the_cache_commands_count_and_clear(call, own_cache):
    jf.Workflow().values([-1, -2, -3]).then(abs).run()
    assert f"{own_cache}: 3 entries" in call("cache", "info").output
    assert "0 entries" in call("cache", "clear").output
    assert jf.Workflow().values([-1]).then(abs).run().report.loc["abs", "computed"] == 1


def test_the_cache_commands_take_a_workflows_own_folder(call, tmp_path):
    jf.Workflow(cache=tmp_path).values([-1]).then(abs).run()
    assert "1 entry" in call("cache", "info", "--folder", tmp_path).output
    assert "0 entries" in call("cache", "info").output


def test_help_loads_no_heavy_library():
    heavy = "{'numpy', 'pandas', 'xarray', 'dask', 'scipy', 'matplotlib', 'IPython', 'openpyxl'}"
    code = (
        "import sys, jupyflow.cli; jupyflow.cli.main(['run', '--help'], standalone_mode=False);"
        f"print(sorted({heavy} & set(sys.modules)))"
    )
    said = subprocess.check_output([sys.executable, "-c", code], text=True)
    assert "Examples:" in said and said.split()[-1] == "[]"


def test_the_tutorials_are_copied_and_a_changed_one_is_kept(call):
    assert call("demo", "--notebooks", "a/b").exit_code == 0
    first, second, *_ = copies = sorted(Path("a/b").iterdir())
    originals = sorted((Path(__file__).parents[2] / "notebooks").glob("*.ipynb"))
    assert [copy.name for copy in copies] == [original.name for original in originals]
    first.write_text("mine")
    second.unlink()
    assert f"Kept {first}" in call("demo", "--notebooks", "a/b").stdout
    assert (first.read_text(), second.read_bytes()) == ("mine", originals[1].read_bytes())


def double(x, by=2):
    return x * by


def test_show_and_code_run_nothing_that_the_file_names(call):
    flow = jf.Workflow("twice")
    flow.values([1]).then(double, by=flow.param("factor", 2))
    flow.unwired.then(abs)
    file = flow.save("twice.jflow")
    document = json.loads(file.read_text())
    document["source"] = ["def double(x, by=open('ran', 'w')):", "    return x * by"]
    file.write_text(json.dumps(document))
    shown, code = call("show", file, "--picture", "p.svg"), call("code", file)
    assert ["factor", "2"] in [line.split() for line in shown.stdout.splitlines()]
    assert "End nodes: double, abs" in shown.stdout and "'abs' has nothing" in shown.stdout
    assert "double" in ElementTree.parse("p.svg").getroot().itertext()
    assert 'flow.param("factor", 2)' in code.stdout and not Path("ran").exists()
    exec(code.stdout, namespace := {})
    assert namespace["flow"]["double"].run().values == [2] and Path("ran").exists()


@pytest.mark.parametrize("command", ["run", "show", "code"])
@pytest.mark.parametrize("content", [None, b"", b'{"format": "jf', b"[]", b"\xff\x00"])
def test_a_file_that_is_no_workflow_gets_a_message_that_names_it(call, command, content):
    if content is not None:
        Path("bad.jflow").write_bytes(content)
    result = call(command, "bad.jflow")
    assert (result.exit_code, result.stdout) == (1, "") and "bad.jflow" in result.stderr
