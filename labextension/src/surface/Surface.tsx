// One view of the graph: it draws the link's state, and reports gestures.

import { useReactFlow, ViewportPortal } from "@xyflow/react";
import {
  type KeyboardEvent,
  useCallback,
  useEffect,
  useMemo,
  useRef,
  useState,
  useSyncExternalStore,
} from "react";
import { arrowCommand, commandsOf } from "./commands";
import { ViewContext } from "./context";
import type { Element, WireElement } from "./elements";
import { useFraming } from "./framing";
import { Graph } from "./Graph";
import { NOTE } from "./geometry";
import { chord } from "./keys";
import type { Link } from "./link";
import { Picker, type Question } from "./Picker";
import { Toolbar } from "./Toolbar";
import { Typing } from "./Typing";

const NEW_NOTE = "new note";

export function Surface({ link }: { link: Link }) {
  const state = useSyncExternalStore(link.subscribe, () => link.state);
  const flow = useReactFlow<Element, WireElement>();
  const root = useRef<HTMLDivElement>(null);
  const pane = useRef<HTMLDivElement>(null);
  const [question, setQuestion] = useState<{ asked: Question; key: number }>();
  const [typing, setTyping] = useState<string | null>(null);
  const [focused, setFocused] = useState(false);
  const [other, setOther] = useState(false);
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

  const ask = useCallback((asked: Question) => setQuestion({ asked, key: performance.now() }), []);
  const askAt = useCallback(
    (asked: Question, x: number, y: number) => {
      const corner = root.current?.getBoundingClientRect() as DOMRect;
      link.viewport = flow.getViewport();
      ask({ ...asked, at: [x - corner.x, y - corner.y] });
    },
    [link, flow, ask],
  );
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
  const controls = { link, flow, ask, type: setTyping, fit, addNote, toForm, other };
  const commands = commandsOf(controls);

  // Escape in a panel leads back to the graph.
  useEffect(() => {
    const back = (event: globalThis.KeyboardEvent) => {
      const editor = root.current?.closest(".jf-editor");
      if (event.key === "Escape" && editor?.contains(event.target as Node)) focus();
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
            <Graph {...{ controls, first, focused, askAt, setOther, whole }}>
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
