"""The steps of one pipeline, as it is told of them, and what becomes of each."""

import sys
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from types import FrameType
from typing import Any, TypeVar

from jupyflow.data.row import Row
from jupyflow.planning.piping import UNRETURNED, Piping
from jupyflow.planning.slots import Marker
from jupyflow.streams.meters import Meter

T = TypeVar("T")


@dataclass(eq=False)
class Part:
    """One step. Each of its `inputs` is an earlier part, or a value as it waits in the run."""

    step: int
    func: Callable[..., Any]
    keywords: tuple[str, ...]
    inputs: Sequence[Any]
    piping: Piping | None  # None for an ordinary step that stands between two blocks
    retries: int = 0
    meters: Sequence[tuple[Meter, str]] = ()  # of the wires that carry it, each with its row's keys
    changes: Mapping[str, Any] = field(default_factory=dict)  # from `run.set`
    is_result: bool = False  # whether its value outlives the pipeline
    vital: bool = False  # whether its failure ends the sources
    owner: object = None  # the pipeline

    value: Any = UNRETURNED
    notes: Any = None  # of a `Row` that a block returned around its generator
    error: BaseException | None = None
    seconds: float = 0.0
    dropped: int = 0

    @property
    def gives_stream(self) -> bool:
        return self.piping is not None and self.piping.gives_stream

    @property
    def bare(self) -> Any:
        return self.value.value if type(self.value) is Row else self.value

    def caller(self, values: Mapping[int, Any]) -> Callable[..., Any]:
        """Give a function of its streams, or of an item of each, from its other arguments."""
        names = self.piping.names if self.piping else ()
        cut = len(self.inputs) - len(self.keywords)
        args = [values.get(at) for at in range(cut)]
        kwargs = {n: values[at] for at, n in enumerate(self.keywords, cut) if at in values}
        for name, value in self.changes.items():
            if name in names[:cut]:
                args[names.index(name)] = value
            else:
                kwargs[name] = value
        kwargs = {name: value for name, value in kwargs.items() if value is not Marker.OMITTED}
        func, places = self.func, [at for at in range(len(self.inputs)) if at not in values]
        if places == [*range(cut)]:
            return partial(func, **kwargs) if kwargs else func
        if places == [0]:
            return lambda given, rest=args[1:]: func(given, *rest, **kwargs)

        def call(*given: Any) -> Any:
            ours, named = args.copy(), kwargs.copy()
            for at, value in zip(places, given, strict=True):
                if at < cut:
                    ours[at] = value
                else:
                    named[self.keywords[at - cut]] = value
            return func(*ours, **named)

        return call


def within(part: Part | None, func: Callable[..., T], *args: Any) -> T:
    """Call a part's code, in a frame by which `part_at_work` knows it."""
    return func(*args)


def part_at_work(owner: object) -> Part | None:
    """Find the part of a pipeline whose code this thread is in, by its frames."""
    frame: FrameType | None = sys._getframe(1)
    while frame is not None:
        part = None
        if frame.f_globals is globals() and frame.f_code is within.__code__:
            part = frame.f_locals["part"]
        elif "__jupyflow_part_at__" in frame.f_globals:
            part = frame.f_globals["__jupyflow_part_at__"](frame.f_locals["parts"], frame.f_lineno)
        if part is not None and part.owner is owner:
            return part  # type: ignore[no-any-return]
        frame = frame.f_back
    return None
