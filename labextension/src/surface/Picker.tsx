// A searchable list, in families that fold, for the mouse and the keyboard.

import { type KeyboardEvent, useEffect, useId, useRef, useState } from "react";
import type { Point } from "../host";
import { hueOf } from "./colours";

export interface Choice {
  name: string;
  family?: string;
  summary?: string;
  keys?: string;
  choose(): void;
}

export interface Question {
  title: string;
  /** A function, since the kernel may add to them while the list is open. */
  choices(search: string): Choice[];
  /** Where to show it, in pixels of the surface. */
  at?: Point;
}

/** A choice, or the head of a family, which is `open` or not. */
type Line = Choice & { open?: boolean; depth?: number };

const SIZE = { width: 300, height: 330 };
const UNFOLDED = 24;

function found(choices: Choice[], search: string): Choice[] {
  const words = search.toLowerCase().split(/\s+/).filter(Boolean);
  const rank = ({ name, family = "", summary = "" }: Choice) => {
    const own = name.toLowerCase();
    const has = (text: string) => words.every((word) => text.toLowerCase().includes(word));
    const tests = [own === words.join("_"), own.startsWith(words.join("_")), has(own)];
    return [...tests, has(`${family} ${own}`), has(`${family} ${own} ${summary}`)].indexOf(true);
  };
  const ranked = choices.map((choice) => ({ choice, rank: rank(choice) }));
  return ranked
    .filter((item) => item.rank >= 0)
    .sort((a, b) => a.rank - b.rank)
    .map((item) => item.choice);
}

export function Picker({ question, close }: { question: Question; close(): void }) {
  const [search, setSearch] = useState("");
  const [toggled, setToggled] = useState<string[]>([]);
  const [wanted, setActive] = useState(0);
  const input = useRef<HTMLInputElement>(null);
  const list = useRef<HTMLDivElement>(null);
  const id = useId();
  useEffect(() => input.current?.focus({ preventScroll: true }), []);

  const choices = question.choices(search);
  const branch = (members: Choice[], path: string[]): Line[] => {
    const part = (choice: Choice) => (choice.family || undefined)?.split("/")[path.length];
    const below = [...new Set(members.map(part))].flatMap((name): Line[] => {
      if (name === undefined) return [];
      const family = [...path, name].join("/");
      const inside = members.filter((choice) => part(choice) === name);
      const open = toggled.includes(family) === choices.length > UNFOLDED;
      const rest = toggled.filter((other) => other !== family);
      const choose = () => setToggled(rest.length < toggled.length ? rest : [...rest, family]);
      const head = { name, family, keys: `${inside.length}`, open, choose, depth: path.length };
      return [head, ...(open ? branch(inside, [...path, name]) : [])];
    });
    const own = members.filter((choice) => part(choice) === undefined);
    return [...below, ...own.map((choice) => ({ ...choice, depth: path.length }))];
  };
  const lines: Line[] = search.trim() ? found(choices, search) : branch(choices, []);
  const active = Math.min(wanted, lines.length - 1);

  const take = (line: Line | undefined) => {
    if (line && line.open === undefined) close();
    line?.choose();
  };
  const onKeyDown = (event: KeyboardEvent) => {
    event.stopPropagation();
    const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
    if (step && lines.length) {
      const next = (active + step + lines.length) % lines.length;
      setActive(next);
      const [all, line] = [list.current, list.current?.children[next] as HTMLElement];
      all?.scrollTo({ top: line.offsetTop - all.clientHeight / 2 });
    } else if (event.key === "Enter") take(lines[active]);
    else if (event.key === "Escape") close();
    else return;
    event.preventDefault();
  };

  const [x, y] = question.at ?? [8, 42];
  const style = {
    width: SIZE.width,
    maxHeight: `min(${SIZE.height}px, 100% - 50px)`,
    left: `max(4px, min(${x}px, 100% - ${SIZE.width + 8}px))`,
    top: `max(42px, min(${y}px, 100% - ${SIZE.height + 8}px))`,
  };
  return (
    <div className="jf-picker" style={style} role="dialog" aria-label={question.title}>
      <input
        ref={input}
        role="combobox"
        aria-expanded="true"
        aria-controls={id}
        aria-activedescendant={`${id}-${active}`}
        aria-label={question.title}
        placeholder={question.title}
        spellCheck={false}
        value={search}
        onKeyDown={onKeyDown}
        onBlur={() => document.hasFocus() && close()}
        onChange={(event) => {
          setSearch(event.target.value);
          setActive(0);
        }}
      />
      <div ref={list} id={id} role="listbox" tabIndex={-1} onMouseDown={(e) => e.preventDefault()}>
        {lines.map((line, index) => (
          <button
            type="button"
            role="option"
            tabIndex={-1}
            id={`${id}-${index}`}
            key={`${line.family}/${line.name}/${line.open}/${line.summary}`}
            aria-selected={index === active}
            data-open={line.open}
            data-marked={!!line.family && (line.open !== undefined || line.depth === undefined)}
            style={{ ...hueOf(line.family ?? ""), paddingLeft: 8 + 16 * (line.depth ?? 0) }}
            onMouseMove={() => setActive(index)}
            onClick={() => take(line)}
          >
            <span className="jf-choice">{line.name}</span>
            <span className="jf-aside">{line.keys ?? (search.trim() && line.family)}</span>
          </button>
        ))}
      </div>
      <footer>{lines.length ? lines[active]?.summary : "Nothing fits."}</footer>
    </div>
  );
}
