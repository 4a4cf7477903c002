"""Steering the pipelines that one run has in one process."""

import atexit
import contextlib
import functools
import threading
import time
import weakref
from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any

from jupyflow.graph.arguments import Wire
from jupyflow.streams.meters import Meter

if TYPE_CHECKING:
    from jupyflow.streams.pipeline import Pipeline

_busy: "weakref.WeakSet[Control]" = weakref.WeakSet()


@dataclass(frozen=True)
class Orders:
    """All that a run has asked of its pipelines so far."""

    end: bool = False  # the sources
    abort: bool = False
    changes: Mapping[int, Mapping[str, Any]] = field(default_factory=dict)  # by node


class Control:
    def __init__(self) -> None:
        self.orders = Orders()
        self.meters: dict[Wire, Meter] = {}
        self.failures: Counter[int] = Counter()  # by node, in live pipelines that are under way
        self._pipelines: dict[Pipeline, bool] = {}  # whether each goes on after a stop
        self._changed = threading.Condition()

    def meter(self, wire: Wire) -> Meter:
        """Give a wire's one meter, which a task and a view may both be the first to ask for."""
        with self._changed:
            return self.meters.get(wire) or self.meters.setdefault(wire, Meter())

    def ask(self, **more: Any) -> None:
        with self._changed:
            self.tell(replace(self.orders, **more))

    def set(self, node: int, changes: Mapping[str, Any]) -> None:
        with self._changed:
            before = self.orders.changes
            self.ask(changes={**before, node: {**before.get(node, {}), **changes}})

    def tell(self, orders: Orders) -> None:
        with self._changed:
            self.orders = orders
            for pipeline in self._pipelines:
                self._apply(pipeline)

    def _apply(self, pipeline: "Pipeline") -> None:
        orders = self.orders
        for part in pipeline.parts:
            if part.piping is not None and part.piping.node in orders.changes:
                part.changes = orders.changes[part.piping.node]
        pipeline.alert()
        if orders.abort or (orders.end and not self._pipelines[pipeline]):
            pipeline.end(orders.abort)

    def alert(self) -> None:
        with self._changed:
            for pipeline in self._pipelines:
                pipeline.alert()

    @contextlib.contextmanager
    def steering(self, pipeline: "Pipeline", finishing: bool) -> Iterator[None]:
        with self._changed:
            _abort_all_at_exit()
            _busy.add(self)
            self._pipelines[pipeline] = finishing
            self._apply(pipeline)
        try:
            yield
        finally:
            with self._changed:
                del self._pipelines[pipeline]
                self._changed.notify_all()

    def settle(self, seconds: float) -> None:
        """Wait for the pipelines to close their generators."""
        with self._changed:
            self._changed.wait_for(lambda: not self._pipelines, seconds)


@functools.cache
def _abort_all_at_exit() -> None:
    """Let `finally` clauses run, and do so before any executor waits for its threads."""
    with contextlib.suppress(RuntimeError):  # Python is exiting already
        getattr(threading, "_register_atexit", atexit.register)(_abort_all)


def _abort_all() -> None:
    controls, deadline = list(_busy), time.monotonic() + 2
    for control in controls:
        control.ask(abort=True)
    for control in controls:
        control.settle(deadline - time.monotonic())
