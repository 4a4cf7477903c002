// One view of the graph: it draws the link's state, and reports gestures.

import {
  Background,
  MiniMap,
  ReactFlow,
  SelectionMode,
  useEdgesState,
  useNodesState,
  useReactFlow,
  useViewport,
  type Viewport,
  ViewportPortal,
} from "@xyflow/react";
import {
  type KeyboardEvent,
  type MouseEvent,
  useCallback,
  useEffect,
  useId,
  useLayoutEffect,
  useMemo,
  useRef,
  useState,
  useSyncExternalStore,
} from "react";
import type { Point } from "../host";
import { BoxNode } from "./BoxNode";
import { colourOf } from "./colours";
import { arrowCommand, type Commands, type Controls, commandsOf } from "./commands";
import { ViewContext } from "./context";
import { type Element, edgesOf, nodesOf, type WireElement } from "./elements";
import { MIN_ZOOM, useFraming } from "./framing";
import { NOTE } from "./geometry";
import { chord } from "./keys";
import type { Link } from "./link";
import { NoteNode } from "./NoteNode";
import { Picker, type Question } from "./Picker";
import type { Edit } from "./protocol";
import { whichNode } from "./questions";
import { SelectionBar, Toolbar } from "./Toolbar";
import { Typing } from "./Typing";
import { WireEdge } from "./WireEdge";
import { useWiring } from "./wiring";

const NODE_TYPES = { box: BoxNode, note: NoteNode };
const EDGE_TYPES = { wire: WireEdge };
const MULTIPLE = ["Control", "Meta"];
const NEW_NOTE = "new note";

const miniColour = (node: Element) =>
  node.type === "box" ? colourOf(node.data.box.family) : "transparent";

/** The minimap, while a part of the graph is out of view. */
function Overview({ whole }: { whole(view: Viewport): boolean }) {
  if (whole(useViewport())) return null;
  return (
    <MiniMap<Element> pannable zoomable nodeColor={miniColour} style={{ width: 132, height: 76 }} />
  );
}

interface GraphProps {
  controls: Controls;
  commands: Commands;
  first: Viewport;
  focused: boolean;
  askAt(question: Question, x: number, y: number): void;
  children: React.ReactNode;
}

/** The part that a drag draws again and again. */
function Graph({ controls, commands, first, focused, askAt, children }: GraphProps) {
  const { link, flow } = controls;
  const { state } = link;
  const [nodes, setNodes, onNodesChange] = useNodesState<Element>([]);
  const [edges, setEdges, onEdgesChange] = useEdgesState<WireElement>([]);
  const wiring = useWiring(controls, askAt);
  const top = state.picture.path.length === 1;
  useLayoutEffect(() => {
    setNodes((before) => nodesOf(state, before));
    setEdges((before) => edgesOf(state, before));
  }, [state, setNodes, setEdges]);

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
      onNodeDoubleClick={(_, node) => {
        if (node.type === "box" && node.data.box.nested) commands.open.run();
        else if (top) controls.type(node.id);
      }}
      onDoubleClick={addHere}
      onMoveEnd={(event, viewport) => {
        if (event || link.viewport) link.viewport = viewport;
      }}
      {...wiring}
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
      {children}
    </ReactFlow>
  );
}

export function Surface({ link }: { link: Link }) {
  const state = useSyncExternalStore(link.subscribe, () => link.state);
  const flow = useReactFlow<Element, WireElement>();
  const root = useRef<HTMLDivElement>(null);
  const pane = useRef<HTMLDivElement>(null);
  const [question, setQuestion] = useState<{ asked: Question; key: number }>();
  const [typing, setTyping] = useState<string | null>(null);
  const [focused, setFocused] = useState(false);
  const noteAt = useRef({ x: 0, y: 0 });
  const { first, fit, whole } = useFraming(link, flow, pane);

  const focus = useCallback(() => root.current?.focus({ preventScroll: true }), []);
  /** Before a field goes, so that the next key does not reach the notebook. */
  const refocus = useCallback(() => {
    if (root.current?.contains(document.activeElement)) focus();
  }, [focus]);
  const view = useMemo(() => {
    const type = (id: string | null) => {
      refocus();
      setTyping(id);
    };
    return { link, typing, type };
  }, [link, typing, refocus]);

  const ask = (asked: Question) => setQuestion({ asked, key: performance.now() });
  const askAt = (asked: Question, x: number, y: number) => {
    const corner = root.current?.getBoundingClientRect() as DOMRect;
    link.viewport = flow.getViewport();
    ask({ ...asked, at: [x - corner.x, y - corner.y] });
  };
  const addNote = () => {
    const corner = pane.current?.getBoundingClientRect() as DOMRect;
    noteAt.current = flow.screenToFlowPosition({ x: corner.x + 24, y: corner.y + 16 });
    link.viewport = flow.getViewport();
    setTyping(NEW_NOTE);
  };
  const noted = (text: string) => {
    const [x, y] = [Math.round(noteAt.current.x), Math.round(noteAt.current.y)];
    if (text.trim()) link.edit({ type: "note", id: null, note: { text, x, y, ...NOTE } });
  };
  const toForm = () => {
    const form = root.current?.closest(".jf-editor")?.querySelector(".jf-side");
    form?.querySelector<HTMLElement>("input, select, textarea")?.focus();
  };
  const leave = () => root.current?.parentElement?.closest<HTMLElement>(".jp-Cell")?.focus();
  const controls = { link, flow, ask, type: setTyping, fit, addNote, toForm, leave };
  const commands = commandsOf(controls);

  // Escape in a panel leads back to the graph.
  useEffect(() => {
    const back = (event: globalThis.KeyboardEvent) => {
      const panels = root.current?.closest(".jf-editor")?.querySelector(".jf-panels");
      if (event.key === "Escape" && panels?.contains(event.target as Node)) focus();
    };
    document.addEventListener("keydown", back);
    return () => document.removeEventListener("keydown", back);
  }, [focus]);

  const onKeyDown = (event: KeyboardEvent) => {
    const keys = chord(event.nativeEvent);
    if (keys === "Enter" && event.target !== root.current) return;
    const command = Object.values(commands).find((each) => each.keys.includes(keys));
    const run = command?.run ?? arrowCommand(link, keys);
    if (!run) return;
    event.preventDefault();
    event.stopPropagation();
    if (command?.enabled !== false) run();
  };

  return (
    <ViewContext value={view}>
      <div
        ref={root}
        className="jf-surface"
        role="application"
        aria-label="Workflow graph. Press ? for the keys."
        // biome-ignore lint/a11y/noNoninteractiveTabindex: an application takes the keys itself
        tabIndex={0}
        onKeyDown={onKeyDown}
        onFocus={(event) => {
          setFocused(true);
          // Files and functions may have changed while the user was elsewhere.
          const editor = root.current?.closest(".jf-editor");
          if (!editor?.contains(event.relatedTarget)) link.ask({ type: "look" });
        }}
        onBlur={() => setFocused(false)}
        onPointerDownCapture={(event) => {
          if (!(event.target as HTMLElement).closest(".jf-picker, .jf-typing")) focus();
        }}
      >
        <Toolbar link={link} commands={commands} />
        <div ref={pane} className="jf-pane">
          {first && (
            <Graph {...{ controls, commands, first, focused, askAt }}>
              <Background gap={20} size={1.2} />
              <Overview whole={whole} />
              <SelectionBar link={link} commands={commands} />
              {typing === NEW_NOTE && (
                <ViewportPortal>
                  <div
                    className="jf-note-box jf-new"
                    style={{ left: noteAt.current.x, top: noteAt.current.y, ...NOTE }}
                  >
                    <Typing lines text="" label="Note" done={noted} />
                  </div>
                </ViewportPortal>
              )}
            </Graph>
          )}
          {!state.picture.boxes.length && !state.notes.length && typing === null && (
            <div className="jf-empty">
              <p>Start with where your data is, such as a folder of files.</p>
              <button type="button" className="jf-tool jf-main" onClick={commands.add.run}>
                Add the first node
              </button>
              <button
                type="button"
                className="jf-tool"
                onClick={() => link.ask({ type: "templates" })}
              >
                Choose a template
              </button>
            </div>
          )}
          {state.notice && (
            <div className="jf-notice" role="alert" data-problem={state.notice.problem}>
              <span>{state.notice.text}</span>
              <button
                type="button"
                aria-label="Dismiss"
                onClick={() => {
                  focus();
                  link.say(null);
                }}
              >
                ×
              </button>
            </div>
          )}
        </div>
        {question && (
          <Picker
            key={question.key}
            question={question.asked}
            close={() => {
              refocus();
              setQuestion(undefined);
            }}
          />
        )}
      </div>
    </ViewContext>
  );
}
