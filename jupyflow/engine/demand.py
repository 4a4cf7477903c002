"""Which steps of a plan have to run: those that lead to a wanted value that is not at hand."""

from collections.abc import Callable

import numpy as np

from jupyflow.data.column import Indices, Mask
from jupyflow.planning.joining import segments
from jupyflow.planning.needs import Plan
from jupyflow.planning.slots import Slots, Status
from jupyflow.planning.steps import Steps, mask_of


def demanded(
    plan: Plan, slots: Slots, busy: Mask, fetch: Callable[[Indices], Indices] | None = None
) -> list[tuple[Steps, Indices]]:
    """List the steps to run, each operation after those that it reads.

    `busy` steps are running already. `fetch` is offered the slots whose values are missing, and
    gives back those that the cache does not have.
    """
    wanted, to_run = mask_of(plan.kept, slots.count), mask_of(plan.run, slots.count)
    found = []
    for steps in reversed(list(plan.steps())):
        own = steps.slots
        if not len(own):
            continue
        missing = _missing(steps, slots, wanted)
        if not len(missing) and not to_run[own].any():
            continue
        if fetch is not None and len(missing):
            missing = fetch(missing)
        to_run[own] &= slots.status[own] == Status.TODO
        to_run[slots.maker[missing]] = True
        chosen = np.flatnonzero(to_run[own] & ~busy[own])
        if len(chosen):
            everything = len(chosen) == len(own)
            wanted[
                steps.inputs if everything else steps.inputs[segments(steps.starts, chosen)[0]]
            ] = True
            found.append((steps, chosen))
    return found[::-1]


def _missing(steps: Steps, slots: Slots, wanted: Mask) -> Indices:
    own = steps.slots
    if steps.operation.role == "split":
        own = np.flatnonzero(mask_of(own, len(wanted))[slots.maker[: len(wanted)]] & wanted)
    return own[wanted[own] & ~slots.held[own]]
