// The kernel's picture, with what the gestures that still wait will probably do to it.

import type { Note, Point } from "../host";
import type { Box, Edit, End, Picture, Traits } from "./protocol";

export interface Scene {
  picture: Picture;
  placed: Map<string, Point>;
  notes: (Note & { id: number })[];
}

/** Boxes and notes that the kernel has yet to make have ids below zero. */
export function foreseen(
  known: Pick<Traits, "picture" | "places" | "notes">,
  edits: Edit[],
): Scene {
  let { picture, notes } = known;
  const placed = new Map(Object.entries(known.places));
  const find = (end: End, side: "inputs" | "outputs") => {
    const box = picture.boxes.find(({ name }) => name === end.node);
    return { id: box?.id, index: box?.[side].findIndex(({ name }) => name === end.port) ?? -1 };
  };
  const cut = (end: End) => {
    const { id, index } = find(end, "inputs");
    picture = { ...picture, wires: picture.wires.filter((w) => w.to !== id || w.input !== index) };
  };
  edits.forEach((edit, index) => {
    const id = -1 - index;
    if (edit.type === "move") {
      for (const [name, point] of Object.entries(edit.places)) {
        if (point) placed.set(name, point);
        else placed.delete(name);
      }
    } else if (edit.type === "restore") {
      for (const [name, point] of Object.entries(edit.layout.placed)) {
        if (!placed.has(name)) placed.set(name, point);
      }
    } else if (edit.type === "note") {
      notes = [...notes.filter((note) => note.id !== edit.id), { ...edit.note, id: edit.id ?? id }];
    } else if (edit.type === "add") {
      const box = ghost(id, `${edit.label} (${index + 1})`);
      picture = { ...picture, boxes: [...picture.boxes, box] };
      if (edit.at) placed.set(box.name, edit.at);
    } else if (edit.type === "wire") {
      const [from, to] = [find(edit.source, "outputs"), find(edit.target, "inputs")];
      if (from.id === undefined || to.id === undefined || from.index < 0 || to.index < 0) return;
      for (const end of [edit.target, edit.instead]) if (end) cut(end);
      const wire = { from: from.id, output: from.index, to: to.id, input: to.index };
      picture = { ...picture, wires: [...picture.wires, { ...wire, kind: "rows" }] };
    } else if (edit.type === "remove") {
      edit.wires.forEach(cut);
      const boxes = picture.boxes.filter(({ name }) => !edit.nodes.includes(name));
      const kept = new Set(boxes.map((box) => box.id));
      const wires = picture.wires.filter((wire) => kept.has(wire.from) && kept.has(wire.to));
      picture = { ...picture, boxes, wires };
      notes = notes.filter((note) => !edit.notes.includes(note.id));
    }
  });
  return { picture, placed, notes };
}

function ghost(id: number, name: string): Box {
  const ports = { inputs: [], outputs: [], spare: [], settings: [] };
  const flags = { nested: false, bypassed: false, problem: "waits for the kernel" };
  return { id, name, family: "", calls: "", help: "", ...ports, ...flags };
}
