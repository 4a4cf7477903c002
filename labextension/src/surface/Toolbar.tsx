// The bar above the graph, and the small one above the selected nodes.

import { NodeToolbar } from "@xyflow/react";
import type { Command, Commands } from "./commands";
import { Icon } from "./Icon";
import type { Link } from "./link";

function Tool({ command, text, main }: { command: Command; text?: string; main?: boolean }) {
  return (
    <button
      type="button"
      className={main ? "jf-tool jf-main" : "jf-tool"}
      aria-label={command.label}
      title={`${command.label} (${command.keys[0]})`}
      disabled={!command.enabled}
      // The surface keeps the focus, which a button loses once it is disabled.
      onMouseDown={(event) => event.preventDefault()}
      onClick={command.run}
    >
      {command.icon && <Icon name={command.icon} />}
      {text && <span>{text}</span>}
    </button>
  );
}

export function Toolbar({ link, commands }: { link: Link; commands: Commands }) {
  const { picture, activity, waiting } = link.state;
  const crumbs = picture.path.map((name, depth) => ({
    name,
    path: picture.path.slice(1, depth + 1),
  }));
  return (
    <div className="jf-toolbar" role="toolbar">
      <Tool command={commands.add} text="Add" />
      <Tool command={commands.note} />
      <Tool command={commands.load} />
      <hr />
      <Tool command={commands.undo} />
      <Tool command={commands.redo} />
      <hr />
      <Tool command={commands.arrange} />
      <Tool command={commands.fit} />
      <Tool command={commands.help} />
      <nav>
        {crumbs.map(({ name, path }) => (
          <button type="button" key={path.length} onClick={() => link.ask({ type: "open", path })}>
            {name}
          </button>
        ))}
      </nav>
      <output>{activity.text}</output>
      {waiting > 0 && (
        <output className="jf-waiting">
          {waiting === 1 ? "1 edit waits" : `${waiting} edits wait`} for the kernel
        </output>
      )}
      <Tool command={commands.trial} text="Try" />
      <Tool
        command={activity.running ? commands.stop : commands.run}
        text={activity.running ? "Stop" : "Run"}
        main
      />
    </div>
  );
}

export function SelectionBar({ link, commands }: { link: Link; commands: Commands }) {
  const chosen = new Set(link.state.selected);
  const ids = link.state.picture.boxes.flatMap((box) =>
    chosen.has(box.name) ? [`${box.id}`] : [],
  );
  const { until, open, rename, duplicate, bypass, remove } = commands;
  if (!ids.length) return null;
  return (
    <NodeToolbar nodeId={ids} isVisible offset={6} className="jf-selection-bar nopan">
      {[until, open, rename, duplicate, bypass, remove].map(
        (command) => command.enabled && <Tool key={command.label} command={command} />,
      )}
    </NodeToolbar>
  );
}
