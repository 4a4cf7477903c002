"""Values between the books and a batch: those that it is given, and its outcome."""

import numpy as np

from jupyflow.data.column import Indices, Mask
from jupyflow.data.copying import IMMUTABLE, is_constant
from jupyflow.data.packing import Shared, Stored
from jupyflow.engine.batch import Outcome, Parts
from jupyflow.engine.books import Books, Origin
from jupyflow.engine.lookup import Lookup
from jupyflow.engine.operations import Place
from jupyflow.engine.parcels import Unsendable
from jupyflow.engine.schedule import Cut
from jupyflow.engine.scratch import Packer
from jupyflow.planning.slots import Status

_INLINE = 16_000_000  # bytes of the user's own values that travel inside one batch


def given_values(books: Books, cut: Cut, reused: Mask, remote: bool) -> tuple[list[object], int]:
    """Give the values that a batch reads, and the bytes that had to be packed for it.

    A value of the user's that many steps read is packed once. One that cannot be brings its
    readers to the kernel.
    """
    values: list[object] = books.slots.values[cut.given].tolist()
    if (
        IMMUTABLE.issuperset(map(type, values))
        or books.operations[cut.chain.operations[0]].role == "gather"
    ):
        return values, 0
    packer, unpacked = Packer(books.scratch.path, _INLINE), 0
    for at in np.flatnonzero(books.slots.maker[cut.given] < 0).tolist():
        value = values[at]
        if isinstance(value, Stored) or is_constant(value):
            continue
        if not reused[at] and not remote and isinstance(value, np.ndarray):
            unpacked += value.nbytes
            continue
        values[at] = packed = packer.pack(value)
        books.scratch.adopt(packed)
        if reused[at] or type(packed) is Shared:
            books.slots.values[cut.given[at]] = packed
    packer.close()
    for at, value in enumerate(values):
        if type(value) is Shared:
            readers = np.repeat(cut.operations, np.diff(cut.starts))[cut.inputs == at]
            if strangers := set(readers.tolist()) - set(books.operations.local):
                raise Unsendable(f"it is given a {type(value.value).__name__}", strangers)
    return values, packer.moved + unpacked


def enter(books: Books, lookup: Lookup | None, cut: Cut, outcome: Outcome, remote: bool) -> Indices:
    """Record the steps that ran, and give the slots whose values have arrived."""
    slots, ran = books.slots, cut.slots[: outcome.count]
    slots.status[ran] = Status.DONE
    books.origin[ran] = Origin.WORKER if remote else Origin.KERNEL
    books.unrepeatable[ran] = cut.chain.place in (Place.KERNEL, Place.LIVE)
    books.origin[ran[outcome.cached]] = Origin.CACHED
    books.origin[ran[outcome.passed]] = Origin.PASSED
    arrived = ran[cut.exported[: outcome.count]]
    values = outcome.values
    if lookup is not None:
        lookup.trouble = lookup.trouble or outcome.trouble
        if outcome.traces:
            lookup.note_traces(arrived, outcome.traces)
    if any(books.operations[number].role == "split" for number in cut.chain.operations):
        whole = [type(value) is not Parts for value in values]
        pieces = [
            _enter_pieces(books, lookup, s, v)
            for s, v in zip(arrived.tolist(), values, strict=True)
            if type(v) is Parts
        ]
        books.hold(arrived[whole], [value for value in values if type(value) is not Parts])
        arrived = np.concatenate([arrived, *pieces])
    else:
        books.hold(arrived, values)
    for marker in set(outcome.markers.values()):
        steps = [s for s, m in outcome.markers.items() if m is marker and s < outcome.count]
        books.mark(ran[steps], marker)
    detailed = [s for s in outcome.notes.keys() | outcome.logs.keys() if s < outcome.count]
    numbers = cut.operations[detailed].tolist()
    for step, number, slot in zip(detailed, numbers, ran[detailed].tolist(), strict=True):
        books.keep_details(number, slot, outcome.notes.get(step), outcome.logs.get(step, ""))
    books.faults.update((int(ran[s]), f) for s, f in outcome.faults.items() if s < outcome.count)
    books.reasons.update((int(ran[s]), r) for s, r in outcome.reasons.items() if s < outcome.count)
    books.failures.update(int(cut.operations[step]) for step in outcome.faults)
    for counts, by_step in ((books.dropped, outcome.dropped), (books.forgotten, outcome.forgotten)):
        for step, count in by_step.items():
            counts[int(cut.operations[step])] += count
    good = np.ones(outcome.count, bool)
    good[[step for step in (*outcome.faults, *outcome.passed) if step < outcome.count]] = False
    books.succeeded.update(
        np.flatnonzero(np.bincount(cut.operations[: outcome.count][good])).tolist()
    )
    return arrived


def _enter_pieces(books: Books, lookup: Lookup | None, parent: int, parts: Parts) -> Indices:
    pieces = books.slots.pieces_of(parent, parts.split)
    books.hold(pieces, parts.values)
    if lookup is not None and parts.traces:
        lookup.note_traces(pieces, parts.traces)
    return pieces
