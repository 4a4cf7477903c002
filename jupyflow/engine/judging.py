"""Outside state that shows only as steps run: which nodes go to the kernel, and what runs again."""

from collections.abc import Iterable, Sequence

import numpy as np

from jupyflow.data.column import Indices
from jupyflow.data.errors import RunError
from jupyflow.engine.batch import Outcome
from jupyflow.engine.books import Books
from jupyflow.engine.lookup import Lookup
from jupyflow.engine.operations import Place
from jupyflow.engine.schedule import Cut
from jupyflow.engine.task import UNSENDABLE
from jupyflow.planning.needs import Plan
from jupyflow.planning.steps import Steps


class Judge:
    def __init__(self, books: Books, lookup: Lookup | None) -> None:
        self._books, self._lookup = books, lookup
        self.pending: dict[int, Indices] = {}  # operations just found out, with the steps that told
        self.wary = False  # a step has changed a large parameter
        self._acted: set[int] = set()  # operations that wrote files or connected, in a worker
        self._joined: set[int] = set()  # those in pipelines with one that has outside state
        self._overlapped: set[int] = set()  # those whose steps ran side by side in this process
        self._redone: int | None = None
        self._restarted: int | None = None  # an operation that turned out to give a stream

    def note_overlap(self, cut: Cut, others: Iterable[Cut]) -> None:
        """Hear that a batch goes to a thread while others are running on theirs."""
        for other in others:
            self._overlapped.update(set(cut.chain.operations).intersection(other.chain.operations))

    def stands(self, cut: Cut, outcome: Outcome, remote: bool) -> bool:
        """Take in what a task found, and tell whether its results count."""
        self.wary |= outcome.wary
        self._books.operations.seeding |= outcome.seeding
        if remote:
            self._acted |= outcome.acted
        self._books.operations.impure |= outcome.impure
        if outcome.verdicts:
            self._bring_to_kernel(cut, outcome)
        if remote and (both := outcome.acted & outcome.verdicts.keys()):
            raise self._cannot_repeat(min(both))
        if not remote and outcome.changed and (both := self._overlapped & outcome.verdicts.keys()):
            raise self._cannot_repeat(min(both), "thread, after its steps had run out of order")
        if (generating := outcome.generating) is not None:
            self._restarted = generating
            if not remote and generating in self._books.operations.changing:
                raise self._cannot_restart(generating, generating)
        if outcome.spoiled and cut.chain.place is Place.KERNEL:
            name = self._books.operations[cut.chain.operations[0]].node.name
            raise RunError(
                f"{name!r} changed a large argument that its steps had been sharing, and it has "
                "outside state, so they cannot run again.\nLet it copy what it changes."
            )
        return not outcome.spoiled and not (outcome.verdicts and remote)

    def _bring_to_kernel(self, cut: Cut, outcome: Outcome) -> None:
        operations = self._books.operations
        before = set(operations.local)
        for number, why in outcome.verdicts.items():
            if why == UNSENDABLE:
                operations.keep_unsendable(number, why)
            else:
                operations.note_change(number, why)
        if cut.chain.piped:
            self._joined.update(cut.chain.operations)
        operations.saw_change(outcome.changed, outcome.verdicts)
        again = outcome.verdicts.keys() & self.pending.keys()
        for number in (operations.local.keys() - before) | again:
            if outcome.verdicts.get(number) != UNSENDABLE:
                earlier = self.pending.get(number, cut.slots[:0])
                self.pending[number] = np.append(earlier, cut.slots[cut.operations == number])

    def undo(self, plan: Plan) -> None:
        """Forget the steps of the pending operations that missed a change. None may be running."""
        books, pending, self.pending = self._books, self.pending, {}
        undone = books.undo(plan, pending)
        if len(undone):
            self._redone = min(pending)
            if both := self._acted & pending.keys():
                raise self._cannot_repeat(min(both))
        if self._lookup is not None:
            self._lookup.forget(undone)
            for number in {*pending, *self._joined}:
                if not books.operations[number].node.options.cache:
                    self._lookup.store.forget(self._lookup.key(number).code)

    def check(self, work: Sequence[tuple[Steps, Indices]]) -> None:
        """Refuse to make up for undone steps by repeating another node's outside changes."""
        operations, redone, restarted = self._books.operations, self._redone, self._restarted
        self._redone = self._restarted = None
        if redone is None and restarted is None:
            return
        for steps, chosen in work:
            if self._books.unrepeatable[steps.slots[chosen]].any():
                number, other = operations.number(steps.operation), steps.operation.node.name
                if redone is not None:
                    where = f"worker, after {other!r} had changed outside state"
                    raise self._cannot_repeat(redone, where)
                if restarted is not None and number in operations.changing:
                    raise self._cannot_restart(restarted, number)

    def _cannot_restart(self, generating: int, changing: int) -> RunError:
        name, other = (self._books.operations[n].node.name for n in (generating, changing))
        return RunError(
            f"{name!r} gave a generator, which could not be seen beforehand. It would have to "
            f"start over as a stream, but {other!r} has changed outside state.\n"
            "Annotate its function: -> Iterator"
        )

    def _cannot_repeat(
        self,
        number: int,
        where: str = "worker, where it had also written files or made connections",
    ) -> RunError:
        operations = self._books.operations
        name = operations[number].node.name
        return RunError(
            f"{name!r} belongs in the kernel: {operations.local[number]}. That showed only in a "
            f"{where}, so its steps were not run again.\n"
            f"To run it in the kernel from the start: flow[{name!r}].options(local=True)"
        )
