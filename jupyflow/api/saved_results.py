"""The results in a workflow file: making them for a save, and offering them after a load."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from jupyflow.api.job import Job
from jupyflow.api.launching import Launch
from jupyflow.api.run import in_foreground
from jupyflow.api.table import Table
from jupyflow.data.errors import GraphError, UnknownNameError, listing, suggestion
from jupyflow.engine.execution import Request
from jupyflow.formats.jflow import results, schema, writing
from jupyflow.formats.jflow.paths import named_from
from jupyflow.formats.jflow.provenance import provenance
from jupyflow.graph.streaming import Streaming

if TYPE_CHECKING:
    from jupyflow.api.workflow import Workflow


class SavedTable(Table):
    """A table from a workflow file.

    Attributes
    ----------
    provenance
        How it was made: `params`, `nodes` with their parameters, `code`, the versions of `python`
        and of `packages`, the `inputs` with their sizes and times, and when it was `saved`.
    """

    provenance: dict[str, Any]
    _notes: Sequence[str] = ()

    @property
    def notes(self) -> list[str]:
        return list(self._notes)


@dataclass(frozen=True, eq=False, repr=False)
class SavedResults(Mapping[str, Table]):
    """The tables of a file by name. They stay as they were saved, however the workflow changes."""

    path: Path
    folder: Path  # at which the paths of its workflow start
    file: schema.File
    trust: bool
    digest: str  # of the file's workflow

    @property
    def is_current(self) -> bool:
        """Whether the file's workflow is the one that made them."""
        return bool(self.file.results and self.file.results.provenance.workflow == self.digest)

    def made_by(self, document: dict[str, Any]) -> bool:
        return self.is_current and writing.digest(document) == self.digest

    def moved(self, folder: Path, digest: str | None) -> dict[str, Any]:
        """Give them for a file in another folder, where the workflow has another digest."""
        assert self.file.results is not None
        stored = self.file.results.model_dump()
        made = stored["provenance"]
        for entry in made["inputs"]:
            entry["path"] = named_from(folder, self.path.parent / entry["path"])
        made["workflow"] = digest or made["workflow"]
        return stored

    @property
    def _tables(self) -> dict[str, schema.Table]:
        return self.file.results.tables if self.file.results else {}

    def __iter__(self) -> Iterator[str]:
        return iter(self._tables)

    def __len__(self) -> int:
        return len(self._tables)

    def __contains__(self, name: object) -> bool:
        return name in self._tables

    def __getitem__(self, name: str) -> Table:
        if name not in self._tables:
            raise UnknownNameError(
                f"{self.path} holds no results of {name!r}.{suggestion(str(name), list(self))}\n"
                f"It has: {listing(self)}"
            )
        stored = self._tables[name]
        rows = results.table_of(stored, name, self.path, self.trust)
        table = SavedTable(*rows, name=name, sweeps=tuple(stored.sweeps))
        table.provenance, table._notes = self.provenance, stored.notes
        if not self.is_current:
            table._notes = [*stored.notes, "The file was edited after these results were saved."]
        return table

    @property
    def provenance(self) -> dict[str, Any]:
        """How the tables were made. See `SavedTable`."""
        if self.file.results is None:
            return {}
        found = self.file.results.provenance.model_dump(exclude={"workflow"})
        if not self.is_current:  # what the file says now did not make them
            return found | {"nodes": None, "code": None}
        graphs = {"": self.file, **{f"{key}/": part for key, part in self.file.workflows.items()}}
        nodes = {
            prefix + node.name: node.model_dump(exclude_defaults=True, exclude={"name", "position"})
            for prefix, graph in graphs.items()
            for node in graph.nodes
        }
        return found | {
            "nodes": nodes,
            "shared": self.file.shared,
            "code": "\n".join(self.file.source),
        }

    def __repr__(self) -> str:
        return f"<results of {self.path.name}: {listing(self)}>"


def run_for_saving(
    flow: "Workflow", outs: Sequence[Any], params: Mapping[str, Any] | None, path: Path, digest: str
) -> dict[str, Any]:
    """Run some outputs, by default the end nodes, and give their tables as a file holds them."""
    path = path.absolute()  # the run may work in another folder
    with Launch(flow, outs, params).request() as request:
        return _results(request, path, digest)


def _results(request: Request, path: Path, digest: str) -> dict[str, Any]:
    nodes = request.graph.upstream(wire.node for wire in request.targets)
    streaming = Streaming(nodes)
    sinks = [node for node in nodes if streaming.kinds.get(node.id) == "sink"]
    drained = [*(wire for node in sinks for wire in node.wires()), *request.targets]
    if lasting := [request.graph.name_of(w) for w in drained if w.node in streaming.endless]:
        raise GraphError(
            f"{lasting[0]!r} is a live stream, which may never end, so results cannot be saved.\n"
            "Limit it with .take(n), or name the other outputs: save(path, results=[...])"
        )
    job = Job(
        request,
        single=False,
        background=False,
        scheduler="auto",
        errors="raise",
        progress=None,
        workers=None,
    )
    tables = in_foreground(job)
    stored = {
        name: {
            "keys": list(table.keys),
            "sweeps": list(table.sweeps),
            "names": list(table.columns.names),
            "notes": table.notes,
            "rows": results.rows_of(table.columns, table.lazy_values, path),
        }
        for name, table in tables.items()
    }
    given = {**request.graph.params, **request.params}
    return {
        "provenance": {"workflow": digest} | provenance(nodes, given, path.parent),
        "tables": stored,
    }
