"""`%%workflow` and `%workflow`, which `%load_ext jupyflow` adds to IPython."""

from typing import Any


def load_ipython_extension(shell: Any) -> None:
    """Add the magics to a shell. `%load_ext jupyflow` calls this."""
    from jupyflow.api import cells
    from jupyflow.magics.commands import WorkflowMagics

    cells.watch()
    shell.register_magics(WorkflowMagics)
