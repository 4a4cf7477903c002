"""Editing a cell's statements where they stand."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import libcst as cst

from jupyflow.api.record import Event
from jupyflow.api.rewriting import slots, syntax
from jupyflow.api.rewriting.agenda import Agenda
from jupyflow.api.rewriting.draft import Draft, Misfit, Scope
from jupyflow.api.rewriting.survey import has_stars
from jupyflow.data.errors import GraphError
from jupyflow.formats.python.calls import Pairs, as_typed, tuning_parts
from jupyflow.formats.python.naming import stem_of
from jupyflow.formats.python.values import joined
from jupyflow.graph.arguments import UNWIRED, Sweep, Wire
from jupyflow.graph.assigning import assigned
from jupyflow.graph.checking import check_fit
from jupyflow.graph.equality import same_value
from jupyflow.graph.node import Node, wire_in


def edit_statements(draft: Draft, elsewhere: str) -> None:
    agenda = Agenda(draft, elsewhere)
    for at, statement in enumerate(draft.record.statements):
        draft.at = at
        if at in agenda.statements and statement.is_simple:
            _Statement(agenda, at).write()
        else:
            draft.keep(statement.text, statement.events)
        for name in statement.stores:
            wire = statement.wires.get(name)
            is_gone = wire is None or wire.node in agenda.removed
            draft.bind(agenda.variable(name, wire), None if is_gone else wire)
    changed = draft.done | agenda.patched
    try:
        for node in draft.state.nodes.values():
            if node.id in changed or any(wire.node in changed for wire in node.wires()):
                check_fit(draft.state, node)
    except GraphError:  # the lines at the end would mend it, but come too late
        raise Misfit from None


class _Statement:
    def __init__(self, agenda: Agenda, at: int) -> None:
        self.agenda, self.draft, self.survey = agenda, agenda.draft, agenda.survey
        self.statement = self.draft.record.statements[at]
        self.reading = self.survey.reading(at)
        self.parsed = self.reading.parsed

    def write(self) -> None:
        draft, parsed, value = self.draft, self.parsed, self.parsed.small.value
        start, text = draft.mark(), ""
        id_ = self.reading.id_of(value)
        with draft.statement() as events:
            if id_ in self.agenda.removed and parsed.is_droppable:
                self._drop([value])
            elif value is not None:
                text = self._text(value, id_)
        draft.define()
        kept = draft.since(start) + text
        for comment in parsed.comments:
            if comment not in kept:
                draft.add(comment, [])
        draft.keep(text, events)

    def _text(self, value: Any, id_: int | None) -> str:
        agenda, parsed, draft = self.agenda, self.parsed, self.draft
        new = self.edited(value)
        if isinstance(parsed.small, cst.Expr) and self._is_idle(value, new):
            return ""
        old, variable = agenda.variables.get(-1 if id_ is None else id_, ("", None))
        is_made = any(e.kind == "added" and e.key == id_ for e in self.statement.events)
        if old != (parsed.target and parsed.target.value) or (old is None and not is_made):
            variable = None
        for event in self.statement.events:
            if event.kind == "bound" and event.key not in agenda.removed:
                draft.happen(replace(event, value=agenda.variable(event.value, Wire(event.key))))
        if variable and old is None and id_ is not None:
            draft.happen(Event("bound", id_, variable))
            draft.bind(variable, Wire(id_))
        text = parsed.text(new, variable)
        try:
            compile(text, "", "exec", 0x400)  # to a tree, and no further
        except SyntaxError:
            raise Misfit from None
        return text

    def _is_idle(self, old: Any, new: Any) -> bool:
        """Tell whether an edit has left a statement nothing to do."""
        link = self.reading.link(old)
        if link and link.kind == "output":
            return not new.args
        acts = any(event.kind != "found" for event in self.draft.open)
        return bool(link) and not acts and isinstance(new, cst.Name | cst.Subscript)

    def edited(self, node: Any) -> Any:
        """Give an expression as it should be, and note what it does."""
        agenda, draft, reading = self.agenda, self.draft, self.reading
        if isinstance(node, syntax.CONDITIONAL) or node in self.parsed.data:
            return node
        if reading.id_of(node) in agenda.removed:
            self._drop([node])
            return syntax.expression(draft.reference(UNWIRED))
        if isinstance(node, cst.Name):
            name = agenda.variable(node.value, reading.variables.get(node.value))
            return node.with_changes(value=name)
        if (wire := reading.lookup(node)) is not None:
            if wire.node in agenda.renamed:
                return syntax.expression(draft.reference(wire))
            draft.happen(Event("found", wire.node, (syntax.constant_key(node), wire)))
            return node
        link = reading.link(node)
        method = link and link.method
        if link is not None and link.kind == "added":
            return self._creation(node, link)
        if link is not None and method in ("match", "options", "named"):
            return self._suffix(node, link)
        if link is not None and method in ("set", "param", "output"):
            return getattr(self, f"_{method}")(node, link)
        return self._as_it_is(node)

    def _as_it_is(self, node: Any) -> Any:
        new = syntax.with_operands(node, self.edited)
        for event in self.parsed.events.get(node, ()):
            self.draft.happen(event)
        return new

    # Code that loses its place

    def _survivors(self, node: Any) -> Iterator[Any]:
        """Give the parts of a dropped expression that make or change nodes which stay."""
        events = self.parsed.events.get(node, ())
        if any(e.kind != "param" and e.key not in self.agenda.removed for e in events):
            yield node
        elif not isinstance(node, syntax.CONDITIONAL):
            for child in syntax.operands(node):
                yield from self._survivors(child)

    def _drop(self, nodes: Iterable[Any], wanted: Iterable[Any] = ()) -> list[int]:
        """Give survivors statements of their own, unless new arguments are about to take them."""
        draft = self.draft
        survivors = [survivor for node in nodes for survivor in self._survivors(node)]
        ids = [self.reading.id_of(survivor) for survivor in survivors]
        loose = {i: s for i, s in zip(ids, survivors, strict=True) if i not in draft.made}
        offered = {i: partial(self._code, s) for i, s in loose.items() if i is not None}
        draft.loose |= offered
        taken = draft.wanted_by(wanted) & offered.keys()
        for id_, survivor in zip(ids, survivors, strict=True):
            if id_ not in taken:
                draft.loose.pop(-1 if id_ is None else id_, None)
                self._hoist(survivor, id_)
        return sorted(taken)

    def _code(self, node: Any) -> str:
        return self.parsed.code(self.edited(node))

    def _hoist(self, node: Any, id_: int | None) -> None:
        draft = self.draft
        with draft.statement() as events:
            is_new = id_ in draft.state.nodes and id_ not in draft.made
            text = self._code(node)
            text = text if syntax.is_whole(text) else f"({text})"
            if id_ is not None and is_new:
                draft.assign(draft.state.nodes[id_], text, lay_out=False)
            else:
                draft.add(text, events)

    # Calls

    def _creation(self, call: Any, link: Event) -> Any:
        draft, id_ = self.draft, link.key
        new = None
        if id_ in self.agenda.touched and id_ in draft.target.nodes:
            new = self._rebuilt(call, link) if self.survey.is_plain(id_) else None
            new = new or self._patched(call, link)
        new = new or syntax.with_operands(call, self.edited)
        node = draft.state.nodes.get(id_)
        is_rebuilt = node is not None and id_ in draft.done
        is_other = node and is_rebuilt and stem_of(node) != stem_of(draft.record.graph.nodes[id_])
        draft.happen(replace(link, value=draft.stem(node)) if node and is_other else link)
        present = {event.method for _, event in self.survey.links(id_)}
        suffixes = list(tuning_parts(node).items()) if node and is_rebuilt else []
        if node and id_ in draft.pinned and "named" not in present:
            suffixes.append(("named", draft.naming(node)))
        whole, new = new, new.with_changes(lpar=[], rpar=[])
        for method, pairs in suffixes:
            if pairs and method not in present:
                new = syntax.chained(new, syntax.expression(f"_{draft.call(method, pairs)}"), call)
        return new.with_changes(lpar=whole.lpar, rpar=whole.rpar)

    def _rebuilt(self, call: Any, link: Event) -> Any:
        """Give the call that makes a node as it should be, if all of that can be said here."""
        draft, method = self.draft, str(link.method)
        old, new = draft.state.nodes[link.key], draft.target.nodes[link.key]
        before = slots.given(old, method, [arg.keyword and arg.keyword.value for arg in call.args])
        if before is None or (stem_of(old) != stem_of(new) and draft.scope != Scope.ALL):
            return None
        if old.ports and new.ports and old.ports.func is not new.ports.func:
            # The cell may still pick outputs that the new function lacks.
            is_box = old.inner or (new.inner and len(new.ports.outputs) > 1)
            if is_box or {*old.ports.outputs} - {*new.ports.outputs}:
                return None
        receiver, name, after = slots.wanted(new, method, before)
        had = None if method in ("add", "concat") or not old.args else old.args[0]
        origins = self._origins(before, after)
        fresh = [
            value
            for (_, value), at in zip(after, origins, strict=True)
            if at is None or not draft.is_unchanged(before[at][1], value)
        ]
        fresh += [receiver] if receiver not in (had, None) else []
        unused = [
            arg.value
            for at, arg in enumerate(call.args)
            if at not in origins
            or not draft.is_unchanged(before[at][1], after[origins.index(at)][1])
        ]
        unused = [call.func.value, *unused] if receiver != had else unused
        if not self._can_say(
            [*fresh, *new.match.chosen().values(), *new.options.chosen().values()], unused
        ):
            return None
        taken = self._drop(unused, fresh)
        if receiver == had:
            start = self.edited(call.func.value)
        else:
            text = draft.flow if receiver is None else draft.source(receiver, inline=True)
            start = syntax.aligned(syntax.expression(text), call)
        func = call.func.with_changes(value=start, attr=cst.Name(name))
        if not isinstance(start, cst.Call | cst.Subscript) and receiver != had:
            func = func.with_changes(dot=cst.Dot())
        result = self._arguments(call, before, after, origins).with_changes(func=func)
        if draft.loose.keys() & taken:
            raise Misfit
        draft.state.write("nodes", new.id, replace(new, name=old.name))
        draft.done.add(new.id)
        return result

    def _can_say(self, values: Sequence[Any], unused: Iterable[Any] = ()) -> bool:
        """Tell whether values can be spelt here, once some expressions have lost their place."""
        draft = self.draft
        if not self.agenda.may_wire and any(wire_in(v) not in (None, UNWIRED) for v in values):
            return False
        within = {
            event.key
            for node in unused
            for part in _descendants(node)
            for event in self.parsed.events.get(part, ())
            if event.kind == "added" and event.key not in self.agenda.removed
        } - draft.made
        draft.made |= within
        try:
            return all(map(draft.can_spell, values))
        finally:
            draft.made -= within

    def _origins(self, before: Pairs, after: Pairs) -> list[int | None]:
        """Pair each wanted argument with one of the call: by keyword or place, else by value."""
        origins: list[int | None] = []
        for at, (name, _) in enumerate(after):
            same = [i for i, (n, _) in enumerate(before) if n == name and (name or i == at)]
            origins.append(same[0] if same else None)
        for at, (_, value) in enumerate(after):
            free = [i for i, (_, old) in enumerate(before) if i not in origins and old is value]
            if origins[at] is None and free and not isinstance(value, bool | None):
                origins[at] = free[0]
        return origins

    def _arguments(
        self, call: Any, before: Pairs, after: Pairs, origins: Sequence[int | None]
    ) -> Any:
        args, is_call = [], call.func.attr.value in ("then", "add")  # whose tuples stay tuples
        for (name, value), at in zip(after, origins, strict=True):
            old = None if at is None else call.args[at]
            if at is not None and self.draft.is_unchanged(before[at][1], value):
                given = self.edited(call.args[at].value)
            else:
                given = syntax.expression(
                    self.draft.spelt(value if is_call else as_typed(name, value))
                )
            if old is not None and (old.keyword and old.keyword.value) == name:
                args.append(old.with_changes(value=given))
                continue
            arg = syntax.argument(joined([(name, self.parsed.code(given))]))
            spacing = {k: getattr(old, k) for k in ("comma", "whitespace_after_arg") if old}
            args.append(arg.with_changes(**spacing))
        return syntax.with_arguments(call, args, origins)

    def _patched(self, call: Any, link: Event) -> Any:
        """Give a call with the keyword arguments changed in which it has the last word."""
        draft, survey, id_ = self.draft, self.survey, link.key
        links = survey.links(id_)
        after = links[[event is link for _, event in links].index(True) + 1 :]
        if not all(event.method for _, event in after):
            return None
        later = [survey.call(at, event) for at, event in after]
        if any(map(_overrides_any, later)):
            return None
        old, new = draft.state.nodes[id_], draft.target.nodes[id_]
        if (old.ports and old.ports.func) is not (new.ports and new.ports.func):
            return None
        overridden = {keyword.arg for each in later for keyword in each.keywords}
        was, now = _by_keyword(old), _by_keyword(new)
        changes = {
            name: now[name]
            for name in (arg.keyword.value for arg in call.args if arg.keyword)
            if name in was and name in now and name not in overridden
            if not draft.is_unchanged(was[name], now[name])
            if not any(isinstance(value, Wire | Sweep) for value in (was[name], now[name]))
            if self._can_say([now[name]])
        }

        def patch(part: Any) -> Any:
            name = isinstance(part, cst.Arg) and part.keyword and part.keyword.value
            if name not in changes:
                return self.edited(part)
            self._drop([part.value])
            return part.with_changes(value=syntax.expression(draft.spelt(changes[name])))

        draft.state.write("nodes", id_, assigned(old, changes))
        self.agenda.patched.add(id_)
        return syntax.with_operands(call, patch)

    def _set(self, call: Any, link: Event) -> Any:
        is_due = link.key in self.agenda.touched and link.key in self.draft.target.nodes
        new = self._patched(call, link) if is_due else None
        if new is None:
            return self._as_it_is(call)
        for event in self.parsed.events[call]:
            self.draft.happen(event)
        return new

    def _suffix(self, call: Any, link: Event) -> Any:
        draft, id_, method = self.draft, link.key, str(link.method)
        if id_ not in draft.state.nodes:
            return self._as_it_is(call)
        is_named = id_ in self.agenda.renamed or id_ in draft.pinned
        if method == "named" and not is_named:
            return self._as_it_is(call)
        # The receiver may be the call that makes the node, which decides whether it is done.
        receiver = self.edited(call.func.value)
        old, new = draft.record.graph.nodes[id_], draft.state.nodes[id_]
        keywords = [arg.keyword and arg.keyword.value for arg in call.args]
        if method == "named":
            before, after = [(name, self) for name in keywords], draft.naming(new)
        elif id_ in draft.done and not same_value(getattr(old, method), getattr(new, method)):
            was, now = vars(getattr(old, method)), vars(getattr(new, method))
            before = [(name, was.get(name or "", self)) for name in keywords]
            chosen = [name for name, _ in tuning_parts(new)[method]]
            kept = [n for n in keywords if n and (n in chosen or same_value(was[n], now[n]))]
            after = [(name, now[name]) for name in dict.fromkeys([*kept, *chosen]) if name]
        else:
            args = [self.edited(arg) for arg in call.args]
            for event in self.parsed.events[call]:
                draft.happen(event)
            return call.with_changes(func=call.func.with_changes(value=receiver), args=args)
        if not after:
            return syntax.in_place_of(call, receiver)
        draft.happen(Event("changed", id_))
        edited = self._arguments(call, before, after, self._origins(before, after))
        return edited.with_changes(func=call.func.with_changes(value=receiver))

    def _param(self, call: Any, link: Event) -> Any:
        draft = self.draft
        default = draft.target.params.get(link.key, self)
        is_due = self.agenda.is_outdated(link) and default is not self
        last = call.args[-1]
        is_clear = len(call.args) == 2 and (not last.keyword or last.keyword.value == "default")
        if not (is_due and is_clear and self._can_say([default])) or last.star:
            return self._as_it_is(call)
        self._drop([last.value])
        value = syntax.expression(draft.spelt(default))
        draft.happen(replace(link, value=default))
        return call.with_changes(args=[call.args[0], last.with_changes(value=value)])

    def _output(self, call: Any, _: Event) -> Any:
        events = self.parsed.events[call]
        outdated = {e.key for e in events if e.kind == "output" and self.agenda.is_outdated(e)}
        outdated &= {arg.keyword.value for arg in call.args if arg.keyword}
        gone = [arg for arg in call.args if arg.keyword and arg.keyword.value in outdated]
        self._drop(arg.value for arg in gone)
        origins = [at for at, arg in enumerate(call.args) if arg not in gone]
        args = [self.edited(call.args[at]) for at in origins]
        for event in events:
            if not (event.kind == "output" and event.key in outdated):
                is_cut = (
                    event.kind == "output"
                    and getattr(event.value, "node", -1) in self.agenda.removed
                )
                self.draft.happen(replace(event, value=None) if is_cut else event)
        return syntax.with_arguments(call, args, origins)


def _descendants(node: cst.CSTNode) -> Iterator[cst.CSTNode]:
    yield node
    for child in syntax.operands(node):
        yield from _descendants(child)


def _overrides_any(call: Any) -> bool:
    return call.func.attr in ("unset", "redefine") or (call.func.attr == "set" and has_stars(call))


def _by_keyword(node: Node) -> dict[str, Any]:
    arguments = node.arguments
    return arguments if node.ports else {**arguments.pop("values", {}), **arguments}
