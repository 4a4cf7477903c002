"""The steps of a run that failed or printed, each with its row, by the page."""

from html import escape

import pandas as pd

from jupyflow.data.errors import counted
from jupyflow.display.tables import Failure, failure_html
from jupyflow.widgets.grid import Pager
from jupyflow.widgets.panel import Box, Text

_LONGEST = 8000  # characters of what one step printed


class Remarks(Box):
    """Shows `Table.errors`, with the first traceback open, or `Table.logs`."""

    def __init__(self, frame: pd.DataFrame) -> None:
        self._frame, self._failures = frame, "traceback" in frame
        self.pager, self.text = Pager(self._turn), Text()
        super().__init__([self.pager, self.text])
        self.pager.reset(len(frame))
        self._turn()

    def _turn(self) -> None:
        parts = []
        for line in self.pager.lines:
            cells = self._frame.iloc[line].to_dict()
            node = cells.pop("node")
            said = [
                cells.pop(name)
                for name in (("error", "traceback") if self._failures else ("text",))
            ]
            row = "  ".join(f"{name}={_plain(v)}" for name, v in cells.items() if not pd.isna(v))
            if self._failures:
                parts.append(failure_html(Failure(node, row, *said), opened=not parts))
            else:
                title = f'<b>{escape(node)}</b><span class="jf-row">{escape(row)}</span>'
                parts.append(
                    f'<div class="jf-box">{title}<pre>{escape(said[0][:_LONGEST])}</pre></div>'
                )
        self.text.write("".join(parts))
        self.pager.tell(counted(len(self._frame), "failed step" if self._failures else "step"))


def _plain(value: object) -> object:
    """Undo what pandas does to the whole numbers of a column that has blanks."""
    return int(value) if isinstance(value, float) and value.is_integer() else value
