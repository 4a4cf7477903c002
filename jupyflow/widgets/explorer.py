"""The table explorer: pages of rows to sort, filter, compare and open."""

import threading
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import ipywidgets as w
import numpy as np
import pandas as pd

from jupyflow.api.table import Table
from jupyflow.data.annotations import Annotations
from jupyflow.data.column import Column
from jupyflow.data.errors import counted
from jupyflow.data.kinds import distinct_names, fields_of, is_group, is_record
from jupyflow.display.grids import Strip
from jupyflow.display.summaries import summary
from jupyflow.display.tables import annotation_strips, loaded, value_strips, whole_strip
from jupyflow.display.thumbnails import Gallery
from jupyflow.planning.layout import is_among
from jupyflow.widgets.browsing import Browser, Pivot
from jupyflow.widgets.grid import Grid, Pager
from jupyflow.widgets.panel import Box, Panel, Text, button, offer, showing
from jupyflow.widgets.planes import Picture, stack_of
from jupyflow.widgets.values import value_view
from jupyflow.widgets.viewer import Viewer

_ACROSS = 8  # values of a key that are shown side by side


def explore(table: Table, beneath: Table | None = None) -> Panel:
    """Give a widget that pages, sorts and filters a table's rows, and opens their values.

    Parameters
    ----------
    beneath
        Images to show under the table's labels or masks, matched by their keys.

    Examples
    --------
    >>> import jupyflow as jf
    >>> explore(jf.Workflow().values(range(100)).run()).close()
    """
    from jupyflow.widgets.inspector import Inspector

    inspector = Inspector()
    inspector.show(table, beneath=beneath)
    return inspector


class Explorer(Box):
    """Rows by the page. Only the values of the open page are read."""

    def __init__(self) -> None:
        super().__init__()
        self._lock = threading.RLock()
        self._browser = Browser(Annotations(0, {}, ()), ())
        self._pivot: Pivot | None = None
        self._beneath: Table | None = None
        self._name = ""
        self._headings: list[str | None] = []
        self._line: int | None = None  # the one that is open
        self.search = w.Text(
            placeholder="Filter: B02, site=1 or value > 3",
            continuous_update=False,
            _dom_classes=["jf-grow", "jf-search"],
        )
        self.across = w.Dropdown(tooltip="Show the values of a key side by side")
        self.listen(self.search, lambda _: self._filter())
        self.listen(self.across, lambda _: self._arrange())
        self.problem = Text()
        self.grid, self.pager = Grid(self._sort, self._open_on_page), Pager(self._turn)
        tools = Box([self.search, self.across, self.pager], "jf-line jf-wrap")
        self._list = Box([tools, self.problem, self.grid])
        self._title = Text(classes="jf-grow jf-keys")
        self._up = button(partial(self._step, -1), "Previous row", "chevron-up")
        self._down = button(partial(self._step, 1), "Next row", "chevron-down")
        back = button(self.back, "Back to the rows", "arrow-left")
        self.opened = Box()
        heading = Box([back, self._title, self._up, self._down], "jf-line")
        self._detail = Box([heading, self.opened], "jf-column jf-gone")
        self.children = (self._list, self._detail)

    def show(
        self,
        annotations: Annotations,
        values: Sequence[Any],
        name: str = "",
        sweeps: Sequence[str] = (),
        beneath: Table | None = None,
    ) -> None:
        """Show rows. New results of the same node keep the filter, order, page and open row."""
        with self._lock, self.quietly():
            before, line, first = self._browser, self._line, self.pager.lines.start
            again = name == self._name and before.annotations.keys == annotations.keys
            label = self._label(line) if again and line is not None else None
            self._browser, self._name, self._beneath = Browser(annotations, values), name, beneath
            keys = [*sweeps, *(key for key in annotations.keys if key not in sweeps)]
            choices = [(f"#{key} side by side", key) for key in keys]
            # Fields need columns of their own, so they start as rows.
            swept = sweeps and len(values) and not is_record(type(loaded(values, 0)))
            across = self.across.value if again else sweeps[0] if swept else ""
            offer(self.across, [("All rows", ""), *choices], across or "")
            showing(self.across, len(keys) > 1 or sweeps)
            if not again:
                self.search.value = ""
            elif before.sorted_by is not None:
                self._browser.sort(before.sorted_by, before.descending)
            self._filter(first if again else 0)
            if line is not None and line < self._count and self._label(line) == label:
                self.open_line(line)
            else:
                self.back()

    @property
    def _count(self) -> int:
        return len(self._browser.rows if self._pivot is None else self._pivot.firsts)

    def _filter(self, line: int = 0) -> None:
        with self._lock:
            try:
                self._browser.filter(self.search.value)
                self.problem.say("")
            except Exception as error:
                self.problem.fail(error)
            self._arrange(line)

    def _sort(self, place: int) -> None:
        """Go from ascending to descending to the table's own order."""
        with self._lock:
            browser, name = self._browser, self._headings[place]
            again = browser.sorted_by == name
            try:
                browser.sort(None if again and browser.descending else name, again)
            except Exception as error:
                self.problem.fail(error)
            self._arrange()

    def _arrange(self, line: int = 0) -> None:
        with self._lock:
            browser, across = self._browser, self.across.value
            self._pivot = (
                Pivot(browser.annotations, browser.rows, across, _ACROSS) if across else None
            )
            self.pager.reset(self._count, line)
            self._turn()

    def _turn(self) -> None:
        with self._lock:
            browser, lines = self._browser, self.pager.lines
            page = slice(lines.start, lines.stop)
            named = (
                self._of_rows(page) if self._pivot is None else self._of_pivot(self._pivot, page)
            )
            self._headings = [name for name, _ in named]
            arrow = " ▼" if browser.descending else " ▲"
            strips = [
                replace(strip, heading=strip.heading + arrow)
                if name is not None and name == browser.sorted_by
                else strip
                for name, strip in named
            ]
            self.grid.show(strips, [name is not None for name in self._headings])
            self.pager.tell(self._size())

    def _size(self) -> str:
        pivot, hidden = self._pivot, len(self._browser.annotations) - len(self._browser.rows)
        size = counted(self._count, "row" if pivot is None else "line")
        if pivot is not None and pivot.width > _ACROSS:
            size += f", the first {_ACROSS} of {pivot.width:,} values"
        return f"{size} ({hidden:,} filtered out)" if hidden else size

    def _of_rows(self, page: slice) -> list[tuple[str | None, Strip]]:
        annotations, rows = self._browser.annotations, self._browser.rows[page].tolist()
        named: list[tuple[str | None, Strip]] = [*annotation_strips(annotations, rows).items()]
        if self._browser.values is not NO_VALUES:
            strips = value_strips(annotations, self._browser.values, rows, Gallery())
            named += [(None if any(s.pictures) else name, s) for name, s in strips.items()]
        return named

    def _of_pivot(self, pivot: Pivot, page: slice) -> list[tuple[str | None, Strip]]:
        strips = annotation_strips(self._browser.annotations, pivot.firsts[page].tolist())
        named: list[tuple[str | None, Strip]] = [(key, strips[key]) for key in pivot.others]
        gallery = Gallery()
        for value, rows in zip(pivot.values, pivot.cells[page].T.tolist(), strict=True):
            strip = whole_strip(self._caption(value), self._browser.values, rows, gallery)
            named.append((None, replace(strip, style="jf-beside")))
        return named

    def _caption(self, value: Any) -> str:
        return f"#{self.across.value}={'(blank)' if value is None else summary(value)}"

    def _label(self, line: int) -> str:
        annotations = self._browser.annotations
        if self._pivot is None:
            return annotations.label(self._browser.rows[line])
        if not self._pivot.others:
            return self._name
        return annotations.without([self.across.value]).label(self._pivot.firsts[line])

    def _open_on_page(self, place: int) -> None:
        if place < len(self.pager.lines):
            self.open_line(self.pager.lines[place])

    def _step(self, by: int) -> None:
        if self._line is not None and 0 <= self._line + by < self._count:
            self.open_line(self._line + by)

    def open_line(self, line: int) -> None:
        """Show a line's values in place of the page."""
        with self._lock:
            self._line = line
            if self._pivot is None:
                rows = [("", int(self._browser.rows[line]))]
            else:
                cells = zip(self._pivot.values, self._pivot.cells[line].tolist(), strict=True)
                rows = [(self._caption(value), row) for value, row in cells if row >= 0]
            self._title.say(self._label(line))
            self._up.disabled, self._down.disabled = line == 0, line == self._count - 1
            try:
                self._present(rows)
            except Exception as error:  # a value of any kind may come, and its file may be gone
                self.opened.hold(problem := Text())
                problem.fail(error)
            showing(self._list, False)
            showing(self._detail, True)

    def back(self) -> None:
        """Show the page that has the open line."""
        with self._lock:
            if self._line is not None and self._line not in self.pager.lines:
                self.pager.reset(self._count, self._line)
                self._turn()
            self._line = None
            showing(self._detail, False)
            showing(self._list, True)
            self.opened.hold()

    def _present(self, rows: Sequence[tuple[str, int]]) -> None:
        browser = self._browser
        if browser.values is NO_VALUES:
            values: list[Any] = [browser.annotations.row(row) for _, row in rows]
        else:
            values = [browser.values[row] for _, row in rows]
        stacks = [stack for stack in map(stack_of, values) if stack is not None]
        if stacks and len(stacks) == len(rows):
            # The viewer stays from row to row, and with it the zoom and the contrast.
            kept = [view for view in self.opened.children if isinstance(view, Viewer)]
            viewer = kept[0] if kept else Viewer()
            viewer.show([self._picture(*at, stack) for at, stack in zip(rows, stacks, strict=True)])
            self.opened.hold(viewer)
            return
        views = [
            Box([Text(caption, "jf-keys"), _nested(value) or value_view(value)])
            for (caption, _), value in zip(rows, values, strict=True)
        ]
        self.opened.hold(Box(views, "jf-tiles"))

    def _picture(self, caption: str, row: int, stack: Any) -> Picture:
        """Lay labels over the image beneath them, if there is one of their size."""
        if self._beneath is not None and stack.looks_labelled:
            ours, theirs = self._browser.annotations, self._beneath.columns
            fits = np.ones(len(theirs), bool)
            for key in set(theirs.keys) & set(ours.columns):
                fits &= is_among(theirs.columns[key], [ours.columns[key][row]])
            for partner in np.flatnonzero(fits)[:1].tolist():
                image = stack_of(loaded(self._beneath.lazy_values, partner))
                if image is not None and image.size == stack.size:
                    which = f" {theirs.label(partner)}" if fits.sum() > 1 else ""
                    return Picture(
                        image, stack, f"{caption} on {self._beneath.name}{which}".strip()
                    )
        return Picture(stack, None, caption)


NO_VALUES: Sequence[Any] = range(0)  # for the lines of a frame, which are all annotations


def _nested(value: Any) -> Explorer | None:
    """Give an explorer of its own to a value that has many parts."""
    values: Sequence[Any]
    if is_group(value):
        annotations, values = value.columns, value
    elif isinstance(value, pd.DataFrame):
        annotations, values = _cells_of(value), NO_VALUES
    elif isinstance(value, pd.Series) and value.dtype.kind != "O":
        annotations, values = _cells_of(value.to_frame("value")), NO_VALUES
    elif is_record(type(value)):
        fields = fields_of(value)
        names = Column.of([str(name) for name in fields])
        annotations = Annotations(len(fields), {"field": names}, ("field",))
        values = list(fields.values())
    elif isinstance(value, list | tuple):
        places = Column.numbered(np.arange(len(value)))
        annotations, values = Annotations(len(value), {"item": places}, ("item",)), value
    else:
        return None
    explorer = Explorer()
    explorer.show(annotations, values)
    return explorer


def _in_bulk(cells: "pd.Series[Any]") -> "pd.Series[Any]":
    """Convert at once the cells that a column would spell out one by one."""
    if cells.dtype.kind == "M":
        return cells.astype(str).astype(object).where(cells.notna(), None)
    if cells.dtype == np.float32:  # by way of its text, so that 0.1 stays 0.1
        return pd.Series(cells.to_numpy().astype("S").astype(float))
    return cells


def _cells_of(frame: pd.DataFrame) -> Annotations:
    plain = frame.index.names == [None] and isinstance(frame.index, pd.RangeIndex)
    levels = [frame.index.get_level_values(i) for i in range(frame.index.nlevels)]
    labels = [level.name or ("line" if plain else "index") for level in levels]
    names = distinct_names([str(name) for name in distinct_names([*labels, *frame.columns])])
    columns = {}
    for name, cells in zip(names, [*levels, *(c for _, c in frame.items())], strict=True):
        try:
            columns[name] = Column.of(_in_bulk(pd.Series(cells)))
        except TypeError:
            columns[name] = Column.of([summary(cell) for cell in cells])
    return Annotations(len(frame), columns, tuple(names[: len(levels)]))
