"""Where the editor's edits are written down: the workflow's cell, or its file."""

from pathlib import Path
from typing import Protocol

from jupyflow.api import files
from jupyflow.api.workflow import Workflow


class Keeper(Protocol):
    @property
    def cell(self) -> str | None:
        """The id of the cell, if it is one."""

    def rewritten(self, text: str) -> str | None:
        """Give what the text in the browser should become, or None if the edits do not fit in."""

    def written(self, text: str) -> None:
        """Note that the browser holds a text, which may be one that `rewritten` gave."""

    def unwritten(self) -> str:
        """Give the edits that are nowhere yet, as code."""


class CellKeeper:
    def __init__(self, flow: Workflow) -> None:
        self._journal = flow.journal

    @property
    def cell(self) -> str | None:
        return self._journal.cell.id if self._journal.cell else None

    def rewritten(self, text: str) -> str | None:
        return self._journal.rewritten(text) if self._journal.pending() else text

    def written(self, text: str) -> None:
        self._journal.written(text)

    def unwritten(self) -> str:
        return self._journal.code()


class FileKeeper:
    cell = None

    def __init__(self, flow: Workflow, path: Path) -> None:
        self._flow, self._path = flow, path
        self._opened = flow.graph.version

    def rewritten(self, text: str) -> str:
        # Looking at a file does not change it.
        changed = self._flow.graph.version != self._opened
        return files.to_text(self._flow, self._path, files.KEPT) if changed else text

    def written(self, text: str) -> None:
        pass

    def unwritten(self) -> str:
        return ""
