"""The steps of a run that failed or printed, each with its row, by the page."""

from collections.abc import Sequence
from html import escape

from jupyflow.data.errors import counted
from jupyflow.display.tables import Failure, failure_html
from jupyflow.engine.accounts import Account, Remark
from jupyflow.widgets.grid import Pager
from jupyflow.widgets.panel import Box, Text


class Remarks(Box):
    """Shows the failures, with the first traceback open, or else the logs."""

    def __init__(self, accounts: Sequence[Account], failures: bool) -> None:
        self._failures = failures
        self._remarks = [(a.name, r) for a in accounts for r in (a.faults if failures else a.logs)]
        self.pager, self.text = Pager(self._turn), Text()
        super().__init__([self.pager, self.text])
        self.pager.reset(len(self._remarks))
        self._turn()

    def _turn(self) -> None:
        lines = self.pager.lines
        self.text.write("".join(self._html(*self._remarks[at], at == lines.start) for at in lines))
        self.pager.tell(counted(len(self._remarks), "failed step" if self._failures else "step"))

    def _html(self, node: str, remark: Remark, first: bool) -> str:
        what = remark.what
        if self._failures:
            return failure_html(Failure(node, remark.label, what.message, what.traceback), first)
        title = f'<b>{escape(node)}</b><span class="jf-row">{escape(remark.label)}</span>'
        return f'<div class="jf-box">{title}<pre>{escape(what)}</pre></div>'
