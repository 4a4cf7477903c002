"""The controls for what a parameter can be besides a value: a sweep, an expression or an input."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import ipywidgets as w

from jupyflow.api.workflow import Workflow
from jupyflow.data.errors import InputError
from jupyflow.formats.python.values import value_text
from jupyflow.graph.arguments import UNWIRED, Expr, Sweep, Wire, Wired, expr, sweep
from jupyflow.graph.equality import same_value
from jupyflow.widgets.addresses import mark
from jupyflow.widgets.controls import Control, Give, Line
from jupyflow.widgets.kinds import ANYTHING, Kind
from jupyflow.widgets.panel import offer, sendable
from jupyflow.widgets.settings import UNSET, Setting


class SweepLine(Line):
    def __init__(self, setting: Setting, give: Give, folder: Callable[[], Path]) -> None:
        # An entry that is a list of its own can only be told from the others as Python.
        self._entry = ANYTHING if setting.kind.several else setting.kind
        self._name: str | None = None
        super().__init__(Setting(setting.name, Kind(text=True, several=list)), give, folder)
        if self._entry.choices:
            self.suggest([self._entry.spelt(choice) for choice in self._entry.choices])

    def read(self, text: str) -> Any:
        if text.lstrip().startswith("{") and isinstance(labelled := ANYTHING.read(text), dict):
            checked = {label: self._entry.check(value) for label, value in labelled.items()}
            return sweep(checked, name=self._name)
        return sweep(self._entry.read_all(text), name=self._name)

    def show(self, value: Any) -> None:
        text, hint = "", "1, 2, 3"
        if isinstance(value, Sweep):
            self._name, source = value.name, value.source
            if isinstance(source, Wired):
                hint = f"the rows of {source.graph.name_of(source.wire)}"
            elif source is not None:
                hint = value_text(source)
            else:
                text, hint = self._spelt(value) or "", f"{len(value.values):,} values"
        with self.quietly():
            self.text.value, self.text.placeholder = sendable(text), sendable(hint)

    def _spelt(self, swept: Sweep) -> str | None:
        if swept.labels is not None:
            return ANYTHING.spelt(dict(zip(swept.labels, swept.values, strict=True)))
        if (python := ANYTHING.spelt(list(swept.values))) is None:
            return None
        plain = ", ".join(self._entry.spelt(value) or "" for value in swept.values)
        for text in (plain, python[1:-1]):
            try:
                if same_value(self._entry.read_all(text), list(swept.values)):
                    return text
            except InputError:
                continue
        return python


class ExpressionLine(Line):
    def read(self, text: str) -> Any:
        return expr(text) if text.strip() else UNSET

    def show(self, value: Any) -> None:
        with self.quietly():
            self.text.value = sendable(value.text) if isinstance(value, Expr) else ""
            self.text.placeholder = "such as: dose * 2"


class Source(Control):
    """A menu of the outputs that could feed an input."""

    def __init__(self, flow: Workflow, node: int | None, give: Give) -> None:
        self._graph, self._node, self.menu = (
            flow.graph,
            node,
            w.Dropdown(_dom_classes=[mark("menu")]),
        )
        super().__init__([self.menu])
        self.listen(self.menu, lambda wire: give(lambda: wire))

    def show(self, value: Any) -> None:
        wires = [UNWIRED]
        for node in list(self._graph.nodes.values()):
            if node.id != self._node:
                ports = node.ports.outputs if node.ports else ()
                wires += [Wire(node.id, port) for port in ports or (None,)]
        names = {wire: f"← {self._graph.name_of(wire)}" for wire in (*wires, value)}
        names[UNWIRED] = "not wired yet"
        with self.quietly():
            offer(self.menu, [(name, wire) for wire, name in names.items()], value)
