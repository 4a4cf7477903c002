"""The table explorer: a page of a million rows against a page of a thousand."""

from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np
import pandas as pd

import jupyflow as jf
from benchmarks.measuring import Result, race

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
        large, small = race(_paging(1_000_000, sort), _paging(1000, sort), rounds=9)
        work = f"Turning a page of a million rows{', filtered and sorted' * sort}"
        milliseconds = 1000 * large / _TURNS, 1000 * small / _TURNS
        yield Result(work, "a thousand rows", *milliseconds, within=1.1, unit="ms")


BENCHMARKS = [bench_paging]
