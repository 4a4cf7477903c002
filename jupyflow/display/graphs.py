"""A workflow's views: as text, a line for each node; as HTML, its picture."""

from typing import Any

from jupyflow.display.picture import Picture
from jupyflow.display.summaries import one_line, summary
from jupyflow.graph.arguments import Deferred, Expr, Param, Sweep, Wire, Wired
from jupyflow.graph.graph import Graph
from jupyflow.graph.node import Node
from jupyflow.graph.ports import name_of

_UNSAID = {("key", "index"), ("value", "value")}


def graph_outline(name: str, graph: Graph) -> tuple[str, list[str], list[list[str]]]:
    lines = [
        [node.name, ", ".join(map(graph.name_of, node.wires())), _parameters(graph, node)]
        for node in graph.nodes.values()
    ]
    return f"Workflow {name!r}", ["node", "inputs", "parameters"], lines


def _parameters(graph: Graph, node: Node) -> str:
    given = {name: value for name, value in node.arguments.items() if not isinstance(value, Wire)}
    if node.verb != "call":
        given = {n: v for n, v in given.items() if v is not None and v is not False}
        given |= given.pop("values", {})
    parts = [spelt(graph, swept) for swept in node.sets]
    for name, value in given.items():
        text = spelt(graph, value)
        if node.verb == "call" or (name, text.strip("'")) not in _UNSAID:
            parts.append(f"{name}={text}")
    missing = bool(node.ports and getattr(node.ports.func, "problem", None))
    return ", ".join(parts + ["(bypassed)"] * node.is_bypassed + ["(missing)"] * missing)


def spelt(graph: Graph, value: Any) -> str:
    if isinstance(value, Wired):
        return graph.name_of(value.wire)
    if isinstance(value, Param):
        return f"param({value.name!r}, {spelt(graph, graph.params[value.name])})"
    if isinstance(value, Sweep):
        entries = [value.source] if value.source is not None else value.labels or value.values
        shown = [spelt(graph, entry) for entry in entries[:5]]
        return f"sweep({', '.join(shown + ['…'] * (len(entries) > 5))})"
    if isinstance(value, Expr):
        return f"expr({value.text!r})"
    if isinstance(value, Deferred):
        return one_line(repr(value))
    if value is ...:
        return "..."
    if isinstance(value, str):
        return repr(value[:200])
    return name_of(value) if callable(value) else summary(value)


def graph_html(name: str, graph: Graph) -> str:
    return Picture(name, graph).html()
