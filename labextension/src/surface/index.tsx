// The graph surface, as an anywidget.

import type { AnyModel, InitializeProps, RenderProps } from "@anywidget/types";
import { ReactFlowProvider } from "@xyflow/react";
import { createRoot } from "react-dom/client";
import { restoreHearing } from "./hearing";
import { guardKeys } from "./keys";
import { Link } from "./link";
import type { Traits } from "./protocol";
import { Surface } from "./Surface";
import "@xyflow/react/dist/base.css";
import "./surface.css";
import "./editor.css";

export default () => {
  let shared: AnyModel<Traits>;
  // Made with the first view: a reload brings back editors that no cell shows any more.
  let link: Link | undefined;
  return {
    initialize({ model }: InitializeProps<Traits>) {
      shared = model;
      restoreHearing(model).catch(() => {}); // other front ends have no such models, and no such limit
      return () => link?.close();
    },
    render({ el }: RenderProps<Traits>) {
      link ??= new Link(shared);
      const unguard = guardKeys();
      const root = createRoot(el);
      root.render(
        <ReactFlowProvider>
          <Surface link={link} />
        </ReactFlowProvider>,
      );
      return () => {
        unguard();
        root.unmount();
      };
    },
  };
};
