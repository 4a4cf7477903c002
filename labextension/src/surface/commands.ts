// All that the user can do, for the toolbars, the keyboard and the list of commands alike.

import type { ReactFlowInstance } from "@xyflow/react";
import type { Point } from "../host";
import { type Element, endOf, type WireElement } from "./elements";
import type { IconName } from "./Icon";
import type { Link } from "./link";
import type { Question } from "./Picker";
import type { Box, End } from "./protocol";
import { whichFile, whichInput, whichNode, whichWire } from "./questions";

export interface Command {
  label: string;
  keys: string[];
  icon?: IconName;
  enabled: boolean;
  run(): void;
}

export interface Controls {
  link: Link;
  flow: ReactFlowInstance<Element, WireElement>;
  ask(question: Question): void;
  type(id: string): void;
  fit(): void;
  addNote(): void;
  toForm(): void;
  /** Whether a wire or a note is selected. */
  other: boolean;
}

export type Commands = ReturnType<typeof commandsOf>;

const NUDGE = 16;
const ARROWS: Record<string, Point> = {
  ArrowLeft: [-1, 0],
  ArrowRight: [1, 0],
  ArrowUp: [0, -1],
  ArrowDown: [0, 1],
};

function command(label: string, keys: string, run: () => void, enabled = true, icon?: IconName) {
  return { label, keys: keys.split(" "), run, enabled, icon } satisfies Command;
}

export function commandsOf(controls: Controls) {
  const { link, flow, ask } = controls;
  const { picture, history, activity, selected, waiting } = link.state;
  const chosen = new Set(selected);
  const boxes = picture.boxes.filter((box) => chosen.has(box.name));
  const nodes = boxes.map((box) => box.name);
  const one = boxes.length === 1 ? boxes[0] : undefined;
  const top = picture.path.length === 1;
  const some = top && nodes.length > 0;
  const idle = !activity.running;
  const filled = picture.boxes.length > 0;

  const run = (names: string[], trial = false) => link.ask({ type: "run", nodes: names, trial });
  const open = (path: string[]) => link.ask({ type: "open", path });
  const copy = () => link.ask({ type: "copy", nodes });
  const withOutput = (box: Box, then: (source: End) => void) => {
    const choices = box.outputs.map((port, index) => ({
      name: port.label,
      choose: () => then(endOf(box, "outputs", index)),
    }));
    if (choices.length > 1) ask({ title: `Which output of ${box.name}?`, choices: () => choices });
    else choices[0]?.choose();
  };
  const add = () =>
    one ? withOutput(one, (source) => ask(whichNode(link, null, { source }))) : addAlone();
  const addAlone = () => ask(whichNode(link, null, {}));
  const wire = () => {
    const others = picture.boxes.filter((box) => box !== one);
    if (one) withOutput(one, (source) => ask(whichInput(link, source, others)));
  };
  const remove = () => {
    const picked = flow.getNodes().filter((node) => node.selected);
    const notes = picked.flatMap((node) => (node.type === "note" ? [node.data.number] : []));
    const wires = flow.getEdges().flatMap((edge) => {
      // A frame around nodes selects their wires too, and those go with the nodes.
      return edge.selected && edge.data && !nodes.length ? [edge.data.target] : [];
    });
    if (nodes.length + notes.length + wires.length)
      link.edit({ type: "remove", nodes, wires, notes });
  };
  const cut = () => {
    copy();
    remove();
  };
  const arrange = (release: string[]) => () => {
    const places = Object.fromEntries(release.map((name) => [name, null]));
    if (release.length) link.edit({ type: "move", places });
    link.rearrange();
    controls.fit();
  };
  const arrangements = () => [
    { name: "All nodes", choose: arrange([...link.state.placed.keys()]) },
    { name: "Those that I did not place", choose: arrange([]) },
    ...(some ? [{ name: "The selected nodes too", choose: arrange(nodes) }] : []),
  ];
  const help = () => {
    const choices = Object.values(commands)
      .filter((each) => each.enabled)
      .map((each) => ({ name: each.label, keys: each.keys[0], choose: each.run }));
    ask({ title: "Commands and their keys", choices: () => choices });
  };
  const back = () => {
    if (nodes.length) link.select([]);
    else if (!top) open(picture.path.slice(1, -1));
  };
  const rename = () => {
    const node = flow.getNodes().find((each) => each.selected);
    if (node) controls.type(node.id);
  };
  const edit = (type: "undo" | "redo" | "paste") => () => link.edit({ type });
  const each = (type: "duplicate" | "bypass") => () => link.edit({ type, nodes });
  const all = () => link.select(picture.boxes.map((box) => box.name));
  const inside = () => one && link.enter(one);

  const commands = {
    add: command("Add a node", "A /", add, top, "add"),
    note: command("Add a note", "N", controls.addNote, top, "note"),
    load: command("Open a file", "O", () => ask(whichFile(link)), top, "load"),
    run: command("Run all", "Shift+R", () => run([]), idle && filled, "run"),
    until: command("Run up to here", "R", () => run(nodes), idle && nodes.length > 0, "until"),
    trial: command("Try on a few rows", "T", () => run(nodes, true), idle && filled, "trial"),
    stop: command("Stop", "S", () => link.ask({ type: "stop" }), activity.running, "stop"),
    undo: command("Undo", "Ctrl+Z", edit("undo"), history.undo || waiting > 0, "undo"),
    redo: command("Redo", "Ctrl+Shift+Z Ctrl+Y", edit("redo"), history.redo || waiting > 0, "redo"),
    wire: command("Wire to another node", "W", wire, top && !!one),
    unwire: command("Cut a wire", "X", () => one && ask(whichWire(link, one)), top && !!one),
    form: command("Go to the form", "Enter", controls.toForm),
    rename: command("Rename", "F2", rename, top && (!!one || controls.other), "rename"),
    duplicate: command("Duplicate", "Ctrl+D", each("duplicate"), some, "duplicate"),
    bypass: command("Bypass", "B", each("bypass"), some, "bypass"),
    remove: command(
      "Delete",
      "Delete Backspace",
      remove,
      some || (top && controls.other),
      "remove",
    ),
    copy: command("Copy", "Ctrl+C", copy, some),
    cut: command("Cut", "Ctrl+X", cut, some),
    paste: command("Paste", "Ctrl+V", edit("paste"), top),
    all: command("Select all", "Ctrl+A", all),
    open: command("Open the sub-workflow", "E", inside, !!one?.nested, "open"),
    back: command(top || nodes.length ? "Select nothing" : "Fold the sub-workflow", "Escape", back),
    arrange: command(
      "Arrange",
      "L",
      () => ask({ title: "Arrange", choices: arrangements }),
      top && filled,
      "arrange",
    ),
    fit: command("Show all", "F", controls.fit, filled, "fit"),
    zoomIn: command("Zoom in", "+ =", () => flow.zoomIn()),
    zoomOut: command("Zoom out", "-", () => flow.zoomOut()),
    help: command("Commands and their keys", "?", (): void => help(), true, "help"),
  };
  return commands;
}

/** An arrow selects the nearest node that way, and with Shift moves the selected ones. */
export function arrowCommand(link: Link, chord: string): (() => void) | undefined {
  const way = ARROWS[chord.replace("Shift+", "")];
  if (!way) return undefined;
  const { positions, selected, picture } = link.state;
  const present = selected.filter((name) => positions.has(name));
  const at = (name: string) => positions.get(name) as Point;
  if (chord.startsWith("Shift+")) {
    const nudged = (name: string) => [at(name)[0] + NUDGE * way[0], at(name)[1] + NUDGE * way[1]];
    const places = Object.fromEntries(present.map((name) => [name, nudged(name) as Point]));
    return () => present.length && picture.path.length === 1 && link.edit({ type: "move", places });
  }
  const from = present[0];
  const distance = (name: string) => {
    if (from === undefined) return at(name)[0] + at(name)[1];
    const [x, y] = [at(name)[0] - at(from)[0], at(name)[1] - at(from)[1]];
    const along = x * way[0] + y * way[1];
    return along > 0 ? along + 3 * Math.abs(x * way[1] + y * way[0]) : Infinity;
  };
  const [nearest] = [...positions.keys()]
    .filter((name) => distance(name) < Infinity)
    .sort((a, b) => distance(a) - distance(b));
  return () => nearest !== undefined && link.select([nearest]);
}
