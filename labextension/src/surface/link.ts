// The line to the kernel, which all views of one workflow share.

import type { AnyModel } from "@anywidget/types";
import type { Viewport } from "@xyflow/react";
import { findHost, type Layout, type Point, type Shelf } from "../host";
import { arrange } from "./arrangement";
import { Outbox } from "./outbox";
import type { Box, Edit, Notice, Picture, Request, Traits } from "./protocol";
import { prefixOf } from "./protocol";
import { foreseen, type Scene } from "./scene";
import { Scribe } from "./scribe";
import { store, stored } from "./storage";

const DRAWN = [
  "picture",
  "places",
  "notes",
  "handled",
  "history",
  "statuses",
  "activity",
  "catalogue",
  "files",
  "selected",
  "restored",
] as const;

const GONE = { text: "The kernel has restarted. Run the editor's cell again.", problem: true };

export interface State extends Scene, Omit<Pick<Traits, (typeof DRAWN)[number]>, keyof Scene> {
  positions: Map<string, Point>;
  waiting: number;
  notice: Notice | null;
}

export class Link {
  state!: State;
  /** Where the last view looked, so that running the cell again does not move the picture. */
  viewport: Viewport | undefined;
  private readonly listeners = new Set<() => void>();
  private readonly outbox: Outbox;
  private readonly scribe: Scribe;
  private arranged = new Map<string, Point>();
  private laidOut: { picture: Picture; positions: Map<string, Point> } | undefined;
  private notice: Notice | null = null;
  private restoring: Edit[] = [];
  private edited = false;
  private shelved = false;
  private due = false;

  constructor(
    private readonly model: AnyModel<Traits>,
    private readonly manager: unknown,
  ) {
    this.outbox = new Outbox(model.get("key"));
    this.scribe = new Scribe(
      () => this.host?.source(model.get("cell")),
      (text) => this.ask({ type: "text", text }),
    );
    for (const name of DRAWN) model.on(`change:${name}`, () => this.soon());
    model.on("change:cell", () => this.scribe.watch());
    model.on("change:rewrite", () => this.scribe.write(model.get("rewrite")));
    const code = `unwritten:${model.get("key")}`;
    const keepCode = () => {
      const lines = [model.get("stranded"), model.get("unwritten")].join("\n").trim();
      if (model.get("restored")) store(code, lines || undefined);
    };
    for (const name of ["unwritten", "stranded", "restored"]) model.on(`change:${name}`, keepCode);
    model.on("msg:custom", (notice: Notice) => this.say(notice));
    this.scribe.watch();
    this.scribe.write(model.get("rewrite"));
    this.outbox.confirm(model.get("handled"));
    const left = this.outbox.waiting;
    this.edited = left.length > 0;
    const layout = this.shelf.layout();
    if (layout?.version === 1) {
      this.shelved = true;
      this.arranged = new Map(Object.entries({ ...layout.placed, ...layout.arranged }));
      if (!model.get("restored")) this.restoring = [{ type: "restore", layout }];
    }
    if (!model.get("restored") || left.length) {
      const kept = { layout: this.shelved ? layout : null, code: stored(code) ?? "" };
      this.send({ type: "resume", gestures: left, ...kept });
    }
    this.update();
  }

  private get host() {
    const { kernel } = this.manager as { kernel?: { id: string } | null };
    return kernel ? findHost(kernel.id, this.model.get("name")) : undefined;
  }

  private get shelf(): Shelf {
    const key = `layout:${this.model.get("key")}`;
    return this.host?.shelf ?? { layout: () => stored(key), keep: (layout) => store(key, layout) };
  }

  subscribe = (listener: () => void): (() => void) => {
    this.listeners.add(listener);
    return () => this.listeners.delete(listener);
  };

  edit(...edits: Edit[]): void {
    this.edited ||= edits[0]?.type !== "enter";
    this.notice = null;
    // A new node may get the name of one that was removed, but not its place.
    for (const name of edits[0]?.type === "add" ? this.arranged.keys() : []) {
      if (!this.state.positions.has(name)) this.arranged.delete(name);
    }
    this.scribe.report();
    this.send({ type: "gesture", ...this.outbox.add(edits) });
    this.update();
  }

  ask(request: Request): void {
    const sent = this.send(request);
    if (request.type === "run") this.say(sent ? null : GONE);
  }

  /** Open a sub-workflow. */
  enter({ name }: Box): void {
    const { picture } = this.state;
    this.ask({
      type: "open",
      path: [...picture.path.slice(1), name.slice(prefixOf(picture).length)],
    });
  }

  select(names: string[]): void {
    if (JSON.stringify(names) === JSON.stringify(this.model.get("selected"))) return;
    this.model.set("selected", names);
    this.model.save_changes();
    this.update();
  }

  say(notice: Notice | null): void {
    this.notice = notice;
    this.update();
  }

  /** Work out anew where the nodes go that the user has not placed. */
  rearrange(): void {
    this.edited ||= this.shelved;
    this.arranged.clear();
    this.laidOut = undefined;
    this.update();
  }

  close(): void {
    this.scribe.stop();
  }

  private send(message: object): boolean {
    try {
      this.model.send(message);
      return true;
    } catch {
      return false; // the kernel is gone, and edits stay in the outbox for the next one
    }
  }

  private soon(): void {
    if (this.due) return;
    this.due = true;
    queueMicrotask(() => {
      this.due = false;
      this.update();
    });
  }

  private update(): void {
    const traits = Object.fromEntries(DRAWN.map((name) => [name, this.model.get(name)]));
    const known = traits as Pick<Traits, (typeof DRAWN)[number]>;
    this.outbox.confirm(known.handled);
    if (known.restored) this.restoring = [];
    const edits = [...this.restoring, ...this.outbox.waiting.flatMap((gesture) => gesture.edits)];
    const scene = foreseen(known, edits);
    const positions = this.positions(scene);
    if (!edits.length && scene.picture.path.length === 1) this.keep(scene);
    const waiting = this.outbox.waiting.length;
    this.state = { ...known, ...scene, positions, waiting, notice: this.notice };
    for (const listener of this.listeners) listener();
  }

  private positions({ picture, placed }: Scene): Map<string, Point> {
    const before = this.laidOut;
    let positions = before?.positions;
    if (!positions || before?.picture !== picture) {
      const inside = picture.path.length > 1;
      if (before?.picture.path.length === 1 && !inside) this.followNames(before.picture, picture);
      // Until the user has had a hand in it, the whole diagram is free to follow the code.
      const settled = !inside && (this.edited || this.shelved || placed.size > 0);
      const fixed = new Map(settled ? [...this.arranged, ...placed] : placed);
      positions = arrange(picture, fixed);
      for (const { id, name } of inside ? [] : picture.boxes) {
        if (id >= 0 && !placed.has(name)) this.arranged.set(name, positions.get(name) as Point);
      }
      this.laidOut = { picture, positions };
    }
    const at = (name: string, point: Point) => placed.get(name) ?? this.arranged.get(name) ?? point;
    return new Map([...positions].map(([name, point]) => [name, at(name, point)]));
  }

  private followNames(before: Picture, after: Picture): void {
    const points = new Map(before.boxes.map((box) => [box.id, this.arranged.get(box.name)]));
    for (const { id, name } of after.boxes) {
      const point = points.get(id);
      if (point) this.arranged.set(name, point);
    }
  }

  private keep({ picture, placed, notes }: Scene): void {
    // Looking at a notebook does not change it.
    const kept = this.shelf.layout();
    const known = new Set(Object.keys({ ...kept?.placed, ...kept?.arranged }));
    const grown = kept && picture.boxes.some(({ name }) => !known.has(name));
    if (!this.edited && !grown) return;
    const loose = picture.boxes.filter(({ name }) => !placed.has(name));
    const layout: Layout = {
      version: 1,
      placed: Object.fromEntries(placed),
      arranged: Object.fromEntries(
        loose.map(({ name }) => [name, this.arranged.get(name) ?? [0, 0]]),
      ),
      notes: notes.map(({ id: _, ...note }) => note),
    };
    if (JSON.stringify(layout) !== JSON.stringify(kept)) this.shelf.keep(layout);
  }
}
