"""What a run gave, or would do, by node: plain data for tables and plans to show."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from jupyflow.data.annotations import Annotations
from jupyflow.data.column import Indices, Objects
from jupyflow.data.spelling import Annotation
from jupyflow.engine.batch import Fault
from jupyflow.engine.books import Books, Origin
from jupyflow.engine.demand import demanded
from jupyflow.engine.lookup import Lookup
from jupyflow.engine.reasons import Reasons
from jupyflow.graph.arguments import Wire
from jupyflow.planning.layout import FAILED, MAY_GO, PENDING, Layout
from jupyflow.planning.needs import Plan
from jupyflow.planning.slots import Status
from jupyflow.planning.steps import LeftOut, Steps


@dataclass(frozen=True)
class Remark:
    """What one step raised or printed."""

    annotations: Annotations
    row: int
    what: Any

    @property
    def label(self) -> str:
        return self.annotations.label(self.row) if self.annotations.keys else ""

    @property
    def cells(self) -> dict[str, Annotation]:
        return self.annotations.row(self.row)


@dataclass
class Account:
    """One node's part in a run. In a forecast, `computed` counts the steps that will run."""

    name: str
    keys: tuple[str, ...] = ()
    sweeps: tuple[str, ...] = ()
    steps: int | None = 0
    computed: int = 0
    cached: int = 0
    skipped: int = 0
    dropped: int = 0  # these two count items
    forgotten: int = 0
    seconds: float = 0.0
    why: str = ""
    abandoned: bool = False
    faults: list[Remark] = field(default_factory=list)
    logs: list[Remark] = field(default_factory=list)
    left_out: Sequence[LeftOut] = ()
    partners: Mapping[str, tuple[Layout, Indices]] = field(default_factory=dict)
    layout: Layout | None = None


def rows_of(books: Books, plan: Plan, wire: Wire) -> tuple[Annotations, Objects]:
    """Give the rows of a result that have values."""
    layout = plan.parts[plan.results[wire]].layout
    if layout is None:
        return Annotations(0, {}, ()), np.empty(0, object)
    rows = np.flatnonzero(layout.live)
    slots = layout.slots[rows]
    rows = rows[books.slots.held[slots] & (books.slots.status[slots] == Status.DONE)]
    annotations = layout.annotations if len(rows) == len(layout) else layout.annotations.take(rows)
    return annotations, books.slots.values[layout.slots[rows]]


def accounts_of(books: Books, plan: Plan, reasons: Reasons) -> dict[int, Account]:
    accounts = _blank_accounts(books, plan)
    faulty, talkative = np.fromiter(books.faults, np.intp), np.fromiter(books.logs, np.intp)
    for steps in plan.steps():
        operation = steps.operation
        account, origin = accounts[operation.node.id], books.origin[steps.slots]
        faults = _remarks(steps, books.faults, faulty)
        account.faults += faults
        account.logs += _remarks(steps, books.logs, talkative)
        number = books.operations.number(operation)
        account.seconds += books.seconds[number]
        account.dropped += books.dropped[number]
        account.forgotten += books.forgotten[number]
        if operation.counted:
            ran = np.flatnonzero((origin == Origin.KERNEL) | (origin == Origin.WORKER))
            account.computed = len(ran) - len(faults)
            account.cached = int(np.count_nonzero(origin == Origin.CACHED))
            account.skipped -= len(faults) * (operation.role != "decide")
            account.why = reasons.why(steps, ran)
    for id_, account in accounts.items():
        part = plan.parts[Wire(id_)]
        if part.steps and part.layout is not None:
            account.skipped = max(
                0, account.skipped + int(np.count_nonzero(part.layout.state == FAILED))
            )
        account.skipped += sum(len(rows.rows) for rows in part.left_out if rows.cause == "skipped")
        account.abandoned = id_ in books.planner.scene.abandoned
    return accounts


def _blank_accounts(books: Books, plan: Plan) -> dict[int, Account]:
    accounts = {}
    for node in books.planner.nodes:
        part = plan.parts[Wire(node.id)]
        accounts[node.id] = account = Account(node.name, left_out=part.left_out)
        if part.layout is not None:
            account.keys, account.sweeps = part.layout.keys, part.layout.sweep_keys
    return accounts


def _remarks(steps: Steps, by_slot: Mapping[int, Fault | str], slots: Indices) -> list[Remark]:
    chosen = np.flatnonzero(np.isin(steps.slots, slots)) if len(slots) else ()
    annotations = steps.layout.annotations
    return [Remark(annotations, int(steps.rows[at]), by_slot[steps.slots[at]]) for at in chosen]


def forecast(
    books: Books, lookup: Lookup | None, plan: Plan, reasons: Reasons
) -> dict[int, Account]:
    """Count the steps that a run would need, as far as that is known."""
    accounts = _blank_accounts(books, plan)
    unknown = set()
    for steps, chosen in demanded(
        plan, books.slots, books.busy, lookup.lacking if lookup else None
    ):
        if steps.operation.counted:
            account = accounts[steps.operation.node.id]
            account.computed, account.why = len(chosen), reasons.why(steps, chosen)
            books.origin[steps.slots[chosen]] = Origin.NONE
            if steps.layout.doubting(MAY_GO)[steps.rows[chosen]].any():
                unknown.add(steps.operation.node.id)
    for id_, account in accounts.items():
        part = plan.parts[Wire(id_)]
        account.layout, account.partners = part.layout, part.partners
        counted = [steps for steps in part.steps if steps.operation.counted]
        if part.layout is None:
            account.steps = None
            continue
        if counted:
            (steps,) = counted
            account.cached = int(np.count_nonzero(books.origin[steps.slots] == Origin.CACHED))
            waiting = steps.layout.state == PENDING  # rows that have no step yet
            awaited = plan.awaited.get(Wire(id_), np.zeros(len(part.layout), bool))
            waiting &= part.deciding(awaited) if part.deciding else awaited
            account.computed += int(waiting.sum())
            doubtful = id_ in unknown or (waiting & steps.layout.doubting(MAY_GO)).any()
            account.steps = None if doubtful else account.computed + account.cached
        else:
            doubtful = part.layout.doubting(MAY_GO).any()
            account.steps = None if doubtful else int(np.count_nonzero(part.layout.state < FAILED))
    return accounts
