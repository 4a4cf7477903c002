"""Whether a page is there to see what a view sends.

Jupyter's server keeps every message for a page that has gone, in case it comes back. A view that
went on painting overnight would fill the server's memory.
"""

import sys
from time import monotonic

from jupyflow.widgets.easel import Easel

_ASKING, _PATIENCE = 4.0, 12.0  # seconds


class Presence(Easel):
    """A hidden canvas of one pixel, which the page sends back whenever it is painted."""

    def __init__(self) -> None:
        super().__init__(1, 1, "jf-gone")
        self._asked = self._heard = monotonic()
        self._shade = 0
        self.sync_image_data = True
        self.observe(self._hear, "image_data")
        self.on_client_ready(self._hear)

    def _hear(self, *_: object) -> None:
        self._heard = monotonic()

    def is_seen(self) -> bool:
        if not _could_hear():
            self._hear()
        elif monotonic() - self._asked > _ASKING:
            self._asked, self._shade = monotonic(), (self._shade + 1) % 256
            with self.frame():
                self.fill_style = f"rgb({self._shade}, 0, 0)"
                self.fill_rect(0, 0, 1)
        return monotonic() - self._heard < _PATIENCE


def _could_hear() -> bool:
    """Tell whether this is a kernel that runs no cell, since answers wait while one runs."""
    shell = sys.modules["IPython"].get_ipython()
    return hasattr(shell, "kernel") and shell.displayhook.exec_result is None
