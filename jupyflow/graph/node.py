"""A node: a verb or a function, with its arguments and settings."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from operator import is_
from typing import TYPE_CHECKING, Any

from jupyflow.graph.arguments import UNWIRED, Param, Sweep, Wire, Wired, replacing
from jupyflow.graph.ports import Ports
from jupyflow.graph.tuning import Match, Options

if TYPE_CHECKING:
    from jupyflow.graph.nesting import Subworkflow


_USUAL_MATCH, _USUAL_OPTIONS = Match(), Options()


@dataclass(frozen=True)
class Note:
    """A text that stands freely in the diagram."""

    text: str
    x: float = 0
    y: float = 0
    width: float | None = None
    height: float | None = None


class Box:
    """The base of what stands in a function's place for a whole workflow."""


@dataclass(frozen=True, eq=False)
class Node:
    """One box of the graph. A change makes a new Node with the same id."""

    id: int
    name: str
    first_name: str  # seeds depend on it, so that renaming a node changes no result
    verb: str  # "call" for a function, or the name of the method that made it
    args: tuple[Any, ...] = ()  # a verb's are its inputs
    kwargs: Mapping[str, Any] = field(default_factory=dict)
    ports: Ports | None = None  # a call's function
    match: Match = _USUAL_MATCH
    options: Options = _USUAL_OPTIONS
    rank: int | None = None  # its place among the nodes, where that is not its id

    @property
    def inner(self) -> "Subworkflow | None":
        """The workflow that it stands for, if it is the box of one."""
        func: Any = self.ports and self.ports.func
        return func if isinstance(func, Box) else None  # type: ignore[return-value]

    @property
    def is_bypassed(self) -> bool:
        """Whether it passes its first input on. Where a param says so, its default counts."""
        bypass: Any = self.options.bypass
        return (bypass.graph.params.get(bypass.name) if type(bypass) is Param else bypass) is True

    @property
    def sets(self) -> list[Sweep]:
        """The sweeps over sets of parameters, which take no position."""
        return [value for value in self.args if _is_sets(value)]

    @property
    def positional(self) -> list[Any]:
        return [value for value in self.args if not _is_sets(value)]

    @property
    def arguments(self) -> dict[str, Any]:
        """The arguments by name, the positional ones first."""
        given = self.positional
        count = len(given)
        names = self.ports.positions(count) if self.ports else [f"input{i}" for i in range(count)]
        return {**dict(zip(names, given, strict=True)), **self.kwargs}

    @property
    def inputs(self) -> dict[str, Wire]:
        return {name: value for name, value in self.arguments.items() if isinstance(value, Wire)}

    def tables(self) -> list[Wire]:
        """Give a wire for each table that it gives. Only a box gives more than one."""
        ports = list(self.inner.outputs) if self.inner else []
        return [Wire(self.id, port) for port in ports] if ports[1:] else [Wire(self.id)]

    def wires(self) -> Iterator[Wire]:
        """Give every wire that leads here, through a sweep too."""
        for value in (*self.args, *self.kwargs.values()):
            if (wire := wire_in(value)) is not None and wire.node != UNWIRED.node:
                yield wire

    @property
    def is_tuned(self) -> bool:
        """Whether `match` or `options` may have been set."""
        return self.match is not _USUAL_MATCH or self.options is not _USUAL_OPTIONS

    def mapped(self, change: Callable[[Any], Any]) -> "Node":
        """Apply a function to each argument and setting. If none changes, this node comes back."""
        before = (*self.args, *self.kwargs.values())
        after = [change(value) for value in before]
        match, options = self.match, self.options
        if self.is_tuned:
            match, options = match.mapped(change), options.mapped(change)
        if match is self.match and options is self.options and all(map(is_, after, before)):
            return self
        return replace(
            self,
            args=tuple(after[: len(self.args)]),
            kwargs=dict(zip(self.kwargs, after[len(self.args) :], strict=True)),
            match=match,
            options=options,
        )

    def tuned(self, params: Mapping[str, Any] | None = None) -> "Node":
        """Check its `match` and `options`. With `params`, put their values in first."""
        if not self.is_tuned:
            return self

        def value_of(param: Param) -> Any:
            return param if params is None else params[param.name]

        match = Match().changed(self.name, replacing(self.match.chosen(), value_of, Param))
        options = Options().changed(self.name, replacing(self.options.chosen(), value_of, Param))
        is_same = (match, options) == (self.match, self.options)
        return self if is_same else replace(self, match=match, options=options)


def wire_in(argument: object) -> Wire | None:
    """Give the wire that an argument is, or that it sweeps over."""
    if isinstance(argument, Sweep) and isinstance(argument.source, Wired):
        return argument.source.wire
    return argument if isinstance(argument, Wire) else None


def _is_sets(value: object) -> bool:
    return isinstance(value, Sweep) and value.holds_sets
