"""`--where`: narrowing a run to some rows."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace

from jupyflow.api import building
from jupyflow.cli.settings import elements, parted
from jupyflow.data.annotations import bare, names_in
from jupyflow.data.errors import MatchError
from jupyflow.engine.execution import Execution, Request
from jupyflow.graph.arguments import Param, Wire, Wired
from jupyflow.graph.node import Node


def conditions_in(given: Sequence[str]) -> dict[str, list[str]]:
    """Give the values for each name. Lists pin no key, so the results keep all their keys.

    >>> conditions_in(["well=A1,A2", "#well=B1", "site="])
    {'well': ['A1', 'A2', 'B1'], 'site': ['']}
    """
    conditions: dict[str, list[str]] = {}
    for name, text in (parted("--where", each) for each in given):
        conditions.setdefault(bare(name), []).extend(elements(text) or [""])
    return conditions


def narrowed(
    request: Request, conditions: Mapping[str, list[str]], say: Callable[[str], None], every: bool
) -> Request:
    """Choose among the rows of each result, or among the members of the group that merged them.

    With `every`, all nodes are results. Those that lack an annotation are then left whole.
    """
    if not conditions:
        return request
    graph, survey, targets = request.graph, _Survey(request), list(request.targets)

    def chosen(wire: Wire, name: str) -> Wire:
        values = {name: conditions[name]}
        made = building.add_verb(graph, "where", Wired(graph, wire), expression=None, values=values)
        graph.put(replace(graph.nodes[made.node], name=graph.free_name("--where")), check=False)
        return made

    for name in conditions:
        merging = [survey.merging(target, name) for target in request.targets]
        survey.check_apart(merging, name)
        having = [survey.has(target.node, name) for target in request.targets]
        is_lenient = every and any(having)
        for at, (ids, has) in enumerate(zip(merging, having, strict=True)):
            if not ids and (has or not is_lenient):
                targets[at] = chosen(targets[at], name)
        for node in [graph.nodes[id_] for id_ in sorted(set().union(*merging))]:
            graph.put(replace(node, args=(chosen(node.args[0], name),)), check=False)
            say(f"--where {name} chooses among the rows that {node.name!r} merges.")
    return replace(request, targets=targets)


class _Survey:
    """Where a run's rows have an annotation, as far as that is known before it."""

    def __init__(self, request: Request) -> None:
        self._request, self._graph = request, request.graph.snapshot()
        self._accounts = Execution(replace(request, cache=None), strict=False).forecast()

    def has(self, id_: int, name: str) -> bool:
        """Tell whether a node's rows have it. Until steps decide them, its input speaks for it."""
        while (layout := self._accounts[id_].layout) is None:
            node = self._graph.nodes[id_]
            if not node.inputs or (node.verb == "group" and not self._keeps(node, name)):
                return False
            id_ = next(iter(node.inputs.values())).node
        return name in layout.columns

    def _keeps(self, group: Node, name: str) -> bool:
        params = {**self._graph.params, **self._request.params}
        given = (group.kwargs["by"], group.kwargs["over"])
        by, over = (names_in(params[v.name] if isinstance(v, Param) else v) for v in given)
        return name in by or (bool(over) and name not in over)

    def merging(self, target: Wire, name: str) -> set[int]:
        """Find the groups at which a result lost an annotation.

        Only first inputs are followed, so controls and flat fields are still made from all rows.
        """
        found, seen, ids = set(), set(), [target.node]
        while ids:
            if (id_ := ids.pop()) in seen or self.has(id_, name):
                continue
            seen.add(id_)
            node = self._graph.nodes[id_]
            inputs = [wire.node for wire in node.inputs.values()]
            if node.verb == "group" and self.has(inputs[0], name):
                found.add(id_)
            else:
                ids += inputs if node.verb == "concat" else inputs[:1]
        return found

    def check_apart(self, merging: Sequence[set[int]], name: str) -> None:
        """Refuse to narrow a group for one result while another needs it whole."""
        graph, every = self._graph, set[int]().union(*merging)
        for target, own in zip(self._request.targets, merging, strict=True):
            for node in graph.upstream([target.node]) if every - own else ():
                if node.id in every - own:
                    raise MatchError(
                        f"--where {name} would narrow {node.name!r} for one result, while "
                        f"{graph.name_of(target)!r} needs all of it.\nRun them one at a time."
                    )
