"""Cells in aligned columns, as plain text and as HTML."""

import re
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass
from html import escape

_NUMBER = re.compile(r"-?[0-9][0-9,]*((?:\.[0-9]+)?(?:e[+-][0-9]+)?)")


@dataclass(frozen=True)
class Strip:
    """One column of a view: its heading and its cells, all as unescaped text.

    `style` is the cells' CSS class. `pictures` has HTML to put before each cell's text.
    """

    heading: str
    cells: Sequence[str]
    numeric: bool = False
    style: str = ""
    pictures: Sequence[str] = ()


def is_number(text: str) -> bool:
    return _NUMBER.fullmatch(text) is not None


def _paddings(strip: Strip) -> list[str]:
    """Give what each cell lacks at its end for decimal points to line up."""
    if not strip.numeric:
        return [""] * len(strip.cells)
    found = [_NUMBER.fullmatch(cell) for cell in strip.cells]
    tails = [len(match[1]) if match else 0 for match in found]
    longest = ".".ljust(max(tails), "0") if any(tails) else ""
    return [longest[tail:] if match else "" for tail, match in zip(tails, found, strict=True)]


def _width(text: str) -> int:
    if text.isascii():
        return len(text)
    wide = sum(unicodedata.east_asian_width(c) in "WF" for c in text)
    return len(text) + wide - sum(unicodedata.combining(c) > 0 for c in text)


def _text_column(strip: Strip, gap: int | None) -> list[str]:
    cells = [c + " " * len(pad) for c, pad in zip(strip.cells, _paddings(strip), strict=True)]
    if gap is not None:
        cells.insert(gap, "…")
    cells.insert(0, strip.heading)
    widths = list(map(_width, cells))
    widest = max(widths)
    fills = [" " * (widest - width) for width in widths]
    return [f + c if strip.numeric else c + f for c, f in zip(cells, fills, strict=True)]


def grid_text(strips: Sequence[Strip], gap: int | None = None) -> list[str]:
    """Give the lines of a grid. `gap` is the line before which some are left out."""
    columns = [_text_column(strip, gap) for strip in strips]
    lines = ["  ".join(cells).rstrip() for cells in zip(*columns, strict=True)]
    return lines if any(strip.heading for strip in strips) else lines[1:]


def _html_column(strip: Strip) -> list[str]:
    classes = f"{strip.style} {'jf-n' if strip.numeric else ''}".strip()
    marks = f' class="{classes}"' if classes else ""
    cells = [f"<th{marks}>{escape(strip.heading)}</th>"]
    pictures = strip.pictures or [""] * len(strip.cells)
    for cell, pad, picture in zip(strip.cells, _paddings(strip), pictures, strict=True):
        text = f"{picture}<small>{escape(cell)}</small>" if picture else escape(cell)
        padding = f' data-pad="{pad}"' if pad else ""
        cells.append(f"<td{marks}{padding}>{text}</td>")
    return cells


def grid_html(strips: Sequence[Strip], gap: int | None = None, gap_text: str = "") -> str:
    """Give a grid as an HTML table, which scrolls sideways if it is too wide."""
    if not strips:
        return ""
    columns = map(_html_column, strips)
    head, *body = (f"<tr>{''.join(cells)}</tr>" for cells in zip(*columns, strict=True))
    if gap is not None:
        body.insert(
            gap, f'<tr class="jf-gap"><td colspan="{len(strips)}">{escape(gap_text)}</td></tr>'
        )
    head = f"<thead>{head}</thead>" if any(strip.heading for strip in strips) else ""
    return f'<div class="jf-grid"><table>{head}<tbody>{"".join(body)}</tbody></table></div>'
