"""How the variables of a %%workflow cell name its nodes."""

from dataclasses import replace

from jupyflow.graph.graph import Graph


class Naming:
    """A node takes the name of the first variable that holds it, unless `named` gave it one."""

    def __init__(self, graph: Graph) -> None:
        self.graph = graph
        self.stems: dict[int, str] = {}  # by node: what it is called if nothing else names it
        self.explicit: set[int] = set()
        self._by_variable: set[int] = set()

    def bind(self, variable: str, id_: int) -> None:
        graph = self.graph
        if id_ in self.explicit or id_ in self._by_variable or id_ not in graph.nodes:
            return
        if variable in graph and (holder := graph[variable].id) != id_:
            if holder in self.explicit:
                return
            self._by_variable.discard(holder)
            self._rename(holder, graph.free_name(self.stems.get(holder, variable)))
        self._by_variable.add(id_)
        self._rename(id_, variable)

    def _rename(self, id_: int, name: str) -> None:
        self.graph.write("nodes", id_, replace(self.graph.nodes[id_], name=name))
