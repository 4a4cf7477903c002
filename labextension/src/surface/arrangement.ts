// Positions for the nodes that the user has not placed.

import dagre from "@dagrejs/dagre";
import type { Point } from "../host";
import { heightOf, WIDTH } from "./geometry";
import type { Box, Picture } from "./protocol";

const GAP = { across: 36, down: 26 };

/** Lay out each connected part that has a loose box, and put them one below the other. */
function layered({ boxes, wires }: Picture, loose: Box[]): Map<number, Point> {
  const whole = new dagre.graphlib.Graph();
  // Of orders that are equally good, dagre ends on the reverse of the one that it was given.
  const [nodes, edges] = [boxes.toReversed(), wires.toReversed()];
  for (const box of nodes) whole.setNode(`n${box.id}`);
  for (const wire of edges) whole.setEdge(`n${wire.from}`, `n${wire.to}`);
  const wanted = new Set(loose.map((box) => `n${box.id}`));
  const parts = dagre.graphlib.alg
    .components(whole)
    .filter((names) => names.some((name) => wanted.has(name)))
    .map((names) => ({ names, part: new dagre.graphlib.Graph() }));
  const partOf = new Map(parts.flatMap(({ names, part }) => names.map((name) => [name, part])));
  // Boxes of one height come out with their names, and so their main wires, in line.
  const tallest = Math.min(Math.max(0, ...boxes.map(heightOf)), 106);
  const size = (box: Box) => ({ width: WIDTH, height: Math.max(heightOf(box), tallest) });
  for (const box of nodes) partOf.get(`n${box.id}`)?.setNode(`n${box.id}`, size(box));
  for (const { from, to, input } of edges) {
    partOf.get(`n${to}`)?.setEdge(`n${from}`, `n${to}`, { weight: input === 0 ? 3 : 1 });
  }
  const points = new Map<number, Point>();
  let top = 0;
  for (const { names, part } of parts.reverse()) {
    part.setGraph({ rankdir: "LR", align: "UL", ranksep: GAP.across, nodesep: GAP.down });
    dagre.layout(part);
    for (const name of names) {
      const { x, y, width, height } = part.node(name);
      points.set(Number(name.slice(1)), [
        Math.round(x - width / 2),
        Math.round(top + y - height / 2),
      ]);
    }
    top += part.graph().height + GAP.down;
  }
  return points;
}

/** Give each box a position. Those that are `known` stay, and the others go beside their neighbours. */
export function arrange(picture: Picture, known: Map<string, Point>): Map<string, Point> {
  const at = new Map<number, Point>();
  for (const box of picture.boxes) {
    const point = known.get(box.name);
    if (point) at.set(box.id, point);
  }
  const loose = picture.boxes.filter((box) => !at.has(box.id));
  if (loose.length) {
    const ideal = layered(picture, loose);
    const idealOf = (id: number) => ideal.get(id) as Point;
    const alone = at.size === 0;
    for (const box of loose.sort((a, b) => idealOf(a.id)[0] - idealOf(b.id)[0])) {
      const point = idealOf(box.id);
      at.set(box.id, alone ? point : clear(picture, at, box, beside(picture, at, idealOf, box.id)));
    }
  }
  return new Map(picture.boxes.map((box) => [box.name, at.get(box.id) as Point]));
}

function beside(
  picture: Picture,
  at: Map<number, Point>,
  ideal: (id: number) => Point,
  id: number,
) {
  const neighbour =
    picture.wires.find((wire) => wire.to === id && at.has(wire.from))?.from ??
    picture.wires.find((wire) => wire.from === id && at.has(wire.to))?.to;
  const [x, y] = ideal(id);
  if (neighbour === undefined) return [x, y] as Point;
  const [is, should] = [at.get(neighbour) as Point, ideal(neighbour)];
  return [x + is[0] - should[0], y + is[1] - should[1]] as Point;
}

/** Move a point down until the box covers no other. */
function clear(picture: Picture, at: Map<number, Point>, box: Box, [x, y]: Point): Point {
  const column = picture.boxes.flatMap((other) => {
    const point = at.get(other.id);
    const near = point && Math.abs(point[0] - x) < WIDTH + GAP.across / 2;
    return near ? [{ top: point[1], bottom: point[1] + heightOf(other) }] : [];
  });
  let top = y;
  for (const other of column.sort((a, b) => a.top - b.top)) {
    if (top < other.bottom + GAP.down / 2 && other.top < top + heightOf(box) + GAP.down / 2) {
      top = other.bottom + GAP.down;
    }
  }
  return [x, top];
}
