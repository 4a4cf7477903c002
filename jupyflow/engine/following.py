"""What views see of a run while it goes on: each node's counts, and which wires carry a step."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from jupyflow.engine.accounts import Account
from jupyflow.engine.books import Books, Origin
from jupyflow.engine.joining import Work
from jupyflow.engine.schedule import Cut
from jupyflow.graph.arguments import Wire
from jupyflow.planning.layout import FAILED, MAY_GO, PENDING
from jupyflow.planning.needs import Plan
from jupyflow.planning.slots import Status


@dataclass(frozen=True)
class NodeProgress:
    """One node's steps so far. For a node that calls no function, `total` counts its rows."""

    total: int | None  # None while other steps decide it
    computed: int = 0
    cached: int = 0
    failed: int = 0
    seconds: float = 0.0


def progress_so_far(books: Books, plan: Plan, work: Work) -> dict[str, NodeProgress]:
    status, found = books.slots.status, {}
    wanted = {steps: steps.slots[chosen] for steps, chosen in work}
    for node in books.planner.nodes:
        part = plan.parts[Wire(node.id)]
        layout = part.layout
        known = layout is not None and not (layout.state == PENDING).any()
        found[node.name] = NodeProgress(int(layout.live.sum()) if layout and known else None)
        for steps in (steps for steps in part.steps if steps.operation.counted):
            origin, own = books.origin[steps.slots], wanted.get(steps, steps.slots[:0])
            ran = int(np.count_nonzero((origin == Origin.KERNEL) | (origin == Origin.WORKER)))
            cached = int(np.count_nonzero(origin == Origin.CACHED))
            left = int(np.count_nonzero((status[own] == Status.TODO) & ~books.busy[own]))
            left += int(np.count_nonzero(books.busy[steps.slots]))
            number = books.operations.number(steps.operation)
            failed = books.failures[number]
            total = ran + cached + left + failed * (ran < failed) if known else None
            computed = max(ran - failed, 0)
            failed += books.program.control.failures[node.id]
            found[node.name] = NodeProgress(total, computed, cached, failed, books.seconds[number])
    return found


def progress_at_end(plan: Plan, accounts: Mapping[int, Account]) -> dict[str, NodeProgress]:
    found = {}
    for id_, account in accounts.items():
        part, failed = plan.parts[Wire(id_)], len(account.faults)
        total: int | None = account.computed + account.cached + failed
        if not any(steps.operation.counted for steps in part.steps):
            layout = part.layout
            unknown = layout is None or layout.doubting(MAY_GO).any()
            total = None if layout is None or unknown else int((layout.state < FAILED).sum())
        found[account.name] = NodeProgress(
            total, account.computed, account.cached, failed, account.seconds
        )
    return found


def wires_of(books: Books, plan: Plan, cut: Cut) -> dict[int, list[tuple[Wire, str]]]:
    """Give the wires that carry each step's stream, with its row's keys there."""
    found: dict[int, list[tuple[Wire, str]]] = {}
    step_of = dict(zip(cut.slots.tolist(), range(len(cut.slots)), strict=True))
    for wire in books.planner.scene.streaming.wires & plan.parts.keys():
        if (layout := plan.parts[wire].layout) is not None:
            for row in np.flatnonzero(layout.live & np.isin(layout.slots, cut.slots)).tolist():
                label = layout.annotations.label(row) if layout.keys else ""
                found.setdefault(step_of[int(layout.slots[row])], []).append((wire, label))
    return found
