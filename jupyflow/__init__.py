"""Write a function for one image or recording, and run it on all of them.

>>> import jupyflow as jf
>>> flow = jf.Workflow()
>>> flow.values({"A1": 9, "A2": 16}, key="well").then(pow, exp=0.5).run().values
[3.0, 4.0]
"""

from jupyflow import cache
from jupyflow.api.output import Output
from jupyflow.api.plan import Plan
from jupyflow.api.run import Run
from jupyflow.api.table import Table, load_table
from jupyflow.api.workflow import Workflow
from jupyflow.data.errors import GraphError, InputError, JupyflowError, MatchError, RunError
from jupyflow.data.row import Row
from jupyflow.data.rows import Rows
from jupyflow.data.stream import Stream
from jupyflow.graph.arguments import expr, sweep
from jupyflow.graph.declaration import node

__version__ = "0.1.0"
__all__ = [
    "GraphError",
    "InputError",
    "JupyflowError",
    "MatchError",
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
    "load_table",
    "node",
    "sweep",
]
