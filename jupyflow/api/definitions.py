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

    def replaced(self, cell: Hashable, info: Any) -> list[tuple[str, Any, Any]]:
        """Give each name that the running cell has defined anew, with what it was and now is."""
        return [
            (name, old, new)
            for name, new in self._bound_by(info).items()
            for old in {id(old): old for old in self._earlier(cell, info, name, new)}.values()
            if old is not new
        ]

    def _bound_by(self, info: Any) -> dict[str, Any]:
        existing = set(map(id, self._known.values()))
        is_first = not self._by_cell  # it had begun when the variables were first noted
        return {
            name: value
            for name, value in self._current().items()
            if id(value) not in existing or (is_first and _defines(info.raw_cell, name))
        }

    def _earlier(self, cell: Hashable, info: Any, name: str, new: Any) -> Iterator[Any]:
        if name in self._by_cell.get(cell, ()):
            yield self._by_cell[cell][name]
        early = self._early.get(name)
        if early and cell not in self._by_cell and _is_same_cell(early.text, info):
            yield early.value
        if name in self._known and self.may_be_edited(info) and _succeeds(self._known[name], new):
            yield self._known[name]

    def may_be_edited(self, info: Any) -> bool:
        """Tell whether a cell could be any earlier one, which someone has edited.

        It could if it has no id. But a front end that takes no typed input, such as nbconvert,
        runs each cell once, and must give what JupyterLab gives for the same cells.
        """
        if getattr(info, "cell_id", None):
            return False
        request: Any = getattr(self._shell, "get_parent", dict)() or {}
        return request.get("content", {}).get("allow_stdin") is not False

    def after(self, cell: Hashable, info: Any) -> tuple[bool, list[tuple[str, Any, Any]]]:
        """Note a cell's definitions. Tell whether it had run before, and give those it replaced."""
        again, replaced = cell in self._by_cell, self.replaced(cell, info)
        if info.raw_cell not in self.history[-1:]:
            self.history.append(info.raw_cell)
        bound, self._known = self._bound_by(info), self._current()
        self._by_cell.setdefault(cell, {}).update(bound)
        for name in bound.keys() & self._early.keys():
            if self.may_be_edited(info):
                self._early[name].value = bound[name]
            else:
                del self._early[name]
        for name, old, new in replaced:
            if callable(new):
                self.former.setdefault(name, []).append(old)
            for own in self._by_cell.values():  # its first cell may yet run again
                if own.get(name) is old:
                    own[name] = new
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


def _succeeds(old: Any, new: Any) -> bool:
    """Tell a definition that was typed again from a variable that is only used again."""
    if is_workflow(old) or is_workflow(new):
        return is_workflow(old) and is_workflow(new) and old.name == new.name
    is_import = getattr(old, "__module__", None) != getattr(new, "__module__", None)
    return not is_import and functools.partial not in (type(old), type(new))


def _defines(text: str, name: str) -> bool:
    name = re.escape(name)
    return bool(re.search(rf"\b(def|class|import|%%workflow) +{name}\b|\b{name} *=[^=]", text))


def _is_same_cell(text: str, info: Any) -> bool:
    if not getattr(info, "cell_id", None):
        return bool(text.strip() == info.raw_cell.strip())
    words = [re.findall(r"\w+", one)[:2000] for one in (text, info.raw_cell)]
    return difflib.SequenceMatcher(None, words[0], words[1]).ratio() >= _ALIKE
