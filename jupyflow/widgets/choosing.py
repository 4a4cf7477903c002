"""Picking a file or a folder of the kernel's machine with the mouse."""

import os
from collections.abc import Callable
from itertools import islice
from pathlib import Path

import ipywidgets as w

from jupyflow.data.spelling import natural_key
from jupyflow.widgets.addresses import addressed, mark
from jupyflow.widgets.panel import Box, Text, button, offer

_READ, _LISTED = 20_000, 300  # entries of a folder


def entries_of(folder: Path) -> list[tuple[str, bool]]:
    """List what a folder shows, folders first, as names and whether they are folders."""
    with os.scandir(folder) as entries:
        found = [(e.name, e.is_dir()) for e in islice(entries, _READ) if e.name[0] not in ".~"]
    return sorted(found, key=lambda entry: (not entry[1], natural_key(entry[0])))


class Chooser(Box):
    """A click on a folder opens it, and one on a file picks it."""

    def __init__(self, start: Path, typed: str, pick: Callable[[Path], None]) -> None:
        super().__init__()
        self._pick, self.folder = pick, start
        self._place = Text(classes="jf-muted jf-grow")
        self.entries = self.listen(
            w.Select(rows=7, _dom_classes=["jf-entries", mark("entries")]), self._click
        )
        up = button(lambda: self.enter(self.folder.parent), "Go up a folder", "level-up")
        here = button(
            lambda: pick(self.folder), "Pick this folder", text="This folder", classes=mark("here")
        )
        self.children = (Box([up, self._place, here], "jf-line"), self.entries)
        wanted = Path(os.path.abspath(start / os.path.expanduser(typed)))
        self.enter(next((path for path in (wanted, *wanted.parents) if os.path.isdir(path)), start))

    def enter(self, folder: Path) -> None:
        try:
            entries = entries_of(folder)
        except OSError as error:
            self._place.say(f"{folder.name} cannot be opened: {error.strerror}.", problem=True)
            return
        self.folder = folder
        addressed(self, folder=str(folder))
        more = f" (the first {_LISTED})" if len(entries) > _LISTED else ""
        self._place.say(f"{folder.name or folder}{more}")
        with self.quietly():
            offer(
                self.entries,
                [(name + "/" * inner, name) for name, inner in entries[:_LISTED]],
                None,
            )

    def _click(self, name: str) -> None:
        path = self.folder / name
        (self.enter if path.is_dir() else self._pick)(path)
