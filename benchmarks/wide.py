"""The API at many sizes and in shapes that nothing was tuned to, beside a plain loop and pandas."""

import itertools
import shutil
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

import jupyflow as jf
from benchmarks import shapes
from benchmarks.measuring import Figures, Result, race
from benchmarks.uncached import spin

Build = Callable[[jf.Workflow], jf.Output]

_MODES = ("no cache", "first run", "again")
_counter = itertools.count()


def _values(build: Build, cache: bool | Path, scheduler: str = "auto") -> list[Any]:
    return build(jf.Workflow(cache=cache)).run(scheduler, progress=False).values


def _modes(
    work: str, build: Build, peers: dict[str, Callable[[], Any]], folder: Path, rounds: int = 1
) -> Figures:
    """Time a workflow with no cache, with an empty one and with a full one."""
    caches: list[Path] = []

    def first() -> list[Any]:
        caches.append(folder / f"store-{next(_counter)}")
        return _values(build, caches[-1])

    ours = partial(_values, build, False), first, lambda: _values(build, caches[-1])
    times = race(*ours, *peers.values(), rounds=rounds, warm=False)
    for cache in caches:
        shutil.rmtree(cache, ignore_errors=True)
    mine, theirs = zip(_MODES, times, strict=False), zip(peers, times[len(ours) :], strict=True)
    return Figures(work, dict(mine), dict(theirs))


def _shape(name: str, rows: int, folder: Path, rounds: int) -> Figures:
    case = shapes.CASES[name](rows, folder / f"case-{next(_counter)}")
    peers = {"a loop": case.loop, "pandas": lambda: case.pandas().tolist()}
    return _modes(f"{name}, {rows:,} rows", case.build, peers, folder, rounds)


def _growth(work: str, small: Figures, large: Figures, factor: int) -> Result:
    """Hold the mode that grows most to the growth of the job."""
    mode = max(_MODES, key=lambda mode: large.ours[mode] / small.ours[mode])
    peer = f"{factor} times the smaller"
    return Result(f"{work}, {mode}", peer, large.ours[mode], factor * small.ours[mode], within=1.3)


def every_verb(folder: Path) -> Iterator[Figures | Result]:
    growths = []
    for name in shapes.CASES:
        yield _shape(name, 10, folder, rounds=3)
        yield (small := _shape(name, 1000, folder, rounds=3))
        yield (large := _shape(name, 100_000, folder, rounds=1))
        growths.append(_growth(f"Steepest growth from 1,000 rows: {large.work}", small, large, 100))
    yield max(growths, key=lambda result: result.ours / result.theirs)


def million_pieces(folder: Path) -> Iterator[Figures | Result]:
    small, large = (_shape("`split`", rows, folder, rounds=1) for rows in (100_000, 1_000_000))
    yield large
    yield _growth("The same against 100,000", small, large, 10)


def ten_rows(folder: Path) -> Iterator[Result]:
    """Build, run and show, as a notebook does: as text and as HTML."""
    values, fresh = {f"A{n:02}": n for n in range(10)}, itertools.count(10, 10)

    def shown(table: Any) -> int:
        assert repr(table) and table._repr_html_()
        return len(table)

    def ours(cache: bool | Path, start: Callable[[], int] = int) -> int:
        first = start()
        rows = jf.Workflow(cache=cache).values({k: first + v for k, v in values.items()}, "well")
        return shown(rows.then(shapes.increment).run())

    def pandas() -> int:
        frame = pd.DataFrame({"well": list(values), "value": list(values.values())})
        return shown(frame.assign(value=frame["value"].map(shapes.increment)))

    runs = partial(ours, False), partial(ours, folder, fresh.__next__), partial(ours, folder)
    *times, theirs = race(*runs, pandas, rounds=21)
    for mode, seconds in zip(_MODES, times, strict=True):
        yield Result(f"10 rows built, run and shown, {mode}", "pandas", seconds, theirs, within=10)


def large_values(folder: Path) -> Iterator[Figures]:
    weights = np.random.default_rng(0).random((62_500, 1000))

    def predict(row: int, model: Any) -> float:
        return float(model["weights"][row].sum())

    model, rows = {"weights": weights}, range(1000)
    yield _modes(
        "A model of 500 MB as a parameter, 1,000 rows",
        lambda flow: flow.values(rows).then(predict, model),
        {"a loop": lambda: [predict(row, model) for row in rows]},
        folder,
    )

    def measured(plate: int) -> pd.DataFrame:
        cells = np.arange(500_000)
        kinds = pd.Series(["live", "dead"]).take(cells % 2).reset_index(drop=True)
        return pd.DataFrame({"well": cells % 384, "area": cells % 97 + plate, "kind": kinds})

    def live(cells: pd.DataFrame) -> pd.DataFrame:
        return cells[cells["kind"] == "live"]

    def largest(cells: pd.DataFrame) -> float:
        return float(cells.groupby("well")["area"].mean().max())

    yield _modes(
        "20 tables of 500,000 lines through 3 nodes",
        lambda flow: flow.values(range(20)).then(measured).then(live).then(largest),
        {"pandas in a loop": lambda: [largest(live(measured(plate))) for plate in range(20)]},
        folder,
    )


def results(folder: Path) -> Iterator[Figures]:
    for rows in (10, 1000, 100_000):
        yield from _results(rows, folder)


def _results(rows: int, folder: Path) -> Iterator[Figures]:
    source = shapes.wells(rows)
    table = jf.Workflow(cache=False).table(source, keys=["well", "site"]).run()
    columns = {name: column.tolist() for name, column in source.items()}
    ours, theirs = folder / "ours", folder / "theirs"

    def saved(save: Callable[[Path], Any], path: Path) -> bool:
        save(path)
        return path.exists()

    def total(made: Any) -> int:
        return int(made["value"].sum() if isinstance(made, pd.DataFrame) else made.sum())

    cases: dict[str, tuple[Callable[[], Any], Callable[[], Any]]] = {
        "`to_frame`": (lambda: total(table.to_frame()), lambda: total(pd.DataFrame(columns))),
        "`to_xarray`": (
            lambda: total(table.to_xarray()),
            lambda: total(source.set_index(["well", "site"])["value"].to_xarray()),
        ),
        "`save` as CSV": (
            partial(saved, table.save, ours.with_suffix(".csv")),
            partial(saved, partial(source.to_csv, index=False), theirs.with_suffix(".csv")),
        ),
        "`save` as Parquet": (
            partial(saved, table.save, ours.with_suffix(".parquet")),
            partial(saved, source.to_parquet, theirs.with_suffix(".parquet")),
        ),
        "Display": (
            lambda: "W0" in repr(table) and "W0" in table._repr_html_(),
            lambda: "W0" in repr(source) and "W0" in source._repr_html_(),  # type: ignore[operator]
        ),
    }
    for work, runs in cases.items():
        mine, pandas = race(*runs, rounds=3)
        yield Figures(f"{work}, {rows:,} rows", {"a table": mine}, {"pandas": pandas})
    for read, suffix in ((pd.read_csv, ".csv"), (pd.read_parquet, ".parquet")):
        assert np.array_equal(read(ours.with_suffix(suffix)), read(theirs.with_suffix(suffix)))


def _work(turns: int) -> dict[str, Build]:
    """Give work of over a second, for a number of turns that take 10 ms."""

    def skewed(row: int, slow: int) -> int:
        return spin(row, turns * 80 if row == slow else turns // 10)

    def late(row: int) -> int:
        return spin(row, turns * 10 if row >= 1980 else 1)

    def smoothed(row: int) -> float:
        return float(np.sort(np.random.default_rng(row).random(1_000_000))[row])

    def waiting(row: int) -> int:
        time.sleep(0.6)
        return row

    return {
        "4 steps that wait 0.6 s": lambda flow: flow.values(range(4)).then(waiting),
        "One step of 0.8 s, the first, and 1,000 of 1 ms": (
            lambda flow: flow.values(range(1001)).then(skewed, 0)
        ),
        "The same with the slow one in the middle": (
            lambda flow: flow.values(range(1001)).then(skewed, 500)
        ),
        "1,980 trivial steps, then 20 of 0.1 s": lambda flow: flow.values(range(2000)).then(late),
        "20,000 steps of 0.1 ms": lambda flow: flow.values(range(20_000)).then(spin, turns // 100),
        "150 sorts of a million numbers": lambda flow: flow.values(range(150)).then(smoothed),
        "200,000 trivial steps": lambda flow: flow.values(range(200_000)).then(shapes.increment),
    }


def schedulers(folder: Path) -> Iterator[Result]:
    """Hold "auto" to the best of the others, on a first run with the cache."""
    turns = int(0.01 / race(partial(spin, 1, 100_000), rounds=9)[0] * 100_000)
    names = ("serial", "threads", "processes")
    _values(lambda flow: flow.values(range(8)).then(spin, turns), False, "processes")
    for work, build in _work(turns).items():

        def run(scheduler: str, build: Build = build) -> list[Any]:
            return _values(build, folder / f"store-{next(_counter)}", scheduler)

        auto, *times = race(*(partial(run, s) for s in ("auto", *names)), rounds=3, warm=False)
        best, name = min(zip(times, names, strict=True))
        yield Result(work, f'`"{name}"`', auto, best, within=1.1)


BENCHMARKS = [every_verb, million_pieces, ten_rows, large_values, results, schedulers]
