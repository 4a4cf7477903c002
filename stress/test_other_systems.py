"""What can be checked of Windows and macOS from any system."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]


def test_nothing_that_windows_lacks_is_used_without_a_guard(tmp_path):
    mypy = [sys.executable, "-m", "mypy", "--platform=win32", f"--cache-dir={tmp_path}"]
    said = subprocess.run(mypy, cwd=ROOT, capture_output=True, text=True).stdout
    assert "source files" in said
    assert not [line for line in said.splitlines() if "Module" in line and "attribute" in line]


def test_no_text_file_is_opened_in_the_system_s_own_encoding():
    ruff = [sys.executable, "-m", "ruff", "check", "--preview", "--select=PLW1514", "jupyflow"]
    subprocess.run(ruff, cwd=ROOT, check=True)


@pytest.mark.parametrize("options", [["show"], ["run"], ["run", "--plan"], ["code"]])
def test_the_command_prints_to_a_pipe_that_lacks_unicode(uncached, tmp_path, options):
    uncached.values({"λ→δ": 1}, key="名").then(abs).named("Δ")
    uncached.save(path := tmp_path / "a.jflow")
    command = [sys.executable, "-m", "jupyflow", options[0], path, *options[1:]]
    subprocess.run(command, env=os.environ | {"PYTHONIOENCODING": "cp1252"}, check=True)
