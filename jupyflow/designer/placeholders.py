"""A node that keeps the wires and values of a block with no counterpart, and refuses to run."""

from typing import Any

from jupyflow.api.output import Output
from jupyflow.designer.translation import Translation, free_name, identifier
from jupyflow.formats.python import restoring
from jupyflow.formats.python.dormant import Dormant
from jupyflow.formats.python.script import Script
from jupyflow.formats.python.signatures import dress


def add_placeholder(t: Translation, lacking: str) -> dict[str, Output]:
    """Add the node for the current block, and give its outputs by the Designer's names."""
    block = t.block
    arguments: dict[str, Any] = {}
    wired = [(port, out) for port in block.inputs for out in t.inputs(port)]
    for name, value in (*wired, *block.values.items()):
        arguments[free_name(identifier(name), arguments)] = value
    outputs: list[str] = []
    for port in block.outputs if len(block.outputs) > 1 else ():
        outputs.append(free_name(identifier(port), outputs))

    name = free_name(identifier(block.type), {*t.flow, "missing", "flow", "jf"})
    text = f"missing({lacking!r})"
    if outputs:
        text = f"jf.node(outputs={tuple(outputs)!r})({text})"
    source = f"import jupyflow as jf\nfrom {restoring.__name__} import missing\n{name} = {text}"
    func = Dormant(name, Script(f"{source}\n{name}.__name__ = {name!r}"))  # which names its node
    dress(func, {"name": name, "signature": f"({', '.join(arguments)})", "outputs": outputs})
    out = t.flow.add(func, **arguments)
    if not outputs:
        return dict.fromkeys(block.outputs, out)
    return {port: out[name] for port, name in zip(block.outputs, outputs, strict=True)}
