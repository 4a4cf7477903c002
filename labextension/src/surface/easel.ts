// A canvas that shows the kernel's last frame, and reports the pointer and the keys.

import type { RenderProps } from "@anywidget/types";
import { stateOf, type View } from "./state";

interface Frame {
  /** The canvas's class. */
  kind: string;
  height: number;
  width: number;
  image?: { png: DataView<ArrayBuffer>; x: number; y: number };
  /** Shapes of `length` points each, whose x and y are 16-bit integers. */
  shapes?: { colour: string; length: number; points: DataView }[];
  filled?: boolean;
  /** A number that asks for the event "seen". */
  question?: number;
}

function paintShapes(pen: CanvasRenderingContext2D, { shapes = [], filled }: Frame): void {
  pen.lineWidth = 3;
  pen.lineJoin = "round";
  for (const { colour, length, points } of shapes) {
    pen.fillStyle = pen.strokeStyle = colour;
    for (let start = 0; start < points.byteLength; start += 4 * length) {
      pen.beginPath();
      for (let at = start; at < start + 4 * length; at += 4) {
        pen.lineTo(points.getInt16(at, true), points.getInt16(at + 2, true));
      }
      if (filled) pen.fill();
      else pen.stroke();
    }
  }
}

function report(canvas: HTMLCanvasElement, send: (event: object) => void): void {
  const pointer = (event: string) => (at: PointerEvent) => {
    const scale = canvas.width / canvas.clientWidth;
    send({ event, x: at.offsetX * scale, y: at.offsetY * scale });
  };
  canvas.tabIndex = 0;
  canvas.toggleAttribute("data-lm-suppress-shortcuts", true);
  canvas.onpointerdown = pointer("down");
  canvas.onpointermove = pointer("move");
  canvas.onpointerup = pointer("up");
  canvas.onpointerleave = pointer("out");
  canvas.onkeydown = ({ key }) => send({ event: "key", key });
  canvas.onwheel = (wheel) => {
    wheel.preventDefault();
    send({ event: "wheel", down: wheel.deltaY });
  };
}

export default {
  async render({ model, el }: RenderProps<View>) {
    const state = await stateOf<{ frame: Frame }>(model);
    const canvas = el.appendChild(document.createElement("canvas"));
    const pen = canvas.getContext("2d") as CanvasRenderingContext2D;
    let [asked, painted] = [0, 0];
    const paint = async () => {
      const [frame, number] = [state.get("frame"), ++asked];
      if (frame.question !== undefined) state.send({ event: "seen" });
      const bitmap = frame.image && (await createImageBitmap(new Blob([frame.image.png])));
      if (number < painted) return;
      painted = number;
      // Setting the size clears it.
      Object.assign(canvas, { className: frame.kind, height: frame.height, width: frame.width });
      canvas.style.setProperty("--height", `${frame.height}px`);
      if (bitmap && frame.image) pen.drawImage(bitmap, frame.image.x, frame.image.y);
      paintShapes(pen, frame);
    };
    report(canvas, (event) => state.send(event));
    state.on("change:frame", paint);
    await paint();
    return () => state.off("change:frame", paint);
  },
};
