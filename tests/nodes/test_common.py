"""The common nodes, outside programs among them."""

import json
import sys

import numpy as np
import pandas as pd
import psutil
import pytest
from hypothesis import given
from hypothesis import strategies as st

import jupyflow as jf
from jupyflow.nodes import common

PYTHON = [sys.executable, "-S", "-c"]
ECHO = [*PYTHON, "import json, sys; print(json.dumps(sys.argv[1:]))"]
# It starts a child, a child in a session of its own, and one whose parent has gone.
SPAWNER = """
import subprocess, sys, time
sleeper = [sys.executable, "-S", "-c", "import time; time.sleep(600)"]
pids = [subprocess.Popen(sleeper, start_new_session=new).pid for new in (False, True)]
starter = f"import subprocess as s; print(s.Popen({sleeper!r}, stdout=s.DEVNULL).pid)"
pids.append(int(subprocess.check_output([sys.executable, "-S", "-c", starter])))
print("started", *pids, file=sys.stderr, flush=True)
time.sleep(600)
"""


def test_constants_reach_every_row():
    flow = jf.Workflow()
    doubled = flow.values([1, 2]).then(common.arithmetic, flow.add(common.constant, 2), "multiply")
    assert doubled.then(common.delay, seconds=0).run().values == [2, 4]


@given(st.integers(-99, 99), st.integers(-9, 9).filter(bool))
def test_a_quotient_is_cut_towards_zero(a, b):
    assert common.arithmetic(a, b, "quotient") == int(a / b)
    assert common.arithmetic(np.array([a]), b, "quotient").tolist() == [int(a / b)]


def test_arithmetic_neither_wraps_nor_joins():
    pixels = np.array([200, 10], np.uint8)
    assert common.arithmetic(pixels, pixels).tolist() == [400, 20]
    assert common.arithmetic(pixels, 2, "power").tolist() == [40000, 100]
    assert common.arithmetic(pd.DataFrame({"a": pixels}), 20, "subtract")["a"].tolist() == [
        180,
        -10,
    ]
    assert common.arithmetic([1, 2], 2, "multiply").tolist() == [2, 4]
    with pytest.raises(TypeError, match="not on the text '01'"):
        common.arithmetic("01", "02")


def test_text_comes_back_and_rows_do_not_overwrite_each_other(tmp_path):
    path = tmp_path / "new" / "a.txt"
    with pytest.raises(jf.RunError, match="holds another text"):
        jf.Workflow().values(["µ", "b"]).then(common.write_text, path).run(scheduler="serial")
    assert common.read_text(common.write_text("µ", path)) == "µ"
    assert common.read_text(common.write_text("\ufeffa\r\nb", path, overwrite=True)) == "a\nb"
    path.write_bytes("µ".encode("cp1252"))
    with pytest.raises(jf.InputError, match=r"a\.txt is not utf-8"):
        common.read_text(path)


def test_file_names_and_annotations_stay_single_arguments(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names = ["-rf", "a b;$(touch x) {well}.txt"]
    command = [*ECHO, "--well={well}", "{files}", "{print $1}", "{dose}"]
    printed = common.run_program(names, command, well="-x {dose}", dose=-0.5)
    files = [str(tmp_path / name) for name in names]
    assert json.loads(printed) == ["--well=-x {dose}", *files, "{print $1}", "-0.5"]


def test_a_program_runs_on_each_group_and_its_file_is_saved_by_name(tmp_path):
    for name in ("A_1", "A_2", "B_1"):
        (tmp_path / f"{name}.txt").write_text(name[-1])
    script = (
        "import sys; _, out, well, *files = sys.argv; print('note', file=sys.stderr);"
        "open(out, 'w').write(well + ''.join(open(f).read() for f in files))"
    )
    wells = jf.Workflow().files("{well}_{site}.txt", root=tmp_path).group(by="well")
    command = [*PYTHON, script, "{output}", "{well}"]
    joined = wells.then(common.run_program, command, output=".csv", well=jf.expr("well"))
    table = joined.write("out/{well}.csv", root=tmp_path).run(scheduler="serial")
    assert [path.read_text() for path in table.values] == ["A12", "B1"]
    assert "note" in table.logs.to_string()


@pytest.mark.parametrize(
    ("command", "arguments", "message"),
    [
        ([*PYTHON, "import sys; sys.exit('no cells')"], {}, "exit status 1. It said:\nno cells"),
        ([*PYTHON, "pass", "{output}"], {"output": ".csv"}, "wrote no file"),
        (["no such program"], {}, "There is no program 'no such program'"),
        ("Rscript count.R", {}, "command is a list"),
        ([*ECHO, "{well}"], {"well": "--delete"}, "would take for an option"),
        ([*ECHO, "{wel}"], {"well": "A1"}, r"has no \{well\}"),
        ([*ECHO, "{well}"], {"well": None}, "must be a file, a text or a number"),
        (["sh", "-c", "cat {files}"], {}, "as code"),
        ([*PYTHON, "open('{files}')"], {}, "as code"),
    ],
)
def test_a_program_that_fails_or_cannot_run_safely_says_why(command, arguments, message):
    with pytest.raises(Exception, match=message):
        common.run_program("a.txt", command, **arguments)


@pytest.mark.skipif(sys.platform == "win32", reason="Windows has no process groups")
def test_a_timeout_leaves_no_process(until):
    for timeout in (0.5, 3, 20):  # a loaded machine may need longer to start them all
        with pytest.raises(TimeoutError, match="was ended after") as caught:
            common.run_program([], [*PYTHON, SPAWNER], timeout=timeout)
        if "It said" in str(caught.value):
            break
    pids = list(map(int, str(caught.value).rpartition("started")[2].split()))
    assert len(pids) == 3
    until(lambda: not any(map(is_running, pids)))


@pytest.mark.skipif(sys.platform == "win32", reason="Windows has no process groups")
def test_a_program_does_not_outlive_its_worker(tmp_path, until):
    file = tmp_path / "pid"
    script = (
        "import os, sys, time, psutil; open(sys.argv[1], 'w').write(str(os.getpid()))\n"
        "worker = psutil.Process().parent()\n"
        "while not any('kill' in str(child.cmdline()[2:]) and child.pid != os.getpid()"
        " for child in worker.children()): time.sleep(0.02)\n"
        "worker.kill(); time.sleep(600)"
    )
    out = jf.Workflow(cache=False).add(common.run_program, file, [sys.executable, "-c", script])
    with pytest.raises(jf.RunError, match="crashed or was killed"):
        out.options(isolate=True, timeout=120).run()
    until(lambda: not is_running(int(file.read_text())))


@pytest.mark.parametrize("kind", ["serial", "threads", "stream"])
def test_a_stop_ends_a_program_that_the_kernel_started(tmp_path, until, kind):
    def paths():
        yield file

    file, flow = tmp_path / "pid", jf.Workflow(cache=False)
    script = "import os, sys, time; open(sys.argv[1], 'w').write(str(os.getpid())); time.sleep(600)"
    source = flow.add(paths) if kind == "stream" else flow.values([file])
    run = source.then(common.run_program, [*PYTHON, script]).start(kind.replace("stream", "serial"))
    until(lambda: file.exists() and file.read_text())
    run.stop()
    table = run.result(60)
    assert table.stopped and table.errors.empty and not any(table.values)
    until(lambda: not is_running(int(file.read_text())))


def is_running(pid):
    try:
        return psutil.Process(pid).status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False
