"""The command against `import numpy` and against the API, and the picture at two sizes."""

import os
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import jupyflow as jf
from benchmarks.measuring import Result, race

_SCRIPT = "import jupyflow as jf; jf.load('w.jflow')['work'].run().save('out.csv')"


def _python(*arguments: str, folder: str | None = None) -> None:
    command = [sys.executable, *arguments]
    subprocess.run(command, cwd=folder, check=True, capture_output=True)


def help_starts(_: Path) -> Iterator[Result]:
    ours, theirs = race(
        partial(_python, "-m", "jupyflow", "--help"),
        partial(_python, "-c", "import numpy"),
        rounds=15,
    )
    yield Result("`jupyflow --help`", "`import numpy`", ours, theirs, within=1)


def work(x: int, turns: int) -> int:
    return sum(turn % (x + 2) for turn in range(turns))


def _saved(folder: str, *arguments: str) -> bytes:
    _python(*arguments, folder=folder)
    out = Path(folder, "out.csv")
    content = out.read_bytes()
    os.unlink(out)
    return content


def runs(_: Path) -> Iterator[Result]:
    for rows, turns, rounds in ((10, 100, 3), (100_000, 100, 3)):
        flow = jf.Workflow(cache=False)
        flow.values(range(rows)).then(work, turns=turns)
        with tempfile.TemporaryDirectory() as folder:
            flow.save(Path(folder, "w.jflow"))
            ours, theirs = race(
                partial(_saved, folder, "-m", "jupyflow", "run", "w.jflow", "--out", "out.csv"),
                partial(_saved, folder, "-c", _SCRIPT),
                rounds=rounds,
                warm=rows < 100,
            )
        yield Result(f"`jupyflow run`, {rows:,} steps", "a script", ours, theirs, within=1.1)


def _drawing(count: int) -> Callable[[], bool]:
    flow = jf.Workflow()
    outs = [flow.values([1])]
    for at in range(count - 1):
        outs.append(outs[-1].then(work, turns=outs[at // 2]))
    return lambda: "<svg" in flow._repr_html_()


def picture(_: Path) -> Iterator[Result]:
    large, small = race(_drawing(1000), _drawing(100), rounds=5)
    yield Result("The picture of 1,000 nodes", "of 100", large, small, within=12)


BENCHMARKS = [help_starts, runs, picture]
