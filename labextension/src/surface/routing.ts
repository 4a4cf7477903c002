// The course of a wire, which goes around the boxes between its ends.

import type { Rect } from "@xyflow/react";
import type { Point } from "../host";
import { WIDTH } from "./geometry";

const BEND = 30; // the width of the curve at each end
const ROOM = 12; // between a wire and a box

/** Give the height at which a long wire is clear of boxes, or null if none is in its way. */
export function laneOf([x0, y0]: Point, [x1, y1]: Point, boxes: Rect[]): number | null {
  if (x1 - x0 < WIDTH) return null;
  const between = boxes.filter(({ x, width }) => x < x1 - BEND && x + width > x0 + BEND);
  const meets = (top: number, bottom: number) =>
    between.find(({ y, height }) => y - ROOM < bottom && y + height + ROOM > top);
  const [high, low] = [Math.min(y0, y1), Math.max(y0, y1)];
  if (!meets(high, low)) return null;
  let lane = meets(high, high) ? low : high;
  for (let box = meets(lane, lane); box; box = meets(lane, lane)) lane = box.y + box.height + ROOM;
  return lane;
}

/** Give the path along a lane, and its middle. */
export function pathAlong([x0, y0]: Point, [x1, y1]: Point, lane: number): [string, ...Point] {
  const bend = (x: number, from: number, to: number) =>
    `C${x + BEND * 0.7} ${from} ${x + BEND * 0.3} ${to} ${x + BEND} ${to}`;
  const path = `M${x0} ${y0}${bend(x0, y0, lane)}H${x1 - BEND}${bend(x1 - BEND, lane, y1)}`;
  return [path, (x0 + x1) / 2, lane];
}
