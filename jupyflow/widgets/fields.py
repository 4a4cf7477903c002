"""One parameter of a form: its control, the ways to turn it into more, and why it was refused."""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from html import escape
from pathlib import Path
from typing import Any, cast

from jupyflow.api.workflow import Workflow
from jupyflow.data.errors import InputError
from jupyflow.data.spelling import is_annotation
from jupyflow.display.diagram import Mode, mode_of
from jupyflow.graph.arguments import Param, Sweep, expr, sweep
from jupyflow.graph.equality import same_value
from jupyflow.widgets.addresses import Address, addressed, mark, work
from jupyflow.widgets.controls import Control, Give, control_for
from jupyflow.widgets.kinds import Kind
from jupyflow.widgets.modes import ExpressionLine, Source, SweepLine
from jupyflow.widgets.panel import Box, Text, button, marking, reason, showing
from jupyflow.widgets.settings import UNSET, Setting

_BUTTONS: dict[Mode, tuple[str, str]] = {
    "sweep": ("list-ol", "Sweep: try several values"),
    "expression": ("calculator", "Expression: work it out from each row's annotations"),
    "input": ("plug", "Input: take it from another node"),
    "param": ("sliders", "Param: make it a setting of the whole workflow"),
}
_NOTHING = object()


def prose(text: str) -> str:
    """Give a docstring's text as HTML, with code for what it has in backticks."""
    return re.sub(r"``?([^`]+)``?", r"<code>\1</code>", escape(text))


def folder_of(flow: Workflow) -> Path:
    """Give the folder at which a workflow's relative paths start."""
    return flow.graph.folder or Path.cwd()


class Field(Box):
    """`commit` gets each new value, or UNSET for the default, and raises to refuse it."""

    def __init__(
        self,
        flow: Workflow,
        setting: Setting,
        commit: Callable[[Any], None],
        node: int | None = None,
        make: Callable[[Setting, Give, Callable[[], Path]], Control] = control_for,
    ) -> None:
        super().__init__(classes="jf-column jf-field")
        self.flow, self.setting, self._node = flow, setting, node
        self._commit, self._make = commit, make
        self._toggled = False  # whether that was the user's last act here
        self.value: Any = UNSET
        self.mode: Mode | None = None
        self.control = Control()
        self._shown: tuple[Any, ...] = (_NOTHING,)
        self._plain: Any = UNSET  # its last ordinary value, to come back to
        self._suggested: Sequence[Any] | None = None
        self._refusal: Exception | None = None
        self.buttons = {
            mode: button(partial(self.toggle, mode), tip, icon, classes=f"jf-quiet {mark(mode)}")
            for mode, (icon, tip) in _BUTTONS.items()
            if mode in setting.modes
        }
        icon, tip = ("times", "Remove") if setting.removable else ("undo", "Back to the default")
        unset = partial(self.give, lambda: UNSET)
        self.reset = button(unset, tip, icon, classes=f"jf-quiet {mark('reset')}")
        name = Text(setting.name.removeprefix("#"), "jf-field-name")
        limits = Text(setting.kind.limits, "jf-limits jf-help")
        self._head = Box(
            [name, limits, self.reset, *self.buttons.values()], "jf-line jf-field-head"
        )
        self.problem, self.note = Text(), Text(classes="jf-help")
        self._body = Box([self.control])
        self.children = (self._head, self._body, self.problem, self.note)

    def show(self, value: Any) -> None:
        """Follow the workflow. While that has not changed, what the user has typed stays."""
        graph = self.flow.graph
        meant = graph.params.get(value.name, UNSET) if isinstance(value, Param) else value
        shown = value, meant
        if len(self._shown) == 2 and all(a is b for a, b in zip(shown, self._shown, strict=True)):
            if isinstance(self.control, Source):
                self.control.show(value)  # the other nodes may have changed
            return
        self.value, self._shown = value, shown
        mode = mode_of(value)
        if mode in ("value", "param"):
            self._plain = meant
        self.problem.say("")
        self._enter(mode if mode in self.setting.modes else "value", meant)

    def _enter(self, mode: Mode, value: Any) -> None:
        if mode != self.mode:
            self.mode, self.control = mode, self._control(mode)
            self._body.hold(self.control)
            addressed(self, field=self.setting.name, mode=mode)
            for other, made in self.buttons.items():
                marking(made, "jf-on", other == mode)
            if self._suggested is not None:
                self.suggest(self._suggested)
        self.control.show(value)
        default = self.setting.default
        changed = (
            self.value is not UNSET and default is not UNSET and not same_value(self.value, default)
        )
        showing(self.reset, self.setting.removable or changed)
        self.note.write(prose(self._help()))

    def _control(self, mode: Mode) -> Control:
        setting, folder = self.setting, partial(folder_of, self.flow)
        if mode == "sweep":
            return SweepLine(setting, self.give, folder)
        if mode == "expression":
            return ExpressionLine(Setting(setting.name, Kind(text=True)), self.give, folder)
        if mode == "input":
            return Source(self.flow, self._node, self.give)
        return self._make(
            replace(setting, default=UNSET) if mode == "param" else setting, self.give, folder
        )

    def _help(self) -> str:
        parts = [self.setting.help]
        if isinstance(self.value, Param):
            parts.insert(0, f"The workflow's param `{self.value.name}`.")
        elif self.mode == "sweep":
            parts.insert(0, "Values with commas between them, or `range(1, 5)`.")
        return " ".join(filter(None, parts))

    def suggest(self, values: Sequence[Any]) -> None:
        self._suggested = values
        if self.mode in ("value", "param"):
            self.control.suggest(values)

    def enter(self, address: Address, value: Any) -> None:
        """Work one of its controls, and raise if that is refused.

        A text is meant for the mode that the page showed, unless the user had just asked for
        another.
        """
        toggling = address["control"] in self.buttons
        if not toggling and not self._toggled and address["mode"] != self.mode:
            self._enter(cast(Mode, address["mode"]), UNSET)
        self._toggled, self._refusal = toggling, None
        if toggling or address["control"] == "reset":
            work(self._head, address["control"], value)
        else:
            self.control.enter(address, value)
        if self._refusal is not None:  # the form may not stay in view
            raise InputError(f"{self.setting.name.removeprefix('#')}: {reason(self._refusal)}")

    def give(self, read: Callable[[], Any], linked: bool = True) -> None:
        """Make one edit of the workflow, or show why not."""
        before = self._shown
        try:
            with self.flow.graph.step(
                f"Set {self.setting.name.removeprefix('#')}", origin="editor"
            ):
                value = read()
                if linked and self.mode == "param" and value is not UNSET:
                    self._commit_param(value)
                else:
                    self._commit(value)
        except Exception as error:
            self._refusal = error
            self.problem.fail(error)
        else:
            if self._shown is before and self.comm is not None:  # there was nothing to change
                self._start_over()

    def _start_over(self) -> None:
        self._shown = (_NOTHING,)
        self.show(self.value)

    def _commit_param(self, default: Any) -> None:
        self._commit(default)  # which refuses what the node cannot take
        if isinstance(self.value, Param):
            name = self.value.name
        else:
            graph, name = self.flow.graph, self.setting.name.removeprefix("#")
            names = (name, *(f"{name}_{number}" for number in range(2, len(graph.params) + 3)))
            # A param of the same name and value is the one that is meant.
            name = next(n for n in names if same_value(graph.params.get(n, default), default))
        self._commit(self.flow.param(name, default))

    def toggle(self, mode: Mode) -> None:
        """Turn the value into a sweep, an expression, an input or a param, or back."""
        plain = self.setting.default if self._plain is UNSET else self._plain
        actual = mode_of(self.value)
        if self.mode != actual and mode in (self.mode, actual):  # nothing has been typed yet
            self._start_over()
        elif mode == self.mode:
            back = self._plain
            if isinstance(self.value, Sweep) and self.value.values:
                kept = any(same_value(plain, value) for value in self.value.values)
                back = back if kept else self.value.values[0]
            if actual == "input" and back is UNSET and self.setting.default is UNSET:
                self._enter("value", UNSET)  # the wire stays until there is a value in its place
            else:
                self.give(lambda: back, linked=False)
        elif mode == "input":
            self.give(lambda: self.flow.unwired, linked=False)
        elif plain is UNSET or (mode == "expression" and not is_annotation(plain)):
            self._enter(mode, UNSET)  # it changes once the user has typed something
        elif mode == "param":
            self._enter(mode, plain)
            self.give(lambda: plain)
        elif mode == "expression":
            self.give(lambda: expr(repr(plain)), linked=False)
        else:
            values = [False, True] if self.setting.kind.is_switch else [plain]
            self.give(lambda: sweep(values), linked=False)


class Fields(Box):
    """Fields by name. Those that are still wanted stay as they are, with what is typed in them."""

    def __init__(self, group: str) -> None:
        super().__init__(classes="jf-column jf-fields")
        addressed(self, group=group)
        self.named: dict[str, Field] = {}

    def show(
        self,
        settings: Sequence[Setting],
        values: Mapping[str, Any],
        make: Callable[[Setting], Field],
    ) -> None:
        self.named = {s.name: self.named.get(s.name) or make(s) for s in settings}
        for name, field in self.named.items():
            field.show(values.get(name, UNSET))
        self.hold(*self.named.values())

    def clear(self) -> None:
        self.named = {}
        self.hold()
