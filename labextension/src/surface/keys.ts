// Keeps JupyterLab's shortcuts, such as `d d`, away from keys that are typed in an editor.

/** Saving, and running the cell, work from everywhere. */
export function isForLab(event: KeyboardEvent): boolean {
  const typing = (event.target as Element).matches("input, textarea");
  const command = event.ctrlKey || event.metaKey;
  return event.key === "Enter"
    ? !typing && (command || event.shiftKey)
    : command && event.key === "s";
}

function guard(event: KeyboardEvent): void {
  const { target } = event;
  // Lab heeds the attribute only on the focused element itself.
  if (target instanceof Element && target.closest(".jf-editor, .jf-surface")) {
    target.toggleAttribute("data-lm-suppress-shortcuts", !isForLab(event));
  }
}

/** A click on the blank part of a panel would otherwise give the focus to the cell. */
function keepFocus({ target }: Event): void {
  if (target instanceof Element) target.closest(".jf-editor")?.setAttribute("tabindex", "-1");
}

/** Gives the function that ends it. */
export function guardKeys(): () => void {
  const end = new AbortController();
  const options = { capture: true, signal: end.signal };
  window.addEventListener("keydown", (event) => guard(event), options);
  window.addEventListener("pointerdown", (event) => keepFocus(event), options);
  return () => end.abort();
}

/** Spell a key as the commands do: "Ctrl+Shift+Z". */
export function chord(event: KeyboardEvent): string {
  const letter = /^[a-z]$/i.test(event.key);
  const shift = event.shiftKey && (letter || event.key.length > 1);
  const parts = [
    (event.ctrlKey || event.metaKey) && "Ctrl",
    event.altKey && "Alt",
    shift && "Shift",
  ];
  return [...parts, letter ? event.key.toUpperCase() : event.key].filter(Boolean).join("+");
}
