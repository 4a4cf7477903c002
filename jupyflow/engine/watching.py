"""Noticing the variables that steps change."""

from collections.abc import Mapping

from jupyflow.cache.digests import state_digest
from jupyflow.graph.reach import Reach, Variable


def changes(variable: str) -> str:
    return f"changes {variable}"


class Variables:
    """The variables that some operations reach, and whether they still hold what they did."""

    def __init__(self, reaches: Mapping[int, Reach], known: dict[Variable, bytes]) -> None:
        """`known` has the digests to compare with. Those that it lacks are taken now."""
        self._readers: dict[Variable, list[int]] = {}
        for operation, found in reaches.items():
            for variable in found.variables:
                self._readers.setdefault(variable, []).append(operation)
        for variable in self._readers.keys() - known.keys():
            known.setdefault(variable, state_digest(variable.read()))
        self._before = {variable: known[variable] for variable in self._readers}

    def changed(self) -> dict[str, list[int]]:
        """Name each variable that has changed, with the operations that reach it."""
        found = {}
        for variable, before in list(self._before.items()):
            if state_digest(variable.read()) != before:
                found[variable.name] = self._readers[variable]
                del self._before[variable]
        return found
