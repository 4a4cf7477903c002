// A note on the surface.

import { type NodeProps, NodeResizer } from "@xyflow/react";
import { memo } from "react";
import { useView } from "./context";
import type { NoteElement } from "./elements";
import { Typing } from "./Typing";

export const NoteNode = memo(({ id, data: { note, number }, selected }: NodeProps<NoteElement>) => {
  const { link, typing } = useView();
  const change = (changes: Partial<typeof note>) =>
    link.edit({ type: "note", id: number, note: { ...note, ...changes } });
  return (
    <div className="jf-note-box">
      {typing === id ? (
        <Typing
          lines
          text={note.text}
          label="Note"
          done={(text) => text !== note.text && change({ text })}
        />
      ) : (
        note.text
      )}
      <NodeResizer
        isVisible={selected}
        minWidth={80}
        minHeight={32}
        onResizeEnd={(_, { x, y, width, height }) => change({ x, y, width, height })}
      />
    </div>
  );
});
