"""Real scripts and kernels: they exit, answer interrupts, and leave no process behind."""

import contextlib
import os
import signal
import subprocess
import sys
import textwrap

import psutil
import pytest

posix = pytest.mark.skipif(os.name != "posix", reason="it sends signals")

PRELUDE = """
import dataclasses, os, pathlib, signal, sys, time
import jupyflow as jf

signal.signal(signal.SIGINT, signal.default_int_handler)  # a shell's background job ignores it

def step(n):
    time.sleep(0.06)
    if n >= 3:
        pathlib.Path(f"{os.getpid()}.begun").touch()
        while not any(name.endswith(".go") for name in os.listdir()):
            time.sleep(0.01)
    return n
"""


def is_gone(process):
    try:
        return not process.is_running() or process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


@pytest.fixture
def script(tmp_path):
    """Starts a script with no main guard, in a process group of its own."""
    started = []

    def start(text):
        (tmp_path / "script.py").write_text(PRELUDE + textwrap.dedent(text))
        (tmp_path / "tmp").mkdir(exist_ok=True)
        started.append(
            subprocess.Popen(
                [sys.executable, "script.py"],
                cwd=tmp_path,
                env={**os.environ, "TMPDIR": str(tmp_path / "tmp")},
                stdout=subprocess.PIPE,
                stderr=subprocess.PIPE,
                text=True,
                start_new_session=True,
            )
        )
        return started[-1]

    yield start
    (tmp_path / "now.go").touch()
    for process in started:
        process.kill()
        process.communicate(timeout=60)


def test_a_script_needs_no_main_guard_and_leaves_nothing(script, tmp_path):
    process = script("""
        @dataclasses.dataclass
        class Spot:
            x: bytes

        print("once")
        table = jf.Workflow(cache=False).values([10**6] * 3).then(bytes).then(Spot).run("processes")
        print([isinstance(spot, Spot) for spot in table.values])
    """)
    assert process.communicate(timeout=60) == ("once\n[True, True, True]\n", "")
    assert process.returncode == 0
    assert not any((tmp_path / "tmp").iterdir())


def test_a_script_whose_steps_have_pools_of_their_own_exits_cleanly(script):
    process = script("""
        def inner(n):
            return jf.Workflow(cache=False).values([n]).then(abs).run("processes").values

        print(jf.Workflow(cache=False).values([-3]).then(inner).run("processes").values)
    """)
    assert process.communicate(timeout=90) == ("[[3]]\n", "")


def test_a_script_exits_while_a_background_run_goes_on(script, tmp_path):
    process = script("""
        run = jf.Workflow(cache=False).values([3, 4]).then(step).start("processes")
        while not any(pathlib.Path().glob("*.begun")):
            time.sleep(0.01)
    """)
    assert process.communicate(timeout=30) == ("", "")
    assert not any((tmp_path / "tmp").iterdir())


@posix
@pytest.mark.parametrize(
    ("where", "send"), [("processes", "kill"), ("processes", "killpg"), ("serial", "kill")]
)
def test_an_interrupt_ends_the_workers_and_keeps_finished_steps(
    script, tmp_path, until, where, send
):
    process = script(f"""
        out = jf.Workflow(cache="cache").values(range(6)).then(step)
        try:
            out.run({where!r}, workers=2)
        except KeyboardInterrupt:
            import psutil
            pids = [int(path.stem) for path in pathlib.Path().glob("*.begun")]
            print([pid for pid in pids if pid != os.getpid() and psutil.pid_exists(pid)])
        pathlib.Path("now.go").touch()
        table = out.run("serial")
        print(table.values, table.report["cached"].iloc[-1])
    """)
    until(lambda: len([*tmp_path.glob("*.begun")]) == (1 if where == "serial" else 2))
    getattr(os, send)(process.pid, signal.SIGINT)
    assert process.communicate(timeout=60) == ("[]\n[0, 1, 2, 3, 4, 5] 3\n", "")


def test_workers_end_when_the_kernel_is_killed(script, tmp_path, until):
    process = script(
        'jf.Workflow(cache=False).values([3, 4]).then(step).run("processes", workers=2)'
    )
    until(lambda: len([*tmp_path.glob("*.begun")]) == 2)
    children = psutil.Process(process.pid).children(recursive=True)
    process.kill()
    until(lambda: all(map(is_gone, children)))
    assert not any((tmp_path / "tmp").glob("jupyflow-worker*"))


class Notebook:
    """A real kernel, and what it has shown under each cell."""

    def __init__(self, manager, client):
        self.manager, self.client, self.shown = manager, client, {}

    def send(self, code):
        return self.client.execute(textwrap.dedent(code))

    def finish(self, cell):
        while True:
            message = self.client.get_iopub_msg(timeout=60)
            parent, content = message["parent_header"].get("msg_id"), message["content"]
            if message["msg_type"] in ("stream", "error"):
                text = content.get("text") or content["ename"]
                self.shown[parent] = self.shown.get(parent, "") + text
            if parent == cell and content.get("execution_state") == "idle":
                return self.shown.get(cell, "")

    def run(self, code):
        return self.finish(self.send(code))


@pytest.fixture(scope="module")
def notebook(tmp_path_factory):
    from jupyter_client.manager import start_new_kernel

    folder = tmp_path_factory.mktemp("notebook")
    manager, client = start_new_kernel(kernel_name="python3", cwd=str(folder))
    made = Notebook(manager, client)
    made.folder = folder
    assert made.run(PRELUDE) == ""
    yield made
    client.stop_channels()
    with contextlib.suppress(RuntimeError):
        manager.shutdown_kernel(now=True)


def test_a_notebooks_classes_and_tracebacks_survive_workers(notebook):
    shown = notebook.run("""
        import enum, functools
        GAIN = 1
        class Phase(enum.Enum):
            LATE = 2
        @dataclasses.dataclass
        class Cell:
            area: float
            phase: Phase
            def size(self):
                return self.area * GAIN
        @functools.cache
        def area(n):
            return 6 / n
        out = jf.Workflow(cache=False).values([0, 3]).then(lambda n: Cell(area(n), Phase.LATE))
        table = out.run("processes", errors="keep", progress=False)
        GAIN = 10
        print(table.values == [Cell(2, Phase.LATE)], table.values[0].size(), Cell(1, 0).size())
        print("return 6 / n" in table.errors.traceback[0], table.report.why.any())
    """)
    assert shown == "True 20.0 10\nTrue False\n"


@pytest.mark.parametrize("where", ["serial", "threads", "processes"])
def test_a_background_run_prints_under_no_cell(notebook, where):
    first = notebook.run(f"""
        import warnings
        def talk(n):
            while not os.path.exists("{where}"):
                time.sleep(0.01)
            print("row", n)
            warnings.warn("dim")
        run = jf.Workflow(cache=False).values(range(3)).then(talk).start("{where}")
    """)
    second = notebook.run(f"""
        print("mine")
        pathlib.Path("{where}").touch()
        print((await run).logs.text[2], end="")
    """)
    assert (first, second) == ("", "mine\nrow 2\nUserWarning: dim\n")


def test_a_kernel_works_on_after_an_interrupt(notebook, until):
    cell = notebook.send("""
        out = jf.Workflow(cache=False).values(range(6)).then(step)
        out.run("processes", workers=2)
    """)
    until(lambda: len([*notebook.folder.glob("*.begun")]) == 2)
    workers = [psutil.Process(int(path.stem)) for path in notebook.folder.glob("*.begun")]
    notebook.manager.interrupt_kernel()
    assert notebook.finish(cell) == "KeyboardInterrupt"
    assert all(map(is_gone, workers))
    (notebook.folder / "now.go").touch()
    until(lambda: notebook.run("print(1)") == "1\n")
    assert notebook.run('print(out.run("processes").values)') == "[0, 1, 2, 3, 4, 5]\n"
