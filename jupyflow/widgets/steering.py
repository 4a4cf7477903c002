"""Passing the edits of a workflow on to its streams while they run."""

from typing import Any

from jupyflow.api.output import Output
from jupyflow.api.run import Run
from jupyflow.api.workflow import Workflow
from jupyflow.graph.arguments import Expr, Param, Sweep, Wire
from jupyflow.graph.history import ABSENT, Change
from jupyflow.graph.node import Node


def steer(run: Run[Any], flow: Workflow, change: Change) -> None:
    """Give a run the plain values that an edit gave to its blocks, directly or through params."""
    if run.status != "running":
        return
    graph, streams = flow.graph, run.gauges
    params = {edit.key: edit.before for edit in change.edits if edit.kind == "params"}
    earlier = {edit.key: edit.before for edit in change.edits if edit.kind == "nodes"}
    for node in list(graph.nodes.values()):
        before = earlier.get(node.id, node)
        if node.ports is None or before is ABSENT or (before is node and not params):
            continue
        wires = [Wire(node.id, port) for port in (None, *node.ports.streams)]
        if any(graph.name_of(wire) in streams for wire in (*wires, *node.wires())):
            old, new = _values(before, graph.params | params), _values(node, graph.params)
            changed = {
                name: value for name, value in new.items() if value is not old.get(name, ABSENT)
            }
            if plain := {
                n: v for n, v in changed.items() if not isinstance(v, Wire | Sweep | Expr)
            }:
                run.set(Output(flow, Wire(node.id)), **plain)


def _values(node: Node, params: dict[str, Any]) -> dict[str, Any]:
    parameters = (node.ports.parameters or {}) if node.ports else {}
    defaults = {name: p.default for name, p in parameters.items() if p.default is not p.empty}
    return defaults | {
        name: params[value.name] if isinstance(value, Param) else value
        for name, value in node.arguments.items()
    }
