// The nodes and wires, and what the pointer does with them.

import {
  Background,
  MiniMap,
  type OnSelectionChangeFunc,
  ReactFlow,
  SelectionMode,
  useEdgesState,
  useNodesState,
  useViewportStore,
  type Viewport,
} from "@xyflow/react";
import { type MouseEvent, useCallback, useId, useLayoutEffect, useMemo } from "react";
import type { Point } from "../host";
import { BoxNode } from "./BoxNode";
import { colourOf } from "./colours";
import type { Controls } from "./commands";
import { type Element, edgesOf, nodesOf, type WireElement } from "./elements";
import { MIN_ZOOM, useIsFar } from "./framing";
import { NoteNode } from "./NoteNode";
import type { Question } from "./Picker";
import type { Edit } from "./protocol";
import { whichNode } from "./questions";
import { WireEdge } from "./WireEdge";
import { wiring } from "./wiring";

const NODE_TYPES = { box: BoxNode, note: NoteNode };
const EDGE_TYPES = { wire: WireEdge };
const MULTIPLE = ["Control", "Meta"];

const miniColour = (node: Element) =>
  node.type === "box" ? colourOf(node.data.box.family) : "transparent";

function Dots() {
  return useIsFar() ? null : <Background gap={20} size={1.2} />;
}

/** The minimap, while a part of the graph is out of view. */
function Overview({ whole }: { whole(view: Viewport): boolean }) {
  if (useViewportStore(({ transform: [x, y, zoom] }) => whole({ x, y, zoom }))) return null;
  return (
    <MiniMap<Element> pannable zoomable nodeColor={miniColour} style={{ width: 132, height: 76 }} />
  );
}

interface GraphProps {
  controls: Controls;
  first: Viewport;
  focused: boolean;
  askAt(question: Question, x: number, y: number): void;
  setOther(selected: boolean): void;
  whole(view: Viewport): boolean;
  children: React.ReactNode;
}

/** The part that a drag draws again and again. */
export function Graph({ controls, first, focused, askAt, setOther, whole, children }: GraphProps) {
  const { link, flow, type } = controls;
  const { state } = link;
  const [nodes, setNodes, onNodesChange] = useNodesState<Element>([]);
  const [edges, setEdges, onEdgesChange] = useEdgesState<WireElement>([]);
  // A handler that is new at each render would make every node and wire render at each move.
  const handlers = useMemo(() => {
    const onNodeDoubleClick = (_: unknown, node: Element) => {
      if (node.type === "box" && node.data.box.nested) link.enter(node.data.box);
      else if (link.state.picture.path.length === 1) type(node.id);
    };
    return { ...wiring({ link, flow }, askAt), onNodeDoubleClick };
  }, [link, flow, type, askAt]);
  const top = state.picture.path.length === 1;
  useLayoutEffect(() => {
    setNodes((before) => nodesOf(state, before));
    setEdges((before) => edgesOf(state, before));
  }, [state, setNodes, setEdges]);

  const othersSelected: OnSelectionChangeFunc<Element, WireElement> = useCallback(
    (picked) => setOther(picked.edges.length > 0 || picked.nodes.some((n) => n.type === "note")),
    [setOther],
  );
  const moved = (_: unknown, __: unknown, dragged: Element[]) => {
    const places: [string, Point][] = [];
    const edits: Edit[] = [];
    for (const node of dragged) {
      const [x, y] = [Math.round(node.position.x), Math.round(node.position.y)];
      if (node.type === "box") places.push([node.data.box.name, [x, y]]);
      else edits.push({ type: "note", id: node.data.number, note: { ...node.data.note, x, y } });
    }
    link.edit({ type: "move", places: Object.fromEntries(places) }, ...edits);
  };
  const addHere = (event: MouseEvent) => {
    if (!top || !(event.target as HTMLElement).matches(".react-flow__pane")) return;
    const { x, y } = flow.screenToFlowPosition({ x: event.clientX, y: event.clientY });
    askAt(whichNode(link, [Math.round(x), Math.round(y)], {}), event.clientX, event.clientY);
  };
  const changed: typeof onNodesChange = (changes) => {
    onNodesChange(changes);
    const names = new Set(link.state.selected);
    const picks = changes.getByType("select");
    for (const { id, selected } of picks) {
      const node = flow.getNode(id);
      if (node?.type === "box") names[selected ? "add" : "delete"](node.data.box.name);
    }
    if (picks.length) link.select([...names].filter((name) => link.state.positions.has(name)));
  };

  return (
    <ReactFlow<Element, WireElement>
      id={useId().replace(/\W/g, "")}
      nodes={nodes}
      edges={edges}
      nodeTypes={NODE_TYPES}
      edgeTypes={EDGE_TYPES}
      onNodesChange={changed}
      onEdgesChange={onEdgesChange}
      onNodeDragStart={() => {
        link.viewport = flow.getViewport();
      }}
      onNodeDragStop={moved}
      onDoubleClick={addHere}
      onSelectionChange={othersSelected}
      onMoveEnd={(event, viewport) => {
        if (event || link.viewport) link.viewport = viewport;
      }}
      {...handlers}
      defaultViewport={first}
      minZoom={MIN_ZOOM}
      onlyRenderVisibleElements
      nodesConnectable={top}
      edgesReconnectable={top}
      nodesFocusable={false}
      edgesFocusable={false}
      disableKeyboardA11y
      deleteKeyCode={null}
      panActivationKeyCode={null}
      multiSelectionKeyCode={MULTIPLE}
      selectionMode={SelectionMode.Partial}
      selectNodesOnDrag={false}
      connectOnClick={false}
      elevateNodesOnSelect={false}
      zoomOnDoubleClick={false}
      // Until it is clicked, the wheel scrolls the notebook past the editor.
      zoomOnScroll={focused}
      preventScrolling={focused}
      attributionPosition="bottom-left"
    >
      <Dots />
      <Overview whole={whole} />
      {children}
    </ReactFlow>
  );
}
