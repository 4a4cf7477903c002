"""Changing a cell's source, so that it builds another graph.

The cell was seen to run, so it is known which call made which node (`record`). Its statements are
gone through in order, and changed where that is safe (`in_place`). Whatever is left to do becomes
lines at the end (`appending`). Nodes get their names from the order in which they are made, so
each draft is rehearsed without running any code (`rehearsal`): a node that would get another name
than it has is given a `.named`, and the draft is made again. If that cannot help, fewer kinds of
edit are made in place, and at last none.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

from jupyflow.api.record import Record
from jupyflow.api.rewriting.appending import append_rest
from jupyflow.api.rewriting.draft import Draft, Misfit, Scope
from jupyflow.api.rewriting.in_place import edit_statements
from jupyflow.api.rewriting.rehearsal import Misnamed
from jupyflow.graph.graph import Graph
from jupyflow.graph.nesting import Subworkflow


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
    draft = _draft(lambda pinned: Draft(record, graph, scope, flow, pinned, _built), elsewhere)
    return Code(draft.text(), draft.speller.lacking)


def _built(outer: Draft, box: Subworkflow, variable: str) -> str:
    """Give the lines that build a sub-workflow which no variable holds."""
    record = Record(None, "", [], Graph(), box.graph, {})

    def begin(pinned: dict[int, bool]) -> Draft:
        return Draft(record, box.graph, Scope.NOTHING, variable, pinned, _built, outer)

    start = f"{variable} = {outer.speller.call('jupyflow', 'Workflow', box.name)}\n"
    return start + _draft(begin, "").since(0).rstrip()


def _draft(begin: Callable[[dict[int, bool]], Draft], elsewhere: str) -> Draft:
    pinned: dict[int, bool] = {}
    while True:
        draft = begin(pinned)
        try:
            edit_statements(draft, elsewhere)
            append_rest(draft)
            return draft
        except Misnamed as error:
            more = pinned | {
                id_: error.first or pinned.get(id_, False) for id_ in error.ids & draft.nameable
            }
            if more == pinned:
                raise Misfit from None
            pinned = more
