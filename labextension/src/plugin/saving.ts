// Saves a document soon after the editor changed it, unless the user has turned autosave off.

import type { IDocumentManager } from "@jupyterlab/docmanager";
import type { DocumentRegistry } from "@jupyterlab/docregistry";

const timers = new WeakMap<DocumentRegistry.Context, ReturnType<typeof setTimeout>>();

export function saveSoon(documents: IDocumentManager, context: DocumentRegistry.Context): void {
  const save = () => {
    if (documents.autosave && !context.isDisposed && context.contentsModel?.writable) {
      context.save().catch(console.error); // Lab has shown the reason
    }
  };
  clearTimeout(timers.get(context));
  timers.set(context, setTimeout(save, 1000));
}
