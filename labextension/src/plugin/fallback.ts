// Shows an editor's output as the widget, or as the workflow's picture where no kernel has it.

import type { NotebookPanel } from "@jupyterlab/notebook";
import type { IRenderMime } from "@jupyterlab/rendermime";
import { Panel } from "@lumino/widgets";

const EDITOR = "application/vnd.jupyflow.editor+json";
const WIDGET = "application/vnd.jupyter.widget-view+json";

class EditorOutput extends Panel implements IRenderMime.IRenderer {
  constructor(private readonly notebook: NotebookPanel) {
    super();
    this.addClass("jf-editor-output");
  }

  async renderModel(model: IRenderMime.IMimeModel): Promise<void> {
    for (const child of [...this.widgets]) child.dispose();
    const { sessionContext, content } = this.notebook;
    const show = async (type: string, name: string) => {
      const renderer = content.rendermime.createRenderer(type);
      renderer.addClass(name);
      this.addWidget(renderer);
      await renderer.renderModel(model);
    };
    const early = !sessionContext.isReady;
    if (early) {
      await show("text/html", "jf-picture");
      await sessionContext.ready;
      // The widgets' plug-in waits for the same, and must come first.
      await new Promise((resolve) => setTimeout(resolve));
    }
    if (this.isDisposed) return;
    if (content.rendermime.mimeTypes.includes(WIDGET)) await show(WIDGET, "jf-live");
    if (!early && !this.isDisposed && !this.node.querySelector(".jf-editor")) {
      await show("text/html", "jf-picture");
    }
  }
}

export function addFallback(notebook: NotebookPanel): void {
  const createRenderer = () => new EditorOutput(notebook);
  notebook.content.rendermime.addFactory({ safe: false, mimeTypes: [EDITOR], createRenderer }, -20);
}
