"""The base of the panels that show one node, and follow the edits of its workflow."""

import threading
from collections.abc import Sequence
from typing import Any

import ipywidgets as w

from jupyflow.api.output import Output
from jupyflow.api.workflow import Workflow
from jupyflow.data.errors import GraphError
from jupyflow.graph.arguments import UNWIRED, Wire
from jupyflow.graph.history import Change
from jupyflow.graph.node import Node
from jupyflow.widgets.addresses import Address, addressed
from jupyflow.widgets.fields import Fields
from jupyflow.widgets.pacing import Latest
from jupyflow.widgets.panel import Panel


class Following(Panel):
    fields: Fields
    planner: Latest | None = None  # finds the names and values that the fields offer

    def __init__(self, flow: Workflow, children: Sequence[w.Widget]) -> None:
        super().__init__(children)
        self.flow = flow
        self._id: int | None = None
        self._lock = threading.RLock()
        self._stop = flow.graph.observe(self._hear)

    @property
    def node(self) -> Node | None:
        return None if self._id is None else self.flow.graph.nodes.get(self._id)

    @property
    def out(self) -> Output:
        return Output(self.flow, UNWIRED if self._id is None else Wire(self._id))

    def show(self, node: int | None) -> None:
        """Turn to the node with an id, or to none."""
        with self._lock:
            if node != self._id:
                self._leave()
            self._id = node
            self._follow()

    def enter(self, address: Address, value: Any) -> None:
        """Work the control at an address, after bringing up its field."""
        with self._lock:
            field = self._fields_at(address).named.get(address["field"])
        if field is None:
            raise GraphError(f"There is no {address['field']!r} any more to set to {value!r}.")
        if address["control"] == "pick" and self.planner:
            self.planner.wait()
        field.enter(address, value)

    def _fields_at(self, address: Address) -> Fields:
        return self.fields

    def _follow(self) -> None:
        addressed(self, **({"node": self.node.name} if self.node else {}))
        self._refresh()

    def _hear(self, change: Change) -> None:
        if any(edit.kind in ("nodes", "params") for edit in change.edits):
            with self._lock:
                self._follow()

    def _leave(self) -> None:
        """Forget the node that was shown."""

    def _refresh(self) -> None:
        raise NotImplementedError

    def close(self) -> None:
        if self.comm is not None:
            self._stop()
            if self.planner:
                self.planner.close()
            self._leave()
        super().close()
