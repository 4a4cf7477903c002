"""Making a node's relative paths start at the folder of the file that it came from."""

import os
from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import partial
from pathlib import Path, PurePath
from typing import Any

from jupyflow.graph.arguments import Param, Sweep, replacing
from jupyflow.graph.node import Node
from jupyflow.graph.verbs import SHEET_SETTINGS

_PATHS = (str, os.PathLike)


def anchored(
    typed: Node,
    node: Node,
    folder_of: Callable[[Any], Path | None],
    params: Mapping[str, Any],
    sweeps: dict[Sweep, Sweep],
) -> Node:
    """Give a node whose paths are absolute.

    `typed` is the node before a box's arguments were put in. `folder_of` tells, for an argument
    of that, where its paths start. `sweeps` keeps the copies that nodes share.
    """

    def plain(value: Any) -> Any:
        return params[value.name] if isinstance(value, Param) else value

    def path(before: Any, value: Any, kinds: Any = _PATHS) -> Any:
        folder, given = folder_of(before), plain(value)
        if folder is None or not isinstance(given, kinds):
            return value
        return folder / os.path.expanduser(given)

    def argument(before: Any, value: Any) -> Any:
        if not isinstance(value, Sweep):
            return replacing(value, lambda one: path(before, one, Path), (PurePath, Param))
        if value not in sweeps:
            sweeps[value] = replace(
                value,
                source=path(getattr(before, "source", before), value.source),
                values=tuple(argument(before, one) for one in value.values),
            )
        return sweeps[value]

    args, kwargs = node.args, dict(node.kwargs)
    if node.verb == "call":
        args = tuple(map(argument, typed.args, args))
        kwargs = {name: argument(typed.kwargs[name], value) for name, value in kwargs.items()}
    elif "root" in kwargs and plain(kwargs["root"]) is None:
        kwargs["root"] = folder_of(typed.kwargs["pattern"])
    elif setting := ("root" if "root" in kwargs else SHEET_SETTINGS.get(node.verb)):
        kwargs[setting] = path(typed.kwargs[setting], kwargs[setting])
    if node.options.depends_on:
        pairs = zip(typed.options.depends_on, node.options.depends_on, strict=True)
        paths = tuple(
            replacing(
                value if folder_of(before) is None else plain(value), partial(path, before), _PATHS
            )
            for before, value in pairs
        )
        node = replace(node, options=replace(node.options, depends_on=paths))
    return replace(node, args=args, kwargs=kwargs)
