// What Python sends to the surface, and what the surface sends back.

import type { Layout, Note, Point } from "../host";

export type Kind = "rows" | "stream" | "sets";

export interface Port {
  /** Null for the whole output of a node. */
  name: string | null;
  label: string;
  kind: Kind;
  open?: boolean;
}

export interface Box {
  id: number;
  name: string;
  family: string;
  /** Its function or verb, where its name does not tell. */
  calls: string;
  help: string;
  inputs: Port[];
  outputs: Port[];
  /** Further parameters that a wire can be led to. */
  spare: Port[];
  settings: { name: string; text: string; kind: string }[];
  nested: boolean;
  bypassed: boolean;
  problem: string | null;
}

/** Nodes by id, and ports by index. */
export interface Wire {
  from: number;
  output: number;
  to: number;
  input: number;
  kind: Kind;
}

export interface Picture {
  /** The workflow's name, then those of the sub-workflows that are open. */
  path: string[];
  boxes: Box[];
  wires: Wire[];
}

/** What the names of the boxes start with, in an open sub-workflow. */
export function prefixOf({ path }: Picture): string {
  return path
    .slice(1)
    .map((name) => `${name}/`)
    .join("");
}

export interface Status {
  state: "planned" | "running" | "done" | "cached" | "stale" | "failed";
  text: string;
  detail: string;
  fraction: number | null;
  /** By output label. */
  rates: Record<string, string>;
}

export interface Entry {
  id: string;
  name: string;
  family: string;
  summary: string;
  takes: boolean;
}

export type Traits = {
  name: string;
  /** Tells this workflow from all others that the browser meets, across restarts. */
  key: string;
  picture: Picture;
  places: Record<string, Point>;
  notes: (Note & { id: number })[];
  history: { undo: boolean; redo: boolean };
  statuses: Record<string, Status>;
  activity: { running: boolean; text: string };
  catalogue: Entry[];
  files: Entry[];
  selected: string[];
  /** Whether the kernel has had the stored layout. */
  restored: boolean;
  /** The last gesture that was dealt with, by page. */
  handled: Record<string, number>;
  cell: string | null;
  rewrite: { before: string; after: string } | null;
  /** The edits that no cell can take, as code: this kernel's, and those of earlier ones. */
  unwritten: string;
  stranded: string;
};

export interface End {
  node: string;
  port: string | null;
}

/** Gestures name their nodes, since ids do not outlast the kernel. */
export type Edit =
  | { type: "add"; entry: string; label: string; at: Point | null; source?: End; target?: End }
  | { type: "wire"; source: End; target: End; instead?: End }
  | { type: "remove"; nodes: string[]; wires: End[]; notes: number[] }
  | { type: "rename"; node: string; name: string }
  | { type: "move"; places: Record<string, Point | null> }
  | { type: "note"; id: number | null; note: Note }
  | { type: "duplicate" | "bypass"; nodes: string[] }
  | { type: "paste" | "undo" | "redo" }
  | { type: "load"; path: string }
  | { type: "enter"; address: string[]; value: string | boolean }
  | { type: "restore"; layout: Layout };

export type Request =
  | { type: "copy"; nodes: string[] }
  | { type: "run"; nodes: string[]; trial: boolean }
  | { type: "open"; path: string[] }
  | { type: "failures"; node: string }
  | { type: "text"; text: string | null }
  | { type: "stop" | "browse" | "look" | "templates" };

/** Edits that are one step of the history. */
export interface Gesture {
  page: string;
  number: number;
  edits: Edit[];
}

export interface Notice {
  text: string;
  problem: boolean;
}
