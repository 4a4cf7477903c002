// The colour of each family of nodes.

import type { CSSProperties } from "react";

const KNOWN = new Map([
  ["sources", "#2f9e6b"],
  ["rows", "#7b8798"],
  ["image", "#3b82e6"],
  ["eeg", "#8b5fe0"],
  ["stream", "#0ea5a5"],
  ["table", "#c98a1b"],
  ["plot", "#dc5f96"],
  ["notebook", "#e8772e"],
]);
const OTHERS = ["#5b6ee1", "#7c9a2e", "#b360c9", "#2b93b8", "#b5793f"];

export function colourOf(family: string): string {
  const first = family.toLowerCase().split(/[./]/)[0] ?? "";
  const sum = [...first].reduce((total, letter) => total + letter.charCodeAt(0), 0);
  return KNOWN.get(first) ?? (OTHERS[sum % OTHERS.length] as string);
}

export function hueOf(family: string): CSSProperties {
  return { "--jf-family": colourOf(family) } as CSSProperties;
}
