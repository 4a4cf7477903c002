"""Placing boxes in layers from the top down, so that wires seldom cross and pass between boxes.

This is Sugiyama's scheme. A wire that skips layers gets a lane in each, which the wires of one
output share. Layers are sorted by where their neighbours are, then shifted to straighten wires.
"""

import math
from bisect import bisect, insort
from collections.abc import Sequence
from dataclasses import dataclass, field
from graphlib import TopologicalSorter
from itertools import accumulate, pairwise

Point = tuple[float, float]

_GAP, _LANE_GAP, _BETWEEN = 22, 14, 26
_LANES = 8  # for each box, on average: without a limit, lanes can grow with the square
_ROUNDS = 4


@dataclass(frozen=True)
class Link:
    """A wire between two boxes. Its ends are measured from the middle of each."""

    source: int
    target: int
    start: float = 0
    end: float = 0
    main: bool = True  # the wire to keep straight, where a box has several


@dataclass(frozen=True)
class Arrangement:
    corners: list[Point]
    routes: list[list[Point] | None]  # None for a wire that got no lanes


@dataclass(eq=False)
class _Place:
    """A box or a lane. Its ties are (other place, offset there, offset here, weight)."""

    layer: int
    width: float = 0
    x: float = 0
    above: list["_Tie"] = field(default_factory=list)
    below: list["_Tie"] = field(default_factory=list)


_Tie = tuple[_Place, float, float, float]


def arranged(sizes: Sequence[Point], links: Sequence[Link]) -> Arrangement:
    """Give each box's upper left corner, and the points that each wire goes through.

    >>> arranged([(100, 30), (60, 30)], [Link(0, 1)]).corners
    [(0.0, 0), (20.0, 56)]
    """
    boxes = [
        _Place(layer, size[0])
        for layer, size in zip(_layers(len(sizes), links), sizes, strict=True)
    ]
    lanes = _tied(boxes, links)
    rows = _ordered(boxes)
    for _ in range(_ROUNDS):
        for row in rows[::-1]:
            _straighten(row, down=False)
        for row in rows:
            _straighten(row, down=True)
    places = [place for row in rows for place in row]
    lefts = squeezed([(place.x - place.width / 2, place.width) for place in places], 2 * _GAP)
    for place, left in zip(places, lefts, strict=True):
        place.x = left + place.width / 2
    heights = [0.0] * len(rows)
    for box, (_, height) in zip(boxes, sizes, strict=True):
        heights[box.layer] = max(heights[box.layer], height)
    # Wires that go far sideways need more room to be told apart.
    gaps = [_BETWEEN + min(60, int(_farthest(row) / 16)) for row in rows]
    tops = [0, *accumulate(height + gap for height, gap in zip(heights, gaps, strict=True))]

    def route(link: Link, passed: list[_Place]) -> list[Point]:
        source, target = boxes[link.source], boxes[link.target]
        x, top = source.x + link.start, tops[source.layer]
        points = [(x, top + sizes[link.source][1]), (x, top + heights[source.layer])]
        for lane in passed:
            top = tops[lane.layer]
            points += [(lane.x, top), (lane.x, top + heights[lane.layer])]
        return [*points, (target.x + link.end, tops[target.layer])]

    return Arrangement(
        [(box.x - box.width / 2, tops[box.layer]) for box in boxes],
        [route(link, lanes[i]) if i in lanes else None for i, link in enumerate(links)],
    )


def squeezed(spans: Sequence[tuple[float, float]], gap: float) -> list[float]:
    """Move spans, each a start and a length, to begin at 0 and leave no wider gap than this.

    >>> squeezed([(100, 10), (500, 10), (105, 20)], 30)
    [0, 55, 5]
    """
    starts, shift, end = [0.0] * len(spans), 0.0, None
    for at in sorted(range(len(spans)), key=spans.__getitem__):
        start, length = spans[at]
        shift = start if end is None else shift + max(0, start - end - gap)
        starts[at], end = start - shift, start + length if end is None else max(end, start + length)
    return starts


def _farthest(row: list[_Place]) -> float:
    spans = (abs(o.x + there - p.x - here) for p in row for o, there, here, _ in p.below)
    return max(spans, default=0)


def _layers(count: int, links: Sequence[Link]) -> list[int]:
    sources: dict[int, list[int]] = {box: [] for box in range(count)}
    targets: dict[int, list[int]] = {box: [] for box in range(count)}
    for link in links:
        sources[link.target].append(link.source)
        targets[link.source].append(link.target)
    order, layers = list(TopologicalSorter(sources).static_order()), [0] * count
    aside = set()  # the boxes of branches that feed nothing else
    for box in order:
        layers[box] = max((layers[source] + 1 for source in sources[box]), default=0)
        if all(source in aside and len(targets[source]) == 1 for source in sources[box]):
            aside.add(box)
    for box in reversed(order):  # a side branch sinks to where it is used
        if targets[box] and (box in aside or len(targets[box]) > len(sources[box])):
            layers[box] = min(layers[target] for target in targets[box]) - 1
    return layers


def _tied(boxes: list[_Place], links: Sequence[Link]) -> dict[int, list[_Place]]:
    """Tie the places of neighbouring layers, and give the lanes of each link that has room."""

    def tie(upper: _Place, start: float, lower: _Place, end: float, weight: float) -> None:
        upper.below.append((lower, end, start, weight))
        lower.above.append((upper, start, end, weight))

    spans = [boxes[link.target].layer - boxes[link.source].layer - 1 for link in links]
    room, lanes = 200 + _LANES * len(boxes), {}
    trunks: dict[tuple[int, float], list[_Place]] = {}
    for index in sorted(range(len(links)), key=spans.__getitem__):
        link, span = links[index], spans[index]
        if (room := room - span) < 0:
            break
        trunk = trunks.setdefault((link.source, link.start), [boxes[link.source]])
        while len(trunk) <= span:
            trunk.append(_Place(trunk[-1].layer + 1))
            tie(trunk[-2], link.start * (len(trunk) == 2), trunk[-1], 0, 4 if trunk[2:] else 1)
        weight = 1000 if link.main and not span else 1
        tie(trunk[span], link.start * (not span), boxes[link.target], link.end, weight)
        lanes[index] = trunk[1 : span + 1]
    return lanes


def _ordered(boxes: list[_Place]) -> list[list[_Place]]:
    """Sort the layers, from two starts, and keep the order with the fewest crossings."""
    best, fewest = [], math.inf
    for rows in (_walked(boxes, down=True), _walked(boxes, down=False)):
        for down in (None, *(False, True) * _ROUNDS) if fewest else ():
            for row in rows if down else rows[::-1]:
                if down is not None:
                    _sort(row, down)
                _pack(row)
            if (count := _crossings(rows)) < fewest:
                best, fewest = [*map(list, rows)], count
            if not fewest:
                break
    for row in best:
        _pack(row)
    return best


def _walked(boxes: list[_Place], down: bool) -> list[list[_Place]]:
    """Order by a walk along the wires, port by port: from the first box, or up from the ends."""
    rows: list[list[_Place]] = [[] for _ in range(1 + max((b.layer for b in boxes), default=-1))]
    seen, stack = set[_Place](), [box for box in boxes[::-1] if down or not box.below]
    while stack:
        if (place := stack.pop()) not in seen:
            seen.add(place)
            rows[place.layer].append(place)
            for ties in (place.below, place.above) if down else (place.above,):
                stack += [tie[0] for tie in sorted(ties, key=lambda tie: tie[2])[::-1]]
    return rows


def _sort(row: list[_Place], down: bool) -> None:
    """Sort by the middle of the neighbours above, or below. A place with none stays put."""
    tied = [place for place in row if (place.above if down else place.below)]
    moved = iter(sorted(tied, key=lambda place: _middle(place, down)))
    row[:] = [next(moved) if (place.above if down else place.below) else place for place in row]


def _middle(place: _Place, down: bool) -> float:
    ties = place.above if down else place.below
    return sum(other.x + there for other, there, _, _ in ties) / len(ties)


def _offsets(row: list[_Place]) -> list[float]:
    """Give the least distance of each place from the first."""
    steps = (
        (a.width + b.width) / 2 + (_GAP if a.width and b.width else _LANE_GAP)
        for a, b in pairwise(row)
    )
    return [0, *accumulate(steps)][: len(row)]


def _pack(row: list[_Place]) -> None:
    offsets = _offsets(row)
    for place, offset in zip(row, offsets, strict=True):
        place.x = offset - offsets[-1] / 2


def _crossings(rows: list[list[_Place]]) -> int:
    count = 0
    for row in rows:
        ends: list[float] = []
        wires = ((p.x + here, o.x + there) for p in row for o, there, here, _ in p.below)
        for _, end in sorted(wires):
            count += len(ends) - bisect(ends, end)
            insort(ends, end)
    return count


def _straighten(row: list[_Place], down: bool) -> None:
    """Move places towards their neighbours. Those that would collide move as one block."""
    offsets = _offsets(row)
    blocks: list[tuple[float, float, int]] = []  # where it starts, its weight, its places
    for place, offset in zip(row, offsets, strict=True):
        ties = (place.above if down else place.below) or place.above + place.below
        weight = sum(tie[3] for tie in ties) or 0.001
        pull = sum((other.x + there - here) * w for other, there, here, w in ties)
        start, count = (pull / weight if ties else 0) - offset, 1
        while blocks and blocks[-1][0] > start:
            other_start, other_weight, others = blocks.pop()
            start = (start * weight + other_start * other_weight) / (weight + other_weight)
            weight, count = weight + other_weight, count + others
        blocks.append((start, weight, count))
    starts = (start for start, _, count in blocks for _ in range(count))
    for place, offset, start in zip(row, offsets, starts, strict=True):
        place.x = start + offset
