"""Workflows and plans as text and HTML: a line for each node, and details that fold."""

from collections.abc import Sequence
from dataclasses import dataclass
from html import escape

from jupyflow.display.grids import Strip, grid_html, grid_text, is_number
from jupyflow.display.style import page
from jupyflow.display.summaries import one_line, scrubbed

_WIDTH = 160
_NO_NUMBER = ("", "?", "-", "–", "…")


@dataclass(frozen=True)
class Detail:
    """A table of its own below an outline. A `problem` is marked, and starts unfolded."""

    title: str
    headers: Sequence[str]
    lines: Sequence[Sequence[str]]
    problem: bool = False


def outline_text(
    title: str,
    headers: Sequence[str],
    lines: Sequence[Sequence[str]],
    details: Sequence[Detail] = (),
) -> str:
    """Show an outline as plain text.

    >>> print(outline_text("Plan", ["node", "steps"], [["read", "96"], ["mean", "8"]]))
    Plan
    node  steps
    read     96
    mean      8
    """
    shown = [scrubbed(title)] if title else []
    shown += grid_text(_strips(headers, lines))
    for detail in details:
        shown += ["", ("! " if detail.problem else "") + scrubbed(detail.title)]
        shown += [f"  {line}" for line in grid_text(_strips(detail.headers, detail.lines))]
    return "\n".join(shown)


def outline_html(
    title: str,
    headers: Sequence[str],
    lines: Sequence[Sequence[str]],
    details: Sequence[Detail] = (),
) -> str:
    """Show an outline as static HTML."""
    grid = grid_html(_strips(headers, lines, first="jf-name"))
    return page(title, "", grid + "".join(map(_detail_html, details)))


def _detail_html(detail: Detail) -> str:
    title = f"<b>{escape(detail.title)}</b>" if detail.problem else escape(detail.title)
    classes = "jf-box jf-problem" if detail.problem else "jf-box"
    if not detail.lines:
        return f'<div class="{classes}">{title}</div>'
    grid = grid_html(_strips(detail.headers, detail.lines))
    opened = " open" if detail.problem else ""
    return f'<details class="{classes}"{opened}><summary>{title}</summary>{grid}</details>'


def _strips(headers: Sequence[str], lines: Sequence[Sequence[str]], first: str = "") -> list[Strip]:
    strips = []
    for place in range(max(map(len, [headers, *lines])) if lines else 0):
        heading, *cells = (_cell(line, place) for line in [headers, *lines])
        counts = [cell for cell in cells if cell not in _NO_NUMBER]
        numeric = bool(counts) and all(map(is_number, counts))
        style = "jf-key" if heading.startswith("#") else "" if place else first
        strips.append(Strip(heading, cells, numeric, style))
    return strips


def _cell(line: Sequence[str], place: int) -> str:
    return one_line(scrubbed(str(line[place])), _WIDTH) if place < len(line) else ""
