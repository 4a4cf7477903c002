"""Five trivial functions, through jupyflow and through its peers."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import jupyflow as jf


def one(x: int) -> int:
    return x + 1


def two(a: int) -> int:
    return a * 2


def three(b: int) -> int:
    return b - 3


def four(c: int) -> int:
    return c % 1_000_003


def five(d: int) -> int:
    return -d


CHAIN: list[Callable[[int], int]] = [one, two, three, four, five]


def with_jupyflow(rows: range, cache: bool | Path) -> list[int]:
    out = jf.Workflow(cache=cache).values(rows)
    for func in CHAIN:
        out = out.then(func)
    return out.run().values


def with_pipefunc(rows: range, **options: Any) -> list[int]:
    from pipefunc import PipeFunc, Pipeline

    wires = zip(CHAIN, "xabcd", "abcde", strict=True)
    pipeline = Pipeline(
        [PipeFunc(f, out, mapspec=f"{arg}[i] -> {out}[i]") for f, arg, out in wires]
    )
    return list(pipeline.map({"x": list(rows)}, show_progress=False, **options)["e"].output)


def with_delayed(rows: range) -> list[int]:
    import dask

    tasks: list[Any] = list(rows)
    for func in map(dask.delayed, CHAIN):
        tasks = [func(task) for task in tasks]
    return list(dask.compute(*tasks, scheduler="synchronous"))
