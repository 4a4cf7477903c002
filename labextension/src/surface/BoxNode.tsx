// A node: its name, ports, parameters and status.

import { Handle, type NodeProps, Position } from "@xyflow/react";
import { memo } from "react";
import { hueOf } from "./colours";
import { useView } from "./context";
import type { BoxElement } from "./elements";
import { useIsFar } from "./framing";
import { lined, portY } from "./geometry";
import { Icon } from "./Icon";
import { type Box, prefixOf, type Status } from "./protocol";
import { Typing } from "./Typing";

function Ports({ box, side }: { box: Box; side: "inputs" | "outputs" }) {
  return box[side].map((port, index) => (
    <Handle
      key={port.label}
      id={`${index}`}
      type={side === "inputs" ? "target" : "source"}
      position={side === "inputs" ? Position.Left : Position.Right}
      className={`jf-port jf-${port.kind}`}
      data-open={port.open}
      data-port={port.label}
      title={`${port.label}: ${port.kind === "sets" ? "parameter sets" : port.kind}`}
      style={{ top: portY(box, side, index) }}
    />
  ));
}

function Foot({ box, status }: { box: Box; status: Status | undefined }) {
  const { link } = useView();
  if (box.problem || !status) {
    return (
      <footer data-state={box.problem ? "unfinished" : "new"} title={box.problem ?? undefined}>
        <span>{box.problem ?? "not run"}</span>
      </footer>
    );
  }
  const failures = () => link.ask({ type: "failures", node: box.name });
  return (
    <footer data-state={status.state} title={status.detail}>
      {status.state === "failed" ? (
        <button type="button" tabIndex={-1} onClick={failures}>
          {status.text}
        </button>
      ) : (
        <span>{status.text}</span>
      )}
      {status.fraction !== null && <progress value={status.fraction} />}
    </footer>
  );
}

export const BoxNode = memo(
  ({ id, data: { box, status } }: NodeProps<BoxElement>) => {
    const { link, typing } = useView();
    const far = useIsFar();
    const rename = (name: string) => {
      if (name.trim() !== box.name)
        link.edit({ type: "rename", node: box.name, name: name.trim() });
    };
    return (
      <div
        className="jf-box"
        style={hueOf(box.family)}
        data-name={box.name}
        data-state={status?.state}
        data-far={far}
        data-nested={box.nested}
        data-faint={box.bypassed || box.id < 0}
      >
        <header title={box.help}>
          {typing === id ? (
            <Typing text={box.name} label="Name" done={rename} />
          ) : (
            <span>{box.name.slice(prefixOf(link.state.picture).length)}</span>
          )}
          {!far && typing !== id && box.calls && <small>{box.calls}</small>}
          {box.nested && <Icon name="open" />}
        </header>
        {!far && (
          <>
            {lined(box, "inputs").map((port) => (
              <p key={port.label}>{port.label}</p>
            ))}
            {box.settings.map(({ name, text, kind }) => (
              <p key={name} title={`${name} = ${text}`} className="jf-setting">
                {name && <span>{name}</span>}
                <code data-kind={kind}>{text}</code>
              </p>
            ))}
            {lined(box, "outputs").map((port) => (
              <p key={port.label} className="jf-output">
                {port.label}
              </p>
            ))}
            <Foot box={box} status={status} />
          </>
        )}
        <Ports box={box} side="inputs" />
        <Ports box={box} side="outputs" />
      </div>
    );
  },
  (before, after) => before.data === after.data,
);
