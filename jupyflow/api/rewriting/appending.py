"""The lines at a cell's end, which make the edits that could not be made in place."""

from collections.abc import Iterable
from dataclasses import replace
from typing import Any

from jupyflow.api.record import Event
from jupyflow.api.rewriting.draft import Draft, Misfit, Scope
from jupyflow.api.rewriting.rehearsal import Misnamed, Rehearsal
from jupyflow.data.errors import GraphError
from jupyflow.formats.python.calls import Pairs, as_typed, tuning_parts
from jupyflow.formats.python.layout import laid_out
from jupyflow.graph.arguments import Sweep, Wire
from jupyflow.graph.assigning import assigned, trimmed, without_arguments
from jupyflow.graph.equality import is_seeded, same_value
from jupyflow.graph.graph import Graph
from jupyflow.graph.history import ABSENT
from jupyflow.graph.names import Names
from jupyflow.graph.node import Node

_LONGEST_CHAIN = 6  # new nodes in one statement


def append_rest(draft: Draft) -> None:
    draft.at = len(draft.record.statements)
    _Appending(draft).write()


class _Appending:
    def __init__(self, draft: Draft) -> None:
        self.draft, self.state, self.target = draft, draft.state, draft.target
        self.rehearsal = Rehearsal(Graph() if draft.is_cell else draft.record.graph)
        self._played = 0

    def write(self) -> None:
        draft, target = self.draft, self.target
        self._rehearse()
        self._remove()
        self._rename()
        inputs = [node.id for node in target.inputs().values()]
        chained: dict[int, int] = {}
        for node in target.upstream([*inputs, *target.nodes]):
            if node.id not in draft.made:
                first = node.args[0] if node.args else None
                length = chained.get(first.node, 0) + 1 if isinstance(first, Wire) else 1
                if length < _LONGEST_CHAIN and self._leads_to_new(node):
                    chained[node.id] = length
                else:
                    draft.make(node)
            elif node.id not in draft.done:
                self._change(self.state.nodes[node.id], node)
        self._rehearse()
        self._ports_and_params()
        order = [e.key for e in draft.events if e.kind == "added" and e.key in inputs]
        if list(dict.fromkeys(order)) != inputs and draft.scope != Scope.NOTHING:
            raise Misfit

    def _rehearse(self) -> None:
        draft, played = self.draft, self.rehearsal.graph
        names = {id_: node.name for id_, node in self.state.nodes.items()}
        self.rehearsal.play(draft.events[self._played :], names)
        self._played = len(draft.events)
        if wrong := self._wrongly_seeded(played.nodes) & draft.nameable:
            raise Misnamed(wrong, first=True)

    def _wrongly_seeded(self, ids: Iterable[int]) -> set[int]:
        played, nodes = self.rehearsal.graph.nodes, self.target.nodes
        differing = [i for i in ids if i in nodes and played[i].first_name != nodes[i].first_name]
        return {id_ for id_ in differing if is_seeded(self.target, nodes[id_])}

    def _leads_to_new(self, node: Node) -> bool:
        if not self.draft.is_link(node):
            return False
        ((id_, _),) = self.draft.users[node.id]
        user = self.target.nodes[id_]
        first = user.args[0] if user.args and user.verb != "concat" else None
        is_first = isinstance(first, Wire) and first.node == node.id and not first.inside
        return is_first and id_ not in self.draft.made

    def _line(self, id_: int | None, method: str, pairs: Pairs, *events: Event) -> None:
        """Add a line that calls a method of a node, or of the workflow."""
        draft = self.draft
        with draft.statement() as happened:
            text = draft.flow if id_ is None else draft.reference(Wire(id_))
            text += draft.call(method, pairs)
            draft.add(laid_out(text), [*happened, *events])

    def _remove(self) -> None:
        if gone := [id_ for id_ in self.state.nodes if id_ not in self.target.nodes]:
            pairs: Pairs = [(None, Wire(id_)) for id_ in gone]
            self._line(None, "remove", pairs, *(Event("removed", id_) for id_ in gone))
            self.state.remove(*gone)

    def _rename(self) -> None:
        nodes, wanted = self.state.nodes, self.target.nodes
        holders, taken = {node.name: id_ for id_, node in nodes.items()}, Names()
        for node in (*nodes.values(), *wanted.values()):
            taken.add(node.name)
        seeded = self._wrongly_seeded(nodes)

        def rename(id_: int, name: str, first: str | None = None) -> None:
            pairs: Pairs = [(None, name), ("first", first)] if first else [(None, name)]
            self._line(id_, "named", pairs, Event("named", id_, (name, first)))
            del holders[nodes[id_].name]
            holders[name] = id_
            self.state.write("nodes", id_, replace(nodes[id_], name=name))

        for id_ in list(nodes):
            name = wanted[id_].name
            if holders.get(name, id_) != id_:  # as when two nodes swap their names
                taken.add(aside := taken.free(name))
                rename(holders[name], aside)
            if name != nodes[id_].name or id_ in seeded:
                rename(id_, name, wanted[id_].first_name if id_ in seeded else None)

    def _change(self, old: Node, new: Node) -> None:
        if old is new and not self.draft.shared:
            return
        if old.options.bypass and not new.options.bypass:
            old = self._options(old, new)
        if set(old.match.optional) - set(list(new.inputs)[1:]):
            self._line(old.id, "match", [])
            old = replace(old, match=type(old.match)())
        old = self._call(old, new) if new.ports else self._verb(old, new)
        if not same_value(old.match, new.match):
            self._line(old.id, "match", tuning_parts(new)["match"])
        self._options(old, new)
        self.state.write("nodes", new.id, new)

    def _options(self, old: Node, new: Node) -> Node:
        before = vars(old.options)
        changed = {n: v for n, v in vars(new.options).items() if not same_value(before[n], v)}
        if changed:
            self._line(old.id, "options", [(n, as_typed(n, v)) for n, v in changed.items()])
        return replace(old, options=new.options)

    def _changes(self, old: dict[str, Any], new: dict[str, Any]) -> dict[str, Any]:
        unchanged = self.draft.is_unchanged
        return {n: v for n, v in new.items() if n not in old or not unchanged(old[n], v)}

    def _call(self, old: Node, new: Node) -> Node:
        assert old.ports is not None and new.ports is not None
        unset = [name for name in old.arguments if name not in new.arguments]
        sets = len(old.sets) == len(new.sets) and map(self.draft.is_unchanged, old.sets, new.sets)
        try:
            less = without_arguments(old, unset) if unset else old
            changes = self._changes(less.arguments, new.arguments)
            result = assigned(less, changes)
            is_enough = list(result.inputs) == list(new.inputs)
            is_enough &= result.arguments.keys() == new.arguments.keys()
            is_enough &= not any(isinstance(v, Sweep) and v.holds_sets for v in changes.values())
        except GraphError:
            is_enough = False
        if is_enough and old.ports.func is new.ports.func and sets is not False and all(sets):
            self._set(old.id, unset, changes)
            return result
        args: Pairs = [(None, value) for value in (new.ports.func, *new.args)]
        self._line(old.id, "redefine", [*args, *new.kwargs.items()])
        return trimmed(replace(new, match=old.match, options=old.options))

    def _verb(self, old: Node, new: Node) -> Node:
        before, after = dict(old.arguments), dict(new.arguments)
        was, now = before.pop("values", {}), after.pop("values", {})
        kept = [name for name in was if name in now]
        if [*kept, *(name for name in now if name not in was)] != list(now):
            kept = []  # their order counts

        def column(name: str) -> str:
            return f"#{name}" if name in old.arguments or name.startswith("#") else name

        unset = [name for name in before if name not in after]
        unset += [column(name) for name in was if name not in kept]
        values = self._changes({name: was[name] for name in kept}, now)
        changes = {n: as_typed(n, v) for n, v in self._changes(before, after).items()}
        self._set(old.id, unset, changes | {column(n): v for n, v in values.items()})
        return old

    def _set(self, id_: int, unset: list[str], changes: dict[str, Any]) -> None:
        if unset:
            self._line(id_, "unset", [(None, name) for name in unset])
        if changes:
            self._line(id_, "set", list(changes.items()))

    def _ports_and_params(self) -> None:
        draft, played, target = self.draft, self.rehearsal.graph, self.target
        for name, default in target.params.items():
            if not same_value(played.params.get(name, ABSENT), default):
                self._line(None, "param", [(None, name), (None, default)])
        for name in [name for name in played.params if name not in target.params]:
            param = draft.flow + draft.call("param", [(None, name), (None, played.params[name])])
            draft.add(laid_out(f"{draft.flow}.remove({param})"), [])
        outputs: dict[str, Any] = dict.fromkeys(played.outputs) | target.outputs
        changed = [(name, w) for name, w in outputs.items() if played.outputs.get(name) != w]
        if changed:
            self._line(None, "output", list(changed))
