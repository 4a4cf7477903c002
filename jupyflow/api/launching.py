"""From a workflow and the arguments of `run` to what the engine is asked for."""

import contextlib
import threading
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from jupyflow.api import building, cells
from jupyflow.api.job import Job
from jupyflow.api.plan import Plan
from jupyflow.api.redefining import up_to_date
from jupyflow.api.run import Run, in_foreground, listed
from jupyflow.api.settings import check_params, give_writers
from jupyflow.cache.store import default_folder
from jupyflow.data.errors import GraphError
from jupyflow.engine.execution import Execution, Request
from jupyflow.graph.arguments import Wire, Wired
from jupyflow.graph.flattening import flattened
from jupyflow.graph.graph import Graph
from jupyflow.graph.homes import Home, clash, homes_of, is_displaced, kernel_home

if TYPE_CHECKING:
    from jupyflow.api.workflow import Workflow


class Launch:
    """A run of some outputs, by default the end nodes, that has yet to begin.

    Attributes
    ----------
    home
        The folder that it must work in, if that is not the working folder: code from a workflow
        file finds its relative paths where it did when it was saved.
    graph
        The workflow's graph, with relative paths that hold where it works.
    """

    def __init__(
        self,
        flow: "Workflow",
        outs: Sequence[Any],
        params: Mapping[str, Any] | None = None,
        force: Any = None,
    ) -> None:
        self._name, self._params = flow.name, dict(params or {})
        self._cache = default_folder() if flow.cache is True else flow.cache or None
        self._wires = list(dict.fromkeys(map(flow._wire, outs))) or _ends(flow.graph)
        self._is_all_forced = force is True
        chosen: Any = [force] if isinstance(force, str | Wired) else force is not True and force
        self._forced = [flow.graph.name_of(replace(flow._wire(o), port=None)) for o in chosen or ()]
        self.graph = up_to_date(flow.graph)
        self.home = self._home()
        if self.home is not None or is_displaced(self.graph):
            from jupyflow.formats.jflow.paths import moved_with

            folder = self.home.folder if self.home else Path.cwd()
            self.graph, self._params = moved_with(self.graph, self._params, folder)

    def _home(self) -> Home | None:
        nodes = self.graph.upstream({wire.node for wire in self._wires} & self.graph.nodes.keys())
        if not (homes := homes_of(self.graph, nodes)) or [*homes] == [Path.cwd()]:
            return None
        home, *others = [*homes.values(), *kernel_home(nodes)]
        if others:
            raise GraphError(f"{clash(home, others[0])}\nGive one of those paths as an argument.")
        if not home.folder.is_dir():
            raise GraphError(
                f"{home}, but there is no such folder.\n"
                'Put it back, or correct "folder" in the workflow\'s file.'
            )
        return home

    @contextlib.contextmanager
    def request(self, waits: bool = True) -> Iterator[Request]:
        """Work in the run's folder. `waits` says that the run will be over when that ends."""
        if self.home is not None and not (waits and _is_alone()):
            raise GraphError(
                f"{self.home}. A run goes there by itself only while nothing runs beside it, "
                f"so not in the background.\nGo there first: os.chdir({str(self.home.folder)!r})"
            )
        with contextlib.chdir(self.home.folder) if self.home else contextlib.nullcontext():
            yield self._request()

    def _request(self) -> Request:
        params = self._params
        graph, targets = flattened(self.graph, self._wires, params, building.settled)
        give_writers(graph)
        check_params(graph.upstream(wire.node for wire in targets), graph.params | params)
        inside = tuple(f"{name}/" for name in self._forced)
        forced = {
            node.id
            for node in graph.nodes.values()
            if self._is_all_forced or f"{node.name}/".startswith(inside)
        }
        return Request(self._name, graph, targets, params, self._cache, forced)

    def run(self, single: bool, **settings: Any) -> Any:
        """Give the one table, or all by name. `settings` are those of `Job`."""
        with self.request() as request:
            return in_foreground(Job(request, single=single, background=False, **settings))

    def start(self, single: bool, **settings: Any) -> Run[Any]:
        with self.request(waits=False) as request:
            return Run(Job(request, single=single, background=True, **settings))

    def plan(self) -> Plan:
        with self.request() as request:
            return plan_of(request)


def plan_of(request: Request) -> Plan:
    return Plan(request.name, list(Execution(request, strict=False).forecast().values()))


def _is_alone() -> bool:
    """Tell whether the working folder, which all threads share, may change for a while."""
    is_main = threading.current_thread() is threading.main_thread()
    return is_main and all(run.status != "running" for run in listed())


def _ends(graph: Graph) -> list[Wire]:
    cells.tidy(graph)
    return [wire for node in graph.ends() for wire in node.tables()]
