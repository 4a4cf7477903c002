"""A copy of a workflow that runs on a few rows, and writes no file."""

import copy
from collections.abc import Sequence
from dataclasses import replace

from jupyflow.api.output import Output
from jupyflow.api.workflow import Workflow
from jupyflow.graph.arguments import Wire
from jupyflow.graph.graph import Graph
from jupyflow.graph.nesting import Subworkflow, frozen
from jupyflow.graph.node import Node
from jupyflow.graph.ports import Ports
from jupyflow.graph.streaming import stream_wires
from jupyflow.graph.verbs import DEFAULTS

ROWS = 3
ITEMS = 20  # of each stream


def detached(flow: Workflow, snapshot: Graph | None = None) -> Workflow:
    """Copy a workflow as it is now or in a snapshot, for another thread to read."""
    other = copy.copy(flow)
    other.graph = frozen(snapshot or flow.graph)
    return other


def shortened(flow: Workflow, targets: Sequence[Wire]) -> list[Output]:
    """Change a detached workflow to a trial, and give the outputs that stand for the targets.

    Only the rows of the main line are cut, since a lookup such as a flat field must stay whole.
    """
    graph = flow.graph
    streams = stream_wires(graph.upstream(graph.nodes))
    _mute(graph)
    for node in {found for wire in targets if (found := _first_merge(graph, wire))}:
        Output(flow, Wire(node.id)).set(input0=Output(flow, node.args[0]).head(ROWS))
    for node in list(graph.nodes.values()):
        for name, wire in node.inputs.items():
            if wire in streams and Wire(node.id) not in streams:
                Output(flow, Wire(node.id)).set(**{name: Output(flow, wire).take(ITEMS)})
    outs = []
    for wire in targets:
        out = Output(flow, wire)
        name = graph.free_name(f"{out.name}, on a few rows")
        outs.append((out.take(ITEMS) if wire in streams else out).head(ROWS).named(name))
    return outs


def _mute(graph: Graph) -> None:
    for node in list(graph.nodes.values()):
        if node.verb == "write":
            graph.put(replace(node, verb="where", kwargs=DEFAULTS["where"]))  # of all rows
        elif node.inner:
            _mute(inner := node.inner.thawed())
            ports = Ports.of(Subworkflow(node.inner.name, inner))
            graph.put(replace(node, ports=ports), check=False)


def _first_merge(graph: Graph, wire: Wire) -> Node | None:
    """Find the earliest node on the main line that needs all of its input's rows."""
    found = None
    while (node := graph.nodes.get(wire.node)) and node.inputs:
        found = node if node.verb in ("group", "top") else found
        wire = next(iter(node.inputs.values()))
    return found
