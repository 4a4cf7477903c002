// Takes what the user enters in the editor's forms, before the controls send it themselves.
// addresses.py says which controls those are.

import type { Edit } from "./protocol";

function addressOf(control: Element): string[] {
  const marks = [];
  for (let box: Element | null = control; box; box = box.parentElement) {
    marks.push(...[...box.classList].filter((name) => name.startsWith("jf-at-")));
  }
  return marks;
}

/** The kernel draws a slider anew when its value changes, which would take the keys from it. */
function keepFocus(control: Element): void {
  new MutationObserver((_, observer) => {
    observer.disconnect();
    if (document.activeElement === document.body) control.querySelector("input")?.focus();
  }).observe(control, { childList: true, subtree: true });
}

/** Gives the function that ends it. */
export function takeEntries(surface: Element, edit: (edit: Edit) => void): () => void {
  const take = (event: Event) => {
    const target = event.target as HTMLInputElement;
    const control = target.closest?.('[class*="jf-at-control="]');
    if (!control?.closest(".jf-editor")?.contains(surface)) return;
    const ticked = target.type === "checkbox";
    const made = event.type === (control.matches("button") ? "click" : "change");
    if (made || ticked) event.stopPropagation();
    if (!made) return;
    if (target.type === "range") keepFocus(control);
    const value = ticked ? target.checked : (target.value ?? "");
    edit({ type: "enter", address: addressOf(control), value });
  };
  const end = new AbortController();
  for (const type of ["change", "click"]) {
    window.addEventListener(type, take, { capture: true, signal: end.signal });
  }
  return () => end.abort();
}
