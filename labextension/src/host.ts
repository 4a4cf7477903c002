// What the plug-in offers to a surface. The two are bundled apart, and meet on the page.

export type Point = [x: number, y: number];

export interface Note {
  text: string;
  x: number;
  y: number;
  width: number | null;
  height: number | null;
}

/** Positions by node name: those that the user chose, and those that were worked out. */
export interface Layout {
  version: 1;
  placed: Record<string, Point>;
  arranged: Record<string, Point>;
  notes: Note[];
}

export interface Shelf {
  layout(): Layout | undefined;
  keep(layout: Layout): void;
}

/** The cell or the file that a workflow is written in. */
export interface Source {
  text(): string;
  replace(text: string): void;
  /** Gives the function that stops the watching. */
  watch(changed: () => void): () => void;
}

export interface Host {
  shelf?: Shelf;
  source(cell: string | null): Source | undefined;
}

export type HostFinder = (kernel: string, workflow: string) => Host | undefined;

declare global {
  var jupyflowHosts: HostFinder[] | undefined;
}

export function offerHosts(finder: HostFinder): void {
  globalThis.jupyflowHosts = [...(globalThis.jupyflowHosts ?? []), finder];
}

export function findHost(kernel: string, workflow: string): Host | undefined {
  return globalThis.jupyflowHosts?.map((find) => find(kernel, workflow)).find(Boolean);
}
