"""The editor's work in the kernel, in CPU time, beside the same work through the API."""

import itertools
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import jupyflow as jf
from benchmarks.measuring import Figures, Result

SIZES = [(10, 10), (10, 1000), (10, 100_000), (100, 10), (1000, 10)]  # nodes and rows
_CHAIN = 10


def step(x: int, by: int = 1) -> int:
    return x + by


def _built(nodes: int, rows: int, cache: Path) -> tuple[jf.Workflow, str]:
    flow = jf.Workflow(cache=cache)
    for chain in range(nodes // _CHAIN):
        out = flow.values(range(chain * rows, (chain + 1) * rows))
        for _ in range(_CHAIN - 1):
            out = out.then(step)
    return flow, out.name


def through_the_editor(flow: jf.Workflow, last: str) -> dict[str, Callable[[], Any]]:
    """Give each kind of work as the messages of the browser, up to the last answer."""
    numbers = itertools.count(1)

    def ask(**message: Any) -> None:
        editor = flow.edit() if message["type"] == "resume" else opened[0]
        opened[:] = [editor]
        editor.surface.receive(message)
        editor.wait()

    def select(name: str) -> None:
        opened[0].surface.selected = [name]
        opened[0].wait()

    def gesture(**edit: Any) -> None:
        ask(type="gesture", page="", number=next(numbers), edits=[edit])

    opened: list[Any] = []
    parts = {"node": last, "group": "arguments", "field": "by", "mode": "value", "control": "text"}
    address = [f"jf-at-{part}={word}" for part, word in parts.items()]
    return {
        "open": lambda: ask(type="resume", layout=None, gestures=[]),
        "select": lambda: select(last),
        "move": lambda: gesture(type="move", places={last: [0, 0]}),
        "edit": lambda: gesture(type="enter", address=address, value="2"),
        "plan": lambda: ask(type="look"),
        "run": lambda: ask(type="run", nodes=[], trial=False),
        "preview": lambda: select("step"),
        "close": lambda: opened[0].close(),
    }


def through_the_api(flow: jf.Workflow, last: str) -> dict[str, Callable[[], Any]]:
    """Give what a notebook's user would call to learn as much."""
    return {
        "open": lambda: (flow._repr_html_(), flow.plan()),
        "select": lambda: flow[last].plan(),
        "edit": lambda: (flow[last].set(by=2), flow.plan()),
        "plan": flow.plan,
        "run": lambda: flow.run(progress=False),
        "preview": lambda: flow["step"].run(progress=False)._repr_html_(),
    }


def timed(way: Callable[..., Any], nodes: int, rows: int, folder: Path) -> dict[str, float]:
    flow, last = _built(nodes, rows, folder / f"{way.__name__}-{nodes}-{rows}")
    spent = {}
    for name, work in way(flow, last).items():
        start = time.process_time()
        work()
        spent[name] = time.process_time() - start
    assert flow[last].run().values[-1] == nodes // _CHAIN * rows + _CHAIN - 1
    return spent


def bench_editing(folder: Path) -> Iterator[Figures | Result]:
    timed(through_the_editor, _CHAIN, 1, folder)  # for the imports
    # While the pool starts, the kernel would do the workers' steps for whichever comes first.
    _built(_CHAIN, 100, folder / "pool")[0].run(scheduler="processes")
    totals = {}
    for nodes, rows in SIZES:
        ours, api = (timed(w, nodes, rows, folder) for w in (through_the_editor, through_the_api))
        totals[nodes] = sum(ours.values())
        parts = (f"{name} {1000 * ours[name]:,.0f} / {1000 * api[name]:,.0f}" for name in api)
        work = f"{nodes:,} nodes, {rows:,} rows. Editor / API in ms: {', '.join(parts)}"
        yield Figures(work, {"the editor": totals[nodes]}, {"the API": sum(api.values())})
    yield Result(
        "The six actions below, on 1,000 nodes",
        "ten times 100",
        totals[1000],
        10 * totals[100],
        within=1.3,
    )


BENCHMARKS = [bench_editing]
