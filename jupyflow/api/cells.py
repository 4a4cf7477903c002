"""Following a notebook's cells as they run, so that one that runs again is known for what it is.

A cell is known by the id that its front end sends or, where none comes, by its exact text.
This module is imported with the package in any kernel, so it imports the rest when it needs it.
"""

import sys
import threading
import weakref
from collections.abc import Callable, Hashable
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from jupyflow.api.definitions import Definitions

if TYPE_CHECKING:
    from jupyflow.api.journal import Journal
    from jupyflow.api.retiring import Tenure
    from jupyflow.graph.graph import Graph

graphs: "weakref.WeakSet[Graph]" = weakref.WeakSet()  # of all workflows
journals: "weakref.WeakSet[Journal]" = weakref.WeakSet()
# While a %%workflow cell builds a graph: what hears of all that its code does.
listeners: "dict[Graph, Callable[[str, Any, Any], None]]" = {}
_tenures: "weakref.WeakKeyDictionary[Graph, Tenure]" = weakref.WeakKeyDictionary()


@dataclass
class Running:
    """The cell that runs now."""

    info: Any  # IPython's; None in the cell that first used jupyflow, which had begun already
    key: Hashable
    versions: "dict[Graph, tuple[int, int]]"  # each graph's version and next id at its start
    spared: "set[Graph]" = field(default_factory=set)  # the graphs that it must leave as they are


class _Local(threading.local):
    running: Running | None = None


class _Watcher:
    def __init__(self, shell: Any) -> None:
        self.shell, self.local = shell, _Local()
        self.definitions = Definitions(shell)
        self.local.running = Running(None, object(), {})
        shell.events.register("pre_run_cell", self.begin)
        shell.events.register("post_run_cell", self.end)

    def begin(self, info: Any) -> None:
        running = self.local.running
        if running is not None and running.info is not None:
            return  # one cell runs another, as %%capture does
        versions = {graph: (graph.version, graph.next_id) for graph in list(graphs)}
        self.local.running = Running(info, _key(info), versions)
        for graph, tenure in list(_tenures.items()):
            old = tenure.begin(_key(info))
            for journal in list(journals) if old else ():
                journal.hand_over(graph, old)

    def end(self, result: Any) -> None:
        running = self.local.running
        if running is None or (result and running.info and result.info is not running.info):
            return
        self.local.running = None
        if result is None or result.info is None:
            return
        key = _key(result.info) if type(running.key) is object else running.key
        for graph, tenure in list(_tenures.items()):
            tenure.end(graph, running.key, key, result.success, self.shell)
        again, replaced = self.definitions.after(key, result.info)
        if graphs and (again or replaced):
            from jupyflow.api.redefining import announcing, update_nodes

            is_guess = not again and self.definitions.may_be_edited(result.info)
            with announcing(replaced, self.shell.user_ns if is_guess else {}):
                update_nodes([pair[1:] for pair in replaced], running)


_watcher: _Watcher | None = None


def _key(info: Any) -> Hashable:
    return getattr(info, "cell_id", None) or ("text", info.raw_cell)


def shell_in_use() -> Any:
    """Give the IPython shell that this process runs, if any."""
    return getattr(sys.modules.get("IPython"), "get_ipython", lambda: None)()


def watch() -> None:
    """Begin to follow the cells, if this is a kernel."""
    global _watcher
    shell = shell_in_use()
    if shell is not (_watcher and _watcher.shell):
        _watcher = shell and _Watcher(shell)


def running_cell() -> Running | None:
    return _watcher.local.running if _watcher else None


def redefined() -> list[tuple[Any, Any]]:
    """Pair the definitions that the running cell has replaced so far with the new ones."""
    running = running_cell()
    if _watcher is None or running is None or running.info is None:
        return []
    return [each[1:] for each in _watcher.definitions.replaced(running.key, running.info)]


def cell_texts() -> list[str]:
    """Give the Python of the cells that have run in this kernel, oldest first."""
    watch()
    return list(_watcher.definitions.texts()) if _watcher else []


def former_definitions() -> dict[str, list[Any]]:
    """Give, by variable, the functions that their own cells have since defined anew."""
    return dict(_watcher.definitions.former) if _watcher else {}


def plain_texts() -> list[str]:
    """Give the texts of the cells that have run, other than those with %%workflow."""
    texts = _watcher.definitions.history if _watcher else []
    return [text for text in texts if not text.lstrip().startswith("%%workflow")]


def _tenure(graph: "Graph") -> "Tenure | None":
    """Give the record of which cell made which node, if it is a plain cell that is at work."""
    if running_cell() is None or graph.acting not in (None, "code") or graph not in graphs:
        return None
    if graph not in _tenures:
        from jupyflow.api.retiring import Tenure

        _tenures[graph] = Tenure()
    return _tenures[graph]


def make_room(graph: "Graph") -> None:
    """Before a cell adds a node, free the names of those that it made when it last ran."""
    if tenure := _tenure(graph):
        tenure.set_aside(graph)


def note(graph: "Graph", kind: str, key: Any, value: Any = None) -> None:
    """Hear of something that code did to a graph. `record.Event` lists the kinds."""
    if graph in listeners:
        if graph.is_acting_here():
            listeners[graph](kind, key, value)
    elif kind == "added" and (tenure := _tenure(graph)) and (running := running_cell()):
        tenure.claim(running.key, key)


def tidy(graph: "Graph") -> None:
    """Remove the nodes that are left over, before a cell looks at the graph as a whole."""
    if _watcher and running_cell() and graph in _tenures and graph not in listeners:
        _tenures[graph].sweep(graph, _watcher.shell)


def disown(graph: "Graph", but: set[int]) -> None:
    """Hear that a %%workflow cell has taken over a graph's nodes."""
    if graph in _tenures:
        _tenures[graph].keep_only(but)


def made_by_plain_cells(graph: "Graph") -> set[int]:
    return _tenures[graph].owned() & graph.nodes.keys() if graph in _tenures else set()
