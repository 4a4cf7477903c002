"""Fusing steps into units: the steps that one row goes through in one task.

Operations that feed each other row by row form a chain. Within a chain, steps that read each
other's results form a unit, so their values never leave the task. Where that would leave too few
units to keep the workers busy, only unbranched runs of steps are fused. A pipeline is a chain by
itself, whose units are never taken apart.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from jupyflow.data.column import Indices, Mask

_FAN_OUT = 32  # readers from which a value counts as a lookup, and is made by itself
_UNIT = 64  # steps of one operation that a unit may have


@dataclass(frozen=True)
class Stretch:
    """The steps of one operation, as a range of the schedule's steps."""

    start: int
    stop: int
    place: object  # only operations with equal places share a task
    ordered: bool  # whether its steps must run in their order
    merges: bool = False  # whether it waits for many rows
    pipeline: int = -1  # equal for those that streams join, which are next to each other


def fuse(
    stretches: Sequence[Stretch], readers: Indices, makers: Indices, alone: Mask, workers: int
) -> tuple[Indices, Indices, list[int]]:
    """Give each step's unit and chain, and each chain's stage.

    Step `readers[i]` reads what step `makers[i]` gives; `readers` is sorted. Steps that are `alone`
    join no unit. Units are numbered by chain, and within a chain in the order of their rows.
    """
    count = len(alone)
    of = np.repeat(np.arange(len(stretches)), [s.stop - s.start for s in stretches])
    fan_out = np.bincount(makers, minlength=count)
    bounds = np.searchsorted(readers, [*(s.start for s in stretches), count])
    piped = np.array([s.pipeline >= 0 for s in stretches], bool)
    numbers = np.array([s.pipeline for s in stretches], np.intp)
    joint = (np.cumsum(~piped | (np.diff(numbers, prepend=-1) != 0)) - 1).tolist()
    edges = []
    for b, theirs in enumerate(stretches):
        for a in np.flatnonzero(np.bincount(of[makers[bounds[b] : bounds[b + 1]]])).tolist():
            ours = stretches[a]
            widest = fan_out[ours.start : ours.stop].max()
            scarce = (
                ours.stop - ours.start < min(4 * workers, theirs.stop - theirs.start)
                and workers > 1
            )
            cut = theirs.merges or ours.place != theirs.place or widest > _FAN_OUT or scarce
            if joint[a] != joint[b]:
                edges.append((joint[a], joint[b], bool(cut or piped[a] or piped[b])))
    joint_chains, stages = _chains(len(set(joint)), edges)
    chain_of = [joint_chains[at] for at in joint]
    chains = np.asarray(chain_of, np.intp)[of]
    inside = (chains[readers] == chains[makers]) & ~alone[readers] & ~alone[makers]
    readers, makers = readers[inside], makers[inside]
    members: list[list[Stretch]] = [[] for _ in stages]
    for stretch, chain in zip(stretches, chain_of, strict=True):
        members[chain].append(stretch)

    labels, settled = _components(count, stretches, readers, makers, 6)
    is_label = labels == np.arange(count)
    units = np.bincount(chains[is_label], minlength=len(stages))
    largest = np.zeros(len(stages), np.intp)
    np.maximum.at(largest, chains[is_label], np.bincount(labels, minlength=count)[is_label])
    fine = np.zeros(len(stages), bool)
    apart = np.zeros(len(stages), bool)
    for chain, some in enumerate(members):
        if some[0].ordered:
            apart[chain] = any((np.diff(labels[s.start : s.stop]) < 0).any() for s in some)
        few = workers > 1 and units[chain] < 4 * workers and not some[0].ordered
        fine[chain] = few or largest[chain] > _UNIT * len(some) or not settled
    fine[chains[alone]] = True
    apart |= fine & np.array([some[0].ordered for some in members], bool)
    whole = np.array([some[0].pipeline >= 0 for some in members], bool)
    fine, apart = fine & ~whole, apart & ~whole
    if fine.any() or apart.any() or not settled:
        unbranched = (fan_out[makers] == 1) & (np.bincount(readers, minlength=count)[readers] == 1)
        kept = ~apart[chains[readers]] & (unbranched | ~fine[chains[readers]])
        labels, _ = _components(count, stretches, readers[kept], makers[kept], count)
    firsts = np.flatnonzero(labels == np.arange(count))
    numbers = np.empty(count, np.intp)
    numbers[firsts[np.argsort(chains[firsts], kind="stable")]] = np.arange(len(firsts))
    return numbers[labels], chains, stages


def _chains(count: int, edges: Sequence[tuple[int, int, bool]]) -> tuple[list[int], list[int]]:
    """Put operations in chains, so that no chain waits for one that waits for it.

    A cut edge leads to a later stage. Each chain then moves as late as its readers allow, which
    lets the reading of images join the steps that also wait for a flat field.
    """
    stage = [0] * count
    for a, b, cut in edges:
        stage[b] = max(stage[b], stage[a] + cut)
    chain = _joined(count, [(a, b) for a, b, cut in edges if not cut and stage[a] == stage[b]])
    leaving: dict[int, list[tuple[int, bool]]] = {}
    for a, b, cut in edges:
        if chain[a] != chain[b]:
            leaving.setdefault(chain[a], []).append((chain[b], cut))
    late = {chain[op]: stage[op] for op in range(count)}
    for ours in sorted(leaving, key=lambda c: -late[c]):
        late[ours] = min(late[theirs] - cut for theirs, cut in leaving[ours])
    stage = [late[found] for found in chain]
    chain = _joined(count, [(a, b) for a, b, cut in edges if not cut and stage[a] == stage[b]])
    numbers = {found: number for number, found in enumerate(dict.fromkeys(chain))}
    return [numbers[found] for found in chain], [stage[found] for found in numbers]


def _joined(count: int, pairs: Sequence[tuple[int, int]]) -> list[int]:
    leader = list(range(count))

    def find(item: int) -> int:
        while leader[item] != item:
            leader[item] = leader[leader[item]]
            item = leader[item]
        return item

    for a, b in pairs:
        first, second = sorted((find(a), find(b)))
        leader[second] = first
    return [find(item) for item in range(count)]


def _components(
    count: int, stretches: Sequence[Stretch], readers: Indices, makers: Indices, rounds: int
) -> tuple[Indices, bool]:
    """Label each step with the first that it is connected to, and tell whether that settled."""
    labels = np.arange(count)
    bounds = np.searchsorted(readers, [*(s.start for s in stretches), count]).tolist()
    parts = [slice(a, b) for a, b in pairwise(bounds) if a < b]
    for _ in range(rounds):
        for part in parts:
            np.minimum.at(labels, readers[part], labels[makers[part]])
        if (labels[readers] == labels[makers]).all():
            return labels, True
        for part in reversed(parts):
            np.minimum.at(labels, makers[part], labels[readers[part]])
    return labels, False
