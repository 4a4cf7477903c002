"""The operations of a run, by number, and where the steps of each may run."""

import enum
from collections.abc import Collection, Iterator

from jupyflow.data.errors import GraphError
from jupyflow.engine.batch import Routine
from jupyflow.engine.generators import DRAWS
from jupyflow.engine.program import Program
from jupyflow.engine.watching import changes
from jupyflow.graph.reach import Variable
from jupyflow.planning.steps import Operation

ASKED = "local=True"


class Place(enum.Enum):
    ANY = enum.auto()
    KERNEL = enum.auto()  # in order
    GATHER = enum.auto()  # in the kernel, which holds the members, but in any order
    ISOLATED = enum.auto()
    LIVE = enum.auto()  # in the kernel, on a thread of its own


class Operations:
    def __init__(self, program: Program) -> None:
        self._program = program
        self._numbers: dict[Operation, int] = {}
        self._all: list[Operation] = []
        self._variables: set[Variable] = set()  # that steps change
        self.local: dict[int, str] = {}  # why each of these runs in the kernel
        self.impure: dict[int, str] = {}  # the outside state of those that are isolated
        self.changing: set[int] = set()  # the local ones that change a variable or a generator
        self.seeding: set[int] = set()  # those that seed a global generator, or may

    def __getitem__(self, number: int) -> Operation:
        return self._all[number]

    def __iter__(self) -> Iterator[Operation]:
        return iter(self._all)

    def __len__(self) -> int:
        return len(self._all)

    def number(self, operation: Operation) -> int:
        if operation not in self._numbers:
            self._add(operation)
        return self._numbers[operation]

    def _add(self, operation: Operation) -> None:
        number = self._numbers[operation] = len(self._all)
        self._all.append(operation)
        options, found = operation.options, operation.reach
        # Parameters that hold no code of the user's travel as values, with the batches.
        holders = (operation.func, *operation.fixed.values(), *found.definitions)
        self._program.routines[number] = Routine(
            operation.role,
            operation.bound,
            operation.keywords,
            options.retries,
            options.timeout,
            self.is_isolated(number),
            holders,
            operation.piping,
            options.local,
        )
        self._program.reaches[number] = found
        if found.names_any("seed"):
            self.seeding.add(number)
        if self.is_live(number) and not self.is_isolated(number):
            self.make_local(number, "is part of a live pipeline")
        if options.local:
            self.make_local(number, ASKED)
        if found.queries_by_name([*operation.fixed.values(), *operation.parameters]):
            self.make_local(number, "is given a query that names a variable with @")
        if found.patched:
            self.make_local(number, f"uses `{found.patched}`, which is monkeypatched")
        for variable in found.changes:
            self.note_change(number, changes(variable.name))
        self._variables.update(found.changes)
        for other in range(len(self._all)) if found.changes else [number]:
            self._share_state(other)

    def _share_state(self, number: int) -> None:
        for variable in self._variables.intersection(self._all[number].reach.variables):
            self.make_local(number, f"reads {variable.name}, which another node changes")

    def saw_change(self, names: Collection[str], among: Collection[int]) -> None:
        """Bring to the kernel all that reach the variables which some operations' steps changed."""
        reached = [v for number in among for v in self._all[number].reach.variables]
        self._variables.update(variable for variable in reached if variable.name in names)
        for number in range(len(self._all)):
            self._share_state(number)

    def make_local(self, number: int, why: str) -> None:
        """Note outside state. A node that is to be isolated stays so, and is only left uncached."""
        (self.impure if self.is_isolated(number) else self.local).setdefault(number, why)

    def note_change(self, number: int, what: str) -> None:
        self.make_local(number, what)
        self.changing.update({number} & self.local.keys())

    def keep_unsendable(self, number: int, why: str) -> None:
        """Note that an operation cannot be sent to another process, or its results back."""
        if self.is_isolated(number):
            raise GraphError(
                f"{self._all[number].node.name!r} cannot run in a process of its own, since it "
                f"{why.replace('its result', 'gives a result that')}.\n"
                "Remove isolate= and timeout=, or let the function make what it needs itself."
            )
        self.make_local(number, why)

    def uses_generator(self, number: int) -> bool:
        return number in self.seeding or self.local.get(number) == DRAWS

    def is_isolated(self, number: int) -> bool:
        options, piping = self._all[number].options, self._all[number].piping
        return options.is_isolated or bool(piping and piping.isolated)

    def is_live(self, number: int) -> bool:
        piping = self._all[number].piping
        return piping is not None and piping.live

    def place(self, number: int) -> Place:
        if self._all[number].role == "gather":
            return Place.GATHER
        if number in self.local:
            return Place.KERNEL
        return Place.ISOLATED if self.is_isolated(number) else Place.ANY

    def pipeline_place(self, numbers: Collection[int]) -> Place:
        places = set(map(self.place, numbers))
        if Place.ISOLATED in places:
            return Place.ISOLATED
        if any(map(self.is_live, numbers)):
            return Place.LIVE
        return Place.KERNEL if Place.KERNEL in places else Place.ANY

    def task_place(self, number: int) -> object:
        """Give something that is equal for operations whose steps may share a task."""
        place = self.place(number)
        return number if place in (Place.GATHER, Place.ISOLATED) else place
