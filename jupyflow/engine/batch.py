"""What goes to a task, and what comes back."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from jupyflow.data.column import Indices, Mask
from jupyflow.data.hashing import Hashes
from jupyflow.graph.arguments import Wire
from jupyflow.planning.piping import Piping
from jupyflow.planning.slots import Split
from jupyflow.planning.steps import Role

# Hears of the steps done, their total and the failed ones, and the seconds so far and left.
Listener = Callable[[int, int, int, float, float | None], None]
HOPELESS = 20  # failures, with no success, after which a node stops


@dataclass(frozen=True)
class Routine:
    """An operation as a task needs it."""

    role: Role
    func: Callable[..., Any]
    keywords: tuple[str, ...]
    retries: int
    timeout: float | None
    isolated: bool
    holders: tuple[Any, ...]  # the function and the parameters in which code of the user's may be
    piping: Piping | None
    pinned: bool  # whether it must stay on the thread where it started


@dataclass(frozen=True)
class Caching:
    """How a task caches the steps of one operation."""

    code: bytes
    look: bool  # whether the store may have some of them
    trusting: bool  # `cache=True`: store them in spite of doubts
    paths: tuple[Any, ...]  # those that its code and its fixed parameters name
    last: bool  # whether no other function reads its results


@dataclass(frozen=True)
class Tracing:
    """What a task needs to cache its steps."""

    operations: Mapping[int, Caching]  # those left out are not cached
    rows: Hashes  # each step's keys
    digests: list[Any]  # of each given value
    paths: list[Any]  # within each given value


@dataclass(frozen=True)
class Batch:
    """Steps to run one after another.

    Values are known by register: the given ones come first, and then each step's result.
    """

    name: str
    operations: Indices
    starts: Indices  # step i reads the registers `inputs[starts[i] : starts[i + 1]]`
    inputs: Indices
    given: list[Any]
    reused: Mask  # the given values that many steps of the run read
    exported: Mask  # the steps whose results are read after this task
    ends: Mask  # the steps after which the task may stop, leaving nothing half done
    seconds: float  # when to stop there
    allowance: int  # the bytes of results that may stay in memory
    local: frozenset[int]  # the operations that are known to have outside state
    seeds: bool  # whether its steps may use a global random generator
    halt: bool  # whether to stop at the first failure
    wary: bool  # a step has changed a large parameter, so none may be lent twice
    tracing: Tracing | None
    piped: bool  # whether its units are pipelines
    live: bool
    finishing: bool  # whether it runs after a stop, on what got through
    watched: Mapping[int, list[tuple[Wire, str]]] | None  # None unless the run is in the background


@dataclass(frozen=True)
class Fault:
    """Why a step failed."""

    message: str
    traceback: str = ""
    exception: BaseException | None = None


@dataclass(frozen=True)
class Parts:
    """The result of a split: each piece as it waits, with its digest and paths if cached."""

    split: Split
    values: list[Any]
    traces: list[Any]


@dataclass
class Outcome:
    """What became of a batch. Dicts are by step, unless they say otherwise."""

    count: int = 0  # how many of the steps ran
    seconds: NDArray[np.float64] = field(default_factory=lambda: np.zeros(0))
    overhead: float = 0.0  # seconds that did not grow with the number of steps
    moved: int = 0  # bytes of results
    values: list[Any] = field(default_factory=list)  # of the exported steps that ran
    markers: dict[int, Any] = field(default_factory=dict)  # failed and removed rows
    passed: list[int] = field(default_factory=list)  # those that only handed on an input's marker
    faults: dict[int, Fault] = field(default_factory=dict)
    notes: dict[int, Any] = field(default_factory=dict)
    logs: dict[int, str] = field(default_factory=dict)
    dropped: dict[int, int] = field(default_factory=dict)  # items, by a reader that may
    forgotten: dict[int, int] = field(default_factory=dict)  # items before those in a list
    traces: list[Any] = field(default_factory=list)  # digest and paths, for each of `values`
    cached: list[int] = field(default_factory=list)
    reasons: dict[int, str] = field(default_factory=dict)  # why the cache was of no use
    trouble: str | None = None  # why the store could not take entries
    relayed: list[Any] = field(default_factory=list)  # entries that only the kernel can store
    verdicts: dict[int, str] = field(default_factory=dict)  # by operation: its outside state
    impure: dict[int, str] = field(default_factory=dict)  # the same, for isolated operations
    changed: set[Any] = field(default_factory=set)  # the names of the variables that changed
    acted: set[int] = field(default_factory=set)  # operations that wrote files or connected
    seeding: set[int] = field(default_factory=set)  # operations that seed a global generator
    generating: int | None = None  # an operation that gave a generator, unforeseen
    spoiled: bool = False  # a step changed a lent value that later steps then saw
    wary: bool = False
    interrupted: bool = False
