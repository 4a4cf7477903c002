// Which part of the graph is in view.

import { getViewportForBounds, type Rect, useViewportStore, type Viewport } from "@xyflow/react";
import { type RefObject, useEffect, useRef, useState } from "react";
import type { Controls } from "./commands";
import { heightOf, NOTE, WIDTH } from "./geometry";
import type { Link, State } from "./link";

export const MIN_ZOOM = 0.05;
/** A graph that is too large to read whole opens at its start. */
const OPENING_ZOOM = 0.5;
const MARGIN = 24;

/** Whether the zoom is so small that only names could be read. */
export function useIsFar(): boolean {
  return useViewportStore((state) => state.transform[2] < 0.3);
}

function boundsOf(state: State, names?: string[]): Rect | undefined {
  const boxes = state.picture.boxes.filter(({ name }) => !names || names.includes(name));
  const corners = [
    ...boxes.map((box) => [...(state.positions.get(box.name) ?? [0, 0]), WIDTH, heightOf(box)]),
    ...(names ? [] : state.notes).map((n) => [
      n.x,
      n.y,
      n.width ?? NOTE.width,
      n.height ?? NOTE.height,
    ]),
  ] as [number, number, number, number][];
  if (!corners.length) return undefined;
  const [x, y] = [Math.min(...corners.map((c) => c[0])), Math.min(...corners.map((c) => c[1]))];
  const right = Math.max(...corners.map((c) => c[0] + c[2]));
  return { x, y, width: right - x, height: Math.max(...corners.map((c) => c[1] + c[3])) - y };
}

function framed(state: State, size: DOMRect, least: number): Viewport {
  const bounds = boundsOf(state);
  if (!bounds) return { x: 60, y: 100, zoom: 1 };
  const view = getViewportForBounds(bounds, size.width, size.height, least, 1, `${MARGIN}px`);
  if (view.zoom > least) return view;
  const first = boundsOf(state, [state.picture.boxes[0]?.name ?? ""]) ?? bounds;
  const tall = bounds.height * view.zoom > size.height;
  return {
    zoom: view.zoom,
    x: Math.max(view.x, MARGIN - bounds.x * view.zoom),
    y: tall ? 2 * MARGIN - first.y * view.zoom : view.y,
  };
}

function shows(view: Viewport, size: DOMRect, { x, y, width, height }: Rect): boolean {
  const [left, top] = [view.x + x * view.zoom, view.y + y * view.zoom];
  const [right, bottom] = [left + width * view.zoom, top + height * view.zoom];
  return left >= 0 && top >= 0 && right <= size.width && bottom <= size.height;
}

/** Gives the first viewport, once the pane has a size. Until the user pans, the view follows the graph. */
export function useFraming(
  link: Link,
  flow: Controls["flow"],
  pane: RefObject<HTMLElement | null>,
) {
  const [first, setFirst] = useState<Viewport>();
  const [size, setSize] = useState<DOMRect>();
  const { picture, selected } = link.state;
  const path = JSON.stringify(picture.path);
  const last = useRef({ path, selected });

  useEffect(() => {
    const observer = new ResizeObserver(([entry]) => {
      if (!entry?.contentRect.width) return;
      setSize(entry.contentRect);
      setFirst(
        (view) => view ?? link.viewport ?? framed(link.state, entry.contentRect, OPENING_ZOOM),
      );
    });
    if (pane.current) observer.observe(pane.current);
    return () => observer.disconnect();
  }, [link, pane]);

  useEffect(() => {
    if (!size) return;
    if (last.current.path !== path) link.viewport = undefined;
    last.current.path = path;
    if (picture && !link.viewport) flow.setViewport(framed(link.state, size, OPENING_ZOOM));
  }, [link, flow, size, path, picture]);

  // A node that the keyboard or the kernel selects is brought into view.
  useEffect(() => {
    const bounds = selected.length === 1 && boundsOf(link.state, selected);
    if (!size || !bounds || last.current.selected === selected) return;
    last.current.selected = selected;
    const view = flow.getViewport();
    if (shows(view, size, bounds)) return;
    const within = (offset: number, start: number, length: number, room: number) =>
      Math.max(
        MARGIN - start * view.zoom,
        Math.min(offset, room - MARGIN - (start + length) * view.zoom),
      );
    const x = within(view.x, bounds.x, bounds.width, size.width);
    flow.setViewport({ ...view, x, y: within(view.y, bounds.y, bounds.height, size.height) });
  }, [link, flow, size, selected]);

  const fit = () => {
    if (!size) return;
    link.viewport = framed(link.state, size, MIN_ZOOM);
    flow.setViewport(link.viewport);
  };
  const all = boundsOf(link.state);
  const whole = (view: Viewport) => !size || !all || shows(view, size, all);
  return { first, fit, whole };
}
