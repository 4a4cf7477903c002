"""Workflows of the Workflow Designer: the published samples, and small ones made here."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from scipy import signal

import jupyflow as jf
from jupyflow.designer import is_designer_file
from jupyflow.graph.equality import differences
from jupyflow.nodes import eeg
from tests.nodes.eeg.test_files import xdf

TEST, BASIL = "test.jar:test", "basil_bci-2.0-jar-with-dependencies.jar:cz.zcu.kiv"
SAMPLES = [
    *("test", "pipedStreamTest", "FileToStreamTest", "chain", "EEGPlotTest", "EEGTest"),
    *("XDFFile", "LSLinput", "LSLIOTest2", "export"),
]
pytestmark = pytest.mark.filterwarnings(
    "ignore:.*(no counterpart|could not bring)", "ignore:Stochastic Optimizer"
)


@pytest.fixture(autouse=True)
def elsewhere(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def sample(shared_data):
    return lambda name, **paths: jf.import_designer(
        shared_data / "designer" / f"{name}.json", **paths
    )


@pytest.fixture
def recording(shared_data):
    return shared_data / "eeg" / "DoD_2015_02.eeg"


def designed(blocks, *edges):
    """Save blocks, each (module, type, values) by id, and edges (id, output, id, input)."""
    document = {
        "blocks": [
            {"id": id, "x": 100 * id, "y": -5, "module": module, "type": type, "values": values}
            for id, (module, type, values) in blocks.items()
        ],
        "edges": [
            {"block1": a, "connector1": [out, "Output"], "block2": b, "connector2": [to, "input"]}
            for a, out, b, to in edges
        ],
    }
    Path("made.json").write_text(json.dumps(document))
    return Path("made.json")


def sum_of(a, b, operation, module=TEST):
    blocks = {
        3: (module, "ARITHMETIC", {"Operation": operation}),
        1: (TEST, "CONSTANT", {"Value": a}),
        2: (TEST, "CONSTANT", {"Value": b}),
    }
    return designed(blocks, (2, "Operand", 3, "Operand2"), (1, "Operand", 3, "Operand1"))


def value(out, **params):
    (found,) = out.run(scheduler="serial", params=params).values
    return found


@pytest.mark.parametrize("name", SAMPLES)
def test_each_sample_survives_a_file_and_code(sample, name):
    flow = sample(name)
    assert flow.graph.positions.keys() == flow.graph.nodes.keys()
    assert not flow.graph.history.can_undo
    loaded = jf.load(flow.save("a.jflow"))
    assert loaded.to_code() == jf.load(loaded.save("b.jflow")).to_code()
    assert sorted(loaded.graph.positions.values()) == sorted(flow.graph.positions.values())
    exec(flow.to_code(), rebuilt := {})
    if name == "export":
        assert set(rebuilt["flow"]) == set(loaded) == set(flow)
        with pytest.raises(jf.GraphError, match="a counterpart of the Designer's"):
            loaded.run()
    else:
        assert differences(rebuilt["flow"].graph, flow.graph, layout=False) == []


def test_the_arithmetic_and_pet_samples_give_their_results(sample):
    assert value(sample("test")["arithmetic"]) == 15
    names = [table.values[0]["name"].tolist() for table in sample("pipedStreamTest").run().values()]
    assert names == [
        ["yoki", "jiXiang", "meow", "lucky"],
        ["pie", "wow", "akaya", "apple", "bigPie"],
    ]


def test_the_chain_sample_plots_its_average(sample, recording):
    flow = sample("chain", paths={"LED_28_06_2012_104.eeg": recording})
    average = value(flow["average"])
    assert (average.shape, average["count"], average.channel[0]) == ((1, 1100), 7, "Pz")
    assert float(average[0, 400:701].mean()) == pytest.approx(-4.509, abs=5e-4)
    np.testing.assert_array_equal(value(flow["plot"]).axes[0].lines[-1].get_ydata(), average[0])


def test_the_other_brainvision_samples_run(sample, recording):
    figure = value(sample("EEGPlotTest")["plot"], eeg_file=recording)
    assert sum(len(line.get_ydata()) == 1100 for line in figure.axes[0].lines) == 113
    flow = sample("EEGTest", paths={"P1401/17ZS_14_4_2015_02.eeg": recording})
    sos = signal.cheby1(1, 1, [0.1, 20], "bandpass", fs=1000, output="sos")
    gain = abs(signal.sosfreqz(sos, [10.05], fs=1000)[1])
    expected = signal.sosfilt(sos, eeg.read(recording).values) / gain
    np.testing.assert_allclose(value(flow["bandpass"]), expected, atol=1e-6)
    features = value(flow["label"])
    assert (features.shape[1], features.label.sum()) == (48, 7)
    scores = value(flow["score_network"])
    assert scores["epochs"] == len(features) <= 15
    assert scores["accuracy"] > 0.8  # on the epochs that it was trained on


def test_the_xdf_sample_runs(sample, tmp_path):
    stamps = 500 + np.arange(1000) / 100
    channel = "<channels><channel><label>Pz</label></channel></channels>"
    amplifier = {"name": "EEG", "type": "EEG", "nominal_srate": 100, "desc": channel}
    stimuli = {"name": "psychopy_stimuli", "type": "Markers", "nominal_srate": 0}
    spikes = np.isin(np.arange(1000), [230, 630])[:, None]
    codes = (stimuli, [502, 504, 506], np.array([[2], [1], [2]]))
    xdf(tmp_path / "2.xdf", [(amplifier, stamps, spikes), codes])
    tables = sample("XDFFile", paths={"xdf": tmp_path}).run("average", "plot")
    (average,) = tables["average"].values
    assert (average["count"], average.max()) == (2, 1)
    assert average.idxmax("time").item() == pytest.approx(0.3)


def test_the_file_sample_copies_the_file_beside_it(shared_data, tmp_path):
    folder = tmp_path / "theirs"
    folder.mkdir()
    (folder / "input.txt").write_text("No line end.")
    flow = jf.load(shutil.copy(shared_data / "designer" / "FileToStreamTest.json", folder))
    assert value(flow["write"]) == tmp_path / "stream_to_file.txt"
    assert Path("stream_to_file.txt").read_text() == "No line end.\nCopied by StreamToFile.\n"


def test_several_files_and_markers_make_one_average(recording):
    blocks = {
        1: (BASIL, "OffLineDataProvider", {"EEG File": ["C:\\a.eeg", "", "C:\\b.eeg"]}),
        2: (BASIL, "EpochExtraction", {"PreStimulus onset": "0", "PostStimulus onset": "1000"}),
        3: (BASIL, "EEGMarkerBlock", {"Name": "S  2"}),
        4: (BASIL, "EEGMarkerBlock", {"Name": "S  3"}),
        5: (BASIL, "AveragingBlock", {}),
        6: (BASIL, "EEGDataTable", {}),
        7: (BASIL, "StoreDataToFile", {"FileName": "../{up}.tmp"}),
    }
    edges = [(a, "EEGData", b, "EEGData") for a, b in ((1, 2), (2, 5), (5, 6))]
    edges += [(3, "marker", 5, "Markers"), (4, "marker", 5, "Markers"), (5, "EEGData", 7, "PipeIn")]
    flow = jf.import_designer(designed(blocks, *edges), {"a.eeg": recording, "C:/b.eeg": recording})
    tables = flow.run(scheduler="serial")
    assert len(tables["table"].values[0]) == 1000
    assert tables["write"].values == [Path("_up_.tmp.jfrec").absolute()]
    back = designed({1: (BASIL, "FileToStoredData", {"StoredFile": "_up_.tmp.jfrec"})})
    assert value(jf.import_designer(back)["replay"])[0]["count"] == 2 * (7 + 11)


@pytest.mark.parametrize(("operation", "expected"), [("subtract", -9), ("Divide", -3)])
def test_operands_keep_their_order_and_blocks_their_places(operation, expected):
    flow = jf.import_designer(sum_of("-7", "2", operation))
    assert value(flow["arithmetic"]) == expected
    places = {name: flow.graph.positions[flow.graph[name].id] for name in flow}
    assert places == {"constant": (150, -8), "constant_2": (300, -8), "arithmetic": (450, -8)}


@pytest.mark.parametrize(
    ("operation", "module", "lacking"),
    [("add", "other.jar:x'\n", "ARITHMETIC of other.jar"), ("mod", TEST, "the operation 'mod'")],
)
def test_a_block_with_no_counterpart_says_so_and_holds_up_no_other(operation, module, lacking):
    with pytest.warns(UserWarning, match=lacking):
        flow = jf.import_designer(sum_of("1", "2", operation, module))
    for each in (flow, jf.load(flow.save("a.jflow"))):
        node = each.graph["arithmetic"]
        assert (set(node.inputs), node.kwargs["operation"]) == ({"operand1", "operand2"}, operation)
        assert lacking in node.ports.func.problem
        assert value(each["constant"]) == 1
        with pytest.raises(jf.GraphError, match=lacking):
            each.run()


def test_an_unset_value_is_not_guessed():
    flow = jf.import_designer(sum_of("1", "2", ""))
    with pytest.raises(jf.GraphError, match="operation"):
        flow.run()
    flow["arithmetic"].set(operation="add")
    assert value(flow["arithmetic"]) == 3


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('"Value": "1"', '"Value": "1,5"', r"block 1 \(CONSTANT\): its Value must be a whole"),
        ('"Operand2"', '"operand2"', "no input 'operand2'. Did you mean 'Operand2'"),
        ('"Operand2"', '"Operand1"', "takes one wire, but has 2"),
        ('"block1": 2', '"block1": 9', "Entry 1 of the edges .* block 9"),
        ('"block1": 2', '"block1": 3', "in a circle"),
        ('"id": 2', '"id": 1', "two blocks with the id 1"),
        ('"type": "ARITHMETIC"', '"type": null', "Entry 1 of the blocks .* 'type'"),
        ('"edges"', '"nodes"', "is no Designer workflow"),
        ("}]}", "", "is not JSON"),
        ("}]}", "}]}" + " " * 10**7, "limit of 10 MB"),
    ],
    ids=lambda text: text[:20],
)
def test_a_faulty_file_names_the_place(old, new, message):
    path = sum_of("1", "2", "add")
    assert is_designer_file(path)
    path.write_text(path.read_text().replace(old, new))
    with pytest.raises(jf.InputError, match=message):
        jf.import_designer(path)


def test_a_path_that_remaps_nothing_lists_those_there_are():
    path = designed({1: (TEST, "FileToStream", {"File": "in/put.txt"})})
    with pytest.raises(jf.InputError, match=r"no file 'out' to remap\.\nIt names: in/put\.txt"):
        jf.import_designer(path, {"out": "."})
