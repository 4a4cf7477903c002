"""Building a workflow from a Designer file, block by block."""

import itertools
import warnings
from collections.abc import Mapping
from pathlib import Path

from jupyflow.api.output import Output
from jupyflow.api.workflow import Workflow
from jupyflow.data.errors import InputError, JupyflowError, listing, suggestion
from jupyflow.designer.counterparts import COUNTERPARTS
from jupyflow.designer.diagrams import read_blocks
from jupyflow.designer.placeholders import add_placeholder
from jupyflow.designer.remapping import File, Remapping
from jupyflow.designer.translation import NoCounterpart, Translation

_SCALE = 1.5  # the editor's boxes are larger than the Designer's
_BELOW = 140  # from each of a block's nodes to the next


def import_designer(path: File, paths: Mapping[str, File] | None = None) -> Workflow:
    """Turn a workflow of INCF's Workflow Designer into a `Workflow`, with its layout.

    A block with no counterpart becomes a placeholder, and a warning lists it. Nothing is run.

    Parameters
    ----------
    paths
        New places for the files that it names, by their whole path, their name or a leading
        folder. Each path is also a param, such as `eeg_file`.

    Examples
    --------
    >>> import json
    >>> block = {"id": 1, "module": "test.jar:test", "type": "CONSTANT", "values": {"Value": "7"}}
    >>> file = getfixture("tmp_path") / "seven.json"
    >>> _ = file.write_text(json.dumps({"blocks": [block], "edges": []}))
    >>> import_designer(file).run()["constant"].values
    [7]
    """
    file = Path(path).expanduser().absolute()
    blocks = read_blocks(file)
    remapping = Remapping(paths or {}, file.parent)
    t = Translation(Workflow(file.stem), remapping)
    graph, lacking = t.flow.graph, list[str]()
    with graph.step(undoable=False):
        for block in blocks:
            t.block, count = block, len(graph.nodes)
            if any(edge.block in t.per_file for edges in block.inputs.values() for edge in edges):
                t.per_file.add(block.id)
            try:
                outputs = _translated(t)
            except NoCounterpart as what:
                lacking.append(str(what))
                outputs = add_placeholder(t, f"a counterpart of the Designer's {what}")
            except JupyflowError as error:
                raise InputError(f"{file} cannot be imported, for {block}: {error}") from None
            t.made.update({(block.id, port): out for port, out in outputs.items()})
            if block.position is not None:
                x, y = (round(_SCALE * length) for length in block.position)
                added = itertools.islice(graph.nodes, count, None)
                graph.move({id: (x, y + _BELOW * n) for n, id in enumerate(added)})
    remapping.check_all_used(file)
    if lacking:
        warnings.warn(
            f"{file.name} has blocks with no counterpart, which became placeholders: "
            f"{listing(dict.fromkeys(lacking))}.",
            stacklevel=2,
        )
    return t.flow


def _translated(t: Translation) -> dict[str, Output]:
    block = t.block
    counterpart = COUNTERPARTS.get((block.library, block.type))
    if counterpart is None:
        raise NoCounterpart(f"{block.type} of {block.module}")
    outputs = [counterpart.output] if counterpart.output else []
    for kind, wired, known in (
        ("input", list(block.inputs), counterpart.inputs),
        ("output", block.outputs, outputs),
    ):
        if unknown := [port for port in wired if port not in known]:
            raise InputError(
                f"it has no {kind} {unknown[0]!r}.{suggestion(unknown[0], known)}\n"
                f"Its {kind}s are: {listing(known)}"
            )
    try:
        return dict.fromkeys(outputs, counterpart.build(t))
    except NoCounterpart as what:
        raise NoCounterpart(f"{block.type} with {what}") from None
