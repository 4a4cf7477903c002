"""The editor: the graph surface, with the form and the results of the selected node under it."""

import weakref
from collections.abc import Sequence
from typing import Any

from jupyflow.api.workflow import Workflow
from jupyflow.data.errors import GraphError, JupyflowError
from jupyflow.display.diagram import Json
from jupyflow.graph.arguments import Wire
from jupyflow.graph.history import Change
from jupyflow.widgets.addresses import Address, address_of
from jupyflow.widgets.drawer import Drawer, listing
from jupyflow.widgets.following import Following
from jupyflow.widgets.forms import NodeForm, ParamsForm
from jupyflow.widgets.keepers import CellKeeper, Keeper
from jupyflow.widgets.pacing import Latest
from jupyflow.widgets.panel import Box, Text, button, sendable, showing
from jupyflow.widgets.runner import Outing, Runner
from jupyflow.widgets.surface import Surface

MIME_TYPE = "application/vnd.jupyflow.editor+json"  # the plug-in shows this as widget or picture

_editors: "weakref.WeakValueDictionary[int, Editor]" = weakref.WeakValueDictionary()


def edit(flow: Workflow, height: int = 360) -> "Editor":
    """Give a workflow's editor. Shown in several places, it is the same editor in each.

    Parameters
    ----------
    height
        That of the graph, in pixels.

    Examples
    --------
    >>> import jupyflow as jf
    >>> editor = jf.Workflow("plate").edit(height=500)
    >>> editor
    <Editor of 'plate'>
    >>> editor.close()
    """
    if type(height) is not int or not 200 <= height <= 10_000:
        raise GraphError(f"height= is a number of pixels from 200 to 10,000, not {height!r}.")
    editor = _editors.get(id(flow))
    if editor is None or editor.comm is None:
        editor = _editors[id(flow)] = Editor(flow, CellKeeper(flow))
    editor.surface.view.layout.height = f"{height}px"
    editor.runner.doubt()
    editor.surface.draw()
    return editor


class _Listing(Box):
    """Some edits as code, while there are any."""

    def __init__(self, intro: str, action: Any) -> None:
        self._intro, self._code = intro, Text(classes="jf-code mathjax_ignore")
        super().__init__([self._code, action], "jf-unwritten jf-gone")

    def show(self, code: str) -> None:
        self._code.write(listing(self._intro, code))
        showing(self, code)


class Editor(Box):
    """A widget that shows a workflow as a diagram, and changes and runs it."""

    def __init__(self, flow: Workflow, keeper: Keeper) -> None:
        self.flow = flow
        self.runner = Runner(flow, self._show_statuses, self._ended)
        self.surface = Surface(flow, keeper, self._drawn, self._asked)
        self.drawer = Drawer(flow, self.runner, self._add_template)
        self.form, self._params = NodeForm(flow), ParamsForm(flow)
        self._planning = Latest(self._plan, self.surface.complain)
        self._unwritten = _Listing(
            "These edits are in no cell. To keep them, copy them into the notebook.",
            button(self._discard, "Take these edits back", text="Discard"),
        )
        self._stranded = _Listing(
            "These edits were in no cell when the workflow was built anew. "
            "To have them again, copy them into the notebook.",
            button(lambda: setattr(self.surface, "stranded", ""), "Let them go", text="Forget"),
        )
        panels = Box(
            [Box([self.form, self._params], "jf-side widget-vbox"), self.drawer], "jf-panels"
        )
        parts = [self.surface.view, self._unwritten, self._stranded, panels]
        super().__init__(parts, "jf-editor widget-vbox")
        self.surface.observe(lambda _: self._selected(), "selected")
        self.surface.observe(lambda change: self._unwritten.show(change.new), "unwritten")
        self.surface.observe(lambda change: self._stranded.show(change.new), "stranded")
        self.surface.observe(lambda _: self._planning.request(), "restored")
        self._selected()
        self._unobserve = flow.graph.observe(self._changed)

    def wait(self) -> None:
        """Return once the run has ended, and the plan and the panels are up to date."""
        self.runner.wait()
        self._planning.wait()
        self.drawer.wait()

    def _wire(self) -> Wire | None:
        names = self.surface.selected
        try:
            return self.flow.graph.wire_named(names[0]) if len(names) == 1 else None
        except JupyflowError:  # it was removed while the message was on its way
            return None

    def _selected(self) -> None:
        wire = self._wire()
        # In a sub-workflow, what can be set are the params of its box.
        self.form.show(wire.node if wire else None)
        showing(self._params, wire is None and self.flow.graph.params)
        self.drawer.show(wire)

    def _changed(self, change: Change) -> None:
        if change.origin != "editor":  # the cell may have done more than that
            self.runner.doubt()

    def _drawn(self) -> None:
        showing(self._params, not self.surface.selected and self.flow.graph.params)
        self._show_statuses()
        self.drawer.refresh()
        if self.surface.restored:  # nobody looks at it before that
            self._planning.request()

    def _plan(self) -> None:
        self.runner.plan()
        self._show_statuses()
        self.drawer.refresh()

    def _show_statuses(self) -> None:
        surface = self.surface
        with surface.lock, surface.hold_sync():
            surface.statuses = self.runner.statuses(surface.path)
            surface.activity = self.runner.activity()

    def _discard(self) -> None:
        self.flow.journal.discard()
        self.surface.draw()

    def _asked(self, message: Json) -> None:
        match message["type"]:
            case "run":
                self._run(message["nodes"], message["trial"])
            case "enter":
                self._enter(address_of(message["address"]), message["value"])
            case "stop":
                self.runner.stop()
            case "look":
                self.runner.doubt()
                self._planning.request()
            case "templates":
                self.drawer.turn_to("Templates")
            case "failures":
                self.surface.selected = [message["node"]]
                wire = self._wire()
                ran = wire is not None and self.runner.is_fresh(wire)
                planned = not ran and not self.runner.problem_of(message["node"])
                self.drawer.turn_to("Inputs" if planned else "Results")
                self.drawer.show(wire, failures=True)

    def _enter(self, address: Address, value: Any) -> None:
        """Work a control of a form, which need not be the form that is shown by now."""
        if "template" in address:
            self._add_template(address["template"])
        elif address["control"] == "name":
            self._rename(address["node"], value)
        else:
            self._form_at(address).enter(address, value)

    def _rename(self, node: str, name: str) -> None:
        self.form.name.value = sendable(name)  # as the page has it
        try:
            self.surface.perform([{"type": "rename", "node": node, "name": name.strip()}])
        finally:
            self._selected()

    def _form_at(self, address: Address) -> Following:
        if "node" not in address:
            return self._params
        node = self.flow.graph.nodes[self.surface.id_of(address["node"])]
        if self.form.node is not node:
            self.surface.draw()  # so that the picture has its name
            self.surface.selected = [node.name]
        return self.drawer.pairing() if address["group"] == "match" else self.form

    def _run(self, names: Sequence[str], trial: bool) -> None:
        outing = self.runner.start(names, trial)
        self.form.run = None if trial else outing.run
        self._show_statuses()
        self._select_target(outing)
        self.drawer.turn_to("Results")
        self.drawer.refresh()

    def _select_target(self, outing: Outing) -> None:
        if not self.surface.selected and not self.surface.path:
            self.surface.selected = [outing.graph.nodes[[*outing.targets][-1].node].name]

    def _ended(self, outing: Outing) -> None:
        if outing.problem:
            self.surface.say(outing.problem, problem=True)
        self._show_statuses()
        self.drawer.refresh()
        self._planning.request()

    def _add_template(self, name: str) -> None:
        self.surface.perform([{"type": "template", "name": name}])

    def close(self) -> None:
        if self.comm is not None:
            self._unobserve()
            self.runner.stop()
            self._planning.close()
        super().close()

    def __repr__(self) -> str:
        return f"<Editor of {self.flow.name!r}>"

    def _repr_mimebundle_(self, **kwargs: Any) -> dict[str, Any]:
        bundle = super()._repr_mimebundle_(**kwargs)
        return {**bundle, "text/html": self.flow._repr_html_(), MIME_TYPE: {"version": 1}}
