// Opens .jflow files in tabs, and makes new ones.

import { ILayoutRestorer, type JupyterFrontEndPlugin } from "@jupyterlab/application";
import { ICommandPalette, WidgetTracker } from "@jupyterlab/apputils";
import { IDocumentManager } from "@jupyterlab/docmanager";
import { ABCWidgetFactory, type DocumentRegistry, DocumentWidget } from "@jupyterlab/docregistry";
import { IDefaultFileBrowser } from "@jupyterlab/filebrowser";
import { ILauncher } from "@jupyterlab/launcher";
import { IRenderMimeRegistry } from "@jupyterlab/rendermime";
import { offerHosts } from "../host";
import { DocumentView } from "./DocumentView";
import { icon } from "./icon";
import { saveSoon } from "./saving";

const FACTORY = "Workflow Editor";
const CREATE = "jupyflow:new-file";
const IMPORT = "jupyflow:import-designer";

type Tab = DocumentWidget<DocumentView, DocumentRegistry.ICodeModel>;

class Factory extends ABCWidgetFactory<Tab, DocumentRegistry.ICodeModel> {
  constructor(
    private readonly rendermime: IRenderMimeRegistry,
    private readonly documents: IDocumentManager,
  ) {
    const kernel = { preferKernel: true, canStartKernel: true, autoStartDefault: true };
    super({
      name: FACTORY,
      fileTypes: ["jflow"],
      defaultFor: ["jflow"],
      shutdownOnClose: true,
      ...kernel,
    });
  }

  protected createNewWidget(context: DocumentRegistry.CodeContext): Tab {
    const session = context.sessionContext;
    session.kernelPreference = { ...session.kernelPreference, language: "python" };
    const content = new DocumentView(context, this.rendermime, () =>
      saveSoon(this.documents, context),
    );
    const tab = new DocumentWidget({ content, context });
    tab.title.icon = icon;
    return tab;
  }
}

export const documents: JupyterFrontEndPlugin<void> = {
  id: "jupyflow:documents",
  description: "Opens .jflow files in the workflow editor.",
  autoStart: true,
  requires: [IRenderMimeRegistry, IDocumentManager],
  optional: [ILayoutRestorer, ICommandPalette, ILauncher, IDefaultFileBrowser],
  activate(
    app,
    rendermime: IRenderMimeRegistry,
    manager: IDocumentManager,
    restorer: ILayoutRestorer | null,
    palette: ICommandPalette | null,
    launcher: ILauncher | null,
    browser: IDefaultFileBrowser | null,
  ) {
    const { commands, docRegistry } = app;
    const tracker = new WidgetTracker<Tab>({ namespace: "jupyflow" });
    const factory = new Factory(rendermime, manager);
    factory.widgetCreated.connect((_, tab) => {
      void tracker.add(tab);
      tab.context.pathChanged.connect(() => tracker.save(tab));
    });
    docRegistry.addFileType({
      name: "jflow",
      displayName: "Workflow",
      extensions: [".jflow"],
      mimeTypes: ["application/json"],
      icon,
    });
    docRegistry.addWidgetFactory(factory);
    void restorer?.restore(tracker, {
      command: "docmanager:open",
      args: ({ context }) => ({ path: context.path, factory: FACTORY }),
      name: ({ context }) => context.path,
    });
    offerHosts((kernel) => {
      const tab = tracker.find(
        ({ context }) => context.sessionContext.session?.kernel?.id === kernel,
      );
      return tab && { source: () => tab.content.source };
    });

    const create = async (folder: string): Promise<Tab | undefined> => {
      const { path } = await manager.newUntitled({ path: folder, type: "file", ext: ".jflow" });
      return commands.execute("docmanager:open", { path, factory: FACTORY });
    };
    commands.addCommand(CREATE, {
      label: ({ isPalette }) => (isPalette ? "New Workflow File" : "Workflow File"),
      caption: "Create a .jflow file",
      describedBy: { args: { type: "object", properties: { cwd: { type: "string" } } } },
      icon: ({ isPalette }) => (isPalette ? undefined : icon),
      execute: ({ cwd }) => create(typeof cwd === "string" ? cwd : (browser?.model.path ?? "")),
    });
    commands.addCommand(IMPORT, {
      label: "Import as Workflow",
      caption: "Make a .jflow file of a Workflow Designer file",
      describedBy: { args: { type: "object", properties: {} } },
      icon,
      async execute() {
        const [file] = browser?.selectedItems() ?? [];
        const tab = file && (await create(browser?.model.path ?? ""));
        if (tab) tab.content.imported = file.name;
      },
    });
    palette?.addItem({ command: CREATE, category: "jupyflow", args: { isPalette: true } });
    launcher?.add({ command: CREATE, category: "Workflow", rank: 2 });
    // Notebook 7 opens each document in a page of its own, where the import would not reach it.
    if (launcher) {
      app.contextMenu.addItem({
        command: IMPORT,
        selector: '.jp-DirListing-item[data-file-type="json"]',
        rank: 2,
      });
    }
  },
};
