"""What planning a node gives: its rows, its steps, and what it left out."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property, partial
from typing import Any, Literal, TypeAlias

import numpy as np

from jupyflow.data.annotations import Annotations
from jupyflow.data.column import Indices, Mask
from jupyflow.data.copying import IMMUTABLE
from jupyflow.graph.arguments import Wire
from jupyflow.graph.node import Node
from jupyflow.graph.reach import Reach, reach
from jupyflow.graph.tuning import Options
from jupyflow.planning.layout import Layout
from jupyflow.planning.piping import Piping

# "call" is a function of the user's, and "decide" one whose result the planner reads. "split"
# gives pieces. A "relay" only passes a value or a part of it on, and "gather" makes a group.
Role: TypeAlias = Literal["call", "decide", "split", "relay", "gather"]
Cause: TypeAlias = Literal["unused", "removed", "skipped", "unmatched"]
Needs: TypeAlias = Callable[[Mask], Sequence[tuple[Wire, Mask]]]


@dataclass(frozen=True, eq=False)
class Operation:
    """The function that some steps call. The last of a step's inputs go by the `keywords`."""

    node: Node
    role: Role
    func: Callable[..., Any]
    keywords: tuple[str, ...] = ()
    fixed: Mapping[str, Any] = field(default_factory=dict)  # values that no step can change
    parameters: Sequence[Any] = ()  # the values of those that come through slots
    constants: Mapping[str, int] = field(default_factory=dict)  # the slots that all steps read
    piping: Piping | None = None

    @property
    def counted(self) -> bool:
        """Whether users see its calls as steps."""
        return self.role not in ("relay", "gather")

    @property
    def gives_stream(self) -> bool:
        return self.piping is not None and self.piping.gives_stream

    @property
    def options(self) -> Options:
        return self.node.options if self.counted else Options()

    @cached_property
    def bound(self) -> Callable[..., Any]:
        return partial(self.func, **self.fixed) if self.fixed else self.func

    @cached_property
    def roots(self) -> tuple[Any, ...]:
        """All that may hold code of the user's."""
        given = (*self.fixed.values(), *self.parameters)
        return (self.func, *(value for value in given if type(value) not in IMMUTABLE))

    @cached_property
    def reach(self) -> Reach:
        return reach(*self.roots)


@dataclass(frozen=True, eq=False)
class Steps:
    """The steps of one operation, in order. Step i reads `inputs[starts[i] : starts[i + 1]]`."""

    operation: Operation
    slots: Indices
    inputs: Indices
    starts: Indices
    layout: Layout
    rows: Indices  # each step's row in the layout


@dataclass(frozen=True, eq=False)
class LeftOut:
    """Rows of one input that got no step."""

    cause: Cause
    input: str
    rows: Annotations
    text: str


@dataclass(frozen=True, eq=False)
class Planned:
    """One node's part of a plan. With no layout, it waits for all of its inputs."""

    layout: Layout | None
    needs: Needs  # the rows of its inputs that some of its rows rest on
    steps: Sequence[Steps] = ()
    checks: Sequence[tuple[Wire, Mask]] = ()  # rows to run in any case, to see that none is lost
    left_out: Sequence[LeftOut] = ()
    deciding: Callable[[Mask], Mask] | None = None  # the rows whose steps some of its rows await
    may_need: Needs | None = None  # if `needs` asks for a few rows at a time: all of them
    partners: Mapping[str, tuple[Layout, Indices]] = field(default_factory=dict)


def waiting_on(tables: Sequence[tuple[Wire, Mask]], layout: Layout, later: Needs) -> Planned:
    """Ask only for the tables that decide a node's plan, and for its rows' inputs later."""
    return Planned(layout, lambda _: tables, may_need=lambda rows: [*tables, *later(rows)])


def no_needs(_: Mask) -> list[tuple[Wire, Mask]]:
    return []


def same_rows(wire: Wire) -> Needs:
    return lambda mask: [(wire, mask)]


def taken_from(wire: Wire, rows: Indices, length: int) -> Needs:
    return lambda mask: [(wire, mask_of(rows[mask], length))]


def mask_of(rows: Indices, length: int) -> Mask:
    mask = np.zeros(length, bool)
    mask[rows[rows >= 0]] = True
    return mask
