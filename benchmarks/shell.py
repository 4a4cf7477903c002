"""The command and the magic against the same work through the API, and the picture at two sizes."""

import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

from click.testing import CliRunner

import jupyflow as jf
from benchmarks.measuring import Figures, Result, in_new_process, race
from jupyflow.cli import main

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


def _unseen(call: Callable[[], Any]) -> Callable[[], None]:
    def run() -> None:
        call()

    return run


def _command(file: Path, *options: str) -> None:
    arguments = ["run", str(file), "--scheduler", "serial", *options]
    if (result := CliRunner().invoke(main, arguments, catch_exceptions=False)).exit_code:
        raise AssertionError(result.output)


def _options(file: Path) -> dict[str, tuple[list[str], Callable[[jf.Output], Any]]]:
    """Give each use of the command, with the calls that do the same."""

    def saving(name: str) -> tuple[list[str], Callable[[jf.Output], Any]]:
        path = file.with_name(name)
        return ["--out", str(path)], lambda out: out.run("serial").save(path)

    return {
        **{f"`--out {name}`": saving(name) for name in ("a.csv", "a.xlsx", "a.parquet", "a")},
        "`--where`": (["--where", "index=3"], lambda out: repr(out.where(index=[3]).run("serial"))),
        "`--set`, printed": (
            ["--set", "turns=2"],
            lambda out: out.run("serial", params={"turns": 2}).to_frame().to_string(),
        ),
        "`--plan`": (["--plan"], lambda out: repr(out.plan())),
    }


def options(folder: Path) -> Iterator[Result]:
    """Without Python's start, which both share. Many nodes are timed with the cheaper uses."""
    for rows, nodes in ((10, 10), (20_000, 2), (10, 500)):
        flow = jf.Workflow(cache=False)
        out, turns = flow.values(range(rows)), flow.param("turns", 1)
        for _ in range(nodes - 1):
            out = out.then(work, turns=turns)
        out.named("last")
        file = flow.save(folder / "options.jflow")
        for name, (given, call) in list(_options(file).items())[4 * (nodes > 10) :]:
            ours, theirs = race(
                partial(_command, file, *given),
                _unseen(lambda call=call, file=file: call(jf.load(file)["last"])),  # type: ignore[misc]
                rounds=3 if rows * nodes <= 100 else 1,
                warm=rows * nodes <= 100,
            )
            work_ = f"`jupyflow run` {name}, {rows:,} rows, {nodes:,} nodes"
            yield Result(work_, "the API", ours, theirs, within=2)


def cell_times(nodes: int, rows: int) -> list[float]:
    """Time a cell as plain Python, with the magic, run again, and the write-back of an edit."""
    from IPython.core.interactiveshell import InteractiveShell
    from traitlets.config import Config

    shell = InteractiveShell.instance(config=Config({"HistoryManager": {"enabled": False}}))
    shell.extension_manager.load_extension("jupyflow")
    lines = [f"n{at} = n{at - 1}.then(work, turns={at})\n" for at in range(1, nodes)]
    body = f"n0 = flow.values(list(range({rows})))\n{''.join(lines)}"
    shell.user_ns["work"] = work

    def plain() -> None:
        exec(body, {"flow": jf.Workflow(), "work": work})

    def again() -> None:
        shell.run_cell_magic("workflow", "plate", body)

    def first() -> None:
        shell.user_ns.pop("plate", None)
        again()

    def written_back() -> None:
        flow = shell.user_ns["plate"]
        with flow.graph.step(origin="editor"):
            flow[f"n{nodes // 2}"].set(turns=-1)
        text = flow.journal.rewritten()
        assert "turns=-1" in text
        flow.journal.written(text)

    return race(plain, first, again, written_back, rounds=3 if nodes < 1000 else 1)


def magic(_: Path) -> Iterator[Figures]:
    sizes = [(10, 10), (10, 100_000), (200, 10), (2000, 10)]
    # A shell takes over `__main__`, so it gets a process of its own.
    code = f"from benchmarks.shell import cell_times; print([cell_times(*s) for s in {sizes}])"
    times = json.loads(in_new_process(code))
    for (nodes, rows), (plain, *ours) in zip(sizes, times, strict=True):
        yield Figures(
            f"`%%workflow`, {nodes:,} nodes, {rows:,} rows",
            dict(zip(("first run", "run again", "write-back"), ours, strict=True)),
            {"building through the API": plain},
        )


def _drawing(count: int) -> Callable[[], bool]:
    flow = jf.Workflow()
    outs = [flow.values([1])]
    for at in range(count - 1):
        outs.append(outs[-1].then(work, turns=outs[at // 2]))
    return lambda: "<svg" in flow._repr_html_()


def picture(_: Path) -> Iterator[Result]:
    large, small = race(_drawing(1000), _drawing(100), rounds=5)
    yield Result("The picture of 1,000 nodes", "of 100", large, small, within=12)


BENCHMARKS = [help_starts, runs, options, magic, picture]
