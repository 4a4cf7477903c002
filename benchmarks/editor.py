"""The editor with 500 nodes, against pyironFlow: opening it, and dragging a node."""

import statistics
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from benchmarks import lab
from benchmarks.measuring import Result

CHAINS, LENGTH = 25, 20
NODES = CHAINS * LENGTH
PEER = Path(sys.prefix, "pyironflow", "bin", "python")  # it needs an anywidget of its own
ROUNDS, MOVES = 3, 20


@dataclass(frozen=True)
class Contender:
    python: str
    module: str  # the text of steps.py
    build: str  # a function `build(chains)`, which gives a new workflow
    show: str
    show_all: str  # a selector for the button


OURS = Contender(
    sys.executable,
    "def step(x=0):\n    return x + 1",
    f"""
import jupyflow as jf, steps
def build(chains):
    flow = jf.Workflow()
    for _ in range(chains):
        out = flow.add(steps.step)
        for _ in range({LENGTH - 1}):
            out = out.then(steps.step)
    return flow
""",
    "flow.edit()",
    '[aria-label="Show all"]',
)
THEIRS = Contender(
    str(PEER),
    "import flowrep\n@flowrep.atomic\ndef step(x=0):\n    y = x + 1\n    return y",
    f"""
import pyiron_workflow as pwf, pyironflow, steps
def build(chains):
    flow = pwf.Workflow("flow")
    for chain in range(chains):
        for link in range({LENGTH}):
            node = pwf.node(steps.step, f"step_{{chain}}_{{link}}")
            flow.add_node(node)
            if link:
                flow.connect(last.outputs.y, node.inputs.x)
            last = node
    return flow
""",
    "pyironflow.PyironFlow([flow]).gui",
    ".react-flow__controls-fitview",
)

_RUN = """async ([index, wait]) => {
    jupyterapp.shell.currentWidget.content.activeCellIndex = index;
    const done = jupyterapp.commands.execute("notebook:run-cell");
    if (wait) await done;
}"""
# From running the cell until a frame shows every node with its wires.
_OPEN = f"""async ([nodes, showAll]) => {{
    const deadline = performance.now() + 120000;
    const frame = () => new Promise((done, fail) => performance.now() > deadline
        ? fail(Error("The graph was not drawn."))
        : requestAnimationFrame(() => setTimeout(done)));
    const count = (kind) => document.querySelectorAll(`.react-flow__${{kind}}`).length;
    jupyterapp.shell.currentWidget.model.cells.get(3).outputs.clear();
    while (count("node")) await frame();
    const start = performance.now();
    ({_RUN})([3, false]);
    while (!count("node")) await frame();
    if (count("node") < nodes) document.querySelector(showAll).click();
    while (count("node") < nodes || count("edge") < nodes * {LENGTH - 1} / {LENGTH}) await frame();
    await frame();
    return performance.now() - start;
}}"""
# The node nearest the middle, since a drag at the edge pans the view.
_GRIP = """() => {
    const pane = document.querySelector(".react-flow").getBoundingClientRect();
    const off = ({x, y}) => Math.hypot(x - pane.x - pane.width / 2, y - pane.y - pane.height / 2);
    const grips = [...document.querySelectorAll(".react-flow__node")].map((node) => {
        const box = node.getBoundingClientRect();
        return {node, x: box.x + box.width / 2, y: box.y + Math.min(box.height / 4, 10)};
    }).sort((a, b) => off(a) - off(b));
    const grip = grips.find(({node, x, y}) => node.contains(document.elementFromPoint(x, y)));
    window.dragged = grip.node;
    return [grip.x, grip.y];
}"""
# From a move of the pointer until the end of the first frame in which the node has moved.
_WATCH = """() => {
    const before = dragged.style.transform;
    window.moved = new Promise((done) => addEventListener("pointermove", (event) => {
        const look = () => dragged.style.transform === before
            ? requestAnimationFrame(look)
            : setTimeout(() => done(performance.now() - event.timeStamp));
        requestAnimationFrame(look);
    }, {once: true, capture: true}));
}"""


def _drag(page: Any) -> float:
    x, y = page.evaluate(_GRIP)
    page.mouse.move(x, y)
    page.mouse.down()
    page.mouse.move(x + 12, y, steps=4)
    times = []
    for move in range(1, MOVES + 1):
        page.evaluate(_WATCH)
        page.mouse.move(x + 12 + 3 * move, y)
        times.append(page.evaluate("moved"))
    page.mouse.up()
    return float(statistics.median(times))


def _measure(contender: Contender, home: Path, browser: Any) -> list[float]:
    """Give the milliseconds to open, to answer a drag, and to do so while the kernel is busy."""
    home.mkdir()
    with lab.server(home, contender.python) as server:
        (server.folder / "steps.py").write_text(contender.module)
        builds = (f"flow = build({chains})" for chains in (1, CHAINS))
        cells = (contender.build, *builds, contender.show, "while True: pass")
        server.notebook("bench.ipynb", *cells)
        page = browser.new_page(viewport={"width": 1400, "height": 1300})
        page.set_default_timeout(60_000)
        page.goto(f"{server.url}/lab/tree/bench.ipynb?token={server.token}")
        session = "window.jupyterapp?.shell.currentWidget?.sessionContext"
        lab.wait_until_idle(page)
        for index in (0, 1):
            page.evaluate(_RUN, [index, True])
        page.evaluate(_OPEN, [LENGTH, contender.show_all])  # imports, in kernel and browser
        opening = []
        for _ in range(ROUNDS):
            page.evaluate(_RUN, [2, True])
            opening.append(page.evaluate(_OPEN, [NODES, contender.show_all]))
        page.locator(".react-flow").scroll_into_view_if_needed()
        idle = _drag(page)
        page.evaluate(_RUN, [4, False])
        page.wait_for_function(f"{session}.session.kernel.status === 'busy'")
        page.locator(".react-flow").scroll_into_view_if_needed()
        busy = _drag(page)
        page.evaluate(f"{session}.shutdown()")
        page.close()
    return [statistics.median(opening), idle, busy]


def editor(folder: Path) -> Iterator[Result]:
    if lab.CHROMIUM is None or not PEER.exists():
        print("| The editor | skipped: it needs chromium, and `make bench` for its peer | | | |")
        return
    with lab.browser() as browser:
        ours = _measure(OURS, folder / "ours", browser)
        theirs = _measure(THEIRS, folder / "theirs", browser)
    works = {
        f"Open the editor on {NODES} nodes": 5,
        f"Drag one of {NODES} nodes": 3,
        f"Drag one of {NODES} nodes, kernel busy": 3,
    }
    for (work, faster), our, their in zip(works.items(), ours, theirs, strict=True):
        yield Result(work, "pyironFlow", our, their, faster=faster, unit="ms")


BENCHMARKS = [editor]
