"""What a task has to know of an operation that reads or gives streams."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Literal, TypeAlias

from jupyflow.graph.streaming import Kind

# How items are given: without their annotations, always as a Row, or as a Row if they have any.
Form: TypeAlias = Literal["bare", "rows", "as is"]
UNRETURNED: Any = type("Unreturned", (), {})  # for the value of a generator that did not end


@dataclass(frozen=True)
class Piping:
    kind: Kind
    streams: Mapping[int, Form] = field(default_factory=dict)  # by their places among its inputs
    names: tuple[str, ...] = ()  # of its inputs
    node: int = -1  # by which `run.set` finds it
    trusted: bool = False  # jupyflow's own, which keeps and changes no item
    returns: bool = False  # whether the generator's returned value is an output
    drops: bool = False
    keep: int | None = None  # how many of its last items a list holds
    device: bool = False  # a live source
    live: bool = False  # these two hold for its whole pipeline
    isolated: bool = False

    @property
    def gives_stream(self) -> bool:
        return self.kind != "sink"
