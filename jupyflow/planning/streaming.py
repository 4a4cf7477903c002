"""The steps that read or give streams: blocks, their outputs, and the verbs that work on items."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any

from jupyflow.data.errors import GraphError
from jupyflow.graph.arguments import Wire
from jupyflow.graph.node import Node
from jupyflow.graph.streaming import Kind, is_device
from jupyflow.planning import actions, item_actions
from jupyflow.planning.annotating import with_step_notes
from jupyflow.planning.piping import Form, Piping
from jupyflow.planning.scene import Scene
from jupyflow.planning.selecting import count_of
from jupyflow.planning.steps import Operation, Planned, Role, same_rows

KEEP = 1000  # the last items of a live output
_LISTED, _SHOWN = "\0listed", "\0shown"


def piping_of(
    scene: Scene, node: Node, kind: Kind, streams: Mapping[int, Form], /, **more: Any
) -> Piping:
    """Describe one of a node's operations, with what holds for its whole pipeline."""
    live, apart, local = _traits(scene, node)
    if apart and local:
        raise GraphError(
            f"{apart!r} is to run in another process and {local!r} in the kernel, but streams join "
            "them into one task.\nRemove isolate=, timeout= or local= from one of them."
        )
    return Piping(kind, streams, live=live, isolated=bool(apart), **more)


def _traits(scene: Scene, node: Node) -> tuple[bool, str, str]:
    """Tell whether a node's pipeline is live, and name an isolated and a local node in it."""
    nodes = scene.streaming.pipeline(node)
    apart = (n.name for n in nodes if n.options.is_isolated)
    local = (n.name for n in nodes if n.options.local)
    return scene.once(
        nodes[0],
        ("pipeline", len(scene.generating)),
        lambda: (any(map(is_device, nodes)), next(apart, ""), next(local, "")),
    )


def own_piping(
    scene: Scene, node: Node, names: tuple[str, ...] = ("input0",), form: Form = "as is"
) -> Piping | None:
    """Describe a node's main operation, whose inputs have these names, if streams concern it."""
    if (kind := scene.streaming.kinds.get(node.id)) is None:
        return None
    read, drops = scene.streaming.read_by(node), node.options.overflow == "drop oldest"
    if node.ports is None:
        return piping_of(scene, node, kind, {0: form}, trusted=True, drops=drops)
    form = "as is" if kind == "each" else "bare"
    streams: dict[int, Form] = {
        at: "rows" if node.ports.takes_rows(name) else form
        for at, name in enumerate(names)
        if name in read
    }
    returns = len(node.ports.outputs) > len(node.ports.streams)
    more = {"names": names, "node": node.id, "returns": returns, "device": is_device(node)}
    return piping_of(scene, node, kind, streams, drops=drops, **more)


def operation_for(scene: Scene, node: Node, what: Any, make: Callable[[], Operation]) -> Operation:
    """Make an operation once, and again if the node turns out to read or give a stream."""
    if not scene.streaming.pipeline(node):
        return scene.once(node, what, make)
    streaming = scene.streaming.kinds.get(node.id), *scene.streaming.read_by(node)
    return scene.once(node, (what, *streaming, _traits(scene, node)), make)


def _one_to_one(
    scene: Scene,
    node: Node,
    wire: Wire,
    what: Any,
    role: Role,
    func: Callable[..., Any],
    fixed: Mapping[str, Any],
    piping: Piping | None,
) -> Planned:
    given = scene.layout(wire)
    operation = operation_for(
        scene, node, (what, func), lambda: Operation(node, role, func, (), fixed, piping=piping)
    )
    layout, steps = scene.steps(operation, given, [given.slots])
    if func is item_actions.returned and scene.annotates(node):
        layout = with_step_notes(scene, node, layout)
    return Planned(layout, same_rows(wire), [steps])


def plan_items(scene: Scene, node: Node) -> Planned:
    """Plan `filter`, `take` or `collect` on a stream."""
    (wire,), settings = node.args, scene.settings(node)
    piping = own_piping(scene, node, form="bare" if node.verb == "collect" else "as is")
    if piping is None:
        return _without_stream(scene, node, wire)
    func: Callable[..., Any] = item_actions.passing
    if node.verb == "take":
        func, settings = item_actions.first, {"n": count_of(node.name, settings["n"])}
    elif node.verb == "collect":
        func, settings = item_actions.collect, {"keep": node.options.keep}
        piping = replace(piping, keep=node.options.keep)
    return _one_to_one(scene, node, wire, "items", "call", func, settings, piping)


def _without_stream(scene: Scene, node: Node, wire: Wire) -> Planned:
    """Let the input's steps run, since one may yet give a generator, and then refuse."""
    fixed = {"verb": node.verb, "source": scene.graph.name_of(wire)}
    return _one_to_one(scene, node, wire, "items", "call", _refuse, fixed, None)


def _refuse(value: Any, verb: str, source: str) -> None:
    way = "For the first rows: .head(n)" if verb == "take" else "To make one row of many: .group()"
    raise TypeError(f"{verb} needs a stream, but {source!r} gave a {type(value).__name__}.\n{way}")


def plan_port(scene: Scene, node: Node, port: str) -> Planned:
    """Plan one of a node's named outputs, or the lists of the items that an output streams."""
    if port.endswith((_LISTED, _SHOWN)):
        return _plan_lists(scene, node, port)
    assert node.ports is not None
    whole, kind, streams = Wire(node.id), scene.streaming.kinds.get(node.id), node.ports.streams
    if node.options.bypass or (kind == "block" and streams == (port,)):
        return Planned(scene.layout(whole), same_rows(whole))
    func: Callable[..., Any] = actions.port
    fixed: dict[str, Any] = {"name": port, "outputs": node.ports.outputs}
    piping = None
    if kind == "each":
        piping = piping_of(scene, node, "each", {0: "as is"})
    elif kind == "block" and port in streams:
        func, fixed = item_actions.named, {"name": port, "streams": streams}
        piping = piping_of(scene, node, "block", {0: "as is"}, trusted=True)
    elif kind == "block":
        func, fixed["outputs"] = item_actions.returned, node.ports.outputs[len(streams) :]
        piping = piping_of(scene, node, "sink", {0: "bare"})
    return _one_to_one(scene, node, whole, ("port", port, kind), "relay", func, fixed, piping)


def listed(scene: Scene, wire: Wire, shown: bool = False) -> Wire:
    """Give the wire on which a stream is a list. One that is `shown` may be only its end."""
    if wire not in scene.streaming.wires:
        return wire
    cut = shown and _keep(scene, wire.node) is not None
    return Wire(wire.node, (wire.port or "") + (_SHOWN if cut else _LISTED))


def _keep(scene: Scene, id_: int) -> int | None:
    """Give a node's `keep`, or that of the nearest block before it."""
    node = scene.graph.nodes[id_]
    while node.options.keep is None and node.verb != "take":
        if not (read := scene.streaming.read_by(node)):
            break
        node = scene.graph.nodes[next(iter(read.values())).node]
    if node.options.keep is not None:
        return node.options.keep
    return KEEP if id_ in scene.streaming.endless else None


def _plan_lists(scene: Scene, node: Node, port: str) -> Planned:
    keep = _keep(scene, node.id) if port.endswith(_SHOWN) else None
    wire = Wire(node.id, port.partition("\0")[0] or None)
    piping = piping_of(scene, node, "sink", {0: "bare"}, keep=keep)
    return _one_to_one(
        scene, node, wire, port, "relay", item_actions.collect, {"keep": keep}, piping
    )


def with_values(scene: Scene, node: Node) -> Node:
    """Give `group` and `top` lists in place of streams. Refuse a stream where no list would do."""
    streams = [wire for wire in node.wires() if wire in scene.streaming.wires]
    if not streams or node.options.bypass:
        return node
    if node.verb in ("group", "top"):
        return replace(node, args=(listed(scene, streams[0]),))
    if node.verb == "concat" and 0 < len(streams) < len(node.args):
        what = "with ordinary rows"
    elif node.verb == "annotate" and "table" in scene.streaming.read_by(node):
        what = "as its table"
    elif len(streams) > len(scene.streaming.read_by(node)):
        what = "for a sweep"
    else:
        return node
    raise GraphError(
        f"{node.name!r} cannot take the stream {scene.graph.name_of(streams[-1])!r} {what}.\n"
        "Make a value of it first, with .collect(), or rows, with .split()."
    )
