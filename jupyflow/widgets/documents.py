"""The editor of a .jflow file, which the JupyterLab plug-in shows in a tab."""

import contextlib
from pathlib import Path

from IPython.display import display

from jupyflow.api import files
from jupyflow.api.workflow import Workflow
from jupyflow.data.errors import JupyflowError
from jupyflow.graph.homes import homes_of
from jupyflow.widgets.editor import Editor
from jupyflow.widgets.keepers import FileKeeper

_shown: list[Editor] = []  # each file has a kernel of its own
_away = contextlib.ExitStack()


def show(name: str, text: str, imported: str = "") -> None:
    """Show the editor for the text of a file in the working folder. An empty one is a new workflow.

    It starts with the nodes of the file `imported`, if one is named.
    """
    while _shown:
        _shown.pop().close()
    _away.close()
    path = Path(name).absolute()
    try:
        flow = files.from_text(text, path) if text.strip() else Workflow(path.stem)
    except JupyflowError as error:
        print(error)  # a traceback would bury it
        return
    # A run in the background cannot go to the folder at which the code's own paths start.
    if len(homes := homes_of(flow.graph, flow.graph.nodes.values())) == 1:
        _away.enter_context(contextlib.chdir(*homes))
    _shown.append(editor := Editor(flow, keeper=FileKeeper(flow, path)))
    if imported:
        try:
            editor.surface.perform([{"type": "load", "path": imported}])
        except (JupyflowError, OSError) as error:
            print(error)
    display(editor)
