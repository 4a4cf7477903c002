"""A workflow as a script that builds it again."""

import collections
import re
import textwrap
from collections.abc import Mapping
from pathlib import Path
from types import FunctionType
from typing import Any

from jupyflow.formats.python.calls import Calls, method, parts, role_in
from jupyflow.formats.python.layout import WIDTH, laid_out, quoted
from jupyflow.formats.python.naming import has_own_name, stem_of, wanted_names
from jupyflow.formats.python.preamble import identifier, in_order
from jupyflow.formats.python.sources import Unspellable
from jupyflow.formats.python.values import Speller, joined
from jupyflow.graph.arguments import Param, Sweep, Wire
from jupyflow.graph.equality import is_seeded
from jupyflow.graph.graph import Graph
from jupyflow.graph.names import Names
from jupyflow.graph.nesting import Subworkflow
from jupyflow.graph.node import Node, wire_in

_LONGEST_CHAIN = 6  # nodes in one statement
_LONGEST_ARGUMENT = 160  # characters; a longer value gets a variable
_LONGEST_REPEATED = 40


def script(name: str, cache: bool | Path, graph: Graph) -> tuple[str, list[str]]:
    """Give code that binds the workflow to `flow`, and list what it could not bring."""
    speller = Speller()
    boxes = inner_workflows(graph)
    given = [pair for each in (*(box.graph for box in boxes), graph) for pair in arguments_in(each)]
    # Functions come first, so that they keep their names and variables make way.
    for node, value in given:
        if callable(value) and not isinstance(value, Subworkflow):
            speller.text(value, role_in(node, None))
    uses = collections.Counter(id(value) for _, value in given)
    variables: dict[int, tuple[Any, str]] = {}
    sections = []
    for box in boxes:
        variable = speller.preamble.new_name(box.name)
        sections.append(
            _Section(speller, box.graph, variable, uses, variables).text(box.name, True)
        )
        speller.name(box, variable)
    sections.append(_Section(speller, graph, "flow", uses, variables).text(name, cache))
    lines = ["This script could not bring:", *(f"- {what}" for what in speller.lacking)]
    top = _comment("\n".join(lines)) + "\n\n" if speller.lacking else ""
    return top + speller.preamble.text("\n\n".join(sections)) + "\n", speller.lacking


def inner_workflows(graph: Graph) -> list[Subworkflow]:
    """List the sub-workflows at every level, each after those inside it."""

    def inside(graph: Graph) -> list[Subworkflow]:
        return [node.inner for node in in_flow(graph) if node.inner]

    return list(in_order(inside(graph), lambda box: inside(box.graph)))


def in_flow(graph: Graph) -> list[Node]:
    """List the nodes in the order in which they were made, but each after its inputs."""
    return graph.upstream([*(node.id for node in graph.inputs().values()), *graph.nodes])


def arguments_in(graph: Graph) -> list[tuple[Node, Any]]:
    """List the function and the arguments of each node."""
    return [
        (node, value)
        for node in in_flow(graph)
        for value in (*([node.ports.func] if node.ports else ()), *node.args, *node.kwargs.values())
    ]


def _comment(text: str) -> str:
    printable = "".join(c if c.isprintable() or c == "\n" else " " for c in text)
    lines = (
        part for line in printable.split("\n") for part in textwrap.wrap(line, WIDTH - 2) or [""]
    )
    return "\n".join(f"# {line}".rstrip() for line in lines)


class _Section:
    """The statements that build one graph."""

    def __init__(
        self,
        speller: Speller,
        graph: Graph,
        flow: str,
        uses: Mapping[int, int],
        variables: dict[int, tuple[Any, str]],
    ) -> None:
        """`uses` and `variables` are by the ids of values, which several graphs may share."""
        self._uses, self._variables = uses, variables
        self._speller, self._graph, self._flow = speller, graph, flow
        self._nodes = in_flow(graph)
        self._texts: dict[int, str] = {}  # by node: its variable or, until it is used, its chain
        self._calls = Calls(graph, speller, self._text_of, flow)
        self._lines: list[str] = []
        self._params: dict[str, str] = {}
        self._stems: set[str] = set()  # of variables; a second one is numbered
        self._is_sure = True  # of the names that the nodes so far will be given
        self._names, self._first_names = Names(), Names()

    def text(self, name: str, cache: bool | Path) -> str:
        speller, graph = self._speller, self._graph
        speller.special = self._special
        folder = str(cache) if isinstance(cache, Path) else None if cache else False
        names = [] if name == "workflow" else [name]
        self._add(self._flow, speller.call("jupyflow", "Workflow", *names, cache=folder))
        self._lines += [_comment(note.text) for note in graph.notes.values()]
        for param, default in graph.params.items():
            text = self._calls.argument(default, f"the default of the param {param!r}")
            self._params[param] = self._new([param, f"{param}_param"])
            self._add(self._params[param], f"{self._flow}.param({quoted(param)}, {text})")
        for nodes in self._statements():
            for node in nodes:
                self._texts[node.id] = self._expression(node)
            telling = next((n for n in nodes[::-1] if n.ports or has_own_name(n)), nodes[-1])
            is_selection = nodes[-1].verb in ("where", "group", "write", "top")
            variable = self._new(wanted_names(nodes[-1] if is_selection else telling))
            self._add(variable, self._texts[nodes[-1].id])
            self._texts[nodes[-1].id] = variable
        if graph.outputs:
            outputs = joined((port, self._calls.wire(wire)) for port, wire in graph.outputs.items())
            self._lines.append(laid_out(f"{self._flow}.output({outputs})"))
        return "\n".join(self._lines)

    def _text_of(self, node: int) -> str:
        if node not in self._texts:
            raise Unspellable("an output")
        return self._texts[node]

    def _special(self, value: Any) -> str | None:
        return self._params.get(value.name) if isinstance(value, Param) else None

    def _add(self, variable: str, text: str) -> None:
        self._lines.append(laid_out(f"{variable} = {text}"))

    def _new(self, wanted: list[str]) -> str:
        preamble = self._speller.preamble
        names = list(map(identifier, wanted))
        name = next((n for n in names if preamble.is_free(n) or n in self._stems), names[-1])
        self._stems.add(name)
        return preamble.new_name(name)

    def _statements(self) -> list[list[Node]]:
        """Group the nodes. One that only the next one uses needs no variable."""
        uses: collections.Counter[int] = collections.Counter()
        for node in self._nodes:
            for value in (*node.args, *node.kwargs.values()):
                if (wire := wire_in(value)) is not None:
                    uses[wire.node] += 1 if value is wire and not wire.inside else 2
        uses.update({wire.node: 2 for wire in self._graph.outputs.values()})
        groups: list[list[Node]] = []

        def takes(wire: Any, longest: int) -> bool:
            last = groups[-1][-1] if groups else None
            is_next = last and isinstance(wire, Wire) and wire.node == last.id
            is_free = (
                last and uses[last.id] == 1 and not has_own_name(last) and last.verb != "input"
            )
            return bool(is_next and is_free and len(groups[-1]) <= longest)

        for node in self._nodes:
            receiver, _, pairs = parts(node)
            is_brief = any(takes(v, 1) for _, v in pairs) and groups[-1][0].verb == "where"
            if is_brief or takes(receiver, _LONGEST_CHAIN - 1):
                groups[-1].append(node)
            else:
                groups.append([node])
        return groups

    def _expression(self, node: Node) -> str:
        calls = self._calls
        receiver, verb, pairs = parts(node)
        texts = [(name, self._argument(node, name, value)) for name, value in pairs]
        start = self._flow if receiver is None else calls.wire(receiver)
        return start + method(verb, texts) + calls.tuning(node) + self._naming(node, texts)

    def _argument(self, node: Node, name: str | None, value: Any) -> str:
        """Spell an argument, by a variable if it is long or is one object with others."""
        if id(value) in self._variables:
            return self._variables[id(value)][1]
        if known := self._speller.preamble.names.get(("object", id(value))):
            return known
        text = self._calls.argument(value, role_in(node, name))
        is_repeated = self._uses[id(value)] > 1
        longest = _LONGEST_REPEATED if is_repeated else _LONGEST_ARGUMENT
        is_long = len(text) > longest and not isinstance(value, Wire | str)
        if text.isidentifier() or not (is_long or (is_repeated and isinstance(value, Sweep))):
            return text
        name = name or next((n for n, v in node.arguments.items() if v is value), "value")
        wanted = f"{value.name or name}_sweep" if isinstance(value, Sweep) else name
        variable = self._new([wanted, f"{wanted}_value"])
        self._variables[id(value)] = value, variable
        self._add(variable, text)
        return variable

    def _naming(self, node: Node, arguments: list[tuple[str | None, str]]) -> str:
        """Give the `.named` that a node needs, if it would not get its names anyway."""
        stem, is_sure = stem_of(node), True
        if node.ports is not None:
            func, words = node.ports.func, re.findall(r"\w+", text := arguments[0][1])
            if type(func) is FunctionType and not vars(func) and func.__name__ != "<lambda>":
                is_renamed = text.isidentifier() and func.__name__ == func.__code__.co_name
                stem = text if is_renamed and not self._speller.lacking else stem
            is_sure = stem in words and (
                stem != stem_of(node) or self._speller.preamble.renamed.isdisjoint(words)
            )
            is_sure = is_sure and "missing" not in words and not getattr(func, "lacks", None)
        self._is_sure &= is_sure
        name, first = self._names.free(stem), self._first_names.free(stem)
        given: list[tuple[str | None, str]] = [(None, quoted(node.name))]
        if (first != node.first_name or not self._is_sure) and is_seeded(self._graph, node):
            given.append(("first", quoted(first := node.first_name)))
        self._names.add(node.name)
        self._first_names.add(first)
        is_needed = len(given) > 1 or name != node.name or not is_sure
        return method("named", given) if is_needed else ""
