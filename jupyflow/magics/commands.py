"""The magics' arguments, and what each command does."""

import argparse
import contextlib
import re
import shlex
from collections.abc import Iterator
from linecache import getlines
from pathlib import Path
from typing import Any, NoReturn

from IPython.core.error import UsageError
from IPython.core.magic import Magics, cell_magic, line_magic, magics_class
from IPython.display import display

from jupyflow.api import cells
from jupyflow.api.output import Output
from jupyflow.api.record import LINE
from jupyflow.api.redefining import update_boxes
from jupyflow.api.workflow import Workflow
from jupyflow.data.errors import GraphError, JupyflowError, counted, listing, suggestion
from jupyflow.formats.python.preamble import identifier, is_name
from jupyflow.magics.execution import Execution
from jupyflow.magics.rebuilding import rebuild

_ONCE = re.compile(r"[ \t]+--(apply|discard)\b")


class _Parser(argparse.ArgumentParser):
    def __init__(self, **settings: Any) -> None:
        super().__init__(**{**settings, "add_help": False, "allow_abbrev": False})

    def error(self, message: str) -> NoReturn:
        raise UsageError(f"{message}\n{self.format_usage().strip()}")

    def read(self, line: str) -> argparse.Namespace:
        words = shlex.shlex(line, posix=True)
        words.whitespace_split, words.escape = True, ""  # a backslash may be part of a path
        try:
            return self.parse_args(list(words))
        except ValueError as error:
            self.error(str(error))


def _variable(name: str) -> str:
    if not is_name(name):
        raise argparse.ArgumentTypeError(f"{name!r} cannot be the name of a variable")
    return name


def _cell_parser() -> _Parser:
    parser = _Parser(prog="%%workflow")
    parser.add_argument("name", type=_variable)
    for flag in ("--run", "--edit"):
        parser.add_argument(flag, action="store_true")
    choice = parser.add_mutually_exclusive_group()
    for flag in ("--apply", "--discard"):
        choice.add_argument(flag, action="store_true")
    return parser


def _line_parser() -> _Parser:
    parser = _Parser(prog="%workflow")
    commands = parser.add_subparsers(dest="command", prog="%workflow")
    commands.add_parser("list")
    commands.add_parser("show").add_argument("name")
    run = commands.add_parser("run")
    run.add_argument("name")
    run.add_argument("nodes", nargs="*")
    save = commands.add_parser("save")
    save.add_argument("name")
    save.add_argument("path", nargs="?")
    save.add_argument("--results", action="store_true")
    load = commands.add_parser("load")
    load.add_argument("path")
    load.add_argument("name", nargs="?", type=_variable)
    return parser


@magics_class
class WorkflowMagics(Magics):
    shell: Any

    @cell_magic("workflow")  # type: ignore[arg-type]
    def build(self, line: str, cell: str) -> Any:
        """Build a workflow: `%%workflow NAME [--run] [--edit] [--apply | --discard]`.

        The cell is plain Python, in which `flow` is the workflow and variables name their nodes.
        The workflow is bound to NAME. Running the cell again updates it.

        --run      Run it, and show the tables of its end nodes.
        --edit     Show its editor.
        --apply    Write the editor's pending edits into this cell, and run that.
        --discard  Let the editor's pending edits go.
        """
        try:
            return self._build(_cell_parser().read(line), line, cell)
        except SyntaxError as error:  # IPython would list every frame above the line
            is_the_cells = error.filename and "#%workflow" in "".join(getlines(error.filename))
            raise error.with_traceback(None if is_the_cells else error.__traceback__) from None

    def _build(self, given: argparse.Namespace, line: str, cell: str) -> Any:
        __tracebackhide__ = True
        namespace = self.shell.user_ns
        known = namespace.get(given.name)
        flow = known if isinstance(known, Workflow) else Workflow(given.name)
        header, body, cell_id = _this_cell(line, cell)
        if running := cells.running_cell():
            running.key = running.key if cell_id else ("%%workflow", given.name)
            running.spared.add(flow.graph)
        with _users_traceback(self.shell):
            if given.apply or given.discard:
                header, body = self._settled(flow, _ONCE.sub("", header), body, given.apply)
            unsaved = "keep" if given.apply else "drop" if given.discard else "ask"
            with _bound(namespace, given.name, flow):
                value = rebuild(self.shell, flow, header, body, cell_id, unsaved)
            if running:  # other cells' nodes may use the functions that it has defined anew
                running.spared.discard(flow.graph)
            update_boxes({flow.graph})
            if given.edit:
                display(flow.edit())
            if given.run:
                return _run(flow, [])
        if value is None or isinstance(value, Output):
            return None if given.edit else flow
        return value

    def _settled(self, flow: Workflow, header: str, body: str, apply: bool) -> tuple[str, str]:
        """Give the cell that is to run, and put it in the place of this one."""
        text: str | None = header + body
        if apply and (code := flow.journal.code()):
            text = flow.journal.rewritten(text)
            if text is None:
                raise GraphError(
                    f"These edits cannot be written into the cell as it is now:\n\n{code}\n"
                    "Make them in it yourself, or let them go with --discard."
                )
            print(f"The cell now reads:\n\n{text}")
        assert text is not None
        self.shell.set_next_input(text, replace=True)
        return _split(text)

    @line_magic("workflow")  # type: ignore[arg-type]
    def command(self, line: str) -> Any:
        """Work with this kernel's workflows.

        %workflow [list]                        List them.
        %workflow show NAME                     Show one.
        %workflow run NAME [NODE ...]           Run some of its nodes, or all its end nodes.
        %workflow save NAME [PATH] [--results]  Write it to PATH, by default NAME.jflow.
        %workflow load PATH [NAME]              Open a file, and bind its workflow to NAME.
        """
        __tracebackhide__ = True
        given = _line_parser().read(line)
        with _users_traceback(self.shell):
            if given.command in (None, "list"):
                return self._list()
            if given.command == "load":
                return self._load(given.path, given.name)
            flow = self._find(given.name)
            if given.command == "save":
                path = given.path or f"{given.name}.jflow"
                flow.save(path, results=given.results)
                return print(f"Saved {given.name} as {path}")
            return flow if given.command == "show" else _run(flow, given.nodes)

    def _workflows(self) -> dict[str, Workflow]:
        variables = list(self.shell.user_ns.items())
        found = {n: v for n, v in variables if isinstance(v, Workflow) and not n.startswith("_")}
        if sum(flow is found.get("flow") for flow in found.values()) > 1:
            del found["flow"]
        return found

    def _list(self) -> None:
        flows = self._workflows()
        width = max(map(len, flows), default=0)
        lines = [f"{n:{width}}  {counted(len(list(f)), 'node')}" for n, f in flows.items()]
        print("\n".join(lines) or "There is no workflow yet. To make one: %%workflow NAME")

    def _find(self, name: str) -> Workflow:
        if isinstance(flow := self.shell.user_ns.get(name), Workflow):
            return flow
        names = list(self._workflows())
        raise UsageError(
            f"There is no workflow {name!r}.{suggestion(name, names)}\n"
            f"The workflows are: {listing(names)}"
        )

    def _load(self, path: str, name: str | None) -> Workflow:
        from jupyflow.api.files import load

        flow = load(path)
        variable = name or identifier(Path(path).stem)
        is_taken = not isinstance(self.shell.user_ns.get(variable, flow), Workflow)
        if name is None and (is_taken or not is_name(variable)):
            raise UsageError(
                f"The name {variable!r} is in use. Give the workflow another: "
                f"%workflow load {shlex.quote(path)} NAME"
            )
        self.shell.user_ns[variable] = flow
        print(f"Loaded {path} as {variable}")
        return flow


def _run(flow: Workflow, nodes: list[str]) -> Any:
    """Give the one table of a run, or show each of several under its name."""
    tables = flow.run(*nodes)
    if len(tables) == 1:
        return next(iter(tables.values()))
    for name, table in tables.items():
        print(name)
        display(table)
    return None


def _split(text: str) -> tuple[str, str]:
    """Part the line with %%workflow, and any empty ones above it, from the rest of a cell."""
    lines = LINE.findall(text)
    count = next((at + 1 for at, line in enumerate(lines) if line.strip()), 0)
    return "".join(lines[:count]), "".join(lines[count:])


def _this_cell(line: str, cell: str) -> tuple[str, str, str | None]:
    """Give the cell byte for byte, which IPython's arguments are not, and its id."""
    running = cells.running_cell()
    info = running.info if running else None
    if info is not None:
        header, body = _split(info.raw_cell)
        if header.lstrip().startswith("%%workflow") and body.split() == cell.split():
            return header, body, getattr(info, "cell_id", None)
    return f"%%workflow {line}\n", cell, None


@contextlib.contextmanager
def _bound(namespace: dict[str, Any], name: str, flow: Workflow) -> Iterator[None]:
    """Bind a workflow to its name and to `flow`. A `flow` of the user's own comes back."""
    before = {key: namespace[key] for key in (name, "flow") if key in namespace}
    previous = before.get("flow")
    is_ours = previous is None or (isinstance(previous, Workflow) and previous.journal.cell)
    namespace["flow"] = namespace[name] = flow
    try:
        yield
    except BaseException:
        for key in (name, "flow"):
            namespace.pop(key, None)
        namespace.update(before)
        raise
    namespace["flow"] = flow if is_ours else previous
    namespace[name] = flow


@contextlib.contextmanager
def _users_traceback(shell: Any) -> Iterator[None]:
    """Have IPython show an error from the user's own line on, without the magic's insides."""
    try:
        yield
    except Exception as error:
        entry, start = error.__traceback__, None
        while entry is not None:
            if entry.tb_frame.f_code is Execution.evaluate.__code__:
                start = start or entry
            entry = entry.tb_next
        if isinstance(error, JupyflowError):
            lines = error.with_traceback(start)._render_traceback_()
        elif start is not None:
            lines = shell.InteractiveTB.structured_traceback(
                type(error), error, start.tb_next, tb_offset=0
            )
        else:
            raise
        with contextlib.suppress(AttributeError):  # its class may take no new attributes
            error._render_traceback_ = lambda: lines  # type: ignore[attr-defined]
        raise
