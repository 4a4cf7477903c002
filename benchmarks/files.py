"""Building, saving, loading and writing as code: 1,000 nodes against 100."""

from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import jupyflow as jf
from benchmarks.measuring import Result, race

GAIN = 2


def scale(x: float, factor: float = 1, other: float = 0) -> float:
    return x * factor * GAIN + other


def shifted(by: int) -> Callable[[float], float]:
    def shift(x: float) -> float:
        return x + by

    return shift


def built(nodes: int) -> jf.Workflow:
    """One long chain with side wires, in which every fifth node has a function of its own."""
    flow = jf.Workflow(cache=False)
    out = flow.values({"A1": 1, "A2": 2}, key="well")
    for n in range(nodes // 5):
        first = out.then(scale, factor=flow.param(f"factor {n}", 0.5))
        chosen = first.then(shifted(n)).annotate(**{f"step{n}": n}).where(well=["A1", "A2"])
        out = chosen.then(scale, other=first).named(f"stage {n}")
    return flow


def workflow_files(folder: Path) -> Iterator[Result]:
    flows = {size: built(size) for size in (1000, 100)}
    paths = {size: flow.save(folder / f"{size}.jflow") for size, flow in flows.items()}
    works: dict[str, Callable[[int], Any]] = {
        "Building": built,
        "Saving": lambda size: flows[size].save(paths[size]),
        "Loading": lambda size: jf.load(paths[size]),
        "`to_code` of": lambda size: flows[size].to_code(),
    }

    def unseen(work: Callable[[int], Any], size: int) -> None:
        work(size)

    for name, work in works.items():
        large, small = race(*(partial(unseen, work, size) for size in flows), rounds=9)
        yield Result(f"{name} 1,000 nodes", "100 nodes", large, small, within=12)


BENCHMARKS = [workflow_files]
