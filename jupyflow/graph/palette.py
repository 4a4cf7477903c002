"""The known nodes, by family: the library's, those of plug-ins, and the user's own."""

import functools
import importlib
import inspect
import os
import sys
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from types import ModuleType
from typing import TYPE_CHECKING, Any, Literal

from jupyflow.data.errors import UnknownNameError, suggestion
from jupyflow.graph.declaration import Declaration, declaration_of
from jupyflow.graph.node_files import load_nodes, loaded_file
from jupyflow.graph.origins import is_user_module

if TYPE_CHECKING:
    from importlib.metadata import EntryPoint

__all__ = ["Entry", "Palette", "Problem", "is_node_library", "load_nodes", "loaded_file", "palette"]

GROUP = "jupyflow.nodes"  # both the entry point and the library's package
_LIBRARY = ("common", "image", "table", "plates", "plot", "stream", "recordings", "eeg", "designer")

Origin = Literal["library", "plug-in", "file", "notebook"]


@dataclass(frozen=True)
class Entry:
    """A function that the palette offers, under the name by which its module has it."""

    module: str
    name: str
    family: str
    origin: Origin
    func: Callable[..., Any]

    @property
    def id(self) -> str:
        return f"{self.module}.{self.name}"

    @property
    def summary(self) -> str:
        return " ".join((inspect.getdoc(self.func) or "").partition("\n\n")[0].split())


@dataclass(frozen=True)
class Problem:
    """A plug-in or a module of the library that could not be loaded."""

    source: str
    message: str


@dataclass(frozen=True)
class Palette:
    """Entries in the order of their families. `palette[id]` gives one."""

    entries: Sequence[Entry]
    problems: Sequence[Problem]

    @property
    def families(self) -> dict[str, list[Entry]]:
        return _by_family(self.entries)

    def __iter__(self) -> Iterator[Entry]:
        return iter(self.entries)

    def __len__(self) -> int:
        return len(self.entries)

    def __getitem__(self, id: str) -> Entry:
        if (entry := self.get(id)) is None:
            near = suggestion(id, [entry.id for entry in self])
            raise UnknownNameError(f"The palette has no node {id!r}.{near}")
        return entry

    def get(self, id: str) -> Entry | None:
        return next((entry for entry in self if entry.id == id), None)

    def __repr__(self) -> str:
        lines = [f"{f}: {', '.join(e.name for e in found)}" for f, found in self.families.items()]
        return "\n".join([*lines, *(f"Not loaded: {p.source}: {p.message}" for p in self.problems)])


def palette() -> Palette:
    """List the functions that were declared with `@jf.node`, by family.

    They come from jupyflow's library, from packages with the entry point `jupyflow.nodes`, from
    files given to `load_nodes`, and from the notebook and the user's modules that it imported.
    Whatever fails to load is listed in `problems`.

    Examples
    --------
    >>> import jupyflow as jf
    >>> jf.palette()["jupyflow.nodes.common.constant"].family
    'common'
    """
    found: dict[int, Entry] = {}
    problems = []
    for source, load in _sources():
        try:
            for entry in load():
                found.setdefault(id(entry.func), entry)
        except (Exception, SystemExit) as error:
            problems.append(Problem(source, f"{type(error).__name__}: {error}"))
    families = _by_family(list(found.values())).values()
    return Palette(tuple(entry for family in families for entry in family), tuple(problems))


def is_node_library(module: str) -> bool:
    """Tell whether a module is part of the library or of an installed plug-in. Imports neither.

    >>> is_node_library("jupyflow.nodes.image"), is_node_library("antigravity")
    (True, False)
    """
    parts = module.split(".")
    if "__main__" in parts or not all(part.isidentifier() for part in parts):
        return False
    if f"{module}.".startswith(f"{GROUP}."):
        return True
    named = (point.value.partition(":")[0].partition("[")[0].strip() for point in _plug_ins())
    return any(f"{module}.".startswith(f"{name}.") for name in named)


def _by_family(entries: Sequence[Entry]) -> dict[str, list[Entry]]:
    families: dict[str, list[Entry]] = {}
    for entry in entries:
        families.setdefault(entry.family, []).append(entry)
    return families


def _sources() -> Iterator[tuple[str, Callable[[], list[Entry]]]]:
    for name in _LIBRARY:
        yield f"{GROUP}.{name}", functools.partial(_of_library, name)
    for point in _plug_ins():
        yield f"plug-in {point.name!r} ({point.value})", functools.partial(_of_plug_in, point)
    # The notebook comes last, as it has also the names that it imported from the others.
    for name in sorted(sys.modules.copy(), key=lambda name: name == "__main__"):
        if is_user_module(name.partition(".")[0]):
            yield name, functools.partial(_of_user, name)


def _of_library(name: str) -> list[Entry]:
    return _declared(importlib.import_module(f"{GROUP}.{name}"), name, "library")


def _of_plug_in(point: "EntryPoint") -> list[Entry]:
    loaded = point.load()
    if isinstance(loaded, ModuleType):
        if entries := _declared(loaded, point.name, "plug-in"):
            return entries
        raise LookupError("it has no function that is declared with @jf.node")
    if not callable(loaded):
        raise TypeError("it names neither a module nor a function")
    family = declaration_of(loaded).family or point.name
    return [Entry(point.module, point.attr, str(family), "plug-in", loaded)]


def _of_user(name: str) -> list[Entry]:
    module = sys.modules.get(name)
    if not isinstance(module, ModuleType):
        return []
    if file := loaded_file(name):
        entries = _declared(module, file.stem, "file")
    else:
        family = "notebook" if name == "__main__" else name.rpartition(".")[2]
        entries = _declared(module, family, "notebook")
    # A node that was only imported is listed with its own module.
    return [entry for entry in entries if getattr(entry.func, "__module__", name) == name]


def _declared(module: ModuleType, family: str, origin: Origin) -> list[Entry]:
    return [
        Entry(module.__name__, name, str(declaration_of(value).family or family), origin, value)
        for name, value in list(vars(module).items())
        # Looked up statically, since asking a proxy for an attribute may import or connect.
        if callable(value)
        and not name.startswith("_")
        and isinstance(inspect.getattr_static(value, "__jupyflow_node__", None), Declaration)
    ]


def _plug_ins() -> Sequence["EntryPoint"]:
    return _entry_points(tuple((p, os.stat(p).st_mtime_ns) for p in sys.path if os.path.isdir(p)))


@functools.lru_cache(maxsize=1)
def _entry_points(_folders: object) -> Sequence["EntryPoint"]:
    """Read every package's entry points, and again only once something has been installed."""
    from importlib.metadata import entry_points

    return sorted(entry_points(group=GROUP), key=lambda point: point.name)
