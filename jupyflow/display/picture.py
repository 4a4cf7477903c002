"""A workflow as a picture in SVG, which needs no kernel and no script."""

import math
from base64 import b64encode
from collections.abc import Iterator, Mapping, Sequence
from html import escape
from itertools import pairwise
from typing import Any

from jupyflow.data.errors import counted
from jupyflow.display.cards import INK, Card
from jupyflow.display.diagram import diagram
from jupyflow.display.layering import Link, Point, arranged, squeezed
from jupyflow.display.style import page
from jupyflow.display.summaries import one_line, scrubbed
from jupyflow.graph.graph import Graph

_MARGIN = 14
_SMALLEST = 0.7  # the scale below which a wide picture scrolls instead
_STROKES = {
    "rows": 'stroke-width="1.3"',
    "stream": 'stroke-width="2.2" stroke-dasharray="6 3"',
    "sets": 'stroke-width="1.8" stroke-dasharray="2 3"',
}
# As a file or an image it cannot see the page's colours, so it brings a background of its own.
_ALONE = (
    "<style>svg{color:#1f2328}.jf-paper{fill:#fff}"
    "@media(prefers-color-scheme:dark){svg{color:#e6e6e6}.jf-paper{fill:#161616}}</style>"
    '<rect class="jf-paper" width="100%" height="100%" rx="6"/>'
)
# An untrusted notebook loses its <svg> and <style> tags, and keeps images. So the drawing starts
# hidden and an image of it shown, and this style swaps them where both tags survive.
_SWAP = (
    "<style>.jf .jf-drawn:has(svg){display:block!important;overflow:auto;max-height:1100px}"
    ".jf .jf-drawn:has(svg)+.jf-standby{display:none}"
    ".jf.jf .jf-drawn svg{display:block;height:auto;max-width:100%}"
    ".jf .jf-paper{fill:var(--jp-layout-color0,var(--vscode-editor-background,none))}</style>"
)

Json = Mapping[str, Any]


class Picture:
    """A graph's boxes and wires: where the editor left them, or else in layers."""

    def __init__(self, name: str, graph: Graph) -> None:
        self._name, self._graph = name, graph
        drawn = diagram(graph, [name])
        placed = _is_placed(graph)
        self._cards = {box["id"]: Card(box, placed) for box in drawn["boxes"]}
        self._wires: Sequence[Json] = drawn["wires"]
        self._outputs = {id_: card.ports("outputs") for id_, card in self._cards.items()}
        self._inputs = {id_: card.ports("inputs") for id_, card in self._cards.items()}
        self._reach = 0.0  # how far wires go to the right
        corners, paths = self._as_placed() if placed else self._in_layers()
        boxes = list(zip(self._cards.values(), corners, strict=True))
        self.width = round(max([self._reach, *(x + c.width for c, (x, _) in boxes)])) + 2 * _MARGIN
        self.height = round(max((y + c.height for c, (_, y) in boxes), default=0)) + 2 * _MARGIN
        self._body = "".join([*paths, *(card.svg(*corner) for card, corner in boxes)])

    def _ends(self, wire: Json, corners: Mapping[int, Point]) -> Iterator[Point]:
        for id_, (x, y) in (
            (wire["from"], self._outputs[wire["from"]][wire["output"]]),
            (wire["to"], self._inputs[wire["to"]][wire["input"]]),
        ):
            yield corners[id_][0] + x, corners[id_][1] + y

    def _as_placed(self) -> tuple[list[Point], list[str]]:
        boxes = [(self._graph.positions[id_], card) for id_, card in self._cards.items()]
        lefts = squeezed([(x, card.width) for (x, _), card in boxes], 44)
        tops = squeezed([(y, card.height) for (_, y), card in boxes], 30)
        corners = dict(zip(self._cards, zip(lefts, tops, strict=True), strict=True))
        paths = []
        for wire in self._wires:
            (x, y), (to_x, to_y) = self._ends(wire, corners)
            arrow = f"M{to_x:.0f} {to_y:.0f}l-6 -3.5v7z"
            paths.append(_wire(_rightwards(x, y, to_x - 6, to_y), arrow, wire["kind"]))
        return list(corners.values()), paths

    def _in_layers(self) -> tuple[list[Point], list[str]]:
        cards, number = self._cards, {id_: n for n, id_ in enumerate(self._cards)}
        links = [
            Link(
                number[wire["from"]],
                number[wire["to"]],
                self._outputs[wire["from"]][wire["output"]][0] - cards[wire["from"]].width / 2,
                self._inputs[wire["to"]][wire["input"]][0] - cards[wire["to"]].width / 2,
                wire["input"] == 0 or len(self._inputs[wire["to"]]) > 2,
            )
            for wire in self._wires
        ]
        found = arranged([(card.width, card.height) for card in cards.values()], links)
        corners, paths = dict(zip(cards, found.corners, strict=True)), []
        for wire, route in zip(self._wires, found.routes, strict=True):
            *points, (x, y) = route or self._ends(wire, corners)
            self._reach = max(self._reach, *(x for x, _ in points))
            line = _downwards([*points, (x, y - 6)])
            arrow = f"M{x:.0f} {y:.0f}l-3.5 -6h7z"
            paths.append(_wire(line, arrow, wire["kind"], faint=route is None))
        return found.corners, paths

    def svg(self, alone: bool = True) -> str:
        """Give it as a document of its own, or to stand in a page and take its colours."""
        width, height = self.width, self.height
        fit = "" if alone else f' style="min-width:{width * _SMALLEST:.0f}px"'
        return (
            f'<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{height}" '
            f'viewBox="0 0 {width} {height}" fill="currentColor"{fit} '
            'font-family="system-ui,Segoe UI,Helvetica,Arial,sans-serif">'
            f'{_ALONE * alone}<g transform="translate({_MARGIN - 1.5} {_MARGIN - 1.5})">'
            f"{self._body}</g></svg>"
        )

    def html(self) -> str:
        graph, boxes = self._graph, [card.box for card in self._cards.values()]
        alt = escape(one_line(f"A diagram of {', '.join(box['name'] for box in boxes)}", 300))
        source = f"data:image/svg+xml;base64,{b64encode(self.svg().encode()).decode()}"
        parts = [
            _SWAP,
            f'<div class="jf-drawn" hidden style="display:none">{self.svg(alone=False)}</div>',
            f'<div class="jf-standby"><img alt="{alt}" src="{source}"></div>',
        ] * bool(boxes)
        missing = [p for box in boxes if (p := box["problem"]) and not p.startswith("needs")]
        for text in list(dict.fromkeys(missing))[:5]:
            parts.append(f'<div class="jf-box jf-problem">{escape(scrubbed(text))}</div>')
        for note in list(graph.notes.values())[:20]:
            parts.append(f'<div class="jf-note">{escape(note.text[:2000])}</div>')
        return page(self._name, f" {counted(len(boxes), 'node')}", "".join(parts), self._legend())

    def _legend(self) -> str:
        cards, graph = self._cards.values(), self._graph
        gives = ", ".join(f"{name} ({graph.name_of(w)})" for name, w in graph.outputs.items())
        lines = {
            "Dashed wires are streams.": any(wire["kind"] == "stream" for wire in self._wires),
            "Stacked boxes run once for each value of a sweep.": any(card.sweeps for card in cards),
            "Double frames are sub-workflows.": any(card.box["nested"] for card in cards),
            f"Outputs: {one_line(gives, 300)}.": gives,
        }
        return " ".join(line for line, applies in lines.items() if applies)


def _is_placed(graph: Graph) -> bool:
    if not graph.nodes or not graph.nodes.keys() <= graph.positions.keys():
        return False
    return all(math.isfinite(length) for place in graph.positions.values() for length in place)


def _rightwards(x: float, y: float, to_x: float, to_y: float) -> str:
    drop, way = to_y - y, to_x - x
    if way >= 0:
        bend = max(18, way / 2)
        return f"M{x:.0f} {y:.0f}c{bend:.0f} 0 {way - bend:.0f} {drop:.0f} {way:.0f} {drop:.0f}"
    half = f"{drop / 2:.0f}"  # it turns back between the two boxes
    return f"M{x:.0f} {y:.0f}c14 0 14 {half} 0 {half}h{way:.0f}c-8 0 -8 {half} 0 {half}"


def _downwards(points: Sequence[Point]) -> str:
    parts = [f"M{points[0][0]:.0f} {points[0][1]:.0f}"]
    for (x, y), (to_x, to_y) in pairwise(points):
        middle = (y + to_y) / 2
        if abs(to_x - x) >= 1:
            parts.append(f"C{x:.0f} {middle:.0f} {to_x:.0f} {middle:.0f} {to_x:.0f} {to_y:.0f}")
        elif to_y != y:
            parts.append(f"V{to_y:.0f}")
    return "".join(parts)


def _wire(line: str, arrow: str, kind: str, faint: bool = False) -> str:
    stroke = f'stroke="{INK[kind]}" {_STROKES[kind]}' + ' opacity=".3"' * faint
    return f'<path d="{line}" fill="none" {stroke}/><path d="{arrow}" fill="{INK[kind]}"/>'
