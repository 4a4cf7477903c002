"""The command, in this process and in one of its own."""

import contextlib
import subprocess
import sys

import psutil
import pytest
from click.testing import CliRunner

from jupyflow.cli import main


@pytest.fixture
def call(tmp_path, monkeypatch):
    """Calls the command here, in an empty folder."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("MPLBACKEND", "agg")

    def invoke(*arguments):
        return CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)

    return invoke


@pytest.fixture
def spawn(tmp_path):
    """Starts the command in a process group of its own, and ends it if the test does not."""
    started = []

    def start(*arguments, **settings):
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "cwd": tmp_path}
        command = [sys.executable, "-m", "jupyflow", *map(str, arguments)]
        started.append(psutil.Popen(command, text=True, start_new_session=True, **pipes | settings))
        return started[-1]

    yield start
    for process in started:
        with contextlib.suppress(psutil.Error):
            for each in (*process.children(recursive=True), process):
                each.kill()
        process.wait()
