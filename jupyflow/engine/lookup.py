"""The cache's part in the kernel: finding steps before any runs, and fetching the values wanted.

A step can be looked up once the digests of its inputs are known, so this follows the plan from the
sources on. The steps that it does not reach are looked up in their tasks.
"""

from collections.abc import Collection, Sequence
from itertools import pairwise
from operator import attrgetter, itemgetter
from typing import Any

import numpy as np
import pandas as pd

from jupyflow.cache import entries
from jupyflow.cache.digests import NUMBERS, number_digest
from jupyflow.cache.entries import ABSENT, Divided, Shelf
from jupyflow.cache.segments import uncollected
from jupyflow.cache.store import Store
from jupyflow.cache.tracking import named_files, relay
from jupyflow.data.column import Indices, Mask, Objects, objects
from jupyflow.data.copying import SMALL
from jupyflow.data.packing import Stored
from jupyflow.engine.batch import Caching, Tracing
from jupyflow.engine.books import Books, Origin
from jupyflow.engine.demand import demanded
from jupyflow.engine.keying import Bindings, Key, key_of
from jupyflow.engine.recording import group_trace, own_folders
from jupyflow.engine.schedule import Cut
from jupyflow.planning.joining import segments, starts_of
from jupyflow.planning.needs import Plan
from jupyflow.planning.seeding import Seeded
from jupyflow.planning.slots import Marker, Status
from jupyflow.planning.steps import Steps

_DIGEST, _VALUE, _REST = map(itemgetter, range(3))
_STAMPS = attrgetter("stamps")
_UNTRACED = "a value from another computer"


class Lookup:
    """What the cache knows of a run's steps. Its arrays are by slot."""

    digests: Objects  # bytes, or a text that says why there is none, or None while not known
    paths: Objects
    traced: Mask
    looked: Mask
    shelved: Objects  # what the entry has for a value that has not been fetched

    def __init__(self, books: Books, store: Store, forced: Collection[int]) -> None:
        self.books, self.store, self.forced = books, store, forced
        self.slots, self.operations = books.slots, books.operations
        self.slots.attach(
            self, digests=object, paths=object, traced=bool, looked=bool, shelved=object
        )
        self.trouble: str | None = None
        self._last = {wire.node for wire in books.planner.targets}
        self._keys: dict[int, Key] = {}
        self._known: dict[int, bool] = {}

    def key(self, number: int) -> Key:
        if number not in self._keys:
            operation, scene = self.operations[number], self.books.planner.scene
            self._trace_constants(np.array([*operation.constants.values()], np.intp))
            memo = self.books.program.memo
            memo[Bindings, number] = Bindings(operation)
            if operation.node.id in scene.streaming.after_live:
                key = Key(refusal="it hangs on a live stream")
            else:
                key = key_of(operation, scene.resolved, self.digests.item, memo)
            self._keys[number] = key
            forced = operation.node.id in self.forced
            usable = not key.refusal and not forced
            self._known[number] = usable and (operation.gives_stream or self.store.knows(key.code))
        return self._keys[number]

    def refusal(self, number: int) -> str | None:
        """Say why an operation is not cached, if it is not."""
        local = self.operations.local.get(number) or self.operations.impure.get(number)
        if local and not self.operations[number].node.options.cache:
            return local
        if refusal := self.key(number).refusal:
            return refusal
        bindings: Bindings = self.books.program.memo[Bindings, number]
        return bindings.change()

    def knows(self, number: int) -> bool:
        """Tell whether the store had any step of an operation when the run came to it."""
        return not self.refusal(number) and self._known[number]

    def resolve(self, plan: Plan) -> bool:
        """Mark the steps that the store has as done, and tell whether there were any."""
        any_found = False
        seen: dict[Any, bool] = {}
        for steps, chosen in demanded(plan, self.slots, self.books.busy):
            own = steps.slots[chosen]
            chosen = chosen[(self.slots.status[own] == Status.TODO) & ~self.looked[own]]
            number = self.operations.number(steps.operation)
            gathers = steps.operation.role == "gather"
            if not len(chosen) or not (gathers or self.knows(number)):
                continue
            places, counts = segments(steps.starts, chosen)
            inputs = steps.inputs[places]
            self._trace_constants(inputs)
            ready = np.diff(starts_of(~self.traced[inputs])[starts_of(counts)]) == 0
            chosen, inputs, counts = chosen[ready], inputs[np.repeat(ready, counts)], counts[ready]
            self.looked[steps.slots[chosen]] = True
            if gathers:
                self._trace_groups(steps.slots[chosen], inputs, counts)
            elif len(chosen):
                with uncollected():
                    any_found |= self._find(number, steps, chosen, inputs, seen)
        if any_found and self.books.planner.scene.streaming.wires:
            self._credit_streams(plan)
        return any_found

    def _credit_streams(self, plan: Plan) -> None:
        """Count a stream's step as cached if what came out of it is, until it runs after all."""
        origin = self.books.origin
        for steps in reversed(list(plan.steps())):
            if (piping := steps.operation.piping) is not None and len(steps.slots):
                inputs = steps.inputs.reshape(len(steps.slots), -1)[:, list(piping.streams)]
                read = inputs[origin[steps.slots] == Origin.CACHED].ravel()
                origin[read[self.slots.status[read] == Status.TODO]] = Origin.CACHED

    def _trace_constants(self, slots: Indices) -> None:
        slots = slots[~self.traced[slots] & (self.slots.maker[slots] < 0)]
        if not len(slots):
            return
        slots = pd.unique(slots)
        values, memo = self.slots.values[slots].tolist(), self.books.program.memo
        if NUMBERS.issuperset(map(type, values)):
            self.note(slots, list(map(number_digest, values)))
        else:
            self.note_traces(slots, [entries.trace(_loaded(value), memo) for value in values])

    def _trace_groups(self, slots: Indices, inputs: Indices, counts: Indices) -> None:
        digests, paths = self.digests[inputs].tolist(), self.paths[inputs].tolist()
        bounds = starts_of(counts).tolist()
        spans = pairwise(bounds)
        self.note_traces(slots, [group_trace(digests[a:b], paths[a:b]) for a, b in spans])

    def note(self, slots: Indices, digests: Sequence[Any], paths: Sequence[Any] = ((),)) -> None:
        """Note some values' digests, and the paths in each. By default none has any."""
        self.digests[slots], self.paths[slots] = objects(digests), objects(paths)
        self.traced[slots] = True

    def note_traces(self, slots: Indices, traces: Sequence[Any]) -> None:
        self.note(slots, [found for found, _ in traces], [paths for _, paths in traces])

    def _find(self, number: int, steps: Steps, chosen: Indices, inputs: Indices, seen: Any) -> bool:
        code = self._keys[number].code
        given = self.digests[inputs].reshape(len(chosen), -1 if len(inputs) else 0)
        columns = given.T.tolist()
        if any(str in map(type, column) for column in columns):
            usable = np.array([str not in map(type, line) for line in given.tolist()])
            chosen, columns = chosen[usable], given[usable].T.tolist()
        rows = steps.layout.identities()[steps.rows[chosen]].view("V8").tolist()
        keys, slots = entries.step_keys(code, rows, columns), steps.slots[chosen]
        if steps.operation.gives_stream:
            self.note(slots, keys)
            return False
        found: list[Any] = self.store.find(code, keys)
        named = named_files(self._keys[number].paths, own_folders(self.books.program))
        hits = [*filter(None, found)]
        if named or any(map(_STAMPS, filter(None, map(_REST, hits)))):
            for at, entry in enumerate(found):
                if entry and (change := entries.staleness(entry[2], named, seen)):
                    self.books.reasons[int(slots[at])], found[at] = change, None
            hits = [*filter(None, found)]
        if hits:
            self._adopt(
                number, slots if len(hits) == len(found) else slots[[*map(bool, found)]], hits
            )
        return bool(hits)

    def _adopt(self, number: int, slots: Indices, hits: list[Any]) -> None:
        books = self.books
        digests, values, rests = ([*map(part, hits)] for part in (_DIGEST, _VALUE, _REST))
        self.note(slots, digests)
        self.slots.status[slots], books.origin[slots] = Status.DONE, Origin.CACHED
        books.succeeded.add(number)
        if any(rests):
            self.paths[slots] = objects([rest.paths if rest else () for rest in rests])
            for slot, rest in zip(slots.tolist(), rests, strict=True):
                if rest and (rest.stamps or rest.log or rest.notes is not None):
                    books.keep_details(number, slot, rest.notes, rest.log)
                    relay(dict(rest.stamps))
        if SMALL.issuperset(map(type, values)):
            books.hold(slots, values)
            return
        self.shelved[slots] = objects([*zip(values)])
        books.mark(slots[[value is Marker.REMOVED for value in values]], Marker.REMOVED)
        for slot, value in zip(slots.tolist(), values, strict=True):
            if type(value) is Divided:
                pieces = self.slots.pieces_of(slot, value.split)
                self.note_traces(pieces, value.traces)
                self.shelved[pieces] = objects([*zip(value.values)])

    def lacking(self, slots: Indices) -> Indices:
        """Give those of some slots whose values the store does not claim to have."""
        offers = self.shelved[slots]
        self._explain(slots[[bool(found) and found[0] is ABSENT for found in offers]], ABSENT)
        missing: Indices = slots[[found is None or found[0] is ABSENT for found in offers]]
        return missing

    def fetch(self, slots: Indices) -> Indices:
        """Get values from the store, and give the slots for which that fails."""
        known = slots[(self.slots.status[slots] == Status.DONE) & self.shelved[slots].astype(bool)]
        if len(known):
            shelf = Shelf(self.store, self.books.scratch.make(), self.books.program.names)
            values = [shelf.fetch(value) for (value,) in self.shelved[known]]
            whole = np.array([value is not ABSENT for value in values])
            for slot in known[~whole].tolist():
                self._explain(np.array([slot]), self.shelved[slot][0])
                self.shelved[slot] = None
            self.books.hold(known[whole], [value for value in values if value is not ABSENT])
        missing: Indices = slots[~self.slots.held[slots]]
        return missing

    def _explain(self, slots: Indices, held: Any) -> None:
        """Note why the steps behind some values run, although they were found."""
        makers = self.slots.maker[slots].tolist()
        self.books.reasons.update(dict.fromkeys(makers, entries.lack(held)))

    def tracing(self, cut: Cut, again: bool) -> Tracing:
        """Say how a task caches its steps. One that runs `again` may have stored some already."""
        assert cut.rows is not None
        cachings = {}
        nodes = {self.operations[number].node.id for number in cut.chain.operations}
        forced = cut.chain.piped and not nodes.isdisjoint(self.forced)
        for number in cut.chain.operations:
            operation = self.operations[number]
            if operation.role != "gather" and not self.refusal(number):
                key = self.key(number)
                look = self._known[number] or (again and operation.node.id not in self.forced)
                last = operation.node.id in self._last
                trusting = bool(operation.node.options.cache)
                cachings[number] = Caching(key.code, look and not forced, trusting, key.paths, last)
        self._trace_constants(cut.given)
        digests, paths = self.digests[cut.given], self.paths[cut.given]
        for at in np.flatnonzero(~self.traced[cut.given]):
            digests[at], paths[at] = _UNTRACED, ()
        return Tracing(cachings, cut.rows, digests.tolist(), paths.tolist())

    def forget(self, slots: Indices) -> None:
        self.traced[slots] = self.looked[slots] = False
        self.shelved[slots] = None


def _loaded(value: Any) -> Any:
    """A seed says all about its generator, which is slow to make and to digest."""
    return value.load() if isinstance(value, Stored) and type(value) is not Seeded else value


def planned(
    books: Books, lookup: Lookup | None, final: bool = False, everything: bool = False
) -> Plan:
    """Plan as far as is known, with all that the cache knows."""
    while True:
        books.surprised = False
        plan = books.planner.plan(final, everything)
        for steps in plan.steps():
            books.operations.number(steps.operation)
        if lookup is None or not lookup.resolve(plan) or (plan.settled and not books.surprised):
            return plan
