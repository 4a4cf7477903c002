"""A workflow as a script and as a `.jflow` file, and back."""

import collections
import os
import warnings
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from jupyflow.api import building, cells
from jupyflow.api.table import Table
from jupyflow.api.workflow import Workflow
from jupyflow.data.errors import InputError, NoFilesError, suggestion
from jupyflow.formats.atomic import replacing
from jupyflow.formats.jflow import text as json_text
from jupyflow.formats.jflow import writing
from jupyflow.formats.jflow.paths import moved, named_from
from jupyflow.formats.python import sources
from jupyflow.formats.python.dormant import Dormant
from jupyflow.formats.python.program import script
from jupyflow.graph.arguments import Param
from jupyflow.graph.graph import Graph
from jupyflow.graph.homes import deferred_in, homes_of
from jupyflow.graph.substitution import Substitution

AnyPath = str | os.PathLike[str]
SUFFIX = ".jflow"
KEPT = object()  # as `results`: those that the workflow was loaded with, even if it has changed

_scripts: collections.deque[str] = collections.deque(maxlen=4)  # which `exec` may be given
sources.keepers += [cells.cell_texts, _scripts.copy]


def to_code(flow: Workflow) -> str:
    """Give a script that builds the workflow again, as `flow`, from the working folder."""
    code, lacking = script(flow.name, flow.cache, moved(flow.graph, Path.cwd(), Path.cwd()))
    homes = homes_of(flow.graph, flow.graph.nodes.values())
    away = [f"a working folder: {home}" for folder, home in homes.items() if folder != Path.cwd()]
    _warn("The script", [*lacking, *away], 4)
    _scripts.append(code)
    return code


def save(
    flow: Workflow, path: AnyPath, results: Any = False, params: Mapping[str, Any] | None = None
) -> Path:
    """Write a workflow file, whole or not at all. See `Workflow.save`."""
    target = Path(os.path.expanduser(path))
    if target.name in ("", "..") or os.fspath(path).endswith(("/", os.sep)):
        raise InputError(f"{path} is a folder. Name the file too, as in {target / 'plate.jflow'}.")
    target = target if target.suffix else target.with_suffix(SUFFIX)
    if target.suffix.lower() != SUFFIX:
        raise InputError(
            f"A workflow is saved as {SUFFIX}, not as {target.suffix}.\n"
            "For a script, write flow.to_code() to a file. For a table: out.run().save(path)"
        )
    target = target.resolve()
    write(target, to_text(flow, target, results, params))
    return target


def write(path: Path, text: str) -> None:
    with replacing(path) as hidden, hidden.open("wb") as file:
        file.write(text.encode())
        file.flush()
        os.fsync(file.fileno())


def to_text(
    flow: Workflow,
    path: AnyPath,
    results: Any = False,
    params: Mapping[str, Any] | None = None,
    rebase: bool = True,
) -> str:
    """Give what `save` would write. Without `rebase`, paths start at the working folder."""
    from jupyflow.formats.jflow.results import TOO_LARGE

    path = Path(path).resolve()
    if params and not results:
        raise InputError(
            "params= is for the run whose results are saved, so it needs results=True."
        )
    document, lacking = _document(flow, path.parent if rebase else Path.cwd())
    if stored := results and _results(flow, path, results, params, writing.digest(document)):
        document["results"] = stored
    text = json_text.dumped(document)
    json_text.check_size(path, len(text.encode()), TOO_LARGE * bool(results))
    _warn(path.name, lacking, 5)
    return text


def _document(flow: Workflow, folder: Path) -> tuple[dict[str, Any], list[str]]:
    cache = named_from(folder, flow.cache) if isinstance(flow.cache, Path) else flow.cache
    return writing.document(flow.name, cache, moved(flow.graph, Path.cwd(), folder), folder)


def _results(
    flow: Workflow, path: Path, outs: Any, params: Any, digest: str
) -> dict[str, Any] | None:
    """Take over the results that an unchanged workflow was loaded with, or else run it."""
    from jupyflow.api.saved_results import SavedResults, run_for_saving

    had = flow.graph.origin
    if isinstance(had, SavedResults) and had.file.results and (outs is KEPT or outs is True):
        is_current = not params and had.made_by(_document(flow, had.folder)[0])
        if is_current or outs is KEPT:
            return had.moved(path.parent, digest if is_current else None)
    if outs is KEPT:
        return None
    chosen = [] if outs is True else list(outs) if isinstance(outs, list | tuple) else [outs]
    return run_for_saving(flow, chosen, params, path, digest)


def _warn(what: str, lacking: list[str], level: int) -> None:
    if lacking:
        lines = "".join(f"\n- {each}" for each in lacking[:20])
        more = f"\n- and {len(lacking) - 20:,} more" * (len(lacking) > 20)
        warnings.warn(f"{what} could not bring:{lines}{more}", stacklevel=level)


def load(path: AnyPath, trust: bool = False) -> Workflow:
    """Open a `.jflow` file, or a diagram of the Workflow Designer. No code in it runs.

    Its functions are loaded when the workflow is run or planned.

    Parameters
    ----------
    trust
        Whether saved results may be read that only pickle could store. That can run any code.

    Examples
    --------
    >>> import jupyflow as jf
    >>> flow = jf.Workflow("powers")
    >>> powers = flow.values([2, 3]).then(pow, exp=flow.param("power", 2))
    >>> opened = jf.load(flow.save(getfixture("tmp_path") / "powers.jflow", results=True))
    >>> opened.results["pow"].values, opened["pow"].run(params={"power": 3}).values
    ([4, 9], [8, 27])
    """
    source = Path(os.path.expanduser(path))
    if not source.suffix and not source.is_file() and source.name:
        source = source.with_suffix(SUFFIX) if source.with_suffix(SUFFIX).exists() else source
    if not source.is_file():
        others = os.listdir(source.parent) if source.parent.is_dir() else []
        what = f"{source} is not a file." if source.exists() else f"There is no file {source}."
        raise NoFilesError(what + suggestion(source.name, [n for n in others if n != source.name]))
    json_text.check_size(source, source.stat().st_size)
    if source.suffix.lower() != SUFFIX:
        from jupyflow.designer import import_designer, is_designer_file

        if is_designer_file(source):
            return import_designer(source)
    return from_text(source.read_bytes(), source, trust)


def from_text(
    text: str | bytes, path: AnyPath, trust: bool = False, rebase: bool = True
) -> Workflow:
    """Open the text of a file at a path. Without `rebase`, paths start at the working folder."""
    from jupyflow.api.saved_results import SavedResults
    from jupyflow.formats.jflow import reading

    shown, path = Path(path), Path(path).resolve()
    document = json_text.parsed(text, shown)
    file = reading.validated(document, shown)
    folder = path.parent if rebase else Path.cwd()
    home = Path(os.path.normpath(folder / file.folder))
    graph = moved(reading.graph_of(file, shown, home, building.settled), folder, Path.cwd())
    cache = file.cache if isinstance(file.cache, bool) else folder / os.path.expanduser(file.cache)
    flow = Workflow(file.name, cache)
    _fill(flow.graph, graph)
    flow.graph.folder = Path.cwd()
    flow.graph.origin = SavedResults(path, folder, file, trust, writing.digest(document))
    return flow


def _fill(graph: Graph, source: Graph) -> None:
    own = Substitution(graph, (Param,), lambda param: Param(param.name, graph))
    with graph.step(undoable=False):
        for name, default in source.params.items():
            graph.set_param(name, own.value(default))
        for node in source.nodes.values():
            graph.put(own.node(node), check=False)
        for name, wire in source.outputs.items():
            graph.write("outputs", name, wire)
        graph.move(source.positions)
        for note in source.notes.values():
            graph.put_note(note)


def results_of(flow: Workflow) -> Mapping[str, Table]:
    """Give the tables that a workflow was loaded with."""
    found: Mapping[str, Table] | None = flow.graph.origin
    return {} if found is None else found


def is_dormant(flow: Workflow) -> bool:
    """Tell whether running or planning a workflow would run code from a file for the first time."""
    found = deferred_in(flow.graph, flow.graph.nodes.values())
    return any(isinstance(each, Dormant) and not each.is_loaded for each in found)
