"""A node: a verb or a function, with its arguments and settings."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from os import PathLike
from typing import TYPE_CHECKING, Any

from jupyflow.data.errors import GraphError, listing, suggestion
from jupyflow.graph.arguments import UNWIRED, Param, Sweep, Wire, Wired
from jupyflow.graph.ports import Ports

if TYPE_CHECKING:
    from jupyflow.graph.nesting import Subworkflow


@dataclass(frozen=True)
class Match:
    """How a node pairs the rows of its inputs. See `Output.match`."""

    on: tuple[str, ...] | None = None
    unmatched: str = "error"
    optional: tuple[str, ...] = ()
    cross: bool = False
    conflicts: str = "drop"


@dataclass(frozen=True)
class Options:
    """How a node's steps are run. See `Output.options`."""

    local: bool = False
    isolate: bool = False
    timeout: float | None = None
    retries: int = 0
    bypass: bool = False
    cache: bool | None = None
    depends_on: tuple[Any, ...] = ()
    overflow: str = "wait"
    keep: int | None = None

    @property
    def is_isolated(self) -> bool:
        """Whether it needs a process of its own, as a timeout does too."""
        return self.isolate or self.timeout is not None

    def changed(self, node: str, given: Mapping[str, Any]) -> "Options":
        """Give these options with some changed, or say what is wrong with that."""
        changes = dict(given)
        for name, value in given.items():
            if name not in _OPTIONS:
                raise GraphError(
                    f"There is no option {name!r}.{suggestion(name, list(_OPTIONS))}\n"
                    f"The options are: {listing(_OPTIONS)}"
                )
            if name == "depends_on" and not isinstance(value, list | tuple):
                value = () if value is None else (value,)
            what, fits = _OPTIONS[name]
            if not fits(value):
                raise GraphError(f"The option {name} of {node!r} is {what}, not {value!r}.")
            changes[name] = tuple(value) if name == "depends_on" else value
        options = replace(self, **changes)
        if options.local and options.is_isolated:
            raise GraphError(
                f"{node!r} cannot run both in the kernel (local=True) and in another process "
                "(isolate=True, or a timeout)."
            )
        return options


_SWITCH = ("True or False", lambda value: isinstance(value, bool))
_OPTIONS: Mapping[str, tuple[str, Callable[[Any], bool]]] = {
    "local": _SWITCH,
    "isolate": _SWITCH,
    "timeout": (
        "a number of seconds above 0",
        lambda v: v is None or (isinstance(v, int | float) and 0 < v < 1e9),
    ),
    "retries": ("a whole number, 0 or more", lambda value: isinstance(value, int) and value >= 0),
    "bypass": _SWITCH,
    "cache": ("True, False or None", lambda value: value is None or isinstance(value, bool)),
    "depends_on": (
        "a path or a list of paths",
        lambda v: all(isinstance(p, str | PathLike | Param) for p in v),
    ),
    "overflow": ('"wait" or "drop oldest"', lambda value: value in ("wait", "drop oldest")),
    "keep": ("a whole number, 0 or more", lambda v: v is None or (type(v) is int and v >= 0)),
}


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
    match: Match = Match()
    options: Options = Options()
    rank: int | None = None  # its place among the nodes, where that is not its id

    @property
    def inner(self) -> "Subworkflow | None":
        """The workflow that it stands for, if it is the box of one."""
        func: Any = self.ports and self.ports.func
        return func if isinstance(func, Box) else None  # type: ignore[return-value]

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

    def wires(self) -> Iterator[Wire]:
        """Give every wire that leads here, through a sweep too."""
        for value in (*self.args, *self.kwargs.values()):
            if (wire := wire_in(value)) is not None and wire.node != UNWIRED.node:
                yield wire

    def mapped(self, change: Callable[[Any], Any]) -> "Node":
        """Apply a function to each argument. Where it changes none, this very node comes back."""
        before = (*self.args, *self.kwargs.values(), self.options.depends_on)
        *values, paths = after = [change(value) for value in before]
        if all(a is b for a, b in zip(after, before, strict=True)):
            return self
        return replace(
            self,
            args=tuple(values[: len(self.args)]),
            kwargs=dict(zip(self.kwargs, values[len(self.args) :], strict=True)),
            options=replace(self.options, depends_on=paths),
        )


def wire_in(argument: object) -> Wire | None:
    """Give the wire that an argument is, or that it sweeps over."""
    if isinstance(argument, Sweep) and isinstance(argument.source, Wired):
        return argument.source.wire
    return argument if isinstance(argument, Wire) else None


def _is_sets(value: object) -> bool:
    return isinstance(value, Sweep) and value.holds_sets
