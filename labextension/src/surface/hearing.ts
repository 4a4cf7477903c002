// anywidget drops all messages to a widget that took over two seconds to load, as one may while a
// slow machine reloads the page. Edits would then reach the kernel, but never the cell.

import type { AnyModel } from "@anywidget/types";
import type { Traits } from "./protocol";

interface WidgetModel {
  _handle_comm_msg(message: unknown): Promise<void>;
  comm?: { on_msg(handler: (message: unknown) => void): void; send(data: object): void };
}

/** If that has happened, pass the messages to the base class, and ask for what was missed. */
export async function restoreHearing(model: AnyModel<Traits>): Promise<void> {
  const widget = (await model.widget_manager.get_model(model.get("id"))) as unknown as WidgetModel;
  await widget._handle_comm_msg({ content: { data: {} } }).catch(() => {
    const base: WidgetModel = Object.getPrototypeOf(Object.getPrototypeOf(widget));
    widget.comm?.on_msg((message) => base._handle_comm_msg.call(widget, message));
    widget.comm?.send({ method: "request_state" });
  });
}
