// A cell or a text file, as the source that a surface writes to.

import type { CodeEditor } from "@jupyterlab/codeeditor";
import type { Source } from "../host";

export function sourceOf(
  { sharedModel: model }: Pick<CodeEditor.IModel, "sharedModel">,
  replaced: (text: string) => void,
): Source {
  return {
    text: () => model.getSource(),
    replace(text) {
      if (text === model.getSource()) return;
      model.setSource(text);
      replaced(text);
    },
    watch(changed) {
      model.changed.connect(changed);
      return () => model.changed.disconnect(changed);
    },
  };
}
