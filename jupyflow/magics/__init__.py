"""`%%workflow` and `%workflow`, which `%load_ext jupyflow` adds to IPython."""

from typing import Any


def load_ipython_extension(shell: Any) -> None:
    """Add the magics to a shell. `%load_ext jupyflow` calls this."""
    from jupyflow.api import cells
    from jupyflow.magics.commands import WorkflowMagics

    cells.watch()
    shell.register_magics(WorkflowMagics)
    if _with_body not in shell.input_transformers_cleanup:
        shell.input_transformers_cleanup.append(_with_body)


def _with_body(lines: list[str]) -> list[str]:
    """Let a workflow begin as an empty cell, which IPython would refuse."""
    is_empty = len(lines) == 1 and lines[0].startswith("%%workflow ")
    return [*lines, "\n"] if is_empty else lines
