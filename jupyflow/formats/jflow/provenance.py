"""What went into a run besides its workflow: params, packages and input files."""

import contextlib
import datetime
import os
import platform
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from jupyflow.cache.versions import version_of
from jupyflow.formats.jflow.paths import Role, each_path, is_path, named_from, with_paths
from jupyflow.formats.python.values import value_text
from jupyflow.graph.arguments import Param, Sweep, replacing
from jupyflow.graph.node import Node
from jupyflow.graph.reach import reach
from jupyflow.planning.listing import find_files


def provenance(nodes: Sequence[Node], params: Mapping[str, Any], folder: Path) -> dict[str, Any]:
    """Describe a run of the nodes of a flat graph. Files in `folder` are named from there."""
    given = [value for node in nodes for value in (*node.args, *node.kwargs.values())]
    found = reach(*(node.ports.func for node in nodes if node.ports), given, dict(params))
    packages = sorted({"jupyflow", "numpy", "pandas", *found.packages})
    named = (Path(path).absolute() for path in found.paths if os.path.isfile(path))
    inputs = dict.fromkeys([*files_named(nodes, dict(params)), *named])
    return {
        "saved": _time(datetime.datetime.now().timestamp()),
        "params": {name: value_text(value) for name, value in params.items()},
        "python": platform.python_version(),
        "packages": {package: version_of(package) for package in packages},
        "inputs": [entry for path in inputs for entry in _entry(path, folder)],
    }


def _time(seconds: float) -> str:
    return datetime.datetime.fromtimestamp(seconds, datetime.UTC).isoformat(timespec="seconds")


def _entry(path: Path, folder: Path) -> Iterator[dict[str, Any]]:
    with contextlib.suppress(OSError):
        status = path.stat()
        name = named_from(folder, path)
        yield {"path": name, "size": status.st_size, "modified": _time(status.st_mtime)}


def files_named(nodes: Sequence[Node], params: dict[str, Any]) -> list[Path]:
    """List the existing files that the nodes of a flat graph find or are given."""
    found: list[Path] = []

    def note(value: Any, role: Role) -> Any:
        def one(part: Any) -> None:
            if isinstance(part, Param):
                note(params[part.name], role)
            elif isinstance(part, Sweep):
                note(part.source, "path")
                note(part.values, role)
            elif is_path(part, role, Path.cwd()) and os.path.isfile(os.path.expanduser(part)):
                found.append(Path(os.path.abspath(os.path.expanduser(part))))

        each_path(value, one)
        return value

    for node in nodes:
        if node.verb == "files":
            settings = {n: replacing(v, lambda p: params[p.name]) for n, v in node.kwargs.items()}
            found += find_files(**settings)[0]
        elif node.verb != "write":
            with_paths(node, params, note, {})
    return found
