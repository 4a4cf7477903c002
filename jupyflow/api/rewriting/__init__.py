"""Changing a cell's source, so that it builds another graph.

The cell was seen to run, so it is known which call made which node (`record`). Its statements are
gone through in order, and changed where that is safe (`in_place`). Whatever is left to do becomes
lines at the end (`appending`). Nodes get their names from the order in which they are made, so
each draft is rehearsed without running any code (`rehearsal`): a node that would get another name
than it has is given a `.named`, and the draft is made again. If that cannot help, fewer kinds of
edit are made in place, and at last none.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from jupyflow.api.record import Record
from jupyflow.api.rewriting.appending import append_rest
from jupyflow.api.rewriting.draft import Draft, Misfit, Scope
from jupyflow.api.rewriting.in_place import edit_statements
from jupyflow.api.rewriting.rehearsal import Misnamed
from jupyflow.graph.graph import Graph


@dataclass(frozen=True)
class Code:
    text: str
    lacking: list[str]  # the values that have no Python text, and so have a placeholder


def rewritten(record: Record, graph: Graph, elsewhere: str = "") -> Code:
    """Give the cell that builds a graph, which is an edited state of the one that it did build.

    `elsewhere` is the text of other cells. A variable that they use keeps its name.
    """
    for scope in (Scope.ALL, Scope.ARGUMENTS):
        try:
            return _drafted(record, graph, scope, "flow", elsewhere)
        except (Misfit, RecursionError):
            continue
    return _drafted(record, graph, Scope.NOTHING, "flow", elsewhere)


def edits_as_code(before: Graph, live: Graph, namespace: Mapping[str, Any], flow: str) -> Code:
    """Give the lines that bring an earlier state of a graph up to date. `flow` is its variable."""
    record = Record(None, "", [], before, live, dict(namespace))
    return _drafted(record, live.snapshot(), Scope.NOTHING, flow, "")


def _drafted(record: Record, graph: Graph, scope: Scope, flow: str, elsewhere: str) -> Code:
    pinned: dict[int, bool] = {}
    while True:
        draft = Draft(record, graph, scope, flow, pinned)
        try:
            edit_statements(draft, elsewhere)
            append_rest(draft)
            return Code(draft.text(), draft.speller.lacking)
        except Misnamed as error:
            more = pinned | {
                id_: error.first or pinned.get(id_, False) for id_ in error.ids & draft.nameable
            }
            if more == pinned:
                raise Misfit from None
            pinned = more
