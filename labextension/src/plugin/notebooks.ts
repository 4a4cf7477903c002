// In notebooks: writes edits into the %%workflow cell, keeps the layout, and inserts such a cell.

import type { JupyterFrontEndPlugin } from "@jupyterlab/application";
import { ICommandPalette } from "@jupyterlab/apputils";
import { IDocumentManager } from "@jupyterlab/docmanager";
import { ILauncher } from "@jupyterlab/launcher";
import { INotebookTracker, NotebookActions, type NotebookPanel } from "@jupyterlab/notebook";
import { type Host, type Layout, offerHosts } from "../host";
import { addFallback } from "./fallback";
import { icon } from "./icon";
import { saveSoon } from "./saving";
import { sourceOf } from "./sources";

const INSERT = "jupyflow:insert-workflow";
const CREATE = "jupyflow:new-notebook";
const LOAD = "%load_ext jupyflow";

function hostOf({ context }: NotebookPanel, workflow: string, changed: () => void): Host {
  const { model } = context;
  const layouts = (): Record<string, Layout> => model.getMetadata("jupyflow")?.layouts ?? {};
  return {
    shelf: {
      layout: () => layouts()[workflow],
      keep(layout) {
        model.setMetadata("jupyflow", { layouts: { ...layouts(), [workflow]: layout } });
        changed();
      },
    },
    source(id) {
      const cell = [...model.cells].find((each) => each.id === id);
      return cell && sourceOf(cell, changed);
    },
  };
}

async function insertWorkflow(panel: NotebookPanel): Promise<void> {
  const { content, context, sessionContext } = panel;
  await context.ready;
  const texts = [...context.model.cells].map((cell) => cell.sharedModel.getSource());
  let name = "analysis";
  for (let n = 2; texts.some((text) => text.includes(name)); n++) name = `analysis_${n}`;
  const loaded = texts.slice(0, content.activeCellIndex + 1).some((text) => text.includes(LOAD));
  for (const text of [...(loaded ? [] : [LOAD]), `%%workflow ${name} --edit\n`]) {
    const active = content.activeCell?.model;
    if (active?.type !== "code" || active.sharedModel.getSource())
      NotebookActions.insertBelow(content);
    content.activeCell?.model.sharedModel.setSource(text);
    await sessionContext.ready;
    await NotebookActions.run(content, sessionContext);
  }
}

export const notebooks: JupyterFrontEndPlugin<void> = {
  id: "jupyflow:notebooks",
  description: "Writes the changes made in a workflow editor back into the notebook.",
  autoStart: true,
  requires: [INotebookTracker, IDocumentManager],
  optional: [ICommandPalette, ILauncher],
  activate(
    { commands },
    tracker: INotebookTracker,
    documents: IDocumentManager,
    palette: ICommandPalette | null,
    launcher: ILauncher | null,
  ) {
    offerHosts((kernel, workflow) => {
      const panel = tracker.find((each) => each.sessionContext.session?.kernel?.id === kernel);
      return panel && hostOf(panel, workflow, () => saveSoon(documents, panel.context));
    });
    tracker.forEach(addFallback);
    tracker.widgetAdded.connect((_, panel) => addFallback(panel));

    commands.addCommand(INSERT, {
      label: "Insert Workflow Cell",
      describedBy: { args: { type: "object", properties: {} } },
      isEnabled: () => tracker.currentWidget !== null,
      execute: () => tracker.currentWidget && insertWorkflow(tracker.currentWidget),
    });
    commands.addCommand(CREATE, {
      label: ({ isPalette }) => (isPalette ? "New Workflow Notebook" : "Workflow Notebook"),
      caption: "Create a notebook with a workflow editor",
      describedBy: { args: { type: "object", properties: { cwd: { type: "string" } } } },
      icon: ({ isPalette }) => (isPalette ? undefined : icon),
      async execute({ cwd }) {
        const panel = await commands.execute("notebook:create-new", { cwd, kernelName: "python3" });
        void insertWorkflow(panel);
        return panel;
      },
    });
    for (const command of [INSERT, CREATE]) {
      palette?.addItem({ command, category: "jupyflow", args: { isPalette: true } });
    }
    launcher?.add({ command: CREATE, category: "Workflow", rank: 1 });
  },
};
