"""The targets of the cache, under default settings."""

import itertools
import shutil
import statistics
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from typing import Any

import jupyflow as jf
from benchmarks import images, numbers
from benchmarks.measuring import Result, in_new_process, race


def _fresh(folder: Path) -> Callable[[], Path]:
    """Give something that names a new folder each time."""
    counter = itertools.count()
    return lambda: folder / f"store-{next(counter)}"


def cached_trivial(folder: Path) -> Iterator[Result]:
    rows, fresh = range(10_000), _fresh(folder)

    def pipefunc(where: Callable[[], Path], **options: Any) -> list[int]:
        return numbers.with_pipefunc(rows, run_folder=where(), resume=True, **options)

    with ThreadPoolExecutor(2) as threads:
        modes: list[dict[str, Any]] = [{"parallel": False}, {"executor": threads}, {}]
        for work, where, target in (
            ("10,000 rows through 5 trivial nodes, first run", fresh, 5),
            ("The same again", lambda: folder / "kept", 10),
        ):
            ours, *theirs = race(
                lambda where=where: numbers.with_jupyflow(rows, where() / "ours"),  # type: ignore[misc]
                *(partial(pipefunc, lambda w=where: w() / "theirs", **mode) for mode in modes),  # type: ignore[misc]
                rounds=3,
            )
            yield Result(work, "pipefunc with files", ours, min(theirs), faster=target)


def cached_plate(folder: Path) -> Iterator[Result]:
    files, fresh = images.make(folder / "images", 200), _fresh(folder)
    first, joblib = race(
        lambda: images.with_jupyflow(files, fresh()), partial(images.with_joblib, files), rounds=5
    )
    work = "200 images through 6 nodes, first run"
    yield Result(work, "fused by hand on joblib", first, joblib, within=1.3)

    cache = fresh()
    images.with_jupyflow(files, cache)
    code = (
        "import time; from benchmarks.images import *; start = time.perf_counter();"
        f"with_jupyflow(Path({str(files)!r}), Path({str(cache)!r}));"
        "print(time.perf_counter() - start)"
    )
    again = statistics.median(float(in_new_process(code)) for _ in range(5))
    yield Result(
        "The same in a new process, imports aside", "the first run", again, first, faster=20
    )

    edits = itertools.count()

    def edited() -> list[int]:
        edit = next(edits)
        chain = [*images.CHAIN[:-1], lambda labels: int(labels.max()) + 0 * edit]
        return images.chained(files, cache, chain).run(progress=False).values

    (tuned,) = race(edited, rounds=5, warm=False)
    yield Result("The same after editing the last node", "the first run", tuned, first, faster=3)

    for store in folder.glob("store-*"):
        shutil.rmtree(store)
    with ThreadPoolExecutor(2) as threads:
        modes: list[dict[str, Any]] = [{"executor": threads}, {}]
        runs = (partial(images.with_pipefunc, files, run_folder=fresh(), **mode) for mode in modes)
        pipefunc = min(race(*runs, rounds=1, warm=False))
    yield Result(work, "pipefunc with files", first, pipefunc, faster=3.5)


def growth(folder: Path) -> Iterator[Result]:
    fresh = _fresh(folder)
    same, other = fresh(), fresh()
    numbers.with_jupyflow(range(200_000), same)
    jf.Workflow(cache=other).values(range(1_000_000)).then(abs).run(progress=False)
    cases: dict[str, tuple[int, Callable[[], Path]]] = {
        "10,000 rows": (10_000, fresh),
        "100,000 rows": (100_000, fresh),
        "10,000 rows beside a million entries of another function": (10_000, lambda: other),
        "10,000 rows beside a million entries of the same functions": (10_000, lambda: same),
    }
    times: dict[tuple[str, str], list[float]] = {}
    for start in range(1_000_000, 1_700_000, 100_000):
        for case, (rows, cache) in cases.items():
            run = partial(numbers.with_jupyflow, range(start, start + rows), cache())
            for turn in ("first run", "repeat"):
                (seconds,) = race(run, rounds=1, warm=False)
                times.setdefault((case, turn), []).append(seconds / rows * 1e6)
    each = {key: statistics.median(found) for key, found in times.items()}
    usual = next(iter(cases))
    for (case, turn), ours in each.items():
        if case != usual:
            work = f"Each of {case}, {turn}"
            yield Result(work, usual, ours, each[usual, turn], within=1.3, unit="µs")


BENCHMARKS = [cached_trivial, cached_plate, growth]
