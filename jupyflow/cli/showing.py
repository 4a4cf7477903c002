"""What `jupyflow show` says of a workflow."""

from pathlib import Path

from jupyflow.api.workflow import Workflow
from jupyflow.data.errors import listing
from jupyflow.display.graphs import graph_outline, spelt
from jupyflow.display.outlines import outline_text
from jupyflow.display.picture import Picture
from jupyflow.display.summaries import one_line
from jupyflow.formats.atomic import replacing
from jupyflow.formats.python.program import inner_workflows


def description(flow: Workflow) -> str:
    graph, boxes = flow.graph, inner_workflows(flow.graph)
    parts = [repr(flow)]
    parts += ["It holds: " + outline_text(*graph_outline(box.name, box.graph)) for box in boxes]
    if graph.params:
        lines = [[name, spelt(graph, value)] for name, value in graph.params.items()]
        parts.append(outline_text("Params, for --set", ["name", "default"], lines))
    facts = [f"End nodes: {listing((node.name for node in graph.ends()), 30)}"]
    facts += [f"Saved results: {listing(flow.results, 30)}"] * bool(flow.results)
    for each in (graph, *(box.graph for box in boxes)):
        for node in each.nodes.values():
            problem = getattr(node.ports and node.ports.func, "problem", None)
            facts += str(problem or each.unfinished(node) or "").splitlines()[:1]
    return "\n\n".join([*parts, "\n".join(one_line(fact, 500) for fact in dict.fromkeys(facts))])


def draw(flow: Workflow, path: Path) -> None:
    with replacing(path.expanduser()) as hidden:
        hidden.write_text(Picture(flow.name, flow.graph).svg(), encoding="utf-8")
