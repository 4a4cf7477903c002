"""Keeping steps' figures apart from the user's in pyplot."""

import contextlib
import sys
import threading
from typing import Any

PLOTTERS = frozenset({"matplotlib", "seaborn"})


def _managers() -> Any:
    helpers = sys.modules.get("matplotlib._pylab_helpers")
    return helpers.Gcf.figs if helpers is not None and hasattr(helpers, "Gcf") else {}


class Figures:
    """Takes a task's figures from pyplot, which would hoard them and show them under the cell.

    On the main thread the user's open figures are hidden meanwhile, so that a step starts on a
    blank one, as it does in a worker. On other threads a new figure may just as well be the user's,
    so only a task that plainly plots closes any.
    """

    def __init__(self, remote: bool, plots: bool, stateful: bool) -> None:
        in_front = threading.current_thread() is threading.main_thread()
        self._closing, self._hiding = remote or in_front or plots, in_front and not stateful
        self._before = dict(_managers())

    def __enter__(self) -> None:
        if self._hiding:
            _managers().clear()

    def __exit__(self, *_: object) -> None:
        self.close_new()
        if self._hiding:
            _managers().update(self._before)

    def close_new(self) -> None:
        for number, manager in list(_managers().items()) if self._closing else ():
            if self._before.get(number) is not manager:
                with contextlib.suppress(Exception):
                    sys.modules["matplotlib.pyplot"].close(number)
