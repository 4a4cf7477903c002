"""A run's streams from outside: finding an output's, and checking what `set` is given."""

from collections.abc import Mapping
from typing import Annotated, Any, Literal, get_args, get_origin

from jupyflow.data.copying import private
from jupyflow.data.errors import GraphError, listing, suggestion
from jupyflow.engine.execution import Execution
from jupyflow.graph.arguments import Expr, Param, Sweep, Wire, Wired
from jupyflow.graph.graph import Graph
from jupyflow.graph.node import Node
from jupyflow.graph.streaming import is_device
from jupyflow.streams.meters import Gauge, Meter, Tap


class Streams:
    def __init__(self, graph: Graph | None, execution: Execution | None) -> None:
        self._graph, self._execution = graph, execution
        self._meters: dict[Wire, Meter] = execution.control.meters if execution else {}
        self._gauges: dict[str, Gauge] = {}

    @property
    def is_remnant(self) -> bool:
        return self._graph is None

    def remnant(self) -> "Streams":
        """Give what is left without the graph, whose parameters may be large."""
        left = Streams(None, None)
        left._gauges = self.gauges()
        return left

    def end(self) -> None:
        self._execution = None
        for meter in list(self._meters.values()):
            meter.ended = True

    def gauges(self) -> dict[str, Gauge]:
        if (graph := self._graph) is None:
            return self._gauges
        return {graph.name_of(wire): meter.gauge() for wire, meter in list(self._meters.items())}

    def _wire(self, out: Any) -> Wire:
        if self._graph is None:
            raise GraphError("Only a run that `start` gave can be watched or set.")
        if isinstance(out, str):
            names = {self._graph.name_of(wire): wire for wire in list(self._meters)}
            return names.get(out) or Wire(self._graph[out].id)
        if not isinstance(out, Wired):
            raise GraphError(f"Give an output or a node's name, not a {type(out).__name__}.")
        wire = self._graph.locate(out.wire)
        nodes = self._execution.nodes if self._execution else self._graph.nodes.values()
        if not any(node.id == wire.node for node in nodes):
            raise GraphError(f"{out.graph.name_of(out.wire)!r} is no part of this run.")
        return wire

    def tap(self, out: Any, keep: int) -> Tap:
        wire = self._wire(out)
        assert self._graph is not None
        if (execution := self._execution) is not None and wire not in execution.streaming.wires:
            above = self._graph.upstream([wire.node])
            # A plain function may yet turn out to give a generator.
            if wire.node in execution.streaming.kinds or not any(node.ports for node in above):
                streams = sorted(map(self._graph.name_of, execution.streaming.wires))
                raise GraphError(
                    f"{self._graph.name_of(wire)!r} is not a stream.\n"
                    f"This run's streams are: {listing(streams)}"
                )
        meter = execution.control.meter(wire) if execution else self._meters.get(wire, Meter())
        made = meter.tap(keep)
        meter.ended = self._execution is None
        if execution is not None:
            execution.control.alert()
        return made

    def set(self, out: Any, parameters: Mapping[str, Any]) -> None:
        wire = self._wire(out)
        assert self._graph is not None
        node, execution = self._graph.nodes[wire.node], self._execution
        if execution is None:
            raise GraphError(f"The run has ended. To change {node.name!r} for the next: .set(...)")
        if node.ports is None or execution.streaming.kinds.get(node.id) not in ("block", "each"):
            raise GraphError(
                f"{node.name!r} is neither a generator nor a function called for each item of a "
                "stream, so it cannot be changed while it runs."
            )
        streaming = execution.streaming
        if streaming.kinds[node.id] == "block" and not (streaming.read_by(node) or is_device(node)):
            raise GraphError(
                f"{node.name!r} is a source, which would begin anew and give its first items twice."
                "\nStop the run and start another. If it reads a device: @jf.node(live=True)"
            )
        for name, value in parameters.items():
            _check(node, name, value)
        execution.control.set(node.id, {name: private(v) for name, v in parameters.items()})
        execution.wake()


def _check(node: Node, name: str, value: Any) -> None:
    assert node.ports is not None
    known = [*dict.fromkeys([*node.arguments, *node.ports.keywords])]
    if name not in known and not node.ports.takes_any_keyword:
        raise GraphError(
            f"{node.name!r} has no parameter {name!r}.{suggestion(name, known)}\n"
            f"It takes: {listing(known, 30)}"
        )
    in_sets = any(name in line for swept in node.sets for line in swept.values)
    if in_sets or isinstance(node.arguments.get(name), Wire | Sweep):
        raise GraphError(f"{name!r} of {node.name!r} is wired or swept, so it cannot be set now.")
    if isinstance(value, Wired | Sweep | Expr | Param):
        raise GraphError(f"A running block takes only a plain value for {name!r}.")
    # A value that its block refuses would end the run, and with it a recording.
    taken = node.ports.type_taken(name)
    if {Annotated, Literal} & set(map(get_origin, (taken, *get_args(taken)))):
        _check_limits(node, name, value)


def _check_limits(node: Node, name: str, value: Any) -> None:
    import pydantic

    assert node.ports is not None
    config = pydantic.ConfigDict(arbitrary_types_allowed=True)
    try:
        pydantic.TypeAdapter(node.ports.type_taken(name), config=config).validate_python(value)
    except pydantic.ValidationError as error:
        cause = error.errors()[0]["msg"].replace("Input", "it")
        raise GraphError(f"{node.name!r} cannot take {name}={value!r}: {cause}.") from None
