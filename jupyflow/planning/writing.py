"""The paths that `write` fills, and the checks that come before any is written."""

import functools
import os
import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import takewhile
from pathlib import Path

import numpy as np

from jupyflow.data.annotations import Annotations
from jupyflow.data.column import Mask
from jupyflow.data.errors import MatchError
from jupyflow.graph.node import Node
from jupyflow.planning import actions
from jupyflow.planning.joining import combine, distinct
from jupyflow.planning.layout import MAY_GO, PENDING, Undecided, any_unknown
from jupyflow.planning.patterns import check_pattern, fill_paths
from jupyflow.planning.scene import Scene
from jupyflow.planning.steps import Operation, Planned, same_rows
from jupyflow.planning.streaming import operation_for, own_piping


def plan_write(scene: Scene, node: Node) -> Planned:
    (wire,), settings = node.args, scene.settings(node)
    scene.written[node.id] = None
    earlier = dict(takewhile(lambda entry: entry[0] != node.id, scene.written.items()))
    scene.premises.append(lambda: all(scene.written[id_] is was for id_, was in earlier.items()))
    layout = scene.layout(wire)
    pattern = settings["pattern"]
    fields = {name: scene.column(node, layout, name) for name in check_pattern(pattern, True)}
    unknown = (layout.state == PENDING) | (
        layout.live & any_unknown([*fields.values()], len(layout))
    )
    if unknown.any():
        waiting = layout.but(state=np.maximum(layout.state, PENDING))
        return Planned(waiting, lambda mask: [(wire, mask | unknown)])

    rows = np.flatnonzero(layout.live)
    annotations = layout.annotations.adding(fields).take(rows)
    firsts, places = distinct(
        *combine([column.codes[rows] for column in fields.values()], len(rows))
    )
    targets = scene.once(node, "targets", lambda: _Targets(scene))
    slots = np.full(len(layout), -1)
    slots[rows] = scene.constants(
        (node.id, "paths"),
        annotations.hashes(fields)[firsts],
        lambda new: fill_paths(pattern, settings["root"], annotations.take(firsts[new])),
    )[places]
    unsure = layout.doubt[rows] & MAY_GO != 0
    written = Written(node.name, annotations, scene.slots.values[slots[rows]], unsure)
    targets.check(written, [*filter(None, earlier.values())])
    scene.written[node.id] = written
    fixed = {"writer": settings["writer"]}
    is_ours = str(getattr(fixed["writer"], "__module__", "")).startswith("jupyflow.")
    piping = own_piping(scene, node, form="as is" if is_ours else "bare")
    operation = operation_for(
        scene,
        node,
        "write",
        lambda: Operation(node, "call", actions.write, (), fixed, piping=piping),
    )
    layout, steps = scene.steps(operation, layout, [layout.slots, slots])
    return Planned(layout, same_rows(wire), [steps])


@dataclass(frozen=True)
class Written:
    node: str
    rows: Annotations
    paths: Sequence[Path] | np.ndarray
    unsure: Mask  # the rows that a filter may yet remove


class _Targets:
    """Checks one node's paths against each other, against other nodes' and against the sources."""

    def __init__(self, scene: Scene) -> None:
        self.scene = scene
        self.folder: Callable[[str], str] = functools.cache(os.path.realpath)
        self.place: Callable[[Path], str] = functools.cache(self._place)
        self.passed: set[Path] = set()
        self.sources: dict[tuple[int, int], str] = {}
        self.listed = 0

    def _place(self, path: Path) -> str:
        folder, name = os.path.split(path)
        place = os.path.join(self.folder(folder), name)
        return place.casefold() if sys.platform in ("win32", "darwin") else place

    def check(self, ours: Written, earlier: Sequence[Written]) -> None:
        taken: dict[str, tuple[Written, int]] = {}
        for written in (*earlier, ours):
            for row, place in enumerate(map(self.place, written.paths)):
                other, first = taken.setdefault(place, (written, row))
                if other is not written or first != row:
                    self._refuse_if_sure(other.unsure[first] or written.unsure[row])
                    raise MatchError(
                        f"Two rows would be written to {written.paths[row]}:\n"
                        f"  {other.rows.label(first)}  (in {other.node!r})\n"
                        f"  {written.rows.label(row)}  (in {written.node!r})\n"
                        "Nothing was written there. Put the keys that differ in the pattern."
                    )
        for row, path in enumerate(ours.paths):
            if path not in self.passed:
                if (source := self._source_at(path)) is not None:
                    self._refuse_if_sure(ours.unsure[row])
                    raise MatchError(
                        f"{ours.node!r} would overwrite {path}, which {source!r} reads.\n"
                        f"  {ours.rows.label(row)}\n"
                        "Nothing was written there. Write to another folder or name."
                    )
                self.passed.add(path)

    def _refuse_if_sure(self, unsure: bool) -> None:
        if unsure and not self.scene.final:
            raise Undecided

    def _source_at(self, path: Path) -> str | None:
        """Find the node that reads this very file, under whatever name."""
        if (identity := _identity(path)) is None:
            return None
        for name, paths in self.scene.sources[self.listed :]:
            self.sources.update((found, name) for found in map(_identity, paths) if found)
        self.listed = len(self.scene.sources)
        return self.sources.get(identity)


def _identity(path: Path) -> tuple[int, int] | None:
    try:
        status = os.stat(path)
    except (OSError, ValueError):  # a text that is no path may hold a null
        return None
    return status.st_dev, status.st_ino
