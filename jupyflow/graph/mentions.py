"""What code names beyond the user's own functions: packages, the clock, texts that may be paths."""

import functools
import sys
from dataclasses import dataclass, field
from types import ModuleType
from typing import Any

from jupyflow.graph import landmarks
from jupyflow.graph.origins import home_of, is_user_module, package_of


@dataclass(slots=True)
class Mentions:
    """Those of one search so far. `Reach` says what each means."""

    modules: set[str] = field(default_factory=set)
    packages: set[str] = field(default_factory=set)
    paths: dict[Any, None] = field(default_factory=dict)
    returns_row: bool = False
    reads_clock: bool = False
    doubt: str | None = None

    def note_module(self, name: str | None) -> None:
        if not is_user_module(name):
            if (package := package_of(name)) is not None:
                self.packages.add(package)
        elif name in sys.modules:
            self.modules.add(name)

    def note_library(self, value: object, attributes: tuple[str, ...] = ()) -> None:
        if not isinstance(value, ModuleType) and not is_user_module(home_of(value)):
            self.note_module(home_of(value))
        self.note_name(landmarks.dotted_name(value, attributes))

    def note_name(self, name: str) -> None:
        clock, row, doubt = _meaning(name)
        self.reads_clock |= clock
        self.returns_row |= row
        self.doubt = self.doubt or doubt


@functools.lru_cache(maxsize=4096)
def _meaning(name: str) -> tuple[bool, bool, str | None]:
    return landmarks.is_clock(name), landmarks.is_row(name), landmarks.doubt_about(name)
