"""The inspector: a result's rows, failures and logs, or a stream as it runs."""

import threading
from functools import partial
from html import escape
from typing import TYPE_CHECKING, Any

from jupyflow.api.table import Table
from jupyflow.widgets.explorer import Explorer
from jupyflow.widgets.panel import Box, Panel, Text, button, marking, showing
from jupyflow.widgets.remarks import Remarks

if TYPE_CHECKING:
    from jupyflow.api.output import Output
    from jupyflow.api.run import Run


class Inspector(Panel):
    """Shows one output at a time. Any thread may call its methods."""

    def __init__(self) -> None:
        self._lock = threading.RLock()
        self._table: Table | None = None
        self.title, self.message = Text(classes="jf-heading jf-grow"), Text(classes="jf-muted")
        self.tabs = {
            name: button(
                partial(self.turn_to, name), f"Show the {name}", classes=f"jf-tab jf-{name}"
            )
            for name in ("rows", "failures", "logs")
        }
        self.explorer, self.notes, self.other = Explorer(), Text(), Box()
        self._tabs = Box(list(self.tabs.values()), "jf-line")
        self._head = Box([self.title, self._tabs], "jf-line jf-wrap")
        super().__init__([self._head, self.message, self.explorer, self.other, self.notes])
        self.say("Run a node to see its rows here.")

    def show(self, table: Table, failures: bool = False, beneath: Table | None = None) -> None:
        """Show a table, or its failed steps. Its labels lie over the images `beneath`."""
        with self._lock:
            self._table = table
            counts = {
                "rows": len(table),
                "failures": sum(len(account.faults) for account in table.accounts),
                "logs": sum(len(account.logs) for account in table.accounts),
            }
            for name, tab in self.tabs.items():
                tab.description = f"{name.title()} {counts[name]:,}"
                showing(tab, counts[name] or name == "rows")
            showing(self._tabs, counts["failures"] or counts["logs"])
            showing(self._head, True)
            self.title.say(table.name)
            self.message.say("")
            self.notes.write(
                "".join(f'<div class="jf-note">{escape(n)}</div>' for n in table.notes)
            )
            self.explorer.show(table.columns, table.lazy_values, table.name, table.sweeps, beneath)
            self.turn_to("failures" if counts["failures"] and (failures or not table) else "rows")

    def turn_to(self, name: str) -> None:
        with self._lock:
            if self._table is None:
                return
            for other, tab in self.tabs.items():
                marking(tab, "jf-on", other == name)
            showing(self.explorer, name == "rows")
            if name == "rows":
                self.other.hold()
            else:
                self.other.hold(Remarks(self._table.accounts, name == "failures"))

    def _repr_mimebundle_(self, **settings: Any) -> dict[str, Any]:
        """Give the plain table too, for whoever reads the notebook where widgets do not show."""
        bundle: dict[str, Any] = super()._repr_mimebundle_(**settings)
        if self._table is not None:
            bundle["text/html"] = self._table._repr_html_()
        return bundle

    def watch(self, run: "Run[Any]", out: "Output") -> None:
        """Show the newest items of a stream."""
        from jupyflow.widgets.watching import Watch

        with self._lock:
            self.say("")
            try:
                self.other.hold(Watch(run, out))
            except Exception as error:
                self.message.fail(error)

    def say(self, text: str, problem: bool = False) -> None:
        """Show a message in place of all else."""
        with self._lock:
            self._table = None
            self.message.say(text, problem)
            self.notes.say("")
            self.other.hold()
            showing(self._head, False)
            showing(self.explorer, False)
