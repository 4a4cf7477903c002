"""`--out`: where each table goes, and the checks that come before the run."""

import contextlib
import os
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path
from urllib.parse import quote

from jupyflow.api.table import Table, load_table
from jupyflow.data.errors import InputError, JupyflowError, listing
from jupyflow.engine.execution import Request
from jupyflow.formats.jflow.provenance import files_named
from jupyflow.formats.result_folders import INDEX
from jupyflow.formats.results import OTHER_FILES
from jupyflow.formats.sheets import SHEET_SUFFIXES
from jupyflow.graph.arguments import replacing
from jupyflow.graph.graph import Graph
from jupyflow.graph.reach import reach
from jupyflow.planning.escaping import portable


class Destinations:
    """Each table's path: `--out`, or for one of several, `out-node.csv` or `out/node`."""

    def __init__(self, out: str, names: Sequence[str]) -> None:
        if not out:
            raise InputError("--out is empty.")
        path = Path(os.path.expanduser(out))
        if OTHER_FILES.fullmatch(path.suffix.lower()) and not path.is_dir():
            raise InputError(
                f"--out cannot be a {path.suffix} file.\n"
                f"It ends in one of {', '.join(SHEET_SUFFIXES)}, or else is a folder."
            )
        self._paths = {name: _for_node(path, name) if names[1:] else path for name in names}
        if len({str(each).casefold() for each in self._paths.values()}) < len(names):
            raise InputError(f"Of {listing(names)}, two differ only in case. Save them apart.")

    def check(self, file: Path, graph: Graph, request: Request) -> None:
        """Refuse a path that cannot be written, or that holds something that the workflow reads."""
        paths = [each for path in self._paths.values() for each in _variants(path)]
        for path in self._paths.values():
            _check_room(path)
        for node, written in _written(request):
            if os.path.realpath(written) in map(os.path.realpath, paths):
                raise InputError(
                    f"--out would overwrite {written}, which {node!r} writes.\n"
                    "Run it without --out, or choose another name."
                )
        taken = [path for path in paths if _replaced(path).exists()]
        for source in (file, *_inputs(graph, request)) if taken else ():
            for path in taken:
                if _is_lost(source, path):
                    what = "the workflow itself" if source is file else "which the workflow reads"
                    raise InputError(
                        f"--out would overwrite {source}, {what}.\nChoose another name or folder."
                    )
        for path in taken:
            if not _is_sheet(path):
                load_table(path)  # its index may be some other program's

    def save(self, name: str, table: Table, whole: bool) -> tuple[Path, str | None]:
        """Save a table, and give its path. If no sheet holds its values, also say why."""
        path = self._paths[name] if whole else _partial(self._paths[name])
        try:
            table.save(path)
        except InputError as error:
            if not _is_sheet(path):
                raise
            table.save(folder := _spare(path))
            return folder, str(error).splitlines()[0]
        return path, None


def _is_sheet(path: Path) -> bool:
    return path.suffix.lower() in SHEET_SUFFIXES


def _for_node(path: Path, name: str) -> Path:
    plain = "".join(c if c.isalnum() else quote(c, " ", errors="replace") for c in name)
    if _is_sheet(path):
        return path.with_stem(f"{path.stem}-{plain}")
    return path / portable(plain.replace(".", "-"), may_hide=False)


def _partial(path: Path) -> Path:
    if _is_sheet(path):
        return path.with_stem(f"{path.stem}.partial")
    named = path if path.name not in ("", "..") else path / "table"
    return named.with_name(f"{named.name}.partial")


def _spare(sheet: Path) -> Path:
    return sheet.with_suffix(".values")


def _variants(path: Path) -> list[Path]:
    both = [path, _partial(path)]
    return [*both, *map(_spare, both)] if _is_sheet(path) else both


def _replaced(path: Path) -> Path:
    return path if _is_sheet(path) else path / INDEX


def _check_room(path: Path) -> None:
    if path.exists() and path.is_dir() == _is_sheet(path):
        kinds = ("folder", "file") if path.is_dir() else ("file", "folder")
        raise InputError("--out: {} is a {}, so a {} cannot be saved there.".format(path, *kinds))
    if _replaced(path).exists() and not os.access(_replaced(path), os.W_OK):
        raise InputError(f"--out: {path} is read-only.")
    nearest = next(each for each in _replaced(path).absolute().parents if os.path.lexists(each))
    try:
        with tempfile.TemporaryDirectory(prefix=".", dir=nearest) as probe:
            Path(probe, _partial(path).name).touch()
    except OSError as error:
        raise InputError(f"--out: {path} cannot be made in {nearest}: {error.strerror}.") from None


def _is_lost(source: Path, path: Path) -> bool:
    """Tell whether saving at a path would replace a file or table, under whatever name."""
    try:
        if os.path.samefile(source, path):
            return True
        if _is_sheet(path):
            return False
        inside = source.resolve().relative_to(path.resolve())
        return inside.parts[0] == INDEX or inside.parts[0].startswith("values-")
    except (OSError, ValueError):
        return False


def _written(request: Request) -> Iterator[tuple[str, Path]]:
    """Give each `write` of a run with its path, which is a file's if it has no field."""
    params = {**request.graph.params, **request.params}
    for node in request.graph.upstream(wire.node for wire in request.targets):
        if node.verb == "write":
            given = (node.kwargs["root"], node.kwargs["pattern"])
            parts = (replacing(part, lambda param: params[param.name]) for part in given)
            yield node.name, Path(*(os.path.expanduser(part) for part in parts if part))


def _inputs(graph: Graph, request: Request) -> Iterator[Path]:
    """Give the files of this run, and those that other nodes or the params' defaults name."""
    nodes = request.graph.upstream(wire.node for wire in request.targets)
    params = {**request.graph.params, **request.params}
    yield from files_named(nodes, params)
    functions = [node.ports.func for node in nodes if node.ports]
    given = [value for n in nodes if n.verb != "write" for value in n.arguments.values()]
    yield from map(Path, reach(*functions, given, params).paths)
    tables: list[str | Path] = []
    for value in (*given, *params.values()):
        replacing(value, tables.append, (str, Path))
    yield from (Path(each) for each in tables if os.path.isfile(os.path.join(each, INDEX)))
    for node in graph.nodes.values():
        if request.params or node.name not in request.graph:
            with contextlib.suppress(JupyflowError, TypeError):  # it may be unfinished
                yield from files_named([node], graph.params)
