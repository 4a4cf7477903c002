"""A cell as it is being written: its lines so far, and how values and new nodes are spelt there."""

import ast
import enum
import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from typing import Any

from jupyflow.api import cells
from jupyflow.api.definitions import is_workflow
from jupyflow.api.record import Event, Record
from jupyflow.formats.python.calls import Pairs, parts, tuning_parts
from jupyflow.formats.python.layout import laid_out, quoted
from jupyflow.formats.python.naming import has_own_name, stem_of
from jupyflow.formats.python.preamble import identifier, is_name
from jupyflow.formats.python.values import Speller, port_of
from jupyflow.graph.arguments import UNWIRED, Param, Sweep, Wire, Wired
from jupyflow.graph.equality import same_value
from jupyflow.graph.graph import Graph
from jupyflow.graph.nesting import Subworkflow
from jupyflow.graph.node import Node, wire_in

_LONGEST_DETOUR = 12  # new nodes that may go in front of an old one


class Scope(enum.Enum):
    """Which edits are made in place."""

    ALL = enum.auto()
    ARGUMENTS = enum.auto()  # those that leave all nodes, and so their names, as they are
    NOTHING = enum.auto()


class Misfit(Exception):
    """A draft would not build the graph."""


class Draft:
    def __init__(
        self,
        record: Record,
        target: Graph,
        scope: Scope,
        flow: str,
        pinned: dict[int, bool],
        build: "Callable[[Draft, Subworkflow, str], str]",
        outer: "Draft | None" = None,
    ) -> None:
        """`build` gives a sub-workflow's lines, from a draft whose `outer` is this one."""
        self._build, self._outer = build, outer
        self.record, self.target, self.scope, self.flow = record, target, scope, flow
        self.pinned = pinned  # the nodes that must say their names, and whether their first too
        self.nameable: set[int] = set()  # those that could
        self.state = record.graph.snapshot()  # the nodes as the lines so far leave them
        self.is_cell = bool(record.header)
        self.made = set() if self.is_cell else set(self.state.nodes)
        self.done: set[int] = set()  # the nodes whose arguments and settings are as wanted
        self._variables: dict[str, Wire] = {}
        self._holders: dict[Wire, dict[str, None]] = defaultdict(dict)
        self.later: dict[str, int] = {}  # by variable: the last statement that binds it
        self.at = 0  # the statement at hand
        self.events: list[Event] = []  # of the finished lines
        self.open: list[Event] = []  # of the statement that is being written
        self.loose: dict[int, Callable[[], str]] = {}  # code for nodes that lost its place
        self.newline = "\r\n" if record.header.endswith("\r\n") else "\n"
        self._lines: list[str] = []
        self._defined: set[str] = set()
        self._boxes: list[str] = []  # the code of the sub-workflows that it defines
        self._sweeps: dict[Sweep, str] = {}
        self._fresh: set[int] = set()  # made by statements that are not finished
        namespace = self._namespace()
        self._params = {v.name: k for k, v in namespace.items() if self._is_own(v, Param)}
        self.speller: Speller = outer.speller if outer else Speller(namespace)
        self.speller.special = self._special
        self._flows = [
            v.graph for name, v in namespace.items() if is_workflow(v) and name[0] != "_"
        ]
        for variable, functions in cells.former_definitions().items():
            for function in functions if variable in namespace else ():
                self.speller.name(function, variable)  # an edit may be older than a definition
        self.users = _users(target)
        before = [u for swept, u in _users(record.graph).items() if isinstance(swept, Sweep)]
        self._sharing_before = {user for users in before if len(users) > 1 for user in users}
        self.shared = self._sweeps_without_variable(namespace)

    def _is_own(self, value: Any, kind: type) -> bool:
        return issubclass(type(value), kind) and value.graph is self.record.live

    def _namespace(self) -> dict[str, Any]:
        """Give the variables that the code may count on. Those that it may bind again are not."""
        self.later = {n: i for i, s in enumerate(self.record.statements) for n in s.stores}
        namespace = {}
        for name, value in list(self.record.namespace.items()):
            if self._is_own(value, Wired) and name not in self.later:
                node = self.target.nodes.get(value.wire.node)
                if not self.is_cell and is_name(name) and name[0] != "_":
                    self.bind(name, value.wire)
                if self.is_cell and (node is None or node.name == name):
                    continue
            # A param from another cell is made only after this one has run.
            if name in self.later or not (self.is_cell and self._is_own(value, Param)):
                namespace[name] = value
        return namespace

    # What has changed

    def _sweeps_without_variable(self, namespace: dict[str, Any]) -> set[Sweep]:
        """Find the sweeps that changed nodes share with others, and that no variable holds."""
        held = {id(value) for name, value in namespace.items() if name[:1] != "_"}
        return {
            swept
            for swept, users in self.users.items()
            if isinstance(swept, Sweep) and len(users) > 1 and id(swept) not in held
            if any(self.target.nodes[i] is not self.record.graph.nodes.get(i) for i, _ in users)
        }

    def touched(self) -> set[int]:
        """Give the nodes of the cell that it must build differently, or not at all."""
        nodes, before = self.target.nodes, self.record.graph.nodes
        sharing = {id_ for swept in self.shared for id_, _ in self.users[swept]}
        return {id_ for id_, node in before.items() if nodes.get(id_) is not node or id_ in sharing}

    def is_unchanged(self, old: Any, new: Any) -> bool:
        """Tell whether the code that gave an argument gives the one that is wanted."""
        if not isinstance(new, Sweep):
            return old is new or same_value(old, new)
        if old is new or new in self.shared:
            return new not in self.shared
        users = self.users.get(new, set())
        is_alone = len(users) == 1 and not users & self._sharing_before
        return is_alone and same_value(old, new) and old not in self.users

    # Lines

    def keep(self, text: str, events: Iterable[Event]) -> None:
        """Add finished lines."""
        self._lines.append(text)
        for event in events:
            self.events.append(event)
            if event.kind == "added":
                self.made.add(event.key)
                self._fresh.discard(event.key)

    def add(self, text: str, events: Iterable[Event]) -> None:
        """Add a statement that was spelt anew, after any definitions that it needs."""
        self.define()
        self.keep(self._line(text), events)

    def define(self) -> None:
        for text in self._undefined():
            self._defined.add(text)
            self._lines.append(self._line(text))

    def _undefined(self) -> list[str]:
        texts = [] if self._outer else [*self.speller.definitions, *self._boxes]
        return [text for text in texts if text not in self._defined]

    def _line(self, text: str) -> str:
        before = next((line for line in reversed(self._lines) if line), self.record.header or "\n")
        start = "" if before.endswith(("\n", "\r")) else self.newline
        return start + re.sub(r"\r?\n", self.newline, text) + self.newline

    @contextmanager
    def statement(self) -> Iterator[list[Event]]:
        """Gather the events of a statement. One that is begun inside it comes before it."""
        around, self.open = self.open, []
        try:
            yield self.open
        finally:
            self.open = around

    def happen(self, event: Event) -> None:
        self.open.append(event)
        if event.kind == "added":
            self.made.add(event.key)
            self._fresh.add(event.key)

    def bind(self, variable: str, wire: Wire | None) -> None:
        """Note which output a variable holds from now on."""
        if variable in self._variables:
            del self._holders[self._variables.pop(variable)][variable]
        if wire is not None:
            self._variables[variable] = wire
            self._holders[wire][variable] = None

    def mark(self) -> int:
        return len(self._lines)

    def since(self, mark: int) -> str:
        return "".join(self._lines[mark:])

    def text(self) -> str:
        imports = "".join(f"{line}\n" for line in self.speller.imports).replace("\n", self.newline)
        header, body = self.record.header, "".join(self._lines)
        if imports and header and not header.endswith("\n"):
            header, body = header + self.newline, body.removeprefix(self.newline)
        if self.is_cell and not self.record.text.endswith("\n"):
            body = body.removesuffix(self.newline)
            header = header if imports or body else header.removesuffix(self.newline)
        return header + imports + body

    # Spelling

    def variable_for(self, node: Node) -> str | None:
        """Take a node's name as a variable, if that is free."""
        preamble = self.speller.preamble
        is_free = is_name(node.name) and preamble.is_free(node.name) and node.name[0] != "_"
        is_free = is_free and self.is_cell and node.name not in self.later
        return preamble.new_name(node.name) if is_free else None

    def assign(self, node: Node, text: str, lay_out: bool = True) -> None:
        """Finish the open statement, whose value is a node."""
        variable = self.variable_for(node)
        text = f"{variable} = {text}" if variable else text
        bound = [Event("bound", node.id, variable)] if variable else []
        self.add(laid_out(text) if lay_out else text, [*self.open, *bound])
        if variable:
            self.bind(variable, Wire(node.id))

    def reference(self, wire: Wire) -> str:
        """Spell a wire from a node that has been made."""
        if wire == UNWIRED:
            return f"{self.flow}.unwired"
        whole = Wire(wire.node, None, wire.inside)
        if self._holders[wire]:
            return next(iter(self._holders[wire]))
        return (next(iter(self._holders[whole]), None) or self.lookup(whole)) + port_of(wire)

    def lookup(self, wire: Wire) -> str:
        name = "/".join((self.state.nodes[wire.node].name, *wire.inside))
        self.happen(Event("found", wire.node, (name, wire)))
        return f"{self.flow}[{quoted(name)}]"

    def source(self, wire: Wire, inline: bool = False) -> str:
        """Spell a wire, and make its node first if that is yet to be made."""
        if wire == UNWIRED or wire.node in self.made:
            return self.reference(wire)
        node = self.target.nodes[wire.node]
        if wire.node in self.loose:
            return self.loose.pop(wire.node)() + port_of(wire)
        is_bound = any(n.id in self._fresh or n.id in self.loose for n in self._needed(wire))
        if not wire.inside and (is_bound or (inline and self.is_link(node))):
            return self.creation(node) + port_of(wire)
        self.make(node)
        return self.reference(wire)

    def is_link(self, node: Node) -> bool:
        """Tell whether a new node reads best in the middle of a chain."""
        is_output = any(wire.node == node.id for wire in self.target.outputs.values())
        once = len(self.users.get(node.id, ())) == 1 and not is_output
        return once and not has_own_name(node) and node.verb != "input"

    def make(self, node: Node) -> None:
        with self.statement():
            self.assign(node, self.creation(node))

    def creation(self, node: Node) -> str:
        receiver, method, pairs = parts(node)
        text = self.flow if receiver is None else self.source(receiver, inline=True)
        text += self.call(method, pairs)
        self.state.write("nodes", node.id, node)
        self.happen(Event("added", node.id, self.stem(node)))
        self.nameable.add(node.id)
        self.done.add(node.id)
        for name, given in tuning_parts(node).items():
            text += self.call(name, given) if given else ""
        return text + (self.call("named", self.naming(node)) if node.id in self.pinned else "")

    def stem(self, node: Node) -> str:
        """Give what a node will be named after. Its function may have had to take another name."""
        renamed = self.speller.preamble.renamed
        if renamed and node.ports and (text := self.spelt(node.ports.func)) in renamed:
            return text
        return stem_of(node)

    def naming(self, node: Node) -> Pairs:
        """Give the arguments of the `named` that gives a node its names."""
        first = self.target.nodes[node.id].first_name if self.pinned.get(node.id) else None
        self.happen(Event("named", node.id, (node.name, first)))
        return [(None, node.name), ("first", first)] if first else [(None, node.name)]

    def call(self, method: str, pairs: Pairs) -> str:
        return f".{method}({self.speller.arguments(pairs, f'an argument of {method}')})"

    def spelt(self, value: Any) -> str:
        return self.speller.text(value)

    def _special(self, value: Any) -> str | None:
        if isinstance(value, Wire | Wired):
            return self.source(value.wire if isinstance(value, Wired) else value)
        if isinstance(value, Subworkflow):
            return self._box(value)
        if isinstance(value, Param):
            variable = self._params.get(value.name)
            if variable and self.later.get(variable, -1) < self.at and variable[0] != "_":
                return variable
            default = self.target.params[value.name]
            text = self.flow + self.call("param", [(None, value.name), (None, default)])
            self.happen(Event("param", value.name, default))
            return text
        if isinstance(value, Sweep) and value in self.shared and value not in self._sweeps:
            self._sweeps[value] = ""
            with self.statement():
                text, stem = self.spelt(value), value.name or min(self.users[value])[1]
                variable = self.speller.preamble.new_name(identifier(f"{stem}_sweep"), self.later)
                self.add(laid_out(f"{variable} = {text}"), self.open)
            self._sweeps[value] = variable
        return self._sweeps.get(value) if isinstance(value, Sweep) else None

    def _box(self, box: Subworkflow) -> str | None:
        """Define a sub-workflow in the cell, unless a variable holds it."""
        speller = self.speller
        if self._outer is not None:
            return self._outer._box(box)
        if speller.name_of(box) or any(graph is box.origin() for graph in self._flows):
            return None
        variable, special = speller.preamble.new_name(box.name, self.later), speller.special
        try:
            with speller.afresh():
                self._boxes.append(self._build(self, box, variable))
        finally:
            speller.special = special
        speller.name(box, variable)
        return variable

    # What can be spelt at the statement at hand

    def can_spell(self, value: Any) -> bool:
        wire = wire_in(value)
        if wire is not None and wire != UNWIRED:
            nodes = self._needed(wire)
            new = [n for n in nodes if n.id not in self.made and n.id not in self.loose]
            is_early = any(n.id in self._fresh or n.id not in self.made for n in nodes)
            if is_early and isinstance(value, Sweep) and value in self.shared:
                return False
            if (wire.inside and wire.node not in self.made) or not all(map(self._can_make, new)):
                return False
            if len(new) > _LONGEST_DETOUR:
                return False
        return self._has_names_for(value)

    def _needed(self, wire: Wire) -> list[Node]:
        """List the nodes from a wire upwards, as far as those that have code already."""
        found: dict[int, Node] = {}
        stack = [wire.node]
        while stack:
            if (id_ := stack.pop()) not in found and id_ in self.target.nodes:
                found[id_] = node = self.target.nodes[id_]
                if id_ not in self.made and id_ not in self.loose:
                    stack += [above.node for above in node.wires()]
        return list(found.values())

    def wanted_by(self, values: Iterable[Any]) -> set[int]:
        wires = [wire for wire in map(wire_in, values) if wire is not None]
        return {node.id for wire in wires for node in self._needed(wire)}

    def _can_make(self, node: Node) -> bool:
        if node.id in self.record.graph.nodes or node.verb == "input" or self.scope != Scope.ALL:
            return False
        values = [v for pairs in (parts(node)[2], *tuning_parts(node).values()) for _, v in pairs]
        is_odd = any(wire.inside for wire in node.wires())
        is_odd = is_odd or any(isinstance(v, Sweep) and v in self.shared for v in values)
        return not is_odd and all(map(self._has_names_for, values))

    def _has_names_for(self, value: Any) -> bool:
        """Tell whether the variables in a value's text are bound by now, and for good."""

        def special(inner: Any) -> str | None:
            if isinstance(inner, Param):
                return f"({self.spelt(self.target.params[inner.name])})"
            if isinstance(inner, Subworkflow):
                return self._box(inner)
            return "0" if isinstance(inner, Wire | Wired) else None

        self.speller.special = special
        try:
            texts = [self.spelt(value)]
        finally:
            self.speller.special = self._special
        texts += self._undefined()
        nodes = [node for text in texts for node in ast.walk(ast.parse(text))]
        return all(self.later.get(n.id, -1) < self.at for n in nodes if isinstance(n, ast.Name))


def _users(graph: Graph) -> dict[int | Sweep, set[tuple[int, str]]]:
    """Give, for each node by its id and each sweep, the arguments that use it."""
    users: dict[int | Sweep, set[tuple[int, str]]] = defaultdict(set)
    for node in graph.nodes.values():
        sets = [(f"set{'_' * at}", swept) for at, swept in enumerate(node.sets)]
        for name, value in (*node.arguments.items(), *sets):
            if isinstance(value, Sweep):
                users[value].add((node.id, name))
            if (wire := wire_in(value)) is not None:
                users[wire.node].add((node.id, name))
    return dict(users)
