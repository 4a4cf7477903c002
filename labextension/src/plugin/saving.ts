// Saves a document soon after the editor changed it, unless the user has turned autosave off.

import type { IDocumentManager } from "@jupyterlab/docmanager";
import type { DocumentRegistry } from "@jupyterlab/docregistry";

const savers = new WeakMap<DocumentRegistry.Context, () => void>();

function saver(documents: IDocumentManager, context: DocumentRegistry.Context): () => void {
  let timer: ReturnType<typeof setTimeout> | undefined;
  // Two saves at once would look to Lab as if another program had changed the file.
  let saving = false;
  context.saveState.connect((_, state) => {
    saving = state === "started";
    if (saving) clearTimeout(timer);
  });
  const save = () => {
    if (saving) soon();
    else if (documents.autosave && !context.isDisposed && context.contentsModel?.writable) {
      context.save().catch(console.error); // Lab has shown the reason
    }
  };
  const soon = () => {
    clearTimeout(timer);
    timer = setTimeout(save, 1000);
  };
  return soon;
}

export function saveSoon(documents: IDocumentManager, context: DocumentRegistry.Context): void {
  context.model.dirty = true; // which a file's model does not notice by itself
  const soon = savers.get(context) ?? saver(documents, context);
  savers.set(context, soon);
  soon();
}
