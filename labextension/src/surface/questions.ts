// The lists that the surface asks the user to choose from.

import type { Point } from "../host";
import type { Link } from "./link";
import type { Choice, Question } from "./Picker";
import type { Box, End, Port } from "./protocol";

/** Which node to add, perhaps after an output or before an input. */
export function whichNode(link: Link, at: Point | null, ends: { source?: End; target?: End }) {
  link.ask({ type: "browse" });
  const title = ends.source ? `Add a node after ${ends.source.node}` : "Add a node";
  const choices = () =>
    link.state.catalogue.map(({ id, takes, ...entry }): Choice => {
      const wired = takes ? ends : { target: ends.target };
      const choose = () => link.edit({ type: "add", entry: id, label: entry.name, at, ...wired });
      return { ...entry, choose };
    });
  return { title, choices } satisfies Question;
}

/** Which input or parameter, of some nodes, to lead a wire to. */
export function whichInput(link: Link, source: End, boxes: Box[]): Question {
  const choice = (box: Box, port: Port): Choice => ({
    name: boxes.length > 1 ? `${box.name}: ${port.label}` : port.label,
    family: boxes.length > 1 ? box.name : undefined,
    choose: () => link.edit({ type: "wire", source, target: { node: box.name, port: port.name } }),
  });
  const choices = () =>
    boxes.flatMap((box) => [...box.inputs, ...box.spare].map((port) => choice(box, port)));
  return { title: `Wire ${source.node} to`, choices };
}

export function whichWire(link: Link, box: Box): Question {
  const cut = (port: string | null) =>
    link.edit({ type: "remove", nodes: [], notes: [], wires: [{ node: box.name, port }] });
  const wired = box.inputs.filter((port) => !port.open);
  const choices = () => wired.map((port) => ({ name: port.label, choose: () => cut(port.name) }));
  return { title: `Cut a wire into ${box.name}`, choices };
}

export function whichFile(link: Link): Question {
  link.ask({ type: "browse" });
  const load = (path: string) => () => link.edit({ type: "load", path });
  const choices = (search: string): Choice[] => {
    const path = search.trim();
    const listed = link.state.files.map((file) => ({ ...file, choose: load(file.id) }));
    const typed = /\.\w+$/.test(path) && !listed.some((file) => file.name === path);
    return typed ? [...listed, { name: path, choose: load(path) }] : listed;
  };
  return { title: "A .py, .jflow or Designer .json file", choices };
}
