"""Which operations must share a task, because streams join them.

A stream stays in its task. So does a value that comes out of a pipeline and leads back into it, as
when a block waits for what its own source returns: the steps on that way join the pipeline. Where
they cannot, as through a group, the stream is cut. It then waits on disk for a later task.
"""

from collections.abc import Sequence
from graphlib import TopologicalSorter
from typing import TypeAlias

import numpy as np

from jupyflow.data.column import Indices
from jupyflow.engine.operations import Operations
from jupyflow.planning.joining import segments
from jupyflow.planning.slots import Slots
from jupyflow.planning.steps import Steps

Work: TypeAlias = Sequence[tuple[Steps, Indices]]
Edge: TypeAlias = tuple[int, int]
_READERS = 256  # of one stream or value within a task, each of which may take a thread


def pipelines(work: Work, slots: Slots, operations: Operations) -> tuple[Work, list[int]]:
    """Reorder the work so that each pipeline's operations are together, and number the pipelines.

    An operation that is in none has the number -1.
    """
    found = [steps.operation for steps, _ in work]
    if not any(operation.piping for operation in found):
        return work, [-1] * len(work)
    edges, crowded = _edges(work, slots)
    live = [bool(operation.piping and operation.piping.live) for operation in found]
    inline = {(a, b) for a, b in edges if found[a].gives_stream and (live[a] or a not in crowded)}
    isolated = [operations.is_isolated(operations.number(operation)) for operation in found]
    while True:
        groups = _groups(len(work), edges, inline)
        for group in groups:
            inside = set(group)
            leading = [a for a, b in edges if {a, b} <= inside and not found[a].gives_stream]
            if len({isolated[at] for at in group}) == 1:
                leading = [
                    a
                    for a in leading
                    if found[a].role in ("gather", "split") or (a in crowded and not live[a])
                ]
            if leading:
                late = _after(min(leading), edges)
                inline -= {(a, b) for a, b in inline if a in inside - late and b in late}
                break
        else:
            break
    order = [at for group in groups for at in group]
    numbers = [
        number if any(found[at].piping for at in group) else -1
        for number, group in enumerate(groups)
        for _ in group
    ]
    return [work[at] for at in order], numbers


def _edges(work: Work, slots: Slots) -> tuple[list[Edge], set[int]]:
    """List which operation reads which, by the reader, and find those with too many readers."""
    made_by = np.full(slots.count + 1, -1)
    for at, (steps, chosen) in enumerate(work):
        made_by[steps.slots[chosen]] = at
    reads = [slots.maker[steps.inputs[segments(steps.starts, at)[0]]] for steps, at in work]
    edges = [(a, b) for b, read in enumerate(reads) for a in np.unique(made_by[read]).tolist()]
    read = np.concatenate(reads)
    crowded = made_by[np.flatnonzero(np.bincount(read[read >= 0]) > _READERS)]
    return [(a, b) for a, b in edges if a >= 0], set(crowded.tolist())


def _groups(count: int, edges: list[Edge], inline: set[Edge]) -> list[list[int]]:
    """Part the operations into those that wait for each other, each part after those it reads."""
    labels = list(range(count))
    if inline:
        labels = _cycles(count, [*edges, *((b, a) for a, b in inline)])
    members: dict[int, list[int]] = {}
    for at, label in enumerate(labels):
        members.setdefault(label, []).append(at)
    sorter = TopologicalSorter[int](dict.fromkeys(members, ()))
    for a, b in edges:
        if labels[a] != labels[b]:
            sorter.add(labels[b], labels[a])
    return [members[label] for label in sorter.static_order()]


def _cycles(count: int, edges: list[Edge]) -> list[int]:
    """Label each operation with the first that it both reaches and is reached by."""
    reached = [1 << at for at in range(count)]  # as bits
    before = None
    while reached != before:
        before = reached.copy()
        for a, b in (*edges, *reversed(edges)):
            reached[a] |= reached[b]
    firsts: dict[int, int] = {}
    return [firsts.setdefault(bits, at) for at, bits in enumerate(reached)]


def _after(first: int, edges: list[Edge]) -> set[int]:
    late = {first}
    for a, b in edges:
        if a in late:
            late.add(b)
    return late - {first}
