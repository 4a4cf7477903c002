"""Listing, saving, opening and deleting templates, and the ones that come with jupyflow."""

import os

import pandas as pd
import pytest

import jupyflow as jf
from jupyflow.graph.node import Note


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.setenv("JUPYFLOW_TEMPLATES", str(tmp_path / "mine"))
    monkeypatch.chdir(tmp_path)
    return tmp_path / "mine"


def words(path):
    return len(path.read_text().split())


def counting():
    flow = jf.Workflow("words", cache=False)
    flow.files("texts/{name}.txt").then(words)
    return flow


def write(folder, text):
    (folder / "texts").mkdir(parents=True)
    (folder / "texts" / "a.txt").write_text(text)


def test_a_template_works_on_the_folder_that_it_is_opened_in(tmp_path, monkeypatch):
    write(tmp_path, "one two")
    jf.templates.save(counting(), results=True)
    write(tmp_path / "other", "one two three")
    monkeypatch.chdir(tmp_path / "other")
    flow = jf.templates.load("words")
    assert (flow.results["words"].values, flow["words"].run().values) == ([2], [3])
    assert flow.results["words"].provenance["inputs"][0]["size"] == len("one two")


@pytest.mark.parametrize("name", ["../up", "/abs", "a/b\\c", "..", "con", "5%41", "Zellkerne ä?"])
def test_a_name_stays_text(folder, tmp_path, name):
    assert jf.templates.save(counting(), name).parent == folder
    assert os.listdir(tmp_path) == ["mine"]
    assert jf.templates.list()[0] == name
    assert list(jf.templates.load(name)) == ["files", "words"]
    jf.templates.delete(name)
    assert os.listdir(folder) == []


def test_another_template_is_replaced_only_when_asked():
    flow = counting()
    jf.templates.save(flow)
    jf.templates.save(flow)  # a cell that runs twice
    flow.graph.put_note(Note("Counts words.\nIn texts."))
    with pytest.raises(jf.InputError, match="overwrite=True"):
        jf.templates.save(flow)
    assert jf.templates.list()[0].summary == "files, words"
    jf.templates.save(flow, overwrite=True)
    assert jf.templates.list()[0].summary == "Counts words."


def test_one_of_the_users_hides_a_shipped_one_until_it_is_deleted():
    jf.templates.save(counting(), "count nuclei")
    assert "words" in jf.templates.load("count nuclei")
    jf.templates.delete("count nuclei")
    assert "nuclei" in jf.templates.load("count nuclei")
    with pytest.raises(jf.InputError, match="comes with jupyflow"):
        jf.templates.delete("count nuclei")
    with pytest.raises(KeyError, match="Did you mean 'count nuclei'"):
        jf.templates.load("count nucleii")


def test_a_damaged_file_does_not_spoil_the_list(folder):
    folder.mkdir()
    (folder / "half.jflow").write_text('{"format": ')
    assert "cut short" in jf.templates.list()[0].summary


def test_the_templates_for_images_and_plates_run(tmp_path):
    from jupyflow.demo import make_plate

    make_plate(tmp_path / "plate", rows="A")
    counts = jf.templates.load("count nuclei").run(params={"images": "plate/*_dna.tif"})["count"]
    assert all(12 <= count <= 20 for count in counts.values)
    jf.templates.load("measure cells").run()
    assert len(pd.read_csv("cells.csv")) == sum(counts.values)

    doses = [0.1, 1, 3, 10, 30, 100, 1000]
    pd.DataFrame({"dose": doses, "value": [d / (d + 10) for d in doses]}).to_csv("wells.csv")
    (fit,) = jf.templates.load("dose response").run()["fits"].values
    assert fit["ec50"].tolist() == pytest.approx([10], rel=1e-3)


def test_the_template_for_eeg_runs(tmp_path):
    from jupyflow.nodes import eeg

    eeg.to_mne(eeg.simulate(stimuli=18)).save(tmp_path / "s1_raw.fif", verbose=False)
    flow = jf.templates.load("event-related potentials")
    tables = flow.run("grand_average", "plot_erp", params={"recordings": "{subject}_raw.fif"})
    assert int(tables["grand_average"].values[0].sizes["marker"]) > 1
    assert tables["plot_erp"].values[0].axes


@pytest.mark.parametrize("name", jf.templates.shipped.SHIPPED)
def test_a_shipped_template_is_saved_with_no_source_but_imports(name):
    flow = jf.templates.load(name)
    assert "def " not in flow.to_code()
    assert jf.load(flow.save("copy.jflow")).to_code() == flow.to_code()
