// The model that holds a view's state. scripted.py says why it is not the view's own.

import type { AnyModel } from "@anywidget/types";

export type View = { state: string };

export function stateOf<T extends Record<string, unknown>>(view: AnyModel<View>) {
  return view.widget_manager.get_model<T>(view.get("state"));
}
