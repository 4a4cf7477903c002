"""The tabs under the graph: results, inputs, code, templates and jobs."""

import warnings
from collections.abc import Callable
from html import escape
from typing import Any

import ipywidgets as w

from jupyflow.api import files
from jupyflow.api.output import Output
from jupyflow.api.table import Table
from jupyflow.api.workflow import Workflow
from jupyflow.graph.arguments import Wire
from jupyflow.graph.streaming import stream_wires
from jupyflow.widgets.inspector import Inspector
from jupyflow.widgets.jobs import Jobs
from jupyflow.widgets.pacing import Latest
from jupyflow.widgets.pairing import Pairing
from jupyflow.widgets.panel import Box, Text, discard, reason
from jupyflow.widgets.planes import stack_of
from jupyflow.widgets.runner import Runner
from jupyflow.widgets.templates import Templates

TABS = ("Results", "Inputs", "Code", "Templates", "Jobs")


def listing(intro: str, code: str) -> str:
    return f"<p>{escape(intro)}</p><pre>{escape(code)}</pre>"


def _is_labelled(table: Table) -> bool:
    stack = stack_of(table.lazy_values[0]) if len(table) else None
    return stack is not None and stack.looks_labelled


class Drawer(w.Tab):  # type: ignore[misc]
    """Each panel is made when its tab is first opened, and is filled off the kernel's thread."""

    def __init__(self, flow: Workflow, runner: Runner, on_template: Callable[[str], None]) -> None:
        super().__init__([Box() for _ in TABS], titles=TABS, _dom_classes=["jf-drawer"])
        self._flow, self._runner = flow, runner
        self._makers: dict[str, Callable[[], Any]] = {
            "Results": Inspector,
            "Inputs": lambda: Pairing(flow),
            "Code": lambda: Text(classes="jf-code mathjax_ignore"),
            "Templates": lambda: Templates(on_template, flow),
            "Jobs": lambda: Jobs(self._open_job),
        }
        self._panels: dict[str, Any] = {}
        self._wire: Wire | None = None
        self._failures = False
        self._shown: object = None
        self._filling = Latest(self._fill, self._fail)
        self.observe(lambda _: self.refresh(), "selected_index")
        self.inspector.say("Select a node to see its rows.")

    def _panel(self, tab: str) -> Any:
        if tab not in self._panels:
            self._panels[tab] = self._makers[tab]()
            self.children[TABS.index(tab)].hold(self._panels[tab])
        return self._panels[tab]

    @property
    def inspector(self) -> Inspector:
        inspector: Inspector = self._panel("Results")
        return inspector

    def pairing(self) -> Pairing:
        """Turn to the input manager, and give it once it shows the selected node."""
        self.turn_to("Inputs")
        self.wait()
        pairing: Pairing = self._panels["Inputs"]
        return pairing

    def turn_to(self, tab: str) -> None:
        self.selected_index = TABS.index(tab)

    def show(self, wire: Wire | None, failures: bool = False) -> None:
        self._wire, self._failures = wire, failures
        self.refresh()

    def refresh(self) -> None:
        self._filling.request()

    def wait(self) -> None:
        self._filling.wait()

    def _fail(self, error: Exception) -> None:
        if TABS[self.selected_index or 0] == "Code":
            self._panel("Code").fail(error)
        else:
            self._say(reason(error), problem=True)

    def _fill(self) -> None:
        tab, wire = TABS[self.selected_index or 0], self._wire
        panel = self._panel(tab)
        if "Inputs" in self._panels:
            shown = wire and tab == "Inputs" and not wire.inside
            self._panels["Inputs"].show(wire.node if wire and shown else None)
        if tab == "Results":
            self._fill_results(wire)
        elif tab == "Code":
            with warnings.catch_warnings(action="ignore"):  # the script names what it lacks
                panel.write(listing("This workflow as a script.", files.to_code(self._flow)))
        elif tab in ("Jobs", "Templates"):
            panel.refresh()

    def _say(self, text: str, problem: bool = False) -> None:
        self._shown = None
        self.inspector.say(text, problem)

    def _fill_results(self, wire: Wire | None) -> None:
        if wire is None:
            if self._shown is None:
                self._say("Select a node to see its rows.")
            return
        runner, graph = self._runner, self._flow.graph.snapshot()
        name, port, current = graph.name_of(wire), runner.ports(wire)[0], runner.current
        if current and not current.trial and wire.node in current.graph.nodes:
            nodes = current.graph.upstream(target.node for target in current.targets)
            if port in stream_wires(nodes):
                if self._shown != (shown := (current, port)):
                    self._shown = shown
                    self.inspector.watch(current.run, Output(self._flow, port))
                return
        if problem := runner.problem_of(name):
            return self._say(problem, problem=True)
        for node in graph.upstream([wire.node]):
            if graph.unfinished(node):
                return self._say(f"Finish {node.name!r} first: it lacks a wire or a value.")
        outing = runner.outing_of(wire)
        tables = list(outing.tables.values()) if outing and self._failures else []
        failing = (table for table in tables if name in set(table.errors["node"]))
        table = next(failing, None)
        table = runner.table(port) if table is None else table
        if table is not None:
            self._show(table, port)
        elif outing and port in outing.tables:
            self._show(outing.tables[port], None)
            self.inspector.message.say("These rows are out of date.")
        elif current:
            self._say("Its rows will be here when the run has ended.")
        else:
            self._say(f"To see the rows of {name!r}, run up to it (R) or try it on a few (T).")

    def _show(self, table: Table, wire: Wire | None) -> None:
        shown = (id(table), self._failures, wire)
        if self._shown != shown:
            beneath = self._beneath(wire) if wire and _is_labelled(table) else None
            if not self._filling.outdated:
                self._shown = shown
                self.inspector.show(table, self._failures, beneath)

    def _beneath(self, wire: Wire) -> Table | None:
        """Find the images that some labels were made from."""
        while inputs := self._flow.graph.nodes[wire.node].inputs:
            table = self._runner.table(wire := next(iter(inputs.values())))
            if table is None or not _is_labelled(table):
                return table
        return None

    def _open_job(self, run: Any) -> None:
        result = run.result()
        self._wire = None
        self._show(result if isinstance(result, Table) else [*result.values()][-1], None)
        self.turn_to("Results")

    def close(self) -> None:
        if self.comm is not None:
            self._filling.close()
            for child in self.children:
                discard(child)
        super().close()
