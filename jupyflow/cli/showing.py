"""What `jupyflow show` says of a workflow."""

from pathlib import Path, PurePath

from jupyflow.api.workflow import Workflow
from jupyflow.data.errors import listing
from jupyflow.display.graphs import graph_outline, spelt
from jupyflow.display.grids import Strip, grid_text
from jupyflow.display.outlines import outline_text
from jupyflow.display.picture import Picture
from jupyflow.display.summaries import one_line
from jupyflow.formats.atomic import replacing
from jupyflow.formats.python.program import inner_workflows
from jupyflow.graph.graph import Graph


def description(flow: Workflow) -> str:
    graph, boxes = flow.graph, inner_workflows(flow.graph)
    parts = [repr(flow)]
    parts += ["It holds: " + outline_text(*graph_outline(box.name, box.graph)) for box in boxes]
    if graph.params:
        defaults = [one_line(_default(graph, name), 300) for name in graph.params]
        strips = [Strip("name", [*map(one_line, graph.params)]), Strip("default", defaults)]
        parts.append("\n".join(["Params, for --set", *grid_text(strips)]))
    facts = [f"End nodes: {listing((node.name for node in graph.ends()), 30)}"]
    facts += [f"Saved results: {listing(flow.results, 30)}"] * bool(flow.results)
    for each in (graph, *(box.graph for box in boxes)):
        for node in each.nodes.values():
            problem = getattr(node.ports and node.ports.func, "problem", None)
            facts += str(problem or each.unfinished(node) or "").splitlines()[:1]
    return "\n\n".join([*parts, "\n".join(one_line(fact, 500) for fact in dict.fromkeys(facts))])


def _default(graph: Graph, name: str) -> str:
    """Spell a default. Unlike in a notebook, a path is shown whole."""
    value = graph.params[name]
    return repr(str(value)) if isinstance(value, str | PurePath) else spelt(graph, value)


def draw(flow: Workflow, path: Path) -> None:
    with replacing(path.expanduser()) as hidden:
        hidden.write_text(Picture(flow.name, flow.graph).svg(), encoding="utf-8")
