"""A page of a table whose headings and lines can be clicked, and the buttons that turn it."""

from collections.abc import Callable, Sequence
from functools import partial
from html import escape

import ipywidgets as w

from jupyflow.display.grids import Strip, grid_html
from jupyflow.widgets.panel import Box, Text, button, sendable, showing

PAGE = 10  # lines


class Grid(Box):
    """One piece of HTML for all cells, so that a page is one message.

    Clear buttons lie over its headings and lines: the cells and they share one CSS grid.
    """

    def __init__(self, on_heading: Callable[[int], object], on_line: Callable[[int], object]):
        self.cells = Text(classes="jf-cells")
        self._on_heading, self._on_line = on_heading, on_line
        self.headings: list[w.Button] = []
        self.lines: list[w.Button] = []
        self._sheet = Box([self.cells], "jf-sheet", grid_template_columns="auto")
        super().__init__([self._sheet], "jf-scroll")

    def show(self, strips: Sequence[Strip], sortable: Sequence[bool]) -> None:
        count = len(strips[0].cells) if strips else 0
        for i in range(len(self.headings), len(strips)):
            sort, area = partial(self._on_heading, i), f"1 / {i + 1} / 2 / {i + 2}"
            self.headings.append(button(sort, "", classes="jf-heading-button", grid_area=area))
        for i in range(len(self.lines), count):
            open_, area = partial(self._on_line, i), f"{i + 2} / 1 / {i + 3} / -1"
            self.lines.append(button(open_, "Open", classes="jf-row-button", grid_area=area))
        for i, heading in enumerate(self.headings):
            showing(heading, i < len(strips) and sortable[i])
            if i < len(strips):
                heading.tooltip = sendable(f"Sort by {strips[i].heading.rstrip(' ▲▼')}")
        for i, line in enumerate(self.lines):
            showing(line, i < count)
        self._sheet.children = (self.cells, *self.headings, *self.lines)
        self._sheet.layout.grid_template_columns = f"repeat({max(1, len(strips))}, auto)"
        self.cells.write(grid_html(strips))


class Pager(Box):
    """Turns the pages of so many lines. `lines` are those of the open page."""

    def __init__(self, on_turn: Callable[[], object], size: int = PAGE) -> None:
        super().__init__(classes="jf-line jf-pager")
        self._size, self._count = size, 0
        self.number = w.BoundedIntText(1, min=1, max=1, tooltip="Page")
        self._place = Text(classes="jf-muted jf-grow")
        self._pages = Text(classes="jf-muted")
        self.back = button(partial(self._step, -1), "Previous page", "chevron-left")
        self.on = button(partial(self._step, 1), "Next page", "chevron-right")
        self._turning = Box([self.back, self.number, self._pages, self.on], "jf-line")
        self.children = (self._place, self._turning)
        self.listen(self.number, lambda _: on_turn())

    def _step(self, by: int) -> None:
        self.number.value += by

    def reset(self, count: int, line: int = 0) -> None:
        """Take a new number of lines, and open the page that has one of them."""
        self._count = count
        with self.quietly():
            self.number.max = max(1, -(-count // self._size))
            self.number.value = line // self._size + 1

    @property
    def lines(self) -> range:
        start = (self.number.value - 1) * self._size
        return range(start, min(start + self._size, self._count))

    def tell(self, whole: str) -> None:
        """Say where the page is, in words for all the lines, such as "96 rows"."""
        lines, pages = self.lines, self.number.max
        part = f"{lines.start + 1:,}–{lines.stop:,} of " if pages > 1 else ""
        self._place.write(escape(part + whole))
        self._pages.say(f"/ {pages:,}")
        self.back.disabled, self.on.disabled = self.number.value == 1, self.number.value == pages
        showing(self._turning, pages > 1)
