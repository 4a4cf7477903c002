// The size of a box and the places of its ports, known without measuring. See surface.css.

import type { Box, Port } from "./protocol";

export const WIDTH = 152;
export const NOTE = { width: 200, height: 72 };
const HEAD = 28;
const LINE = 18;
const FOOT = 24;

/** The ports that have a line. The first input, and an output with no name, sit in the head. */
export function lined(box: Box, side: "inputs" | "outputs"): Port[] {
  return box[side].slice(side === "inputs" || box.outputs[0]?.name === null ? 1 : 0);
}

export function heightOf(box: Box): number {
  const lines = lined(box, "inputs").length + box.settings.length + lined(box, "outputs").length;
  return HEAD + LINE * lines + FOOT;
}

export function portY(box: Box, side: "inputs" | "outputs", index: number): number {
  const line = lined(box, side).indexOf(box[side][index] as Port);
  const above = side === "inputs" ? 0 : lined(box, "inputs").length + box.settings.length;
  return line < 0 ? HEAD / 2 : HEAD + LINE * (above + line + 0.5);
}
