"""A workflow in a function's place: a frozen copy of its graph, with a signature."""

import weakref
from dataclasses import replace
from inspect import Parameter, Signature
from keyword import iskeyword
from typing import Any, NoReturn

from jupyflow.data.errors import GraphError, listing
from jupyflow.graph.arguments import Param, Wire
from jupyflow.graph.declaration import Declaration
from jupyflow.graph.graph import Graph
from jupyflow.graph.node import Box
from jupyflow.graph.substitution import Substitution

MAX_DEPTH = 32
MAX_NODES = 100_000

_latest: "weakref.WeakKeyDictionary[Graph, weakref.ref[Subworkflow]]" = weakref.WeakKeyDictionary()


class Subworkflow(Box):
    """What a box holds. Later changes to the workflow that it was taken from do not reach it."""

    def __init__(self, name: str, graph: Graph, origin: Graph | None = None) -> None:
        self.name = self.__name__ = name
        self.graph = frozen(graph)
        self._origin, self._version = weakref.ref(origin or graph), graph.version
        self.inputs = self.graph.inputs()
        self.outputs = _outputs(name, self.graph)
        boxes = [node.inner for node in self.graph.nodes.values() if node.inner]
        self.depth: int = 1 + max((box.depth for box in boxes), default=0)
        self.size: int = len(self.graph.nodes) + sum(box.size for box in boxes)
        if self.depth > MAX_DEPTH or self.size > MAX_NODES:
            raise GraphError(
                f"{name!r} holds {self.size:,} nodes, in workflows nested {self.depth} deep. "
                f"The limits are {MAX_NODES:,} and {MAX_DEPTH}."
            )
        self.__signature__ = self._signature()
        self.__jupyflow_node__ = Declaration(outputs=tuple(self.outputs))
        self.__doc__ = f"The workflow {name!r}."

    @staticmethod
    def of(name: str, graph: Graph) -> "Subworkflow":
        """Freeze a graph. Boxes of a workflow that has not changed share one copy."""
        known = _latest[graph]() if graph in _latest else None
        if known is None or known.name != name or not known.is_current():
            known = Subworkflow(name, graph)
            _latest[graph] = weakref.ref(known)
        return known

    def origin(self) -> Graph | None:
        """Give the graph that it was taken from, while that exists."""
        return self._origin()

    def follow(self, graph: Graph) -> None:
        """Count as an older state of another graph."""
        self._origin, self._version = weakref.ref(graph), -1

    def thawed(self) -> Graph:
        """Give a copy of its graph that may be changed."""
        return frozen(self.graph)

    def is_current(self) -> bool:
        origin = self.origin()
        return origin is not None and origin.version == self._version and origin.acting is None

    def _signature(self) -> Signature:
        if both := [name for name in self.inputs if name in self.graph.params]:
            raise GraphError(f"{self.name!r} has both an input and a param named {both[0]!r}.")
        inputs = [Parameter(name, Parameter.POSITIONAL_OR_KEYWORD) for name in self.inputs]
        params = [
            Parameter(name, Parameter.KEYWORD_ONLY, default=default)
            for name, default in self.graph.params.items()
            if name.isidentifier() and not iskeyword(name)
        ]
        return Signature([*inputs, *params])

    def __call__(self, *args: Any, **kwargs: Any) -> NoReturn:
        raise GraphError(f"{self.name!r} is a workflow. To use it: out.then({self.name})")

    def __reduce__(self) -> tuple[Any, ...]:
        return Subworkflow, (self.name, self.graph)

    def __repr__(self) -> str:
        return f"<sub-workflow {self.name!r}>"


def frozen(graph: Graph) -> Graph:
    """Copy a graph, so that its params and sweeps refer to the copy alone."""
    copy = graph.snapshot()
    own = Substitution(copy, (Param,), lambda param: replace(param, graph=copy))
    copy.nodes = {id_: own.node(node) for id_, node in copy.nodes.items()}
    copy.params = {name: own.value(value) for name, value in copy.params.items()}
    return copy


def _outputs(name: str, graph: Graph) -> dict[str, Wire]:
    if graph.outputs:
        return dict(graph.outputs)
    ends = graph.ends()
    if len(ends) == 1:
        (end,) = ends
        return {wire.port or end.name: wire for wire in end.tables()}
    raise GraphError(
        f"The workflow {name!r} does not say what it gives. "
        f"Its end nodes are: {listing(node.name for node in ends)}\n"
        "To name its outputs: flow.output(mask=...)"
    )
