// What a wire that is dragged does where it is dropped.

import type { Connection, FinalConnectionState, ReactFlowProps } from "@xyflow/react";
import type { Point } from "../host";
import type { Controls } from "./commands";
import { type Element, endOf, type WireElement } from "./elements";
import { WIDTH } from "./geometry";
import type { Question } from "./Picker";
import type { Box, End } from "./protocol";
import { whichInput, whichNode } from "./questions";

export function wiring(
  { link, flow }: Pick<Controls, "link" | "flow">,
  askAt: (question: Question, x: number, y: number) => void,
): ReactFlowProps<Element, WireElement> {
  /** The input that the wire in hand was pulled off. */
  let pulled: End | undefined;
  const boxOf = (id: string | undefined) => link.state.picture.boxes.find((b) => `${b.id}` === id);
  const wire = (source: End, target: End) => {
    const instead = pulled;
    if (JSON.stringify(instead) !== JSON.stringify(target)) {
      link.edit({ type: "wire", source, target, instead });
    }
  };
  const connect = ({ source, sourceHandle, target, targetHandle }: Connection) =>
    wire(
      endOf(boxOf(source) as Box, "outputs", Number(sourceHandle)),
      endOf(boxOf(target) as Box, "inputs", Number(targetHandle)),
    );

  const drop = (event: MouseEvent | TouchEvent, state: FinalConnectionState) => {
    const from = boxOf(state.fromHandle?.nodeId);
    if (state.isValid || !state.fromHandle || !from) return;
    const { clientX: x, clientY: y } =
      "changedTouches" in event ? (event.changedTouches[0] as Touch) : event;
    const forwards = state.fromHandle.type === "source";
    const end = endOf(from, forwards ? "outputs" : "inputs", Number(state.fromHandle.id));
    const under = document.elementFromPoint(x, y);
    const onto = boxOf(under?.closest<HTMLElement>(".react-flow__node")?.dataset.id);
    if (onto === from || !under?.closest(".react-flow")) return;
    if (onto && !forwards) wire(endOf(onto, "outputs", 0), end);
    else if (onto) {
      const [open, ...others] = onto.inputs.filter((port) => port.open);
      if (open && !others.length) wire(end, { node: onto.name, port: open.name });
      else askAt(whichInput(link, end, [onto]), x, y);
    } else if (pulled) {
      link.edit({ type: "remove", nodes: [], notes: [], wires: [pulled] });
    } else {
      const point = flow.screenToFlowPosition({ x, y });
      const at: Point = [Math.round(point.x) - (forwards ? 0 : WIDTH), Math.round(point.y) - 14];
      askAt(whichNode(link, at, forwards ? { source: end } : { target: end }), x, y);
    }
  };

  return {
    onConnect: connect,
    onConnectEnd: drop,
    onReconnect: (_, connection) => connect(connection),
    onReconnectStart: (_, edge) => {
      pulled = edge.data?.target;
    },
    onReconnectEnd: () => {
      pulled = undefined;
    },
  };
}
