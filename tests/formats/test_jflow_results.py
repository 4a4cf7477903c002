"""Results in a workflow file: their values, their provenance, and trust."""

import json
import os
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import scipy.special

import jupyflow as jf
from jupyflow.api import files
from jupyflow.formats.jflow import text


@pytest.fixture(autouse=True)
def work(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@dataclass
class Cell:
    area: float


def measure(path, gain):
    path.with_suffix(".ran").touch()
    n = int(path.read_text()) * gain
    return {"n": scipy.special.exp2(n), "array": np.arange(n), "frame": pd.DataFrame({"n": [n]})}


@pytest.fixture
def flow():
    Path("01.txt").write_text("2")
    Path("doses.csv").write_text("well,dose\n01,\n")
    flow = jf.Workflow(cache=False)
    flow.files("{well}.txt").annotate("doses.csv").then(measure, gain=flow.param("gain", 1))
    return flow


def test_results_open_with_no_code_run_and_say_how_they_were_made(flow):
    flow.save("saved/a.jflow", results=True, params={"gain": 2})
    os.remove("01.ran")
    table = jf.load("saved/a.jflow").results["measure"]
    ((annotations, value),) = [(row.annotations, row.value) for row in table]
    assert annotations == {"well": "01", "dose": None}
    assert (value["n"], value["array"].tolist(), value["frame"]["n"][0]) == (16, [0, 1, 2, 3], 4)
    assert "01" in table._repr_html_()
    assert not os.path.exists("01.ran")
    made = table.provenance
    assert made["params"] == {"gain": "2"}
    assert made["nodes"]["measure"]["kwargs"] == {"gain": {"param": "gain"}}
    assert "def measure(path, gain):" in made["code"]
    assert made["packages"]["scipy"] == scipy.__version__
    sizes = {Path(entry["path"]).name: entry["size"] for entry in made["inputs"]}
    assert (sizes["01.txt"], sizes["doses.csv"]) == (1, 14)


def test_results_are_kept_without_a_run_until_the_workflow_changes(flow):
    before = flow.save("a.jflow", results=True).read_text()
    os.remove("01.ran")
    loaded = jf.load("a.jflow")
    assert loaded.save("a.jflow", results=True).read_text() == before
    loaded.graph.move({0: (5, 5)})
    assert jf.load(loaded.save("b/b.jflow", results=True)).results["measure"].notes == []
    assert not os.path.exists("01.ran")
    loaded["measure"].set(gain=3)
    assert loaded.results["measure"].values[0]["n"] == 4
    assert jf.load(loaded.save("c.jflow", results=True)).results["measure"].values[0]["n"] == 64
    kept = files.from_text(files.to_text(loaded, "a.jflow", files.KEPT), "a.jflow").results
    assert (kept["measure"].values[0]["n"], len(kept["measure"].notes)) == (4, 1)
    assert not jf.load(loaded.save("c.jflow")).results


def test_results_of_a_file_that_was_edited_since_say_so(flow):
    path = flow.save("a.jflow", results=["measure", flow["files"]])
    path.write_text(path.read_text().replace("exp2", "exp10"))
    results = jf.load(path).results
    assert list(results) == ["measure", "files"]
    assert "edited after these results" in repr(results["measure"])
    assert results["measure"].provenance["code"] is None


class Planted:
    def __reduce__(self):
        return os.mkdir, ("planted",)


def test_a_value_that_only_pickle_holds_needs_trust():
    flow = jf.Workflow(cache=False)
    flow.values([1.5]).then(Cell)
    flow.values([1]).then(lambda _: np.random.default_rng(1)).named("generator")
    path = flow.save("a.jflow", results=True)
    assert jf.load(path).results["Cell"].values == [Cell(1.5)]
    with pytest.raises(jf.InputError, match=r"a Generator, which only pickle.*\n.*trust=True"):
        jf.load(path).results["generator"]
    (generator,) = jf.load(path, trust=True).results["generator"].values
    assert generator.random() == np.random.default_rng(1).random()


def test_a_pickle_in_a_file_is_not_read_without_trust(flow):
    from jupyflow.data.annotations import Annotations
    from jupyflow.formats.jflow.results import rows_of

    document = json.loads(flow.save("a.jflow", results=True).read_text())
    (row,) = rows_of(Annotations(1, {}, ()), [Planted()], Path())
    document["results"]["tables"]["measure"]["rows"][0][1:] = row[1:]
    Path("a.jflow").write_text(json.dumps(document))
    loaded = jf.load("a.jflow")
    assert "measure" in repr(loaded.results)
    loaded.save("b.jflow", results=True)
    with pytest.raises(jf.InputError, match="trust"):
        jf.load("b.jflow").results["measure"]
    assert not os.path.exists("planted")


def test_nothing_is_saved_of_a_run_that_fails_never_ends_or_is_too_large(monkeypatch):
    @jf.node(live=True)
    def device():
        while True:
            yield 1

    flow = jf.Workflow(cache=False)
    flow.values([0]).then(lambda n: 1 / n).named("failing")
    flow.add(device).collect()
    flow.values([10_000]).then(np.random.default_rng(0).random)
    with pytest.raises(jf.RunError):
        flow.save("a.jflow", results="failing")
    with pytest.raises(jf.GraphError, match="'device' is a live stream"):
        flow.save("a.jflow", results=True)
    monkeypatch.setattr(text, "MAX_SIZE", 50_000)
    with pytest.raises(jf.InputError, match="Save it without results"):
        flow.save("a.jflow", results="random")
    assert os.listdir() == []
    assert jf.load(flow.save("a.jflow", results=flow["device"].take(2))).results["take"].values == [
        [1, 1]
    ]
