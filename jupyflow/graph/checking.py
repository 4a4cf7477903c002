"""What can be wrong with a node in its graph: a cycle, a misfit, or something that it lacks."""

from inspect import Parameter
from pathlib import Path
from typing import TYPE_CHECKING, Any

from jupyflow.data.errors import GraphError, listing, suggestion
from jupyflow.graph.arguments import UNWIRED, Wire
from jupyflow.graph.node import Node, wire_in
from jupyflow.graph.ports import can_fit

if TYPE_CHECKING:
    from jupyflow.graph.graph import Graph

# The verbs that leave values as they are.
_PASSING = ("where", "filter", "head", "take", "top", "annotate", "key", "drop")


def check_node(graph: "Graph", node: Node) -> None:
    """Refuse a node that cannot be put into a graph."""
    before = graph.nodes.get(node.id)
    for wire in set(node.wires()) - set(before.wires() if before else ()):
        check_wire(graph, wire)
        if before is not None and graph.needs(wire.node, node.id):
            raise GraphError(
                f"Wiring {graph.name_of(wire)!r} into {node.name!r} would make a cycle: "
                f"it needs {node.name!r} itself."
            )
    if node.ports is not None:
        node.ports.check(node.name, len(node.positional), node.kwargs)
        _check_types(graph, node)


def check_tuning(node: Node) -> None:
    """Refuse a `match` or `options` that speaks of inputs which the node lacks."""
    inputs = list(node.inputs) if node.is_tuned else []
    for name in node.match.optional:
        if name not in inputs[1:]:
            raise GraphError(
                f"{node.name!r} has no later input {name!r} to make optional."
                f"{suggestion(name, inputs)}\n"
                f"After the first, its inputs are: {listing(inputs[1:])}"
            )
    if node.options.bypass and not inputs:
        raise GraphError(f"{node.name!r} has no input to pass on, so it cannot be bypassed.")


def check_consumers(graph: "Graph", before: Node) -> None:
    """Refuse a change that has made a node give what those after it cannot take."""
    node = graph.nodes[before.id]
    is_same = before.ports is node.ports and before.options.bypass == node.options.bypass
    if is_same and (node.verb not in _PASSING or before.args[0] == node.args[0]):
        return
    reached, passed = graph.readers(node.id), set()
    for other in reached:
        if other.ports:
            _check_types(graph, other)
        elif other.verb in _PASSING and other not in passed:
            passed.add(other)
            reached += graph.readers(other.id)


def check_fit(graph: "Graph", node: Node) -> None:
    """Refuse a node whose wires have come to be wrong."""
    for wire in node.wires():
        check_wire(graph, wire)
    if node.ports is not None:
        _check_types(graph, node)


def _check_types(graph: "Graph", node: Node) -> None:
    assert node.ports is not None
    for name, wire in node.inputs.items():
        if (taken := node.ports.type_taken(name)) is Any or taken is Parameter.empty:
            continue
        if not can_fit(given := _type_on(graph, wire), taken):
            raise GraphError(
                f"{node.name!r} takes {_spelt(taken)} as {name!r}, "
                f"but {graph.name_of(wire)!r} gives {_spelt(given)}.\n"
                "Put a node between them that converts it, or correct the annotation."
            )


def check_wire(graph: "Graph", wire: Wire) -> None:
    """Refuse a wire that stands for no one table."""
    source = graph.node_at(wire)
    outputs = source.ports.outputs if source.ports else ()
    if wire.port is not None and wire.port not in outputs:
        raise GraphError(
            f"{source.name!r} has no output {wire.port!r} any more. It has: {listing(outputs)}"
        )
    if wire.port is None and source.inner and len(outputs) > 1:
        raise GraphError(
            f"{source.name!r} has several outputs: {listing(outputs)}\n"
            f"Choose one: flow[{graph.name_of(wire)!r}][{outputs[0]!r}]"
        )


def lack_of(node: Node) -> str | None:
    """Say what an unfinished node needs before it can run."""
    arguments = node.arguments
    lacking = [name for name, value in arguments.items() if wire_in(value) == UNWIRED]
    if node.is_bypassed:
        lacking = [name for name in lacking if name == next(iter(node.inputs), None)]
    elif node.ports is None:
        lacking += [name for name, value in arguments.items() if value is ...]
    elif any(wire_in(swept) == UNWIRED for swept in node.sets):
        return f"{node.name!r} sweeps sets of parameters from an output, but none is wired to it."
    elif all(swept.source is None for swept in node.sets):
        in_sets = [name for swept in node.sets for line in swept.values for name in line]
        lacking += node.ports.missing(len(node.positional), [*node.kwargs, *in_sets])
    if not lacking:
        return None
    return (
        f"{node.name!r} has nothing for {listing(map(repr, lacking))}.\n"
        f"To give it a value or a wire: flow[{node.name!r}].set({lacking[0]}=...)"
    )


def _type_on(graph: "Graph", wire: Wire) -> Any:
    while wire.node in graph.nodes and graph.nodes[wire.node].verb in _PASSING:
        wire = graph.nodes[wire.node].args[0]
    node = graph.nodes.get(wire.node)
    if node is None or node.inner:
        return Any
    if node.ports is not None and not node.options.bypass:
        return node.ports.type_given(wire.port)
    return Path if node.verb in ("files", "write") else Any


def _spelt(kind: Any) -> str:
    return kind.__name__ if isinstance(kind, type) else str(kind)
