"""Which cell defined which function, class or workflow, and what a second run of it replaced."""

import difflib
import functools
import re
from collections.abc import Hashable, Iterator
from dataclasses import dataclass
from typing import Any

_ALIKE = 0.5  # how much of a cell's words must be as they were, for it to count as the same cell
_BODIES = re.compile(r"\s*%%(workflow|time|capture)\b.*")  # magics whose body is Python


@dataclass
class _Early:
    """A definition from before the cells were followed. Only its cell's text is known."""

    value: Any
    text: str


class Definitions:
    def __init__(self, shell: Any) -> None:
        self._shell = shell
        self.history: list[str] = list(getattr(shell.history_manager, "input_hist_raw", ()))
        self._known = self._current()  # as of the end of the last cell
        self._early = {
            name: _Early(value, text)
            for name, value in self._known.items()
            if (text := next((t for t in reversed(self.history) if _defines(t, name)), None))
        }
        self.former: dict[str, list[Any]] = {}  # by variable: the functions that it has replaced
        self._by_cell: dict[Hashable, dict[str, Any]] = {}

    def _current(self) -> dict[str, Any]:
        variables = list(self._shell.user_ns.items())
        return {name: value for name, value in variables if _is_definition(name, value)}

    def after(self, cell: Hashable, info: Any) -> tuple[bool, list[tuple[Any, Any]]]:
        """Tell whether a cell had run before, and pair its definitions then and now."""
        first, again = not self._by_cell, cell in self._by_cell
        own, text = self._by_cell.setdefault(cell, {}), info.raw_cell
        if text not in self.history[-1:]:
            self.history.append(text)
        before, self._known = self._known, self._current()
        existing = set(map(id, before.values()))
        replaced = []
        for name, value in self._known.items():
            if id(value) in existing and not (first and _defines(text, name)):
                continue
            early = self._early.pop(name, None)
            if early and not again and _is_same_cell(early.text, info):
                own[name] = early.value
            if own.get(name, value) is not value:
                replaced.append((own[name], value))
                if callable(value):
                    self.former.setdefault(name, []).append(own[name])
            own[name] = value
        return again, replaced

    def texts(self) -> Iterator[str]:
        latest = getattr(self._shell.history_manager, "input_hist_raw", ())[-1:]
        for text in [*self.history, *(t for t in latest if t not in self.history[-1:])]:
            magic = _BODIES.match(text)
            yield self._shell.transform_cell(text[magic.end() :] if magic else text)


def is_workflow(value: Any) -> bool:
    return type(value).__module__ == "jupyflow.api.workflow"  # which imports this module


def _is_definition(name: str, value: Any) -> bool:
    """Tell a variable that a definition bound from one that only picks a function."""
    if name.startswith("_") and name.strip("_0123456789") == "":
        return False  # IPython's record of results
    if type(value) is functools.partial or is_workflow(value):
        return True
    if not callable(value):
        return False
    try:
        return getattr(value, "__name__", None) in (name, "<lambda>")
    except Exception:  # a proxy, whose attributes are computed
        return False


def _defines(text: str, name: str) -> bool:
    name = re.escape(name)
    return bool(re.search(rf"\b(def|class|import|%%workflow) +{name}\b|\b{name} *=[^=]", text))


def _is_same_cell(text: str, info: Any) -> bool:
    if not getattr(info, "cell_id", None):
        return bool(text.strip() == info.raw_cell.strip())
    words = [re.findall(r"\w+", one)[:2000] for one in (text, info.raw_cell)]
    return difflib.SequenceMatcher(None, words[0], words[1]).ratio() >= _ALIKE
