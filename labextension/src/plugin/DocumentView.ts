// The content of a .jflow tab: the editor, from a kernel of the file's own.

import type { DocumentRegistry } from "@jupyterlab/docregistry";
import { OutputArea, OutputAreaModel, SimplifiedOutputArea } from "@jupyterlab/outputarea";
import type { IRenderMimeRegistry } from "@jupyterlab/rendermime";
import { Panel } from "@lumino/widgets";
import type { Source } from "../host";
import { sourceOf } from "./sources";

export class DocumentView extends Panel {
  readonly source: Source;
  /** A workflow file beside this one, whose nodes this one starts with. */
  imported = "";
  private readonly area: OutputArea;
  private known = "";
  private timer: ReturnType<typeof setTimeout> | undefined;

  constructor(
    private readonly context: DocumentRegistry.CodeContext,
    registry: IRenderMimeRegistry,
    changed: () => void,
  ) {
    super();
    this.addClass("jf-document");
    const rendermime = registry.clone({ resolver: context.urlResolver });
    this.area = new SimplifiedOutputArea({
      model: new OutputAreaModel({ trusted: true }),
      rendermime,
    });
    this.addWidget(this.area);
    this.source = sourceOf(context.model, (text) => {
      this.known = text;
      changed();
    });
    void this.start(rendermime);
  }

  private async start(rendermime: IRenderMimeRegistry): Promise<void> {
    const { context } = this;
    const session = context.sessionContext;
    const { registerWidgetManager } = await import("@jupyter-widgets/jupyterlab-manager");
    // It is typed for notebooks, and needs no more than their session.
    const manager = registerWidgetManager(context as never, rendermime, [][Symbol.iterator]());
    this.disposed.connect(() => manager.dispose());
    await Promise.all([context.ready, session.ready]);
    await session.session?.kernel?.info;
    if (this.isDisposed) return;

    let restarting = false;
    session.statusChanged.connect((_, status) => {
      if (restarting && status === "idle") this.openSoon();
      restarting = status.endsWith("restarting") || (restarting && status !== "idle");
    }, this);
    session.kernelChanged.connect(this.openSoon, this);
    context.pathChanged.connect(this.openSoon, this);
    // The file was reloaded, or changed in a text editor.
    context.model.contentChanged.connect(() => {
      queueMicrotask(() => this.source.text() !== this.known && this.openSoon());
    }, this);
    this.open();
  }

  private openSoon(): void {
    clearTimeout(this.timer);
    this.timer = setTimeout(() => this.open(), 500);
  }

  private open(): void {
    const { localPath, sessionContext } = this.context;
    if (this.isDisposed || !sessionContext.session?.kernel) return;
    this.known = this.source.text();
    // A text in JSON is a text in Python too.
    const texts = [localPath.split("/").pop(), this.known, this.imported].map((t) =>
      JSON.stringify(t),
    );
    const code = `from jupyflow.widgets.documents import show\nshow(${texts.join(", ")})`;
    this.imported = "";
    OutputArea.execute(code, this.area, sessionContext).catch(console.error);
  }
}
