"""`jupyflow run`, from its arguments to its exit status."""

import contextlib
import os
import re
import sys
import tempfile
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import click

from jupyflow.api.files import load
from jupyflow.api.job import Job
from jupyflow.api.launching import Launch, plan_of
from jupyflow.api.output import Output
from jupyflow.api.run import in_foreground
from jupyflow.api.table import Table
from jupyflow.api.workflow import Workflow
from jupyflow.cli import choosing, settings
from jupyflow.cli.clusters import scheduler_at
from jupyflow.cli.destinations import Destinations
from jupyflow.cli.signals import Signals
from jupyflow.data.errors import InputError, JupyflowError, RunError, counted, listing
from jupyflow.display.grids import grid_text
from jupyflow.display.outlines import outline_text
from jupyflow.display.progress import logged
from jupyflow.display.summaries import duration
from jupyflow.display.tables import annotation_strips, table_text, value_strips
from jupyflow.engine.accounts import Account
from jupyflow.engine.execution import Request
from jupyflow.graph.arguments import Wire
from jupyflow.graph.graph import Graph


def _warn(text: str) -> None:
    with contextlib.suppress(OSError):  # a terminal that has gone must not cost the results
        click.echo(text, file=sys.stderr)


@dataclass(frozen=True)
class Command:
    file: Path
    nodes: Sequence[str]
    every: bool
    settings: Sequence[str]
    settings_file: Path | None
    conditions: Sequence[str]
    out: str | None
    workers: int | None
    scheduler: str
    plan: bool
    quiet: bool

    def _say(self, text: str) -> None:
        if not self.quiet:
            _warn(text)

    def carry_out(self) -> int:
        os.environ["MPLBACKEND"] = "agg"  # also where a notebook has handed its own down
        conditions = choosing.conditions_in(self.conditions)
        flow = load(self.file)
        params = settings.applied(flow, self.settings, self.settings_file)
        launch = Launch(flow, self._outputs(flow), params)
        command = self._placed() if launch.home else self
        with launch.request() as request:
            return command._launch(launch.graph, request, conditions)

    def _outputs(self, flow: Workflow) -> list[Output]:
        if not self.every:
            return [_output(flow, name) for name in self.nodes]
        if self.nodes:
            raise click.UsageError("Give either --all or some nodes.")
        return [Output(flow, wire) for node in flow.graph.nodes.values() for wire in node.tables()]

    def _placed(self) -> "Command":
        """Give the command with paths that hold in any working folder."""
        out = self.out and self.out != "-" and os.path.abspath(os.path.expanduser(self.out))
        scheduler = os.path.isfile(self.scheduler) and os.path.abspath(self.scheduler)
        file = self.file.expanduser().absolute()
        return replace(self, file=file, out=out or self.out, scheduler=scheduler or self.scheduler)

    def _launch(self, graph: Graph, request: Request, conditions: Mapping[str, list[str]]) -> int:
        names = [request.graph.name_of(wire) for wire in request.targets]
        if not names:
            raise InputError(f"{self.file} has no nodes.")
        if self.out == "-" and names[1:]:
            raise InputError(f"--out - prints one table. Name one of: {listing(names)}")
        destinations = None if self.out in (None, "-") else Destinations(self.out, names)
        if destinations is not None:
            destinations.check(self.file, graph, request)
        request = choosing.narrowed(request, conditions, self._say, self.every)
        if self.plan:
            return _show_plan(request)
        with scheduler_at(self.scheduler, self._say) as scheduler, Signals(self._say) as signals:
            with logged():
                job = Job(
                    request,
                    single=False,
                    background=False,
                    scheduler=scheduler,
                    errors="raise",
                    progress=False if self.quiet else None,
                    workers=self.workers,
                )
            targets = dict(zip(names, request.targets, strict=True))
            return self._run(job, targets, destinations, signals)

    def _run(
        self,
        job: Job,
        targets: Mapping[str, Wire],
        destinations: Destinations | None,
        signals: Signals,
    ) -> int:
        streaming, failure, began = job.execution.streaming, None, time.monotonic()
        if any(wire.node in streaming.endless for wire in targets.values()):
            self._say("A live stream runs until it is stopped. Ctrl-C or SIGTERM ends it.")
        try:
            with signals.watching(job):
                found = in_foreground(job)
        except RunError as error:
            found, failure = error.partial, error
        except KeyboardInterrupt:
            _warn("Stopped, with no results.")
            return signals.status
        tables = dict(zip(targets, found.values(), strict=True)) if found else {}
        accounts = [*{a.name: a for table in tables.values() for a in table.accounts}.values()]
        faults = [signals.explains(fault.what.message) for a in accounts for fault in a.faults]
        failure = None if faults and all(faults) else failure
        self._report(tables, accounts, faults.count(False), time.monotonic() - began)
        if failure is not None:
            _warn(re.sub(r"\n+.*this error's \.partial.*", "", str(failure)))
        # A stop is how a live stream ends, so what it gave until then is all that there is.
        live = {name for name in tables if targets[name].node in streaming.after_live}
        cut = {n for n, t in tables.items() if any(faults) or (t.stopped and not (t and n in live))}
        lacking = {name for name in tables if not tables[name] and (failure or name in cut)}
        saved = destinations is None or self._save(tables, cut, lacking, destinations)
        self._print(tables)
        if cut:
            _warn("The run was stopped, so rows may be missing. To go on, run it again.")
            return signals.status
        return 0 if saved and failure is None else 1

    def _report(
        self, tables: Mapping[str, Table], accounts: Sequence[Account], failed: int, seconds: float
    ) -> None:
        for account in accounts:
            for remark in account.logs:
                who = f"{account.name} {remark.label}".strip()
                self._say("\n".join(f"[{who}] {line}" for line in remark.what.splitlines()))
        notes = dict.fromkeys(note for t in tables.values() for note in t.notes[t.stopped :])
        for note in notes:
            _warn(note)
        computed, cached = (sum(getattr(a, n) for a in accounts) for n in ("computed", "cached"))
        parts = [f"{counted(computed, 'step')} computed", f"{cached:,} from the cache"]
        parts += [f"{failed:,} failed"] * bool(failed)
        self._say(f"{', '.join(parts)}, in {duration(seconds)}.")

    def _save(
        self,
        tables: Mapping[str, Table],
        cut: set[str],
        lacking: set[str],
        destinations: Destinations,
    ) -> bool:
        """Save each table, whatever becomes of the others. Tell whether all went as asked."""
        as_asked = True
        for name, table in tables.items():
            if name in lacking:  # an empty table would only replace an earlier result
                _warn(f"{name!r} has no rows, so nothing is saved for it.")
                continue
            try:
                path, misfit = destinations.save(name, table, name not in cut)
            except (JupyflowError, OSError) as error:
                as_asked = False
                _warn(f"Error: {error}")
                continue
            saved = f"Saved {counted(len(table), 'row')} of {name!r} as {path}"
            if misfit is None:
                self._say(saved)
            else:
                as_asked = False
                _warn(f"Error: {misfit}\n{saved}, a folder, instead.")
        return as_asked

    def _print(self, tables: Mapping[str, Table]) -> None:
        for at, (name, table) in enumerate(tables.items()):
            if self.out == "-":
                with tempfile.TemporaryDirectory() as folder:
                    click.echo(table.save(Path(folder, "table.csv")).read_bytes(), nl=False)
            elif self.out is None or not self.quiet:
                title = "\n" * bool(at) + f"{name}\n" if len(tables) > 1 else ""
                click.echo(title + _text(table, whole=self.out is None and not sys.stdout.isatty()))


def _output(flow: Workflow, name: str) -> Output:
    """Find a node, or one of its outputs as `node.output`."""
    node, _, port = name.rpartition(".")
    return flow[node][port] if name not in flow and node in flow else flow[name]


def _text(table: Table, whole: bool) -> str:
    """Show a table's ends, or all its rows where nothing else keeps them."""
    annotations, values, rows = table.columns, table.lazy_values, range(len(table))
    if not whole:
        return table_text(annotations, values)
    strips = annotation_strips(annotations, rows) | value_strips(annotations, values, rows, None)
    return "\n".join([*grid_text(list(strips.values())), counted(len(table), "row")])


def _show_plan(request: Request) -> int:
    plan = plan_of(request)
    click.echo(outline_text(*plan._outline(cache=request.cache is not None)))
    return 1 if plan.problems else 0
