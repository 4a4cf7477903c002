"""Which nodes of a cell can be removed, renamed or rewritten where they stand."""

import ast
import re
from collections import defaultdict
from collections.abc import Iterator
from functools import cache
from typing import Any

import libcst as cst

from jupyflow.api.record import Event, Record, Statement
from jupyflow.api.rewriting.syntax import Parsed, constant_key, operands
from jupyflow.graph.arguments import Wire

SUFFIXES = ("match", "options", "named")
_OF_NODES = ("added", "changed", "named", "removed")


class Reading:
    """Tells which node an expression of a simple statement stands for."""

    def __init__(self, parsed: Parsed, variables: dict[str, Wire]) -> None:
        self.parsed, self.variables = parsed, variables

    def link(self, node: Any) -> Event | None:
        """Give what a call did, if it is one of a workflow's or an output's own methods."""
        events = [event for event in self.parsed.events.get(node, ()) if event.method]
        return events[-1] if events else None

    def lookup(self, node: Any) -> Wire | None:
        if isinstance(node, cst.Subscript) and getattr(node.value, "value", None) == "flow":
            return self.parsed.lookups.get(constant_key(node))
        return None

    def id_of(self, node: Any) -> int | None:
        if isinstance(node, cst.Name):
            return self.variables[node.value].node if node.value in self.variables else None
        if isinstance(node, cst.Subscript):
            wire = self.lookup(node)
            return self.id_of(node.value) if wire is None else wire.node
        link = self.link(node)
        return int(link.key) if link and link.kind in _OF_NODES else None

    def needed(self, node: Any, wired: bool) -> Iterator[int]:
        """Give the nodes that an expression uses other than as a wire, so that they must stay."""
        id_, link = self.id_of(node), self.link(node)
        if id_ is not None and not wired:
            yield id_
        if link and link.kind != "param":
            yield from self.needed(node.func.value, True)
            for arg in node.args:
                yield from self.needed(arg.value, not arg.star)
        elif isinstance(node, cst.Subscript) and id_ is not None:
            yield from self.needed(node.value, True)
        elif isinstance(node, cst.Call) and self.parsed.code(node.func).endswith("sweep"):
            for arg in node.args:
                yield from self.needed(arg.value, wired)
        elif node not in self.parsed.data:
            for child in operands(node):
                yield from self.needed(child, False)


class Survey:
    def __init__(self, record: Record) -> None:
        self.statements = record.statements
        self.parsed = cache(lambda at: Parsed(self.statements[at]))
        self.events: dict[Any, list[tuple[int, Event]]] = defaultdict(list)  # by node
        self.holders: dict[int, set[str]] = defaultdict(set)  # the variables that held a node
        self.readers: dict[str, list[int]] = defaultdict(list)  # the statements that use one
        self.bindings: dict[str, list[int]] = defaultdict(list)
        for at, statement in enumerate(self.statements):
            for event in statement.events:
                if event.kind not in ("param", "output"):
                    self.events[event.key].append((at, event))
            for name, wire in statement.wires.items():
                self.holders[wire.node].add(name)
            for name in statement.loads:
                self.readers[name].append(at)
            for name in statement.stores:
                self.bindings[name].append(at)

    def reading(self, at: int) -> Reading:
        variables = {}
        for name in self.statements[at].loads:
            last = max((i for i in self.bindings.get(name, ()) if i < at), default=None)
            if last is not None and name in self.statements[last].wires:
                variables[name] = self.statements[last].wires[name]
        return Reading(self.parsed(at), variables)

    def links(self, id_: int) -> list[tuple[int, Event]]:
        """Give the calls that made and changed a node."""
        return [(at, event) for at, event in self.events[id_] if event.kind in _OF_NODES]

    def call(self, at: int, event: Event) -> ast.Call:
        assert event.call is not None
        return self.statements[at].calls[event.call]

    def is_visible(self, id_: int) -> bool:
        """Tell whether only the cell's own plain calls made and changed a node."""
        return all(event.method for _, event in self.links(id_))

    def is_plain(self, id_: int) -> bool:
        """Tell whether one call, and one of each suffix at most, say all about a node."""
        links = self.links(id_)
        later = [event.method for _, event in links[1:]]
        if not self.is_visible(id_) or len({*later} & {*SUFFIXES}) < len(later):
            return False
        return not any(has_stars(self.call(at, event)) for at, event in links)

    def is_rewired(self, id_: int) -> bool:
        """Tell whether a node may get other wires after it is made."""
        return any(event.method not in SUFFIXES for _, event in self.links(id_)[1:])

    def is_nameable(self, id_: int) -> bool:
        (made, _), *later = self.links(id_)
        named = [(at, event) for at, event in later if event.kind == "named"]
        return self.is_visible(id_) and [at for at, _ in named] in ([], [made])

    def is_found_plainly(self, id_: int) -> bool:
        return all(event.method for _, event in self.events[id_] if event.kind == "found")

    def mentions(self, id_: int) -> set[int]:
        """Give the statements that may have to do with a node."""
        readers = [at for name in self.holders[id_] for at in self.readers[name]]
        return {*readers, *(at for at, _ in self.events[id_])}

    def is_removable(self, id_: int) -> bool:
        if not (self.is_visible(id_) and self.is_found_plainly(id_)):
            return False
        for at in self.mentions(id_):
            if not self.statements[at].is_simple:
                return False
            reading = self.reading(at)
            if id_ in reading.needed(reading.parsed.small.value, reading.parsed.is_droppable):
                return False
        return True

    def may_rename(self, variable: str, elsewhere: str) -> bool:
        """Tell whether all the uses of a variable are in sight."""
        if re.search(rf"\b{re.escape(variable)}\b", elsewhere):
            return False
        readers = [self.statements[at] for at in self.readers[variable]]
        writers = self.bindings[variable]
        return all(_uses_plainly(statement, variable) for statement in readers) and all(
            self.statements[at].is_simple and self.parsed(at).target for at in writers
        )


def has_stars(call: ast.Call) -> bool:
    return any(isinstance(a, ast.Starred) for a in call.args) or not all(
        keyword.arg for keyword in call.keywords
    )


def _uses_plainly(statement: Statement, variable: str) -> bool:
    targets = [part for tree in statement.trees for part in getattr(tree, "targets", ())]
    aside = [*statement.conditional, *(n for t in targets for n in ast.walk(t) if n is not t)]
    return statement.is_simple and not any(getattr(n, "id", None) == variable for n in aside)
