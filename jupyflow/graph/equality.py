"""Whether two values, nodes or graphs say the same."""

import dataclasses
import functools
import random
from collections.abc import Callable
from types import CodeType, FunctionType, MethodType
from typing import Any

import numpy as np
import pandas as pd

from jupyflow.graph.arguments import Expr, Param, Sweep, Wire, Wired
from jupyflow.graph.graph import Graph
from jupyflow.graph.nesting import Subworkflow
from jupyflow.graph.node import Node
from jupyflow.graph.substitution import Substitution

SameFunction = Callable[[Any, Any], bool]


def differences(
    a: Graph, b: Graph, layout: bool = True, same_function: SameFunction | None = None
) -> list[str]:
    """List how two graphs differ. Nodes are compared by name; their ids and order do not count."""
    return Comparison(a, b, layout, same_function).differences()


def same_value(a: Any, b: Any) -> bool:
    """Tell whether two values have one type and one content.

    >>> same_value([np.nan, np.ones(2)], [np.nan, np.ones(2)]), same_value(1, 1.0)
    (True, False)
    """
    return Comparison(None, None).same(a, b)


def is_seeded(graph: Graph, node: Node) -> bool:
    """Tell whether a node's results may depend on its first name, through random numbers."""
    found: list[Any] = []

    def look(value: Any) -> Any:
        if isinstance(value, Param):
            search.value(graph.params.get(value.name))
        elif not isinstance(value, Expr) or "step_seed" in value.text:
            found.append(value)
        return value

    generators = (random.Random, np.random.Generator, np.random.RandomState, np.random.BitGenerator)
    search = Substitution(graph, (Param, Expr, *generators), look)
    search.node(node)
    if node.verb == "where" and "step_seed" in str(node.kwargs["expression"]):
        return True
    inner = node.inner and node.inner.graph
    return bool(found or (inner and any(is_seeded(inner, n) for n in inner.nodes.values())))


class Comparison:
    """Compares what two graphs hold. Sweeps that are one object in one must be so in the other."""

    def __init__(
        self, a: Any, b: Any, layout: bool = False, same_function: SameFunction | None = None
    ) -> None:
        self._a, self._b, self._layout, self._same_function = a, b, layout, same_function
        self._twins: dict[tuple[int, int], int] = {}
        self._boxes: dict[tuple[int, int], bool] = {}

    def differences(self) -> list[str]:
        a, b = self._a, self._b
        found = [f"only the first has {n.name!r}" for n in a.nodes.values() if n.name not in b]
        found += [f"only the second has {n.name!r}" for n in b.nodes.values() if n.name not in a]
        for node in a.nodes.values():
            if node.name in b:
                parts = self.differing_parts(node, b[node.name])
                found += [f"{node.name!r} differs in its {part}" for part in parts]
        wholes: dict[str, Callable[[Graph], Any]] = {
            "params": lambda graph: dict(sorted(graph.params.items())),
            "inputs": lambda graph: list(graph.inputs()),
            "outputs": lambda graph: dict(sorted(graph.outputs.items())),
        }
        if self._layout:
            wholes["positions"] = lambda g: sorted(
                (g.nodes[id_].name, at) for id_, at in g.positions.items()
            )
            wholes["notes"] = lambda graph: sorted(map(_note_text, graph.notes.values()))
        return found + [
            f"the {k} differ" for k, of in wholes.items() if not self.same(of(a), of(b))
        ]

    def differing_parts(self, a: Node, b: Node) -> list[str]:
        if a.verb != b.verb:
            return ["verb"]
        x, y = a.arguments, b.arguments
        parts = {
            "function": self.same(a.ports and a.ports.func, b.ports and b.ports.func),
            "sets": self.same(a.sets, b.sets),
            "order of inputs": [n for n in a.inputs if n in b.inputs]
            == [n for n in b.inputs if n in a.inputs],
            "match": self.same(a.match, b.match),
            "options": self.same(a.options, b.options),
            "first name": a.first_name == b.first_name or not is_seeded(self._a, a),
        }
        for name in {**x, **y}:
            parts[f"argument {name}"] = name in x and name in y and self.same(x[name], y[name])
        return [part for part, same in parts.items() if not same]

    def same(self, a: Any, b: Any) -> bool:
        if isinstance(a, Wired) and isinstance(b, Wired):
            a, b = a.wire, b.wire
        if isinstance(a, Wire) and isinstance(b, Wire) and self._a is not None:
            return bool(self._a.name_of(a) == self._b.name_of(b))
        if isinstance(a, Subworkflow) and isinstance(b, Subworkflow):
            return a is b or self._same_box(a, b)
        if self._same_function and callable(a) and callable(b):
            return a is b or self._same_function(a, b)
        if type(a) is not type(b):
            return False
        if isinstance(a, Sweep) and not self._are_twins(a, b):
            return False
        if isinstance(a, Param):
            return bool(a.name == b.name)
        if isinstance(a, list | tuple):
            return len(a) == len(b) and all(map(self.same, a, b))
        if isinstance(a, dict):
            return self.same([*a.items()], [*b.items()])
        if a is b and not isinstance(a, Sweep):
            return True
        if (parts := _parts(a)) is not None:
            return self.same(parts, _parts(b))
        try:
            return _equal(a, b)
        except Exception:  # its == is not a question with one answer
            return False

    def _are_twins(self, a: Sweep, b: Sweep) -> bool:
        pairs = (((0, id(a)), id(b)), ((1, id(b)), id(a)))
        return all(self._twins.setdefault(key, twin) == twin for key, twin in pairs)

    def _same_box(self, a: Subworkflow, b: Subworkflow) -> bool:
        if (key := (id(a), id(b))) not in self._boxes:
            inner = Comparison(a.graph, b.graph, self._layout, self._same_function)
            inner._boxes = self._boxes
            self._boxes[key] = a.name == b.name and not inner.differences()
        return self._boxes[key]


def _note_text(note: Any) -> str:
    return repr([part if part is None else str(part).removesuffix(".0") for part in _parts(note)])


def _parts(value: Any) -> Any:
    """Take apart a value whose own == would say too little, or too much."""
    if isinstance(value, FunctionType):
        cells = [cell.cell_contents for cell in value.__closure__ or ()]
        held = [content for content in cells if content is not value]
        return value.__code__, value.__defaults__, value.__kwdefaults__, held
    if isinstance(value, CodeType):
        return value.co_code, value.co_consts, value.co_names, value.co_varnames
    if isinstance(value, MethodType):
        return value.__func__, value.__self__
    if isinstance(value, functools.partial):
        return value.func, value.args, value.keywords
    if isinstance(value, np.ndarray) and value.dtype == object:
        return value.shape, value.tolist()
    if isinstance(value, np.random.Generator):
        return value.bit_generator.state
    if isinstance(value, random.Random | np.random.RandomState):
        return value.__getstate__()
    if dataclasses.is_dataclass(value) and not isinstance(value, type):
        return [getattr(value, field.name) for field in dataclasses.fields(value)]
    return None


def _equal(a: Any, b: Any) -> bool:
    if isinstance(a, np.ndarray | np.generic):
        return bool(a.dtype == b.dtype and a.shape == b.shape and a.tobytes() == b.tobytes())
    if isinstance(a, pd.DataFrame | pd.Series | pd.Index):
        return bool(a.equals(b) and getattr(a, "name", None) == getattr(b, "name", None))
    if type(a).__module__.startswith("xarray"):
        return bool(a.identical(b))
    return repr(a) == repr(b) if isinstance(a, float | complex) else bool(a == b)
