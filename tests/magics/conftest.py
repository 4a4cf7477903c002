"""An IPython shell in this process, in which tests run cells."""

import atexit
import sys

import pytest
from IPython.core.interactiveshell import InteractiveShell
from traitlets.config import Config

from jupyflow.api import cells


class Notebook:
    def __init__(self, shell):
        self.shell = shell
        self.shown = []  # tracebacks, as text
        self.replacements = []
        shell._showtraceback = lambda kind, value, lines: self.shown.append("\n".join(lines))
        shell.set_next_input = lambda text, replace: self.replacements.append(text)

    def __getitem__(self, name):
        return self.shell.user_ns[name]

    def __contains__(self, name):
        return name in self.shell.user_ns

    def run(self, text, id=None):
        result = self.shell.run_cell(text, store_history=True, cell_id=id)
        result.raise_error()
        return result.result

    def fail(self, text, id=None):
        result = self.shell.run_cell(text, store_history=True, cell_id=id)
        return result.error_in_exec or result.error_before_exec


@pytest.fixture
def bare_notebook(tmp_path, monkeypatch):
    monkeypatch.setenv("IPYTHONDIR", str(tmp_path / "ipython"))
    monkeypatch.setitem(sys.modules, "__main__", sys.modules["__main__"])
    monkeypatch.chdir(tmp_path)
    config = Config({"HistoryManager": {"enabled": False}})
    shell = InteractiveShell.instance(config=config, colors="nocolor")
    shell.display_formatter.active_types = ["text/plain"]
    yield Notebook(shell)
    atexit.unregister(shell.atexit_operations)
    shell.user_ns.clear()
    InteractiveShell.clear_instance()
    cells.watch()


@pytest.fixture
def notebook(bare_notebook):
    bare_notebook.run("%load_ext jupyflow\nimport jupyflow as jf")
    bare_notebook.run(
        "def scale(x, factor=1, offset=0):\n    return x * factor + offset\n\n"
        "def add(x, other=None):\n    return x + (other or 0)\n",
        id="functions",
    )
    return bare_notebook
