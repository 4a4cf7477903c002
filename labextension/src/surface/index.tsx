// The graph surface, as an anywidget.

import type { RenderProps } from "@anywidget/types";
import { ReactFlowProvider } from "@xyflow/react";
import { createRoot } from "react-dom/client";
import { takeEntries } from "./entries";
import { guardKeys } from "./keys";
import { Link } from "./link";
import type { Traits } from "./protocol";
import { Surface } from "./Surface";
import { stateOf, type View } from "./state";
import "@xyflow/react/dist/base.css";
import "./surface.css";
import "./editor.css";

export default () => {
  // Made with the first view: a reload brings back editors that no cell shows any more.
  let link: Link | undefined;
  return {
    initialize: () => () => link?.close(),
    async render({ model, el }: RenderProps<View>) {
      const state = await stateOf<Traits>(model);
      link ??= new Link(state, model.widget_manager);
      const unguard = guardKeys();
      const untake = takeEntries(el, (edit) => link?.edit(edit));
      const root = createRoot(el);
      root.render(
        <ReactFlowProvider>
          <Surface link={link} />
        </ReactFlowProvider>,
      );
      return () => {
        unguard();
        untake();
        root.unmount();
      };
    },
  };
};
