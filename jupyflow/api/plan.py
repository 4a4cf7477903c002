"""What a run would do."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from jupyflow.data.annotations import Annotations
from jupyflow.data.column import BLANK
from jupyflow.data.errors import UnknownNameError, counted, listing
from jupyflow.engine.accounts import Account

_SHOWN = 6


class Plan:
    """Each node's steps, which rows pair up, and what is left over. Making it calls no step.

    Attributes
    ----------
    steps
        The number of steps of each node, cached ones included, or of its rows if it calls no
        function. None where steps that have not run decide it.

    Examples
    --------
    >>> import jupyflow as jf
    >>> jf.Workflow().values(range(10)).then(pow, exp=jf.sweep(1, 2, 3)).plan().steps
    {'values': 10, 'pow': 30}
    """

    def __init__(self, name: str, accounts: Sequence[Account]) -> None:
        self._name, self._accounts = name, accounts
        self._by_name = {account.name: account for account in accounts}
        self.steps: dict[str, int | None] = {account.name: account.steps for account in accounts}

    @property
    def report(self) -> pd.DataFrame:
        """By node: its `steps`, how many are `cached`, how many are `to_run`, and `why`."""
        lines = [
            (a.steps, a.cached, None if a.steps is None else a.computed, a.why)
            for a in self._accounts
        ]
        frame = pd.DataFrame(
            lines, pd.Index(self.steps, name="node"), ["steps", "cached", "to_run", "why"]
        )
        return frame.astype({"steps": "Int64", "to_run": "Int64"})

    @property
    def problems(self) -> list[str]:
        """The messages for rows with no partner, which would make a run fail."""
        return [r.text for a in self._accounts for r in a.left_out if r.cause == "unmatched"]

    def account(self, node: str) -> Account:
        """Give one node's rows, partners and leftovers as the planner has them, for views."""
        if node not in self._by_name:
            raise UnknownNameError(f"The plan has no node {node!r}. It has: {listing(self.steps)}")
        return self._by_name[node]

    def pairs(self, node: str) -> pd.DataFrame:
        """Give the steps of a node with several inputs: the keys of each input's row."""
        matching = {account.name: account for account in self._accounts if account.partners}
        if node not in matching:
            raise UnknownNameError(
                f"{node!r} pairs no rows here. These nodes do: {listing(matching)}"
            )
        return pd.DataFrame(_pairs(matching[node], None), columns=list(matching[node].partners))

    def _outline(self, cache: bool) -> tuple[Any, ...]:
        from jupyflow.display.outlines import Detail

        lines, details = [], []
        for account in self._accounts:
            steps = "?" if account.steps is None else f"{account.steps:,}"
            line = [account.name, steps, " ".join(f"#{key}" for key in account.keys)]
            lines.append([*line, f"{account.cached:,}", account.why] if cache else line)
            if account.partners and (pairs := _pairs(account, _SHOWN)):
                first = f", the first {_SHOWN}" if (account.steps or 0) > _SHOWN else ""
                details.append(
                    Detail(
                        f"The rows that {account.name!r} pairs{first}",
                        list(account.partners),
                        pairs,
                    )
                )
            for rows in account.left_out:
                problem = rows.cause == "unmatched"
                title, *rest = rows.text.splitlines()
                labels = [rows.rows.label(row) for row in range(min(len(rows.rows), _SHOWN))]
                shown = [text.strip() for text in rest] if problem else labels
                details.append(
                    Detail(
                        title, [counted(len(rows.rows), "row")], [[text] for text in shown], problem
                    )
                )
        headers = ["node", "steps", "keys", *(["cached", "why it runs"] if cache else [])]
        return f"Plan of {self._name!r}", headers, lines, details

    def __repr__(self) -> str:
        from jupyflow.display.outlines import outline_text

        return outline_text(*self._outline(cache=False))

    def _repr_html_(self) -> str:
        from jupyflow.display.outlines import outline_html

        return outline_html(*self._outline(any(a.cached or a.why for a in self._accounts)))


def _pairs(account: Account, limit: int | None) -> list[list[str]]:
    assert account.layout is not None
    return [
        [_partner(layout.annotations, picks[row]) for layout, picks in account.partners.values()]
        for row in np.flatnonzero(account.layout.live)[:limit]
    ]


def _partner(annotations: Annotations, row: int) -> str:
    return "None" if row == BLANK else annotations.label(row)
