"""What a diagram needs beyond the verbs: blank nodes, sets of parameters, copy and paste."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any

from jupyflow.api import building
from jupyflow.api.output import Output
from jupyflow.api.workflow import Workflow
from jupyflow.data.errors import GraphError, JupyflowError
from jupyflow.graph.arguments import UNWIRED, Param, Sweep, Wire
from jupyflow.graph.graph import Graph
from jupyflow.graph.node import Node
from jupyflow.graph.substitution import Substitution, params_in
from jupyflow.graph.verbs import DEFAULTS, SOURCES


def add_blank(flow: Workflow, verb: str) -> Output:
    """Add a verb with nothing wired to it, and `...` for the settings that it needs."""
    graph = flow.graph
    if verb == "input":
        taken = graph.inputs()
        names = ("input", *(f"input_{number}" for number in range(2, len(taken) + 2)))
        return flow.input(next(name for name in names if name not in taken))
    if verb not in DEFAULTS:
        raise GraphError(f"There is no verb {verb!r}.")
    inputs = [UNWIRED] * (2 if verb == "concat" else verb not in SOURCES)
    return Output(flow, building.add_verb(graph, verb, *inputs, **DEFAULTS[verb]))


def set_sets(out: Output, *sweeps: Sweep) -> None:
    """Replace the sweeps over sets of parameters that a node has."""

    def swap(graph: Graph, node: Node) -> Node:
        if node.ports is None or not all(swept.holds_sets for swept in sweeps):
            raise GraphError(f"{node.name!r} cannot sweep that as sets of parameters.")
        return building.settled(graph, replace(node, args=(*node.positional, *sweeps)))

    building.change(out.graph, out.wire, swap)


class _Trial(Exception):
    """Ends a step that was only tried."""


def refusal(out: Output, /, **arguments: Any) -> str | None:
    """Say why `out.set(**arguments)` would be refused. Nothing changes."""
    try:
        with out.graph.step():
            out.set(**arguments)
            raise _Trial
    except _Trial:
        return None
    except JupyflowError as error:
        return str(error)


@dataclass(frozen=True)
class Clip:
    """Some nodes, and their graph as it was when they were copied."""

    source: Graph
    graph: Graph
    ids: tuple[int, ...]


def copied(flow: Workflow, ids: Iterable[int]) -> Clip:
    chosen, graph = set(ids), flow.graph.snapshot()
    return Clip(flow.graph, graph, tuple(n.id for n in graph.upstream(chosen) if n.id in chosen))


def paste(flow: Workflow, clip: Clip, offset: tuple[float, float] = (40, 40)) -> list[int]:
    """Add copies of nodes, and give their ids. Wires from other nodes stay where those exist."""
    graph, ids = flow.graph, dict[int, int]()

    def adopted(value: Wire | Param) -> Any:
        if isinstance(value, Param):
            return Param(value.name, graph)
        if value.node in ids:
            return replace(value, node=ids[value.node])
        return value if clip.source is graph and value.node in graph.nodes else UNWIRED

    substitution = Substitution(graph, (Wire, Param), adopted)
    with graph.step("Paste"):
        for node in (clip.graph.nodes[id_] for id_ in clip.ids):
            for name in params_in(node):
                if name not in graph.params:
                    graph.set_param(name, clip.graph.params[name])
            copy = replace(
                substitution.node(node),
                id=graph.next_id,
                name=graph.free_name(node.name),
                first_name=graph.free_first_name(node.first_name),
                rank=None,
            )
            if copy.verb == "input" and copy.kwargs["name"] in graph.inputs():
                copy = replace(copy, kwargs={"name": copy.name})
            building.put(graph, copy)
            ids[node.id] = copy.id
            if (at := clip.graph.positions.get(node.id)) is not None:
                graph.move({copy.id: (at[0] + offset[0], at[1] + offset[1])})
    return list(ids.values())
