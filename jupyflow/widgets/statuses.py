"""What a node says of itself: from the run under way, from its last one, or from the plan."""

import bisect
import contextlib
from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any

from jupyflow.api.output import Output
from jupyflow.api.workflow import Workflow
from jupyflow.data.errors import JupyflowError, counted
from jupyflow.display.diagram import Json, outputs_of
from jupyflow.display.summaries import duration, rate
from jupyflow.engine.accounts import Account
from jupyflow.graph.arguments import Wire
from jupyflow.graph.equality import same_value
from jupyflow.graph.graph import Graph
from jupyflow.graph.node import Node
from jupyflow.graph.substitution import params_in
from jupyflow.widgets.panel import sendable
from jupyflow.widgets.trials import detached

_CALLING = ("call", "filter", "split", "write", "take", "collect")
_PROBLEMS = 3  # that a forecast looks for


@dataclass(frozen=True)
class Tally:
    """A node's steps in a run."""

    total: int | None = 0
    computed: int = 0
    cached: int = 0
    failed: int = 0
    seconds: float = 0

    @property
    def done(self) -> int:
        return self.computed + self.cached + self.failed

    def __add__(self, other: "Tally") -> "Tally":
        total = None if self.total is None or other.total is None else self.total + other.total
        counts = {name: getattr(self, name) + getattr(other, name) for name in _COUNTS}
        return Tally(total, **counts)


_COUNTS = ("computed", "cached", "failed", "seconds")


def tallies(progress: Mapping[str, Any], graph: Graph) -> dict[str, Tally]:
    """Give a run's progress by node. A sub-workflow has the sum of its nodes."""
    found = {
        name: Tally(steps.total, *(getattr(steps, count) for count in _COUNTS))
        for name, steps in progress.items()
    }
    for box, inside in _by_box(progress, graph).items():
        calling = [n for n in inside if calls(graph.node_at(graph.wire_named(n)))]
        found[box] = sum((found[name] for name in calling), Tally())
    return found


def _by_box(names: Iterable[str], graph: Graph) -> dict[str, list[str]]:
    """Give the names that lie in sub-workflows, by the name of the outermost box."""
    found = defaultdict(list)
    for name in names:
        if "/" in name and name not in graph:
            with contextlib.suppress(JupyflowError):  # a node that a trial has added
                found[graph.nodes[graph.wire_named(name).node].name].append(name)
    return found


def calls(node: Node) -> bool:
    """Tell whether a node has steps. The others only choose or label rows."""
    return node.verb in _CALLING and not node.is_bypassed


@dataclass
class Forecast:
    """The plan of as much of a workflow as can be planned."""

    graph: Graph
    accounts: dict[str, Account] = field(default_factory=dict)
    problems: dict[str, str] = field(default_factory=dict)


def forecast(flow: Workflow, earlier: Forecast | None = None) -> Forecast:
    """Plan a workflow as it is now, and find the nodes at which that fails.

    Of an earlier forecast, the accounts are kept for the parts in which nothing has changed.
    """
    graph = flow.graph.snapshot()
    flow = detached(flow, graph)
    kept, left_out = _kept(earlier, graph) if earlier else ({}, set())
    made = Forecast(graph, kept)

    def planned(nodes: list[Node]) -> dict[str, Account] | JupyflowError:
        used = {wire.node for node in nodes for wire in node.wires()}
        ends = [wire for node in nodes if node.id not in used for wire in outputs_of(node)]
        try:
            plan = flow.plan(*(Output(flow, wire) for wire in ends))
        except JupyflowError as error:
            return error
        accounts = {name: plan.account(name) for name in plan.steps}
        boxes = _by_box(accounts, graph).items()
        return accounts | {box: _summed(box, [accounts[n] for n in names]) for box, names in boxes}

    left_out |= {
        node.id for node in graph.nodes.values() if graph.unfinished(node) or node.verb == "input"
    }
    while len(made.problems) < _PROBLEMS:
        nodes = []
        for node in graph.upstream(graph.nodes):
            if node.id in left_out or any(wire.node in left_out for wire in node.wires()):
                left_out.add(node.id)
            else:
                nodes.append(node)
        if isinstance(accounts := planned(nodes) if nodes else {}, dict):
            made.accounts |= accounts
            break
        fails = lambda n, nodes=nodes: not isinstance(planned(nodes[: n + 1]), dict)  # noqa: E731
        at = min(bisect.bisect_left(range(len(nodes)), True, key=fails), len(nodes) - 1)
        made.problems[nodes[at].name] = str(planned(nodes[: at + 1]))
        left_out.add(nodes[at].id)
    return made


def _kept(earlier: Forecast, graph: Graph) -> tuple[dict[str, Account], set[int]]:
    """Give the accounts and ids of the nodes that no wires join to a change.

    A change reaches upstream too, since a node's steps are those that the nodes after it need.
    """
    before, same = earlier.graph, unchanged(earlier.graph, graph, graph.nodes)
    same = {id_ for id_ in same if before.nodes[id_].name == graph.nodes[id_].name}
    same -= {before[name].id for name in earlier.problems}
    neighbours = defaultdict(set)
    for node in (*before.nodes.values(), *graph.nodes.values()):
        for wire in node.wires():
            neighbours[node.id].add(wire.node)
            neighbours[wire.node].add(node.id)
    reached = [id_ for id_ in neighbours if id_ not in same]
    while reached:
        joined = neighbours[reached.pop()] & same
        same -= joined
        reached += joined
    names, boxes = [graph.nodes[id_].name for id_ in same], _by_box(earlier.accounts, before)
    names += [name for box in names for name in boxes.get(box, ())]
    return {name: earlier.accounts[name] for name in names if name in earlier.accounts}, same


def _summed(box: str, inside: list[Account]) -> Account:
    computed, cached = sum(a.computed for a in inside), sum(a.cached for a in inside)
    left_out = [rows for account in inside for rows in account.left_out]
    return Account(
        box, steps=computed + cached, computed=computed, cached=cached, left_out=left_out
    )


def unchanged(before: Graph, now: Graph, ids: Iterable[int]) -> set[int]:
    """Find which of some nodes and their inputs give what they gave, as far as the graph tells."""
    same: set[int] = set()
    for node in now.upstream(ids):
        old = before.nodes.get(node.id)
        if old is None or not all(wire.node in same for wire in node.wires()):
            continue
        params = params_in(node) if now.params else ()
        if not all(same_value(before.params.get(name), now.params[name]) for name in params):
            continue
        if old is node or _is_renamed(old, node):
            same.add(node.id)
    return same


def _is_renamed(old: Node, node: Node) -> bool:
    alike = (old.match, old.options) == (node.match, node.options)
    return alike and old.ports is node.ports and old.args is node.args and old.kwargs is node.kwargs


def _status(state: str, text: str, detail: str = "", fraction: float | None = None) -> Json:
    detail = sendable(detail)
    return {"state": state, "text": text, "detail": detail, "fraction": fraction, "rates": {}}


def running(tally: Tally, node: Node) -> Json:
    if tally.total is not None and (not calls(node) or tally.done >= tally.total > 0):
        return finished(tally)
    total = "" if tally.total is None else f" of {tally.total:,}"
    failed = f", {tally.failed:,} failed" * bool(tally.failed)
    fraction = tally.done / tally.total if tally.total else None
    text = f"{tally.done:,}{total}{failed}" if tally.total or tally.done else "running"
    return _status("running", text, fraction=fraction)


def finished(tally: Tally, trial: bool = False, cut_short: bool = False) -> Json:
    detail = f"{tally.computed:,} computed, {tally.cached:,} cached, {tally.failed:,} failed"
    if tally.failed:
        return _status("failed", f"{tally.failed:,} of {tally.done:,} failed", detail)
    if cut_short:
        return _status("stale", f"stopped after {tally.done:,}", detail)
    if not tally.done:  # it calls no function, or no step of it was needed
        return _status("done", counted(tally.total, "row") if tally.total else "no steps")
    steps = f"tried {tally.done:,}" if trial else counted(tally.done, "step")
    if not tally.computed:
        return _status("cached", f"{steps} · cached", detail)
    return _status("done", f"{steps} · {duration(tally.seconds)}", detail)


def planned(account: Account | None, has_run: bool) -> Json | None:
    if account is not None:
        unmatched = [rows for rows in account.left_out if rows.cause == "unmatched"]
        if unmatched:
            count = sum(len(rows.rows) for rows in unmatched)
            return _status("failed", f"{count:,} with no partner", unmatched[0].text)
        if account.cached and not account.computed:
            return _status("cached", f"{counted(account.cached, 'step')} · cached")
    if has_run and (account is None or (account.computed and not account.cached)):
        return _status("stale", "out of date", account.why if account else "")
    if account is None or not account.steps:
        return None
    if account.computed:
        cached = f", {account.cached:,} cached" * bool(account.cached)
        return _status("planned", f"{account.computed:,} to run{cached}", account.why)
    return _status("planned", counted(account.steps, "row"))


def refused(problem: str) -> Json:
    return _status("failed", "cannot run", problem)


def with_rates(status: Json, node: Node, name: str, gauges: Mapping[str, Any]) -> Json:
    """Add the rates of a node's streams, by the labels of their ports."""
    if not gauges:
        return status
    rates = {}
    for wire in {Wire(node.id), *outputs_of(node)}:
        if (gauge := gauges.get(name if wire.port is None else f"{name}.{wire.port}")) is not None:
            dropped = f"\n{gauge.dropped:,} dropped" * bool(gauge.dropped)
            rates[wire.port or "output"] = rate(gauge.rate) + dropped
            status = status | {
                "text": counted(gauge.items, "item"),
                "fraction": status["fraction"] or None,
            }
    return status | {"rates": rates}
