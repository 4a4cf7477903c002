"""The steps of a node that calls a function: its rows, and each step's arguments."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from jupyflow.data.annotations import Annotations
from jupyflow.data.column import BLANK, UNKNOWN, Indices, Mask, objects
from jupyflow.data.copying import is_constant
from jupyflow.data.errors import MatchError
from jupyflow.data.hashing import hash_text, hash_values, mix
from jupyflow.graph.arguments import Expr, Sweep, Wire
from jupyflow.graph.node import Node
from jupyflow.planning.annotating import with_step_notes
from jupyflow.planning.carrying import carried
from jupyflow.planning.expressions import evaluate, step_seeds
from jupyflow.planning.guessing import guessed_match
from jupyflow.planning.joining import check_size
from jupyflow.planning.layout import PENDING, Layout, Undecided
from jupyflow.planning.pairing import Pairing
from jupyflow.planning.scene import Scene, Unfinished
from jupyflow.planning.seeding import Seeded, is_generator
from jupyflow.planning.steps import Operation, Planned, Steps, mask_of, same_rows, waiting_on
from jupyflow.planning.streaming import operation_for, own_piping
from jupyflow.planning.sweeps import Entries, entries_of, multiplied
from jupyflow.planning.zipping import Zipped, zip_groups


def plan_bypass(scene: Scene, node: Node) -> Planned:
    first = next(iter(node.inputs.values()))
    return Planned(scene.layout(first), same_rows(first))


def plan_call(scene: Scene, node: Node) -> Planned:
    wires = node.inputs
    if len(wires) > 1 and (guess := guessed_match(scene, node)) is not None:
        return guess
    call = _Call(scene, node)
    if call.awaited:
        return call.waiting()
    layout, steps = call.steps()
    left_out = [*call.pairing.left_out, *call.zipped.left_out] if call.pairing else []
    if scene.strict:
        for rows in left_out:
            if rows.cause == "unmatched":
                raise MatchError(rows.text)
    return Planned(
        layout,
        call.needs,
        [*call.zipped.steps, steps],
        [(wires[name], mask) for name, mask in call.pairing.checks.items()] if call.pairing else (),
        left_out,
        partners=call.partners(),
    )


class _Call:
    def __init__(self, scene: Scene, node: Node) -> None:
        self.scene, self.node = scene, node
        self.arguments = {name: scene.resolved(value) for name, value in node.arguments.items()}
        self.inputs = {name: scene.layout(wire) for name, wire in node.inputs.items()}
        self.given: dict[str, Indices] = {}  # the slot of each argument that differs by row
        self.parameters: list[Any] = []
        self.awaited: list[Wire] = []  # the tables that sweeps still wait for
        self.pairing: Pairing | None = None
        self.zipped = Zipped()
        self.origin: Indices | None = None  # each row's place before sweeps multiplied it
        self.layout = self._matched()
        self.matched = len(self.layout)
        sweeps = [(swept, self._entries(swept, None)) for swept in node.sets]
        for name, value in self.arguments.items():
            if isinstance(value, Sweep):
                sweeps.append((value, self._entries(value, name)))
        new = {s: len(e.labels) for s, e in sweeps if s not in self.layout.sweeps.values()}
        if new:
            check_size(math.prod(new.values(), start=self.matched))
        for swept, entries in sweeps:
            self._sweep(swept, entries)

    def _matched(self) -> Layout:
        if not self.inputs:
            return Layout.of(Annotations(1, {}, ()), np.full(1, -1))
        if len(self.inputs) == 1:
            ((name, layout),) = self.inputs.items()
            self.given[name] = layout.slots
            return layout
        self.pairing = Pairing(self.node.name, self.inputs, self.node.match)
        self.zipped = zip_groups(self.scene, self.node, self.pairing)
        nothing = self.scene.constant(self.node, "no partner", None)
        for name, layout in self.inputs.items():
            picks = self.pairing.picks[name]
            slots = self.zipped.slots.get(name, np.append(layout.slots, [-1, -1])[picks])
            self.given[name] = np.where(picks == BLANK, nothing, slots)
        return carried(self.pairing)

    def _entries(self, swept: Sweep, parameter: str | None) -> Entries:
        scene, node = self.scene, self.node
        try:
            entries = scene.once(
                node, (swept, parameter), lambda: entries_of(scene, node, swept, parameter)
            )
            scene.entries.setdefault(swept, {})[node.id, parameter] = entries
        except Unfinished as error:
            entries = Entries.awaited(swept, parameter)
            self.awaited += error.args
        return entries

    def _sweep(self, swept: Sweep, entries: Entries) -> None:
        scene, node = self.scene, self.node
        self.layout, rows, numbers = multiplied(node, self.layout, swept, entries)
        if rows is not None:
            self.given = {name: slots[rows] for name, slots in self.given.items()}
            self.origin = rows if self.origin is None else self.origin[rows]
        for name, values in entries.values.items():
            slots = scene.once(node, (swept, name, "slots"), lambda: scene.slots.constants(values))  # noqa: B023
            self.given[name] = np.append(slots, [-1, -1])[numbers]
            self.parameters += values
            if values and all(map(is_generator, values)):
                self._seed(name, values, numbers)

    def _express(self, name: str, expression: Expr) -> None:
        codes, results = evaluate(self.scene, self.node, expression, self.layout)
        self.layout = self.layout.waiting_for(codes == UNKNOWN)
        hashes = hash_values(results)
        identities, firsts, places = np.unique(hashes, return_index=True, return_inverse=True)
        slots = self.scene.constants(
            (self.node.id, name), identities, lambda new: objects(results)[firsts[new]]
        )
        self.given[name] = np.append(slots[places], [-1, -1])[codes]

    def _seed(self, name: str, generators: Sequence[Any], numbers: Indices) -> None:
        likes = self.scene.once(self.node, (name, "seeds"), lambda: [*map(Seeded.like, generators)])
        rows = np.flatnonzero(self.layout.live)
        seeds = mix(step_seeds(self.node, self.layout)[rows], hash_text(name))

        def make(new: Indices) -> list[Seeded]:
            pairs = zip(numbers[rows[new]].tolist(), seeds[new].tolist(), strict=True)
            return [likes[number].for_step(seed) for number, seed in pairs]

        self.given[name] = np.full(len(self.layout), -1)
        self.given[name][rows] = self.scene.constants((self.node.id, name), seeds, make)

    def steps(self) -> tuple[Layout, Steps]:
        scene, node = self.scene, self.node
        for name, value in self.arguments.items():
            if isinstance(value, Expr):
                self._express(name, value)
        for name, value in self.arguments.items():
            if is_generator(value):
                self._seed(name, [value], np.zeros(len(self.layout), np.intp))
        positional = list(self.arguments)[: len(node.positional)]
        operation = operation_for(scene, node, "call", lambda: self._operation(positional))
        slots = {**operation.constants, **self.given}
        inputs: list[Any] = [slots[name] for name in (*positional, *operation.keywords)]
        layout, steps = scene.steps(operation, self.layout, inputs)
        if operation.reach.returns_row:
            scene.annotating.add(node.id)
        # A generator's own rows are its items.
        if scene.annotates(node) and (not operation.gives_stream or node.id in scene.generating):
            layout = with_step_notes(scene, node, layout)
        return layout, steps

    def waiting(self) -> Planned:
        """Ask only for the sweeps' tables, so that the inputs can later share tasks with it."""
        if not (self.layout.state == PENDING).any():
            raise Undecided
        layout = self.layout.waiting().but(groups=None)  # sets of parameters are annotations too
        return waiting_on([*map(self.scene.whole, self.awaited)], layout, self.needs)

    def _operation(self, positional: list[str]) -> Operation:
        assert self.node.ports is not None
        plain = {name: v for name, v in self.arguments.items() if name not in self.given}
        fixed = {n: v for n, v in plain.items() if n not in positional and is_constant(v)}
        names = dict.fromkeys((*self.arguments, *self.given))
        keywords = tuple(name for name in names if name not in positional and name not in fixed)
        rest = {name: value for name, value in plain.items() if name not in fixed}
        constants = dict(
            zip(rest, self.scene.slots.constants([*rest.values()]).tolist(), strict=True)
        )
        parameters = [*rest.values(), *self.parameters]
        func = self.node.ports.func
        piping = own_piping(self.scene, self.node, (*positional, *keywords))
        return Operation(self.node, "call", func, keywords, fixed, parameters, constants, piping)

    def needs(self, mask: Mask) -> list[tuple[Wire, Mask]]:
        if self.origin is not None:
            mask = mask_of(self.origin[mask], self.matched)
        return [
            (wire, self.pairing.needs(name, mask) if self.pairing else mask)
            for name, wire in self.node.inputs.items()
        ]

    def partners(self) -> dict[str, tuple[Layout, Indices]]:
        origin = slice(None) if self.origin is None else self.origin
        picks = self.pairing.picks if self.pairing else {}
        return {name: (self.inputs[name], picks[name][origin]) for name in self.inputs if picks}
