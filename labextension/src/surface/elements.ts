// The state as React Flow's nodes and edges. What did not change stays the same object.

import { type Edge, type Node, Position } from "@xyflow/react";
import type { Note, Point } from "../host";
import { heightOf, NOTE, portY, WIDTH } from "./geometry";
import type { State } from "./link";
import type { Box, End, Status, Wire } from "./protocol";
import { laneOf } from "./routing";

export type BoxElement = Node<{ box: Box; status: Status | undefined }, "box">;
export type NoteElement = Node<{ note: Note; number: number }, "note">;
export type Element = BoxElement | NoteElement;
export type WireElement = Edge<
  { wire: Wire; rate: string | undefined; target: End; lane: number | null },
  "wire"
>;

export const PORT = 18;

const same = (a: unknown, b: unknown) => a === b || JSON.stringify(a) === JSON.stringify(b);

function handles(box: Box) {
  return (["inputs", "outputs"] as const).flatMap((side) =>
    box[side].map((_, index) => ({
      id: `${index}`,
      type: side === "inputs" ? ("target" as const) : ("source" as const),
      position: side === "inputs" ? Position.Left : Position.Right,
      x: (side === "inputs" ? 0 : WIDTH) - PORT / 2,
      y: portY(box, side, index) - PORT / 2,
      width: PORT,
      height: PORT,
    })),
  );
}

export function nodesOf(state: State, before: Element[]): Element[] {
  const old = new Map(before.map((node) => [node.id, node]));
  const selected = new Set(state.selected);
  const statuses = new Map(Object.entries(state.statuses));
  const kept = (node: Element): Element => {
    const was = old.get(node.id);
    if (!was) return node;
    if (was.dragging || was.resizing) return was;
    const equal = same(was.position, node.position) && !was.selected === !node.selected;
    return equal && same(was.data, node.data) ? was : node;
  };
  const notes = state.notes.map(({ id, ...note }): Element => {
    const size = { width: note.width ?? NOTE.width, height: note.height ?? NOTE.height };
    return {
      id: `note${id}`,
      type: "note",
      position: { x: note.x, y: note.y },
      data: { note, number: id },
      selected: old.get(`note${id}`)?.selected,
      draggable: id >= 0,
      selectable: id >= 0,
      zIndex: -1,
      measured: size,
      ...size,
    };
  });
  const boxes = state.picture.boxes.map((box): Element => {
    const [x, y] = state.positions.get(box.name) ?? [0, 0];
    const size = { width: WIDTH, height: heightOf(box) };
    return {
      id: `${box.id}`,
      type: "box",
      position: { x, y },
      data: { box, status: statuses.get(box.name) },
      selected: selected.has(box.name),
      draggable: box.id >= 0 && state.picture.path.length === 1,
      selectable: box.id >= 0,
      handles: handles(box),
      measured: size,
      ...size,
    };
  });
  return [...notes, ...boxes].map(kept);
}

export function edgesOf(state: State, before: WireElement[]): WireElement[] {
  const old = new Map(before.map((edge) => [edge.id, edge]));
  const boxes = new Map(state.picture.boxes.map((box) => [box.id, box]));
  const at = (box: Box) => state.positions.get(box.name) ?? [0, 0];
  const rects = state.picture.boxes.map((box) => {
    const [x, y] = at(box);
    return { x, y, width: WIDTH, height: heightOf(box) };
  });
  return state.picture.wires.map((wire) => {
    const [from, to] = [boxes.get(wire.from) as Box, boxes.get(wire.to) as Box];
    const id = `${wire.from}.${wire.output}-${wire.to}.${wire.input}`;
    const rate = state.statuses[from.name]?.rates?.[from.outputs[wire.output]?.label ?? ""];
    const start: Point = [at(from)[0] + WIDTH, at(from)[1] + portY(from, "outputs", wire.output)];
    const lane = laneOf(start, [at(to)[0], at(to)[1] + portY(to, "inputs", wire.input)], rects);
    const data = { wire, rate, lane, target: endOf(to, "inputs", wire.input) };
    const was = old.get(id);
    if (was && same(was.data, data)) return was;
    return {
      id,
      type: "wire",
      source: `${wire.from}`,
      sourceHandle: `${wire.output}`,
      target: `${wire.to}`,
      targetHandle: `${wire.input}`,
      ariaLabel: `Wire from ${from.name} to ${to.name}`,
      reconnectable: "target",
      selected: was?.selected,
      data,
    };
  });
}

export function endOf(box: Box, side: "inputs" | "outputs", index: number): End {
  return { node: box.name, port: box[side][index]?.name ?? null };
}
