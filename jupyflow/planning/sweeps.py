"""Sweeps: their entries, and how they multiply the rows of a node."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from jupyflow.data.annotations import bare
from jupyflow.data.column import UNKNOWN, Column, Indices
from jupyflow.data.errors import GraphError, MatchError
from jupyflow.data.header import respelt
from jupyflow.data.spelling import is_annotation, meaning
from jupyflow.graph.arguments import Param, Sweep, Wire, Wired, sweep
from jupyflow.graph.node import Node
from jupyflow.planning.joining import Comparison, check_size
from jupyflow.planning.layout import FAILED, PENDING, Layout, Undecided
from jupyflow.planning.scene import Scene
from jupyflow.planning.slots import Marker
from jupyflow.planning.sources import cells_of


@dataclass(frozen=True)
class Entries:
    """What a sweep tries: for each entry a label, and a value for each parameter."""

    key: str
    labels: Column
    values: Mapping[str, Sequence[Any]]
    plain: Mapping[str, Column]
    gap: int | None = None  # the state of the rows for further entries: FAILED or PENDING

    @staticmethod
    def awaited(swept: Sweep, parameter: str | None) -> "Entries":
        """Stand in for the entries that steps have yet to give."""
        return Entries(_key(swept, parameter), Column.of([]), {}, {}, PENDING)


def _key(swept: Sweep, parameter: str | None) -> str:
    return swept.name or parameter or "set"


def entries_of(scene: Scene, node: Node, swept: Sweep, parameter: str | None) -> Entries:
    """Work out a sweep over one parameter or, with none named, over sets of them."""
    key = _key(swept, parameter)
    if isinstance(swept.source, Param):
        given = scene.params[swept.source.name]
        swept = given if isinstance(given, Sweep) else sweep(given, sheet=swept.sheet)
    if isinstance(swept.source, Wired):
        return _entries_from_rows(scene, node, swept.source.wire, key, parameter)
    values, labels = list(swept.values), swept.labels
    if not all(map(is_annotation, values)):
        values = [scene.resolved(value) for value in values]
    if parameter is None:
        sets = values if swept.source is None else _sets_in_sheet(node, swept)
        return _sets(node, key, sets, labels)
    if swept.source is not None:
        values = [swept.source]  # a path, like any other value
    if labels is None and all(map(is_annotation, values)):
        labels = tuple(values)
    return Entries(key, _labels(node, key, labels, len(values)), {parameter: values}, {})


def _entries_from_rows(
    scene: Scene, node: Node, wire: Wire, key: str, parameter: str | None
) -> Entries:
    rows, loaded = scene.finished(wire)
    values = list(loaded)
    incomplete = bool((scene.layout(wire).state == FAILED).any())
    if incomplete and not values:
        raise Undecided
    if parameter is None:
        own = rows.columns[key].tolist() if key in rows.columns else None
        entries = _sets(
            node, key, _sets_in_rows(scene, node, rows, values), own and _if_distinct(own)
        )
    else:
        labels = _labels(node, key, _if_distinct(values), len(values))
        entries = Entries(key, labels, {parameter: values}, {})
    return replace(entries, gap=FAILED if incomplete else None)


def _if_distinct(values: list[Any]) -> list[Any] | None:
    """Give values back if they can label entries. Steps may well give one value twice."""
    usable = all(map(is_annotation, values))
    return values if usable and pd.Index(Column.of(values).ids()).is_unique else None


def _sets_in_sheet(node: Node, swept: Sweep) -> list[Any]:
    assert node.ports is not None
    names = [*node.ports.keywords, _key(swept, None)]
    cells = respelt(cells_of(swept.source, node.name, swept.sheet), names)
    lines = zip(*cells.values(), strict=True)
    return [dict(zip(cells, map(_truth, line), strict=True)) for line in lines]


def _truth(cell: Any) -> Any:
    """Read a sheet's cell as a parameter: FALSE is false, and an empty one keeps the default."""
    meant = meaning(cell) if isinstance(cell, str) else cell
    return np.nan if cell is None else meant if isinstance(meant, bool) else cell


def _labels(node: Node, key: str, labels: Sequence[Any] | None, count: int) -> Column:
    if labels is None:
        return Column.numbered(np.arange(count))
    column = Column.of(labels)
    for at in np.flatnonzero(pd.Index(column.ids()).duplicated())[:1]:
        raise MatchError(
            f"The sweep of {node.name!r} would make two rows with #{key}={column[at]}.\n"
            "Give each value once, or label them: jf.sweep({'a': ..., 'b': ...})"
        )
    return column


def _sets_in_rows(scene: Scene, node: Node, rows: Layout, values: list[Any]) -> list[Any]:
    """Make a set from each row of a table, of its dict value or else of its annotations."""
    assert node.ports is not None
    free = set(node.ports.keywords) - set(node.arguments)
    sets, swept = [], _swept_values(scene, rows)
    for row, value in enumerate(values):
        is_set = isinstance(value, Mapping) and (node.ports.takes_any_keyword or free & set(value))
        offered = value if is_set else rows.annotations.row(row) | swept[row]
        anything = is_set and node.ports.takes_any_keyword
        sets.append({name: v for name, v in offered.items() if name in free or anything})
        if not sets[-1]:
            raise MatchError(
                f"{node.name!r} sweeps over the row {rows.annotations.label(row)}, which names "
                f"none of its parameters ({', '.join(sorted(free))}).\n"
                "To sweep one parameter over the rows' values, give the sweep by name."
            )
    return sets


def _swept_values(scene: Scene, rows: Layout) -> list[dict[str, Any]]:
    """Give the parameters that sweeps gave each row. Its annotations may be only their labels."""
    found: list[dict[str, Any]] = [{} for _ in range(len(rows))]
    for key, swept in rows.sweeps.items():
        for entries in scene.entries.get(swept, {}).values():
            comparison = Comparison([rows.columns[key]], [entries.labels])
            pairs = comparison.pairs(np.arange(len(rows)), np.arange(len(entries.labels)), True)
            for row, entry in zip(*pairs, strict=True):
                found[row] |= {name: values[entry] for name, values in entries.values.items()}
    return found


def _sets(node: Node, key: str, sets: list[Any], labels: Any) -> Entries:
    assert node.ports is not None
    if not all(isinstance(line, Mapping) for line in sets):
        raise GraphError(
            f"{node.name!r} sweeps sets of parameters, so each entry must be a dict.\n"
            "To sweep one parameter, give the sweep by name."
        )
    sets = [{bare(name): value for name, value in line.items()} for line in sets]
    names = list(dict.fromkeys(name for line in sets for name in line))
    if key in names and key not in node.ports.keywords:
        names.remove(key)
        labels = [line.get(key) for line in sets]
    check_set(node, names)
    values: dict[str, list[Any]] = {}
    plain = {}
    for name in names:
        cells = [line.get(name, np.nan) for line in sets]
        values[name] = [Marker.OMITTED if _is_gap(cell) else cell for cell in cells]
        if all(is_annotation(cell) or _is_gap(cell) for cell in cells):
            plain[name] = Column.of(cells)
    return Entries(key, _labels(node, key, labels, len(sets)), values, plain)


def _is_gap(cell: Any) -> bool:
    return cell is pd.NA or (isinstance(cell, float) and np.isnan(cell))


def check_set(node: Node, names: Sequence[str]) -> None:
    assert node.ports is not None
    for name in names:
        if name in node.arguments:
            raise GraphError(f"{node.name!r} was given {name!r} twice, in a set and by itself.")
    node.ports.check(node.name, len(node.positional), names)


def _in_step(node: Node, layout: Layout, name: str, entries: Entries) -> Indices:
    """Give the number of the entry that each row has already."""
    column = layout.columns[name]
    rows, found = Comparison([column], [entries.labels]).pairs(
        np.flatnonzero(~column.unknown), np.arange(len(entries.labels)), one=True
    )
    numbers = np.full(len(layout), UNKNOWN)
    numbers[rows] = found
    for row in np.flatnonzero(layout.live & (numbers == UNKNOWN))[:1]:
        raise MatchError(
            f"{node.name!r} moves in step with the sweep #{name}, which this row has no value of:\n"
            f"  {layout.annotations.label(row, [name])}\n"
            "To try all values for every row, use a second sweep: jf.sweep(..., name=...)"
        )
    return numbers


def multiplied(
    node: Node, layout: Layout, swept: Sweep, entries: Entries
) -> tuple[Layout, Indices | None, Indices]:
    """Give a row for each row and entry, with the row that it came from and the entry's number.

    Rows that have been through this very sweep keep the entry that they have.
    """
    for name, earlier in layout.sweeps.items():
        if earlier is swept:
            return layout, None, _in_step(node, layout, name, entries)
    if entries.key in layout.columns:
        what = "another sweep" if entries.key in layout.sweeps else "an annotation"
        raise MatchError(
            f"The sweep of {node.name!r} would add the key #{entries.key}, but its rows have "
            f"{what} of that name.\nGive the sweep its own: jf.sweep(..., name=...)"
        )
    tried = np.arange(len(entries.labels))
    tried = tried if entries.gap is None else np.append(tried, UNKNOWN)
    check_size(len(layout) * len(tried))
    rows, numbers = np.repeat(np.arange(len(layout)), len(tried)), np.tile(tried, len(layout))
    columns = {entries.key: entries.labels.spread(numbers)}
    for name, column in entries.plain.items():
        taken = name in layout.columns or name == entries.key
        columns[f"{entries.key}.{name}" if taken else name] = column.spread(numbers)
    layout = layout.take(rows).adding(columns, [entries.key])
    if entries.gap is not None:
        layout = layout.marking(numbers == UNKNOWN, entries.gap)
    return layout.but(sweeps={**layout.sweeps, entries.key: swept}), rows, numbers
