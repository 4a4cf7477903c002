import subprocess
import sys

import pytest
from click.testing import CliRunner

import jupyflow as jf
from jupyflow import demo
from jupyflow.cli import main


def call(*arguments):
    return CliRunner().invoke(main, list(map(str, arguments)))


def test_the_demo_prints_a_ratio_that_rises_with_the_dose():
    result = call("demo")
    lines = [line.split() for line in result.output.splitlines()]
    ratios = {int(line[0]): float(line[2]) for line in lines if line[1:2] == ["1"]}
    assert result.exit_code == 0 and ["#dose", "#sigma", "value"] in lines
    assert ratios == pytest.approx({d: 0.6 + 2.6 * d / (d + 8) for d in demo.DOSES}, rel=0.15)


def test_the_demo_leaves_a_folder_with_files_alone(tmp_path):
    (tmp_path / "doses.csv").write_text("mine")
    result = call("demo", "--folder", tmp_path)
    assert result.exit_code == 1 and "new or empty folder" in result.output
    assert (tmp_path / "doses.csv").read_text() == "mine"


def test_a_missing_extra_gives_the_install_command(monkeypatch):
    monkeypatch.setitem(sys.modules, "tifffile", None)
    result = call("demo")
    assert result.exit_code == 1 and 'pip install "jupyflow[image]"' in result.output


def test_the_cache_commands_count_and_clear(own_cache):
    jf.Workflow().values([-1, -2, -3]).then(abs).run()
    assert f"{own_cache}: 3 entries" in call("cache", "info").output
    assert "0 entries" in call("cache", "clear").output
    assert jf.Workflow().values([-1]).then(abs).run().report.loc["abs", "computed"] == 1


def test_the_cache_commands_take_a_workflows_own_folder(tmp_path):
    jf.Workflow(cache=tmp_path).values([-1]).then(abs).run()
    assert "1 entry" in call("cache", "info", "--folder", tmp_path).output
    assert "0 entries" in call("cache", "info").output


def test_importing_loads_no_heavy_library():
    heavy = "{'xarray', 'dask', 'scipy', 'matplotlib', 'IPython', 'openpyxl', 'distributed'}"
    code = f"import sys, jupyflow; print(sorted({heavy} & set(sys.modules)))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "[]"
