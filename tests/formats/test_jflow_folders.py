"""Relative paths inside a saved workflow's code."""

import os
import shutil
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from click.testing import CliRunner

import jupyflow as jf
from jupyflow.cli import main

FOLDER = "data"


def by_literal(well):
    return Path("flat.txt").read_text()


def by_template(well):
    with open(f"data/{well}.txt") as file:
        return file.read()


def by_constant(well):
    return (Path(FOLDER) / f"{well}.txt").read_text()


def joined(text, extra, more):
    return text + Path(extra).read_text() + more.read_text()


@pytest.fixture(autouse=True)
def folders(tmp_path, monkeypatch):
    for name in ("other", "project"):
        (tmp_path / name / "data").mkdir(parents=True)
        monkeypatch.chdir(tmp_path / name)
        for file in ("flat.txt", "data/A1.txt"):
            Path(file).write_text(name)


def saved(func, name="a.jflow"):
    flow = jf.Workflow(cache=Path.cwd().parent / "cache")
    flow.values(["A1"]).then(func).named("read")
    return flow.save(name)


@pytest.mark.parametrize("func", [by_literal, by_template, by_constant])
@pytest.mark.parametrize("name", ["a.jflow", "flows/a.jflow"])
def test_code_reads_the_files_that_it_read_when_it_was_saved(tmp_path, func, name):
    saved(func, name)
    os.chdir("../other")
    shutil.move(tmp_path / "project", tmp_path / "moved")
    opened = jf.load(f"../moved/{name}")
    assert opened["read"].run().values == ["project"]
    assert jf.load(opened.save("b.jflow")).run()["read"].values == ["project"]
    assert Path.cwd() == tmp_path / "other"
    Path("../moved/flat.txt").write_text("new")
    Path("../moved/data/A1.txt").write_text("new")
    assert jf.Workflow().add(opened).run().values == opened["read"].run().values == ["new"]


def test_other_paths_start_where_they_were_typed(monkeypatch):
    monkeypatch.setenv("MPLBACKEND", "agg")
    flow = jf.Workflow(cache=False)
    read = flow.values(["A1"]).then(by_literal)
    read.then(joined, "flat.txt", flow.param("more", Path("flat.txt")))
    path = flow.save("a.jflow")
    os.chdir("../other")
    opened = jf.load(path)["joined"]
    assert opened.run("processes", workers=1).values == ["project" * 3]
    assert opened.run(params={"more": Path("flat.txt")}).values == ["projectprojectother"]
    CliRunner().invoke(main, ["run", str(path), "--set", "more=flat.txt", "--out", "out.csv"])
    assert jf.load_table("out.csv").values == ["projectprojectother"]


def test_a_run_that_cannot_go_to_the_folder_says_so():
    path = saved(by_literal)
    os.chdir("../other")
    opened = jf.load(path)
    with pytest.raises(jf.GraphError, match=r"(?s)'by_literal' names 'flat\.txt'.*os\.chdir"):
        opened.start()
    with ThreadPoolExecutor() as pool, pytest.raises(jf.GraphError, match="nothing runs beside"):
        pool.submit(opened.run).result()
    with pytest.warns(UserWarning, match="a working folder: 'by_literal' names"):
        opened.to_code()
    opened["read"].then(by_template)
    with pytest.raises(jf.GraphError, match="a run has one working folder"):
        opened.run()
    os.chdir(path.parent)
    assert opened["read"].start().result().values == ["project"]


def test_code_that_names_no_file_runs_anywhere():
    path = saved(lambda well: [{"data": well}["data"].strip("."), os.getcwd()], "flows/a.jflow")
    assert '"folder"' not in path.read_text()
    os.chdir("../other")
    assert jf.load(path)["read"].start().result().values == [["A1", os.getcwd()]]
