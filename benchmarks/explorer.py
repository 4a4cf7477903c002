"""The table explorer: paging, sorting and filtering a million rows."""

import time
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np
import pandas as pd

import jupyflow as jf
from benchmarks.measuring import Figures, Result, race
from jupyflow.widgets.grid import PAGE

_TURNS = 40


def _paging(rows: int, sort: bool) -> Callable[[], int]:
    """Give what turns to pages all over a table, up to the HTML that goes to the browser."""
    index = np.arange(rows)
    frame = pd.DataFrame(
        {
            "#plate": index // 384,
            "#well": np.array([f"W{n}" for n in range(384)])[index % 384],
            "dose": index % 7,
            "value": np.random.default_rng(0).random(rows),
        }
    )
    explorer = jf.Workflow(cache=False).table(frame).run().explore().explorer
    if sort:
        explorer.search.value = "dose > 0 and value < 0.9"
        explorer.grid.headings[-1].click()
    pages = np.linspace(2, explorer.pager.number.max - 1, _TURNS).astype(int).tolist()

    def turn() -> int:
        shown = set()
        for page in pages:
            explorer.pager.number.value = page
            shown.add(explorer.grid.cells.value)
        return len(shown)

    return turn


def bench_paging(_: Path) -> Iterator[Result]:
    for sort in (False, True):
        large, small = race(_paging(1_000_000, sort), _paging(1000, sort), rounds=41)
        work = f"Turning a page of a million rows{', filtered and sorted' * sort}"
        milliseconds = 1000 * large / _TURNS, 1000 * small / _TURNS
        yield Result(work, "a thousand rows", *milliseconds, within=1.1, unit="ms")


def bench_browsing(_: Path) -> Iterator[Figures]:
    """Each is timed once, since the explorer keeps what it has worked out."""
    random = np.random.default_rng(0)
    names = [f"P{n // 384}_W{n % 384}" for n in random.permutation(1_000_000).tolist()]
    frame = pd.DataFrame({"#name": names, "x": random.random(len(names))})
    frame["value"] = random.random(len(names))
    explorer = jf.Workflow(cache=False).table(frame).run().explore().explorer
    query = "x * 2 > value or x < 0.1"
    works = {
        "Sorting a million names": (
            explorer.grid.headings[0].click,
            lambda: frame.sort_values("#name"),
        ),
        "Sorting a million values": (
            explorer.grid.headings[2].click,
            lambda: frame.sort_values("value"),
        ),
        f"Filtering a million rows by `{query}`": (
            lambda: setattr(explorer.search, "value", query),
            lambda: frame.query(query),
        ),
    }
    for work, (ours, theirs) in works.items():
        yield Figures(work, {"the explorer": _timed(ours)}, {"pandas": _timed(theirs)})
    assert (explorer.pager.number.max - 1) == (len(frame.query(query)) - 1) // PAGE


def _timed(work: Callable[[], object]) -> float:
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


BENCHMARKS = [bench_paging, bench_browsing]
