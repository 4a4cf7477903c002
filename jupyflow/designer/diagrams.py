"""Reading a file of the Workflow Designer: its blocks, their values and what is wired to them."""

import graphlib
import json
import os
import re
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from jupyflow.data.errors import InputError, NoFilesError, listing
from jupyflow.formats.python.preamble import in_order

LARGEST_FILE = 10**7  # bytes
MOST_BLOCKS = 2000


@dataclass(frozen=True)
class Edge:
    """What arrives at an input: a block's id and one of its outputs."""

    block: str
    port: str


@dataclass(frozen=True)
class Block:
    id: str
    module: str
    type: str
    position: tuple[float, float] | None
    values: dict[str, Any]
    inputs: dict[str, list[Edge]] = field(default_factory=dict)
    outputs: list[str] = field(default_factory=list)  # those that are wired

    @property
    def library(self) -> str:
        """The name of the block's jar, without its version."""
        return re.split(r"-[0-9]|\.jar|:", self.module)[0]

    def __str__(self) -> str:
        return f"block {self.id} ({self.type})"


def is_designer_file(path: str | os.PathLike[str]) -> bool:
    """Tell whether a file is JSON with blocks and edges, as the Workflow Designer saves it."""
    try:
        _document(Path(path).expanduser())
    except (InputError, OSError):
        return False
    return True


def read_blocks(path: Path) -> list[Block]:
    """Give the blocks, each after all that feed it."""
    document = _document(path)
    if len(document["blocks"]) > MOST_BLOCKS:
        raise InputError(f"{path} has more blocks than the limit of {MOST_BLOCKS:,}.")
    blocks: dict[str, Block] = {}
    for number, entry in enumerate(document["blocks"], 1):
        block = _block(entry, f"Entry {number} of the blocks in {path}")
        if blocks.setdefault(block.id, block) is not block:
            raise InputError(f"{path} has two blocks with the id {block.id}.")
    edges = [
        _edge(entry, blocks, f"Entry {number} of the edges in {path}")
        for number, entry in enumerate(document["edges"], 1)
    ]
    for _, edge, target, port in sorted(edges, key=lambda found: found[0]):
        target.inputs.setdefault(port, []).append(edge)
        if edge.port not in blocks[edge.block].outputs:
            blocks[edge.block].outputs.append(edge.port)
    return _in_order(blocks, path)


def _in_order(blocks: dict[str, Block], path: Path) -> list[Block]:
    """Follow each chain to its end before the next, as its code will read."""
    places = {id: place for place, id in enumerate(blocks)}
    feeding = {
        id: sorted({e.block for edges in b.inputs.values() for e in edges}, key=places.__getitem__)
        for id, b in blocks.items()
    }
    try:
        graphlib.TopologicalSorter(feeding).prepare()
    except graphlib.CycleError as error:
        circle = listing(blocks[id] for id in error.args[1][1:])
        raise InputError(f"{path} has blocks that are wired in a circle: {circle}.") from None
    ends = [id for id, block in blocks.items() if not block.outputs]
    return [blocks[id] for id in in_order(ends, feeding.__getitem__)]


def _document(path: Path) -> dict[str, list[Any]]:
    if not path.is_file():
        raise NoFilesError(f"There is no file {path} to import.")
    if path.stat().st_size > LARGEST_FILE:
        raise InputError(f"{path} is larger than the limit of 10 MB for a Designer workflow.")
    try:
        document = json.loads(path.read_bytes())
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path} is not JSON, as a Designer workflow is: {error}") from None
    if not isinstance(document, dict) or not all(
        isinstance(document.get(name), list) for name in ("blocks", "edges")
    ):
        raise InputError(f"{path} is no Designer workflow: it lacks the lists blocks and edges.")
    return document


def _part(entry: Any, name: str, kind: Any, place: str) -> Any:
    found = entry.get(name) if isinstance(entry, dict) else None
    if not isinstance(found, kind) or found in ("", []):
        raise InputError(f"{place} has no usable {name!r}: {entry!r:.200}")
    return found


def _block(entry: Any, place: str) -> Block:
    id = str(_part(entry, "id", int | str, place))
    x, y = entry.get("x"), entry.get("y")
    try:
        position = (float(x), float(y)) if abs(float(x)) + abs(float(y)) < 1e9 else None
    except (TypeError, ValueError, OverflowError):
        position = None
    values = _part(entry, "values", dict, place) if entry.get("values") else {}
    module, type = (_part(entry, name, str, place) for name in ("module", "type"))
    return Block(id, module, type, position, values)


def _edge(entry: Any, blocks: dict[str, Block], place: str) -> tuple[int, Edge, Block, str]:
    """Give an edge's place among those of its input, its source, and the block and input."""
    ends = []
    for side in "12":
        id = str(_part(entry, f"block{side}", int | str, place))
        if id not in blocks:
            raise InputError(f"{place} names the block {id}, which the file does not have.")
        ends.append((id, _part(entry, f"connector{side}", list, place)))
    # An edge that was dragged from an input to an output is saved that way round.
    if [str(direction).lower() for direction in ends[0][1][1:2]] == ["input"]:
        ends.reverse()
    (source, (output, *_)), (target, (port, *rest)) = ends
    index = rest[1] if len(rest) > 1 and isinstance(rest[1], int) else 0
    return index, Edge(source, str(output)), blocks[target], str(port)
