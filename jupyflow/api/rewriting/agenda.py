"""Which edits are to be made in place, and which statements they reach."""

from dataclasses import replace

import libcst as cst

from jupyflow.api.record import Event
from jupyflow.api.rewriting.draft import Draft, Scope
from jupyflow.api.rewriting.survey import Survey
from jupyflow.graph.arguments import Wire
from jupyflow.graph.equality import same_value
from jupyflow.graph.node import Node


class Agenda:
    def __init__(self, draft: Draft, elsewhere: str) -> None:
        self.draft, self.survey = draft, Survey(draft.record)
        self.removed: set[int] = set()
        self.renamed: set[int] = set()
        self.variables: dict[int, tuple[str | None, str]] = {}  # by node: its old one and its new
        self.patched: set[int] = set()
        self.statements: set[int] = set()
        self.touched = draft.touched()
        if draft.scope == Scope.NOTHING:
            return
        survey, before, target = self.survey, draft.record.graph, draft.target
        draft.nameable |= {id_ for id_ in before.nodes if survey.is_nameable(id_)}
        if draft.scope == Scope.ALL:
            self.removed = {i for i in self.touched - target.nodes.keys() if survey.is_removable(i)}
            draft.state.remove(*self.removed)
            for id_ in sorted(self.touched & target.nodes.keys() & draft.nameable):
                self._rename(before.nodes[id_], target.nodes[id_], elsewhere)
        # A wire that is only cut at the end could close a cycle with one that is made in place.
        self.may_wire = not any(map(self._is_cut_late, self.touched - self.removed))
        for id_ in self.touched | draft.pinned.keys():
            self.statements |= {at for at, _ in survey.links(id_)}
        for id_ in self.removed | self.renamed:
            self.statements |= survey.mentions(id_)
        for at, statement in enumerate(draft.record.statements):
            if any(map(self.is_outdated, statement.events)):
                self.statements.add(at)

    def _is_cut_late(self, id_: int) -> bool:
        old, new = self.draft.record.graph.nodes[id_], self.draft.target.nodes.get(id_)
        return self.survey.is_rewired(id_) and bool(
            {*old.wires()} - {*(new.wires() if new else ())}
        )

    def is_outdated(self, event: Event) -> bool:
        """Tell whether a call sets a param or an output that has been edited."""
        if event.kind not in ("param", "output"):
            return False
        graphs = (self.draft.record.graph, self.draft.target)
        old, new = (getattr(g, f"{event.kind}s").get(event.key, self) for g in graphs)
        return not (old is new or same_value(old, new))

    def _rename(self, old: Node, new: Node, elsewhere: str) -> None:
        draft, survey = self.draft, self.survey
        if old.name == new.name or not survey.is_found_plainly(old.id):
            return
        self.renamed.add(old.id)
        draft.state.write("nodes", old.id, replace(draft.state.nodes[old.id], name=new.name))
        made, _ = survey.links(old.id)[0]
        reading = survey.reading(made)
        small = reading.parsed.small
        if any(event.kind == "named" for _, event in survey.links(old.id)):
            return
        if old.name in survey.holders[old.id] and survey.may_rename(old.name, elsewhere):
            variable: str | None = old.name
        elif isinstance(small, cst.Expr) and reading.id_of(small.value) == old.id:
            link = reading.link(small.value)
            if link is None or link.method in ("set", "unset", "redefine"):
                return
            variable = None
        else:
            return
        if name := draft.variable_for(new):
            self.variables[old.id] = (variable, name)

    def variable(self, name: str, wire: Wire | None) -> str:
        """Give what a variable is called now."""
        old, new = self.variables.get(wire.node, (None, "")) if wire else (None, "")
        return new if old == name else name
