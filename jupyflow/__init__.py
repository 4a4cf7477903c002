"""Write a function for one image or recording, and run it on all of them.

>>> import jupyflow as jf
>>> flow = jf.Workflow()
>>> flow.values({"A1": 9, "A2": 16}, key="well").then(pow, exp=0.5).run().values
[3.0, 4.0]
"""

import importlib
import sys
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from jupyflow import cache, messages, sheets, storage, templates
    from jupyflow.api.files import load
    from jupyflow.api.output import Output
    from jupyflow.api.plan import Plan
    from jupyflow.api.run import Run
    from jupyflow.api.runs import runs
    from jupyflow.api.table import Table, load_table
    from jupyflow.api.workflow import Workflow
    from jupyflow.data.errors import (
        GraphError,
        InputError,
        JupyflowError,
        MatchError,
        NoFilesError,
        RunError,
    )
    from jupyflow.data.row import Row
    from jupyflow.data.rows import Rows
    from jupyflow.data.stream import Stream
    from jupyflow.designer import import_designer
    from jupyflow.engine.halting import stopping
    from jupyflow.graph.arguments import expr, sweep
    from jupyflow.graph.declaration import node
    from jupyflow.graph.palette import load_nodes, palette
    from jupyflow.nodes.recordings import replay
    from jupyflow.streams.merging import merge

__version__ = "0.3.0"
__all__ = [
    "GraphError",
    "InputError",
    "JupyflowError",
    "MatchError",
    "NoFilesError",
    "Output",
    "Plan",
    "Row",
    "Rows",
    "Run",
    "RunError",
    "Stream",
    "Table",
    "Workflow",
    "cache",
    "expr",
    "import_designer",
    "load",
    "load_nodes",
    "load_table",
    "merge",
    "messages",
    "node",
    "palette",
    "replay",
    "runs",
    "sheets",
    "stopping",
    "storage",
    "sweep",
    "templates",
]

# Each name is imported when it is first used, so that the command starts without NumPy and pandas.
_MODULES = ("cache", "messages", "nodes", "sheets", "storage", "templates")
_NAMES = {
    "api.files": ("load",),
    "api.output": ("Output",),
    "api.plan": ("Plan",),
    "api.run": ("Run",),
    "api.runs": ("runs",),
    "api.table": ("Table", "load_table"),
    "api.workflow": ("Workflow",),
    "data.errors": (
        "GraphError",
        "InputError",
        "JupyflowError",
        "MatchError",
        "NoFilesError",
        "RunError",
    ),
    "data.row": ("Row",),
    "data.rows": ("Rows",),
    "data.stream": ("Stream",),
    "designer": ("import_designer",),
    "engine.halting": ("stopping",),
    "graph.arguments": ("expr", "sweep"),
    "graph.declaration": ("node",),
    "graph.palette": ("load_nodes", "palette"),
    "magics": ("load_ipython_extension",),
    "nodes.recordings": ("replay",),
    "streams.merging": ("merge",),
}
_HOMES = {name: home for home, names in _NAMES.items() for name in names}


def __dir__() -> list[str]:
    return __all__


if not TYPE_CHECKING:

    def __getattr__(name: str) -> Any:
        if name in _MODULES:
            return importlib.import_module(f"jupyflow.{name}")
        if name not in _HOMES:
            raise AttributeError(f"module 'jupyflow' has no attribute {name!r}")
        globals()[name] = getattr(importlib.import_module(f"jupyflow.{_HOMES[name]}"), name)
        return globals()[name]


if "IPython" in sys.modules:  # so that cells are followed from this one on
    importlib.import_module("jupyflow.api.cells").watch()
