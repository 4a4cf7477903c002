"""Workflows to start from: a few that come with jupyflow, and those that the user has saved.

A template's relative paths are kept as they were typed, and start at the folder in which it is
opened. That is what lets it serve for other data.

>>> import jupyflow as jf
>>> jf.templates.load("count nuclei")["nuclei"].name
'nuclei'
"""

import builtins
import contextlib
import os
import unicodedata
from collections.abc import Mapping
from pathlib import Path
from typing import Any
from urllib.parse import quote, unquote

import platformdirs

from jupyflow.api import files
from jupyflow.api.workflow import Workflow
from jupyflow.data.errors import InputError, UnknownNameError, listing, suggestion
from jupyflow.formats.jflow import text
from jupyflow.planning.escaping import portable
from jupyflow.templates.shipped import SHIPPED

__all__ = ["Template", "delete", "folder", "list", "load", "save"]

_LONGEST_NAME = 200  # bytes of a file's name


class Template(str):
    """A template's name. `path` is its file, or None for one that comes with jupyflow."""

    path: Path | None = None

    @property
    def summary(self) -> str:
        """What it is for: the first line of its first note, or else its nodes."""
        if self.path is None:
            return (SHIPPED[self].__doc__ or "").partition("\n")[0]
        try:
            text.check_size(self.path, self.path.stat().st_size)
            document = text.parsed(self.path.read_bytes(), self.path)
        except (InputError, OSError) as error:
            return str(error)
        with contextlib.suppress(LookupError, TypeError, AttributeError):
            if notes := document.get("notes"):
                return str(notes[0]["text"].strip().partition("\n")[0])
            return listing((node["name"] for node in document["nodes"]), 8)
        return ""


def folder() -> Path:
    """Give the folder of the user's templates. `JUPYFLOW_TEMPLATES` moves it."""
    usual = platformdirs.user_data_path("jupyflow", appauthor=False) / "templates"
    return Path(os.environ.get("JUPYFLOW_TEMPLATES") or usual).expanduser().absolute()


def list() -> builtins.list[Template]:
    """List the user's templates, then those that come with jupyflow.

    Examples
    --------
    >>> "dose response" in list()
    True
    """
    paths = sorted(folder().glob(f"[!.]*{files.SUFFIX}"), key=lambda path: path.name.casefold())
    own = {_composed(unquote(path.stem)): path for path in paths if path.is_file()}
    found = []
    for name in dict.fromkeys([*own, *SHIPPED]):
        found.append(Template(name))
        found[-1].path = own.get(name)
    return found


def save(
    flow: Workflow,
    name: str | None = None,
    results: Any = False,
    params: Mapping[str, Any] | None = None,
    overwrite: bool = False,
) -> Path:
    """Keep a workflow as a template, by default under its own name, and give its file.

    `results` and `params` are as for `Workflow.save`. Another template of that name is replaced
    only with `overwrite`.

    Examples
    --------
    >>> getfixture("monkeypatch").setenv("JUPYFLOW_TEMPLATES", str(getfixture("tmp_path")))
    >>> flow = Workflow()
    >>> sizes = flow.values([-1]).then(abs)
    >>> save(flow, "sizes", results=True).name
    'sizes.jflow'
    >>> load("sizes").results["abs"].values
    [1]
    >>> delete("sizes")
    """
    if not isinstance(flow, Workflow):
        raise InputError("The workflow comes first, then its name: jf.templates.save(flow, name)")
    name = flow.name if name is None else name
    if not isinstance(name, str) or not name.strip():
        raise InputError(f"A template's name is a text that is not empty, not {name!r}.")
    name = _composed(name)
    plain = (c if c.isalnum() else quote(c, " (),+", errors="replace") for c in name)
    stem = portable("".join(plain), may_hide=False)
    if len(stem.encode()) > _LONGEST_NAME:
        raise InputError(f"The name {name[:40]!r}… is too long for a template.")
    path = folder() / f"{stem}{files.SUFFIX}"
    saved = files.to_text(flow, path, results, params, rebase=False)
    if not overwrite and path.exists() and path.read_bytes() != saved.encode():
        raise InputError(
            f"There is another template named {name!r} already.\n"
            f"To replace it: jf.templates.save(flow, {name!r}, overwrite=True)"
        )
    files.write(path, saved)
    return path


def load(name: str, trust: bool = False) -> Workflow:
    """Open a template as a new workflow. Nothing in it runs. `trust` is as for `jf.load`."""
    template = _named(name)
    if template.path is None:
        flow = Workflow(template)
        with flow.graph.step(undoable=False):
            SHIPPED[template](flow)
        return flow
    text.check_size(template.path, template.path.stat().st_size)
    return files.from_text(template.path.read_bytes(), template.path, trust, rebase=False)


def delete(name: str) -> None:
    """Remove one of the user's templates."""
    if (path := _named(name).path) is None:
        raise InputError(f"The template {name!r} comes with jupyflow, and cannot be deleted.")
    path.unlink()


def _named(name: str) -> Template:
    known = list()
    if (name := _composed(str(name))) not in known:
        raise UnknownNameError(
            f"There is no template {name!r}.{suggestion(name, known)}\n"
            f"The templates are: {listing(known, 30)}"
        )
    return known[known.index(Template(name))]


def _composed(name: str) -> str:
    return unicodedata.normalize("NFC", name)  # as some file systems give names back otherwise
