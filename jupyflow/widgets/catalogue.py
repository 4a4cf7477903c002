"""What the editor can add: verbs, the palette, the notebook's functions and workflows, files."""

import inspect
import itertools
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from jupyflow.api import editing
from jupyflow.api.output import Output
from jupyflow.api.workflow import Workflow
from jupyflow.data.errors import GraphError
from jupyflow.display.diagram import SOURCES, Json, is_typed_in
from jupyflow.graph.palette import palette
from jupyflow.graph.ports import Ports
from jupyflow.graph.verbs import VERBS
from jupyflow.widgets.panel import sendable
from jupyflow.widgets.settings import first_paragraph, method_of

_FILES = {
    ".py": "Add the nodes that it declares to the list. This runs the file.",
    ".jflow": "Add its nodes to this workflow.",
    ".json": "Add the nodes of a Workflow Designer file to this workflow.",
}
_LISTED = 500  # files


@dataclass(frozen=True)
class Offer:
    id: str
    name: str
    family: str
    summary: str
    what: Any  # a verb's name, a function or a workflow

    @property
    def first_input(self) -> str | None:
        """The parameter that a wire goes to, if it takes one."""
        if isinstance(self.what, str):
            return None if self.what in SOURCES else "input0"
        if isinstance(self.what, Workflow):
            return next(iter(self.what.graph.inputs()), None)
        ports = Ports.of(self.what)
        first = ports.positions(1)[0]
        if ports.parameters is None or first in ports.missing(0, ()):
            return first
        parameter = next(iter(ports.parameters.values()), None)
        if parameter is None or parameter.kind in (parameter.KEYWORD_ONLY, parameter.VAR_KEYWORD):
            return None
        return first if parameter.default is parameter.empty else None

    def add_to(self, flow: Workflow, source: Output | None) -> Output:
        first = self.first_input
        if isinstance(self.what, str):
            out = editing.add_blank(flow, self.what)
            if source and first:
                out.set(**{first: source})
            return out
        if source and first:
            return flow.add(self.what, source)
        typed = first is None or (callable(self.what) and is_typed_in(Ports.of(self.what), first))
        return flow.add(self.what) if typed else flow.add(self.what, flow.unwired)

    def described(self) -> Json:
        texts = {name: getattr(self, name) for name in ("id", "name", "family", "summary")}
        return texts | {"takes": self.first_input is not None}


def offers(flow: Workflow) -> list[Offer]:
    verbs = sorted(VERBS, key=lambda verb: verb not in SOURCES)
    found = [
        Offer(
            verb,
            verb,
            "sources" if verb in SOURCES else "rows",
            _summary(method_of(verb)),
            verb,
        )
        for verb in verbs
    ]
    listed = [Offer(e.id, e.name, e.family, e.summary, e.func) for e in palette()]
    known = {offer.id for offer in listed}
    return [*found, *(offer for offer in _of_notebook(flow) if offer.id not in known), *listed]


def offer(flow: Workflow, id: str) -> Offer:
    for found in offers(flow):
        if found.id == id:
            return found
    raise GraphError(f"There is no node {id!r} any more. Run the cell that defines it.")


def _of_notebook(flow: Workflow) -> Iterator[Offer]:
    for name, value in list(vars(sys.modules["__main__"]).items()):
        if name.startswith("_"):
            continue
        if inspect.isfunction(value) and value.__module__ == "__main__":
            yield Offer(f"__main__.{name}", name, "notebook", _summary(value), value)
        elif isinstance(value, Workflow) and value is not flow and value.graph.inputs():
            yield Offer(f"__main__.{name}", name, "workflows", "As a sub-workflow.", value)


def _summary(func: Any) -> str:
    return first_paragraph(inspect.getdoc(func) or "").replace("`", "")


def files_in(folder: Path) -> list[Json]:
    """List the files of a folder that the editor can open."""
    paths = (path for path in folder.glob("[!.]*") if path.suffix.lower() in _FILES)
    return [
        {"id": name, "name": name, "family": "", "summary": _FILES[path.suffix.lower()]}
        for path in sorted(itertools.islice(paths, _LISTED))
        if (name := sendable(path.name))
    ]
