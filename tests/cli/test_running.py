"""`jupyflow run`: what runs, and where the results go."""

import json
import os
import socket
from pathlib import Path

import dask
import nbclient
import nbformat
import numpy as np
import pytest

import jupyflow as jf
from jupyflow import demo


def scale(x, by=1, broken=-1):
    if x == broken:
        raise ValueError("a bad well")
    return x * by


def share(x, total):
    return x / total


def tiles(x):
    print("tiling", x)
    return np.full((2, 2), x)


def process(_):
    return os.getpid()


@pytest.fixture
def file(call):
    """Saves a workflow over `wells.csv`, whose end nodes are `total` and `share`."""
    Path("wells.csv").write_text("#plate,#well,value\n1,01,1\n1,02,3\n2,01,10\n2,02,30\n")
    flow = jf.Workflow("wells")
    rows = flow.table(flow.param("sheet", "wells.csv"))
    scaled = rows.then(scale, by=flow.param("by", 1), broken=flow.param("broken", -1))
    scaled.group(by="plate").then(sum).named("total")
    scaled.then(share, total=rows.group().then(sum))
    return flow.save("wells.jflow").name


def test_results_go_to_stdout_whole_and_all_else_to_stderr(call):
    flow = jf.Workflow()
    flow.values(range(40)).then(tiles).then(np.sum)
    result = call("run", flow.save("w.jflow"))
    lines = [line.split() for line in result.stdout.splitlines()]
    assert lines == [
        ["#index", "value"],
        *([str(i), str(4 * i)] for i in range(40)),
        ["40", "rows"],
    ]
    assert "[tiles #index=39] tiling 39" in result.stderr and "80 steps computed" in result.stderr
    assert call("run", "w.jflow", "--quiet").stderr == ""


def test_set_changes_a_param_or_one_node_s_parameter(call, file):
    for setting in ("by=2", "scale.by=2"):
        result = call("run", file, "total", "--set", setting, "--out", "-")
        assert result.stdout.split() == ["#plate,value", "1,8", "2,80"]


def test_paths_start_where_they_were_typed(call, file, monkeypatch):
    Path("other").mkdir()
    monkeypatch.chdir("other")
    Path("wells.csv").write_text("#plate,#well,value\n7,01,5\n")
    run = ("run", f"../{file}", "total", "--out", "-")
    assert call(*run).stdout.split()[1:] == ["1,4", "2,40"]
    assert call(*run, "--set", "sheet=wells.csv").stdout.split()[1:] == ["7,5"]


@pytest.mark.parametrize(
    ("node", "conditions", "lines"),
    [
        ("scale", ["plate=2"], ["2,01,10", "2,02,30"]),
        ("scale", ["#plate=1,2", "well=2"], ["1,02,3", "2,02,30"]),
        ("scale", ["plate=1", "well=01", "plate=2"], ["1,01,1", "2,01,10"]),
        ("total", ["well=02"], ["1,3", "2,30"]),
        ("share", ["well=01", "plate=1"], [f"1,01,{1 / 44}"]),
    ],
)
def test_where_chooses_rows_and_leaves_keys_and_lookups_whole(call, file, node, conditions, lines):
    result = call("run", file, node, "--out", "-", *(f"--where={each}" for each in conditions))
    header, *found = result.stdout.split()
    assert header.startswith("#plate") and found == lines


def test_where_finds_rows_that_only_steps_make(call):
    flow = jf.Workflow()
    flow.values({"a": 1, "b": 2}, key="well").then(divmod, 2).split("part").group("part").then(sum)
    result = call("run", flow.save("w.jflow"), "--where=well=b", "--where=part=0", "-o-")
    assert result.stdout.split() == ["#part,value", "0,1"]


def test_plan_runs_no_step_and_shows_what_is_cached(call, file):
    call("run", file, "scale", "--where", "plate=1")
    result = call("run", file, "scale", "--plan", "--out", "out.csv")
    assert ["scale", "4", "#plate", "#well", "2"] in [
        x.split()[:5] for x in result.stdout.split("\n")
    ]
    assert "2 steps computed" in call("run", file, "scale").stderr and not Path("out.csv").exists()


@pytest.mark.parametrize(
    ("nodes", "out", "total"),
    [
        (["total"], "new/out.XLSX", "new/out.XLSX"),
        (["total"], "out", "out"),
        ([], "out.csv", "out-total.csv"),
        ([], "out", "out/total"),
    ],
)
def test_out_is_a_file_or_folder_that_a_later_run_replaces(call, file, nodes, out, total):
    for by in (1, 2):
        assert call("run", file, *nodes, "--out", out, "--set", f"by={by}").exit_code == 0
        assert jf.load_table(total).values == [4 * by, 40 * by]


def test_values_that_fit_no_sheet_are_saved_as_a_folder(call):
    flow = jf.Workflow()
    flow.values([3]).then(tiles)
    result = call("run", flow.save("w.jflow"), "--out", "out.csv")
    assert result.exit_code == 1 and "out.values" in result.stderr
    assert jf.load_table("out.values").values[0].sum() == 12


def test_a_failed_step_gives_status_1_and_the_other_rows_are_saved(call, file):
    result = call("run", file, "scale", "--set", "broken=3", "--out", "out.csv")
    assert result.exit_code == 1 and "#plate=1  #well=02  ValueError: a bad well" in result.stderr
    assert ".partial" not in result.stderr and jf.load_table("out.csv").values == [1, 10, 30]
    call("run", file, "scale", "--set=broken=1", "--where=well=1", "--where=plate=1", "-oout.csv")
    assert jf.load_table("out.csv").values == [1, 10, 30]


@pytest.mark.parametrize(
    ("arguments", "status", "message"),
    [
        ("totl", 1, "Did you mean 'total'?"),
        ("--set shet=a", 1, "Did you mean 'sheet'?"),
        ("--set by", 2, "name=value"),
        ("--set by=x", 1, "It takes a number"),
        ("--set scale.bye=2", 1, "Did you mean 'by'?"),
        ("--set share.total=2", 1, "changes no wires"),
        ("--set sheet=none.csv", 1, "There is no file"),
        ("--where plate=3", 1, "The rows have: 1, 2"),
        ("table --where plat=1", 1, "Did you mean 'plate'?"),
        ("--workers 0", 2, "--workers"),
        ("--scheduler proceses", 1, "Did you mean 'processes'?"),
        ("--scheduler wells.csv", 1, "not a dask scheduler file"),
        ("--out -", 1, "Name one of: total, share"),
        ("total --out out.png", 1, "cannot be a .png file"),
        ("total --out wells.jflow", 1, ".jflow"),
        ("total --out wells.csv", 1, "which the workflow reads"),
        ("total --out link.csv", 1, "which the workflow reads"),
        ("total --out wells.csv --set sheet=copy.csv", 1, "which the workflow reads"),
        ("total --out copy.csv --set sheet=copy.csv", 1, "which the workflow reads"),
        ("total --out wells.csv/out.csv", 1, "cannot be made"),
        ("total --out foreign", 1, "not the index of a saved table"),
    ],
)
def test_bad_input_is_refused_before_any_step(call, file, arguments, status, message):
    before = Path("wells.csv").read_bytes()
    os.link("wells.csv", "link.csv")
    Path("copy.csv").write_bytes(before)
    Path("foreign").mkdir()
    Path("foreign/index.jsonl").write_text("{}")
    result = call("run", file, *arguments.split())
    assert (result.exit_code, result.stdout) == (status, "") and message in result.stderr
    assert Path("wells.csv").read_bytes() == before
    assert "0 entries" in call("cache", "info").stdout


def test_out_spares_files_that_a_pattern_finds_and_a_table_that_is_loaded(call, file):
    call("run", file, "total", "--out", "earlier")
    flow = jf.Workflow()
    flow.files("{name}.csv").then(os.path.getsize)
    flow.add(jf.load_table, "earlier").then(len)
    flow.save("w.jflow")
    for node, out in (("getsize", "wells.csv"), ("len", "earlier"), ("len", "wells.csv")):
        assert "would overwrite" in call("run", "w.jflow", node, "--out", out).stderr


def test_out_spares_a_file_that_the_workflow_writes(call):
    flow = jf.Workflow()
    flow.table([{"a": 1}]).group().then(list).write(flow.param("sheet", "cells.csv"), root="out")
    result = call("run", flow.save("w.jflow"), "--out", "./out/cells.csv")
    assert result.exit_code == 1 and "which 'write' writes" in result.stderr


def test_a_cluster_is_given_by_its_address_and_stays_up(call, clusters):
    client, flow = clusters("processes"), jf.Workflow(cache=False)
    flow.values(range(4)).then(process)
    call("run", flow.save("w.jflow"), "--scheduler", client.scheduler.address, "--out", "out.csv")
    ran = jf.load_table("out.csv").values
    assert len(ran) == 4 and set(ran) <= set(client.run(os.getpid).values())


def test_an_address_where_nothing_answers_gets_a_message(call, file):
    with socket.socket() as silent, dask.config.set({"distributed.comm.timeouts.connect": "0.1s"}):
        silent.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{silent.getsockname()[1]}"
        Path("scheduler.json").write_text(json.dumps({"address": address}))
        result = call("run", file, "--scheduler", "scheduler.json")
    assert result.exit_code == 1 and f"No dask scheduler answers at {address}" in result.stderr


def test_a_designer_file_runs(call):
    block = {"id": 1, "module": "test.jar:test", "type": "CONSTANT", "values": {"Value": "7"}}
    Path("seven.json").write_text(json.dumps({"blocks": [block], "edges": []}))
    assert call("run", "seven.json", "--out", "-").stdout.split() == ["value", "7"]


CELLS = [
    """
import numpy as np
from scipy import ndimage
from jupyflow.nodes import image
%load_ext jupyflow
RING = 3

def around(inside):
    return ndimage.binary_dilation(inside, iterations=RING) & ~inside

def segment(dna, sigma):
    return image.label(image.threshold(ndimage.gaussian_filter(dna, sigma)), min_size=30)

def gfp_ratio(nuclei, gfp):
    return float(gfp[nuclei > 0].mean() / gfp[around(nuclei > 0)].mean())

def curve(ratios):
    import matplotlib.pyplot as plt
    plt.plot(list(ratios))
    return plt.gcf()
""",
    """%%workflow plate
folder = flow.param("folder", "first")
raw = flow.files("{well}_{stain}.tif", root=folder).then(image.read)
fixed = raw.then(np.divide, flow.files("flats/{stain}.tif", root=folder).then(image.read))
nuclei = fixed.where(stain="dna").then(segment, sigma=flow.param("sigma", 2))
ratio = nuclei.then(gfp_ratio, gfp=fixed.where(stain="gfp"))
doses = ratio.annotate("doses.csv").group(by="dose").then(np.mean)
figure = doses.group().then(curve).write("curve.png", root=flow.param("figures", "figures"))
""",
    "plate.save('flows/plate.jflow')",
]


def test_a_kernel_s_plate_workflow_runs_in_another_folder_on_other_data(spawn, tmp_path):
    lab, server = tmp_path / "lab", tmp_path / "server"
    other = demo.make_plate(server / "second", rows="C")
    lab.mkdir()
    (lab / "doses.csv").write_bytes((other / "doses.csv").read_bytes())
    notebook = nbformat.v4.new_notebook(cells=[*map(nbformat.v4.new_code_cell, CELLS)])
    nbclient.execute(notebook, cwd=lab, kernel_name="python3")
    shell = spawn(
        *("run", "../lab/flows/plate.jflow", "doses", "figure", "--out", "out.csv"),
        *("--set", "folder=second", "--set", "sigma=1", "--set", "figures=."),
        cwd=server,
        env=os.environ | {"MPLBACKEND": "tkagg"},
    )
    _, said = shell.communicate()
    assert shell.returncode == 0, said
    expected = demo.workflow(other, cache=False)["mean"].where(sigma=1).run(scheduler="serial")
    assert jf.load_table(server / "out-doses.csv").values == pytest.approx(expected.values)
    assert (server / "curve.png").read_bytes().startswith(b"\x89PNG")


def power(x, exp=1, names=("a",), unit="m", level=None):
    return f"{x**exp} {names} {unit} {level!r}"


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.toml", 'exp = 2\n[power]\nnames = ["x,y", "01"]\nunit = "km"\nlevel = "3"'),
        ("a.JSON", '\ufeff{"exp": 2, "power.names": ["x,y", "01"], "power": {"level": "3"}}'),
    ],
)
def test_a_file_of_settings_counts_where_set_says_nothing(call, name, text):
    flow = jf.Workflow(cache=False)
    flow.values([3]).then(power, exp=flow.param("exp", 1))
    flow.save("w.jflow")
    Path(name).write_text(text, encoding="utf-8")
    call("run", "w.jflow", "--set-file", name, "--set", "power.unit=cm", "--out", "out.csv")
    assert jf.load_table("out.csv").values == ["9 ('x,y', '01') cm '3'"]
    for wrong, message in (
        (text[:-2], "cannot be read as"),
        (text.replace("2", '"b"'), "a number"),
    ):
        Path(name).write_text(wrong, encoding="utf-8")
        result = call("run", "w.jflow", "--set-file", name)
        assert (result.exit_code, message in result.stderr) == (1, True)


def test_all_saves_the_table_of_every_node(call):
    flow = jf.Workflow(cache=False)
    exp = flow.add(int, "2")
    flow.values({"A": 2, "B": 3}, key="well").then(pow, exp).group().then(sum)
    flow.save("w.jflow")
    assert call("run", "w.jflow", "--all", "--where", "well=B", "--out", "out").exit_code == 0
    found = {name: jf.load_table(f"out/{name}").values for name in ("int", "values", "pow", "sum")}
    assert found == {"int": [2], "values": [3], "pow": [9], "sum": [9]}
