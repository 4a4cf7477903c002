"""The input manager: which rows of a node's inputs pair up, and which are left over."""

from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np

from jupyflow.api import files
from jupyflow.api.workflow import Workflow
from jupyflow.data.annotations import Annotations
from jupyflow.data.column import BLANK, UNKNOWN
from jupyflow.data.errors import counted
from jupyflow.display.grids import Strip, grid_html
from jupyflow.display.tables import annotation_strips
from jupyflow.engine.accounts import Account
from jupyflow.graph.node import Node
from jupyflow.graph.tuning import Match
from jupyflow.planning.layout import FAILED, Layout
from jupyflow.planning.steps import LeftOut
from jupyflow.widgets.fields import Field, Fields
from jupyflow.widgets.following import Following
from jupyflow.widgets.grid import Pager
from jupyflow.widgets.pacing import Latest, overheard
from jupyflow.widgets.panel import Box, Text, button, marking, showing
from jupyflow.widgets.settings import UNSET, Setting, settings_in

_PAGE = 8
_CAUSES = {
    "unmatched": "with no partner",
    "skipped": "skipped",
    "unused": "unused",
    "removed": "whose partner was removed",
}


class Pairing(Following):
    """Plans a node after each edit, on a thread. No step runs."""

    planner: Latest

    def __init__(self, flow: Workflow) -> None:
        self.message, self.inputs = Text(classes="jf-muted"), Text()
        self.tabs, self.said, self.rows = Box(classes="jf-line jf-wrap"), Text(), Text()
        self.pager, self.fields = Pager(self._turn, _PAGE), Fields("match")
        self._result = Box([self.tabs, self.said, self.pager, self.rows])
        pairs = Box([self.inputs, self.message, self._result], "jf-column jf-pairs")
        super().__init__(flow, [Box([pairs, self.fields], "jf-pairing")])
        self._account: Account | None = None
        self._steps = np.arange(0)
        self._left_out: LeftOut | None = None  # the rows that are shown in place of the steps
        self.planner = Latest(self._plan, self._fail)
        self._refresh()

    def _leave(self) -> None:
        self.fields.clear()
        self.inputs.say("")
        showing(self._result, False)

    def _refresh(self) -> None:
        node = self.node
        if node is None or node.verb != "call" or len(node.inputs) < 2:
            self._leave()
            self.message.say(
                "Select a node with several inputs to see which of their rows pair up."
            )
        else:
            self.fields.show(settings_in(Match), vars(node.match), self._field)
            self.fields.named["optional"].suggest(list(node.inputs)[1:])
            self.message.say("Pairing the rows…")
        self.planner.request()

    def _field(self, setting: Setting) -> Field:
        return Field(self.flow, setting, partial(self._set, setting))

    def _set(self, setting: Setting, value: Any) -> None:
        match = self.flow.graph.node_at(self.out.wire).match
        self.out.match(**vars(match) | {setting.name: setting.default if value is UNSET else value})

    def _plan(self) -> None:
        node = self.node
        if node is None or not self.fields.named:
            return
        if files.is_dormant(self.flow):
            self.message.say(
                "Pairing rows loads the code of this file. Run the workflow to allow that."
            )
            return
        with overheard():
            self._pair(node)

    def _pair(self, node: Node) -> None:
        try:
            plan = self.out.plan()
        except Exception:
            self._show_inputs(node, self._plan_inputs(node))  # their keys tell what to change
            raise
        account = plan.account(node.name)
        layouts = {name: layout for name, (layout, _) in account.partners.items()}
        self._show_inputs(node, layouts or self._plan_inputs(node))
        with self._lock:
            if not self.planner.outdated:
                self._show_steps(node, account, plan.problems)

    def _plan_inputs(self, node: Node) -> dict[str, Layout | None]:
        names = {
            name: self.flow.graph.node_at(wire).name
            for name, wire in node.inputs.items()
            if wire in node.wires()
        }
        if not names:
            return {}
        plan = self.flow.plan(*names.values())
        return {name: plan.account(source).layout for name, source in names.items()}

    def _show_inputs(self, node: Node, layouts: Mapping[str, Layout | None]) -> None:
        known = {name: layout for name, layout in layouts.items() if layout is not None}
        counts = {name: f"{np.count_nonzero(known[name].state < FAILED):,}" for name in known}
        keys = {name: " ".join(f"#{key}" for key in known[name].keys) for name in known}
        strips = [
            Strip("input", list(node.inputs), style="jf-name"),
            Strip("from", [self.flow.graph.name_of(wire) for wire in node.inputs.values()]),
            Strip("rows", [counts.get(name, "?") for name in node.inputs], numeric=True),
            Strip("keys", [keys.get(name, "?") for name in node.inputs], style="jf-key"),
        ]
        names = dict.fromkeys(
            name for layout in known.values() for name in layout.annotations.names
        )
        with self._lock:
            if not self.planner.outdated:
                self.inputs.write(grid_html(strips))
                self.fields.named["on"].suggest(list(names))

    def _fail(self, error: Exception) -> None:
        self.message.fail(error)
        showing(self._result, False)

    def _show_steps(self, node: Node, account: Account, problems: Sequence[str]) -> None:
        showing(self._result, account.partners)
        if account.layout is None or not account.partners:
            why = "The rows are known only once the nodes before this one have run."
            if node.inner or node.is_bypassed:
                why = "This node pairs no rows itself."
            self.message.say(why)
            return
        own = [rows.text for rows in account.left_out]
        if earlier := [text for text in problems if text not in own]:
            self.message.say(earlier[0], problem=True)
        else:
            self.message.say("Steps that have not run may change these." * (account.steps is None))
        self._account, self._steps = account, np.flatnonzero(account.layout.live)
        tabs = [
            button(
                partial(self.turn_to, 0),
                "The steps",
                text=counted(len(self._steps), "step"),
                classes="jf-tab",
            )
        ]
        for place, rows in enumerate(account.left_out, 1):
            text = f"{len(rows.rows):,} of {rows.input} {_CAUSES[rows.cause]}"
            classes = "jf-tab" + " jf-failures" * (rows.cause == "unmatched")
            tabs.append(
                button(
                    partial(self.turn_to, place), "Rows with no step", text=text, classes=classes
                )
            )
        self.tabs.hold(*tabs)
        showing(self.tabs, account.left_out)
        causes = [rows.cause for rows in account.left_out]
        self.turn_to(causes.index("unmatched") + 1 if "unmatched" in causes else 0)

    def turn_to(self, place: int) -> None:
        """Show the steps, or from 1 on a kind of rows that are left over."""
        with self._lock:
            assert self._account is not None
            rows = self._left_out = self._account.left_out[place - 1] if place else None
            for at, tab in enumerate(self.tabs.children):
                marking(tab, "jf-on", at == place)
            # The indented lines name rows, which the table below has in full.
            lines = [line for line in rows.text.splitlines() if line[:1] != " "] if rows else []
            self.said.say("\n".join(lines), problem=rows is not None and rows.cause == "unmatched")
            self.pager.reset(len(self._steps) if rows is None else len(rows.rows))
            self._turn()

    def _turn(self) -> None:
        with self._lock:
            lines = self.pager.lines
            if self._left_out is not None:
                strips = list(annotation_strips(self._left_out.rows, lines).values())
                self.pager.tell(counted(len(self._left_out.rows), "row"))
            else:
                assert self._account is not None
                strips = _pairs(self._account, self._steps[lines.start : lines.stop].tolist())
                self.pager.tell(counted(len(self._steps), "step"))
            self.rows.write(grid_html(strips))


def _pairs(account: Account, steps: list[int]) -> list[Strip]:
    assert account.layout is not None
    strips = [
        Strip(
            name, [_partner(layout.annotations, picks[step]) for step in steps], style="jf-partner"
        )
        for name, (layout, picks) in account.partners.items()
    ]
    theirs = {key for layout, _ in account.partners.values() for key in layout.keys}
    own = annotation_strips(account.layout.annotations, steps)
    return strips + [own[key] for key in account.layout.sweep_keys if key not in theirs]


def _partner(annotations: Annotations, row: int) -> str:
    return {BLANK: "None", UNKNOWN: "?"}.get(row) or annotations.label(row)
