"""Building a workflow anew from its cell, as one change that keeps what is the same."""

import contextlib
from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from typing import Any

from jupyflow.api import cells
from jupyflow.api.journal import holds
from jupyflow.api.output import Output
from jupyflow.api.record import Record
from jupyflow.api.workflow import Workflow
from jupyflow.data.errors import GraphError
from jupyflow.graph.arguments import UNWIRED, Param
from jupyflow.graph.graph import Graph
from jupyflow.graph.history import ABSENT, Edit
from jupyflow.graph.substitution import params_in
from jupyflow.magics.execution import Execution, renumbered


def _pending_error(flow: Workflow, code: str) -> GraphError:
    lines = "".join(f"    {line}\n" for line in code.splitlines())
    return GraphError(
        f"{flow.name!r} was changed in its editor, and this cell does not hold those edits:\n\n"
        f"{lines}\nTo write them into the cell, add --apply to its first line. "
        "To let them go, add --discard.\nThe workflow is as it was."
    )


def rebuild(
    shell: Any, flow: Workflow, header: str, body: str, cell_id: str | None, unsaved: str
) -> Any:
    """Run a cell's body, and give the value of its last line. If it fails, nothing has changed.

    `unsaved` says what becomes of edits that the cell does not hold: "ask", "keep" or "drop".
    """
    graph, journal, namespace = flow.graph, flow.journal, shell.user_ns
    execution = Execution(shell, graph, header, body)
    stored = {name for statement in execution.statements for name in statement.stores}
    # The step holds back an editor's edits until the journal has begun again.
    with graph.step(f"Run the cell of {flow.name}", "cell"), _restoring(namespace, stored, graph):
        journal.written(header + body)
        pending = [] if unsaved == "drop" else journal.pending()
        guests = _guests(graph, pending) if journal.cell else set()
        at_stake = [edit for edit in pending if edit.kind != "nodes" or edit.key not in guests]
        code = journal.code() if at_stake and unsaved == "ask" else ""
        if code and journal.knows(header + body):
            raise _pending_error(flow, code)
        before = graph.snapshot()
        for kind in ("nodes", "params", "outputs"):
            for key in list(getattr(graph, kind)):
                graph.write(kind, key, ABSENT)
        value = execution.run()
        if code and not holds(graph, before, at_stake):
            raise _pending_error(flow, code)
        renumbered(execution.statements, _take_old_ids(graph, before, guests))
        record = Record(cell_id, header, execution.statements, graph.snapshot(), graph, namespace)
        kept = [edit for edit in pending if unsaved == "keep" or edit.key in guests]
        _bring_back(graph, before, guests, kept)
        journal.restart(record, kept)
        cells.disown(graph, guests)
    return value


def _guests(graph: Graph, pending: Sequence[Edit]) -> set[int]:
    """Give the nodes that outlast the cell: other cells', and the editor's that hang on those."""
    guests = cells.made_by_plain_cells(graph)
    added = {edit.key for edit in pending if edit.kind == "nodes" and edit.before is ABSENT}
    for node in graph.upstream(added & graph.nodes.keys()):
        if node.id in added and any(wire.node in guests for wire in node.wires()):
            guests.add(node.id)
    return guests


def _take_old_ids(graph: Graph, before: Graph, guests: Collection[int]) -> dict[int, int]:
    """Give each node the id of the one before it, so that positions and old variables stay."""
    free = {id_: node for id_, node in before.nodes.items() if id_ not in guests}
    ids: dict[int, int] = {}
    for field in ("name", "first_name"):  # the second finds those whose variable was renamed
        old = {getattr(node, field): id_ for id_, node in free.items()}
        for node in graph.nodes.values():
            if node.id not in ids and (id_ := old.pop(getattr(node, field), None)) is not None:
                ids[node.id] = free.pop(id_).id
    graph.moved |= ids
    for node in [graph.nodes[id_] for id_ in ids]:
        graph.write("nodes", node.id, ABSENT)
        graph.write("nodes", ids[node.id], replace(node, id=ids[node.id], rank=node.id))
        if (position := graph.positions.get(node.id)) is not None:
            graph.move({ids[node.id]: position})
    graph.rewire(lambda wire: replace(wire, node=ids[wire.node]) if wire.node in ids else wire)
    return ids


def _bring_back(graph: Graph, before: Graph, guests: Collection[int], kept: Sequence[Edit]) -> None:
    """Put back the nodes that are not this cell's, and the edits that it could not hold."""
    edited = {edit.key for edit in kept if edit.kind == "nodes"} & graph.nodes.keys()
    for node in before.nodes.values():
        if node.id in guests or node.id in edited:
            name = graph.nodes[node.id].name if node.id in edited else graph.free_name(node.name)
            rank = graph.nodes[node.id].rank if node.id in edited else graph.next_id
            graph.write("nodes", node.id, replace(node, name=name, rank=rank))
            for param in set(params_in(node)) - graph.params.keys():
                graph.set_param(param, before.params[param])
    for name, wire in before.outputs.items():
        if wire.node in guests and name not in graph.outputs:
            graph.write("outputs", name, wire)
    if guests:
        graph.rewire(lambda wire: wire if wire.node in graph.nodes else UNWIRED)
    for id_ in graph.positions.keys() - graph.nodes.keys():
        graph.write("positions", id_, ABSENT)


@contextlib.contextmanager
def _restoring(namespace: dict[str, Any], stored: set[str], graph: Graph) -> Iterator[None]:
    """After a failure, give variables what they held in place of nodes that never came."""
    before = {name: namespace[name] for name in stored & namespace.keys()}
    try:
        yield
    except BaseException:
        for name in stored:
            value: Any = namespace.get(name)
            if type(value) in (Output, Param) and value.graph is graph:
                del namespace[name]
                if name in before:
                    namespace[name] = before[name]
        raise
