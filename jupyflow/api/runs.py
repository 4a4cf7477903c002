"""The list of this kernel's runs."""

from datetime import datetime
from typing import Any

import pandas as pd

from jupyflow.api.run import Run, listed

_HEADERS = ["", "run", "status", "steps", "started", "seconds"]


class Runs(list[Run[Any]]):
    """Runs, the oldest first."""

    def stop(self) -> None:
        """Stop all that are running."""
        for run in self:
            run.stop()

    def to_frame(self) -> pd.DataFrame:
        """Give each run's name, status, progress and times."""
        lines = [(r.name, r.status, *r.progress, r.started, r.ended, _seconds(r)) for r in self]
        columns = ["name", "status", "done", "total", "started", "ended", "seconds"]
        return pd.DataFrame(lines, columns=columns)

    def _lines(self) -> list[list[str]]:
        return [
            [
                *(str(at), run.name, run.status, "{:,} of {:,}".format(*run.progress)),
                *(f"{run.started:%H:%M:%S}", f"{_seconds(run):.1f}"),
            ]
            for at, run in enumerate(self)
        ]

    def __repr__(self) -> str:
        from jupyflow.display.outlines import outline_text

        return outline_text("Runs", _HEADERS[:4], [line[:4] for line in self._lines()], [])

    def _repr_pretty_(self, printer: Any, _: bool) -> None:
        printer.text(repr(self))

    def _repr_html_(self) -> str:
        from jupyflow.display.outlines import outline_html

        return outline_html("Runs", _HEADERS, self._lines(), [])


def _seconds(run: Run[Any]) -> float:
    return ((run.ended or datetime.now()) - run.started).total_seconds()


def runs() -> Runs:
    """List this kernel's runs: all that are running, and the last 100 that have ended.

    The list keeps the results of the last 10 that `start` began. It gives those of the others for
    as long as something else holds them.

    Examples
    --------
    >>> import jupyflow as jf
    >>> table = jf.Workflow().values([-1, 2]).then(abs).run()
    >>> last = jf.runs()[-1]
    >>> last.name, last.status, last.progress, last.result() is table
    ('abs', 'done', (2, 2), True)
    """
    return Runs(listed())
