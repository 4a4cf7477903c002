"""A match that cannot be planned, since a step may yet add a column that it would compare.

Its rows are guessed: those of its first input, with the other keys unknown. Later selections work
on the guess, so only the rows that they leave have to run before the match is known.
"""

from collections.abc import Mapping

from jupyflow.data.column import UNKNOWN, Column, Mask
from jupyflow.graph.arguments import Wire
from jupyflow.graph.node import Node
from jupyflow.graph.tuning import Match
from jupyflow.planning.layout import MAY_GO, OPEN, PENDING, Layout, Undecided
from jupyflow.planning.scene import Scene
from jupyflow.planning.steps import Planned


def guessed_match(scene: Scene, node: Node) -> Planned | None:
    """Stand in for a node with several inputs, or give None if it can be planned."""
    wires = node.inputs
    inputs = {name: scene.layout(wire) for name, wire in wires.items()}
    if scene.final or not (awaited := _awaited(inputs, node.match)):
        return None
    (first, given), *others = inputs.items()
    if (first in awaited and _closed(given)) or not (given.state <= PENDING).any():
        raise Undecided
    scene.hoping = True  # so that no result keeps the guessed keys, even an empty one
    keys = [key for _, other in others for key in other.keys if key not in given.columns]
    layout = given.adding(dict.fromkeys(keys, Column.coded(UNKNOWN, len(given))), keys).waiting()
    layout = layout.but(doubt=layout.doubt | MAY_GO, groups=None, guessed=True)
    whole = {name: scene.whole(wires[name]) for name, _ in others}

    def needs(rows: Mask) -> list[tuple[Wire, Mask]]:
        return [whole.get(name, (wires[first], rows)) for name in awaited]

    return Planned(layout, needs, may_need=lambda rows: [(wires[first], rows), *whole.values()])


def _awaited(inputs: Mapping[str, Layout], match: Match) -> list[str]:
    """Name the inputs to which a step may yet add a column that would be compared.

    One finished row of the first input speaks for the others, where a row that lacks such a column
    while others have it would be an error anyway.
    """
    (first, given), *others = inputs.items()
    if match.on is None:
        keys = {key for _, other in others for key in other.keys if key not in other.sweeps}
        wanted = {first: keys}
    else:
        wanted = {name: set(match.on) for name in inputs}
    if match.unmatched == "error" and not match.optional and _closed(given):
        del wanted[first]
    return [
        name
        for name, columns in wanted.items()
        if not columns <= set(inputs[name].columns) and inputs[name].doubting(OPEN).any()
    ]


def _closed(layout: Layout) -> bool:
    """Tell whether some row that is sure to stay has all the annotations that it will get."""
    return bool((layout.sure & ~layout.doubting(OPEN)).any())
