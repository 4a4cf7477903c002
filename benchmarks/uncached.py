"""The targets of the planner and the run loop, with `cache=False` and the default scheduler."""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

import jupyflow as jf
from benchmarks import images, numbers
from benchmarks.measuring import Result, in_new_process, peak_memory, race


def trivial(_: Path) -> Iterator[Result]:
    rows, work = range(10_000), "10,000 rows through 5 trivial nodes"
    pipefunc = partial(numbers.with_pipefunc, rows, storage="dict")
    with ThreadPoolExecutor(2) as threads:
        ours, *modes = race(
            partial(numbers.with_jupyflow, rows, False),
            partial(pipefunc, parallel=False),
            partial(pipefunc, executor=threads),
            pipefunc,
            rounds=5,
        )
    yield Result(work, "pipefunc's quickest mode", ours, min(modes), faster=10)
    (delayed,) = race(partial(numbers.with_delayed, rows), rounds=1, warm=False)
    yield Result(work, "a `dask.delayed` for each step", ours, delayed, faster=100)


def plate(folder: Path) -> Iterator[Result]:
    files = images.make(folder / "images", 200)
    times = race(partial(images.with_jupyflow, files), partial(images.with_joblib, files), rounds=5)
    yield Result("200 images through 6 nodes", "fused by hand on joblib", *times, within=1.15)


def memory(folder: Path) -> Iterator[Result]:
    few = images.make(folder / "few", 200)
    many = images.make(folder / "many", 2000, like=few)
    for name, work in (("with_jupyflow", "through 6 nodes"), ("summed", "summed as one group")):
        code = "from benchmarks.images import *; {}(Path({!r}))"
        large, small = (peak_memory(code.format(name, str(files))) for files in (many, few))
        work = f"Peak memory, 2,000 images {work}"
        yield Result(work, "200 images", large, small, within=1.3, unit="MB")


def spin(seed: int, turns: int) -> int:
    for i in range(turns):
        seed = (seed * 31 + i) % 1_000_003
    return seed


def pure_python(_: Path) -> Iterator[Result]:
    turns = int(0.01 / race(partial(spin, 1, 100_000), rounds=9)[0] * 100_000)
    times = race(
        lambda: jf.Workflow(cache=False).values(range(400)).then(spin, turns).run().values,
        lambda: [spin(seed, turns) for seed in range(400)],
        rounds=3,
    )
    yield Result("400 pure Python steps of 10 ms", "a loop", *times, faster=1.7)


def _matching(rows: int) -> list[float]:
    plates = np.repeat([f"P{i}" for i in range(rows // 400)], 400)
    wells = np.tile([f"W{i}" for i in range(400)], rows // 400)
    left = pd.DataFrame({"plate": plates, "well": wells, "value": np.arange(rows)})
    right = left.sample(frac=1, random_state=0)

    def plan() -> int | None:
        flow = jf.Workflow(cache=False)
        a, b = (flow.table(frame, keys=["plate", "well"]) for frame in (left, right))
        return a.then(max, b).plan().steps["max"]

    return race(plan, lambda: len(left.merge(right, on=["plate", "well"])), rounds=5)


def matching(_: Path) -> Iterator[Result]:
    ours, merge = _matching(100_000)
    yield Result("Planning a match of 100,000 rows", "`pandas.merge`", ours, merge, within=10)
    million, _merge = _matching(1_000_000)
    yield Result("The same with a million", "ten times 100,000", million, 10 * ours, within=1.3)


def importing(_: Path) -> Iterator[Result]:
    # `import jupyflow` by itself loads nothing.
    lines = "from jupyflow import Workflow", "import pandas"
    runs = (partial(in_new_process, line) for line in lines)
    yield Result(f"`{lines[0]}`", "`import pandas`", *race(*runs, rounds=9), within=1.5)


BENCHMARKS = [trivial, plate, memory, pure_python, matching, importing]
