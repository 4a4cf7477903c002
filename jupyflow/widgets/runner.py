"""The editor's runs: starting them in the background, and what is known of each node since."""

import threading
import time
from collections import defaultdict
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, field

from jupyflow.api import files
from jupyflow.api.output import Output
from jupyflow.api.run import Run
from jupyflow.api.table import Table
from jupyflow.api.workflow import Workflow
from jupyflow.data.errors import GraphError, counted
from jupyflow.display.diagram import Json, outputs_of
from jupyflow.display.summaries import duration
from jupyflow.graph.arguments import Wire
from jupyflow.graph.graph import Graph
from jupyflow.widgets import statuses, trials
from jupyflow.widgets.panel import reason
from jupyflow.widgets.statuses import Forecast, Tally

_POLL = 0.2  # seconds
_SHARE = 0.05  # of the interpreter's time, which the run needs too, that following it may take
_BRIEF = 10  # seconds of steps that may be repeated to show a node
_FETCHED = 4  # tables that are kept besides those of the targets


@dataclass(eq=False)
class Outing:
    """One run, with the graph that it started from."""

    run: Run[dict[str, Table]]
    graph: Graph
    targets: dict[Wire, str]  # with the names of their tables
    trial: bool
    tallies: dict[str, Tally] = field(default_factory=dict)
    tables: dict[Wire, Table] = field(default_factory=dict)
    fetched: dict[Wire, Table] = field(default_factory=dict)
    problem: str = ""
    # The steps that a plan wanted to run right after it. More means that data or code changed.
    uncached: dict[str, int] | None = None

    def name_then(self, wire: Wire) -> str:
        return self.graph.name_of(wire)


class Runner:
    """Runs one thing at a time. It calls `ticked` while that lasts, and `ended` afterwards."""

    def __init__(
        self, flow: Workflow, ticked: Callable[[], None], ended: Callable[[Outing], None]
    ) -> None:
        self._flow, self._ticked, self._ended = flow, ticked, ended
        self.current: Outing | None = None
        self.last: Outing | None = None
        self._latest: dict[int, Outing] = {}  # by node
        self._forecast: Forecast | None = None
        self._trusted = self._doubted = False
        self._follower: threading.Thread | None = None

    def start(self, names: Sequence[str], trial: bool) -> Outing:
        if self.current is not None:
            raise GraphError("A run is under way. Stop it, or wait until it has ended.")
        graph = self._flow.graph
        wires = [graph.wire_named(name) for name in names] or [Wire(n.id) for n in graph.ends()]
        outing = self._started([port for wire in wires for port in self.ports(wire)], trial)
        self.current, self._trusted = outing, True
        self._follower = threading.Thread(target=self._follow, args=[outing], daemon=True)
        self._follower.start()
        return outing

    def ports(self, wire: Wire) -> list[Wire]:
        node = self._flow.graph.node_at(wire)
        return [Wire(wire.node, own.port, wire.inside) for own in outputs_of(node)]

    def stop(self) -> None:
        if outing := self.current:
            outing.run.stop()

    def wait(self) -> None:
        if self._follower:
            self._follower.join()

    def _started(self, wires: Sequence[Wire], trial: bool) -> Outing:
        graph = self._flow.graph.snapshot()
        flow = trials.detached(self._flow) if trial else self._flow
        outs = trials.shortened(flow, wires) if trial else [Output(flow, wire) for wire in wires]
        run = flow.start(*outs, errors="keep", progress=False)
        return Outing(run, graph, {w: out.name for w, out in zip(wires, outs, strict=True)}, trial)

    def _follow(self, outing: Outing) -> None:
        over = threading.Event()
        outing.run.add_done_callback(lambda _: over.set())
        spent = 0.0
        while not over.wait(max(_POLL, spent / _SHARE)):
            start = time.thread_time()
            outing.tallies = statuses.tallies(outing.run.nodes, outing.graph)
            self._ticked()
            spent = time.thread_time() - start
        _collect(outing)
        ran = outing.graph.upstream(wire.node for wire in outing.targets)
        self._latest = self._latest | ({} if outing.problem else {n.id: outing for n in ran})
        self.last, self.current, self._forecast = outing, None, None
        self._ended(outing)

    def doubt(self) -> None:
        """Have the next plan cover all nodes, since files, code or the cache may have changed."""
        self._doubted = True

    def plan(self) -> None:
        """Work out anew what is cached and what would run, wherever that may have changed."""
        # Planning a workflow from a file would run the file's code.
        if self.current or (not self._trusted and files.is_dormant(self._flow)):
            return
        last = self.last
        doubted, self._doubted = self._doubted, False
        made = statuses.forecast(self._flow, None if doubted else self._forecast)
        if last is self.last and self.current is None:
            if last and last.uncached is None:
                last.uncached = {name: a.computed for name, a in made.accounts.items()}
            self._forecast = made

    def outing_of(self, wire: Wire) -> Outing | None:
        """Give the last run that a node had a part in."""
        return self._latest.get(wire.node)

    def is_fresh(self, wire: Wire) -> bool:
        return wire.node in self._fresh(self._flow.graph.snapshot(), [wire.node])

    def _fresh(self, graph: Graph, ids: Collection[int]) -> set[int]:
        """Find which of some nodes, and of their inputs, are as their last run left them."""
        latest, made = self._latest, self._forecast
        nodes = graph.upstream(id_ for id_ in ids if id_ in latest and id_ in graph.nodes)
        ran = defaultdict(list)
        for node in (node for node in nodes if node.id in latest):
            ran[latest[node.id]].append(node.id)
        same = {outing: statuses.unchanged(outing.graph, graph, ran[outing]) for outing in ran}
        fresh: set[int] = set()
        for node in nodes:
            if (outing := latest.get(node.id)) is None or node.id not in same[outing]:
                continue
            account = made.accounts.get(node.name) if made else None
            allowed = (outing.uncached or {}).get(outing.name_then(Wire(node.id)))
            grown = account is not None and allowed is not None and account.computed > allowed
            if not grown and all(wire.node in fresh for wire in node.wires()):
                fresh.add(node.id)
        return fresh

    def problem_of(self, name: str) -> str | None:
        return self._forecast.problems.get(name) if self._forecast else None

    def table(self, wire: Wire) -> Table | None:
        """Give an output's rows, if a run left them or the cache has them. It may be slow."""
        outing = self.outing_of(wire) if self.is_fresh(wire) else None
        if outing and (table := outing.tables.get(wire, outing.fetched.get(wire))) is not None:
            return table
        if not self._trusted and files.is_dormant(self._flow):
            return self._flow.results.get(self._flow.graph.name_of(wire))
        if self.current or (outing is None and self._is_to_run(wire)):
            return None
        if (uncached := self._to_repeat(wire, outing)) is None:
            return None
        fetched = self._started([wire], bool(outing and outing.trial))
        _collect(fetched)
        if fetched.problem:
            raise GraphError(fetched.problem)
        if outing is None:
            outing, fetched.uncached = fetched, uncached
            ids = {node.id for node in fetched.graph.upstream([wire.node])}
            ids -= self._fresh(fetched.graph, ids)
            self._latest = self._latest | dict.fromkeys(ids, fetched)
        outing.fetched = dict([*outing.fetched.items(), *fetched.tables.items()][-_FETCHED:])
        return fetched.tables[wire]

    def _is_to_run(self, wire: Wire) -> bool:
        """Tell whether the forecast has steps of a node to run, which spares a plan."""
        made, graph = self._forecast, self._flow.graph.snapshot()
        if made is None or self._doubted or wire.inside:
            return False
        if wire.node not in statuses.unchanged(made.graph, graph, [wire.node]):
            return False
        account = made.accounts.get(made.graph.nodes[wire.node].name)
        return account is not None and account.computed > 0

    def _to_repeat(self, wire: Wire, outing: Outing | None) -> dict[str, int] | None:
        """Count the steps that getting an output would call, if the user need not be asked.

        They must have run before, briefly, and be such that the cache would take their results.
        """
        flow = trials.detached(self._flow)
        trial = outing and outing.trial
        plan = (trials.shortened(flow, [wire])[0] if trial else Output(flow, wire)).plan()
        accounts, seconds = [plan.account(name) for name in plan.steps], 0.0
        for account in (a for a in accounts if a.computed or a.steps is None):
            tally = outing.tallies.get(account.name) if outing and flow.cache else None
            if not tally or account.computed > tally.done or account.why.startswith("not cached"):
                return None
            seconds += tally.seconds * bool(account.computed)
        return {a.name: a.computed for a in accounts} if seconds < _BRIEF else None

    def statuses(self, path: Sequence[str]) -> dict[str, Json]:
        """Give the statuses of the nodes of the workflow, or of the sub-workflow at a path."""
        graph = self._flow.graph.snapshot()
        current, made, fresh = self.current, self._forecast, self._fresh(graph, graph.nodes)
        foreseen = statuses.unchanged(made.graph, graph, graph.nodes) if made else set()
        gauges = current.run.gauges if current else {}
        box = graph.wire_named("/".join(path)) if path else None
        inner = graph.node_at(box).inner if box else None
        found = {}
        for node in (inner.graph if inner else graph).nodes.values():
            wire = Wire(box.node, None, (*box.inside, node.name)) if box else Wire(node.id)
            outing, status = self._latest.get(wire.node), None
            then = made.graph.name_of(Wire(wire.node)) if made and wire.node in foreseen else None
            then = then and "/".join((then, *wire.inside))
            account = made.accounts.get(then) if made and then else None
            if current and (tally := _tally(current, wire)):
                name = current.name_then(wire)
                status = statuses.with_rates(statuses.running(tally, node), node, name, gauges)
            elif made and then in made.problems:
                status = statuses.refused(made.problems[then])
            elif outing and wire.node in fresh and (tally := _tally(outing, wire)):
                cut_short = outing.run.status == "stopped" and bool(account and account.computed)
                status = statuses.finished(tally, outing.trial, cut_short)
            else:
                status = statuses.planned(account, outing is not None and wire.node not in fresh)
            if status:
                found[graph.name_of(wire)] = status
        return found

    def activity(self) -> Json:
        if current := self.current:
            done, total = current.run.progress
            text = f"{done:,} of {counted(total, 'step')}" if done else "Running"
            return {"running": True, "text": text}
        if (last := self.last) is None or last.problem:
            return {"running": False, "text": ""}
        failed = sum(steps.failed for steps in last.run.nodes.values())
        assert last.run.ended is not None
        took = duration((last.run.ended - last.run.started).total_seconds())
        verb = "Stopped after" if last.run.status == "stopped" else "Done in"
        return {"running": False, "text": f"{verb} {took}" + f", {failed:,} failed" * bool(failed)}


def _tally(outing: Outing, wire: Wire) -> Tally | None:
    if wire.node not in outing.graph.nodes:
        return None
    return outing.tallies.get("/".join((outing.graph.nodes[wire.node].name, *wire.inside)))


def _collect(outing: Outing) -> None:
    try:
        tables = outing.run.result()
    except BaseException as error:  # a step may raise anything, and this is not the user's thread
        outing.problem = reason(error)
    else:
        outing.tables = {wire: tables[name] for wire, name in outing.targets.items()}
    outing.tallies = statuses.tallies(outing.run.nodes, outing.graph)
