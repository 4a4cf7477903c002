// A text that is typed in place. Leaving it keeps the text, and Escape does not.

import { type KeyboardEvent, useEffect, useRef } from "react";
import { useView } from "./context";

interface Props {
  text: string;
  label: string;
  lines?: boolean;
  done(text: string): void;
}

export function Typing({ text, label, lines, done }: Props) {
  const { type } = useView();
  const field = useRef<HTMLInputElement & HTMLTextAreaElement>(null);
  const ended = useRef(false);
  useEffect(() => {
    field.current?.focus({ preventScroll: true });
    field.current?.select();
  }, []);
  const end = (keep: boolean) => {
    if (ended.current) return;
    ended.current = true;
    done(keep ? (field.current?.value ?? text) : text);
    type(null);
  };
  const onKeyDown = (event: KeyboardEvent) => {
    event.stopPropagation();
    const enter = event.key === "Enter" && !(lines && event.shiftKey);
    if (event.nativeEvent.isComposing || !(enter || event.key === "Escape")) return;
    event.preventDefault();
    end(enter);
  };
  const Field = lines ? "textarea" : "input";
  return (
    <Field
      ref={field}
      className="jf-typing nodrag nopan"
      aria-label={label}
      defaultValue={text}
      spellCheck={!!lines}
      onKeyDown={onKeyDown}
      onBlur={() => end(true)}
    />
  );
}
