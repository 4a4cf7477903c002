"""Whether a page is there to see what a view sends.

Jupyter's server keeps every message for a page that has gone, in case it comes back. A view that
went on painting overnight would fill the server's memory.
"""

import sys
from time import monotonic

from jupyflow.widgets.easel import Easel

_ASKING, _PATIENCE = 4.0, 12.0  # seconds


class Presence(Easel):
    """A hidden canvas, whose frames ask the page for an answer."""

    def __init__(self) -> None:
        super().__init__(1, 1, "jf-gone")
        self._asked = self._heard = monotonic()
        self.on_msg(self._hear)
        self._ask()

    def _ask(self) -> None:
        self._asked = monotonic()
        self.frame = self.frame | {"question": self._asked}

    def _hear(self, *_: object) -> None:
        self._heard = monotonic()

    def is_seen(self) -> bool:
        if not _could_hear():
            self._hear()
        elif monotonic() - self._asked > _ASKING:
            self._ask()
        return monotonic() - self._heard < _PATIENCE


def _could_hear() -> bool:
    """Tell whether this is a kernel that runs no cell, since answers wait while one runs."""
    shell = sys.modules["IPython"].get_ipython()
    return hasattr(shell, "kernel") and shell.displayhook.exec_result is None
