"""One box of a workflow's picture: its size, its ports and its SVG."""

import re
import unicodedata
from collections.abc import Mapping, Sequence
from html import escape
from typing import Any

from jupyflow.display.layering import Point
from jupyflow.display.summaries import one_line, scrubbed

# Middle tones, which can be read on a light page and on a dark one.
INK = {"rows": "#8a9099", "stream": "#12a08f", "sets": "#c9791a", "problem": "#e5483c"}
INK |= {"sweep": INK["sets"], "param": "#3b88e0", "expression": "#3b88e0"}
_TINTS = {"sources": "#2f9e6b", "rows": "#7b8798", "workflows": "#9668d8"}
_CALL = "#3b88e0"

_NAME, _SETTING, _LABEL = 12.5, 11, 10  # font sizes
_PAD, _HEAD, _LINE, _PORTS = 10, 26, 15, 12
_WIDEST, _PLACED = 260, 152  # the second is the editor's, so that placed boxes have room
_NUMBERED = re.compile(r"(input|arg)\d+|x\d")
_NOT_XML = re.compile("[\ufffe\uffff]")

Span = tuple[str, str]  # a text, and its attributes


def _width(text: str, size: float) -> float:
    """Estimate generously, since the reader's font is not known."""
    return size * sum(map(_advance, text))


def _advance(char: str) -> float:
    if char in " .,:;'|!ijlft()[]/r":
        return 0.37
    if char in "mwMW…%@" or unicodedata.east_asian_width(char) in "WF":
        return 1.0
    return 0.72 if char.isupper() or char in "=+<>#" else 0.62


def _fitted(text: str, size: float, room: float) -> str:
    text = one_line(_NOT_XML.sub("?", scrubbed(text)), 80)
    while len(text) > 4 and (width := _width(text, size)) > room + 1:
        text = one_line(text, max(4, min(len(text) - 1, int(len(text) * room / width))))
    return text


def _text(x: float, y: float, size: float, spans: Sequence[Span], anchor: str = "") -> str:
    parts = "".join(f"<tspan {marks}>{escape(text)}</tspan>" for text, marks in spans if text)
    anchored = f' text-anchor="{anchor}"' if anchor else ""
    return f'<text x="{x:.0f}" y="{y:.0f}" font-size="{size}"{anchored}>{parts}</text>'


_MUTED = 'fill-opacity=".68"'


class Card:
    """A box of `diagram`. Its ports are at its top and bottom, or `sideways` as in the editor."""

    def __init__(self, box: Mapping[str, Any], sideways: bool) -> None:
        self.box, self._sideways = box, sideways
        self.sweeps = any(line["kind"] == "sweep" for line in box["settings"]) or any(
            port["kind"] == "sets" for port in box["inputs"]
        )
        self._room = room = (_PLACED if sideways else _WIDEST) - 2 * _PAD
        self._name = _fitted(box["name"], _NAME * 1.1, room)
        self._labels = {side: self._labels_of(box[side], side) for side in ("inputs", "outputs")}
        self._lines = [self._setting(line) for line in box["settings"]]
        if box["bypassed"]:
            self._lines.append([("bypassed", _MUTED)])
        if problem := box["problem"]:
            brief = problem if problem.startswith("needs") else "missing"
            self._lines.append([(_fitted(brief, _SETTING, room), f'fill="{INK["problem"]}"')])
        self._above, self._below = (self._band(labels) for labels in self._labels.values())
        head = _width(self._name, _NAME * 1.1)
        widths = [_width("".join(text for text, _ in line), _SETTING) for line in self._lines]
        self._inline = not sideways and len(widths) == 1 and head + 8 + widths[0] <= room
        if self._inline:
            widths = [head + 8 + widths[0]]
        bands = [sum(self._shares(side)) - 2 * _PAD for side in self._labels]
        self.width = _PLACED if sideways else round(max(36, head, *widths, *bands)) + 2 * _PAD
        lines = len(self._lines) - self._inline
        self.height = self._above + _HEAD + _LINE * lines + self._below

    def _labels_of(self, ports: Sequence[Mapping[str, Any]], side: str) -> list[str]:
        """Name the ports, unless there is no other that one could be taken for."""
        if side == "inputs" and len(ports) == 1 and ports[0]["kind"] != "sets":
            return [_fitted(ports[0]["label"], _LABEL, self._room) * self.box["nested"]]
        named = [
            p["label"] if p["name"] and not _NUMBERED.fullmatch(p["name"]) else "" for p in ports
        ]
        return [_fitted(label, _LABEL, self._room) for label in named]

    def _setting(self, line: Mapping[str, Any]) -> list[Span]:
        if self.box["help"] == "input" and self.box["family"] == "sources":
            return [("input", _MUTED)]
        is_said = line["kind"] == "param" and line["text"].startswith(f"{line['name']}: ")
        name = "" if is_said else line["name"]
        name = _fitted(name, _SETTING, self._room * 0.6 if line["text"] else self._room)
        name += " " * bool(name)
        text = _fitted(line["text"], _SETTING, self._room - _width(name, _SETTING))
        ink = INK.get(line["kind"], "currentColor")
        return [(name, _MUTED), (text, f'fill="{ink}"')]

    def _band(self, labels: list[str]) -> int:
        if self._sideways:
            return _LINE * max(0, len(labels) - (not any(labels[:1])))
        return _PORTS * any(labels)

    def _shares(self, side: str) -> list[float]:
        return [_width(label, _LABEL) + 16 for label in self._labels[side]]

    def ports(self, side: str) -> list[Point]:
        """Give the places of its "inputs" or "outputs", from its upper left corner."""
        labels, last = self._labels[side], side == "outputs"
        if self._sideways:
            in_head = [_HEAD / 2] * (not any(labels[:1]))
            top = (self.height - self._below if last else _HEAD) + _LINE / 2 - 3
            heights = in_head + [top + _LINE * i for i in range(len(labels))]
            return [(self.width * last, y) for y in heights[: len(labels)]]
        shares, x, places = self._shares(side), 0.0, list[Point]()
        spare = (self.width - sum(shares)) / max(1, len(shares))
        for share in shares:
            places.append((x + (share + spare) / 2, self.height * last))
            x += share + spare
        return places

    def svg(self, x: float, y: float) -> str:
        box, parts = self.box, [self._frame()]
        base = 17 + self._above * (not self._sideways)
        name = [(self._name, 'font-weight="600"')]
        parts.append(_text(_PAD, base, _NAME, name))
        if self._inline:
            parts.append(_text(self.width - _PAD, base, _SETTING, self._lines[0], "end"))
        else:
            for i, line in enumerate(self._lines, 1):
                parts.append(_text(_PAD, 17 + self._above + _LINE * i, _SETTING, line))
        parts += [*self._port_marks("inputs"), *self._port_marks("outputs")]
        told = filter(None, (box["name"], box["problem"]))
        tip = escape(one_line(_NOT_XML.sub("?", scrubbed(": ".join(told))), 300))
        faded = ' opacity=".55"' * box["bypassed"]
        body = f"<title>{tip}</title>{''.join(parts)}"
        return f'<g transform="translate({x:.0f} {y:.0f})"{faded}>{body}</g>'

    def _frame(self) -> str:
        box, width, height = self.box, self.width, self.height
        tint = INK["problem"] if box["problem"] else _TINTS.get(box["family"], _CALL)
        shape = f'width="{width}" height="{height}" rx="6"'
        dashes = ' stroke-dasharray="4 3"' * bool(box["problem"] or box["bypassed"])
        parts = [f'<rect class="jf-paper" {shape} fill="none"/>'] * self._sideways
        parts.append(f'<rect {shape} fill="{tint}" fill-opacity=".11" stroke="{tint}"{dashes}/>')
        if box["nested"]:
            inner = f'x="3" y="3" width="{width - 6}" height="{height - 6}" rx="4"'
            parts.append(f'<rect {inner} fill="none" stroke="{tint}" stroke-opacity=".55"/>')
        for by in (3, 6) * self.sweeps:  # the edges of further cards behind it
            edge = f"M{by + 3} {height + by}H{width + by - 6}q6 0 6 -6V{by + 3}"
            parts.append(f'<path d="{edge}" fill="none" stroke="{INK["sweep"]}"/>')
        return "".join(parts)

    def _port_marks(self, side: str) -> list[str]:
        marks, last = [], side == "outputs"
        for port, label, (x, y) in zip(
            self.box[side], self._labels[side], self.ports(side), strict=True
        ):
            if port.get("open"):
                ring = f'fill="none" stroke="{INK["problem"]}" stroke-width="1.5"'
                marks.append(f'<circle cx="{x:.0f}" cy="{y:.0f}" r="3.5" {ring}/>')
            elif last and (label or port["kind"] == "stream"):
                ink = INK[port["kind"]]
                marks.append(f'<circle cx="{x:.0f}" cy="{y:.0f}" r="2.5" fill="{ink}"/>')
            if label and self._sideways:
                at = self.width - _PAD if last else _PAD
                marks.append(_text(at, y + 3, _LABEL, [(label, _MUTED)], "end" * last))
            elif label:
                marks.append(_text(x, y - 7 if last else 14, _LABEL, [(label, _MUTED)], "middle"))
        return marks
