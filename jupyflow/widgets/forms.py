"""Forms: the arguments and options of a node, and the params of a workflow."""

from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any

import ipywidgets as w

from jupyflow.api import editing, files
from jupyflow.api.output import Output
from jupyflow.api.settings import check_params
from jupyflow.api.workflow import Workflow
from jupyflow.data.annotations import Annotations
from jupyflow.graph.arguments import Param, Sweep, Wire, sweep
from jupyflow.graph.history import Change
from jupyflow.graph.node import Node
from jupyflow.graph.substitution import params_in
from jupyflow.graph.tuning import Options
from jupyflow.widgets.addresses import Address, mark
from jupyflow.widgets.controls import control_for
from jupyflow.widgets.fields import Field, Fields, prose
from jupyflow.widgets.following import Following
from jupyflow.widgets.kinds import ANYTHING, kind_of
from jupyflow.widgets.pacing import Latest, overheard
from jupyflow.widgets.panel import Box, Text, button, offer, sendable, showing
from jupyflow.widgets.preview import PatternLine
from jupyflow.widgets.settings import (
    SETS,
    UNSET,
    Setting,
    extra_setting,
    function_of,
    given_to,
    manual_of,
    settings_in,
    settings_of,
)
from jupyflow.widgets.steering import steer

if TYPE_CHECKING:
    from jupyflow.api.run import Run

_NAMING = ("by", "over", "on", "names", "score")  # the settings of verbs that name annotations


class NodeForm(Following):
    """The form of one node. While `run` is running, edits made in an editor reach it too."""

    planner: Latest

    def __init__(self, flow: Workflow) -> None:
        self.run: Run[Any] | None = None
        self.name = w.Text(
            continuous_update=False, tooltip="Name", _dom_classes=["jf-node-name", mark("name")]
        )
        self.about, self.problem = Text(classes="jf-muted"), Text()
        self.fields, self.options = Fields("arguments"), Fields("options")
        self.adder = w.Text(continuous_update=False, _dom_classes=["jf-grow"])
        self.picker = w.Dropdown(_dom_classes=["jf-grow"])
        self._adding = Box([self.adder, self.picker], "jf-line")
        self.fold = button(
            self._unfold, "Show or hide the options", "caret-right", "Options", "jf-quiet jf-fold"
        )
        parts = [
            self.name,
            self.about,
            self.problem,
            self.fields,
            self._adding,
            self.fold,
            self.options,
        ]
        super().__init__(flow, parts)
        self._function: object = None
        self._settings: list[Setting] = []
        self._added: list[str] = []  # fields that have no value yet
        self._unfolded = False
        self._rows: Annotations | None = None
        # Where the rows cannot be planned, nothing is offered.
        self.planner = Latest(self._look_at_rows, lambda _: None)
        self.listen(self.adder, self._add)
        self.listen(self.picker, self._add)
        self._refresh()

    def _hear(self, change: Change) -> None:
        super()._hear(change)
        if self.run is not None and change.origin == "editor":
            try:
                steer(self.run, self.flow, change)
            except Exception as error:
                self.problem.say(f"The run goes on as it was. {error}", problem=True)

    def _leave(self) -> None:
        for field in self.fields.named.values():
            if isinstance(field.control, PatternLine):
                field.control.settle()
        self._function, self._added, self._rows = None, [], None
        self.fields.clear()
        self.options.clear()

    def _refresh(self) -> None:
        node = self.node
        for part in (self.name, self.fold, self._adding):
            showing(part, node)
        self.problem.say("")
        if node is None:
            self._leave()
            self.about.say("Select a node to see its parameters.")
            return
        if (function := function_of(node)) is not self._function:
            self._leave()
            self._function = function
            self.about.write(prose(manual_of(function).summary))
        if problem := getattr(function, "problem", None):
            self.problem.say(str(problem), problem=True)
        self.name.value = sendable(node.name)
        given = given_to(node)
        self._added = [name for name in self._added if name not in given]
        settings = settings_of(node) + [extra_setting(node, name) for name in self._added]
        self.fields.show(settings, given, partial(self._field, node))
        self._show_options(node)
        self._offer(node)
        if node.verb != "call" and node.inputs:
            self.planner.request()
        if node.verb == "files" and isinstance(
            line := self.fields.named["pattern"].control, PatternLine
        ):
            line.lister.request()

    def _field(self, node: Node, setting: Setting) -> Field:
        previewed = (node.verb, setting.name) == ("files", "pattern")
        make = partial(PatternLine, self._where_files_are) if previewed else control_for
        return Field(self.flow, setting, partial(self._set, self.out, setting.name), node.id, make)

    def _where_files_are(self) -> tuple[Any, Any]:
        given = self.node.kwargs if self.node else {}
        values = [given.get(name) for name in ("root", "ignore")]
        root, ignore = (
            self.flow.graph.params[v.name] if isinstance(v, Param) else v for v in values
        )
        return root, ignore

    def _set(self, out: Output, name: str, value: Any) -> None:
        node = self.flow.graph.node_at(out.wire)
        if name in self._added and value is UNSET:
            self._added.remove(name)
            self._refresh()
        elif value is not UNSET:
            out.set(**{name: value})
            if isinstance(before := node.arguments.get(name), Sweep) and isinstance(value, Sweep):
                self._keep_in_step(before, value)
        elif name in given_to(node):
            out.unset(name)

    def _keep_in_step(self, before: Sweep, after: Sweep) -> None:
        """Give a changed sweep to the other nodes that share it."""
        for node in list(self.flow.graph.nodes.values()):
            if shared := {name: after for name, v in node.arguments.items() if v is before}:
                Output(self.flow, Wire(node.id)).set(**shared)

    def _fields_at(self, address: Address) -> Fields:
        if address["group"] == "options":
            if not self._unfolded:
                self._unfold()
            return self.options
        node, name = self.node, address["field"]
        if node and name not in self.fields.named and (node.ports is None) == (name[0] == "#"):
            self._add(name)
        return self.fields

    def _add(self, name: str | None) -> None:
        with self._lock, self.quietly():
            self.adder.value = ""
            if (node := self.node) and name and (name := name.strip().removeprefix("#")):
                name = name if node.ports else f"#{name}"
                self._added += [name] * (name not in self.fields.named)
                self._refresh()

    def _offer(self, node: Node) -> None:
        """Offer the input's annotations, where a setting takes their names or values."""
        rows, open_ended = self._rows, node.ports is not None and node.ports.takes_any_keyword
        names = [] if rows is None else list(rows.names)
        unused = [name for name in names if f"#{name}" not in self.fields.named]
        picking = node.verb == "where" and bool(unused)
        showing(self._adding, open_ended or node.verb in ("where", "annotate"))
        showing(self.picker, picking)
        showing(self.adder, not picking)
        with self.quietly():
            offer(self.picker, [("Choose rows by…", ""), *((name, name) for name in unused)], "")
        self.adder.placeholder = (
            f"Name of {'another parameter' if open_ended else 'an annotation'} to add"
        )
        if rows is None:
            return
        for name, field in self.fields.named.items():
            if name in _NAMING:
                field.suggest(names)
            elif node.verb == "where" and name[0] == "#" and name[1:] in rows.columns:
                field.suggest(rows.columns[name[1:]].present())

    def _look_at_rows(self) -> None:
        node, rows = self.node, None
        try:
            if node is not None and node.args and not files.is_dormant(self.flow):
                source = Output(self.flow, Wire(node.args[0].node))
                with overheard():
                    layout = source.plan().account(source.name).layout
                rows = None if layout is None else layout.annotations.take(layout.live)
        finally:
            with self._lock:
                if not self.planner.outdated and node is not None and node is self.node:
                    self._rows = rows
                    self._offer(node)

    def _unfold(self) -> None:
        with self._lock:
            self._unfolded = not self._unfolded
            self._refresh()

    def _show_options(self, node: Node) -> None:
        given = dict(vars(node.options))
        changed = [name for name, value in given.items() if value != getattr(Options(), name)]
        changed += ["sets"] * bool(node.sets)
        self.fold.icon = "caret-down" if self._unfolded else "caret-right"
        self.fold.description = "Options" + (f": {', '.join(changed)}" if changed else "")
        showing(self.fold, changed or node.verb in ("call", "filter", "top", "split", "write"))
        if not self._unfolded:
            self.options.clear()
            return
        settings = settings_in(Options) + [SETS] * (node.ports is not None)
        given["sets"] = _sets_of(node.sets[0]) if node.sets else None
        self.options.show(
            settings, given, lambda s: Field(self.flow, s, partial(self._set_option, s))
        )

    def _set_option(self, setting: Setting, value: Any) -> None:
        value = setting.default if value is UNSET else value
        if setting is not SETS:
            self.out.options(**{setting.name: value})
            return
        first, *others = (self.node.sets if self.node else []) or [Sweep()]
        swept = [] if value is None else [sweep(value, name=first.name)]
        editing.set_sets(self.out, *swept, *others)


def _sets_of(swept: Sweep) -> Any:
    return list(swept.values) if swept.source is None else swept.source


class ParamsForm(Following):
    """The params of a workflow."""

    def __init__(self, flow: Workflow) -> None:
        self.about, self.fields = Text(classes="jf-muted"), Fields("params")
        self.adder = w.Text(continuous_update=False, placeholder="Name of a param to add")
        super().__init__(flow, [Text("Params", "jf-heading"), self.about, self.fields, self.adder])
        self._added: list[str] = []
        self._users: dict[str, list[Node]] = {}
        self.listen(self.adder, self._add)
        self._refresh()

    def _refresh(self) -> None:
        params = dict(self.flow.graph.params)
        self._added = [name for name in self._added if name not in params]
        users: dict[str, list[Node]] = {name: [] for name in (*params, *self._added)}
        for node in list(self.flow.graph.nodes.values()) if params else ():
            for name in params_in(node):
                users[name].append(node)
        for name, nodes in users.items():
            if [n.name for n in nodes] != [n.name for n in self._users.get(name, ())]:
                self.fields.named.pop(name, None)  # its kind and its help come from them
        self._users = users
        settings = [self._setting(name, params.get(name, UNSET)) for name in users]
        self.fields.show(
            settings, params, lambda s: Field(self.flow, s, partial(self._set, s.name))
        )
        self.about.say(
            "" if users else "A param is a setting that nodes share, and that a run can override."
        )

    def _setting(self, name: str, value: Any) -> Setting:
        """Describe a param as the first parameter that it is given to."""
        if name in self.fields.named:
            return self.fields.named[name].setting
        users = self._users[name]
        where = (
            f"Used by {', '.join(f'`{node.name}`' for node in users)}." if users else "Not used."
        )
        for node in users:
            given = given_to(node)
            for setting in settings_of(node):
                if isinstance(param := given.get(setting.name), Param) and param.name == name:
                    kind = (
                        kind_of(Any, value)
                        if setting.kind == replace(ANYTHING, single=True)
                        else setting.kind
                    )
                    return Setting(
                        name, kind, help=f"{setting.help} {where}".strip(), removable=True
                    )
        return Setting(name, kind_of(Any, value), help=where, removable=True)

    def _set(self, name: str, value: Any) -> None:
        graph = self.flow.graph
        if value is not UNSET:
            self.flow.param(name, value)
            check_params(self._users[name], graph.params)
        elif name in graph.params:
            self.flow.remove(Param(name, graph))
        else:
            self._added.remove(name)
            self._refresh()

    def _fields_at(self, address: Address) -> Fields:
        self._add(address["field"])
        return self.fields

    def _add(self, name: str) -> None:
        with self._lock, self.quietly():
            self.adder.value = ""
            self._added += [name.strip()] * (name.strip() not in ("", *self._users))
            self._refresh()
