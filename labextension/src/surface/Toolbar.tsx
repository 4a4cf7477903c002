// The bar above the graph.

import type { Command, Commands } from "./commands";
import { Icon } from "./Icon";
import type { Link } from "./link";

interface ToolProps {
  command: Command;
  text?: string;
  main?: boolean;
  /** A narrow bar leaves it to the list of commands. */
  minor?: boolean;
}

function Tool({ command, text, main, minor }: ToolProps) {
  return (
    <button
      type="button"
      className={main ? "jf-tool jf-main" : "jf-tool"}
      data-minor={minor}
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
      <Tool command={commands.note} minor />
      <Tool command={commands.load} minor />
      <hr />
      <Tool command={commands.undo} />
      <Tool command={commands.redo} minor />
      <hr />
      <Tool command={commands.rename} minor />
      <Tool command={commands.duplicate} minor />
      <Tool command={commands.bypass} minor />
      <Tool command={commands.remove} />
      <hr />
      <Tool command={commands.arrange} />
      <Tool command={commands.fit} />
      <Tool command={commands.help} />
      <nav>
        {crumbs.map(({ name, path }) => (
          <button
            type="button"
            key={path.length}
            aria-label={name}
            onClick={() => link.ask({ type: "open", path })}
          >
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
      <Tool command={commands.until} text="Run to here" />
      <Tool
        command={activity.running ? commands.stop : commands.run}
        text={activity.running ? "Stop" : "Run"}
        main
      />
    </div>
  );
}
