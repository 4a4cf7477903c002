// What the parts of one view share.

import { createContext, useContext } from "react";
import type { Link } from "./link";

export interface View {
  link: Link;
  /** The id of the node or note whose text is being typed. */
  typing: string | null;
  type(id: string | null): void;
}

export const ViewContext = createContext<View | null>(null);

export function useView(): View {
  return useContext(ViewContext) as View;
}
