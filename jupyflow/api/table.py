"""The result of a run."""

import operator
import os
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, overload

import numpy as np
import pandas as pd

from jupyflow.data.annotations import Annotations
from jupyflow.data.conversion import to_frame, to_xarray
from jupyflow.data.errors import counted
from jupyflow.data.row import Row
from jupyflow.engine.accounts import Account
from jupyflow.engine.batch import HOPELESS


class Table(Sequence[Row]):
    """Rows: values with their annotations. Large values wait on disk until they are read.

    Attributes
    ----------
    stopped
        Whether the run was stopped, so that rows may be missing.
    sweeps
        The keys that sweeps made.

    Examples
    --------
    >>> import jupyflow as jf
    >>> table = jf.Workflow().values({"A1": -2, "A2": 3}, key="well").then(abs).run()
    >>> table.keys, table.values, table[0].annotations
    (('well',), [2, 3], {'well': 'A1'})
    """

    def __init__(
        self,
        annotations: Annotations,
        values: Sequence[Any],
        name: str = "",
        accounts: Sequence[Account] = (),
        stopped: bool = False,
        sweeps: tuple[str, ...] = (),
    ) -> None:
        self._annotations, self._values, self._accounts = annotations, values, accounts
        self.name, self.stopped, self.sweeps = name, stopped, sweeps

    def __len__(self) -> int:
        return len(self._annotations)

    @overload
    def __getitem__(self, index: int) -> Row: ...
    @overload
    def __getitem__(self, index: slice) -> "Table": ...
    def __getitem__(self, index: int | slice) -> "Row | Table":
        if isinstance(index, slice):
            annotations = self._annotations.take(np.arange(len(self))[index])
            about = self.name, self._accounts, self.stopped, self.sweeps
            return Table(annotations, self._values[index], *about)
        if isinstance(index, str):
            raise TypeError(f"A table is a sequence of rows. For a column: .to_frame()[{index!r}]")
        at = range(len(self))[operator.index(index)]
        return Row(self._values[at], **self._annotations.row(at))

    def __iter__(self) -> Iterator[Row]:
        names = self._annotations.names
        columns = [self._annotations.columns[name].tolist() for name in names]
        for value, *cells in zip(self._values, *columns, strict=True):
            row = Row(value)
            row.annotations.update(zip(names, cells, strict=True))
            yield row

    @property
    def values(self) -> list[Any]:
        """All values, in memory at once."""
        return list(self._values)

    @property
    def lazy_values(self) -> Sequence[Any]:
        """The values, each loaded when it is read."""
        return self._values

    @property
    def columns(self) -> Annotations:
        """The annotations by column, for views that page through many rows."""
        return self._annotations

    @property
    def accounts(self) -> Sequence[Account]:
        """What each node did, for views that page through many errors and logs."""
        return self._accounts

    @property
    def keys(self) -> tuple[str, ...]:
        """The names of the annotations that identify a row."""
        return self._annotations.keys

    def to_frame(self) -> pd.DataFrame:
        """Give the annotations and a `value` column, or a column for each field of the values."""
        return to_frame(self._annotations, self._values)

    def to_xarray(self) -> Any:
        """Give the values with the keys as dimensions, in front of their own. Gaps are NaN."""
        return to_xarray(self._annotations, self._values)

    def save(self, path: str | os.PathLike[str]) -> Path:
        """Save it as a `.csv`, `.xlsx` or `.parquet` file, or as a folder of values."""
        from jupyflow.formats import results

        return results.save_table(path, self._annotations, self._values)

    def explore(self) -> Any:
        """Give a widget that pages, sorts and filters the rows, and opens their values."""
        from jupyflow.widgets.explorer import explore

        return explore(self)

    @property
    def report(self) -> pd.DataFrame:
        """What each node's steps did, and why they ran."""
        lines = [
            (
                a.computed,
                a.cached,
                len(a.faults),
                a.skipped,
                sum(len(r.rows) for r in a.left_out if r.cause != "skipped"),
                a.seconds,
                a.why,
            )
            for a in self._accounts
        ]
        columns = ["computed", "cached", "failed", "skipped", "left_out", "seconds", "why"]
        frame = pd.DataFrame(
            lines, pd.Index([a.name for a in self._accounts], name="node"), columns
        )
        if any(dropped := [a.dropped for a in self._accounts]):
            frame.insert(5, "dropped", dropped)
        return frame

    @property
    def errors(self) -> pd.DataFrame:
        """The steps that failed: node, annotations, `error` and `traceback`."""
        found = [
            (a.name, r.cells, (r.what.message, r.what.traceback))
            for a in self._accounts
            for r in a.faults
        ]
        return _by_node(found, ("error", "traceback"))

    @property
    def logs(self) -> pd.DataFrame:
        """What steps printed or warned of: node, annotations and `text`."""
        return _by_node(
            [(a.name, r.cells, (r.what,)) for a in self._accounts for r in a.logs], ("text",)
        )

    @property
    def unmatched(self) -> pd.DataFrame:
        """The rows that matching left out: node, annotations, `input` and `cause`."""
        found = [
            (account.name, rows.rows.row(row), (rows.input, rows.cause))
            for account in self._accounts
            for rows in account.left_out
            for row in range(len(rows.rows))
        ]
        return _by_node(found, ("input", "cause"))

    @property
    def notes(self) -> list[str]:
        """What is said under the table about rows that it lacks."""
        notes = ["The run was stopped, so rows may be missing."] if self.stopped else []
        for account in self._accounts:
            notes += [rows.text for rows in account.left_out]
            if account.dropped:
                notes.append(f"{account.name!r} dropped {counted(account.dropped, 'item')}.")
            if account.forgotten:
                notes.append(
                    f"Only the last items of {account.name!r} were kept, and not the "
                    f"{account.forgotten:,} before. For more: .options(keep=...)"
                )
            if account.abandoned:
                notes.append(
                    f"{account.name!r} was stopped, since its first {HOPELESS} steps all failed."
                )
        return notes

    def _shown(self) -> tuple[Annotations, Sequence[Any], list[str], list[Any]]:
        from jupyflow.display.tables import Failure

        failures = [
            Failure(
                account.name,
                remark.label if i < 10 else "",
                remark.what.message,
                remark.what.traceback,
            )
            for account in self._accounts
            for i, remark in enumerate(account.faults)
        ]
        printed = sum(len(account.logs) for account in self._accounts)
        logs = [f"{counted(printed, 'step')} printed or warned: see .logs"] if printed else []
        return self._annotations, self._values, [*self.notes, *logs], failures

    def __repr__(self) -> str:
        from jupyflow.display.tables import table_text

        return table_text(*self._shown())

    def _repr_html_(self) -> str:
        from jupyflow.display.tables import table_html

        computed, cached = (
            sum(getattr(a, n) for a in self._accounts) for n in ("computed", "cached")
        )
        seconds = sum(account.seconds for account in self._accounts)
        parts = [f"{counted(computed, 'step')} computed in {seconds:.2g} s"] if computed else []
        parts += [f"{counted(cached, 'step')} from the cache"] if cached else []
        return table_html(*self._shown(), title=self.name, footer=", ".join(parts))


def _by_node(
    found: Sequence[tuple[str, Any, tuple[Any, ...]]], names: tuple[str, ...]
) -> pd.DataFrame:
    own = ("node", *names)
    headers = {
        name: f"row.{name}" if name in own else name for _, cells, _ in found for name in cells
    }
    lines = [(node, *map(cells.get, headers), *rest) for node, cells, rest in found]
    columns = ["node", *headers.values(), *names]
    try:
        return pd.DataFrame(lines, columns=columns)
    except UnicodeError:  # pandas' text type cannot hold an undecodable file name
        return pd.DataFrame(lines, columns=columns, dtype=object)


def load_table(path: str | os.PathLike[str]) -> Table:
    """Open a table that `Table.save` wrote. No code in it runs.

    Examples
    --------
    >>> import jupyflow as jf
    >>> table = jf.Workflow().values({"01": 2.5}, key="well").run()
    >>> saved = table.save(getfixture("tmp_path") / "t.csv")
    >>> jf.load_table(saved)[0]
    Row(2.5, well='01')
    """
    from jupyflow.formats import results

    return Table(*results.load_table(path), name=Path(path).name)
