"""The nodes that rows come from: files, values and tables."""

import os
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from jupyflow.data.annotations import Annotations, bare, names_in
from jupyflow.data.column import Column
from jupyflow.data.errors import InputError, listing, suggestion
from jupyflow.data.header import respelt
from jupyflow.data.sheets import read_sheet
from jupyflow.graph.arguments import Sweep
from jupyflow.graph.node import Node
from jupyflow.planning.joining import as_rows
from jupyflow.planning.layout import Layout
from jupyflow.planning.listing import find_files
from jupyflow.planning.scene import Scene
from jupyflow.planning.steps import Planned, no_needs
from jupyflow.planning.uniqueness import unique

Cells = dict[str, Any]  # a list or Series for each header


def plan_source(scene: Scene, node: Node) -> Planned:
    def make() -> Layout:
        settings = scene.settings(node)
        if node.verb == "files":
            annotations, values = _files(node, **settings)
        elif node.verb == "values":
            annotations, values = _values(node.name, **settings)
        else:
            data, value = settings.pop("data"), settings["value"]
            # Only in a file does a header such as `Value` stand for the default.
            unasked = value == "value" and not isinstance(data, str | os.PathLike)
            named = names_in(settings["keys"]) + names_in(None if unasked else value)
            cells = respelt(cells_of(data, node.name, settings.pop("sheet")), named)
            annotations, values = table_rows(node.name, cells, **settings)
        kinds = tuple(
            kind for kind in set(map(type, values)) if issubclass(kind, str | os.PathLike)
        )
        if kinds:
            scene.sources.append((node.name, [v for v in values if isinstance(v, kinds)]))
        return Layout.of(annotations, scene.slots.constants(values))

    return Planned(scene.once(node, "rows", make), no_needs)


def files_read_by(scene: Scene, node: Node) -> list[Path]:
    """List the sheets and inputs that a node names, so that no `write` of the run replaces one."""
    named = [swept.source for swept in node.sets]
    if node.verb in ("table", "annotate"):
        named.append(node.kwargs["data" if node.verb == "table" else "table"])
    if node.verb == "call" and not node.inputs:
        for value in map(scene.resolved, node.arguments.values()):
            named += value.values if isinstance(value, Sweep) else [value]
    paths = [path for path in map(scene.resolved, named) if isinstance(path, str | os.PathLike)]
    return [Path(os.path.abspath(os.path.expanduser(path))) for path in paths]


def _files(node: Node, **settings: Any) -> tuple[Annotations, Sequence[Any]]:
    paths, annotations = find_files(**settings)
    advice = "Put a {field} in the pattern where the names differ, or leave files out with ignore=."
    _check_keys(annotations, node.name, lambda row: "/".join(paths[row].parts[-3:]), advice)
    return annotations, paths


def _values(node: str, items: Any, key: str) -> tuple[Annotations, Sequence[Any]]:
    key = bare(key)
    if isinstance(items, Mapping | pd.Series):
        labels, values = column_of(list(items.keys()), key, node), [v for _, v in items.items()]
        annotations = Annotations(len(values), {key: labels}, (key,))
        _check_keys(annotations, node)
        return annotations, values
    values = as_rows(items, repr(node))
    return Annotations(len(values), {key: Column.numbered(np.arange(len(values)))}, (key,)), values


def _check_keys(annotations: Annotations, node: str, origin: Any = None, advice: str = "") -> None:
    unique(Layout.of(annotations, np.arange(len(annotations))), node, origin, advice)


def column_of(values: Iterable[Any], name: str, node: str) -> Column:
    try:
        return Column.of(values)
    except TypeError as error:
        raise InputError(f"{node!r} cannot make {name!r} an annotation: {error}.") from None


def cells_of(data: Any, node: str, sheet: str | None = None) -> Cells:
    """Read a DataFrame, a list of dicts, a dict of lists or the path of a sheet, by column."""
    if isinstance(data, str | os.PathLike):
        pairs: Any = read_sheet(data, sheet).items()
    elif isinstance(data, pd.DataFrame):
        named = [name for name in data.index.names if name is not None and name not in data]
        pairs = (data.reset_index(level=named) if named else data).items()
    elif isinstance(data, list | tuple) and all(isinstance(line, Mapping) for line in data):
        headers = dict.fromkeys(header for line in data for header in line)
        pairs = [(header, [line.get(header) for line in data]) for header in headers]
    elif isinstance(data, Mapping) and _are_columns(list(data.values())):
        pairs = [(header, list(cells)) for header, cells in data.items()]
    else:
        raise InputError(
            f"{node!r} takes a DataFrame, a list of dicts or the path of a sheet, "
            f"not this {type(data).__name__}."
        )
    cells: Cells = {}
    for header, column in pairs:
        if {bare(header), f"#{bare(header)}"} & cells.keys():
            raise InputError(f"The table of {node!r} has two columns named {bare(header)!r}.")
        cells[str(header)] = column
    return cells


def _are_columns(values: list[Any]) -> bool:
    sequences = (list, tuple, range, np.ndarray, pd.Series)
    return all(isinstance(v, sequences) for v in values) and len(set(map(len, values))) == 1


def length_of(cells: Cells) -> int:
    return len(next(iter(cells.values()), ()))


def table_rows(
    node: str, cells: Cells, keys: Any, value: str | None
) -> tuple[Annotations, Sequence[Any]]:
    """Make the rows of `flow.table`."""
    length = length_of(cells)
    marked = tuple(bare(header) for header in cells if header.startswith("#"))
    key_names = marked if keys is None else names_in(keys)
    cells = {bare(header): column for header, column in cells.items()}
    if not cells:
        cells = {name: [] for name in key_names}
    value = None if value is None else bare(value)
    for name in (*key_names, *([] if value in (None, "value") else [str(value)])):
        if name not in cells:
            raise InputError(
                f"The table of {node!r} has no column {name!r}.{suggestion(name, list(cells))}\n"
                f"Its columns are: {listing(cells, 30)}"
            )
    columns = {}
    for name, column in cells.items():
        if name != value or name in key_names:
            try:
                columns[name] = column_of(column, name, node)
            except InputError:
                if value in cells or name in key_names:  # else it is still there, in the dict
                    raise
    if value in cells:
        values = _listed(cells[str(value)])
    else:
        listed = [columns[n].tolist() if n in columns else _listed(c) for n, c in cells.items()]
        values = [dict(zip(cells, line, strict=True)) for line in zip(*listed, strict=True)]
    if keys is None and not marked:
        key_names = ("index",)
        columns.setdefault("index", Column.numbered(np.arange(length)))
    annotations = Annotations(length, columns, key_names)
    _check_keys(annotations, node, advice="Name the columns that identify a row: keys=[...]")
    return annotations, values


def _listed(column: Any) -> list[Any]:
    return column.tolist() if isinstance(column, pd.Series) else column
